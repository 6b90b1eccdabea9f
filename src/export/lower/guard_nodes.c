/* Puts guards into the file.
 *
 * A guard is a Gather from a constant of one element, at an index that is 0 while the condition
 * holds and 1 otherwise. Each guard's 0 feeds the next. Whatever follows a guard waits for it,
 * because one of its operands, or one of theirs, passes through a gate: a Gather at that same 0.
 * So the guard is the first node to fail, and an optimizer can neither drop it nor see through.
 *
 * That 0 is the token. For a file that only reports its guards, the token is a bool. */
#include "export/lower/pass.h"
#include "onnx/proto.h"

bool tg_guards_have_nodes(const tg_export_pass *pass)
{
    return pass->region->guards.count > 0 && !pass->options->omit_guards;
}

tg_value *tg_first_token(tg_export_pass *pass, tg_value *is_skipped)
{
    tg_lower *lower = pass->lower;
    if (pass->options->guards_as_output)
        return tg_onnx_scalar(lower, TG_BOOL, 1);
    return is_skipped ? tg_onnx_cast(lower, is_skipped, TG_I64) : tg_onnx_scalar(lower, TG_I64, 0);
}

static tg_value *next_token(tg_export_pass *pass, const tg_file_guard *guard, tg_value *token)
{
    tg_lower *lower = pass->lower;
    tg_onnx_set_site(lower, guard->site);
    tg_value *holds =
        guard->holds->type.rank ? tg_onnx_squeeze(lower, guard->holds, 0) : guard->holds;
    if (pass->options->guards_as_output)
        return tg_onnx_declare(lower, TG_ONNX(lower, "And", token, holds), NULL, 0);
    if (!guard->text)
        return tg_onnx_declare(lower, TG_ONNX(lower, "Add", token, holds), NULL, 0);
    tg_value *index = TG_ONNX(lower, "Where", holds, token, tg_onnx_scalar(lower, TG_I64, 1));
    token =
        tg_onnx_declare(lower, TG_ONNX(lower, "Gather", TG_ONNX_INTS(lower, 0), index), NULL, 0);
    token->node->name = tg_format(pass->arena, TG_ONNX_GUARD_PREFIX "%s", guard->text);
    return token;
}

/* A region's order is made anew, with the guards' tokens in it. */
typedef struct chain {
    tg_export_pass *pass;
    tg_value *token;
    tg_file_values order;
    size_t copied; /* of the old order */
} chain;

static void copy_order(chain *self, size_t end)
{
    for (; self->copied < end; self->copied++)
        TG_PUSH(self->pass->arena, &self->order, self->pass->region->order.items[self->copied]);
}

static void add_link(chain *self, const tg_file_guard *guard)
{
    tg_export_pass *pass = self->pass;
    if (!guard->holds)
        return;
    copy_order(self, guard->position);
    self->token = next_token(pass, guard, self->token);
    TG_PUSH(pass->arena, &pass->region->passed, self->token);
    TG_PUSH(pass->arena, &self->order, self->token);
}

tg_value *tg_guards_chain(tg_export_pass *pass, tg_value *token)
{
    tg_file_region *region = pass->region;
    const tg_file_guard *guards = region->guards.items;
    chain self = {pass, token};
    tg_onnx_begin_size_arithmetic(pass->lower);
    for (size_t i = 0; i < region->guards.count; i++)
        if (guards[i].position == 0) /* it needs no result, so it goes before all of them */
            add_link(&self, &guards[i]);
    for (size_t i = 0; i < region->guards.count; i++)
        if (guards[i].position > 0)
            add_link(&self, &guards[i]);
    tg_onnx_end_size_arithmetic(pass->lower);
    copy_order(&self, region->order.count);
    region->order = self.order;
    return self.token;
}

typedef struct gating {
    tg_lower *lower;
    tg_value *zero; /* of the region's latest guard; NULL before its first */
    size_t epoch;   /* how many guards have been passed, in all regions so far */
    size_t *epochs; /* by value id: one more than the guards that it waits for; 0 for a constant */
    tg_value **gated; /* by value id */
    size_t *gated_epochs;
} gating;

static tg_value *gate(gating *gates, tg_value *value)
{
    tg_lower *lower = gates->lower;
    tg_value *stacked = TG_ONNX(lower, "Unsqueeze", value, TG_ONNX_INTS(lower, 0));
    tg_value *gated = TG_ONNX(lower, "Gather", stacked, gates->zero);
    if (value->type.rank != TG_RANK_UNKNOWN)
        tg_onnx_declare(lower, gated, value->type.sizes, (size_t)value->type.rank);
    gates->gated[value->id] = gated;
    gates->gated_epochs[value->id] = gates->epoch;
    return gated;
}

