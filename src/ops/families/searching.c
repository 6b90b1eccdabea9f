/* Finding elements among others. */
#include "ops/onnx.h"

/* Up to this many candidates, each element is compared with all of them: that takes few nodes, but
 * memory for every pair. */
enum { FEW_CANDIDATES = 64 };

static bool are_few(tg_sym count)
{
    return count->range.high <= FEW_CANDIDATES;
}

static tg_value *count_along_last(tg_lower *lower, tg_value *matches, int rank)
{
    return tg_onnx_reduce(lower, "ReduceSum", tg_onnx_cast(lower, matches, TG_I64),
                          (int64_t[]){rank}, 1, false);
}

/* Whether `x` goes before `edge`. A NaN goes last, whichever it is. */
static tg_value *goes_before(tg_lower *lower, tg_value *x, tg_value *edge, bool is_right)
{
    tg_value *is_less = TG_ONNX(lower, is_right ? "Less" : "LessOrEqual", x, edge);
    if (!tg_dtype_is_float(x->type.dtype))
        return is_less;
    tg_value *is_number = TG_ONNX(lower, "Equal", x, x);
    return TG_ONNX(lower, "Or", is_less,
                   TG_ONNX(lower, "And", TG_ONNX(lower, "IsNaN", edge), is_number));
}

/* Where each of `x` goes among the sorted `edges`: a vector, or a row for each row of `x`.
 * In each round the answer is from `low` to `low + span`, and all elements have one span. */
static tg_value *bisect(tg_lower *lower, tg_operand x, tg_operand edges, bool is_right)
{
    tg_sym none = tg_sym_int(lower->ctx, 0), count = edges.type.sizes[edges.type.rank - 1];
    tg_value *zero = tg_onnx_scalar(lower, TG_I64, 0), *one = tg_onnx_scalar(lower, TG_I64, 1);
    tg_value *all = tg_onnx_number(lower, count, TG_I64);
    tg_value *start = tg_onnx_full(lower, TG_I64, none, x.type.sizes, (size_t)x.type.rank);

    tg_onnx_open_body(lower);
    tg_onnx_body_input(lower, TG_I64, 0);
    tg_onnx_body_input(lower, TG_BOOL, 0);
    tg_value *low = tg_onnx_body_input(lower, TG_I64, x.type.rank);
    tg_value *span = tg_onnx_body_input(lower, TG_I64, 0);
    tg_value *half = TG_ONNX(lower, "Div", span, tg_onnx_scalar(lower, TG_I64, 2));
    tg_value *high = TG_ONNX(lower, "Add", low, TG_ONNX(lower, "Sub", span, half));
    tg_value *probe = TG_ONNX(lower, "Sub", high, one);
    tg_value *edge = edges.type.rank == 1
                         ? tg_onnx_gather(lower, edges.value, 0, probe)
                         : tg_onnx_pick(lower, edges.value, edges.type.rank - 1, probe);
    low = TG_ONNX(lower, "Where", goes_before(lower, x.value, edge, is_right), low, high);
    tg_value *goes_on = TG_ONNX(lower, "Greater", half, zero);
    tg_region *body = tg_onnx_close_body(lower, TG_VALUES(goes_on, low, half));

    tg_value *results[2], *has_any = TG_ONNX(lower, "Greater", all, zero);
    tg_onnx_node_with_outputs(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                              TG_VALUES(NULL, has_any, start, all), (tg_dtype[]){TG_I64, TG_I64},
                              results, 2);
    return results[0];
}

static void infer_like_self(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "self"));
}

