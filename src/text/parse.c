/* The statements of the text form. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "ir/control.h"
#include "ir/verify.h"
#include "ops/table.h"
#include "text/parser.h"
#include "text/text.h"

typedef TG_VEC(tg_arg) arg_list;
typedef TG_VEC(const char *) place_list;

typedef struct result {
    tg_value *value;
    tg_label label;
} result;

static void parse_statements(tg_parser *self, tg_region *region);

static tg_label scan_named_label(tg_parser *self)
{
    if (tg_peek(self) != '"' && !tg_peek_word(self))
        tg_expected(self, "a name, in quotes if it begins with a digit");
    return tg_scan_label(self);
}

static const tg_scope *parse_scope_use(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_expect(self, "@");
    return tg_resolve_label(self, &self->scopes, scan_named_label(self), start);
}

static tg_site parse_site(tg_parser *self)
{
    tg_site site = {0};
    if (tg_take_word(self, "in"))
        site.scope = parse_scope_use(self);
    if (tg_take_word(self, "at")) {
        tg_label label = scan_named_label(self);
        const tg_map_entry *file = tg_map_find(&self->files, label.name, label.number);
        site.location.file = file ? file->constant : label.name;
        tg_expect(self, ":");
        site.location.line = (int)tg_scan_integer(self, INT_MIN, INT_MAX);
    }
    return site;
}

/* Arguments. */

static tg_arg parse_arg(tg_parser *self);

static tg_arg parse_list(tg_parser *self)
{
    arg_list items = {0};
    for (size_t i = 0; tg_has_item(self, "]", i); i++) {
        tg_arg item = parse_arg(self);
        TG_PUSH(self->graph->arena, &items, item);
    }
    return (tg_arg){TG_ARG_LIST, .items = items.items, .count = items.count};
}

static tg_arg parse_region(tg_parser *self)
{
    tg_region *region = TG_NEW(self->graph->arena, tg_region);
    parse_statements(self, region);
    tg_expect(self, "}");
    return (tg_arg){TG_ARG_REGION, .region = region};
}

static tg_arg parse_complex(tg_parser *self)
{
    tg_arg arg = {TG_ARG_COMPLEX};
    tg_expect(self, "(");
    arg.real = tg_number_as_double(tg_scan_number(self));
    tg_expect(self, ",");
    arg.imaginary = tg_number_as_double(tg_scan_number(self));
    tg_expect(self, ")");
    return arg;
}

static tg_arg parse_arg(tg_parser *self)
{
    char first = tg_peek(self);
    if (first == '[' || first == '{') {
        tg_check_limit(self, (size_t)++self->nesting, 2 * (size_t)TG_MAX_NESTING,
                       "levels of nested lists and regions");
        self->at++;
        tg_arg nested = first == '[' ? parse_list(self) : parse_region(self);
        self->nesting--;
        return nested;
    }
    if (first == '%')
        return tg_arg_value(tg_parse_use(self));
    if (first == '"')
        return tg_arg_string(self->ctx, tg_scan_string(self));
    if (tg_take(self, "?"))
        return tg_arg_dtype(TG_DTYPE_UNKNOWN);
    const char *word = tg_peek_word(self);
    unsigned origin;
    if (!word)
        return tg_arg_number(tg_parse_sym(self));
    if (tg_take_word(self, "None"))
        return tg_arg_none();
    if (tg_take_word(self, "object"))
        return (tg_arg){TG_ARG_OBJECT};
    if (tg_take_word(self, "complex"))
        return parse_complex(self);
    if (tg_take_one_of(self, tg_origin_words, &origin))
        return tg_arg_value(tg_parse_source(self, (tg_origin)origin));
    if (tg_dtype_named(word) != TG_DTYPE_UNKNOWN)
        return tg_arg_dtype(tg_dtype_named(tg_scan_name(self)));
    return tg_arg_number(tg_parse_sym(self));
}

