/* TensorBoard, pictures and the summary. */
#include "python/extension.h"

#include "tensorboard/write.h"
#include "view/draw.h"
#include "view/summary.h"

typedef struct request {
    const tg_graph *graph;
    const char *text; /* a path or a format */
    int depth;
    PyObject *result;
} request;

static PyObject *bytes_of(tg_context *ctx, const tg_buffer *buffer)
{
    return py_temporary(ctx, PyBytes_FromStringAndSize(buffer->data, (Py_ssize_t)buffer->size));
}

static void write_tensorboard_body(tg_context *ctx, void *state)
{
    (void)ctx;
    const request *r = state;
    tg_write_tensorboard(r->graph, r->text);
}

static void events_body(tg_context *ctx, void *state)
{
    request *r = state;
    tg_graph_events events = tg_tensorboard_events(r->graph, tg_scratch(ctx));
    PyObject *graph = bytes_of(ctx, &events.graph);
    r->result =
        py_check(ctx, r->graph->is_profiled ? PyTuple_Pack(2, graph, bytes_of(ctx, &events.profile))
                                            : PyTuple_Pack(1, graph));
}

static void draw_body(tg_context *ctx, void *state)
{
    (void)ctx;
    const request *r = state;
    tg_draw(r->graph, r->text, r->depth);
}

static void render_body(tg_context *ctx, void *state)
{
    request *r = state;
    tg_buffer picture = {.arena = tg_scratch(ctx)};
    tg_render(&picture, r->graph, r->text, r->depth);
    r->result = Py_NewRef(bytes_of(ctx, &picture));
}

static void summary_body(tg_context *ctx, void *state)
{
    request *r = state;
    tg_buffer text = {.arena = tg_scratch(ctx)};
    tg_print_summary(&text, r->graph, r->depth);
    r->result = py_check(ctx, py_text(tg_buffer_text(&text)));
}

static PyObject *serve(PyObject *module, PyObject *object, request r,
                       void (*body)(tg_context *ctx, void *state))
{
    py_graph *graph = py_as_graph(module, object);
    if (!graph)
        return NULL;
    r.graph = graph->graph;
    if (!py_try(graph->context, body, &r))
        return NULL;
    return r.result ? r.result : Py_NewRef(Py_None);
}

static PyObject *write_tensorboard(PyObject *module, PyObject *args)
{
    PyObject *graph;
    request r = {0};
    if (!PyArg_ParseTuple(args, "Oy", &graph, &r.text))
        return NULL;
    return serve(module, graph, r, write_tensorboard_body);
}

static PyObject *tensorboard_events(PyObject *module, PyObject *graph)
{
    return serve(module, graph, (request){0}, events_body);
}

static PyObject *draw(PyObject *module, PyObject *args)
{
    PyObject *graph;
    request r = {0};
    if (!PyArg_ParseTuple(args, "Oyi", &graph, &r.text, &r.depth))
        return NULL;
    return serve(module, graph, r, draw_body);
}

static PyObject *render(PyObject *module, PyObject *args)
{
    PyObject *graph;
    request r = {0};
    if (!PyArg_ParseTuple(args, "Os", &graph, &r.text))
        return NULL;
    return serve(module, graph, r, render_body);
}

static PyObject *summary(PyObject *module, PyObject *args)
{
    PyObject *graph;
    request r = {0};
    if (!PyArg_ParseTuple(args, "Oi", &graph, &r.depth))
        return NULL;
    return serve(module, graph, r, summary_body);
}

PyMethodDef py_show_functions[] = {
    {"write_tensorboard", write_tensorboard, METH_VARARGS},
    {"tensorboard_events", tensorboard_events, METH_O},
    {"draw", draw, METH_VARARGS},
    {"render", render, METH_VARARGS},
    {"summary", summary, METH_VARARGS},
    {NULL},
};
