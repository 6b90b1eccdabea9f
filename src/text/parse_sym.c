/* Symbolic numbers in the text form, with Python's precedence. */
#include "text/parser.h"

static tg_sym parse_unary(tg_parser *self);

static void descend(tg_parser *self)
{
    tg_check_limit(self, (size_t)++self->expression_nesting, 2 * (size_t)TG_MAX_NESTING,
                   "levels of nesting in an expression");
}

static tg_label scan_symbol_label(tg_parser *self)
{
    if (tg_take(self, "$"))
        return tg_scan_label(self);
    const char *word = tg_peek_word(self);
    if (!word || tg_is_reserved_word(word))
        tg_expected(self, "a number or a symbol");
    return tg_scan_label(self);
}

static tg_sym parse_call(tg_parser *self, tg_sym_op op)
{
    tg_expect(self, "(");
    tg_sym result = tg_parse_sym(self);
    if (op != TG_SYM_MIN && op != TG_SYM_MAX) {
        result = tg_sym_unary(self->ctx, op, result);
    } else {
        tg_expect(self, ",");
        do
            result = tg_sym_binary(self->ctx, op, result, tg_parse_sym(self));
        while (tg_take(self, ","));
    }
    tg_expect(self, ")");
    return result;
}

static bool is_at_number(tg_parser *self)
{
    char first = tg_peek(self);
    const char *word = tg_peek_word(self);
    return (first >= '0' && first <= '9') || first == '.' || tg_equal(word, "True") ||
           tg_equal(word, "False") || tg_equal(word, "nan") || tg_equal(word, "inf");
}

static tg_sym parse_atom(tg_parser *self)
{
    if (tg_take(self, "(")) {
        tg_sym inner = tg_parse_sym(self);
        tg_expect(self, ")");
        return inner;
    }
    if (is_at_number(self))
        return tg_sym_constant(self->ctx, tg_scan_number(self));
    const char *start = tg_position(self), *word = tg_peek_word(self);
    tg_sym_op function = word ? tg_sym_function_named(word) : TG_SYM_CONSTANT;
    if (function != TG_SYM_CONSTANT && tg_take_word(self, word))
        return parse_call(self, function);
    return tg_resolve_label(self, &self->symbols, scan_symbol_label(self), start);
}

static tg_sym parse_unary(tg_parser *self)
{
    tg_sym result = NULL;
    descend(self);
    if (!tg_take(self, "-")) {
        result = parse_atom(self);
        if (tg_take(self, "**"))
            result = tg_sym_binary(self->ctx, TG_SYM_POW, result, parse_unary(self));
    } else if (tg_take_word(self, "9223372036854775808")) { /* fits only with its sign */
        result = tg_sym_int(self->ctx, INT64_MIN);
    } else {
        result = tg_sym_neg(self->ctx, parse_unary(self));
    }
    self->expression_nesting--;
    return result;
}

static tg_sym parse_product(tg_parser *self)
{
    for (tg_sym result = parse_unary(self);;) {
        tg_sym_op op = tg_take(self, "*")    ? TG_SYM_MUL
                       : tg_take(self, "//") ? TG_SYM_FLOOR_DIV
                       : tg_take(self, "/")  ? TG_SYM_TRUE_DIV
                       : tg_take(self, "%")  ? TG_SYM_MOD
                                             : TG_SYM_CONSTANT;
        if (op == TG_SYM_CONSTANT)
            return result;
        result = tg_sym_binary(self->ctx, op, result, parse_unary(self));
    }
}

static tg_sym parse_sum(tg_parser *self)
{
    for (tg_sym result = parse_product(self);;) {
        if (tg_take(self, "+"))
            result = tg_sym_add(self->ctx, result, parse_product(self));
        else if (tg_take(self, "-"))
            result = tg_sym_sub(self->ctx, result, parse_product(self));
        else
            return result;
    }
}

static tg_sym parse_comparison(tg_parser *self)
{
    static const tg_word comparisons[] = {{"==", TG_SYM_EQ}, {"!=", TG_SYM_NE}, {"<=", TG_SYM_LE},
                                          {"<", TG_SYM_LT},  {">=", TG_SYM_LE}, {">", TG_SYM_LT}};
    tg_sym left = parse_sum(self);
    for (size_t i = 0; i < TG_COUNT(comparisons); i++) {
        if (!tg_take(self, comparisons[i].text))
            continue;
        tg_sym right = parse_sum(self);
        bool is_mirrored = comparisons[i].text[0] == '>';
        return tg_sym_binary(self->ctx, (tg_sym_op)comparisons[i].code, is_mirrored ? right : left,
                             is_mirrored ? left : right);
    }
    return left;
}

static tg_sym parse_negation(tg_parser *self)
{
    size_t negations = 0;
    while (tg_take_word(self, "not"))
        negations++;
    tg_sym result = parse_comparison(self);
    for (; negations > 0; negations--)
        result = tg_sym_not(self->ctx, result);
    return result;
}

