/* Rotary embeddings. The last axis holds pairs (a, b), as two halves or side by side, and each
 * becomes (a * cos - b * sin, b * cos + a * sin). Models write that in three ways. */
#include <string.h>

#include "export/fuse/pass.h"

typedef enum layout { NO_PAIRS, HALVES, INTERLEAVED } layout;

typedef struct rotation {
    layout layout;
    tg_value *x, *cos, *sin; /* with no `sin`, `cos` is complex and holds both */
} rotation;

/* The number of pairs on the last axis; 0 unless it is fixed and even. */
static int64_t pair_count(const tg_value *value)
{
    tg_sym width = value ? tg_size_from_end(value, -1) : NULL;
    return width && tg_sym_is_constant(width) && width->hint.i % 2 == 0 ? width->hint.i / 2 : 0;
}

/* Whether `paired` is `flat` with its last axis split into [pairs, 2]. */
static bool splits_into_pairs(const tg_value *paired, const tg_value *flat)
{
    if (!paired || !pair_count(flat) || paired->type.rank != flat->type.rank + 1)
        return false;
    for (int axis = 0; axis < flat->type.rank - 1; axis++)
        if (paired->type.sizes[axis] != flat->type.sizes[axis])
            return false;
    return tg_sym_is(tg_size_from_end(paired, -2), pair_count(flat)) &&
           tg_sym_is(tg_size_from_end(paired, -1), 2);
}

/* The tensor of whose pairs `part` has member number `member`. */
static tg_value *whole_of(tg_fuser *fuser, const tg_value *part, layout wanted, int member)
{
    tg_view view = tg_view_behind(fuser, part);
    if (view.kind != TG_VIEW_SLICE && view.kind != TG_VIEW_SELECT)
        return NULL;
    tg_value *whole = tg_operand_at(fuser, part->node, 0);
    if (view.axis != whole->type.rank - 1)
        return NULL;
    if (view.kind == TG_VIEW_SELECT) {
        tg_value *flat = tg_viewed(fuser, whole, TG_VIEW_RESHAPE);
        bool is_member = wanted == INTERLEAVED && tg_sym_is(view.start, member);
        return is_member && splits_into_pairs(whole, flat) ? flat : NULL;
    }
    int64_t pairs = pair_count(whole);
    bool is_member = wanted == HALVES
                         ? tg_sym_is(view.start, member * pairs) && tg_sym_is(view.step, 1)
                         : tg_sym_is(view.start, member) && tg_sym_is(view.step, 2);
    return pairs && is_member && tg_sym_is(tg_size_from_end(part, -1), pairs) ? whole : NULL;
}

/* How `value` is made of the first and the second members of its pairs. */
static layout members_of(tg_fuser *fuser, const tg_value *value, tg_value *members[2])
{
    if (!pair_count(value))
        return NO_PAIRS;
    if (tg_joins_two(fuser, value, "cat", -1, members))
        return tg_type_same_sizes(&members[0]->type, &members[1]->type) ? HALVES : NO_PAIRS;
    const tg_value *stacked = tg_viewed(fuser, value, TG_VIEW_RESHAPE);
    return splits_into_pairs(stacked, value) && tg_joins_two(fuser, stacked, "stack", -1, members)
               ? INTERLEAVED
               : NO_PAIRS;
}

/* Tables with one entry for each member of a pair. The operators take one for both. */

typedef struct table_query {
    tg_fuser *fuser;
    const tg_value *weight;
    layout layout;
    bool has_equal_members;
} table_query;

static void compare_members(tg_context *ctx, void *state)
{
    table_query *query = state;
    const tg_value *weight = query->weight;
    const char *data = tg_weight_data(ctx, query->fuser->host, weight);
    size_t element = (size_t)tg_dtype_about(weight->type.dtype)->bits / 8;
    size_t member = query->layout == HALVES ? element * (size_t)pair_count(weight) : element;
    size_t size = tg_weight_size(weight);
    query->has_equal_members = true;
    for (size_t at = 0; at < size && query->has_equal_members; at += 2 * member)
        query->has_equal_members = memcmp(data + at, data + at + member, member) == 0;
}

static bool is_fixed_in_file(const tg_fuser *fuser, const tg_value *weight)
{
    const tg_region *body = &fuser->graph->body;
    for (size_t i = 0; i < body->outputs.count; i++)
        if (body->outputs.items[i].target == weight)
            return false;
    return weight->origin == TG_ORIGIN_CONSTANT || !fuser->options->weights_as_inputs;
}

static bool holds_equal_members(tg_fuser *fuser, const tg_value *weight, layout wanted)
{
    const tg_map_entry *known = tg_map_find(&fuser->tables, weight, wanted);
    if (known)
        return known->number;
    table_query query = {fuser, weight, wanted};
    bool has_data = weight->data || (weight->handle && fuser->host);
    if (has_data && tg_dtype_is_float(weight->type.dtype) &&
        tg_dtype_about(weight->type.dtype)->bits >= 8 && is_fixed_in_file(fuser, weight) &&
        tg_try(fuser->ctx, compare_members, &query) != TG_OK)
        tg_fail_again(fuser->ctx);
    tg_map_insert(fuser->arena, &fuser->tables, weight, wanted)->number = query.has_equal_members;
    return query.has_equal_members;
}

