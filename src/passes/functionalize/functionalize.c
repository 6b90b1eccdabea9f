/* Turns each write into a new value. passes/functionalize/aliases.h knows which other values see
 * it. */
#include "ir/control.h"
#include "ir/verify.h"
#include "passes/functionalize/functional_form.h"
#include "passes/functionalize/functionalizer.h"
#include "passes/liveness.h"

/* Arguments. */

static tg_value *value_like(tg_functionalizer *f, const tg_value *value)
{
    tg_value *copy = tg_value_new(f->rewrite.graph, value->origin, value->name, value->type);
    copy->data = value->data;
    copy->data_size = value->data_size;
    copy->handle = value->handle;
    tg_aliases_define(f->aliases, value, copy, NULL);
    return copy;
}

static tg_value *read_value(void *state, tg_value *value)
{
    tg_functionalizer *f = state;
    tg_value *contents = tg_aliases_read(f->aliases, value);
    /* A foreign node's tensor attribute is in no list, so nothing has defined it. */
    return contents ? contents : value_like(f, value);
}

static tg_value *initial_value(void *state, tg_value *value)
{
    tg_functionalizer *f = state;
    return tg_aliases_initial(f->aliases, value);
}

static tg_output read_output(tg_functionalizer *f, tg_output output)
{
    output.arg = tg_functionalize_arg(f, output.arg);
    if (output.target)
        output.target = tg_aliases_initial(f->aliases, output.target);
    return output;
}

static tg_region *copy_region(tg_functionalizer *f, const tg_region *source)
{
    tg_graph *graph = f->rewrite.graph;
    tg_region *outer = f->rewrite.region, *region = TG_NEW(graph->arena, tg_region);
    f->rewrite.region = region;
    for (size_t i = 0; i < source->inputs.count; i++)
        TG_PUSH(graph->arena, &region->inputs, value_like(f, source->inputs.items[i]));
    for (size_t i = 0; i < source->nodes.count; i++) {
        const tg_node *node = source->nodes.items[i];
        if (tg_node_is_mutating(node) || tg_control_writes(node))
            tg_fail_at(
                graph->ctx, node, TG_UNSUPPORTED,
                "cannot functionalize a write inside a foreign operator's region; return the "
                "new value from it instead");
        tg_functionalize_node(f, node);
    }
    for (size_t i = 0; i < source->outputs.count; i++)
        TG_PUSH(graph->arena, &region->outputs, read_output(f, source->outputs.items[i]));
    f->rewrite.region = outer;
    return region;
}

tg_arg tg_functionalize_arg(tg_functionalizer *f, tg_arg arg)
{
    if (arg.kind == TG_ARG_REGION) {
        arg.region = copy_region(f, arg.region);
    } else if (arg.kind == TG_ARG_VALUE) {
        arg.value = read_value(f, arg.value);
    } else if (arg.kind == TG_ARG_LIST) {
        tg_arg *items = tg_arg_list(f->rewrite.graph, arg.count).items;
        for (size_t i = 0; i < arg.count; i++)
            items[i] = tg_functionalize_arg(f, arg.items[i]);
        arg.items = items;
    }
    return arg;
}

static bool holds_region(const tg_node *node)
{
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_REGION)
            return true;
    return false;
}

static void refresh_value(void *state, tg_value *value)
{
    tg_functionalizer *f = state;
    tg_aliases_read(f->aliases, value);
}

static tg_arg *read_args(tg_functionalizer *f, const tg_node *node, bool with_outs)
{
    /* Views that a region reads are brought up to date out here, where later nodes see them. */
    if (holds_region(node))
        tg_node_visit(node, &(tg_visitor){refresh_value, NULL, f});
    tg_arg *args = TG_ARRAY(f->rewrite.arena, tg_arg, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        if (with_outs || !tg_param_is_out(&node->op->params[i]))
            args[i] = tg_functionalize_arg(f, node->args[i]);
    return args;
}

/* Nodes that write nothing. */

static void define_results(tg_functionalizer *f, const tg_node *node, tg_node *made,
                           const tg_arg *args)
{
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *old = node->results[i];
        tg_value *result = tg_node_add_result(f->rewrite.graph, made, old->type);
        result->name = old->name;
        result->statistics = old->statistics;
        result->placement = old->placement;
        if (old->view_of) {
            bool is_first =
                node->args[0].kind == TG_ARG_VALUE && node->args[0].value == old->view_of;
            result->view_of = is_first ? made->args[0].value : read_value(f, old->view_of);
        }
        tg_aliases_define(f->aliases, old, result, args);
    }
}

