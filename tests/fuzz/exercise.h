/* What the fuzz targets share. */
#ifndef TG_TESTS_FUZZ_EXERCISE_H
#define TG_TESTS_FUZZ_EXERCISE_H

#include "inspect/load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads the bytes as a file. Refusing them is fine; but a graph that comes of them must be valid,
 * must equal itself, and must survive all that the program does with one. Aborts otherwise. */
void exercise(tg_bytes bytes, tg_purpose purpose);

/* Lets the fuzzer reach each purpose without giving up a byte of the file. */
tg_purpose purpose_for(size_t size);

#endif