/* Of all arithmetic on sizes, only this can fail: `if n > 1: step = length // (n - 1)`. */
static bool may_divide_by_zero(const gating *gates, const tg_node *node)
{
    return (tg_onnx_is(node, "Div") || tg_onnx_is(node, "Mod")) &&
           node->results[0]->type.dtype == TG_I64 && gates->epochs[node->args[1].value->id];
}

static bool has_no_negative_size(const tg_type *type)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (!type->sizes[axis] || type->sizes[axis]->range.low < 0)
            return false;
    return type->rank != TG_RANK_UNKNOWN;
}

/* Whether an Expand leaves each axis of its operand as it is, or stretches one of size 1. */
static bool only_stretches(const tg_node *node)
{
    const tg_type *from = &node->args[0].value->type, *to = &node->results[0]->type;
    for (int axis = 1; axis <= from->rank && from->rank <= to->rank; axis++) {
        tg_sym size = from->sizes[from->rank - axis];
        if (!size || (!tg_sym_is(size, 1) && size != to->sizes[to->rank - axis]))
            return false;
    }
    return from->rank != TG_RANK_UNKNOWN && from->rank <= to->rank;
}

/* A tensor that comes from sizes and constants alone, by a node that cannot fail. Its users wait in
 * its place, since a gate on a size would hide it from tools that infer sizes. */
static bool is_made_from_sizes(const gating *gates, const tg_node *node)
{
    enum { RANGE_STEP = 2, SLICE_STEPS = 4 }; /* among the inputs */
    bool is_range = tg_onnx_is(node, "Range");
    bool fills =
        tg_onnx_is(node, "ConstantOfShape") || (tg_onnx_is(node, "Expand") && only_stretches(node));
    if (!is_range && !fills && !tg_onnx_is(node, "Slice"))
        return false;
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_value *operand = tg_node_input(node, i);
        bool is_step = i == (is_range ? RANGE_STEP : SLICE_STEPS);
        if (operand && gates->epochs[operand->id] &&
            (is_step || !operand->node || !tg_onnx_is_size_arithmetic(gates->lower, operand->node)))
            return false;
    }
    return !fills || has_no_negative_size(&node->results[0]->type);
}

static bool is_small_constant(const gating *gates, const tg_value *value, size_t most_bytes)
{
    return !value->node && !gates->epochs[value->id] && tg_weight_size(value) <= most_bytes;
}

/* An operand that is better gated than the first that varies, or NULL. An Expand's sizes stay in
 * sight, as above; and a number is cheaper to copy than an input, and serves many of them. */
static tg_arg *constant_to_gate(const gating *gates, tg_node *node)
{
    enum { SMALL_TABLE = 4096, NUMBER = 8 };
    if (tg_onnx_is(node, "Expand"))
        return is_small_constant(gates, node->args[0].value, SMALL_TABLE) ? &node->args[0] : NULL;
    if (!tg_onnx_is(node, "Add") && !tg_onnx_is(node, "Sub") && !tg_onnx_is(node, "Mul"))
        return NULL;
    bool takes_input = !node->args[0].value->node && gates->epochs[node->args[0].value->id];
    return takes_input && is_small_constant(gates, node->args[1].value, NUMBER) ? &node->args[1]
                                                                                : NULL;
}

static bool is_branch_or_loop(const tg_node *node)
{
    return tg_onnx_is(node, "If") || tg_onnx_is(node, "Loop");
}

static void gate_node(gating *gates, tg_node *node, bool is_size)
{
    bool needs_gate = !is_size || may_divide_by_zero(gates, node);
    tg_arg *first = NULL;
    bool waits = !gates->zero;
    for (tg_arg *arg = node->args; arg < node->args + node->arg_count && !arg->name; arg++) {
        uint32_t id = arg->kind == TG_ARG_VALUE ? arg->value->id : 0;
        if (arg->kind != TG_ARG_VALUE || !gates->epochs[id])
            continue;
        first = first ? first : arg;
        waits |= gates->epochs[id] > gates->epoch;
        if (needs_gate && !waits && gates->gated_epochs[id] == gates->epoch) {
            arg->value = gates->gated[id];
            waits = true;
        }
    }
    if (!first && is_branch_or_loop(node)) /* what varies may reach it from inside alone */
        first = &node->args[node->args[0].kind == TG_ARG_VALUE ? 0 : 1];
    if (first && !waits && needs_gate) {
        tg_arg *constant = constant_to_gate(gates, node);
        first = constant ? constant : first;
        tg_onnx_set_site(gates->lower, node->site);
        uint32_t id = first->value->id;
        bool is_gated = constant && gates->gated_epochs[id] == gates->epoch;
        first->value = is_gated ? gates->gated[id] : gate(gates, first->value);
    }
    /* An optimizer may work out a size without the tensor, so no size counts as waiting. */
    for (size_t i = 0; i < node->result_count && first; i++)
        gates->epochs[node->results[i]->id] = is_size ? 1 : gates->epoch + 1;
}

