/* Branches and loops. The memory from outside that one writes to becomes further results, and for
 * a loop further carried values. */
#include "ir/control.h"

#include "passes/functionalize/functionalizer.h"

typedef struct control {
    tg_functionalizer *f;
    const tg_node *node;
    tg_value_list written; /* bases from outside */
    tg_map is_written;     /* the same */
} control;

static void note_write(control *self, const tg_value *value)
{
    tg_functionalizer *f = self->f;
    /* The region's own values are not defined yet, so they have no base. */
    const tg_value *base = tg_aliases_base(f->aliases, value);
    while (base && !tg_map_get(&self->is_written, base)) {
        tg_map_put(f->rewrite.arena, &self->is_written, base, base);
        TG_PUSH(f->rewrite.arena, &self->written, base);
        base = tg_aliases_next_overlap(f->aliases, base);
    }
}

static void find_writes(control *self, const tg_region *region)
{
    tg_node_list nodes = tg_control_flatten(region, self->f->rewrite.arena);
    for (size_t n = 0; n < nodes.count; n++) {
        tg_value_list written = tg_written_values(self->f, nodes.items[n]);
        for (size_t i = 0; i < written.count; i++)
            note_write(self, written.items[i]);
    }
}

/* An outer view that the region only reads is brought up to date once, out here. */
static void refresh_unwritten(void *state, tg_value *value)
{
    const control *self = state;
    tg_aliases *aliases = self->f->aliases;
    bool is_outer = tg_aliases_initial(aliases, value) != NULL;
    if (is_outer && !tg_map_get(&self->is_written, tg_aliases_base(aliases, value)))
        tg_aliases_read(aliases, value);
}

static tg_value *add_input(const control *self, tg_region *region, const char *name, tg_type type)
{
    tg_graph *graph = self->f->rewrite.graph;
    tg_value *input = tg_value_new(graph, TG_ORIGIN_INPUT, name, type);
    TG_PUSH(graph->arena, &region->inputs, input);
    return input;
}

static void add_output(const control *self, tg_region *region, tg_arg arg)
{
    TG_PUSH(self->f->rewrite.graph->arena, &region->outputs, (tg_output){.arg = arg});
}

static tg_arg contents_of(const control *self, const tg_value *base)
{
    return tg_arg_value(tg_aliases_read(self->f->aliases, base));
}

/* What is known inside the region that is argument number `position`. */
static tg_facts *facts_inside(const control *self, size_t position)
{
    const tg_graph *graph = self->f->rewrite.graph;
    tg_facts *facts = tg_facts_copy(self->f->rewrite.arena, graph->facts);
    if (tg_node_is_if(self->node)) {
        tg_sym test = self->node->args[TG_IF_CONDITION].number;
        tg_facts_assume(facts, position == TG_IF_THEN ? test : tg_sym_not(graph->ctx, test));
    }
    return facts;
}

static tg_arg rewrite_region(const control *self, size_t position)
{
    tg_functionalizer *f = self->f;
    tg_graph *graph = f->rewrite.graph;
    const tg_region *source = self->node->args[position].region;
    tg_region *outer = f->rewrite.region, *region = TG_NEW(graph->arena, tg_region);
    tg_region *current = graph->current;
    tg_facts *facts = graph->facts;
    size_t mark = tg_aliases_enter(f->aliases);
    graph->facts = facts_inside(self, position);
    f->rewrite.region = graph->current = region;
    f->rewrite.cause = self->node;
    for (size_t i = 0; i < source->inputs.count; i++) {
        const tg_value *input = source->inputs.items[i];
        tg_aliases_define(f->aliases, input, add_input(self, region, input->name, input->type),
                          NULL);
    }
    for (size_t i = 0; tg_node_is_loop(self->node) && i < self->written.count; i++) {
        const tg_value *base = self->written.items[i];
        tg_aliases_replace(f->aliases, base, add_input(self, region, NULL, base->type));
    }
    for (size_t i = 0; i < source->nodes.count; i++)
        tg_functionalize_node(f, source->nodes.items[i]);
    for (size_t i = 0; i < source->outputs.count; i++)
        add_output(self, region, tg_functionalize_arg(f, source->outputs.items[i].arg));
    for (size_t i = 0; i < self->written.count; i++)
        add_output(self, region, contents_of(self, self->written.items[i]));
    tg_aliases_leave(f->aliases, mark);
    f->rewrite.region = outer;
    graph->current = current;
    graph->facts = facts;
    return (tg_arg){TG_ARG_REGION, .region = region};
}

static tg_arg initial_values(const control *self)
{
    const tg_arg *given = &self->node->args[TG_LOOP_INITIAL];
    tg_arg all = tg_arg_list(self->f->rewrite.graph, given->count + self->written.count);
    for (size_t i = 0; i < given->count; i++)
        all.items[i] = tg_functionalize_arg(self->f, given->items[i]);
    for (size_t i = 0; i < self->written.count; i++)
        all.items[given->count + i] = contents_of(self, self->written.items[i]);
    return all;
}

static void define_results(const control *self, tg_node *made)
{
    tg_functionalizer *f = self->f;
    for (size_t i = 0; i < self->node->result_count; i++) {
        const tg_value *old = self->node->results[i];
        tg_value *result = tg_node_add_result(f->rewrite.graph, made, old->type);
        result->name = old->name;
        tg_aliases_define(f->aliases, old, result, NULL);
    }
    for (size_t i = 0; i < self->written.count; i++) {
        const tg_value *base = self->written.items[i];
        tg_aliases_replace(f->aliases, base,
                           tg_node_add_result(f->rewrite.graph, made, base->type));
    }
}

void tg_functionalize_control(tg_functionalizer *f, const tg_node *node)
{
    control self = {f, node};
    tg_regions regions = tg_control_regions(node);
    for (size_t k = 0; k < regions.count; k++)
        find_writes(&self, regions.items[k]);
    for (size_t i = 0; i < self.written.count; i++)
        tg_aliases_read(f->aliases, self.written.items[i]); /* no view holds a write back */
    tg_node_visit(node, &(tg_visitor){refresh_unwritten, NULL, &self});

    tg_arg *args = TG_COPY(f->rewrite.arena, tg_arg, node->args, node->arg_count);
    if (tg_node_is_loop(node))
        args[TG_LOOP_INITIAL] = initial_values(&self);
    for (size_t i = 0; i < node->arg_count; i++)
        if (args[i].kind == TG_ARG_REGION)
            args[i] = rewrite_region(&self, i);
    f->rewrite.cause = node;
    define_results(&self, tg_rewrite_call(&f->rewrite, node, node->op, args));
}
