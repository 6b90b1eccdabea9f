/* Finds the form that a loop's carried values have in every pass. */
#include "ir/control.h"
#include "ops/table.h"
#include "record/blocks.h"

/* A carried number, or one size of a carried tensor. Its form only ever gets more general. */
typedef struct quantity {
    enum { CONSTANT, STEPPING, FREE } form;
    bool is_size;
    tg_sym initial;
    tg_sym step;   /* STEPPING: it is `initial + step * index` */
    int64_t low;   /* FREE: a bound that holds in every pass */
    size_t leader; /* FREE: the first quantity that is always equal to it */
    tg_sym now;    /* as it was last made */
    tg_sym next;   /* after the last pass */
} quantity;

typedef struct carried {
    tg_arg initial, next;
    size_t first; /* of its quantities */
} carried;

struct tg_loop {
    tg_recorder *recorder;
    tg_statement statement;
    tg_site site;
    tg_sym count, condition;
    TG_VEC(carried) values;
    TG_VEC(quantity) quantities;

    /* Of the last pass. */
    tg_block *pass;
    tg_sym index, again;
    size_t input_count;
};

tg_loop *tg_loop_new(tg_recorder *recorder, tg_statement statement, tg_sym count, tg_sym condition,
                     tg_site site)
{
    tg_loop loop = {recorder, statement, site, count, condition};
    return TG_COPY(recorder->arena, tg_loop, &loop, 1);
}

size_t tg_loop_carried_count(const tg_loop *loop)
{
    return loop->values.count;
}

bool tg_loop_carries_number(const tg_loop *loop, tg_sym symbol)
{
    for (size_t i = 0; i < loop->quantities.count; i++) {
        const quantity *q = &loop->quantities.items[i];
        if (q->form == FREE && !q->is_size && q->now == symbol)
            return true;
    }
    return false;
}

static int quantity_count(tg_arg arg)
{
    return arg.kind == TG_ARG_VALUE ? arg.value->type.rank : 1;
}

static tg_sym quantity_at(tg_arg arg, int position)
{
    return arg.kind == TG_ARG_VALUE ? arg.value->type.sizes[position] : arg.number;
}

tg_arg tg_loop_carry(tg_loop *loop, tg_part initial)
{
    tg_recorder *recorder = loop->recorder;
    tg_arg arg = tg_part_arg(recorder, recorder->graph->current, initial, loop->site);
    TG_PUSH(recorder->arena, &loop->values,
            (carried){.initial = arg, .first = loop->quantities.count});
    for (int i = 0; i < quantity_count(arg); i++)
        TG_PUSH(recorder->arena, &loop->quantities,
                (quantity){.is_size = arg.kind == TG_ARG_VALUE, .initial = quantity_at(arg, i)});
    return arg;
}

static tg_sym after_passes(tg_context *ctx, const quantity *q, tg_sym passes)
{
    return q->form == STEPPING ? tg_sym_add(ctx, q->initial, tg_sym_mul(ctx, q->step, passes))
                               : q->initial;
}

/* Sets each quantity's `now` to what it is after so many passes. A new symbol takes its hint from
 * the last pass if `is_at_end`, and else from the initial value. */
static void make_quantities(tg_loop *loop, tg_sym passes, bool is_at_end)
{
    tg_context *ctx = loop->recorder->ctx;
    for (size_t i = 0; i < loop->quantities.count; i++) {
        quantity *q = &loop->quantities.items[i];
        if (q->form != FREE)
            q->now = after_passes(ctx, q, passes);
        else if (q->leader != i)
            q->now = loop->quantities.items[q->leader].now;
        else
            q->now = tg_sym_symbol(ctx, q->is_size ? "loop_size" : "loop_number", q->initial->kind,
                                   TG_FROM_DATA, (tg_range){q->low, INT64_MAX},
                                   &(is_at_end ? q->next : q->initial)->hint);
    }
}

/* A number that follows from the index is not carried in the graph. */
static bool is_in_graph(const tg_loop *loop, const carried *value)
{
    return value->initial.kind == TG_ARG_VALUE || loop->quantities.items[value->first].form == FREE;
}

