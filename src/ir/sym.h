/* Symbolic numbers: interned expressions with Python's arithmetic.
 *
 * Constructors simplify, using nothing but the bounds that symbols were declared with, so equal
 * addresses mean equal values at every size. Integer expressions are kept as sums of products;
 * float expressions are never reassociated. An expression whose symbols all have a value in the
 * example call has one too: its hint.
 *
 * An expression nests at most TG_SYM_MAX_DEPTH deep, so a walk may recurse; but operands are
 * shared, so it must remember what it has seen. */
#ifndef TG_IR_SYM_H
#define TG_IR_SYM_H

#include "base/collections.h"
#include "base/text.h"

typedef enum tg_number_kind { TG_NUMBER_BOOL, TG_NUMBER_INT, TG_NUMBER_FLOAT } tg_number_kind;

typedef struct tg_number {
    tg_number_kind kind;
    union {
        int64_t i; /* also a bool, as 0 or 1 */
        double f;
    };
} tg_number;

typedef enum tg_sym_op {
    TG_SYM_CONSTANT,
    TG_SYM_SYMBOL,
    /* Two or more operands of the result's kind. `a - b` is `a + -1 * b`. */
    TG_SYM_ADD,
    TG_SYM_MUL,
    TG_SYM_MIN,
    TG_SYM_MAX,
    TG_SYM_AND,
    TG_SYM_OR,
    /* Two operands of one kind. */
    TG_SYM_FLOOR_DIV,
    TG_SYM_MOD,
    TG_SYM_TRUE_DIV, /* floats */
    TG_SYM_POW,      /* an integer power needs an exponent of at least 0 */
    TG_SYM_EQ,
    TG_SYM_NE,
    TG_SYM_LT,
    TG_SYM_LE,
    /* One operand. */
    TG_SYM_NOT,
    TG_SYM_ABS,
    TG_SYM_TO_FLOAT,
    TG_SYM_FLOOR, /* these four give an integer */
    TG_SYM_CEIL,
    TG_SYM_TRUNC,
    TG_SYM_ROUND, /* half to even */
    TG_SYM_SQRT,  /* the rest take and give a float */
    TG_SYM_EXP,
    TG_SYM_LOG,
    TG_SYM_LOG2,
    TG_SYM_LOG10,
    TG_SYM_SIN,
    TG_SYM_COS,
    TG_SYM_TAN,
    TG_SYM_TANH,
    /* A condition and two operands of the result's kind. */
    TG_SYM_WHERE
} tg_sym_op;

/* Where a symbol gets its value. An expression has the union of its symbols' sources. */
enum {
    TG_FROM_INPUT = 1,  /* a dynamic axis or int argument */
    TG_FROM_RESULT = 2, /* a result's size that no shape rule gave */
    TG_FROM_DATA = 4    /* a tensor's elements: `.item()`, the size of `nonzero` */
};

enum { TG_SYM_MAX_DEPTH = 2000 };

typedef const struct tg_expr *tg_sym;

/* INT64_MIN and INT64_MAX stand for no bound. */
typedef struct tg_range {
    int64_t low, high;
} tg_range;

struct tg_expr {
    tg_sym_op op;
    tg_number_kind kind;
    uint32_t id;    /* dense, in order of creation */
    uint32_t depth; /* 0 for a constant or a symbol */
    unsigned sources;
    bool has_hint;
    tg_number hint;   /* a constant's value, too */
    tg_range range;   /* of an integer or a bool */
    const char *name; /* of a symbol; interned, and unique in the context */
    size_t count;
    const tg_sym *operands;
};

tg_sym tg_sym_constant(tg_context *ctx, tg_number number);
tg_sym tg_sym_int(tg_context *ctx, int64_t value);
tg_sym tg_sym_float(tg_context *ctx, double value);
tg_sym tg_sym_bool(tg_context *ctx, bool value);

/* A new symbol. A `name` that is taken gets a suffix: `item`, `item_2`. `hint` may be NULL. */
tg_sym tg_sym_symbol(tg_context *ctx, const char *name, tg_number_kind kind, unsigned source,
                     tg_range range, const tg_number *hint);

/* Every expression of the context, by id. Valid until another is made. */
const tg_sym *tg_sym_all(tg_context *ctx, size_t *count);

typedef struct tg_hint {
    tg_sym symbol;
    tg_number value;
} tg_hint;