static void gate_region(gating *gates, const tg_file_region *region)
{
    const tg_region *body = region->body;
    size_t passed = 0;
    gates->zero = NULL;
    tg_onnx_return_to(gates->lower, body);
    for (size_t i = 0; i < body->inputs.count; i++)
        gates->epochs[body->inputs.items[i]->id] = 1;
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_node *node = body->nodes.items[i];
        if (passed < region->passed.count && node == region->passed.items[passed]->node) {
            gates->zero = region->passed.items[passed++];
            gates->epoch++;
        } else {
            bool is_size = tg_onnx_is_size_arithmetic(gates->lower, node) ||
                           tg_onnx_is(node, "Shape") || is_made_from_sizes(gates, node);
            gate_node(gates, node, is_size);
        }
    }
}

/* Nothing else keeps the main graph's last guard from being dropped. */
static void gate_an_output(gating *gates, tg_region *body)
{
    for (size_t i = 0; i < body->outputs.count; i++)
        if (gates->epochs[body->outputs.items[i].arg.value->id] > gates->epoch)
            return;
    tg_onnx_set_site(gates->lower, (tg_site){0});
    body->outputs.items[0].arg.value = gate(gates, body->outputs.items[0].arg.value);
}

static void add_gates(tg_export_pass *pass)
{
    tg_graph *graph = pass->model.graph;
    gating gates = {.lower = pass->lower,
                    .epochs = TG_ARRAY(pass->arena, size_t, graph->value_count),
                    .gated = TG_ARRAY(pass->arena, tg_value *, graph->value_count),
                    .gated_epochs = TG_ARRAY(pass->arena, size_t, graph->value_count)};
    gate_region(&gates, pass->region);
    gate_an_output(&gates, &graph->body);
    for (size_t i = 1; i < pass->regions.count; i++)
        if (pass->regions.items[i]->body)
            gate_region(&gates, pass->regions.items[i]);
    tg_onnx_return_to(pass->lower, &graph->body);
}

static void add_verdict(tg_export_pass *pass, tg_value *token)
{
    tg_onnx_set_site(pass->lower, (tg_site){0});
    tg_value *verdict = token->node ? token : TG_ONNX(pass->lower, "Identity", token);
    tg_graph_add_output(pass->model.graph, (tg_output){tg_names_take(&pass->names, "guards_hold"),
                                                       TG_ROLE_RESULT, tg_arg_value(verdict)});
}

void tg_guards_finish(tg_export_pass *pass)
{
    tg_graph *graph = pass->model.graph;
    tg_file_region *main_graph = pass->region;
    size_t count = graph->node_count;
    bool *is_ordinary = TG_ARRAY(pass->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        is_ordinary[i] = tg_onnx_scheduled(pass->lower, i) != NULL;

    /* A gate must not share a node of the program's, which may itself get a gate. */
    tg_onnx_stop_sharing(pass->lower);
    main_graph->body = &graph->body;
    tg_value *token = tg_guards_chain(pass, tg_first_token(pass, NULL));
    if (pass->options->guards_as_output)
        add_verdict(pass, token);
    tg_onnx_values guards = {main_graph->passed.items, main_graph->passed.count};
    tg_onnx_values all = {main_graph->order.items, main_graph->order.count};
    tg_onnx_schedule(pass->lower, guards, all);
    if (guards.count == 0 || pass->options->guards_as_output)
        return;
    add_gates(pass);
    tg_onnx_schedule(pass->lower, guards, all);

    for (size_t k = 0; k < pass->regions.count; k++) {
        const tg_region *body = pass->regions.items[k]->body;
        for (size_t i = 0; body && i < body->nodes.count; i++) {
            tg_node *node = body->nodes.items[i];
            if (!node->name && (node->id >= count || !is_ordinary[node->id]))
                node->name = tg_format(pass->arena, "truegraph_guard/%s", node->op->base);
        }
    }
}
