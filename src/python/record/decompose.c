/* Records another way to compute a node. truegraph/_export/decompositions/decomposer.py chooses the
 * way and runs it. */
#include "python/record/recorder.h"

/* Python holds a request in a capsule, which is renamed once its node may be gone. */
#define REQUEST "truegraph.request"

typedef struct request {
    py_context *context;
    const tg_node *node;
} request;

static void expire(void *capsule)
{
    PyCapsule_SetName(capsule, "truegraph.expired");
}

static PyObject *open_decomposition(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *capsule = NULL;
    PyObject *session = NULL;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &session))
        return NULL;
    const request *asked = PyCapsule_GetPointer(capsule, REQUEST);
    PyObject *name = asked ? py_text(asked->node->op->name) : NULL;
    py_recorder *recorder = name ? py_recorder_new(asked->context, session, name) : NULL;
    Py_XDECREF(name);
    if (recorder)
        recorder->fixed = asked->node->site.location;
    return (PyObject *)recorder;
}

typedef struct reading {
    const tg_node *node;
    py_recorder *recorder;
    PyObject *make_tensor, *result;
    tg_map seen;
} reading;

static PyObject *number_for(py_recorder *recorder, tg_sym sym)
{
    tg_context *ctx = recorder->context->ctx;
    if (!sym->has_hint)
        tg_fail(ctx, TG_UNSUPPORTED, "the example has no value for %s",
                tg_sym_text(tg_scratch(ctx), sym));
    return sym->kind == TG_NUMBER_BOOL ? py_temporary(ctx, py_from_number(py_pin(recorder, sym)))
                                       : py_from_sym(recorder, sym);
}

static PyObject *object_for(tg_context *ctx, const reading *job, const tg_arg *arg,
                            tg_param_type type)
{
    py_context *context = job->recorder->context;
    if (arg->kind == TG_ARG_NUMBER)
        return number_for(job->recorder, arg->number);
    if (arg->kind != TG_ARG_VALUE && arg->kind != TG_ARG_LIST)
        return py_from_plain_arg(context, arg, type);
    const tg_type *tensor = arg->kind == TG_ARG_VALUE ? &arg->value->type : NULL;
    Py_ssize_t count = tensor ? tensor->rank : (Py_ssize_t)arg->count;
    PyObject *list = py_temporary(ctx, PyList_New(count));
    for (Py_ssize_t i = 0; i < count; i++)
        PyList_SetItem(list, i,
                       Py_NewRef(tensor ? number_for(job->recorder, tensor->sizes[i])
                                        : object_for(ctx, job, &arg->items[i], type)));
    if (!tensor)
        return list;
    tg_arg dtype = tg_arg_dtype(tensor->dtype);
    return py_temporary(
        ctx, PyObject_CallFunctionObjArgs(
                 job->make_tensor, py_from_plain_arg(context, &dtype, TG_PARAM_DTYPE), list, NULL));
}

static void add_symbol(void *state, tg_sym symbol)
{
    py_recorder *recorder = ((reading *)state)->recorder;
    tg_value *input = tg_graph_add_input(recorder->graph, symbol->name, tg_number_type(symbol));
    tg_record_outside(recorder->core, input, &(tg_observed){TG_TYPE_NUMBER});
}

static void add_symbols_of_number(void *state, tg_sym number)
{
    reading *job = state;
    tg_sym_visit(job->recorder->arena, &job->seen, number, add_symbol, job);
}

static void add_symbols_of_value(void *state, tg_value *value)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        add_symbols_of_number(state, value->type.sizes[axis]);
}

static void read_arguments(tg_context *ctx, void *state)
{
    reading *job = state;
    const tg_node *node = job->node;
    if (!job->recorder->session)
        tg_fail(ctx, TG_INVALID, "the capture is over");
    tg_node_visit(node, &(tg_visitor){add_symbols_of_value, add_symbols_of_number, job});
    PyObject *all = py_temporary(ctx, PyDict_New());
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_param *param = &node->op->params[i];
        if (PyDict_SetItemString(all, param->name,
                                 object_for(ctx, job, &node->args[i], param->type)) != 0)
            py_check(ctx, NULL);
    }
    job->result = Py_NewRef(all);
}

static PyObject *decomposed_arguments(PyObject *module, PyObject *args)
{
    const py_state *state = PyModule_GetState(module);
    PyObject *capsule = NULL;
    reading job = {0};
    if (!PyArg_ParseTuple(args, "OO!O", &capsule, state->Recorder, &job.recorder, &job.make_tensor))
        return NULL;
    const request *asked = PyCapsule_GetPointer(capsule, REQUEST);
    if (!asked)
        return NULL;
    job.node = asked->node;
    return py_try(asked->context, read_arguments, &job) ? job.result : NULL;
}

static PyObject *has_guard_on_data(PyObject *module, PyObject *object)
{
    const py_graph *given = py_as_graph(module, object);
    if (!given)
        return NULL;
    const tg_region *body = &given->graph->body;
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_sym condition = tg_node_condition(body->nodes.items[i]);
        if (condition && condition->sources & TG_FROM_DATA)
            return Py_NewRef(Py_True);
    }
    return Py_NewRef(Py_False);
}

PyMethodDef py_decompose_functions[] = {
    {"open_decomposition", open_decomposition, METH_VARARGS},
    {"decomposed_arguments", decomposed_arguments, METH_VARARGS},
    {"has_guard_on_data", has_guard_on_data, METH_O},
    {NULL}};

static tg_graph *take_graph(py_context *context, PyObject *object, tg_site site)
{
    py_graph *recorded =
        (py_graph *)py_check(context->ctx, (PyObject *)py_as_graph(context->module, object));
    tg_graph *graph = recorded->graph;
    recorded->graph = NULL;
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        graph->body.nodes.items[i]->site = site;
    return graph;
}

tg_graph *py_decompose(const tg_host *host, const tg_node *node, bool by_user, const char **why)
{
    py_context *context = host->self;
    tg_context *ctx = host->ctx;
    const tg_op *op = node->op->wraps ? node->op->wraps : node->op;
    if (!context->decompose || !op->schema)
        return NULL;
    PyObject *ways = py_temporary(ctx, PyObject_CallMethod(context->decompose, "ways", "sO",
                                                           op->name, by_user ? Py_True : Py_False));
    if (by_user && !PyObject_IsTrue(ways))
        return NULL;

    request *asked = TG_NEW(tg_scratch(ctx), request);
    *asked = (request){context, node};
    PyObject *capsule = py_temporary(ctx, PyCapsule_New(asked, REQUEST, NULL));
    tg_defer(ctx, expire, capsule);
    PyObject *copying = node->op->wraps ? py_copying(context, node->op) : Py_None;
    PyObject *result = py_temporary(ctx, PyObject_CallMethod(context->decompose, "record", "OsOO",
                                                             capsule, op->name, ways, copying));
    if (result != Py_None && !PyUnicode_Check(result))
        return take_graph(context, result, node->site);
    *why = py_intern(ctx, result);
    return NULL;
}
