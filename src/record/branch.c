/* Merges what the two sides of a branch leave behind. */
#include <assert.h>

#include "ir/control.h"
#include "ops/table.h"
#include "record/blocks.h"

tg_branch *tg_branch_new(tg_recorder *recorder, tg_block *then, tg_block *otherwise, tg_site site)
{
    tg_graph *graph = recorder->graph;
    tg_arg args[] = {tg_arg_number(then->premise),
                     {TG_ARG_REGION, .region = then->region},
                     {TG_ARG_REGION, .region = otherwise->region}};
    const tg_op *op = tg_op_named(recorder->ctx, "truegraph.if.default");
    tg_branch branch = {tg_node_new(graph, op, args, TG_COUNT(args), site),
                        {then, otherwise},
                        then->premise->hint.i ? then : otherwise};
    tg_region_append(graph, graph->current, branch.node);
    return TG_COPY(recorder->arena, tg_branch, &branch, 1);
}

void tg_branch_cancel(tg_recorder *recorder)
{
    recorder->graph->current->nodes.count--;
}

/* An expression that is `pair[0]` after one side and `pair[1]` after the other; or NULL. */
static tg_sym common_expression(tg_recorder *recorder, const tg_branch *branch,
                                const tg_sym pair[2])
{
    tg_context *ctx = recorder->ctx;
    assert(pair[0] && pair[1]);
    if (pair[0] == pair[1])
        return tg_number_is_visible(recorder, pair[0]) ? pair[0] : NULL;
    bool is_portable[2];
    for (int side = 0; side < 2; side++) {
        is_portable[side] = tg_number_is_portable(recorder, pair[side]);
        if (is_portable[side] && pair[side]->kind == TG_NUMBER_INT &&
            tg_facts_imply(branch->sides[!side]->facts, tg_sym_eq(ctx, pair[0], pair[1])))
            return pair[side];
    }
    enum { MOST_DEPTH = 40 }; /* a chain of branches would otherwise give one huge expression */
    if (!is_portable[0] || !is_portable[1] || pair[0]->depth > MOST_DEPTH ||
        pair[1]->depth > MOST_DEPTH)
        return NULL;
    return tg_sym_where(ctx, branch->sides[0]->premise, pair[0], pair[1]);
}

/* A new symbol that stands for either of the two, with the hint of `example`. */
static tg_sym new_symbol(tg_recorder *recorder, const tg_branch *branch, const tg_sym pair[2],
                         tg_sym example, bool is_size)
{
    tg_range range = {INT64_MAX, INT64_MIN};
    for (int side = 0; side < 2 && example->kind == TG_NUMBER_INT; side++) {
        tg_range own = tg_facts_range(branch->sides[side]->facts, pair[side]);
        range.low = own.low < range.low ? own.low : range.low;
        range.high = own.high > range.high ? own.high : range.high;
    }
    if (range.low < 0 && is_size)
        range.low = 0;
    if (range.high <= range.low) /* a symbol of one value would be taken for a constant */
        range.high = INT64_MAX;
    return tg_sym_symbol(recorder->ctx, is_size ? "branch_size" : "branch_number", example->kind,
                         TG_FROM_DATA, range, &example->hint);
}

static tg_value *add_result(tg_recorder *recorder, const tg_branch *branch, const tg_arg args[2],
                            tg_type type)
{
    tg_graph *graph = recorder->graph;
    for (int side = 0; side < 2; side++)
        TG_PUSH(graph->arena, &branch->sides[side]->region->outputs,
                (tg_output){.arg = args[side]});
    tg_value *result = tg_node_add_result(graph, branch->node, type);
    tg_record_merged(recorder, result, branch->taken->statement);
    return result;
}

static bool is_contiguous(const tg_memory *memory)
{
    return memory->is_in_order && memory->root == memory && memory->value->node &&
           !memory->is_layout_unknown;
}

static tg_value *join_tensors(tg_recorder *recorder, tg_branch *branch, const tg_arg args[2],
                              const tg_value *example)
{
    tg_sym sizes[TG_MAX_RANK];
    for (int axis = 0; axis < example->type.rank; axis++) {
        tg_sym pair[2] = {args[0].value->type.sizes[axis], args[1].value->type.sizes[axis]};
        sizes[axis] = common_expression(recorder, branch, pair);
        if (sizes[axis])
            continue;
        tg_map_entry *known =
            tg_map_insert(recorder->arena, &branch->numbers, pair[0], pair[1]->id);
        if (!known->constant)
            known->constant = new_symbol(recorder, branch, pair, example->type.sizes[axis], true);
        sizes[axis] = known->constant;
    }
    tg_value *result = add_result(recorder, branch, args,
                                  tg_tensor_type(example->type.dtype, example->type.rank, sizes));
    tg_memory *memory = tg_memory_of(recorder, result);
    memory->is_in_order = is_contiguous(tg_memory_of(recorder, args[0].value)) &&
                          is_contiguous(tg_memory_of(recorder, args[1].value));
    memory->is_layout_unknown = !memory->is_in_order || recorder->other_hints > 0;
    return result;
}

static bool is_from_outside(tg_recorder *recorder, tg_arg arg)
{
    return arg.kind == TG_ARG_VALUE ? tg_memory_is_visible(tg_memory_of(recorder, arg.value))
                                    : tg_number_is_portable(recorder, arg.number);
}

/* A bool that is constant on one side tells which side ran. The expression says so, so that a guard
 * on `a and b` implies `a`. */
static tg_sym tied_to_premise(tg_context *ctx, const tg_branch *branch, const tg_sym pair[2],
                              tg_sym joined)
{
    for (int side = 0; side < 2 && joined->kind == TG_NUMBER_BOOL; side++)
        if (tg_sym_is_constant(pair[side]))
            return pair[side]->hint.i ? tg_sym_or(ctx, branch->sides[side]->premise, joined)
                                      : tg_sym_and(ctx, branch->sides[!side]->premise, joined);
    return joined;
}

tg_arg tg_branch_join(tg_recorder *recorder, tg_branch *branch, const tg_part parts[2])
{
    tg_arg args[2];
    for (int side = 0; side < 2; side++)
        if (parts[side].kind == TG_PART_MISSING && is_from_outside(recorder, parts[!side].arg))
            return parts[!side].arg;
    for (int side = 0; side < 2; side++)
        args[side] =
            tg_part_arg(recorder, branch->sides[side]->region, parts[side], branch->node->site);

    /* What is missing on the example's side gets the other's hints, for the code that may use it.
     */
    int taken = branch->taken == branch->sides[1];
    tg_arg example = parts[taken].kind == TG_PART_MISSING ? args[!taken] : args[taken];
    if (example.kind == TG_ARG_VALUE)
        return tg_arg_value(join_tensors(recorder, branch, args, example.value));
    tg_sym pair[2] = {args[0].number, args[1].number};
    tg_sym number = common_expression(recorder, branch, pair);
    if (!number) {
        number = new_symbol(recorder, branch, pair, example.number, false);
        add_result(recorder, branch, args, tg_number_type(number));
        number = tied_to_premise(recorder->ctx, branch, pair, number);
    }
    return tg_arg_number(number);
}
