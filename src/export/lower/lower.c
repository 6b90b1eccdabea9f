/* Lowers each node: by folding, the user's decomposition, its row, or PyTorch's decomposition. */
#include "export/fuse.h"
#include "export/lower/pass.h"
#include "ir/control.h"
#include "onnx/older.h"
#include "passes/passes.h"

tg_source_graph *tg_source_graph_new(tg_export_pass *pass, const tg_graph *graph)
{
    tg_arena *arena = pass->arena;
    tg_source_graph *source = TG_NEW(arena, tg_source_graph);
    *source = (tg_source_graph){.pass = pass,
                                .graph = graph,
                                .lowered = TG_ARRAY(arena, tg_value *, graph->value_count),
                                .needs = tg_find_live(graph, arena, TG_DROP_RANDOM, NULL).values,
                                .constancy = TG_ARRAY(arena, uint8_t, graph->value_count),
                                .is_evaluated = TG_ARRAY(arena, bool, graph->node_count),
                                .frame = pass->host ? tg_frame_new(graph, pass->host) : NULL};
    if (tg_region_has_control(&graph->body))
        source->bindings = tg_graph_bindings(graph, arena);
    for (size_t i = 0; i < graph->weights.count; i++) {
        const tg_value *weight = graph->weights.items[i];
        source->constancy[weight->id] =
            weight->origin == TG_ORIGIN_PARAMETER ? TG_FIXED : TG_FOLDABLE;
    }
    for (size_t i = 0; i < graph->weights.count && pass->options->weights_as_inputs; i++)
        if (graph->weights.items[i]->origin != TG_ORIGIN_CONSTANT)
            source->constancy[graph->weights.items[i]->id] = TG_VARIES;
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        const tg_output *output = &graph->body.outputs.items[i];
        if (output->target && output->role != TG_ROLE_GRADIENT)
            source->constancy[output->target->id] = TG_VARIES;
    }
    return source;
}

static tg_value *import_weight(tg_export_pass *pass, const tg_value *weight)
{
    tg_type type = tg_onnx_type(pass->lower, &weight->type);
    if (weight->data && !weight->name)
        return tg_onnx_data(pass->lower, type.dtype, type.sizes, type.rank, weight->data);
    /* A decomposition may use a tensor that the model uses too. */
    tg_map_entry *entry = tg_map_insert(pass->arena, &pass->weights, pass, weight->handle);
    if (!entry->pointer || !weight->handle) {
        entry->pointer = tg_graph_import(pass->model.graph, weight);
        tg_value_set_type(pass->model.graph, entry->pointer, type);
    }
    return entry->pointer;
}

tg_value *tg_lowered_value(tg_source_graph *source, const tg_value *value)
{
    if (!source->lowered[value->id])
        source->lowered[value->id] =
            value->node ? tg_fold_constant(source, value) : import_weight(source->pass, value);
    if (!source->outer && source->constancy[value->id] != TG_VARIES)
        tg_map_put(source->pass->arena, &source->pass->fixed, source->lowered[value->id], value);
    return source->lowered[value->id];
}

/* One node on its way into ONNX. */
typedef struct task {
    tg_source_graph *source;
    const tg_node *node;
    bool *needed;
    tg_value **results;
    bool is_done;
    const char *decline_reason; /* of the first way that failed; may be NULL */
} task;

static tg_value *operand(void *source, tg_value *value)
{
    return tg_lowered_value(source, value);
}

static tg_fixed lowered_elements(void *source, const tg_value *value)
{
    return tg_fold_lowered_elements(source, value);
}

static tg_fixed source_elements(void *source, const tg_value *value)
{
    return tg_fold_elements(source, value);
}

