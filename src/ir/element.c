#include "ir/element.h"

#include <math.h>
#include <string.h>

typedef union element {
    uint64_t bits;
    float f32;
    double f64;
} element;

/* The two 16-bit floats differ only in where the exponent ends. */
typedef struct half_format {
    int fraction_bits, bias;
} half_format;

enum { HALF_SIGN = 0x8000 };

static half_format format_of(tg_dtype dtype)
{
    return dtype == TG_F16 ? (half_format){10, 15} : (half_format){7, 127};
}

static double decode_half(half_format format, uint64_t bits)
{
    int one = 1 << format.fraction_bits;
    int fraction = (int)bits & (one - 1);
    int exponent = ((int)bits & (HALF_SIGN - 1)) >> format.fraction_bits;
    double magnitude;
    if (exponent == 2 * format.bias + 1)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - format.bias - format.fraction_bits);
    else
        magnitude = ldexp(fraction + one, exponent - format.bias - format.fraction_bits);
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

static uint64_t encode_half(half_format format, double number)
{
    uint64_t sign = signbit(number) ? HALF_SIGN : 0;
    uint64_t infinity = (uint64_t)(2 * format.bias + 1) << format.fraction_bits;
    if (isnan(number))
        return infinity | 1U << (format.fraction_bits - 1);
    if (number == 0)
        return sign;
    int exponent = ilogb(number);
    if (exponent > format.bias)
        return sign | infinity;
    if (exponent < 1 - format.bias)
        exponent = 1 - format.bias;
    /* The leading 1 of `steps` carries into the exponent, and so does rounding up. */
    uint64_t steps = (uint64_t)nearbyint(ldexp(fabs(number), format.fraction_bits - exponent));
    return sign | (((uint64_t)(exponent + format.bias - 1) << format.fraction_bits) + steps);
}

static int64_t to_integer(tg_number number)
{
    if (number.kind != TG_NUMBER_FLOAT)
        return number.i;
    if (isnan(number.f))
        return 0;
    if (fabs(number.f) >= 0x1p63)
        return number.f > 0 ? INT64_MAX : INT64_MIN;
    return (int64_t)number.f;
}

bool tg_element_is_plain(tg_dtype dtype)
{
    return dtype >= TG_BOOL && dtype <= TG_F64;
}

tg_number tg_element_read(tg_dtype dtype, const void *data, size_t index)
{
    const tg_dtype_info *about = tg_dtype_about(dtype);
    size_t size = (size_t)about->bits / 8;
    element item = {0};
    memcpy(&item, (const char *)data + index * size, size);
    switch (dtype) {
    case TG_BOOL:
        return (tg_number){TG_NUMBER_BOOL, {.i = item.bits != 0}};
    case TG_F16:
    case TG_BF16:
        return (tg_number){TG_NUMBER_FLOAT, {.f = decode_half(format_of(dtype), item.bits)}};
    case TG_F32:
        return (tg_number){TG_NUMBER_FLOAT, {.f = item.f32}};
    case TG_F64:
        return (tg_number){TG_NUMBER_FLOAT, {.f = item.f64}};
    default: {
        uint64_t sign = about->is_signed ? UINT64_C(1) << (about->bits - 1) : 0;
        return (tg_number){TG_NUMBER_INT, {.i = (int64_t)((item.bits ^ sign) - sign)}};
    }
    }
}

void tg_element_write(tg_dtype dtype, void *data, size_t index, tg_number number)
{
    size_t size = (size_t)tg_dtype_about(dtype)->bits / 8;
    double real = tg_number_as_double(number);
    element item = {0};
    if (dtype == TG_BOOL)
        item.bits = real != 0;
    else if (dtype == TG_F16 || dtype == TG_BF16)
        item.bits = encode_half(format_of(dtype), real);
    else if (dtype == TG_F32)
        item.f32 = (float)real;
    else if (dtype == TG_F64)
        item.f64 = real;
    else
        item.bits = (uint64_t)to_integer(number);
    memcpy((char *)data + index * size, &item, size);
}
