/* TensorBoard, pictures and the summary. */
#include "python/extension.h"

#include "python/bind/diff.h"
#include "tensorboard/write.h"
#include "view/draw.h"
#include "view/summary.h"

typedef struct request {
    const tg_graph *graph;
    const char *path;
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
    tg_write_tensorboard(r->graph, r->path);
}

static void events_body(tg_context *ctx, void *state)
{
    request *r = state;
    tg_graph_events events = tg_tensorboard_events(r->graph, r->path, tg_scratch(ctx));
    PyObject *graph = bytes_of(ctx, &events.graph);
    r->result =
        py_check(ctx, r->graph->is_profiled ? PyTuple_Pack(2, graph, bytes_of(ctx, &events.profile))
                                            : PyTuple_Pack(1, graph));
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
    if (!PyArg_ParseTuple(args, "Oy", &graph, &r.path))
        return NULL;
    return serve(module, graph, r, write_tensorboard_body);
}

static PyObject *tensorboard_events(PyObject *module, PyObject *args)
{
    PyObject *graph;
    request r = {0};
    if (!PyArg_ParseTuple(args, "Oy", &graph, &r.path))
        return NULL;
    return serve(module, graph, r, events_body);
}

typedef struct draw_request {
    tg_drawing drawing;
    const char *format;
    PyObject *path;        /* bytes, or None */
    Py_ssize_t divergence; /* among the nodes that Python lists; negative if there is none */
    PyObject *result;
} draw_request;

static const char *read_source(tg_arena *arena, const char *file, void *function)
{
    tg_context *ctx = tg_arena_context(arena);
    PyObject *text = py_temporary(ctx, PyObject_CallFunction(function, "N", py_text(file)));
    PyObject *bytes = py_temporary(ctx, PyUnicode_AsEncodedString(text, "utf-8", "replace"));
    return PyBytes_AsString(bytes);
}

static void draw_body(tg_context *ctx, void *state)
{
    draw_request *r = state;
    tg_buffer picture = {.arena = tg_scratch(ctx)};
    char *path = NULL;
    if (r->format) {
        tg_render(&picture, &r->drawing, r->format);
    } else {
        py_check(ctx, PyBytes_AsStringAndSize(r->path, &path, NULL) == 0 ? r->path : NULL);
        tg_draw(&r->drawing, path);
    }
    r->result = Py_NewRef(bytes_of(ctx, &picture));
}

static void draw_changes(tg_context *ctx, const tg_comparison *comparison, void *state)
{
    draw_request *r = state;
    r->drawing.mark = tg_mark_changes;
    tg_comparison shown = *comparison;
    tg_node_list nodes = py_listed_nodes(comparison->after, tg_scratch(ctx));
    if (r->divergence >= 0 && (size_t)r->divergence < nodes.count)
        shown.divergence = nodes.items[r->divergence];
    r->drawing.marks = &shown;
    draw_body(ctx, r);
    r->drawing.marks = NULL;
}

static PyObject *draw(PyObject *module, PyObject *args)
{
    PyObject *object, *earlier, *reader;
    draw_request r = {0};
    if (!PyArg_ParseTuple(args, "OOnzOizO", &object, &earlier, &r.divergence, &r.format, &r.path,
                          &r.drawing.depth, &r.drawing.focus, &reader))
        return NULL;
    const py_graph *graph = py_as_graph(module, object);
    if (!graph)
        return NULL;
    r.drawing.graph = graph->graph;
    r.drawing.read_source = reader == Py_None ? NULL : read_source;
    r.drawing.reader = reader;
    if (earlier == Py_None)
        return py_try(graph->context, draw_body, &r) ? r.result : NULL;
    const py_graph *before = py_as_graph(module, earlier);
    return before && py_compare(before, graph, draw_changes, &r) ? r.result : NULL;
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
    {"tensorboard_events", tensorboard_events, METH_VARARGS},
    {"draw", draw, METH_VARARGS},
    {"summary", summary, METH_VARARGS},
    {NULL},
};
