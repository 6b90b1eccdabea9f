/* What the files of the simplifier share with one another and with the facts. */
#ifndef TG_IR_SYM_INTERNAL_H
#define TG_IR_SYM_INTERNAL_H

#include "ir/sym.h"

/* intern.c */

/* The node with just these operands, or a constant if their ranges leave it one value. */
tg_sym tg_sym_node(tg_context *ctx, tg_sym_op op, const tg_sym *operands, size_t count);
tg_sym tg_sym_pair(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);

/* Results of earlier constructor calls, which last as long as the context. */
tg_map *tg_sym_memo(tg_context *ctx);

/* A total order that depends on structure and names alone. */
int tg_sym_order(tg_sym a, tg_sym b);
void tg_sym_sort(tg_sym *items, size_t count);

/* build.c */

/* As tg_sym_unary (`b` is NULL) and tg_sym_binary, but what Python would refuse becomes a node
 * that has no value. */
tg_sym tg_sym_combine(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);

/* evaluate.c */

/* Applies `op` to one number (`b` is ignored) or two of a kind. False as for tg_env_eval. */
bool tg_number_apply(tg_sym_op op, tg_number a, tg_number b, tg_number *out);

/* The value of an operation, given a way to get those of its operands. */
typedef bool tg_operand_value(void *state, tg_sym operand, tg_number *out);
bool tg_sym_apply(tg_sym sym, tg_operand_value *value_of, void *state, tg_number *out);

/* The divisor is not 0, and the quotient fits. */
int64_t tg_floor_div(int64_t a, int64_t b);
int64_t tg_floor_mod(int64_t a, int64_t b);
int64_t tg_gcd(int64_t a, int64_t b); /* neither is INT64_MIN */

/* range.c */

#define TG_UNBOUNDED ((tg_range){INT64_MIN, INT64_MAX})

/* Where to get the range of an operand. A zeroed one gives the declared ranges. */
typedef struct tg_bounds {
    tg_range (*of)(void *state, tg_sym sym);
    void *state;
} tg_bounds;

tg_range tg_bounds_of(tg_bounds bounds, tg_sym sym);
tg_range tg_range_point(int64_t value);
bool tg_range_is_point(tg_range range);
tg_range tg_range_add(tg_range a, tg_range b);
tg_range tg_range_mul(tg_range a, tg_range b);
tg_range tg_range_meet(tg_range a, tg_range b);

/* The range of an operation. That of a float says only whether it can be negative. */
tg_range tg_range_of_node(tg_sym sym, tg_bounds bounds);

/* polynomial.c
 *
 * An integer is an ADD of terms, highest degree first and the constant last. A term is a monomial
 * or a MUL of a constant and a monomial. A monomial is a factor or a MUL of sorted factors. A sum
 * or product that would grow too large is not expanded, and is a factor like any other. */

enum { TG_MAX_TERMS = 32, TG_MAX_DEGREE = 16 };

typedef struct tg_term {
    int64_t coefficient;
    tg_sym monomial;
} tg_term;

/* Start one as `{.ctx = ctx}`. No number in it is INT64_MIN, so each can be negated. */
typedef struct tg_poly {
    tg_context *ctx;
    bool overflowed; /* it ran out of terms or of bits, and means nothing */
    int64_t constant;
    size_t count;
    tg_term terms[TG_MAX_TERMS];
} tg_poly;

typedef struct tg_factors {
    size_t count;
    tg_sym items[TG_MAX_DEGREE];
} tg_factors;

/* The constant 1 is the monomial with no factors. */
tg_factors tg_monomial_factors(tg_sym monomial);
tg_sym tg_monomial_quotient(tg_context *ctx, tg_sym monomial, tg_sym divisor); /* or NULL */
tg_sym tg_monomial_common(tg_context *ctx, tg_sym a, tg_sym b);

tg_term tg_term_of(tg_context *ctx, tg_sym term);
tg_poly tg_poly_of(tg_context *ctx, tg_sym sym);
tg_poly tg_poly_difference(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_poly_sym(const tg_poly *poly); /* NULL if it overflowed */

void tg_poly_add_constant(tg_poly *poly, int64_t constant);
void tg_poly_add_term(tg_poly *poly, tg_term term);
void tg_poly_add(tg_poly *poly, tg_sym sym, int64_t scale);
void tg_poly_add_product(tg_poly *poly, tg_sym sym, tg_term scale);
void tg_poly_scale(tg_poly *poly, int64_t scale);
tg_term tg_poly_remove(tg_poly *poly, size_t index);

/* Puts `replacement` for one occurrence of `factor` in term number `index`. */
void tg_poly_replace(tg_poly *poly, size_t index, tg_sym factor, tg_sym replacement);

/* What divides every term but the constant: a positive number and a monomial. */
tg_term tg_poly_content(const tg_poly *poly);

/* Divides the terms by a part of their content, and the constant by its number, rounding down. */
void tg_poly_divide(tg_poly *poly, tg_term divisor);

tg_sym tg_simplify_add(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_simplify_mul(tg_context *ctx, tg_sym a, tg_sym b);

/* divide.c */

tg_sym tg_simplify_floor_div(tg_context *ctx, tg_sym a, tg_sym b);
tg_sym tg_simplify_mod(tg_context *ctx, tg_sym a, tg_sym b);

/* The `d` of `x // d` or `x % d`, as `op` says, if it is a positive constant; else 0. */
int64_t tg_constant_divisor(tg_sym sym, tg_sym_op op);

/* Uses `x == d * (x // d) + x % d` wherever that leaves fewer terms. */
void tg_poly_shorten(tg_poly *poly);

/* prove.c. These give up after a fixed amount of work. */

bool tg_prove_not_negative(const tg_poly *poly, tg_bounds bounds);
bool tg_prove_negative(const tg_poly *poly, tg_bounds bounds);
bool tg_prove_at_most(tg_context *ctx, tg_sym a, tg_sym b, tg_bounds bounds);

/* extremum.c */

tg_sym tg_simplify_extremum(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);

/* The first term that is a multiple of a MIN or a MAX, or `poly->count`. */
size_t tg_poly_find_extremum(const tg_poly *poly);

/* logic.c */

tg_sym tg_simplify_comparison(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b); /* integers */
tg_sym tg_simplify_connective(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);
tg_sym tg_simplify_not(tg_context *ctx, tg_sym a);
tg_sym tg_simplify_where(tg_context *ctx, tg_sym condition, tg_sym then, tg_sym otherwise);

/* real.c */

tg_sym tg_simplify_float(tg_context *ctx, tg_sym_op op, tg_sym a, tg_sym b);
tg_sym tg_simplify_rounding(tg_context *ctx, tg_sym_op op, tg_sym a);

static inline bool tg_sym_op_compares(tg_sym_op op)
{
    return op == TG_SYM_EQ || op == TG_SYM_NE || op == TG_SYM_LT || op == TG_SYM_LE;
}

static inline bool tg_sym_op_rounds(tg_sym_op op)
{
    return op == TG_SYM_FLOOR || op == TG_SYM_CEIL || op == TG_SYM_TRUNC || op == TG_SYM_ROUND;
}

static inline bool tg_sym_is_integer_comparison(tg_sym sym)
{
    return tg_sym_op_compares(sym->op) && sym->operands[0]->kind == TG_NUMBER_INT;
}

#endif
