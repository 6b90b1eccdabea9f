#include "onnx/operators.h"

#include <stdlib.h>
#include <string.h>

/* ONNX Runtime itself runs a float16 node on its float32 kernel, and GPUs have kernels for it, so
 * float16 counts wherever ONNX allows it. Kernels that only recent releases have do not count. */
enum {
    BOOL = 1 << TG_BOOL,
    U8 = 1 << TG_U8,
    I8 = 1 << TG_I8,
    I32 = 1 << TG_I32,
    I64 = 1 << TG_I64,
    U32 = 1 << TG_U32,
    U64 = 1 << TG_U64,
    F32 = 1 << TG_F32,
    F64 = 1 << TG_F64,
    SINGLE = 1 << TG_F16 | F32,
    FLOATS = SINGLE | F64,
    SIGNED = I32 | I64 | FLOATS,
    NUMBERS = SIGNED | U32 | U64,
    INTEGERS = U8 | I8 | 1 << TG_I16 | I32 | I64 | 1 << TG_U16 | U32 | U64,
    MOVABLE = BOOL | INTEGERS | FLOATS,
    ANY = MOVABLE | 1 << TG_BF16,
    FLOAT8 = 1 << TG_F8E4M3FN | 1 << TG_F8E4M3FNUZ | 1 << TG_F8E5M2 | 1 << TG_F8E5M2FNUZ
};

#define FIRST 1U
#define SECOND 2U
#define THIRD 4U
#define FOURTH 8U
#define FIFTH 16U
#define EVERY UINT32_MAX

#define READ TG_INFER_WHEN_READ
#define BUILT TG_INFER_WHEN_BUILT
#define BOTH (READ | BUILT)

#define DEFAULTS(...) ((const tg_onnx_default[]){__VA_ARGS__, {NULL}})

/* These are the same for every operator that has the attribute. */
static const tg_onnx_default common_defaults[] = {
    {"allowzero", 0},
    {"auto_pad", .text = "NOTSET"},
    {"ceil_mode", 0},
    {"count_include_pad", 0},
    {"dilations", 1},
    {"group", 1},
    {"keepdims", 1},
    {"noop_with_empty_axes", 0},
    {"pads", 0},
    {"saturate", 1},
    {"stash_type", 1},
    {"storage_order", 0},
    {"strides", 1},
    {"training_mode", 0},
    {NULL},
};

