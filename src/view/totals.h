/* What a box amounts to, with all that is in it. */
#ifndef TG_VIEW_TOTALS_H
#define TG_VIEW_TOTALS_H

#include "view/diagram.h"

/* Counts stop at INT64_MAX. */
struct tg_totals {
    /* Elements of a module's or a weight's parameters. One that is used twice counts once. */
    int64_t parameters, frozen;
    bool has_tied; /* a parameter that two modules use */

    int64_t bytes;       /* see tg_result_bytes */
    int64_t nanoseconds; /* with the time that modules spent in Python */

    /* The largest finite magnitude among floating-point results, and the largest norm of a
     * gradient. Each is negative if none was measured. */
    double peak, gradient_norm;
    bool has_nan, has_infinity; /* negative infinity is what masks are made of, and is left out */

    const tg_finding *finding; /* an alarm if there is one; never dead code */
    const char *change;        /* "added" or "removed" if all of it was, else "changed"; or NULL */
};

/* Sets the `totals` of every box, and `is_tied` of weights. */
void tg_total_up(tg_diagram *diagram);

/* The totals of `count` boxes together, but for their parameters. */
const tg_totals *tg_totals_of(tg_arena *arena, tg_box *const *boxes, size_t count);

/* Whether it holds an alarm or a change, which a picture must show. */
bool tg_box_needs_attention(const tg_box *box);

/* `a + b` for counts, where a negative `b` is an unknown one. */
int64_t tg_capped_sum(int64_t a, int64_t b);

/* Of the example. 0 if unknown. */
int64_t tg_value_bytes(const tg_value *value);

/* The memory that an operator's results take in the example. A view takes none. */
int64_t tg_result_bytes(const tg_box *box);

/* Calls `visit` for the parameter that a weight's box shows, or for those that an operator of an
 * ONNX file takes from Constant nodes. */
void tg_visit_parameters(const tg_box *box, void (*visit)(void *state, const tg_value *parameter),
                         void *state);

#endif
