/* How the Recorder's methods are written: each runs inside `py_try`, and gives a borrowed object.
 */
#ifndef TG_PYTHON_RECORD_METHOD_H
#define TG_PYTHON_RECORD_METHOD_H

#include "python/record/recorder.h"

typedef PyObject *py_answer(tg_context *ctx, py_recorder *recorder, PyObject *args);

PyObject *py_serve_method(PyObject *self, PyObject *args, py_answer *answer);

#define METHOD(name)                                                                               \
    static py_answer name;                                                                         \
    PyObject *py_serve_##name(PyObject *self, PyObject *args)                                      \
    {                                                                                              \
        return py_serve_method(self, args, name);                                                  \
    }                                                                                              \
    static PyObject *name(tg_context *ctx, py_recorder *recorder, PyObject *args)

#define PARSE(...) py_check(ctx, PyArg_ParseTuple(args, __VA_ARGS__) ? args : NULL)

/* Those in debugging.c, and in regions.c. */
// clang-format off
#define PY_DEBUGGING_METHODS(X) \
    X(start_measuring) X(measure) X(measure_output) \
    X(set_gradient_norm) X(explain_missing_gradients) X(come_back) X(set_placement) \
    X(note_failure) X(failure_text) X(end_at_failure)

#define PY_REGION_METHODS(X) \
    X(known_truth) X(is_visible) X(guard_truth) X(guard_sites) X(hold_items) \
    X(keep_conditions) X(synthesize) X(is_literal) \
    X(open_side) X(close_block) X(inline_block) \
    X(new_branch) X(join) X(cancel_branch) \
    X(new_loop) X(carry) X(open_pass) X(end_pass) X(end_loop) X(leave_loops)
// clang-format on

#define PY_DECLARE(name) PyObject *py_serve_##name(PyObject *self, PyObject *args);
PY_DEBUGGING_METHODS(PY_DECLARE)
PY_REGION_METHODS(PY_DECLARE)

/* As py_value_of, without the real tensor. */
tg_value *py_value_for(py_recorder *recorder, PyObject *tensor);

/* The expression for a number; fails for any other object. */
tg_sym py_sym_of(py_recorder *recorder, PyObject *number);

#endif
