/* PyTorch as the core's host. The Python side is truegraph/_kernels.py. */
#include "ops/table.h"
#include "passes/passes.h"
#include "passes/replay.h"
#include "python/state.h"

#define CALL_KERNELS(context, ...) PyObject_CallMethod((context)->state->kernels, __VA_ARGS__)

static size_t overloads(const tg_host *host, const char *space, const char *base, tg_arena *arena,
                        const tg_op ***out)
{
    py_context *context = host->self;
    tg_context *ctx = host->ctx;
    PyObject *schemas = py_temporary(ctx, CALL_KERNELS(context, "schemas", "ss", space, base));
    size_t count = (size_t)PyTuple_Size(schemas);
    *out = TG_ARRAY(arena, const tg_op *, count);
    for (size_t i = 0; i < count; i++)
        (*out)[i] = py_declare(context, PyTuple_GetItem(schemas, (Py_ssize_t)i));
    return count;
}

tg_op *py_declare(py_context *context, PyObject *declaration)
{
    const char *schema = NULL;
    int is_random = 0;
    int is_data_sized = 0;
    if (!PyArg_ParseTuple(declaration, "spp", &schema, &is_random, &is_data_sized))
        py_check(context->ctx, NULL);
    tg_op *op = tg_op_declare(context->ctx, schema);
    if (!op->row)
        op->flags |= (is_random ? TG_OP_RANDOM : 0) | (is_data_sized ? TG_OP_DATA_SIZED : 0);
    /* An operator that neither returns nor writes anything is there for some other effect. */
    if (!op->row && op->return_count == 0 && !op->is_mutable)
        op->flags |= TG_OP_EFFECT;
    return op;
}

static tg_object *weight(const tg_host *host, const tg_value *value)
{
    py_context *context = host->self;
    tg_context *ctx = host->ctx;
    if (value->handle) {
        PyObject *handle = py_check(ctx, PyList_GetItem(context->handles, value->handle - 1));
        return (tg_object *)py_check(ctx, CALL_KERNELS(context, "current", "(O)", handle));
    }
    PyObject *dtype = context->state->dtypes[value->type.dtype];
    if (!value->data || !dtype || !tg_type_is_static(&value->type))
        tg_fail(ctx, TG_UNSUPPORTED, "the graph does not hold the values of `%s`",
                tg_printable(tg_scratch(ctx), value->name ? value->name : "a constant"));
    PyObject *sizes = py_temporary(ctx, PyTuple_New(value->type.rank));
    for (int axis = 0; axis < value->type.rank; axis++)
        PyTuple_SetItem(sizes, axis, py_check(ctx, py_from_number(value->type.sizes[axis]->hint)));
    PyObject *data =
        py_temporary(ctx, PyByteArray_FromStringAndSize(value->data, (Py_ssize_t)value->data_size));
    return (tg_object *)py_check(ctx,
                                 CALL_KERNELS(context, "from_bytes", "OOO", data, dtype, sizes));
}

PyObject *py_copying(py_context *context, const tg_op *op)
{
    tg_context *ctx = context->ctx;
    PyObject *written = py_temporary(ctx, PyList_New(0));
    for (size_t i = 0; i < op->param_count; i++) {
        if (!tg_op_may_write(op->wraps, i))
            continue;
        PyObject *key =
            op->params[i].is_keyword_only ? py_text(op->params[i].name) : PyLong_FromSize_t(i);
        py_check(ctx, PyList_Append(written, py_temporary(ctx, key)) == 0 ? written : NULL);
    }
    PyObject *kept = py_temporary(ctx, PyTuple_New((Py_ssize_t)op->wraps->return_count));
    for (size_t i = 0; i < op->wraps->return_count; i++)
        PyTuple_SetItem(kept, (Py_ssize_t)i, PyBool_FromLong(!op->wraps->returns[i].is_written));
    return py_temporary(ctx, PyTuple_Pack(2, written, kept));
}

/* The callable for an operator, found on first use. */
static PyObject *kernel_of(py_context *context, const tg_op *op)
{
    tg_context *ctx = context->ctx;
    if (op->host)
        return op->host;
    PyObject *kernel = NULL;
    if (op->wraps) {
        PyObject *copying = py_copying(context, op);
        kernel = CALL_KERNELS(context, "on_copies", "OOO", kernel_of(context, op->wraps),
                              PyTuple_GetItem(copying, 0), PyTuple_GetItem(copying, 1));
    } else {
        kernel = CALL_KERNELS(context, "kernel", "sss", op->space, op->base, op->overload);
    }
    py_keep(context, py_temporary(ctx, kernel));
    tg_op_interned(ctx, op->name)->host = kernel;
    return kernel;
}

