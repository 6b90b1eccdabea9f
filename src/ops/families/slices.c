/* Views that show part of a tensor, and the operators that write such a part back. */
#include "ops/onnx.h"

static tg_sym wrap_index(tg_context *ctx, tg_sym index, tg_sym size)
{
    return index->range.low >= 0 ? index
                                 : tg_by_sign(ctx, index, tg_sym_add(ctx, index, size), index);
}

static void infer_select(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_sym index = wrap_index(rule->ctx, tg_rule_sym(rule, "index"), self->sizes[axis]);
    tg_rule_result_selected(rule, self, axis, index);
}

/* Gather counts from the end by itself, which spares the size. */
static void onnx_select(tg_lower *lower)
{
    int axis = tg_rule_real_axis(lower->rule, "dim", tg_rule_first_type(lower->rule));
    tg_onnx_return(lower, tg_onnx_gather(lower, tg_onnx_input(lower, "self"), axis,
                                         tg_onnx_input_as(lower, "index", TG_I64)));
}

static tg_sym optional_sym(const tg_rule *rule, const char *name)
{
    return tg_rule_has(rule, name) ? tg_rule_sym(rule, name) : NULL;
}

static void infer_slice(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_sym step = tg_rule_positive_sym(rule, "step");
    tg_shape *shape = tg_rule_result_bounded(rule, self, axis, optional_sym(rule, "start"),
                                             optional_sym(rule, "end"));
    if (step->range.low > TG_NO_BOUND)
        step = tg_sym_int(ctx, TG_NO_BOUND);
    if (!tg_sym_is(step, 1))
        shape->sizes[axis] = tg_sym_ceil_div(ctx, shape->sizes[axis], step);
    shape->view.step = step;
}

/* One Slice for the constant bounds of `earlier` and these, if it can be: that spares a copy. */
static tg_value *slice_further(tg_lower *lower, const tg_node *earlier, int axis, tg_sym start,
                               tg_sym end, tg_sym step)
{
    enum { STARTS, ENDS, AXES, STEPS, LISTS };
    if (!tg_onnx_is(earlier, "Slice") || earlier->arg_count <= 1 + AXES)
        return NULL;
    tg_sym added[LISTS] = {start, end, tg_sym_int(lower->ctx, axis), step};
    tg_value *inputs[1 + LISTS] = {earlier->args[0].value};
    size_t count = earlier->args[1].value->data_size / sizeof(int64_t);
    for (size_t list = 0; list < LISTS; list++) {
        const tg_value *given =
            1 + list < earlier->arg_count ? earlier->args[1 + list].value : NULL;
        if (!tg_sym_is_constant(added[list]) || (given && !tg_onnx_is_literal(given)))
            return NULL;
        int64_t *ints = TG_ARRAY(lower->arena, int64_t, count + 1);
        for (size_t i = 0; i < count; i++) {
            ints[i] = given ? ((const int64_t *)given->data)[i] : 1;
            if (list == AXES && (ints[i] < 0 || ints[i] == axis))
                return NULL;
        }
        ints[count] = added[list]->hint.i;
        inputs[1 + list] = tg_onnx_ints(lower, ints, count + 1);
    }
    return tg_onnx_node(lower, "Slice", TG_NO_ATTRS, (tg_onnx_values){inputs, TG_COUNT(inputs)});
}

/* Slice clamps as Python does, so the bounds go in as they were written. */
static void onnx_slice(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_value *x = tg_onnx_input(lower, "self");
    tg_sym start = optional_sym(rule, "start"), end = optional_sym(rule, "end");
    if (tg_onnx_result_type(lower, 0)->sizes[axis] != self->sizes[axis]) {
        tg_sym step = tg_rule_sym(rule, "step");
        start = start ? start : tg_sym_int(lower->ctx, 0);
        end = end && end != self->sizes[axis] ? end : tg_sym_int(lower->ctx, INT64_MAX);
        tg_value *merged = slice_further(lower, x->node, axis, start, end, step);
        x = merged ? merged : tg_onnx_slice_by(lower, x, axis, start, end, step);
    }
    tg_onnx_return(lower, x);
}

static void infer_narrow(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_sym start = wrap_index(rule->ctx, tg_rule_sym(rule, "start"), self->sizes[axis]);
    tg_rule_result_piece(rule, self, axis, start, tg_rule_sym(rule, "length"));
}

/* Views with strides of their own. */

static void infer_diagonal(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim1", self), other = tg_rule_real_axis(rule, "dim2", self);
    if (axis == other)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "dim1 and dim2 are both axis %d", axis);
    tg_rule_result_diagonal(rule, axis, other, tg_rule_int(rule, "offset"));
}

