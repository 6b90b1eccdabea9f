#include "view/draw.h"

#include <errno.h>
#include <string.h>

#include "base/output.h"
#include "base/system.h"

enum { QUOTED_COMPLAINT = 300 };

static void close_stream(void *stream)
{
    tg_os_close(*(tg_os_file *)stream);
}

static void require_stream(tg_context *ctx, int os_error)
{
    if (os_error)
        tg_fail_os(ctx, os_error, "cannot use a temporary file for Graphviz");
}

/* Nameless files serve as the program's standard streams: unlike pipes they cannot fill up, nor
 * raise SIGPIPE. */
static const tg_os_file *new_streams(tg_context *ctx)
{
    tg_os_file *streams = TG_ARRAY(tg_scratch(ctx), tg_os_file, TG_OS_STREAM_COUNT);
    for (int i = 0; i < TG_OS_STREAM_COUNT; i++) {
        require_stream(ctx, tg_os_create_nameless(&streams[i]));
        tg_defer(ctx, close_stream, &streams[i]);
    }
    return streams;
}

static void read_stream(tg_context *ctx, tg_os_file stream, tg_buffer *out)
{
    require_stream(ctx, tg_os_seek(stream, 0));
    char chunk[4096];
    for (size_t got = 1; got > 0;) {
        require_stream(ctx, tg_os_read(stream, chunk, sizeof chunk, &got));
        tg_buffer_add(out, chunk, got);
    }
}

static void run_dot(tg_context *ctx, const tg_buffer *source, const char *format, tg_buffer *out)
{
    const tg_os_file *streams = new_streams(ctx);
    require_stream(ctx, tg_os_write(streams[TG_OS_INPUT], source->data, source->size));
    require_stream(ctx, tg_os_seek(streams[TG_OS_INPUT], 0));

    bool has_succeeded = false;
    int error = tg_os_run("dot", tg_format(source->arena, "-T%s", format), streams, &has_succeeded);
    if (error == ENOENT)
        tg_fail(ctx, TG_UNSUPPORTED,
                "a .%s picture needs Graphviz, but its program `dot` is not on PATH.\n"
                "Install it (`apt install graphviz`, `brew install graphviz` or `conda install "
                "graphviz`), or draw to an .html or .dot file, which need nothing.",
                format);
    if (error != 0)
        tg_fail_os(ctx, error, "cannot run Graphviz's `dot`");

    size_t start = out->size;
    if (has_succeeded)
        read_stream(ctx, streams[TG_OS_OUTPUT], out);
    if (out->size > start)
        return;
    tg_buffer complaint = {.arena = source->arena};
    read_stream(ctx, streams[TG_OS_ERRORS], &complaint);
    const char *text = tg_buffer_text(&complaint);
    size_t length = strcspn(text, "\n");
    text = tg_format(source->arena, "%.*s",
                     (int)(length < QUOTED_COMPLAINT ? length : QUOTED_COMPLAINT), text);
    tg_fail(ctx, TG_UNSUPPORTED, "Graphviz's `dot` failed: %s\nA smaller depth may help.",
            text[0] ? tg_printable(source->arena, text) : "it gave no reason");
}

static bool is_in_any_case(const char *text, const char *lower)
{
    while (*lower && (*text == *lower || *text == *lower - 'a' + 'A'))
        text++, lower++;
    return !*text && !*lower;
}

/* `format` in lower case, or NULL if it is none of ours. */
static const char *known_format(const char *format)
{
    static const char *const formats[] = {"html", "dot", "svg", "png", "pdf"};
    for (size_t i = 0; i < TG_COUNT(formats); i++)
        if (is_in_any_case(format, formats[i]))
            return formats[i];
    return NULL;
}

void tg_render(tg_buffer *out, const tg_drawing *drawing, const char *format)
{
    const tg_graph *graph = drawing->graph;
    tg_arena *arena = tg_scratch(graph->ctx);
    const char *known = known_format(format);
    if (!known)
        tg_fail(graph->ctx, TG_INVALID, "cannot draw as \"%s\": use html, svg, png, pdf or dot",
                tg_printable(arena, format));
    if (strcmp(known, "html") == 0) {
        tg_print_page(out, drawing);
        return;
    }
    if (strcmp(known, "dot") == 0) {
        tg_print_dot(out, drawing);
        return;
    }
    tg_buffer source = {.arena = arena};
    tg_print_dot(&source, drawing);
    run_dot(graph->ctx, &source, known, out);
}

void tg_draw(const tg_drawing *drawing, const char *path)
{
    const tg_graph *graph = drawing->graph;
    tg_buffer picture = {.arena = tg_scratch(graph->ctx)};
    const char *dot = strrchr(path, '.');
    if (!dot || !known_format(dot + 1))
        tg_fail(graph->ctx, TG_INVALID,
                "cannot draw to %s: end the name in .html, .svg, .png, .pdf or .dot",
                tg_printable(picture.arena, path));
    tg_render(&picture, drawing, dot + 1);
    tg_write_file(graph->ctx, path, picture.data, picture.size);
}
