#include "ir/wording.h"

#include <string.h>

#include "ir/control.h"

typedef struct wording {
    tg_arena *arena;
    const tg_map *bindings;
    tg_map names;
} wording;

static const char *call_words(tg_arena *arena, const tg_node *node)
{
    if (tg_node_is_control(node))
        return tg_node_is_if(node) ? "(a branch's result)" : "(a loop's result)";
    return tg_format(arena, "%s(...)", node->op->base);
}

static const char *tensor_words(tg_arena *arena, const tg_value *tensor)
{
    if (tensor->name)
        return tensor->name;
    return tensor->node ? call_words(arena, tensor->node) : "(a tensor)";
}

static const char *operand_words(tg_arena *arena, const tg_arg *arg)
{
    if (arg->kind == TG_ARG_VALUE)
        return tensor_words(arena, arg->value);
    return arg->kind == TG_ARG_NUMBER ? tg_sym_text(arena, arg->number) : "...";
}

/* Of a tensor whose truth is asked for: a comparison is written out, as in `sum(...) > 0`. */
static const char *test_words(tg_arena *arena, const tg_value *tensor)
{
    static const char *const signs[][2] = {{"eq", "=="}, {"ne", "!="}, {"lt", "<"},
                                           {"le", "<="}, {"gt", ">"},  {"ge", ">="}};
    const tg_node *node = tensor->name ? NULL : tensor->node;
    for (size_t i = 0; node && node->arg_count == 2 && i < TG_COUNT(signs); i++)
        if (tg_equal(node->op->space, "aten") && tg_equal(node->op->base, signs[i][0]))
            return tg_format(arena, "%s %s %s", operand_words(arena, &node->args[0]), signs[i][1],
                             operand_words(arena, &node->args[1]));
    return tensor_words(arena, tensor);
}

/* NULL where the symbol's own name says more. */
static const char *number_words(tg_arena *arena, const tg_node *node)
{
    if (node->arg_count != 1 || node->args[0].kind != TG_ARG_VALUE)
        return tg_node_is_control(node) ? NULL : call_words(arena, node);
    const char *operand = tensor_words(arena, node->args[0].value), *base = node->op->base;
    if (tg_equal(base, "is_nonzero"))
        return tg_format(arena, "bool(%s)", test_words(arena, node->args[0].value));
    return tg_format(arena, "%s.%s()", operand,
                     tg_equal(base, "_local_scalar_dense") ? "item" : base);
}

static void name_symbol(void *state, tg_sym symbol)
{
    wording *self = state;
    const tg_binding *binding = tg_map_get(self->bindings, symbol);
    const tg_node *node = binding ? binding->value->node : NULL;
    if (!node)
        return;
    const char *words = binding->axis < 0
                            ? number_words(self->arena, node)
                            : tg_format(self->arena, "%s.shape[%d]",
                                        tensor_words(self->arena, binding->value), binding->axis);
    if (words)
        tg_map_put(self->arena, &self->names, symbol, words);
}

const char *tg_sym_words(tg_arena *arena, const tg_map *bindings, tg_sym sym)
{
    enum { LONGEST_SPELLED_OUT = 200 }; /* bytes; tg_sym_print_named never cuts one short */
    const char *plain = tg_sym_text(arena, sym);
    if (sym->sources == TG_FROM_INPUT || strlen(plain) > LONGEST_SPELLED_OUT)
        return plain;
    wording self = {arena, bindings};
    tg_sym_visit(arena, &(tg_map){0}, sym, name_symbol, &self);
    tg_buffer text = {.arena = arena};
    tg_sym_print_named(&text, sym, &self.names);
    return tg_buffer_text(&text);
}

const char *tg_guard_words(tg_arena *arena, const tg_map *bindings, const tg_node *guard)
{
    tg_sym condition = tg_node_condition(guard);
    return condition ? tg_sym_words(arena, bindings, condition) : tg_guard_text(arena, guard);
}

bool tg_is_library_line(tg_location location)
{
    return location.file &&
           (strstr(location.file, "site-packages") || strstr(location.file, "dist-packages"));
}
