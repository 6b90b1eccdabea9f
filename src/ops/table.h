/* The operator table. What is true of an operator is one row, in the file of its family. An
 * operator without a row is still a valid node; a row adds exact sizes and an ONNX lowering. */
#ifndef TG_OPS_TABLE_H
#define TG_OPS_TABLE_H

#include "ir/graph.h"

typedef struct tg_rule tg_rule;   /* ops/rule.h */
typedef struct tg_lower tg_lower; /* ops/onnx.h */

/* Rows are for operators that write nothing. `add_` and `add.out` are functionalized to `add`. */
typedef struct tg_op_row {
    const char *schema; /* exactly as PyTorch prints it */
    void (*infer)(tg_rule *rule);
    void (*to_onnx)(tg_lower *lower);
    unsigned flags; /* TG_OP_* */

    /* For functions that serve several rows. */
    const char *formula; /* in the language of ops/formula.h */
    int typing;          /* how the working type is chosen; see tg_working_type */
    const char *onnx;    /* the ONNX operator at the heart of the lowering */
    int axis_count;      /* the number in a name such as max_pool2d or atleast_2d */
    int variant; /* which of those rows this is: a constant of an enum in the family's file */

    /* Multiply-adds in the example, counted as torch.utils.flop_counter does. */
    int64_t (*multiply_adds)(const tg_node *node);
} tg_op_row;

typedef struct tg_op_family {
    const char *name;
    const tg_op_row *rows;
    size_t count;
} tg_op_family;

/* Defines the family that ops/families.def lists as `id`. */
#define TG_FAMILY(id, title, rows) const tg_op_family tg_family_##id = {title, rows, TG_COUNT(rows)}

/* Family number `index`, or NULL past the last. */
const tg_op_family *tg_op_family_at(size_t index);

/* The operator with this schema, joined to the row of the same name. Rules read arguments by
 * name, so the schema may be that of another PyTorch version than the row's. */
tg_op *tg_op_declare(tg_context *ctx, const char *schema);

/* The operator called `name` ("aten.add.Tensor", "aten.relu.default"): one that was declared, one
 * that has a row, or the in-place form of one that has a row. NULL if there is none. */
const tg_op *tg_op_find(tg_context *ctx, const char *name);

/* The same, but fails with TG_UNSUPPORTED if there is none. */
const tg_op *tg_op_named(tg_context *ctx, const char *name);

/* As tg_op_named, but `aten.` and `.default` may be left out: "relu", "add.Tensor". The failure
 * lists the overloads that there are. */
const tg_op *tg_op_abbreviated(tg_context *ctx, const char *name);

/* A functional form of any operator that writes, named "functional.<space>_<base>.<overload>". It
 * takes the same arguments, and runs `op`, which it `wraps`, on copies of the written ones. Its
 * results are those of a node of `op`, then those copies in the order of the arguments. */
const tg_op *tg_op_on_copies(tg_context *ctx, const tg_op *op);

#endif