static PyObject *argument(tg_frame *frame, const tg_node *node, const tg_arg *arg,
                          tg_param_type type)
{
    tg_context *ctx = frame->graph->ctx;
    if (arg->kind == TG_ARG_VALUE) {
        PyObject *object = (PyObject *)frame->objects[arg->value->id];
        if (!object)
            tg_fail_at(ctx, node, TG_INVALID, "an operand has not been computed");
        return object;
    }
    if (arg->kind == TG_ARG_NUMBER)
        return py_temporary(ctx, py_from_number(tg_frame_number(frame, arg->number, node->site)));
    if (arg->kind != TG_ARG_LIST)
        return py_from_plain_arg(frame->host->self, arg, type);
    PyObject *list = py_temporary(ctx, PyList_New((Py_ssize_t)arg->count));
    for (size_t i = 0; i < arg->count; i++)
        PyList_SetItem(list, (Py_ssize_t)i, Py_NewRef(argument(frame, node, &arg->items[i], type)));
    return list;
}

typedef struct evaluation {
    tg_frame *frame;
    const tg_node *node;
    bool is_in_place; /* on the first operand */
    size_t stored;
} evaluation;

static void store_results(evaluation *job, PyObject *object)
{
    py_context *context = job->frame->host->self;
    const py_state *state = context->state;
    if (PyList_Check(object) || PyTuple_Check(object)) {
        PyObject *items = py_temporary(context->ctx, PySequence_Tuple(object));
        for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++)
            store_results(job, PyTuple_GetItem(items, i));
        return;
    }
    if (job->stored++ >= job->node->result_count)
        return;
    const tg_value *result = job->node->results[job->stored - 1];
    PyObject *dtype = state->dtypes[result->type.dtype];
    if (result->type.kind == TG_TYPE_TENSOR && dtype && py_is(object, state->Tensor) &&
        py_attribute(context->ctx, object, state->names.dtype) != dtype)
        object = py_temporary(context->ctx,
                              PyObject_CallMethodObjArgs(object, state->names.to, dtype, NULL));
    Py_XDECREF((PyObject *)job->frame->objects[result->id]);
    job->frame->objects[result->id] = (tg_object *)Py_NewRef(object);
}

/* A return that is a written argument is no result. */
static void store_returns(evaluation *job, PyObject *returned)
{
    const tg_op *op = job->node->op;
    tg_context *ctx = job->frame->host->ctx;
    for (size_t i = 0; i < op->return_count; i++) {
        if (op->returns[i].is_written)
            continue;
        store_results(job, op->return_count == 1
                               ? returned
                               : py_temporary(ctx, PySequence_GetItem(returned, (Py_ssize_t)i)));
    }
}

static void evaluate(tg_context *ctx, void *state)
{
    evaluation *job = state;
    const tg_node *node = job->node;
    const tg_op *op = node->op;
    if (!op->schema)
        tg_fail_at(ctx, node, TG_UNSUPPORTED, "PyTorch has no such operator");
    size_t positional = 0;
    while (positional < op->param_count && !op->params[positional].is_keyword_only)
        positional++;
    PyObject *args = py_temporary(ctx, PyTuple_New((Py_ssize_t)positional));
    PyObject *kwargs = positional < op->param_count ? py_temporary(ctx, PyDict_New()) : NULL;
    for (size_t i = 0; i < op->param_count; i++) {
        PyObject *object = argument(job->frame, node, &node->args[i], op->params[i].type);
        if (i < positional)
            PyTuple_SetItem(args, (Py_ssize_t)i, Py_NewRef(object));
        else if (PyDict_SetItemString(kwargs, op->params[i].name, object) != 0)
            py_check(ctx, NULL);
    }
    py_context *context = job->frame->host->self;
    PyObject *kernel = job->is_in_place
                           ? py_temporary(ctx, CALL_KERNELS(context, "in_place", "s", op->base))
                           : kernel_of(context, op);
    PyObject *result = py_temporary(ctx, PyObject_Call(kernel, args, kwargs));
    if (op->is_mutable)
        store_returns(job, result);
    else if (op->return_count > 0)
        store_results(job, result);
    if (job->stored != node->result_count)
        tg_fail_at(ctx, node, TG_GUARD, "there are %zu results, but the graph holds for %zu",
                   job->stored, node->result_count);
}

static void check_interrupt(const tg_host *host)
{
    if (PyErr_CheckSignals() != 0)
        py_check(host->ctx, NULL);
}

static void call_kernel(const tg_host *host, evaluation job)
{
    /* A try of its own, so that its temporaries do not keep the results alive. */
    if (tg_try(host->ctx, evaluate, &job) != TG_OK)
        tg_fail_again(host->ctx);
    check_interrupt(host);
}

static void run(const tg_host *host, tg_frame *frame, const tg_node *node)
{
    call_kernel(host, (evaluation){frame, node});
}

