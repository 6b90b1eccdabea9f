/* Contractions that label their axes: einsum, and the operators that are one in disguise. */
#include <string.h>

#include "ops/layers.h"

enum { EINSUM, TENSORDOT, BILINEAR };

/* Letters come first, in the order in which an implicit output has them. Label `LETTERS + i` is
 * axis i from the end of an ellipsis. */
enum { LETTERS = 52, LABELS = 2 * TG_MAX_RANK };

typedef struct term {
    const tg_arg *operand;
    int rank;
    int labels[TG_MAX_RANK];
} term;

typedef struct contraction {
    term *inputs;
    size_t count;
    term output;
    tg_sym sizes[LABELS]; /* NULL for a label that no input has */
} contraction;

static _Noreturn void fail_to_fit(const tg_rule *rule)
{
    tg_fail_at(rule->ctx, rule->node, TG_INVALID, "the subscripts do not fit the operands' ranks");
}

static void add_label(const tg_rule *rule, term *to, int label)
{
    if (to->rank == TG_MAX_RANK)
        fail_to_fit(rule);
    to->labels[to->rank++] = label;
}

static void add_ellipsis(const tg_rule *rule, term *to, int rank)
{
    for (int i = rank; i-- > 0;)
        add_label(rule, to, LETTERS + i);
}

static int letter_label(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    return c >= 'a' && c <= 'z' ? c - 'a' + LETTERS / 2 : -1;
}

static void parse_term(const tg_rule *rule, term *out, const char *text, size_t size, int ellipsis)
{
    for (size_t at = 0; at < size; at++) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): it does not model strcspn */
        if (letter_label(text[at]) >= 0) {
            add_label(rule, out, letter_label(text[at]));
        } else if (tg_starts_with(text + at, "...")) {
            add_ellipsis(rule, out, ellipsis);
            at += 2;
        } else if (text[at] != ' ') {
            fail_to_fit(rule);
        }
    }
}

static void add_implicit_output(const tg_rule *rule, contraction *c, int ellipsis)
{
    int uses[LABELS] = {0};
    for (size_t i = 0; i < c->count; i++)
        for (int axis = 0; axis < c->inputs[i].rank; axis++)
            uses[c->inputs[i].labels[axis]]++;
    add_ellipsis(rule, &c->output, ellipsis);
    for (int label = 0; label < LETTERS; label++)
        if (uses[label] == 1)
            add_label(rule, &c->output, label);
}

static void parse_equation(const tg_rule *rule, contraction *c, const char *text)
{
    int widest = 0;
    for (size_t i = 0; i < c->count; i++) {
        size_t size = strcspn(text, ",-");
        int ellipsis = tg_rule_type_of(rule, c->inputs[i].operand)->rank;
        for (size_t at = 0; at < size; at++)
            /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): as above */
            ellipsis -= letter_label(text[at]) >= 0;
        parse_term(rule, &c->inputs[i], text, size, ellipsis);
        widest = ellipsis > widest ? ellipsis : widest;
        text += size + (text[size] == ',');
    }
    if (tg_starts_with(text, "->"))
        parse_term(rule, &c->output, text + 2, strlen(text + 2), widest);
    else
        add_implicit_output(rule, c, widest);
}

static void label_tensordot(tg_rule *rule, contraction *c)
{
    tg_ints summed[] = {tg_rule_ints(rule, "dims_self"), tg_rule_ints(rule, "dims_other")};
    for (int side = 0; side < 2; side++) {
        int rank = tg_rule_type_of(rule, c->inputs[side].operand)->rank;
        for (int axis = 0; axis < rank; axis++) {
            int label = side * TG_MAX_RANK + axis;
            bool is_kept = true;
            for (size_t i = 0; i < summed[side].count && i < summed[0].count; i++) {
                if (tg_rule_wrap(rule, summed[side].items[i], rank) != axis)
                    continue;
                is_kept = false;
                label = side ? tg_rule_wrap(rule, summed[0].items[i], c->inputs[0].rank) : label;
            }
            add_label(rule, &c->inputs[side], label);
            if (is_kept)
                add_label(rule, &c->output, label);
        }
    }
}

static void find_sizes(const tg_rule *rule, contraction *c)
{
    for (size_t i = 0; i < c->count; i++) {
        const tg_type *type = tg_rule_type_of(rule, c->inputs[i].operand);
        if (type->rank != c->inputs[i].rank)
            fail_to_fit(rule);
        for (int axis = 0; axis < type->rank; axis++) {
            tg_sym *size = &c->sizes[c->inputs[i].labels[axis]];
            *size =
                *size ? tg_sym_broadcast(rule->ctx, *size, type->sizes[axis]) : type->sizes[axis];
        }
    }
}

