/* Turns the names by which ONNX nodes refer to values into edges. */
#include "onnx/read/reader.h"

struct tg_onnx_use {
    const tg_onnx_names *names;
    const char *name;
    tg_arg *slot;
    const tg_node *user;
};

void tg_onnx_define(tg_onnx_reader *reader, tg_onnx_names *names, const char *name, tg_value *value)
{
    if (tg_map_get(&names->values, name))
        tg_loader_report(reader->loader, TG_BLOCKER, "duplicate-name", name,
                         "More than one value is called `%s`; each needs a name of its own.", name);
    tg_map_put(reader->arena, &names->values, name, value);
    /* A function's own names would repeat with each call. Subgraphs may reuse names too. */
    if (!names->call || !value->node)
        value->name = tg_names_take(&reader->value_names, name);
}

/* False if there is no such value. An optional input that is left out is found, as NULL. */
static bool look_up(const tg_onnx_names *names, const char *name, tg_value **value)
{
    for (*value = NULL; names && *name; names = names->outer) {
        *value = tg_map_get(&names->values, name);
        if (*value)
            return true;
        if (names->is_function) {
            name = tg_map_get(&names->call->inputs, name);
            if (!name)
                return false;
        }
    }
    return !*name;
}

static void fill(tg_arg *slot, tg_value *value)
{
    slot->kind = value ? TG_ARG_VALUE : TG_ARG_NONE;
    slot->value = value;
}

void tg_onnx_use(tg_onnx_reader *reader, const tg_onnx_names *names, const char *name, tg_arg *slot,
                 const tg_node *user)
{
    tg_value *value;
    if (look_up(names, name, &value) && (value || user))
        fill(slot, value);
    else
        TG_PUSH(reader->arena, &reader->later_uses, (struct tg_onnx_use){names, name, slot, user});
}

static void report_dangling(tg_loader *loader, const struct tg_onnx_use *use)
{
    if (use->user)
        tg_loader_report(loader, TG_BLOCKER, "dangling-edge", use->name,
                         "Node `%s` reads `%s`, which no node, input or initializer provides.",
                         tg_node_label(use->user), use->name);
    else
        tg_loader_report(loader, TG_BLOCKER, "dangling-edge", use->name,
                         "No node, input or initializer provides the output `%s`.", use->name);
}

void tg_onnx_resolve_uses(tg_onnx_reader *reader)
{
    tg_loader *loader = reader->loader;
    for (size_t i = 0; i < reader->later_uses.count; i++) {
        const struct tg_onnx_use *use = &reader->later_uses.items[i];
        tg_value *value;
        if (!look_up(use->names, use->name, &value) || !value) {
            report_dangling(loader, use);
            value = tg_loader_placeholder(loader, use->name);
        }
        fill(use->slot, value);
    }
    const tg_node *early = reader->later_uses.count > 0 ? tg_loader_sort(loader) : NULL;
    if (early)
        tg_loader_report(loader, TG_BLOCKER, "out-of-order", tg_node_label(early),
                         "Node `%s` comes before a node whose result it reads; ONNX requires nodes "
                         "in topological order.",
                         tg_node_label(early));
}