static void describe(const tg_host *host, tg_object *object, tg_concrete *out)
{
    const py_state *state = ((py_context *)host->self)->state;
    PyObject *given = (PyObject *)object;
    out->dtype = TG_DTYPE_UNKNOWN;
    out->rank = 0;
    if (py_is(given, state->Tensor)) {
        out->kind = TG_TYPE_TENSOR;
        out->dtype = py_to_dtype(state, py_attribute(host->ctx, given, state->names.dtype));
        out->rank =
            py_to_sizes(host->ctx, py_attribute(host->ctx, given, state->names.shape), out->sizes);
    } else if (py_to_number(host->ctx, given, &out->number)) {
        out->kind = TG_TYPE_NUMBER;
    } else {
        out->kind = given == Py_None ? TG_TYPE_NONE : TG_TYPE_OTHER;
    }
}

static void strides(const tg_host *host, tg_object *tensor, int64_t *out)
{
    const py_state *state = ((py_context *)host->self)->state;
    PyObject *tuple = PyObject_CallMethodObjArgs((PyObject *)tensor, state->names.stride, NULL);
    py_to_sizes(host->ctx, py_temporary(host->ctx, tuple), out);
}

static tg_object *bytes(const tg_host *host, tg_object *tensor, const void **data, size_t *size)
{
    py_context *context = host->self;
    PyObject *held = py_check(host->ctx, CALL_KERNELS(context, "in_main_memory", "(O)", tensor));
    *data = PyLong_AsVoidPtr(PyTuple_GetItem(held, 1));
    *size = PyLong_AsSize_t(PyTuple_GetItem(held, 2));
    return (tg_object *)held;
}

static tg_object *number(const tg_host *host, tg_number value)
{
    return (tg_object *)py_check(host->ctx, py_from_number(value));
}

static tg_object *retain(tg_object *object)
{
    return (tg_object *)Py_NewRef((PyObject *)object);
}

/* Whether the caller's reference is the only way to the tensor's memory. */
static bool is_exclusive(const tg_host *host, tg_object *tensor)
{
    py_context *context = host->self;
    if (Py_REFCNT((PyObject *)tensor) > 1)
        return false;
    PyObject *answer = py_check(host->ctx, CALL_KERNELS(context, "owns_memory", "(O)", tensor));
    bool owns_memory = answer == Py_True;
    Py_DECREF(answer);
    return owns_memory;
}

static void update(const tg_host *host, tg_frame *frame, const tg_node *node)
{
    tg_object *first = frame->objects[node->args[0].value->id];
    call_kernel(host, (evaluation){frame, node, .is_in_place = is_exclusive(host, first)});
}

static tg_object *join(const tg_host *host, tg_object *const *parts, size_t count, int axis)
{
    py_context *context = host->self;
    PyObject *list = py_temporary(host->ctx, PyList_New((Py_ssize_t)count));
    for (size_t i = 0; i < count; i++)
        PyList_SetItem(list, (Py_ssize_t)i, Py_NewRef((PyObject *)parts[i]));
    return (tg_object *)py_check(host->ctx, CALL_KERNELS(context, "join", "Oi", list, axis));
}

static tg_object *unshared(const tg_host *host, tg_object *tensor)
{
    if (is_exclusive(host, tensor))
        return retain(tensor);
    return (tg_object *)py_check(host->ctx, PyObject_CallMethod((PyObject *)tensor, "clone", NULL));
}

static void release(tg_object *object)
{
    Py_XDECREF((PyObject *)object);
}

static void progress(const tg_host *host, uint64_t done, uint64_t total)
{
    py_context *context = host->self;
    check_interrupt(host);
    if (context->progress)
        Py_DECREF(py_check(host->ctx,
                           PyObject_CallFunction(context->progress, "KK", (unsigned long long)done,
                                                 (unsigned long long)total)));
}

tg_frame *py_frame_for(py_context *context, const tg_graph *graph, PyObject *inputs)
{
    const tg_region *body = &graph->body;
    tg_refuse_if_blocked(graph, "run this graph");
    if (PyTuple_Size(inputs) != (Py_ssize_t)body->inputs.count)
        tg_fail(graph->ctx, TG_INVALID, "the graph takes a tuple of %zu inputs",
                body->inputs.count);
    tg_frame *frame = tg_frame_new(graph, &context->host);
    for (size_t i = 0; i < body->inputs.count; i++)
        frame->objects[body->inputs.items[i]->id] =
            (tg_object *)Py_NewRef(PyTuple_GetItem(inputs, (Py_ssize_t)i));
    return frame;
}

void py_host_init(py_context *context)
{
    context->host = (tg_host){
        .ctx = context->ctx,
        .self = context,
        .overloads = overloads,
        .weight = weight,
        .run = run,
        .update = update,
        .join = join,
        .describe = describe,
        .strides = strides,
        .bytes = bytes,
        .number = number,
        .unshared = unshared,
        .retain = retain,
        .release = release,
        .decompose = py_decompose,
        .progress = progress,
        .check_interrupt = check_interrupt,
    };
}
