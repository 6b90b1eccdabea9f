#include "ir/verify.h"

#include <inttypes.h>
#include <string.h>

#include "ir/control.h"

/* Deeper than any reader allows; it stops a list that holds itself. */
enum { MAX_DEPTH = 256 };

typedef struct value_state {
    const tg_value *value; /* NULL until it is defined */
    bool is_visible;
    const tg_node *last_user;
} value_state;

typedef struct verifier {
    const tg_graph *graph;
    tg_context *ctx;
    tg_arena *arena;
    const void **culprit;
    const tg_node *node; /* being checked, if any */
    const tg_node *first_writer;
    value_state *values;
    bool *nodes_seen;
    tg_map bound, checked;   /* symbols; expressions whose symbols are all bound */
    TG_VEC(tg_sym) in_scope; /* the bound symbols, in order */
    tg_map ended;            /* the symbols of the branches and loops that have ended */
} verifier;

static void check_region(verifier *self, const tg_region *region, int depth);

static _Noreturn void TG_PRINTF(2, 3) fault(const verifier *self, const char *format, ...)
{
    tg_buffer message = {.arena = self->arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&message, format, args);
    va_end(args);
    const char *text = tg_printable(self->arena, tg_buffer_text(&message));
    if (self->node)
        tg_fail_at(self->ctx, self->node, TG_INVALID, "%s", text);
    tg_fail(self->ctx, TG_INVALID, "%s", text);
}

static const char *describe(const verifier *self, const tg_value *value)
{
    return value->name ? tg_format(self->arena, "the value `%s`", value->name)
                       : tg_format(self->arena, "the value `%%%" PRIu32 "`", value->id);
}

static void check_bound(void *state, tg_sym symbol)
{
    const verifier *self = state;
    if (tg_map_get(&self->ended, symbol))
        fault(self, "the symbol `%s` is used outside the region that binds it", symbol->name);
    if (!tg_map_get(&self->bound, symbol))
        fault(self, "the symbol `%s` is used before any value has it as a size or as its number",
              symbol->name);
}

static void check_number(verifier *self, tg_sym number)
{
    if (!number)
        fault(self, "a number has no expression");
    tg_sym_visit(self->arena, &self->checked, number, check_bound, self);
}

static void bind(verifier *self, tg_sym sym)
{
    if (!sym || sym->op != TG_SYM_SYMBOL || tg_map_get(&self->bound, sym))
        return;
    tg_map_put(self->arena, &self->bound, sym, sym);
    TG_PUSH(self->arena, &self->in_scope, sym);
}

static bool is_fully_known(const tg_type *type)
{
    if (type->kind != TG_TYPE_TENSOR)
        return true;
    for (int axis = 0; axis < type->rank; axis++)
        if (!type->sizes[axis])
            return false;
    return type->rank >= 0 && type->dtype != TG_DTYPE_UNKNOWN;
}

static void check_data(const verifier *self, const tg_value *value)
{
    uint64_t bits = (uint64_t)tg_dtype_about(value->type.dtype)->bits;
    int64_t count = tg_type_is_static(&value->type) ? tg_type_numel_hint(&value->type) : -1;
    if (!value->data || bits == 0)
        return;
    if (count < 0 || (uint64_t)count > UINT64_MAX / 256 ||
        ((uint64_t)count * bits + 7) / 8 != value->data_size)
        fault(self, "%s has %zu bytes of data, which do not fit its type %s", describe(self, value),
              value->data_size, tg_type_text(self->arena, &value->type));
}

static void check_type(verifier *self, const tg_value *value)
{
    const tg_type *type = &value->type;
    if (type->kind == TG_TYPE_NUMBER)
        check_number(self, type->number);
    if (type->kind != TG_TYPE_TENSOR)
        return;
    if (type->rank < TG_RANK_UNKNOWN || type->rank > TG_MAX_RANK)
        fault(self, "%s has rank %d, but the limit is %d", describe(self, value), type->rank,
              TG_MAX_RANK);
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        if (!size)
            continue;
        if (size->kind != TG_NUMBER_INT || size->range.high < 0)
            fault(self, "%s has the size %s, but a size is an integer of at least 0",
                  describe(self, value), tg_sym_text(self->arena, size));
        check_number(self, size);
    }
    check_data(self, value);
}

static void define(verifier *self, const tg_value *value)
{
    if (value->id >= self->graph->value_count)
        fault(self, "%s belongs to another graph", describe(self, value));
    if (self->values[value->id].value)
        fault(self, "%s is defined twice", describe(self, value));
    self->values[value->id] = (value_state){value, true, NULL};
    if (value->type.kind == TG_TYPE_NUMBER)
        bind(self, value->type.number);
    for (int axis = 0; value->type.kind == TG_TYPE_TENSOR && axis < value->type.rank; axis++)
        bind(self, value->type.sizes[axis]);
}