/* An input of the current region; or a result of `node`, if that is given. */
static tg_arg define(tg_loop *loop, tg_node *node, tg_type type)
{
    tg_graph *graph = loop->recorder->graph;
    tg_value *value = node ? tg_node_add_result(graph, node, type)
                           : tg_value_new(graph, TG_ORIGIN_INPUT, NULL, type);
    if (!node)
        TG_PUSH(graph->arena, &graph->current->inputs, value);
    tg_record_merged(loop->recorder, value, loop->statement);
    return type.kind == TG_TYPE_TENSOR ? tg_arg_value(value) : tg_arg_number(type.number);
}

static void define_carried(tg_loop *loop, tg_node *node, tg_sym passes, tg_arg *out)
{
    make_quantities(loop, passes, node != NULL);
    for (size_t i = 0; i < loop->values.count; i++) {
        const carried *value = &loop->values.items[i];
        tg_sym now[TG_MAX_RANK] = {0};
        for (int at = 0; at < quantity_count(value->initial); at++)
            now[at] = loop->quantities.items[value->first + (size_t)at].now;
        const tg_value *like = tg_arg_as_value(&value->initial);
        tg_type type =
            like ? tg_tensor_type(like->type.dtype, like->type.rank, now) : tg_number_type(now[0]);
        out[i] = is_in_graph(loop, value) ? define(loop, node, type) : tg_arg_number(now[0]);
    }
}

static tg_sym makes_a_pass(const tg_loop *loop)
{
    tg_context *ctx = loop->recorder->ctx;
    return loop->count
               ? tg_sym_and(ctx, loop->condition, tg_sym_lt(ctx, tg_sym_int(ctx, 0), loop->count))
               : loop->condition;
}

tg_block *tg_loop_open_pass(tg_loop *loop, bool needs_hints, tg_arg *out)
{
    tg_recorder *recorder = loop->recorder;
    tg_context *ctx = recorder->ctx;
    tg_block *pass = tg_block_open(recorder, loop->statement, makes_a_pass(loop), needs_hints);
    if (!pass)
        return NULL;
    loop->pass = pass;
    loop->index = tg_sym_symbol(ctx, "pass", TG_NUMBER_INT, TG_FROM_DATA, (tg_range){0, INT64_MAX},
                                &(tg_number){TG_NUMBER_INT});
    if (loop->count)
        tg_facts_assume(recorder->graph->facts, tg_sym_lt(ctx, loop->index, loop->count));
    loop->input_count = loop->values.count;
    *out = define(loop, NULL, tg_number_type(loop->index));
    define_carried(loop, NULL, loop->index, out + 1);
    return pass;
}

static bool are_equal(const tg_loop *loop, tg_sym a, tg_sym b)
{
    return a == b || (a->kind == TG_NUMBER_INT &&
                      tg_facts_imply(loop->pass->facts, tg_sym_eq(loop->recorder->ctx, a, b)));
}

/* One of only three lower bounds, so that widening soon ends. */
static int64_t coarse_bound(const quantity *q, tg_facts *facts, tg_sym sym)
{
    int64_t low = sym->kind == TG_NUMBER_INT ? tg_facts_range(facts, sym).low : INT64_MIN;
    if (low > 0)
        return 1;
    return low == 0 || q->is_size ? 0 : INT64_MIN;
}

/* Returns whether the form had to change. */
static bool widen(tg_loop *loop, quantity *q)
{
    tg_recorder *recorder = loop->recorder;
    tg_context *ctx = recorder->ctx;
    int64_t low = coarse_bound(q, loop->pass->facts, q->next);
    if (q->form == FREE) {
        bool holds = low >= q->low;
        q->low = holds ? q->low : low;
        return !holds;
    }
    if (are_equal(loop, q->next,
                  after_passes(ctx, q, tg_sym_add(ctx, loop->index, tg_sym_int(ctx, 1)))))
        return false;
    if (q->form == CONSTANT && q->initial->kind == TG_NUMBER_INT) {
        q->step = tg_sym_sub(ctx, q->next, q->initial);
        q->form = STEPPING;
        if (tg_number_is_portable(recorder, q->step))
            return true;
    }
    int64_t initial_low = coarse_bound(q, recorder->graph->facts, q->initial);
    q->form = FREE;
    q->low = low < initial_low ? low : initial_low;
    q->leader = SIZE_MAX;
    return true;
}

/* Sizes share a symbol for as long as they begin equal and stay equal. Returns whether that
 * changed. */
