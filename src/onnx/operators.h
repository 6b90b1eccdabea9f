/* What the builder knows of ONNX's operators. */
#ifndef TG_ONNX_OPERATORS_H
#define TG_ONNX_OPERATORS_H

#include "ir/dtype.h"

enum {
    TG_ONNX_RANDOM = 1 << 0, /* two equal nodes give different results */
    TG_ONNX_REDUCES = 1 << 1 /* with a `reduction` attribute, it takes fewer types */
};

/* How the sizes of the first output follow from the inputs. */
typedef enum tg_onnx_sizing {
    TG_SIZES_UNKNOWN,
    TG_SIZES_BROADCAST,
    TG_SIZES_FIRST, /* those of that input */
    TG_SIZES_SECOND,
    TG_SIZES_MATMUL,
    TG_SIZES_CONCAT,
    TG_SIZES_GATHER,
    TG_SIZES_REDUCE
} tg_onnx_sizing;

typedef struct tg_onnx_operator {
    const char *name;
    uint32_t dtypes;        /* a bit for each type that ONNX and ONNX Runtime's CPU kernel take */
    uint32_t typed_inputs;  /* a bit for each input that must have one of those types */
    uint32_t typed_outputs; /* a bit for each output that has the type of the first such input */
    tg_onnx_sizing sizing;
    unsigned flags;
    tg_dtype result; /* of the first output, where that never varies */
    int since;       /* the first opset that has it; 0 if all do */
} tg_onnx_operator;

/* NULL if there is no such operator. */
const tg_onnx_operator *tg_onnx_operator_named(const char *name);

/* The type in which `op` computes on `dtype`: itself, the narrowest one that holds all its values,
 * or else a narrower float. Unknown if there is none. */
tg_dtype tg_onnx_working_dtype(const tg_onnx_operator *op, tg_dtype dtype, bool has_reduction);

/* Whether every value of `from` is a value of `to`. */
bool tg_onnx_cast_is_exact(tg_dtype from, tg_dtype to);

#endif
