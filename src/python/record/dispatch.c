/* The hot path: one operator of the model's run becomes one node. */
#include "python/record/recorder.h"

#include "base/system.h"
#include "record/choice.h"

typedef struct operator_info {
    tg_op *op;
    PyObject *kernel;
    PyObject *special;  /* (session, operator, args, kwargs) does the whole job; or NULL */
    int hides_autocast; /* a composite, inside which autocast would act */
    int takes_numbers;  /* accepts a number for a tensor */
    bool may_conjugate; /* inside its kernel, though all its operands are real */
    tg_arg *defaults;
} operator_info;

typedef struct call {
    py_recorder *recorder;
    PyObject *function, *args, *kwargs;
    bool allows_special;
    PyObject *binding; /* if set, stands in for the operator's kernel */
    const operator_info *info;
    tg_node *node;
    PyObject **given, **real; /* by parameter; NULL where the default applies */
    PyObject *real_args, *real_kwargs;
    TG_VEC(tg_observed) observed;
    TG_VEC(PyObject *) real_results;
    py_operands operands; /* in a measured run */
    size_t wrapped;
    PyObject *result; /* owned */
} call;

static const operator_info *info_for(py_recorder *recorder, PyObject *function)
{
    const operator_info *known = tg_map_get(&recorder->operators, function);
    if (known)
        return known;
    py_context *context = recorder->context;
    PyObject *about = py_own(
        recorder, PyObject_CallFunctionObjArgs(context->state->describe_operator, function, NULL));
    operator_info *info = TG_NEW(recorder->arena, operator_info);
    PyObject *declaration = NULL;
    if (!PyArg_ParseTuple(about, "OOOpp", &declaration, &info->kernel, &info->special,
                          &info->hides_autocast, &info->takes_numbers))
        py_check(context->ctx, NULL);
    info->special = info->special == Py_None ? NULL : info->special;
    info->op = py_declare(context, declaration);
    info->may_conjugate =
        !info->op->row || ((info->op->flags & TG_OP_COMPLEX) && info->hides_autocast);
    info->defaults = TG_ARRAY(recorder->arena, tg_arg, info->op->param_count);
    for (size_t i = 0; i < info->op->param_count; i++)
        if (info->op->params[i].default_text)
            info->defaults[i] = tg_arg_default(recorder->graph, info->op, &info->op->params[i]);
    tg_map_put(recorder->arena, &recorder->operators, py_own(recorder, Py_NewRef(function)), info);
    return info;
}

const tg_op *py_op_for(py_recorder *recorder, PyObject *operator)
{
    return info_for(recorder, operator)->op;
}

/* Fills in `arg`, and returns what the real kernel gets for `object`. */
static PyObject *convert(py_recorder *recorder, PyObject *object, tg_arg *arg)
{
    py_context *context = recorder->context;
    tg_context *ctx = context->ctx;
    tg_number number;
    if (!PyLong_CheckExact(object) && py_is(object, context->state->Tensor)) {
        *arg = tg_arg_value(py_value_of(recorder, object, &object));
    } else if (py_to_number(ctx, object, &number)) {
        *arg = tg_arg_number(tg_sym_constant(ctx, number));
    } else if (PyList_Check(object) || PyTuple_Check(object)) {
        PyObject *items = py_temporary(ctx, PySequence_Tuple(object));
        *arg = tg_arg_list(recorder->graph, (size_t)PyTuple_Size(items));
        object = py_temporary(ctx, PyList_New((Py_ssize_t)arg->count));
        for (Py_ssize_t i = 0; i < (Py_ssize_t)arg->count; i++) {
            PyObject *real = convert(recorder, PyTuple_GetItem(items, i), &arg->items[i]);
            PyList_SetItem(object, i, Py_NewRef(real));
        }
    } else if (!py_to_plain_arg(context, object, arg)) {
        tg_sym sym = py_to_sym(recorder, object);
        if (sym) {
            *arg = tg_arg_number(sym);
            return py_temporary(ctx, py_from_number(sym->hint));
        }
        py_temporary(ctx, PY_ASK_WITH(recorder, on_object, "O", object));
        *arg = (tg_arg){TG_ARG_OBJECT, .handle = py_add_handle(context, object)};
    }
    return object;
}

