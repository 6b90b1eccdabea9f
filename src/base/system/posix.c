/* Linux, macOS and their kin. */
#ifdef __APPLE__
#define _DARWIN_C_SOURCE /* NOLINT: the name is libc's, for madvise and flock */
#define MODIFIED st_mtimespec
#else
#define _GNU_SOURCE /* NOLINT: likewise, and for sync_file_range */
#define MODIFIED st_mtim
#endif

#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "base/text.h"

extern char **environ;

enum { LARGEST_TRANSFER = 1 << 30, NANOSECONDS = 1000000000, LOCK_TRIES_A_SECOND = 500 };

static int error_of(int result)
{
    return result < 0 ? errno : 0;
}

/* Paths. */

bool tg_os_is_separator(char c)
{
    return c == '/';
}

size_t tg_os_root_length(const char *path)
{
    return path[0] == '/';
}

const char *tg_os_real_path(tg_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? tg_format(arena, "%s", resolved) : NULL;
}

const char *tg_os_link_target(tg_arena *arena, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? tg_format(arena, "%.*s", (int)length, target) : NULL;
}

bool tg_os_names_a_stream(const char *path)
{
    return tg_starts_with(path, "/dev/fd/") || tg_starts_with(path, "/proc/self/fd/");
}

static tg_os_status summary_of(const struct stat *status)
{
    tg_os_kind kind = TG_OS_OTHER;
    if (S_ISREG(status->st_mode))
        kind = TG_OS_FILE;
    else if (S_ISDIR(status->st_mode))
        kind = TG_OS_DIRECTORY;
    else if (S_ISFIFO(status->st_mode))
        kind = TG_OS_PIPE;
    uint64_t seconds = (uint64_t)status->MODIFIED.tv_sec;
    return (tg_os_status){.kind = kind,
                          .size = (uint64_t)status->st_size,
                          .device = (uint64_t)status->st_dev,
                          .number = (uint64_t)status->st_ino,
                          .modified = seconds * NANOSECONDS + (uint64_t)status->MODIFIED.tv_nsec};
}

int tg_os_status_of(const char *path, tg_os_status *status)
{
    struct stat found;
    *status = (tg_os_status){0};
    if (stat(path, &found) != 0)
        return errno;
    *status = summary_of(&found);
    return 0;
}

int tg_os_check_writable(const char *path)
{
    return error_of(faccessat(AT_FDCWD, path, W_OK, AT_EACCESS));
}

int tg_os_rename(const char *from, const char *to)
{
    return error_of(rename(from, to));
}

int tg_os_hard_link(const char *from, const char *to)
{
    return error_of(link(from, to));
}

int tg_os_remove(const char *path)
{
    return error_of(unlink(path));
}

/* Directories. */

static void close_directory(void *directory)
{
    closedir(directory);
}

