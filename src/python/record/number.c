/* Number: a size, or a value read from a tensor, as the model's Python code sees it.
 *
 * Arithmetic gives Numbers. Whatever needs a plain value (a branch, `range`, a hash) gets the one
 * of this run, and leaves a guard. truegraph/_record/numbers.py derives Int and Float from it.
 */
#include "python/record/recorder.h"

#include "ir/facts.h"

py_number *py_number_new(py_recorder *recorder, PyObject *type, tg_sym sym)
{
    py_number *number = py_allocate(type);
    if (number) {
        number->recorder = (py_recorder *)Py_NewRef((PyObject *)recorder);
        number->sym = sym;
    }
    return number;
}

void py_number_dealloc(PyObject *self)
{
    Py_XDECREF((PyObject *)((py_number *)self)->recorder);
    py_free(self);
}

PyObject *py_from_sym(py_recorder *recorder, tg_sym sym)
{
    const py_state *state = recorder->context->state;
    if (tg_sym_is_constant(sym) || !recorder->session)
        return py_temporary(recorder->context->ctx, py_from_number(sym->hint));
    PyObject *number = tg_map_get(&recorder->numbers, sym);
    if (!number) {
        PyObject *type = sym->kind == TG_NUMBER_FLOAT  ? state->Float
                         : sym->kind == TG_NUMBER_BOOL ? state->Bool
                                                       : state->Int;
        number = py_own(recorder, (PyObject *)py_number_new(recorder, type, sym));
        tg_map_put(recorder->arena, &recorder->numbers, sym, number);
    }
    return number;
}

tg_sym py_to_sym(py_recorder *recorder, PyObject *object)
{
    tg_context *ctx = recorder->context->ctx;
    const py_state *state = recorder->context->state;
    tg_number plain;
    if (py_to_number(ctx, object, &plain))
        return tg_sym_constant(ctx, plain);
    if (!py_is(object, state->Number) &&
        (py_is(object, state->SymInt) || py_is(object, state->SymFloat) ||
         py_is(object, state->SymBool)))
        object = py_attribute(ctx, object, state->names.node);
    if (!py_is(object, state->Number) && !py_is(object, state->Node))
        return NULL;
    const py_number *number = (py_number *)object;
    return number->recorder == recorder ? number->sym : tg_sym_constant(ctx, number->sym->hint);
}

tg_number py_pin(py_recorder *recorder, tg_sym sym)
{
    if (tg_sym_is_constant(sym) || !recorder->session)
        return sym->hint;
    return tg_graph_pin(recorder->graph, sym, py_site(recorder));
}

tg_number py_decide(py_recorder *recorder, tg_sym condition, bool is_assertion)
{
    if (tg_sym_is_constant(condition) || !recorder->session)
        return condition->hint;
    const tg_region *body = recorder->graph->current;
    size_t place = body->nodes.count;
    tg_number answer = py_pin(recorder, condition);
    if (body->nodes.count == place || condition->kind != TG_NUMBER_BOOL)
        return answer;
    if (is_assertion ||
        py_temporary(recorder->context->ctx, PY_ASK(recorder, is_asserting)) == Py_True)
        body->nodes.items[place]->flags |= TG_NODE_ASSERTION;
    return answer;
}

/* The same where Python code asks. The session may be able to avoid the question in another run. */
static PyObject *pin_for_python(py_recorder *recorder, tg_sym sym)
{
    tg_context *ctx = recorder->context->ctx;
    bool needs_guard = !tg_sym_is_constant(sym) && recorder->session &&
                       py_temporary(ctx, PY_ASK(recorder, on_pin)) == Py_True;
    tg_number plain = needs_guard ? py_decide(recorder, sym, false) : sym->hint;
    return py_temporary(ctx, py_from_number(plain));
}

