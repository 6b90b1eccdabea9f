/* truegraph._core.diff, and the comparison of two graphs for other functions. */
#include "python/bind/diff.h"

#include "inspect/describe.h"

typedef struct request {
    const py_graph *before, *after;
    py_compared *then;
    void *state;
} request;

static void compare(tg_context *ctx, void *state)
{
    const request *job = state;
    tg_arena *arena = tg_scratch(ctx);
    tg_number_values_for_now(job->before->graph, arena);
    tg_number_values_for_now(job->after->graph, arena);
    tg_comparison comparison = tg_compare(job->before->graph, job->after->graph, arena);
    job->then(ctx, &comparison, job->state);
}

bool py_compare(const py_graph *before, const py_graph *after, py_compared *then, void *state)
{
    /* Always in one order, so that two threads cannot each hold one lock and want the other. */
    bool is_before_first = (uintptr_t)before->context < (uintptr_t)after->context;
    py_context *first = is_before_first ? before->context : after->context;
    py_context *second = is_before_first ? after->context : before->context;
    py_lock(first);
    py_lock(second);
    bool is_done = py_try(after->context, compare, &(request){before, after, then, state});
    py_unlock(second);
    py_unlock(first);
    return is_done;
}

static void print_changes(tg_context *ctx, const tg_comparison *comparison, void *text)
{
    tg_buffer out = {.arena = tg_scratch(ctx)};
    tg_print_changes(&out, comparison->changes, false);
    *(PyObject **)text = py_check(ctx, py_text(tg_buffer_text(&out)));
}

static PyObject *diff(PyObject *module, PyObject *args)
{
    PyObject *first, *second, *text = NULL;
    if (!PyArg_ParseTuple(args, "OO", &first, &second))
        return NULL;
    const py_graph *before = py_as_graph(module, first);
    const py_graph *after = before ? py_as_graph(module, second) : NULL;
    return after && py_compare(before, after, print_changes, (void *)&text) ? text : NULL;
}

PyMethodDef py_diff_functions[] = {{"diff", diff, METH_VARARGS}, {NULL}};
