/* What is noted of a module's call besides its operators: what it returned, and how long it took.
 */
#include "python/record/recorder.h"

#include "base/system.h"

enum { DEEPEST_RESULT = 4, MOST_ITEMS = 256 }; /* of the containers that are searched for tensors */

/* A clock that stands still during the recorder's own work. */
static int64_t model_time(const py_recorder *recorder)
{
    return recorder->synchronize ? tg_os_nanoseconds() - recorder->own_nanoseconds : 0;
}

void py_open_call(py_recorder *recorder, tg_scope *scope)
{
    TG_PUSH(recorder->arena, &recorder->calls,
            (py_call){scope, recorder->graph->node_count, model_time(recorder)});
}

/* Runs none of the user's code: subclasses of containers are read as their bases. */
static void find_tensors(py_recorder *recorder, PyObject *object, int depth, tg_type_list *found)
{
    const py_state *state = recorder->context->state;
    if ((PyObject *)Py_TYPE(object) == state->Wrapper) {
        const py_link *link =
            (py_link *)py_attribute(recorder->context->ctx, object, state->names._link);
        if (link->recorder == recorder)
            tg_type_list_add(found, &link->value->type);
        return;
    }
    if (depth == DEEPEST_RESULT)
        return;
    if (PyTuple_Check(object)) {
        for (Py_ssize_t i = 0; i < PyTuple_Size(object) && i < MOST_ITEMS; i++)
            find_tensors(recorder, PyTuple_GetItem(object, i), depth + 1, found);
    } else if (PyList_Check(object)) {
        for (Py_ssize_t i = 0; i < PyList_Size(object) && i < MOST_ITEMS; i++)
            find_tensors(recorder, PyList_GetItem(object, i), depth + 1, found);
    } else if (PyDict_Check(object)) {
        PyObject *item;
        for (Py_ssize_t at = 0; at < MOST_ITEMS && PyDict_Next(object, &at, NULL, &item);)
            find_tensors(recorder, item, depth + 1, found);
    }
}

void py_note_return(py_recorder *recorder, PyObject *result)
{
    if (recorder->calls.count == 0)
        return;
    const py_call *call = &recorder->calls.items[recorder->calls.count - 1];
    tg_graph *graph = recorder->graph;
    int64_t nanoseconds = model_time(recorder) - call->start;
    if (!call->scope) {
        graph->nanoseconds += nanoseconds;
        return;
    }
    call->scope->nanoseconds = nanoseconds;
    tg_type_list found = {0};
    find_tensors(recorder, result, 0, &found);
    if (found.count > 0)
        call->scope->returned =
            tg_intern(graph->ctx, tg_type_list_text(tg_scratch(graph->ctx), &found));
    if (graph->node_count == call->node_count)
        TG_PUSH(graph->arena, &graph->empty_calls, call->scope);
}
