/* Finds where a parameter's gradient stops. Both passes walk the forward nodes backwards, as the
 * gradient does, and hand each operand the node that is to blame for what it lacks. */
#include "ops/table.h"
#include "passes/measured.h"

static bool is_forward(const tg_node *node)
{
    return !(node->flags & TG_NODE_BACKWARD) && !tg_node_is_guard(node);
}

static void report(tg_graph *graph, const char *kind, const tg_value *parameter,
                   const tg_node *cause, const char *message)
{
    tg_site site = cause ? cause->site : (tg_site){0};
    tg_graph_add_finding(graph, (tg_finding){kind, parameter->name, message, TG_WARNING, site});
}

/* Gradients that are all zero. */

typedef struct blame {
    const tg_node **stoppers; /* by value id */
    const tg_node *stopper;   /* for the operands being visited */
} blame;

static bool has_nonzero_gradient(const tg_value *value)
{
    const tg_statistics *statistics = value->statistics;
    return statistics && statistics->has_gradient && statistics->gradient_norm != 0;
}

static void blame_operand(void *state, tg_value *value)
{
    blame *self = state;
    self->stoppers[value->id] = self->stopper;
}

static const char *why_zero(tg_arena *arena, const tg_node *stopper)
{
    if (!stopper)
        return "";
    const tg_statistics *result = stopper->results[0]->statistics;
    bool is_dead = result && result->zeros == result->count;
    return tg_format(arena, " It vanishes at %s%s.", tg_node_phrase(arena, stopper),
                     is_dead ? ", whose result is all zero" : "");
}

void tg_lint_zero_gradients(tg_graph *graph)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    blame self = {TG_ARRAY(arena, const tg_node *, graph->value_count)};
    for (size_t n = graph->body.nodes.count; n-- > 0;) {
        const tg_node *node = graph->body.nodes.items[n];
        self.stopper = NULL;
        for (size_t i = 0; i < node->result_count && !self.stopper; i++)
            self.stopper =
                has_nonzero_gradient(node->results[i]) ? node : self.stoppers[node->results[i]->id];
        if (self.stopper && is_forward(node))
            tg_node_visit_contents(node, &(tg_visitor){blame_operand, NULL, &self});
    }
    for (size_t i = 0; i < graph->weights.count; i++) {
        const tg_value *weight = graph->weights.items[i];
        const tg_statistics *statistics = weight->statistics;
        if (weight->origin != TG_ORIGIN_PARAMETER || !statistics || statistics->count == 0 ||
            !statistics->has_gradient || has_nonzero_gradient(weight))
            continue;
        const tg_node *stopper = self.stoppers[weight->id];
        report(graph, "zero-gradient", weight, stopper,
               tg_format(arena, "The gradient of `%s` is all zero.%s",
                         weight->name ? weight->name : "", why_zero(arena, stopper)));
    }
}

/* Gradients that are missing. */

/* How a value reaches the loss. */
typedef struct route {
    const tg_node *user; /* its first; NULL for the loss itself */
    const tg_node *cut;  /* the first node on the way that no gradient passes, if there is one */
    bool exists;
} route;

typedef struct router {
    route *of_values, *of_memory; /* by value id; the second by that of the memory's owner */
    route current;                /* for the operands being visited */
} router;

static const tg_value *owner_of(const tg_value *value)
{
    while (value->view_of)
        value = value->view_of;
    return value;
}

static void merge_route(route *known, route other)
{
    if (!other.exists)
        return;
    *known = (route){other.user, other.cut ? other.cut : known->cut, true};
}

static void route_operand(void *state, tg_value *value)
{
    router *self = state;
    merge_route(&self->of_values[value->id], self->current);
    merge_route(&self->of_memory[owner_of(value)->id], self->current);
}

static void take_route_of_target(void *state, tg_value *value)
{
    router *self = state;
    merge_route(&self->current, self->of_memory[owner_of(value)->id]);
}

static bool cuts_gradients(const tg_node *node)
{
    if (node->op->traits & TG_TRAIT_DETACHES)
        return true;
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_type *type = &node->results[i]->type;
        if (type->kind == TG_TYPE_TENSOR &&
            tg_dtype_about(type->dtype)->category >= TG_CATEGORY_FLOAT)
            return false;
    }
    return node->result_count > 0;
}

static void route_node(router *self, const tg_node *node)
{
    self->current = (route){0};
    for (size_t i = 0; i < node->result_count; i++)
        merge_route(&self->current, self->of_values[node->results[i]->id]);
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){take_route_of_target, NULL, self});
    if (!self->current.exists)
        return;
    self->current.user = node;
    if (cuts_gradients(node))
        self->current.cut = node;
    tg_node_visit_contents(node, &(tg_visitor){route_operand, NULL, self});
}

static const char *why_missing(tg_arena *arena, route found)
{
    if (!found.user)
        return "";
    if (found.cut)
        return tg_format(arena, " It is cut off by %s.", tg_node_phrase(arena, found.cut));
    return tg_format(arena,
                     " %s uses it, but autograd does not follow that to the loss, as under "
                     "`torch.no_grad()`.",
                     tg_node_phrase(arena, found.user));
}

void tg_explain_missing_gradients(tg_graph *graph, tg_values losses, tg_values parameters)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    router self = {TG_ARRAY(arena, route, graph->value_count),
                   TG_ARRAY(arena, route, graph->value_count),
                   {.exists = true}};
    for (size_t i = 0; i < losses.count; i++)
        route_operand(&self, losses.items[i]);
    for (size_t n = graph->body.nodes.count; n-- > 0;)
        if (is_forward(graph->body.nodes.items[n]))
            route_node(&self, graph->body.nodes.items[n]);
    for (size_t i = 0; i < parameters.count; i++) {
        const tg_value *parameter = parameters.items[i];
        route found = self.of_values[parameter->id];
        report(graph, "no-gradient", parameter, found.cut ? found.cut : found.user,
               tg_format(arena, "`%s` requires a gradient and gets none.%s",
                         parameter->name ? parameter->name : "", why_missing(arena, found)));
    }
}
