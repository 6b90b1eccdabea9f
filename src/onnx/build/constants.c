/* Constants, each stored once. */
#include <string.h>

#include "ir/element.h"
#include "onnx/build/state.h"

enum { LITERAL_BYTES = 8192 };

static size_t count_elements(const tg_sym *sizes, int rank)
{
    size_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= (size_t)sizes[i]->hint.i;
    return count;
}

static void *new_elements(tg_lower *lower, tg_dtype dtype, size_t count)
{
    if (!tg_element_is_plain(dtype))
        tg_onnx_decline(lower, "a constant of type %s", tg_dtype_about(dtype)->name);
    return tg_alloc(lower->arena, count, (size_t)tg_dtype_about(dtype)->bits / 8);
}

tg_value *tg_onnx_data(tg_lower *lower, tg_dtype dtype, const tg_sym *sizes, int rank,
                       const void *data)
{
    tg_onnx_builder *builder = lower->builder;
    tg_type type = tg_tensor_type(dtype, rank, sizes);
    size_t size = (count_elements(sizes, rank) * (size_t)tg_dtype_about(dtype)->bits + 7) / 8;
    uint64_t hash = tg_hash_bytes(dtype, data, size);
    for (int i = 0; i < rank; i++)
        hash = tg_hash_mix(hash, (uint64_t)sizes[i]->hint.i);
    tg_map_entry *entry = tg_map_insert(builder->arena, &builder->constants, builder, hash);
    tg_value *value = entry->pointer;
    if (value && value->type.dtype == dtype && tg_type_same_sizes(&value->type, &type) &&
        (!size || memcmp(value->data, data, size) == 0))
        return value;
    value = tg_value_new(builder->graph, TG_ORIGIN_CONSTANT, NULL, type);
    value->data = tg_copy(builder->graph->arena, data, size, 1);
    value->data_size = size;
    entry->pointer = value;
    return value;
}

tg_value *tg_onnx_exact(tg_lower *lower, tg_dtype dtype, tg_number number, int rank)
{
    dtype = tg_dtype_real(dtype);
    tg_sym one = tg_sym_int(lower->ctx, 1);
    void *data = new_elements(lower, dtype, 1);
    tg_element_write(dtype, data, 0, number);
    return tg_onnx_data(lower, dtype, &one, rank, data);
}

tg_value *tg_onnx_scalar(tg_lower *lower, tg_dtype dtype, double value)
{
    return tg_onnx_exact(lower, dtype, (tg_number){TG_NUMBER_FLOAT, {.f = value}}, 0);
}

tg_value *tg_onnx_ints(tg_lower *lower, const int64_t *ints, size_t count)
{
    tg_sym size = tg_sym_int(lower->ctx, (int64_t)count);
    return tg_onnx_data(lower, TG_I64, &size, 1, ints);
}

tg_value *tg_onnx_constant(tg_lower *lower, tg_dtype dtype, const int64_t *sizes, int rank,
                           const double *elements)
{
    dtype = tg_dtype_real(dtype);
    tg_sym *shape = TG_ARRAY(lower->arena, tg_sym, rank);
    for (int i = 0; i < rank; i++)
        shape[i] = tg_sym_int(lower->ctx, sizes[i]);
    size_t count = count_elements(shape, rank);
    void *data = new_elements(lower, dtype, count);
    for (size_t i = 0; i < count; i++)
        tg_element_write(dtype, data, i, (tg_number){TG_NUMBER_FLOAT, {.f = elements[i]}});
    return tg_onnx_data(lower, dtype, shape, rank, data);
}

bool tg_onnx_is_literal(const tg_value *value)
{
    /* A copy in another type would be a wider weight. */
    if (value->name && tg_type_is_narrow_matrix(&value->type))
        return false;
    return value->origin == TG_ORIGIN_CONSTANT && value->data &&
           value->data_size <= LITERAL_BYTES && tg_element_is_plain(value->type.dtype) &&
           value->type.dtype != TG_U64;
}

tg_value *tg_onnx_cast_literal(tg_lower *lower, const tg_value *literal, tg_dtype dtype)
{
    const tg_type *type = &literal->type;
    size_t count = count_elements(type->sizes, type->rank);
    void *data = new_elements(lower, dtype, count);
    for (size_t i = 0; i < count; i++)
        tg_element_write(dtype, data, i, tg_element_read(type->dtype, literal->data, i));
    return tg_onnx_data(lower, dtype, type->sizes, type->rank, data);
}
