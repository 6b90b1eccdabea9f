/* Follows each NaN and infinity of a measured graph from where it arises to where it ends. */
#include <inttypes.h>
#include <math.h>

#include "passes/measured.h"

/* From the most harmless to the worst. */
typedef enum fault { FINITE, INTENDED_INFINITY, INFINITE, NOT_A_NUMBER } fault;

/* What a value holds, and since when. */
typedef struct trail {
    fault fault;
    const tg_value *source;   /* the first value that had it */
    const tg_value *infinity; /* the intended one from which `source` was made, or NULL */
    const tg_node *to_nan;    /* where the source's infinity became NaN, or NULL */
} trail;

typedef struct tracker {
    tg_graph *graph;
    tg_arena *arena;
    trail *trails;     /* by value id */
    bool *is_reported; /* by value id */
    trail worst;       /* among the operands being visited */
} tracker;

const char *tg_node_phrase(tg_arena *arena, const tg_node *node)
{
    const tg_scope *scope = node->site.scope;
    return scope ? tg_format(arena, "`%s` in `%s`", node->op->base, scope->path)
                 : tg_format(arena, "`%s`", node->op->base);
}

static fault fault_in(const tg_statistics *statistics)
{
    if (!statistics || tg_statistics_non_finite(statistics) == 0)
        return FINITE;
    return statistics->nans > 0 ? NOT_A_NUMBER : INFINITE;
}

/* Masks come as inputs with -inf, and as buffers or constants with either sign. */
static void start_trail(tracker *self, const tg_value *value)
{
    fault found = fault_in(value->statistics);
    if (found == INFINITE && value->origin != TG_ORIGIN_PARAMETER &&
        (value->origin != TG_ORIGIN_INPUT || value->statistics->positive_infinities == 0))
        found = INTENDED_INFINITY;
    self->trails[value->id] = (trail){found, value};
}

static void note_operand(void *state, tg_value *value)
{
    tracker *self = state;
    const trail *operand = &self->trails[value->id];
    bool is_older = operand->fault != FINITE && operand->fault == self->worst.fault &&
                    operand->source->id < self->worst.source->id;
    if (operand->fault > self->worst.fault || is_older)
        self->worst = *operand;
}

static trail worst_operand(tracker *self, const tg_node *node)
{
    self->worst = (trail){FINITE};
    tg_node_visit_contents(node, &(tg_visitor){note_operand, NULL, self});
    return self->worst;
}

static bool has_infinite_literal(const tg_node *node)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind == TG_ARG_NUMBER && tg_sym_is_constant(arg->number) &&
            isinf(tg_number_as_double(arg->number->hint)))
            return true;
    }
    return false;
}

static trail trail_of_result(const tg_value *result, trail operand)
{
    if (!result->statistics) /* a pass added it, and it only moves elements */
        return operand;
    fault found = fault_in(result->statistics);
    if (found == FINITE)
        return (trail){FINITE};
    if (found == NOT_A_NUMBER && operand.fault == INFINITE)
        return (trail){NOT_A_NUMBER, operand.source, operand.infinity, result->node};
    if (found == NOT_A_NUMBER && operand.fault < INFINITE)
        return (trail){NOT_A_NUMBER, result, operand.source};
    if (found == NOT_A_NUMBER || operand.fault == INFINITE)
        return operand;
    if (has_infinite_literal(result->node))
        return (trail){INTENDED_INFINITY, result};
    if (operand.fault == NOT_A_NUMBER) /* which has gone, and left this */
        return (trail){INFINITE, operand.source, operand.infinity};
    return operand.fault == INTENDED_INFINITY ? operand : (trail){INFINITE, result};
}

static const char *value_phrase(tg_arena *arena, const tg_value *value)
{
    if (value->node)
        return tg_node_phrase(arena, value->node);
    return value->name ? tg_format(arena, "`%s`", value->name) : "a constant";
}

typedef struct ranges {
    tg_buffer *out;
    size_t count;
} ranges;

