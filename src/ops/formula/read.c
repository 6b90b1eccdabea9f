/* Reads a formula and emits it in the same pass. Formulas are ours, so a malformed one is a bug. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "ops/formula/term.h"
#include "ops/reduction.h"

enum { MAX_CALL_DEPTH = 128 };

typedef struct binding {
    const char *name;
    tg_term term;
    const struct binding *next;
} binding;

typedef struct reader {
    tg_calculator calculator;
    const char *at;
    const binding *bindings;
    int depth;
    bool is_skipping; /* inside a branch that a constant has ruled out */
} reader;

typedef struct call {
    tg_term terms[TG_MAX_TERMS];
    tg_onnx_attr attrs[TG_MAX_TERMS];
    size_t term_count, attr_count;
} call;

static tg_term read_steps(reader *in);
static tg_term read_choice(reader *in);

/* Tokens. */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || is_digit(text[length]) ||
           ((text[length] | ' ') >= 'a' && (text[length] | ' ') <= 'z'))
        length++;
    return length;
}

static void advance(reader *in, size_t length)
{
    in->at += length;
    while (*in->at == ' ')
        in->at++;
}

static bool accept(reader *in, const char *token)
{
    if (*in->at != *token || !tg_starts_with(in->at, token))
        return false;
    advance(in, strlen(token));
    return true;
}

static void expect(reader *in, const char *token)
{
    if (!accept(in, token))
        tg_fail(in->calculator.lower->ctx, TG_INVALID, "a formula lacks \"%s\" before \"%s\"",
                token, in->at);
}

static const char *read_name(reader *in)
{
    size_t length = name_length(in->at);
    const char *name = tg_intern_bytes(in->calculator.lower->ctx, in->at, length);
    advance(in, length);
    return name;
}

/* Reads `name =` if that comes next. */
static const char *read_target(reader *in)
{
    const char *after = in->at + name_length(in->at);
    after += *after == ' ';
    if (after == in->at || after[0] != '=' || after[1] == '=')
        return NULL;
    const char *name = read_name(in);
    expect(in, "=");
    return name;
}

/* Not strtod, which follows the process's locale. */
static tg_term read_number(reader *in)
{
    int64_t digits = 0;
    double scale = 0;
    for (; is_digit(*in->at) || *in->at == '.'; in->at++) {
        scale = *in->at == '.' ? 1 : scale * 10;
        digits = *in->at == '.' ? digits : digits * 10 + (*in->at - '0');
    }
    advance(in, 0);
    tg_context *ctx = in->calculator.lower->ctx;
    return tg_term_number(scale > 0 ? tg_sym_float(ctx, (double)digits / scale)
                                    : tg_sym_int(ctx, digits));
}

/* Names. */

static tg_term truth(const reader *in, bool value)
{
    return tg_term_number(tg_sym_bool(in->calculator.lower->ctx, value));
}

static void bind(reader *in, const char *name, tg_term term)
{
    binding *added = TG_NEW(in->calculator.lower->arena, binding);
    *added = (binding){name, term, in->bindings};
    in->bindings = added;
}

static tg_sym reduced_count(const tg_lower *lower)
{
    tg_reduction reduction = tg_reduction_of(lower->rule);
    return tg_reduction_count(lower->ctx, &reduction);
}

static bool involves_complex(const tg_lower *lower)
{
    const tg_node *node = lower->node;
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind == TG_ARG_COMPLEX ||
            (arg->kind == TG_ARG_VALUE && tg_dtype_is_complex(arg->value->type.dtype)))
            return true;
    }
    return tg_dtype_is_complex(tg_onnx_result_type(lower, 0)->dtype);
}

