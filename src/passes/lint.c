/* Findings that a functional graph's structure shows. */
#include <inttypes.h>
#include <string.h>

#include "ir/control.h"
#include "ir/wording.h"
#include "passes/failure.h"
#include "passes/from_weights.h"
#include "passes/liveness.h"
#include "passes/measured.h"

typedef struct linter {
    tg_graph *graph;
    tg_arena *arena;
    tg_liveness live;
    tg_map bindings;
    const bool *from_weights; /* by value id; NULL until it is needed */
    tg_map lines;             /* where each kind of finding was reported */
} linter;

static void report(const linter *lint, const char *kind, tg_severity severity, const char *subject,
                   tg_site site, const char *message)
{
    tg_graph_add_finding(lint->graph, (tg_finding){kind, subject, message, severity, site});
}

/* Whether this is the first `kind` on the site's line, or in its module if it has no line. */
static bool is_first_here(linter *lint, const char *kind, tg_site site)
{
    tg_context *ctx = lint->graph->ctx;
    const char *place = site.location.file ? site.location.file
                        : site.scope       ? site.scope->path
                                           : "";
    const char *key = tg_intern(ctx, tg_format(lint->arena, "%s %s", kind, place));
    return tg_map_insert(lint->arena, &lint->lines, key, (uintptr_t)site.location.line)->number++ ==
           0;
}

static const char *subject_of(const tg_node *node)
{
    return node->site.scope ? node->site.scope->path : node->op->base;
}

static const char *name_of(const tg_value *value)
{
    return value->name ? value->name : "";
}

/* Inputs. */

static void supply_symbols(const linter *lint, tg_map *supplied, const tg_value *input)
{
    const tg_sym *symbols;
    for (size_t i = tg_type_numbers(&input->type, &symbols); i-- > 0;)
        if (symbols[i])
            tg_map_put(lint->arena, supplied, symbols[i], input);
}

static bool has_wanted_symbol(const linter *lint, const tg_map *supplied, const tg_value *input)
{
    const tg_sym *symbols;
    for (size_t i = tg_type_numbers(&input->type, &symbols); i-- > 0;)
        if (symbols[i] && tg_map_find(&lint->live.symbols, symbols[i], 0) &&
            !tg_map_get(supplied, symbols[i]))
            return true;
    return false;
}

/* An input is also needed for a size that no input in use has. */
static void need_inputs_for_symbols(linter *lint)
{
    const tg_region *body = &lint->graph->body;
    tg_map supplied = {0};
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        tg_need *need = &lint->live.values[input->id];
        if (input->type.kind == TG_TYPE_NUMBER && has_wanted_symbol(lint, &(tg_map){0}, input))
            *need = TG_NEED_CONTENTS;
        if (*need != TG_NEED_NOTHING)
            supply_symbols(lint, &supplied, input);
    }
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        tg_need *need = &lint->live.values[input->id];
        if (*need == TG_NEED_NOTHING && has_wanted_symbol(lint, &supplied, input))
            *need = TG_NEED_TYPE;
    }
}

/* The argument of the call that holds `input`: the first part of its path. */
static const char *argument_of(const linter *lint, const tg_value *input)
{
    const char *path = name_of(input);
    return tg_intern_bytes(lint->graph->ctx, path, strcspn(path, "."));
}

static void lint_inputs(linter *lint)
{
    const tg_region *body = &lint->graph->body;
    need_inputs_for_symbols(lint);
    tg_map used_arguments = {0};
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        if (lint->live.values[input->id] != TG_NEED_NOTHING)
            tg_map_put(lint->arena, &used_arguments, argument_of(lint, input), input);
    }
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        const char *name = name_of(input), *argument = argument_of(lint, input);
        tg_need need = lint->live.values[input->id];
        if (need == TG_NEED_TYPE)
            report(lint, "shape-only-input", TG_NOTE, name, (tg_site){0},
                   tg_format(lint->arena, "Only the sizes and type of `%s` are used.", name));
        if (need != TG_NEED_NOTHING)
            continue;
        if (!tg_map_get(&used_arguments, argument))
            name = argument;
        report(lint, "unused-input", TG_WARNING, name, (tg_site){0},
               tg_format(lint->arena, "No output depends on the input `%s`.", name));
    }
}