static void infer_unfold(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_axis(rule, "dimension", self->rank);
    tg_sym length = tg_rule_sym(rule, "size"), step = tg_rule_positive_sym(rule, "step");
    tg_shape *shape = tg_rule_result_spliced(rule, self, self->rank, 0, &length, 1);
    if (self->rank == 0) {
        shape->view.kind = TG_VIEW_EXPAND;
        return;
    }
    tg_sym moves = tg_sym_floor_div(ctx, tg_sym_sub(ctx, self->sizes[axis], length), step);
    shape->sizes[axis] = tg_sym_add(ctx, moves, tg_sym_int(ctx, 1));
    shape->view = (tg_view){.kind = TG_VIEW_UNFOLD, .axis = axis, .step = step};
}

static void infer_as_strided(tg_rule *rule)
{
    tg_syms sizes = tg_rule_syms(rule, "size"), strides = tg_rule_syms(rule, "stride");
    if (sizes.count != strides.count)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "there are %zu sizes, but %zu strides",
                   sizes.count, strides.count);
    tg_sym offset = optional_sym(rule, "storage_offset");
    tg_rule_result_sized(rule, sizes.items, sizes.count)->view =
        (tg_view){.kind = TG_VIEW_STRIDED,
                  .start = offset ? offset : tg_sym_int(rule->ctx, 0),
                  .strides = strides.items};
}

/* Writing back. Each operator takes the arguments of its view. */

static const tg_shape *written_view(tg_lower *lower, void (*infer_view)(tg_rule *))
{
    tg_rule rule = *lower->rule;
    rule.results.count = rule.results.capacity = 0;
    infer_view(&rule);
    return rule.results.items;
}

static void scatter_into(tg_lower *lower, const tg_shape *view)
{
    tg_onnx_return(lower, tg_onnx_write_view(lower, view, tg_rule_arg(lower->rule, "src")));
}

static void onnx_diagonal_scatter(tg_lower *lower)
{
    scatter_into(lower, written_view(lower, infer_diagonal));
}

static void onnx_strided_scatter(tg_lower *lower)
{
    scatter_into(lower, written_view(lower, infer_as_strided));
}

static tg_value *read_source(tg_lower *lower)
{
    return tg_onnx_input_as(lower, "src", tg_rule_first_type(lower->rule)->dtype);
}

static tg_value *size_along(tg_lower *lower, tg_value *x, int axis)
{
    return TG_ONNX_WITH(lower, "Shape", TG_ATTRS(TG_INT("start", axis), TG_INT("end", axis + 1)),
                        x);
}

/* Joins `self[:start]`, `source` and `self[end:]`: plain copies, with no index. A NULL bound leaves
 * its part out. Where `end` may lie before `start`, the last part follows on from the others. */
static void join_around(tg_lower *lower, int axis, tg_value *source, tg_sym start, tg_sym end,
                        bool may_cross)
{
    tg_value *x = tg_onnx_input(lower, "self"), *parts[3];
    size_t count = 0;
    if (start)
        parts[count++] = tg_onnx_slice(lower, x, axis, tg_sym_int(lower->ctx, 0), start);
    parts[count++] = source;
    if (start && end && may_cross) {
        tg_value *taken = TG_ONNX(lower, "Add", size_along(lower, parts[0], axis),
                                  size_along(lower, source, axis));
        parts[count++] = TG_ONNX(lower, "Slice", x, taken, TG_ONNX_INTS(lower, INT64_MAX),
                                 TG_ONNX_INTS(lower, axis));
    } else if (end) {
        parts[count++] = tg_onnx_slice_by(lower, x, axis, end, NULL, NULL);
    }
    tg_onnx_return(lower, tg_onnx_concat(lower, axis, (tg_onnx_values){parts, count}));
}

static void onnx_slice_scatter(tg_lower *lower)
{
    const tg_shape *shape = written_view(lower, infer_slice);
    int axis = shape->view.axis;
    tg_sym size = tg_rule_first_type(lower->rule)->sizes[axis], length = shape->sizes[axis];
    if (length == size || tg_sym_is(length, 0)) {
        tg_onnx_return(lower, length == size ? read_source(lower) : tg_onnx_input(lower, "self"));
        return;
    }
    if (!tg_sym_is(shape->view.step, 1)) {
        scatter_into(lower, shape);
        return;
    }
    tg_sym start = optional_sym(lower->rule, "start"), end = optional_sym(lower->rule, "end");
    if (tg_sym_is(shape->view.start, 0))
        start = NULL;
    if (end && (end == size || end->range.low > TG_NO_BOUND ||
                tg_sym_add(lower->ctx, shape->view.start, length) == size))
        end = NULL;
    bool is_ordered = start && end && start->range.high <= end->range.low &&
                      (start->range.low >= 0 || end->range.high < 0);
    join_around(lower, axis, read_source(lower), start, end, !is_ordered && length->range.low < 1);
}