static contraction *read_contraction(tg_rule *rule)
{
    static const char *const operands[][3] = {[TENSORDOT] = {"self", "other"},
                                              [BILINEAR] = {"input1", "weight", "input2"}};
    int variant = rule->row->variant;
    const tg_arg *list = variant == EINSUM ? tg_rule_list(rule, "tensors") : NULL;
    contraction *c = TG_NEW(rule->arena, contraction);
    c->count = list ? list->count : variant == TENSORDOT ? 2 : 3;
    c->inputs = TG_ARRAY(rule->arena, term, c->count);
    for (size_t i = 0; i < c->count; i++)
        c->inputs[i].operand = list ? &list->items[i] : tg_rule_arg(rule, operands[variant][i]);
    if (variant == TENSORDOT) {
        label_tensordot(rule, c);
    } else {
        const char *equation = list ? tg_rule_string(rule, "equation") : "...i,oij,...j->...o";
        parse_equation(rule, c, equation ? equation : "");
    }
    find_sizes(rule, c);
    return c;
}

static void infer_contraction(tg_rule *rule)
{
    const contraction *c = read_contraction(rule);
    tg_shape *result = tg_rule_result(rule, c->output.rank);
    for (int axis = 0; axis < result->rank; axis++)
        result->sizes[axis] = c->sizes[c->output.labels[axis]];
}

/* The dim that the letter at `at` of a term stands for; from the end, after an ellipsis. */
static int letter_dim(const char *text, size_t size, size_t at)
{
    int before = 0, after = 0;
    for (size_t i = 0; i < size; i++)
        *(i < at ? &before : &after) += letter_label(text[i]) >= 0;
    return memchr(text, '.', at) ? -after : before;
}

/* One for each element of the result and each combination of the summed letters. That is exact for
 * two operands; a lone one multiplies nothing. */
static int64_t count_einsum(const tg_node *node)
{
    const tg_arg *equation = tg_node_arg(node, "equation"), *list = tg_node_arg(node, "tensors");
    if (equation->kind != TG_ARG_STRING || list->kind != TG_ARG_LIST || list->count < 2)
        return 0;
    const char *text = equation->string, *output = strstr(text, "->");
    int64_t count = tg_layer_result_numel(node);
    bool is_counted[LETTERS] = {false};
    for (size_t i = 0; i < list->count && list->items[i].kind == TG_ARG_VALUE; i++) {
        size_t size = strcspn(text, ",-");
        for (size_t at = 0; at < size; at++) {
            int label = letter_label(text[at]);
            bool is_summed =
                output ? !strchr(output, text[at]) : strchr(text + size, text[at]) != NULL;
            if (label < 0 || !is_summed || is_counted[label])
                continue;
            is_counted[label] = true;
            count = tg_layer_times(count,
                                   tg_layer_axis_hint(&list->items[i], letter_dim(text, size, at)));
        }
        text += size + (text[size] == ',');
    }
    return count;
}

static int64_t count_tensordot(const tg_node *node)
{
    const tg_arg *dims = tg_node_arg(node, "dims_self");
    int64_t count = tg_layer_result_numel(node);
    for (size_t i = 0; dims->kind == TG_ARG_LIST && i < dims->count; i++)
        if (dims->items[i].kind == TG_ARG_NUMBER)
            count = tg_layer_times(
                count, tg_layer_size_hint(node, "self", (int)dims->items[i].number->hint.i));
    return count;
}

static int64_t count_bilinear(const tg_node *node)
{
    int64_t pairs = tg_layer_times(tg_layer_size_hint(node, "weight", 1),
                                   tg_layer_size_hint(node, "weight", 2));
    return tg_layer_times(tg_layer_result_numel(node), pairs);
}

/* ONNX takes only lower-case letters, and an ellipsis must have one rank throughout. */
static void print_term(tg_lower *lower, tg_buffer *out, const term *t, char letters[LABELS + 1])
{
    char *used = &letters[LABELS];
    for (int axis = 0; axis < t->rank; axis++) {
        char *letter = &letters[t->labels[axis]];
        if (!*letter && *used == 26)
            tg_onnx_decline(lower, "more than 26 subscripts");
        if (!*letter)
            *letter = (char)('a' + (*used)++);
        tg_buffer_putc(out, *letter);
    }
}

