/* What a row's `to_onnx` works with.
 *
 * A lowering reads one node of a functional graph through `lower->rule` (arguments and their
 * symbolic types, as in a shape rule) and emits ONNX nodes. ONNX values know their element type;
 * take sizes from the node's own arguments and results.
 *
 * The builder does what every lowering would otherwise repeat. It shares equal nodes and constants,
 * drops casts and reshapes that do nothing, computes each size once, names nodes, and computes in a
 * wider type where ONNX or ONNX Runtime lacks an operator for a narrow one.
 *
 * A number is a tensor of rank 0. A complex tensor is a real one with a last axis of 2, and reaches
 * only rows that have TG_OP_COMPLEX. */
#ifndef TG_OPS_ONNX_H
#define TG_OPS_ONNX_H

#include "ops/rule.h"

struct tg_lower {
    tg_rule *rule; /* its guards go into the file */
    tg_context *ctx;
    tg_arena *arena; /* for temporaries: it is freed once the node is lowered */
    const tg_node *node;
    const tg_op_row *row;
    int opset; /* 18 to 23 */
    struct tg_onnx_builder *builder;
};

/* Gives up on this node, with a reason for the user ("dilation with ceil_mode"). What the lowering
 * emitted is dropped, and PyTorch's decomposition is tried instead. */
_Noreturn void tg_onnx_decline(tg_lower *lower, const char *format, ...) TG_PRINTF(2, 3);

/* Operands and results. */

/* A tensor or number argument, cast to `dtype` unless that is unknown. NULL for None. */
tg_value *tg_onnx_arg(tg_lower *lower, const tg_arg *arg, tg_dtype dtype);
tg_value *tg_onnx_input(tg_lower *lower, const char *name);
tg_value *tg_onnx_input_as(tg_lower *lower, const char *name, tg_dtype dtype);

/* The declared type of a result. Where the user's operator was in place, its element type is the
 * target's, and may be narrower than the one PyTorch computes in. */
const tg_type *tg_onnx_result_type(const tg_lower *lower, size_t index);

/* The type that stands for `type` in ONNX, where there are no complex or Python numbers. */
tg_type tg_onnx_type(tg_lower *lower, const tg_type *type);

/* Whether anything reads this result. One that is not needed may be left unset. */
bool tg_onnx_is_needed(const tg_lower *lower, size_t index);

/* Sets a result, casting it to the declared element type. It must have the declared sizes. */
void tg_onnx_set(tg_lower *lower, size_t index, tg_value *value);
void tg_onnx_return(tg_lower *lower, tg_value *value); /* result 0 */

/* Nodes. */

typedef enum tg_onnx_attr_kind {
    TG_ATTR_INT,
    TG_ATTR_FLOAT,
    TG_ATTR_STRING,
    TG_ATTR_INTS,
    TG_ATTR_FLOATS,
    TG_ATTR_STRINGS,
    TG_ATTR_TENSOR,
    TG_ATTR_GRAPH
} tg_onnx_attr_kind;

/* One with a NULL name is left out. */
typedef struct tg_onnx_attr {
    const char *name;
    tg_onnx_attr_kind kind;
    size_t count;
    union {
        int64_t i;
        double f;
        const char *s;
        const int64_t *ints;
        const double *floats;
        const char *const *strings;
        tg_value *tensor; /* a constant */
        tg_region *graph;
    };
} tg_onnx_attr;

typedef struct tg_onnx_attrs {
    const tg_onnx_attr *items;
    size_t count;
} tg_onnx_attrs;

typedef struct tg_onnx_values {
    tg_value *const *items; /* NULL for an optional input that is left out */
    size_t count;
} tg_onnx_values;

#define TG_INT(key, v) ((tg_onnx_attr){key, TG_ATTR_INT, 1, {.i = (v)}})
#define TG_FLOAT(key, v) ((tg_onnx_attr){key, TG_ATTR_FLOAT, 1, {.f = (v)}})
#define TG_STR(key, v) ((tg_onnx_attr){key, TG_ATTR_STRING, 1, {.s = (v)}})
#define TG_INTS(key, v, n) ((tg_onnx_attr){key, TG_ATTR_INTS, (size_t)(n), {.ints = (v)}})
#define TG_FLOATS(key, v, n) ((tg_onnx_attr){key, TG_ATTR_FLOATS, (size_t)(n), {.floats = (v)}})
#define TG_STRS(key, v, n) ((tg_onnx_attr){key, TG_ATTR_STRINGS, (size_t)(n), {.strings = (v)}})
#define TG_TENSOR(key, v) ((tg_onnx_attr){key, TG_ATTR_TENSOR, 1, {.tensor = (v)}})
#define TG_GRAPH(key, v) ((tg_onnx_attr){key, TG_ATTR_GRAPH, 1, {.graph = (v)}})

