/* Interval arithmetic. A bound that leaves 64 bits is clamped, which only widens the range. */
#include "ir/sym/internal.h"

#include "base/overflow.h"

#define NOT_NEGATIVE ((tg_range){0, INT64_MAX})

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

tg_range tg_bounds_of(tg_bounds bounds, tg_sym sym)
{
    return bounds.of ? bounds.of(bounds.state, sym) : sym->range;
}

tg_range tg_range_point(int64_t value)
{
    return (tg_range){value, value};
}

bool tg_range_is_point(tg_range range)
{
    return range.low == range.high && range.low != INT64_MIN && range.high != INT64_MAX;
}

tg_range tg_range_meet(tg_range a, tg_range b)
{
    return (tg_range){greatest(a.low, b.low), least(a.high, b.high)};
}

static tg_range join(tg_range a, tg_range b)
{
    return (tg_range){least(a.low, b.low), greatest(a.high, b.high)};
}

static int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded)
{
    int64_t sum;
    if (a == unbounded || b == unbounded)
        return unbounded;
    if (tg_add_overflows(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

tg_range tg_range_add(tg_range a, tg_range b)
{
    return (tg_range){add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

static bool is_extreme(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

static tg_range multiply_corner(int64_t a, int64_t b)
{
    int64_t product = 0;
    if (a == 0 || b == 0)
        return tg_range_point(0);
    if (!is_extreme(a) && !is_extreme(b) && !tg_multiply_overflows(a, b, &product))
        return tg_range_point(product);
    return (a < 0) == (b < 0) ? (tg_range){INT64_MAX - 1, INT64_MAX}
                              : (tg_range){INT64_MIN, INT64_MIN + 2};
}

tg_range tg_range_mul(tg_range a, tg_range b)
{
    return join(join(multiply_corner(a.low, b.low), multiply_corner(a.low, b.high)),
                join(multiply_corner(a.high, b.low), multiply_corner(a.high, b.high)));
}

static tg_range negate(tg_range range)
{
    return tg_range_mul(range, tg_range_point(-1));
}

/* A divisor of 0 gives no value, so it is left out here and in the remainder. */
static tg_range quotient_range(tg_range a, tg_range b)
{
    if (b.low < 0 || b.high <= 0)
        return TG_UNBOUNDED;
    b.low = greatest(b.low, 1);
    tg_range range = TG_UNBOUNDED;
    if (a.low >= 0)
        range.low = b.high == INT64_MAX ? 0 : a.low / b.high;
    else if (a.low != INT64_MIN)
        range.low = tg_floor_div(a.low, b.low);
    if (a.high < 0)
        range.high = b.high == INT64_MAX ? -1 : tg_floor_div(a.high, b.high);
    else if (a.high != INT64_MAX)
        range.high = a.high / b.low;
    return range;
}

static tg_range remainder_range(tg_range a, tg_range b)
{
    if (b.low == 0 && b.high == 0)
        return TG_UNBOUNDED;
    tg_range range = {least(add_bounds(b.low, 1, INT64_MIN), 0),
                      greatest(add_bounds(b.high, -1, INT64_MAX), 0)};
    if (a.low >= 0 && b.low >= 0)
        range.high = least(range.high, a.high);
    return range;
}

static tg_range integer_range(tg_sym_op op, tg_range a, tg_range b)
{
    switch (op) {
    case TG_SYM_ADD:
        return tg_range_add(a, b);
    case TG_SYM_MUL:
        return tg_range_mul(a, b);
    case TG_SYM_MIN:
    case TG_SYM_AND:
        return (tg_range){least(a.low, b.low), least(a.high, b.high)};
    case TG_SYM_MAX:
    case TG_SYM_OR:
        return (tg_range){greatest(a.low, b.low), greatest(a.high, b.high)};
    case TG_SYM_FLOOR_DIV:
        return quotient_range(a, b);
    case TG_SYM_MOD:
        return remainder_range(a, b);
    case TG_SYM_POW:
        return a.low >= 0 ? (tg_range){least(a.low, 1), INT64_MAX} : TG_UNBOUNDED;
    case TG_SYM_NOT:
        return (tg_range){1 - a.high, 1 - a.low};
    case TG_SYM_ABS:
        return integer_range(TG_SYM_MAX, integer_range(TG_SYM_MAX, a, negate(a)), (tg_range){0});
    default:
        return tg_sym_op_rounds(op) ? a : (tg_range){0, 1};
    }
}

static bool float_is_not_negative(tg_sym sym, tg_bounds bounds)
{
    switch (sym->op) {
    case TG_SYM_CONSTANT:
        return sym->hint.f >= 0;
    case TG_SYM_ABS:
    case TG_SYM_SQRT:
    case TG_SYM_EXP:
        return true;
    case TG_SYM_TO_FLOAT:
    case TG_SYM_ADD:
    case TG_SYM_MUL:
    case TG_SYM_MIN:
    case TG_SYM_MAX:
    case TG_SYM_TRUE_DIV:
    case TG_SYM_FLOOR_DIV:
    case TG_SYM_MOD:
    case TG_SYM_POW:
    case TG_SYM_WHERE:
        for (size_t i = 0; i < sym->count; i++)
            if (tg_bounds_of(bounds, sym->operands[i]).low < 0)
                return false;
        return true;
    default:
        return false;
    }
}

tg_range tg_range_of_node(tg_sym sym, tg_bounds bounds)
{
    if (sym->kind == TG_NUMBER_FLOAT)
        return float_is_not_negative(sym, bounds) ? NOT_NEGATIVE : TG_UNBOUNDED;
    if (sym->count == 0)
        return sym->op == TG_SYM_CONSTANT ? tg_range_point(sym->hint.i) : sym->range;
    if (sym->op == TG_SYM_WHERE)
        return join(tg_bounds_of(bounds, sym->operands[1]), tg_bounds_of(bounds, sym->operands[2]));
    tg_range range = tg_bounds_of(bounds, sym->operands[0]);
    if (sym->count == 1)
        return integer_range(sym->op, range, range);
    for (size_t i = 1; i < sym->count; i++)
        range = integer_range(sym->op, range, tg_bounds_of(bounds, sym->operands[i]));
    return range;
}
