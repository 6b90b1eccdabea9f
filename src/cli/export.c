/* truegraph export, which hands over to the package's `_command`. */
#include <errno.h>

#include "base/paths.h"
#include "base/system.h"
#include "cli/cli.h"

/* An environment need not be activated, so its own Python comes before that on PATH. */
static int hand_over_to_python(tg_arena *arena, const char **command)
{
    const char *program = tg_os_program_path(arena);
    for (const char *const *place = tg_os_python_directories; program && *place; place++) {
        command[0] =
            tg_format(arena, "%s%s%s", tg_directory_of(arena, program), *place, tg_os_python);
        int os_error = tg_os_hand_over(arena, command);
        if (os_error != ENOENT)
            return os_error;
    }
    command[0] = tg_os_python;
    return tg_os_hand_over(arena, command);
}

void run_export(invocation *call)
{
    /* -P, so that no file in the working directory stands in for a module. */
    const char *start[] = {tg_os_python, "-P", "-m", "truegraph._command"};
    TG_VEC(const char *) command = {0};
    for (size_t i = 0; i < TG_COUNT(start); i++)
        TG_PUSH(call->arena, &command, start[i]);
    for (size_t i = 0; i < call->files.count; i++)
        TG_PUSH(call->arena, &command, call->files.items[i]);
    TG_PUSH(call->arena, &command, NULL);

    int os_error = hand_over_to_python(call->arena, command.items);
    tg_fail_os(call->ctx, os_error, "export needs Python with the truegraph package: cannot run %s",
               command.items[0]);
}
