/* The elements of tensors in memory, as numbers. The data need not be aligned. */
#ifndef TG_IR_ELEMENT_H
#define TG_IR_ELEMENT_H

#include "ir/dtype.h"
#include "ir/sym.h"

/* Whether the functions below take `dtype`: bool, and integers and floats of PyTorch's usual kinds.
 */
bool tg_element_is_plain(tg_dtype dtype);

/* A u64 past INT64_MAX comes back as the integer with the same bits. */
tg_number tg_element_read(tg_dtype dtype, const void *data, size_t index);

/* Integers wrap around, and floats round to nearest. A float that goes into an integer is cut
 * toward zero and stops at the ends of 64 bits, with NaN as 0. */
void tg_element_write(tg_dtype dtype, void *data, size_t index, tg_number number);

#endif
