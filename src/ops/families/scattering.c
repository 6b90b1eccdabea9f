/* Operators that write, or reduce, into the places that an index or a mask picks. */
#include "ops/onnx.h"

typedef enum reduction { OVERWRITE, SUM, PRODUCT, LARGEST, SMALLEST, MEAN } reduction;

/* `source` goes into `target` along `axis`; `index` has the sizes of `source`. */
typedef struct scattering {
    tg_value *target, *index, *source;
    int axis;
    reduction how;
    bool ignores_target; /* where something is scattered to, that is */
} scattering;

static reduction read_reduction(tg_lower *lower)
{
    static const struct {
        const char *name;
        reduction how;
    } names[] = {{"sum", SUM},      {"add", SUM},       {"prod", PRODUCT}, {"multiply", PRODUCT},
                 {"amax", LARGEST}, {"amin", SMALLEST}, {"mean", MEAN}};
    const char *name = tg_rule_string(lower->rule, "reduce");
    if (!name)
        return (reduction)lower->row->variant;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (tg_equal(name, names[i].name))
            return names[i].how;
    tg_onnx_decline(lower, "an unknown reduction");
}

static tg_value *filled_like(tg_lower *lower, tg_value *x, tg_dtype dtype, double fill)
{
    return tg_onnx_filled(lower, dtype, fill, TG_ONNX(lower, "Shape", x));
}

static tg_value *scatter_into(tg_lower *lower, const scattering *s, tg_value *target,
                              tg_value *source, reduction how)
{
    static const char *const names[] = {
        [SUM] = "add", [PRODUCT] = "mul", [LARGEST] = "max", [SMALLEST] = "min", [MEAN] = "add"};
    return tg_onnx_scatter(lower, target, s->axis, s->index, source, names[how]);
}

static tg_value *divide_by_counts(tg_lower *lower, const scattering *s, tg_value *sums)
{
    tg_dtype dtype = sums->type.dtype;
    tg_value *counts = filled_like(lower, s->target, TG_I64, s->ignores_target ? 0 : 1);
    counts = scatter_into(lower, s, counts, filled_like(lower, s->index, TG_I64, 1), SUM);
    if (s->ignores_target)
        counts = TG_ONNX(lower, "Max", counts, tg_onnx_scalar(lower, TG_I64, 1));
    counts = tg_onnx_cast(lower, counts, dtype);
    if (!tg_dtype_is_float(dtype)) /* PyTorch rounds down, and Div toward zero */
        sums = TG_ONNX(lower, "Sub", sums, TG_ONNX(lower, "Mod", sums, counts));
    return TG_ONNX(lower, "Div", sums, counts);
}

/* `x` where it is NaN, and 0 elsewhere. */
static tg_value *only_nans(tg_lower *lower, tg_value *x)
{
    return TG_ONNX(lower, "Where", TG_ONNX(lower, "IsNaN", x), x,
                   tg_onnx_scalar(lower, x->type.dtype, 0));
}

static tg_value *scatter_reduced(tg_lower *lower, const scattering *s)
{
    tg_dtype dtype = s->target->type.dtype;
    bool compares = s->how == LARGEST || s->how == SMALLEST;
    tg_value *target = s->target;
    if (s->ignores_target) {
        /* Any of the candidates will do to start a comparison. */
        tg_value *start =
            compares ? s->source : filled_like(lower, s->index, dtype, s->how == PRODUCT);
        target = scatter_into(lower, s, target, start, OVERWRITE);
    }
    tg_value *result = scatter_into(lower, s, target, s->source, s->how);
    if (s->how == MEAN)
        return divide_by_counts(lower, s, result);
    if (!compares || !tg_dtype_is_float(dtype))
        return result;
    /* A NaN wins every comparison in PyTorch, and ONNX does not say so. */
    tg_value *nans =
        scatter_into(lower, s, only_nans(lower, target), only_nans(lower, s->source), SUM);
    return TG_ONNX(lower, "Add", result, nans);
}

static scattering start_scattering(tg_lower *lower, const tg_operand *self)
{
    tg_rule *rule = lower->rule;
    return (scattering){
        .target = self->value,
        .axis = tg_rule_axis(rule, "dim", self->type.rank),
        .how = read_reduction(lower),
        .ignores_target = tg_rule_has(rule, "include_self") && !tg_rule_flag(rule, "include_self"),
    };
}

