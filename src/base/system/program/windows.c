/* What only the program links, since the library has no global state and never exits. */
#include "base/system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <stdio.h>

static const char *lost_page_message;
static int lost_page_status;

static LONG WINAPI on_exception(EXCEPTION_POINTERS *exception)
{
    if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_IN_PAGE_ERROR)
        return EXCEPTION_CONTINUE_SEARCH;
    (void)fputs(lost_page_message, stderr);
    ExitProcess((UINT)lost_page_status);
}

void tg_os_exit_on_lost_page(const char *message, int status)
{
    lost_page_message = message;
    lost_page_status = status;
    SetUnhandledExceptionFilter(on_exception);
}
