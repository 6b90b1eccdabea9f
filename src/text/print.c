/* The statements of the text form. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/output.h"
#include "ir/control.h"
#include "ir/element.h"
#include "text/printer.h"
#include "text/text.h"

/* A constant with more elements than this is written as a weight is: its type alone. */
enum { MAX_SHOWN_ELEMENTS = 256 };

static void print_region(tg_printer *self, const tg_region *region, int depth);
static void print_body(tg_printer *self, const tg_region *body, int depth);

static void put(tg_printer *self, const char *text)
{
    tg_buffer_puts(&self->line, text);
}

static void start_line(tg_printer *self, int depth)
{
    for (int i = 0; i < depth; i++)
        put(self, "    ");
}

static void end_line(tg_printer *self, int depth)
{
    put(self, "\n");
    if (depth == 0) {
        tg_buffer_add(self->out, self->line.data, self->line.size);
        self->line.size = 0;
    }
}

static void print_type(tg_printer *self, const tg_type *type)
{
    if (type->kind == TG_TYPE_NONE) {
        put(self, "none");
    } else if (type->kind == TG_TYPE_OTHER) {
        tg_print_string(&self->line, type->text ? type->text : "?");
    } else if (type->kind == TG_TYPE_NUMBER) {
        put(self, tg_word_for(tg_kind_words, type->number->kind));
        put(self, "(");
        tg_print_sym(self, type->number);
        put(self, ")");
    } else {
        put(self, tg_dtype_about(type->dtype)->name);
        put(self, type->rank < 0 ? "[*" : "[");
        for (int axis = 0; axis < type->rank; axis++) {
            put(self, axis > 0 ? ", " : "");
            if (type->sizes[axis])
                tg_print_sym(self, type->sizes[axis]);
            else
                put(self, "?");
        }
        put(self, "]");
    }
}

/* The shortest decimal that gives `number` when it is stored as `dtype`: 0.1, not 0.10000000149. */
static double shortest_for(tg_dtype dtype, double number)
{
    for (int digits = 1; digits <= 9 && isfinite(number); digits++) {
        char text[32], element[sizeof(double)];
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        tg_number guess = {.kind = TG_NUMBER_FLOAT, .f = strtod(text, NULL)};
        tg_element_write(dtype, element, 0, guess);
        if (tg_element_read(dtype, element, 0).f == number)
            return guess.f;
    }
    return number;
}

static void print_element(tg_printer *self, const tg_value *value, size_t index)
{
    tg_number number = tg_element_read(value->type.dtype, value->data, index);
    if (number.kind == TG_NUMBER_FLOAT)
        number.f = shortest_for(value->type.dtype, number.f);
    tg_print_sym(self, tg_sym_constant(self->ctx, number));
}

static void print_data(tg_printer *self, const tg_value *value)
{
    const tg_type *type = &value->type;
    int64_t count = tg_type_is_static(type) ? tg_type_numel_hint(type) : -1;
    size_t bits = (size_t)tg_dtype_about(type->dtype)->bits;
    if (value->origin != TG_ORIGIN_CONSTANT || !value->data || type->kind != TG_TYPE_TENSOR ||
        count < 0 || count > MAX_SHOWN_ELEMENTS || bits == 0 ||
        value->data_size != ((size_t)count * bits + 7) / 8)
        return;
    if (!tg_element_is_plain(type->dtype)) {
        put(self, " = bytes \"");
        for (size_t i = 0; i < value->data_size; i++)
            tg_buffer_printf(&self->line, "%02x", ((const unsigned char *)value->data)[i]);
        put(self, "\"");
        return;
    }
    put(self, type->rank > 0 ? " = [" : " = ");
    for (size_t i = 0; i < (size_t)count; i++) {
        put(self, i > 0 ? ", " : "");
        print_element(self, value, i);
    }
    put(self, type->rank > 0 ? "]" : "");
}