/* Gives the symbols these hints, and all expressions those that follow. `hints` gets the earlier
 * ones, so a second call undoes the first. */
void tg_sym_swap_hints(tg_context *ctx, tg_hint *hints, size_t count);

/* The symbol called `name`, or NULL. */
tg_sym tg_sym_find(tg_context *ctx, const char *name);

/* Operands are promoted as in Python: bool to int to float. Fails with TG_INVALID where constants
 * make Python raise (`1 // 0`), and with TG_LIMIT where they leave 64 bits or nest too deep. */
tg_sym tg_sym_unary(tg_context *ctx, tg_sym_op op, tg_sym a);
tg_sym tg_sym_binary(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);
tg_sym tg_sym_where(tg_context *ctx, tg_sym condition, tg_sym then, tg_sym otherwise);

tg_sym tg_sym_add(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_sub(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_mul(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_neg(tg_context *ctx, tg_sym a);
tg_sym tg_sym_floor_div(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_ceil_div(tg_context *ctx, tg_sym a, tg_sym b); /* `b` is positive */
tg_sym tg_sym_mod(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_min(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_max(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_eq(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_ne(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_lt(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_le(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_and(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_or(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_sym_not(tg_context *ctx, tg_sym a);
tg_sym tg_sym_product(tg_context *ctx, const tg_sym *factors, size_t count);

/* The size that two sizes broadcast to, given that they do. */
tg_sym tg_sym_broadcast(tg_context *ctx, tg_sym a, tg_sym b);

static inline bool tg_sym_is_constant(tg_sym sym)
{
    return sym->op == TG_SYM_CONSTANT;
}

/* Whether `sym` is the integer constant `value`; for a bool, 1 is true and 0 is false. */
static inline bool tg_sym_is(tg_sym sym, int64_t value)
{
    return sym->op == TG_SYM_CONSTANT && sym->kind != TG_NUMBER_FLOAT && sym->hint.i == value;
}

static inline double tg_number_as_double(tg_number number)
{
    return number.kind == TG_NUMBER_FLOAT ? number.f : (double)number.i;
}

/* Appends the expression as Python would write it: `height % 32 == 0`, `length > 1`. Past a
 * thousand characters, the remaining operands are shown as `...`. */
void tg_sym_print(tg_buffer *out, tg_sym sym);
const char *tg_sym_text(tg_arena *arena, tg_sym sym);

/* Appends the whole expression, with a name in place of each part that `names` maps to one. */
void tg_sym_print_named(tg_buffer *out, tg_sym sym, const tg_map *names);

/* The name of an operation that is written as a call ("min", "floor"); else NULL. */
const char *tg_sym_function_name(tg_sym_op op);

/* Calls `visit` for each symbol in `sym`. Subexpressions that are in `seen` are skipped and the
 * others are added to it, so that one map makes many walks linear. */
void tg_sym_visit(tg_arena *arena, tg_map *seen, tg_sym sym,
                  void (*visit)(void *state, tg_sym symbol), void *state);

typedef TG_VEC(tg_sym) tg_sym_list;

/* The symbols in `sym`, each once. */
tg_sym_list tg_sym_symbols(tg_arena *arena, tg_sym sym);
bool tg_sym_mentions(tg_arena *arena, tg_sym sym, tg_sym symbol);

/* `sym` with each symbol that `replacements` maps to an expression replaced by that. The map also
 * remembers the parts that are done, so a symbol must be in it before its first use. */
tg_sym tg_sym_substitute(tg_arena *arena, tg_map *replacements, tg_sym sym);

/* Whether some value of its symbols could make Python raise in some part of `sym`. */
bool tg_sym_may_fail(tg_arena *arena, tg_sym sym);

/* Values of symbols, and of the expressions evaluated so far. Start as `{.arena = arena}`. */
typedef struct tg_env {
    tg_arena *arena;
    tg_map values;
    const struct tg_env *outer; /* has the symbols of the regions around; may be NULL */
} tg_env;

void tg_env_bind(tg_env *env, tg_sym symbol, tg_number value);
bool tg_env_is_bound(const tg_env *env, tg_sym symbol);

/* False where a symbol is unbound, Python would raise, or an integer leaves 64 bits. */
bool tg_env_eval(tg_env *env, tg_sym sym, tg_number *out);

#endif
