/* Symbolic strides, worked out only where a program depends on them.
 *
 * A tensor with memory of its own is dense, with its axes in the order that the run showed. That
 * order follows from the layouts of the inputs, which therefore get guards. A view's strides follow
 * from its base's. Where neither applies, the sizes are pinned and the run's strides are used. */
#include "record/blocks.h"

static int64_t size_hint(const tg_value *value, int axis)
{
    return value->type.sizes[axis]->hint.i;
}

static tg_layout *new_layout(tg_recorder *recorder, const tg_sym *strides, int rank, tg_sym offset)
{
    tg_layout layout = {TG_COPY(recorder->arena, tg_sym, strides, rank), offset};
    return TG_COPY(recorder->arena, tg_layout, &layout, 1);
}

static void pin_sizes(tg_recorder *recorder, const tg_value *value, tg_site site)
{
    for (int axis = 0; axis < value->type.rank; axis++)
        tg_graph_pin(recorder->graph, value->type.sizes[axis], site);
}

static void strides_as_run(tg_recorder *recorder, const tg_memory *memory, tg_sym *strides)
{
    for (int axis = 0; axis < memory->value->type.rank; axis++)
        strides[axis] = tg_sym_int(recorder->ctx, memory->strides[axis]);
}

/* The axes from the outermost in memory to the innermost. Returns whether they are dense. */
static bool order_in_run(const tg_memory *memory, int *order)
{
    int rank = memory->value->type.rank;
    for (int axis = 0; axis < rank; axis++) {
        int at = axis;
        while (!memory->is_in_order && at > 0 &&
               memory->strides[order[at - 1]] < memory->strides[axis]) {
            order[at] = order[at - 1];
            at--;
        }
        order[at] = axis;
    }
    int64_t expected = 1;
    for (int at = rank; at-- > 0;) {
        int64_t size = size_hint(memory->value, order[at]);
        if (size > 1 && memory->strides[order[at]] != expected)
            return false;
        expected *= size > 1 ? size : 1;
    }
    return true;
}

static void dense_strides(tg_context *ctx, const tg_type *type, const int *order, tg_sym unit,
                          tg_sym *strides)
{
    for (int at = type->rank; at-- > 0;) {
        int axis = order ? order[at] : at;
        strides[axis] = unit;
        unit = tg_sym_mul(ctx, unit, tg_sym_max(ctx, type->sizes[axis], tg_sym_int(ctx, 1)));
    }
}

static const tg_layout *root_layout(tg_recorder *recorder, const tg_memory *memory, tg_site site)
{
    tg_context *ctx = recorder->ctx;
    const tg_value *value = memory->value;
    int order[TG_MAX_RANK];
    tg_sym strides[TG_MAX_RANK];
    if (order_in_run(memory, order)) {
        dense_strides(ctx, &value->type, order, tg_sym_int(ctx, 1), strides);
        /* An axis of one element does not show where it would lie with more. */
        for (int axis = 0; axis < value->type.rank; axis++)
            if (value->node && !memory->is_in_order && size_hint(value, axis) <= 1)
                tg_graph_pin(recorder->graph, value->type.sizes[axis], site);
    } else {
        if (value->node)
            pin_sizes(recorder, value, site);
        strides_as_run(recorder, memory, strides);
    }
    return new_layout(recorder, strides, value->type.rank, tg_sym_int(ctx, 0));
}

typedef struct ancestors {
    tg_recorder *recorder;
    TG_VEC(tg_memory *) waiting;
} ancestors;

/* A block forgets, as it closes, what rests on its own guards. */
static void note_laid_out(tg_recorder *recorder, tg_memory *memory)
{
    if (recorder->block)
        TG_PUSH(recorder->arena, &recorder->block->laid_out, memory);
}

