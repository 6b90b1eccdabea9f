/* Wrapper tensors, and the links that tie them to values. */
#include "python/record/recorder.h"

#include <structmember.h>

#include "record/blocks.h"

PyObject *py_own(py_recorder *recorder, PyObject *new_reference)
{
    tg_context *ctx = recorder->context->ctx;
    int failed = PyList_Append(recorder->owned, py_check(ctx, new_reference));
    Py_DECREF(new_reference);
    return py_check(ctx, failed ? NULL : new_reference);
}

py_root *py_root_of(py_recorder *recorder, const tg_value *value)
{
    tg_memory *root = tg_memory_of(recorder->core, value)->root;
    if (!root->host)
        root->host = TG_NEW(recorder->arena, py_root);
    return root->host;
}

static _Noreturn void refuse_tensor(py_recorder *recorder, PyObject *tensor)
{
    PyErr_Clear();
    Py_XDECREF(PY_ASK_WITH(recorder, refuse_tensor, "O", tensor));
    tg_fail(recorder->context->ctx, TG_HOST, "a tensor of this kind cannot be captured");
}

static const int64_t *read_sizes(py_recorder *recorder, PyObject *tensor, PyObject *tuple,
                                 int *rank)
{
    tg_context *ctx = recorder->context->ctx;
    if (!tuple)
        refuse_tensor(recorder, tensor);
    int64_t sizes[TG_MAX_RANK];
    *rank = py_to_sizes(ctx, py_temporary(ctx, tuple), sizes);
    return TG_COPY(tg_scratch(ctx), int64_t, sizes, *rank);
}

tg_observed py_observe(py_recorder *recorder, PyObject *tensor)
{
    tg_context *ctx = recorder->context->ctx;
    const py_state *state = recorder->context->state;
    tg_observed observed = {TG_TYPE_TENSOR};
    observed.dtype = py_to_dtype(state, py_attribute(ctx, tensor, state->names.dtype));
    PyObject *address = observed.dtype == TG_DTYPE_UNKNOWN
                            ? NULL
                            : PyObject_CallFunctionObjArgs(state->storage_address, tensor, NULL);
    if (!address)
        refuse_tensor(recorder, tensor);
    observed.storage = (uintptr_t)PyLong_AsVoidPtr(address);
    Py_DECREF(address);
    observed.sizes =
        read_sizes(recorder, tensor, PyObject_GetAttr(tensor, state->names.shape), &observed.rank);
    observed.strides =
        read_sizes(recorder, tensor, PyObject_CallMethodObjArgs(tensor, state->names.stride, NULL),
                   &observed.rank);
    recorder->has_lazy_negation |= tg_dtype_is_complex(observed.dtype);
    return observed;
}

typedef struct known_shape {
    const tg_type *type;
    PyObject *size;
} known_shape;

/* Most tensors of a model have one of a few shapes, so each torch.Size is made once. */
static PyObject *shape_of(py_recorder *recorder, const tg_type *type)
{
    tg_context *ctx = recorder->context->ctx;
    uintptr_t hash =
        (uintptr_t)tg_hash_bytes(0, (const void *)type->sizes, (size_t)type->rank * sizeof(tg_sym));
    const tg_map_entry *entry = tg_map_find(&recorder->shapes, recorder, hash);
    const known_shape *known = entry ? entry->pointer : NULL;
    if (known && tg_type_same_sizes(known->type, type))
        return known->size;
    PyObject *sizes = py_temporary(ctx, PyTuple_New(type->rank));
    for (int axis = 0; axis < type->rank; axis++)
        PyTuple_SetItem(sizes, axis, Py_NewRef(py_from_sym(recorder, type->sizes[axis])));
    known_shape made = {type, py_own(recorder, PyObject_CallFunctionObjArgs(
                                                   recorder->context->state->Size, sizes, NULL))};
    known = TG_COPY(recorder->arena, known_shape, &made, 1);
    tg_map_insert(recorder->arena, &recorder->shapes, recorder, hash)->constant = known;
    return made.size;
}

PyObject *py_wrap(py_recorder *recorder, tg_value *value, PyObject *real)
{
    tg_context *ctx = recorder->context->ctx;
    const py_state *state = recorder->context->state;
    py_link *link = (py_link *)py_temporary(ctx, py_allocate(state->Link));
    link->recorder = (py_recorder *)Py_NewRef((PyObject *)recorder);
    link->value = value;
    link->hint_epoch = recorder->hint_epoch;
    link->real = Py_NewRef(real);
    link->shape = Py_NewRef(shape_of(recorder, &value->type));
    link->dtype = Py_NewRef(state->dtypes[value->type.dtype]);
    link->device = py_check(ctx, PyObject_GetAttr(real, state->names.device));
    /* Questions about strides are dispatched, so the wrapper's own do not matter. Giving them and
     * the storage's size spares PyTorch from computing either from symbolic sizes. */
    PyObject *zero = py_temporary(ctx, PyLong_FromLong(0));
    PyObject *wrapper = py_temporary(
        ctx, PyObject_CallFunctionObjArgs(
                 state->make_wrapper, state->Wrapper, link->shape, state->ones[value->type.rank],
                 zero, Py_None, link->dtype, state->from_torch.strided, link->device, Py_False,
                 Py_False, state->names.strides, Py_False, Py_False, Py_None, zero, NULL));
    if (PyObject_SetAttr(wrapper, state->names._link, (PyObject *)link) != 0)
        py_check(ctx, NULL);
    py_own(recorder, PyWeakref_NewRef(wrapper, NULL));
    return wrapper;
}

