/* Puts guards into the file.
 *
 * A guard is a Gather from a constant of one element, at an index that is 0 while the condition
 * holds and 1 otherwise. Each guard's 0 feeds the next. Whatever follows a guard waits for it,
 * because one of its operands, or one of theirs, passes through a gate: a Gather at that same 0.
 * So the guard is the first node to fail, and an optimizer can neither drop it nor see through. */
#include <inttypes.h>

#include "export/lower/pass.h"
#include "ir/limits.h"
#include "onnx/proto.h"
#include "passes/passes.h"

void tg_guard_input(tg_export_pass *pass, const char *text, tg_value *found, tg_sym wanted,
                    bool or_more)
{
    tg_lower *lower = pass->lower;
    tg_value *holds = NULL;
    if (!pass->options->omit_guards) {
        tg_value *bound = tg_onnx_compute(lower, wanted);
        tg_onnx_begin_size_arithmetic(lower);
        holds = or_more ? TG_ONNX(lower, "LessOrEqual", bound, found)
                        : tg_onnx_same_number(lower, found, bound);
        tg_onnx_end_size_arithmetic(lower);
    }
    TG_PUSH(pass->arena, &pass->guards, (tg_file_guard){text, NULL, holds});
}

static void take_guard(tg_export_pass *pass, tg_sym condition, const tg_op *cause)
{
    tg_site site = tg_onnx_site(pass->lower);
    const char *text = tg_sym_text(pass->arena, condition);
    tg_number settled;
    if (tg_onnx_is_settled(pass->lower, condition, &settled)) {
        if (settled.i)
            return;
        tg_fail(pass->ctx, TG_GUARD,
                "cannot export to ONNX: `%s` held when the model was captured, but does not with "
                "its present weights\n  at %s\n  Capture it again.",
                tg_printable(pass->arena, text), tg_site_text(pass->arena, site));
    }
    if (site.location.file)
        text = tg_format(pass->arena, "%s (%s)", text,
                         tg_location_text(pass->arena, site.location, false));
    tg_value *holds = pass->options->omit_guards ? NULL : tg_onnx_compute(pass->lower, condition);
    size_t position = condition->sources == TG_FROM_INPUT ? 0 : pass->order.count;
    TG_PUSH(
        pass->arena, &pass->guards,
        (tg_file_guard){tg_printable(pass->arena, text), condition, holds, position, site, cause});
}

void tg_guards_take(tg_export_pass *pass, const tg_op *cause)
{
    const tg_region *body = &pass->conditions->body;
    while (pass->conditions_taken < body->nodes.count)
        take_guard(pass, tg_node_condition(body->nodes.items[pass->conditions_taken++]), cause);
}

/* Makes `conditions` hold the guards that the pass has, and no others. */
static void rebuild_conditions(tg_export_pass *pass)
{
    tg_graph *conditions = pass->conditions;
    conditions->body.nodes.count = 0;
    conditions->facts = tg_facts_new(pass->arena);
    for (size_t i = 0; i < pass->guards.count; i++)
        if (pass->guards.items[i].condition)
            tg_graph_guard(conditions, pass->guards.items[i].condition, pass->guards.items[i].site);
    pass->conditions_taken = conditions->body.nodes.count;
}

void tg_guards_roll_back(tg_export_pass *pass, size_t count)
{
    if (count == pass->guards.count && pass->conditions_taken == pass->conditions->body.nodes.count)
        return;
    pass->guards.count = count;
    rebuild_conditions(pass);
}

static bool is_pinned(tg_facts *facts, tg_sym size)
{
    if (size->op != TG_SYM_SYMBOL || size->kind != TG_NUMBER_INT)
        return false;
    tg_range range = tg_facts_range(facts, size);
    return range.low == range.high;
}

