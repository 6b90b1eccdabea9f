/* truegraph._core.load */
#include "formats/check.h"
#include "python/state.h"

typedef struct request {
    const char *path;
    tg_graph *graph;
} request;

static void read_graph(tg_context *ctx, void *state)
{
    request *job = state;
    job->graph = tg_read_checked(ctx, job->path, TG_TO_EXPORT).graph;
}

static PyObject *load(PyObject *module, PyObject *args)
{
    request job = {0};
    if (!PyArg_ParseTuple(args, "y", &job.path))
        return NULL;
    py_context *context = py_context_new(module);
    if (!context)
        return NULL;
    PyObject *graph = py_try(context, read_graph, &job) ? py_graph_new(context, job.graph) : NULL;
    Py_DECREF(context);
    return graph;
}

PyMethodDef py_load_functions[] = {{"load", load, METH_VARARGS}, {NULL}};
