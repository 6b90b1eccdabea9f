/* What the recorder asks of its session: each is a method of `Session` in
 * truegraph/_record/session.py, which documents it. `_core.configure` fails if one is missing. */
#ifndef TG_PYTHON_SESSION_H
#define TG_PYTHON_SESSION_H

// clang-format off
#define PY_SESSION_METHODS(X) \
    X(adopt) \
    X(refuse_tensor) \
    X(on_refusal) \
    X(has_parts) \
    X(on_parts) \
    X(on_object) \
    X(before_write) \
    X(on_watched_write) \
    X(on_aliased_write) \
    X(new_write_mask) \
    X(on_same_object) \
    X(on_comparison) \
    X(on_decided) \
    X(may_catch) \
    X(on_pin) \
    X(is_asserting) \
    X(stand_in) \
    X(before_write_in_block) \
    X(on_raise) \
    X(retry_pinned) \
    X(with_numbers_as_tensors) \
    X(under_autocast)
// clang-format on

/* The function behind one of those methods. */
#define PY_SESSION_METHOD(recorder, name) ((recorder)->context->state->session.name)

/* These call a method, and give a new reference or NULL. `format` is Py_BuildValue's. */
#define PY_ASK(recorder, name)                                                                     \
    PyObject_CallFunctionObjArgs(PY_SESSION_METHOD(recorder, name), (recorder)->session, NULL)
#define PY_ASK_WITH(recorder, name, format, ...)                                                   \
    PyObject_CallFunction(PY_SESSION_METHOD(recorder, name), "O" format, (recorder)->session,      \
                          __VA_ARGS__)

#endif
