/* The changes as text. */
#include "inspect/describe.h"

typedef enum colour { BOLD = 1, DIM = 2, RED = 31, GREEN = 32 } colour; /* a terminal's codes */

typedef struct printer {
    tg_buffer *out;
    bool has_colour;
} printer;

const char *tg_change_word(tg_change_kind kind)
{
    static const char *const words[] = {[TG_ADDED] = "added",
                                        [TG_REMOVED] = "removed",
                                        [TG_CHANGED] = "changed",
                                        [TG_REWIRED] = "rewired"};
    return words[kind];
}

static const char *place_of(tg_arena *arena, const tg_node *node)
{
    if (node->site.scope)
        return tg_format(arena, "%s in %s", node->op->base, node->site.scope->path);
    if (node->site.location.file)
        return tg_format(arena, "%s at %s", node->op->base,
                         tg_location_text(arena, node->site.location, false));
    return node->op->base;
}

/* The name of an operand may be the same on both sides of a rewiring, so this says which it is. */
static const char *operand_note(tg_arena *arena, tg_operand operand)
{
    if (!operand.value)
        return "";
    const char *label = tg_value_label(arena, operand.value);
    if (operand.other_user)
        return tg_format(arena, "  # %s is shared with %s", label,
                         place_of(arena, operand.other_user));
    if (!operand.value->node)
        return "";
    return tg_format(arena, "  # %s is from %s", label, place_of(arena, operand.value->node));
}

tg_change_text tg_describe_change(tg_arena *arena, const tg_change *change)
{
    tg_change_text text = {tg_describe_part(arena, change->before),
                           tg_describe_part(arena, change->after)};
    if (change->kind != TG_REWIRED)
        return text;
    text.before = tg_format(arena, "%s%s", text.before, operand_note(arena, change->old_operand));
    text.after = tg_format(arena, "%s%s", text.after, operand_note(arena, change->new_operand));
    if (tg_equal(text.before, text.after) && change->old_operand_now)
        text.before = tg_format(arena, "%s (now %s)", text.before,
                                tg_value_label(arena, change->old_operand_now));
    return text;
}

static void put_coloured(const printer *self, colour code, const char *sign, const char *text)
{
    if (self->has_colour)
        tg_buffer_printf(self->out, "\033[%dm", (int)code);
    tg_buffer_puts(self->out, sign);
    tg_buffer_printable(self->out, text);
    tg_buffer_puts(self->out, self->has_colour ? "\033[0m\n" : "\n");
}

static void put_change(const printer *self, const tg_change *change)
{
    tg_change_text text = tg_describe_change(self->out->arena, change);
    const char *word = tg_change_word(change->kind);
    if (text.before) {
        tg_buffer_printf(self->out, "  %-8s", word);
        put_coloured(self, RED, "- ", text.before);
    }
    if (text.after) {
        tg_buffer_printf(self->out, "  %-8s", text.before ? "" : word);
        put_coloured(self, GREEN, "+ ", text.after);
    }
}

void tg_print_changes(tg_buffer *out, tg_changes changes, bool has_colour)
{
    printer self = {out, has_colour};
    size_t counts[TG_REWIRED + 1] = {0};
    for (size_t i = 0; i < changes.count; i++) {
        const tg_change *change = &changes.items[i];
        if (i == 0 || !tg_equal(change->module, change[-1].module))
            put_coloured(&self, BOLD, "", *change->module ? change->module : "(top level)");
        put_change(&self, change);
        counts[change->kind]++;
    }
    tg_buffer total = {.arena = out->arena};
    for (tg_change_kind kind = TG_ADDED; kind <= TG_REWIRED; kind++) {
        if (counts[kind] > 0)
            tg_buffer_printf(&total, "%s%zu %s", total.size > 0 ? ", " : "", counts[kind],
                             tg_change_word(kind));
    }
    if (changes.count > 0)
        put_coloured(&self, DIM, "", tg_buffer_text(&total));
}