static void count_value(void *state, tg_value *value)
{
    (void)value;
    ++*(size_t *)state;
}

static bool is_factory(const tg_node *node)
{
    size_t operands = 0;
    tg_node_visit_contents(node, &(tg_visitor){count_value, NULL, &operands});
    return operands == 0;
}

/* Whether the program used this node for a place to write to. If the writes leave it unread, it is
 * not the user's dead code. */
static bool may_be_only_a_target(const tg_functionalizer *f, const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        if (f->is_used[result->id] && tg_aliases_may_change(f->aliases, result))
            return result->view_of || is_factory(node);
    }
    return false;
}

static void copy_guard(tg_functionalizer *f, const tg_node *guard)
{
    tg_graph *graph = f->rewrite.graph;
    tg_arg *args = TG_ARRAY(f->rewrite.arena, tg_arg, guard->arg_count);
    for (size_t i = 0; i < guard->arg_count; i++)
        args[i] = tg_arg_map(graph, guard->args[i], initial_value, f);
    tg_rewrite_call(&f->rewrite, guard, guard->op, args);
}

static void copy_node(tg_functionalizer *f, const tg_node *node)
{
    const tg_arg *args = read_args(f, node, true);
    tg_node *made = tg_rewrite_portable(&f->rewrite, node, args);
    define_results(f, node, made, args);
    if (may_be_only_a_target(f, node))
        TG_PUSH(f->rewrite.arena, &f->targets, made);
}

/* Assignments: `copy_`, `fill_` and `zero_`. */

/* For a write that keeps nothing: earlier writes to a whole tensor are no use of what they wrote.
 */
static tg_arg for_its_type(tg_functionalizer *f, tg_arg target)
{
    if (target.kind != TG_ARG_VALUE || target.value->view_of)
        return tg_functionalize_arg(f, target);
    target.value = tg_aliases_initial(f->aliases, target.value);
    return target;
}

static tg_value *converted(tg_rewrite *rewrite, tg_value *tensor, const tg_type *type)
{
    tensor = tg_rewrite_cast(rewrite, tensor, type->dtype);
    if (tg_type_same_sizes(&tensor->type, type))
        return tensor;
    return TG_EMIT(rewrite, "aten.expand.default", *type, tg_arg_value(tensor),
                   tg_rewrite_sizes(rewrite, type));
}

/* `whole[index] = filling` is one scatter, which needs no view of the old part. */
static void assign_part(tg_functionalizer *f, const tg_node *node, const tg_view_step *part,
                        tg_arg filling)
{
    tg_rewrite *rewrite = &f->rewrite;
    const tg_type *type = &part->result->type;
    tg_value *whole = tg_aliases_read(f->aliases, part->result->view_of);
    tg_value *contents = filling.kind == TG_ARG_VALUE
                             ? converted(rewrite, read_value(f, filling.value), type)
                             : TG_EMIT(rewrite, "aten.new_full.default", *type, tg_arg_value(whole),
                                       tg_rewrite_sizes(rewrite, type), filling);
    tg_value *merged = tg_view_step_undo(rewrite, part, whole, contents);
    tg_node_stand_for(merged->node, node);
    tg_aliases_write(f->aliases, part->result->view_of, merged);
}

/* Returns false, having done nothing, for a write that needs its functional form. */
static bool rewrite_assignment(tg_functionalizer *f, const tg_node *node)
{
    bool zeroes = node->op->traits & TG_TRAIT_ZEROES;
    if (!zeroes && !(node->op->traits & TG_TRAIT_ASSIGNS))
        return false;
    if (node->arg_count < (zeroes ? 1U : 2U) || node->args[0].kind != TG_ARG_VALUE)
        return false;
    const tg_value *target = node->args[0].value;
    tg_arg filling = zeroes ? tg_arg_number(tg_sym_int(f->source->ctx, 0)) : node->args[1];

    /* Python ends `x[i] += 1` by assigning `x[i]` to itself. */
    if (filling.kind == TG_ARG_VALUE && tg_aliases_coincide(f->aliases, target, filling.value))
        return true;
    const tg_view_step *part = tg_aliases_part(f->aliases, target);
    if (part) {
        assign_part(f, node, part, filling);
    } else if (zeroes) {
        tg_value *zeros = TG_EMIT(&f->rewrite, "aten.zeros_like.default", target->type,
                                  for_its_type(f, node->args[0]));
        tg_node_stand_for(zeros->node, node);
        tg_aliases_write(f->aliases, target, zeros);
    }
    return part || zeroes;
}

