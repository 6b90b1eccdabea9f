/* Writing ONNX files, and what verifying one needs to know of a graph. */
#include "export/write.h"
#include "passes/liveness.h"
#include "passes/passes.h"
#include "passes/randomness.h"
#include "python/state.h"

typedef struct onnx_job {
    py_graph *graph;
    PyObject *target; /* a path as bytes, a function that takes all of some bytes, or None */
    PyObject *input_names, *output_names, *decompose, *progress, *last_check;
    tg_onnx_options options;
    PyObject *findings;
} onnx_job;

static tg_name_list to_names(tg_context *ctx, PyObject *tuple)
{
    size_t count = (size_t)PyTuple_Size(tuple);
    const char **names = TG_ARRAY(tg_scratch(ctx), const char *, count);
    for (size_t i = 0; i < count; i++) {
        PyObject *name = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        names[i] = name == Py_None ? NULL : py_intern(ctx, name);
    }
    return (tg_name_list){names, count};
}

/* The bytes are copied, because the function may keep them. */
static void write_to_function(tg_sink *sink, const void *bytes, size_t size)
{
    const onnx_job *job = sink->self;
    if (size)
        Py_DECREF(
            py_check(job->graph->context->ctx,
                     PyObject_CallFunction(job->target, "N",
                                           PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size))));
}

static void call_last_check(void *state)
{
    const onnx_job *job = state;
    Py_DECREF(py_check(job->graph->context->ctx, PyObject_CallNoArgs(job->last_check)));
}

static void forget_callbacks(void *thing)
{
    py_context *context = thing;
    context->decompose = context->progress = NULL;
}

static const tg_graph *lower_only(onnx_job *job)
{
    const tg_graph *graph = job->graph->graph;
    tg_onnx_model model = tg_lower_to_onnx(graph, &job->graph->context->host, &job->options.lower);
    call_last_check(job);
    tg_refuse_if_blocked(graph, "export to ONNX");
    return model.graph;
}

static void write_file(tg_context *ctx, void *state)
{
    onnx_job *job = state;
    py_context *context = job->graph->context;
    tg_defer(ctx, forget_callbacks, context);
    context->decompose = job->decompose == Py_None ? NULL : job->decompose;
    context->progress = job->progress == Py_None ? NULL : job->progress;
    job->options.lower.input_names = to_names(ctx, job->input_names);
    job->options.lower.output_names = to_names(ctx, job->output_names);
    const tg_graph *graph = job->graph->graph, *written;
    if (job->target == Py_None)
        written = lower_only(job);
    else if (PyBytes_Check(job->target))
        written =
            tg_write_onnx(graph, &context->host, &job->options, PyBytes_AsString(job->target));
    else
        written = tg_stream_onnx(graph, &context->host, &job->options,
                                 &(tg_sink){write_to_function, job});
    PyObject *findings = py_temporary(ctx, PyList_New(0));
    py_append_findings(findings, written);
    job->findings = Py_NewRef(findings);
}

static PyObject *write_onnx(PyObject *module, PyObject *args, PyObject *keywords)
{
    static const char *const names[] = {"graph",
                                        "target",
                                        "opset",
                                        "guards",
                                        "state_as_inputs",
                                        "weights_as_inputs",
                                        "input_names",
                                        "output_names",
                                        "external",
                                        "decompose",
                                        "has_decompositions",
                                        "ort_operators",
                                        "progress",
                                        "last_check",
                                        NULL};
    onnx_job job = {0};
    PyObject *graph, *guards, *external;
    int state_as_inputs, weights_as_inputs, has_decompositions, ort_operators;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "OOiOppO!O!OOppOO", (char **)names, &graph, &job.target,
            &job.options.lower.opset, &guards, &state_as_inputs, &weights_as_inputs, &PyTuple_Type,
            &job.input_names, &PyTuple_Type, &job.output_names, &external, &job.decompose,
            &has_decompositions, &ort_operators, &job.progress, &job.last_check))
        return NULL;
    job.options.lower.omit_guards = guards == Py_False;
    job.options.lower.guards_as_output = PyUnicode_Check(guards);
    job.options.lower.state_as_inputs = state_as_inputs;
    job.options.lower.weights_as_inputs = weights_as_inputs;
    job.options.lower.has_decompositions = has_decompositions;
    job.options.lower.ort_operators = ort_operators;
    job.options.external = external == Py_None   ? TG_EXTERNAL_IF_NEEDED
                           : external == Py_True ? TG_EXTERNAL_ALWAYS
                                                 : TG_EXTERNAL_NEVER;
    job.options.last_check = call_last_check;
    job.options.state = &job;
    job.graph = py_as_graph(module, graph);
    if (!job.graph || !py_try(job.graph->context, write_file, &job))
        return NULL;
    return job.findings;
}

