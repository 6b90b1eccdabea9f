/* Each element of one tensor meets a number of others. Throughout, -1 stands for unknown. */
#include "onnx/multiply_adds.h"

static int64_t size_hint(const tg_type *type, int axis, bool *takes_ones)
{
    tg_sym size = axis >= 0 && axis < type->rank ? type->sizes[axis] : NULL;
    if (!size || (!size->has_hint && size->sources != TG_FROM_INPUT))
        return -1;
    *takes_ones |= !size->has_hint;
    return size->has_hint ? size->hint.i : 1;
}

static int64_t capped_sum(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return -1;
    return a <= INT64_MAX - b ? a + b : INT64_MAX;
}

static int64_t capped_product(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return -1;
    return b == 0 || a <= INT64_MAX / b ? a * b : INT64_MAX;
}

static int64_t elements_from(const tg_type *type, int first_axis, bool *takes_ones)
{
    int64_t count = type->rank < first_axis ? -1 : 1;
    for (int axis = first_axis; axis < type->rank; axis++)
        count = capped_product(count, size_hint(type, axis, takes_ones));
    return count;
}

/* Each element of the query, and each of the result, meets one of each key or value. */
static int64_t count_attention(const tg_node *node, bool *takes_ones)
{
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY };
    const tg_type *key = &tg_node_input(node, KEY)->type;
    const tg_value *past = tg_node_input(node, PAST_KEY);
    int64_t keys = size_hint(key, key->rank - 2, takes_ones);
    if (past)
        keys = capped_sum(keys, size_hint(&past->type, past->type.rank - 2, takes_ones));
    int64_t elements = capped_sum(elements_from(&tg_node_input(node, QUERY)->type, 0, takes_ones),
                                  elements_from(&node->results[0]->type, 0, takes_ones));
    return capped_product(elements, keys);
}

int64_t tg_onnx_multiply_adds(const tg_node *node, bool *takes_ones)
{
    if (!tg_node_input(node, 0) || !tg_node_input(node, 1) || node->result_count < 1)
        return 0;
    const char *op = node->op->base;
    if (tg_equal(op, "Attention"))
        return count_attention(node, takes_ones);
    const tg_type *weight = &tg_node_input(node, 1)->type, *counted = &node->results[0]->type;
    int64_t each;
    if (tg_equal(op, "Conv") || tg_equal(op, "ConvInteger") || tg_equal(op, "ConvTranspose"))
        each = elements_from(weight, 1, takes_ones);
    else if (tg_equal(op, "Gemm"))
        each = size_hint(weight, tg_node_flag(node, "transB") ? 1 : 0, takes_ones);
    else if (tg_equal(op, "MatMul") || tg_equal(op, "MatMulInteger"))
        each = size_hint(weight, weight->rank > 1 ? weight->rank - 2 : 0, takes_ones);
    else
        return 0;
    if (tg_equal(op, "ConvTranspose"))
        counted = &tg_node_input(node, 0)->type;
    return capped_product(elements_from(counted, 0, takes_ones), each);
}