/* A name that this overload's schema lacks is None, so that overloads can share a formula. */
static tg_term argument(const reader *in, const char *name)
{
    const tg_lower *lower = in->calculator.lower;
    const tg_arg *arg = tg_node_arg(lower->node, name);
    if (!arg)
        return (tg_term){.arg = tg_arg_none()};
    /* In `torch.div(7, 2)` the arithmetic is still that of tensors, so it must not be folded. */
    if (arg == lower->node->args && arg->kind == TG_ARG_NUMBER &&
        lower->node->op->params[0].type == TG_PARAM_TENSOR)
        return (tg_term){tg_onnx_arg(in->calculator.lower, arg, in->calculator.working)};
    return (tg_term){.arg = *arg};
}

static tg_term look_up(const reader *in, const char *name)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", 3.14159265358979323846}, {"inf", INFINITY}, {"nan", NAN}};
    const tg_lower *lower = in->calculator.lower;
    for (const binding *known = in->bindings; known; known = known->next)
        if (known->name == name)
            return known->term;
    for (size_t i = 0; i < TG_COUNT(constants); i++)
        if (tg_equal(name, constants[i].name))
            return tg_term_number(tg_sym_float(lower->ctx, constants[i].value));
    if (tg_equal(name, "opset"))
        return tg_term_number(tg_sym_int(lower->ctx, lower->opset));
    if (tg_equal(name, "is_integer"))
        return truth(in, !tg_dtype_is_float(in->calculator.working));
    if (tg_equal(name, "is_double"))
        return truth(in, in->calculator.working == TG_F64);
    if (tg_equal(name, "is_complex"))
        return truth(in, involves_complex(lower));
    if (tg_equal(name, "count"))
        return tg_term_number(reduced_count(lower));
    if (tg_equal(name, "is_never_empty"))
        return truth(in, reduced_count(lower)->range.low > 0);
    return argument(in, name);
}

/* Calls. */

static tg_onnx_attr read_attribute(reader *in, const char *name)
{
    bool is_literal = is_digit(*in->at);
    tg_term term = read_choice(in);
    if (in->is_skipping)
        return TG_INT(name, 0);
    if (term.arg.kind == TG_ARG_STRING)
        return TG_STR(name, term.arg.string);
    assert(tg_term_is_constant(term));
    if (is_literal && term.arg.number->kind == TG_NUMBER_INT)
        return TG_INT(name, term.arg.number->hint.i);
    return TG_FLOAT(name, tg_term_constant(term));
}

static void read_operands(reader *in, call *operands)
{
    do {
        assert(operands->term_count + operands->attr_count < TG_MAX_TERMS);
        const char *attribute = read_target(in);
        if (attribute)
            operands->attrs[operands->attr_count++] = read_attribute(in, attribute);
        else
            operands->terms[operands->term_count++] = read_choice(in);
    } while (accept(in, ","));
    expect(in, ")");
}

static tg_term call_function(const reader *caller, const char *name, const call *operands)
{
    reader in = {caller->calculator, tg_formula_function(name), NULL, caller->depth + 1};
    assert(in.at);
    if (in.depth > MAX_CALL_DEPTH)
        tg_onnx_decline(in.calculator.lower, "an argument that needs over %d steps",
                        MAX_CALL_DEPTH);
    for (size_t i = 0; i < operands->term_count; i++) {
        expect(&in, i ? "," : "(");
        bind(&in, read_name(&in), operands->terms[i]);
    }
    expect(&in, ") =");
    tg_term result = read_steps(&in);
    assert(!*in.at);
    return result;
}

