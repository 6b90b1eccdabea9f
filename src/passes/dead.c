#include "ir/verify.h"
#include "passes/liveness.h"

bool tg_remove_dead(tg_graph *graph, tg_dead_policy policy)
{
    tg_liveness liveness = tg_find_live(graph, tg_scratch(graph->ctx), policy, NULL);
    bool removed = tg_remove_unneeded(graph, &liveness);
    tg_verify_pass(graph, "remove dead code");
    return removed;
}
