/* The operator table, for the recorder's Python side and for the script that documents it. */
#include "python/extension.h"

#include "ops/table.h"

static bool append_rows(PyObject *list, const tg_op_family *family)
{
    for (const tg_op_row *row = family->rows; row < family->rows + family->count; row++) {
        const tg_op_row *resolved = tg_op_row_resolved(row);
        PyObject *item =
            Py_BuildValue("(ssOO)", family->name, row->schema, resolved->infer ? Py_True : Py_False,
                          resolved->to_onnx ? Py_True : Py_False);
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

/* Borrowed. */
static PyObject *has(unsigned traits, unsigned trait)
{
    return traits & trait ? Py_True : Py_False;
}

static PyObject *operator_traits(PyObject *module, PyObject *args)
{
    (void)module;
    const char *schema = NULL;
    if (!PyArg_ParseTuple(args, "s", &schema))
        return NULL;
    unsigned traits = tg_schema_traits(schema);
    return Py_BuildValue("{sOsOsOsO}", "unrecorded", has(traits, TG_TRAIT_UNRECORDED), "measures",
                         has(traits, TG_TRAIT_MEASURES), "fills", has(traits, TG_TRAIT_FILLS),
                         "fills_part", has(traits, TG_TRAIT_FILLS_PART));
}

PyMethodDef py_table_functions[] = {
    {"operator_table", operator_table, METH_NOARGS,
     "For each row: its family, its schema, and whether it has a shape rule and an ONNX lowering."},
    {"operator_traits", operator_traits, METH_VARARGS,
     "Of the operator with this schema, the traits that Python acts on; see src/ops/table.h."},
    {NULL},
};
