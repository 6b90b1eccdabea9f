/* Arithmetic that tells when its result does not fit. `*result` is then left as it was. */
#ifndef TG_BASE_OVERFLOW_H
#define TG_BASE_OVERFLOW_H

#include <stdbool.h>
#include <stdint.h>

static inline bool tg_add_overflows(int64_t a, int64_t b, int64_t *result)
{
    if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b)
        return true;
    *result = a + b;
    return false;
}

static inline bool tg_multiply_overflows(int64_t a, int64_t b, int64_t *result)
{
    uint64_t size_a = a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
    uint64_t size_b = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    uint64_t largest = (uint64_t)INT64_MAX + ((a < 0) != (b < 0));
    bool is_small = (size_a | size_b) <= INT32_MAX; /* which spares most calls the division */
    if (!is_small && size_b != 0 && size_a > largest / size_b)
        return true;
    *result = a * b;
    return false;
}

#endif
