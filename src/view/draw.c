#include "view/draw.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"

extern char **environ;

enum { STREAM_COUNT = 3, QUOTED_COMPLAINT = 300 };

static void close_stream(void *stream)
{
    (void)fclose(stream);
}

/* Nameless files serve as the program's standard streams: unlike pipes they cannot fill up, nor
 * raise SIGPIPE. */
static FILE *new_stream(tg_context *ctx)
{
    FILE *stream = tmpfile();
    if (!stream)
        tg_fail_os(ctx, errno, "cannot make a temporary file for Graphviz");
    tg_defer(ctx, close_stream, stream);
    return stream;
}

static void read_stream(tg_context *ctx, FILE *stream, tg_buffer *out)
{
    off_t size = fseeko(stream, 0, SEEK_END) == 0 ? ftello(stream) : -1;
    if (size < 0 || fseeko(stream, 0, SEEK_SET) != 0 ||
        (size > 0 && fread(tg_buffer_extend(out, (size_t)size), (size_t)size, 1, stream) != 1))
        tg_fail_os(ctx, errno, "cannot read what Graphviz wrote");
}

/* Returns 0 or an error number. */
static int start_dot(const char *format, FILE *const *streams, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0)
        return error;
    for (int i = 0; i < STREAM_COUNT && error == 0; i++)
        error = posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    char program[] = "dot", option[8];
    (void)snprintf(option, sizeof option, "-T%s", format);
    char *arguments[] = {program, option, NULL};
    if (error == 0)
        error = posix_spawnp(process, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool succeeds(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0)
        if (errno != EINTR)
            return errno == ECHILD; /* the caller ignores SIGCHLD; the output has to tell */
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static void run_dot(tg_context *ctx, const tg_buffer *source, const char *format, tg_buffer *out)
{
    FILE *streams[STREAM_COUNT];
    for (int i = 0; i < STREAM_COUNT; i++)
        streams[i] = new_stream(ctx);
    FILE *input = streams[STDIN_FILENO];
    if (fwrite(source->data, source->size, 1, input) != 1 || fflush(input) != 0 ||
        lseek(fileno(input), 0, SEEK_SET) != 0)
        tg_fail_os(ctx, errno, "cannot write a temporary file for Graphviz");

    pid_t process = 0;
    int error = start_dot(format, streams, &process);
    if (error == ENOENT)
        tg_fail(ctx, TG_UNSUPPORTED,
                "a .%s picture needs Graphviz, but its program `dot` is not on PATH.\n"
                "Install it (`apt install graphviz`, `brew install graphviz` or `conda install "
                "graphviz`), or draw to an .html or .dot file, which need nothing.",
                format);
    if (error != 0)
        tg_fail_os(ctx, error, "cannot run Graphviz's `dot`");

    size_t start = out->size;
    if (succeeds(process))
        read_stream(ctx, streams[STDOUT_FILENO], out);
    if (out->size > start)
        return;
    tg_buffer complaint = {.arena = source->arena};
    read_stream(ctx, streams[STDERR_FILENO], &complaint);
    const char *text = tg_buffer_text(&complaint);
    size_t length = strcspn(text, "\n");
    text = tg_format(source->arena, "%.*s",
                     (int)(length < QUOTED_COMPLAINT ? length : QUOTED_COMPLAINT), text);
    tg_fail(ctx, TG_UNSUPPORTED, "Graphviz's `dot` failed: %s\nA smaller depth may help.",
            text[0] ? tg_printable(source->arena, text) : "it gave no reason");
}

/* `format` in lower case, or NULL if it is none of ours. */
static const char *known_format(const char *format)
{
    static const char *const formats[] = {"html", "dot", "svg", "png", "pdf"};
    for (size_t i = 0; i < TG_COUNT(formats); i++)
        if (strcasecmp(format, formats[i]) == 0)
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
