/* Comparing a model's containers with their earlier copies, which Python cannot do quickly:
 * its `==` would compare tensors, and take 1 for 1.0. */
#include "python/extension.h"

static bool same_entries(PyObject *a, PyObject *b)
{
    Py_ssize_t at_a = 0;
    Py_ssize_t at_b = 0;
    PyObject *entry_a[2];
    PyObject *entry_b[2];
    if (PyDict_Size(a) != PyDict_Size(b))
        return false;
    while (PyDict_Next(a, &at_a, &entry_a[0], &entry_a[1]) &&
           PyDict_Next(b, &at_b, &entry_b[0], &entry_b[1]))
        if (entry_a[0] != entry_b[0] || entry_a[1] != entry_b[1])
            return false;
    return true;
}

static bool same_items(PyObject *a, PyObject *b)
{
    if (PyList_Size(a) != PyList_Size(b))
        return false;
    for (Py_ssize_t i = 0; i < PyList_Size(a); i++)
        if (PyList_GetItem(a, i) != PyList_GetItem(b, i))
            return false;
    return true;
}

/* Takes a list of (container, copy, ...), and returns those that may differ: all but the dicts and
 * lists that hold the very same objects in the same order. */
static PyObject *maybe_changed(PyObject *module, PyObject *pairs)
{
    (void)module;
    Py_ssize_t count = PyList_Size(pairs);
    PyObject *changed = count < 0 ? NULL : PyList_New(0);
    for (Py_ssize_t i = 0; changed && i < count; i++) {
        PyObject *pair = PyList_GetItem(pairs, i);
        PyObject *now = PyTuple_GetItem(pair, 0);
        PyObject *before = now ? PyTuple_GetItem(pair, 1) : NULL;
        bool is_same =
            before && ((PyDict_Check(now) && PyDict_Check(before) && same_entries(now, before)) ||
                       (PyList_Check(now) && PyList_Check(before) && same_items(now, before)));
        if (!before || (!is_same && PyList_Append(changed, pair) != 0))
            Py_CLEAR(changed);
    }
    return changed;
}

PyMethodDef py_containers_functions[] = {{"maybe_changed", maybe_changed, METH_O}, {NULL}};