/* Nodes. */

static tg_node *parse_foreign_call(tg_parser *self, const tg_op *op)
{
    arg_list args = {0};
    for (size_t i = 0; tg_has_item(self, ")", i); i++) {
        const char *name = tg_take_key(self);
        tg_arg arg = parse_arg(self);
        arg.name = name;
        TG_PUSH(self->arena, &args, arg);
    }
    return tg_node_new(self->graph, op, args.items, args.count, (tg_site){0});
}

static tg_node *parse_schema_call(tg_parser *self, const tg_op *op)
{
    tg_arg *args = TG_ARRAY(self->arena, tg_arg, op->param_count);
    for (size_t i = 0; tg_has_item(self, ")", i); i++) {
        const char *start = tg_position(self), *name = tg_take_key(self), *value = self->at;
        self->at = start; /* where a failure is shown */
        size_t place = tg_arg_place(self->ctx, op, args, i, name);
        self->at = value;
        args[place] = parse_arg(self);
        args[place].name = op->params[place].name;
    }
    return tg_node_from_named(self->graph, op, args, (tg_site){0});
}

/* A keyword is not one where it is the name of an operator, as in `replace(`. */
static bool is_at_operator(tg_parser *self)
{
    const char *word = tg_peek_word(self);
    const char *next = word ? self->at + strlen(word) : self->end;
    return next < self->end && (*next == '(' || *next == ':');
}

static const tg_op *parse_op(tg_parser *self)
{
    bool is_wrapped = !is_at_operator(self) && tg_take_word(self, "functional");
    const char *start = tg_position(self), *name = tg_scan_name(self);
    if (!is_wrapped && tg_take(self, "::"))
        return tg_op_foreign(self->ctx, name, tg_scan_name(self));
    const tg_map_entry *known = tg_map_find(&self->ops, name, is_wrapped);
    if (known)
        return known->constant;

    bool is_called = tg_peek(self) == '(';
    const char *end = self->at;
    self->at = start;
    if (!is_called)
        tg_expected(self, "a statement, or an operator and its arguments");
    const tg_op *op = tg_op_abbreviated(self->ctx, name);
    if (is_wrapped)
        op = tg_op_on_copies(self->ctx, op);
    tg_map_insert(self->arena, &self->ops, name, is_wrapped)->constant = op;
    self->at = end;
    return op;
}

static tg_arg parse_braces(tg_parser *self)
{
    if (tg_peek(self) != '{')
        tg_expected(self, "`{`");
    return parse_arg(self);
}

static tg_node *parse_if(tg_parser *self)
{
    tg_arg args[TG_IF_OTHERWISE + 1];
    args[TG_IF_CONDITION] = tg_arg_number(tg_parse_sym(self));
    args[TG_IF_THEN] = parse_braces(self);
    args[TG_IF_OTHERWISE] =
        tg_take_word(self, "else")
            ? parse_braces(self)
            : (tg_arg){TG_ARG_REGION, .region = TG_NEW(self->graph->arena, tg_region)};
    const tg_op *op = tg_op_named(self->ctx, "truegraph.if.default");
    return tg_node_new(self->graph, op, args, TG_COUNT(args), (tg_site){0});
}

static tg_node *parse_loop(tg_parser *self)
{
    tg_arg args[TG_LOOP_BODY + 1];
    args[TG_LOOP_COUNT] = tg_take_word(self, "for") ? parse_arg(self) : tg_arg_none();
    args[TG_LOOP_CONDITION] =
        tg_take_word(self, "while") ? parse_arg(self) : tg_arg_number(tg_sym_bool(self->ctx, true));
    args[TG_LOOP_INITIAL] =
        tg_take_word(self, "from") ? parse_arg(self) : tg_arg_list(self->graph, 0);
    args[TG_LOOP_BODY] = parse_braces(self);
    const tg_op *op = tg_op_named(self->ctx, "truegraph.loop.default");
    return tg_node_new(self->graph, op, args, TG_COUNT(args), (tg_site){0});
}