static void print_range(void *state, tg_value *value)
{
    enum { MAX_RANGES = 3 };
    ranges *list = state;
    const tg_statistics *statistics = value->statistics;
    if (!statistics || tg_statistics_non_finite(statistics) == statistics->count ||
        list->count++ >= MAX_RANGES)
        return;
    tg_buffer_printf(list->out, "%s[%.3g, %.3g]", list->count > 1 ? " and " : ", from operands in ",
                     statistics->minimum, statistics->maximum);
}

static void print_source(tg_buffer *out, const trail *found)
{
    const tg_value *source = found->source;
    const tg_statistics *statistics = source->statistics;
    bool is_nan = statistics->nans > 0;
    tg_buffer_printf(
        out, "%s %s %s, in %" PRId64 " of %" PRId64 " elements", is_nan ? "NaN" : "Infinity",
        source->node ? "first arises at" : "comes from", value_phrase(out->arena, source),
        is_nan ? statistics->nans : tg_statistics_non_finite(statistics), statistics->count);
    if (found->infinity)
        tg_buffer_printf(out, ", out of the infinity from %s",
                         value_phrase(out->arena, found->infinity));
    else if (source->node)
        tg_node_visit(source->node, &(tg_visitor){print_range, NULL, &(ranges){out}});
}

static void report(tracker *self, trail found, const char *destination)
{
    if (found.fault < INFINITE || self->is_reported[found.source->id])
        return;
    self->is_reported[found.source->id] = true;
    tg_buffer message = {.arena = self->arena};
    print_source(&message, &found);
    tg_buffer_puts(&message, ". It ");
    if (found.to_nan)
        tg_buffer_printf(&message, "becomes NaN at %s, and ",
                         tg_node_phrase(self->arena, found.to_nan));
    tg_buffer_printf(&message, "spreads to %s.", destination);

    const tg_node *node = found.source->node;
    tg_site site = node ? node->site : (tg_site){0};
    const char *subject = site.scope ? site.scope->path
                          : node     ? node->op->base
                                     : found.source->name;
    tg_graph_add_finding(self->graph, (tg_finding){"non-finite", subject, tg_buffer_text(&message),
                                                   TG_WARNING, site});
}

/* As `argmax` and `item` do. A test such as `isnan` gives bools, and so deals with it. */
static bool hides_nan(const tg_value *result)
{
    tg_dtype dtype = result->type.dtype;
    if (result->type.kind == TG_TYPE_NUMBER)
        return result->type.number->kind == TG_NUMBER_FLOAT;
    return result->type.kind == TG_TYPE_TENSOR &&
           tg_dtype_about(dtype)->category == TG_CATEGORY_INTEGER;
}

static void follow_node(tracker *self, const tg_node *node)
{
    if (tg_node_is_guard(node))
        return;
    trail operand = worst_operand(self, node);
    for (size_t i = 0; i < node->result_count; i++)
        if (node->results[i]->type.kind == TG_TYPE_TENSOR)
            self->trails[node->results[i]->id] = trail_of_result(node->results[i], operand);
    bool ends_here = node->result_count == 0
                         ? operand.fault >= INFINITE
                         : operand.fault == NOT_A_NUMBER && hides_nan(node->results[0]);
    if (ends_here)
        report(self, operand, tg_node_phrase(self->arena, node));
}

static void follow_output(tracker *self, const tg_output *output)
{
    if (output->arg.kind != TG_ARG_VALUE)
        return;
    const tg_value *value = output->arg.value;
    if (fault_in(output->statistics ? output->statistics : value->statistics) != FINITE)
        report(self, self->trails[value->id],
               tg_format(self->arena, "`%s`", output->name ? output->name : "output"));
}

void tg_lint_non_finite(tg_graph *graph)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    tracker self = {graph, arena, TG_ARRAY(arena, trail, graph->value_count),
                    TG_ARRAY(arena, bool, graph->value_count)};
    for (size_t i = 0; i < graph->body.inputs.count; i++)
        start_trail(&self, graph->body.inputs.items[i]);
    for (size_t i = 0; i < graph->weights.count; i++)
        start_trail(&self, graph->weights.items[i]);
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        follow_node(&self, graph->body.nodes.items[i]);
    for (size_t i = 0; i < graph->body.outputs.count; i++)
        follow_output(&self, &graph->body.outputs.items[i]);
}
