/* Views that cut a tensor into pieces along one axis. */
#include <inttypes.h>

#include "ops/onnx.h"

/* The most results that one node may have, so that a file cannot ask for any amount of memory. */
enum { MAX_PIECES = 1 << 20 };

static int64_t checked_count(const tg_rule *rule, int64_t count, int64_t least)
{
    if (count < least || count > MAX_PIECES)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "there would be %" PRId64 " pieces, but %" PRId64 " to %d are allowed", count,
                   least, MAX_PIECES);
    return count;
}

/* A row's variant is 0 where `dim` names the axis. */
enum { SPLIT_ROWS = 1, SPLIT_COLUMNS, SPLIT_DEPTH };

static int split_axis(tg_rule *rule, const tg_type *self)
{
    if (rule->row->variant == 0)
        return tg_rule_real_axis(rule, "dim", self);
    int axis = rule->row->variant - SPLIT_ROWS;
    if (rule->row->variant == SPLIT_COLUMNS && self->rank == 1)
        axis = 0;
    if (axis >= self->rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "the input has rank %d, but needs %d",
                   self->rank, axis + 1);
    return axis;
}

/* How many pieces of `length` make up `size`: as many as the node has, or else as in the example.
 * The caller guards that, with bounds that simplify better than the quotient would. */
static int64_t count_pieces(tg_rule *rule, tg_sym size, tg_sym length, int64_t if_empty)
{
    if (rule->node->result_count > 0)
        return (int64_t)rule->node->result_count;
    if (tg_sym_is(length, 0) || (size->has_hint && size->hint.i == 0))
        return checked_count(rule, if_empty, 1);
    tg_sym count = tg_sym_ceil_div(rule->ctx, size, length);
    return checked_count(rule, count->has_hint ? count->hint.i : tg_rule_pin(rule, count), 1);
}

/* A file may declare any number of results. */
static void guard_count(tg_rule *rule, tg_sym condition)
{
    if (!tg_rule_decide(rule, condition))
        rule->results.count = 0;
}

/* Adds `count` pieces of `length`, the last of which takes what is left. Returns where that one
 * starts. */
static tg_sym add_equal_pieces(tg_rule *rule, const tg_type *self, int axis, tg_sym length,
                               int64_t count)
{
    tg_sym start = tg_sym_int(rule->ctx, 0);
    for (int64_t i = 1; i < count; i++) {
        tg_rule_result_piece(rule, self, axis, start, length);
        start = tg_sym_add(rule->ctx, start, length);
    }
    tg_rule_result_piece(rule, self, axis, start, tg_sym_sub(rule->ctx, self->sizes[axis], start));
    return start;
}

static void infer_split(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    tg_sym size = self->sizes[axis], length = tg_rule_sym(rule, "split_size");
    int64_t count = count_pieces(rule, size, length, 1);
    tg_sym last = add_equal_pieces(rule, self, axis, length, count);
    if (count > 1)
        guard_count(rule, tg_sym_lt(ctx, last, size));
    guard_count(rule, tg_sym_le(ctx, size, tg_sym_add(ctx, last, length)));
}

/* A short axis gives fewer chunks than were asked for, but an empty one gives them all. */
static void infer_chunk(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    int64_t chunks = tg_rule_pin(rule, tg_rule_positive_sym(rule, "chunks"));
    tg_sym size = self->sizes[axis], is_empty = tg_sym_eq(ctx, size, tg_sym_int(ctx, 0));
    tg_sym length = tg_sym_ceil_div(ctx, size, tg_sym_int(ctx, chunks));
    int64_t count = count_pieces(rule, size, length, chunks);
    tg_sym last = add_equal_pieces(rule, self, axis, length, count);
    if (count != chunks) {
        guard_count(rule, tg_sym_lt(ctx, last, size));
        guard_count(rule, tg_sym_le(ctx, size, tg_sym_add(ctx, last, length)));
    } else if (count > 1) {
        guard_count(rule, tg_sym_or(ctx, tg_sym_lt(ctx, last, size), is_empty));
    }
}

static void infer_split_with_sizes(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    const char *name = tg_rule_has(rule, "split_sizes") ? "split_sizes" : "split_size";
    tg_syms lengths = tg_rule_syms(rule, name);
    tg_sym start = tg_sym_int(rule->ctx, 0);
    for (size_t i = 0; i < lengths.count; i++) {
        tg_rule_result_piece(rule, self, axis, start, lengths.items[i]);
        start = tg_sym_add(rule->ctx, start, lengths.items[i]);
    }
}

