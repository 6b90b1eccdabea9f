#include "python/record/recorder.h"

static py_reading *reading_of(py_recorder *recorder, const tg_value *value)
{
    py_measurements *all = &recorder->measurements;
    while (all->readings.count <= value->id)
        TG_PUSH(recorder->arena, &all->readings, (py_reading){0});
    return &all->readings.items[value->id];
}

static size_t *writes_to(py_recorder *recorder, const tg_value *value)
{
    uintptr_t storage = tg_memory_of(recorder->core, value)->storage;
    return &tg_map_insert(recorder->arena, &recorder->measurements.writes, recorder, storage)
                ->number;
}

/* NULL if the value has not been measured since its memory was last written. */
static tg_statistics *current_statistics(py_recorder *recorder, const tg_value *value)
{
    const py_reading *reading = reading_of(recorder, value);
    return reading->writes == *writes_to(recorder, value) ? reading->statistics : NULL;
}

static tg_statistics *keep(py_recorder *recorder, tg_value *value, tg_statistics found)
{
    tg_statistics *kept = TG_COPY(recorder->context->ctx->arena, tg_statistics, &found, 1);
    size_t writes = *writes_to(recorder, value);
    *reading_of(recorder, value) = (py_reading){kept, writes};
    if (!value->node && writes == 0)
        value->statistics = kept;
    return kept;
}

tg_statistics *py_measure(py_recorder *recorder, tg_value *value, PyObject *real)
{
    tg_statistics *known = current_statistics(recorder, value);
    if (known)
        return known;
    tg_context *ctx = recorder->context->ctx;
    PyObject *fields = py_temporary(
        ctx, PyObject_CallFunctionObjArgs(recorder->measurements.statistics_of, real, NULL));
    if (fields == Py_None)
        return NULL;
    long long count = 0, zeros = 0, nans = 0, positive = 0, negative = 0;
    double minimum = 0, maximum = 0, mean = 0, deviation = 0;
    if (!PyArg_ParseTuple(fields, "LLLLLdddd", &count, &zeros, &nans, &positive, &negative,
                          &minimum, &maximum, &mean, &deviation))
        py_check(ctx, NULL);
    return keep(
        recorder, value,
        (tg_statistics){count, zeros, nans, positive, negative, minimum, maximum, mean, deviation});
}

/* Asking a view for its edge after a write to its memory would have autograd rebuild its history,
 * which it cannot inside a dispatch mode. Such a view has no current statistics. */
static void note_edge(py_recorder *recorder, const py_operand *operand)
{
    py_measurements *all = &recorder->measurements;
    tg_context *ctx = recorder->context->ctx;
    tg_statistics *statistics = current_statistics(recorder, operand->value);
    if (!statistics)
        return;
    PyObject *edge =
        py_temporary(ctx, PyObject_CallFunctionObjArgs(all->edge_of, operand->given, NULL));
    if (edge != Py_None)
        tg_map_insert(recorder->arena, &all->edges, recorder, (uintptr_t)py_to_int64(ctx, edge))
            ->pointer = statistics;
}

tg_statistics *py_statistics_at_edge(const py_recorder *recorder, int64_t edge)
{
    const tg_map_entry *entry =
        tg_map_find(&recorder->measurements.edges, recorder, (uintptr_t)edge);
    return entry ? entry->pointer : NULL;
}

void py_measure_operands(py_recorder *recorder, const tg_node *node, py_operands operands)
{
    for (size_t i = 0; i < operands.count; i++) {
        const py_operand *operand = &operands.items[i];
        if (operand->is_written && !operand->value->node)
            py_measure(recorder, operand->value, operand->real);
        if (recorder->measurements.edge_of && !(node->flags & TG_NODE_BACKWARD))
            note_edge(recorder, operand);
    }
}

/* Whether a view has each element of its operand once, and as it is. */
static bool shows_all(const py_recorder *recorder, const tg_value *view)
{
    tg_view_kind kind = tg_memory_of(recorder->core, view)->view.kind;
    return view->view_of &&
           (kind == TG_VIEW_ALIAS || kind == TG_VIEW_RESHAPE || kind == TG_VIEW_PERMUTE) &&
           view->node->op->row->recast == TG_RECAST_NONE;
}

static const tg_statistics *measure_result(py_recorder *recorder, tg_value *result, PyObject *real)
{
    const tg_statistics *same =
        shows_all(recorder, result) ? current_statistics(recorder, result->view_of) : NULL;
    if (!same)
        return py_measure(recorder, result, real);
    tg_statistics copy = *same;
    copy.has_gradient = false;
    return keep(recorder, result, copy);
}

/* The result of a collective is filled in later, and may be read only once it is waited for. */
static bool is_in_flight(const tg_node *node)
{
    return tg_equal(node->op->space, "_c10d_functional") &&
           !tg_equal(node->op->base, "wait_tensor");
}

static bool is_finite(const tg_statistics *statistics)
{
    return !statistics || tg_statistics_non_finite(statistics) == 0;
}

/* Returns whether all that was written is finite. */
static bool measure_writes(py_recorder *recorder, tg_node *node, py_operands operands)
{
    for (size_t i = 0; i < operands.count; i++)
        *writes_to(recorder, operands.items[i].value) += operands.items[i].is_written;
    bool are_finite = true;
    for (size_t i = 0; i < operands.count; i++) {
        const py_operand *operand = &operands.items[i];
        if (!operand->is_written)
            continue;
        const tg_statistics *statistics = py_measure(recorder, operand->value, operand->real);
        if (!statistics)
            break;
        TG_PUSH(recorder->graph->arena, &node->written, statistics);
        are_finite &= is_finite(statistics);
    }
    return are_finite;
}

void py_measure_results(py_recorder *recorder, tg_node *node, py_operands operands,
                        PyObject *const *results)
{
    if (is_in_flight(node))
        return;
    bool are_finite = measure_writes(recorder, node, operands);
    for (size_t i = 0; i < node->result_count; i++) {
        tg_value *result = node->results[i];
        if (result->type.kind == TG_TYPE_TENSOR)
            result->statistics = measure_result(recorder, result, results[i]);
        are_finite &= is_finite(result->statistics);
    }
    /* Reading all weights would cost more than the forward pass, so only suspects are read. */
    for (size_t i = 0; i < operands.count && !are_finite; i++)
        if (!operands.items[i].value->node)
            py_measure(recorder, operands.items[i].value, operands.items[i].real);
}
