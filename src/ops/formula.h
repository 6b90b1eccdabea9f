/* Lowerings written as formulas: "self * Sigmoid(self)".
 *
 * A formula is an expression with C's operators (`?:  ||  &&  == != < <= > >=  + -  * / %  ! -`),
 * which `name = expression;` steps may precede. `/` and `%` are ONNX's Div and Mod.
 *
 *   self, alpha            an argument of the node, by its name in the schema; else None
 *   2, 0.5, 'floor'        literals; also pi, inf, nan and opset
 *   Elu(x, alpha=a)        an ONNX operator; an attribute is a float unless it is written as an int
 *   log1p(x)               a function from formula/functions.c
 *   f64(x), i64(x)         a cast
 *   is_integer, is_double  whether the working type is an integer or bool; whether it is f64
 *   is_complex             whether an argument or the result is complex
 *   re(z), im(z)           the parts of an argument; complex(re, im) makes the result of two parts
 *   ReduceSum(x), ArgMax(x)  along the node's `dim`; with `keepdims=1`, whatever its `keepdim` is
 *   count, is_never_empty  how many elements that reduces; whether that is always at least one
 *   given(a), fixed(a)     whether `a` is not None; whether it is a constant number
 *
 * Arguments and literals take the type of what they are combined with, or else the working type.
 * Constants are folded, and `x * 1` or `x + 0` emits nothing. Nor does the branch that a constant
 * condition rules out, so a function may call itself to unroll a series. */
#ifndef TG_OPS_FORMULA_H
#define TG_OPS_FORMULA_H

#include "ops/onnx.h"

/* How the working type differs from the one that PyTorch promotes the operands to. */
enum {
    TG_PROMOTED = 0,
    TG_OF_FIRST = 1 << 0, /* only the first argument counts */
    TG_FLOATING = 1 << 1, /* integers become floats */
    TG_WIDE = 1 << 2,     /* half precision becomes single, so that the result is rounded once */
    TG_SCALED = 1 << 3,   /* the same, but only if half precision would spoil a scalar operand */
    TG_DOUBLE = 1 << 4,
    TG_OF_RESULT = 1 << 5, /* it is the type of the first result instead */
    TG_WIDE_FLOAT = TG_FLOATING | TG_WIDE
};

/* Real also where the operands are complex. */
tg_dtype tg_working_type(const tg_lower *lower, int typing);

/* With operands, `text` begins with their names: "x, y -> x * Log(y)". NULL is None. */
tg_value *tg_formula(tg_lower *lower, tg_dtype working, const char *text, tg_onnx_values operands);
#define TG_NO_VALUES ((tg_onnx_values){NULL, 0})
#define TG_FORMULA(lower, working, text, ...)                                                      \
    tg_formula(lower, working, text, TG_VALUES(__VA_ARGS__))

/* Sets the node's results from `text`, which has an expression for each, with commas between. */
void tg_formula_return(tg_lower *lower, tg_dtype working, const char *text,
                       tg_onnx_values operands);

/* A Loop of `trips` rounds. `step` gets the round's number and the `count` states, and gives their
 * next values: "k, a, b -> b, a + b". The states have the result's sizes, and are replaced. */
void tg_formula_loop(tg_lower *lower, tg_dtype working, tg_value *trips, const char *step,
                     tg_value **states, size_t count);

/* The lowering of a row that has a `formula` and a `typing`. */
void tg_onnx_formula(tg_lower *lower);

/* The row of an operator that works element by element on its broadcast operands. After
 * the rule for its working type come its formula, and then any other fields by name. */
#define TG_POINTWISE(schema, working, ...)                                                         \
    {schema, tg_infer_broadcast, tg_onnx_formula, .typing = (working), .formula = __VA_ARGS__}
#define TG_POINTWISE_COMPLEX(schema, working, ...)                                                 \
    {schema,        tg_infer_broadcast,  tg_onnx_formula,                                          \
     TG_OP_COMPLEX, .typing = (working), .formula = __VA_ARGS__}

#endif