#define TG_LIST_OF(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define TG_ATTRS(...) ((tg_onnx_attrs){TG_LIST_OF(tg_onnx_attr, __VA_ARGS__)})
#define TG_NO_ATTRS ((tg_onnx_attrs){NULL, 0})
#define TG_VALUES(...) ((tg_onnx_values){TG_LIST_OF(tg_value *, __VA_ARGS__)})

/* Emits a node with one output, whose element type follows from the operator. */
tg_value *tg_onnx_node(tg_lower *lower, const char *op, tg_onnx_attrs attrs, tg_onnx_values inputs);

/* Emits a node with `count` outputs of the given element types; an unknown one is left out. */
void tg_onnx_node_with_outputs(tg_lower *lower, const char *op, tg_onnx_attrs attrs,
                               tg_onnx_values inputs, const tg_dtype *dtypes, tg_value **outputs,
                               size_t count);

/*     TG_ONNX(lower, "Add", a, b)
 *     TG_ONNX_WITH(lower, "Gather", TG_ATTRS(TG_INT("axis", 1)), table, index)
 * C leaves the order of operands' evaluation open, so the builder puts nodes in an order that does
 * not depend on it. Each level of nesting doubles what the compiler reads: keep to two or three. */
#define TG_ONNX(lower, op, ...) tg_onnx_node(lower, op, TG_NO_ATTRS, TG_VALUES(__VA_ARGS__))
#define TG_ONNX_WITH(lower, op, attrs, ...) tg_onnx_node(lower, op, attrs, TG_VALUES(__VA_ARGS__))

/* The body of an If, Loop or Scan: nodes go into it until it is closed. Bodies may nest. */
void tg_onnx_open_body(tg_lower *lower);
tg_value *tg_onnx_body_input(tg_lower *lower, tg_dtype dtype, int rank);
tg_region *tg_onnx_close_body(tg_lower *lower, tg_onnx_values outputs);

/* Constants and sizes. */

tg_value *tg_onnx_scalar(tg_lower *lower, tg_dtype dtype, double value);
tg_value *tg_onnx_ints(tg_lower *lower, const int64_t *ints, size_t count); /* i64[count] */
#define TG_ONNX_INTS(lower, ...) tg_onnx_ints(lower, TG_LIST_OF(int64_t, __VA_ARGS__))

/* A constant whose row-major elements are `elements`, converted to `dtype`. */
tg_value *tg_onnx_constant(tg_lower *lower, tg_dtype dtype, const int64_t *sizes, int rank,
                           const double *elements);

/* An expression as a tensor of rank 0, and several as i64[count]. Constants stay exact. */
tg_value *tg_onnx_number(tg_lower *lower, tg_sym number, tg_dtype dtype);
tg_value *tg_onnx_sizes(tg_lower *lower, const tg_sym *sizes, size_t count);
#define TG_ONNX_SIZES(lower, ...) tg_onnx_sizes(lower, TG_LIST_OF(tg_sym, __VA_ARGS__))

/* Steps that many lowerings take. Axes may count from the end. */

tg_value *tg_onnx_cast(tg_lower *lower, tg_value *x, tg_dtype dtype);
/* The sizes are the true ones: a 0 means 0, and there is no -1. */
tg_value *tg_onnx_reshape(tg_lower *lower, tg_value *x, const tg_sym *sizes, size_t rank);
tg_value *tg_onnx_expand(tg_lower *lower, tg_value *x, const tg_sym *sizes, size_t rank);
tg_value *tg_onnx_full(tg_lower *lower, tg_dtype dtype, tg_sym fill, const tg_sym *sizes,
                       size_t rank);
tg_value *tg_onnx_transpose(tg_lower *lower, tg_value *x, const int64_t *order, size_t rank);
tg_value *tg_onnx_move_axis(tg_lower *lower, tg_value *x, int rank, int from, int to);
tg_value *tg_onnx_unsqueeze(tg_lower *lower, tg_value *x, int axis);
tg_value *tg_onnx_squeeze(tg_lower *lower, tg_value *x, int axis);
tg_value *tg_onnx_slice(tg_lower *lower, tg_value *x, int axis, tg_sym start, tg_sym end);
tg_value *tg_onnx_concat(tg_lower *lower, int axis, tg_onnx_values parts);
tg_value *tg_onnx_iota(tg_lower *lower, tg_sym count); /* i64: 0, 1, ..., count - 1 */

/* Adds zeros at the ends of `count` axes from `axis` on; a negative amount crops. */
tg_value *tg_onnx_pad(tg_lower *lower, tg_value *x, int rank, int axis, const tg_sym *before,
                      const tg_sym *after, int count);

/* `op` is "ReduceSum" or the like. With no axes, `x` is returned as it is. */
tg_value *tg_onnx_reduce(tg_lower *lower, const char *op, tg_value *x, const int64_t *axes,
                         size_t count, bool keep_axes);

#endif
