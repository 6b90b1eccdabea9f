/* Starts a builder, and keeps what applies to the nodes that it makes next. */
#include "onnx/build/state.h"

tg_lower *tg_onnx_start(tg_graph *graph, tg_arena *arena, int opset, tg_env *settled)
{
    tg_onnx_builder *builder = TG_NEW(arena, tg_onnx_builder);
    *builder = (tg_onnx_builder){.graph = graph, .arena = arena, .settled = settled};
    builder->body = TG_NEW(arena, tg_onnx_body);
    builder->body->region = &graph->body;
    tg_lower *lower = TG_NEW(arena, tg_lower);
    *lower = (tg_lower){.ctx = graph->ctx, .arena = arena, .opset = opset, .builder = builder};
    return lower;
}

void tg_onnx_decline(tg_lower *lower, const char *format, ...)
{
    tg_buffer reason = {.arena = lower->arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&reason, format, args);
    va_end(args);
    tg_fail(lower->ctx, TG_UNSUPPORTED, "%s", tg_buffer_text(&reason));
}

void tg_onnx_set_site(tg_lower *lower, tg_site site)
{
    lower->builder->site = site;
}

tg_site tg_onnx_site(const tg_lower *lower)
{
    return lower->builder->site;
}

void tg_onnx_begin_size_arithmetic(tg_lower *lower)
{
    lower->builder->is_computing_size = true;
}

void tg_onnx_end_size_arithmetic(tg_lower *lower)
{
    lower->builder->is_computing_size = false;
}

void tg_onnx_begin_inlining(tg_lower *lower)
{
    lower->builder->inlining_depth++;
}

void tg_onnx_end_inlining(tg_lower *lower)
{
    lower->builder->inlining_depth--;
}

tg_onnx_checkpoint tg_onnx_save(const tg_lower *lower)
{
    const tg_onnx_builder *builder = lower->builder;
    return (tg_onnx_checkpoint){builder->body, builder->inlining_depth, builder->is_computing_size};
}

void tg_onnx_recover(tg_lower *lower, tg_onnx_checkpoint checkpoint)
{
    tg_onnx_builder *builder = lower->builder;
    tg_onnx_return_to(lower, checkpoint.body->region);
    builder->inlining_depth = checkpoint.inlining_depth;
    builder->is_computing_size = checkpoint.is_computing_size;
}

void tg_onnx_stop_sharing(tg_lower *lower)
{
    lower->builder->nodes = (tg_map){0};
}

bool tg_onnx_is_size_arithmetic(const tg_lower *lower, const tg_node *node)
{
    return lower->builder->notes.items[node->id].is_size;
}

tg_dtype tg_onnx_narrowed_dtype(const tg_lower *lower, const tg_node *node)
{
    return lower->builder->notes.items[node->id].narrowed;
}
