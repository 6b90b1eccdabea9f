/* Connectionist temporal classification. A sequence of S labels has 2 * S + 1 states: the labels,
 * with blanks between and around them. A Loop carries the log-probability of each state. */
#include "ops/formula.h"
#include "ops/onnx.h"

static void infer_ctc_loss(tg_rule *rule)
{
    const tg_type *log_probs = tg_rule_type(rule, "log_probs");
    if (log_probs->rank != 2 && log_probs->rank != 3)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "log_probs has rank %d, but must have rank 2 or 3", log_probs->rank);
    bool has_batch = log_probs->rank == 3 && tg_rule_int(rule, "reduction") == 0;
    tg_rule_result_sized(rule, log_probs->sizes + 1, has_batch);
}

/* i64[batch, 1], from a tensor or a list. */
static tg_value *lengths(tg_lower *lower, const char *name)
{
    tg_value *given;
    if (tg_rule_arg(lower->rule, name)->kind == TG_ARG_VALUE) {
        given = tg_onnx_input_as(lower, name, TG_I64);
    } else {
        tg_syms list = tg_rule_syms(lower->rule, name);
        given = tg_onnx_sizes(lower, list.items, list.count);
    }
    return TG_ONNX(lower, "Reshape", given, TG_ONNX_INTS(lower, -1, 1));
}

/* i64[batch, 1]: where each sequence begins among the targets, which are rows or end to end. */
static tg_value *first_labels(tg_lower *lower, tg_value *label_counts)
{
    const tg_type *targets = tg_rule_type(lower->rule, "targets");
    if (targets->rank == 2)
        return tg_onnx_column(
            lower,
            tg_onnx_steps(lower, tg_sym_int(lower->ctx, 0), targets->sizes[1], targets->sizes[0]),
            1);
    return TG_ONNX_WITH(lower, "CumSum", TG_ATTRS(TG_INT("exclusive", 1)), label_counts,
                        tg_onnx_scalar(lower, TG_I64, 0));
}

/* For each state, the element of `x` that belongs `back` states earlier, or to the first. */
static tg_value *earlier(tg_lower *lower, tg_value *x, tg_value *states, int back)
{
    tg_value *places = TG_FORMULA(lower, TG_I64, "s, back -> Max(s - back, 0)", states,
                                  tg_onnx_scalar(lower, TG_I64, back));
    return tg_onnx_gather(lower, x, 1, places);
}

typedef struct lattice {
    tg_value *states;   /* i64[states]: 0, 1, ... */
    tg_value *classes;  /* i64[batch, states] */
    tg_value *may_skip; /* bool[batch, states]: whether the blank before it is optional */
} lattice;

static lattice lattice_of(tg_lower *lower, tg_value *label_counts)
{
    tg_value *zero = tg_onnx_scalar(lower, TG_I64, 0), *one = tg_onnx_scalar(lower, TG_I64, 1);
    tg_value *most = tg_onnx_reduce(lower, "ReduceMax", label_counts, (int64_t[]){0, 1}, 2, false);
    tg_value *states =
        TG_ONNX(lower, "Range", zero, TG_FORMULA(lower, TG_I64, "n -> 2 * n + 1", most), one);
    tg_value *is_label =
        TG_FORMULA(lower, TG_I64, "s, n -> s % 2 == 1 && s < 2 * n", states, label_counts);

    tg_value *labels = tg_onnx_cast(lower, tg_onnx_flat_input(lower, "targets"), TG_I64);
    tg_value *blank = TG_ONNX_SIZES(lower, tg_rule_sym(lower->rule, "blank"));
    tg_value *places = TG_FORMULA(lower, TG_I64, "is, first, s -> is ? first + s / 2 : -1",
                                  is_label, first_labels(lower, label_counts), states);
    tg_value *classes =
        tg_onnx_gather(lower, tg_onnx_concat(lower, 0, TG_VALUES(labels, blank)), 0, places);
    return (lattice){states, classes,
                     TG_FORMULA(lower, TG_I64, "s, c, before -> s > 1 && c != before", states,
                                classes, earlier(lower, classes, states, 2))};
}