/* What Python gets for a comparison. The session may know an answer that suits every size. */
static PyObject *outcome(py_recorder *recorder, int comparison, tg_sym a, tg_sym b,
                         tg_sym condition)
{
    static const char *const names[] = {[Py_LT] = "<",  [Py_LE] = "<=", [Py_EQ] = "==",
                                        [Py_NE] = "!=", [Py_GT] = ">",  [Py_GE] = ">="};
    bool is_decided =
        recorder->session &&
        tg_facts_imply(recorder->graph->facts, condition->hint.i
                                                   ? condition
                                                   : tg_sym_not(recorder->context->ctx, condition));
    if (recorder->keeps_conditions && !is_decided)
        return py_from_sym(recorder, condition);
    PyObject *answer = Py_None;
    if (!tg_sym_is_constant(condition) && recorder->session && !recorder->keeps_conditions) {
        py_number *node = py_number_new(recorder, recorder->context->state->Node, condition);
        answer = py_temporary(recorder->context->ctx,
                              PY_ASK_WITH(recorder, on_comparison, "sN", names[comparison], node));
    }
    if (answer != Py_None)
        return answer;
    if (is_decided)
        py_note_decided(recorder, comparison, a, b, condition->hint.i);
    return pin_for_python(recorder, condition);
}

static tg_sym as_float(tg_context *ctx, tg_sym sym)
{
    return tg_sym_unary(ctx, TG_SYM_TO_FLOAT, sym);
}

tg_sym py_sym_true_div(tg_context *ctx, tg_sym a, tg_sym b)
{
    return tg_sym_binary(ctx, TG_SYM_TRUE_DIV, as_float(ctx, a), as_float(ctx, b));
}

tg_sym py_sym_pow(py_recorder *recorder, tg_sym a, tg_sym b)
{
    tg_context *ctx = recorder->context->ctx;
    bool is_whole = a->kind != TG_NUMBER_FLOAT && b->kind != TG_NUMBER_FLOAT &&
                    py_pin(recorder, tg_sym_le(ctx, tg_sym_int(ctx, 0), b)).i;
    return is_whole ? tg_sym_binary(ctx, TG_SYM_POW, a, b)
                    : tg_sym_binary(ctx, TG_SYM_POW, as_float(ctx, a), as_float(ctx, b));
}

tg_sym py_sym_relation(tg_context *ctx, int comparison, tg_sym a, tg_sym b,
                       tg_sym (*make)(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b))
{
    static const tg_sym_op ops[] = {[Py_LT] = TG_SYM_LT, [Py_LE] = TG_SYM_LE, [Py_EQ] = TG_SYM_EQ,
                                    [Py_NE] = TG_SYM_NE, [Py_GT] = TG_SYM_LT, [Py_GE] = TG_SYM_LE};
    bool is_reversed = comparison == Py_GT || comparison == Py_GE;
    return make(ctx, ops[comparison], is_reversed ? b : a, is_reversed ? a : b);
}

tg_sym py_sym_compare(tg_context *ctx, int comparison, tg_sym a, tg_sym b)
{
    return py_sym_relation(ctx, comparison, a, b, tg_sym_binary);
}

/* One operation on one or two objects, of which at least one is a Number. */
typedef struct operation {
    py_recorder *recorder;
    PyObject *a, *b;
    int code; /* Py_LT or its kin for a comparison; else a tg_sym_op, if one fits */
    /* NULL where no expression can say it. */
    tg_sym (*symbolic)(const struct operation *op, tg_sym a, tg_sym b);
    PyObject *(*plain)(PyObject *a, PyObject *b); /* NULL for a comparison, by `code` */
    PyObject *result;                             /* owned */
} operation;

static PyObject *number_float(PyObject *self);

/* A stale Number from an earlier capture yields to a live one. */
static py_recorder *recorder_of(PyObject *a, PyObject *b)
{
    py_recorder *found = NULL;
    for (PyObject *at = a; at; at = at == b ? NULL : b)
        if (PyType_GetSlot(Py_TYPE(at), Py_nb_float) == (void *)number_float &&
            (!found || !found->session))
            found = ((py_number *)at)->recorder;
    return found;
}

static tg_sym operand_sym(py_recorder *recorder, PyObject *object)
{
    tg_sym sym = py_to_sym(recorder, object);
    bool is_settled =
        py_is(object, recorder->context->state->Number) && ((py_number *)object)->is_settled;
    return is_settled ? tg_sym_constant(recorder->context->ctx, sym->hint) : sym;
}

static void build(tg_context *ctx, void *state)
{
    (void)ctx;
    operation *op = state;
    tg_sym a = operand_sym(op->recorder, op->a);
    tg_sym b = op->b ? operand_sym(op->recorder, op->b) : a;
    if (!a || !b) {
        op->result = PyComplex_Check(a ? op->b : op->a) ? NULL : Py_NewRef(Py_NotImplemented);
        return;
    }
    tg_sym sym = op->symbolic(op, a, b);
    if (!sym || !sym->has_hint)
        return;
    if (!op->plain) {
        op->result = Py_NewRef(outcome(op->recorder, op->code, a, b, sym));
        return;
    }
    py_guard_domain(op->recorder, (tg_sym_op)op->code, a, b);
    if (py_guard_width(op->recorder, (tg_sym_op)op->code, a, b, sym))
        op->result = Py_NewRef(py_from_sym(op->recorder, sym));
}

