/* Attention as `softmax(query @ key.T * scale + mask) @ value`, and key heads that are repeated. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "export/fuse/pass.h"

typedef struct product {
    tg_value *left, *right;
    bool is_transposed; /* `left @ right.T` */
} product;

/* Whether the equation is that of a batched product, as "bhqd,bhkd->bhqk" is. */
static bool read_equation(const char *equation, size_t rank, bool *is_transposed)
{
    char text[sizeof "bhqd,bhkd->bhqk"] = {0};
    size_t length = 0;
    for (; *equation && length < sizeof text - 1; equation++)
        if (*equation != ' ')
            text[length++] = *equation;
    const char *left = text, *right = left + rank + 1, *result = right + rank + 2;
    if (*equation || length != 3 * rank + strlen(",->") || left[rank] != ',' ||
        right[rank] != '-' || strchr(text, '.'))
        return false;
    size_t row = rank - 2, column = rank - 1;
    *is_transposed = right[column] == left[column];
    for (size_t i = 0; i < rank; i++)
        if (memchr(left, left[i], i) || left[i] == result[column])
            return false;
    return memcmp(left, right, row) == 0 && memcmp(left, result, column) == 0 &&
           right[*is_transposed ? column : row] == left[column] &&
           right[*is_transposed ? row : column] == result[column];
}

static bool read_product(tg_fuser *fuser, const tg_value *value, product *out)
{
    const tg_node *node = value->node;
    int rank = value->type.rank;
    *out = (product){0};
    if (tg_is_op(node, "matmul") || tg_is_op(node, "bmm")) {
        *out = (product){tg_operand_at(fuser, node, 0), tg_operand_at(fuser, node, 1)};
    } else if (tg_is_op(node, "einsum") && node->args[1].count == 2 &&
               read_equation(node->args[0].string, (size_t)rank, &out->is_transposed)) {
        out->left = tg_origin_of(fuser, tg_arg_as_value(&node->args[1].items[0]));
        out->right = tg_origin_of(fuser, tg_arg_as_value(&node->args[1].items[1]));
    }
    /* einsum would also broadcast the axis that it sums over. */
    return out->left && out->right && out->left->type.rank == rank &&
           out->right->type.rank == rank && out->left->type.dtype == value->type.dtype &&
           out->right->type.dtype == value->type.dtype &&
           (!tg_is_op(node, "einsum") ||
            tg_same_size(fuser, tg_size_from_end(out->left, -1),
                         tg_size_from_end(out->right, out->is_transposed ? -1 : -2)));
}

/* `value` without the positive constants that it is multiplied or divided by. */
static tg_value *unscaled(tg_fuser *fuser, tg_value *value, double *scale)
{
    while (tg_is_step(fuser, value)) {
        const tg_node *quotient = tg_made_by(value, "div");
        const tg_node *node = quotient ? quotient : tg_made_by(value, "mul");
        double factor = 0;
        tg_value *operand = NULL;
        if (node && tg_constant_in(fuser, &node->args[1], &factor))
            operand = tg_operand_at(fuser, node, 0);
        else if (node && !quotient && tg_constant_in(fuser, &node->args[0], &factor))
            operand = tg_operand_at(fuser, node, 1);
        if (!operand || !(factor > 0) || !tg_same_type(&operand->type, &value->type))
            break;
        *scale = quotient ? *scale / factor : *scale * factor;
        value = operand;
    }
    return value;
}

/* `value` with its last two axes swapped. */
static tg_value *transposed(tg_fuser *fuser, tg_value *value)
{
    int rank = value->type.rank;
    tg_view view = tg_view_behind(fuser, value);
    bool swaps = view.kind == TG_VIEW_PERMUTE && view.order[rank - 1] == rank - 2;
    for (int axis = 0; swaps && axis < rank - 2; axis++)
        swaps = view.order[axis] == axis;
    if (swaps)
        return tg_operand_at(fuser, value->node, 0);
    tg_sym *sizes = TG_COPY(fuser->arena, tg_sym, value->type.sizes, rank);
    sizes[rank - 1] = value->type.sizes[rank - 2];
    sizes[rank - 2] = value->type.sizes[rank - 1];
    return tg_fuse_emit(fuser, "aten.mT.default", TG_ARGS(tg_arg_value(value)),
                        tg_tensor_type(value->type.dtype, rank, sizes));
}