static void gather_arguments(tg_context *ctx, call *c)
{
    const tg_op *op = c->info->op;
    c->given = TG_ARRAY(tg_scratch(ctx), PyObject *, 2 * op->param_count);
    c->real = c->given + op->param_count;
    Py_ssize_t positional = PyTuple_Size(c->args);
    if (positional < 0 || (size_t)positional > op->param_count)
        tg_fail(ctx, TG_UNSUPPORTED, "%s has more arguments than its schema", op->name);
    for (Py_ssize_t i = 0; i < positional; i++)
        c->given[i] = PyTuple_GetItem(c->args, i);
    PyObject *key = NULL;
    PyObject *item = NULL;
    for (Py_ssize_t at = 0; c->kwargs && PyDict_Next(c->kwargs, &at, &key, &item);) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        int index = name ? tg_op_param(op, name) : -1;
        if (index < 0)
            tg_fail(ctx, TG_INVALID, "%s has no argument `%s`", op->name, name ? name : "?");
        c->given[index] = item;
    }
}

static void make_node(tg_context *ctx, call *c)
{
    const tg_op *op = c->info->op;
    py_recorder *recorder = c->recorder;
    tg_arg *args = TG_COPY(tg_scratch(ctx), tg_arg, c->info->defaults, op->param_count);
    Py_ssize_t positional = PyTuple_Size(c->args);
    c->real_args = py_temporary(ctx, PyTuple_New(positional));
    c->real_kwargs = c->kwargs ? py_temporary(ctx, PyDict_New()) : NULL;
    for (size_t i = 0; i < op->param_count; i++) {
        if (!c->given[i])
            continue;
        c->real[i] = convert(recorder, c->given[i], &args[i]);
        if ((Py_ssize_t)i < positional)
            PyTuple_SetItem(c->real_args, (Py_ssize_t)i, Py_NewRef(c->real[i]));
        else if (PyDict_SetItemString(c->real_kwargs, op->params[i].name, c->real[i]) != 0)
            py_check(ctx, NULL);
    }
    c->node = tg_node_new(recorder->graph, op, args, op->param_count, (tg_site){0});
    c->node->flags = recorder->node_flags;
}

static bool has_number_for_tensor(const call *c)
{
    for (size_t i = 0; i < c->node->arg_count; i++) {
        tg_arg_kind kind = c->node->args[i].kind;
        if ((kind == TG_ARG_NUMBER || kind == TG_ARG_COMPLEX) &&
            c->info->op->params[i].type == TG_PARAM_TENSOR)
            return true;
    }
    return false;
}

static void hand_over(tg_context *ctx, call *c, PyObject *method)
{
    c->result =
        py_check(ctx, PyObject_CallFunction(method, "OOOO", c->recorder->session, c->function,
                                            c->args, c->kwargs ? c->kwargs : Py_None));
}

/* Calls `act` for each tensor of argument number `index`. */
static void each_tensor(call *c, size_t index,
                        void (*act)(call *c, size_t index, tg_value *value, PyObject *real))
{
    const tg_arg *arg = &c->node->args[index];
    if (arg->kind == TG_ARG_VALUE)
        act(c, index, arg->value, c->real[index]);
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        if (arg->items[i].kind == TG_ARG_VALUE)
            act(c, index, arg->items[i].value, PyList_GetItem(c->real[index], (Py_ssize_t)i));
}

static void save_if_outside(call *c, size_t index, tg_value *value, PyObject *real)
{
    const tg_value *root = tg_memory_of(c->recorder->core, value)->root->value;
    if (c->recorder->core->block) {
        py_before_write_in_block(c->recorder, value, real);
        return;
    }
    if (root->node || py_root_of(c->recorder, value)->is_saved)
        return;
    PyObject *may_grow = c->info->op->params[index].is_keyword_only ? Py_True : Py_False; /* out= */
    PyObject *is_whole =
        PY_ASK_WITH(c->recorder, before_write, "OIO", real, (unsigned)root->id, may_grow);
    py_temporary(c->recorder->context->ctx, is_whole);
    py_root_of(c->recorder, value)->is_saved = is_whole == Py_True;
}

typedef struct sharers {
    const tg_recorder *core;
    uintptr_t storage;
    size_t count;
} sharers;

static void count_sharer(void *state, tg_value *value)
{
    sharers *all = state;
    all->count += tg_memory_of(all->core, value)->storage == all->storage;
}

