/* Builds a graph of ONNX's operators.
 *
 * The builder does what every lowering would otherwise repeat. It shares equal nodes and constants,
 * drops casts and reshapes that do nothing, computes each size once, and computes in a wider type
 * where ONNX or ONNX Runtime lacks an operator for a narrow one. Every value knows its element
 * type, and some know their sizes. A number is a tensor of rank 0.
 *
 * Nodes are made in no order and belong to no list. `tg_onnx_schedule` later places those that
 * something needs, so a node that was made and then had no use costs nothing. */
#ifndef TG_ONNX_BUILDER_H
#define TG_ONNX_BUILDER_H

#include "onnx/operators.h"

/* A handle on a builder. Copies of it add to the same graph. */
typedef struct tg_lower {
    tg_context *ctx;
    tg_arena *arena; /* for temporaries: a row's is freed once its node is lowered */
    int opset;
    struct tg_onnx_builder *builder;

    /* What is being lowered. Only ops/onnx.h sets and explains these; the builder reads none. */
    const tg_node *node;
    const struct tg_op_row *row;
    struct tg_rule *rule;
    const struct tg_row_operands *operands;
} tg_lower;

/* Starts an ONNX graph in `graph`. `settled` has the symbols that take one value in the file; it is
 * the caller's, who may add to it at any time. */
tg_lower *tg_onnx_start(tg_graph *graph, tg_arena *arena, int opset, tg_env *settled);

/* Fails with TG_UNSUPPORTED and a reason for the user ("dilation with ceil_mode"). What a row's
 * lowering emitted is then dropped, and another way is tried. */
_Noreturn void tg_onnx_decline(tg_lower *lower, const char *format, ...) TG_PRINTF(2, 3);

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

/* A node like `node`, which has one output, on other inputs. */
tg_value *tg_onnx_again(tg_lower *lower, const tg_node *node, tg_onnx_values inputs);

/* A node as the user has spelled it out: `args` are its inputs and then its attributes, and the
 * types of its results are unknown. It is never shared or rewritten. The domain "" is ONNX's own,
 * for which `version` does not count. Items of lists must be in `tg_onnx_graph_arena`. */
tg_node *tg_onnx_verbatim(tg_lower *lower, const char *domain, int64_t version, const char *op,
                          const tg_arg *args, size_t arg_count, size_t result_count);
tg_arena *tg_onnx_graph_arena(const tg_lower *lower);

/* Whether `node`, which may be NULL, is of this ONNX operator, and not verbatim. */
bool tg_onnx_is(const tg_node *node, const char *op);

/* Notes sizes that `value` is known to have, any of which may be NULL. Returns `value`. */
tg_value *tg_onnx_declare(tg_lower *lower, tg_value *value, const tg_sym *sizes, size_t rank);

/* Nested graphs: the bodies of If, Loop and Scan. Nodes go into the innermost one that is open.
 * They may use the values of the graphs around it, and nothing shares them once it is closed. */

void tg_onnx_open_body(tg_lower *lower);
tg_value *tg_onnx_body_input(tg_lower *lower, tg_dtype dtype, int rank);
tg_region *tg_onnx_close_body(tg_lower *lower, tg_onnx_values outputs);

/* Opens a side or a loop's body of the program's own. The sizes that are declared in it hold only
 * there. Rearranged weights, and arithmetic on outer sizes that cannot fail, go outside it. */
void tg_onnx_open_control_body(tg_lower *lower);

/* New nodes go into `region` from now on: one that was closed, or the graph's own body. */
void tg_onnx_return_to(tg_lower *lower, const tg_region *region);

/* Constants. */

tg_value *tg_onnx_scalar(tg_lower *lower, tg_dtype dtype, double value);
tg_value *tg_onnx_ints(tg_lower *lower, const int64_t *ints, size_t count); /* i64[count] */
#define TG_ONNX_INTS(lower, ...) tg_onnx_ints(lower, TG_LIST_OF(int64_t, __VA_ARGS__))

/* A constant whose row-major elements are `elements`, converted to `dtype`. */
tg_value *tg_onnx_constant(tg_lower *lower, tg_dtype dtype, const int64_t *sizes, int rank,
                           const double *elements);

