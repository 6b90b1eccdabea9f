/* Files to read, mapped so that only what is looked at is loaded. */
#ifndef TG_BASE_INPUT_H
#define TG_BASE_INPUT_H

#include "base/protobuf.h"
#include "base/system.h"

typedef struct tg_input {
    const char *path; /* NULL for bytes that come from no file */
    tg_bytes bytes;
    bool is_mapped;
    size_t resident_from; /* pages before this offset have been given back */
    const char *real_path;
    tg_os_status status; /* when it was opened */
    struct tg_input *next;
} tg_input;

/* Maps a file for as long as `arena` lives. A pipe is read into the arena instead. */
tg_input *tg_input_open(tg_arena *arena, const char *path);

/* Fails with TG_INVALID if a file that is mapped in the context's own arena has been written to
 * since. One that was replaced by renaming is still what it was. */
void tg_require_unchanged_inputs(tg_context *ctx);

/* Tells that the reader has got to `position`. The system maps far more than the bytes that are
 * read, so without this a walk over a large file's headers would make much of it resident. */
void tg_input_reached(tg_input *input, const uint8_t *position);

/* What a file that holds no graph seems to be and what to do about it; NULL if there is no clue. */
const char *tg_input_guess(tg_bytes bytes);

/* Whether `text` is among the first `within` bytes. */
bool tg_bytes_contain(tg_bytes bytes, size_t within, const char *text);
bool tg_bytes_equal(tg_bytes bytes, const char *text);

#endif