/* [batch, states]: the log-probability of ending in each state. */
static tg_value *walk(tg_lower *lower, const lattice *paths, tg_dtype dtype)
{
    const tg_type *type = tg_rule_type(lower->rule, "log_probs");
    tg_value *log_probs = tg_onnx_input_as(lower, "log_probs", dtype);
    if (type->rank == 2)
        log_probs = tg_onnx_unsqueeze(lower, log_probs, 1);
    tg_value *frame_counts = lengths(lower, "input_lengths");
    tg_value *start = TG_FORMULA(lower, dtype, "s -> s == 0 ? 0 : -inf", paths->states);
    start = TG_ONNX(lower, "Expand", start, TG_ONNX(lower, "Shape", paths->classes));

    tg_onnx_open_body(lower);
    tg_value *time = tg_onnx_body_input(lower, TG_I64, 0);
    tg_value *goes_on = tg_onnx_body_input(lower, TG_BOOL, 0);
    tg_value *now = tg_onnx_body_input(lower, dtype, 2);
    tg_value *frame = tg_onnx_gather(lower, log_probs, 0, time);
    tg_value *next =
        TG_FORMULA(lower, dtype,
                   "s, may_skip, is_running, emitted, now, one_back, two_back -> "
                   "moved = logaddexp(s > 0 ? one_back : -inf, may_skip ? two_back : -inf); "
                   "is_running ? logaddexp(now, moved) + emitted : now",
                   paths->states, paths->may_skip, TG_ONNX(lower, "Less", time, frame_counts),
                   tg_onnx_pick(lower, frame, 1, paths->classes), now,
                   earlier(lower, now, paths->states, 1), earlier(lower, now, paths->states, 2));
    tg_region *body = tg_onnx_close_body(lower, TG_VALUES(goes_on, next));
    return TG_ONNX_WITH(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                        tg_onnx_number(lower, type->sizes[0], TG_I64), NULL, start);
}

static void onnx_ctc_loss(tg_lower *lower)
{
    tg_dtype dtype = tg_working_type(lower, TG_OF_FIRST | TG_WIDE);
    tg_value *label_counts = lengths(lower, "target_lengths");
    lattice paths = lattice_of(lower, label_counts);
    tg_value *ends = walk(lower, &paths, dtype);
    tg_value *last = TG_FORMULA(lower, TG_I64, "n -> 2 * n", label_counts);
    tg_value *losses = TG_FORMULA(
        lower, dtype,
        "n, in_blank, in_label -> x = -logaddexp(in_blank, n > 0 ? in_label : -inf); "
        "x = zero_infinity && x == inf ? 0 : x; reduction == 1 ? x / Max(n, 1) : x",
        label_counts, tg_onnx_pick(lower, ends, 1, last),
        tg_onnx_pick(lower, ends, 1, TG_FORMULA(lower, TG_I64, "s -> Max(s - 1, 0)", last)));
    const char *op = tg_rule_int(lower->rule, "reduction") == 1 ? "ReduceMean" : "ReduceSum";
    size_t axis_count = tg_onnx_result_type(lower, 0)->rank ? 1 : 2;
    tg_onnx_return(lower, tg_onnx_reduce(lower, op, losses, (int64_t[]){1, 0}, axis_count, false));
}

static const tg_op_row rows[] = {
    {"aten::ctc_loss.IntList(Tensor log_probs, Tensor targets, int[] input_lengths, int[] "
     "target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
     infer_ctc_loss, onnx_ctc_loss},
    {"aten::ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor "
     "target_lengths, int blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
     infer_ctc_loss, onnx_ctc_loss},
};

TG_FAMILY(ctc, "Connectionist temporal classification", rows);