static tg_term read_call(reader *in, const char *name)
{
    const tg_calculator *calculator = &in->calculator;
    call *operands = TG_NEW(calculator->lower->arena, call);
    read_operands(in, operands);
    tg_term first = operands->terms[0];
    if (in->is_skipping)
        return first;
    if (*name >= 'A' && *name <= 'Z')
        return tg_term_apply(calculator, name,
                             (tg_onnx_attrs){operands->attrs, operands->attr_count},
                             operands->terms, operands->term_count);
    if (tg_equal(name, "given"))
        return truth(in, first.value || first.arg.kind != TG_ARG_NONE);
    if (tg_equal(name, "fixed"))
        return truth(in, tg_term_is_constant(first));
    if (tg_equal(name, "re") || tg_equal(name, "im"))
        return tg_term_part(calculator, first, tg_equal(name, "im"));
    if (tg_equal(name, "complex"))
        return tg_term_complex(calculator, first, operands->terms[1]);
    if (tg_dtype_named(name) != TG_DTYPE_UNKNOWN)
        return (tg_term){tg_term_value(calculator, first, tg_dtype_named(name))};
    return call_function(in, name, operands);
}

/* Expressions. */

static tg_term apply(const reader *in, const char *op, const tg_term *terms, size_t count)
{
    if (in->is_skipping)
        return terms[0];
    return tg_term_apply(&in->calculator, op, TG_NO_ATTRS, terms, count);
}

static tg_term read_operand(reader *in)
{
    if (*in->at == '-' || *in->at == '!') {
        const char *op = *in->at == '-' ? "Neg" : "Not";
        advance(in, 1);
        tg_term operand = read_operand(in);
        return apply(in, op, &operand, 1);
    }
    if (accept(in, "(")) {
        const binding *outer = in->bindings;
        tg_term inner = read_steps(in);
        in->bindings = outer;
        expect(in, ")");
        return inner;
    }
    if (accept(in, "'")) {
        tg_term text = {.arg = tg_arg_string(in->calculator.lower->ctx, read_name(in))};
        expect(in, "'");
        return text;
    }
    if (is_digit(*in->at))
        return read_number(in);
    const char *name = read_name(in);
    assert(*name);
    if (accept(in, "("))
        return read_call(in, name);
    return in->is_skipping ? (tg_term){0} : look_up(in, name);
}

typedef struct infix {
    const char *token, *op;
    int strength;
} infix;

enum { EITHER = 1, BOTH, EQUALITY, ORDER, SUM, PRODUCT };

static const infix *accept_infix(reader *in, int weakest)
{
    static const infix infixes[] = {
        {"||", "Or", EITHER},      {"&&", "And", BOTH},          {"==", "Equal", EQUALITY},
        {"!=", "Equal", EQUALITY}, {"<=", "LessOrEqual", ORDER}, {">=", "GreaterOrEqual", ORDER},
        {"<", "Less", ORDER},      {">", "Greater", ORDER},      {"+", "Add", SUM},
        {"-", "Sub", SUM},         {"*", "Mul", PRODUCT},        {"/", "Div", PRODUCT},
        {"%", "Mod", PRODUCT}};
    for (size_t i = 0; i < TG_COUNT(infixes); i++)
        if (infixes[i].strength >= weakest && accept(in, infixes[i].token))
            return &infixes[i];
    return NULL;
}

static tg_term read_infixes(reader *in, int weakest);

/* `a || b` or `a && b` where `a` is a constant, which may rule `b` out. */
static tg_term read_short_circuit(reader *in, const infix *sign, tg_term left)
{
    bool decides = (tg_term_constant(left) != 0) == (sign->strength == EITHER);
    bool was_skipping = in->is_skipping;
    in->is_skipping |= decides;
    tg_term right = read_infixes(in, sign->strength + 1);
    in->is_skipping = was_skipping;
    return decides ? left : right;
}

static tg_term read_infixes(reader *in, int weakest)
{
    tg_term left = read_operand(in);
    for (const infix *sign; (sign = accept_infix(in, weakest));) {
        if (sign->strength <= BOTH && tg_term_is_constant(left)) {
            left = read_short_circuit(in, sign, left);
            continue;
        }
        tg_term right = read_infixes(in, sign->strength + 1);
        left = apply(in, sign->op, (tg_term[]){left, right}, 2);
        if (*sign->token == '!')
            left = apply(in, "Not", &left, 1);
    }
    return left;
}

