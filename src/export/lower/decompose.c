/* Lowers a node through another graph that computes the same. */
#include "export/lower/pass.h"
#include "passes/passes.h"

enum { DEEPEST_DECOMPOSITION = 16 };

typedef struct operand_walk {
    tg_source_graph *outer, *inner;
    size_t count;
} operand_walk;

static size_t count_symbols(const tg_graph *graph)
{
    size_t count = 0;
    while (count < graph->body.inputs.count &&
           graph->body.inputs.items[count]->type.kind == TG_TYPE_NUMBER)
        count++;
    return count;
}

static void pass_operand(void *state, tg_value *value)
{
    operand_walk *walk = state;
    const tg_region *body = &walk->inner->graph->body;
    if (walk->count < body->inputs.count)
        walk->inner->lowered[body->inputs.items[walk->count]->id] =
            tg_lowered_value(walk->outer, value);
    walk->count++;
}

static void check_interface(const tg_graph *graph, const tg_node *node, size_t operand_count)
{
    size_t result_count = 0;
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        if (graph->body.outputs.items[i].role != TG_ROLE_RESULT)
            tg_fail(graph->ctx, TG_UNSUPPORTED,
                    "its decomposition changes an argument or a weight");
        result_count++;
    }
    if (operand_count != graph->body.inputs.count || result_count != node->result_count)
        tg_fail(graph->ctx, TG_UNSUPPORTED, "its decomposition gives %zu results where it has %zu",
                result_count, node->result_count);
}

/* What comes from data is only known to be the declared size in the example. */
static void reconcile(tg_source_graph *inner, tg_sym declared, tg_sym found)
{
    tg_export_pass *pass = inner->pass;
    bool is_fresh = declared->op == TG_SYM_SYMBOL && !tg_onnx_is_bound(pass->lower, declared);
    if (is_fresh || declared == found || !(found->sources & TG_FROM_DATA))
        return;
    tg_graph_guard(pass->region->conditions, tg_sym_eq(pass->ctx, found, declared),
                   tg_onnx_site(pass->lower));
    tg_guards_take(pass, inner->outer_node->op);
}

static bool differs_in_example(const tg_type *found, const tg_type *declared)
{
    if (found->rank != declared->rank ||
        tg_dtype_is_complex(found->dtype) != tg_dtype_is_complex(declared->dtype))
        return true;
    for (int axis = 0; axis < found->rank; axis++) {
        tg_sym own = found->sizes[axis], wanted = declared->sizes[axis];
        if (!(own->sources & TG_FROM_DATA) && own->has_hint && wanted->has_hint &&
            own->hint.i != wanted->hint.i)
            return true;
    }
    return false;
}

static tg_value *take_output(tg_source_graph *inner, const tg_arg *output, const tg_type *declared)
{
    tg_lower *lower = inner->pass->lower;
    if (declared->kind == TG_TYPE_NONE)
        return NULL;
    tg_type type = tg_onnx_type(lower, declared);
    if (output->kind == TG_ARG_NUMBER && declared->kind == TG_TYPE_NUMBER)
        return tg_onnx_number(lower, output->number, type.dtype);
    const tg_type *found = output->kind == TG_ARG_VALUE ? &output->value->type : NULL;
    if (!found || differs_in_example(found, declared))
        tg_fail(lower->ctx, TG_UNSUPPORTED, "its decomposition gives %s where it has %s",
                found ? tg_type_text(lower->arena, found) : "no tensor",
                tg_type_text(lower->arena, declared));
    for (int axis = 0; axis < found->rank; axis++)
        reconcile(inner, declared->sizes[axis], found->sizes[axis]);
    tg_value *value = tg_onnx_cast(lower, tg_lowered_value(inner, output->value), type.dtype);
    return tg_onnx_declare(lower, value, type.sizes, (size_t)type.rank);
}

/* The user's decomposition of an operator may use that operator. */
static bool is_within(const tg_source_graph *source, const tg_op *op)
{
    for (; source->outer; source = source->outer)
        if (source->outer_node->op == op)
            return true;
    return false;
}

bool tg_lower_decomposed(tg_source_graph *source, const tg_node *node, bool by_user,
                         tg_value **results, const char **why)
{
    tg_export_pass *pass = source->pass;
    const tg_host *host = pass->host;
    if (!host || !host->decompose || (by_user && is_within(source, node->op)))
        return false;
    if (source->depth >= DEEPEST_DECOMPOSITION)
        tg_fail(pass->ctx, TG_UNSUPPORTED, "its decomposition never ends");
    const char *reason = NULL;
    tg_graph *graph = host->decompose(host, node, by_user, &reason);
    if (!graph) {
        *why = reason ? tg_format(pass->arena, "%s", reason) : NULL;
        return false;
    }
    graph = tg_graph_temporary(tg_functionalize(tg_graph_temporary(graph), host));
    tg_refuse_if_blocked(graph, "use its decomposition");
    tg_remove_dead(graph, TG_DROP_RANDOM);

    tg_source_graph *inner = tg_source_graph_new(pass, graph);
    inner->outer = source;
    inner->outer_node = node;
    inner->depth = source->depth + 1;
    operand_walk walk = {source, inner, count_symbols(graph)};
    tg_node_visit(node, &(tg_visitor){.value = pass_operand, .state = &walk});
    check_interface(graph, node, walk.count);
    tg_onnx_begin_inlining(pass->lower);
    tg_lower_nodes(inner, &graph->body);
    tg_onnx_end_inlining(pass->lower);
    for (size_t i = 0; i < node->result_count; i++)
        if (source->needs[node->results[i]->id] != TG_NEED_NOTHING)
            results[i] =
                take_output(inner, &graph->body.outputs.items[i].arg, &node->results[i]->type);
    return true;
}
