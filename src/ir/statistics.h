/* What a run with `values=True` measured of a tensor's elements.
 *
 * A graph that has any is `is_measured`. They are at `tg_value.statistics`, which is NULL for a
 * number, for a value that a pass added, and for a weight that there was no cause to read. They
 * belong to the context, so graphs that passes derive from one another share them. */
#ifndef TG_IR_STATISTICS_H
#define TG_IR_STATISTICS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tg_statistics {
    int64_t count; /* of all elements */
    int64_t zeros, nans, positive_infinities, negative_infinities;

    /* Of the finite elements, and 0 if there is none. A complex element counts as its magnitude. */
    double minimum, maximum, mean, deviation;

    /* The Euclidean norm of the loss's gradient with respect to this tensor; may not be finite. */
    bool has_gradient;
    double gradient_norm;
} tg_statistics;

static inline int64_t tg_statistics_non_finite(const tg_statistics *statistics)
{
    return statistics->nans + statistics->positive_infinities + statistics->negative_infinities;
}

/* From 0 to 1. */
static inline double tg_statistics_zero_share(const tg_statistics *statistics)
{
    return statistics->count > 0 ? (double)statistics->zeros / (double)statistics->count : 0;
}

#endif
