/* Expressions as Python would write them. */
#include <math.h>

#include "ir/sym/internal.h"

enum { SHOWN_CHARACTERS = 1000 };

/* From the loosest to the tightest. */
typedef enum precedence {
    CONDITIONAL,
    DISJUNCTION,
    CONJUNCTION,
    NEGATION,
    COMPARISON,
    SUM,
    PRODUCT,
    POWER,
    ATOM
} precedence;

typedef struct notation {
    const char *text; /* of the operator, or the name of the function for an ATOM */
    precedence level;
} notation;

static const notation notations[] = {[TG_SYM_CONSTANT] = {NULL, ATOM},
                                     [TG_SYM_SYMBOL] = {NULL, ATOM},
                                     [TG_SYM_ADD] = {"+", SUM},
                                     [TG_SYM_MUL] = {"*", PRODUCT},
                                     [TG_SYM_MIN] = {"min", ATOM},
                                     [TG_SYM_MAX] = {"max", ATOM},
                                     [TG_SYM_AND] = {"and", CONJUNCTION},
                                     [TG_SYM_OR] = {"or", DISJUNCTION},
                                     [TG_SYM_FLOOR_DIV] = {"//", PRODUCT},
                                     [TG_SYM_MOD] = {"%", PRODUCT},
                                     [TG_SYM_TRUE_DIV] = {"/", PRODUCT},
                                     [TG_SYM_POW] = {"**", POWER},
                                     [TG_SYM_EQ] = {"==", COMPARISON},
                                     [TG_SYM_NE] = {"!=", COMPARISON},
                                     [TG_SYM_LT] = {"<", COMPARISON},
                                     [TG_SYM_LE] = {"<=", COMPARISON},
                                     [TG_SYM_NOT] = {"not", NEGATION},
                                     [TG_SYM_ABS] = {"abs", ATOM},
                                     [TG_SYM_TO_FLOAT] = {"float", ATOM},
                                     [TG_SYM_FLOOR] = {"floor", ATOM},
                                     [TG_SYM_CEIL] = {"ceil", ATOM},
                                     [TG_SYM_TRUNC] = {"int", ATOM},
                                     [TG_SYM_ROUND] = {"round", ATOM},
                                     [TG_SYM_SQRT] = {"sqrt", ATOM},
                                     [TG_SYM_EXP] = {"exp", ATOM},
                                     [TG_SYM_LOG] = {"log", ATOM},
                                     [TG_SYM_LOG2] = {"log2", ATOM},
                                     [TG_SYM_LOG10] = {"log10", ATOM},
                                     [TG_SYM_SIN] = {"sin", ATOM},
                                     [TG_SYM_COS] = {"cos", ATOM},
                                     [TG_SYM_TAN] = {"tan", ATOM},
                                     [TG_SYM_TANH] = {"tanh", ATOM},
                                     [TG_SYM_WHERE] = {"if", CONDITIONAL}};

typedef struct printer {
    tg_buffer *out;
    const tg_map *names; /* may be NULL */
    size_t limit;        /* the size of `out` from which operands are left out */
} printer;

static void print(const printer *self, tg_sym sym, precedence context);

const char *tg_sym_function_name(tg_sym_op op)
{
    return notations[op].level == ATOM ? notations[op].text : NULL;
}

static const char *name_of(const printer *self, tg_sym sym)
{
    const char *name = self->names ? tg_map_get(self->names, sym) : NULL;
    return name ? name : sym->name;
}

static bool is_negative_constant(tg_sym sym)
{
    if (!tg_sym_is_constant(sym))
        return false;
    return sym->kind == TG_NUMBER_FLOAT ? signbit(sym->hint.f) : sym->hint.i < 0;
}

static bool is_negation(tg_sym sym)
{
    return sym->op == TG_SYM_MUL && sym->count == 2 && tg_sym_is_constant(sym->operands[0]) &&
           tg_number_as_double(sym->operands[0]->hint) == -1;
}

/* Whether a term of a sum is written with a minus. */
static bool is_subtracted(const printer *self, tg_sym term)
{
    if (name_of(self, term))
        return false;
    tg_sym lead = term->op == TG_SYM_MUL ? term->operands[0] : term;
    return is_negative_constant(lead) && !tg_sym_is(lead, INT64_MIN);
}

static void print_number(tg_buffer *out, tg_number number, int sign)
{
    if (number.kind == TG_NUMBER_FLOAT)
        tg_buffer_double(out, sign * number.f);
    else if (number.kind == TG_NUMBER_BOOL)
        tg_buffer_puts(out, number.i ? "True" : "False");
    else
        tg_buffer_int(out, sign * number.i);
}