static void report_if_watched(call *c, size_t index, tg_value *value, PyObject *real)
{
    (void)index, (void)real;
    const tg_memory *root = tg_memory_of(c->recorder->core, value)->root;
    if (root->host && ((py_root *)root->host)->is_watched)
        py_temporary(c->recorder->context->ctx,
                     PY_ASK_WITH(c->recorder, on_watched_write, "I", (unsigned)root->value->id));
}

/* Whether the target may overlap itself or another operand. The session then looks closer. */
static bool may_be_aliased(const call *c, const tg_arg *target)
{
    if (target->kind != TG_ARG_VALUE)
        return target->kind == TG_ARG_LIST;
    const tg_memory *memory = tg_memory_of(c->recorder->core, target->value);
    sharers all = {c->recorder->core, memory->storage};
    tg_node_visit(c->node, &(tg_visitor){count_sharer, NULL, &all});
    bool is_fresh = target->value->node && !target->value->view_of;
    return all.count > 1 || !(is_fresh || memory->is_in_order);
}

static void prepare_writes(call *c)
{
    for (size_t i = 0; i < c->node->arg_count; i++) {
        if (!tg_node_writes(c->node, i))
            continue;
        each_tensor(c, i, save_if_outside);
        each_tensor(c, i, report_if_watched);
        if (may_be_aliased(c, &c->node->args[i]))
            py_temporary(c->recorder->context->ctx,
                         PY_ASK_WITH(c->recorder, on_aliased_write, "OsOO", c->function,
                                     c->node->args[i].name, c->real_args,
                                     c->real_kwargs ? c->real_kwargs : Py_None));
    }
}

static void consult_write_mask(call *c, size_t index, tg_value *value, PyObject *real)
{
    tg_context *ctx = c->recorder->context->ctx;
    const py_root *root = tg_memory_of(c->recorder->core, value)->root->host;
    if (!root || !root->write_mask)
        return;
    PyObject *reads =
        tg_node_writes(c->node, index)
            ? PyObject_CallMethod(root->write_mask, "write", "OOOO", real, c->function,
                                  c->real_args, c->real_kwargs ? c->real_kwargs : Py_None)
            : PyObject_CallMethod(root->write_mask, "read", "(O)", real);
    if (py_temporary(ctx, reads) == Py_True)
        c->node->flags |= TG_NODE_READS_UNINITIALIZED;
}

static void track_uninitialized(call *c)
{
    const tg_node *node = c->node;
    if (node->op->flags & TG_OP_UNINITIALIZED) {
        PyObject *write_mask =
            PY_ASK_WITH(c->recorder, new_write_mask, "O", c->real_results.items[0]);
        py_root_of(c->recorder, node->results[0])->write_mask = py_own(c->recorder, write_mask);
        return;
    }
    if (node->result_count > 0 && node->results[0]->view_of)
        return;
    /* What is read comes first: `torch.sin(t, out=t)` reads `t` before it fills it. */
    for (int writing = 0; writing <= 1; writing++)
        for (size_t i = 0; i < node->arg_count; i++)
            if (tg_node_writes(node, i) == writing && !tg_node_reads_type_only(node, i))
                each_tensor(c, i, consult_write_mask);
}

static void list_operands(tg_context *ctx, call *c)
{
    for (size_t index = 0; index < c->node->arg_count; index++) {
        const tg_arg *arg = &c->node->args[index];
        bool is_written = tg_node_writes(c->node, index);
        if (arg->kind == TG_ARG_VALUE)
            TG_PUSH(tg_scratch(ctx), &c->operands,
                    (py_operand){arg->value, c->given[index], c->real[index], is_written});
        for (Py_ssize_t i = 0; arg->kind == TG_ARG_LIST && i < (Py_ssize_t)arg->count; i++) {
            if (arg->items[i].kind != TG_ARG_VALUE)
                continue;
            PyObject *given = py_temporary(ctx, PySequence_GetItem(c->given[index], i));
            TG_PUSH(tg_scratch(ctx), &c->operands,
                    (py_operand){arg->items[i].value, given, PyList_GetItem(c->real[index], i),
                                 is_written});
        }
    }
}

static int64_t nanoseconds_now(const call *c)
{
    tg_context *ctx = c->recorder->context->ctx;
    py_temporary(ctx, PyObject_CallNoArgs(c->recorder->synchronize));
    return tg_os_nanoseconds();
}

