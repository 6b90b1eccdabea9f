#include "record/record.h"

#include <string.h>

#include "record/blocks.h"

tg_recorder *tg_recorder_new(tg_graph *graph, tg_arena *arena)
{
    tg_recorder recorder = {graph->ctx, graph, arena};
    return TG_COPY(arena, tg_recorder, &recorder, 1);
}

tg_type tg_observed_type(tg_context *ctx, const tg_observed *observed)
{
    tg_sym *sizes = TG_ARRAY(tg_scratch(ctx), tg_sym, observed->rank);
    for (int axis = 0; axis < observed->rank; axis++)
        sizes[axis] = tg_sym_int(ctx, observed->sizes[axis]);
    return tg_tensor_type(observed->dtype, observed->rank, sizes);
}

static bool was_contiguous(const tg_observed *observed)
{
    int64_t expected = 1;
    for (int axis = observed->rank; axis-- > 0;) {
        if (observed->sizes[axis] <= 1)
            continue;
        if (observed->strides[axis] != expected)
            return false;
        expected *= observed->sizes[axis];
    }
    return true;
}

tg_memory *tg_record_outside(tg_recorder *recorder, tg_value *value, const tg_observed *observed)
{
    tg_memory *memory = TG_NEW(recorder->arena, tg_memory);
    memory->value = value;
    memory->root = memory;
    memory->is_constant =
        value->origin == TG_ORIGIN_PARAMETER || value->origin == TG_ORIGIN_CONSTANT;
    if (!tg_value_is_weight(value)) {
        memory->block = recorder->block;
        memory->is_layout_unknown = recorder->other_hints > 0;
    }
    memory->storage = observed->storage;
    memory->strides = TG_COPY(recorder->arena, int64_t, observed->strides, observed->rank);
    memory->is_in_order = was_contiguous(observed);
    while (recorder->memories.count <= value->id)
        TG_PUSH(recorder->arena, &recorder->memories, NULL);
    recorder->memories.items[value->id] = memory;
    return memory;
}

/* What a node's operands have in common. */
typedef struct operands {
    tg_recorder *recorder;
    bool vary, are_constant, are_literal, are_in_order, have_integers;
    uintptr_t storage; /* to look for */
    tg_value *sharing; /* the first operand with that storage */
} operands;

static void note_value(void *state, tg_value *value)
{
    operands *all = state;
    const tg_memory *memory = tg_memory_of(all->recorder, value);
    all->vary |= !tg_type_is_static(&value->type);
    all->are_constant &= memory->is_constant && memory->root->is_constant;
    all->are_literal &= memory->is_literal && memory->root->is_literal;
    all->are_in_order &= memory->is_in_order;
    all->have_integers |= tg_dtype_about(value->type.dtype)->category < TG_CATEGORY_FLOAT;
    if (!all->sharing && memory->storage == all->storage)
        all->sharing = value;
}

static void note_number(void *state, tg_sym number)
{
    (void)number;
    ((operands *)state)->vary = true;
}

static operands survey(tg_recorder *recorder, const tg_node *node, uintptr_t storage)
{
    operands all = {recorder, .are_constant = true, .are_literal = true, .are_in_order = true,
                    .storage = storage};
    tg_node_visit(node, &(tg_visitor){note_value, note_number, &all});
    return all;
}

typedef struct inference {
    tg_recorder *recorder;
    const tg_node *node;
    tg_arena *arena;
    tg_rule rule;
} inference;

static void run_rule(tg_context *ctx, void *state)
{
    (void)ctx;
    inference *job = state;
    job->rule = tg_infer(job->recorder->graph, job->node, job->arena);
}

static bool agrees(const tg_shape *shape, const tg_observed *observed)
{
    if (observed->kind != TG_TYPE_TENSOR || shape->is_opaque)
        return true;
    if (shape->rank != observed->rank)
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        tg_sym size = shape->sizes[axis];
        if (size && (!size->has_hint || size->kind != TG_NUMBER_INT ||
                     size->hint.i != observed->sizes[axis]))
            return false;
    }
    return true;
}

/* The rule's shapes; NULL if there is no rule, or the run contradicts it. */
static const tg_shape *checked_shapes(tg_recorder *recorder, const tg_node *node,
                                      const tg_observed *results, size_t count)
{
    const tg_op *op = node->op;
    bool gives_list = op->return_count > 0 && op->returns[0].is_list; /* whose length is guarded */
    if ((count == 0 && !gives_list) || !op->row || !op->row->infer)
        return NULL;
    inference job = {recorder, node, tg_scratch(recorder->ctx)};
    tg_status status = tg_try(recorder->ctx, run_rule, &job);
    if (status == TG_NO_MEMORY)
        tg_fail_again(recorder->ctx);
    if (status != TG_OK || job.rule.results.count != count)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (!agrees(&job.rule.results.items[i], &results[i]))
            return NULL;
    return job.rule.results.items;
}

