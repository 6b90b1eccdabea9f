/* Sees each call of PyTorch's Python API, for what would be lost before it is dispatched. */
#include "python/record/recorder.h"

typedef struct adoption {
    py_recorder *recorder;
    PyObject *object;
} adoption;

static void adopt_number(tg_context *ctx, void *state)
{
    adoption *job = state;
    tg_sym sym = py_to_sym(job->recorder, job->object);
    if (!sym)
        return;
    PyObject *number = sym->kind == TG_NUMBER_BOOL
                           ? py_temporary(ctx, py_from_number(py_pin(job->recorder, sym)))
                           : py_from_sym(job->recorder, sym);
    Py_INCREF(number);
    Py_DECREF(job->object);
    job->object = number;
}

/* intercept(session, *args, **kwargs) */
static PyObject *call_intercept(const py_recorder *recorder, PyObject *intercept, PyObject *args,
                                PyObject *kwargs)
{
    PyObject *first = PyTuple_Pack(1, recorder->session);
    PyObject *all = first ? PySequence_Concat(first, args) : NULL;
    PyObject *result = all ? PyObject_Call(intercept, all, kwargs) : NULL;
    Py_XDECREF(first);
    Py_XDECREF(all);
    return result;
}

/* __torch_function__(function, types, args=(), kwargs=None) */
PyObject *py_function_mode(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
    py_recorder *recorder = (py_recorder *)self;
    const py_state *state = recorder->context->state;
    if (!py_has_arguments(count, 2))
        return NULL;
    PyObject *positional = count > 2 ? args[2] : state->ones[0];
    PyObject *kwargs = count > 3 && PyDict_Check(args[3]) ? args[3] : NULL;
    if (recorder->busy > 0 || !recorder->session)
        return PyObject_Call(args[0], positional, kwargs);

    /* By the time an operator is dispatched to Python, autocast looks off. */
    recorder->is_autocast_on = py_says_yes(state->is_autocast_on);
    PyObject *result = NULL;
    if (!recorder->is_autocast_on && recorder->has_shortcuts &&
        py_shortcut(recorder, args[0], positional, kwargs, &result))
        return result;
    PyObject *intercept = !py_is_plain_subscript(state, args[0], positional)
                              ? PyDict_GetItemWithError(state->intercepts, args[0])
                              : NULL;
    if (!intercept && PyErr_Occurred())
        return NULL;
    result = intercept ? call_intercept(recorder, intercept, positional, kwargs)
                       : PyObject_Call(args[0], positional, kwargs);
    if (!result && PyErr_ExceptionMatches(PyExc_RuntimeError)) {
        PyObject *error[3];
        PyErr_Fetch(&error[0], &error[1], &error[2]);
        PyErr_NormalizeException(&error[0], &error[1], &error[2]);
        result = PY_ASK_WITH(recorder, retry_pinned, "OOOO", error[1], args[0], positional,
                             kwargs ? kwargs : Py_None);
        if (result == Py_NotImplemented) {
            Py_DECREF(result);
            PyErr_Restore(error[0], error[1], error[2]);
            return NULL;
        }
        for (int i = 0; i < 3; i++)
            Py_XDECREF(error[i]);
    }
    PyObject *type = result ? (PyObject *)Py_TYPE(result) : NULL;
    if (type != state->SymInt && type != state->SymFloat && type != state->SymBool)
        return result;
    adoption job = {recorder, result};
    if (!py_try(recorder->context, adopt_number, &job))
        Py_CLEAR(job.object);
    return job.object;
}