static void add_ancestor(void *state, tg_value *value)
{
    ancestors *walk = state;
    tg_memory *memory = tg_memory_of(walk->recorder, value);
    if (memory->is_layout_guarded)
        return;
    if (memory->is_layout_unknown && (memory->merged_by || memory->block))
        tg_record_object(walk->recorder,
                         memory->merged_by ? memory->merged_by : memory->block->statement,
                         TG_DEPENDS_ON_LAYOUT);
    note_laid_out(walk->recorder, memory);
    memory->is_layout_guarded = true;
    TG_PUSH(tg_scratch(walk->recorder->ctx), &walk->waiting, memory);
}

static void guard_input_layouts(tg_recorder *recorder, tg_value *value, tg_site site)
{
    ancestors walk = {recorder};
    add_ancestor(&walk, value);
    while (walk.waiting.count > 0) {
        tg_memory *memory = walk.waiting.items[--walk.waiting.count];
        tg_value *at = memory->value;
        if (at->node)
            tg_node_visit(at->node, &(tg_visitor){add_ancestor, NULL, &walk});
        else if (at->origin == TG_ORIGIN_INPUT && at->type.rank > 0)
            tg_graph_guard_strides(recorder->graph, at,
                                   root_layout(recorder, memory, site)->strides, site);
    }
}

static tg_sym is_one(tg_context *ctx, tg_sym size)
{
    return tg_sym_eq(ctx, size, tg_sym_int(ctx, 1));
}

static tg_sym product_from(tg_context *ctx, const tg_type *type, int axis)
{
    return tg_sym_product(ctx, type->sizes + axis, (size_t)(type->rank - axis));
}

/* Whether a tensor of `type` with `strides` can be seen as `target` without a copy; with no
 * target, whether its elements are evenly spaced. Two axes that only axes of one element part
 * must either continue one another in memory, or stay apart in the target. */
static tg_sym can_view(tg_context *ctx, const tg_type *type, const tg_sym *strides,
                       const tg_type *target)
{
    tg_sym all = tg_sym_bool(ctx, true);
    for (int outer = 0; outer + 1 < type->rank; outer++) {
        tg_sym excused = is_one(ctx, type->sizes[outer]);
        tg_sym inside = product_from(ctx, type, outer + 1);
        for (int axis = 1; target && axis < target->rank; axis++)
            excused =
                tg_sym_or(ctx, excused, tg_sym_eq(ctx, inside, product_from(ctx, target, axis)));
        for (int inner = outer + 1; inner < type->rank && !tg_sym_is(excused, true); inner++) {
            tg_sym span = tg_sym_mul(ctx, type->sizes[inner], strides[inner]);
            tg_sym skipped = is_one(ctx, type->sizes[inner]);
            tg_sym fits = tg_sym_or(ctx, skipped, tg_sym_eq(ctx, strides[outer], span));
            all = tg_sym_and(ctx, all, tg_sym_or(ctx, excused, fits));
            excused = tg_sym_or(ctx, excused, tg_sym_not(ctx, skipped));
        }
    }
    return tg_sym_or(ctx, all, tg_sym_eq(ctx, product_from(ctx, type, 0), tg_sym_int(ctx, 0)));
}

static bool decide(tg_recorder *recorder, tg_sym condition, tg_site site)
{
    return tg_graph_pin(recorder->graph, condition, site).i != 0;
}

/* Whether the strides are those of a contiguous tensor as they stand, with no need of guards. */
static bool is_plainly_contiguous(tg_context *ctx, const tg_type *type, const tg_sym *strides)
{
    tg_sym dense[TG_MAX_RANK];
    dense_strides(ctx, type, NULL, tg_sym_int(ctx, 1), dense);
    for (int axis = 0; axis < type->rank; axis++)
        if (strides[axis] != dense[axis] && !tg_sym_is(type->sizes[axis], 1))
            return false;
    return true;
}

