/* One error for all the operators that have no lowering. */
#include "export/lower/pass.h"

enum { SITES_SHOWN = 3, LONGEST_REASON = 240 };

struct tg_unsupported {
    const tg_op *op;
    const char *why;
    size_t count;
    tg_site sites[SITES_SHOWN];
    size_t site_count;
};

void tg_unsupported_add(tg_export_pass *pass, const tg_node *node, const char *why)
{
    const tg_op *op = node->op->wraps ? node->op->wraps : node->op;
    tg_unsupported *entry = NULL;
    for (size_t i = 0; i < pass->unsupported.count && !entry; i++)
        if (pass->unsupported.items[i]->op == op)
            entry = pass->unsupported.items[i];
    if (!entry) {
        entry = TG_NEW(pass->arena, tg_unsupported);
        *entry = (tg_unsupported){op, why};
        TG_PUSH(pass->arena, &pass->unsupported, entry);
    }
    entry->count++;
    tg_location at = node->site.location;
    for (size_t i = 0; i < entry->site_count; i++)
        if (entry->sites[i].location.line == at.line &&
            tg_equal(entry->sites[i].location.file, at.file))
            return;
    if (entry->site_count < SITES_SHOWN)
        entry->sites[entry->site_count++] = node->site;
}

static void describe(tg_buffer *out, const tg_unsupported *entry, bool is_brief)
{
    tg_buffer_puts(out, "\n  ");
    tg_buffer_printable(out, entry->op->name);
    tg_buffer_printf(out, " (%zu call%s)", entry->count, entry->count == 1 ? "" : "s");
    if (is_brief) {
        tg_buffer_putc(out, ' ');
        tg_buffer_printable(out, tg_location_text(out->arena, entry->sites[0].location, false));
        return;
    }
    if (entry->why) {
        const char *why = tg_format(out->arena, ": %.*s", LONGEST_REASON, entry->why);
        for (char *c = (char *)why; *c; c++)
            *c = (char)(*c == '\n' ? ' ' : *c);
        tg_buffer_printable(out, why);
    }
    for (size_t i = 0; i < entry->site_count; i++)
        tg_buffer_printf(out, "\n    at %s", tg_site_text(out->arena, entry->sites[i]));
}

static const char *listing(const tg_export_pass *pass, bool is_brief)
{
    size_t count = pass->unsupported.count;
    tg_buffer out = {.arena = pass->arena};
    tg_buffer_printf(&out, "cannot export to ONNX: %zu operator%s no lowering", count,
                     count == 1 ? " has" : "s have");
    for (size_t i = 0; i < count; i++)
        describe(&out, pass->unsupported.items[i], is_brief);
    if (tg_equal(pass->unsupported.items[0]->op->space, "autograd"))
        tg_buffer_puts(&out, "\nA graph of autograd's nodes can only be drawn. Export the model.");
    else if (pass->host)
        tg_buffer_puts(&out, "\nPass decompositions={operator: function} to say how other "
                             "operators compute one.");
    return out.size < TG_MESSAGE_SIZE || is_brief ? tg_buffer_text(&out) : NULL;
}

void tg_unsupported_refuse(const tg_export_pass *pass)
{
    if (!pass->unsupported.count)
        return;
    const char *full = listing(pass, false);
    tg_fail(pass->ctx, TG_UNSUPPORTED, "%s", full ? full : listing(pass, true));
}