/* Other writes. */

typedef struct collector {
    tg_arena *arena;
    tg_value_list values;
} collector;

static void collect_value(void *state, tg_value *value)
{
    collector *c = state;
    TG_PUSH(c->arena, &c->values, value);
}

tg_value_list tg_written_values(const tg_functionalizer *f, const tg_node *node)
{
    collector c = {.arena = f->rewrite.arena};
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){collect_value, NULL, &c});
    return c.values;
}

static bool omits_written_argument(const tg_node *node)
{
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->op->params[i].is_written && node->args[i].kind == TG_ARG_NONE)
            return true;
    return false;
}

static const tg_op *functional_form_of(tg_functionalizer *f, const tg_node *node)
{
    tg_context *ctx = f->source->ctx;
    if (omits_written_argument(node))
        return tg_op_on_copies(ctx, node->op);
    const tg_op *functional = tg_map_get(&f->functional_forms, node->op);
    if (functional)
        return functional;
    functional = tg_functional_form(ctx, f->rewrite.host, f->rewrite.arena, node->op);
    if (!functional)
        functional = tg_op_on_copies(ctx, node->op);
    tg_map_put(f->rewrite.arena, &f->functional_forms, node->op, functional);
    return functional;
}

/* Factories and reductions compute in the element type of their `out=` tensor. */
static void compute_in_type_of(tg_node *made, const tg_node *node, const tg_value *target)
{
    int at = tg_op_param(made->op, "dtype");
    if (at < 0 || made->op->wraps || made->args[at].kind != TG_ARG_NONE)
        return;
    const tg_arg *first = &made->args[0];
    bool is_option = tg_op_param(node->op, "dtype") < 0;
    bool differs = first->kind == TG_ARG_VALUE &&
                   tg_dtype_real(first->value->type.dtype) != tg_dtype_real(target->type.dtype);
    if (is_option || differs) {
        made->args[at].kind = TG_ARG_DTYPE;
        made->args[at].dtype = target->type.dtype;
    }
}

static void write_results(tg_functionalizer *f, tg_node *made, tg_value_list written)
{
    size_t first = made->result_count;
    for (size_t i = 0; i < written.count; i++)
        tg_node_add_result(f->rewrite.graph, made, written.items[i]->type);
    for (size_t i = 0; i < written.count && i < f->rewrite.cause->written.count; i++)
        made->results[first + i]->statistics = f->rewrite.cause->written.items[i];
    for (size_t i = 0; i < written.count; i++)
        tg_aliases_write(f->aliases, written.items[i], made->results[first + i]);
}

static void rewrite_as_functional(tg_functionalizer *f, const tg_node *node, tg_value_list written)
{
    const tg_op *functional = functional_form_of(f, node);
    tg_arg *args = read_args(f, node, functional->wraps != NULL);
    if (functional->flags & TG_OP_SHAPE_ONLY && node->op->traits & TG_TRAIT_FILLS)
        args[0] = for_its_type(f, node->args[0]);
    tg_node *made = tg_rewrite_call(&f->rewrite, node, functional, args);
    if (written.count > 0)
        compute_in_type_of(made, node, written.items[0]);
    define_results(f, node, made, args);
    write_results(f, made, written);
}

static bool rewrite_batch_norm(tg_functionalizer *f, const tg_node *node, tg_value_list written)
{
    enum { STATISTICS = 2, SAVED_RESULTS = 3 };
    const tg_op_row *row = node->op->row;
    if (written.count != STATISTICS || node->op->is_mutable || !row || !row->functional_form)
        return false;
    const tg_arg *args = read_args(f, node, true);
    const tg_op *functional = tg_rewrite_op(&f->rewrite, row->functional_form);
    tg_node *made = tg_rewrite_call(&f->rewrite, node, functional, args);
    define_results(f, node, made, args);
    while (made->result_count < SAVED_RESULTS)
        tg_node_add_result(f->rewrite.graph, made, written.items[0]->type);
    write_results(f, made, written);
    return true;
}

