/* Nested graphs: the bodies of If, Loop and Scan. */
#include "onnx/build/state.h"

bool tg_onnx_is_visible(const tg_lower *lower, const tg_value *value)
{
    return !value->node || !lower->builder->notes.items[value->node->id].body->is_closed;
}

void tg_onnx_open_body(tg_lower *lower)
{
    tg_onnx_builder *builder = lower->builder;
    tg_onnx_body *body = TG_NEW(builder->arena, tg_onnx_body);
    *body = (tg_onnx_body){builder->body, TG_NEW(builder->graph->arena, tg_region)};
    builder->body = body;
}

tg_value *tg_onnx_body_input(tg_lower *lower, tg_dtype dtype, int rank)
{
    tg_graph *graph = lower->builder->graph;
    const tg_sym unknown[TG_MAX_RANK] = {0};
    tg_type type = tg_tensor_type(tg_dtype_real(dtype), rank, unknown);
    tg_value *input = tg_value_new(graph, TG_ORIGIN_INPUT, NULL, type);
    TG_PUSH(graph->arena, &lower->builder->body->region->inputs, input);
    return input;
}

void tg_onnx_leave_body(tg_onnx_builder *builder)
{
    builder->body->is_closed = true;
    builder->body = builder->body->outer;
}

static bool is_output_of(const tg_region *region, const tg_value *value)
{
    for (size_t i = 0; i < region->outputs.count; i++)
        if (region->outputs.items[i].arg.value == value)
            return true;
    return false;
}

tg_region *tg_onnx_close_body(tg_lower *lower, tg_onnx_values outputs)
{
    tg_onnx_builder *builder = lower->builder;
    tg_region *region = builder->body->region;
    for (size_t i = 0; i < outputs.count; i++) {
        /* ONNX wants each output of a body to come from a node of that body. */
        tg_value *value = outputs.items[i];
        while (!value->node || builder->notes.items[value->node->id].body != builder->body ||
               is_output_of(region, value))
            value = TG_ONNX(lower, "Identity", value);
        TG_PUSH(builder->graph->arena, &region->outputs, (tg_output){.arg = tg_arg_value(value)});
    }
    tg_onnx_leave_body(builder);
    return region;
}
