/* Making, copying, comparing and walking the arguments of nodes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/graph.h"

tg_arg tg_arg_none(void)
{
    return (tg_arg){TG_ARG_NONE};
}

tg_arg tg_arg_value(tg_value *value)
{
    return value ? (tg_arg){TG_ARG_VALUE, .value = value} : tg_arg_none();
}

tg_arg tg_arg_number(tg_sym number)
{
    return (tg_arg){TG_ARG_NUMBER, .number = number};
}

tg_arg tg_arg_string(tg_context *ctx, const char *string)
{
    return (tg_arg){TG_ARG_STRING, .string = tg_intern(ctx, string)};
}

tg_arg tg_arg_dtype(tg_dtype dtype)
{
    return (tg_arg){TG_ARG_DTYPE, .dtype = dtype};
}

tg_arg tg_arg_list(tg_graph *graph, size_t count)
{
    return (tg_arg){TG_ARG_LIST, .items = TG_ARRAY(graph->arena, tg_arg, count), .count = count};
}

tg_arg tg_arg_numbers(tg_graph *graph, const tg_sym *numbers, size_t count)
{
    tg_arg list = tg_arg_list(graph, count);
    for (size_t i = 0; i < count; i++)
        list.items[i] = tg_arg_number(numbers[i]);
    return list;
}

tg_arg tg_arg_ints(tg_graph *graph, const int64_t *ints, size_t count)
{
    tg_arg list = tg_arg_list(graph, count);
    for (size_t i = 0; i < count; i++)
        list.items[i] = tg_arg_number(tg_sym_int(graph->ctx, ints[i]));
    return list;
}

/* PyTorch prints the defaults of enumerations as their numbers. */
static tg_arg enumerated_default(tg_context *ctx, tg_param_type type, long long code)
{
    static const tg_dtype dtypes[] = {TG_U8,  TG_I8,  TG_I16, TG_I32, TG_I64,  TG_F16,
                                      TG_F32, TG_F64, TG_C32, TG_C64, TG_C128, TG_BOOL};
    static const char *const formats[] = {"contiguous_format", "preserve_format", "channels_last",
                                          "channels_last_3d"};
    size_t at = (size_t)code;
    if (type == TG_PARAM_DTYPE)
        return tg_arg_dtype(at < TG_COUNT(dtypes) ? dtypes[at] : TG_DTYPE_UNKNOWN);
    if (type == TG_PARAM_MEMORY_FORMAT)
        return tg_arg_string(ctx, formats[at < TG_COUNT(formats) ? at : 0]);
    return tg_arg_string(ctx, "strided");
}

static tg_arg scalar_default(tg_context *ctx, tg_param_type type, const char *text, size_t size)
{
    if (size >= 2 && (*text == '"' || *text == '\''))
        return (tg_arg){TG_ARG_STRING, .string = tg_intern_bytes(ctx, text + 1, size - 2)};
    if (tg_starts_with(text, "None"))
        return tg_arg_none();
    if (tg_starts_with(text, "True") || tg_starts_with(text, "False"))
        return tg_arg_number(tg_sym_bool(ctx, *text == 'T'));
    char *end = NULL;
    long long whole = strtoll(text, &end, 10);
    if (end == text + size && type != TG_PARAM_FLOAT) {
        if (type == TG_PARAM_DTYPE || type == TG_PARAM_MEMORY_FORMAT || type == TG_PARAM_LAYOUT)
            return enumerated_default(ctx, type, whole);
        return tg_arg_number(tg_sym_int(ctx, whole));
    }
    double real = 0;
    if (tg_parse_double(text, size, &real) == size)
        return tg_arg_number(tg_sym_float(ctx, real));
    return (tg_arg){TG_ARG_STRING, .string = tg_intern_bytes(ctx, text, size)};
}

static tg_arg list_default(tg_graph *graph, tg_param_type type, const char *text)
{
    size_t count = text[1] && text[1] != ']';
    for (const char *at = text; *at; at++)
        count += *at == ',';
    tg_arg list = tg_arg_list(graph, count);
    for (size_t i = 0; i < count && *text; i++) {
        text += 1 + strspn(text + 1, " ");
        size_t size = strcspn(text, ",]");
        list.items[i] = scalar_default(graph->ctx, type, text, size);
        text += size;
    }
    return list;
}

