/* truegraph check */
#include "cli/cli.h"

/* Each file has a context of its own, so that memory does not grow with their number. */
typedef struct file_check {
    const char *path;
    bool is_strict;
    tg_file_kind kind;
    tg_problems problems;
    size_t fault_count;
} file_check;

static void check_file(tg_context *ctx, void *state)
{
    file_check *file = state;
    tg_document document = tg_read_document(ctx, file->path, TG_TO_CHECK);
    file->kind = document.kind;
    file->problems = tg_check(document, ctx->arena);
    for (size_t i = 0; i < file->problems.count; i++) {
        tg_finding *problem = &file->problems.items[i];
        problem->severity = file->is_strict ? TG_BLOCKER : problem->severity;
        file->fault_count += problem->severity == TG_BLOCKER;
    }
}

static void say_result(invocation *call, const file_check *file)
{
    size_t warning_count = file->problems.count - file->fault_count;
    say(call, BOLD, "%s: ", file->path);
    if (file->fault_count > 0)
        say(call, RED, "%s", counted(call, file->fault_count, "fault"));
    else
        say(call, GREEN, "ok");
    if (warning_count > 0)
        say(call, PLAIN, ", %s", counted(call, warning_count, "warning"));
    end_line(call);
    for (size_t i = 0; i < file->problems.count; i++) {
        say(call, PLAIN, "  ");
        say_finding(call, &file->problems.items[i]);
    }
}

static void json_result(tg_buffer *out, const file_check *file, const char *error)
{
    json_open(out, NULL, '{');
    json_text(out, "path", file->path);
    json_text(out, "format", error ? NULL : format_word(file->kind));
    json_text(out, "status", error ? "unreadable" : file->fault_count > 0 ? "faulty" : "ok");
    json_text(out, "error", error);
    json_findings(out, file->problems.items, file->problems.count);
    json_close(out, '}');
}

typedef struct turn {
    invocation *call;
    const char *path;
} turn;

static void report_file(tg_context *ctx, void *state)
{
    const turn *self = state;
    invocation *call = self->call;
    tg_context *own = temporary_context(ctx);
    file_check file = {self->path, call->strict};
    const char *error = tg_try(own, check_file, &file) == TG_OK ? NULL : tg_context_message(own);
    if (error)
        complain(error);
    if (call->json)
        json_result(&call->out, &file, error);
    else if (!error)
        say_result(call, &file);
    int status = error ? EXIT_TROUBLE : file.fault_count > 0 ? EXIT_FOUND : EXIT_FINE;
    call->status = status > call->status ? status : call->status;
}

void run_check(invocation *call)
{
    if (call->json) {
        json_open(&call->out, NULL, '{');
        json_open(&call->out, "files", '[');
    }
    for (size_t i = 0; i < call->files.count; i++) {
        if (tg_try(call->ctx, report_file, &(turn){call, call->files.items[i]}) != TG_OK)
            tg_fail_again(call->ctx);
    }
    if (call->json) {
        json_close(&call->out, ']');
        json_close(&call->out, '}');
        end_line(call);
    }
}
