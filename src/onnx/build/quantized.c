/* QuantizeLinear and DequantizeLinear, and constants of four bits. */
#include "onnx/build/state.h"

static tg_value *with_scales(tg_lower *lower, const char *op, tg_value *x, tg_onnx_grid grid,
                             tg_dtype dtype)
{
    tg_onnx_attr axis = grid.scale->type.rank ? TG_INT("axis", grid.axis) : (tg_onnx_attr){0};
    tg_onnx_attr block = grid.block ? TG_INT("block_size", grid.block) : (tg_onnx_attr){0};
    tg_value *result = NULL;
    tg_onnx_node_with_outputs(lower, op, TG_ATTRS(axis, block),
                              TG_VALUES(x, grid.scale, grid.zero_point), &dtype, &result, 1);
    return result;
}

tg_value *tg_onnx_quantize(tg_lower *lower, tg_value *x, tg_onnx_grid grid)
{
    return with_scales(lower, "QuantizeLinear", x, grid, grid.zero_point->type.dtype);
}

tg_value *tg_onnx_dequantize(tg_lower *lower, tg_value *x, tg_onnx_grid grid)
{
    return with_scales(lower, "DequantizeLinear", x, grid, grid.scale->type.dtype);
}

tg_value *tg_onnx_integers_of(const tg_value *x, tg_onnx_grid *grid)
{
    const tg_node *node = x ? x->node : NULL;
    if (!node || !tg_onnx_is(node, "DequantizeLinear"))
        return NULL;
    const tg_arg *axis = tg_node_arg(node, "axis"), *block = tg_node_arg(node, "block_size");
    *grid = (tg_onnx_grid){node->args[1].value, node->args[2].value,
                           axis ? (int)axis->number->hint.i : 0, block ? block->number->hint.i : 0};
    return node->args[0].value;
}

/* ONNX packs two elements into a byte, the first in its low half. */

static void put_nibble(uint8_t *bytes, size_t index, unsigned bits)
{
    bytes[index / 2] |= (uint8_t)((bits & 0xFU) << index % 2 * 4);
}

tg_value *tg_onnx_nibbles(tg_lower *lower, tg_dtype dtype, const tg_sym *sizes, int rank,
                          const uint8_t *elements)
{
    tg_type type = tg_tensor_type(dtype, rank, sizes);
    size_t count = (size_t)tg_type_numel_hint(&type);
    uint8_t *bytes = TG_ARRAY(lower->arena, uint8_t, (count + 1) / 2);
    for (size_t i = 0; i < count; i++)
        put_nibble(bytes, i, elements[i]);
    return tg_onnx_data(lower, dtype, sizes, rank, bytes);
}

static tg_value *transpose_matrix(tg_lower *lower, tg_value *x)
{
    if (tg_dtype_about(x->type.dtype)->bits != 4)
        return tg_onnx_move_axis(lower, x, 2, 0, 1);
    size_t rows = (size_t)x->type.sizes[0]->hint.i, columns = (size_t)x->type.sizes[1]->hint.i;
    const uint8_t *from = x->data;
    uint8_t *to = TG_ARRAY(lower->arena, uint8_t, x->data_size);
    for (size_t at = 0, row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++, at++)
            put_nibble(to, column * rows + row, (unsigned)from[at / 2] >> at % 2 * 4);
    tg_sym sizes[] = {x->type.sizes[1], x->type.sizes[0]};
    tg_value *result = tg_onnx_data(lower, x->type.dtype, sizes, 2, to);
    result->name = x->name;
    return result;
}

tg_value *tg_onnx_transpose_quantized(tg_lower *lower, const tg_value *x)
{
    tg_onnx_grid grid;
    tg_value *integers = tg_onnx_integers_of(x, &grid);
    if (!integers || integers->node || integers->type.rank != 2)
        return NULL;
    grid.axis = 1 - grid.axis;
    if (grid.block) {
        grid.scale = transpose_matrix(lower, grid.scale);
        grid.zero_point = transpose_matrix(lower, grid.zero_point);
    }
    return tg_onnx_dequantize(lower, transpose_matrix(lower, integers), grid);
}