PyObject *py_fitted(py_recorder *recorder, PyObject *like, const tg_type *type, bool must_copy)
{
    PyObject *sizes = PyTuple_New(type->rank);
    for (int axis = 0; sizes && axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        PyTuple_SetItem(sizes, axis, PyLong_FromLongLong(size->has_hint ? size->hint.i : 0));
    }
    return PY_ASK_WITH(recorder, stand_in, "ONi", like, sizes, (int)must_copy);
}

static void note_real(py_recorder *recorder, const tg_value *value, PyObject *real)
{
    tg_observed observed = py_observe(recorder, real);
    tg_memory *memory = tg_memory_of(recorder->core, value);
    memory->storage = observed.storage;
    memory->strides = TG_COPY(recorder->arena, int64_t, observed.strides, observed.rank);
}

PyObject *py_wrap_merged(py_recorder *recorder, tg_value *value, PyObject *like, bool must_copy)
{
    PyObject *real =
        py_temporary(recorder->context->ctx, py_fitted(recorder, like, &value->type, must_copy));
    note_real(recorder, value, real);
    return py_wrap(recorder, value, real);
}

/* Has the link's real tensor follow the hints. Returns false for an exception. */
static bool refit(py_link *link)
{
    py_recorder *recorder = link->recorder;
    PyObject *original = link->original ? link->original : link->real;
    if (recorder->session ? link->hint_epoch == recorder->hint_epoch : !link->original)
        return true;
    if (recorder->session && !tg_memory_is_visible(tg_memory_of(recorder->core, link->value)))
        return true; /* its sizes mean nothing outside its block */
    PyObject *real = recorder->session ? py_fitted(recorder, original, &link->value->type, false)
                                       : Py_NewRef(original);
    if (!real)
        return false;
    PyObject *before[] = {link->real, link->original};
    link->original = real == original ? NULL : Py_NewRef(original);
    link->real = real;
    link->hint_epoch = recorder->hint_epoch;
    Py_DECREF(before[0]);
    Py_XDECREF(before[1]);
    return true;
}

/* What a use of a wrapper needs once the run has had a block. */
static void enter_link(py_recorder *recorder, py_link *link)
{
    const tg_memory *memory = tg_memory_of(recorder->core, link->value);
    if (!tg_memory_is_visible(memory))
        tg_record_object(
            recorder->core, memory->block->statement,
            "a tensor from it is kept where the capture cannot see, such as in a cache");
    if (recorder->hint_epoch == 0)
        return;
    py_check(recorder->context->ctx, refit(link) ? link->real : NULL);
    if (link->original || memory->has_stand_in)
        note_real(recorder, link->value, link->real);
    tg_memory_of(recorder->core, link->value)->has_stand_in = link->original != NULL;
}

static tg_value *find_value(py_recorder *recorder, PyObject *tensor, PyObject **real)
{
    tg_context *ctx = recorder->context->ctx;
    const py_state *state = recorder->context->state;
    *real = tensor;
    if ((PyObject *)Py_TYPE(tensor) == state->Wrapper) {
        py_link *link = (py_link *)py_attribute(ctx, tensor, state->names._link);
        if (link->recorder == recorder && recorder->core->blocks.count > 0)
            enter_link(recorder, link);
        *real = link->real;
        if (link->recorder == recorder)
            return link->value;
    }
    tg_value *value = tg_map_get(&recorder->tensors, *real);
    if (value)
        return value;
    py_temporary(ctx, PY_ASK_WITH(recorder, adopt, "O", *real));
    value = tg_map_get(&recorder->tensors, *real);
    if (!value)
        refuse_tensor(recorder, *real);
    return value;
}

tg_value *py_value_of(py_recorder *recorder, PyObject *tensor, PyObject **real)
{
    tg_context *ctx = recorder->context->ctx;
    tg_value *value = find_value(recorder, tensor, real);
    if (recorder->loop_operands &&
        (value->id < recorder->loop_start || tg_value_is_weight(value))) {
        PyObject *id = py_temporary(ctx, PyLong_FromUnsignedLong(value->id));
        py_check(ctx, PyDict_SetItem(recorder->loop_operands, id, tensor) == 0 ? id : NULL);
    }
    return value;
}

static PyObject *get_real(PyObject *self, void *unused)
{
    (void)unused;
    py_link *link = (py_link *)self;
    return refit(link) ? Py_NewRef(link->real) : NULL;
}

static void link_dealloc(PyObject *self)
{
    py_link *link = (py_link *)self;
    Py_XDECREF(link->real);
    Py_XDECREF(link->original);
    Py_XDECREF(link->shape);
    Py_XDECREF(link->dtype);
    Py_XDECREF(link->device);
    Py_XDECREF((PyObject *)link->recorder);
    py_free(self);
}

static PyMemberDef link_members[] = {
    {"recorder", T_OBJECT, offsetof(py_link, recorder), READONLY},
    {"shape", T_OBJECT, offsetof(py_link, shape), READONLY},
    {"dtype", T_OBJECT, offsetof(py_link, dtype), READONLY},
    {"device", T_OBJECT, offsetof(py_link, device), READONLY},
    {NULL},
};
static PyGetSetDef link_getters[] = {{"real", get_real}, {NULL}};
static PyType_Slot link_slots[] = {PY_SLOT(tp_dealloc, link_dealloc),
                                   PY_SLOT(tp_members, link_members),
                                   PY_SLOT(tp_getset, link_getters),
                                   {0}};
PyType_Spec py_link_spec = {"truegraph._core.Link", sizeof(py_link), 0, PY_SEALED, link_slots};
