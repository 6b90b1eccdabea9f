/* Windows 10 and later. */
#include "base/system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <shellapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

enum {
    LONGEST_PATH = 4096,
    SHORT_PATH = 240, /* beyond which a path needs LONG_PREFIX */
    LARGEST_TRANSFER = 1 << 24,
    NANOSECONDS = 1000000000,
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE
};

#define LONG_PREFIX L"\\\\?\\"
#define LONG_NETWORK_PREFIX LONG_PREFIX L"UNC"
#define LENGTH_OF(literal) (TG_COUNT(literal) - 1)

static int last_error(void)
{
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
        return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_PRIVILEGE_NOT_HELD:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_INVALID_PARAMETER:
        return EINVAL;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
        return EPIPE;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
        return ENAMETOOLONG;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_CANT_RESOLVE_FILENAME:
        return ELOOP;
    case ERROR_NO_UNICODE_TRANSLATION:
        return EILSEQ;
    default:
        return EIO;
    }
}

static int error_unless(BOOL has_succeeded)
{
    return has_succeeded ? 0 : last_error();
}

static HANDLE handle_of(tg_os_file file)
{
    return (HANDLE)file;
}

static int take_handle(HANDLE handle, tg_os_file *file)
{
    *file = (tg_os_file)handle; /* INVALID_HANDLE_VALUE is TG_OS_NO_FILE */
    return error_unless(handle != INVALID_HANDLE_VALUE);
}

