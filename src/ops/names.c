/* Operators' names as people write them. */
#include <string.h>

#include "ops/table.h"

/* The names that the table has for the base of `name`, each after a comma. */
static const char *overloads_of(tg_arena *arena, const char *name)
{
    if (tg_starts_with(name, "aten."))
        name += strlen("aten.");
    int shown = (int)strcspn(name, ".");
    int length = shown - (shown > 0 && name[shown - 1] == '_');
    const char *head = tg_format(arena, "aten::%.*s", length, name);
    tg_buffer list = {.arena = arena};
    const tg_op_family *family = NULL;
    for (size_t i = 0; (family = tg_op_family_at(i)) != NULL; i++) {
        for (const tg_op_row *row = family->rows; row < family->rows + family->count; row++) {
            const char *rest = tg_starts_with(row->schema, head) ? row->schema + strlen(head) : "";
            if (*rest == '.' || *rest == '(')
                tg_buffer_printf(&list, ", %.*s%.*s", shown, name, (int)strcspn(rest, "("), rest);
        }
    }
    return tg_buffer_text(&list);
}

const tg_op *tg_op_abbreviated(tg_context *ctx, const char *name)
{
    tg_arena *arena = tg_scratch(ctx);
    const char *dot = strchr(name, '.');
    const tg_op *op = NULL;
    if (!dot)
        op = tg_op_find(ctx, tg_format(arena, "aten.%s.default", name));
    else if (strchr(dot + 1, '.'))
        op = tg_op_find(ctx, name);
    else
        op = tg_op_find(ctx, tg_format(arena, "aten.%s", name));
    if (!op && dot && !strchr(dot + 1, '.'))
        op = tg_op_find(ctx, tg_format(arena, "%s.default", name));
    if (op)
        return op;
    const char *others = overloads_of(arena, name);
    tg_fail(ctx, TG_UNSUPPORTED, "there is no operator called %s%s%s", tg_printable(arena, name),
            *others ? "; the table has" : "", others + (*others != '\0'));
}
