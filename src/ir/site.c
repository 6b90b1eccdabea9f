/* Saying where in the user's program something happened. */
#include <stdio.h>
#include <string.h>

#include "base/paths.h"
#include "ir/graph.h"

const char *tg_location_text(tg_arena *arena, tg_location location, bool with_folders)
{
    if (!location.file)
        return "";
    const char *file = with_folders ? location.file : tg_source_name(location.file);
    return tg_format(arena, "%s:%d", file, location.line);
}

const char *tg_site_text(tg_arena *arena, tg_site site)
{
    const char *line =
        site.location.file ? tg_location_text(arena, site.location, true) : "an unknown line";
    return tg_printable(arena,
                        site.scope ? tg_format(arena, "%s, in %s", line, site.scope->path) : line);
}

void tg_fail_at(tg_context *ctx, const tg_node *node, tg_status status, const char *format, ...)
{
    char message[TG_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    if (vsnprintf(message, sizeof message, format, args) < 0)
        message[0] = '\0';
    va_end(args);
    tg_arena *arena = tg_scratch(ctx);
    const char *op = tg_printable(arena, node->op->name);
    if (!node->site.location.file && !node->site.scope)
        tg_fail(ctx, status, "%s\n  in %s", message, op);
    tg_fail(ctx, status, "%s\n  in %s at %s", message, op, tg_site_text(arena, node->site));
}