static bool has_prefix(const wchar_t *text, const wchar_t *prefix)
{
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

static char *narrowed(tg_arena *arena, const wchar_t *text)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = TG_ARRAY(arena, char, (size_t)size + 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

/* Paths. */

typedef struct wide_path {
    wchar_t text[LENGTH_OF(LONG_NETWORK_PREFIX) + LONGEST_PATH];
} wide_path;

/* Makes the path absolute, in a form that may be long. On failure, see GetLastError. */
static bool widen(const char *path, wide_path *wide)
{
    wchar_t given[LONGEST_PATH], full[LONGEST_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, given, LONGEST_PATH))
        return false;
    DWORD length = GetFullPathNameW(given, LONGEST_PATH, full, NULL);
    if (length == 0 || length >= LONGEST_PATH) {
        SetLastError(length ? ERROR_FILENAME_EXCED_RANGE : ERROR_PATH_NOT_FOUND);
        return false;
    }
    if (length < SHORT_PATH || has_prefix(full, LONG_PREFIX))
        wcscpy(wide->text, full);
    else if (has_prefix(full, L"\\\\"))
        wcscat(wcscpy(wide->text, LONG_NETWORK_PREFIX), full + 1);
    else
        wcscat(wcscpy(wide->text, LONG_PREFIX), full);
    return true;
}

static int open_existing(const char *path, DWORD access, DWORD flags, tg_os_file *file)
{
    wide_path wide;
    *file = TG_OS_NO_FILE;
    if (!widen(path, &wide))
        return last_error();
    return take_handle(CreateFileW(wide.text, access, SHARE_ALL, NULL, OPEN_EXISTING, flags, NULL),
                       file);
}

/* Opens a file or a directory, only to ask about it. */
static int open_to_ask(const char *path, tg_os_file *file)
{
    return open_existing(path, 0, FILE_FLAG_BACKUP_SEMANTICS, file);
}

bool tg_os_is_separator(char c)
{
    return c == '/' || c == '\\';
}

size_t tg_os_root_length(const char *path)
{
    size_t drive = path[0] && path[1] == ':' ? 2 : 0;
    return drive + tg_os_is_separator(path[drive]);
}

const char *tg_os_real_path(tg_arena *arena, const char *path)
{
    tg_os_file file;
    if (open_to_ask(path, &file) != 0)
        return NULL;
    wchar_t final[LONGEST_PATH];
    DWORD length = GetFinalPathNameByHandleW(handle_of(file), final, LONGEST_PATH, 0);
    tg_os_close(file);
    if (length == 0 || length >= LONGEST_PATH)
        return NULL;
    wchar_t *start = final;
    if (has_prefix(final, LONG_NETWORK_PREFIX L"\\")) {
        start += LENGTH_OF(LONG_NETWORK_PREFIX) - 1;
        *start = L'\\';
    } else if (has_prefix(final, LONG_PREFIX)) {
        start += LENGTH_OF(LONG_PREFIX);
    }
    for (wchar_t *at = start; (at = wcschr(at, L'\\'));)
        *at = L'/';
    return narrowed(arena, start);
}

/* A link to a file that does not exist counts as none. */
const char *tg_os_link_target(tg_arena *arena, const char *path)
{
    wide_path wide;
    WIN32_FIND_DATAW entry;
    HANDLE search = widen(path, &wide) ? FindFirstFileW(wide.text, &entry) : INVALID_HANDLE_VALUE;
    if (search == INVALID_HANDLE_VALUE)
        return NULL;
    FindClose(search);
    bool is_link = (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
                   entry.dwReserved0 == IO_REPARSE_TAG_SYMLINK;
    return is_link ? tg_os_real_path(arena, path) : NULL;
}

/* The full path of `NUL`, `CON` or a named pipe begins like this. */
bool tg_os_names_a_stream(const char *path)
{
    wide_path wide;
    return widen(path, &wide) && has_prefix(wide.text, L"\\\\.\\");
}

int tg_os_status_of(const char *path, tg_os_status *status)
{
    *status = (tg_os_status){0};
    if (tg_os_names_a_stream(path)) /* opening a pipe would use up its one connection */
        return 0;
    tg_os_file file;
    int os_error = open_to_ask(path, &file);
    if (os_error)
        return os_error;
    os_error = tg_os_status_of_open(file, status);
    tg_os_close(file);
    return os_error;
}

int tg_os_check_writable(const char *path)
{
    tg_os_file file;
    int os_error = open_existing(path, GENERIC_WRITE, 0, &file);
    return os_error ? os_error : tg_os_close(file);
}

int tg_os_rename(const char *from, const char *to)
{
    wide_path old_name, new_name;
    DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    return error_unless(widen(from, &old_name) && widen(to, &new_name) &&
                        MoveFileExW(old_name.text, new_name.text, flags));
}

int tg_os_hard_link(const char *from, const char *to)
{
    wide_path old_name, new_name;
    return error_unless(widen(from, &old_name) && widen(to, &new_name) &&
                        CreateHardLinkW(new_name.text, old_name.text, NULL));
}

int tg_os_remove(const char *path)
{
    wide_path wide;
    return error_unless(widen(path, &wide) && DeleteFileW(wide.text));
}

/* Directories. */

static void close_search(void *search)
{
    FindClose(search);
}

int tg_os_list(tg_arena *arena, const char *directory, tg_os_names *names)
{
    wide_path pattern;
    if (!widen(tg_format(arena, "%s/*", *directory ? directory : "."), &pattern))
        return last_error();
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(pattern.text, &entry);
    if (search == INVALID_HANDLE_VALUE) /* an empty drive has not even `.` */
        return GetLastError() == ERROR_FILE_NOT_FOUND ? 0 : last_error();
    tg_defer(tg_arena_context(arena), close_search, search);
    do {
        const char *name = narrowed(arena, entry.cFileName);
        if (!tg_equal(name, ".") && !tg_equal(name, ".."))
            TG_PUSH(arena, names, name);
    } while (FindNextFileW(search, &entry));
    return 0;
}

int tg_os_make_directory(const char *path)
{
    wide_path wide;
    return error_unless(widen(path, &wide) && CreateDirectoryW(wide.text, NULL));
}

/* `tg_os_rename` has waited for the disk already. */
void tg_os_sync_directory(const char *directory)
{
    (void)directory;
}

/* A directory cannot be locked, so this is a mutex that is named after it. */
intptr_t tg_os_lock(const char *directory)
{
    tg_os_status status;
    if (tg_os_status_of(*directory ? directory : ".", &status) != 0)
        return 0;
    char name[64];
    (void)snprintf(name, sizeof name, "Global\\truegraph-%llx-%llx",
                   (unsigned long long)status.device, (unsigned long long)status.number);
    HANDLE mutex = CreateMutexA(NULL, FALSE, name);
    if (mutex)
        WaitForSingleObject(mutex, TG_OS_LOCK_SECONDS * 1000);
    return (intptr_t)mutex;
}

void tg_os_unlock(intptr_t lock)
{
    if (!lock)
        return;
    ReleaseMutex(handle_of(lock));
    CloseHandle(handle_of(lock));
}

/* Open files. */

int tg_os_open_to_read(const char *path, tg_os_file *file)
{
    return open_existing(path, GENERIC_READ, FILE_FLAG_BACKUP_SEMANTICS, file);
}

int tg_os_open_to_append(const char *path, tg_os_file *file)
{
    tg_os_status status;
    *file = TG_OS_NO_FILE;
    if (tg_os_status_of(path, &status) == 0 && status.kind == TG_OS_DIRECTORY)
        return EISDIR;
    return open_existing(path, GENERIC_WRITE, 0, file); /* only what has no position gets here */
}

/* The list of who may use a file, for `free`; NULL if the file system keeps none. */
static void *permissions_of(const char *path)
{
    wide_path wide;
    DWORD size = 0;
    if (!widen(path, &wide))
        return NULL;
    GetFileSecurityW(wide.text, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    void *permissions = size ? malloc(size) : NULL;
    if (permissions &&
        GetFileSecurityW(wide.text, DACL_SECURITY_INFORMATION, permissions, size, &size))
        return permissions;
    free(permissions);
    return NULL;
}

int tg_os_create(const char *path, const char *like, tg_os_file *file)
{
    wide_path wide;
    *file = TG_OS_NO_FILE;
    if (!widen(path, &wide))
        return last_error();
    SECURITY_ATTRIBUTES security = {sizeof security, like ? permissions_of(like) : NULL, FALSE};
    int os_error = take_handle(CreateFileW(wide.text, GENERIC_WRITE, SHARE_ALL, &security,
                                           CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL),
                               file);
    free(security.lpSecurityDescriptor);
    return os_error;
}

int tg_os_create_nameless(tg_os_file *file)
{
    wchar_t directory[MAX_PATH + 1], path[MAX_PATH];
    *file = TG_OS_NO_FILE;
    if (!GetTempPathW(TG_COUNT(directory), directory) ||
        !GetTempFileNameW(directory, L"tg", 0, path))
        return last_error();
    DWORD flags = FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE;
    return take_handle(
        CreateFileW(path, GENERIC_READ | GENERIC_WRITE, SHARE_ALL, NULL, OPEN_ALWAYS, flags, NULL),
        file);
}

static uint64_t joined(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

int tg_os_status_of_open(tg_os_file file, tg_os_status *status)
{
    DWORD type = GetFileType(handle_of(file));
    *status = (tg_os_status){.kind = type == FILE_TYPE_PIPE ? TG_OS_PIPE : TG_OS_OTHER};
    if (type != FILE_TYPE_DISK)
        return 0;
    BY_HANDLE_FILE_INFORMATION found;
    if (!GetFileInformationByHandle(handle_of(file), &found))
        return last_error();
    *status = (tg_os_status){
        .kind = found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? TG_OS_DIRECTORY : TG_OS_FILE,
        .size = joined(found.nFileSizeHigh, found.nFileSizeLow),
        .device = found.dwVolumeSerialNumber,
        .number = joined(found.nFileIndexHigh, found.nFileIndexLow),
        .modified =
            joined(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime)};
    return 0;
}

int tg_os_seek(tg_os_file file, uint64_t offset)
{
    LARGE_INTEGER position = {.QuadPart = (LONGLONG)offset};
    return error_unless(SetFilePointerEx(handle_of(file), position, NULL, FILE_BEGIN));
}

static DWORD at_once(size_t size)
{
    return size < LARGEST_TRANSFER ? (DWORD)size : LARGEST_TRANSFER;
}

int tg_os_read(tg_os_file file, void *bytes, size_t size, size_t *got)
{
    DWORD done = 0;
    int os_error = error_unless(ReadFile(handle_of(file), bytes, at_once(size), &done, NULL));
    *got = done;
    return os_error == EPIPE ? 0 : os_error; /* which is how a pipe ends */
}

int tg_os_write(tg_os_file file, const void *bytes, size_t size)
{
    for (const char *next = bytes; size > 0;) {
        DWORD done = 0;
        if (!WriteFile(handle_of(file), next, at_once(size), &done, NULL))
            return last_error();
        if (done == 0)
            return ENOSPC;
        next += done;
        size -= done;
    }
    return 0;
}

void tg_os_start_sync(tg_os_file file, uint64_t offset, uint64_t size)
{
    (void)file, (void)offset, (void)size;
}

int tg_os_sync(tg_os_file file)
{
    return error_unless(FlushFileBuffers(handle_of(file)) ||
                        GetLastError() == ERROR_INVALID_FUNCTION ||
                        GetLastError() == ERROR_NOT_SUPPORTED);
}

int tg_os_close(tg_os_file file)
{
    return error_unless(CloseHandle(handle_of(file)));
}

int tg_os_map(tg_os_file file, size_t size, const uint8_t **bytes)
{
    *bytes = NULL;
    HANDLE mapping = CreateFileMappingW(handle_of(file), NULL, PAGE_READONLY, 0, 0, NULL);
    if (!mapping)
        return last_error();
    *bytes = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size);
    int os_error = error_unless(*bytes != NULL);
    CloseHandle(mapping);
    return os_error;
}

void tg_os_unmap(const uint8_t *bytes, size_t size)
{
    (void)size;
    UnmapViewOfFile(bytes);
}

/* Unlocking pages that are not locked takes them out of the working set. */
void tg_os_release_pages(const uint8_t *bytes, size_t size)
{
    VirtualUnlock((void *)bytes, size);
}

/* Processes. */

uint32_t tg_os_process_id(void)
{
    return GetCurrentProcessId();
}

bool tg_os_is_running(uint32_t process_id)
{
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, process_id);
    if (!process)
        return GetLastError() == ERROR_ACCESS_DENIED;
    bool is_running = WaitForSingleObject(process, 0) == WAIT_TIMEOUT;
    CloseHandle(process);
    return is_running;
}

/* The one that Python's `socket.gethostname` gives. */
const char *tg_os_host_name(tg_arena *arena)
{
    wchar_t name[256];
    DWORD size = TG_COUNT(name);
    bool is_known = GetComputerNameExW(ComputerNamePhysicalDnsHostname, name, &size);
    return is_known ? narrowed(arena, name) : "";
}

/* Left to itself, Windows would look in the working directory first. */
static bool find_on_path(const wchar_t *program, wide_path *found)
{
    const wchar_t *directories = _wgetenv(L"PATH");
    if (!directories || !*directories)
        return false;
    DWORD length = SearchPathW(directories, program, L".exe", LONGEST_PATH, found->text, NULL);
    return length > 0 && length < LONGEST_PATH;
}

int tg_os_run(const char *program, const char *option, const tg_os_file *streams,
              bool *has_succeeded)
{
    wchar_t command[MAX_PATH];
    wide_path path;
    *has_succeeded = false;
    if (swprintf(command, MAX_PATH, L"%hs", program) < 0 || !find_on_path(command, &path))
        return ENOENT;
    if (swprintf(command, MAX_PATH, L"%hs %hs", program, option) < 0)
        return E2BIG;
    for (int i = 0; i < TG_OS_STREAM_COUNT; i++)
        SetHandleInformation(handle_of(streams[i]), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = handle_of(streams[TG_OS_INPUT]),
                          .hStdOutput = handle_of(streams[TG_OS_OUTPUT]),
                          .hStdError = handle_of(streams[TG_OS_ERRORS])};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(path.text, command, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &start,
                        &child))
        return last_error();
    DWORD status = 1;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    *has_succeeded = status == 0;
    return 0;
}

int64_t tg_os_nanoseconds(void)
{
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    int64_t seconds = ticks.QuadPart / frequency.QuadPart;
    int64_t rest = ticks.QuadPart % frequency.QuadPart;
    return seconds * NANOSECONDS + rest * NANOSECONDS / frequency.QuadPart;
}

void tg_os_describe_error(int os_error, char *text, size_t size)
{
    if (strerror_s(text, size, os_error) != 0)
        (void)snprintf(text, size, "error %d", os_error);
}

/* For a program's `main`. */

static UINT earlier_code_page;

/* The console outlives the process. */
static void restore_code_page(void)
{
    (void)fflush(NULL);
    SetConsoleOutputCP(earlier_code_page);
}

/* What `main` is given has lost all that the system's code page lacks. The memory is never freed.
 */
static char **arguments_in_utf8(void)
{
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    char **arguments = wide ? calloc((size_t)count + 1, sizeof *arguments) : NULL;
    for (int i = 1; arguments && i < count; i++) {
        int size = WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, NULL, 0, NULL, NULL);
        arguments[i - 1] = malloc((size_t)size);
        if (!arguments[i - 1])
            return NULL;
        WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, arguments[i - 1], size, NULL, NULL);
    }
    LocalFree(wide);
    return arguments;
}

