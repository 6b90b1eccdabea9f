/* Gives each operator of the backward pass the module and the line that it differentiates.
 *
 * Autograd numbers its nodes as it makes them, which is just before their operators are dispatched.
 */
#include "python/record/recorder.h"

void py_note_origin(py_recorder *recorder, tg_site site)
{
    tg_context *ctx = recorder->context->ctx;
    py_history *history = &recorder->history;
    int64_t next = py_to_int64(ctx, py_temporary(ctx, PyObject_CallNoArgs(history->next_number)));
    size_t count = history->origins.count;
    if (count == 0 || history->origins.items[count - 1].end < next)
        TG_PUSH(recorder->arena, &history->origins, (py_origin){next, site});
}

static tg_site origin_of(const py_history *history, int64_t number)
{
    size_t low = 0, high = history->origins.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->origins.items[middle].end <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < history->origins.count ? history->origins.items[low].site : (tg_site){0};
}

/* The counterpart of a forward scope. It recurses no deeper than the model's own calls did. */
static const tg_scope *mirrored(py_recorder *recorder, const tg_scope *scope)
{
    py_history *history = &recorder->history;
    if (!scope)
        return history->root;
    const tg_scope *mirror = tg_map_get(&history->mirrors, scope);
    if (mirror)
        return mirror;
    tg_context *ctx = recorder->context->ctx;
    const char *path = tg_format(tg_scratch(ctx), "%s.%s", history->root->path, scope->path);
    mirror = tg_scope_new(ctx, mirrored(recorder, scope->parent), scope->name, tg_intern(ctx, path),
                          scope->class_name);
    tg_map_put(recorder->arena, &history->mirrors, scope, mirror);
    return mirror;
}

void py_go_back(py_recorder *recorder, int64_t number)
{
    py_history *history = &recorder->history;
    if (!history->root)
        history->root = tg_scope_new(recorder->context->ctx, NULL, "backward", NULL, "");
    if (!(recorder->node_flags & TG_NODE_BACKWARD))
        history->depth = recorder->scopes.count;
    recorder->node_flags |= TG_NODE_BACKWARD;
    tg_site site = number >= 0 ? origin_of(history, number) : (tg_site){0};
    recorder->scopes.count = history->depth;
    TG_PUSH(recorder->arena, &recorder->scopes, mirrored(recorder, site.scope));
    recorder->fixed = site.location;
}

void py_come_back(py_recorder *recorder)
{
    if (!(recorder->node_flags & TG_NODE_BACKWARD))
        return;
    recorder->node_flags &= ~(unsigned)TG_NODE_BACKWARD;
    recorder->scopes.count = recorder->history.depth;
    recorder->fixed = (tg_location){0};
}