static tg_sym parse_conjunction(tg_parser *self)
{
    tg_sym result = parse_negation(self);
    while (tg_take_word(self, "and"))
        result = tg_sym_and(self->ctx, result, parse_negation(self));
    return result;
}

static tg_sym parse_disjunction(tg_parser *self)
{
    tg_sym result = parse_conjunction(self);
    while (tg_take_word(self, "or"))
        result = tg_sym_or(self->ctx, result, parse_conjunction(self));
    return result;
}

tg_sym tg_parse_sym(tg_parser *self)
{
    tg_sym result = parse_disjunction(self);
    if (!tg_take_word(self, "if"))
        return result;
    tg_sym condition = parse_disjunction(self);
    if (!tg_take_word(self, "else"))
        tg_expected(self, "`else`");
    descend(self);
    result = tg_sym_where(self->ctx, condition, result, tg_parse_sym(self));
    self->expression_nesting--;
    return result;
}

static int64_t scan_bound(tg_parser *self)
{
    if (tg_take(self, "-inf"))
        return INT64_MIN;
    return tg_take_word(self, "inf") ? INT64_MAX : tg_scan_integer(self, INT64_MIN, INT64_MAX);
}

static void parse_origin_and_range(tg_parser *self, struct tg_expr *symbol)
{
    for (unsigned source;;) {
        if (tg_take_word(self, "from")) {
            if (!tg_take_one_of(self, tg_source_words, &source))
                tg_expected(self, "`input`, `result` or `data`");
            symbol->sources |= source;
        } else if (symbol->kind == TG_NUMBER_INT && tg_take_word(self, "in")) {
            tg_expect(self, "[");
            symbol->range.low = scan_bound(self);
            tg_expect(self, ",");
            symbol->range.high = scan_bound(self);
            tg_expect(self, "]");
        } else {
            return;
        }
    }
}

static bool is_same_symbol(tg_sym a, tg_sym b)
{
    return a->kind == b->kind && a->sources == b->sources && a->has_hint == b->has_hint &&
           (!a->has_hint || a->hint.i == b->hint.i) &&
           (a->kind != TG_NUMBER_INT ||
            (a->range.low == b->range.low && a->range.high == b->range.high));
}

/* Graphs bind their symbols for themselves, so two that were read may share one. */
static tg_sym make_symbol(tg_context *ctx, tg_sym wanted)
{
    tg_sym known = tg_sym_find(ctx, wanted->name);
    if (known && is_same_symbol(known, wanted))
        return known;
    return tg_sym_symbol(ctx, wanted->name, wanted->kind, wanted->sources, wanted->range,
                         wanted->has_hint ? &wanted->hint : NULL);
}

static void check_symbol(const tg_parser *self, tg_sym symbol)
{
    tg_range range = symbol->range;
    if (range.low > range.high)
        tg_fail(self->ctx, TG_INVALID, "the range of this symbol is empty");
    if (!symbol->has_hint)
        return;
    if (symbol->hint.kind != symbol->kind)
        tg_fail(self->ctx, TG_INVALID, "this symbol is declared as %s, but its example is %s",
                tg_word_for(tg_kind_words, symbol->kind),
                tg_word_for(tg_kind_words, symbol->hint.kind));
    if (symbol->kind == TG_NUMBER_INT &&
        (symbol->hint.i < range.low || symbol->hint.i > range.high))
        tg_fail(self->ctx, TG_INVALID,
                "the example of this symbol is outside its range; give one, such as `in [0, inf]`");
}

void tg_parse_symbol_declaration(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_label label = scan_symbol_label(self);
    if (!label.name || label.number != 1) {
        self->at = start;
        tg_expected(self, "the name of a symbol");
    }
    struct tg_expr symbol = {.name = label.name, .range = TG_USUAL_RANGE};
    unsigned kind = TG_NUMBER_INT;
    if (tg_take(self, ":") && !tg_take_one_of(self, tg_kind_words, &kind))
        tg_expected(self, "`int`, `float` or `bool`");
    symbol.kind = (tg_number_kind)kind;
    symbol.has_hint = tg_take(self, "=");
    if (symbol.has_hint)
        symbol.hint = tg_scan_number(self);
    parse_origin_and_range(self, &symbol);
    if (symbol.sources == 0)
        symbol.sources = TG_FROM_INPUT;

    const char *end = self->at;
    self->at = start;
    check_symbol(self, &symbol);
    tg_define_label(self, &self->symbols, label, start, make_symbol(self->ctx, &symbol));
    self->at = end;
}

void tg_parse_let(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_label label = scan_symbol_label(self);
    tg_expect(self, "=");
    tg_define_label(self, &self->symbols, label, start, tg_parse_sym(self));
}
