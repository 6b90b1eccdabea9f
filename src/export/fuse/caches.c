/* Caches of keys and values: one that grows by `cat` before attention reads it, and one of a fixed
 * length into which a run of positions is written. */
#include <math.h>

#include "export/fuse/pass.h"
#include "ops/shapes.h"

enum { POSITIONS_FROM_END = TG_POSITION_AXIS - TG_HEADS_RANK };

typedef struct cache {
    tg_value *present, *past, *added;
} cache;

static bool read_cache(tg_fuser *fuser, const char *name, cache *out)
{
    tg_value *parts[2];
    out->present = tg_operand_named(fuser, fuser->node, name);
    if (!tg_joins_two(fuser, out->present, "cat", POSITIONS_FROM_END, parts) ||
        !tg_can_adopt(fuser, out->present))
        return false;
    out->past = parts[0];
    out->added = parts[1];
    const tg_type *type = &out->present->type;
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym old = out->past->type.sizes[axis], added = out->added->type.sizes[axis];
        bool is_joined = axis == TG_POSITION_AXIS;
        tg_sym wanted = is_joined ? tg_sym_add(fuser->ctx, old, added) : old;
        if (type->sizes[axis] != wanted || (!is_joined && old != added))
            return false;
    }
    return type->rank == TG_HEADS_RANK;
}

static bool is_fixed(tg_sym size)
{
    return tg_sym_is_constant(size) && size->hint.i > 0;
}

/* Whether nothing is broadcast but the mask, and that the heads and widths are fixed. */
static bool fit_the_operators(const tg_value *query, const cache *keys, const cache *values)
{
    const tg_type *q = &query->type, *k = &keys->added->type;
    return q->rank == TG_HEADS_RANK && (q->dtype == TG_F32 || q->dtype == TG_F16) &&
           k->dtype == q->dtype && tg_same_type(k, &values->added->type) &&
           tg_same_type(&keys->past->type, &values->past->type) &&
           k->sizes[TG_BATCH_AXIS] == q->sizes[TG_BATCH_AXIS] && is_fixed(q->sizes[TG_HEAD_AXIS]) &&
           is_fixed(k->sizes[TG_HEAD_AXIS]) && is_fixed(q->sizes[TG_WIDTH_AXIS]) &&
           q->sizes[TG_HEAD_AXIS]->hint.i % k->sizes[TG_HEAD_AXIS]->hint.i == 0 &&
           keys->present != values->present && query != keys->present && query != values->present;
}

static bool is_unset(tg_fuser *fuser, const char *name)
{
    const tg_arg *arg = tg_node_arg(fuser->node, name);
    return !arg || tg_is_constant(fuser, arg, 0);
}

static bool read_scale(tg_fuser *fuser, const tg_value *query, double *scale)
{
    const tg_arg *given = tg_node_arg(fuser->node, "scale");
    *scale = 1 / sqrt((double)query->type.sizes[TG_WIDTH_AXIS]->hint.i);
    return given->kind == TG_ARG_NONE || (tg_constant_in(fuser, given, scale) && *scale > 0);
}

/* GroupQueryAttention hides later keys whatever its mask says, so the mask must hide them too. */
static tg_band band_for_ort(tg_fuser *fuser, const tg_value *query, const cache *keys,
                            tg_value *mask)
{
    enum { WIDTH_MULTIPLE = 8 };
    tg_sym queries = query->type.sizes[TG_POSITION_AXIS];
    if (!fuser->options->ort_operators || queries != keys->added->type.sizes[TG_POSITION_AXIS] ||
        query->type.sizes[TG_WIDTH_AXIS]->hint.i % WIDTH_MULTIPLE != 0)
        return (tg_band){0};
    return tg_band_of(fuser, mask, queries, keys->present->type.sizes[TG_POSITION_AXIS],
                      keys->past->type.sizes[TG_POSITION_AXIS]);
}

/* The arguments of truegraph::rotary. */
enum { ROTATED, COS, SIN, INTERLEAVED, HEAD_AXIS };

/* The query's rotary embedding, if the key has the same and GroupQueryAttention can do both. */
static const tg_node *common_rotation(tg_fuser *fuser, const tg_value *query, const tg_value *key)
{
    enum { WIDTH_MULTIPLE = 16 };
    const tg_node *one = tg_made_by(query, "truegraph::rotary");
    const tg_node *other = tg_made_by(key, "truegraph::rotary");
    if (!one || !other || !tg_is_step(fuser, query) || !tg_is_step(fuser, key) ||
        query->type.sizes[TG_WIDTH_AXIS]->hint.i % WIDTH_MULTIPLE != 0)
        return NULL;
    for (size_t i = COS; i <= SIN; i++)
        if (!tg_same_value(fuser, tg_operand_at(fuser, one, i), tg_operand_at(fuser, other, i)))
            return NULL;
    bool is_common = one->args[INTERLEAVED].number == other->args[INTERLEAVED].number &&
                     tg_sym_is(one->args[HEAD_AXIS].number, TG_HEAD_AXIS) &&
                     tg_sym_is(other->args[HEAD_AXIS].number, TG_HEAD_AXIS);
    return is_common ? one : NULL;
}

