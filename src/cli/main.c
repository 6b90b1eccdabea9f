/* The `truegraph` program; docs/command-line.md describes it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/system.h"
#include "cli/cli.h"

typedef struct program {
    char **arguments;
    invocation call;
} program;

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && !tg_equal(getenv("TERM"), "dumb") && tg_os_prepare_colours();
}

static void free_context(void *ctx)
{
    tg_context_free(ctx);
}

tg_context *temporary_context(tg_context *ctx)
{
    tg_context *own = tg_context_new(NULL);
    if (!own)
        tg_fail(ctx, TG_NO_MEMORY, "out of memory");
    tg_defer(ctx, free_context, own);
    return own;
}

static void run(tg_context *ctx, void *state)
{
    program *self = state;
    invocation *call = &self->call;
    call->ctx = ctx;
    call->arena = call->out.arena = ctx->arena;
    call->has_colour = wants_colour();
    parse_arguments(call, self->arguments)(call);
    const char *text = tg_buffer_text(&call->out);
    if (fwrite(text, 1, call->out.size, stdout) != call->out.size || fflush(stdout) != 0)
        tg_fail_os(ctx, errno, "cannot write the output");
}

int main(int argc, char **argv)
{
    program self = {tg_os_start_program(argc, argv)};
    tg_os_exit_on_lost_page("truegraph: a file shrank or failed while it was being read\n",
                            EXIT_TROUBLE);
    tg_context *ctx = self.arguments ? tg_context_new(NULL) : NULL;
    if (!ctx || tg_try(ctx, run, &self) != TG_OK) {
        complain(ctx ? tg_context_message(ctx) : "out of memory");
        self.call.status = EXIT_TROUBLE;
    }
    tg_context_free(ctx);
    return self.call.status;
}
