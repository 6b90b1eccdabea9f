/* Building graphs, and questions about their nodes. */
#include "ir/graph.h"

#include "ir/control.h"

tg_graph *tg_graph_new(tg_context *ctx, const char *name)
{
    tg_arena *arena = tg_arena_new(ctx);
    tg_graph *graph = TG_NEW(arena, tg_graph);
    graph->ctx = ctx;
    graph->arena = arena;
    graph->name = tg_intern(ctx, name ? name : "");
    graph->current = &graph->body;
    graph->facts = tg_facts_new(arena);
    return graph;
}

void tg_graph_free(tg_graph *graph)
{
    if (graph)
        tg_arena_free(graph->arena);
}

static void free_deferred(void *graph)
{
    tg_graph_free(graph);
}

tg_graph *tg_graph_temporary(tg_graph *graph)
{
    tg_defer(graph->ctx, free_deferred, graph);
    return graph;
}

tg_graph *tg_graph_like(const tg_graph *graph)
{
    tg_graph *like = tg_graph_new(graph->ctx, graph->name);
    like->is_profiled = graph->is_profiled;
    like->is_measured = graph->is_measured;
    for (size_t i = 0; i < graph->findings.count; i++)
        tg_graph_add_finding(like, graph->findings.items[i]);
    for (size_t i = 0; i < graph->decided_tests.count; i++)
        TG_PUSH(like->arena, &like->decided_tests, graph->decided_tests.items[i]);
    for (size_t i = 0; i < graph->properties.count; i++)
        TG_PUSH(like->arena, &like->properties, graph->properties.items[i]);
    for (size_t i = 0; i < graph->empty_calls.count; i++)
        TG_PUSH(like->arena, &like->empty_calls, graph->empty_calls.items[i]);
    like->nanoseconds = graph->nanoseconds;
    return like;
}

tg_scope *tg_scope_new(tg_context *ctx, const tg_scope *parent, const char *name, const char *path,
                       const char *class_name)
{
    if (!path)
        path = parent ? tg_format(tg_scratch(ctx), "%s.%s", parent->path, name) : name;
    tg_scope scope = {parent,
                      tg_intern(ctx, name),
                      tg_intern(ctx, path),
                      tg_intern(ctx, class_name ? class_name : ""),
                      parent ? parent->depth + 1 : 1,
                      ctx->scope_count++};
    return TG_COPY(ctx->arena, tg_scope, &scope, 1);
}

void tg_value_set_type(tg_graph *graph, tg_value *value, tg_type type)
{
    if (type.rank > 0 && type.sizes)
        type.sizes = TG_COPY(graph->arena, tg_sym, type.sizes, type.rank);
    else
        type.sizes = TG_ARRAY(graph->arena, tg_sym, type.rank > 0 ? type.rank : 0);
    value->type = type;
}

tg_value *tg_value_new(tg_graph *graph, tg_origin origin, const char *name, tg_type type)
{
    tg_value *value = TG_NEW(graph->arena, tg_value);
    value->origin = origin;
    value->name = tg_intern(graph->ctx, name);
    tg_value_set_type(graph, value, type);
    value->id = graph->value_count++;
    return value;
}

tg_value *tg_graph_add_input(tg_graph *graph, const char *name, tg_type type)
{
    tg_value *value = tg_value_new(graph, TG_ORIGIN_INPUT, name, type);
    TG_PUSH(graph->arena, &graph->body.inputs, value);
    return value;
}

tg_value *tg_graph_add_weight(tg_graph *graph, tg_origin origin, const char *name, tg_type type)
{
    tg_value *value = tg_value_new(graph, origin, name, type);
    TG_PUSH(graph->arena, &graph->weights, value);
    return value;
}

tg_value *tg_graph_import(tg_graph *graph, const tg_value *value)
{
    tg_value *copy = value->origin == TG_ORIGIN_INPUT
                         ? tg_graph_add_input(graph, value->name, value->type)
                         : tg_graph_add_weight(graph, value->origin, value->name, value->type);
    copy->overlap_group = value->overlap_group;
    copy->data = value->data;
    copy->data_size = value->data_size;
    copy->handle = value->handle;
    copy->is_frozen = value->is_frozen;
    copy->statistics = value->statistics;
    copy->placement = value->placement;
    return copy;
}

