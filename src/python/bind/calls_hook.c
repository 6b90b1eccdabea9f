/* A profile function that tells Python of each function's first call, and of calls into C; and a
 * filter for audit hooks.
 *
 * `sys.setprofile` would do, but before Python 3.13 it copies each frame's variables into a
 * dictionary at every event. That is slow, and keeps references that staging has to count. */
#include "python/extension.h"

enum { EVENT_CALL = 0, EVENT_C_CALL = 4 }; /* PyTrace_CALL and PyTrace_C_CALL */

typedef int profile_function(PyObject *hooks, PyFrameObject *frame, int event, PyObject *callee);

enum { SEEN, ON_CALL, ON_NATIVE_CALL }; /* the hooks' places in their tuple */

/* What `seen` has for an address; NULL if nothing. */
static PyObject *verdict_on(PyObject *seen, uintptr_t address)
{
    PyObject *key = PyLong_FromSize_t(address);
    PyObject *verdict = key ? PyDict_GetItem(seen, key) : NULL;
    Py_XDECREF(key);
    return verdict;
}

static int on_native_call(PyObject *hooks, PyFrameObject *frame, PyObject *callee)
{
    PyObject *seen = PyTuple_GetItem(hooks, SEEN);
    uintptr_t address = PyCFunction_Check(callee) ? (uintptr_t)PyCFunction_GetFunction(callee) : 0;
    if (!address || verdict_on(seen, address))
        return 0;
    PyObject *is_settled =
        PyObject_CallFunctionObjArgs(PyTuple_GetItem(hooks, ON_NATIVE_CALL), frame, callee, NULL);
    PyObject *key = is_settled == Py_True ? PyLong_FromSize_t(address) : NULL;
    int status = is_settled ? 0 : -1;
    if (key)
        status = PyDict_SetItem(seen, key, Py_True);
    Py_XDECREF(key);
    Py_XDECREF(is_settled);
    return status;
}

static int on_event(PyObject *hooks, PyFrameObject *frame, int event, PyObject *callee)
{
    PyObject *seen = PyTuple_GetItem(hooks, SEEN);
    if (event != EVENT_CALL && (event != EVENT_C_CALL || PyDict_GetItem(seen, Py_None) != Py_True))
        return 0;
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    Py_DECREF(code); /* the frame holds it */
    PyObject *verdict = verdict_on(seen, (uintptr_t)code);
    if (event == EVENT_C_CALL)
        return verdict == Py_False ? 0 : on_native_call(hooks, frame, callee);
    if (verdict)
        return 0;
    PyObject *result = PyObject_CallFunctionObjArgs(PyTuple_GetItem(hooks, ON_CALL), frame, NULL);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* PyEval_SetProfile is public, but not in the stable ABI, so Python looks up its address. */
static PyObject *watch_calls(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *address = NULL;
    PyObject *seen = NULL, *on_call = NULL, *on_native = NULL;
    if (!PyArg_ParseTuple(args, "O!O!OO", &PyLong_Type, &address, &PyDict_Type, &seen, &on_call,
                          &on_native))
        return NULL;
    PyObject *all = PyTuple_Pack(3, seen, on_call, on_native);
    if (!all)
        return NULL;
    void (*set_profile)(profile_function *, PyObject *) =
        (void (*)(profile_function *, PyObject *))PyLong_AsVoidPtr(address);
    set_profile(on_event, all);
    Py_DECREF(all);
    return Py_NewRef(Py_None);
}

static PyObject *on_audit(PyObject *prefixes_and_hook, PyObject *args)
{
    PyObject *prefixes = PyTuple_GetItem(prefixes_and_hook, 0);
    PyObject *event = PyTuple_GetItem(args, 0);
    for (Py_ssize_t i = 0; event && i < PyTuple_Size(prefixes); i++)
        if (PyUnicode_Tailmatch(event, PyTuple_GetItem(prefixes, i), 0, PY_SSIZE_T_MAX, -1) > 0)
            return PyObject_Call(PyTuple_GetItem(prefixes_and_hook, 1), args, NULL);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *for_events(PyObject *module, PyObject *args)
{
    (void)module;
    static PyMethodDef filter = {"on_audit", on_audit, METH_VARARGS};
    PyObject *prefixes = NULL, *hook = NULL;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &prefixes, &hook))
        return NULL;
    return PyCFunction_New(&filter, args);
}

PyMethodDef py_calls_hook_functions[] = {
    {"watch_calls", watch_calls, METH_VARARGS}, {"for_events", for_events, METH_VARARGS}, {NULL}};
