/* The module's state, and conversions between PyTorch's objects and the core's. */
#ifndef TG_PYTHON_STATE_H
#define TG_PYTHON_STATE_H

#include "python/extension.h"
#include "python/session.h"
#include "record/record.h"

/* What `_core.configure` takes, each under this name. See python/truegraph/_setup.py. */
// clang-format off
#define PY_CONFIGURED(X) \
    X(torch) \
    X(Tensor) \
    X(Parameter) \
    X(Size) \
    X(SymInt) \
    X(SymFloat) \
    X(SymBool) \
    X(Session) \
    X(Wrapper) \
    X(Int) \
    X(Bool) \
    X(Float) \
    X(UsageError) \
    X(UnsupportedError) \
    X(GuardError) \
    X(kernels) \
    X(shortcuts) \
    X(get_item) \
    X(push_dispatch_mode) \
    X(pop_dispatch_mode) \
    X(intercepts) \
    X(draw) \
    X(describe_operator) \
    X(classify_file) \
    X(shown_name) \
    X(make_wrapper) \
    X(storage_address) \
    X(is_autocast_on) \
    X(allow_lazy_negation) \
    X(push_function_mode) \
    X(pop_function_mode) \
    X(is_function_mode_on) \
    X(MethodType)
// clang-format on

/* Attributes of the torch module. */
#define PY_TORCH_NAMES(X) X(dtype) X(device) X(layout) X(memory_format) X(strided)

/* Interned strings. */
#define PY_NAMES(X)                                                                                \
    X(shape)                                                                                       \
    X(stride)                                                                                      \
    X(strides) X(dtype) X(device) X(node) X(_link) X(f_back) X(to) X(start) X(stop) X(step)

#define PY_FIELD(name) PyObject *name;

/* Nothing but owned references, so that it can be walked as an array. */
struct py_state {
    PyObject *Context, *Graph, *Recorder, *Link, *Number, *Node, *Method;
    PY_CONFIGURED(PY_FIELD)
    struct {
        PY_TORCH_NAMES(PY_FIELD)
    } from_torch;
    struct {
        PY_NAMES(PY_FIELD)
    } names;
    struct {
        PY_SESSION_METHODS(PY_FIELD)
    } session;
    PyObject *dtypes[TG_DTYPE_COUNT];
    PyObject *ones[TG_MAX_RANK + 1]; /* tuples of that many ones */
};

extern PyType_Spec py_context_spec, py_graph_spec, py_recorder_spec, py_link_spec, py_number_spec,
    py_node_spec, py_method_spec;

/* Whose code a source file is, as `_locations.classify_file` says. */
typedef enum py_file_kind { PY_USER_FILE, PY_TORCH_FILE, PY_OTHER_FILE } py_file_kind;

/* Slots hold functions as `void *`, which ISO C does not allow but CPython needs. */
#define PY_SLOT(name, function) {Py_##name, (void *)(function)}
#define PY_FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL
#define PY_SEALED (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

static inline bool py_is(PyObject *object, PyObject *type)
{
    return PyObject_TypeCheck(object, (PyTypeObject *)type);
}

/* Calls a function that takes nothing and gives a bool. False also if it raises. */
static inline bool py_says_yes(PyObject *function)
{
    PyObject *answer = PyObject_CallNoArgs(function);
    bool is_yes = answer == Py_True;
    Py_XDECREF(answer);
    return is_yes;
}

/* A zeroed instance, and the end of a type's `tp_dealloc`. */
void *py_allocate(PyObject *type);
void py_free(PyObject *object);

/* The rest is for use inside `py_try`. Objects that are returned are borrowed, and last at least
 * until the innermost `tg_try` returns. */

/* Keeps `object` for as long as the context. Returns its handle. */
uint32_t py_add_handle(py_context *context, PyObject *object);
PyObject *py_keep(py_context *context, PyObject *object);

PyObject *py_attribute(tg_context *ctx, PyObject *object, PyObject *name);

int64_t py_to_int64(tg_context *ctx, PyObject *object);

/* False if `object` is not a plain bool, int or float. */
bool py_to_number(tg_context *ctx, PyObject *object, tg_number *out);
PyObject *py_from_number(tg_number number); /* a new reference, or NULL */

/* (file, line), or None. The first is a new reference, or NULL. */
PyObject *py_location(tg_site site);
tg_location py_to_location(tg_context *ctx, PyObject *location);

#define PY_ROLE_NAMES {"result", "gradient", "write", "replace", "rebind"} /* by tg_role */

tg_dtype py_to_dtype(const py_state *state, PyObject *dtype);

/* Reads a tuple of ints. Returns how many there are. */
int py_to_sizes(tg_context *ctx, PyObject *tuple, int64_t *out);

/* The argument for anything but a tensor, a number or a list. False if it is some other object. */
bool py_to_plain_arg(py_context *context, PyObject *object, tg_arg *out);

/* The reverse, for an argument of a parameter of `type`. */
PyObject *py_from_plain_arg(py_context *context, const tg_arg *arg, tg_param_type type);

/* Declares the operator that `_kernels.declaration` describes. */
tg_op *py_declare(py_context *context, PyObject *declaration);

/* For an operator that `wraps` another, the last two arguments of `_kernels.on_copies`. */
PyObject *py_copying(py_context *context, const tg_op *op);

/* The host's `decompose`. */
tg_graph *py_decompose(const tg_host *host, const tg_node *node, bool by_user, const char **why);

/* Fills in the host's callbacks. */
void py_host_init(py_context *context);

/* A frame for a replay, with a tuple of inputs in it. Refuses a blocked graph. */
tg_frame *py_frame_for(py_context *context, const tg_graph *graph, PyObject *inputs);

#endif
