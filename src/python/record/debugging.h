/* The Recorder's methods for measured values, gradients and failures. _core.pyi documents each.
 * They are for use inside `py_try`, and return borrowed objects. */
#ifndef TG_PYTHON_RECORD_DEBUGGING_H
#define TG_PYTHON_RECORD_DEBUGGING_H

#include "python/record/recorder.h"

// clang-format off
#define PY_DEBUGGING_METHODS(X) \
    X(start_measuring) \
    X(measure) \
    X(measure_output) \
    X(set_gradient_norm) \
    X(explain_missing_gradients) \
    X(come_back) \
    X(set_placement) \
    X(note_failure) \
    X(failure_text) \
    X(end_at_failure)
// clang-format on

#define PY_DECLARE_METHOD(name) PyObject *py_method_##name(py_recorder *recorder, PyObject *args);
PY_DEBUGGING_METHODS(PY_DECLARE_METHOD)

#endif