static void lint_changed_inputs(const linter *lint)
{
    const tg_region *body = &lint->graph->body;
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        if (!output->target || output->target->origin != TG_ORIGIN_INPUT ||
            (output->role != TG_ROLE_WRITE && output->role != TG_ROLE_REPLACE))
            continue;
        const char *name = name_of(output->target);
        const tg_node *writer = output->arg.kind == TG_ARG_VALUE ? output->arg.value->node : NULL;
        report(lint, "mutated-input", TG_WARNING, name, writer ? writer->site : (tg_site){0},
               tg_format(lint->arena,
                         "The call changes its input `%s` in place. Its new value is an output of "
                         "the graph.",
                         name));
    }
}

static void lint_parameters(const linter *lint)
{
    for (size_t i = 0; i < lint->graph->weights.count; i++) {
        const tg_value *weight = lint->graph->weights.items[i];
        if (weight->origin != TG_ORIGIN_PARAMETER ||
            lint->live.values[weight->id] != TG_NEED_NOTHING)
            continue;
        const char *name = name_of(weight);
        report(lint, "unused-parameter", TG_NOTE, name, (tg_site){0},
               tg_format(lint->arena, "No output depends on the parameter `%s`.", name));
    }
}

/* Nodes. */

/* A view costs nothing, and is often taken only to ask for its sizes. Nor does an empty tensor. */
static bool does_work(const tg_node *node)
{
    return !(node->flags & TG_NODE_SYNTHETIC) && !tg_node_is_control(node) &&
           !(node->result_count > 0 &&
             (node->results[0]->view_of || tg_type_numel_hint(&node->results[0]->type) == 0));
}

static void report_value_branch(const linter *lint, const tg_node *guard)
{
    const char *condition = tg_guard_words(lint->arena, &lint->bindings, guard);
    const char *advice = tg_is_library_line(guard->site.location)
                             ? "The line is a library's: capture with an example like the inputs "
                               "that you will use, or only the part of the model before it."
                             : "A choice made with torch.where holds for all values.";
    report(lint, "value-branch", guard->flags & TG_NODE_ASSERTION ? TG_NOTE : TG_WARNING, condition,
           guard->site,
           tg_format(lint->arena,
                     "Python code depends on a tensor's values, so the graph holds only while "
                     "`%s`. %s",
                     condition, advice));
}

/* No input can break it, as with the switches and scales of a quantized model. */
static void report_weight_branch(const linter *lint, const tg_node *guard)
{
    const char *condition = tg_guard_words(lint->arena, &lint->bindings, guard);
    report(lint, "value-branch", TG_NOTE, condition, guard->site,
           tg_format(lint->arena,
                     "Python code depends on a weight's values, so the graph holds only while "
                     "`%s`.",
                     condition));
}

static void lint_node(linter *lint, const tg_node *node)
{
    tg_need need = lint->live.nodes[node->id];
    tg_sym condition = tg_node_condition(node);
    /* Dead code in an installed package is not the user's to remove. */
    if (need == TG_NEED_NOTHING && does_work(node) && !tg_is_library_line(node->site.location) &&
        is_first_here(lint, "dead-code", node->site))
        report(lint, "dead-code", TG_NOTE, subject_of(node), node->site,
               tg_format(lint->arena, "No output depends on the result of `%s`.", node->op->base));
    if (need == TG_NEED_CONTENTS && node->flags & TG_NODE_READS_UNINITIALIZED &&
        is_first_here(lint, "uninitialized-read", node->site))
        report(lint, "uninitialized-read", TG_WARNING, subject_of(node), node->site,
               tg_format(lint->arena,
                         "`%s` reads memory that nothing has written. The graph has zeros there; "
                         "use torch.zeros if that is what you mean.",
                         node->op->base));
    if (!condition || !(condition->sources & TG_FROM_DATA))
        return;
    if (!lint->from_weights)
        lint->from_weights = tg_values_from_weights(lint->graph, lint->arena);
    if (tg_is_from_weights(lint->arena, lint->from_weights, &lint->bindings, condition)) {
        if (is_first_here(lint, "weight-branch", node->site))
            report_weight_branch(lint, node);
    } else if (is_first_here(lint, node->flags & TG_NODE_ASSERTION ? "assertion" : "value-branch",
                             node->site)) {
        report_value_branch(lint, node);
    }
}

