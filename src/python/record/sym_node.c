/* Node: an expression as PyTorch's SymInt holds it. PyTorch only duck-types these. */
#include "python/record/recorder.h"

#include "ir/facts.h"

typedef struct request {
    py_number *self;
    PyObject *const *args;
    Py_ssize_t count;
    PyObject *(*answer)(tg_context *ctx, py_recorder *recorder, const tg_sym *operands);
    PyObject *result; /* owned */
} request;

static void serve(tg_context *ctx, void *state)
{
    request *job = state;
    py_recorder *recorder = job->self->recorder;
    tg_sym operands[3] = {job->self->sym};
    for (Py_ssize_t i = 0; i < job->count; i++) {
        operands[i + 1] = py_to_sym(recorder, job->args[i]);
        if (!operands[i + 1])
            tg_fail(ctx, TG_UNSUPPORTED, "a size of this capture met one of another tracer");
    }
    job->result = py_check(ctx, job->answer(ctx, recorder, operands));
}

static PyObject *node_for(py_recorder *recorder, tg_sym sym)
{
    if (!sym->has_hint)
        return PyErr_Format(PyExc_ArithmeticError, "a size divides by zero or leaves 64 bits");
    return (PyObject *)py_number_new(recorder, recorder->context->state->Node, sym);
}

static PyObject *pinned(py_recorder *recorder, tg_sym sym)
{
    return py_from_number(py_pin(recorder, sym));
}

/* The session may be able to avoid the question in another run. */
static PyObject *plain(py_recorder *recorder, tg_sym sym)
{
    if (!tg_sym_is_constant(sym) && recorder->session)
        py_temporary(recorder->context->ctx, PY_ASK(recorder, on_pin));
    return pinned(recorder, sym);
}

static tg_sym as_condition(tg_context *ctx, tg_sym sym)
{
    return sym->kind == TG_NUMBER_BOOL ? sym : tg_sym_ne(ctx, sym, tg_sym_int(ctx, 0));
}

static PyObject *truth(py_recorder *recorder, tg_sym sym)
{
    return pinned(recorder, as_condition(recorder->context->ctx, sym));
}

/* PyTorch raises unless the answer is true. */
static PyObject *expected(py_recorder *recorder, tg_sym sym)
{
    return py_from_number(py_decide(recorder, as_condition(recorder->context->ctx, sym), true));
}

static PyObject *text(tg_context *ctx, tg_sym sym)
{
    return py_text(tg_sym_text(tg_scratch(ctx), sym));
}

static PyObject *implies(tg_context *ctx, tg_sym premise, tg_sym claim)
{
    tg_facts *facts = tg_facts_new(tg_scratch(ctx));
    tg_facts_assume(facts, premise);
    return PyBool_FromLong(tg_facts_imply(facts, claim));
}

#define NODE(sym) node_for(recorder, sym)
#define BINARY(op) NODE(tg_sym_binary(ctx, op, x[0], x[1]))
#define UNARY(op) NODE(tg_sym_unary(ctx, op, x[0]))
#define COMPARE(op) NODE(py_sym_compare(ctx, op, x[0], x[1]))

/* The method, how many of its arguments are numbers, and its result; x[0] is the node itself.
 *
 * A bool says that it is a constant, so that Python gets a plain one, with a guard. Questions that
 * PyTorch lets go unanswered (`guard_or_false`) are answered all the same: the general path is not
 * always the one that eager PyTorch takes. */