static tg_sym fresh_size(tg_context *ctx, const tg_node *node, int axis, int64_t size)
{
    unsigned source = node->op->flags & TG_OP_DATA_SIZED ? TG_FROM_DATA : TG_FROM_RESULT;
    const char *name = tg_format(tg_scratch(ctx), "%s_dim%d", node->op->base, axis);
    return tg_sym_symbol(ctx, name, TG_NUMBER_INT, source, (tg_range){0, INT64_MAX},
                         &(tg_number){TG_NUMBER_INT, .i = size});
}

static tg_type number_type(tg_context *ctx, const tg_node *node, tg_number number)
{
    tg_range range = {INT64_MIN, INT64_MAX};
    if (number.kind == TG_NUMBER_BOOL)
        range = (tg_range){0, 1};
    const tg_op_row *row = node->op->row;
    const char *name = row && row->symbol_name ? row->symbol_name : node->op->base;
    return tg_number_type(tg_sym_symbol(ctx, name, number.kind, TG_FROM_DATA, range, &number));
}

/* Without a rule, sizes are taken as fixed only for PyTorch's own operators on floats of fixed
 * sizes: nothing says what a custom operator does, and integers may be counts or indices. A
 * gradient, though, has the sizes of what it is the gradient of. */
static bool has_fixed_sizes(const tg_node *node, const operands *all)
{
    /* A collective only moves elements, and an opaque node never runs. */
    if (tg_equal(node->op->space, "_c10d_functional") ||
        tg_equal(node->op->space, "truegraph_opaque"))
        return !all->vary;
    bool may_count = all->have_integers && !(node->op->traits & TG_TRAIT_GRADIENT);
    return !all->vary && !may_count && !(node->op->flags & TG_OP_DATA_SIZED) &&
           tg_equal(node->op->space, "aten");
}

/* `count` is the node's first fresh size, or NULL while it has none. */
static tg_type result_type(tg_context *ctx, const tg_node *node, const tg_observed *observed,
                           const tg_shape *shape, const operands *all, tg_sym *count)
{
    if (observed->kind == TG_TYPE_NUMBER)
        return number_type(ctx, node, observed->number);
    if (observed->kind != TG_TYPE_TENSOR)
        return (tg_type){observed->kind};
    if (!shape && has_fixed_sizes(node, all))
        return tg_observed_type(ctx, observed);
    tg_sym *sizes = shape ? shape->sizes : TG_ARRAY(tg_scratch(ctx), tg_sym, observed->rank);
    for (int axis = 0; axis < observed->rank; axis++) {
        if (sizes[axis])
            continue;
        bool is_known = *count && shape && shape->shares_count;
        sizes[axis] = is_known ? *count : fresh_size(ctx, node, axis, observed->sizes[axis]);
        *count = *count ? *count : sizes[axis];
    }
    return tg_tensor_type(observed->dtype, observed->rank, sizes);
}

static tg_view lasting_view(tg_recorder *recorder, const tg_shape *shape)
{
    tg_view view = shape->view;
    if (view.kind == TG_VIEW_PERMUTE)
        view.order = TG_COPY(recorder->arena, int, view.order, shape->rank);
    if (view.kind == TG_VIEW_STRIDED)
        view.strides = TG_COPY(recorder->arena, tg_sym, view.strides, shape->rank);
    return view;
}

static bool keeps_order(tg_view_kind kind)
{
    return kind == TG_VIEW_ALIAS || kind == TG_VIEW_RESHAPE || kind == TG_VIEW_SELECT ||
           kind == TG_VIEW_SLICE;
}

/* Of a list such as `broadcast_tensors` takes, each result shows the item in its own place. */
static tg_value *viewed_operand(const tg_recorder *recorder, const tg_node *node, size_t index,
                                const operands *all)
{
    const tg_arg *list = &node->args[0];
    if (list->kind != TG_ARG_LIST || index >= list->count ||
        list->items[index].kind != TG_ARG_VALUE)
        return all->sharing;
    tg_value *item = list->items[index].value;
    return tg_memory_of(recorder, item)->storage == all->storage ? item : all->sharing;
}

/* One mask picks as many elements each time, so comparing `x[mask]` with `y[mask]` needs no guard.
 * Each result keeps a symbol of its own, or neither could be removed without the other. */
static void note_count(tg_recorder *recorder, const tg_value *mask, tg_sym count)
{
    tg_memory *memory = tg_memory_of(recorder, mask);
    if (memory->count && memory->counted_at == recorder->write_count &&
        tg_number_is_visible(recorder, memory->count)) {
        tg_facts_assume(recorder->graph->facts, tg_sym_eq(recorder->ctx, count, memory->count));
        return;
    }
    memory->count = count;
    memory->counted_at = recorder->write_count;
}

static bool gives_literals(const tg_node *node, const operands *all)
{
    unsigned unrepeatable = TG_OP_RANDOM | TG_OP_UNINITIALIZED;
    return all->are_literal && !all->vary && !(node->op->flags & unrepeatable) &&
           tg_equal(node->op->space, "aten");
}

