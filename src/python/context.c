/* Contexts, and the crossing from the core's failures to Python's exceptions. */
#include "python/state.h"

#include <string.h>

void *py_allocate(PyObject *type)
{
    return PyType_GenericAlloc((PyTypeObject *)type, 0);
}

void py_free(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    freefunc free_memory = (freefunc)PyType_GetSlot(type, Py_tp_free);
    free_memory(object);
    Py_DECREF(type);
}

py_context *py_context_new(PyObject *module)
{
    py_state *state = PyModule_GetState(module);
    py_context *context = py_allocate(state->Context);
    if (!context)
        return NULL;
    context->module = Py_NewRef(module);
    context->state = state;
    context->ctx = tg_context_new(NULL);
    context->lock = PyThread_allocate_lock();
    context->handles = PyList_New(0);
    context->kept = PyList_New(0);
    if (!context->ctx || !context->lock || !context->handles || !context->kept) {
        Py_DECREF(context);
        PyErr_NoMemory();
        return NULL;
    }
    py_host_init(context);
    return context;
}

/* A model may hold its own graph, whose handles lead back to the model. */
static int context_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((py_context *)self)->handles);
    return 0;
}

static void context_dealloc(PyObject *self)
{
    py_context *context = (py_context *)self;
    PyObject_GC_UnTrack(self);
    tg_context_free(context->ctx);
    if (context->lock)
        PyThread_free_lock(context->lock);
    Py_XDECREF(context->handles);
    Py_XDECREF(context->kept);
    Py_XDECREF(context->module);
    py_free(self);
}

static PyType_Slot context_slots[] = {
    PY_SLOT(tp_dealloc, context_dealloc), PY_SLOT(tp_traverse, context_traverse), {0}};
PyType_Spec py_context_spec = {"truegraph._core.Context", sizeof(py_context), 0,
                               PY_SEALED | Py_TPFLAGS_HAVE_GC, context_slots};

void py_lock(py_context *context)
{
    unsigned long thread = PyThread_get_thread_ident();
    if (context->depth == 0 || context->owner != thread) {
        if (!PyThread_acquire_lock(context->lock, NOWAIT_LOCK)) {
            PyThreadState *saved = PyEval_SaveThread();
            PyThread_acquire_lock(context->lock, WAIT_LOCK);
            PyEval_RestoreThread(saved);
        }
        context->owner = thread;
    }
    context->depth++;
}

void py_unlock(py_context *context)
{
    if (--context->depth == 0)
        PyThread_release_lock(context->lock);
}

static void raise_failure(const py_context *context, tg_status status)
{
    const py_state *state = context->state;
    if (status == TG_HOST && PyErr_Occurred())
        return;
    PyErr_Clear();
    PyObject *message = py_text(context->ctx->message);
    if (status == TG_IO && message) {
        PyObject *text = message;
        message = Py_BuildValue("(iO)", context->ctx->os_error, text);
        Py_DECREF(text);
    }
    if (!message)
        return;
    PyErr_SetObject(status == TG_IO          ? PyExc_OSError
                    : status == TG_NO_MEMORY ? PyExc_MemoryError
                    : status == TG_GUARD     ? state->GuardError
                    : status == TG_INVALID   ? state->UsageError
                                             : state->UnsupportedError,
                    message);
    Py_DECREF(message);
}

bool py_try(py_context *context, void (*body)(tg_context *ctx, void *state), void *state)
{
    py_lock(context);
    tg_status status = tg_try(context->ctx, body, state);
    if (status != TG_OK)
        raise_failure(context, status);
    py_unlock(context);
    return status == TG_OK;
}

PyObject *py_check(tg_context *ctx, PyObject *object)
{
    if (!object)
        tg_fail(ctx, TG_HOST, "Python raised an exception");
    return object;
}

static void drop(void *object)
{
    Py_DECREF((PyObject *)object);
}

PyObject *py_temporary(tg_context *ctx, PyObject *object)
{
    tg_defer(ctx, drop, py_check(ctx, object));
    return object;
}

PyObject *py_keep(py_context *context, PyObject *object)
{
    return py_check(context->ctx, PyList_Append(context->kept, object) == 0 ? object : NULL);
}

uint32_t py_add_handle(py_context *context, PyObject *object)
{
    py_check(context->ctx, PyList_Append(context->handles, object) == 0 ? object : NULL);
    return (uint32_t)PyList_Size(context->handles);
}

PyObject *py_text(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

const char *py_intern(tg_context *ctx, PyObject *text)
{
    if (text == Py_None)
        return NULL;
    Py_ssize_t size = 0;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
    if (bytes && !memchr(bytes, '\0', (size_t)size))
        return tg_intern_bytes(ctx, bytes, (size_t)size);
    /* A lone surrogate or a NUL; anything but a str fails again below. */
    PyErr_Clear();
    PyObject *encoded =
        py_temporary(ctx, PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
    tg_buffer out = {.arena = tg_scratch(ctx)};
    bytes = PyBytes_AsString(encoded);
    for (Py_ssize_t i = 0; i < PyBytes_Size(encoded); i++)
        tg_buffer_add(&out, bytes[i] ? &bytes[i] : "\\x00", bytes[i] ? 1 : 4);
    return tg_intern(ctx, tg_buffer_text(&out));
}