static value_state *state_of(const verifier *self, const tg_value *value)
{
    bool is_ours = value->id < self->graph->value_count && self->values[value->id].value == value;
    return is_ours ? &self->values[value->id] : NULL;
}

static void check_use(verifier *self, const tg_value *value)
{
    if (!value)
        fault(self, "a tensor argument has no value");
    /* A foreign node's tensor attribute is in no list. */
    if (!state_of(self, value) && self->node && !self->node->op->schema &&
        tg_value_is_weight(value)) {
        define(self, value);
        check_type(self, value);
    }
    value_state *state = state_of(self, value);
    if (!state)
        fault(self, "%s is used before it is defined, or is not in this graph",
              describe(self, value));
    if (!state->is_visible)
        fault(self, "%s is used outside the region that defines it", describe(self, value));
    state->last_user = self->node;
}

/* A foreign operator's regions share their names for sizes with the rest of the file. */
static void check_nested(verifier *self, const tg_region *region, int depth)
{
    bool has_own_symbols = self->node && tg_node_is_control(self->node);
    size_t outer_count = self->in_scope.count;
    tg_map outer_checked = self->checked;
    if (has_own_symbols)
        self->checked = (tg_map){0};
    check_region(self, region, depth);
    if (!has_own_symbols)
        return;
    self->checked = outer_checked;
    while (self->in_scope.count > outer_count) {
        tg_sym symbol = self->in_scope.items[--self->in_scope.count];
        tg_map_put(self->arena, &self->ended, symbol, symbol);
    }
}

static void check_arg(verifier *self, const tg_arg *arg, int depth)
{
    if (depth > MAX_DEPTH)
        fault(self, "lists and regions nest more than %d deep", MAX_DEPTH);
    if (arg->kind == TG_ARG_VALUE)
        check_use(self, arg->value);
    else if (arg->kind == TG_ARG_NUMBER)
        check_number(self, arg->number);
    else if (arg->kind == TG_ARG_REGION)
        check_nested(self, arg->region, depth + 1);
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        check_arg(self, &arg->items[i], depth + 1);
}

/* What `arg` should have been to be one item of `type`; NULL if it is fine. */
static const char *item_mismatch(const tg_arg *arg, tg_param_type type)
{
    bool is_number = arg->kind == TG_ARG_NUMBER;
    bool is_scalar = is_number || arg->kind == TG_ARG_COMPLEX;
    switch (type) {
    case TG_PARAM_TENSOR:
        if (arg->kind != TG_ARG_VALUE)
            return is_scalar ? NULL : "a tensor";
        if (!is_fully_known(&arg->value->type))
            return "a tensor whose type is fully known";
        return arg->value->type.kind == TG_TYPE_TENSOR ? NULL : "a tensor";
    case TG_PARAM_INT:
    case TG_PARAM_SYM_INT:
        return is_number && arg->number->kind != TG_NUMBER_FLOAT ? NULL : "an integer";
    case TG_PARAM_BOOL:
        return is_number && arg->number->kind != TG_NUMBER_FLOAT ? NULL : "a bool";
    case TG_PARAM_FLOAT:
        return is_number ? NULL : "a number";
    case TG_PARAM_SCALAR:
        return is_scalar ? NULL : "a number";
    case TG_PARAM_DTYPE:
        return arg->kind == TG_ARG_DTYPE ? NULL : "an element type";
    case TG_PARAM_STRING:
    case TG_PARAM_DEVICE:
    case TG_PARAM_LAYOUT:
    case TG_PARAM_MEMORY_FORMAT:
        return arg->kind == TG_ARG_STRING || arg->kind == TG_ARG_OBJECT ? NULL : "a string";
    default:
        return NULL;
    }
}

static const char *list_mismatch(const tg_arg *list, tg_param_type type)
{
    const char *wanted = NULL;
    for (size_t i = 0; i < list->count && !wanted; i++) {
        const tg_arg *item = &list->items[i];
        if (item->kind == TG_ARG_LIST)
            wanted = list_mismatch(item, type);
        else if (item->kind != TG_ARG_NONE)
            wanted = item_mismatch(item, type);
    }
    return wanted;
}