/* `src` may be larger than the index, and the rest of it is then ignored. */
static tg_value *scatter_source(tg_lower *lower, tg_dtype dtype, const tg_type *index)
{
    if (!tg_rule_has(lower->rule, "src")) {
        tg_type spread = tg_tensor_type(dtype, index->rank, index->sizes);
        spread = tg_onnx_type(lower, &spread);
        return tg_onnx_expand(lower, tg_onnx_input_as(lower, "value", dtype), spread.sizes,
                              (size_t)spread.rank);
    }
    tg_operand source = tg_onnx_with_axis(lower, "src", dtype);
    for (int i = 0; i < index->rank && i < source.type.rank; i++)
        if (source.type.sizes[i] != index->sizes[i])
            source.value =
                tg_onnx_slice(lower, source.value, i, tg_sym_int(lower->ctx, 0), index->sizes[i]);
    return source.value;
}

static void onnx_scatter(tg_lower *lower)
{
    tg_operand self = tg_onnx_with_axis(lower, "self", TG_DTYPE_UNKNOWN);
    tg_operand index = tg_onnx_with_axis(lower, "index", TG_DTYPE_UNKNOWN);
    if (tg_rule_has_empty_index(lower->rule)) {
        tg_onnx_set_from_axis(lower, 0, self.value);
        return;
    }
    scattering s = start_scattering(lower, &self);
    if (tg_dtype_is_complex(self.type.dtype) && s.how != OVERWRITE && s.how != SUM)
        tg_onnx_decline(lower, "this reduction of complex numbers");
    s.index = tg_onnx_element_index(lower);
    s.source = scatter_source(lower, self.type.dtype, &index.type);
    tg_onnx_set_from_axis(lower, 0, scatter_reduced(lower, &s));
}

/* index_add and its kin, whose index is a vector that picks whole slices. */
static void onnx_scatter_slices(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    tg_operand self = tg_onnx_with_axis(lower, "self", TG_DTYPE_UNKNOWN);
    tg_operand index = tg_onnx_with_axis(lower, "index", TG_I64);
    scattering s = start_scattering(lower, &self);
    tg_dtype dtype = self.type.dtype;
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, self.type.sizes, self.type.rank);
    sizes[s.axis] = index.type.sizes[0];
    tg_type slices = tg_tensor_type(dtype, self.type.rank, sizes);
    s.source = tg_rule_has(rule, "source")
                   ? tg_onnx_with_axis(lower, "source", dtype).value
                   : tg_onnx_expand(lower, tg_onnx_input_as(lower, "value", dtype), sizes,
                                    (size_t)slices.rank);
    if (tg_rule_has(rule, "alpha") && !tg_sym_is(tg_rule_sym(rule, "alpha"), 1))
        s.source = TG_ONNX(lower, "Mul", s.source, tg_onnx_input_as(lower, "alpha", dtype));
    s.index = tg_onnx_spread_index(lower, index.value, s.axis, &slices);
    tg_onnx_set_from_axis(lower, 0,
                          s.how == OVERWRITE ? tg_onnx_put_slices(lower, self.value, s.axis,
                                                                  index.value, s.source, &slices)
                                             : scatter_reduced(lower, &s));
}

static void return_unflattened(tg_lower *lower, tg_value *flat)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_onnx_return(lower, tg_onnx_reshape(lower, flat, result->sizes, (size_t)result->rank));
}

static void onnx_put(tg_lower *lower)
{
    const char *how = tg_rule_flag(lower->rule, "accumulate") ? "add" : NULL;
    return_unflattened(lower, tg_onnx_scatter(lower, tg_onnx_flat_input(lower, "self"), 0,
                                              tg_onnx_flat_input(lower, "index"),
                                              tg_onnx_flat_input(lower, "source"), how));
}

static void infer_masked_scatter(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result_like(rule, tg_rule_first_type(rule));
    tg_rule_broadcast(rule, shape, tg_rule_type(rule, "mask"));
}

static void onnx_masked_scatter(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    size_t rank = (size_t)result->rank;
    tg_value *x = tg_onnx_expand(lower, tg_onnx_input(lower, "self"), result->sizes, rank);
    tg_value *mask =
        tg_onnx_expand(lower, tg_onnx_input_as(lower, "mask", TG_BOOL), result->sizes, rank);
    tg_value *places = tg_onnx_squeeze(
        lower, TG_ONNX(lower, "NonZero", tg_onnx_flat(lower, mask, result->rank)), 0);
    tg_value *source = TG_ONNX(lower, "Slice", tg_onnx_flat_input(lower, "source"),
                               TG_ONNX_INTS(lower, 0), TG_ONNX(lower, "Shape", places));
    return_unflattened(lower, tg_onnx_scatter(lower, tg_onnx_flat(lower, x, result->rank), 0,
                                              places, source, NULL));
}

/* Bags of embeddings. */

enum { BAG_SUM, BAG_MEAN, BAG_MAX };

