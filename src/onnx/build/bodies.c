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
    tg_map_put(builder->arena, &builder->bodies, body->region, body);
}

void tg_onnx_open_control_body(tg_lower *lower)
{
    tg_onnx_open_body(lower);
    lower->builder->body->is_control = true;
}

void tg_onnx_return_to(tg_lower *lower, const tg_region *region)
{
    tg_onnx_builder *builder = lower->builder;
    while (builder->body->outer)
        tg_onnx_leave_body(builder);
    tg_onnx_body *body = tg_map_get(&builder->bodies, region);
    if (body)
        builder->body = body;
    for (; body; body = body->outer)
        body->is_closed = false;
}

/* NULL for a weight or an input of the graph. */
static const tg_onnx_body *body_of(const tg_onnx_builder *builder, const tg_value *value)
{
    return value->node ? builder->notes.items[value->node->id].body
                       : tg_map_get(&builder->bodies, value);
}

static const tg_onnx_body *control_around(const tg_onnx_body *body)
{
    while (body && !body->is_control)
        body = body->outer;
    return body;
}

bool tg_onnx_is_outer(const tg_onnx_builder *builder, const tg_value *value)
{
    const tg_onnx_body *current = control_around(builder->body);
    return current && control_around(body_of(builder, value)) != current;
}

static bool is_among(const char *op, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tg_equal(op, names[i]))
            return true;
    return false;
}

static bool may_move_out(const tg_onnx_builder *builder, const char *op, const tg_arg *inputs)
{
    static const char *const on_weights[] = {"Cast", "Transpose"};
    static const char *const on_sizes[] = {
        "Add", "And", "Cast", "Concat", "Less",    "LessOrEqual", "Max",       "Min",  "Mul",
        "Neg", "Not", "Or",   "Shape",  "Squeeze", "Sub",         "Unsqueeze", "Where"};
    if (builder->is_computing_size)
        return is_among(op, on_sizes, TG_COUNT(on_sizes));
    return is_among(op, on_weights, TG_COUNT(on_weights)) && tg_value_is_weight(inputs[0].value);
}

tg_onnx_body *tg_onnx_home(const tg_onnx_builder *builder, const char *op, const tg_arg *inputs,
                           size_t count)
{
    tg_onnx_body *body = builder->body;
    if (!body->is_control || !may_move_out(builder, op, inputs))
        return body;
    for (; body->is_control; body = body->outer)
        for (size_t i = 0; i < count; i++)
            if (inputs[i].kind == TG_ARG_VALUE && body_of(builder, inputs[i].value) == body)
                return body;
    return body;
}

tg_value *tg_onnx_body_input(tg_lower *lower, tg_dtype dtype, int rank)
{
    tg_graph *graph = lower->builder->graph;
    const tg_sym unknown[TG_MAX_RANK] = {0};
    tg_type type = tg_tensor_type(tg_dtype_real(dtype), rank, unknown);
    tg_value *input = tg_value_new(graph, TG_ORIGIN_INPUT, NULL, type);
    TG_PUSH(graph->arena, &lower->builder->body->region->inputs, input);
    tg_map_put(lower->builder->arena, &lower->builder->bodies, input, lower->builder->body);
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