/* Sorted by name. */
static const tg_onnx_operator operators[] = {
    {"Abs", NUMBERS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Acos", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Acosh", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Add", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .flags = TG_ONNX_COMMUTES},
    {"AffineGrid", FLOATS, FIRST, FIRST, .since = 20},
    {"And", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"ArgMax", SIGNED, FIRST, 0, TG_SIZES_ARG_REDUCE, READ, .result = TG_I64},
    {"ArgMin", SIGNED, FIRST, 0, TG_SIZES_ARG_REDUCE, READ, .result = TG_I64},
    {"Asin", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Asinh", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Atan", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Atanh", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Attention", SINGLE, ~FOURTH, EVERY, .since = 23},
    {"AveragePool", SINGLE, FIRST, FIRST, TG_SIZES_POOL, READ},
    {"BatchNormalization", FLOATS, EVERY, EVERY, TG_SIZES_FIRST, BOTH},
    {"Bernoulli", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, BUILT, .flags = TG_ONNX_RANDOM,
     .dtype_attribute = "dtype", .since = 15},
    {"BitShift", U8 | U32 | U64, EVERY, FIRST, TG_SIZES_BROADCAST, BUILT},
    {"BitwiseAnd", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .since = 18},
    {"BitwiseNot", INTEGERS, EVERY, FIRST, TG_SIZES_FIRST, BUILT, .since = 18},
    {"BitwiseOr", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .since = 18},
    {"BitwiseXor", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .since = 18},
    {"BlackmanWindow", ANY, 0, 0, .dtype_attribute = "output_datatype", .result = TG_F32,
     .since = 17},
    {"Cast", ANY | FLOAT8, FIRST, 0, TG_SIZES_FIRST, BOTH, TG_ELEMENTS_CAST,
     .dtype_attribute = "to"},
    {"CastLike", ANY, SECOND, FIRST, TG_SIZES_FIRST, READ, .since = 15},
    {"Ceil", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Celu", F32, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"CenterCropPad", MOVABLE, FIRST, FIRST, .since = 18},
    {"Clip", NUMBERS | U8 | I8, EVERY, FIRST, TG_SIZES_ONTO_FIRST, BOTH},
    {"Col2Im", SINGLE, FIRST, FIRST, .since = 18},
    {"Compress", MOVABLE, FIRST, FIRST},
    {"Concat", ANY, EVERY, FIRST, TG_SIZES_CONCAT, BOTH, TG_ELEMENTS_CONCAT},
    {"Constant", ANY, 0, 0, TG_SIZES_CONSTANT, READ, TG_ELEMENTS_CONSTANT},
    {"ConstantOfShape", ANY, 0, 0, TG_SIZES_GIVEN, READ, TG_ELEMENTS_FILLED, .result = TG_F32},
    {"Conv", SINGLE, EVERY, FIRST, TG_SIZES_CONVOLUTION, READ,
     .defaults = DEFAULTS({"kernel_shape", .is_implied = true})},
    {"ConvTranspose", SINGLE, EVERY, FIRST, TG_SIZES_CONVOLUTION, READ},
    {"Cos", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Cosh", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"CumSum", SIGNED, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"DFT", FLOATS, FIRST, FIRST, .since = 17},
    {"DeformConv", FLOATS, EVERY, FIRST, .since = 19},
    {"DepthToSpace", FLOATS, FIRST, FIRST},
    {"DequantizeLinear", SINGLE, SECOND, FIRST, TG_SIZES_FIRST, BOTH},
    {"Det", SINGLE, FIRST, FIRST},
    {"Div", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"Dropout", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, BOTH, .flags = TG_ONNX_RANDOM},
    {"Einsum", SIGNED, EVERY, FIRST},
    {"Elu", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Equal", NUMBERS | BOOL, EVERY, 0, TG_SIZES_BROADCAST, BOTH, TG_ELEMENTS_EQUAL,
     .result = TG_BOOL},
    {"Erf", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Exp", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Expand", MOVABLE, FIRST, FIRST, TG_SIZES_EXPAND, READ},
    {"EyeLike", SIGNED, FIRST, FIRST, .dtype_attribute = "dtype"},
    {"Flatten", ANY, FIRST, FIRST, TG_SIZES_FLATTEN, READ, .defaults = DEFAULTS({"axis", 1})},
    {"Floor", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"GRU", SINGLE, ~FIFTH, EVERY},
    {"Gather", ANY, FIRST, FIRST, TG_SIZES_GATHER, BOTH, TG_ELEMENTS_GATHER,
     .defaults = DEFAULTS({"axis", 0})},
    {"GatherElements", ANY, FIRST, FIRST, TG_SIZES_SECOND, BOTH},
    {"GatherND", ANY, FIRST, FIRST},
    {"Gelu", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH, .since = 20,
     .defaults = DEFAULTS({"approximate", .text = "none"})},
    {"Gemm", FLOATS, EVERY, FIRST, TG_SIZES_GEMM, READ,
     .defaults = DEFAULTS({"alpha", 1}, {"beta", 1}, {"transA", 0}, {"transB", 0})},
    {"GlobalAveragePool", SINGLE, FIRST, FIRST, TG_SIZES_GLOBAL_POOL, READ},
    {"GlobalLpPool", SINGLE, FIRST, FIRST},
    {"GlobalMaxPool", SINGLE, FIRST, FIRST, TG_SIZES_GLOBAL_POOL, READ},
    {"Greater", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"GreaterOrEqual", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"GridSample", SINGLE, EVERY, FIRST, .since = 16},
    {"GroupNormalization", SINGLE, EVERY, FIRST, TG_SIZES_FIRST, BOTH, .since = 18},
    {"HammingWindow", ANY, 0, 0, .dtype_attribute = "output_datatype", .result = TG_F32,
     .since = 17},
    {"HannWindow", ANY, 0, 0, .dtype_attribute = "output_datatype", .result = TG_F32, .since = 17},
    {"HardSigmoid", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"HardSwish", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Hardmax", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, READ},
    {"Identity", ANY | FLOAT8, FIRST, FIRST, TG_SIZES_FIRST, BOTH, TG_ELEMENTS_FIRST},
    {"If", ANY, 0, 0},
    {"InstanceNormalization", SINGLE, EVERY, FIRST, TG_SIZES_FIRST, BOTH},
    {"IsInf", F32 | F64, FIRST, 0, TG_SIZES_FIRST, BOTH, .result = TG_BOOL},
    {"IsNaN", FLOATS, FIRST, 0, TG_SIZES_FIRST, BOTH, .result = TG_BOOL},
    {"LRN", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"LSTM", SINGLE, ~FIFTH, EVERY},
    {"LayerNormalization", FLOATS, EVERY, FIRST, TG_SIZES_FIRST, BOTH,
     .defaults = DEFAULTS({"axis", -1})},
    {"LeakyRelu", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Less", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"LessOrEqual", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"Log", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"LogSoftmax", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Loop", ANY, 0, 0},
    {"LpNormalization", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"LpPool", SINGLE, FIRST, FIRST, TG_SIZES_POOL, READ},
    {"MatMul", SIGNED, EVERY, FIRST, TG_SIZES_MATMUL, BOTH},
    {"MatMulInteger", U8 | I8, EVERY, 0, TG_SIZES_MATMUL, BOTH, .result = TG_I32},
    {"Max", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"MaxPool", FLOATS | U8 | I8, FIRST, FIRST, TG_SIZES_POOL, READ},
    {"MaxRoiPool", SINGLE, EVERY, FIRST},
    {"MaxUnpool", SINGLE, FIRST, FIRST},
    {"Mean", SINGLE, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"MeanVarianceNormalization", SINGLE, FIRST, FIRST},
    {"Min", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"Mish", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH, .since = 18},
    {"Mod", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"Mul", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, TG_ELEMENTS_MUL,
     .flags = TG_ONNX_COMMUTES},
    {"Multinomial", F32, FIRST, 0, .flags = TG_ONNX_RANDOM, .dtype_attribute = "dtype",
     .result = TG_I32},
    {"Neg", SIGNED, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"NegativeLogLikelihoodLoss", FLOATS, FIRST | THIRD, EVERY},
    {"NonMaxSuppression", F32, FIRST | SECOND, 0, .result = TG_I64},
    {"NonZero", BOOL | U8 | I32 | I64 | SINGLE, FIRST, 0, .result = TG_I64},
    {"Not", BOOL, EVERY, FIRST, TG_SIZES_FIRST, BOTH},
    {"OneHot", I64 | F32, THIRD, FIRST},
    {"Or", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
    {"PRelu", SINGLE, EVERY, FIRST, TG_SIZES_ONTO_FIRST, BOTH},
    {"Pad", NUMBERS | BOOL | U8 | I8, FIRST | THIRD, FIRST, TG_SIZES_PAD, READ},
    {"Pow", SIGNED, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"QuantizeLinear", SINGLE, FIRST | SECOND, 0, TG_SIZES_FIRST, BUILT},
    {"RMSNormalization", FLOATS, EVERY, FIRST, TG_SIZES_FIRST, BUILT, .since = 23},
    {"RNN", SINGLE, ~FIFTH, EVERY},
    {"RandomNormal", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM, .dtype_attribute = "dtype",
     .result = TG_F32},
    {"RandomNormalLike", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, BUILT, .flags = TG_ONNX_RANDOM,
     .dtype_attribute = "dtype"},
    {"RandomUniform", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM, .dtype_attribute = "dtype",
     .result = TG_F32},
    {"RandomUniformLike", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, BUILT, .flags = TG_ONNX_RANDOM,
     .dtype_attribute = "dtype"},
    {"Range", I32 | I64 | F32 | F64, EVERY, FIRST, TG_SIZES_RANGE, READ},
    {"Reciprocal", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"ReduceL1", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceL2", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceLogSum", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceLogSumExp", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceMax", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceMean", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceMin", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceProd", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceSum", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"ReduceSumSquare", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE, BOTH},
    {"Relu", FLOATS | I32, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Reshape", ANY, FIRST, FIRST, TG_SIZES_RESHAPE, READ, TG_ELEMENTS_FIRST},
    {"Resize", SINGLE, FIRST, FIRST, TG_SIZES_RESIZE, READ},
    {"ReverseSequence", MOVABLE, FIRST, FIRST},
    {"RoiAlign", FLOATS, FIRST | SECOND, FIRST},
    {"RotaryEmbedding", SINGLE, FIRST | SECOND | THIRD, FIRST, .since = 23},
    {"Round", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"STFT", FLOATS, FIRST | THIRD, FIRST, .since = 17},
    {"Scan", ANY, 0, 0},
    {"ScatterElements", ANY, FIRST | THIRD, FIRST, TG_SIZES_FIRST, BOTH, .flags = TG_ONNX_REDUCES},
    {"ScatterND", ANY, FIRST | THIRD, FIRST, TG_SIZES_FIRST, BOTH, .flags = TG_ONNX_REDUCES},
    {"Selu", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Shape", ANY, FIRST, 0, TG_SIZES_SHAPE, READ, TG_ELEMENTS_SHAPE, .result = TG_I64,
     .defaults = DEFAULTS({"start", 0})},
    {"Shrink", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BUILT},
    {"Sigmoid", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Sign", NUMBERS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Sin", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Sinh", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Size", NUMBERS | BOOL, FIRST, 0, .result = TG_I64},
    {"Slice", ANY, FIRST, FIRST, TG_SIZES_SLICE, READ, TG_ELEMENTS_SLICE},
    {"Softmax", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"SoftmaxCrossEntropyLoss", FLOATS, FIRST | THIRD, EVERY},
    {"Softplus", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Softsign", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"SpaceToDepth", FLOATS, FIRST, FIRST},
    {"Split", ANY, FIRST, EVERY},
    {"Sqrt", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Squeeze", ANY, FIRST, FIRST, TG_SIZES_SQUEEZE, READ, TG_ELEMENTS_FIRST},
    {"Sub", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"Sum", FLOATS, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH},
    {"Tan", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Tanh", FLOATS, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"TensorScatter", ANY, FIRST | SECOND, FIRST, TG_SIZES_FIRST, BOTH, .since = 24},
    {"ThresholdedRelu", SINGLE, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Tile", NUMBERS | BOOL, FIRST, FIRST},
    {"TopK", SIGNED, FIRST, FIRST},
    {"Transpose", ANY, FIRST, FIRST, TG_SIZES_TRANSPOSE, READ},
    {"Trilu", SIGNED | BOOL, FIRST, FIRST, TG_SIZES_FIRST, BOTH},
    {"Unique", I64 | FLOATS, FIRST, FIRST},
    {"Unsqueeze", ANY, FIRST, FIRST, TG_SIZES_UNSQUEEZE, READ, TG_ELEMENTS_FIRST},
    {"Where", SIGNED | U8, SECOND | THIRD, FIRST, TG_SIZES_BROADCAST, BOTH, TG_ELEMENTS_WHERE},
    {"Xor", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST, BOTH, .result = TG_BOOL},
};

static int compare_name(const void *name, const void *op)
{
    return strcmp(name, ((const tg_onnx_operator *)op)->name);
}

const tg_onnx_operator *tg_onnx_operator_named(const char *name)
{
    return bsearch(name, operators, TG_COUNT(operators), sizeof *operators, compare_name);
}

const tg_onnx_operator *tg_onnx_operator_of(const tg_op *op)
{
    return tg_equal(op->space, "onnx") ? tg_onnx_operator_named(op->base) : NULL;
}

bool tg_opset_has(int opset, const char *name)
{
    const tg_onnx_operator *known = tg_onnx_operator_named(name);
    return known && known->since <= opset;
}

bool tg_onnx_commutes(const tg_op *op)
{
    const tg_onnx_operator *known = tg_onnx_operator_of(op);
    return known && known->flags & TG_ONNX_COMMUTES;
}

static const tg_onnx_default *find_default(const tg_onnx_default *defaults, const char *attribute)
{
    for (; defaults && defaults->attribute; defaults++)
        if (tg_equal(defaults->attribute, attribute))
            return defaults;
    return NULL;
}

static bool has_value(const tg_arg *arg, const tg_onnx_default *wanted)
{
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++) {
        if (!has_value(&arg->items[i], wanted))
            return false;
    }
    if (arg->kind == TG_ARG_NUMBER)
        return !wanted->text && tg_sym_is_constant(arg->number) &&
               tg_number_as_double(arg->number->hint) == wanted->number;
    return arg->kind == TG_ARG_STRING ? tg_equal(arg->string, wanted->text)
                                      : arg->kind == TG_ARG_LIST;
}

bool tg_onnx_is_default(const tg_op *op, const tg_arg *attribute)
{
    if (!attribute->name || !tg_equal(op->space, "onnx"))
        return false;
    const tg_onnx_operator *known = tg_onnx_operator_of(op);
    const tg_onnx_default *found = find_default(common_defaults, attribute->name);
    if (!found && known)
        found = find_default(known->defaults, attribute->name);
    return found && (found->is_implied || has_value(attribute, found));
}

/* How many bits of magnitude a type holds exactly; 0 for the types that ONNX cannot compute in. */
static int precision(tg_dtype dtype)
{
    static const int digits[TG_DTYPE_COUNT] = {
        [TG_BOOL] = 1,   [TG_U8] = 8,        [TG_I8] = 7,   [TG_I16] = 15,     [TG_I32] = 31,
        [TG_I64] = 63,   [TG_U16] = 16,      [TG_U32] = 32, [TG_U64] = 64,     [TG_F16] = 11,
        [TG_BF16] = 8,   [TG_F32] = 24,      [TG_F64] = 53, [TG_F8E4M3FN] = 4, [TG_F8E4M3FNUZ] = 4,
        [TG_F8E5M2] = 3, [TG_F8E5M2FNUZ] = 3};
    return digits[dtype];
}

bool tg_onnx_cast_is_exact(tg_dtype from, tg_dtype to)
{
    if (from == to)
        return true;
    if (!precision(from) || precision(to) < precision(from))
        return false;
    if (tg_dtype_is_float(from))
        return to == TG_F32 || to == TG_F64;
    return tg_dtype_is_float(to) || tg_dtype_about(to)->is_signed ||
           !tg_dtype_about(from)->is_signed;
}

tg_dtype tg_onnx_working_dtype(const tg_onnx_operator *op, tg_dtype dtype, bool has_reduction)
{
    static const tg_dtype wider[] = {TG_I32, TG_I64, TG_U32, TG_F32, TG_F64};
    uint32_t dtypes = has_reduction ? INTEGERS | F32 | F64 : op->dtypes;
    if (dtypes >> dtype & 1)
        return dtype;
    for (size_t i = 0; i < TG_COUNT(wider); i++)
        if (dtypes >> wider[i] & 1 && tg_onnx_cast_is_exact(dtype, wider[i]))
            return wider[i];
    if (dtype == TG_F64 && dtypes & F32)
        return TG_F32;
    if (dtype == TG_I64 && dtypes & F64)
        return TG_F64;
    return TG_DTYPE_UNKNOWN;
}