/* Whether the node treats all places on the last axis of its first operand alike. */
static bool keeps_columns(tg_fuser *fuser, const tg_value *value, const tg_value *operand)
{
    const tg_node *node = value->node;
    tg_view view = tg_view_behind(fuser, value);
    int last = operand->type.rank - 1;
    if (view.kind == TG_VIEW_PERMUTE)
        return view.order[last] == last;
    if (view.kind == TG_VIEW_SLICE || view.kind == TG_VIEW_SELECT)
        return view.axis != last;
    if (view.kind != TG_VIEW_NONE)
        return view.kind == TG_VIEW_RESHAPE || view.kind == TG_VIEW_EXPAND;
    if (tg_is_op(node, "mul"))
        return node->args[1].kind == TG_ARG_NUMBER ||
               (node->args[1].kind == TG_ARG_VALUE && node->args[1].value->type.rank == 0);
    if (tg_is_op(node, "index"))
        return last > 0 && node->args[1].count == 1 &&
               node->args[1].items[0].kind == TG_ARG_VALUE &&
               tg_dtype_about(node->args[1].items[0].value->type.dtype)->bits >= 32;
    if (tg_is_op(node, "index_select"))
        return last > 0 && tg_is_constant(fuser, tg_node_arg(node, "dim"), 0);
    return tg_is_op(node, "cos") || tg_is_op(node, "sin") || tg_is_op(node, "embedding") ||
           tg_cast_from(fuser, value);
}

static bool has_equal_members(tg_fuser *fuser, tg_value *table, layout wanted)
{
    enum { FARTHEST = 16 };
    for (int i = 0; i < FARTHEST && table->node; i++) {
        tg_value *members[2] = {0};
        if (members_of(fuser, table, members) == wanted)
            return tg_same_value(fuser, members[0], members[1]);
        if (tg_made_by(table, "repeat_interleave"))
            return wanted == INTERLEAVED && tg_is_along(fuser, table->node, -1) &&
                   tg_is_constant(fuser, &table->node->args[1], 2);
        tg_value *operand = tg_operand_at(fuser, table->node, 0);
        if (pair_count(operand) != pair_count(table) || !keeps_columns(fuser, table, operand))
            return false;
        table = operand;
    }
    return tg_value_is_weight(table) && holds_equal_members(fuser, table, wanted);
}

/* The fused node. */

/* The operators share a table among the heads, which are on the second or the third axis. */
static bool is_shared_by_heads(const tg_value *table, const tg_value *x, int head_axis)
{
    tg_sym heads = tg_size_from_end(table, head_axis - TG_HEADS_RANK);
    return (!heads || tg_sym_is(heads, 1)) && tg_sym_is_constant(x->type.sizes[head_axis]);
}

static bool fuse_into_rotary(tg_fuser *fuser, rotation r)
{
    const tg_type *type = &fuser->node->results[0]->type;
    const tg_value *sin = r.sin ? r.sin : r.cos;
    if (!tg_same_type(&r.x->type, type) || tg_dtype_real(r.cos->type.dtype) != type->dtype ||
        sin->type.dtype != r.cos->type.dtype)
        return false;
    for (int axis = TG_HEAD_AXIS; axis <= TG_POSITION_AXIS; axis++)
        if (is_shared_by_heads(r.cos, r.x, axis) && is_shared_by_heads(sin, r.x, axis))
            return tg_fuse_into(
                fuser, "truegraph.rotary.default",
                TG_ARGS(tg_arg_value(r.x), tg_arg_value(r.cos), tg_arg_value(r.sin),
                        tg_arg_number(tg_sym_bool(fuser->ctx, r.layout == INTERLEAVED)),
                        tg_arg_number(tg_sym_int(fuser->ctx, axis)),
                        tg_arg_number(tg_sym_bool(fuser->ctx, !tg_has_layer_operators(fuser)))));
    return false;
}

static const tg_node *made_in_result_type(const tg_fuser *fuser, const tg_value *value,
                                          const char *name)
{
    const tg_node *node = tg_made_by(value, name);
    return node && value->type.dtype == fuser->node->results[0]->type.dtype ? node : NULL;
}

static bool has_width(const tg_value *table, int64_t width)
{
    return table && table->type.rank > 0 && tg_sym_is(tg_size_from_end(table, -1), width);
}

/* `x * cos + (-b, a) * sin`. */

/* The layout in which `turned` is `(-b, a)` of the pairs of `*x`. */
static layout read_rotated_pairs(tg_fuser *fuser, const tg_value *turned, tg_value **x)
{
    tg_value *members[2];
    layout found = members_of(fuser, turned, members);
    if (!found)
        return NO_PAIRS;
    const tg_value *second = tg_operand_at(fuser, tg_made_by(members[0], "neg"), 0);
    *x = whole_of(fuser, members[1], found, 0);
    return tg_same_value(fuser, *x, whole_of(fuser, second, found, 1)) ? found : NO_PAIRS;
}