static void print_product(const printer *self, tg_sym sym, int sign)
{
    bool is_bare = is_negation(sym);
    if (is_bare)
        tg_buffer_puts(self->out, sign > 0 ? "-" : "");
    else if (tg_sym_is_constant(sym->operands[0]))
        print_number(self->out, sym->operands[0]->hint, sign);
    else
        print(self, sym->operands[0], sym->operands[0]->op == TG_SYM_MUL ? PRODUCT : POWER);

    for (size_t i = 1; i < sym->count; i++) {
        tg_sym factor = sym->operands[i];
        /* Integer products are associative, and `a - b // 2` needs no brackets. */
        bool is_loose =
            (factor->op == TG_SYM_MUL && sym->kind == TG_NUMBER_INT) || (is_bare && sign < 0);
        tg_buffer_puts(self->out, is_bare ? "" : " * ");
        print(self, factor, is_loose ? PRODUCT : POWER);
    }
}

static void print_sum(const printer *self, tg_sym sym)
{
    /* `4 - n` reads better than `-n + 4`, but floats keep their order. */
    size_t first = 0;
    while (sym->kind == TG_NUMBER_INT && first < sym->count &&
           is_subtracted(self, sym->operands[first]))
        first++;
    first = first < sym->count ? first : 0;
    print(self, sym->operands[first], SUM);
    for (size_t i = 0; i < sym->count; i++) {
        tg_sym term = sym->operands[i];
        if (i == first)
            continue;
        tg_buffer_puts(self->out, is_subtracted(self, term) ? " - " : " + ");
        if (!is_subtracted(self, term))
            print(self, term, PRODUCT);
        else if (tg_sym_is_constant(term))
            print_number(self->out, term->hint, -1);
        else
            print_product(self, term, -1);
    }
}

static void print_operands(const printer *self, tg_sym sym, const char *between, precedence context)
{
    for (size_t i = 0; i < sym->count; i++) {
        if (i > 0)
            tg_buffer_printf(self->out, context == CONDITIONAL ? "%s " : " %s ", between);
        print(self, sym->operands[i], context);
    }
}

static void print_operation(const printer *self, tg_sym sym)
{
    notation form = notations[sym->op];
    const tg_sym *operands = sym->operands;
    if (sym->op == TG_SYM_ADD) {
        print_sum(self, sym);
    } else if (sym->op == TG_SYM_MUL) {
        print_product(self, sym, 1);
    } else if (sym->op == TG_SYM_NOT) {
        tg_buffer_puts(self->out, "not ");
        print(self, operands[0], SUM);
    } else if (sym->op == TG_SYM_WHERE) {
        print(self, operands[1], DISJUNCTION);
        tg_buffer_puts(self->out, " if ");
        print(self, operands[0], DISJUNCTION);
        tg_buffer_puts(self->out, " else ");
        print(self, operands[2], CONDITIONAL);
    } else if ((sym->op == TG_SYM_LT || sym->op == TG_SYM_LE) && tg_sym_is_constant(operands[0])) {
        print(self, operands[1], SUM);
        tg_buffer_puts(self->out, sym->op == TG_SYM_LT ? " > " : " >= ");
        print(self, operands[0], SUM);
    } else if (form.level == ATOM) {
        tg_buffer_printf(self->out, "%s(", form.text);
        print_operands(self, sym, ",", CONDITIONAL);
        tg_buffer_putc(self->out, ')');
    } else {
        print_operands(self, sym, form.text, (precedence)(form.level + 1));
    }
}

static void print(const printer *self, tg_sym sym, precedence context)
{
    const char *name = name_of(self, sym);
    if (name || (sym->count > 0 && self->out->size >= self->limit)) {
        tg_buffer_puts(self->out, name ? name : "...");
        return;
    }
    bool has_brackets =
        is_negative_constant(sym) ? context == ATOM : notations[sym->op].level < context;
    tg_buffer_puts(self->out, has_brackets ? "(" : "");
    if (tg_sym_is_constant(sym))
        print_number(self->out, sym->hint, 1);
    else
        print_operation(self, sym);
    tg_buffer_puts(self->out, has_brackets ? ")" : "");
}

void tg_sym_print(tg_buffer *out, tg_sym sym)
{
    print(&(printer){out, NULL, out->size + SHOWN_CHARACTERS}, sym, CONDITIONAL);
}

void tg_sym_print_named(tg_buffer *out, tg_sym sym, const tg_map *names)
{
    print(&(printer){out, names, SIZE_MAX}, sym, CONDITIONAL);
}

const char *tg_sym_text(tg_arena *arena, tg_sym sym)
{
    tg_buffer out = {.arena = arena};
    tg_sym_print(&out, sym);
    return tg_buffer_text(&out);
}