/* The guard on values that left PyTorch is no branch of the user's, and has its own finding. */
static void excuse_escapes(linter *lint)
{
    for (size_t i = 0; i < lint->graph->findings.count; i++) {
        const tg_finding *finding = &lint->graph->findings.items[i];
        if (tg_equal(finding->kind, "escaped-value"))
            is_first_here(lint, "value-branch", finding->site);
    }
}

/* Dynamic sizes. */

static void report_pinned(const linter *lint, tg_sym symbol, int64_t value, tg_site site)
{
    const char *advice =
        tg_is_library_line(site.location)
            ? "The line is a library's: leave this size out of `dynamic`, and "
              "capture once for each value that you need."
            : "Use torch.full for `[value] * n`, and tensor operations "
              "(torch.arange, broadcasting) for `range(n)` or a loop over a tensor.";
    report(lint, "pinned-size", TG_WARNING, symbol->name, site,
           tg_format(lint->arena,
                     "`%s` is declared dynamic, but this line fixes it at %" PRId64 ". %s",
                     symbol->name, value, advice));
}

static tg_sym_list pinned_symbols(const linter *lint)
{
    const tg_region *body = &lint->graph->body;
    tg_sym_list pinned = {0};
    tg_map seen = {0};
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_sym *symbols;
        size_t count = tg_type_numbers(&body->inputs.items[i]->type, &symbols);
        for (size_t k = 0; k < count; k++) {
            tg_sym symbol = symbols[k];
            if (symbol && symbol->op == TG_SYM_SYMBOL && symbol->kind == TG_NUMBER_INT &&
                tg_map_insert(lint->arena, &seen, symbol, 0)->number++ == 0 &&
                tg_facts_leave_one_value(lint->graph->facts, symbol))
                TG_PUSH(lint->arena, &pinned, symbol);
        }
    }
    return pinned;
}

/* Goes through the guards again, to find the one after which each symbol has one value left. */
static void lint_pinned_sizes(const linter *lint)
{
    const tg_region *body = &lint->graph->body;
    tg_sym_list waiting = pinned_symbols(lint);
    tg_facts *facts = tg_facts_new(lint->arena);
    for (size_t i = 0; i < body->nodes.count && waiting.count > 0; i++) {
        const tg_node *node = body->nodes.items[i];
        if (!tg_node_condition(node))
            continue;
        tg_facts_assume(facts, tg_node_condition(node));
        size_t count = waiting.count;
        waiting.count = 0;
        for (size_t k = 0; k < count; k++) {
            tg_sym symbol = waiting.items[k];
            if (tg_facts_leave_one_value(facts, symbol))
                report_pinned(lint, symbol, tg_facts_range(facts, symbol).low, node->site);
            else
                waiting.items[waiting.count++] = symbol;
        }
    }
}

void tg_lint(tg_graph *graph)
{
    linter lint = {.graph = graph, .arena = tg_scratch(graph->ctx)};
    lint.live = tg_find_live(graph, lint.arena, TG_DROP_RANDOM, NULL);
    if (graph->is_measured) {
        tg_lint_non_finite(graph);
        tg_lint_zero_gradients(graph);
    }
    if (tg_graph_is_partial(graph))
        return;
    lint.bindings = tg_graph_bindings(graph, lint.arena);
    lint_inputs(&lint);
    lint_changed_inputs(&lint);
    lint_pinned_sizes(&lint);
    excuse_escapes(&lint);
    tg_node_list nodes = tg_control_flatten(&graph->body, lint.arena);
    for (size_t i = 0; i < nodes.count; i++)
        lint_node(&lint, nodes.items[i]);
    lint_parameters(&lint);
}

void tg_refuse_if_blocked(const tg_graph *graph, const char *action)
{
    for (size_t i = 0; i < graph->findings.count; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        if (finding->severity != TG_BLOCKER)
            continue;
        tg_arena *arena = tg_scratch(graph->ctx);
        bool has_site = finding->site.scope || finding->site.location.file;
        tg_fail(graph->ctx, TG_UNSUPPORTED, "cannot %s: %s (%s%s%s)", action,
                tg_printable(arena, finding->message), tg_printable(arena, finding->kind),
                has_site ? " at " : "", has_site ? tg_site_text(arena, finding->site) : "");
    }
}