int tg_os_list(tg_arena *arena, const char *directory, tg_os_names *names)
{
    DIR *entries = opendir(*directory ? directory : ".");
    if (!entries)
        return errno;
    tg_defer(tg_arena_context(arena), close_directory, entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (!tg_equal(entry->d_name, ".") && !tg_equal(entry->d_name, ".."))
            TG_PUSH(arena, names, tg_format(arena, "%s", entry->d_name));
    return 0;
}

int tg_os_make_directory(const char *path)
{
    return error_of(mkdir(path, 0777));
}

static int open_directory(const char *directory)
{
    return open(*directory ? directory : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void tg_os_sync_directory(const char *directory)
{
    int descriptor = open_directory(directory);
    if (descriptor < 0)
        return;
    tg_os_sync(descriptor);
    close(descriptor);
}

intptr_t tg_os_lock(const char *directory)
{
    int descriptor = open_directory(directory);
    for (int i = 0; descriptor >= 0 && i < TG_OS_LOCK_SECONDS * LOCK_TRIES_A_SECOND; i++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        nanosleep(&(struct timespec){.tv_nsec = NANOSECONDS / LOCK_TRIES_A_SECOND}, NULL);
    }
    return descriptor;
}

void tg_os_unlock(intptr_t lock)
{
    if (lock < 0)
        return;
    flock((int)lock, LOCK_UN); /* a child that was forked meanwhile would keep it */
    close((int)lock);
}

/* Open files. */

static int open_file(const char *path, int flags, mode_t mode, tg_os_file *file)
{
    do
        *file = open(path, flags | O_CLOEXEC | O_NOCTTY, mode);
    while (*file < 0 && errno == EINTR);
    return error_of((int)*file);
}

int tg_os_open_to_read(const char *path, tg_os_file *file)
{
    return open_file(path, O_RDONLY, 0, file);
}

int tg_os_open_to_append(const char *path, tg_os_file *file)
{
    return open_file(path, O_WRONLY | O_APPEND, 0, file);
}

int tg_os_create(const char *path, const char *like, tg_os_file *file)
{
    struct stat model;
    bool has_model = like && stat(like, &model) == 0;
    int os_error = open_file(path, O_WRONLY | O_CREAT | O_EXCL, has_model ? 0600 : 0666, file);
    if (os_error || !has_model)
        return os_error;
    mode_t mode = model.st_mode & 0777;
    if (fchown((int)*file, (uid_t)-1, model.st_gid) != 0)
        mode &= ~(mode_t)070 | (mode & 07) << 3; /* another group gets no more than anyone */
    /* Some file systems have no modes, and the contents matter more. */
    fchmod((int)*file, mode);
    return 0;
}

int tg_os_create_nameless(tg_os_file *file)
{
    *file = TG_OS_NO_FILE;
    FILE *stream = tmpfile();
    if (!stream)
        return errno;
    /* Above the standard streams, which may be closed, so that `tg_os_run` can set each. */
    *file = fcntl(fileno(stream), F_DUPFD_CLOEXEC, TG_OS_STREAM_COUNT);
    int os_error = error_of((int)*file);
    (void)fclose(stream);
    return os_error;
}

int tg_os_status_of_open(tg_os_file file, tg_os_status *status)
{
    struct stat found;
    *status = (tg_os_status){0};
    if (fstat((int)file, &found) != 0)
        return errno;
    *status = summary_of(&found);
    return 0;
}

int tg_os_seek(tg_os_file file, uint64_t offset)
{
    return lseek((int)file, (off_t)offset, SEEK_SET) < 0 ? errno : 0;
}

int tg_os_read(tg_os_file file, void *bytes, size_t size, size_t *got)
{
    ssize_t done;
    do
        done = read((int)file, bytes, size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER);
    while (done < 0 && errno == EINTR);
    *got = done < 0 ? 0 : (size_t)done;
    return done < 0 ? errno : 0;
}

int tg_os_write(tg_os_file file, const void *bytes, size_t size)
{
    for (const char *next = bytes; size > 0;) {
        ssize_t done = write((int)file, next, size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return done < 0 ? errno : ENOSPC;
        next += done;
        size -= (size_t)done;
    }
    return 0;
}

int tg_os_sync(tg_os_file file)
{
    while (fsync((int)file) != 0) {
        if (errno != EINTR)
            return errno == EINVAL || errno == ENOTSUP ? 0 : errno;
    }
    return 0;
}

void tg_os_start_sync(tg_os_file file, uint64_t offset, uint64_t size)
{
#ifdef __linux__
    sync_file_range((int)file, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
#else
    (void)file, (void)offset, (void)size;
#endif
}

int tg_os_close(tg_os_file file)
{
    return close((int)file) != 0 && errno != EINTR ? errno : 0;
}

int tg_os_map(tg_os_file file, size_t size, const uint8_t **bytes)
{
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, (int)file, 0);
    *bytes = mapped == MAP_FAILED ? NULL : mapped;
    return mapped == MAP_FAILED ? errno : 0;
}

void tg_os_unmap(const uint8_t *bytes, size_t size)
{
    munmap((void *)bytes, size);
}

/* glibc's posix_madvise ignores this advice. */
void tg_os_release_pages(const uint8_t *bytes, size_t size)
{
    madvise((void *)bytes, size, MADV_DONTNEED);
}

/* Processes. */

uint32_t tg_os_process_id(void)
{
    return (uint32_t)getpid();
}

bool tg_os_is_running(uint32_t process_id)
{
    bool is_valid = process_id > 0 && process_id <= INT_MAX;
    return is_valid && (kill((pid_t)process_id, 0) == 0 || errno == EPERM);
}

const char *tg_os_host_name(tg_arena *arena)
{
    char name[256] = "";
    return gethostname(name, sizeof name - 1) == 0 ? tg_format(arena, "%s", name) : "";
}

static int start(const char *program, const char *option, const tg_os_file *streams, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    int os_error = posix_spawn_file_actions_init(&actions);
    if (os_error)
        return os_error;
    for (int i = 0; i < TG_OS_STREAM_COUNT && !os_error; i++)
        os_error = posix_spawn_file_actions_adddup2(&actions, (int)streams[i], i);
    char *arguments[] = {(char *)program, (char *)option, NULL};
    if (!os_error)
        os_error = posix_spawnp(process, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return os_error;
}

static bool succeeds(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0)
        if (errno != EINTR)
            return errno == ECHILD; /* the caller ignores SIGCHLD; the output has to tell */
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

int tg_os_run(const char *program, const char *option, const tg_os_file *streams,
              bool *has_succeeded)
{
    pid_t process = 0;
    int os_error = start(program, option, streams, &process);
    *has_succeeded = !os_error && succeeds(process);
    return os_error;
}

int64_t tg_os_nanoseconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

void tg_os_describe_error(int os_error, char *text, size_t size)
{
#ifdef __GLIBC__ /* its function of this name may return a text of its own */
    const char *found = strerror_r(os_error, text, size);
    if (found != text)
        (void)snprintf(text, size, "%s", found);
#else
    if (strerror_r(os_error, text, size) != 0)
        (void)snprintf(text, size, "error %d", os_error);
#endif
}

/* For a program's `main`. */

char **tg_os_start_program(int argc, char **argv)
{
    (void)signal(SIGXFSZ, SIG_IGN); /* the write then fails, and its temporary file is removed */
    return argc > 0 ? argv + 1 : argv;
}

const char *tg_os_program_path(tg_arena *arena)
{
#ifdef __APPLE__
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? tg_os_real_path(arena, path) : NULL;
#else
    return tg_os_real_path(arena, "/proc/self/exe");
#endif
}

const char tg_os_python[] = "python3";
const char *const tg_os_python_directories[] = {"", NULL};

int tg_os_hand_over(tg_arena *arena, const char *const *command)
{
    (void)arena;
    execvp(command[0], (char *const *)command);
    return errno;
}

bool tg_os_prepare_colours(void)
{
    return isatty(STDOUT_FILENO);
}
