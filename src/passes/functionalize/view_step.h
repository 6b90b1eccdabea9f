/* One step from a tensor to a view of it: how to take it again, and how to undo it. */
#ifndef TG_PASSES_FUNCTIONALIZE_VIEW_STEP_H
#define TG_PASSES_FUNCTIONALIZE_VIEW_STEP_H

#include "ops/rule.h"
#include "passes/functionalize/rewrite.h"

typedef struct tg_view_step {
    const tg_value *result; /* in the source graph; its `view_of` is where the step starts */
    const tg_arg *args;     /* of its node, as they were in the new graph */
    tg_value *operand;      /* what stood for `view_of` among them */
    tg_view view;           /* TG_VIEW_NONE if only the operator itself can tell */
    tg_recast recast;
} tg_view_step;

/* `shape` is what the shape rule says of `result`, or NULL. */
tg_view_step tg_view_step_of(const tg_value *result, const tg_shape *shape, const tg_arg *args,
                             tg_value *operand);

/* Whether the view shows each element at most once, in a way that tg_view_step_undo knows. */
bool tg_view_step_can_undo(const tg_view_step *step);

/* Whether it is a select, a slice or a diagonal, so that undoing it is one scatter. */
bool tg_view_step_is_part(const tg_view_step *step);

/* Whether the two show the same elements of one tensor. False if unsure. */
bool tg_view_steps_equal(const tg_view_step *a, const tg_view_step *b);

/* The view of `base`. Without a recast, `base` may have any element type. */
tg_value *tg_view_step_take(tg_rewrite *rewrite, const tg_view_step *step, tg_value *base);

/* What `base` becomes when its view gets these `contents`. */
tg_value *tg_view_step_undo(tg_rewrite *rewrite, const tg_view_step *step, tg_value *base,
                            tg_value *contents);

#endif
