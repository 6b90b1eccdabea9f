/* Finds the operator that computes what an in-place or `out=` operator would write. */
#ifndef TG_PASSES_FUNCTIONALIZE_FUNCTIONAL_FORM_H
#define TG_PASSES_FUNCTIONALIZE_FUNCTIONAL_FORM_H

#include "passes/host.h"

/* The operator that writes nothing, takes `op`'s arguments by name (but for the `out=` ones), and
 * returns the results of a node of `op` and then the new value of each written argument. NULL if
 * there is none. `host` may be NULL. */
const tg_op *tg_functional_form(tg_context *ctx, const tg_host *host, tg_arena *arena,
                                const tg_op *op);

/* The in-place operator that the in-place `_foreach_` operator `op` applies to each item of its
 * lists, with the arguments in the same order. NULL if there is none. */
const tg_op *tg_foreach_item_op(tg_context *ctx, const tg_host *host, tg_arena *arena,
                                const tg_op *op);

static inline bool tg_param_is_out(const tg_param *param)
{
    return param->is_written && param->is_keyword_only;
}

#endif
