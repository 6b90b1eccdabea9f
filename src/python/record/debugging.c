/* The Recorder's methods for measured values, gradients and failures. _core.pyi documents them. */
#include "passes/measured.h"
#include "python/record/method.h"

static tg_statistics *statistics_of(py_recorder *recorder, PyObject *tensor)
{
    PyObject *real = NULL;
    tg_value *value = py_value_of(recorder, tensor, &real);
    return py_measure(recorder, value, real);
}

METHOD(start_measuring)
{
    PyObject *measure = NULL, *edge_of = NULL;
    PARSE("OO", &measure, &edge_of);
    recorder->measurements.statistics_of = py_own(recorder, Py_NewRef(measure));
    if (edge_of != Py_None)
        recorder->measurements.edge_of = py_own(recorder, Py_NewRef(edge_of));
    recorder->graph->is_measured = true;
    return Py_None;
}

METHOD(measure)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    statistics_of(recorder, tensor);
    return Py_None;
}

METHOD(measure_output)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    tg_region *body = &recorder->graph->body;
    if (body->outputs.count > 0)
        body->outputs.items[body->outputs.count - 1].statistics = statistics_of(recorder, tensor);
    return Py_None;
}

METHOD(set_gradient_norm)
{
    PyObject *subject = NULL;
    double norm = 0;
    PARSE("Od", &subject, &norm);
    tg_statistics *statistics = PyLong_Check(subject)
                                    ? py_statistics_at_edge(recorder, py_to_int64(ctx, subject))
                                    : statistics_of(recorder, subject);
    if (statistics) {
        statistics->has_gradient = true;
        statistics->gradient_norm = norm;
    }
    return Py_None;
}

static tg_values values_of(py_recorder *recorder, PyObject *list)
{
    tg_values values = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++)
        TG_PUSH(tg_scratch(recorder->context->ctx), &values,
                py_value_for(recorder, PyList_GetItem(list, i)));
    return values;
}

METHOD(explain_missing_gradients)
{
    PyObject *losses = NULL, *parameters = NULL;
    PARSE("O!O!", &PyList_Type, &losses, &PyList_Type, &parameters);
    tg_explain_missing_gradients(recorder->graph, values_of(recorder, losses),
                                 values_of(recorder, parameters));
    return Py_None;
}

METHOD(come_back)
{
    (void)ctx, (void)args;
    py_come_back(recorder);
    return Py_None;
}

METHOD(set_placement)
{
    PyObject *tensor = NULL, *placement = NULL;
    PARSE("OU", &tensor, &placement);
    tg_value *value = py_value_for(recorder, tensor);
    if (!value->placement)
        value->placement = py_intern(ctx, placement);
    return Py_None;
}

void py_note_failure(py_recorder *recorder, PyObject *error, tg_failure failure)
{
    recorder->error = py_own(recorder, Py_NewRef(error));
    recorder->failure = failure;
}

METHOD(note_failure)
{
    PyObject *error = NULL, *tensors = NULL, *location = NULL;
    PARSE("OO!O", &error, &PyList_Type, &tensors, &location);
    if (error == recorder->error)
        return Py_None;
    tg_values operands = values_of(recorder, tensors);
    tg_arg list = tg_arg_list(recorder->graph, operands.count);
    for (size_t i = 0; i < operands.count; i++)
        list.items[i] = tg_arg_value(operands.items[i]);
    tg_site site = {py_site(recorder).scope, py_to_location(ctx, location)};
    py_note_failure(recorder, error, (tg_failure){NULL, list.items, list.count, site});
    return Py_None;
}

METHOD(failure_text)
{
    (void)args;
    return py_temporary(ctx, py_text(tg_failure_text(tg_scratch(ctx), &recorder->failure)));
}

METHOD(end_at_failure)
{
    PyObject *error = NULL, *message = NULL;
    PARSE("UU", &error, &message);
    tg_graph_end_at_failure(recorder->graph, &recorder->failure, py_intern(ctx, error),
                            py_intern(ctx, message));
    return Py_None;
}
