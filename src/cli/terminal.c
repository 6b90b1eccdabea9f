/* Text for a person. Whatever comes from a file passes through here, and is made harmless. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

void say(invocation *call, style look, const char *format, ...)
{
    static const char *const codes[] = {
        [BOLD] = "1", [DIM] = "2", [RED] = "31", [GREEN] = "32", [YELLOW] = "33"};
    tg_buffer text = {.arena = call->arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&text, format, args);
    va_end(args);
    bool is_styled = call->has_colour && look != PLAIN;
    if (is_styled)
        tg_buffer_printf(&call->out, "\033[%sm", codes[look]);
    tg_buffer_printable(&call->out, tg_buffer_text(&text));
    if (is_styled)
        tg_buffer_puts(&call->out, "\033[0m");
}

void end_line(invocation *call)
{
    tg_buffer_putc(&call->out, '\n');
}

const char *counted(const invocation *call, size_t count, const char *noun)
{
    return tg_format(call->arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *severity_word(tg_severity severity)
{
    return severity == TG_BLOCKER ? "fault" : severity == TG_WARNING ? "warning" : "note";
}

void say_finding(invocation *call, const tg_finding *finding)
{
    static const style looks[] = {[TG_NOTE] = DIM, [TG_WARNING] = YELLOW, [TG_BLOCKER] = RED};
    say(call, looks[finding->severity], "%s:", severity_word(finding->severity));
    say(call, PLAIN, " %s", finding->message);
    if (finding->site.location.file)
        say(call, PLAIN, " (%s)", tg_site_text(call->arena, finding->site));
    say(call, DIM, " [%s]", finding->kind);
    end_line(call);
}

/* A message's own further lines are indented, so a newline in a file's text forges no line. */
static void print_complaint(tg_context *ctx, void *state)
{
    tg_buffer text = {.arena = ctx->arena};
    for (const char *line = *(const char **)state; *line;) {
        const char *next = strstr(line, "\n  ");
        size_t length = next ? (size_t)(next - line) : strlen(line);
        tg_buffer_printable(&text, tg_intern_bytes(ctx, line, length));
        tg_buffer_putc(&text, '\n');
        line += length + (next != NULL);
    }
    (void)fprintf(stderr, "truegraph: %s", tg_buffer_text(&text));
}

void complain(const char *message)
{
    tg_context *ctx = tg_context_new(NULL);
    if (!ctx || tg_try(ctx, print_complaint, (void *)&message) != TG_OK)
        (void)fputs("truegraph: out of memory\n", stderr);
    tg_context_free(ctx);
}