/* The other three results serve the backward pass, and their sizes depend on the kernel. */
static void infer_embedding_bag(tg_rule *rule)
{
    tg_sym closing = tg_sym_int(rule->ctx, tg_rule_flag(rule, "include_last_offset"));
    tg_sym bags =
        tg_sym_sub(rule->ctx, tg_type_numel(rule->ctx, tg_rule_type(rule, "offsets")), closing);
    tg_rule_result_spliced(rule, tg_rule_type(rule, "weight"), 0, 1, &bags, 1);
    tg_rule_result(rule, 1);
    tg_rule_result(rule, 1);
    tg_rule_result(rule, tg_rule_int(rule, "mode") == BAG_MAX ? 2 : 1);
}

/* The bag of each index. One that is padding, or past the last offset, gets bag number `count`. */
static tg_value *bag_numbers(tg_lower *lower, tg_value *indices, tg_sym count)
{
    tg_context *ctx = lower->ctx;
    tg_rule *rule = lower->rule;
    tg_value *offsets = tg_onnx_input_as(lower, "offsets", TG_I64);
    offsets = tg_onnx_slice_by(lower, offsets, 0, tg_sym_int(ctx, 1), NULL, NULL);
    tg_value *bags = tg_onnx_count_up(lower, offsets, TG_ONNX(lower, "Shape", indices));
    if (!tg_rule_has(rule, "padding_idx"))
        return bags;
    tg_sym padding = tg_rule_sym(rule, "padding_idx");
    /* Where the argument is not optional, -1 stands for none. */
    bool is_optional =
        lower->node->op->params[tg_op_param(lower->node->op, "padding_idx")].is_optional;
    if (tg_rule_pin(rule, padding) < 0) {
        if (!is_optional)
            return bags;
        padding = tg_sym_add(ctx, padding, tg_rule_type(rule, "weight")->sizes[0]);
    }
    tg_value *is_padding = TG_ONNX(lower, "Equal", indices, tg_onnx_number(lower, padding, TG_I64));
    return TG_ONNX(lower, "Where", is_padding, tg_onnx_number(lower, count, TG_I64), bags);
}

static void onnx_embedding_bag(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *result = tg_onnx_result_type(lower, 0),
                  *given = tg_rule_type(lower->rule, "indices");
    if (tg_onnx_is_needed(lower, 1) || tg_onnx_is_needed(lower, 2) || tg_onnx_is_needed(lower, 3))
        tg_onnx_decline(lower, "the results that serve the backward pass");
    if (given->rank != 1 || result->rank != 2)
        tg_onnx_decline(lower, "indices that are not a vector");
    tg_value *indices = tg_onnx_input_as(lower, "indices", TG_I64);
    tg_value *rows = tg_onnx_gather(lower, tg_onnx_input(lower, "weight"), 0, indices);
    tg_value *scales = tg_onnx_input(lower, "per_sample_weights");
    tg_sym count = result->sizes[0], zero = tg_sym_int(ctx, 0);
    tg_sym row_sizes[] = {given->sizes[0], result->sizes[1]};
    tg_sym bag_sizes[] = {tg_sym_add(ctx, count, tg_sym_int(ctx, 1)), result->sizes[1]};
    tg_type row_type = tg_tensor_type(result->dtype, 2, row_sizes);
    int64_t mode = tg_rule_int(lower->rule, "mode");
    scattering s = {
        .target = tg_onnx_full(lower, result->dtype, zero, bag_sizes, 2),
        .index = tg_onnx_spread_index(lower, bag_numbers(lower, indices, count), 0, &row_type),
        .source = scales ? TG_ONNX(lower, "Mul", rows, tg_onnx_column(lower, scales, 1)) : rows,
        .how = mode == BAG_MAX    ? LARGEST
               : mode == BAG_MEAN ? MEAN
                                  : SUM,
        .ignores_target = mode != BAG_SUM,
    };
    tg_onnx_return(lower,
                   tg_onnx_slice(lower, scatter_reduced(lower, &s), 0, zero, tg_sym_int(ctx, -1)));
}

/* Counting. */

static void onnx_bincount(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_sym least = tg_rule_sym(lower->rule, "minlength");
    tg_value *bins = tg_onnx_input_as(lower, "self", TG_I64);
    tg_value *ends = TG_ONNX(lower, "Add", bins, tg_onnx_scalar(lower, TG_I64, 1));
    ends = tg_onnx_concat(lower, 0, TG_VALUES(ends, tg_onnx_sizes(lower, &least, 1)));
    tg_value *length = tg_onnx_reduce(lower, "ReduceMax", ends, (int64_t[]){0}, 1, true);
    tg_value *weights = tg_onnx_input_as(lower, "weights", dtype);
    tg_onnx_return(lower,
                   tg_onnx_scatter(lower, tg_onnx_filled(lower, dtype, 0, length), 0, bins,
                                   weights ? weights : filled_like(lower, bins, dtype, 1), "add"));
}