static void by_row(tg_context *ctx, void *state)
{
    (void)ctx;
    task *job = state;
    const tg_node *node = job->node;
    const tg_op_row *row = node->op->row;
    if (!row || !row->to_onnx)
        return;
    tg_export_pass *pass = job->source->pass;
    tg_row_operands operands = {operand,      job->source,      job->needed,
                                job->results, lowered_elements, source_elements};
    tg_onnx_run_row(pass->lower, node, pass->region->conditions, &operands);
    tg_guards_take(pass, node->op);
    job->is_done = true;
}

static void by_user(tg_context *ctx, void *state)
{
    (void)ctx;
    task *job = state;
    job->is_done =
        tg_lower_decomposed(job->source, job->node, true, job->results, &job->decline_reason);
}

static void by_decomposition(tg_context *ctx, void *state)
{
    (void)ctx;
    task *job = state;
    const char *why = NULL;
    job->is_done = tg_lower_decomposed(job->source, job->node, false, job->results, &why);
    job->decline_reason = job->decline_reason ? job->decline_reason : why;
}

static bool is_empty(const tg_type *type)
{
    bool has_zero = false;
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->sizes[axis]->sources & ~(unsigned)TG_FROM_INPUT)
            return false;
        has_zero |= tg_sym_is(type->sizes[axis], 0);
    }
    return has_zero;
}

/* ONNX Runtime refuses empty tensors in many places, and there is nothing to compute. */
static void as_empty(tg_context *ctx, void *state)
{
    task *job = state;
    const tg_node *node = job->node;
    tg_lower *lower = job->source->pass->lower;
    for (size_t i = 0; i < node->result_count; i++) {
        tg_type type = tg_onnx_type(lower, &node->results[i]->type);
        if (job->needed[i])
            job->results[i] =
                tg_onnx_full(lower, type.dtype, tg_sym_int(ctx, 0), type.sizes, (size_t)type.rank);
    }
    job->is_done = true;
}

/* Leaves no trace of a way that fails, except for the first reason. */
static bool attempt(task *job, void (*way)(tg_context *ctx, void *state))
{
    tg_export_pass *pass = job->source->pass;
    tg_file_region *region = pass->region;
    size_t guard_count = region->guards.count, order_count = region->order.count;
    size_t region_count = pass->regions.count;
    tg_onnx_checkpoint checkpoint = tg_onnx_save(pass->lower);
    tg_status status = tg_try(pass->ctx, way, job);
    if (status == TG_OK)
        return job->is_done;
    if (status != TG_UNSUPPORTED && status != TG_INVALID)
        tg_fail_again(pass->ctx);
    if (!job->decline_reason)
        job->decline_reason = tg_format(pass->arena, "%s", pass->ctx->message);
    tg_onnx_recover(pass->lower, checkpoint);
    pass->region = region;
    pass->regions.count = region_count;
    tg_guards_roll_back(pass, guard_count);
    region->order.count = order_count;
    for (size_t i = 0; i < job->node->result_count; i++)
        job->results[i] = NULL;
    return false;
}

static bool try_each_way(task *job)
{
    const tg_node *node = job->node;
    bool has_elements = (node->op->flags & TG_OP_EFFECT) != 0;
    for (size_t i = 0; i < node->result_count; i++) {
        job->needed[i] = job->source->needs[node->results[i]->id] != TG_NEED_NOTHING;
        has_elements |= job->needed[i] && !is_empty(&node->results[i]->type);
    }
    if (!has_elements)
        return attempt(job, as_empty);
    /* If the user's own way fails, another one would not be what was asked for. */
    if (job->source->pass->options->has_decompositions &&
        (attempt(job, by_user) || job->decline_reason))
        return job->is_done;
    return attempt(job, by_row) || attempt(job, by_decomposition);
}