tg_node *tg_node_new(tg_graph *graph, const tg_op *op, const tg_arg *args, size_t count,
                     tg_site site)
{
    if (op->schema && count > op->param_count)
        tg_fail(graph->ctx, TG_INVALID, "%s takes %zu arguments, but got %zu", op->name,
                op->param_count, count);
    tg_node *node = TG_NEW(graph->arena, tg_node);
    node->op = op;
    node->site = site;
    node->arg_count = op->schema ? op->param_count : count;
    node->args = tg_alloc_raw(graph->arena, node->arg_count, sizeof(tg_arg));
    for (size_t i = 0; i < node->arg_count; i++) {
        node->args[i] = i < count ? args[i] : tg_arg_default(graph, op, &op->params[i]);
        node->args[i].name = op->schema ? op->params[i].name : tg_intern(graph->ctx, args[i].name);
    }
    node->id = graph->node_count++;
    return node;
}

tg_node *tg_node_from_named(tg_graph *graph, const tg_op *op, tg_arg *args, tg_site site)
{
    for (size_t i = 0; i < op->param_count; i++)
        if (!args[i].name)
            args[i] = tg_arg_default(graph, op, &op->params[i]);
    return tg_node_new(graph, op, args, op->param_count, site);
}

tg_value *tg_node_add_result(tg_graph *graph, tg_node *node, tg_type type)
{
    tg_value *value = tg_value_new(graph, TG_ORIGIN_RESULT, NULL, type);
    value->node = node;
    size_t count = node->result_count;
    if ((count & (count - 1)) == 0) { /* the array is full at 0 and at each power of two */
        tg_value **results = TG_ARRAY(graph->arena, tg_value *, count ? count * 2 : 1);
        for (size_t i = 0; i < count; i++)
            results[i] = node->results[i];
        node->results = results;
    }
    node->results[node->result_count++] = value;
    return value;
}

void tg_region_append(tg_graph *graph, tg_region *region, tg_node *node)
{
    TG_PUSH(graph->arena, &region->nodes, node);
    tg_sym condition = tg_node_condition(node);
    if (condition && region == graph->current)
        tg_facts_assume(graph->facts, condition);
}

tg_node_list tg_region_take_nodes(tg_region *region, tg_arena *arena)
{
    size_t count = region->nodes.count;
    region->nodes.count = 0;
    return (tg_node_list){TG_COPY(arena, tg_node *, region->nodes.items, count), count, count};
}

tg_value *tg_graph_emit(tg_graph *graph, const tg_op *op, const tg_arg *args, size_t count,
                        tg_type type, tg_site site)
{
    tg_node *node = tg_node_new(graph, op, args, count, site);
    tg_value *result = tg_node_add_result(graph, node, type);
    tg_region_append(graph, graph->current, node);
    return result;
}

void tg_graph_add_output(tg_graph *graph, tg_output output)
{
    output.name = tg_intern(graph->ctx, output.name);
    output.arg.name = NULL;
    TG_PUSH(graph->arena, &graph->body.outputs, output);
}

void tg_graph_add_finding(tg_graph *graph, tg_finding finding)
{
    tg_context *ctx = graph->ctx;
    finding.kind = tg_intern(ctx, finding.kind);
    finding.subject = tg_intern(ctx, finding.subject ? finding.subject : "");
    finding.message = tg_intern(ctx, finding.message);
    tg_location at = finding.site.location;
    uint64_t key = tg_hash_mix((uintptr_t)finding.kind, (uintptr_t)tg_intern(ctx, at.file));
    key = tg_hash_mix(tg_hash_mix(key, (uint64_t)at.line), finding.severity == TG_BLOCKER);
    tg_map_entry *seen =
        tg_map_insert(graph->arena, &graph->found, finding.subject, (uintptr_t)key);
    if (seen->number)
        return;
    TG_PUSH(graph->arena, &graph->findings, finding);
    seen->number = 1;
}