/* Each target axis steps through the source axis in which a step of its own begins. */
static void reshaped_strides(tg_recorder *recorder, const tg_type *from, const tg_sym *strides,
                             const tg_type *to, tg_site site, tg_sym *out)
{
    tg_context *ctx = recorder->ctx;
    dense_strides(ctx, to, NULL, tg_sym_int(ctx, 1), out);
    if (is_plainly_contiguous(ctx, from, strides))
        return;
    if (tg_type_numel_hint(from) == 0) { /* the run does not show where elements would lie */
        decide(recorder, tg_sym_eq(ctx, product_from(ctx, from, 0), tg_sym_int(ctx, 0)), site);
        return;
    }
    int source = from->rank - 1;
    for (int axis = to->rank; axis-- > 0;) {
        tg_sym step = product_from(ctx, to, axis + 1);
        while (source > 0 &&
               decide(recorder, tg_sym_le(ctx, product_from(ctx, from, source), step), site))
            source--;
        tg_sym unit = product_from(ctx, from, source + 1);
        out[axis] = tg_sym_floor_div(ctx, tg_sym_mul(ctx, step, strides[source]), unit);
    }
}

static void expanded_strides(tg_context *ctx, const tg_type *from, const tg_sym *strides,
                             const tg_type *to, tg_sym *out)
{
    tg_sym zero = tg_sym_int(ctx, 0);
    for (int axis = 0; axis < to->rank; axis++) {
        int source = axis - (to->rank - from->rank);
        out[axis] = source < 0
                        ? zero
                        : tg_sym_where(ctx, tg_sym_eq(ctx, from->sizes[source], to->sizes[axis]),
                                       strides[source], zero);
    }
}

/* Copies the strides of all axes but two. Returns how many that is. */
static int strides_without(const tg_sym *strides, int rank, int first, int second, tg_sym *out)
{
    int count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (axis != first && axis != second)
            out[count++] = strides[axis];
    return count;
}

static tg_sym diagonal_start(tg_context *ctx, const tg_view *view, const tg_sym *strides)
{
    tg_sym zero = tg_sym_int(ctx, 0);
    tg_sym above = tg_sym_max(ctx, view->start, zero);
    tg_sym below = tg_sym_max(ctx, tg_sym_neg(ctx, view->start), zero);
    return tg_sym_add(ctx, tg_sym_mul(ctx, above, strides[view->other_axis]),
                      tg_sym_mul(ctx, below, strides[view->axis]));
}

static const tg_layout *view_layout(tg_recorder *recorder, const tg_memory *memory, tg_site site)
{
    tg_context *ctx = recorder->ctx;
    const tg_value *value = memory->value;
    const tg_type *from = &value->view_of->type;
    const tg_layout *base = tg_memory_of(recorder, value->view_of)->layout;
    const tg_view *view = &memory->view;
    tg_sym out[TG_MAX_RANK + 1];
    tg_sym moved = tg_sym_int(ctx, 0);
    strides_without(base->strides, from->rank, -1, -1, out);
    bool is_of_scalar = from->rank < 1 && view->kind != TG_VIEW_STRIDED;
    tg_view_kind kind = is_of_scalar ? TG_VIEW_EXPAND : view->kind;
    switch (kind) {
    case TG_VIEW_ALIAS:
        break;
    case TG_VIEW_RESHAPE:
        reshaped_strides(recorder, from, base->strides, &value->type, site, out);
        break;
    case TG_VIEW_PERMUTE:
        for (int axis = 0; axis < from->rank; axis++)
            out[axis] = base->strides[view->order[axis]];
        break;
    case TG_VIEW_SELECT:
        strides_without(base->strides, from->rank, view->axis, -1, out);
        moved = tg_sym_mul(ctx, view->start, base->strides[view->axis]);
        break;
    case TG_VIEW_SLICE:
        moved = tg_sym_mul(ctx, view->start, out[view->axis]);
        out[view->axis] = tg_sym_mul(ctx, view->step, out[view->axis]);
        break;
    case TG_VIEW_DIAGONAL:
        out[strides_without(base->strides, from->rank, view->axis, view->other_axis, out)] =
            tg_sym_add(ctx, base->strides[view->axis], base->strides[view->other_axis]);
        moved = diagonal_start(ctx, view, base->strides);
        break;
    case TG_VIEW_EXPAND:
        expanded_strides(ctx, from, base->strides, &value->type, out);
        break;
    case TG_VIEW_UNFOLD:
        out[from->rank] = out[view->axis];
        out[view->axis] = tg_sym_mul(ctx, view->step, out[view->axis]);
        break;
    case TG_VIEW_STRIDED:
        strides_without(view->strides, value->type.rank, -1, -1, out);
        moved = view->start;
        break;
    case TG_VIEW_NONE:
        pin_sizes(recorder, memory->root->value, site);
        pin_sizes(recorder, value->view_of, site);
        pin_sizes(recorder, value, site);
        strides_as_run(recorder, memory, out);
        return new_layout(recorder, out, value->type.rank, NULL);
    }
    tg_sym offset = base->offset ? tg_sym_add(ctx, base->offset, moved) : NULL;
    return new_layout(recorder, out, value->type.rank, offset);
}

