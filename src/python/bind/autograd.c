/* A graph of foreign operators from lists that describe autograd's. */
#include "python/state.h"

typedef struct history {
    const char *name;
    PyObject *calls; /* each is (number of the call around it or -1, name, class name) */
    /* Each is a leaf, (origin, name, type), or a node, (operator, number of a call or -1, operands,
     * result types). A type is (torch.dtype, sizes). Values are numbered as they come. */
    PyObject *steps;
    PyObject *outputs; /* each is (name, value) */
    py_context *context;
    tg_graph *graph;
    tg_arena *arena;
    TG_VEC(tg_value *) values;
    TG_VEC(const tg_scope *) scopes;
} history;

static void require(const history *h, bool is_right)
{
    if (is_right)
        return;
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "a number is out of range");
    py_check(h->graph->ctx, NULL);
}

static void for_each(history *h, PyObject *list, void (*add)(history *h, PyObject *item))
{
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++)
        add(h, PyList_GetItem(list, i));
}

static tg_type type_from(const history *h, PyObject *type)
{
    PyObject *dtype, *sizes;
    require(h, PyArg_ParseTuple(type, "OO!", &dtype, &PyList_Type, &sizes));
    Py_ssize_t rank = PyList_Size(sizes);
    require(h, rank <= TG_MAX_RANK);
    tg_sym *syms = TG_ARRAY(h->arena, tg_sym, rank);
    for (Py_ssize_t axis = 0; axis < rank; axis++) {
        long long size = PyLong_AsLongLong(PyList_GetItem(sizes, axis));
        require(h, !PyErr_Occurred());
        syms[axis] = size >= 0 ? tg_sym_int(h->graph->ctx, size) : NULL;
    }
    return tg_tensor_type(py_to_dtype(h->context->state, dtype), (int)rank, syms);
}

static tg_arg value_from(const history *h, PyObject *number)
{
    size_t index = PyLong_AsSize_t(number);
    require(h, index < h->values.count);
    return tg_arg_value(h->values.items[index]);
}

static const tg_scope *scope_from(const history *h, Py_ssize_t number)
{
    require(h, number < (Py_ssize_t)h->scopes.count);
    return number < 0 ? NULL : h->scopes.items[number];
}

static void add_leaf(history *h, PyObject *item)
{
    const char *origin;
    PyObject *text, *type;
    require(h, PyArg_ParseTuple(item, "sOO", &origin, &text, &type));
    const char *name = py_intern(h->graph->ctx, text);
    tg_origin kind = tg_equal(origin, "parameter") ? TG_ORIGIN_PARAMETER : TG_ORIGIN_BUFFER;
    tg_value *leaf = tg_equal(origin, "input")
                         ? tg_graph_add_input(h->graph, name, type_from(h, type))
                         : tg_graph_add_weight(h->graph, kind, name, type_from(h, type));
    TG_PUSH(h->arena, &h->values, leaf);
}

static void add_call(history *h, PyObject *item)
{
    tg_context *ctx = h->graph->ctx;
    Py_ssize_t parent;
    PyObject *name, *class_name;
    require(h, PyArg_ParseTuple(item, "nUU", &parent, &name, &class_name));
    const tg_scope *scope = tg_scope_new(ctx, scope_from(h, parent), py_intern(ctx, name), NULL,
                                         py_intern(ctx, class_name));
    TG_PUSH(h->arena, &h->scopes, scope);
}

static void add_node(history *h, PyObject *item)
{
    tg_context *ctx = h->graph->ctx;
    PyObject *name, *operands, *types;
    Py_ssize_t call;
    require(h, PyArg_ParseTuple(item, "UnO!O!", &name, &call, &PyList_Type, &operands, &PyList_Type,
                                &types));
    Py_ssize_t count = PyList_Size(operands);
    tg_arg *args = TG_ARRAY(h->arena, tg_arg, count);
    for (Py_ssize_t i = 0; i < count; i++)
        args[i] = value_from(h, PyList_GetItem(operands, i));
    tg_node *node = tg_node_new(h->graph, tg_op_foreign(ctx, "autograd", py_intern(ctx, name)),
                                args, (size_t)count, (tg_site){scope_from(h, call)});
    for (Py_ssize_t i = 0; i < PyList_Size(types); i++)
        TG_PUSH(h->arena, &h->values,
                tg_node_add_result(h->graph, node, type_from(h, PyList_GetItem(types, i))));
    tg_region_append(h->graph, &h->graph->body, node);
}

static void add_step(history *h, PyObject *item)
{
    (PyTuple_Size(item) == 3 ? add_leaf : add_node)(h, item);
}

static void add_output(history *h, PyObject *item)
{
    PyObject *name, *value;
    require(h, PyArg_ParseTuple(item, "UO", &name, &value));
    tg_graph_add_output(h->graph, (tg_output){py_intern(h->graph->ctx, name), TG_ROLE_RESULT,
                                              value_from(h, value)});
}

static void build(tg_context *ctx, void *state)
{
    history *h = state;
    h->arena = tg_scratch(ctx);
    h->graph = tg_graph_new(ctx, h->name);
    for_each(h, h->calls, add_call);
    for_each(h, h->steps, add_step);
    for_each(h, h->outputs, add_output);
}

static PyObject *autograd_graph(PyObject *module, PyObject *args)
{
    history h = {0};
    if (!PyArg_ParseTuple(args, "sO!O!O!", &h.name, &PyList_Type, &h.calls, &PyList_Type, &h.steps,
                          &PyList_Type, &h.outputs))
        return NULL;
    h.context = py_context_new(module);
    if (!h.context)
        return NULL;
    PyObject *graph = py_try(h.context, build, &h) ? py_graph_new(h.context, h.graph) : NULL;
    Py_DECREF((PyObject *)h.context);
    return graph;
}

PyMethodDef py_autograd_functions[] = {{"autograd_graph", autograd_graph, METH_VARARGS}, {NULL}};
