/* The Recorder type: what a session asks of it. _core.pyi documents each method. */
#include "python/record/method.h"

#include <string.h>
#include <structmember.h>

#include "ir/verify.h"
#include "passes/passes.h"

enum { SMALL_CONSTANT = 1024 }; /* bytes; such a literal is kept in the graph itself */

typedef struct request {
    py_recorder *recorder;
    PyObject *args;
    py_answer *answer;
    PyObject *result;
} request;

static void serve(tg_context *ctx, void *state)
{
    request *job = state;
    if (!job->recorder->session)
        tg_fail(ctx, TG_INVALID, "the capture is over");
    job->result = Py_NewRef(job->answer(ctx, job->recorder, job->args));
}

PyObject *py_serve_method(PyObject *self, PyObject *args, py_answer *answer)
{
    request job = {(py_recorder *)self, args, answer};
    return py_try(job.recorder->context, serve, &job) ? job.result : NULL;
}

static int index_of(tg_context *ctx, const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tg_equal(words[i], word))
            return (int)i;
    tg_fail(ctx, TG_INVALID, "`%s` means nothing here", word);
}

static tg_value *value_numbered(py_recorder *recorder, int64_t id)
{
    if (id < 0 || (size_t)id >= recorder->core->memories.count ||
        !recorder->core->memories.items[id])
        tg_fail(recorder->context->ctx, TG_INVALID, "there is no such value");
    return recorder->core->memories.items[id]->value;
}

tg_value *py_value_for(py_recorder *recorder, PyObject *tensor)
{
    PyObject *real = NULL;
    return py_value_of(recorder, tensor, &real);
}

tg_sym py_sym_of(py_recorder *recorder, PyObject *number)
{
    tg_sym sym = py_to_sym(recorder, number);
    if (!sym)
        tg_fail(recorder->context->ctx, TG_INVALID, "expected a number");
    return sym;
}

METHOD(symbol)
{
    PyObject *name = NULL;
    PyObject *value = NULL;
    int is_size = 0;
    PARSE("UOp", &name, &value, &is_size);
    tg_number hint = {TG_NUMBER_INT, .i = py_to_int64(ctx, value)};
    tg_range range = {is_size ? hint.i > 0 : INT64_MIN, INT64_MAX};
    return py_from_sym(recorder, tg_sym_symbol(ctx, py_intern(ctx, name), TG_NUMBER_INT,
                                               TG_FROM_INPUT, range, &hint));
}

METHOD(add_input)
{
    PyObject *name = NULL;
    PyObject *real = NULL;
    PyObject *sizes = Py_None;
    PARSE("UO|O", &name, &real, &sizes);
    if (sizes == Py_None) {
        tg_value *value = tg_graph_add_input(recorder->graph, py_intern(ctx, name),
                                             tg_number_type(py_sym_of(recorder, real)));
        tg_record_outside(recorder->core, value, &(tg_observed){TG_TYPE_NUMBER});
        return real;
    }
    tg_observed observed = py_observe(recorder, real);
    tg_sym syms[TG_MAX_RANK];
    for (int axis = 0; axis < observed.rank; axis++)
        syms[axis] = py_sym_of(recorder, py_temporary(ctx, PySequence_GetItem(sizes, axis)));
    tg_value *value = tg_graph_add_input(recorder->graph, py_intern(ctx, name),
                                         tg_tensor_type(observed.dtype, observed.rank, syms));
    tg_record_outside(recorder->core, value, &observed);
    return py_wrap(recorder, value, real);
}

static void keep_bytes(py_context *context, tg_value *value, PyObject *tensor)
{
    const void *data = NULL;
    size_t size = 0;
    tg_object *held = context->host.bytes(&context->host, (tg_object *)tensor, &data, &size);
    py_temporary(context->ctx, (PyObject *)held);
    value->data = tg_copy(context->ctx->arena, data, size, 1);
    value->data_size = size;
}

