#include "ops/onnx/operators.h"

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
    ANY = MOVABLE | 1 << TG_BF16
};

#define FIRST 1U
#define SECOND 2U
#define THIRD 4U
#define FOURTH 8U
#define FIFTH 16U
#define EVERY UINT32_MAX

/* Sorted by name. */
static const tg_onnx_operator operators[] = {
    {"Abs", NUMBERS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Acos", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Acosh", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Add", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"AffineGrid", FLOATS, FIRST, FIRST, .since = 20},
    {"And", BOOL, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"ArgMax", SIGNED, FIRST, 0, .result = TG_I64},
    {"ArgMin", SIGNED, FIRST, 0, .result = TG_I64},
    {"Asin", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Asinh", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Atan", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Atanh", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Attention", SINGLE, ~FOURTH, EVERY, .since = 23},
    {"AveragePool", SINGLE, FIRST, FIRST},
    {"BatchNormalization", FLOATS, EVERY, EVERY},
    {"Bernoulli", F32 | F64, FIRST, FIRST, .flags = TG_ONNX_RANDOM},
    {"BitShift", U8 | U32 | U64, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"BitwiseAnd", INTEGERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"BitwiseNot", INTEGERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"BitwiseOr", INTEGERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"BitwiseXor", INTEGERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"BlackmanWindow", ANY, 0, 0},
    {"Cast", ANY, FIRST, 0, .flags = TG_ONNX_ELEMENTWISE},
    {"CastLike", ANY, SECOND, FIRST},
    {"Ceil", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Celu", F32, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"CenterCropPad", MOVABLE, FIRST, FIRST},
    {"Clip", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Col2Im", SINGLE, FIRST, FIRST},
    {"Compress", MOVABLE, FIRST, FIRST},
    {"Concat", ANY, EVERY, FIRST},
    {"ConstantOfShape", ANY, 0, 0},
    {"Conv", SINGLE, EVERY, FIRST},
    {"ConvTranspose", SINGLE, EVERY, FIRST},
    {"Cos", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Cosh", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"CumSum", SIGNED, FIRST, FIRST},
    {"DFT", FLOATS, FIRST, FIRST},
    {"DeformConv", FLOATS, EVERY, FIRST, .since = 19},
    {"DepthToSpace", FLOATS, FIRST, FIRST},
    {"DequantizeLinear", SINGLE, SECOND, FIRST},
    {"Det", SINGLE, FIRST, FIRST},
    {"Div", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Dropout", F32 | F64, FIRST, FIRST, .flags = TG_ONNX_RANDOM},
    {"Einsum", SIGNED, EVERY, FIRST},
    {"Elu", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Equal", NUMBERS | BOOL, EVERY, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"Erf", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Exp", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Expand", MOVABLE, FIRST, FIRST},
    {"EyeLike", SIGNED, FIRST, FIRST},
    {"Flatten", ANY, FIRST, FIRST},
    {"Floor", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"GRU", SINGLE, ~FIFTH, EVERY},
    {"Gather", ANY, FIRST, FIRST},
    {"GatherElements", ANY, FIRST, FIRST},
    {"GatherND", ANY, FIRST, FIRST},
    {"Gelu", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE, .since = 20},
    {"Gemm", FLOATS, EVERY, FIRST},
    {"GlobalAveragePool", SINGLE, FIRST, FIRST},
    {"GlobalLpPool", SINGLE, FIRST, FIRST},
    {"GlobalMaxPool", SINGLE, FIRST, FIRST},
    {"Greater", NUMBERS, EVERY, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"GreaterOrEqual", NUMBERS, EVERY, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"GridSample", SINGLE, EVERY, FIRST},
    {"GroupNormalization", SINGLE, EVERY, FIRST},
    {"HammingWindow", ANY, 0, 0},
    {"HannWindow", ANY, 0, 0},
    {"HardSigmoid", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"HardSwish", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Hardmax", SINGLE, FIRST, FIRST},
    {"Identity", ANY, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"If", ANY, 0, 0},
    {"InstanceNormalization", SINGLE, EVERY, FIRST},
    {"IsInf", F32 | F64, FIRST, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"IsNaN", FLOATS, FIRST, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"LRN", SINGLE, FIRST, FIRST},
    {"LSTM", SINGLE, ~FIFTH, EVERY},
    {"LayerNormalization", FLOATS, EVERY, FIRST},
    {"LeakyRelu", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Less", NUMBERS, EVERY, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"LessOrEqual", NUMBERS, EVERY, 0, .flags = TG_ONNX_ELEMENTWISE, .result = TG_BOOL},
    {"Log", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"LogSoftmax", FLOATS, FIRST, FIRST},
    {"Loop", ANY, 0, 0},
    {"LpNormalization", FLOATS, FIRST, FIRST},
    {"LpPool", SINGLE, FIRST, FIRST},
    {"MatMul", SIGNED, EVERY, FIRST},
    {"Max", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"MaxPool", FLOATS | U8 | I8, FIRST, FIRST},
    {"MaxRoiPool", SINGLE, EVERY, FIRST},
    {"MaxUnpool", SINGLE, FIRST, FIRST},
    {"Mean", SINGLE, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"MeanVarianceNormalization", SINGLE, FIRST, FIRST},
    {"Min", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Mish", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Mod", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Mul", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Multinomial", F32, FIRST, 0, .flags = TG_ONNX_RANDOM},
    {"Neg", SIGNED, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"NegativeLogLikelihoodLoss", FLOATS, FIRST | THIRD, EVERY},
    {"NonMaxSuppression", F32, FIRST | SECOND, 0, .result = TG_I64},
    {"NonZero", BOOL | U8 | I32 | I64 | SINGLE, FIRST, 0, .result = TG_I64},
    {"Not", BOOL, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"OneHot", I64 | F32, THIRD, FIRST},
    {"Or", BOOL, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"PRelu", SINGLE, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Pad", NUMBERS | BOOL | U8 | I8, FIRST | THIRD, FIRST},
    {"Pow", SIGNED, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"QuantizeLinear", SINGLE, FIRST | SECOND, 0},
    {"RMSNormalization", FLOATS, EVERY, FIRST, .since = 23},
    {"RNN", SINGLE, ~FIFTH, EVERY},
    {"RandomNormal", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM},
    {"RandomNormalLike", F32 | F64, FIRST, FIRST, .flags = TG_ONNX_RANDOM},
    {"RandomUniform", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM},
    {"RandomUniformLike", F32 | F64, FIRST, FIRST, .flags = TG_ONNX_RANDOM},
    {"Range", I32 | I64 | F32 | F64, EVERY, FIRST},
    {"Reciprocal", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"ReduceL1", SIGNED, FIRST, FIRST},
    {"ReduceL2", SIGNED, FIRST, FIRST},
    {"ReduceLogSum", SIGNED, FIRST, FIRST},
    {"ReduceLogSumExp", SIGNED, FIRST, FIRST},
    {"ReduceMax", SIGNED, FIRST, FIRST},
    {"ReduceMean", SIGNED, FIRST, FIRST},
    {"ReduceMin", SIGNED, FIRST, FIRST},
    {"ReduceProd", SIGNED, FIRST, FIRST},
    {"ReduceSum", SIGNED, FIRST, FIRST},
    {"ReduceSumSquare", SIGNED, FIRST, FIRST},
    {"Relu", FLOATS | I32, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Reshape", ANY, FIRST, FIRST},
    {"Resize", SINGLE, FIRST, FIRST},
    {"ReverseSequence", MOVABLE, FIRST, FIRST},
    {"RoiAlign", FLOATS, FIRST | SECOND, FIRST},
    {"RotaryEmbedding", SINGLE, FIRST | SECOND | THIRD, FIRST, .since = 23},
    {"Round", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"STFT", FLOATS, FIRST | THIRD, FIRST},
    {"Scan", ANY, 0, 0},
    {"ScatterElements", ANY, FIRST | THIRD, FIRST, .flags = TG_ONNX_REDUCES},
    {"ScatterND", ANY, FIRST | THIRD, FIRST, .flags = TG_ONNX_REDUCES},
    {"Selu", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Shape", ANY, FIRST, 0, .result = TG_I64},
    {"Shrink", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Sigmoid", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Sign", NUMBERS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Sin", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Sinh", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Size", NUMBERS | BOOL, FIRST, 0, .result = TG_I64},
    {"Slice", ANY, FIRST, FIRST},
    {"Softmax", FLOATS, FIRST, FIRST},
    {"SoftmaxCrossEntropyLoss", FLOATS, FIRST | THIRD, EVERY},
    {"Softplus", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Softsign", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"SpaceToDepth", FLOATS, FIRST, FIRST},
    {"Split", ANY, FIRST, EVERY},
    {"Sqrt", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Squeeze", ANY, FIRST, FIRST},
    {"Sub", NUMBERS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Sum", FLOATS, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Tan", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Tanh", FLOATS, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"ThresholdedRelu", SINGLE, FIRST, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Tile", NUMBERS | BOOL, FIRST, FIRST},
    {"TopK", SIGNED, FIRST, FIRST},
    {"Transpose", ANY, FIRST, FIRST},
    {"Trilu", SIGNED | BOOL, FIRST, FIRST},
    {"Unique", I64 | FLOATS, FIRST, FIRST},
    {"Unsqueeze", ANY, FIRST, FIRST},
    {"Where", SIGNED | U8, SECOND | THIRD, FIRST, .flags = TG_ONNX_ELEMENTWISE},
    {"Xor", BOOL, EVERY, FIRST, .flags = TG_ONNX_ELEMENTWISE},
};

static int compare_name(const void *name, const void *op)
{
    return strcmp(name, ((const tg_onnx_operator *)op)->name);
}

const tg_onnx_operator *tg_onnx_operator_named(const char *name)
{
    return bsearch(name, operators, TG_COUNT(operators), sizeof *operators, compare_name);
}

/* How many bits of magnitude a type holds exactly; 0 for the types that ONNX cannot compute in. */
static int precision(tg_dtype dtype)
{
    static const int digits[TG_DTYPE_COUNT] = {
        [TG_BOOL] = 1, [TG_U8] = 8,   [TG_I8] = 7,   [TG_I16] = 15, [TG_I32] = 31,
        [TG_I64] = 63, [TG_U16] = 16, [TG_U32] = 32, [TG_U64] = 64, [TG_F16] = 11,
        [TG_BF16] = 8, [TG_F32] = 24, [TG_F64] = 53};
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