/* The first `size % count` pieces are one longer than the others. */
static void infer_split_sections(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    int64_t count = checked_count(rule, tg_rule_int(rule, "sections"), 1);
    tg_sym size = self->sizes[axis], sections = tg_sym_int(ctx, count);
    tg_sym shorter = tg_sym_floor_div(ctx, size, sections), extra = tg_sym_mod(ctx, size, sections);
    for (int64_t i = 0; i < count; i++) {
        tg_sym before = tg_sym_int(ctx, i);
        tg_sym start =
            tg_sym_add(ctx, tg_sym_mul(ctx, before, shorter), tg_sym_min(ctx, before, extra));
        tg_rule_result_piece(rule, self, axis, start,
                             tg_sym_ceil_div(ctx, tg_sym_sub(ctx, size, before), sections));
    }
}

static void infer_split_at(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    tg_syms cuts = tg_rule_syms(rule, "indices");
    for (size_t i = 0; i <= cuts.count; i++)
        tg_rule_result_bounded(rule, self, axis, i > 0 ? cuts.items[i - 1] : NULL,
                               i < cuts.count ? cuts.items[i] : NULL);
}

/* For pieces that make up the whole axis. */
static void onnx_split(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    size_t count = lower->node->result_count, needed = 0;
    for (size_t i = 0; i < count; i++)
        needed += tg_onnx_is_needed(lower, i);
    if (needed < 2) {
        tg_onnx_views(lower);
        return;
    }
    int axis = split_axis(lower->rule, self);
    tg_sym *lengths = TG_ARRAY(lower->arena, tg_sym, count);
    tg_dtype *dtypes = TG_ARRAY(lower->arena, tg_dtype, count);
    tg_value **pieces = TG_ARRAY(lower->arena, tg_value *, count);
    for (size_t i = 0; i < count; i++) {
        lengths[i] = tg_onnx_result_type(lower, i)->sizes[axis];
        dtypes[i] = tg_dtype_real(self->dtype);
    }
    tg_value *x = tg_onnx_input(lower, "self");
    tg_onnx_node_with_outputs(lower, "Split", TG_ATTRS(TG_INT("axis", axis)),
                              TG_VALUES(x, tg_onnx_sizes(lower, lengths, count)), dtypes, pieces,
                              count);
    for (size_t i = 0; i < count; i++)
        tg_onnx_set(lower, i, pieces[i]);
}

static void infer_unbind(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = split_axis(rule, self);
    int64_t count = checked_count(rule, tg_rule_pin(rule, self->sizes[axis]), 0);
    for (int64_t i = 0; i < count; i++)
        tg_rule_result_selected(rule, self, axis, tg_sym_int(rule->ctx, i));
}

static const tg_op_row rows[] = {
    {"aten::split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]",
     infer_split, onnx_split, TG_OP_COMPLEX,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_split}},
    {"aten::unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]",
     infer_split, onnx_split, TG_OP_COMPLEX},
    {"aten::split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
     infer_split_with_sizes, onnx_split, TG_OP_COMPLEX},
    {"aten::split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
     infer_split_with_sizes, onnx_split, TG_OP_COMPLEX},
    {"aten::unsafe_split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
     infer_split_with_sizes, onnx_split, TG_OP_COMPLEX},
    {"aten::chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", infer_chunk,
     onnx_split, TG_OP_COMPLEX},
    {"aten::unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]", infer_chunk, onnx_split,
     TG_OP_COMPLEX},
    {"aten::tensor_split.sections(Tensor(a -> *) self, SymInt sections, int dim=0) -> Tensor(a)[]",
     infer_split_sections, onnx_split, TG_OP_COMPLEX},
    {"aten::vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", infer_split_sections,
     onnx_split, TG_OP_COMPLEX, .variant = SPLIT_ROWS},
    {"aten::hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", infer_split_sections,
     onnx_split, TG_OP_COMPLEX, .variant = SPLIT_COLUMNS},
    {"aten::dsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", infer_split_sections,
     onnx_split, TG_OP_COMPLEX, .variant = SPLIT_DEPTH},
    {"aten::tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]",
     infer_split_at, tg_onnx_views, TG_OP_COMPLEX},
    {"aten::vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", infer_split_at,
     tg_onnx_views, TG_OP_COMPLEX, .variant = SPLIT_ROWS},
    {"aten::hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", infer_split_at,
     tg_onnx_views, TG_OP_COMPLEX, .variant = SPLIT_COLUMNS},
    {"aten::dsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", infer_split_at,
     tg_onnx_views, TG_OP_COMPLEX, .variant = SPLIT_DEPTH},
    {"aten::unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", infer_unbind, tg_onnx_views,
     TG_OP_COMPLEX, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},

    {"aten::split_copy.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]", infer_split,
     onnx_split, TG_OP_COMPLEX},
    {"aten::split_with_sizes_copy(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]",
     infer_split_with_sizes, onnx_split, TG_OP_COMPLEX},
    {"aten::unbind_copy.int(Tensor self, int dim=0) -> Tensor[]", infer_unbind, tg_onnx_views,
     TG_OP_COMPLEX},
};

TG_FAMILY(splits, "Splits", rows);