static bool regroup(tg_loop *loop)
{
    quantity *all = loop->quantities.items;
    const quantity *before =
        TG_COPY(tg_scratch(loop->recorder->ctx), quantity, all, loop->quantities.count);
    bool has_changed = false;
    for (size_t i = 0; i < loop->quantities.count; i++) {
        if (all[i].form != FREE)
            continue;
        all[i].leader = i;
        for (size_t j = 0; j < i && all[i].is_size && all[i].leader == i; j++)
            if (all[j].form == FREE && all[j].is_size && all[j].leader == j &&
                before[j].leader == before[i].leader && all[j].initial == all[i].initial &&
                are_equal(loop, all[j].next, all[i].next))
                all[i].leader = j;
        has_changed |= all[i].leader != before[i].leader;
    }
    return has_changed;
}

/* With a fixed count, unrolling serves better than any guard on the index. */
static bool pins_index(const tg_loop *loop)
{
    tg_arena *arena = tg_scratch(loop->recorder->ctx);
    bool is_fixed = loop->count && tg_sym_is_constant(loop->count);
    tg_node_list nodes = tg_region_flatten(loop->pass->region, arena);
    bool is_guarded = false;
    for (size_t i = 0; i < nodes.count; i++) {
        tg_sym condition = tg_node_condition(nodes.items[i]);
        if (condition && !(nodes.items[i]->flags & TG_NODE_ASSERTION))
            is_guarded = is_guarded || tg_sym_mentions(arena, condition, loop->index);
    }
    return is_guarded && (is_fixed || tg_facts_range(loop->pass->facts, loop->index).high == 0);
}

tg_pass_outcome tg_loop_end_pass(tg_loop *loop, tg_block *pass, tg_sym again, const tg_arg *next)
{
    loop->pass = pass;
    loop->index = pass->region->inputs.items[0]->type.number;
    if (pins_index(loop))
        return TG_PASS_PINS_INDEX;
    loop->again = again;
    bool has_changed = loop->input_count != loop->values.count;
    for (size_t i = 0; i < loop->values.count; i++) {
        carried *value = &loop->values.items[i];
        value->next = next[i];
        for (int at = 0; at < quantity_count(next[i]); at++) {
            quantity *q = &loop->quantities.items[value->first + (size_t)at];
            q->next = quantity_at(next[i], at);
            has_changed |= widen(loop, q);
        }
    }
    has_changed |= regroup(loop);
    return has_changed ? TG_PASS_WIDENED : TG_PASS_IS_GENERAL;
}

tg_node *tg_loop_node(tg_loop *loop, tg_arg *out)
{
    tg_context *ctx = loop->recorder->ctx;
    tg_graph *graph = loop->recorder->graph;
    tg_region *body = loop->pass->region;
    tg_arg initial = tg_arg_list(graph, loop->values.count);
    initial.count = 0;
    TG_PUSH(graph->arena, &body->outputs, (tg_output){.arg = tg_arg_number(loop->again)});
    for (size_t i = 0; i < loop->values.count; i++) {
        const carried *value = &loop->values.items[i];
        if (!is_in_graph(loop, value))
            continue;
        initial.items[initial.count++] = value->initial;
        TG_PUSH(graph->arena, &body->outputs, (tg_output){.arg = value->next});
    }
    tg_arg args[] = {loop->count ? tg_arg_number(loop->count) : tg_arg_none(),
                     tg_arg_number(loop->condition),
                     initial,
                     {TG_ARG_REGION, .region = body}};
    tg_node *node = tg_node_new(graph, tg_op_named(ctx, "truegraph.loop.default"), args,
                                TG_COUNT(args), loop->site);

    bool makes_one = tg_facts_imply(graph->facts, makes_a_pass(loop));
    tg_sym passes = tg_sym_symbol(ctx, "passes", TG_NUMBER_INT, TG_FROM_DATA,
                                  (tg_range){makes_one ? 1 : 0, INT64_MAX},
                                  &(tg_number){TG_NUMBER_INT, .i = 1});
    /* Where nothing ends the loop early, sizes follow from its count, as they do in plain code. */
    bool runs_to_end =
        loop->count && tg_sym_is(loop->condition, true) && tg_sym_is(loop->again, true);
    define(loop, node, tg_number_type(passes));
    if (runs_to_end)
        passes = tg_facts_range(graph->facts, loop->count).low >= 0
                     ? loop->count
                     : tg_sym_max(ctx, loop->count, tg_sym_int(ctx, 0));
    *out = tg_arg_number(passes);
    define_carried(loop, node, passes, out + 1);
    return node;
}
