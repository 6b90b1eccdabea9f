/* truegraph._core.first_divergence. */
#include "passes/divergence.h"
#include "passes/passes.h"
#include "python/bind/diff.h"
#include "python/state.h"

typedef struct side {
    const py_graph *graph;
    PyObject *inputs; /* a tuple */
} side;

typedef struct request {
    side before, after;
    PyObject *prepare, *differ;
    tg_object **kept; /* the first graph's results, by value id */
    Py_ssize_t position;
} request;

static tg_frame *frame_for(tg_context *ctx, const request *job, side one)
{
    py_temporary(ctx, PyObject_CallNoArgs(job->prepare));
    return py_frame_for(one.graph->context, one.graph->graph, one.inputs);
}

static void run_first(tg_context *ctx, void *state)
{
    request *job = state;
    tg_replay_keeping(frame_for(ctx, job, job->before), job->kept);
}

static void release_kept(void *state)
{
    const request *job = state;
    for (uint32_t id = 0; id < job->before.graph->graph->value_count; id++)
        Py_XDECREF((PyObject *)job->kept[id]);
}

static bool differ(void *state, tg_object *reference, tg_object *other)
{
    const request *job = state;
    PyObject *answer = py_check(job->after.graph->context->ctx,
                                PyObject_CallFunctionObjArgs(job->differ, reference, other, NULL));
    bool is_different = answer == Py_True;
    Py_DECREF(answer);
    return is_different;
}

/* Among the listed nodes; -1 for NULL. */
static Py_ssize_t position_of(tg_context *ctx, const tg_graph *graph, const tg_node *node)
{
    tg_node_list nodes = py_listed_nodes(graph, tg_scratch(ctx));
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i] == node)
            return (Py_ssize_t)i;
    return -1;
}

static void run_both(tg_context *ctx, const tg_comparison *comparison, void *state)
{
    request *job = state;
    job->kept = TG_ARRAY(tg_scratch(ctx), tg_object *, comparison->before->value_count);
    tg_defer(ctx, release_kept, job);
    if (!py_try(job->before.graph->context, run_first, job))
        py_check(ctx, NULL);
    tg_reference_run reference = {comparison->before, job->kept, &comparison->partners, differ,
                                  job};
    const tg_node *found = tg_first_divergence(frame_for(ctx, job, job->after), &reference);
    job->position = position_of(ctx, comparison->after, found);
}

static PyObject *first_divergence(PyObject *module, PyObject *args)
{
    request job = {0};
    PyObject *first = NULL, *second = NULL;
    if (!PyArg_ParseTuple(args, "OO!OO!OO", &first, &PyTuple_Type, &job.before.inputs, &second,
                          &PyTuple_Type, &job.after.inputs, &job.prepare, &job.differ))
        return NULL;
    job.before.graph = py_as_graph(module, first);
    job.after.graph = job.before.graph ? py_as_graph(module, second) : NULL;
    if (!job.after.graph || !py_compare(job.before.graph, job.after.graph, run_both, &job))
        return NULL;
    return job.position < 0 ? Py_NewRef(Py_None) : PyLong_FromSsize_t(job.position);
}

PyMethodDef py_divergence_functions[] = {{"first_divergence", first_divergence, METH_VARARGS},
                                         {NULL}};
