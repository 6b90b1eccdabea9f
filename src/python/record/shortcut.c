/* Records a call of PyTorch's Python API as it stands, where that is just what the dispatcher
 * would pass on. truegraph/_record/shortcuts.py lists the functions. */
#include "python/record/recorder.h"

typedef struct shortcut {
    py_recorder *recorder;
    PyObject *function, *operator, *args, *kwargs;
    PyObject *result; /* owned; NULL if the call does not fit */
} shortcut;

static bool is_int(const py_state *state, PyObject *object)
{
    return PyLong_CheckExact(object) || (PyObject *)Py_TYPE(object) == state->Int;
}

/* Any other tensor may belong to a transform such as vmap, or have its own `__torch_function__`. */
static bool is_known_tensor(const py_recorder *recorder, PyObject *object)
{
    const py_state *state = recorder->context->state;
    PyObject *type = (PyObject *)Py_TYPE(object);
    return type == state->Wrapper || ((type == state->Parameter || type == state->Tensor) &&
                                      tg_map_get(&recorder->tensors, object));
}

static bool item_fits(const py_recorder *recorder, tg_param_type type, PyObject *object)
{
    const py_state *state = recorder->context->state;
    switch (type) {
    case TG_PARAM_TENSOR:
        return is_known_tensor(recorder, object);
    case TG_PARAM_INT:
        return PyLong_CheckExact(object);
    case TG_PARAM_SYM_INT:
        return is_int(state, object);
    case TG_PARAM_SCALAR:
        return is_int(state, object) || PyFloat_CheckExact(object);
    case TG_PARAM_BOOL:
        return PyBool_Check(object);
    case TG_PARAM_DTYPE:
        return (PyObject *)Py_TYPE(object) == state->from_torch.dtype;
    default:
        return false;
    }
}

/* The argument as the dispatcher would pass it, or NULL. */
static PyObject *fitted(const shortcut *s, const tg_param *param, PyObject *object)
{
    tg_context *ctx = s->recorder->context->ctx;
    if (object == Py_None)
        return param->is_optional ? object : NULL;
    if (!param->is_list)
        return item_fits(s->recorder, param->type, object) ? object : NULL;
    if (param->list_size == 1 && PyLong_CheckExact(object))
        return py_temporary(ctx, PyTuple_Pack(1, object));
    if (!PyTuple_Check(object) && !PyList_CheckExact(object))
        return NULL;
    PyObject *items = PyTuple_Check(object) ? object : py_temporary(ctx, PyList_AsTuple(object));
    for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++)
        if (!item_fits(s->recorder, param->type, PyTuple_GetItem(items, i)))
            return NULL;
    return items;
}

/* The positional arguments, or NULL. `x.view(2, 3)` spreads its one list. */
static PyObject *fit_positional(const shortcut *s, const tg_op *op, bool *is_given)
{
    tg_context *ctx = s->recorder->context->ctx;
    Py_ssize_t count = PyTuple_Size(s->args);
    PyObject *args = s->args;
    if (count > 1 && op->param_count > 1 && op->params[1].is_list && !op->params[1].list_size &&
        is_int(s->recorder->context->state, PyTuple_GetItem(args, 1))) {
        PyObject *spread = py_temporary(ctx, PyTuple_GetSlice(args, 1, count));
        args = py_temporary(ctx, PyTuple_Pack(2, PyTuple_GetItem(args, 0), spread));
        count = 2;
    }
    PyObject *all = py_temporary(ctx, PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; i++) {
        if ((size_t)i >= op->param_count || op->params[i].is_keyword_only)
            return NULL;
        PyObject *arg = PyTuple_GetItem(args, i);
        bool is_number = i == 1 && tg_equal(op->params[i].name, "other") &&
                         item_fits(s->recorder, TG_PARAM_SCALAR, arg);
        arg = is_number ? arg : fitted(s, &op->params[i], arg);
        if (!arg)
            return NULL;
        PyTuple_SetItem(all, i, Py_NewRef(arg));
        is_given[i] = true;
    }
    return all;
}

static PyObject *fit_keywords(const shortcut *s, const tg_op *op, bool *is_given)
{
    tg_context *ctx = s->recorder->context->ctx;
    PyObject *all = s->kwargs ? py_temporary(ctx, PyDict_New()) : Py_None;
    PyObject *key = NULL;
    PyObject *item = NULL;
    for (Py_ssize_t at = 0; s->kwargs && PyDict_Next(s->kwargs, &at, &key, &item);) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        py_check(ctx, name ? key : NULL);
        int index = tg_op_param(op, name);
        item = index > 0 && !is_given[index] ? fitted(s, &op->params[index], item) : NULL;
        if (!item)
            return NULL;
        py_check(ctx, PyDict_SetItem(all, key, item) == 0 ? all : NULL);
        is_given[index] = true;
    }
    return all;
}

static void push_mode(PyObject *push, PyObject *mode)
{
    PyObject *error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    Py_XDECREF(PyObject_CallFunctionObjArgs(push, mode, NULL));
    PyErr_Restore(error[0], error[1], error[2]);
}