/* What may draw random numbers is announced, to tell it from what other threads draw. */
static PyObject *call_kernel(const call *c)
{
    PyObject *kernel = c->binding ? c->binding : c->info->kernel;
    if (c->info->op->row && !(c->info->op->flags & TG_OP_RANDOM))
        return PyObject_Call(kernel, c->real_args, c->real_kwargs);
    return PyObject_CallFunctionObjArgs(c->recorder->context->state->draw, kernel, c->real_args,
                                        c->real_kwargs ? c->real_kwargs : Py_None, NULL);
}

static PyObject *run_kernel(tg_context *ctx, call *c)
{
    py_recorder *recorder = c->recorder;
    /* PyTorch turns off lazy conjugation inside a mode, but composites rely on it. */
    if (!c->binding && (recorder->has_lazy_negation || c->info->may_conjugate))
        py_temporary(ctx, PyObject_CallNoArgs(recorder->context->state->allow_lazy_negation));
    int64_t start = recorder->synchronize ? nanoseconds_now(c) : 0;
    PyObject *result = call_kernel(c);
    if (!result) {
        PyObject *error[3];
        PyErr_Fetch(&error[0], &error[1], &error[2]);
        PyErr_NormalizeException(&error[0], &error[1], &error[2]);
        Py_XDECREF(PY_ASK_WITH(recorder, on_raise, "sO", c->info->op->name, error[1]));
        const tg_node *node = c->node;
        py_note_failure(recorder, error[1],
                        (tg_failure){node->op, node->args, node->arg_count, py_site(recorder)});
        PyErr_Restore(error[0], error[1], error[2]);
    }
    py_temporary(ctx, result);
    if (recorder->synchronize)
        c->node->nanoseconds = nanoseconds_now(c) - start;
    recorder->kernel_nanoseconds += recorder->synchronize ? c->node->nanoseconds : 0;
    return result;
}

static PyObject *return_at(const call *c, PyObject *result, size_t index)
{
    return c->info->op->return_count == 1
               ? result
               : py_check(c->recorder->context->ctx, PyTuple_GetItem(result, (Py_ssize_t)index));
}

static void observe(tg_context *ctx, call *c, PyObject *object)
{
    tg_observed observed = {TG_TYPE_NONE};
    if (py_is(object, c->recorder->context->state->Tensor)) {
        observed = py_observe(c->recorder, object);
    } else if (PyList_Check(object)) {
        for (Py_ssize_t i = 0; i < PyList_Size(object); i++)
            observe(ctx, c, PyList_GetItem(object, i));
        return;
    } else if (py_to_number(ctx, object, &observed.number)) {
        observed.kind = TG_TYPE_NUMBER;
    } else if (object != Py_None) {
        tg_fail_at(ctx, c->node, TG_UNSUPPORTED,
                   "a graph holds only tensors and real numbers, and this result is neither");
    }
    TG_PUSH(tg_scratch(ctx), &c->observed, observed);
    TG_PUSH(tg_scratch(ctx), &c->real_results, object);
}

/* In a plain call, an operator with nothing to do may return the very object that it was given. */
static PyObject *note_same_object(tg_context *ctx, call *c, PyObject *real, PyObject *wrapper)
{
    PyObject *given = c->given[0], *operand = c->real[0];
    Py_ssize_t position = (Py_ssize_t)c->wrapped - 1;
    if (operand && PyList_Check(operand) && position < PyList_Size(operand)) {
        operand = PyList_GetItem(operand, position);
        given = py_temporary(ctx, PySequence_GetItem(given, position));
    }
    if (operand != real)
        return wrapper;
    int is_by_layout = PyList_Check(c->real[0]) || tg_layout_decides(c->node);
    return py_temporary(
        ctx, PY_ASK_WITH(c->recorder, on_same_object, "OOi", given, wrapper, is_by_layout));
}

static PyObject *wrap_result(tg_context *ctx, call *c, PyObject *object, tg_param_type type)
{
    if (PyList_Check(object)) {
        PyObject *list = py_temporary(ctx, PyList_New(PyList_Size(object)));
        for (Py_ssize_t i = 0; i < PyList_Size(object); i++)
            PyList_SetItem(list, i,
                           Py_NewRef(wrap_result(ctx, c, PyList_GetItem(object, i), type)));
        return list;
    }
    tg_value *value = c->node->results[c->wrapped++];
    if (value->type.kind == TG_TYPE_TENSOR) {
        PyObject *wrapper = py_wrap(c->recorder, value, object);
        return value->view_of ? note_same_object(ctx, c, object, wrapper) : wrapper;
    }
    if (value->type.kind != TG_TYPE_NUMBER)
        return object;
    tg_sym number = value->type.number;
    if (number->kind != TG_NUMBER_BOOL && (type == TG_PARAM_SCALAR || type == TG_PARAM_SYM_INT))
        return py_from_sym(c->recorder, number);
    if (c->recorder->keeps_conditions)
        return py_from_sym(c->recorder, number);
    py_decide(c->recorder, number, false); /* PyTorch takes only a plain one */
    return object;
}

