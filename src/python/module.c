/* truegraph._core: the module and its state. */
#include "export/lower.h"
#include "python/state.h"

enum { STATE_OBJECTS = sizeof(py_state) / sizeof(PyObject *) };

static bool store(PyObject **slot, PyObject *object)
{
    if (!object)
        return false;
    Py_XDECREF(*slot);
    *slot = object;
    return true;
}

static bool load_dtypes(py_state *state)
{
    for (int dtype = 0; dtype < TG_DTYPE_COUNT; dtype++) {
        const char *name = tg_dtype_about((tg_dtype)dtype)->torch_name;
        if (name && PyObject_HasAttrString(state->torch, name) &&
            !store(&state->dtypes[dtype], PyObject_GetAttrString(state->torch, name)))
            return false;
    }
    return true;
}

static PyObject *configure(PyObject *module, PyObject *given)
{
    py_state *state = PyModule_GetState(module);
    bool ok = true;
#define TAKE(name) ok = ok && store(&state->name, PyMapping_GetItemString(given, #name));
    PY_CONFIGURED(TAKE)
#undef TAKE
#define TAKE(name)                                                                                 \
    ok = ok && store(&state->from_torch.name, PyObject_GetAttrString(state->torch, #name));
    PY_TORCH_NAMES(TAKE)
#undef TAKE
#define TAKE(name)                                                                                 \
    ok = ok && store(&state->session.name, PyObject_GetAttrString(state->Session, #name));
    PY_SESSION_METHODS(TAKE)
#undef TAKE
    return ok && load_dtypes(state) ? Py_NewRef(Py_None) : NULL;
}

static bool add_type(PyObject *module, PyObject **slot, PyType_Spec *spec)
{
    return store(slot, PyType_FromModuleAndSpec(module, spec, NULL)) &&
           PyModule_AddType(module, (PyTypeObject *)*slot) == 0;
}

static bool make_constants(py_state *state)
{
    bool ok = true;
#define INTERN(name) ok = ok && store(&state->names.name, PyUnicode_InternFromString(#name));
    PY_NAMES(INTERN)
#undef INTERN
    PyObject *one = Py_BuildValue("(i)", 1);
    for (int rank = 0; rank <= TG_MAX_RANK; rank++)
        ok = ok && one && store(&state->ones[rank], PySequence_Repeat(one, rank));
    Py_XDECREF(one);
    return ok;
}

/* Python's enums take their values from these. */
static bool add_int_constants(PyObject *module)
{
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"FIRST_OPSET", TG_OPSET_FIRST}, {"DEFAULT_OPSET", TG_OPSET_DEFAULT},
        {"LAST_OPSET", TG_OPSET_LAST},   {"NOTE", TG_NOTE},
        {"WARNING", TG_WARNING},         {"BLOCKER", TG_BLOCKER},
        {"USER_FILE", PY_USER_FILE},     {"TORCH_FILE", PY_TORCH_FILE},
        {"OTHER_FILE", PY_OTHER_FILE},
    };
    for (size_t i = 0; i < TG_COUNT(constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) != 0)
            return false;
    return true;
}

static int execute(PyObject *module)
{
    static PyMethodDef *const tables[] = {
        py_graph_functions,     py_recorder_functions,   py_containers_functions,
        py_diff_functions,      py_divergence_functions, py_show_functions,
        py_onnx_functions,      py_autograd_functions,   py_table_functions,
        py_decompose_functions, py_load_functions,       py_calls_hook_functions,
    };
    py_state *state = PyModule_GetState(module);
    bool ok = make_constants(state) && add_type(module, &state->Context, &py_context_spec) &&
              add_type(module, &state->Graph, &py_graph_spec) &&
              add_type(module, &state->Recorder, &py_recorder_spec) &&
              add_type(module, &state->Link, &py_link_spec) &&
              add_type(module, &state->Number, &py_number_spec) &&
              add_type(module, &state->Node, &py_node_spec) &&
              add_type(module, &state->Method, &py_method_spec) && add_int_constants(module) &&
              PyModule_AddStringConstant(module, "VERSION", TG_VERSION) == 0;
    for (size_t i = 0; i < TG_COUNT(tables); i++)
        ok = ok && PyModule_AddFunctions(module, tables[i]) == 0;
    return ok ? 0 : -1;
}

static int traverse(PyObject *module, visitproc visit, void *arg)
{
    PyObject **objects = PyModule_GetState(module);
    for (size_t i = 0; i < STATE_OBJECTS; i++)
        Py_VISIT(objects[i]);
    return 0;
}

static int clear(PyObject *module)
{
    PyObject **objects = PyModule_GetState(module);
    for (size_t i = 0; i < STATE_OBJECTS; i++)
        Py_CLEAR(objects[i]);
    return 0;
}

static PyMethodDef functions[] = {{"configure", configure, METH_O}, {NULL}};
static PyModuleDef_Slot slots[] = {PY_SLOT(mod_exec, execute), {0}};
static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,      .m_name = "truegraph._core",
    .m_size = sizeof(py_state), .m_methods = functions,
    .m_slots = slots,           .m_traverse = traverse,
    .m_clear = clear,
};

PyMODINIT_FUNC PyInit__core(void)
{
    return PyModuleDef_Init(&definition);
}
