/* The builder behind ops/onnx.h, as its own files and the lowering pass see it.
 *
 * Nodes are made in no order and belong to no list. `tg_onnx_schedule` later places those that
 * something needs, so a node that a lowering made and then had no use for costs nothing. */
#ifndef TG_ONNX_BUILD_BUILDER_H
#define TG_ONNX_BUILD_BUILDER_H

#include "onnx/operators.h"
#include "ops/onnx.h"

typedef struct tg_onnx_body {
    struct tg_onnx_body *outer;
    tg_region *region;
    bool is_closed;
} tg_onnx_body;

typedef struct tg_onnx_note {
    tg_onnx_body *body;
    tg_dtype narrowed;     /* the type that the node could not compute in; else unknown */
    bool is_size;          /* arithmetic on sizes and other Python numbers */
    const tg_node *placed; /* the node, if it is scheduled */
} tg_onnx_note;

/* The node that is being lowered, as its caller supplies it. */
typedef struct tg_onnx_task {
    tg_value *(*operand)(void *state, tg_value *source);
    void *state;
    const bool *needed;
    tg_value **results;
} tg_onnx_task;

typedef struct tg_onnx_builder {
    tg_graph *graph;
    tg_arena *arena;
    tg_onnx_task call;
    tg_site site; /* of new nodes */
    tg_onnx_body *body;
    TG_VEC(tg_onnx_note) notes; /* by node id */
    tg_map nodes;               /* by operator and hash */
    tg_map constants;           /* by hash */
    tg_map bindings;            /* symbol to `tg_binding *` */
    tg_map numbers;             /* expression to value */
    tg_env known;               /* symbols whose values come from weights alone */
    bool is_computing_size;
    bool is_inlining; /* a decomposition, whose own symbols must not show in the file */
} tg_onnx_builder;

/* Starts an ONNX graph in `graph`. Its `rule`, `node` and `row` are for the caller to set. */
tg_lower *tg_onnx_start(tg_graph *graph, tg_arena *arena, int opset);

/* Closes the bodies that a failed lowering left open. */
void tg_onnx_recover(tg_lower *lower);

/* Whether the current body can use `value`. */
bool tg_onnx_is_visible(const tg_lower *lower, const tg_value *value);

/* Whether `node`, which may be NULL, is of this ONNX operator. */
bool tg_onnx_is(const tg_node *node, const char *op);

tg_dtype tg_onnx_number_dtype(tg_sym number);

/* Notes sizes that `value` is known to have, any of which may be NULL. Returns `value`. */
tg_value *tg_onnx_declare(tg_lower *lower, tg_value *value, const tg_sym *sizes, size_t rank);

/* Declares the sizes of a new node's first result, as far as those of its inputs give them. */
void tg_onnx_infer(tg_lower *lower, tg_onnx_sizing sizing, const tg_node *node);

/* A constant with a copy of `data`, shared with any equal one. `sizes` are constants. */
tg_value *tg_onnx_data(tg_lower *lower, tg_dtype dtype, const tg_sym *sizes, int rank,
                       const void *data);

/* A constant of rank 0, or of rank 1 with one element. */
tg_value *tg_onnx_exact(tg_lower *lower, tg_dtype dtype, tg_number number, int rank);

/* Whether the builder may make changed copies of `value`: a small constant whose data is here. */
bool tg_onnx_is_literal(const tg_value *value);
tg_value *tg_onnx_cast_literal(tg_lower *lower, const tg_value *literal, tg_dtype dtype);

/* Says where the file finds a symbol: in a size of `value`, or for axis -1 in `value` itself. */
void tg_onnx_bind(tg_lower *lower, tg_sym symbol, tg_value *value, int axis);
bool tg_onnx_is_bound(const tg_lower *lower, tg_sym symbol);

/* Axes `start` up to `end` of `x`, as i64[end - start]. */
tg_value *tg_onnx_shape(tg_lower *lower, tg_value *x, int start, int end);

/* An expression with one element, of rank 0 or 1 as takes fewer nodes. */
tg_value *tg_onnx_compute(tg_lower *lower, tg_sym sym);

/* `a == b`, but not as an Equal: optimizers settle that of two sizes by comparing their names. */
tg_value *tg_onnx_same_number(tg_lower *lower, tg_value *a, tg_value *b);

/* Whether `sym` has one value in the file: it is a constant, or comes from weights alone. */
bool tg_onnx_is_settled(tg_lower *lower, tg_sym sym, tg_number *value);

/* Fills the regions with the nodes that the graph's outputs and `needed` depend on, and the graph's
 * weights with those that they use. What `order` lists comes in that order, if it is needed. */
void tg_onnx_schedule(tg_lower *lower, tg_onnx_values needed, tg_onnx_values order);

#endif
