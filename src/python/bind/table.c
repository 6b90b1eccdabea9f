/* The operator table, for the script that documents it. */
#include "python/extension.h"

#include "ops/table.h"

static bool append_rows(PyObject *list, const tg_op_family *family)
{
    for (const tg_op_row *row = family->rows; row < family->rows + family->count; row++) {
        PyObject *item =
            Py_BuildValue("(ssOO)", family->name, row->schema, row->infer ? Py_True : Py_False,
                          row->to_onnx ? Py_True : Py_False);
        bool is_added = item && PyList_Append(list, item) == 0;
        Py_XDECREF(item);
        if (!is_added)
            return false;
    }
    return true;
}

static PyObject *operator_table(PyObject *module, PyObject *unused)
{
    (void)module;
    (void)unused;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && tg_op_family_at(i); i++)
        if (!append_rows(list, tg_op_family_at(i)))
            Py_CLEAR(list);
    return list;
}

PyMethodDef py_table_functions[] = {
    {"operator_table", operator_table, METH_NOARGS,
     "For each row: its family, its schema, and whether it has a shape rule and an ONNX lowering."},
    {NULL},
};