static bool fuse_terms(tg_fuser *fuser, const tg_node *straight, const tg_node *crossed)
{
    for (size_t i = 0; i < 2; i++) {
        rotation r = {.sin = tg_operand_at(fuser, crossed, 1 - i)};
        r.layout = read_rotated_pairs(fuser, tg_operand_at(fuser, crossed, i), &r.x);
        for (size_t k = 0; r.layout && k < 2; k++)
            if (tg_same_value(fuser, r.x, tg_operand_at(fuser, straight, k)))
                r.cos = tg_operand_at(fuser, straight, 1 - k);
        int64_t width = 2 * pair_count(r.x);
        if (!has_width(r.cos, width) || !has_width(r.sin, width))
            continue;
        if (!tg_has_layer_operators(fuser)) /* it is lowered as steps, which take any tables */
            return r.layout == HALVES && fuse_into_rotary(fuser, r);
        return has_equal_members(fuser, r.cos, r.layout) &&
               has_equal_members(fuser, r.sin, r.layout) && fuse_into_rotary(fuser, r);
    }
    return false;
}

static bool fuse_sum(tg_fuser *fuser, const tg_node *sum)
{
    const tg_node *one = made_in_result_type(fuser, tg_operand_at(fuser, sum, 0), "mul");
    const tg_node *other =
        one ? made_in_result_type(fuser, tg_operand_at(fuser, sum, 1), "mul") : NULL;
    return other && (fuse_terms(fuser, one, other) || fuse_terms(fuser, other, one));
}

/* `(a * cos - b * sin, b * cos + a * sin)`. */

/* The other factor, if one is this member of the pairs of `r->x`, which is set if it is NULL. */
static tg_value *factor_of(tg_fuser *fuser, const tg_node *sum, size_t term, rotation *r,
                           int member)
{
    const tg_node *product = made_in_result_type(fuser, tg_operand_at(fuser, sum, term), "mul");
    for (size_t i = 0; product && i < 2; i++) {
        tg_value *x = whole_of(fuser, tg_operand_at(fuser, product, i), r->layout, member);
        if (!x || !tg_same_type(&x->type, &fuser->node->results[0]->type) ||
            (r->x && !tg_same_value(fuser, x, r->x)))
            continue;
        r->x = x;
        return tg_operand_at(fuser, product, 1 - i);
    }
    return NULL;
}

static bool fuse_members(tg_fuser *fuser)
{
    tg_value *members[2];
    rotation r = {.layout = members_of(fuser, fuser->node->results[0], members)};
    if (!r.layout)
        return false;
    const tg_node *first = made_in_result_type(fuser, members[0], "sub");
    const tg_node *second = made_in_result_type(fuser, members[1], "add");
    r.cos = factor_of(fuser, first, 0, &r, 0);
    r.sin = factor_of(fuser, first, 1, &r, 1);
    if (!has_width(r.cos, pair_count(r.x)) || !has_width(r.sin, pair_count(r.x)))
        return false;
    for (size_t term = 0; term < 2; term++)
        if (tg_same_value(fuser, r.cos, factor_of(fuser, second, term, &r, 1)) &&
            tg_same_value(fuser, r.sin, factor_of(fuser, second, 1 - term, &r, 0)))
            return fuse_into_rotary(fuser, r);
    return false;
}

/* A product of complex numbers. */
static bool fuse_complex(tg_fuser *fuser)
{
    const tg_value *result = fuser->node->results[0];
    const tg_value *pairs = tg_viewed(fuser, result, TG_VIEW_RESHAPE);
    const tg_value *rotated = tg_operand_at(fuser, tg_made_by(pairs, "view_as_real"), 0);
    const tg_node *product = splits_into_pairs(pairs, result) ? tg_made_by(rotated, "mul") : NULL;
    for (size_t i = 0; product && i < 2; i++) {
        const tg_node *joined = tg_made_by(tg_operand_at(fuser, product, i), "view_as_complex");
        const tg_value *split = tg_operand_at(fuser, joined, 0);
        rotation r = {.layout = INTERLEAVED,
                      .x = tg_viewed(fuser, split, TG_VIEW_RESHAPE),
                      .cos = tg_operand_at(fuser, product, 1 - i)};
        if (splits_into_pairs(split, r.x) && has_width(r.cos, pair_count(r.x)) &&
            tg_dtype_is_complex(r.cos->type.dtype))
            return fuse_into_rotary(fuser, r);
    }
    return false;
}

bool tg_fuse_rotary(tg_fuser *fuser)
{
    const tg_value *result = fuser->node->results[0];
    tg_dtype dtype = result->type.dtype;
    if (result->type.rank != TG_HEADS_RANK || !pair_count(result) ||
        (dtype != TG_F32 && dtype != TG_F16))
        return false;
    const tg_node *sum = tg_made_by(result, "add");
    if (sum)
        return fuse_sum(fuser, sum);
    return tg_has_layer_operators(fuser) && (fuse_members(fuser) || fuse_complex(fuser));
}
