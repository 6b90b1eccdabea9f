/* Nodes that the user has spelled out. */
#include <inttypes.h>
#include <stdlib.h>

#include "onnx/build/state.h"
#include "onnx/proto.h"

static void import_domain(tg_lower *lower, const char *domain, int64_t version)
{
    tg_graph *graph = lower->builder->graph;
    const char *key = tg_format(graph->arena, TG_ONNX_OPSET_PROPERTY ".%s", domain);
    for (size_t i = 0; i < graph->properties.count; i++) {
        const tg_property *known = &graph->properties.items[i];
        if (!tg_equal(known->key, key))
            continue;
        if (strtoll(known->value, NULL, 10) != version)
            tg_onnx_decline(lower, "the domain %s is used at versions %s and %" PRId64,
                            tg_printable(lower->arena, domain), known->value, version);
        return;
    }
    TG_PUSH(graph->arena, &graph->properties,
            (tg_property){key, tg_format(graph->arena, "%" PRId64, version)});
}

tg_node *tg_onnx_verbatim(tg_lower *lower, const char *domain, int64_t version, const char *op,
                          const tg_arg *args, size_t arg_count, size_t result_count)
{
    tg_onnx_builder *builder = lower->builder;
    if (!*domain || tg_equal(domain, "onnx") || tg_equal(domain, TG_ONNX_VERBATIM_SPACE))
        domain = TG_ONNX_VERBATIM_SPACE;
    else
        import_domain(lower, domain, version);
    const tg_op *foreign = tg_op_foreign(lower->ctx, domain, op);
    tg_node *node = tg_node_new(builder->graph, foreign, args, arg_count, builder->site);
    TG_PUSH(builder->arena, &builder->notes, (tg_onnx_note){.body = builder->body});
    for (size_t i = 0; i < result_count; i++)
        tg_node_add_result(builder->graph, node,
                           tg_tensor_type(TG_DTYPE_UNKNOWN, TG_RANK_UNKNOWN, NULL));
    return node;
}

tg_arena *tg_onnx_graph_arena(const tg_lower *lower)
{
    return lower->builder->graph->arena;
}
