/* What the files of the CPython extension share. Only the stable ABI is used. */
#ifndef TG_PYTHON_EXTENSION_H
#define TG_PYTHON_EXTENSION_H

#include <Python.h>

#include "passes/host.h"

/* The module's state: its types, and the Python objects that it calls. */
typedef struct py_state py_state;

/* A context, with PyTorch as its host. */
typedef struct py_context {
    PyObject ob_base;
    PyObject *module;
    py_state *state;
    tg_context *ctx;
    tg_host host;
    PyObject *handles; /* a list; handle n is item n - 1 */
    PyObject *kept;    /* a list of objects that C structures point to */

    /* Set these for the length of a call; they are borrowed, and may be NULL. */
    PyObject *decompose; /* what `decomposer.decomposer` returns */
    PyObject *progress;  /* (done, total) -> None */

    /* PyTorch releases the interpreter lock, so a context has one of its own. */
    PyThread_type_lock lock;
    unsigned long owner;
    int depth;
} py_context;

/* truegraph._core.Graph */
typedef struct py_graph {
    PyObject ob_base;
    py_context *context;
    tg_graph *graph;
} py_graph;

/* A new reference, or NULL with an exception set. */
py_context *py_context_new(PyObject *module);

/* The lock is recursive. Hold it to touch the context outside `py_try`. */
void py_lock(py_context *context);
void py_unlock(py_context *context);

/* `tg_try` under the context's lock. A failure becomes the Python exception for its status (a
 * truegraph.Error; OSError for TG_IO), and the result is then false. */
bool py_try(py_context *context, void (*body)(tg_context *ctx, void *state), void *state);

/* Inside `py_try`: returns `object`, or fails with TG_HOST if a Python call gave NULL. */
PyObject *py_check(tg_context *ctx, PyObject *object);

/* The same for a new reference, which is dropped when the innermost `tg_try` returns. */
PyObject *py_temporary(tg_context *ctx, PyObject *object);

/* A str, or None for NULL. Bad UTF-8 is replaced. */
PyObject *py_text(const char *text);

/* Inside `py_try`: a str as an interned string; NULL for None. Lone surrogates are escaped. */
const char *py_intern(tg_context *ctx, PyObject *text);

/* Takes `graph` over, also on failure. */
PyObject *py_graph_new(py_context *context, tg_graph *graph);

/* `object` if it is a Graph; else NULL, with a TypeError. */
py_graph *py_as_graph(PyObject *module, PyObject *object);

/* A call of a function that takes a graph and at most one more argument. */
typedef struct py_request {
    py_context *context;
    tg_graph *graph;
    PyObject *argument;
    PyObject *reply; /* owned; a list, until the body replaces it */
} py_request;

/* Calls `body` with a `py_request` inside `py_try`, and returns its reply. */
PyObject *py_serve(PyObject *module, PyObject *args, void (*body)(tg_context *, void *));

#define PY_SERVED(name)                                                                            \
    static PyObject *serve_##name(PyObject *module, PyObject *args)                                \
    {                                                                                              \
        return py_serve(module, args, name);                                                       \
    }

/* Inside `py_try`: appends the new reference `item`, and takes it. */
void py_append(tg_context *ctx, PyObject *list, PyObject *item);

/* The nodes that `_core.nodes` lists, by whose positions Python and C name them to each other. */
tg_node_list py_listed_nodes(const tg_graph *graph, tg_arena *arena);

/* Each is (kind, subject, message, location, severity). */
void py_append_findings(PyObject *list, const tg_graph *graph);

/* The tables of functions in bind/ and record/, which module.c adds to the module. */
extern PyMethodDef py_calls_hook_functions[];
extern PyMethodDef py_decompose_functions[];
extern PyMethodDef py_graph_functions[];
extern PyMethodDef py_recorder_functions[];
extern PyMethodDef py_containers_functions[];
extern PyMethodDef py_diff_functions[];
extern PyMethodDef py_divergence_functions[];
extern PyMethodDef py_show_functions[];
extern PyMethodDef py_table_functions[];
extern PyMethodDef py_onnx_functions[];
extern PyMethodDef py_load_functions[];
extern PyMethodDef py_autograd_functions[];

#endif
