/* The recorder: PyTorch calls it for each operator of a run, as a dispatch mode and as a function
 * mode. It does the common work itself, and hands the rare cases to its session, a Python object
 * (truegraph/_record/session.py). */
#ifndef TG_PYTHON_RECORD_RECORDER_H
#define TG_PYTHON_RECORD_RECORDER_H

#include "passes/failure.h"
#include "python/record/measure.h"
#include "python/state.h"

/* Where the autograd nodes come from that have a number below `end`, and no earlier origin. */
typedef struct py_origin {
    int64_t end;
    tg_site site;
} py_origin;

/* What the backward pass needs to know of the forward one. */
typedef struct py_history {
    PyObject *next_number; /* gives that of autograd's next node; NULL unless origins are noted */
    TG_VEC(py_origin) origins;
    const tg_scope *root; /* of the backward pass */
    tg_map mirrors;       /* a forward scope to its counterpart under `root` */
    size_t depth;         /* of the scopes in which the running backward pass began */
} py_history;

/* A call of a module that has not yet returned. */
typedef struct py_call {
    tg_scope *scope;     /* NULL for the model's own */
    uint32_t node_count; /* of the graph, when it began */
    int64_t start;
} py_call;

typedef struct py_recorder {
    PyObject ob_base;
    py_context *context;
    PyObject *session; /* NULL once closed; its numbers and wrappers then act as plain ones */
    PyObject *owned;   /* a list of what the maps below point to */
    tg_graph *graph;
    tg_recorder *core;
    tg_arena *arena;

    tg_map operators; /* OpOverload to what dispatch.c knows of it */
    tg_map tensors;   /* a weight's tensor to its value */
    tg_map numbers;   /* tg_sym to its Number */
    tg_map shapes;    /* a hash of sizes to their torch.Size */
    tg_map files;     /* code object to what locate.c knows of it */

    unsigned long thread;    /* that runs the model */
    PyFrameObject *boundary; /* the frame that calls the model; only compared */
    tg_location fixed;       /* if set, stands for every line */
    TG_VEC(const tg_scope *) scopes;
    TG_VEC(py_call) calls;
    int64_t kernel_nanoseconds, own_nanoseconds; /* so far, in a profiled run */
    int busy;              /* how deep that thread is in the recorder's own work */
    unsigned node_flags;   /* for new nodes */
    PyObject *synchronize; /* in a profiled run: waits for the device */
    py_history history;
    py_measurements measurements;
    PyObject *error; /* the last exception, which came from `failure`; only compared */
    tg_failure failure;

    /* For branches and loops. */
    TG_VEC(struct tg_loop *) loops;
    struct tg_branch *branch; /* being merged */
    bool keeps_conditions;    /* Python gets a Bool where it would get a guard's outcome */
    size_t hint_epoch;        /* counts the changes of hints */
    PyObject *loop_operands;  /* while a loop is recorded: by value id, each tensor that it uses */
    uint32_t loop_start;      /* the first value id in the outermost such loop */
    tg_objection objection;   /* once closed */

    bool has_shortcuts; /* nothing, such as autograd, must see operators before the recorder */
    bool is_autocast_on;
    bool has_lazy_negation; /* a complex tensor was seen, and may have its conjugate bit set */
} py_recorder;

/* What a wrapper tensor stands for. */
typedef struct py_link {
    PyObject ob_base;
    py_recorder *recorder;
    tg_value *value;
    PyObject *real, *shape, *dtype, *device;
    PyObject
        *original; /* NULL unless `real` is a stand-in for this, with the sizes of other hints */
    size_t hint_epoch; /* the recorder's, when `real` was last fitted */
} py_link;

/* A Number, which the model computes with, or a Node, which PyTorch's C++ does. */
typedef struct py_number {
    PyObject ob_base;
    py_recorder *recorder;
    tg_sym sym;
    bool is_settled; /* a guard outside every block fixes it, and arithmetic takes it as plain */
} py_number;

/* What the recorder keeps with the root of some memory. */
typedef struct py_root {
    PyObject *write_mask; /* knows which elements are still uninitialised; NULL if none is */
    bool is_written_in_block;
    bool is_watched; /* the session hears of each write */
    bool is_saved;   /* outside memory, whose contents the session can restore */
} py_root;

/* A recorder of a new graph in `context`. It and its session refer to each other until it is
 * closed, so it must be. */
py_recorder *py_recorder_new(py_context *context, PyObject *session, PyObject *name);
void py_recorder_close(py_recorder *recorder);

/* All but the two modes are for use inside `py_try`, and return borrowed objects. */

/* dispatch.c and function_mode.c */
bool py_has_arguments(Py_ssize_t count, Py_ssize_t least);
PyObject *py_dispatch_mode(PyObject *self, PyObject *const *args, Py_ssize_t count);
PyObject *py_function_mode(PyObject *self, PyObject *const *args, Py_ssize_t count);
PyObject *py_record(PyObject *self, PyObject *const *args, Py_ssize_t count);