/* The operand, broadcast to its labels' sizes, which ONNX's Einsum does not do by itself. */
static tg_value *full_operand(tg_lower *lower, const contraction *c, const term *t, tg_dtype dtype)
{
    tg_sym sizes[TG_MAX_RANK];
    for (int axis = 0; axis < t->rank; axis++)
        sizes[axis] = c->sizes[t->labels[axis]];
    tg_type full = tg_tensor_type(dtype, t->rank, sizes);
    tg_value *x = tg_onnx_arg(lower, t->operand, dtype);
    if (tg_type_same_sizes(&full, tg_rule_type_of(lower->rule, t->operand)))
        return x;
    full = tg_onnx_type(lower, &full);
    return tg_onnx_expand(lower, x, full.sizes, (size_t)full.rank);
}

static bool has_empty_label(const contraction *c)
{
    for (int label = 0; label < LABELS; label++)
        if (c->sizes[label] && tg_sym_is(c->sizes[label], 0))
            return true;
    return false;
}

static tg_value *contract(tg_lower *lower, const contraction *c, tg_dtype dtype)
{
    tg_buffer equation = {.arena = lower->arena};
    char letters[LABELS + 1] = {0};
    tg_value **operands = TG_ARRAY(lower->arena, tg_value *, c->count), *y = NULL;
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++) {
        tg_value *x = full_operand(lower, c, &c->inputs[i], dtype);
        if (c->inputs[i].rank == 0) {
            y = y ? TG_ONNX(lower, "Mul", y, x) : x;
            continue;
        }
        tg_buffer_puts(&equation, count ? "," : "");
        print_term(lower, &equation, &c->inputs[i], letters);
        operands[count++] = x;
    }
    if (count == 0)
        return y;
    tg_buffer_puts(&equation, "->");
    print_term(lower, &equation, &c->output, letters);
    tg_value *sum =
        tg_onnx_node(lower, "Einsum", TG_ATTRS(TG_STR("equation", tg_buffer_text(&equation))),
                     (tg_onnx_values){operands, count});
    return y ? TG_ONNX(lower, "Mul", sum, y) : sum;
}

/* The parts of two complex operands are one more sum, with the multiplication table of 1 and i. */
static tg_value *contract_pairs(tg_lower *lower, const contraction *c, tg_dtype dtype)
{
    static const double table[] = {1, 0, 0, 1, 0, 1, -1, 0};
    if (c->count != 2)
        tg_onnx_decline(lower, "%zu complex operands, where only 2 are supported", c->count);
    char letters[LABELS + 1] = {[LABELS] = 3}; /* a, b and c are taken */
    tg_buffer equation = {.arena = lower->arena};
    print_term(lower, &equation, &c->inputs[0], letters);
    tg_buffer_puts(&equation, "a,");
    print_term(lower, &equation, &c->inputs[1], letters);
    tg_buffer_puts(&equation, "b,abc->");
    print_term(lower, &equation, &c->output, letters);
    tg_buffer_putc(&equation, 'c');
    return TG_ONNX_WITH(
        lower, "Einsum", TG_ATTRS(TG_STR("equation", tg_buffer_text(&equation))),
        full_operand(lower, c, &c->inputs[0], dtype), full_operand(lower, c, &c->inputs[1], dtype),
        tg_onnx_constant(lower, tg_dtype_real(dtype), (int64_t[]){2, 2, 2}, 3, table));
}

static void onnx_contraction(tg_lower *lower)
{
    const contraction *c = read_contraction(lower->rule);
    const tg_type *type = tg_onnx_result_type(lower, 0);
    if (type->dtype == TG_BOOL)
        tg_onnx_decline(lower, "bool operands");
    tg_value *y = has_empty_label(c)                 ? tg_layer_zero_result(lower)
                  : tg_dtype_is_complex(type->dtype) ? contract_pairs(lower, c, type->dtype)
                                                     : contract(lower, c, type->dtype);
    if (tg_rule_has(lower->rule, "bias"))
        y = TG_ONNX(lower, "Add", y, tg_onnx_input_as(lower, "bias", type->dtype));
    tg_onnx_return(lower, y);
}

static const tg_op_row rows[] = {
    {"aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor",
     infer_contraction, onnx_contraction, TG_OP_COMPLEX, .variant = EINSUM,
     .multiply_adds = count_einsum},
    {"aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor",
     infer_contraction, onnx_contraction, TG_OP_COMPLEX, .variant = TENSORDOT,
     .multiply_adds = count_tensordot},
    {"aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
     infer_contraction, onnx_contraction, .variant = BILINEAR, .multiply_adds = count_bilinear},
};

TG_FAMILY(einsum, "Einstein sums", rows);