METHOD(add_weight)
{
    static const char *const origins[] = {[TG_ORIGIN_PARAMETER] = "parameter",
                                          [TG_ORIGIN_BUFFER] = "buffer",
                                          [TG_ORIGIN_CONSTANT] = "constant"};
    const char *origin = NULL;
    PyObject *name = NULL;
    PyObject *tensor = NULL;
    PyObject *handle = NULL;
    int is_literal = 0;
    PARSE("sOOO|p", &origin, &name, &tensor, &handle, &is_literal);
    tg_observed observed = py_observe(recorder, tensor);
    tg_value *value = tg_graph_add_weight(
        recorder->graph, (tg_origin)index_of(ctx, origin, origins, TG_COUNT(origins)),
        py_intern(ctx, name), tg_observed_type(ctx, &observed));
    value->handle = py_add_handle(recorder->context, handle);
    PyObject *held = py_is(handle, recorder->context->state->Tensor) ? handle : tensor;
    value->is_frozen = value->origin == TG_ORIGIN_PARAMETER &&
                       py_temporary(ctx, PyObject_GetAttrString(held, "requires_grad")) == Py_False;
    int64_t bits = tg_dtype_about(observed.dtype)->bits;
    if (is_literal && tg_type_numel_hint(&value->type) <= (int64_t)SMALL_CONSTANT * 8 / bits)
        keep_bytes(recorder->context, value, tensor);
    tg_record_outside(recorder->core, value, &observed)->is_literal = is_literal;
    tg_map_put(recorder->arena, &recorder->tensors, py_own(recorder, Py_NewRef(tensor)), value);
    return py_temporary(ctx, PyLong_FromUnsignedLong(value->id));
}

METHOD(redirect)
{
    PyObject *plain = NULL;
    PyObject *tensor = NULL;
    PARSE("OO", &plain, &tensor);
    py_value_for(recorder, plain); /* so that the recorder holds it */
    tg_value *value = py_value_for(recorder, tensor);
    tg_map_put(recorder->arena, &recorder->tensors, plain, value);
    return Py_None;
}

METHOD(identify)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    const tg_value *value = py_value_for(recorder, tensor);
    const tg_value *root = tg_memory_of(recorder->core, value)->root->value;
    return py_temporary(ctx, Py_BuildValue("(II)", (unsigned)value->id, (unsigned)root->id));
}

METHOD(watch_writes)
{
    (void)ctx;
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    py_root_of(recorder, py_value_for(recorder, tensor))->is_watched = true;
    return Py_None;
}

static void note_use(void *state, tg_value *value)
{
    ((bool *)state)[value->id] = true;
}

METHOD(used_weights)
{
    (void)args;
    const tg_graph *graph = recorder->graph;
    bool *is_used = TG_ARRAY(tg_scratch(ctx), bool, graph->value_count);
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        tg_node_visit(graph->body.nodes.items[i], &(tg_visitor){note_use, NULL, is_used});
    for (size_t i = 0; i < graph->body.outputs.count; i++)
        tg_arg_visit(&graph->body.outputs.items[i].arg, &(tg_visitor){note_use, NULL, is_used});
    PyObject *used = py_temporary(ctx, PySet_New(NULL));
    for (size_t i = 0; i < graph->weights.count; i++) {
        uint32_t id = graph->weights.items[i]->id;
        if (is_used[id] && PySet_Add(used, py_temporary(ctx, PyLong_FromUnsignedLong(id))) != 0)
            py_check(ctx, NULL);
    }
    return used;
}

METHOD(set_overlap)
{
    long long id = 0;
    unsigned group = 0;
    PARSE("LI", &id, &group);
    value_numbered(recorder, id)->overlap_group = group;
    return Py_None;
}

METHOD(write_mask_of)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    const py_root *root = py_root_of(recorder, py_value_for(recorder, tensor));
    return root->write_mask ? root->write_mask : Py_None;
}