const tg_arg *tg_node_arg(const tg_node *node, const char *name)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const char *other = node->args[i].name;
        if (other && other[0] == name[0] && tg_equal(other, name))
            return &node->args[i];
    }
    return NULL;
}

size_t tg_node_input_count(const tg_node *node)
{
    size_t count = 0;
    while (count < node->arg_count && !node->args[count].name)
        count++;
    return count;
}

tg_value *tg_node_input(const tg_node *node, size_t index)
{
    bool exists = index < node->arg_count && !node->args[index].name;
    return exists ? tg_arg_as_value(&node->args[index]) : NULL;
}

bool tg_node_flag(const tg_node *node, const char *name)
{
    tg_sym flag = tg_arg_as_number(tg_node_arg(node, name));
    return flag && !tg_sym_is(flag, 0);
}

bool tg_node_is_guard(const tg_node *node)
{
    return (node->op->flags & TG_OP_GUARD) != 0;
}

tg_sym tg_node_condition(const tg_node *node)
{
    bool has_one = tg_node_is_guard(node) && node->arg_count == 1;
    return has_one ? tg_arg_as_number(&node->args[0]) : NULL;
}

static bool updates_statistics(const tg_node *node)
{
    return tg_node_flag(node, "training") || tg_node_flag(node, "use_input_stats");
}

bool tg_node_writes(const tg_node *node, size_t index)
{
    const tg_op *op = node->op;
    if (!op->schema || node->args[index].kind == TG_ARG_NONE)
        return false;
    return op->params[index].is_written || (tg_op_may_write(op, index) && updates_statistics(node));
}

bool tg_node_is_mutating(const tg_node *node)
{
    if (!node->op->is_mutable && !(node->op->flags & TG_OP_UPDATES_STATS))
        return false;
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            return true;
    return false;
}

bool tg_node_reads_type_only(const tg_node *node, size_t index)
{
    return (index == 0 && (node->op->flags & TG_OP_SHAPE_ONLY)) ||
           (index == 1 && (node->op->flags & TG_OP_OTHER_SHAPE_ONLY));
}

void tg_node_visit_contents(const tg_node *node, const tg_visitor *visitor)
{
    for (size_t i = 0; i < node->arg_count; i++)
        if (!tg_node_reads_type_only(node, i))
            tg_arg_visit(&node->args[i], visitor);
}

static void bind(tg_arena *arena, tg_map *bindings, tg_sym sym, tg_binding binding)
{
    if (sym && sym->op == TG_SYM_SYMBOL && !tg_map_get(bindings, sym))
        tg_map_put(arena, bindings, sym, TG_COPY(arena, tg_binding, &binding, 1));
}

static void bind_values(tg_arena *arena, tg_map *bindings, tg_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const tg_type *type = &values[i]->type;
        if (type->kind == TG_TYPE_NUMBER)
            bind(arena, bindings, type->number, (tg_binding){values[i], -1});
        for (int axis = 0; type->kind == TG_TYPE_TENSOR && axis < type->rank; axis++)
            bind(arena, bindings, type->sizes[axis], (tg_binding){values[i], axis});
    }
}

static void bind_region(tg_arena *arena, tg_map *bindings, const tg_region *region)
{
    bind_values(arena, bindings, region->inputs.items, region->inputs.count);
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        tg_regions nested = tg_control_regions(node);
        for (size_t k = 0; k < nested.count; k++)
            bind_region(arena, bindings, nested.items[k]);
        bind_values(arena, bindings, node->results, node->result_count);
    }
}

tg_map tg_graph_bindings(const tg_graph *graph, tg_arena *arena)
{
    tg_map bindings = {0};
    bind_region(arena, &bindings, &graph->body);
    return bindings;
}

bool tg_value_binds(const tg_map *bindings, const tg_value *value, tg_sym number)
{
    const tg_binding *binding = number ? tg_map_get(bindings, number) : NULL;
    return binding && binding->value == value;
}