/* Stand-ins let the pass go on, and find every other operator that has no lowering. */
static void give_up(task *job)
{
    tg_export_pass *pass = job->source->pass;
    const tg_node *node = job->node;
    if (job->source->outer)
        tg_fail(pass->ctx, TG_UNSUPPORTED, "its decomposition needs %s%s%s", node->op->name,
                job->decline_reason ? ": " : "", job->decline_reason ? job->decline_reason : "");
    tg_unsupported_add(pass, node, job->decline_reason);
    for (size_t i = 0; i < node->result_count; i++)
        job->results[i] = tg_value_new(pass->model.graph, TG_ORIGIN_INPUT, NULL,
                                       tg_onnx_type(pass->lower, &node->results[i]->type));
}

static void bind_if_new(tg_lower *lower, tg_sym sym, tg_value *lowered, int axis)
{
    if (sym && sym->op == TG_SYM_SYMBOL && !tg_onnx_is_bound(lower, sym))
        tg_onnx_bind(lower, sym, lowered, axis);
}

void tg_take_value(tg_source_graph *source, const tg_value *value, tg_value *lowered)
{
    tg_export_pass *pass = source->pass;
    source->lowered[value->id] = lowered;
    TG_PUSH(pass->arena, &pass->region->order, lowered);
    if (value->type.kind == TG_TYPE_NUMBER)
        bind_if_new(pass->lower, value->type.number, lowered, -1);
    for (int axis = 0; axis < value->type.rank; axis++)
        bind_if_new(pass->lower, value->type.sizes[axis], lowered, axis);
}

static void lower_node(tg_source_graph *source, const tg_node *node)
{
    if (tg_fold(source, node))
        return;
    tg_arena *arena = source->pass->arena;
    task job = {source, node, TG_ARRAY(arena, bool, node->result_count),
                TG_ARRAY(arena, tg_value *, node->result_count)};
    if (!try_each_way(&job) && !tg_fold_anyway(source, node))
        give_up(&job);
    for (size_t i = 0; i < node->result_count; i++)
        if (job.results[i])
            tg_take_value(source, node->results[i], job.results[i]);
}

void tg_lower_nodes(tg_source_graph *source, const tg_region *body)
{
    enum { NODES_BETWEEN_POLLS = 4096 };
    tg_export_pass *pass = source->pass;
    for (size_t i = 0; i < body->nodes.count; i++) {
        const tg_node *node = body->nodes.items[i];
        if (!source->outer)
            tg_onnx_set_site(pass->lower, node->site);
        if (tg_node_condition(node)) {
            if (node->flags & TG_NODE_ASSERTION)
                tg_map_put(pass->arena, &pass->assertions, tg_node_condition(node), node);
            tg_graph_guard(pass->region->conditions, tg_node_condition(node), node->site);
            tg_guards_take(pass, source->outer ? source->outer_node->op : NULL);
        } else if (tg_node_is_control(node)) {
            tg_lower_control(source, node);
        } else if (!tg_node_is_guard(node)) {
            lower_node(source, node);
        }
        if (pass->host && (i + 1) % NODES_BETWEEN_POLLS == 0)
            pass->host->progress(pass->host, 0, 0);
    }
}

static _Noreturn void refuse_overlap(const tg_graph *graph, const tg_value *written)
{
    tg_fail(graph->ctx, TG_UNSUPPORTED,
            "cannot export to ONNX: the call writes to %s, which shares its memory with another "
            "input or weight, and the tensors of an ONNX file cannot share memory.\n"
            "  Pass tensors that do not overlap, as by calling .clone() on one.",
            tg_printable(tg_scratch(graph->ctx), written->name ? written->name : "a tensor"));
}

static void refuse_overlapping_writes(const tg_graph *graph)
{
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        const tg_output *output = &graph->body.outputs.items[i];
        if (output->role == TG_ROLE_WRITE && output->target->origin == TG_ORIGIN_INPUT &&
            output->target->overlap_group)
            refuse_overlap(graph, output->target);
    }
    const tg_op *overlay = tg_op_interned(graph->ctx, "truegraph.overlay.default");
    tg_node_list nodes = tg_control_flatten(&graph->body, tg_scratch(graph->ctx));
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->op == overlay)
            refuse_overlap(graph, tg_node_arg(nodes.items[i], "written_place")->value);
}