static void refuse_pin(const tg_export_pass *pass, tg_sym size)
{
    if (!is_pinned(pass->conditions->facts, size))
        return;
    tg_arena *arena = pass->arena;
    tg_facts *facts = tg_facts_new(arena);
    for (size_t i = 0; i < pass->guards.count; i++) {
        const tg_file_guard *guard = &pass->guards.items[i];
        if (!guard->condition)
            continue;
        tg_facts_assume(facts, guard->condition);
        if (!is_pinned(facts, size))
            continue;
        const char *name = tg_printable(arena, size->name);
        const char *remedy =
            guard->cause
                ? tg_format(arena, "ONNX needs a constant there for %s", guard->cause->name)
                : "Keep the size symbolic there: pass it straight to tensor operators "
                  "(torch.full, torch.arange, repeat), not to range(), a list or a loop";
        tg_fail(pass->ctx, TG_UNSUPPORTED,
                "cannot export to ONNX: '%s' is dynamic, but the graph holds only when it is "
                "%" PRId64 "\n  because of `%s` at %s\n  %s. Or try an example of another size, or "
                "leave '%s' out of `dynamic`.",
                name, tg_facts_range(facts, size).low,
                tg_printable(arena, tg_sym_text(arena, guard->condition)),
                tg_site_text(arena, guard->site), remedy, name);
    }
}

void tg_guards_refuse_pins(const tg_export_pass *pass, const tg_graph *graph)
{
    for (size_t i = 0; i < graph->body.inputs.count; i++) {
        const tg_type *type = &graph->body.inputs.items[i]->type;
        if (type->kind == TG_TYPE_NUMBER)
            refuse_pin(pass, type->number);
        for (int axis = 0; axis < type->rank; axis++)
            refuse_pin(pass, type->sizes[axis]);
    }
}

void tg_guards_add_decided(tg_export_pass *pass, const tg_graph *graph)
{
    tg_arena *arena = pass->arena;
    TG_VEC(tg_sym) known = {0};
    for (size_t i = 0; i < pass->guards.count; i++)
        if (pass->guards.items[i].condition)
            TG_PUSH(arena, &known, pass->guards.items[i].condition);
    for (size_t i = 0; i < graph->decided_tests.count; i++) {
        tg_decided_test test = graph->decided_tests.items[i];
        if (!tg_sym_fails_when_empty(pass->ctx, test.condition, known.items, known.count))
            continue;
        TG_PUSH(arena, &known, test.condition);
        const char *text = tg_sym_text(arena, test.condition);
        if (test.site.location.file)
            text = tg_format(arena, "%s (%s)", text,
                             tg_location_text(arena, test.site.location, false));
        tg_onnx_set_site(pass->lower, test.site);
        tg_value *holds =
            pass->options->omit_guards ? NULL : tg_onnx_compute(pass->lower, test.condition);
        TG_PUSH(arena, &pass->guards,
                (tg_file_guard){tg_printable(arena, text), .holds = holds, .site = test.site});
    }
}

static void report_guards(tg_export_pass *pass)
{
    tg_graph *graph = pass->model.graph;
    tg_buffer lines = {.arena = pass->arena};
    for (size_t i = 0; i < pass->guards.count; i++)
        tg_buffer_printf(&lines, "%s%s", i ? "\n" : "", pass->guards.items[i].text);
    if (pass->guards.count)
        TG_PUSH(graph->arena, &graph->properties,
                (tg_property){TG_ONNX_GUARDS_KEY, tg_buffer_text(&lines)});

    rebuild_conditions(pass); /* without the guards that weights settled */
    const tg_node **reported;
    size_t count = tg_reported_guards(pass->conditions, pass->arena, &reported);
    for (size_t i = 0; i < count; i++) {
        tg_sym condition = tg_node_condition(reported[i]);
        if (condition->sources != TG_FROM_INPUT || tg_map_get(&pass->assertions, condition))
            continue;
        const char *text = tg_guard_text(pass->arena, reported[i]);
        const char *message = tg_format(pass->arena, "the file is right only where %s", text);
        tg_graph_add_finding(
            graph, (tg_finding){"restricted-input", text, message, TG_WARNING, reported[i]->site});
    }
}

typedef TG_VEC(tg_value *) value_list;

static void add_guard_node(tg_export_pass *pass, const tg_file_guard *guard, value_list *passed)
{
    tg_lower *lower = pass->lower;
    tg_onnx_set_site(lower, guard->site);
    tg_value *holds =
        guard->holds->type.rank ? tg_onnx_squeeze(lower, guard->holds, 0) : guard->holds;
    tg_value *zero =
        passed->count ? passed->items[passed->count - 1] : tg_onnx_scalar(lower, TG_I64, 0);
    tg_value *index = TG_ONNX(lower, "Where", holds, zero, tg_onnx_scalar(lower, TG_I64, 1));
    zero = tg_onnx_declare(lower, TG_ONNX(lower, "Gather", TG_ONNX_INTS(lower, 0), index), NULL, 0);
    zero->node->name = tg_format(pass->arena, TG_ONNX_GUARD_PREFIX "%s", guard->text);
    TG_PUSH(pass->arena, passed, zero);
}