#define METHODS(X)                                                                                 \
    X(is_int, 0, PyBool_FromLong(x[0]->kind == TG_NUMBER_INT))                                     \
    X(is_float, 0, PyBool_FromLong(x[0]->kind == TG_NUMBER_FLOAT))                                 \
    X(is_bool, 0, PyBool_FromLong(x[0]->kind == TG_NUMBER_BOOL))                                   \
    X(is_constant, 0, PyBool_FromLong(tg_sym_is_constant(x[0]) || x[0]->kind == TG_NUMBER_BOOL))   \
    X(is_symbolic, 0, PyBool_FromLong(!tg_sym_is_constant(x[0])))                                  \
    X(is_nested_int, 0, Py_NewRef(Py_False))                                                       \
    X(has_hint, 0, Py_NewRef(Py_True))                                                             \
    X(maybe_as_int, 0, tg_sym_is_constant(x[0]) ? py_from_number(x[0]->hint) : Py_NewRef(Py_None)) \
    X(str, 0, text(ctx, x[0]))                                                                     \
    X(_graph_repr, 0, text(ctx, x[0]))                                                             \
    X(clone, 0, NODE(x[0]))                                                                        \
    X(pos, 0, NODE(x[0]))                                                                          \
    X(wrap_int, 1, NODE(x[1]))                                                                     \
    X(wrap_float, 1, NODE(x[1]))                                                                   \
    X(wrap_bool, 1, NODE(x[1]))                                                                    \
    X(add, 1, BINARY(TG_SYM_ADD))                                                                  \
    X(sub, 1, NODE(tg_sym_sub(ctx, x[0], x[1])))                                                   \
    X(mul, 1, BINARY(TG_SYM_MUL))                                                                  \
    X(mod, 1, BINARY(TG_SYM_MOD))                                                                  \
    X(floordiv, 1, BINARY(TG_SYM_FLOOR_DIV))                                                       \
    X(int_floordiv, 1, BINARY(TG_SYM_FLOOR_DIV))                                                   \
    X(truediv, 1, NODE(py_sym_true_div(ctx, x[0], x[1])))                                          \
    X(int_truediv, 1, NODE(py_sym_true_div(ctx, x[0], x[1])))                                      \
    X(float_truediv, 1, NODE(py_sym_true_div(ctx, x[0], x[1])))                                    \
    X(pow, 1, NODE(py_sym_pow(recorder, x[0], x[1])))                                              \
    X(float_pow, 1, NODE(py_sym_pow(recorder, x[0], x[1])))                                        \
    X(pow_by_natural, 1, NODE(py_sym_pow(recorder, x[0], x[1])))                                   \
    X(sym_min, 1, BINARY(TG_SYM_MIN))                                                              \
    X(sym_max, 1, BINARY(TG_SYM_MAX))                                                              \
    X(sym_and, 1, BINARY(TG_SYM_AND))                                                              \
    X(sym_or, 1, BINARY(TG_SYM_OR))                                                                \
    X(sym_ite, 2, NODE(tg_sym_where(ctx, x[0], x[1], x[2])))                                       \
    X(eq, 1, COMPARE(Py_EQ))                                                                       \
    X(ne, 1, COMPARE(Py_NE))                                                                       \
    X(lt, 1, COMPARE(Py_LT))                                                                       \
    X(le, 1, COMPARE(Py_LE))                                                                       \
    X(gt, 1, COMPARE(Py_GT))                                                                       \
    X(ge, 1, COMPARE(Py_GE))                                                                       \
    X(neg, 0, NODE(tg_sym_neg(ctx, x[0])))                                                         \
    X(sym_not, 0, UNARY(TG_SYM_NOT))                                                               \
    X(abs, 0, UNARY(TG_SYM_ABS))                                                                   \
    X(floor, 0, UNARY(TG_SYM_FLOOR))                                                               \
    X(ceil, 0, UNARY(TG_SYM_CEIL))                                                                 \
    X(trunc, 0, UNARY(TG_SYM_TRUNC))                                                               \
    X(sym_float, 0, UNARY(TG_SYM_TO_FLOAT))                                                        \
    X(sym_sqrt, 0, UNARY(TG_SYM_SQRT))                                                             \
    X(int_, 0, plain(recorder, x[0]))                                                              \
    X(guard_int, 0, plain(recorder, x[0]))                                                         \
    X(guard_float, 0, plain(recorder, x[0]))                                                       \
    X(bool_, 0, truth(recorder, x[0]))                                                             \
    X(guard_bool, 0, truth(recorder, x[0]))                                                        \
    X(expect_true, 0, expected(recorder, x[0]))                                                    \
    X(guard_size_oblivious, 0, truth(recorder, x[0]))                                              \
    X(guard_or_false, 0, truth(recorder, x[0]))                                                    \
    X(guard_or_true, 0, truth(recorder, x[0]))                                                     \
    X(implies, 1, implies(ctx, x[0], x[1]))                                                        \
    X(statically_known_true, 0, PyBool_FromLong(tg_sym_is(x[0], true)))

#define DEFINE(name, numbers, reply)                                                               \
    static PyObject *answer_##name(tg_context *ctx, py_recorder *recorder, const tg_sym *x)        \
    {                                                                                              \
        (void)ctx, (void)recorder, (void)x;                                                        \
        return reply;                                                                              \
    }                                                                                              \
    static PyObject *node_##name(PyObject *self, PyObject *const *args, Py_ssize_t count)          \
    {                                                                                              \
        request job = {(py_number *)self, args, numbers, answer_##name};                           \
        return py_has_arguments(count, numbers) &&                                                 \
                       py_try(job.self->recorder->context, serve, &job)                            \
                   ? job.result                                                                    \
                   : NULL;                                                                         \
    }
METHODS(DEFINE)

#define LIST(name, numbers, reply) {#name, PY_FAST(node_##name)},
static PyMethodDef methods[] = {METHODS(LIST){NULL}};
static PyGetSetDef getters[] = {{"hint", py_number_hint}, {NULL}};
static PyType_Slot slots[] = {PY_SLOT(tp_getset, getters),
                              PY_SLOT(tp_dealloc, py_number_dealloc),
                              PY_SLOT(tp_methods, methods),
                              {0}};
PyType_Spec py_node_spec = {"truegraph._core.Node", sizeof(py_number), 0, PY_SEALED, slots};