static void print_definition(tg_printer *self, const tg_value *value)
{
    if (value->origin != TG_ORIGIN_RESULT)
        tg_buffer_printf(&self->line, "%s ", tg_word_for(tg_origin_words, value->origin));
    tg_print_value(self, value);
    put(self, ": ");
    print_type(self, &value->type);
    if (value->view_of) {
        put(self, " view ");
        tg_print_value(self, value->view_of);
    }
    put(self, value->is_frozen ? " frozen" : "");
    if (value->overlap_group != 0)
        tg_buffer_printf(&self->line, " overlap %" PRIu32, value->overlap_group);
    if (value->statistics)
        tg_print_statistics(&self->line, "measured", value->statistics);
    if (value->placement) {
        put(self, " placed ");
        tg_print_string(&self->line, value->placement);
    }
    print_data(self, value);
}

static void print_arg(tg_printer *self, const tg_arg *arg, int depth)
{
    switch (arg->kind) {
    case TG_ARG_NONE:
        put(self, "None");
        break;
    case TG_ARG_VALUE:
        /* A foreign node's tensor attribute is defined where it stands. */
        if (arg->value->origin > TG_ORIGIN_INPUT && !tg_has_label(self, arg->value))
            print_definition(self, arg->value);
        else
            tg_print_value(self, arg->value);
        break;
    case TG_ARG_NUMBER:
        tg_print_sym(self, arg->number);
        break;
    case TG_ARG_COMPLEX:
        put(self, "complex(");
        tg_buffer_double(&self->line, arg->real);
        put(self, ", ");
        tg_buffer_double(&self->line, arg->imaginary);
        put(self, ")");
        break;
    case TG_ARG_STRING:
        tg_print_string(&self->line, arg->string);
        break;
    case TG_ARG_DTYPE:
        put(self, tg_dtype_about(arg->dtype)->name);
        break;
    case TG_ARG_LIST:
        put(self, "[");
        for (size_t i = 0; i < arg->count; i++) {
            put(self, i > 0 ? ", " : "");
            print_arg(self, &arg->items[i], depth);
        }
        put(self, "]");
        break;
    case TG_ARG_REGION:
        put(self, "{\n");
        print_region(self, arg->region, depth + 1);
        start_line(self, depth);
        put(self, "}");
        break;
    case TG_ARG_OBJECT:
        put(self, "object");
        break;
    }
}

static bool equals_default(const tg_arg *arg, const tg_arg *usual)
{
    if (arg->kind != usual->kind)
        return false;
    switch (arg->kind) {
    case TG_ARG_NUMBER:
        return arg->number == usual->number;
    case TG_ARG_STRING:
        return tg_equal(arg->string, usual->string);
    case TG_ARG_DTYPE:
        return arg->dtype == usual->dtype;
    case TG_ARG_LIST:
        for (size_t i = 0; i < arg->count && i < usual->count; i++)
            if (!equals_default(&arg->items[i], &usual->items[i]))
                return false;
        return arg->count == usual->count;
    default:
        return arg->kind == TG_ARG_NONE;
    }
}

static bool has_default_value(tg_printer *self, const tg_node *node, size_t index)
{
    const tg_param *param = &node->op->params[index];
    if (!param->default_text)
        return false;
    /* PyTorch passes this to nearly every factory, where it means the same as None. */
    if (tg_equal(param->name, "pin_memory") && node->args[index].kind == TG_ARG_NUMBER)
        return tg_sym_is(node->args[index].number, false);
    const tg_arg *usual = tg_map_get(&self->defaults, param);
    if (!usual) {
        tg_arg made = tg_arg_default(self->spare, node->op, param);
        usual = TG_COPY(self->arena, tg_arg, &made, 1);
        tg_map_put(self->arena, &self->defaults, param, usual);
    }
    return equals_default(&node->args[index], usual);
}

/* The leading arguments that have no default go without names, as must any that has none. A bare
 * `True` says nothing, so names also start at the first bool. */
static size_t count_positional(const tg_op *op)
{
    size_t count = 0;
    while (count < op->param_count && !op->params[count].default_text &&
           !op->params[count].is_keyword_only && op->params[count].type != TG_PARAM_BOOL)
        count++;
    for (size_t i = count; i < op->param_count; i++)
        if (tg_op_param(op, op->params[i].name) != (int)i)
            count = i + 1;
    return count;
}