/* Repeated heads. */

enum { HEADS_FROM_END = TG_HEAD_AXIS - TG_HEADS_RANK };

static bool has_sizes(const tg_value *value, const tg_sym *sizes, int rank)
{
    tg_type wanted = tg_tensor_type(TG_DTYPE_UNKNOWN, rank, sizes);
    return value && tg_type_same_sizes(&value->type, &wanted);
}

/* The tensor of which `value` has each head several times in a row, or NULL. */
static tg_value *unrepeated(tg_fuser *fuser, const tg_value *value)
{
    if (!value || value->type.rank != TG_HEADS_RANK)
        return NULL;
    const tg_node *node = tg_made_by(value, "repeat_interleave");
    if (node && tg_arg_as_number(tg_node_arg(node, "repeats")))
        return tg_is_along(fuser, node, HEADS_FROM_END) ? tg_operand_at(fuser, node, 0) : NULL;
    const tg_value *groups = tg_viewed(fuser, value, TG_VIEW_RESHAPE);
    const tg_value *single = tg_viewed(fuser, groups, TG_VIEW_EXPAND);
    tg_value *heads = tg_viewed(fuser, single, TG_VIEW_RESHAPE);
    if (!heads || groups->type.rank != TG_HEADS_RANK + 1)
        return NULL;
    const tg_sym *sizes = value->type.sizes, *grouped = groups->type.sizes;
    tg_sym batch = sizes[TG_BATCH_AXIS], count = grouped[1], one = tg_sym_int(fuser->ctx, 1);
    tg_sym length = sizes[TG_POSITION_AXIS], width = sizes[TG_WIDTH_AXIS];
    bool is_repeat = has_sizes(groups, (tg_sym[]){batch, count, grouped[2], length, width}, 5) &&
                     has_sizes(single, (tg_sym[]){batch, count, one, length, width}, 5) &&
                     has_sizes(heads, (tg_sym[]){batch, count, length, width}, 4);
    return is_repeat ? heads : NULL;
}

bool tg_fuse_repeated_heads(tg_fuser *fuser)
{
    tg_node *node = fuser->node;
    if (!tg_is_op(node, "scaled_dot_product_attention") && !tg_is_op(node, "truegraph::attention"))
        return false;
    const tg_value *query = tg_operand_at(fuser, node, 0);
    tg_value *heads[2];
    for (size_t i = 0; i < 2; i++) {
        const tg_value *repeated = tg_operand_at(fuser, node, 1 + i);
        heads[i] = unrepeated(fuser, repeated);
        if (!query || !heads[i] ||
            tg_size_from_end(query, HEADS_FROM_END) != tg_size_from_end(repeated, HEADS_FROM_END))
            return false;
    }
    tg_sym count = tg_size_from_end(heads[0], HEADS_FROM_END);
    if (count != tg_size_from_end(heads[1], HEADS_FROM_END) || count->range.low < 1)
        return false;
    node->args[1].value = heads[0];
    node->args[2].value = heads[1];
    node->args[tg_op_param(node->op, "enable_gqa")].number = tg_sym_bool(fuser->ctx, true);
    return true;
}

/* Masks that overwrite scores.
 *
 * The operators add their mask, so a score that is not finite stays NaN where masked_fill would
 * drop it. That makes no difference if the value at that position is not finite either, since it
 * spoils each row of the result even at a weight of 0. That holds where a key and its value come
 * from one row of one input, and the weight is 0 because the fill is -inf. */

