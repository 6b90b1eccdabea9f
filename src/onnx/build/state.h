/* What only the builder's own files see. */
#ifndef TG_ONNX_BUILD_STATE_H
#define TG_ONNX_BUILD_STATE_H

#include "onnx/builder.h"

/* The main graph, or one that is nested in it. */
typedef struct tg_onnx_body {
    struct tg_onnx_body *outer;
    tg_region *region;
    bool is_closed;
    bool is_control; /* a side or a loop's body of the program's, not a part of one lowering */
} tg_onnx_body;

typedef struct tg_onnx_note {
    tg_onnx_body *body;
    tg_dtype narrowed;     /* the type that the node could not compute in; else unknown */
    bool is_size;          /* arithmetic on sizes and other Python numbers */
    const tg_node *placed; /* the node, if it is scheduled */
} tg_onnx_note;

typedef struct tg_onnx_builder {
    tg_graph *graph;
    tg_arena *arena;
    tg_site site;               /* of new nodes */
    tg_onnx_body *body;         /* the innermost that is open */
    TG_VEC(tg_onnx_note) notes; /* by node id */
    tg_map nodes;               /* by operator and hash */
    tg_map constants;           /* by hash */
    tg_map bindings;            /* symbol to `tg_binding *` */
    tg_map numbers;             /* expression to value */
    tg_map bodies;              /* by region, and by each input of one */
    tg_env *settled;            /* symbols whose values come from weights alone */
    bool is_computing_size;
    int inlining_depth;
} tg_onnx_builder;

/* Whether the current body can use `value`. */
bool tg_onnx_is_visible(const tg_lower *lower, const tg_value *value);

/* Whether `value` comes from outside the innermost open side or loop body. */
bool tg_onnx_is_outer(const tg_onnx_builder *builder, const tg_value *value);

/* The body for a new node: the current one, unless the node can only gain by moving out. */
tg_onnx_body *tg_onnx_home(const tg_onnx_builder *builder, const char *op, const tg_arg *inputs,
                           size_t count);

/* Closes the current body as it is. */
void tg_onnx_leave_body(tg_onnx_builder *builder);

/* A constant of rank 0, or of rank 1 with one element. */
tg_value *tg_onnx_exact(tg_lower *lower, tg_dtype dtype, tg_number number, int rank);

tg_value *tg_onnx_cast_literal(tg_lower *lower, const tg_value *literal, tg_dtype dtype);

#endif