static void try_shortcut(tg_context *ctx, void *state)
{
    shortcut *s = state;
    const py_state *names = s->recorder->context->state;
    const tg_op *op = py_op_for(s->recorder, s->operator);
    bool *is_given = TG_ARRAY(tg_scratch(ctx), bool, op->param_count);
    PyObject *args = fit_positional(s, op, is_given);
    PyObject *kwargs = args ? fit_keywords(s, op, is_given) : NULL;
    if (!kwargs)
        return;
    for (size_t i = 0; i < op->param_count; i++)
        if (!is_given[i] && !op->params[i].default_text)
            return;

    /* The kernel must not meet the recorder again. No mode, or another one on top, rules it out. */
    PyObject *mode = PyObject_CallFunctionObjArgs(names->pop_dispatch_mode, Py_None, NULL);
    if (!mode) {
        PyErr_Clear();
        return;
    }
    bool is_ours = mode == (PyObject *)s->recorder;
    if (is_ours)
        s->result = py_record_through(s->recorder, s->function, s->operator, args, kwargs);
    push_mode(names->push_dispatch_mode, mode);
    Py_DECREF(mode);
    if (is_ours)
        py_check(ctx, s->result);
}

bool py_shortcut(py_recorder *recorder, PyObject *function, PyObject *args, PyObject *kwargs,
                 PyObject **result)
{
    PyObject *operator = PyDict_GetItem(recorder->context->state->shortcuts, function);
    if (!operator)
        return false;
    shortcut s = {recorder, function, operator, args, kwargs};
    bool has_failed = !py_try(recorder->context, try_shortcut, &s);
    *result = s.result;
    return has_failed || s.result;
}

static bool is_plain_part(const py_state *state, PyObject *part)
{
    if (!PySlice_Check(part))
        return PyLong_CheckExact(part) || part == Py_None || part == Py_Ellipsis;
    PyObject *const names[] = {state->names.start, state->names.stop, state->names.step};
    bool is_plain = true;
    for (size_t i = 0; i < TG_COUNT(names) && is_plain; i++) {
        PyObject *bound = PyObject_GetAttr(part, names[i]);
        is_plain = bound && (bound == Py_None || PyLong_CheckExact(bound));
        Py_XDECREF(bound);
    }
    return is_plain;
}

bool py_is_plain_subscript(const py_state *state, PyObject *function, PyObject *args)
{
    if (function != state->get_item || PyTuple_Size(args) != 2)
        return false;
    PyObject *index = PyTuple_GetItem(args, 1);
    if (!PyTuple_CheckExact(index))
        return is_plain_part(state, index);
    for (Py_ssize_t i = 0; i < PyTuple_Size(index); i++)
        if (!is_plain_part(state, PyTuple_GetItem(index, i)))
            return false;
    return true;
}

/* Method(binding, otherwise): a wrapper's method that tries the shortcut before PyTorch has even
 * parsed the arguments in order to call the function mode. */
typedef struct method {
    PyObject ob_base;
    PyObject *binding, *otherwise;
} method;

/* The recorder, if the call is on a wrapper of a capture whose function mode may be on top. */
static py_recorder *recorder_behind(const py_state *state, PyObject *args)
{
    PyObject *tensor = PyTuple_Size(args) > 0 ? PyTuple_GetItem(args, 0) : Py_None;
    if ((PyObject *)Py_TYPE(tensor) != state->Wrapper)
        return NULL;
    py_link *link = (py_link *)PyObject_GetAttr(tensor, state->names._link);
    py_recorder *recorder = link ? link->recorder : NULL;
    Py_XDECREF((PyObject *)link); /* the tensor holds it */
    bool is_open = recorder && recorder->session && recorder->has_shortcuts && !recorder->busy;
    return is_open && py_says_yes(state->is_function_mode_on) && !py_says_yes(state->is_autocast_on)
               ? recorder
               : NULL;
}

static PyObject *method_call(PyObject *self, PyObject *args, PyObject *kwargs)
{
    const method *m = (method *)self;
    const py_state *state = PyType_GetModuleState(Py_TYPE(self));
    py_recorder *recorder = recorder_behind(state, args);
    PyObject *mode = recorder ? PyObject_CallNoArgs(state->pop_function_mode) : NULL;
    if (!mode)
        return PyErr_Occurred() ? NULL : PyObject_Call(m->otherwise, args, kwargs);
    PyObject *result = NULL;
    bool is_done =
        mode == (PyObject *)recorder && py_shortcut(recorder, m->binding, args, kwargs, &result);
    push_mode(state->push_function_mode, mode);
    Py_DECREF(mode);
    return is_done ? result : PyObject_Call(m->otherwise, args, kwargs);
}

static PyObject *method_get(PyObject *self, PyObject *instance, PyObject *owner)
{
    (void)owner;
    const py_state *state = PyType_GetModuleState(Py_TYPE(self));
    return instance && instance != Py_None
               ? PyObject_CallFunctionObjArgs(state->MethodType, self, instance, NULL)
               : Py_NewRef(self);
}

static PyObject *method_new(PyTypeObject *type, PyObject *args, PyObject *kwargs)
{
    (void)kwargs;
    PyObject *binding = NULL;
    PyObject *otherwise = NULL;
    method *m =
        PyArg_ParseTuple(args, "OO", &binding, &otherwise) ? py_allocate((PyObject *)type) : NULL;
    if (m) {
        m->binding = Py_NewRef(binding);
        m->otherwise = Py_NewRef(otherwise);
    }
    return (PyObject *)m;
}

static void method_dealloc(PyObject *self)
{
    Py_DECREF(((method *)self)->binding);
    Py_DECREF(((method *)self)->otherwise);
    py_free(self);
}

static PyType_Slot slots[] = {PY_SLOT(tp_new, method_new),
                              PY_SLOT(tp_dealloc, method_dealloc),
                              PY_SLOT(tp_call, method_call),
                              PY_SLOT(tp_descr_get, method_get),
                              {0}};
PyType_Spec py_method_spec = {"truegraph._core.Method", sizeof(method), 0,
                              Py_TPFLAGS_DEFAULT | Py_TPFLAGS_METHOD_DESCRIPTOR, slots};