/* Two lists: the names of the call's inputs, and of its results in the file's order. */
static void interface_names(tg_context *ctx, void *state)
{
    py_request *job = state;
    const tg_region *body = &job->graph->body;
    PyObject *inputs = py_temporary(ctx, PyList_New(0));
    for (size_t i = 0; i < body->inputs.count; i++) {
        const char *name = body->inputs.items[i]->name;
        py_append(ctx, inputs, py_text(name ? name : ""));
    }
    PyObject *outputs = py_temporary(ctx, PyList_New(0));
    const size_t *order = tg_onnx_output_order(job->graph, tg_scratch(ctx));
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[order[i]];
        if (output->role == TG_ROLE_RESULT)
            py_append(ctx, outputs, py_text(output->name ? output->name : ""));
    }
    py_append(ctx, job->reply, Py_NewRef(inputs));
    py_append(ctx, job->reply, Py_NewRef(outputs));
}

/* For each output of the file, its index among those of the functional graph. */
static void onnx_output_order(tg_context *ctx, void *state)
{
    py_request *job = state;
    const size_t *order = tg_onnx_output_order(job->graph, tg_scratch(ctx));
    for (size_t i = 0; i < job->graph->body.outputs.count; i++)
        py_append(ctx, job->reply, PyLong_FromSize_t(order[i]));
}

/* For each output of a functional graph, whether it depends on a random draw. */
static void random_outputs(tg_context *ctx, void *state)
{
    py_request *job = state;
    const bool *is_random = tg_random_outputs(job->graph, tg_scratch(ctx));
    for (size_t i = 0; i < job->graph->body.outputs.count; i++)
        py_append(ctx, job->reply, PyBool_FromLong(is_random[i]));
}

/* A copy of the graph whose outputs are all the tensors that it computes and uses; and then, for
 * each of those, its (operator, module, location). */
static void with_probes(tg_context *ctx, void *state)
{
    py_request *job = state;
    tg_graph *probed = tg_functionalize(job->graph, &job->context->host);
    py_append(ctx, job->reply, py_graph_new(job->context, probed));
    const tg_need *needs = tg_find_live(probed, tg_scratch(ctx), TG_DROP_RANDOM, NULL).values;
    probed->body.outputs.count = 0;
    for (size_t i = 0; i < probed->body.nodes.count; i++) {
        const tg_node *node = probed->body.nodes.items[i];
        for (size_t j = 0; j < node->result_count; j++) {
            tg_value *result = node->results[j];
            if (result->type.kind != TG_TYPE_TENSOR || needs[result->id] != TG_NEED_CONTENTS)
                continue;
            tg_graph_add_output(probed, (tg_output){"probe", TG_ROLE_RESULT, tg_arg_value(result)});
            py_append(ctx, job->reply,
                      Py_BuildValue("(NNN)", py_text(node->op->name),
                                    py_text(node->site.scope ? node->site.scope->path : ""),
                                    py_location(node->site)));
        }
    }
}

PY_SERVED(interface_names)
PY_SERVED(onnx_output_order)
PY_SERVED(random_outputs)
PY_SERVED(with_probes)

PyMethodDef py_onnx_functions[] = {
    {"write_onnx", (PyCFunction)(void (*)(void))write_onnx, METH_VARARGS | METH_KEYWORDS},
    {"interface_names", serve_interface_names, METH_VARARGS},
    {"onnx_output_order", serve_onnx_output_order, METH_VARARGS},
    {"random_outputs", serve_random_outputs, METH_VARARGS},
    {"with_probes", serve_with_probes, METH_VARARGS},
    {NULL},
};