const int *tg_format_order(const char *format, int rank)
{
    static const int last[] = {0, 2, 3, 1};
    static const int last_3d[] = {0, 2, 3, 4, 1};
    if (rank == 4 && tg_equal(format, "channels_last"))
        return last;
    return rank == 5 && tg_equal(format, "channels_last_3d") ? last_3d : NULL;
}

static tg_sym dense_condition(tg_context *ctx, const tg_type *type, const tg_sym *strides,
                              const int *order)
{
    tg_sym dense[TG_MAX_RANK];
    dense_strides(ctx, type, order, tg_sym_int(ctx, 1), dense);
    tg_sym all = tg_sym_bool(ctx, true);
    for (int axis = 0; axis < type->rank; axis++)
        all = tg_sym_and(ctx, all,
                         tg_sym_or(ctx, is_one(ctx, type->sizes[axis]),
                                   tg_sym_eq(ctx, strides[axis], dense[axis])));
    return tg_sym_or(ctx, all, tg_sym_eq(ctx, product_from(ctx, type, 0), tg_sym_int(ctx, 0)));
}

/* Needs: the layout of the node's operand. */
static void guard_choice(tg_recorder *recorder, const tg_node *node)
{
    tg_context *ctx = recorder->ctx;
    const tg_value *from = node->args[0].value;
    const tg_value *to = node->results[0];
    const tg_sym *strides = tg_memory_of(recorder, from)->layout->strides;
    tg_sym is_view = NULL;
    if (tg_memory_format_of(node) || (node->op->traits & TG_TRAIT_VIEWS_IF_CONTIGUOUS))
        is_view = dense_condition(ctx, &from->type, strides,
                                  tg_format_order(tg_memory_format_of(node), from->type.rank));
    else if (is_plainly_contiguous(ctx, &from->type, strides))
        is_view = tg_sym_bool(ctx, true);
    else
        is_view = can_view(ctx, &from->type, strides, &to->type);
    if (is_view->has_hint && (is_view->hint.i != 0) == (to->view_of != NULL)) {
        decide(recorder, is_view, node->site);
        return;
    }
    /* PyTorch chose otherwise than this model of it, so only the run itself can be trusted. */
    pin_sizes(recorder, tg_memory_of(recorder, from)->root->value, node->site);
    pin_sizes(recorder, from, node->site);
    pin_sizes(recorder, to, node->site);
}

/* The value that the layout of `value` follows from, if there is one. */
static tg_value *source_of(const tg_value *value)
{
    if (value->node && tg_layout_decides(value->node))
        return value->node->args[0].value;
    return value->view_of;
}