static void report_precision(const tg_export_pass *pass)
{
    for (size_t id = 0; id < pass->model.graph->node_count; id++) {
        const tg_node *node = tg_onnx_scheduled(pass->lower, id);
        tg_dtype narrowed = node ? tg_onnx_narrowed_dtype(pass->lower, node) : TG_DTYPE_UNKNOWN;
        if (!narrowed)
            continue;
        const char *op = node->op->base;
        const char *message = tg_format(
            pass->arena, "ONNX Runtime has no %s for %s, so the file computes it in %s", op,
            tg_dtype_about(narrowed)->torch_name, narrowed == TG_F64 ? "float32" : "float64");
        tg_graph_add_finding(pass->model.graph, (tg_finding){"reduced-precision", op, message,
                                                             TG_WARNING, node->site});
    }
}

static tg_graph *prepare(const tg_graph *graph, const tg_host *host)
{
    tg_refuse_if_blocked(graph, "export to ONNX");
    tg_graph *functional = tg_graph_temporary(tg_functionalize(graph, host));
    tg_refuse_if_blocked(functional, "export to ONNX");
    tg_remove_dead(functional, TG_DROP_RANDOM);
    tg_tidy_guards(functional);
    refuse_overlapping_writes(functional);
    return functional;
}

static int default_opset(const tg_graph *graph)
{
    int opset = TG_OPSET_DEFAULT;
    tg_node_list nodes = tg_control_flatten(&graph->body, tg_scratch(graph->ctx));
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_op_row *row = nodes.items[i]->op->row;
        int best = row && row->best_opset ? row->best_opset(nodes.items[i]) : 0;
        opset = best > opset ? best : opset;
    }
    return opset;
}

tg_onnx_model tg_lower_to_onnx(const tg_graph *graph, const tg_host *host,
                               const tg_lower_options *options)
{
    tg_context *ctx = graph->ctx;
    int opset = options->opset ? options->opset : TG_OPSET_DEFAULT;
    if (opset < TG_OPSET_FIRST || opset > TG_OPSET_LAST)
        tg_fail(ctx, TG_UNSUPPORTED, "opset %d is not supported; use one from %d to %d", opset,
                TG_OPSET_FIRST, TG_OPSET_LAST);
    tg_graph *functional = prepare(graph, host);
    opset = options->opset ? opset : default_opset(functional);
    tg_export_pass pass = {.ctx = ctx, .arena = tg_scratch(ctx), .host = host, .options = options};
    /* A fusion could swallow an operator that the user wants computed in another way. */
    if (!options->has_decompositions)
        pass.shared_caches = tg_fuse(functional, host, options, opset);
    graph = functional;
    pass.model = (tg_onnx_model){tg_graph_temporary(tg_graph_new(ctx, graph->name)), opset};
    pass.bindings = tg_graph_bindings(graph, pass.arena);
    tg_file_region_begin(&pass, NULL);
    pass.settled = (tg_env){.arena = pass.arena};
    pass.lower = tg_onnx_start(pass.model.graph, pass.arena, opset, &pass.settled);

    tg_source_graph *source = tg_source_graph_new(&pass, graph);
    tg_lower_inputs(source);
    tg_lower_nodes(source, &graph->body);
    tg_unsupported_refuse(&pass);
    tg_guards_refuse_pins(&pass, graph);
    tg_guards_add_decided(&pass, graph);
    tg_lower_outputs(source);
    tg_onnx_schedule(pass.lower, (tg_onnx_values){0}, (tg_onnx_values){0});
    tg_report_quantization(&pass);
    if (!options->weights_as_inputs)
        tg_absorb_into_weights(&pass);
    tg_guards_report(&pass);
    tg_guards_finish(&pass);
    report_precision(&pass);
    tg_onnx_use_older_forms(pass.lower, pass.model.graph);
    return pass.model;
}