METHOD(add_output)
{
    static const char *const roles[] = PY_ROLE_NAMES;
    PyObject *name = NULL;
    const char *role = NULL;
    PyObject *object = NULL;
    PyObject *target = Py_None;
    PARSE("UsO|O", &name, &role, &object, &target);
    tg_output output = {py_intern(ctx, name), (tg_role)index_of(ctx, role, roles, TG_COUNT(roles))};
    output.arg = py_is(object, recorder->context->state->Tensor)
                     ? tg_arg_value(py_value_for(recorder, object))
                     : tg_arg_number(py_sym_of(recorder, object));
    if (target != Py_None)
        output.target = value_numbered(recorder, py_to_int64(ctx, target));
    tg_graph_add_output(recorder->graph, output);
    return py_temporary(ctx, PyLong_FromSize_t(recorder->graph->body.outputs.count - 1));
}

METHOD(location)
{
    PyObject *tensor = NULL;
    PARSE("|O", &tensor);
    const tg_value *root =
        tensor ? tg_memory_of(recorder->core, py_value_for(recorder, tensor))->root->value : NULL;
    tg_site site = !root ? py_site(recorder) : root->node ? root->node->site : (tg_site){0};
    return py_temporary(ctx, py_location(site));
}

METHOD(set_location)
{
    PyObject *location = NULL;
    PARSE("O", &location);
    recorder->fixed = py_to_location(ctx, location);
    return Py_None;
}

METHOD(strides)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    tg_value *value = py_value_for(recorder, tensor);
    const tg_layout *layout = tg_layout_of(recorder->core, value, py_site(recorder));
    const int64_t *real = tg_memory_of(recorder->core, value)->strides;
    PyObject *list = py_temporary(ctx, PyList_New(value->type.rank));
    for (int axis = 0; axis < value->type.rank; axis++) {
        tg_sym stride = layout->strides[axis];
        /* PyTorch gives an axis of one element any stride, which then addresses nothing. */
        if (stride->hint.i != real[axis]) {
            py_pin(recorder, value->type.sizes[axis]);
            stride = tg_sym_int(ctx, real[axis]);
        }
        PyList_SetItem(list, axis, Py_NewRef(py_from_sym(recorder, stride)));
    }
    return list;
}

METHOD(offset)
{
    PyObject *tensor = NULL;
    long long real = 0;
    PARSE("OL", &tensor, &real);
    tg_sym offset =
        tg_layout_of(recorder->core, py_value_for(recorder, tensor), py_site(recorder))->offset;
    tg_sym of_root = tg_sym_int(ctx, real - (offset ? offset->hint.i : 0));
    return py_from_sym(recorder, offset ? tg_sym_add(ctx, of_root, offset) : of_root);
}

METHOD(guard_density)
{
    PyObject *tensor = NULL;
    const char *format = NULL;
    PARSE("Os", &tensor, &format);
    tg_value *value = py_value_for(recorder, tensor);
    const int *order = tg_format_order(format, value->type.rank);
    if (order || tg_equal(format, "contiguous_format"))
        py_pin(recorder, tg_layout_is_dense(recorder->core, value, order, py_site(recorder)));
    return Py_None;
}

METHOD(wrappers)
{
    (void)args;
    PyObject *alive = py_temporary(ctx, PyList_New(0));
    for (Py_ssize_t i = 0; i < PyList_Size(recorder->owned); i++) {
        PyObject *item = PyList_GetItem(recorder->owned, i);
        if (!PyWeakref_CheckRef(item))
            continue;
        PyObject *wrapper = py_temporary(ctx, PyObject_CallNoArgs(item));
        if (wrapper != Py_None && PyList_Append(alive, wrapper) != 0)
            py_check(ctx, NULL);
    }
    return alive;
}

METHOD(number)
{
    PyObject *object = NULL;
    PARSE("O", &object);
    return py_from_sym(recorder, py_sym_of(recorder, object));
}

static const tg_scope *current_scope(const py_recorder *recorder)
{
    return recorder->scopes.count > 0 ? recorder->scopes.items[recorder->scopes.count - 1] : NULL;
}