static tg_node *parse_call(tg_parser *self)
{
    tg_check_limit(self, self->graph->node_count + 1, TG_MAX_NODES, "nodes");
    const char *start = tg_position(self);
    if (tg_take_word(self, "guard") && tg_peek(self) != ':') {
        tg_arg condition = tg_arg_number(tg_parse_sym(self));
        const tg_op *op = tg_op_named(self->ctx, "truegraph.guard.default");
        return tg_node_new(self->graph, op, &condition, 1, (tg_site){0});
    }
    self->at = start;
    if (!is_at_operator(self) && tg_take_word(self, "if"))
        return parse_if(self);
    if (!is_at_operator(self) && tg_take_word(self, "loop"))
        return parse_loop(self);
    const tg_op *op = parse_op(self);
    tg_expect(self, "(");
    return op->schema ? parse_schema_call(self, op) : parse_foreign_call(self, op);
}

static void parse_annotations(tg_parser *self, tg_node *node)
{
    for (unsigned flag;;) {
        if (tg_take_one_of(self, tg_node_flag_words, &flag))
            node->flags |= flag;
        else if (tg_take_word(self, "named"))
            node->name = tg_scan_name(self);
        else if (tg_take_word(self, "took"))
            node->nanoseconds = tg_scan_integer(self, 0, INT64_MAX);
        else if (tg_take_word(self, "wrote"))
            TG_PUSH(self->graph->arena, &node->written, tg_parse_statistics(self));
        else
            break;
    }
    node->site = parse_site(self);
}

static void parse_node(tg_parser *self, tg_region *region)
{
    const char *start = tg_position(self);
    TG_VEC(result) results = {0};
    for (size_t i = 0; *start == '%' && tg_has_item(self, "=", i); i++) {
        result next;
        next.value = tg_parse_definition(self, TG_ORIGIN_RESULT, &next.label);
        TG_PUSH(self->arena, &results, next);
    }
    tg_node *node = parse_call(self);
    parse_annotations(self, node);

    /* With the room that tg_node_add_result counts on. */
    node->results = TG_ARRAY(self->graph->arena, tg_value *, 2 * results.count);
    for (size_t i = 0; i < results.count; i++) {
        tg_value *value = results.items[i].value;
        value->node = node;
        node->results[node->result_count++] = value;
        tg_define_label(self, &self->values, results.items[i].label,
                        tg_map_get(&self->places, value), value);
    }
    tg_map_put(self->arena, &self->places, node, start);
    tg_region_append(self->graph, region, node);
}

/* Declarations. */

static void parse_module(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_expect(self, "@");
    tg_label label = scan_named_label(self);
    const char *class_name = tg_take(self, ":") ? tg_scan_name(self) : NULL;
    const tg_scope *parent = tg_take_word(self, "in") ? parse_scope_use(self) : NULL;
    const char *name =
        tg_take_word(self, "named") ? tg_scan_name(self) : tg_usual_scope_name(parent, label.name);
    tg_scope *scope = tg_scope_new(self->ctx, parent, name, label.name, class_name);
    if (tg_take_word(self, "returns"))
        scope->returned = tg_scan_name(self);
    if (tg_take_word(self, "took"))
        scope->nanoseconds = tg_scan_integer(self, 0, INT64_MAX);
    if (tg_take_word(self, "empty"))
        TG_PUSH(self->graph->arena, &self->graph->empty_calls, scope);
    tg_check_limit(self, (size_t)scope->depth, TG_MAX_SCOPE_DEPTH, "levels of nested modules");
    tg_define_label(self, &self->scopes, label, start, scope);
}

static void parse_file(tg_parser *self)
{
    const char *start = tg_position(self);
    tg_label label = scan_named_label(self);
    tg_expect(self, "=");
    tg_define_label(self, &self->files, label, start, tg_scan_name(self));
}