char **tg_os_start_program(int argc, char **argv)
{
    (void)argc, (void)argv;
    (void)_setmode(_fileno(stdout), _O_BINARY);
    (void)_setmode(_fileno(stderr), _O_BINARY);
    earlier_code_page = GetConsoleOutputCP();
    if (earlier_code_page && SetConsoleOutputCP(CP_UTF8))
        (void)atexit(restore_code_page);
    return arguments_in_utf8();
}

const char *tg_os_program_path(tg_arena *arena)
{
    wchar_t path[LONGEST_PATH];
    DWORD length = GetModuleFileNameW(NULL, path, LONGEST_PATH);
    return length && length < LONGEST_PATH ? tg_os_real_path(arena, narrowed(arena, path)) : NULL;
}

const char tg_os_python[] = "python";
const char *const tg_os_python_directories[] = {"", "../", NULL}; /* venv, and any other */

static wchar_t *widened(tg_arena *arena, const char *text)
{
    int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = TG_ARRAY(arena, wchar_t, (size_t)length + 1);
    MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

/* As CommandLineToArgvW reads it: backslashes escape only where a quote follows them. */
static void add_quoted(tg_buffer *line, const char *word)
{
    tg_buffer_putc(line, '"');
    for (; *word; word++) {
        char after = word[strspn(word, "\\")];
        if (*word == '"' || (*word == '\\' && (after == '"' || !after)))
            tg_buffer_putc(line, '\\');
        tg_buffer_putc(line, *word);
    }
    tg_buffer_puts(line, "\" ");
}

static BOOL WINAPI leave_to_child(DWORD event)
{
    return event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
}

/* No process can become another here, so this one waits. */
int tg_os_hand_over(tg_arena *arena, const char *const *command)
{
    wide_path path;
    if (tg_os_root_length(command[0]) ? !widen(tg_format(arena, "%s.exe", command[0]), &path)
                                      : !find_on_path(widened(arena, command[0]), &path))
        return ENOENT;
    tg_buffer line = {.arena = arena};
    for (const char *const *word = command; *word; word++)
        add_quoted(&line, *word);
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                          .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                          .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(path.text, widened(arena, tg_buffer_text(&line)), NULL, NULL, TRUE, 0, NULL,
                        NULL, &start, &child))
        return last_error();
    SetConsoleCtrlHandler(leave_to_child, TRUE);
    DWORD status = 1;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    exit((int)status);
}

bool tg_os_prepare_colours(void)
{
    HANDLE console = GetStdHandle(STD_OUTPUT_HANDLE);
    DWORD mode = 0;
    return GetConsoleMode(console, &mode) &&
           SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}
