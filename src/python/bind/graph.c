/* truegraph._core.Graph: reading a graph, functionalizing it and running it. */
#include "inspect/load.h"
#include "ir/control.h"
#include "ir/wording.h"
#include "passes/passes.h"
#include "passes/replay.h"
#include "python/state.h"
#include "text/text.h"

static void free_graph(py_context *context, tg_graph *graph)
{
    py_lock(context);
    tg_graph_free(graph);
    py_unlock(context);
}

PyObject *py_graph_new(py_context *context, tg_graph *graph)
{
    py_graph *self = py_allocate(context->state->Graph);
    if (!self) {
        free_graph(context, graph);
        return NULL;
    }
    self->context = (py_context *)Py_NewRef((PyObject *)context);
    self->graph = graph;
    return (PyObject *)self;
}

py_graph *py_as_graph(PyObject *module, PyObject *object)
{
    const py_state *state = PyModule_GetState(module);
    if (py_is(object, state->Graph))
        return (py_graph *)object;
    PyErr_SetString(PyExc_TypeError, "expected a truegraph._core.Graph");
    return NULL;
}

static int graph_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((py_graph *)self)->context);
    return 0;
}

static void graph_dealloc(PyObject *object)
{
    py_graph *self = (py_graph *)object;
    PyObject_GC_UnTrack(object);
    free_graph(self->context, self->graph);
    Py_DECREF(self->context);
    py_free(object);
}

static PyType_Slot graph_slots[] = {
    PY_SLOT(tp_dealloc, graph_dealloc), PY_SLOT(tp_traverse, graph_traverse), {0}};
PyType_Spec py_graph_spec = {"truegraph._core.Graph", sizeof(py_graph), 0,
                             PY_SEALED | Py_TPFLAGS_HAVE_GC, graph_slots};

PyObject *py_serve(PyObject *module, PyObject *args, void (*body)(tg_context *, void *))
{
    PyObject *first = NULL;
    py_request job = {.argument = Py_None};
    if (!PyArg_ParseTuple(args, "O|O", &first, &job.argument))
        return NULL;
    py_graph *graph = py_as_graph(module, first);
    job.reply = graph ? PyList_New(0) : NULL;
    if (!job.reply)
        return NULL;
    job.context = graph->context;
    job.graph = graph->graph;
    if (!py_try(job.context, body, &job))
        Py_CLEAR(job.reply);
    return job.reply;
}

void py_append(tg_context *ctx, PyObject *list, PyObject *item)
{
    int failed = PyList_Append(list, py_check(ctx, item));
    Py_DECREF(item);
    py_check(ctx, failed ? NULL : list);
}

static void reply_with_graph(py_request *job, tg_graph *graph)
{
    Py_DECREF(job->reply);
    job->reply = py_graph_new(job->context, graph);
    py_check(job->context->ctx, job->reply);
}

typedef struct value_list {
    tg_context *ctx;
    PyObject *items;
    tg_map *labels;
} value_list;

/* As the text form has it: values without names are numbered in the order that they are met. */
static const char *label_of(tg_context *ctx, tg_map *labels, const tg_value *value)
{
    const char *label = value->name ? value->name : tg_map_get(labels, value);
    if (!label) {
        label = tg_format(tg_scratch(ctx), "%%%zu", labels->count);
        tg_map_put(tg_scratch(ctx), labels, value, label);
    }
    return label;
}

/* The fields of `Statistics` in truegraph/_graph.py, or None. A new reference, or NULL. */
static PyObject *statistics_fields(const tg_statistics *found)
{
    if (!found)
        return Py_NewRef(Py_None);
    PyObject *norm =
        found->has_gradient ? PyFloat_FromDouble(found->gradient_norm) : Py_NewRef(Py_None);
    return Py_BuildValue("(dddddLN)", found->minimum, found->maximum, found->mean, found->deviation,
                         tg_statistics_zero_share(found),
                         (long long)tg_statistics_non_finite(found), norm);
}

/* (name, type, statistics, placement) */
static void add_value(void *state, tg_value *value)
{
    value_list *list = state;
    const char *name = label_of(list->ctx, list->labels, value);
    const char *type = tg_type_text(tg_scratch(list->ctx), &value->type);
    py_append(list->ctx, list->items,
              Py_BuildValue("(NNNN)", py_text(name), py_text(type),
                            statistics_fields(value->statistics), py_text(value->placement)));
}

/* Numbers the results and the body's inputs in the order that the text form meets them. */
static void label_control(tg_context *ctx, tg_map *labels, const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++)
        label_of(ctx, labels, node->results[i]);
    const tg_region *first = tg_control_regions(node).items[0];
    for (size_t i = 0; first && i < first->inputs.count; i++)
        label_of(ctx, labels, first->inputs.items[i]);
}

tg_node_list py_listed_nodes(const tg_graph *graph, tg_arena *arena)
{
    tg_node_list all = tg_control_flatten(&graph->body, arena), listed = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!tg_node_is_guard(all.items[i]))
            TG_PUSH(arena, &listed, all.items[i]);
    return listed;
}