/* One item after another, which is also right where the items share memory. */
static bool unroll_foreach(tg_functionalizer *f, const tg_node *node)
{
    tg_rewrite *rewrite = &f->rewrite;
    const tg_op *op = tg_foreach_item_op(f->source->ctx, rewrite->host, rewrite->arena, node->op);
    if (!op || node->args[0].kind != TG_ARG_LIST)
        return false;
    size_t count = node->args[0].count;
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_LIST && node->args[i].count != count)
            return false;
    for (size_t item = 0; item < count; item++) {
        tg_node *single = TG_COPY(rewrite->arena, tg_node, node, 1);
        single->op = op;
        single->nanoseconds /= (int64_t)count;
        single->written.count = item < node->written.count;
        single->written.items = single->written.count ? node->written.items + item : NULL;
        single->arg_count = op->param_count;
        single->args = TG_ARRAY(rewrite->arena, tg_arg, op->param_count);
        for (size_t i = 0; i < op->param_count; i++) {
            tg_arg arg = i < node->arg_count ? node->args[i]
                                             : tg_arg_default(rewrite->graph, op, &op->params[i]);
            single->args[i] = arg.kind == TG_ARG_LIST ? arg.items[item] : arg;
            single->args[i].name = op->params[i].name;
        }
        tg_functionalize_node(f, single);
    }
    return true;
}

void tg_functionalize_node(tg_functionalizer *f, const tg_node *node)
{
    f->rewrite.cause = node;
    tg_value_list written = tg_written_values(f, node);
    if (tg_node_is_guard(node))
        copy_guard(f, node);
    else if (tg_node_is_control(node))
        tg_functionalize_control(f, node);
    else if (written.count == 0 && !node->op->is_mutable)
        copy_node(f, node);
    else if (!rewrite_assignment(f, node) && !unroll_foreach(f, node) &&
             !rewrite_batch_norm(f, node, written))
        rewrite_as_functional(f, node, written);
}

/* Outputs. */

/* `x.data *= y` writes to `x`, and then has it show its own memory, which says no more. */
static bool only_repeats_a_write(const tg_functionalizer *f, const tg_output *output)
{
    return output->role == TG_ROLE_REPLACE && output->arg.kind == TG_ARG_VALUE &&
           tg_aliases_is_written(f->aliases, output->target) &&
           tg_aliases_is_whole(f->aliases, output->arg.value, output->target);
}

static void add_write_output(tg_functionalizer *f, tg_value *target)
{
    if (!tg_aliases_is_written(f->aliases, target) || tg_map_get(&f->write_outputs, target))
        return;
    tg_map_put(f->rewrite.arena, &f->write_outputs, target, target);
    tg_graph_add_output(
        f->rewrite.graph,
        read_output(f, (tg_output){target->name, TG_ROLE_WRITE, tg_arg_value(target), target}));
}

static bool shows(const bool *changes, const tg_arg *arg)
{
    return arg->kind == TG_ARG_VALUE && changes[arg->value->id];
}

static void follow_views(bool *changes, const tg_region *region);

/* Replay passes a tensor through a branch or loop as it is. */
static void follow_control(bool *changes, const tg_node *node)
{
    tg_regions regions = tg_control_regions(node);
    bool is_loop = tg_node_is_loop(node);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t k = 0; k < regions.count; k++)
            follow_views(changes, regions.items[k]);
        for (size_t i = is_loop ? TG_FIRST_CARRIED : 0; i < node->result_count; i++) {
            bool is_shown =
                is_loop && shows(changes, &node->args[TG_LOOP_INITIAL].items[i - TG_FIRST_CARRIED]);
            for (size_t k = 0; k < regions.count; k++)
                is_shown |= shows(changes, &regions.items[k]->outputs.items[i].arg);
            if (!is_shown || changes[node->results[i]->id])
                continue;
            changes[node->results[i]->id] = true;
            if (is_loop)
                has_grown = changes[regions.items[0]->inputs.items[i]->id] = true;
        }
    }
}