static void parse_operator(tg_parser *self)
{
    const char *start = tg_position(self), *schema = tg_scan_name(self), *end = self->at;
    self->at = start;
    tg_op *op = tg_op_declare(self->ctx, schema);
    if (!tg_equal(op->schema, schema))
        tg_fail(self->ctx, TG_INVALID, "%s already has another schema: %s", op->name,
                tg_printable(self->arena, op->schema));
    self->at = end;
    for (unsigned flag; tg_take_one_of(self, tg_op_flag_words, &flag);)
        op->flags |= flag;
}

static void parse_property(tg_parser *self)
{
    tg_property property = {.key = tg_scan_name(self)};
    tg_expect(self, "=");
    property.value = tg_scan_string(self);
    TG_PUSH(self->graph->arena, &self->graph->properties, property);
}

static void parse_graph_name(tg_parser *self)
{
    self->graph->name = tg_scan_name(self);
}

static void parse_profiled(tg_parser *self)
{
    self->graph->is_profiled = true;
}

static void parse_duration(tg_parser *self)
{
    self->graph->nanoseconds = tg_scan_integer(self, 0, INT64_MAX);
}

static void parse_finding(tg_parser *self, tg_severity severity)
{
    tg_finding finding = {.severity = severity, .kind = tg_scan_name(self)};
    finding.subject = tg_scan_string(self);
    finding.message = tg_scan_string(self);
    finding.site = parse_site(self);
    tg_graph_add_finding(self->graph, finding);
}

static bool parse_declaration(tg_parser *self)
{
    static const struct {
        const char *keyword;
        void (*parse)(tg_parser *self);
    } declarations[] = {{"symbol", tg_parse_symbol_declaration},
                        {"let", tg_parse_let},
                        {"module", parse_module},
                        {"file", parse_file},
                        {"operator", parse_operator},
                        {"property", parse_property},
                        {"graph", parse_graph_name},
                        {"profiled", parse_profiled},
                        {"took", parse_duration}};
    for (size_t i = 0; i < TG_COUNT(declarations); i++) {
        if (tg_take_word(self, declarations[i].keyword)) {
            declarations[i].parse(self);
            return true;
        }
    }
    unsigned severity;
    if (!tg_take_one_of(self, tg_severity_words, &severity))
        return false;
    parse_finding(self, (tg_severity)severity);
    return true;
}

static void parse_output(tg_parser *self, tg_region *region, tg_role role)
{
    tg_output output = {.role = role, .name = tg_take_key(self)};
    output.arg = parse_arg(self);
    if (tg_take_word(self, "for"))
        output.target = tg_parse_use(self);
    TG_PUSH(self->graph->arena, &region->outputs, output);
}

static void parse_statement(tg_parser *self, tg_region *region, place_list *output_places)
{
    tg_graph *graph = self->graph;
    const char *start = tg_position(self);
    bool may_be_keyword = tg_peek_word(self) && !is_at_operator(self);
    unsigned code;
    if (may_be_keyword && tg_take_one_of(self, tg_origin_words, &code)) {
        tg_value *value = tg_parse_source(self, (tg_origin)code);
        if (code == TG_ORIGIN_INPUT)
            TG_PUSH(graph->arena, &region->inputs, value);
        else
            TG_PUSH(graph->arena, &graph->weights, value);
    } else if (may_be_keyword && tg_take_one_of(self, tg_role_words, &code)) {
        parse_output(self, region, (tg_role)code);
        TG_PUSH(self->arena, output_places, start);
    } else if (may_be_keyword && tg_take_word(self, "continue")) {
        if (region == &graph->body || region->outputs.count > 0 || !tg_take_word(self, "if"))
            tg_expected(self, "`continue if CONDITION`, before the outputs of a loop's body");
        parse_output(self, region, TG_ROLE_RESULT);
        TG_PUSH(self->arena, output_places, start);
    } else if (!may_be_keyword || !parse_declaration(self)) {
        parse_node(self, region);
    }
}

