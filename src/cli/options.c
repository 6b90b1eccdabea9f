/* The command line: commands, their options, and the help for both. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum {
    NODES = 1,
    JSON = 2,
    STRICT = 4,
    DEPTH = 8,
    OUTPUT = 16,
    LOGDIR = 32,
    FOCUS = 64,
    SOURCE = 128
};
enum { DRAWING = OUTPUT | DEPTH | FOCUS | SOURCE };
enum { DEEPEST = 1000 };

typedef struct option {
    unsigned flag;
    const char *name, *short_name;
    const char *value; /* what the help calls it; NULL if it takes none */
    const char *help;
} option;

static const option options[] = {
    {OUTPUT, "--output", "-o", "OUT", "the picture to write: .html, .svg, .png, .pdf or .dot"},
    {LOGDIR, "--logdir", NULL, "DIR", "the run's directory, which is made if it is missing"},
    {NODES, "--nodes", NULL, NULL, "list every node instead of the table by module"},
    {DEPTH, "--depth", NULL, "N", "show N levels of modules (default: as many as stay readable)"},
    {FOCUS, "--focus", NULL, "PATH", "draw only the module with this path"},
    {SOURCE, "--source", NULL, NULL, "put lines of the .py files that the graph names in the page"},
    {STRICT, "--strict", NULL, NULL, "make warnings faults"},
    {JSON, "--json", NULL, NULL, "print JSON"},
};

typedef struct command {
    const char *name, *operands, *summary;
    action *run;
    size_t file_count; /* 0 for one or more */
    unsigned allowed, required;
} command;

static const command commands[] = {
    {"show", "FILE", "List inputs, outputs, guards, and the table by module", run_show, 1,
     NODES | DEPTH | JSON},
    {"check", "FILE...", "Find what is wrong with files", run_check, 0, STRICT | JSON},
    {"draw", "FILE -o OUT", "Draw a page to explore, or a picture", run_draw, 1, DRAWING, OUTPUT},
    {"tensorboard", "FILE --logdir DIR", "Write a well-formed TensorBoard graph; repair a log",
     run_tensorboard, 1, LOGDIR, LOGDIR},
    {"diff", "A B", "Compare structure, not names or the values of weights", run_diff, 2,
     JSON | DRAWING},
    {"export", "SOURCE -o OUT", "Export a PyTorch model to ONNX; this one runs Python", run_export},
};

static const char closing_help[] =
    "\nA FILE is an ONNX model, a .tg file, a TensorBoard event file or a run's directory.\n"
    "Exit status: 0 if all is fine, 1 for faults or a difference, 2 for wrong use or an\n"
    "unreadable file. Set NO_COLOR to turn colours off.\n";

static void print_commands(invocation *call)
{
    tg_buffer *out = &call->out;
    tg_buffer_puts(out, "Usage: truegraph COMMAND [OPTION...]\n\n"
                        "Inspects, checks, draws, compares and exports the graphs of models.\n\n");
    for (size_t i = 0; i < TG_COUNT(commands); i++)
        tg_buffer_printf(out, "  %-31s%s\n",
                         tg_format(call->arena, "%s %s", commands[i].name, commands[i].operands),
                         commands[i].summary);
    tg_buffer_printf(out, "\n  %-31s%s\n  %-31s%s\n", "COMMAND --help", "List a command's options",
                     "--version", "Print the version");
}

static void print_options(invocation *call)
{
    const command *chosen = call->command;
    tg_buffer_printf(&call->out, "Usage: truegraph %s %s%s\n\n%s.\n\n", chosen->name,
                     chosen->operands, chosen->allowed != chosen->required ? " [OPTION...]" : "",
                     chosen->summary);
    for (const option *known = options; known < options + TG_COUNT(options); known++) {
        const char *form =
            tg_format(call->arena, "%s%s%s %s", known->short_name ? known->short_name : "",
                      known->short_name ? ", " : "", known->name, known->value ? known->value : "");
        if (chosen->allowed & known->flag)
            tg_buffer_printf(&call->out, "  %-19s%s\n", form, known->help);
    }
}

static void print_help(invocation *call)
{
    if (call->command)
        print_options(call);
    else
        print_commands(call);
    tg_buffer_puts(&call->out, closing_help);
}

static void print_version(invocation *call)
{
    tg_buffer_puts(&call->out, "truegraph " TG_VERSION "\n");
}