/* The argument that return number `index`, a written one, gives back. */
static PyObject *written_argument(const call *c, size_t index)
{
    const tg_op *op = c->info->op;
    size_t skipped = 0;
    for (size_t i = 0; i < index; i++)
        skipped += op->returns[i].is_written;
    /* With `out=`, only the keyword arguments are given back. */
    bool has_out = false;
    for (size_t i = 0; i < op->param_count; i++)
        has_out |= op->params[i].is_written && op->params[i].is_keyword_only;
    for (size_t i = 0; i < op->param_count; i++)
        if (op->params[i].is_written && op->params[i].is_keyword_only == has_out && skipped-- == 0)
            return c->given[i] ? c->given[i] : Py_None;
    return Py_None;
}

static PyObject *wrap_results(tg_context *ctx, call *c, PyObject *result)
{
    const tg_op *op = c->info->op;
    PyObject *all = op->return_count > 1
                        ? py_temporary(ctx, PyTuple_New((Py_ssize_t)op->return_count))
                        : Py_None;
    for (size_t i = 0; i < op->return_count; i++) {
        PyObject *one = op->returns[i].is_written
                            ? written_argument(c, i)
                            : wrap_result(ctx, c, return_at(c, result, i), op->returns[i].type);
        if (op->return_count == 1)
            return one;
        PyTuple_SetItem(all, (Py_ssize_t)i, Py_NewRef(one));
    }
    return all;
}

/* PyTorch detaches what a factory returns from a mode. The user did not. */
static bool is_spurious_detach(const call *c)
{
    const tg_region *body = c->recorder->graph->current;
    const tg_node *maker = c->node->args[0].value->node;
    return maker && body->nodes.count > 0 && maker == body->nodes.items[body->nodes.count - 1] &&
           maker->arg_count > 0 && maker->op->params[0].type != TG_PARAM_TENSOR;
}

/* Whether a tensor that the graph has not met is made of others, which the graph can hold. */
static bool has_tensor_of_parts(py_recorder *recorder, PyObject *object)
{
    tg_context *ctx = recorder->context->ctx;
    const py_state *state = recorder->context->state;
    bool is_list = PyList_Check(object);
    if (is_list || PyTuple_Check(object)) {
        for (Py_ssize_t i = 0; i < (is_list ? PyList_Size : PyTuple_Size)(object); i++)
            if (has_tensor_of_parts(recorder,
                                    (is_list ? PyList_GetItem : PyTuple_GetItem)(object, i)))
                return true;
        return false;
    }
    if ((PyObject *)Py_TYPE(object) == state->Wrapper || PyLong_CheckExact(object) ||
        !py_is(object, state->Tensor) || tg_map_get(&recorder->tensors, object))
        return false;
    return py_temporary(ctx, PY_ASK_WITH(recorder, has_parts, "O", object)) == Py_True;
}

