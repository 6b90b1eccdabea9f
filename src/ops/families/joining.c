/* Operators that join tensors, or repeat one. */
#include "ops/onnx.h"

static const tg_arg *tensor_list(const tg_rule *rule)
{
    const char *name = tg_rule_has(rule, "sequences") ? "sequences" : "tensors";
    const tg_arg *list = tg_rule_list(rule, name);
    if (list->count == 0)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` is empty, but needs a tensor", name);
    return list;
}

/* `type` with axes of size 1 put in front, up to `rank`. */
static tg_type lifted(const tg_rule *rule, const tg_type *type, int rank)
{
    if (type->rank >= rank)
        return *type;
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, rank);
    for (int i = 0, added = rank - type->rank; i < rank; i++)
        sizes[i] = i < added ? tg_sym_int(rule->ctx, 1) : type->sizes[i - added];
    return tg_tensor_type(type->dtype, rank, sizes);
}

/* An argument in the type `to`, which has as many elements. */
static tg_value *regrouped(tg_lower *lower, const tg_arg *arg, tg_type to)
{
    tg_type from = *tg_rule_type_of(lower->rule, arg);
    from.dtype = to.dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_value *x = tg_onnx_arg(lower, arg, to.dtype);
    from = tg_onnx_type(lower, &from);
    to = tg_onnx_type(lower, &to);
    return tg_onnx_regroup(lower, x, &from, &to);
}

/* Concatenation. */

enum { CAT, STACK, SIDE_BY_SIDE, ON_TOP, AS_COLUMNS, IN_DEPTH };

/* The tensors as they are concatenated. */
typedef struct parts {
    const tg_arg *list;
    tg_type *types;
    int rank, axis;
} parts;

static tg_type with_unit_axis(const tg_rule *rule, const tg_type *type, int axis)
{
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, type->rank + 1);
    for (int i = 0; i <= type->rank; i++)
        sizes[i] = i == axis ? tg_sym_int(rule->ctx, 1) : type->sizes[i - (i > axis)];
    return tg_tensor_type(type->dtype, type->rank + 1, sizes);
}

static tg_type part_type(tg_rule *rule, const tg_type *type)
{
    int how = rule->row->variant;
    if (how == STACK)
        return with_unit_axis(rule, type, tg_rule_axis(rule, "dim", type->rank + 1));
    int rank = how == ON_TOP || how == IN_DEPTH ? 2 : 1;
    tg_type part = lifted(rule, type, rank);
    bool grows = (how == AS_COLUMNS || how == IN_DEPTH) && part.rank == rank;
    return grows ? with_unit_axis(rule, &part, rank) : part;
}

static parts read_parts(tg_rule *rule)
{
    int how = rule->row->variant;
    parts all = {.list = tensor_list(rule)};
    all.types = TG_ARRAY(rule->arena, tg_type, all.list->count);
    for (size_t i = 0; i < all.list->count; i++) {
        all.types[i] = part_type(rule, tg_rule_type_of(rule, &all.list->items[i]));
        if (all.types[i].rank > all.rank)
            all.rank = all.types[i].rank;
    }
    /* Empty vectors go with any `dim`. */
    if (how == IN_DEPTH)
        all.axis = 2;
    else if ((how == SIDE_BY_SIDE || how == AS_COLUMNS) && all.types[0].rank > 1)
        all.axis = 1;
    else if ((how == CAT || how == STACK) && all.rank > 1)
        all.axis = tg_rule_axis(rule, "dim", all.rank);
    return all;
}

/* A part of a lower rank than the others is an empty vector, which PyTorch passes over. Along the
 * other axes all parts have one size, and its plainest expression is taken. */
static void infer_cat(tg_rule *rule)
{
    parts all = read_parts(rule);
    tg_sym *sizes = tg_rule_result(rule, all.rank)->sizes;
    for (size_t part = 0; part < all.list->count; part++) {
        for (int i = 0; all.types[part].rank == all.rank && i < all.rank; i++) {
            tg_sym size = all.types[part].sizes[i];
            if (sizes[i] && i == all.axis)
                sizes[i] = tg_sym_add(rule->ctx, sizes[i], size);
            else if (!sizes[i] || tg_sym_is_constant(size) || size->depth < sizes[i]->depth)
                sizes[i] = size;
        }
    }
}

static void onnx_cat(tg_lower *lower)
{
    parts all = read_parts(lower->rule);
    tg_value **values = TG_ARRAY(lower->arena, tg_value *, all.list->count);
    size_t count = 0, last_of_rank = 0;
    for (size_t i = 0; i < all.list->count; i++) {
        if (all.types[i].rank != all.rank)
            continue;
        last_of_rank = i;
        if (!tg_sym_is(all.types[i].sizes[all.axis], 0))
            values[count++] = regrouped(lower, &all.list->items[i], all.types[i]);
    }
    if (count == 0)
        values[count++] = regrouped(lower, &all.list->items[last_of_rank], all.types[last_of_rank]);
    /* Optimizers' patterns have the last axis as the model spells it. */
    bool is_last = tg_rule_has(lower->rule, "dim") &&
                   tg_sym_is(tg_rule_sym(lower->rule, "dim"), -1) &&
                   !tg_dtype_is_complex(tg_onnx_result_type(lower, 0)->dtype);
    tg_onnx_return(lower,
                   tg_onnx_concat(lower, is_last ? -1 : all.axis, (tg_onnx_values){values, count}));
}

/* Joining with padding. */

static tg_type sequence_type(const tg_rule *rule, const tg_arg *sequence)
{
    return lifted(rule, tg_rule_type_of(rule, sequence), 1);
}

static void infer_pad_sequence(tg_rule *rule)
{
    const tg_arg *list = tensor_list(rule);
    tg_type first = sequence_type(rule, list->items);
    tg_sym sizes[2], longest = first.sizes[0];
    for (size_t i = 1; i < list->count; i++)
        longest = tg_sym_max(rule->ctx, longest, sequence_type(rule, &list->items[i]).sizes[0]);
    int time = tg_rule_flag(rule, "batch_first");
    sizes[time] = longest;
    sizes[1 - time] = tg_sym_int(rule->ctx, (int64_t)list->count);
    tg_rule_result_spliced(rule, &first, 0, 1, sizes, 2);
}

static void onnx_pad_sequence(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const tg_arg *list = tensor_list(rule);
    const tg_type *result = tg_onnx_result_type(lower, 0);
    int time = tg_rule_flag(rule, "batch_first");
    bool pads_left = tg_equal(tg_rule_string(rule, "padding_side"), "left");
    tg_value *fill = tg_onnx_input_as(lower, "padding_value", result->dtype);
    tg_value **rows = TG_ARRAY(lower->arena, tg_value *, list->count);
    for (size_t i = 0; i < list->count; i++) {
        tg_type type = sequence_type(rule, &list->items[i]);
        tg_sym *amounts = TG_ARRAY(lower->arena, tg_sym, 2 * type.rank);
        for (int k = 0; k < 2 * type.rank; k++)
            amounts[k] = tg_sym_int(lower->ctx, 0);
        amounts[pads_left ? 0 : type.rank] =
            tg_sym_sub(lower->ctx, result->sizes[time], type.sizes[0]);
        tg_value *x = tg_onnx_arg(lower, &list->items[i], result->dtype);
        if (type.sizes[0] != result->sizes[time])
            x = TG_ONNX(lower, "Pad", x, tg_onnx_sizes(lower, amounts, 2 * (size_t)type.rank),
                        fill);
        rows[i] = tg_onnx_unsqueeze(lower, x, 1 - time);
    }
    tg_onnx_return(lower, tg_onnx_concat(lower, 1 - time, (tg_onnx_values){rows, list->count}));
}

static void infer_block_diag(tg_rule *rule)
{
    const tg_arg *list = tensor_list(rule);
    tg_sym *sizes = tg_rule_result(rule, 2)->sizes;
    sizes[0] = sizes[1] = tg_sym_int(rule->ctx, 0);
    for (size_t i = 0; i < list->count; i++) {
        tg_type block = lifted(rule, tg_rule_type_of(rule, &list->items[i]), 2);
        for (int axis = 0; axis < 2; axis++)
            sizes[axis] = tg_sym_add(rule->ctx, sizes[axis], block.sizes[axis]);
    }
}

static void onnx_block_diag(tg_lower *lower)
{
    const tg_arg *list = tensor_list(lower->rule);
    tg_value **bands = TG_ARRAY(lower->arena, tg_value *, list->count);
    tg_sym before = tg_sym_int(lower->ctx, 0), after = tg_onnx_result_type(lower, 0)->sizes[1];
    for (size_t i = 0; i < list->count; i++) {
        tg_type block = lifted(lower->rule, tg_rule_type_of(lower->rule, &list->items[i]), 2);
        after = tg_sym_sub(lower->ctx, after, block.sizes[1]);
        tg_value *x = regrouped(lower, &list->items[i], block);
        bands[i] = tg_onnx_pad(lower, x, 2, 1, &before, &after, 1);
        before = tg_sym_add(lower->ctx, before, block.sizes[1]);
    }
    tg_onnx_return(lower, tg_onnx_concat(lower, 0, (tg_onnx_values){bands, list->count}));
}

/* Differences of neighbours, once what is to go before and after is joined on. */

enum { MAX_ORDER = 4096 }; /* each takes nodes of its own */

static const char *const diff_parts[] = {"prepend", "self", "append"};

static void infer_diff(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_sym *size = &tg_rule_result_like(rule, self)->sizes[axis];
    int64_t order = tg_rule_int(rule, "n");
    if (order == 0)
        return;
    *size = tg_sym_neg(ctx, tg_sym_int(ctx, order));
    for (size_t i = 0; i < TG_COUNT(diff_parts); i++) {
        if (!tg_rule_has(rule, diff_parts[i]))
            continue;
        tg_type part = lifted(rule, tg_rule_type(rule, diff_parts[i]), self->rank);
        *size = tg_sym_add(ctx, *size, part.sizes[axis]);
    }
    *size = tg_sym_max(ctx, *size, tg_sym_int(ctx, 0));
}

static void onnx_diff(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    int axis = tg_rule_real_axis(lower->rule, "dim", tg_rule_first_type(lower->rule));
    int64_t order = tg_rule_int(lower->rule, "n");
    tg_value *joined[TG_COUNT(diff_parts)];
    size_t count = 0;
    for (size_t i = 0; i < TG_COUNT(diff_parts); i++)
        if (tg_rule_has(lower->rule, diff_parts[i]) && (order > 0 || i == 1))
            joined[count++] = tg_onnx_input_as(lower, diff_parts[i], dtype);
    tg_value *x = tg_onnx_concat(lower, axis, (tg_onnx_values){joined, count});
    if (order > MAX_ORDER)
        tg_onnx_decline(lower, "an order above %d", MAX_ORDER);
    for (; order > 0; order--) {
        tg_value *later = tg_onnx_slice_by(lower, x, axis, tg_sym_int(ctx, 1), NULL, NULL);
        tg_value *earlier = tg_onnx_slice(lower, x, axis, tg_sym_int(ctx, 0), tg_sym_int(ctx, -1));
        x = TG_ONNX(lower, dtype == TG_BOOL ? "Xor" : "Sub", later, earlier);
    }
    tg_onnx_return(lower, x);
}

/* Repetition. */

/* The count for each axis of the result. */
static tg_type read_repeats(const tg_rule *rule)
{
    tg_syms counts = tg_rule_syms(rule, tg_rule_has(rule, "repeats") ? "repeats" : "dims");
    if (counts.count > TG_MAX_RANK)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%zu counts are given, but %d are allowed",
                   counts.count, TG_MAX_RANK);
    tg_type given = tg_tensor_type(TG_I64, (int)counts.count, counts.items);
    return lifted(rule, &given, tg_rule_first_type(rule)->rank);
}

static void infer_repeat(tg_rule *rule)
{
    tg_type counts = read_repeats(rule), self = lifted(rule, tg_rule_first_type(rule), counts.rank);
    tg_shape *shape = tg_rule_result(rule, self.rank);
    for (int i = 0; i < self.rank; i++)
        shape->sizes[i] = tg_sym_mul(rule->ctx, self.sizes[i], counts.sizes[i]);
}

static void onnx_repeat(tg_lower *lower)
{
    tg_type counts = read_repeats(lower->rule);
    tg_type self = lifted(lower->rule, tg_rule_first_type(lower->rule), counts.rank);
    bool only_broadcasts = true;
    for (int i = 0; i < self.rank; i++)
        only_broadcasts &= tg_sym_is(self.sizes[i], 1) || tg_sym_is(counts.sizes[i], 1);
    tg_value *x = tg_onnx_input(lower, "self");
    tg_value *repeats = tg_onnx_sizes(lower, counts.sizes, (size_t)counts.rank);
    if (!only_broadcasts)
        x = TG_ONNX(lower, "Tile", regrouped(lower, &lower->node->args[0], self), repeats);
    else if (!tg_type_same_sizes(tg_rule_first_type(lower->rule), tg_onnx_result_type(lower, 0)))
        x = TG_ONNX(lower, "Expand", x, repeats);
    tg_onnx_return(lower, x);
}

/* What repeat_interleave works on: `self`, or without a `dim` its elements in one row. */
static tg_type interleaved_type(tg_rule *rule, int *axis)
{
    const tg_type *self = tg_rule_first_type(rule);
    *axis = 0;
    if (self->rank > 0 && tg_rule_has(rule, "dim")) {
        *axis = tg_rule_axis(rule, "dim", self->rank);
        return *self;
    }
    tg_sym numel = tg_type_numel(rule->ctx, self);
    return tg_tensor_type(self->dtype, 1, TG_COPY(rule->arena, tg_sym, &numel, 1));
}

static void infer_interleave(tg_rule *rule)
{
    int axis;
    tg_type self = interleaved_type(rule, &axis);
    tg_sym size = NULL;
    if (tg_rule_arg(rule, "repeats")->kind == TG_ARG_NUMBER)
        size = tg_sym_mul(rule->ctx, self.sizes[axis], tg_rule_sym(rule, "repeats"));
    else if (tg_rule_has(rule, "output_size"))
        size = tg_rule_sym(rule, "output_size");
    tg_rule_result_spliced(rule, &self, axis, 1, &size, 1);
}

static void onnx_interleave_evenly(tg_lower *lower)
{
    int axis;
    tg_type self = interleaved_type(lower->rule, &axis);
    tg_value *x = regrouped(lower, &lower->node->args[0], self);
    tg_sym repeats = tg_rule_sym(lower->rule, "repeats");
    if (!tg_sym_is(repeats, 1)) {
        tg_sym *counts = TG_ARRAY(lower->arena, tg_sym, self.rank - axis);
        for (int i = 0; i < self.rank - axis; i++)
            counts[i] = i == 0 ? repeats : tg_sym_int(lower->ctx, 1);
        x = TG_ONNX(lower, "Expand", tg_onnx_unsqueeze(lower, x, axis + 1),
                    tg_onnx_sizes(lower, counts, (size_t)(self.rank - axis)));
        x = tg_onnx_reshape(lower, x, tg_onnx_result_type(lower, 0)->sizes, (size_t)self.rank);
    }
    tg_onnx_return(lower, x);
}

/* Each `i` as often as `repeats[i]`. */
static tg_value *repeated_places(tg_lower *lower, tg_value *repeats)
{
    tg_value *ends = TG_ONNX(lower, "CumSum", repeats, tg_onnx_scalar(lower, TG_I64, 0));
    tg_value *total = tg_onnx_reduce(lower, "ReduceSum", repeats, (int64_t[]){0}, 1, true);
    return tg_onnx_count_up(lower, ends, total);
}

static void onnx_repeated_places(tg_lower *lower)
{
    tg_onnx_return(lower, repeated_places(lower, tg_onnx_input_as(lower, "repeats", TG_I64)));
}

static void onnx_interleave(tg_lower *lower)
{
    int axis;
    tg_type self = interleaved_type(lower->rule, &axis);
    tg_value *repeats =
        tg_onnx_expand(lower, tg_onnx_input_as(lower, "repeats", TG_I64), self.sizes + axis, 1);
    tg_value *x = regrouped(lower, &lower->node->args[0], self);
    tg_onnx_return(lower, tg_onnx_gather(lower, x, axis, repeated_places(lower, repeats)));
}

/* Operators that expand each of their tensors to common sizes. */

static void infer_broadcast_tensors(tg_rule *rule)
{
    const tg_arg *list = tg_rule_list(rule, "tensors");
    tg_shape common = {0};
    for (size_t i = 0; i < list->count; i++)
        tg_rule_broadcast(rule, &common, tg_rule_type_of(rule, &list->items[i]));
    for (size_t i = 0; i < list->count; i++)
        tg_rule_result_sized(rule, common.sizes, (size_t)common.rank);
}

static void set_expanded(tg_lower *lower, size_t index, tg_value *x)
{
    const tg_type *result = tg_onnx_result_type(lower, index);
    tg_onnx_set(lower, index, tg_onnx_expand(lower, x, result->sizes, (size_t)result->rank));
}

static void onnx_broadcast_tensors(tg_lower *lower)
{
    const tg_arg *list = tg_rule_list(lower->rule, "tensors");
    for (size_t i = 0; i < list->count; i++)
        set_expanded(lower, i, tg_onnx_arg(lower, &list->items[i], TG_DTYPE_UNKNOWN));
}

/* The axis of the grid along which tensor number `index` runs. */
static int grid_axis(const tg_rule *rule, size_t index)
{
    bool swaps = tg_equal(tg_rule_string(rule, "indexing"), "xy") && tensor_list(rule)->count > 1;
    return (int)(swaps && index < 2 ? 1 - index : index);
}

static void infer_meshgrid(tg_rule *rule)
{
    const tg_arg *list = tensor_list(rule);
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, list->count);
    for (size_t i = 0; i < list->count; i++)
        sizes[grid_axis(rule, i)] =
            tg_type_numel(rule->ctx, tg_rule_type_of(rule, &list->items[i]));
    for (size_t i = 0; i < list->count; i++)
        tg_rule_result_sized(rule, sizes, list->count);
}

static void onnx_meshgrid(tg_lower *lower)
{
    const tg_arg *list = tensor_list(lower->rule);
    for (size_t i = 0; i < list->count; i++) {
        tg_value *x = tg_onnx_arg(lower, &list->items[i], TG_DTYPE_UNKNOWN);
        if (tg_rule_type_of(lower->rule, &list->items[i])->rank == 1)
            x = tg_onnx_column(lower, x, (int)list->count - 1 - grid_axis(lower->rule, i));
        set_expanded(lower, i, x);
    }
}

static const tg_op_row rows[] = {
    {"aten::cat(Tensor[] tensors, int dim=0) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = CAT, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_join}},
    {"aten::concat(Tensor[] tensors, int dim=0) -> Tensor", .alias_of = "aten::cat"},
    {"aten::concatenate(Tensor[] tensors, int dim=0) -> Tensor", .alias_of = "aten::cat"},
    {"aten::stack(Tensor[] tensors, int dim=0) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = STACK, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_join},
     .traits = TG_TRAIT_ADDS_AXIS},
    {"aten::hstack(Tensor[] tensors) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = SIDE_BY_SIDE},
    {"aten::vstack(Tensor[] tensors) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = ON_TOP},
    {"aten::row_stack(Tensor[] tensors) -> Tensor", .alias_of = "aten::vstack"},
    {"aten::column_stack(Tensor[] tensors) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = AS_COLUMNS},
    {"aten::dstack(Tensor[] tensors) -> Tensor", infer_cat, onnx_cat, TG_OP_COMPLEX,
     .variant = IN_DEPTH},
    {"aten::pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., str "
     "padding_side=\"right\") -> Tensor",
     infer_pad_sequence, onnx_pad_sequence},
    {"aten::block_diag(Tensor[] tensors) -> Tensor", infer_block_diag, onnx_block_diag},
    {"aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> "
     "Tensor",
     infer_diff, onnx_diff, TG_OP_COMPLEX},
    {"aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", infer_repeat, onnx_repeat},
    {"aten::tile(Tensor self, SymInt[] dims) -> Tensor", infer_repeat, onnx_repeat},
    {"aten::repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, SymInt? "
     "output_size=None) -> Tensor",
     infer_interleave, onnx_interleave_evenly},
    {"aten::repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, SymInt? "
     "output_size=None) -> Tensor",
     infer_interleave, onnx_interleave, TG_OP_DATA_SIZED},
    {"aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor",
     infer_interleave, onnx_repeated_places, TG_OP_DATA_SIZED},
    {"aten::broadcast_tensors(Tensor[] tensors) -> Tensor[]", infer_broadcast_tensors,
     onnx_broadcast_tensors},
    {"aten::meshgrid(Tensor[] tensors) -> Tensor[]", infer_meshgrid, onnx_meshgrid},
    {"aten::meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]", infer_meshgrid,
     onnx_meshgrid},
};

TG_FAMILY(joining, "Joining and repeating", rows);