/* Records `operator`, and has `binding` compute it. Returns a new reference, or NULL. */
PyObject *py_record_through(py_recorder *recorder, PyObject *binding, PyObject *operator,
                            PyObject * args, PyObject *kwargs);
const tg_op *py_op_for(py_recorder *recorder, PyObject *operator);

/* shortcut.c, for the function mode, outside `py_try` */

/* Whether it dealt with the call. `*result` is then a new reference, or NULL for an exception. */
bool py_shortcut(py_recorder *recorder, PyObject *function, PyObject *args, PyObject *kwargs,
                 PyObject **result);

/* Whether the call is a subscript with nothing but plain ints, slices of them, None and `...`. */
bool py_is_plain_subscript(const py_state *state, PyObject *function, PyObject *args);

/* wrap.c */

PyObject *py_own(py_recorder *recorder, PyObject *new_reference);
py_root *py_root_of(py_recorder *recorder, const tg_value *value);

/* Looks at a real tensor. The session refuses one that is not dense. */
tg_observed py_observe(py_recorder *recorder, PyObject *tensor);

PyObject *py_wrap(py_recorder *recorder, tg_value *value, PyObject *real);

/* The value of a wrapper or a plain tensor, and the real tensor. */
tg_value *py_value_of(py_recorder *recorder, PyObject *tensor, PyObject **real);

/* A wrapper for a merged value, around `like` or a stand-in for it with the value's sizes. */
PyObject *py_wrap_merged(py_recorder *recorder, tg_value *value, PyObject *like, bool must_copy);

/* A new reference to `like`, or to a stand-in for it that has the hints of `type`; or NULL. */
PyObject *py_fitted(py_recorder *recorder, PyObject *like, const tg_type *type, bool must_copy);

/* calls.c */

void py_open_call(py_recorder *recorder, tg_scope *scope);

/* The innermost open call is returning `result`. */
void py_note_return(py_recorder *recorder, PyObject *result);

/* regions.c */

/* Has the session save what is about to be written, so that the block can be undone. */
void py_before_write_in_block(py_recorder *recorder, const tg_value *value, PyObject *real);

/* locate.c */

/* The user's line that is running now, and the module that it is in. */
tg_site py_site(py_recorder *recorder);

/* backward.c */

/* Notes that the autograd nodes made since the last call belong to `site`. */
void py_note_origin(py_recorder *recorder, tg_site site);

/* What is recorded from now on is the backward pass of autograd's node `number`, or of none. */
void py_go_back(py_recorder *recorder, int64_t number);

/* Ends the backward pass. */
void py_come_back(py_recorder *recorder);

/* debugging.c */

void py_note_failure(py_recorder *recorder, PyObject *error, tg_failure failure);

/* number.c */

/* A plain number for a constant; else a Number. */
PyObject *py_from_sym(py_recorder *recorder, tg_sym sym);

/* The expression for a plain or symbolic number; NULL for any other object. */
tg_sym py_to_sym(py_recorder *recorder, PyObject *object);

/* The value of `sym` in this run, with a guard at the user's line. */
tg_number py_pin(py_recorder *recorder, tg_sym sym);

/* The same for a condition that code branches on. The guard is marked as an assertion if
 * `is_assertion`, or if the running Python code raises on the other outcome. */
tg_number py_decide(py_recorder *recorder, tg_sym condition, bool is_assertion);

py_number *py_number_new(py_recorder *recorder, PyObject *type, tg_sym sym); /* a new reference */
void py_number_dealloc(PyObject *self);
PyObject *py_number_hint(PyObject *self, void *unused);

/* Python's `a / b`, `a ** b`, and comparisons by Py_LT and its kin. */
tg_sym py_sym_true_div(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym py_sym_pow(py_recorder *recorder, tg_sym a, tg_sym b);
tg_sym py_sym_compare(tg_context *ctx, int comparison, tg_sym a, tg_sym b);
tg_sym py_sym_relation(tg_context *ctx, int comparison, tg_sym a, tg_sym b,
                       tg_sym (*make)(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b));

/* edges.c */

/* A comparison had this outcome with no guard of its own, perhaps since no axis is empty. */
void py_note_decided(py_recorder *recorder, int comparison, tg_sym a, tg_sym b, bool outcome);

/* If the model would catch what Python raises for other operands, guards that it does not. */
void py_guard_domain(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b);

/* Guards that `result`, which is `a op b`, fits 64 bits. False if it all but leaves them now. */
bool py_guard_width(py_recorder *recorder, tg_sym_op op, tg_sym a, tg_sym b, tg_sym result);

#endif