/* Each is (op, inputs, outputs, module, location). Guards are left out. */
static void nodes(tg_context *ctx, void *state)
{
    py_request *job = state;
    tg_map labels = {0};
    for (size_t i = 0; i < job->graph->weights.count; i++)
        label_of(ctx, &labels, job->graph->weights.items[i]);
    tg_node_list all = py_listed_nodes(job->graph, tg_scratch(ctx));
    for (size_t i = 0; i < all.count; i++) {
        const tg_node *node = all.items[i];
        if (tg_node_is_control(node))
            label_control(ctx, &labels, node);
        value_list inputs = {ctx, py_temporary(ctx, PyList_New(0)), &labels};
        value_list outputs = {ctx, py_temporary(ctx, PyList_New(0)), &labels};
        for (size_t at = 0; at < node->arg_count; at++)
            if (node->args[at].kind != TG_ARG_REGION)
                tg_arg_visit(&node->args[at], &(tg_visitor){add_value, NULL, &inputs});
        for (size_t at = 0; at < node->result_count; at++)
            add_value(&outputs, node->results[at]);
        py_append(ctx, job->reply,
                  Py_BuildValue("(NOONN)", py_text(node->op->name), inputs.items, outputs.items,
                                py_text(node->site.scope ? node->site.scope->path : ""),
                                py_location(node->site)));
    }
}

void py_append_findings(PyObject *list, const tg_graph *graph)
{
    for (size_t i = 0; i < graph->findings.count; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        py_append(graph->ctx, list,
                  Py_BuildValue("(NNNNi)", py_text(finding->kind), py_text(finding->subject),
                                py_text(finding->message), py_location(finding->site),
                                (int)finding->severity));
    }
}

static void findings(tg_context *ctx, void *state)
{
    (void)ctx;
    py_request *job = state;
    py_append_findings(job->reply, job->graph);
}

/* Takes a tuple like those of `findings`. */
static void add_finding(tg_context *ctx, void *state)
{
    py_request *job = state;
    PyObject *texts[3];
    PyObject *location = NULL;
    int severity = 0;
    if (!PyArg_ParseTuple(job->argument, "UUUOi", &texts[0], &texts[1], &texts[2], &location,
                          &severity))
        py_check(ctx, NULL);
    tg_finding finding = {py_intern(ctx, texts[0]), py_intern(ctx, texts[1]),
                          py_intern(ctx, texts[2]), (tg_severity)severity};
    finding.site.location = py_to_location(ctx, location);
    tg_graph_add_finding(job->graph, finding);
}

/* Each is (condition, location). */
static void guards(tg_context *ctx, void *state)
{
    py_request *job = state;
    tg_guard_line *found = NULL;
    size_t count = tg_guard_lines(job->graph, tg_scratch(ctx), &found);
    for (size_t i = 0; i < count; i++)
        py_append(ctx, job->reply,
                  Py_BuildValue("(NN)", py_text(found[i].condition),
                                py_location((tg_site){.location = found[i].location})));
}

/* The functional graph, with the user's dead code. A true argument adds the findings. */
static void functionalize(tg_context *ctx, void *state)
{
    (void)ctx;
    py_request *job = state;
    tg_graph *functional = tg_functionalize(job->graph, &job->context->host);
    reply_with_graph(job, functional);
    if (job->argument == Py_True)
        tg_lint(functional);
}

/* A copy of a functional graph, without its dead code. */
static void without_dead_code(tg_context *ctx, void *state)
{
    py_request *job = state;
    functionalize(ctx, job);
    tg_remove_dead(((py_graph *)job->reply)->graph, TG_KEEP_RANDOM);
}

/* The text form, with the findings of the graph that is the first of a pair. It is returned, or
 * else written to the second, a path in bytes. */
static void text(tg_context *ctx, void *state)
{
    py_request *job = state;
    PyObject *linted = NULL, *path = NULL;
    if (!PyArg_ParseTuple(job->argument, "O!O", job->context->state->Graph, &linted, &path))
        py_check(ctx, NULL);
    tg_graph shown = *job->graph;
    shown.findings = ((py_graph *)linted)->graph->findings;
    if (path != Py_None) {
        char *name = NULL;
        py_check(ctx, PyBytes_AsStringAndSize(path, &name, NULL) == 0 ? path : NULL);
        tg_text_save(&shown, name);
        return;
    }
    tg_buffer out = {.arena = tg_scratch(ctx)};
    tg_text_print(&out, &shown);
    Py_DECREF(job->reply);
    job->reply = py_text(tg_buffer_text(&out));
    py_check(ctx, job->reply);
}

static void add_place(py_request *job, const tg_value *value, PyObject *tensor,
                      const bool *is_written)
{
    py_append(job->context->ctx, job->reply,
              Py_BuildValue("(NOIi)", py_text(value->name), tensor, (unsigned)value->overlap_group,
                            (int)is_written[value->id]));
}

