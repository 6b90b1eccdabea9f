/* Guards for where Python's numbers part from the graph's: an empty axis, an error that the model
 * would catch, and an integer past 64 bits. */
#include "python/record/recorder.h"

#include <float.h>
#include <math.h>

#include "ir/limits.h"
#include "record/blocks.h"

/* `a op b` if the outcome is true, else its opposite. */
static tg_sym test_as_written(tg_context *ctx, int comparison, tg_sym a, tg_sym b, bool outcome)
{
    static const int opposites[] = {[Py_LT] = Py_GE, [Py_LE] = Py_GT, [Py_EQ] = Py_NE,
                                    [Py_NE] = Py_EQ, [Py_GT] = Py_LE, [Py_GE] = Py_LT};
    return py_sym_relation(ctx, outcome ? comparison : opposites[comparison], a, b,
                           tg_sym_as_written);
}

/* Whether each pair of numbers is equal. */
static tg_sym all_equal(py_recorder *recorder, PyObject *pairs)
{
    tg_context *ctx = recorder->context->ctx;
    tg_sym all = NULL;
    for (Py_ssize_t i = 0; i < PyList_Size(pairs); i++) {
        PyObject *pair = PyList_GetItem(pairs, i);
        tg_sym a = py_to_sym(recorder, PyTuple_GetItem(pair, 0));
        tg_sym b = py_to_sym(recorder, PyTuple_GetItem(pair, 1));
        tg_sym equal = tg_sym_as_written(ctx, TG_SYM_EQ, a, b);
        all = all ? tg_sym_as_written(ctx, TG_SYM_AND, all, equal) : equal;
    }
    return all;
}

/* `condition`, or else that none of its axes is empty; NULL if it has none. The file checks this
 * outside the block, whose own tests may be what decided the condition. */
static tg_sym only_for_empty_axes(tg_context *ctx, tg_sym condition)
{
    tg_sym none_is_empty = NULL;
    tg_sym_list symbols = tg_sym_symbols(tg_scratch(ctx), condition);
    for (size_t i = 0; i < symbols.count; i++) {
        if (symbols.items[i]->range.low != 1)
            continue;
        tg_sym own = test_as_written(ctx, Py_GT, symbols.items[i], tg_sym_int(ctx, 0), true);
        none_is_empty =
            none_is_empty ? tg_sym_as_written(ctx, TG_SYM_AND, none_is_empty, own) : own;
    }
    return none_is_empty ? tg_sym_as_written(ctx, TG_SYM_OR, condition, none_is_empty) : NULL;
}

void py_note_decided(py_recorder *recorder, int comparison, tg_sym a, tg_sym b, bool outcome)
{
    tg_context *ctx = recorder->context->ctx;
    if (!recorder->session || (a->sources | b->sources) != TG_FROM_INPUT)
        return;
    tg_sym condition = test_as_written(ctx, comparison, a, b, outcome);
    if (!tg_sym_fails_when_empty(ctx, condition, NULL, 0))
        return;
    PyObject *pairs = py_temporary(ctx, PY_ASK(recorder, on_decided));
    if (pairs != Py_None && PyList_Size(pairs) == 0)
        return;
    if (pairs != Py_None)
        condition = tg_sym_as_written(ctx, TG_SYM_OR, condition, all_equal(recorder, pairs));
    if (recorder->core->block)
        condition = only_for_empty_axes(ctx, condition);
    if (!condition)
        return;
    tg_graph *graph = recorder->graph;
    for (size_t i = 0; i < graph->decided_tests.count; i++)
        if (graph->decided_tests.items[i].condition == condition)
            return;
    TG_PUSH(graph->arena, &graph->decided_tests, (tg_decided_test){condition, py_site(recorder)});
}

/* Guards a comparison that holds in this run, and without which Python raises. */
static void require(py_recorder *recorder, int comparison, tg_sym a, tg_sym b)
{
    tg_context *ctx = recorder->context->ctx;
    tg_sym condition = py_sym_compare(ctx, comparison, a, b);
    bool is_open = !tg_sym_is_constant(condition);
    if (!is_open && (a->sources | b->sources) != TG_FROM_INPUT)
        return;
    if (!is_open &&
        !tg_sym_fails_when_empty(ctx, test_as_written(ctx, comparison, a, b, true), NULL, 0))
        return;
    if (py_temporary(ctx, PY_ASK(recorder, may_catch)) != Py_True)
        return;
    py_pin(recorder, condition);
    if (!is_open)
        py_note_decided(recorder, comparison, a, b, true);
}

/* A root of a negative number is complex, or an error of `math.pow`. The graph has neither. */
static void guard_root(py_recorder *recorder, tg_sym base, tg_sym exponent)
{
    tg_context *ctx = recorder->context->ctx;
    if (exponent->kind != TG_NUMBER_FLOAT)
        return;
    tg_sym is_negative = tg_sym_lt(ctx, base, tg_sym_int(ctx, 0));
    tg_sym fraction = tg_sym_mod(ctx, exponent, tg_sym_float(ctx, 1));
    tg_sym is_whole = tg_sym_eq(ctx, fraction, tg_sym_float(ctx, 0));
    py_decide(recorder, tg_sym_or(ctx, tg_sym_not(ctx, is_negative), is_whole), true);
}

