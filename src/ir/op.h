/* Operators, and the PyTorch schemas that describe them. */
#ifndef TG_IR_OP_H
#define TG_IR_OP_H

#include "base/context.h"

typedef enum tg_param_type {
    TG_PARAM_OTHER,
    TG_PARAM_TENSOR,
    TG_PARAM_INT,
    TG_PARAM_SYM_INT,
    TG_PARAM_FLOAT,
    TG_PARAM_BOOL,
    TG_PARAM_SCALAR,
    TG_PARAM_STRING,
    TG_PARAM_DTYPE,
    TG_PARAM_DEVICE,
    TG_PARAM_LAYOUT,
    TG_PARAM_MEMORY_FORMAT,
    TG_PARAM_GENERATOR
} tg_param_type;

/* An argument or a return of a schema. Strings are interned. */
typedef struct tg_param {
    const char *name;         /* "" for a return that has none */
    const char *default_text; /* NULL if there is no default */
    tg_param_type type;       /* of the items, for a list */
    int list_size;            /* the 2 of `int[2]`; else 0 */
    bool is_list;
    bool is_optional;
    bool is_keyword_only;
    bool is_aliased; /* `Tensor(a)` or `Tensor(a!)` */
    bool is_written; /* `Tensor(a!)` */
} tg_param;

/* Interned by name. Strings are interned. */
typedef struct tg_op {
    const char *name;     /* "aten.add.Tensor", "aten.relu.default", "onnx.Conv" */
    const char *space;    /* "aten"; "onnx" for ONNX's default domain; "" if there is none */
    const char *base;     /* "add" */
    const char *overload; /* "Tensor"; "" for the default one */

    /* NULL for a foreign operator: one of ONNX's, or one met in an event file. Its nodes have
     * their inputs first, without names, and then their attributes, with names. */
    const char *schema;
    size_t param_count, return_count;
    const tg_param *params, *returns;
    bool is_mutable; /* some argument is written */

    unsigned flags;              /* TG_OP_*, from the table's row and from the host */
    unsigned traits;             /* TG_TRAIT_*, from the table */
    const struct tg_op_row *row; /* NULL without one; see ops/table.h */
    const struct tg_op *wraps;   /* see tg_op_on_copies */
    void *host;                  /* the host's own handle, if it has made one */
} tg_op;

enum {
    TG_OP_RANDOM = 1 << 0,           /* draws from the generator */
    TG_OP_DATA_SIZED = 1 << 1,       /* the sizes of its results depend on its operands' elements */
    TG_OP_EFFECT = 1 << 2,           /* must run though nothing reads it: an assertion, a print */
    TG_OP_GUARD = 1 << 3,            /* one of the two guard operators in ir/graph.h */
    TG_OP_UNINITIALIZED = 1 << 4,    /* returns memory that nothing has written */
    TG_OP_SHAPE_ONLY = 1 << 5,       /* reads only the type of its first operand: zeros_like */
    TG_OP_OTHER_SHAPE_ONLY = 1 << 6, /* the same for its second operand: expand_as, type_as */
    TG_OP_UPDATES_STATS = 1 << 7,    /* see tg_node_writes */
    TG_OP_MAY_COPY = 1 << 8,         /* a view or a copy, as the layout has it: reshape */
    TG_OP_COMPLEX = 1 << 9,          /* its ONNX lowering handles complex tensors */
    TG_OP_IF = 1 << 10,              /* the two operators in ir/control.h */
    TG_OP_LOOP = 1 << 11
};

/* The operator with this schema, such as "aten::relu(Tensor self) -> Tensor"; or the one that
 * already has its name. Fails with TG_INVALID on a malformed schema. This does not consult the
 * operator table; layers above it call tg_op_declare. */
tg_op *tg_op_parse(tg_context *ctx, const char *schema);

const tg_op *tg_op_foreign(tg_context *ctx, const char *space, const char *base);

/* The operator of this name if the context has met it, or NULL. */
tg_op *tg_op_interned(tg_context *ctx, const char *name);

/* Whether a node of `op` may write to argument number `index`; see tg_node_writes. */
bool tg_op_may_write(const tg_op *op, size_t index);

/* The position of the argument called `name`, or -1. */
int tg_op_param(const tg_op *op, const char *name);

#endif
