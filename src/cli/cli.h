/* What the files of the `truegraph` program share. */
#ifndef TG_CLI_CLI_H
#define TG_CLI_CLI_H

#include "inspect/check.h"
#include "view/draw.h"

enum { EXIT_FINE = 0, EXIT_FOUND = 1, EXIT_TROUBLE = 2 };

/* One run of the program. */
typedef struct invocation {
    const struct command *command;
    TG_VEC(const char *) files;
    const char *output, *logdir, *focus;
    int depth;
    bool nodes, json, strict, source;

    tg_context *ctx;
    tg_arena *arena;
    tg_buffer out; /* for stdout; nothing is printed if the command fails */
    bool has_colour;
    int status;
} invocation;

/* main.c */

/* A new context that is freed when the innermost `tg_try` of `ctx` returns. */
tg_context *temporary_context(tg_context *ctx);

/* options.c */

/* Returns the function that does what the arguments ask for. Fails with TG_INVALID on wrong use. */
typedef void action(invocation *call);
action *parse_arguments(invocation *call, char **arguments);

/* The commands. */

void run_show(invocation *call);
void run_check(invocation *call);
void run_draw(invocation *call);
void run_tensorboard(invocation *call);
void run_diff(invocation *call);
void run_export(invocation *call); /* `files` has all its arguments */

/* convert.c */

/* How the options ask for `graph` to be drawn. */
tg_drawing drawing_of(const invocation *call, const tg_graph *graph);

/* terminal.c */

typedef enum style { PLAIN, BOLD, DIM, RED, GREEN, YELLOW } style;

/* Appends to the output. Control characters are escaped, newlines too. */
void say(invocation *call, style look, const char *format, ...) TG_PRINTF(3, 4);
void end_line(invocation *call);

/* "1 fault", "2 faults". */
const char *counted(const invocation *call, size_t count, const char *noun);

/* "fault", "warning" or "note". */
const char *severity_word(tg_severity severity);

/* "fault: message (model.py:12) [kind]" */
void say_finding(invocation *call, const tg_finding *finding);

/* Prints a message to stderr. */
void complain(const char *message);

/* json.c: one line of ASCII. A NULL `key` is for the top level and the items of an array. */

void json_open(tg_buffer *out, const char *key, char bracket);
void json_close(tg_buffer *out, char bracket);
void json_text(tg_buffer *out, const char *key, const char *text); /* null for NULL */
void json_int(tg_buffer *out, const char *key, int64_t number);
void json_bool(tg_buffer *out, const char *key, bool flag);
void json_findings(tg_buffer *out, const tg_finding *findings, size_t count);
void json_node(tg_buffer *out, const char *key, const tg_node *node);
void json_typed_name(tg_buffer *out, const char *key, const char *name, const char *type);

/* "tg", "onnx" or "tensorboard". */
const char *format_word(tg_file_kind kind);

#endif