/* Python raises for a negative power of 0 and for a float that overflows. */
static void guard_power(py_recorder *recorder, tg_sym base, tg_sym exponent)
{
    tg_context *ctx = recorder->context->ctx;
    tg_sym zero = tg_sym_int(ctx, 0);
    double base_now = tg_number_as_double(base->hint);
    double exponent_now = tg_number_as_double(exponent->hint);
    if (exponent->range.low < 0 && base_now != 0)
        require(recorder, Py_NE, base, zero);
    guard_root(recorder, base, exponent);
    bool is_float = base->kind == TG_NUMBER_FLOAT || exponent->kind == TG_NUMBER_FLOAT;
    bool may_overflow = is_float && (!tg_sym_is_constant(exponent) || fabs(exponent_now) > 1);
    if (may_overflow && isfinite(pow(base_now, exponent_now))) {
        tg_sym size = tg_sym_unary(ctx, TG_SYM_ABS, py_sym_pow(recorder, base, exponent));
        require(recorder, Py_LT, size, tg_sym_float(ctx, INFINITY));
    }
}

void py_guard_domain(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b)
{
    tg_context *ctx = recorder->context->ctx;
    tg_sym zero = tg_sym_int(ctx, 0);
    if (!recorder->session)
        return;
    switch (op) {
    case TG_SYM_FLOOR_DIV:
    case TG_SYM_MOD:
    case TG_SYM_TRUE_DIV:
        require(recorder, Py_NE, b, zero);
        break;
    case TG_SYM_POW:
        guard_power(recorder, a, b);
        break;
    case TG_SYM_SQRT:
        require(recorder, Py_GE, a, zero);
        break;
    case TG_SYM_LOG:
    case TG_SYM_LOG2:
    case TG_SYM_LOG10:
        require(recorder, Py_GT, a, zero);
        break;
    case TG_SYM_EXP:
        require(recorder, Py_LE, a, tg_sym_float(ctx, log(DBL_MAX)));
        break;
    case TG_SYM_SIN:
    case TG_SYM_COS:
    case TG_SYM_TAN:
    case TG_SYM_FLOOR:
    case TG_SYM_CEIL:
    case TG_SYM_TRUNC:
    case TG_SYM_ROUND:
        if (a->kind == TG_NUMBER_FLOAT && (a->sources & TG_FROM_DATA))
            require(recorder, Py_LT, tg_sym_unary(ctx, TG_SYM_ABS, a), tg_sym_float(ctx, INFINITY));
        break;
    default:
        break;
    }
}

/* That `a op b`, worked out in floats, leaves room for a sum of two such. ONNX Runtime takes an
 * integer power through a double, so that must be smaller yet, unless the base is 2. */
static tg_sym fits(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b)
{
    enum { INTEGER_BITS = 62, DOUBLE_BITS = 53 };
    if (op == TG_SYM_POW && tg_sym_is(a, 2))
        return tg_sym_lt(ctx, b, tg_sym_int(ctx, INTEGER_BITS));
    tg_sym value = tg_sym_unary(ctx, TG_SYM_TO_FLOAT, a);
    if (op == TG_SYM_MUL || op == TG_SYM_POW)
        value = tg_sym_binary(ctx, op, value, b);
    double limit = ldexp(1, op == TG_SYM_POW ? DOUBLE_BITS : INTEGER_BITS);
    return tg_sym_lt(ctx, tg_sym_unary(ctx, TG_SYM_ABS, value), tg_sym_float(ctx, limit));
}

/* Whether it follows from a number that a staged loop carries, which may grow with each pass. */
static bool is_carried(const py_recorder *recorder, tg_sym sym)
{
    if (!recorder->loop_operands || !(sym->sources & TG_FROM_DATA))
        return false;
    tg_sym_list symbols = tg_sym_symbols(tg_scratch(recorder->context->ctx), sym);
    for (size_t i = 0; i < symbols.count; i++)
        for (size_t loop = 0; loop < recorder->loops.count; loop++)
            if (tg_loop_carries_number(recorder->loops.items[loop], symbols.items[i]))
                return true;
    return false;
}

static bool assert_fits(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b)
{
    tg_sym condition = fits(recorder->context->ctx, op, a, b);
    return condition->has_hint && condition->hint.i && py_decide(recorder, condition, true).i;
}

bool py_guard_width(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b, tg_sym result)
{
    tg_context *ctx = recorder->context->ctx;
    if (result->kind != TG_NUMBER_INT)
        return true;
    if (op == TG_SYM_ADD && is_carried(recorder, a) && is_carried(recorder, b))
        return assert_fits(recorder, op, a, b) && assert_fits(recorder, op, b, a);
    bool is_rounding = op >= TG_SYM_FLOOR && op <= TG_SYM_ROUND && a->kind == TG_NUMBER_FLOAT;
    bool may_grow = op == TG_SYM_MUL || op == TG_SYM_POW || is_rounding;
    if (!may_grow || !(is_carried(recorder, result) || tg_sym_may_overflow(ctx, result)))
        return true;
    return assert_fits(recorder, op, a, b);
}