static void print_call(tg_printer *self, const tg_node *node, int depth)
{
    size_t positional = count_positional(node->op);
    const char *separator = "";
    tg_print_op(self, node->op);
    put(self, "(");
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (i >= positional && node->op->schema && has_default_value(self, node, i))
            continue;
        put(self, separator);
        separator = ", ";
        if (i >= positional && arg->name) {
            tg_print_name(&self->line, arg->name);
            put(self, "=");
        }
        print_arg(self, arg, depth);
    }
    put(self, ")");
}

static void print_if(tg_printer *self, const tg_node *node, int depth)
{
    const tg_region *otherwise = node->args[TG_IF_OTHERWISE].region;
    put(self, "if ");
    print_arg(self, &node->args[TG_IF_CONDITION], depth);
    put(self, " ");
    print_arg(self, &node->args[TG_IF_THEN], depth);
    if (otherwise->nodes.count == 0 && otherwise->outputs.count == 0)
        return;
    put(self, " else ");
    print_arg(self, &node->args[TG_IF_OTHERWISE], depth);
}

static void print_loop(tg_printer *self, const tg_node *node, int depth)
{
    const tg_arg *args = node->args;
    put(self, "loop");
    if (args[TG_LOOP_COUNT].kind != TG_ARG_NONE) {
        put(self, " for ");
        print_arg(self, &args[TG_LOOP_COUNT], depth);
    }
    if (!tg_sym_is(args[TG_LOOP_CONDITION].number, true)) {
        put(self, " while ");
        print_arg(self, &args[TG_LOOP_CONDITION], depth);
    }
    if (args[TG_LOOP_INITIAL].count > 0) {
        put(self, " from ");
        print_arg(self, &args[TG_LOOP_INITIAL], depth);
    }
    put(self, " {\n");
    print_body(self, args[TG_LOOP_BODY].region, depth + 1);
    start_line(self, depth);
    put(self, "}");
}

static void print_node(tg_printer *self, const tg_node *node, int depth)
{
    start_line(self, depth);
    for (size_t i = 0; i < node->result_count; i++) {
        print_definition(self, node->results[i]);
        put(self, i + 1 < node->result_count ? ", " : " = ");
    }
    if (tg_node_condition(node)) {
        put(self, "guard ");
        tg_print_sym(self, tg_node_condition(node));
    } else if (tg_node_is_if(node)) {
        print_if(self, node, depth);
    } else if (tg_node_is_loop(node)) {
        print_loop(self, node, depth);
    } else {
        print_call(self, node, depth);
    }
    if (node->name) {
        put(self, " named ");
        tg_print_string(&self->line, node->name);
    }
    tg_print_flags(&self->line, " ", tg_node_flag_words, node->flags);
    if (node->nanoseconds != 0)
        tg_buffer_printf(&self->line, " took %" PRId64, node->nanoseconds);
    for (size_t i = 0; i < node->written.count; i++)
        tg_print_statistics(&self->line, "wrote", node->written.items[i]);
    tg_print_site(self, node->site);
    end_line(self, depth);
}

static void print_output(tg_printer *self, const tg_output *output, int depth)
{
    start_line(self, depth);
    tg_buffer_printf(&self->line, "%s ", tg_word_for(tg_role_words, output->role));
    if (output->name) {
        tg_print_name(&self->line, output->name);
        put(self, " = ");
    }
    print_arg(self, &output->arg, depth);
    if (output->target) {
        put(self, " for ");
        tg_print_value(self, output->target);
    }
    end_line(self, depth);
}

static void print_sources(tg_printer *self, tg_value *const *values, size_t count, int depth)
{
    for (size_t i = 0; i < count; i++) {
        start_line(self, depth);
        print_definition(self, values[i]);
        end_line(self, depth);
    }
}

static void print_nodes_and_outputs(tg_printer *self, const tg_region *region, int depth)
{
    for (size_t i = 0; i < region->nodes.count; i++)
        print_node(self, region->nodes.items[i], depth);
    for (size_t i = 0; i < region->outputs.count; i++)
        print_output(self, &region->outputs.items[i], depth);
}

static void print_region(tg_printer *self, const tg_region *region, int depth)
{
    print_sources(self, region->inputs.items, region->inputs.count, depth);
    print_nodes_and_outputs(self, region, depth);
}