static void record_call(tg_context *ctx, void *state)
{
    call *c = state;
    py_recorder *recorder = c->recorder;
    const operator_info *info = c->info = info_for(recorder, c->function);
    if (c->allows_special && has_tensor_of_parts(recorder, c->args)) {
        hand_over(ctx, c, PY_SESSION_METHOD(recorder, on_parts));
        return;
    }
    if (info->special && c->allows_special) {
        c->result = py_check(
            ctx, PyObject_CallFunctionObjArgs(info->special, recorder->session, c->function,
                                              c->args, c->kwargs ? c->kwargs : Py_None, NULL));
        return;
    }
    if (recorder->is_autocast_on && info->hides_autocast && c->allows_special) {
        hand_over(ctx, c, PY_SESSION_METHOD(recorder, under_autocast));
        return;
    }
    gather_arguments(ctx, c);
    make_node(ctx, c);
    if (!info->takes_numbers && has_number_for_tensor(c)) {
        hand_over(ctx, c, PY_SESSION_METHOD(recorder, with_numbers_as_tensors));
        return;
    }
    tg_node *node = c->node;
    if (tg_node_is_mutating(node))
        prepare_writes(c);
    if (recorder->measurements.statistics_of) {
        list_operands(ctx, c);
        py_measure_operands(recorder, node, c->operands);
    }

    PyObject *result = run_kernel(ctx, c);
    if ((info->op->traits & TG_TRAIT_VANISHES) && result == c->real[0] &&
        !tg_layout_is_asked_for(node)) {
        c->result = Py_NewRef(c->given[0]);
        return;
    }
    if ((info->op->traits & TG_TRAIT_DETACHES) && is_spurious_detach(c)) {
        c->result = Py_NewRef(py_wrap(recorder, node->args[0].value, result));
        return;
    }
    node->site = py_site(recorder);
    if (recorder->history.next_number && !(node->flags & TG_NODE_BACKWARD))
        py_note_origin(recorder, node->site);
    if (info->op->traits & TG_TRAIT_ADDRESSES_STORAGE) {
        PyObject *offset =
            py_temporary(ctx, PyObject_CallMethod(c->real[0], "storage_offset", NULL));
        tg_layout_rebase(recorder->core, node, py_to_int64(ctx, offset));
    }
    for (size_t i = 0; i < info->op->return_count; i++)
        if (!info->op->returns[i].is_written)
            observe(ctx, c, return_at(c, result, i));
    tg_record_node(recorder->core, node, c->observed.items, c->observed.count);
    track_uninitialized(c);
    if (recorder->measurements.statistics_of)
        py_measure_results(recorder, node, c->operands, c->real_results.items);
    c->result = Py_NewRef(wrap_results(ctx, c, result));
}

/* After a failure. The session has other ways for tensors that a graph cannot hold. */
static bool record_otherwise(call *c)
{
    py_recorder *recorder = c->recorder;
    if (!recorder->session || !PyErr_ExceptionMatches(recorder->context->state->UnsupportedError))
        return false;
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    PyErr_NormalizeException(&error[0], &error[1], &error[2]);
    c->result = PY_ASK_WITH(recorder, on_refusal, "OOOO", error[1], c->function, c->args,
                            c->kwargs ? c->kwargs : Py_None);
    if (c->result == Py_NotImplemented) {
        Py_CLEAR(c->result);
        PyErr_Restore(error[0], error[1], error[2]);
        return false;
    }
    for (int i = 0; i < 3; i++)
        Py_XDECREF(error[i]);
    return c->result != NULL;
}

static PyObject *dispatch(call c)
{
    py_recorder *recorder = c.recorder;
    if (!recorder->session) {
        PyErr_SetString(recorder->context->state->UsageError, "the capture is over");
        return NULL;
    }
    if (c.kwargs && !(PyDict_Check(c.kwargs) && PyDict_Size(c.kwargs) > 0))
        c.kwargs = NULL;
    int step = PyThread_get_thread_ident() == recorder->thread;
    bool is_timed = recorder->synchronize && step > 0 && recorder->busy == 0;
    int64_t start = is_timed ? tg_os_nanoseconds() - recorder->kernel_nanoseconds : 0;
    recorder->busy += step;
    bool is_done = py_try(recorder->context, record_call, &c) || record_otherwise(&c);
    recorder->busy -= step;
    if (is_timed)
        recorder->own_nanoseconds += tg_os_nanoseconds() - recorder->kernel_nanoseconds - start;
    return is_done ? c.result : NULL;
}

PyObject *py_record_through(py_recorder *recorder, PyObject *binding, PyObject *operator,
                            PyObject *args, PyObject *kwargs)
{
    return dispatch((call){recorder, operator, args, kwargs, .binding = binding});
}

bool py_has_arguments(Py_ssize_t count, Py_ssize_t least)
{
    if (count < least)
        PyErr_SetString(PyExc_TypeError, "too few arguments");
    return count >= least;
}

/* __torch_dispatch__(operator, types, args, kwargs=None) */
PyObject *py_dispatch_mode(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
    return py_has_arguments(count, 3) ? dispatch((call){(py_recorder *)self, args[0], args[2],
                                                        count > 3 ? args[3] : NULL, true})
                                      : NULL;
}

/* record(operator, args, kwargs=None): the same, with no special treatment of any operator. */
PyObject *py_record(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
    return py_has_arguments(count, 2)
               ? dispatch((call){(py_recorder *)self, args[0], args[1], count > 2 ? args[2] : NULL})
               : NULL;
}