const tg_layout *tg_layout_of(tg_recorder *recorder, tg_value *value, tg_site site)
{
    for (const tg_block *block = recorder->block; block; block = block->parent)
        if (block->hints.count > 0)
            tg_record_object(recorder, block->statement, TG_DEPENDS_ON_LAYOUT);
    guard_input_layouts(recorder, value, site);
    TG_VEC(tg_memory *) chain = {0};
    for (tg_value *at = value; at && !tg_memory_of(recorder, at)->layout; at = source_of(at))
        TG_PUSH(tg_scratch(recorder->ctx), &chain, tg_memory_of(recorder, at));
    while (chain.count > 0) {
        tg_memory *memory = chain.items[--chain.count];
        const tg_node *node = memory->value->node;
        note_laid_out(recorder, memory);
        if (node && tg_layout_decides(node))
            guard_choice(recorder, node);
        memory->layout = memory->value->view_of ? view_layout(recorder, memory, site)
                                                : root_layout(recorder, memory, site);
    }
    return tg_memory_of(recorder, value)->layout;
}

tg_sym tg_layout_is_dense(tg_recorder *recorder, tg_value *value, const int *order, tg_site site)
{
    const tg_layout *layout = tg_layout_of(recorder, value, site);
    return dense_condition(recorder->ctx, &value->type, layout->strides, order);
}

void tg_layout_guard_choice(tg_recorder *recorder, const tg_node *node)
{
    tg_layout_of(recorder, node->args[0].value, node->site);
    guard_choice(recorder, node);
}

/* The condition for an as_strided node to stay within `numel` elements. */
static tg_sym stays_within(tg_rule *rule, tg_sym offset, tg_sym numel)
{
    tg_context *ctx = rule->ctx;
    tg_syms sizes = tg_rule_syms(rule, "size");
    tg_syms strides = tg_rule_syms(rule, "stride");
    tg_sym zero = tg_sym_int(ctx, 0);
    tg_sym last = offset;
    for (size_t axis = 0; axis < sizes.count && axis < strides.count; axis++) {
        tg_sym steps = tg_sym_sub(ctx, sizes.items[axis], tg_sym_int(ctx, 1));
        last = tg_sym_add(ctx, last, tg_sym_mul(ctx, steps, strides.items[axis]));
    }
    return tg_sym_or(ctx, tg_sym_eq(ctx, tg_sym_product(ctx, sizes.items, sizes.count), zero),
                     tg_sym_and(ctx, tg_sym_le(ctx, zero, offset), tg_sym_lt(ctx, last, numel)));
}

void tg_layout_rebase(tg_recorder *recorder, tg_node *node, int64_t offset)
{
    tg_context *ctx = recorder->ctx;
    tg_rule rule = {ctx, tg_scratch(ctx), recorder->graph, node};
    tg_value *operand = node->args[0].value;
    const tg_layout *layout = tg_layout_of(recorder, operand, node->site);
    tg_memory *root = tg_memory_of(recorder, operand)->root;
    tg_sym start = layout->offset;
    if (start && tg_rule_has(&rule, "storage_offset"))
        start = tg_sym_sub(ctx, tg_rule_sym(&rule, "storage_offset"),
                           tg_sym_int(ctx, offset - start->hint.i));

    int order[TG_MAX_RANK];
    bool is_in_order = true;
    bool is_addressable = start && order_in_run(root, order);
    for (int axis = 0; is_addressable && axis < root->value->type.rank; axis++)
        is_in_order &= order[axis] == axis;
    /* as_strided_scatter's result has its operand's shape, so that cannot be exchanged. */
    if (tg_node_arg(node, "src"))
        is_addressable &= is_in_order && tg_type_same_sizes(&operand->type, &root->value->type) &&
                          is_plainly_contiguous(ctx, &operand->type, layout->strides);
    if (!is_addressable ||
        !decide(recorder, stays_within(&rule, start, product_from(ctx, &root->value->type, 0)),
                node->site))
        tg_fail_at(ctx, node, TG_UNSUPPORTED,
                   "these strides address memory outside the tensor, or one with gaps. Call "
                   "`.contiguous()` or `.clone()` on the tensor first");

    node->args[0].value =
        is_in_order ? root->value : tg_record_permute(recorder, root->value, order, node->site);
    tg_arg *slot = &node->args[tg_op_param(node->op, "storage_offset")];
    slot->kind = TG_ARG_NUMBER;
    slot->number = start;
}