static void parse_statements(tg_parser *self, tg_region *region)
{
    place_list output_places = {0};
    bool is_nested = region != &self->graph->body;
    for (tg_skip_empty_lines(self); self->at < self->end; tg_skip_empty_lines(self)) {
        if (is_nested && tg_peek(self) == '}')
            break;
        parse_statement(self, region, &output_places);
        if (tg_peek(self) != '\n' && !(is_nested && tg_peek(self) == '}'))
            tg_expected(self, "the end of the line");
    }
    for (size_t i = 0; i < output_places.count; i++)
        tg_map_put(self->arena, &self->places, &region->outputs.items[i], output_places.items[i]);
}

/* The whole file. */

static const char *skip_byte_order_mark(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? text + 3 : text;
}

static bool take_signature(tg_parser *self)
{
    tg_skip_empty_lines(self);
    return tg_take_word(self, "truegraph");
}

bool tg_text_recognize(const char *text, size_t size)
{
    return size > 0 &&
           take_signature(&(tg_parser){.at = skip_byte_order_mark(text, size), .end = text + size});
}

static void parse_version(tg_parser *self)
{
    if (!take_signature(self))
        tg_expected(self, "`truegraph 1`, with which a .tg file in UTF-8 begins");
    int64_t version = tg_scan_integer(self, 1, INT32_MAX);
    if (version > TG_TEXT_VERSION)
        tg_fail(self->ctx, TG_UNSUPPORTED,
                "the file has version %" PRId64 " of the text form, but truegraph " TG_VERSION
                " reads only up to version %d; upgrade truegraph",
                version, TG_TEXT_VERSION);
    if (tg_peek(self) != '\n')
        tg_expected(self, "the end of the line");
}

/* Listings and messages call a value without a name by its id, which is thus the file's `%3`. */
static void number_unnamed_values_first(const tg_parser *self)
{
    uint32_t id = 0;
    for (int is_named = 0; is_named <= 1; is_named++)
        for (size_t i = 0; i < self->defined.count; i++)
            if ((self->defined.items[i]->name != NULL) == is_named)
                self->defined.items[i]->id = id++;
}

typedef struct reading {
    tg_parser parser;
    const void *culprit;
} reading;

static void read_graph(tg_context *ctx, void *state)
{
    reading *self = state;
    tg_parser *parser = &self->parser;
    parse_version(parser);
    parser->graph = tg_graph_new(ctx, NULL);
    parse_statements(parser, &parser->graph->body);
    number_unnamed_values_first(parser);
    tg_verify_tracking(parser->graph, &self->culprit);
}

static _Noreturn void fail_with_place(tg_context *ctx, const char *text, const char *at)
{
    size_t line = 1, column = 1;
    for (; text < at; text++) {
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xC0) != 0x80);
    }
    tg_fail(ctx, ctx->status, "line %zu, column %zu: %s", line, column, ctx->message);
}

tg_graph *tg_text_parse(tg_context *ctx, const char *text, size_t size)
{
    if (size == 0)
        text = "";
    const char *start = skip_byte_order_mark(text, size);
    tg_arena *arena = tg_arena_new(ctx);
    reading self = {
        {.ctx = ctx, .arena = arena, .at = start, .end = text + size, .string = {.arena = arena}}};
    tg_status status = tg_try(ctx, read_graph, &self);
    const char *place = self.culprit ? tg_map_get(&self.parser.places, self.culprit) : NULL;
    tg_arena_free(arena);
    if (status == TG_OK)
        return self.parser.graph;
    tg_graph_free(self.parser.graph);
    if (status == TG_NO_MEMORY)
        tg_fail_again(ctx);
    fail_with_place(ctx, start, place ? place : self.parser.at);
}
