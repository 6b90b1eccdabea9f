/* Comparing two graphs, which may be in different contexts. */
#ifndef TG_PYTHON_BIND_DIFF_H
#define TG_PYTHON_BIND_DIFF_H

#include "python/extension.h"

#include "inspect/diff.h"

typedef void py_compared(tg_context *ctx, const tg_comparison *comparison, void *state);

/* Calls `then` inside a `py_try` of the second graph's context, with both contexts locked. For that
 * time, results have the numbers of the text form as their names. */
bool py_compare(const py_graph *before, const py_graph *after, py_compared *then, void *state);

#endif