static PyObject *pinned(py_recorder *recorder, PyObject *object)
{
    bool is_plain = !object || PyLong_Check(object);
    tg_sym sym = is_plain ? NULL : py_to_sym(recorder, object);
    return sym ? pin_for_python(recorder, sym) : object;
}

/* Where no expression fits, or Python would raise, Python itself computes on pinned values. */
static void compute(tg_context *ctx, void *state)
{
    operation *op = state;
    tg_status status = op->symbolic ? tg_try(ctx, build, op) : TG_OK;
    if (status == TG_HOST || status == TG_NO_MEMORY)
        tg_fail_again(ctx);
    if (op->result)
        return;
    PyObject *a = pinned(op->recorder, op->a);
    PyObject *b = pinned(op->recorder, op->b);
    op->result = py_check(ctx, op->plain ? op->plain(a, b) : PyObject_RichCompare(a, b, op->code));
}

static PyObject *apply(operation op)
{
    op.recorder = recorder_of(op.a, op.b);
    return py_try(op.recorder->context, compute, &op) ? op.result : NULL;
}

#define BINARY(name, code, python, expression)                                                     \
    static tg_sym name##_symbolic(const operation *op, tg_sym a, tg_sym b)                         \
    {                                                                                              \
        tg_context *ctx = op->recorder->context->ctx;                                              \
        (void)ctx;                                                                                 \
        return expression;                                                                         \
    }                                                                                              \
    static PyObject *number_##name(PyObject *a, PyObject *b)                                       \
    {                                                                                              \
        return apply((operation){NULL, a, b, code, name##_symbolic, python});                      \
    }

/* `n << 3` is `n * 8`. */
static tg_sym shifted(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym bits)
{
    tg_context *ctx = recorder->context->ctx;
    bool fits = a->kind == TG_NUMBER_INT && bits->kind == TG_NUMBER_INT && bits->hint.i >= 0 &&
                bits->hint.i < 62;
    if (!fits)
        return NULL;
    tg_sym two = tg_sym_int(ctx, 2);
    tg_sym factor = py_sym_pow(recorder, two, bits);
    if (!py_guard_width(recorder, TG_SYM_POW, two, bits, factor))
        return NULL;
    tg_sym result = tg_sym_binary(ctx, op, a, factor);
    return result == factor || py_guard_width(recorder, op, a, factor, result) ? result : NULL;
}

/* `n & 7` is `n % 8`, and `n & -8` is `n - n % 8`: a term for each place where the mask changes. */
static tg_sym masked(tg_context *ctx, tg_sym a, tg_sym mask)
{
    enum { MAX_BITS = 62 };
    if (tg_sym_is_constant(a) && !tg_sym_is_constant(mask))
        return masked(ctx, mask, a);
    if (a->kind != TG_NUMBER_INT || !tg_sym_is_constant(mask) || mask->kind != TG_NUMBER_INT)
        return NULL;
    uint64_t bits = (uint64_t)mask->hint.i, changes = (bits ^ (bits << 1)) & ~UINT64_C(1);
    if (changes >> (MAX_BITS + 1))
        return NULL;
    tg_sym sum = mask->hint.i < 0 ? a : tg_sym_int(ctx, 0);
    for (int place = 1; place <= MAX_BITS; place++) {
        if (!(changes >> place & 1))
            continue;
        tg_sym below = tg_sym_mod(ctx, a, tg_sym_int(ctx, INT64_C(1) << place));
        sum = bits >> place & 1 ? tg_sym_sub(ctx, sum, below) : tg_sym_add(ctx, sum, below);
    }
    return sum;
}

static PyObject *plain_power(PyObject *a, PyObject *b)
{
    return PyNumber_Power(a, b, Py_None);
}

BINARY(add, TG_SYM_ADD, PyNumber_Add, tg_sym_add(ctx, a, b))
BINARY(subtract, TG_SYM_ADD, PyNumber_Subtract, tg_sym_sub(ctx, a, b))
BINARY(multiply, TG_SYM_MUL, PyNumber_Multiply, tg_sym_mul(ctx, a, b))
BINARY(floor_divide, TG_SYM_FLOOR_DIV, PyNumber_FloorDivide, tg_sym_floor_div(ctx, a, b))
BINARY(remainder, TG_SYM_MOD, PyNumber_Remainder, tg_sym_mod(ctx, a, b))
BINARY(true_divide, TG_SYM_TRUE_DIV, PyNumber_TrueDivide, py_sym_true_div(ctx, a, b))
BINARY(raise, TG_SYM_POW, plain_power, py_sym_pow(op->recorder, a, b))
BINARY(lshift, TG_SYM_CONSTANT, PyNumber_Lshift, shifted(op->recorder, TG_SYM_MUL, a, b))
BINARY(rshift, TG_SYM_CONSTANT, PyNumber_Rshift, shifted(op->recorder, TG_SYM_FLOOR_DIV, a, b))
BINARY(and, TG_SYM_CONSTANT, PyNumber_And, masked(ctx, a, b))

static PyObject *number_power(PyObject *a, PyObject *b, PyObject *modulus)
{
    return modulus == Py_None ? number_raise(a, b) : Py_NewRef(Py_NotImplemented);
}

static tg_sym comparison(const operation *op, tg_sym a, tg_sym b)
{
    return py_sym_compare(op->recorder->context->ctx, op->code, a, b);
}

static PyObject *number_compare(PyObject *a, PyObject *b, int code)
{
    return apply((operation){NULL, a, b, code, comparison});
}

static PyObject *first(PyObject *a, PyObject *b)
{
    (void)b;
    return Py_NewRef(a);
}

/* pin(): the plain number. */
static PyObject *number_pin(PyObject *self, PyObject *unused)
{
    (void)unused;
    return apply((operation){NULL, self, .plain = first});
}

/* settle(): the same, and what is computed from the number from now on is plain too. */
static PyObject *number_settle(PyObject *self, PyObject *unused)
{
    py_number *number = (py_number *)self;
    PyObject *plain = number_pin(self, unused);
    number->is_settled |= plain && number->recorder->session && !number->recorder->core->block;
    return plain;
}

static PyObject *number_float(PyObject *self)
{
    PyObject *plain = number_pin(self, NULL);
    PyObject *result = plain ? PyNumber_Float(plain) : NULL;
    Py_XDECREF(plain);
    return result;
}

static PyObject *not_implemented(PyObject *a, PyObject *b)
{
    (void)a;
    (void)b;
    return Py_NewRef(Py_NotImplemented);
}

/* Python keeps the first operand unless the second beats it, which a NaN never does. */
static tg_sym extremum(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b)
{
    tg_context *ctx = recorder->context->ctx;
    int beats = op == TG_SYM_MIN ? Py_LT : Py_GT;
    tg_sym result = tg_sym_binary(ctx, op, a, b);
    if (result->kind == TG_NUMBER_FLOAT && (result->sources & TG_FROM_DATA))
        return tg_sym_where(ctx, py_sym_compare(ctx, beats, b, a), b, a);
    if (result == a || result == b)
        py_note_decided(recorder, beats, result == a ? b : a, result, false);
    return result;
}

static tg_sym magnitude(py_recorder *recorder, tg_sym a)
{
    tg_context *ctx = recorder->context->ctx;
    tg_sym result = tg_sym_unary(ctx, TG_SYM_ABS, a);
    if (result == a || result == tg_sym_neg(ctx, a))
        py_note_decided(recorder, result == a ? Py_GE : Py_LE, a, tg_sym_int(ctx, 0), true);
    return result;
}

static tg_sym named_operation(const operation *op, tg_sym a, tg_sym b)
{
    if (op->code == TG_SYM_ABS)
        return magnitude(op->recorder, a);
    return op->b ? extremum(op->recorder, (tg_sym_op)op->code, a, b)
                 : tg_sym_unary(op->recorder->context->ctx, (tg_sym_op)op->code, a);
}

/* apply(name, first, second=None), where this number is an operand. NotImplemented where the
 * result has no value in this run. */
static PyObject *number_apply(PyObject *self, PyObject *args)
{
    static const char *const names[] = {
        [TG_SYM_MIN] = "min",        [TG_SYM_MAX] = "max",     [TG_SYM_ABS] = "abs",
        [TG_SYM_TO_FLOAT] = "float", [TG_SYM_FLOOR] = "floor", [TG_SYM_CEIL] = "ceil",
        [TG_SYM_TRUNC] = "trunc",    [TG_SYM_ROUND] = "round", [TG_SYM_SQRT] = "sqrt",
        [TG_SYM_EXP] = "exp",        [TG_SYM_LOG] = "log",     [TG_SYM_LOG2] = "log2",
        [TG_SYM_LOG10] = "log10",    [TG_SYM_SIN] = "sin",     [TG_SYM_COS] = "cos",
        [TG_SYM_TAN] = "tan",        [TG_SYM_TANH] = "tanh",
    };
    const char *name = NULL;
    PyObject *operand = NULL, *other = NULL;
    if (!PyArg_ParseTuple(args, "sO|O", &name, &operand, &other))
        return NULL;
    if (self != operand && self != other)
        return Py_NewRef(Py_NotImplemented);
    for (size_t code = 0; code < TG_COUNT(names); code++)
        if (tg_equal(names[code], name) && (code <= TG_SYM_MAX) == (other != NULL))
            return apply(
                (operation){NULL, operand, other, (int)code, named_operation, not_implemented});
    return Py_NewRef(Py_NotImplemented);
}

typedef struct adoption {
    py_recorder *recorder;
    PyObject *node, *result;
} adoption;

static void adopt_node(tg_context *ctx, void *state)
{
    adoption *job = state;
    tg_sym sym = py_to_sym(job->recorder, job->node);
    if (!sym)
        tg_fail(ctx, TG_INVALID, "expected a number");
    job->result = Py_NewRef(py_from_sym(job->recorder, sym));
}

/* adopt(node): the Number for a Node of the same capture. */
static PyObject *number_adopt(PyObject *self, PyObject *node)
{
    adoption job = {((py_number *)self)->recorder, node};
    return py_try(job.recorder->context, adopt_node, &job) ? job.result : NULL;
}

static PyObject *get_node(PyObject *self, void *unused)
{
    (void)unused;
    const py_number *number = (py_number *)self;
    return (PyObject *)py_number_new(number->recorder, number->recorder->context->state->Node,
                                     number->sym);
}

PyObject *py_number_hint(PyObject *self, void *unused)
{
    (void)unused;
    return py_from_number(((py_number *)self)->sym->hint);
}

/* Whether the number is a size of a capture that is still going on, rather than data. */
static PyObject *get_is_live_size(PyObject *self, void *unused)
{
    (void)unused;
    const py_number *number = (py_number *)self;
    return PyBool_FromLong(number->recorder->session && !(number->sym->sources & TG_FROM_DATA));
}

static PyObject *get_is_live(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(((py_number *)self)->recorder->session != NULL);
}

static PyMethodDef methods[] = {{"pin", number_pin, METH_NOARGS},
                                {"settle", number_settle, METH_NOARGS},
                                {"adopt", number_adopt, METH_O},
                                {"apply", number_apply, METH_VARARGS},
                                {NULL}};
static PyGetSetDef getters[] = {{"node", get_node},
                                {"hint", py_number_hint},
                                {"is_live", get_is_live},
                                {"is_live_size", get_is_live_size},
                                {NULL}};
static PyType_Slot slots[] = {
    PY_SLOT(tp_dealloc, py_number_dealloc),
    PY_SLOT(tp_methods, methods),
    PY_SLOT(tp_getset, getters),
    PY_SLOT(tp_richcompare, number_compare),
    PY_SLOT(nb_add, number_add),
    PY_SLOT(nb_subtract, number_subtract),
    PY_SLOT(nb_multiply, number_multiply),
    PY_SLOT(nb_floor_divide, number_floor_divide),
    PY_SLOT(nb_remainder, number_remainder),
    PY_SLOT(nb_true_divide, number_true_divide),
    PY_SLOT(nb_power, number_power),
    PY_SLOT(nb_lshift, number_lshift),
    PY_SLOT(nb_rshift, number_rshift),
    PY_SLOT(nb_and, number_and),
    PY_SLOT(nb_float, number_float),
    {0},
};
PyType_Spec py_number_spec = {"truegraph._core.Number", sizeof(py_number), 0,
                              PY_SEALED | Py_TPFLAGS_BASETYPE, slots};