static tg_term read_choice(reader *in)
{
    tg_term condition = read_infixes(in, EITHER);
    if (!accept(in, "?"))
        return condition;
    bool was_skipping = in->is_skipping, is_known = tg_term_is_constant(condition);
    bool holds = is_known && tg_term_constant(condition) != 0;
    in->is_skipping = was_skipping || (is_known && !holds);
    tg_term then = read_choice(in);
    expect(in, ":");
    in->is_skipping = was_skipping || holds;
    tg_term otherwise = read_choice(in);
    in->is_skipping = was_skipping;
    if (is_known)
        return holds ? then : otherwise;
    return apply(in, "Where", (tg_term[]){condition, then, otherwise}, 3);
}

static tg_term read_steps(reader *in)
{
    for (const char *name; (name = read_target(in)); expect(in, ";"))
        bind(in, name, read_choice(in));
    return read_choice(in);
}

static reader start(tg_lower *lower, tg_dtype working, const char *text, tg_onnx_values operands)
{
    reader in = {{lower, working}, text};
    for (size_t i = 0; i < operands.count; i++) {
        bind(&in, read_name(&in), (tg_term){operands.items[i]});
        expect(&in, i + 1 < operands.count ? "," : "->");
    }
    return in;
}

static tg_value *value_of(const reader *in, tg_term term)
{
    return term.value ? term.value : tg_term_value(&in->calculator, term, in->calculator.working);
}

tg_value *tg_formula(tg_lower *lower, tg_dtype working, const char *text, tg_onnx_values operands)
{
    reader in = start(lower, working, text, operands);
    tg_term result = read_steps(&in);
    assert(!*in.at);
    return value_of(&in, result);
}

void tg_formula_return(tg_lower *lower, tg_dtype working, const char *text, tg_onnx_values operands)
{
    reader in = start(lower, working, text, operands);
    size_t index = 0;
    do
        tg_onnx_set(lower, index++, value_of(&in, read_steps(&in)));
    while (accept(&in, ","));
    assert(!*in.at);
}

void tg_formula_loop(tg_lower *lower, tg_dtype working, tg_value *trips, const char *step,
                     tg_value **states, size_t count)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value **inputs = TG_ARRAY(lower->arena, tg_value *, count + 2);
    tg_value **inner = TG_ARRAY(lower->arena, tg_value *, count + 1);
    tg_dtype *dtypes = TG_ARRAY(lower->arena, tg_dtype, count);
    inputs[0] = tg_onnx_cast(lower, trips, TG_I64);
    inputs[1] = tg_onnx_scalar(lower, TG_BOOL, 1);
    for (size_t i = 0; i < count; i++) {
        dtypes[i] = working;
        inputs[i + 2] = tg_onnx_expand(lower, tg_onnx_cast(lower, states[i], working),
                                       result->sizes, (size_t)result->rank);
    }

    tg_onnx_open_body(lower);
    inner[0] = tg_onnx_cast(lower, tg_onnx_body_input(lower, TG_I64, 0), working);
    tg_value *goes_on = tg_onnx_body_input(lower, TG_BOOL, 0);
    for (size_t i = 1; i <= count; i++)
        inner[i] = tg_onnx_body_input(lower, working, result->rank);
    reader in = start(lower, working, step, (tg_onnx_values){inner, count + 1});
    inner[0] = goes_on;
    for (size_t i = 1; i <= count; i++) {
        inner[i] = value_of(&in, read_steps(&in));
        accept(&in, ",");
    }
    tg_region *body = tg_onnx_close_body(lower, (tg_onnx_values){inner, count + 1});
    tg_onnx_node_with_outputs(lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                              (tg_onnx_values){inputs, count + 2}, dtypes, states, count);
}

void tg_onnx_formula(tg_lower *lower)
{
    tg_dtype working = tg_working_type(lower, lower->row->typing);
    tg_formula_return(lower, working, lower->row->formula, TG_NO_VALUES);
}
