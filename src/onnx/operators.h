/* What is known of ONNX's operators: for building them, inferring their types, comparing them. */
#ifndef TG_ONNX_OPERATORS_H
#define TG_ONNX_OPERATORS_H

#include "ir/graph.h"

enum {
    TG_ONNX_RANDOM = 1 << 0,  /* two equal nodes give different results */
    TG_ONNX_REDUCES = 1 << 1, /* with a `reduction` attribute, it takes fewer types */
    TG_ONNX_COMMUTES = 1 << 2 /* exporters give its operands in either order */
};

/* How the sizes of the first output follow from the inputs. */
typedef enum tg_onnx_sizing {
    TG_SIZES_UNKNOWN,
    TG_SIZES_FIRST, /* those of that input */
    TG_SIZES_SECOND,
    TG_SIZES_ONTO_FIRST, /* the other inputs broadcast to the first */
    TG_SIZES_BROADCAST,
    TG_SIZES_EXPAND,
    TG_SIZES_MATMUL,
    TG_SIZES_GEMM,
    TG_SIZES_CONVOLUTION,
    TG_SIZES_POOL,
    TG_SIZES_GLOBAL_POOL,
    TG_SIZES_REDUCE,
    TG_SIZES_ARG_REDUCE,
    TG_SIZES_SQUEEZE,
    TG_SIZES_UNSQUEEZE,
    TG_SIZES_RESHAPE,
    TG_SIZES_FLATTEN,
    TG_SIZES_TRANSPOSE,
    TG_SIZES_CONCAT,
    TG_SIZES_GATHER,
    TG_SIZES_SLICE,
    TG_SIZES_PAD,
    TG_SIZES_RESIZE,
    TG_SIZES_SHAPE,
    TG_SIZES_CONSTANT,
    TG_SIZES_GIVEN, /* the first input's elements */
    TG_SIZES_RANGE,
} tg_onnx_sizing;

/* Where a sizing is used. The builder's steps and callers declare the sizes of many results
 * themselves, as expressions that inference cannot make. */
enum { TG_INFER_WHEN_READ = 1 << 0, TG_INFER_WHEN_BUILT = 1 << 1 };

/* How the elements of the first output follow, where it is a short list of integers. */
typedef enum tg_onnx_element_rule {
    TG_ELEMENTS_UNKNOWN,
    TG_ELEMENTS_FIRST, /* those of that input */
    TG_ELEMENTS_CAST,
    TG_ELEMENTS_SHAPE,
    TG_ELEMENTS_GATHER,
    TG_ELEMENTS_CONCAT,
    TG_ELEMENTS_SLICE,
    TG_ELEMENTS_FILLED,
    TG_ELEMENTS_MUL,
    TG_ELEMENTS_EQUAL,
    TG_ELEMENTS_WHERE,
    TG_ELEMENTS_CONSTANT,
} tg_onnx_element_rule;

/* An attribute that exporters commonly spell out or leave out. */
typedef struct tg_onnx_default {
    const char *attribute; /* NULL ends a list */
    double number;         /* of each item, for a list */
    const char *text;
    bool is_implied; /* by the operands, whatever its value */
} tg_onnx_default;

typedef struct tg_onnx_operator {
    const char *name;
    uint32_t dtypes;        /* a bit for each type that ONNX and ONNX Runtime's CPU kernel take */
    uint32_t typed_inputs;  /* a bit for each input that must have one of those types */
    uint32_t typed_outputs; /* a bit for each output that has the type of the first such input */
    tg_onnx_sizing sizing;
    unsigned inferred; /* TG_INFER_* */
    tg_onnx_element_rule elements;
    unsigned flags;  /* TG_ONNX_* */
    tg_dtype result; /* of the first output, unless an input or an attribute decides it */
    const char *dtype_attribute;     /* that names the type of the first output */
    int since;                       /* the first opset that has it, or a form in older.c; else 0 */
    const tg_onnx_default *defaults; /* beyond those that all operators share */
} tg_onnx_operator;

/* NULL if there is no such operator. */
const tg_onnx_operator *tg_onnx_operator_named(const char *name);
const tg_onnx_operator *tg_onnx_operator_of(const tg_op *op);

/* Whether this opset has the operator. */
bool tg_opset_has(int opset, const char *name);

bool tg_onnx_commutes(const tg_op *op);

/* Whether a node of `op` means the same without this argument. */
bool tg_onnx_is_default(const tg_op *op, const tg_arg *attribute);

/* The type in which `op` computes on `dtype`: itself, the narrowest one that holds all its values,
 * or else a narrower float. Unknown if there is none. */
tg_dtype tg_onnx_working_dtype(const tg_onnx_operator *op, tg_dtype dtype, bool has_reduction);

/* Whether every value of `from` is a value of `to`. */
bool tg_onnx_cast_is_exact(tg_dtype from, tg_dtype to);

#endif