/* The input of the linear layer from whose row [batch, position] all of `x` at that batch and
 * position comes; NULL if that is not known. */
static tg_value *projected_from(tg_fuser *fuser, tg_value *x)
{
    enum { FARTHEST = 12 };
    int batch = 0, position = x->type.rank - 2;
    for (int i = 0; i < FARTHEST && x->node && !tg_made_by(x, "linear"); i++) {
        tg_view view = tg_view_behind(fuser, x);
        tg_value *operand = tg_operand_at(fuser, x->node, 0);
        tg_value *heads = unrepeated(fuser, x);
        bool keeps_rows = tg_is_op(x->node, "truegraph::rotary");
        if (heads) {
            operand = heads;
            keeps_rows = batch == TG_BATCH_AXIS && position == TG_POSITION_AXIS;
        } else if (view.kind == TG_VIEW_PERMUTE) {
            batch = view.order[batch];
            position = view.order[position];
            keeps_rows = true;
        } else if (view.kind == TG_VIEW_SELECT) {
            batch += batch >= view.axis;
            position += position >= view.axis;
            keeps_rows = true;
        } else if (view.kind == TG_VIEW_SLICE) {
            keeps_rows = view.axis != batch && view.axis != position;
        } else if (view.kind == TG_VIEW_RESHAPE) {
            keeps_rows = batch == 0 && position == 1 && operand->type.rank > 2 &&
                         memcmp(x->type.sizes, operand->type.sizes, 2 * sizeof(tg_sym)) == 0;
        }
        if (!keeps_rows)
            return NULL;
        x = operand;
    }
    bool is_row = batch == 0 && position == 1 && x->type.rank == 3;
    return is_row ? tg_operand_at(fuser, tg_made_by(x, "linear"), 0) : NULL;
}

typedef struct attention {
    tg_value *query, *key, *value;
    double scale;
    tg_value *bias;      /* is added to the scores */
    tg_value *condition; /* or else chooses between them and `fill` */
    bool fills_if_true;
    double fill;
} attention;

static bool can_add_fill(tg_fuser *fuser, const attention *a)
{
    return a->fill == -INFINITY && a->key->type.dtype == TG_F32 &&
           tg_same_value(fuser, projected_from(fuser, a->key), projected_from(fuser, a->value));
}

static tg_value *fill_as_bias(tg_fuser *fuser, const attention *a)
{
    tg_arg fill = tg_arg_number(tg_sym_float(fuser->ctx, a->fill));
    tg_arg zero = tg_arg_number(tg_sym_float(fuser->ctx, 0));
    const tg_type *type = &a->condition->type;
    return tg_fuse_emit(fuser, "aten.where.Scalar",
                        TG_ARGS(tg_arg_value(a->condition), a->fills_if_true ? fill : zero,
                                a->fills_if_true ? zero : fill),
                        tg_tensor_type(TG_F32, type->rank, type->sizes));
}

/* Scores. */

/* Whether adding the mask broadcasts no axis of the scores. The last is compared with the number of
 * values, which the masked scores' is known to equal. */
static bool keeps_type(const tg_fuser *fuser, const tg_type *scores, const tg_type *masked,
                       const tg_value *value)
{
    if (scores->rank != masked->rank || scores->dtype != masked->dtype)
        return false;
    for (int axis = 0; axis < scores->rank - 1; axis++)
        if (!tg_same_size(fuser, scores->sizes[axis], masked->sizes[axis]))
            return false;
    return tg_same_size(fuser, scores->sizes[scores->rank - 1], tg_size_from_end(value, -2));
}