static _Noreturn void refuse(const invocation *call, const char *reason)
{
    const command *chosen = call->command;
    if (!chosen)
        tg_fail(call->ctx, TG_INVALID,
                "%s\n  The commands are show, check, draw, tensorboard, diff and export; see "
                "`truegraph --help`.",
                reason);
    tg_fail(call->ctx, TG_INVALID, "%s\n  Usage: truegraph %s %s; see `truegraph %s --help`.",
            reason, chosen->name, chosen->operands, chosen->name);
}

static int parse_depth(const invocation *call, const char *text)
{
    char *end;
    long depth = strtol(text, &end, 10);
    if (*end || depth < 1 || depth > DEEPEST)
        refuse(call, tg_format(call->arena, "--depth takes a number from 1 to %d, not '%s'",
                               DEEPEST, text));
    return (int)depth;
}

static void set_option(invocation *call, unsigned flag, const char *value)
{
    call->nodes |= flag == NODES;
    call->json |= flag == JSON;
    call->strict |= flag == STRICT;
    call->source |= flag == SOURCE;
    if (flag == DEPTH)
        call->depth = parse_depth(call, value);
    else if (flag == OUTPUT)
        call->output = value;
    else if (flag == FOCUS)
        call->focus = value;
    else if (flag == LOGDIR)
        call->logdir = value;
}

static const option *find_option(const invocation *call, const char *name)
{
    for (const option *known = options; known < options + TG_COUNT(options); known++) {
        if (call->command->allowed & known->flag &&
            (tg_equal(name, known->name) || tg_equal(name, known->short_name)))
            return known;
    }
    refuse(call, tg_format(call->arena, "%s has no option %s", call->command->name, name));
}

/* Takes "--name", "--name value" or "--name=value" off `*rest`, which ends with NULL. */
static unsigned take_option(invocation *call, char ***rest)
{
    const char *word = *(*rest)++;
    size_t length = strcspn(word, "=");
    const option *known = find_option(call, tg_intern_bytes(call->ctx, word, length));
    const char *value = word[length] ? word + length + 1 : NULL;
    if (value && !known->value)
        refuse(call, tg_format(call->arena, "%s takes no value", known->name));
    if (!value && known->value && **rest)
        value = *(*rest)++;
    if (known->value && (!value || !*value))
        refuse(call, tg_format(call->arena, "%s needs a value: %s", known->name, known->help));
    set_option(call, known->flag, value ? value : "");
    return known->flag;
}

static void require_operands(const invocation *call, unsigned given)
{
    const command *chosen = call->command;
    size_t count = call->files.count;
    if (count == 0 || (chosen->file_count > 0 && count != chosen->file_count))
        refuse(call, tg_format(call->arena, "%s takes %s, but got %zu", chosen->name,
                               chosen->file_count ? counted(call, chosen->file_count, "file")
                                                  : "one or more files",
                               count));
    for (const option *known = options; known < options + TG_COUNT(options); known++) {
        if (chosen->required & known->flag & ~given)
            refuse(call, tg_format(call->arena, "%s needs %s: %s", chosen->name, known->name,
                                   known->help));
    }
}

static bool asks_for_help(const char *word)
{
    return tg_equal(word, "--help") || tg_equal(word, "-h");
}

action *parse_arguments(invocation *call, char **arguments)
{
    const char *first = arguments[0];
    if (!first)
        refuse(call, "a command is missing");
    if (asks_for_help(first) || tg_equal(first, "--version"))
        return asks_for_help(first) ? print_help : print_version;
    for (size_t i = 0; i < TG_COUNT(commands); i++)
        call->command = tg_equal(first, commands[i].name) ? &commands[i] : call->command;
    if (!call->command)
        refuse(call, tg_format(call->arena, "there is no command '%s'", first));

    if (call->command->run == run_export) { /* Python reads its options */
        for (char **rest = arguments + 1; *rest; rest++)
            TG_PUSH(call->arena, &call->files, *rest);
        return run_export;
    }
    unsigned given = 0;
    bool takes_options = true;
    for (char **rest = arguments + 1; *rest;) {
        if (!takes_options || (*rest)[0] != '-') {
            TG_PUSH(call->arena, &call->files, *rest++);
        } else if (tg_equal(*rest, "--")) {
            takes_options = false;
            rest++;
        } else if (asks_for_help(*rest)) {
            return print_help;
        } else {
            given |= take_option(call, &rest);
        }
    }
    require_operands(call, given);
    return call->command->run;
}
