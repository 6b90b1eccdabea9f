#include "inspect/check.h"

#include "passes/liveness.h"

static void warn(tg_graph *graph, const char *kind, const char *name, const char *message)
{
    tg_graph_add_finding(graph, (tg_finding){kind, name, message, TG_WARNING});
}

static void check_inputs(tg_graph *graph, tg_arena *arena)
{
    const tg_region *body = &graph->body;
    bool *kept = TG_ARRAY(arena, bool, graph->node_count);
    /* An event file need not mark its outputs. */
    for (size_t i = 0; body->outputs.count == 0 && i < graph->node_count; i++)
        kept[i] = true;
    tg_liveness live = tg_find_live(graph, arena, TG_DROP_RANDOM, kept);
    for (size_t i = 0; i < body->inputs.count; i++) {
        const char *name = body->inputs.items[i]->name;
        if (live.values[body->inputs.items[i]->id] == TG_NEED_NOTHING)
            warn(graph, "unused-input", name,
                 tg_format(arena, "No output depends on the input `%s`.", name));
    }
}

typedef struct dependence {
    bool *values; /* by id: whether it depends on an input */
    bool is_found;
} dependence;

static void note_value(void *state, tg_value *value)
{
    dependence *self = state;
    self->is_found |= self->values[value->id];
}

static void note_number(void *state, tg_sym number)
{
    (void)number;
    ((dependence *)state)->is_found = true;
}

static void check_outputs(tg_graph *graph, tg_arena *arena)
{
    const tg_region *body = &graph->body;
    dependence self = {TG_ARRAY(arena, bool, graph->value_count)};
    const tg_visitor visitor = {note_value, note_number, &self};
    for (size_t i = 0; i < body->inputs.count; i++)
        self.values[body->inputs.items[i]->id] = true;
    for (size_t i = 0; i < body->nodes.count; i++) {
        const tg_node *node = body->nodes.items[i];
        self.is_found = false;
        tg_node_visit(node, &visitor);
        for (size_t k = 0; k < node->result_count; k++)
            self.values[node->results[k]->id] = self.is_found;
    }
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        const char *name = output->name ? output->name : "output";
        self.is_found = false;
        tg_arg_visit(&output->arg, &visitor);
        if (!self.is_found && output->role == TG_ROLE_RESULT)
            warn(graph, "constant-output", name,
                 tg_format(arena, "The output `%s` depends on no input.", name));
    }
}

static bool has_lost_edges(const tg_graph *graph)
{
    for (size_t i = 0; i < graph->findings.count; i++) {
        const char *kind = graph->findings.items[i].kind;
        if (tg_equal(kind, "cycle") || tg_equal(kind, "dangling-edge"))
            return true;
    }
    return false;
}

static void check_dependence(tg_document document, tg_graph *graph, tg_arena *arena)
{
    bool is_as_read = graph == document.graph;
    if (is_as_read)
        check_inputs(graph, arena);
    else
        tg_lint(graph);
    /* An event file need not mark its inputs. */
    if (document.kind != TG_FILE_EVENTS || graph->body.inputs.count > 0)
        check_outputs(graph, arena);
}

tg_document tg_read_checked(tg_context *ctx, const char *path, tg_purpose purpose)
{
    tg_document document = tg_read_document(ctx, path, purpose);
    if (document.kind != TG_FILE_TEXT)
        tg_check(document, tg_scratch(ctx));
    return document;
}

tg_problems tg_check(tg_document document, tg_arena *arena)
{
    tg_graph *graph = tg_document_dataflow(document);
    if (!has_lost_edges(graph))
        check_dependence(document, graph, arena);

    static const tg_severity severities[] = {TG_BLOCKER, TG_WARNING};
    tg_problems problems = {0};
    for (size_t k = 0; k < TG_COUNT(severities); k++) {
        for (size_t i = 0; i < graph->findings.count; i++) {
            if (graph->findings.items[i].severity == severities[k])
                TG_PUSH(arena, &problems, graph->findings.items[i]);
        }
    }
    return problems;
}
