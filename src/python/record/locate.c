/* Finds the user's line by walking Python's frames. */
#include "python/record/recorder.h"

typedef struct source {
    const char *file;
    py_file_kind kind;
} source;

static const source *source_of(py_recorder *recorder, PyFrameObject *frame)
{
    tg_context *ctx = recorder->context->ctx;
    PyObject *code = (PyObject *)PyFrame_GetCode(frame);
    Py_DECREF(code); /* the frame holds it */
    const source *known = tg_map_get(&recorder->files, code);
    if (known)
        return known;
    PyObject *name = py_temporary(ctx, PyObject_GetAttrString(code, "co_filename"));
    PyObject *kind = py_temporary(
        ctx, PyObject_CallFunctionObjArgs(recorder->context->state->classify_file, name, NULL));
    PyObject *shown = py_temporary(
        ctx, PyObject_CallFunctionObjArgs(recorder->context->state->shown_name, name, NULL));
    source found = {py_intern(ctx, shown), (py_file_kind)py_to_int64(ctx, kind)};
    known = TG_COPY(recorder->arena, source, &found, 1);
    tg_map_put(recorder->arena, &recorder->files, py_own(recorder, Py_NewRef(code)), known);
    return known;
}

/* A model made only of torch.nn's modules has no line of the user's; it gets one of PyTorch's. */
static tg_location running_line(py_recorder *recorder)
{
    PyObject *f_back = recorder->context->state->names.f_back;
    PyFrameObject *fallback = NULL;
    PyFrameObject *frame = PyEval_GetFrame();
    while (frame && (PyObject *)frame != Py_None && frame != recorder->boundary) {
        const source *found = source_of(recorder, frame);
        if (found->kind == PY_USER_FILE)
            return (tg_location){found->file, PyFrame_GetLineNumber(frame)};
        if (found->kind == PY_TORCH_FILE && !fallback)
            fallback = frame;
        PyObject *caller =
            py_check(recorder->context->ctx, PyObject_GetAttr((PyObject *)frame, f_back));
        Py_DECREF(caller); /* it is running, so the interpreter holds it */
        frame = (PyFrameObject *)caller;
    }
    if (!fallback)
        return (tg_location){0};
    return (tg_location){source_of(recorder, fallback)->file, PyFrame_GetLineNumber(fallback)};
}

tg_site py_site(py_recorder *recorder)
{
    size_t depth = recorder->scopes.count;
    return (tg_site){depth > 0 ? recorder->scopes.items[depth - 1] : NULL,
                     recorder->fixed.file ? recorder->fixed : running_line(recorder)};
}