static const char *mismatch(const tg_node *node, const tg_arg *arg, const tg_param *param)
{
    /* Autograd passes undefined tensors for gradients that it does not need. */
    bool may_be_absent = param->is_optional || (node->flags & TG_NODE_BACKWARD);
    if (arg->kind == TG_ARG_NONE && may_be_absent)
        return NULL;
    if (param->is_list && arg->kind == TG_ARG_LIST)
        return list_mismatch(arg, param->type);
    if (param->type == TG_PARAM_TENSOR && param->is_list)
        return "a list";
    if (param->type == TG_PARAM_TENSOR && param->is_written && arg->kind != TG_ARG_VALUE)
        return "a tensor, as it is written to";
    return item_mismatch(arg, param->type);
}

void tg_verify_arguments(tg_context *ctx, const tg_node *node)
{
    if (node->arg_count != node->op->param_count)
        tg_fail_at(ctx, node, TG_INVALID, "the node has %zu arguments, but its schema has %zu",
                   node->arg_count, node->op->param_count);
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_param *param = &node->op->params[i];
        const char *wanted = mismatch(node, &node->args[i], param);
        if (wanted)
            tg_fail_at(ctx, node, TG_INVALID, "%sthe argument `%s` must be %s",
                       param->is_list && node->args[i].kind == TG_ARG_LIST ? "each item of " : "",
                       param->name, wanted);
    }
}

static void check_returns(const verifier *self, const tg_node *node)
{
    const tg_op *op = node->op;
    size_t count = 0;
    bool is_open = strstr(op->schema, "-> ...") != NULL;
    for (size_t i = 0; i < op->return_count; i++) {
        const tg_param *wanted = &op->returns[i];
        is_open |= wanted->is_list || wanted->type == TG_PARAM_OTHER;
        if (wanted->is_written || wanted->is_list)
            continue;
        if (!is_open && count < node->result_count && wanted->type == TG_PARAM_TENSOR &&
            node->results[count]->type.kind == TG_TYPE_NUMBER)
            fault(self, "result %zu is a number, but the schema returns a tensor", count);
        count++;
    }
    if (node->result_count != count && !is_open)
        fault(self, "the node has %zu results, but its schema gives %zu", node->result_count,
              count);
    for (size_t i = 0; i < node->result_count; i++)
        if (!is_fully_known(&node->results[i]->type))
            fault(self, "result %zu has the type %s, but only a foreign operator's may be unknown",
                  i, tg_type_text(self->arena, &node->results[i]->type));
}

static void check_guard(const verifier *self, const tg_node *node)
{
    tg_sym condition = tg_node_condition(node);
    const tg_arg *args = node->args;
    if (condition ? condition->kind != TG_NUMBER_BOOL : node->arg_count != 2)
        fault(self, "a guard needs a condition, such as `n > 1`");
    if (!condition && (args[0].kind != TG_ARG_VALUE || args[1].kind != TG_ARG_LIST ||
                       args[1].count != (size_t)args[0].value->type.rank))
        fault(self, "a guard on strides needs a tensor, and one stride for each of its axes");
}

static void check_new_numbers(const verifier *self, tg_value *const *values, size_t count)
{
    tg_map taken = {0};
    for (size_t i = 0; i < count; i++) {
        tg_sym number = values[i]->type.number;
        if (values[i]->type.kind == TG_TYPE_NUMBER && number &&
            (number->op != TG_SYM_SYMBOL || tg_map_get(&self->bound, number) ||
             tg_map_insert(self->arena, &taken, number, 0)->number++ > 0))
            fault(self, "%s is `%s`, but a number of a branch or loop must be a new symbol",
                  describe(self, values[i]), tg_sym_text(self->arena, number));
    }
}

static void check_results(verifier *self, const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        if (result->origin != TG_ORIGIN_RESULT || result->node != node)
            fault(self, "result %zu does not name this node as its origin", i);
        define(self, result);
    }
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *base = node->results[i]->view_of;
        if (base && (!state_of(self, base) || state_of(self, base)->last_user != node))
            fault(self, "result %zu is a view of %s, which is not an operand", i,
                  describe(self, base));
        check_type(self, node->results[i]);
    }
}