static void print_body(tg_printer *self, const tg_region *body, int depth)
{
    tg_region statements = {.inputs = body->inputs, .nodes = body->nodes};
    print_region(self, &statements, depth);
    start_line(self, depth);
    put(self, "continue if ");
    print_arg(self, &body->outputs.items[0].arg, depth);
    end_line(self, depth);
    for (size_t i = TG_FIRST_CARRIED; i < body->outputs.count; i++)
        print_output(self, &body->outputs.items[i], depth);
}

static void print_finding(tg_printer *self, const tg_finding *finding)
{
    const char *const texts[] = {finding->kind, finding->subject, finding->message};
    put(self, tg_word_for(tg_severity_words, finding->severity));
    for (size_t i = 0; i < TG_COUNT(texts); i++) {
        put(self, " ");
        tg_print_string(&self->line, texts[i] ? texts[i] : "");
    }
    tg_print_site(self, finding->site);
    end_line(self, 0);
}

/* Whether it has what version 1 could not say of calls and parameters. */
static bool describes_calls(const tg_graph *graph)
{
    for (size_t i = 0; i < graph->weights.count; i++)
        if (graph->weights.items[i]->is_frozen)
            return true;
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        for (const tg_scope *at = graph->body.nodes.items[i]->site.scope; at; at = at->parent)
            if (at->returned || at->nanoseconds > 0)
                return true;
    return graph->empty_calls.count > 0 || graph->nanoseconds > 0;
}

static bool has_placement(tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i]->placement)
            return true;
    return false;
}

/* The earliest that can hold the graph. */
static int version_for(const tg_graph *graph)
{
    bool needs_newest = graph->is_measured || describes_calls(graph);
    tg_node_list nodes = tg_region_flatten(&graph->body, tg_scratch(graph->ctx));
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        needs_newest |=
            tg_node_is_control(node) || has_placement(node->results, node->result_count);
    }
    needs_newest |= has_placement(graph->weights.items, graph->weights.count) ||
                    has_placement(graph->body.inputs.items, graph->body.inputs.count);
    return needs_newest ? TG_TEXT_VERSION : 1;
}

static void print_header(tg_buffer *out, const tg_graph *graph)
{
    tg_buffer_printf(out, "truegraph %d\n", version_for(graph));
    if (*graph->name) {
        tg_buffer_puts(out, "graph ");
        tg_print_name(out, graph->name);
        tg_buffer_putc(out, '\n');
    }
    tg_buffer_puts(out, graph->is_profiled ? "profiled\n" : "");
    if (graph->nanoseconds > 0)
        tg_buffer_printf(out, "took %" PRId64 "\n", graph->nanoseconds);
    for (size_t i = 0; i < graph->properties.count; i++) {
        tg_buffer_puts(out, "property ");
        tg_print_name(out, graph->properties.items[i].key);
        tg_buffer_puts(out, " = ");
        tg_print_string(out, graph->properties.items[i].value);
        tg_buffer_putc(out, '\n');
    }
}

typedef struct request {
    tg_buffer *out;
    const tg_graph *graph;
} request;

static void print_graph(tg_context *ctx, void *state)
{
    const request *asked = state;
    const tg_graph *graph = asked->graph;
    tg_printer self = {.ctx = ctx, .arena = tg_scratch(ctx), .out = asked->out, .graph = graph};
    self.line.arena = self.arena;
    self.spare = tg_graph_temporary(tg_graph_new(ctx, NULL));

    print_header(self.out, graph);
    print_sources(&self, graph->body.inputs.items, graph->body.inputs.count, 0);
    print_sources(&self, graph->weights.items, graph->weights.count, 0);
    print_nodes_and_outputs(&self, &graph->body, 0);
    tg_declare_empty_calls(&self, UINT32_MAX);
    for (size_t i = 0; i < graph->findings.count; i++)
        print_finding(&self, &graph->findings.items[i]);
}

void tg_text_print(tg_buffer *out, const tg_graph *graph)
{
    if (tg_try(graph->ctx, print_graph, &(request){out, graph}) != TG_OK)
        tg_fail_again(graph->ctx);
}

void tg_text_save(const tg_graph *graph, const char *path)
{
    tg_buffer text = {.arena = tg_scratch(graph->ctx)};
    tg_text_print(&text, graph);
    tg_write_file(graph->ctx, path, text.data, text.size);
}