static void infer_histc(tg_rule *rule)
{
    tg_rule_result(rule, 1)->sizes[0] = tg_rule_sym(rule, "bins");
}

/* Equal bounds mean those of the data, and one more each way if these are equal too. */
static void histogram_bounds(tg_lower *lower, tg_value *x, tg_value **low, tg_value **high)
{
    tg_dtype dtype = x->type.dtype;
    *low = tg_onnx_input_as(lower, "min", dtype);
    *high = tg_onnx_input_as(lower, "max", dtype);
    if (!tg_rule_decide(lower->rule, tg_sym_eq(lower->ctx, tg_rule_sym(lower->rule, "min"),
                                               tg_rule_sym(lower->rule, "max"))))
        return;
    *low = tg_onnx_reduce(lower, "ReduceMin", x, (int64_t[]){0}, 1, false);
    *high = tg_onnx_reduce(lower, "ReduceMax", x, (int64_t[]){0}, 1, false);
    tg_value *margin = tg_onnx_cast(lower, TG_ONNX(lower, "Equal", *low, *high), dtype);
    *low = TG_ONNX(lower, "Sub", *low, margin);
    *high = TG_ONNX(lower, "Add", *high, margin);
}

static void onnx_histc(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    tg_sym bins = tg_rule_sym(lower->rule, "bins"), zero = tg_sym_int(ctx, 0);
    tg_value *x = tg_onnx_flat_input(lower, "self"), *low, *high;
    if (!tg_dtype_is_float(x->type.dtype))
        x = tg_onnx_cast(lower, x, TG_F64);
    histogram_bounds(lower, x, &low, &high);
    tg_value *is_within = TG_ONNX(lower, "And", TG_ONNX(lower, "GreaterOrEqual", x, low),
                                  TG_ONNX(lower, "LessOrEqual", x, high));
    tg_value *place = TG_ONNX(lower, "Mul", TG_ONNX(lower, "Sub", x, low),
                              tg_onnx_number(lower, bins, x->type.dtype));
    place = TG_ONNX(lower, "Div", place, TG_ONNX(lower, "Sub", high, low));
    place = TG_ONNX(lower, "Clip", tg_onnx_cast(lower, place, TG_I64),
                    tg_onnx_number(lower, zero, TG_I64),
                    tg_onnx_number(lower, tg_sym_sub(ctx, bins, tg_sym_int(ctx, 1)), TG_I64));
    tg_onnx_return(lower, tg_onnx_scatter(lower, tg_onnx_full(lower, TG_I64, zero, &bins, 1), 0,
                                          place, tg_onnx_cast(lower, is_within, TG_I64), "add"));
}

static const tg_op_row rows[] = {
    {"aten::scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX},
    {"aten::scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX},
    {"aten::scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> "
     "Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX},
    {"aten::scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) "
     "-> Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX},
    {"aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX, .variant = SUM},
    {"aten::scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool "
     "include_self=True) -> Tensor",
     tg_infer_like_first, onnx_scatter, TG_OP_COMPLEX},
    {"aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor",
     tg_infer_like_first, onnx_scatter_slices},
    {"aten::index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
     tg_infer_like_first, onnx_scatter_slices},
    {"aten::index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor",
     tg_infer_like_first, onnx_scatter_slices},
    {"aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> "
     "Tensor",
     tg_infer_like_first, onnx_scatter_slices, .variant = SUM},
    {"aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool "
     "include_self=True) -> Tensor",
     tg_infer_like_first, onnx_scatter_slices},
    {"aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
     tg_infer_like_first, onnx_put},
    {"aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor",
     infer_masked_scatter, onnx_masked_scatter},
    {"aten::embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)",
     infer_embedding_bag, onnx_embedding_bag},
    {"aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, bool "
     "include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)",
     infer_embedding_bag, onnx_embedding_bag},
    {"aten::_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     infer_embedding_bag, onnx_embedding_bag},
    {"aten::_embedding_bag_forward_only(Tensor weight, Tensor indices, Tensor offsets, bool "
     "scale_grad_by_freq=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
     "bool include_last_offset=False, int padding_idx=-1) -> (Tensor, Tensor, Tensor, Tensor)",
     infer_embedding_bag, onnx_embedding_bag},
    {"aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor",
     tg_infer_vector_from_data, onnx_bincount, TG_OP_DATA_SIZED},
    {"aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor", infer_histc,
     onnx_histc},
};

TG_FAMILY(scattering, "Scattering and counting", rows);