static void check_node(verifier *self, const tg_node *node, int depth)
{
    self->node = node;
    *self->culprit = node;
    if (node->id >= self->graph->node_count || self->nodes_seen[node->id])
        fault(self, "the node is in the graph twice, or belongs to another graph");
    self->nodes_seen[node->id] = true;
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!node->op->schema && i > 0 && node->args[i - 1].name && !node->args[i].name)
            fault(self, "an input follows the attribute `%s`, but inputs come first",
                  node->args[i - 1].name);
        check_arg(self, &node->args[i], depth);
        self->node = node; /* a region has moved these */
        *self->culprit = node;
    }
    if (tg_node_is_control(node))
        check_new_numbers(self, node->results, node->result_count);
    check_results(self, node);
    if (!node->op->schema)
        return;
    tg_verify_arguments(self->ctx, node);
    check_returns(self, node);
    if (tg_node_is_guard(node))
        check_guard(self, node);
    if (tg_node_is_control(node))
        tg_verify_control(self->ctx, node);
    if (!self->first_writer && tg_node_is_mutating(node))
        self->first_writer = node;
}

static void check_output(verifier *self, const tg_output *output)
{
    const char *name = output->name ? output->name : "";
    const tg_value *target = output->target;
    *self->culprit = output;
    if (output->arg.kind != TG_ARG_VALUE && output->arg.kind != TG_ARG_NUMBER)
        fault(self, "the output `%s` is neither a value nor a number", name);
    check_arg(self, &output->arg, 0);
    if (!target && output->role != TG_ROLE_RESULT && output->role != TG_ROLE_REBIND)
        fault(self, "the output `%s` needs a target", name);
    if (target && (target->origin == TG_ORIGIN_RESULT || !state_of(self, target)))
        fault(self, "the target of the output `%s` is not an input or a weight", name);
    if (output->role != TG_ROLE_WRITE)
        return;
    if (self->first_writer)
        fault(self, "the output `%s` is a write, but the graph is not functional: it has %s", name,
              self->first_writer->op->name);
    if (output->arg.kind != TG_ARG_VALUE || output->arg.value->type.dtype != target->type.dtype)
        fault(self, "the output `%s` must be a tensor with the element type of its target", name);
}

static void define_sources(verifier *self, tg_value *const *values, size_t count, bool are_weights)
{
    for (size_t i = 0; i < count; i++) {
        *self->culprit = values[i];
        if (are_weights ? !tg_value_is_weight(values[i]) : values[i]->origin != TG_ORIGIN_INPUT)
            fault(self, "%s is listed as %s, but has another origin", describe(self, values[i]),
                  are_weights ? "a weight" : "an input");
        define(self, values[i]);
    }
    for (size_t i = 0; i < count; i++) {
        *self->culprit = values[i];
        check_type(self, values[i]);
    }
}

static void hide(const verifier *self, tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        self->values[values[i]->id].is_visible = false;
}

static void check_region(verifier *self, const tg_region *region, int depth)
{
    if (self->node && tg_node_is_control(self->node))
        check_new_numbers(self, region->inputs.items, region->inputs.count);
    self->node = NULL;
    define_sources(self, region->inputs.items, region->inputs.count, false);
    if (region == &self->graph->body)
        define_sources(self, self->graph->weights.items, self->graph->weights.count, true);
    for (size_t i = 0; i < region->nodes.count; i++)
        check_node(self, region->nodes.items[i], depth);
    self->node = NULL;
    for (size_t i = 0; i < region->outputs.count; i++)
        check_output(self, &region->outputs.items[i]);

    hide(self, region->inputs.items, region->inputs.count);
    for (size_t i = 0; i < region->nodes.count; i++)
        hide(self, region->nodes.items[i]->results, region->nodes.items[i]->result_count);
}

static void check_graph(tg_context *ctx, void *state)
{
    verifier *self = state;
    self->ctx = ctx;
    self->arena = tg_scratch(ctx);
    self->values = TG_ARRAY(self->arena, value_state, self->graph->value_count);
    self->nodes_seen = TG_ARRAY(self->arena, bool, self->graph->node_count);
    check_region(self, &self->graph->body, 0);
}

void tg_verify_tracking(const tg_graph *graph, const void **culprit)
{
    *culprit = NULL;
    if (tg_try(graph->ctx, check_graph, &(verifier){.graph = graph, .culprit = culprit}) != TG_OK)
        tg_fail_again(graph->ctx);
}

void tg_verify(const tg_graph *graph)
{
    const void *culprit;
    tg_verify_tracking(graph, &culprit);
}

void tg_verify_pass(const tg_graph *graph, const char *pass)
{
#ifdef TG_CHECKED
    tg_context *ctx = graph->ctx;
    const void *culprit;
    tg_status status = tg_try(ctx, check_graph, &(verifier){.graph = graph, .culprit = &culprit});
    if (status == TG_INVALID)
        tg_fail(ctx, status, "the pass \"%s\" left an invalid graph: %s", pass, ctx->message);
    if (status != TG_OK)
        tg_fail_again(ctx);
#else
    (void)graph;
    (void)pass;
#endif
}