typedef struct writing {
    tg_recorder *recorder;
    bool is_literal;
} writing;

static void note_written(void *state, tg_value *value)
{
    const writing *write = state;
    tg_memory *root = tg_memory_of(write->recorder, value)->root;
    root->is_constant = false;
    root->is_literal &= write->is_literal && root->block == write->recorder->block;
}

void tg_record_node(tg_recorder *recorder, tg_node *node, const tg_observed *results, size_t count)
{
    const tg_shape *shapes = checked_shapes(recorder, node, results, count);
    operands all = {0};
    tg_sym first_fresh = NULL;
    for (size_t i = 0; i < count; i++) {
        const tg_observed *observed = &results[i];
        if (i == 0 || observed->storage != all.storage)
            all = survey(recorder, node, observed->storage);
        const tg_shape *shape = shapes && !shapes[i].is_opaque ? &shapes[i] : NULL;
        tg_type type = result_type(recorder->ctx, node, observed, shape, &all, &first_fresh);
        tg_value *value = tg_node_add_result(recorder->graph, node, type);
        tg_memory *memory = tg_record_outside(recorder, value, observed);
        memory->is_constant = all.are_constant && !all.vary && !(node->op->flags & TG_OP_RANDOM);
        memory->is_literal = gives_literals(node, &all);
        if (shape)
            memory->view = lasting_view(recorder, shape);
        if (all.sharing && observed->kind == TG_TYPE_TENSOR) {
            value->view_of = viewed_operand(recorder, node, i, &all);
            memory->root = tg_memory_of(recorder, value->view_of)->root;
            memory->is_in_order = all.are_in_order && keeps_order(memory->view.kind);
        } else if (!tg_layout_decides(node)) {
            memory->is_in_order &= all.are_in_order;
        }
    }
    if (first_fresh && shapes && shapes[0].counted)
        note_count(recorder, shapes[0].counted, first_fresh);
    recorder->write_count += tg_node_is_mutating(node);
    if (count == 0 && tg_node_is_mutating(node))
        all = survey(recorder, node, 0);
    writing write = {recorder, gives_literals(node, &all)};
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){note_written, NULL, &write});
    tg_region_append(recorder->graph, recorder->graph->current, node);
}

tg_value *tg_record_permute(tg_recorder *recorder, tg_value *root, const int *order, tg_site site)
{
    const tg_memory *memory = tg_memory_of(recorder, root);
    int rank = root->type.rank;
    int64_t dims[TG_MAX_RANK];
    int64_t sizes[TG_MAX_RANK];
    int64_t strides[TG_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = order[axis];
        sizes[axis] = root->type.sizes[order[axis]]->hint.i;
        strides[axis] = memory->strides[order[axis]];
    }
    tg_arg args[] = {tg_arg_value(root), tg_arg_ints(recorder->graph, dims, (size_t)rank)};
    const tg_op *op = tg_op_named(recorder->ctx, "aten.permute.default");
    tg_node *node = tg_node_new(recorder->graph, op, args, TG_COUNT(args), site);
    node->flags = TG_NODE_SYNTHETIC;
    tg_observed observed = {TG_TYPE_TENSOR, root->type.dtype, rank,
                            sizes,          strides,          memory->storage};
    tg_record_node(recorder, node, &observed, 1);
    return node->results[0];
}

_Noreturn void tg_record_object(tg_recorder *recorder, tg_statement statement, const char *reason)
{
    if (!recorder->objection.statement)
        recorder->objection = (tg_objection){statement, tg_intern(recorder->ctx, reason)};
    tg_fail(recorder->ctx, TG_UNSUPPORTED, "%s", reason);
}

static bool is_set(const tg_node *node, const char *name, bool if_absent)
{
    const tg_arg *arg = tg_node_arg(node, name);
    if (!arg || arg->kind != TG_ARG_NUMBER)
        return arg ? arg->kind != TG_ARG_NONE : if_absent;
    return tg_number_as_double(arg->number->hint) != 0;
}

static bool is_training(const tg_node *node)
{
    if (!(node->op->flags & (TG_OP_RANDOM | TG_OP_UPDATES_STATS)) && !node->op->is_mutable)
        return false;
    return is_set(node, "dropout_p", false) ||
           (is_set(node, "train", false) && is_set(node, "p", true) &&
            is_set(node, "dropout", true)) ||
           ((is_set(node, "training", false) || is_set(node, "use_input_stats", false)) &&
            is_set(node, "running_mean", true));
}

void tg_note_training_mode(tg_graph *graph)
{
    tg_node_list nodes = tg_region_flatten(&graph->body, tg_scratch(graph->ctx));
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        if (!is_training(node))
            continue;
        const char *message =
            tg_format(tg_scratch(graph->ctx),
                      "%s runs as in training. Call `model.eval()` first if you want inference.",
                      node->op->base);
        tg_graph_add_finding(graph, (tg_finding){"training-mode",
                                                 node->site.scope ? node->site.scope->path : "",
                                                 message, TG_WARNING, node->site});
        return;
    }
}
