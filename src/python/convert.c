/* Conversions between PyTorch's plain objects and the core's. */
#include "python/state.h"

PyObject *py_attribute(tg_context *ctx, PyObject *object, PyObject *name)
{
    return py_temporary(ctx, PyObject_GetAttr(object, name));
}

int64_t py_to_int64(tg_context *ctx, PyObject *object)
{
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow)
        tg_fail(ctx, TG_LIMIT, "an integer does not fit in 64 bits");
    if (value == -1 && PyErr_Occurred())
        py_check(ctx, NULL);
    return value;
}

bool py_to_number(tg_context *ctx, PyObject *object, tg_number *out)
{
    if (PyBool_Check(object))
        *out = (tg_number){TG_NUMBER_BOOL, .i = object == Py_True};
    else if (PyLong_CheckExact(object) || PyLong_Check(object))
        *out = (tg_number){TG_NUMBER_INT, .i = py_to_int64(ctx, object)};
    else if (PyFloat_Check(object))
        *out = (tg_number){TG_NUMBER_FLOAT, .f = PyFloat_AsDouble(object)};
    else
        return false;
    return true;
}

PyObject *py_from_number(tg_number number)
{
    if (number.kind == TG_NUMBER_FLOAT)
        return PyFloat_FromDouble(number.f);
    return number.kind == TG_NUMBER_BOOL ? PyBool_FromLong(number.i != 0)
                                         : PyLong_FromLongLong(number.i);
}

PyObject *py_location(tg_site site)
{
    if (!site.location.file)
        return Py_NewRef(Py_None);
    return Py_BuildValue("(Ni)", py_text(site.location.file), site.location.line);
}

tg_location py_to_location(tg_context *ctx, PyObject *location)
{
    PyObject *file = Py_None;
    int line = 0;
    if (location != Py_None && !PyArg_ParseTuple(location, "Ui", &file, &line))
        py_check(ctx, NULL);
    return (tg_location){py_intern(ctx, file), line};
}

tg_dtype py_to_dtype(const py_state *state, PyObject *dtype)
{
    for (int i = 0; i < TG_DTYPE_COUNT; i++)
        if (state->dtypes[i] == dtype)
            return (tg_dtype)i;
    return TG_DTYPE_UNKNOWN;
}

int py_to_sizes(tg_context *ctx, PyObject *tuple, int64_t *out)
{
    Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank < 0)
        py_check(ctx, NULL);
    if (rank > TG_MAX_RANK)
        tg_fail(ctx, TG_LIMIT, "a tensor has %zd axes, and at most %d are supported", rank,
                TG_MAX_RANK);
    for (Py_ssize_t axis = 0; axis < rank; axis++)
        out[axis] = py_to_int64(ctx, PyTuple_GetItem(tuple, axis));
    return (int)rank;
}

bool py_to_plain_arg(py_context *context, PyObject *object, tg_arg *out)
{
    tg_context *ctx = context->ctx;
    const py_state *state = context->state;
    PyObject *type = (PyObject *)Py_TYPE(object);
    if (object == Py_None) {
        *out = tg_arg_none();
    } else if (type == state->from_torch.dtype) {
        *out = tg_arg_dtype(py_to_dtype(state, object));
    } else if (PyUnicode_Check(object)) {
        *out = (tg_arg){TG_ARG_STRING, .string = py_intern(ctx, object)};
    } else if (type == state->from_torch.device || type == state->from_torch.layout ||
               type == state->from_torch.memory_format) {
        const char *text = py_intern(ctx, py_temporary(ctx, PyObject_Str(object)));
        *out = tg_arg_string(ctx, text + (tg_starts_with(text, "torch.") ? sizeof "torch" : 0));
    } else if (PyComplex_Check(object)) {
        *out = (tg_arg){TG_ARG_COMPLEX, .real = PyComplex_RealAsDouble(object),
                        .imaginary = PyComplex_ImagAsDouble(object)};
    } else {
        return false;
    }
    return true;
}

static PyObject *from_string(py_context *context, const char *text, tg_param_type type)
{
    const py_state *state = context->state;
    if (type == TG_PARAM_DEVICE)
        return PyObject_CallFunction(state->from_torch.device, "s", text);
    if (type == TG_PARAM_LAYOUT || type == TG_PARAM_MEMORY_FORMAT)
        return PyObject_GetAttrString(state->torch, text);
    return py_text(text);
}

PyObject *py_from_plain_arg(py_context *context, const tg_arg *arg, tg_param_type type)
{
    tg_context *ctx = context->ctx;
    switch (arg->kind) {
    case TG_ARG_STRING:
        return py_temporary(ctx, from_string(context, arg->string, type));
    case TG_ARG_COMPLEX:
        return py_temporary(ctx, PyComplex_FromDoubles(arg->real, arg->imaginary));
    case TG_ARG_OBJECT:
        return py_check(ctx, PyList_GetItem(context->handles, (Py_ssize_t)arg->handle - 1));
    case TG_ARG_DTYPE:
        if (!context->state->dtypes[arg->dtype])
            tg_fail(ctx, TG_UNSUPPORTED, "PyTorch has no element type %s",
                    tg_dtype_about(arg->dtype)->name);
        return context->state->dtypes[arg->dtype];
    default:
        return Py_None;
    }
}