tg_arg tg_arg_default(tg_graph *graph, const tg_op *op, const tg_param *param)
{
    const char *text = param->default_text;
    if (!text)
        tg_fail(graph->ctx, TG_INVALID, "%s needs its argument `%s`", op->name, param->name);
    if (*text == '[')
        return list_default(graph, param->type, text);
    tg_arg scalar = scalar_default(graph->ctx, param->type, text, strlen(text));
    if (!param->is_list || scalar.kind == TG_ARG_NONE)
        return scalar;
    tg_arg list = tg_arg_list(graph, (size_t)param->list_size); /* `int[2] padding=0` */
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = scalar;
    return list;
}

size_t tg_arg_place(tg_context *ctx, const tg_op *op, const tg_arg *args, size_t index,
                    const char *name)
{
    size_t place = name ? (size_t)tg_op_param(op, name) : index;
    if (place < op->param_count && !args[place].name &&
        (name || index == 0 || args[index - 1].name))
        return place;
    tg_fail(ctx, TG_INVALID, "argument %zu %s; the schema is %s", index + 1,
            place >= op->param_count ? "has no parameter"
            : args[place].name       ? "is given twice"
                                     : "needs a name, as the one before has",
            tg_printable(tg_scratch(ctx), op->schema));
}

tg_arg tg_arg_map(tg_graph *graph, tg_arg arg, tg_value *(*map)(void *state, tg_value *value),
                  void *state)
{
    if (arg.kind == TG_ARG_VALUE) {
        arg.value = map(state, arg.value);
    } else if (arg.kind == TG_ARG_LIST) {
        arg.items = TG_COPY(graph->arena, tg_arg, arg.items, arg.count);
        for (size_t i = 0; i < arg.count; i++)
            arg.items[i] = tg_arg_map(graph, arg.items[i], map, state);
    }
    return arg;
}

static bool same_double(double a, double b)
{
    return a == b && !signbit(a) == !signbit(b);
}

bool tg_arg_same_plain(const tg_arg *a, const tg_arg *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case TG_ARG_COMPLEX:
        return same_double(a->real, b->real) && same_double(a->imaginary, b->imaginary);
    case TG_ARG_STRING:
        return tg_equal(a->string, b->string);
    case TG_ARG_DTYPE:
        return a->dtype == b->dtype;
    default:
        return a->kind == TG_ARG_NONE;
    }
}

uint64_t tg_arg_hash_plain(uint64_t hash, const tg_arg *arg)
{
    switch (arg->kind) {
    case TG_ARG_COMPLEX:
        return tg_hash_bytes(hash, (double[]){arg->real, arg->imaginary}, 2 * sizeof(double));
    case TG_ARG_STRING:
        return tg_hash_text(hash, arg->string);
    case TG_ARG_DTYPE:
        return tg_hash_mix(hash, arg->dtype);
    default:
        return hash;
    }
}

void tg_arg_visit(const tg_arg *arg, const tg_visitor *visitor)
{
    if (arg->kind == TG_ARG_VALUE && visitor->value) {
        visitor->value(visitor->state, arg->value);
    } else if (arg->kind == TG_ARG_NUMBER && visitor->number && !tg_sym_is_constant(arg->number)) {
        visitor->number(visitor->state, arg->number);
    } else if (arg->kind == TG_ARG_LIST) {
        for (size_t i = 0; i < arg->count; i++)
            tg_arg_visit(&arg->items[i], visitor);
    } else if (arg->kind == TG_ARG_REGION) {
        for (size_t i = 0; i < arg->region->nodes.count; i++)
            tg_node_visit(arg->region->nodes.items[i], visitor);
        for (size_t i = 0; i < arg->region->outputs.count; i++)
            tg_arg_visit(&arg->region->outputs.items[i].arg, visitor);
    }
}

void tg_node_visit(const tg_node *node, const tg_visitor *visitor)
{
    for (size_t i = 0; i < node->arg_count; i++)
        tg_arg_visit(&node->args[i], visitor);
}

static void list_nested(const tg_arg *args, size_t count, tg_arena *arena, tg_node_list *list);

static void list_nodes(const tg_region *region, tg_arena *arena, tg_node_list *list)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        tg_node *node = region->nodes.items[i];
        TG_PUSH(arena, list, node);
        list_nested(node->args, node->arg_count, arena, list);
    }
}

static void list_nested(const tg_arg *args, size_t count, tg_arena *arena, tg_node_list *list)
{
    for (size_t i = 0; i < count; i++) {
        if (args[i].kind == TG_ARG_REGION)
            list_nodes(args[i].region, arena, list);
        else if (args[i].kind == TG_ARG_LIST)
            list_nested(args[i].items, args[i].count, arena, list);
    }
}

tg_node_list tg_region_flatten(const tg_region *region, tg_arena *arena)
{
    tg_node_list list = {0};
    list_nodes(region, arena, &list);
    return list;
}
