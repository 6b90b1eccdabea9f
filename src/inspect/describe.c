#include "inspect/describe.h"

#include <inttypes.h>

#include "ir/element.h"
#include "reading/literals.h"
#include "view/settings.h"

enum { LISTED_ITEMS = 16 };

static void put_arg(tg_buffer *out, const tg_arg *arg);

typedef TG_VEC(tg_value *) value_list;

static void number_values(tg_graph *graph, tg_arena *arena, value_list *named)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->weights.count; i++)
        count += !graph->weights.items[i]->name;
    tg_node_list nodes = tg_region_flatten(&graph->body, arena);
    for (size_t i = 0; i < nodes.count; i++) {
        for (size_t k = 0; k < nodes.items[i]->result_count; k++) {
            tg_value *result = nodes.items[i]->results[k];
            if (result->name)
                continue;
            TG_PUSH(arena, named, result);
            result->name = tg_intern(tg_arena_context(arena), tg_format(arena, "%%%zu", count++));
        }
    }
}

void tg_number_values(tg_graph *graph, tg_arena *arena)
{
    number_values(graph, arena, &(value_list){0});
}

static void forget_names(void *list)
{
    const value_list *named = list;
    for (size_t i = 0; i < named->count; i++)
        named->items[i]->name = NULL;
}

void tg_number_values_for_now(tg_graph *graph, tg_arena *arena)
{
    value_list *named = TG_NEW(arena, value_list);
    tg_defer(tg_arena_context(arena), forget_names, named);
    number_values(graph, arena, named);
}

const char *tg_value_label(tg_arena *arena, const tg_value *value)
{
    return value->name && *value->name ? value->name : tg_format(arena, "%%%" PRIu32, value->id);
}

static void put_elements(tg_buffer *out, const tg_value *constant)
{
    int64_t count = tg_type_numel_hint(&constant->type);
    tg_buffer_putc(out, '{');
    for (int64_t i = 0; i < count && i < LISTED_ITEMS; i++) {
        tg_number number = tg_element_read(constant->type.dtype, constant->data, (size_t)i);
        tg_buffer_puts(out, i > 0 ? ", " : "");
        if (number.kind == TG_NUMBER_FLOAT)
            tg_buffer_printf(out, "%.7g", number.f);
        else
            tg_buffer_printf(out, "%" PRId64, number.i);
    }
    tg_buffer_puts(out, count > LISTED_ITEMS ? ", ...}" : "}");
}

static void put_value(tg_buffer *out, const tg_value *value)
{
    if (!tg_value_is_weight(value)) {
        tg_buffer_puts(out, tg_value_label(out->arena, value));
        return;
    }
    bool shows_elements = tg_is_small_constant(value) && tg_element_is_plain(value->type.dtype);
    if (value->name && !shows_elements)
        tg_buffer_printf(out, "%s: ", value->name);
    tg_type_print(out, &value->type);
    if (shows_elements)
        put_elements(out, value);
}

static void put_list(tg_buffer *out, const tg_arg *list)
{
    tg_buffer_putc(out, '[');
    for (size_t i = 0; i < list->count; i++) {
        tg_buffer_puts(out, i > 0 ? ", " : "");
        /* Operands are never cut off, since they are the graph's edges. */
        if (i >= LISTED_ITEMS && list->items[i].kind != TG_ARG_VALUE) {
            tg_buffer_puts(out, "...");
            break;
        }
        put_arg(out, &list->items[i]);
    }
    tg_buffer_putc(out, ']');
}

static void put_arg(tg_buffer *out, const tg_arg *arg)
{
    arg = tg_arg_source(arg);
    if (arg->kind == TG_ARG_VALUE)
        put_value(out, arg->value);
    else if (arg->kind == TG_ARG_LIST)
        put_list(out, arg);
    else if (arg->kind == TG_ARG_REGION)
        tg_buffer_printf(out, "<graph of %zu>", arg->region->nodes.count);
    else
        tg_print_setting(out, arg);
}

const char *tg_describe_arg(tg_arena *arena, const tg_arg *arg)
{
    tg_buffer out = {.arena = arena};
    put_arg(&out, arg);
    return tg_buffer_text(&out);
}

/* ONNX gives an element type as a number. */
static bool names_dtype(const tg_node *node, const tg_arg *arg)
{
    return arg->kind == TG_ARG_NUMBER && arg->number->kind == TG_NUMBER_INT &&
           tg_equal(node->op->space, "onnx") &&
           (tg_equal(arg->name, "to") || tg_equal(arg->name, "dtype")) &&
           tg_dtype_from_onnx(arg->number->hint.i) != TG_DTYPE_UNKNOWN;
}

const char *tg_describe_node(tg_arena *arena, const tg_node *node)
{
    tg_buffer out = {.arena = arena};
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        tg_buffer_puts(&out,
                       result->type.kind == TG_TYPE_NONE ? "_" : tg_value_label(arena, result));
        tg_buffer_puts(&out, i + 1 < node->result_count ? ", " : " = ");
    }
    tg_buffer_printf(&out, "%s(", node->op->name);
    const char *separator = "";
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        const tg_param *param = node->op->schema ? &node->op->params[i] : NULL;
        bool is_named = param ? param->default_text || param->is_keyword_only : arg->name != NULL;
        if (is_named && arg->kind == TG_ARG_NONE)
            continue;
        tg_buffer_printf(&out, "%s%s%s", separator, is_named ? arg->name : "", is_named ? "=" : "");
        put_arg(&out,
                names_dtype(node, arg)
                    ? &(tg_arg){TG_ARG_DTYPE, .dtype = tg_dtype_from_onnx(arg->number->hint.i)}
                    : arg);
        separator = ", ";
    }
    tg_buffer_putc(&out, ')');
    return tg_buffer_text(&out);
}

const char *tg_describe_part(tg_arena *arena, tg_graph_part part)
{
    if (part.node)
        return tg_describe_node(arena, part.node);
    if (part.input)
        return tg_format(arena, "input %s: %s", tg_value_label(arena, part.input),
                         tg_type_text(arena, &part.input->type));
    if (part.output)
        return tg_format(arena, "output %s = %s", part.output->name ? part.output->name : "",
                         tg_describe_arg(arena, &part.output->arg));
    return NULL;
}

const char *tg_output_type_text(tg_arena *arena, const tg_output *output)
{
    const tg_arg *arg = &output->arg;
    tg_type type = arg->kind == TG_ARG_VALUE ? arg->value->type : tg_number_type(arg->number);
    return tg_type_text(arena, &type);
}