/* A constant with a copy of `data`, shared with any equal one. `sizes` are constants. */
tg_value *tg_onnx_data(tg_lower *lower, tg_dtype dtype, const tg_sym *sizes, int rank,
                       const void *data);

/* Whether the builder may make changed copies of `value`: a small constant whose data is here. */
bool tg_onnx_is_literal(const tg_value *value);

/* Sizes and other symbolic numbers. */

tg_dtype tg_onnx_number_dtype(tg_sym number);

/* An expression as a tensor of rank 0, and several as i64[count]. Constants stay exact. */
tg_value *tg_onnx_number(tg_lower *lower, tg_sym number, tg_dtype dtype);
tg_value *tg_onnx_sizes(tg_lower *lower, const tg_sym *sizes, size_t count);
#define TG_ONNX_SIZES(lower, ...) tg_onnx_sizes(lower, TG_LIST_OF(tg_sym, __VA_ARGS__))

/* Axes `start` up to `end` of `x`, as i64[end - start]. */
tg_value *tg_onnx_shape(tg_lower *lower, tg_value *x, int start, int end);

/* An expression with one element, of rank 0 or 1 as takes fewer nodes. */
tg_value *tg_onnx_compute(tg_lower *lower, tg_sym sym);

/* `a == b`, but not as an Equal: optimizers settle that of two sizes by comparing their names. */
tg_value *tg_onnx_same_number(tg_lower *lower, tg_value *a, tg_value *b);

/* Whether `sym` has one value in the file: it is a constant, or comes from weights alone. */
bool tg_onnx_is_settled(tg_lower *lower, tg_sym sym, tg_number *value);

/* Says where the file finds a symbol: in a size of `value`, or for axis -1 in `value` itself. */
void tg_onnx_bind(tg_lower *lower, tg_sym symbol, tg_value *value, int axis);
const tg_binding *tg_onnx_binding(const tg_lower *lower, tg_sym symbol); /* NULL if none */

/* Whether `symbol` has a binding or is settled. */
bool tg_onnx_is_bound(const tg_lower *lower, tg_sym symbol);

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

/* Reshapes `x`, by Squeeze or Unsqueeze where that spares the computing of sizes. */
tg_value *tg_onnx_regroup(tg_lower *lower, tg_value *x, const tg_type *from, const tg_type *to);

/* A vector `x` with `count` axes of size 1 after its own. */
tg_value *tg_onnx_column(tg_lower *lower, tg_value *x, int count);

/* `x`, which has this rank, as a vector. */
tg_value *tg_onnx_flat(tg_lower *lower, tg_value *x, int rank);

/* Like tg_onnx_full, for a shape that the file computes from data. */
tg_value *tg_onnx_filled(tg_lower *lower, tg_dtype dtype, double fill, tg_value *shape);

/* Steps with indices. */

/* Gather, and GatherElements. */
tg_value *tg_onnx_gather(tg_lower *lower, tg_value *x, int axis, tg_value *index);
tg_value *tg_onnx_pick(tg_lower *lower, tg_value *x, int axis, tg_value *index);

/* i64: `count` numbers from `start`, `step` apart. The first is given where they stop, too. */
tg_value *tg_onnx_range(tg_lower *lower, tg_sym start, tg_sym end, tg_sym step, tg_sym count);
tg_value *tg_onnx_steps(tg_lower *lower, tg_sym start, tg_sym step, tg_sym count);

/* Slice, with Python's meaning for bounds. A NULL `end` is the end of the axis. */
tg_value *tg_onnx_slice_by(tg_lower *lower, tg_value *x, int axis, tg_sym start, tg_sym end,
                           tg_sym step);

/* i64: for each element of a tensor with these sizes and strides, its place in memory. */
tg_value *tg_onnx_strided_places(tg_lower *lower, const tg_sym *sizes, const tg_sym *strides,
                                 int rank, tg_sym offset);

/* The vector `index`, laid along `axis` and repeated to the sizes of `type`. */
tg_value *tg_onnx_spread_index(tg_lower *lower, tg_value *index, int axis, const tg_type *type);

