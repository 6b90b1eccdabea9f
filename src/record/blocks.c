#include "record/blocks.h"

#include "ops/table.h"

static void swap_facts(tg_graph *graph, tg_block *block)
{
    tg_facts *facts = graph->facts;
    graph->facts = block->facts;
    block->facts = facts;
}

tg_block *tg_block_open(tg_recorder *recorder, tg_statement statement, tg_sym premise,
                        bool needs_hints)
{
    tg_graph *graph = recorder->graph;
    tg_hint *hints = NULL;
    size_t hint_count = needs_hints ? tg_find_hints(recorder, premise, &hints) : 0;
    if (needs_hints && hint_count == 0)
        return NULL;
    tg_block *block = TG_NEW(recorder->arena, tg_block);
    *block = (tg_block){.number = recorder->blocks.count,
                        .statement = statement,
                        .parent = recorder->block,
                        .region = TG_NEW(graph->arena, tg_region),
                        .premise = premise,
                        .facts = tg_facts_copy(recorder->arena, graph->facts),
                        .hints = {hints, hint_count, hint_count}};
    tg_sym_all(recorder->ctx, &block->first_sym);
    tg_facts_assume(block->facts, premise);
    TG_PUSH(recorder->arena, &recorder->blocks, block);

    tg_sym_swap_hints(recorder->ctx, hints, hint_count);
    recorder->other_hints += hint_count > 0;
    swap_facts(graph, block);
    recorder->block = block;
    recorder->write_count++; /* in a later pass, a mask may have been written to */
    graph->current = block->region;
    return block;
}

void tg_block_close(tg_recorder *recorder)
{
    tg_graph *graph = recorder->graph;
    tg_block *block = recorder->block;
    block->state = TG_BLOCK_CLOSED;
    recorder->block = block->parent;
    graph->current = block->parent ? block->parent->region : &graph->body;
    swap_facts(graph, block);
    recorder->other_hints -= block->hints.count > 0;
    tg_sym_swap_hints(recorder->ctx, block->hints.items, block->hints.count);
    for (size_t i = 0; i < block->laid_out.count; i++) {
        block->laid_out.items[i]->layout = NULL;
        block->laid_out.items[i]->is_layout_guarded = false;
    }
    size_t count = 0;
    const tg_sym *all = tg_sym_all(recorder->ctx, &count);
    for (size_t id = block->first_sym; id < count; id++)
        if (all[id]->op == TG_SYM_SYMBOL && !tg_map_get(&recorder->hidden, all[id]))
            tg_map_put(recorder->arena, &recorder->hidden, all[id], block);
}

void tg_block_inline(tg_recorder *recorder, tg_block *block, tg_site site)
{
    tg_graph *graph = recorder->graph;
    tg_graph_guard(graph, block->premise, site);
    for (size_t i = 0; i < block->region->nodes.count; i++)
        TG_PUSH(graph->arena, &graph->current->nodes, block->region->nodes.items[i]);
    graph->facts = block->facts;
    block->state = TG_BLOCK_INLINED;
}

static bool is_open(const tg_block *block)
{
    while (block && block->state == TG_BLOCK_INLINED)
        block = block->parent;
    return !block || block->state == TG_BLOCK_OPEN;
}

bool tg_memory_is_visible(const tg_memory *memory)
{
    return is_open(memory->block);
}

bool tg_number_is_visible(tg_recorder *recorder, tg_sym number)
{
    if (recorder->hidden.count == 0)
        return true;
    tg_sym_list symbols = tg_sym_symbols(tg_scratch(recorder->ctx), number);
    for (size_t i = 0; i < symbols.count; i++)
        if (!is_open(tg_map_get(&recorder->hidden, symbols.items[i])))
            return false;
    return true;
}

bool tg_number_is_portable(tg_recorder *recorder, tg_sym number)
{
    return tg_number_is_visible(recorder, number) &&
           !tg_sym_may_fail(tg_scratch(recorder->ctx), number);
}

tg_arg tg_part_arg(tg_recorder *recorder, tg_region *region, tg_part part, tg_site site)
{
    tg_context *ctx = recorder->ctx;
    tg_graph *graph = recorder->graph;
    if (part.kind == TG_PART_GIVEN)
        return part.arg;
    if (part.arg.kind == TG_ARG_NUMBER)
        return tg_arg_number(tg_sym_constant(ctx, (tg_number){part.arg.number->kind}));
    const tg_type *like = &part.arg.value->type;
    tg_sym sizes[TG_MAX_RANK];
    for (int axis = 0; axis < like->rank; axis++) {
        tg_sym size = like->sizes[axis];
        bool is_kept = !(axis == 0 && part.kind == TG_PART_EMPTY) && size->range.low >= 0 &&
                       tg_number_is_portable(recorder, size);
        sizes[axis] = is_kept ? size : tg_sym_int(ctx, 0);
    }
    tg_arg args[] = {tg_arg_numbers(graph, sizes, (size_t)like->rank), tg_arg_dtype(like->dtype)};
    tg_node *zeros =
        tg_node_new(graph, tg_op_named(ctx, "aten.zeros.default"), args, TG_COUNT(args), site);
    zeros->flags = TG_NODE_SYNTHETIC;
    tg_value *value =
        tg_node_add_result(graph, zeros, tg_tensor_type(like->dtype, like->rank, sizes));
    tg_record_merged(recorder, value, 0)->is_in_order = true;
    tg_region_append(graph, region, zeros);
    return tg_arg_value(value);
}

tg_memory *tg_record_merged(tg_recorder *recorder, tg_value *value, tg_statement statement)
{
    static const int64_t none[TG_MAX_RANK];
    tg_observed unseen = {value->type.kind, value->type.dtype, value->type.rank, none, none};
    tg_memory *memory = tg_record_outside(recorder, value, &unseen);
    memory->merged_by = statement;
    memory->is_layout_unknown = true;
    memory->is_in_order = false;
    return memory;
}
