/* The values of formulas, and the operations on them. */
#ifndef TG_OPS_FORMULA_TERM_H
#define TG_OPS_FORMULA_TERM_H

#include "ops/formula.h"

/* An argument or a literal becomes an ONNX value only when the type it is needed in is known. */
typedef struct tg_term {
    tg_value *value; /* NULL until then */
    tg_arg arg;
} tg_term;

enum { TG_MAX_TERMS = 8 }; /* in one call */

typedef struct tg_calculator {
    tg_lower *lower;
    tg_dtype working;
} tg_calculator;

tg_term tg_term_number(tg_sym number);
bool tg_term_is_constant(tg_term term);
double tg_term_constant(tg_term term);
tg_value *tg_term_value(const tg_calculator *calculator, tg_term term, tg_dtype dtype);

/* The ONNX operator `op` on `terms`, folded where that is possible. */
tg_term tg_term_apply(const tg_calculator *calculator, const char *op, tg_onnx_attrs attrs,
                      const tg_term *terms, size_t count);

/* `index` is 0 for the real part of an argument, and 1 for the imaginary one. */
tg_term tg_term_part(const tg_calculator *calculator, tg_term term, int index);
tg_term tg_term_complex(const tg_calculator *calculator, tg_term real, tg_term imaginary);

/* The text of the function whose name is `name`, from its "(" on. NULL if there is none. */
const char *tg_formula_function(const char *name);

#endif
