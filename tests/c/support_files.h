/* Files for the C tests. */
#ifndef TG_TESTS_SUPPORT_FILES_H
#define TG_TESTS_SUPPORT_FILES_H

#include "base/context.h"

/* Runs the rest of the innermost `tg_try` in a new directory, which is then removed. */
void tg_test_enter_directory(tg_context *ctx);

/* The entries of a directory, hidden ones too, sorted and each followed by a space. */
const char *tg_test_listing(tg_arena *arena, const char *directory);

#endif