static bool read_scores(tg_fuser *fuser, tg_value *scores, const tg_type *type, attention *a)
{
    product p;
    a->scale = 1;
    scores = unscaled(fuser, scores, &a->scale);
    if (!scores || !tg_is_step(fuser, scores) ||
        !keeps_type(fuser, &scores->type, type, a->value) || !read_product(fuser, scores, &p))
        return false;
    a->query = unscaled(fuser, p.left, &a->scale);
    a->key = unscaled(fuser, p.right, &a->scale);
    a->key = unscaled(fuser, p.is_transposed ? a->key : transposed(fuser, a->key), &a->scale);
    return a->scale >= FLT_MIN && a->scale <= FLT_MAX;
}

static bool read_masked_scores(tg_fuser *fuser, tg_value *masked, attention *a)
{
    const tg_type *type = &masked->type;
    const tg_node *sum = tg_made_by(masked, "add"), *choice = tg_made_by(masked, "where");
    for (size_t i = 0; sum && i < 2; i++) {
        a->bias = tg_operand_at(fuser, sum, 1 - i);
        if (a->bias && a->bias->type.dtype == type->dtype &&
            read_scores(fuser, tg_operand_at(fuser, sum, i), type, a))
            return true;
    }
    const tg_arg *fill = NULL;
    if (tg_made_by(masked, "masked_fill")) {
        a->condition = tg_operand_at(fuser, masked->node, 1);
        a->fills_if_true = true;
        fill = &masked->node->args[2];
        masked = tg_operand_at(fuser, masked->node, 0);
    } else if (choice && choice->arg_count == 3) {
        a->condition = tg_operand_at(fuser, choice, 0);
        a->fills_if_true = tg_constant_in(fuser, &choice->args[1], &a->fill);
        fill = &choice->args[a->fills_if_true ? 1 : 2];
        masked = tg_operand_at(fuser, choice, a->fills_if_true ? 2 : 1);
    }
    if (sum || !read_scores(fuser, masked, type, a))
        return false;
    return !fill || (a->condition && a->condition->type.dtype == TG_BOOL &&
                     tg_constant_in(fuser, fill, &a->fill) && can_add_fill(fuser, a));
}

/* The operand of a softmax over the last axis. Half-precision models take it in float32. */
static tg_value *before_softmax(tg_fuser *fuser, tg_value *weights)
{
    tg_dtype dtype = weights->type.dtype;
    if (tg_cast_from(fuser, weights) && tg_is_step(fuser, weights))
        weights = tg_cast_from(fuser, weights);
    const tg_node *node = weights->node;
    if (!tg_is_step(fuser, weights) || !(tg_is_op(node, "softmax") || tg_is_op(node, "_softmax")) ||
        !tg_is_along(fuser, node, -1) ||
        (weights->type.dtype != dtype && weights->type.dtype != TG_F32))
        return NULL;
    tg_value *scores = tg_operand_at(fuser, node, 0);
    if (scores && scores->type.dtype == TG_F32 && dtype != TG_F32)
        scores = tg_cast_from(fuser, scores);
    return scores && tg_is_step(fuser, scores) && scores->type.dtype == dtype ? scores : NULL;
}

bool tg_fuse_attention(tg_fuser *fuser)
{
    const tg_value *result = fuser->node->results[0];
    const tg_type *type = &result->type;
    product p;
    if (type->rank < TG_HEADS_RANK - 1 || type->rank > TG_HEADS_RANK ||
        (type->dtype != TG_F32 && type->dtype != TG_F16) || !read_product(fuser, result, &p) ||
        p.is_transposed)
        return false;
    attention a = {.value = p.right};
    tg_value *scores = before_softmax(fuser, p.left);
    if (!scores || !read_masked_scores(fuser, scores, &a))
        return false;
    tg_context *ctx = fuser->ctx;
    return tg_fuse_into(fuser, "truegraph.attention.default",
                        TG_ARGS(tg_arg_value(a.query), tg_arg_value(a.key), tg_arg_value(a.value),
                                tg_arg_value(a.condition ? fill_as_bias(fuser, &a) : a.bias),
                                tg_arg_number(tg_sym_float(ctx, a.scale))));
}
