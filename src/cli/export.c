/* truegraph export, which hands over to the package's `_command`. */
#include <errno.h>

#include "base/paths.h"
#include "base/system.h"
#include "cli/cli.h"

/* An environment's Python, which need not be activated, is beside the programs that it installs. */
static const char *python_beside_program(tg_arena *arena)
{
    const char *program = tg_os_program_path(arena);
    return tg_join_path(arena, tg_directory_of(arena, program ? program : ""), tg_os_python);
}

void run_export(invocation *call)
{
    /* -P, so that no file in the working directory stands in for a module. */
    const char *start[] = {python_beside_program(call->arena), "-P", "-m", "truegraph._command"};
    TG_VEC(const char *) command = {0};
    for (size_t i = 0; i < TG_COUNT(start); i++)
        TG_PUSH(call->arena, &command, start[i]);
    for (size_t i = 0; i < call->files.count; i++)
        TG_PUSH(call->arena, &command, call->files.items[i]);
    TG_PUSH(call->arena, &command, NULL);

    int os_error = tg_os_hand_over(call->arena, command.items);
    if (os_error == ENOENT) {
        command.items[0] = tg_os_python;
        os_error = tg_os_hand_over(call->arena, command.items);
    }
    tg_fail_os(call->ctx, os_error, "export needs Python with the truegraph package: cannot run %s",
               command.items[0]);
}