/* Each is (name, tensor, overlap group, is written), for the tuple of inputs and then for the
 * weights. The list is empty if the graph writes nothing. */
static void places(tg_context *ctx, void *state)
{
    py_request *job = state;
    const tg_host *host = &job->context->host;
    const tg_region *body = &job->graph->body;
    bool *is_written = TG_ARRAY(tg_scratch(ctx), bool, job->graph->value_count);
    bool writes = false;
    for (size_t i = 0; i < body->outputs.count; i++)
        if (body->outputs.items[i].role == TG_ROLE_WRITE)
            writes = is_written[body->outputs.items[i].target->id] = true;
    for (size_t i = 0; writes && i < body->inputs.count; i++)
        add_place(job, body->inputs.items[i],
                  py_check(ctx, PyTuple_GetItem(job->argument, (Py_ssize_t)i)), is_written);
    for (size_t i = 0; writes && i < job->graph->weights.count; i++) {
        const tg_value *weight = job->graph->weights.items[i];
        if (weight->handle)
            add_place(job, weight, py_temporary(ctx, (PyObject *)host->weight(host, weight)),
                      is_written);
    }
}

/* Runs a functional graph on a tuple of inputs. Each item is (role, object, target or None). */
static void run(tg_context *ctx, void *state)
{
    static const char *const roles[] = PY_ROLE_NAMES;
    py_request *job = state;
    const tg_region *body = &job->graph->body;
    tg_frame *frame = py_frame_for(job->context, job->graph, job->argument);
    tg_replay(frame);
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        const tg_arg *arg = &output->arg;
        PyObject *object = Py_None;
        if (arg->kind == TG_ARG_VALUE)
            object = (PyObject *)frame->objects[arg->value->id];
        else if (arg->kind == TG_ARG_NUMBER)
            object = py_temporary(
                ctx, py_from_number(tg_frame_number(frame, arg->number, (tg_site){0})));
        PyObject *target =
            output->target ? (PyObject *)frame->objects[output->target->id] : Py_None;
        py_append(ctx, job->reply, Py_BuildValue("(sOO)", roles[output->role], object, target));
    }
}

static void control_nodes(tg_context *ctx, void *state)
{
    py_request *job = state;
    tg_node_list all = tg_control_flatten(&job->graph->body, tg_scratch(ctx));
    tg_map bindings = tg_graph_bindings(job->graph, tg_scratch(ctx));
    for (size_t i = 0; i < all.count; i++) {
        const tg_node *node = all.items[i];
        if (!tg_node_is_control(node))
            continue;
        bool is_loop = tg_node_is_loop(node);
        tg_sym condition = node->args[is_loop ? TG_LOOP_CONDITION : TG_IF_CONDITION].number;
        py_append(ctx, job->reply,
                  Py_BuildValue("(NNN)", PyBool_FromLong(is_loop),
                                py_text(tg_sym_words(tg_scratch(ctx), &bindings, condition)),
                                py_location(node->site)));
    }
}

static void outcomes(tg_context *ctx, void *state)
{
    py_request *job = state;
    PyObject *inputs = NULL;
    long long most_passes = 0;
    py_check(ctx, PyArg_ParseTuple(job->argument, "OL", &inputs, &most_passes) ? inputs : NULL);
    tg_frame *frame = py_frame_for(job->context, job->graph, inputs);
    frame->most_passes = most_passes;
    tg_replay(frame);
    py_append(ctx, job->reply, PyLong_FromLongLong(frame->passes));
    tg_node_list all = tg_control_flatten(&job->graph->body, tg_scratch(ctx));
    for (size_t i = 0; i < all.count; i++) {
        const tg_outcomes *found = tg_map_get(&frame->outcomes, all.items[i]);
        if (tg_node_is_control(all.items[i]))
            py_append(ctx, job->reply,
                      found ? Py_BuildValue("(LL)", (long long)found->least, (long long)found->most)
                            : PyTuple_New(0));
    }
}

PY_SERVED(control_nodes)
PY_SERVED(outcomes)
PY_SERVED(nodes)
PY_SERVED(findings)
PY_SERVED(add_finding)
PY_SERVED(guards)
PY_SERVED(functionalize)
PY_SERVED(without_dead_code)
PY_SERVED(text)
PY_SERVED(places)
PY_SERVED(run)

PyMethodDef py_graph_functions[] = {
    {"nodes", serve_nodes, METH_VARARGS},
    {"findings", serve_findings, METH_VARARGS},
    {"add_finding", serve_add_finding, METH_VARARGS},
    {"guards", serve_guards, METH_VARARGS},
    {"functionalize", serve_functionalize, METH_VARARGS},
    {"without_dead_code", serve_without_dead_code, METH_VARARGS},
    {"text", serve_text, METH_VARARGS},
    {"places", serve_places, METH_VARARGS},
    {"run", serve_run, METH_VARARGS},
    {"control_nodes", serve_control_nodes, METH_VARARGS},
    {"outcomes", serve_outcomes, METH_VARARGS},
    {NULL},
};