/* Makes the guards' nodes, and returns the program's order with them in it. */
static value_list add_guard_nodes(tg_export_pass *pass, value_list *passed)
{
    value_list order = {0};
    size_t done = 0;
    for (int is_late = 0; is_late < 2; is_late++) {
        for (size_t i = 0; i < pass->guards.count; i++) {
            const tg_file_guard *guard = &pass->guards.items[i];
            if (!guard->holds || (guard->position > 0) != is_late)
                continue;
            for (; done < guard->position; done++)
                TG_PUSH(pass->arena, &order, pass->order.items[done]);
            add_guard_node(pass, guard, passed);
            TG_PUSH(pass->arena, &order, passed->items[passed->count - 1]);
        }
    }
    for (; done < pass->order.count; done++)
        TG_PUSH(pass->arena, &order, pass->order.items[done]);
    return order;
}

typedef struct gating {
    tg_lower *lower;
    tg_value *zero; /* of the latest guard */
    size_t epoch;   /* how many guards have been passed */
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

static void gate_node(gating *gates, tg_node *node, bool is_size)
{
    bool needs_gate = !is_size || may_divide_by_zero(gates, node);
    tg_arg *first = NULL;
    bool waits = !gates->epoch;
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
    if (first && !waits && needs_gate) {
        tg_onnx_set_site(gates->lower, node->site);
        first->value = gate(gates, first->value);
    }
    /* An optimizer may work out a size without the tensor, so no size counts as waiting. */
    for (size_t i = 0; i < node->result_count && first; i++)
        gates->epochs[node->results[i]->id] = is_size ? 1 : gates->epoch + 1;
}

static void add_gates(tg_export_pass *pass, value_list passed)
{
    tg_graph *graph = pass->model.graph;
    tg_region *body = &graph->body;
    gating gates = {.lower = pass->lower,
                    .epochs = TG_ARRAY(pass->arena, size_t, graph->value_count),
                    .gated = TG_ARRAY(pass->arena, tg_value *, graph->value_count),
                    .gated_epochs = TG_ARRAY(pass->arena, size_t, graph->value_count)};
    for (size_t i = 0; i < body->inputs.count; i++)
        gates.epochs[body->inputs.items[i]->id] = 1;
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_node *node = body->nodes.items[i];
        if (gates.epoch < passed.count && node == passed.items[gates.epoch]->node)
            gates.zero = passed.items[gates.epoch++];
        else
            gate_node(&gates, node,
                      tg_onnx_is_size_arithmetic(pass->lower, node) || tg_onnx_is(node, "Shape"));
    }
    for (size_t i = 0; i < body->outputs.count; i++)
        if (gates.epochs[body->outputs.items[i].arg.value->id] > gates.epoch)
            return;
    tg_onnx_set_site(pass->lower, (tg_site){0});
    body->outputs.items[0].arg.value = gate(&gates, body->outputs.items[0].arg.value);
}

void tg_guards_finish(tg_export_pass *pass)
{
    report_guards(pass);
    size_t count = pass->model.graph->node_count;
    bool *is_ordinary = TG_ARRAY(pass->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        is_ordinary[i] = tg_onnx_scheduled(pass->lower, i) != NULL;

    /* A gate must not share a node of the program's, which may itself get a gate. */
    tg_onnx_stop_sharing(pass->lower);
    value_list passed = {0};
    tg_onnx_begin_size_arithmetic(pass->lower);
    value_list order = add_guard_nodes(pass, &passed);
    tg_onnx_end_size_arithmetic(pass->lower);
    tg_onnx_values guards = {passed.items, passed.count}, all = {order.items, order.count};
    tg_onnx_schedule(pass->lower, guards, all);
    if (!passed.count)
        return;
    add_gates(pass, passed);
    tg_onnx_schedule(pass->lower, guards, all);

    const tg_region *body = &pass->model.graph->body;
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_node *node = body->nodes.items[i];
        if (!node->name && (node->id >= count || !is_ordinary[node->id]))
            node->name = tg_format(pass->arena, "truegraph_guard/%s", node->op->base);
    }
}