METHOD(enter)
{
    PyObject *path_text = NULL;
    PyObject *class_name = NULL;
    PARSE("UU", &path_text, &class_name);
    if (PyThread_get_thread_ident() != recorder->thread)
        return Py_None;
    const tg_scope *scope = current_scope(recorder);
    const char *path = py_intern(ctx, path_text);
    tg_scope *called = NULL;
    if (*path) {
        size_t prefix = scope ? strlen(scope->path) : 0;
        bool is_inside = scope && tg_starts_with(path, scope->path) && path[prefix] == '.';
        scope = called = tg_scope_new(ctx, scope, is_inside ? path + prefix + 1 : path, path,
                                      py_intern(ctx, class_name));
    }
    TG_PUSH(recorder->arena, &recorder->scopes, scope);
    py_open_call(recorder, called);
    return Py_None;
}

METHOD(returning)
{
    PyObject *result = NULL;
    PARSE("O", &result);
    if (PyThread_get_thread_ident() == recorder->thread)
        py_note_return(recorder, result);
    return result;
}

static PyObject *leave(PyObject *self, PyObject *unused)
{
    (void)unused;
    py_recorder *recorder = (py_recorder *)self;
    if (PyThread_get_thread_ident() == recorder->thread && recorder->scopes.count > 0)
        recorder->scopes.count--;
    if (PyThread_get_thread_ident() == recorder->thread && recorder->calls.count > 0)
        recorder->calls.count--;
    return Py_NewRef(Py_None);
}

METHOD(start)
{
    PyObject *synchronize = Py_None;
    int has_shortcuts = 0;
    PARSE("Op", &synchronize, &has_shortcuts);
    recorder->has_shortcuts = has_shortcuts;
    recorder->thread = PyThread_get_thread_ident();
    recorder->boundary = PyEval_GetFrame();
    recorder->graph->is_profiled = synchronize != Py_None;
    recorder->synchronize =
        synchronize == Py_None ? NULL : py_own(recorder, Py_NewRef(synchronize));
    return Py_None;
}

METHOD(follow_autograd)
{
    PyObject *next_number = NULL;
    PARSE("O", &next_number);
    recorder->history.next_number = py_own(recorder, Py_NewRef(next_number));
    return Py_None;
}

METHOD(go_back)
{
    long long number = 0;
    PARSE("L", &number);
    py_go_back(recorder, number);
    return Py_None;
}

METHOD(finish)
{
    (void)args;
    tg_graph *graph = recorder->graph;
    if (recorder->core->objection.statement) /* the model has caught the error */
        tg_fail(ctx, TG_UNSUPPORTED, "%s", recorder->core->objection.reason);
    bool has_blocks = recorder->core->blocks.count > 0;
    if (has_blocks) {
        tg_verify(graph); /* a number may have left its region unseen */
        tg_prune_unused(graph);
    }
    tg_record_finish(recorder->core); /* which knows the memory of recorded values only */
    if (has_blocks)
        tg_prune_equal_sides(graph);
    if (!recorder->history.root) /* with gradients, training is what is meant */
        tg_note_training_mode(graph);
    tg_tidy_guards(graph);
    tg_verify_pass(graph, "record");
    recorder->graph = NULL;
    PyObject *finished = py_graph_new(recorder->context, graph);
    py_recorder_close(recorder);
    return py_temporary(ctx, finished);
}

void py_recorder_close(py_recorder *recorder)
{
    py_lock(recorder->context);
    PyObject *session = recorder->session;
    recorder->session = NULL;
    tg_graph_free(recorder->graph);
    recorder->graph = NULL;
    if (recorder->arena && recorder->core)
        recorder->objection = recorder->core->objection;
    if (recorder->arena)
        tg_arena_free(recorder->arena);
    recorder->arena = NULL;
    recorder->scopes.count = 0;
    py_unlock(recorder->context);
    Py_CLEAR(recorder->owned);
    Py_CLEAR(recorder->loop_operands);
    Py_XDECREF(session);
}

static PyObject *recorder_close(PyObject *self, PyObject *unused)
{
    (void)unused;
    py_recorder_close((py_recorder *)self);
    return Py_NewRef(Py_None);
}

