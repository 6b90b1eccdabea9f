/* truegraph._core.load */
#include "inspect/check.h"
#include "python/state.h"

typedef struct request {
    const char *path;
    tg_document document;
} request;

static void read_graph(tg_context *ctx, void *state)
{
    request *job = state;
    job->document = tg_read_checked(ctx, job->path, TG_TO_EXPORT);
}

/* The graph, and whether it is from a `.tg` file. */
static PyObject *load(PyObject *module, PyObject *args)
{
    request job = {0};
    if (!PyArg_ParseTuple(args, "y", &job.path))
        return NULL;
    py_context *context = py_context_new(module);
    if (!context)
        return NULL;
    PyObject *graph =
        py_try(context, read_graph, &job) ? py_graph_new(context, job.document.graph) : NULL;
    Py_DECREF(context);
    return Py_BuildValue("(NO)", graph, job.document.kind == TG_FILE_TEXT ? Py_True : Py_False);
}

PyMethodDef py_load_functions[] = {{"load", load, METH_VARARGS}, {NULL}};