/* ScatterElements. `reduction` is one of ONNX's ("add"), or NULL to overwrite. */
tg_value *tg_onnx_scatter(tg_lower *lower, tg_value *x, int axis, tg_value *index, tg_value *source,
                          const char *reduction);

/* `x` with the slices of `source` along `axis` put at the places in the vector `index`. */
tg_value *tg_onnx_put_slices(tg_lower *lower, tg_value *x, int axis, tg_value *index,
                             tg_value *source, const tg_type *source_type);

/* For each place below `length`, an i64[1], how many of the `marks` are at or before it. They are
 * a vector of places from 0 to `length`. */
tg_value *tg_onnx_count_up(tg_lower *lower, tg_value *marks, tg_value *length);

/* Quantization. */

/* The operands and attributes of a QuantizeLinear or a DequantizeLinear. The scale's rank is known:
 * 0, 1 for one along `axis`, or the tensor's own if there are blocks. */
typedef struct tg_onnx_grid {
    tg_value *scale, *zero_point;
    int axis;
    int64_t block;
} tg_onnx_grid;

tg_value *tg_onnx_quantize(tg_lower *lower, tg_value *x, tg_onnx_grid grid);
tg_value *tg_onnx_dequantize(tg_lower *lower, tg_value *x, tg_onnx_grid grid);

/* If a DequantizeLinear makes `x`, its integers, and their `grid`. Else NULL. */
tg_value *tg_onnx_integers_of(const tg_value *x, tg_onnx_grid *grid);

/* A dequantized matrix of weights, transposed while it is integers. NULL for any other `x`. */
tg_value *tg_onnx_transpose_quantized(tg_lower *lower, const tg_value *x);

/* A constant of a 4-bit type, from a byte for each element. */
tg_value *tg_onnx_nibbles(tg_lower *lower, tg_dtype dtype, const tg_sym *sizes, int rank,
                          const uint8_t *elements);

/* For the pass that drives the builder. */

/* The module call and source line that new nodes get. */
void tg_onnx_set_site(tg_lower *lower, tg_site site);
tg_site tg_onnx_site(const tg_lower *lower);

/* Between these, new nodes count as arithmetic on sizes. They do not nest, and `tg_onnx_number`
 * and `tg_onnx_sizes` may end it. */
void tg_onnx_begin_size_arithmetic(tg_lower *lower);
void tg_onnx_end_size_arithmetic(tg_lower *lower);

/* Between these, only sizes that come from the inputs are declared: the symbols of an inlined graph
 * must not show in the file. They nest. */
void tg_onnx_begin_inlining(tg_lower *lower);
void tg_onnx_end_inlining(tg_lower *lower);

typedef struct tg_onnx_checkpoint {
    const struct tg_onnx_body *body;
    int inlining_depth;
    bool is_computing_size;
} tg_onnx_checkpoint;

/* After a failure, `tg_onnx_recover` closes and ends what was opened and begun since the
 * checkpoint. The bodies that were open then stay open. */
tg_onnx_checkpoint tg_onnx_save(const tg_lower *lower);
void tg_onnx_recover(tg_lower *lower, tg_onnx_checkpoint checkpoint);

/* No node that is asked for from now on is shared with one that exists already. */
void tg_onnx_stop_sharing(tg_lower *lower);

/* Fills the regions with the nodes that the graph's outputs and `needed` depend on, and the graph's
 * weights with those that they use. What `order` lists comes in that order, if it is needed. */
void tg_onnx_schedule(tg_lower *lower, tg_onnx_values needed, tg_onnx_values order);

/* The node with this id, if the latest schedule placed it; else NULL. */
const tg_node *tg_onnx_scheduled(const tg_lower *lower, size_t id);

bool tg_onnx_is_size_arithmetic(const tg_lower *lower, const tg_node *node);

/* The type that `node` was asked to compute in, if it loses precision in another; else unknown. */
tg_dtype tg_onnx_narrowed_dtype(const tg_lower *lower, const tg_node *node);

#endif