static void recorder_dealloc(PyObject *self)
{
    py_recorder *recorder = (py_recorder *)self;
    py_recorder_close(recorder);
    Py_DECREF(recorder->context);
    py_free(self);
}

typedef struct opening {
    py_recorder *recorder;
    PyObject *name;
} opening;

static void open_graph(tg_context *ctx, void *state)
{
    opening *job = state;
    py_recorder *recorder = job->recorder;
    recorder->owned = py_check(ctx, PyList_New(0));
    recorder->arena = tg_arena_new(ctx);
    recorder->graph = tg_graph_new(ctx, py_intern(ctx, job->name));
    recorder->core = tg_recorder_new(recorder->graph, recorder->arena);
}

py_recorder *py_recorder_new(py_context *context, PyObject *session, PyObject *name)
{
    py_recorder *recorder = py_allocate(context->state->Recorder);
    if (!recorder)
        return NULL;
    recorder->context = (py_context *)Py_NewRef((PyObject *)context);
    recorder->session = Py_NewRef(session);
    recorder->thread = PyThread_get_thread_ident();
    if (py_try(context, open_graph, &(opening){recorder, name}))
        return recorder;
    Py_DECREF(recorder);
    return NULL;
}

static PyObject *new_recorder(PyObject *module, PyObject *args)
{
    PyObject *session = NULL;
    PyObject *name = NULL;
    py_context *context =
        PyArg_ParseTuple(args, "OU", &session, &name) ? py_context_new(module) : NULL;
    py_recorder *recorder = context ? py_recorder_new(context, session, name) : NULL;
    Py_XDECREF((PyObject *)context);
    return (PyObject *)recorder;
}

PyMethodDef py_recorder_functions[] = {{"new_recorder", new_recorder, METH_VARARGS}, {NULL}};

#define SERVED(name) {#name, py_serve_##name, METH_VARARGS}
#define LISTED(name) SERVED(name),
static PyMethodDef methods[] = {
    {"__torch_dispatch__", PY_FAST(py_dispatch_mode)},
    {"__torch_function__", PY_FAST(py_function_mode)},
    {"record", PY_FAST(py_record)},
    SERVED(returning),
    {"leave", leave, METH_NOARGS},
    {"close", recorder_close, METH_NOARGS},
    SERVED(symbol),
    SERVED(add_input),
    SERVED(add_weight),
    SERVED(redirect),
    SERVED(identify),
    SERVED(watch_writes),
    SERVED(used_weights),
    SERVED(set_overlap),
    SERVED(write_mask_of),
    SERVED(add_output),
    SERVED(location),
    SERVED(set_location),
    SERVED(strides),
    SERVED(offset),
    SERVED(guard_density),
    SERVED(wrappers),
    SERVED(number),
    SERVED(enter),
    SERVED(start),
    SERVED(follow_autograd),
    SERVED(go_back),
    PY_DEBUGGING_METHODS(LISTED) // each with its comma
    SERVED(finish),
    PY_REGION_METHODS(LISTED){NULL},
};
static PyObject *get_objection(PyObject *self, void *unused)
{
    (void)unused;
    const tg_objection *objection = &((py_recorder *)self)->objection;
    return objection->statement
               ? Py_BuildValue("(IN)", objection->statement, py_text(objection->reason))
               : Py_NewRef(Py_None);
}

static PyGetSetDef getters[] = {{"objection", get_objection}, {NULL}};
static PyMemberDef members[] = {
    {"session", T_OBJECT, offsetof(py_recorder, session), READONLY},
    {NULL},
};
static PyType_Slot slots[] = {PY_SLOT(tp_dealloc, recorder_dealloc),
                              PY_SLOT(tp_methods, methods),
                              PY_SLOT(tp_members, members),
                              PY_SLOT(tp_getset, getters),
                              {0}};
PyType_Spec py_recorder_spec = {"truegraph._core.Recorder", sizeof(py_recorder), 0, PY_SEALED,
                                slots};