/* Also marks each value that may, in some layout, show the memory of a marked one. */
static void follow_views(bool *changes, const tg_region *region)
{
    for (size_t n = 0; n < region->nodes.count; n++) {
        const tg_node *node = region->nodes.items[n];
        const tg_op *op = node->op;
        bool may_alias =
            op->flags & TG_OP_MAY_COPY || (op->return_count > 0 && op->returns[0].is_aliased);
        bool shows_first = may_alias && node->arg_count > 0 && shows(changes, &node->args[0]);
        for (size_t i = 0; i < node->result_count; i++) {
            const tg_value *result = node->results[i];
            changes[result->id] |= result->view_of ? changes[result->view_of->id] : shows_first;
        }
        if (tg_node_is_control(node))
            follow_control(changes, node);
    }
}

/* Copies each output that might show memory which the caller is about to overwrite. */
static void detach_outputs(tg_functionalizer *f)
{
    tg_graph *graph = f->rewrite.graph;
    bool *changes = TG_ARRAY(f->rewrite.arena, bool, graph->value_count);
    for (size_t i = 0; i < graph->body.inputs.count; i++)
        changes[graph->body.inputs.items[i]->id] =
            tg_aliases_may_change(f->aliases, f->source->body.inputs.items[i]);
    for (size_t i = 0; i < graph->weights.count; i++)
        changes[graph->weights.items[i]->id] =
            tg_aliases_may_change(f->aliases, f->source->weights.items[i]);
    follow_views(changes, &graph->body);

    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        tg_arg *arg = &graph->body.outputs.items[i].arg;
        if (!shows(changes, arg))
            continue;
        f->rewrite.cause = arg->value->node;
        arg->value = TG_EMIT(&f->rewrite, "aten.clone.default", arg->value->type, *arg);
    }
}

static void add_outputs(tg_functionalizer *f)
{
    const tg_graph *source = f->source;
    for (size_t i = 0; i < source->body.outputs.count; i++) {
        const tg_output *output = &source->body.outputs.items[i];
        if (only_repeats_a_write(f, output) && !tg_map_get(&f->write_outputs, output->target))
            add_write_output(f, output->target);
        else
            tg_graph_add_output(f->rewrite.graph, read_output(f, *output));
    }
    for (size_t i = 0; i < source->body.inputs.count; i++)
        add_write_output(f, source->body.inputs.items[i]);
    for (size_t i = 0; i < source->weights.count; i++)
        add_write_output(f, source->weights.items[i]);
    if (f->write_outputs.count > 0)
        detach_outputs(f);
}

/* The pass. */

static void note_used(void *state, tg_value *value)
{
    ((bool *)state)[value->id] = true;
}

static bool *find_used(const tg_graph *graph, tg_arena *arena)
{
    bool *is_used = TG_ARRAY(arena, bool, graph->value_count);
    tg_visitor visitor = {note_used, NULL, is_used};
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        tg_node_visit(graph->body.nodes.items[i], &visitor);
    for (size_t i = 0; i < graph->body.outputs.count; i++)
        tg_arg_visit(&graph->body.outputs.items[i].arg, &visitor);
    return is_used;
}

static void remove_litter(tg_functionalizer *f)
{
    tg_graph *graph = f->rewrite.graph;
    bool *kept = TG_ARRAY(f->rewrite.arena, bool, graph->node_count);
    tg_node_list nodes = tg_control_flatten(&graph->body, f->rewrite.arena);
    for (size_t i = 0; i < nodes.count; i++)
        kept[nodes.items[i]->id] = !(nodes.items[i]->flags & TG_NODE_SYNTHETIC);
    for (size_t i = 0; i < f->targets.count; i++)
        kept[f->targets.items[i]->id] = false;
    tg_liveness liveness = tg_find_live(graph, f->rewrite.arena, TG_KEEP_RANDOM, kept);
    tg_remove_unneeded(graph, &liveness);
}

tg_graph *tg_functionalize(const tg_graph *graph, const tg_host *host)
{
    tg_graph *result = tg_graph_like(graph);
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_functionalizer f = {
        .source = graph,
        .rewrite = {.graph = result, .region = &result->body, .host = host, .arena = arena},
        .is_used = find_used(graph, arena),
    };
    f.aliases = tg_aliases_new(&f.rewrite, graph);
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        tg_functionalize_node(&f, graph->body.nodes.items[i]);
    add_outputs(&f);
    remove_litter(&f);
    tg_verify_pass(result, "functionalize");
    return result;
}
