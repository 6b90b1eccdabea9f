/* What only the program links, since the library has no global state and never exits. */
#include "base/system.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char *lost_page_message;
static int lost_page_status;

static void on_lost_page(int signal_number)
{
    (void)signal_number;
    (void)!write(STDERR_FILENO, lost_page_message, strlen(lost_page_message));
    _exit(lost_page_status);
}

void tg_os_exit_on_lost_page(const char *message, int status)
{
    lost_page_message = message;
    lost_page_status = status;
    (void)signal(SIGBUS, on_lost_page);
}
