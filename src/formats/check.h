/* What is wrong with a graph file. */
#ifndef TG_FORMATS_CHECK_H
#define TG_FORMATS_CHECK_H

#include "formats/load.h"

typedef TG_VEC(tg_finding) tg_problems;

/* The faults (TG_BLOCKER) and then the warnings of a document: those that reading it found, inputs
 * that nothing depends on, and outputs that depend on no input. */
tg_problems tg_check(tg_document document, tg_arena *arena);

#endif
