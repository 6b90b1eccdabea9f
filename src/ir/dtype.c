#include "ir/dtype.h"

#include "base/text.h"

static const tg_dtype_info dtypes[TG_DTYPE_COUNT] = {
    [TG_DTYPE_UNKNOWN] = {"?", NULL, 0, 0, TG_CATEGORY_OTHER, false},
    [TG_BOOL] = {"bool", "bool", 9, 8, TG_CATEGORY_BOOL, false},
    [TG_U8] = {"u8", "uint8", 2, 8, TG_CATEGORY_INTEGER, false},
    [TG_I8] = {"i8", "int8", 3, 8, TG_CATEGORY_INTEGER, true},
    [TG_I16] = {"i16", "int16", 5, 16, TG_CATEGORY_INTEGER, true},
    [TG_I32] = {"i32", "int32", 6, 32, TG_CATEGORY_INTEGER, true},
    [TG_I64] = {"i64", "int64", 7, 64, TG_CATEGORY_INTEGER, true},
    [TG_U16] = {"u16", "uint16", 4, 16, TG_CATEGORY_INTEGER, false},
    [TG_U32] = {"u32", "uint32", 12, 32, TG_CATEGORY_INTEGER, false},
    [TG_U64] = {"u64", "uint64", 13, 64, TG_CATEGORY_INTEGER, false},
    [TG_F16] = {"f16", "float16", 10, 16, TG_CATEGORY_FLOAT, true},
    [TG_BF16] = {"bf16", "bfloat16", 16, 16, TG_CATEGORY_FLOAT, true},
    [TG_F32] = {"f32", "float32", 1, 32, TG_CATEGORY_FLOAT, true},
    [TG_F64] = {"f64", "float64", 11, 64, TG_CATEGORY_FLOAT, true},
    [TG_C32] = {"c32", "complex32", 0, 32, TG_CATEGORY_COMPLEX, true},
    [TG_C64] = {"c64", "complex64", 14, 64, TG_CATEGORY_COMPLEX, true},
    [TG_C128] = {"c128", "complex128", 15, 128, TG_CATEGORY_COMPLEX, true},
    [TG_F8E4M3FN] = {"f8e4m3fn", "float8_e4m3fn", 17, 8, TG_CATEGORY_FLOAT, true},
    [TG_F8E4M3FNUZ] = {"f8e4m3fnuz", "float8_e4m3fnuz", 18, 8, TG_CATEGORY_FLOAT, true},
    [TG_F8E5M2] = {"f8e5m2", "float8_e5m2", 19, 8, TG_CATEGORY_FLOAT, true},
    [TG_F8E5M2FNUZ] = {"f8e5m2fnuz", "float8_e5m2fnuz", 20, 8, TG_CATEGORY_FLOAT, true},
    [TG_F8E8M0] = {"f8e8m0", "float8_e8m0fnu", 24, 8, TG_CATEGORY_FLOAT, false},
    [TG_F4E2M1] = {"f4e2m1", NULL, 23, 4, TG_CATEGORY_FLOAT, true},
    [TG_U4] = {"u4", NULL, 21, 4, TG_CATEGORY_INTEGER, false},
    [TG_I4] = {"i4", NULL, 22, 4, TG_CATEGORY_INTEGER, true},
    [TG_U2] = {"u2", NULL, 25, 2, TG_CATEGORY_INTEGER, false},
    [TG_I2] = {"i2", NULL, 26, 2, TG_CATEGORY_INTEGER, true},
    [TG_STRING] = {"str", NULL, 8, 0, TG_CATEGORY_OTHER, false},
};

const tg_dtype_info *tg_dtype_about(tg_dtype dtype)
{
    return &dtypes[(unsigned)dtype < TG_DTYPE_COUNT ? dtype : TG_DTYPE_UNKNOWN];
}

tg_dtype tg_dtype_named(const char *name)
{
    for (int i = 0; i < TG_DTYPE_COUNT; i++)
        if (tg_equal(dtypes[i].name, name))
            return (tg_dtype)i;
    return TG_DTYPE_UNKNOWN;
}

tg_dtype tg_dtype_from_onnx(int64_t code)
{
    for (int i = 0; i < TG_DTYPE_COUNT; i++)
        if (dtypes[i].onnx == code)
            return (tg_dtype)i;
    return TG_DTYPE_UNKNOWN;
}

bool tg_dtype_is_integer(tg_dtype dtype)
{
    return tg_dtype_about(dtype)->category == TG_CATEGORY_INTEGER;
}

bool tg_dtype_is_float(tg_dtype dtype)
{
    return tg_dtype_about(dtype)->category == TG_CATEGORY_FLOAT;
}

bool tg_dtype_is_complex(tg_dtype dtype)
{
    return tg_dtype_about(dtype)->category == TG_CATEGORY_COMPLEX;
}

tg_dtype tg_dtype_real(tg_dtype dtype)
{
    return dtype == TG_C32 ? TG_F16 : dtype == TG_C64 ? TG_F32 : dtype == TG_C128 ? TG_F64 : dtype;
}

tg_dtype tg_dtype_complex(tg_dtype dtype)
{
    tg_dtype part = tg_dtype_real(dtype);
    return part == TG_F16 ? TG_C32 : part == TG_F64 ? TG_C128 : TG_C64;
}

static tg_dtype promote_real(tg_dtype a, tg_dtype b)
{
    const tg_dtype_info *x = tg_dtype_about(a);
    const tg_dtype_info *y = tg_dtype_about(b);
    if (a == b || x->category != y->category)
        return x->category > y->category ? a : b;
    if (x->bits != y->bits)
        return x->bits > y->bits ? a : b;
    /* Two types of one width, neither of which holds the other. */
    if (x->category == TG_CATEGORY_FLOAT)
        return TG_F32;
    return x->bits <= 8 ? TG_I16 : x->bits == 16 ? TG_I32 : TG_I64;
}

tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b)
{
    tg_dtype real = promote_real(tg_dtype_real(a), tg_dtype_real(b));
    return tg_dtype_is_complex(a) || tg_dtype_is_complex(b) ? tg_dtype_complex(real) : real;
}