bool tg_fuse_growing_cache(tg_fuser *fuser)
{
    const tg_node *node = fuser->node;
    bool is_written_out = tg_is_op(node, "truegraph::attention");
    if (!is_written_out && !tg_is_op(node, "scaled_dot_product_attention"))
        return false;
    cache keys, values;
    double scale;
    tg_value *query = tg_operand_at(fuser, node, 0), *mask = tg_operand_at(fuser, node, 3);
    if (!query || !read_cache(fuser, "key", &keys) || !read_cache(fuser, "value", &values) ||
        !fit_the_operators(query, &keys, &values) || !read_scale(fuser, query, &scale) ||
        !tg_same_type(&query->type, &node->results[0]->type) || !is_unset(fuser, "dropout_p") ||
        !is_unset(fuser, "is_causal") || mask == keys.present || mask == values.present)
        return false;
    bool is_additive = mask && mask->type.dtype != TG_BOOL;
    if (is_additive && (mask->type.dtype != TG_F32 || query->type.dtype != TG_F32))
        return false;
    tg_band band = band_for_ort(fuser, query, &keys, mask);
    if (!band.is_causal && !tg_opset_has(fuser->opset, "Attention"))
        return false;
    tg_context *ctx = fuser->ctx;
    const tg_node *rotation = band.is_causal ? common_rotation(fuser, query, keys.added) : NULL;
    /* Only in the main graph does the writer store joined weights as one. */
    bool may_pack = fuser->region == &fuser->graph->body && !fuser->options->weights_as_inputs;
    tg_arg args[] = {rotation ? rotation->args[ROTATED] : tg_arg_value(query),
                     rotation ? keys.added->node->args[ROTATED] : tg_arg_value(keys.added),
                     tg_arg_value(values.added),
                     tg_arg_value(keys.past),
                     tg_arg_value(values.past),
                     tg_arg_value(mask),
                     tg_arg_number(tg_sym_float(ctx, scale)),
                     tg_arg_number(tg_sym_bool(ctx, is_written_out)),
                     tg_arg_number(keys.past->type.sizes[TG_POSITION_AXIS]),
                     tg_arg_number(tg_sym_int(ctx, band.window)),
                     rotation ? rotation->args[COS] : tg_arg_none(),
                     rotation ? rotation->args[SIN] : tg_arg_none(),
                     rotation ? rotation->args[INTERLEAVED]
                              : tg_arg_number(tg_sym_bool(ctx, false)),
                     tg_arg_number(tg_sym_bool(ctx, may_pack))};
    const char *op = band.is_causal ? "truegraph.causal_cached_attention.default"
                                    : "truegraph.cached_attention.default";
    /* The standard operator has the first of these arguments. */
    tg_fuse_into(fuser, op, args, tg_op_named(ctx, op)->param_count);
    tg_adopt(fuser, keys.present);
    tg_adopt(fuser, values.present);
    return true;
}

/* A cache of a fixed length. */

/* Where the run that the node writes begins; NULL if it may not be a run. */
static tg_sym first_written(tg_fuser *fuser, const tg_value *target)
{
    const tg_node *node = fuser->node;
    tg_sym start;
    int axis;
    if (tg_is_op(node, "index_copy"))
        return tg_counts_up(fuser, tg_operand_named(fuser, node, "index"), &axis, &start) ? start
                                                                                          : NULL;
    if (!tg_is_constant(fuser, tg_node_arg(node, "step"), 1))
        return NULL;
    tg_rule rule = {fuser->ctx, fuser->arena, fuser->graph, node, node->op->row};
    return tg_rule_result_bounded(&rule, &target->type, TG_POSITION_AXIS,
                                  tg_arg_as_number(tg_node_arg(node, "start")),
                                  tg_arg_as_number(tg_node_arg(node, "end")))
        ->view.start;
}

bool tg_fuse_fixed_cache(tg_fuser *fuser)
{
    const tg_node *node = fuser->node;
    bool is_slice = tg_is_op(node, "slice_scatter");
    if (!(is_slice || tg_is_op(node, "index_copy")) || !tg_opset_has(fuser->opset, "TensorScatter"))
        return false;
    tg_value *target = tg_operand_at(fuser, node, 0);
    tg_value *update = tg_operand_named(fuser, node, is_slice ? "src" : "source");
    if (!target || !update || target->node || target->type.rank != TG_HEADS_RANK ||
        update->type.rank != TG_HEADS_RANK || update->type.dtype != target->type.dtype ||
        !tg_dtype_is_float(target->type.dtype) || tg_dtype_about(target->type.dtype)->bits < 16 ||
        !tg_is_along(fuser, node, POSITIONS_FROM_END))
        return false;
    for (int axis = 0; axis < TG_HEADS_RANK; axis++)
        if (axis != TG_POSITION_AXIS && update->type.sizes[axis] != target->type.sizes[axis])
            return false;
    tg_sym start = first_written(fuser, target);
    return start &&
           tg_fuse_into(fuser, "truegraph.update_cache.default",
                        TG_ARGS(tg_arg_value(target), tg_arg_value(update), tg_arg_number(start)));
}
