/* The operator table. What is true of an operator is one row, in the file of its family. An
 * operator without a row is still a valid node; a row adds exact sizes and an ONNX lowering. */
#ifndef TG_OPS_TABLE_H
#define TG_OPS_TABLE_H

#include "ir/graph.h"
#include "ops/signature.h"

typedef struct tg_lower tg_lower; /* ops/onnx.h */

/* What the recorder and the passes need to know of an operator. Unlike its flags, these are no part
 * of the text form: they follow from its name. */
enum {
    /* Recording. */
    TG_TRAIT_UNRECORDED = 1 << 0, /* asks what no recorded size or element depends on: is_leaf */
    TG_TRAIT_MEASURES = 1 << 1,   /* gives a tensor's sizes, strides or offset */
    TG_TRAIT_VANISHES = 1 << 2,   /* converts, and leaves no node where it returns its operand */
    TG_TRAIT_DETACHES = 1 << 3,
    TG_TRAIT_ADDRESSES_STORAGE = 1 << 4,   /* see tg_layout_rebase */
    TG_TRAIT_VIEWS_IF_CONTIGUOUS = 1 << 5, /* and copies otherwise, even where a view could do */
    TG_TRAIT_GRADIENT = 1 << 6,            /* its results are sized as the forward operands were */

    /* Views and layouts. */
    TG_TRAIT_PASSES_THROUGH = 1 << 7, /* a result that shares memory is the operand as it is */
    TG_TRAIT_TRANSPOSES = 1 << 8,     /* moves the elements, beside its `recast` */
    TG_TRAIT_NEEDS_PACKED = 1 << 9,   /* looks at its operand's strides, and has no portable form */
    TG_TRAIT_ADDS_AXIS = 1 << 10,     /* its `dim` is an axis that the operands lack */

    /* Writes in place that do not read what they overwrite. */
    TG_TRAIT_FILLS = 1 << 11,      /* all of its first operand */
    TG_TRAIT_FILLS_PART = 1 << 12, /* some of it, from its last required positional argument */
    TG_TRAIT_ASSIGNS = 1 << 13,    /* fills it with its second argument */
    TG_TRAIT_ZEROES = 1 << 14,

    /* Replay and export. */
    TG_TRAIT_CHANGES_PART = 1 << 15, /* its first operand but for a part: see tg_host's `update` */
    TG_TRAIT_CONVERTS = 1 << 16,     /* its first operand's elements, perhaps in another type */
    TG_TRAIT_DEQUANTIZES = 1 << 17 /* gives floats that the file keeps as integers: never folded */
};

/* What a view does to each element, apart from moving it. */
typedef enum tg_recast {
    TG_RECAST_NONE,
    TG_RECAST_CONJUGATE,
    TG_RECAST_NEGATE,
    TG_RECAST_REAL_PART,
    TG_RECAST_IMAGINARY_PART,
    TG_RECAST_AS_REAL,
    TG_RECAST_AS_COMPLEX,
    TG_RECAST_BITS,
    TG_RECAST_UNKNOWN
} tg_recast;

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

    /* The first opset in which the node has its best form, if that may be past the default. */
    int (*best_opset)(const tg_node *node);

    unsigned traits; /* TG_TRAIT_* */
    tg_recast recast;
    tg_signature signature;
    const char *symbol_name; /* of the number that it returns, if not the operator's own name */

    /* Operators that functionalization puts in this one's place, by name. */
    const char *portable_form;   /* depends neither on strides nor on what was in memory */
    const char *functional_form; /* returns the statistics that this one updates */

    /* The row that stands for this one, such as "aten::sub.Tensor". An alias has no other field. */
    const char *alias_of;
} tg_op_row;

/* For an operator that needs traits and nothing else. It still counts as one without a row. */
typedef struct tg_trait_row {
    const char *name; /* "aten::copy_"; it stands for each overload that has no tg_op_row */
    unsigned traits;
} tg_trait_row;

/* ops/families/traits_only.c. The last has no name. */
extern const tg_trait_row tg_trait_rows[];

typedef struct tg_op_family {
    const char *name;
    const tg_op_row *rows;
    size_t count;
} tg_op_family;

/* Defines the family that ops/families.def lists as `id`. */
#define TG_FAMILY(id, title, rows) const tg_op_family tg_family_##id = {title, rows, TG_COUNT(rows)}

/* Family number `index`, or NULL past the last. */
const tg_op_family *tg_op_family_at(size_t index);

/* `row` itself, or for an alias the row that it names. */
const tg_op_row *tg_op_row_resolved(const tg_op_row *row);

/* The traits of the operator with this schema. */
unsigned tg_schema_traits(const char *schema);

/* NULL if the operator's own row has none. An alias does not share that of the row that it names.
 */
const tg_signature *tg_op_signature(const tg_op *op);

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
