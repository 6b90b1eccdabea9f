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
    {"Abs", NUMBERS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Acos", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Acosh", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Add", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"AffineGrid", FLOATS, FIRST, FIRST, .since = 20},
    {"And", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"ArgMax", SIGNED, FIRST, 0, .result = TG_I64},
    {"ArgMin", SIGNED, FIRST, 0, .result = TG_I64},
    {"Asin", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Asinh", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Atan", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Atanh", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Attention", SINGLE, ~FOURTH, EVERY, .since = 23},
    {"AveragePool", SINGLE, FIRST, FIRST},
    {"BatchNormalization", FLOATS, EVERY, EVERY, TG_SIZES_FIRST},
    {"Bernoulli", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_RANDOM},
    {"BitShift", U8 | U32 | U64, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"BitwiseAnd", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"BitwiseNot", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"BitwiseOr", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"BitwiseXor", INTEGERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"BlackmanWindow", ANY, 0, 0},
    {"Cast", ANY, FIRST, 0, TG_SIZES_BROADCAST},
    {"CastLike", ANY, SECOND, FIRST},
    {"Ceil", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Celu", F32, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"CenterCropPad", MOVABLE, FIRST, FIRST},
    {"Clip", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Col2Im", SINGLE, FIRST, FIRST},
    {"Compress", MOVABLE, FIRST, FIRST},
    {"Concat", ANY, EVERY, FIRST, TG_SIZES_CONCAT},
    {"ConstantOfShape", ANY, 0, 0},
    {"Conv", SINGLE, EVERY, FIRST},
    {"ConvTranspose", SINGLE, EVERY, FIRST},
    {"Cos", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Cosh", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"CumSum", SIGNED, FIRST, FIRST, TG_SIZES_FIRST},
    {"DFT", FLOATS, FIRST, FIRST},
    {"DeformConv", FLOATS, EVERY, FIRST, .since = 19},
    {"DepthToSpace", FLOATS, FIRST, FIRST},
    {"DequantizeLinear", SINGLE, SECOND, FIRST},
    {"Det", SINGLE, FIRST, FIRST},
    {"Div", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Dropout", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_RANDOM},
    {"Einsum", SIGNED, EVERY, FIRST},
    {"Elu", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Equal", NUMBERS | BOOL, EVERY, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"Erf", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Exp", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Expand", MOVABLE, FIRST, FIRST},
    {"EyeLike", SIGNED, FIRST, FIRST},
    {"Flatten", ANY, FIRST, FIRST},
    {"Floor", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"GRU", SINGLE, ~FIFTH, EVERY},
    {"Gather", ANY, FIRST, FIRST, TG_SIZES_GATHER},
    {"GatherElements", ANY, FIRST, FIRST, TG_SIZES_SECOND},
    {"GatherND", ANY, FIRST, FIRST},
    {"Gelu", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST, .since = 20},
    {"Gemm", FLOATS, EVERY, FIRST},
    {"GlobalAveragePool", SINGLE, FIRST, FIRST},
    {"GlobalLpPool", SINGLE, FIRST, FIRST},
    {"GlobalMaxPool", SINGLE, FIRST, FIRST},
    {"Greater", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"GreaterOrEqual", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"GridSample", SINGLE, EVERY, FIRST},
    {"GroupNormalization", SINGLE, EVERY, FIRST, TG_SIZES_FIRST},
    {"HammingWindow", ANY, 0, 0},
    {"HannWindow", ANY, 0, 0},
    {"HardSigmoid", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"HardSwish", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Hardmax", SINGLE, FIRST, FIRST},
    {"Identity", ANY, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"If", ANY, 0, 0},
    {"InstanceNormalization", SINGLE, EVERY, FIRST, TG_SIZES_FIRST},
    {"IsInf", F32 | F64, FIRST, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"IsNaN", FLOATS, FIRST, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"LRN", SINGLE, FIRST, FIRST, TG_SIZES_FIRST},
    {"LSTM", SINGLE, ~FIFTH, EVERY},
    {"LayerNormalization", FLOATS, EVERY, FIRST, TG_SIZES_FIRST},
    {"LeakyRelu", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Less", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"LessOrEqual", NUMBERS, EVERY, 0, TG_SIZES_BROADCAST, .result = TG_BOOL},
    {"Log", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"LogSoftmax", FLOATS, FIRST, FIRST, TG_SIZES_FIRST},
    {"Loop", ANY, 0, 0},
    {"LpNormalization", FLOATS, FIRST, FIRST, TG_SIZES_FIRST},
    {"LpPool", SINGLE, FIRST, FIRST},
    {"MatMul", SIGNED, EVERY, FIRST, TG_SIZES_MATMUL},
    {"Max", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"MaxPool", FLOATS | U8 | I8, FIRST, FIRST},
    {"MaxRoiPool", SINGLE, EVERY, FIRST},
    {"MaxUnpool", SINGLE, FIRST, FIRST},
    {"Mean", SINGLE, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"MeanVarianceNormalization", SINGLE, FIRST, FIRST},
    {"Min", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Mish", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Mod", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Mul", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Multinomial", F32, FIRST, 0, .flags = TG_ONNX_RANDOM},
    {"Neg", SIGNED, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"NegativeLogLikelihoodLoss", FLOATS, FIRST | THIRD, EVERY},
    {"NonMaxSuppression", F32, FIRST | SECOND, 0, .result = TG_I64},
    {"NonZero", BOOL | U8 | I32 | I64 | SINGLE, FIRST, 0, .result = TG_I64},
    {"Not", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"OneHot", I64 | F32, THIRD, FIRST},
    {"Or", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"PRelu", SINGLE, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Pad", NUMBERS | BOOL | U8 | I8, FIRST | THIRD, FIRST},
    {"Pow", SIGNED, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"QuantizeLinear", SINGLE, FIRST | SECOND, 0},
    {"RMSNormalization", FLOATS, EVERY, FIRST, TG_SIZES_FIRST, .since = 23},
    {"RNN", SINGLE, ~FIFTH, EVERY},
    {"RandomNormal", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM},
    {"RandomNormalLike", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_RANDOM},
    {"RandomUniform", F32 | F64, 0, 0, .flags = TG_ONNX_RANDOM},
    {"RandomUniformLike", F32 | F64, FIRST, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_RANDOM},
    {"Range", I32 | I64 | F32 | F64, EVERY, FIRST},
    {"Reciprocal", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"ReduceL1", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceL2", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceLogSum", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceLogSumExp", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceMax", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceMean", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceMin", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceProd", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceSum", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"ReduceSumSquare", SIGNED, FIRST, FIRST, TG_SIZES_REDUCE},
    {"Relu", FLOATS | I32, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Reshape", ANY, FIRST, FIRST},
    {"Resize", SINGLE, FIRST, FIRST},
    {"ReverseSequence", MOVABLE, FIRST, FIRST},
    {"RoiAlign", FLOATS, FIRST | SECOND, FIRST},
    {"RotaryEmbedding", SINGLE, FIRST | SECOND | THIRD, FIRST, .since = 23},
    {"Round", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"STFT", FLOATS, FIRST | THIRD, FIRST},
    {"Scan", ANY, 0, 0},
    {"ScatterElements", ANY, FIRST | THIRD, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_REDUCES},
    {"ScatterND", ANY, FIRST | THIRD, FIRST, TG_SIZES_FIRST, .flags = TG_ONNX_REDUCES},
    {"Selu", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Shape", ANY, FIRST, 0, .result = TG_I64},
    {"Shrink", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Sigmoid", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Sign", NUMBERS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Sin", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Sinh", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Size", NUMBERS | BOOL, FIRST, 0, .result = TG_I64},
    {"Slice", ANY, FIRST, FIRST},
    {"Softmax", FLOATS, FIRST, FIRST, TG_SIZES_FIRST},
    {"SoftmaxCrossEntropyLoss", FLOATS, FIRST | THIRD, EVERY},
    {"Softplus", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Softsign", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"SpaceToDepth", FLOATS, FIRST, FIRST},
    {"Split", ANY, FIRST, EVERY},
    {"Sqrt", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Squeeze", ANY, FIRST, FIRST},
    {"Sub", NUMBERS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Sum", FLOATS, EVERY, FIRST, TG_SIZES_BROADCAST},
    {"Tan", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Tanh", FLOATS, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"ThresholdedRelu", SINGLE, FIRST, FIRST, TG_SIZES_BROADCAST},
    {"Tile", NUMBERS | BOOL, FIRST, FIRST},
    {"TopK", SIGNED, FIRST, FIRST},
    {"Transpose", ANY, FIRST, FIRST},
    {"Trilu", SIGNED | BOOL, FIRST, FIRST, TG_SIZES_FIRST},
    {"Unique", I64 | FLOATS, FIRST, FIRST},
    {"Unsqueeze", ANY, FIRST, FIRST},
    {"Where", SIGNED | U8, SECOND | THIRD, FIRST, TG_SIZES_BROADCAST},
    {"Xor", BOOL, EVERY, FIRST, TG_SIZES_BROADCAST},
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
