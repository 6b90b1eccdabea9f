/* What the rules of inference are written with. */
#ifndef TG_ONNX_INFER_RULES_H
#define TG_ONNX_INFER_RULES_H

#include "onnx/infer.h"

typedef tg_sizes tg_size_rule(const tg_inference *self);

/* operands.c. The lists that these return are the caller's to change. */

/* `count` unknown items; an unknown list if that is no rank. */
tg_sizes tg_sizes_new(const tg_inference *self, int64_t count);

/* Of the node's input number `index`. */
tg_sizes tg_operand_shape(const tg_inference *self, size_t index);
tg_sizes tg_operand_elements(const tg_inference *self, size_t index);

/* The attribute `name` or else, as later opsets have it, the input `index`. Returns false, with an
 * unknown list, if the node has neither. */
bool tg_setting_list(const tg_inference *self, const char *name, size_t index, tg_sizes *out);

/* An integer attribute. */
int64_t tg_setting_int(const tg_inference *self, const char *name, int64_t fallback);

/* Whether item `index` exists and is a known integer. */
bool tg_sizes_fixed(tg_sizes list, int index, int64_t *out);

/* elements.c */

typedef struct tg_span {
    int64_t begin, end, step;
} tg_span;

/* Of entry `index` of a Slice, on an axis of `size`. False unless it is known and goes forward. */
bool tg_slice_span(const tg_inference *self, int index, int64_t size, tg_span *out);

/* What a Shape gives. */
tg_sizes tg_shape_elements(const tg_inference *self);

/* For writing rules. */

#define TG_NO_INPUT SIZE_MAX

/* Sums and products of two of these cannot overflow. */
static inline bool tg_sizes_modest(tg_sizes list, int index, int64_t *out)
{
    return tg_sizes_fixed(list, index, out) && *out > -(1 << 30) && *out < 1 << 30;
}

static inline tg_sym tg_size_of(const tg_inference *self, int64_t value)
{
    return tg_sym_int(self->ctx, value);
}

/* -1 if there is no such axis. */
static inline int tg_axis_in(int64_t axis, int rank)
{
    return axis < -rank || axis >= rank ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

static inline tg_sizes tg_sizes_part(tg_sizes list, int begin, int end)
{
    return list.is_known ? (tg_sizes){true, end > begin ? end - begin : 0, list.items + begin}
                         : TG_UNKNOWN_SIZES;
}

static inline tg_sizes tg_sizes_join(const tg_inference *self, tg_sizes a, tg_sizes b)
{
    if (!a.is_known || !b.is_known)
        return TG_UNKNOWN_SIZES;
    tg_sizes list = tg_sizes_new(self, a.count + b.count);
    for (int i = 0; i < list.count; i++)
        list.items[i] = i < a.count ? a.items[i] : b.items[i - a.count];
    return list;
}

static inline tg_sizes tg_sizes_one(const tg_inference *self, tg_sym item)
{
    return (tg_sizes){true, 1, TG_COPY(self->arena, tg_sym, &item, 1)};
}

static inline size_t tg_input_count(const tg_inference *self)
{
    size_t count = 0;
    while (count < self->node->arg_count && !self->node->args[count].name)
        count++;
    return count;
}

static inline int64_t tg_clamped(int64_t position, int64_t size)
{
    position += position < 0 ? size : 0;
    return position < 0 ? 0 : position > size ? size : position;
}

#endif