static void onnx_search(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    const char *name = tg_rule_has(rule, "boundaries") ? "boundaries" : "sorted_sequence";
    const tg_arg *operands[] = {tg_rule_arg(rule, "self"), tg_rule_arg(rule, name)};
    tg_dtype dtype = tg_result_type(operands, 2);
    tg_operand x = {tg_onnx_input_as(lower, "self", dtype), *tg_rule_type(rule, "self")};
    tg_operand edges = tg_onnx_with_axis(lower, name, dtype);
    int rank = x.type.rank, last = edges.type.rank - 1;
    bool is_right = tg_rule_flag(rule, "right") || tg_equal(tg_rule_string(rule, "side"), "right");
    if (!are_few(edges.type.sizes[last])) {
        if (tg_rule_has(rule, "sorter"))
            edges.value = tg_onnx_pick(lower, edges.value, last, tg_onnx_input(lower, "sorter"));
        tg_onnx_return(lower, bisect(lower, x, edges, is_right));
        return;
    }
    /* A count does not depend on the order, so `sorter` is of no use. */
    tg_value *rows = last > 0 ? tg_onnx_unsqueeze(lower, edges.value, last) : edges.value;
    tg_value *stops = goes_before(lower, tg_onnx_unsqueeze(lower, x.value, rank), rows, is_right);
    tg_onnx_return(lower, count_along_last(lower, TG_ONNX(lower, "Not", stops), rank));
}

/* How many of the vector `candidates` each of `x` equals. */
static tg_value *count_equal(tg_lower *lower, tg_operand x, tg_value *candidates, tg_sym count)
{
    if (are_few(count)) {
        tg_value *column = tg_onnx_unsqueeze(lower, x.value, x.type.rank);
        return count_along_last(lower, TG_ONNX(lower, "Equal", column, candidates), x.type.rank);
    }
    tg_value *places;
    tg_operand edges = {tg_onnx_top(lower, candidates, 0, count, false, &places),
                        tg_tensor_type(candidates->type.dtype, 1, &count)};
    return TG_ONNX(lower, "Sub", bisect(lower, x, edges, true), bisect(lower, x, edges, false));
}

static void onnx_isin(tg_lower *lower)
{
    const tg_arg *operands[] = {&lower->node->args[0], &lower->node->args[1]};
    tg_dtype dtype = tg_result_type(operands, 2);
    tg_operand x = {tg_onnx_arg(lower, operands[0], dtype), *tg_rule_first_type(lower->rule)};
    tg_value *candidates = tg_onnx_cast(lower, tg_onnx_flat_input(lower, operands[1]->name), dtype);
    tg_sym count = tg_type_numel(lower->ctx, tg_rule_type_of(lower->rule, operands[1]));
    tg_value *equal = count_equal(lower, x, candidates, count);
    const char *test = tg_rule_flag(lower->rule, "invert") ? "Equal" : "Greater";
    tg_onnx_return(lower, TG_ONNX(lower, test, equal, tg_onnx_scalar(lower, TG_I64, 0)));
}

static const tg_op_row rows[] = {
    {"aten::searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool "
     "right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     infer_like_self, onnx_search},
    {"aten::searchsorted.Scalar(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, bool "
     "right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     infer_like_self, onnx_search},
    {"aten::bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool "
     "right=False) -> Tensor",
     infer_like_self, onnx_search},
    {"aten::bucketize.Scalar(Scalar self, Tensor boundaries, *, bool out_int32=False, bool "
     "right=False) -> Tensor",
     infer_like_self, onnx_search},
    {"aten::isin.Tensor_Tensor(Tensor elements, Tensor test_elements, *, bool assume_unique=False, "
     "bool invert=False) -> Tensor",
     tg_infer_like_first, onnx_isin},
    {"aten::isin.Tensor_Scalar(Tensor elements, Scalar test_element, *, bool assume_unique=False, "
     "bool invert=False) -> Tensor",
     tg_infer_like_first, onnx_isin},
    {"aten::isin.Scalar_Tensor(Scalar element, Tensor test_elements, *, bool assume_unique=False, "
     "bool invert=False) -> Tensor",
     tg_infer_like_first, onnx_isin},
};

TG_FAMILY(searching, "Searching", rows);