/* An index that varies is scattered to, which counts from the end and checks it by itself. */
static void onnx_select_scatter(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_shape *shape = written_view(lower, infer_select);
    int axis = shape->view.axis;
    tg_sym index = tg_rule_sym(lower->rule, "index"), one = tg_sym_int(ctx, 1);
    tg_value *x = tg_onnx_input(lower, "self"), *source = read_source(lower);
    if (axis == 0) {
        tg_onnx_return(lower,
                       TG_ONNX(lower, "ScatterND", x, tg_onnx_sizes(lower, &index, 1), source));
        return;
    }
    source = tg_onnx_unsqueeze(lower, source, axis);
    tg_type type = tg_onnx_type(lower, tg_rule_first_type(lower->rule));
    if (tg_sym_is_constant(index)) {
        bool is_last = tg_sym_add(ctx, shape->view.start, one) == type.sizes[axis];
        join_around(lower, axis, source, tg_sym_is(shape->view.start, 0) ? NULL : index,
                    is_last ? NULL : tg_sym_add(ctx, index, one), false);
        return;
    }
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, type.sizes, type.rank);
    sizes[axis] = one;
    tg_value *places = tg_onnx_full(lower, TG_I64, index, sizes, (size_t)type.rank);
    tg_onnx_return(lower, tg_onnx_scatter(lower, x, axis, places, source, NULL));
}

static const tg_op_row rows[] = {
    {"aten::select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)", infer_select,
     onnx_select, TG_OP_COMPLEX, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt "
     "step=1) -> Tensor(a)",
     infer_slice, onnx_slice, TG_OP_COMPLEX, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)",
     infer_narrow, tg_onnx_views, TG_OP_COMPLEX, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},

    {"aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
     infer_diagonal, tg_onnx_views, TG_OP_COMPLEX, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)",
     infer_diagonal, tg_onnx_views, TG_OP_COMPLEX},
    {"aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)", infer_unfold,
     tg_onnx_views, TG_OP_COMPLEX},
    {"aten::as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? "
     "storage_offset=None) -> Tensor(a)",
     infer_as_strided, tg_onnx_views, TG_OP_COMPLEX,
     .traits = TG_TRAIT_ADDRESSES_STORAGE | TG_TRAIT_NEEDS_PACKED},

    {"aten::select_copy.int(Tensor self, int dim, SymInt index) -> Tensor", infer_select,
     onnx_select, TG_OP_COMPLEX},
    {"aten::slice_copy.Tensor(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt "
     "step=1) -> Tensor",
     infer_slice, onnx_slice, TG_OP_COMPLEX},
    {"aten::narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor", infer_narrow,
     tg_onnx_views, TG_OP_COMPLEX},
    {"aten::diagonal_copy(Tensor self, int offset=0, int dim1=0, int dim2=1) -> Tensor",
     infer_diagonal, tg_onnx_views, TG_OP_COMPLEX},
    {"aten::unfold_copy(Tensor self, int dimension, int size, int step) -> Tensor", infer_unfold,
     tg_onnx_views, TG_OP_COMPLEX},
    {"aten::as_strided_copy(Tensor self, SymInt[] size, SymInt[] stride, SymInt? "
     "storage_offset=None) -> Tensor",
     infer_as_strided, tg_onnx_views, TG_OP_COMPLEX,
     .traits = TG_TRAIT_ADDRESSES_STORAGE | TG_TRAIT_NEEDS_PACKED},

    {"aten::select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor",
     tg_infer_like_first, onnx_select_scatter, TG_OP_COMPLEX, .traits = TG_TRAIT_CHANGES_PART},
    {"aten::slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? "
     "end=None, SymInt step=1) -> Tensor",
     tg_infer_like_first, onnx_slice_scatter, TG_OP_COMPLEX, .traits = TG_TRAIT_CHANGES_PART},
    {"aten::diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> "
     "Tensor",
     tg_infer_like_first, onnx_diagonal_scatter, TG_OP_COMPLEX},
    {"aten::as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? "
     "storage_offset=None) -> Tensor",
     tg_infer_like_first, onnx_strided_scatter, TG_OP_COMPLEX,
     .traits = TG_TRAIT_ADDRESSES_STORAGE | TG_TRAIT_NEEDS_PACKED},
};

TG_FAMILY(slices, "Slices and their inverses", rows);
