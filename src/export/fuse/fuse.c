/* Sweeps the graph, and offers each node to each fusion. */
#include "export/fuse/pass.h"
#include "ir/control.h"
#include "ir/verify.h"
#include "passes/passes.h"

typedef bool (*fusion)(tg_fuser *fuser);

tg_value_note *tg_note_of(const tg_fuser *fuser, const tg_value *value)
{
    return fuser->values.items[value->id];
}

bool tg_has_layer_operators(const tg_fuser *fuser)
{
    return tg_opset_has(fuser->opset, "Attention") || fuser->options->ort_operators;
}

static void add_missing_notes(tg_fuser *fuser)
{
    while (fuser->values.count < fuser->graph->value_count)
        TG_PUSH(fuser->arena, &fuser->values, TG_NEW(fuser->arena, tg_value_note));
}

tg_value *tg_fuse_emit(tg_fuser *fuser, const char *op, const tg_arg *args, size_t count,
                       tg_type type)
{
    tg_graph *graph = fuser->graph;
    tg_node *node = tg_node_new(graph, tg_op_named(fuser->ctx, op), args, count, fuser->node->site);
    node->flags = TG_NODE_SYNTHETIC;
    tg_value *result = tg_node_add_result(graph, node, type);
    TG_PUSH(graph->arena, &fuser->region->nodes, node);
    add_missing_notes(fuser);
    *tg_note_of(fuser, result) = (tg_value_note){fuser->region, fuser->node, .uses = 1};
    return result;
}

bool tg_fuse_into(tg_fuser *fuser, const char *op, const tg_arg *args, size_t count)
{
    tg_node *node = fuser->node;
    const tg_node *fused =
        tg_node_new(fuser->graph, tg_op_named(fuser->ctx, op), args, count, node->site);
    node->op = fused->op;
    node->args = fused->args;
    node->arg_count = fused->arg_count;
    node->results[0]->view_of = NULL;
    tg_note_of(fuser, node->results[0])->has_view = false;
    return true;
}

bool tg_can_adopt(const tg_fuser *fuser, const tg_value *value)
{
    const tg_value_note *note = tg_note_of(fuser, value);
    return note->region == fuser->region && note->first_user == fuser->node &&
           value->node->result_count == 1;
}

void tg_adopt(tg_fuser *fuser, tg_value *value)
{
    tg_node *node = fuser->node;
    tg_value *stand_in = tg_node_add_result(fuser->graph, node, value->type);
    add_missing_notes(fuser);
    stand_in->node = value->node;
    stand_in->node->results[0] = stand_in;
    node->results[node->result_count - 1] = value;
    value->node = node;
    value->view_of = NULL;
}

/* Counting uses. */

typedef struct reading {
    tg_fuser *fuser;
    const tg_node *node;
    bool varies;
} reading;

static void note_use(void *state, tg_value *value)
{
    reading *reader = state;
    tg_value_note *note = tg_note_of(reader->fuser, value);
    if (note->uses++ == 0)
        note->first_user = reader->node;
    reader->varies |= note->varies || value->origin == TG_ORIGIN_INPUT;
}

static void count_uses(tg_fuser *fuser, const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        reading reader = {fuser, node};
        tg_regions nested = tg_control_regions(node);
        for (size_t k = 0; k < nested.count; k++)
            count_uses(fuser, nested.items[k]);
        for (size_t k = 0; k < node->arg_count; k++)
            if (!nested.count || node->args[k].kind != TG_ARG_REGION)
                tg_arg_visit(&node->args[k], &(tg_visitor){.value = note_use, .state = &reader});
        for (size_t k = 0; k < node->result_count; k++) {
            tg_value_note *note = tg_note_of(fuser, node->results[k]);
            note->region = region;
            note->varies = reader.varies || nested.count > 0;
        }
    }
    for (size_t i = 0; i < region->outputs.count; i++) {
        const tg_arg *output = &region->outputs.items[i].arg;
        if (output->kind != TG_ARG_VALUE)
            continue;
        note_use(&(reading){fuser}, output->value);
        tg_note_of(fuser, output->value)->outputs++;
    }
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        uint32_t uses = node->result_count == 1 ? tg_note_of(fuser, node->results[0])->uses : 0;
        tg_value *origin = uses > 1 ? tg_origin_of(fuser, node->results[0]) : NULL;
        if (origin && origin != node->results[0])
            tg_note_of(fuser, origin)->uses += uses - 1;
    }
}

static void recount_uses(tg_fuser *fuser)
{
    for (size_t i = 0; i < fuser->values.count; i++)
        *fuser->values.items[i] = (tg_value_note){0};
    add_missing_notes(fuser);
    count_uses(fuser, &fuser->graph->body);
}

/* Sweeping. */

static bool may_fuse(const tg_fuser *fuser, const tg_node *node)
{
    if (node->result_count != 1 || !node->op->row || tg_node_is_control(node))
        return false;
    const tg_value *result = node->results[0];
    return result->type.kind == TG_TYPE_TENSOR && result->type.rank > 0 &&
           tg_note_of(fuser, result)->varies;
}

static bool sweep(tg_fuser *fuser, tg_region *region, const fusion *fusions, size_t fusion_count)
{
    bool has_changed = false;
    tg_node_list nodes = tg_region_take_nodes(region, fuser->arena);
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = nodes.items[i];
        tg_regions nested = tg_control_regions(node);
        for (size_t k = 0; k < nested.count; k++)
            has_changed |= sweep(fuser, nested.items[k], fusions, fusion_count);
        fuser->region = region;
        fuser->node = node;
        for (size_t k = 0; k < fusion_count && may_fuse(fuser, node); k++)
            has_changed |= fusions[k](fuser);
        TG_PUSH(fuser->graph->arena, &region->nodes, node);
    }
    return has_changed;
}

static void apply(tg_fuser *fuser, const fusion *fusions, size_t count)
{
    if (!sweep(fuser, &fuser->graph->body, fusions, count))
        return;
    tg_remove_dead(fuser->graph, TG_DROP_RANDOM);
    recount_uses(fuser);
}

static tg_facts *input_facts(const tg_graph *graph, tg_arena *arena)
{
    tg_facts *facts = tg_facts_new(arena);
    for (size_t i = 0; i < graph->body.nodes.count; i++) {
        tg_sym condition = tg_node_condition(graph->body.nodes.items[i]);
        if (condition && condition->sources == TG_FROM_INPUT)
            tg_facts_assume(facts, condition);
    }
    return facts;
}

tg_map tg_fuse(tg_graph *graph, const tg_host *host, const tg_lower_options *options, int opset)
{
    static const fusion layers[] = {tg_fuse_norm, tg_fuse_norm_weights, tg_fuse_rotary,
                                    tg_fuse_attention, tg_fuse_repeated_heads};
    /* These ask who reads a value first, so the steps of the layers must be gone. */
    static const fusion neighbours[] = {tg_fuse_residual_norm, tg_fuse_growing_cache,
                                        tg_fuse_fixed_cache};
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_fuser fuser = {graph->ctx, arena, graph, host, options, opset, input_facts(graph, arena)};
    fuser.values.capacity = graph->value_count;
    fuser.values.items = TG_ARRAY(arena, tg_value_note *, graph->value_count);
    recount_uses(&fuser);
    apply(&fuser, layers, TG_COUNT(layers));
    if (tg_has_layer_operators(&fuser))
        apply(&fuser, neighbours, TG_COUNT(neighbours));
    tg_map shared = options->ort_operators ? tg_share_caches(&fuser) : (tg_map){0};
    tg_verify_pass(graph, "fuse");
    return shared;
}
