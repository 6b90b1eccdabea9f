/* All that depends on the operating system. system/posix.c and system/windows.c each define it.
 *
 * Paths are in UTF-8. A function that returns an int gives 0, or an errno for `tg_fail_os`; on
 * Windows that is the nearest one. Only those that take an arena can fail in any other way. */
#ifndef TG_BASE_SYSTEM_H
#define TG_BASE_SYSTEM_H

#include "base/collections.h"

/* Paths. */

bool tg_os_is_separator(char c);

/* The length of what begins a path that does not start from the working directory: `/`, `C:`. */
size_t tg_os_root_length(const char *path);

/* The absolute path, with links followed and `/` between its parts; NULL if nothing is there. */
const char *tg_os_real_path(tg_arena *arena, const char *path);

/* Where the symbolic link `path` points, perhaps relative to its directory; NULL if it is none. */
const char *tg_os_link_target(tg_arena *arena, const char *path);

/* Whether `path` stands for an open stream or a device, whatever may be behind that. */
bool tg_os_names_a_stream(const char *path);

typedef enum tg_os_kind { TG_OS_OTHER, TG_OS_FILE, TG_OS_DIRECTORY, TG_OS_PIPE } tg_os_kind;

typedef struct tg_os_status {
    tg_os_kind kind;
    uint64_t size;
    uint64_t device, number; /* together they tell one file from another */
    uint64_t modified;       /* in the system's own units */
} tg_os_status;

/* Follows links. */
int tg_os_status_of(const char *path, tg_os_status *status);

int tg_os_check_writable(const char *path);

/* Gives a file the name `to`, in one step, in place of any file that has it. */
int tg_os_rename(const char *from, const char *to);
int tg_os_hard_link(const char *from, const char *to);
int tg_os_remove(const char *path);

/* Directories. An empty path is the working directory. */

typedef TG_VEC(const char *) tg_os_names;

/* Adds the names in a directory, in no order, and without `.` and `..`. */
int tg_os_list(tg_arena *arena, const char *directory, tg_os_names *names);
int tg_os_make_directory(const char *path);

/* Puts the directory's names on disk, where the system allows that. */
void tg_os_sync_directory(const char *directory);

/* Waits until no other caller, in any process, has the directory locked. Returns what to pass to
 * `tg_os_unlock`. It gives up on a file system without locks, and after TG_OS_LOCK_SECONDS, since
 * the holder may be another program that waits for this one. */
enum { TG_OS_LOCK_SECONDS = 30 };
intptr_t tg_os_lock(const char *directory);
void tg_os_unlock(intptr_t lock);

/* Open files. No program that is started later inherits them. */

typedef intptr_t tg_os_file;
enum { TG_OS_NO_FILE = -1 };

int tg_os_open_to_read(const char *path, tg_os_file *file);
int tg_os_open_to_append(const char *path, tg_os_file *file);

/* Fails with EEXIST if `path` exists. The new file is for those to read who may read the file
 * `like`; if that is NULL, for those who may read any new file. */
int tg_os_create(const char *path, const char *like, tg_os_file *file);

/* A file to write and read that goes when it is closed. */
int tg_os_create_nameless(tg_os_file *file);

int tg_os_status_of_open(tg_os_file file, tg_os_status *status);
int tg_os_seek(tg_os_file file, uint64_t offset);

/* May read less than `size`; `*got` is 0 only at the end. */
int tg_os_read(tg_os_file file, void *bytes, size_t size, size_t *got);

/* Writes all the bytes. */
int tg_os_write(tg_os_file file, const void *bytes, size_t size);

/* Has the disk start on a part of the file, where the system can do that without waiting. */
void tg_os_start_sync(tg_os_file file, uint64_t offset, uint64_t size);

/* A file system that cannot sync at all is no failure. */
int tg_os_sync(tg_os_file file);
int tg_os_close(tg_os_file file);

/* Maps the file's first `size` bytes to be read. The mapping outlives the open file. */
int tg_os_map(tg_os_file file, size_t size, const uint8_t **bytes);
void tg_os_unmap(const uint8_t *bytes, size_t size);

/* Lets whole pages of a mapping leave memory until they are next read. */
void tg_os_release_pages(const uint8_t *bytes, size_t size);

/* Processes. */

uint32_t tg_os_process_id(void);
bool tg_os_is_running(uint32_t process_id);
const char *tg_os_host_name(tg_arena *arena); /* empty if it is unknown */

enum { TG_OS_INPUT, TG_OS_OUTPUT, TG_OS_ERRORS, TG_OS_STREAM_COUNT };

/* Runs a program that is on PATH, and waits for it. Neither `program` nor `option` may need
 * quoting. ENOENT means that there is no such program. */
int tg_os_run(const char *program, const char *option, const tg_os_file *streams,
              bool *has_succeeded);

/* Of a clock that never goes back. */
int64_t tg_os_nanoseconds(void);

void tg_os_describe_error(int os_error, char *text, size_t size);

/* For a program's `main`, since these change the whole process. */

/* Sets up the standard streams to take UTF-8 as it is. Returns the arguments in UTF-8, without the
 * program's name and ended by NULL; or NULL if there is no memory. */
char **tg_os_start_program(int argc, char **argv);

/* The running program's file, with links followed; NULL if the system does not tell. */
const char *tg_os_program_path(tg_arena *arena);

/* What Python's interpreter is called here, without any `.exe`. */
extern const char tg_os_python[];

/* The directories in which an environment may have it, from that of its programs; ended by NULL. */
extern const char *const tg_os_python_directories[];

/* Runs a program in this one's place, with its streams, and ends with its status. `command` is the
 * program and its arguments, ended by NULL; a bare name is looked for on PATH. It returns only if
 * the program does not start: with ENOENT if there is none. */
int tg_os_hand_over(tg_arena *arena, const char *const *command);

/* From now on, a mapped file that can no longer be read ends the process in this way. */
void tg_os_exit_on_lost_page(const char *message, int status);

/* Whether standard output is a terminal, which then takes ANSI's colour codes. */
bool tg_os_prepare_colours(void);

#endif
