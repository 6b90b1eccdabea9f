/* Removes what nothing needs. */
#include "ir/control.h"
#include "ir/verify.h"
#include "passes/liveness.h"

typedef struct sweeper {
    tg_graph *graph;
    const tg_liveness *liveness;
    bool has_changed;
} sweeper;

static void drop_dead_places(sweeper *self, tg_node *node)
{
    tg_regions regions = tg_control_regions(node);
    bool is_loop = tg_node_is_loop(node);
    tg_arg *initial = is_loop ? &node->args[TG_LOOP_INITIAL] : NULL;
    size_t kept = is_loop ? TG_FIRST_CARRIED : 0;
    for (size_t i = kept; i < node->result_count; i++) {
        if (!tg_place_is_live(self->liveness, node, i))
            continue;
        node->results[kept] = node->results[i];
        for (size_t k = 0; k < regions.count; k++)
            regions.items[k]->outputs.items[kept] = regions.items[k]->outputs.items[i];
        if (is_loop) {
            regions.items[0]->inputs.items[kept] = regions.items[0]->inputs.items[i];
            initial->items[kept - TG_FIRST_CARRIED] = initial->items[i - TG_FIRST_CARRIED];
        }
        kept++;
    }
    self->has_changed |= kept < node->result_count;
    node->result_count = kept;
    for (size_t k = 0; k < regions.count; k++)
        regions.items[k]->outputs.count = kept;
    if (is_loop) {
        regions.items[0]->inputs.count = kept;
        initial->count = kept - TG_FIRST_CARRIED;
    }
}

/* An ONNX file computes both operands of `or`, so a guard that may fail stays behind its test. */
static bool holds_only_safe_guards(const sweeper *self, const tg_node *node)
{
    if (!tg_node_is_if(node) || node->result_count > 0)
        return false;
    tg_regions sides = tg_control_regions(node);
    for (size_t k = 0; k < sides.count; k++) {
        for (size_t i = 0; i < sides.items[k]->nodes.count; i++) {
            tg_sym condition = tg_node_condition(sides.items[k]->nodes.items[i]);
            if (!condition || tg_sym_may_fail(tg_scratch(self->graph->ctx), condition))
                return false;
        }
    }
    return true;
}

static void lift_guards(sweeper *self, tg_region *outer, const tg_region *side, tg_sym is_skipped)
{
    for (size_t i = 0; i < side->nodes.count; i++) {
        tg_node *guard = side->nodes.items[i];
        guard->args[0].number = tg_sym_or(self->graph->ctx, is_skipped, tg_node_condition(guard));
        if (!tg_sym_is(guard->args[0].number, true))
            tg_region_append(self->graph, outer, guard);
    }
    self->has_changed = true;
}

static void sweep(sweeper *self, tg_region *region)
{
    tg_graph *graph = self->graph;
    tg_node_list nodes = tg_region_take_nodes(region, tg_scratch(graph->ctx));
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = nodes.items[i];
        if (self->liveness->nodes[node->id] == TG_NEED_NOTHING) {
            self->has_changed = true;
            continue;
        }
        tg_regions nested = tg_control_regions(node);
        for (size_t k = 0; k < nested.count; k++)
            sweep(self, nested.items[k]);
        if (tg_node_is_control(node))
            drop_dead_places(self, node);
        if (holds_only_safe_guards(self, node)) {
            tg_sym condition = node->args[TG_IF_CONDITION].number;
            lift_guards(self, region, node->args[TG_IF_THEN].region,
                        tg_sym_not(graph->ctx, condition));
            lift_guards(self, region, node->args[TG_IF_OTHERWISE].region, condition);
        } else {
            TG_PUSH(graph->arena, &region->nodes, node);
        }
    }
}

bool tg_remove_unneeded(tg_graph *graph, const tg_liveness *liveness)
{
    sweeper self = {graph, liveness};
    sweep(&self, &graph->body);
    return self.has_changed;
}

bool tg_remove_dead(tg_graph *graph, tg_dead_policy policy)
{
    tg_liveness liveness = tg_find_live(graph, tg_scratch(graph->ctx), policy, NULL);
    bool removed = tg_remove_unneeded(graph, &liveness);
    tg_verify_pass(graph, "remove dead code");
    return removed;
}
