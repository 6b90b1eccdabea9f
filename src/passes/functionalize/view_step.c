#include "passes/functionalize/view_step.h"

#include <string.h>

/* Describing. */

/* Whether `recast` changes anything of an operand of type `from`, in a result of type `to`. */
static bool has_effect(tg_recast recast, tg_dtype from, tg_dtype to)
{
    switch (recast) {
    case TG_RECAST_NEGATE:
    case TG_RECAST_AS_COMPLEX:
        return true;
    case TG_RECAST_BITS:
    case TG_RECAST_UNKNOWN:
        return from != to;
    default:
        return tg_dtype_is_complex(from);
    }
}

static void describe_recast(tg_view_step *step)
{
    const tg_op *op = step->result->node->op;
    tg_recast recast = op->row && op->row->recast ? op->row->recast : TG_RECAST_UNKNOWN;
    if (recast != TG_RECAST_UNKNOWN && !(op->traits & TG_TRAIT_TRANSPOSES))
        step->view = (tg_view){.kind = TG_VIEW_ALIAS};
    if (has_effect(recast, step->operand->type.dtype, step->result->type.dtype))
        step->recast = recast;
}

static bool is_complete(const tg_view *view)
{
    switch (view->kind) {
    case TG_VIEW_SLICE:
        return view->start && view->step;
    case TG_VIEW_SELECT:
    case TG_VIEW_DIAGONAL:
        return view->start;
    default:
        return true;
    }
}

tg_view_step tg_view_step_of(const tg_value *result, const tg_shape *shape, const tg_arg *args,
                             tg_value *operand)
{
    tg_view_step step = {.result = result, .args = args, .operand = operand};
    const tg_arg *first = &result->node->args[0];
    if (first->kind == TG_ARG_VALUE && first->value == result->view_of) {
        /* A file may declare any type, and a view's axes index the declared one. */
        if (shape && shape->rank == result->type.rank && is_complete(&shape->view))
            step.view = shape->view;
        if (result->node->op->traits & TG_TRAIT_PASSES_THROUGH)
            step.view = (tg_view){.kind = TG_VIEW_ALIAS};
    }
    describe_recast(&step);
    if (step.view.kind == TG_VIEW_ALIAS && !step.recast &&
        result->type.rank != result->view_of->type.rank)
        step.view.kind = TG_VIEW_NONE;
    return step;
}

bool tg_view_step_is_part(const tg_view_step *step)
{
    tg_view_kind kind = step->view.kind;
    return kind == TG_VIEW_SELECT || kind == TG_VIEW_SLICE || kind == TG_VIEW_DIAGONAL;
}

bool tg_view_step_can_undo(const tg_view_step *step)
{
    tg_view_kind kind = step->view.kind;
    return step->recast != TG_RECAST_UNKNOWN &&
           (kind == TG_VIEW_ALIAS || kind == TG_VIEW_RESHAPE || kind == TG_VIEW_PERMUTE ||
            tg_view_step_is_part(step));
}

bool tg_view_steps_equal(const tg_view_step *a, const tg_view_step *b)
{
    const tg_view *x = &a->view, *y = &b->view;
    if (x->kind != y->kind || a->recast || b->recast ||
        !tg_type_same_sizes(&a->result->type, &b->result->type))
        return false;
    if (x->kind == TG_VIEW_PERMUTE)
        return memcmp(x->order, y->order, (size_t)a->result->type.rank * sizeof *x->order) == 0;
    return tg_view_step_can_undo(a) && x->axis == y->axis && x->other_axis == y->other_axis &&
           x->start == y->start && x->step == y->step;
}

/* Taking. */

static tg_arg int_arg(const tg_rewrite *rewrite, int64_t value)
{
    return tg_arg_number(tg_sym_int(rewrite->graph->ctx, value));
}

/* May lie past the end of the axis, where a slice stops anyway. */
static tg_arg slice_end(const tg_rewrite *rewrite, const tg_view_step *step)
{
    tg_context *ctx = rewrite->graph->ctx;
    tg_sym count = step->result->type.sizes[step->view.axis];
    return tg_arg_number(
        tg_sym_add(ctx, step->view.start, tg_sym_mul(ctx, count, step->view.step)));
}

typedef struct exchange {
    tg_rewrite *rewrite;
    tg_value *from, *to;
} exchange;

static bool changes_type(const exchange *pair)
{
    return pair->from->type.dtype != pair->to->type.dtype;
}

/* The other operands follow a change of element type, since `meshgrid` takes only one. */
static tg_value *exchanged(void *state, tg_value *value)
{
    const exchange *pair = state;
    if (value == pair->from)
        return pair->to;
    return changes_type(pair) ? tg_rewrite_cast(pair->rewrite, value, pair->to->type.dtype) : value;
}

static tg_value *call_again(tg_rewrite *rewrite, const tg_view_step *step, tg_value *base)
{
    const tg_node *like = step->result->node;
    exchange pair = {rewrite, step->operand, base};
    tg_arg *args = TG_ARRAY(rewrite->arena, tg_arg, like->arg_count);
    for (size_t i = 0; i < like->arg_count; i++)
        args[i] = tg_arg_map(rewrite->graph, step->args[i], exchanged, &pair);
    tg_node *node = tg_rewrite_portable(rewrite, like, args);
    const tg_node *cause = rewrite->cause;
    tg_node_stand_for(node,
                      &(tg_node){.site = cause->site,
                                 .flags = TG_NODE_SYNTHETIC | (cause->flags & TG_NODE_BACKWARD)});

    tg_value *wanted = NULL;
    for (size_t i = 0; i < like->result_count; i++) {
        const tg_value *old = like->results[i];
        tg_value *result = tg_node_add_result(rewrite->graph, node, old->type);
        if (changes_type(&pair))
            result->type.dtype = base->type.dtype;
        if (old->view_of != step->result->view_of)
            continue;
        result->view_of = node->args[0].kind == TG_ARG_VALUE && args[0].value == base
                              ? node->args[0].value
                              : base;
        if (old == step->result)
            wanted = result;
    }
    return wanted;
}

tg_value *tg_view_step_take(tg_rewrite *rewrite, const tg_view_step *step, tg_value *base)
{
    const tg_view *view = &step->view;
    if (view->kind == TG_VIEW_ALIAS && !step->recast)
        return base;
    /* Only the one piece of a split: calling it again for each would take quadratic time. */
    bool is_piece = step->result->node->result_count > 1;
    tg_type type = step->result->type;
    type.dtype = base->type.dtype;
    if (is_piece && view->kind == TG_VIEW_SELECT)
        return TG_EMIT(rewrite, "aten.select.int", type, tg_arg_value(base),
                       int_arg(rewrite, view->axis), tg_arg_number(view->start));
    if (is_piece && view->kind == TG_VIEW_SLICE)
        return TG_EMIT(rewrite, "aten.slice.Tensor", type, tg_arg_value(base),
                       int_arg(rewrite, view->axis), tg_arg_number(view->start),
                       slice_end(rewrite, step), tg_arg_number(view->step));
    return call_again(rewrite, step, base);
}

/* Undoing. */

static tg_value *replace_part(tg_rewrite *rewrite, tg_value *base, tg_value *part, bool is_real)
{
    tg_value *other = TG_EMIT(rewrite, is_real ? "aten.imag.default" : "aten.real.default",
                              part->type, tg_arg_value(base));
    return TG_EMIT(rewrite, "aten.complex.default", base->type,
                   tg_arg_value(is_real ? part : other), tg_arg_value(is_real ? other : part));
}

static tg_value *undo_recast(tg_rewrite *rewrite, tg_recast recast, tg_value *base,
                             tg_value *contents)
{
    tg_arg operand = tg_arg_value(contents);
    switch (recast) {
    case TG_RECAST_CONJUGATE:
        return TG_EMIT(rewrite, "aten.conj_physical.default", contents->type, operand);
    case TG_RECAST_NEGATE:
        return TG_EMIT(rewrite, "aten.neg.default", contents->type, operand);
    case TG_RECAST_REAL_PART:
    case TG_RECAST_IMAGINARY_PART:
        return replace_part(rewrite, base, contents, recast == TG_RECAST_REAL_PART);
    case TG_RECAST_AS_COMPLEX:
        return TG_EMIT(rewrite, "aten.view_as_real.default", base->type, operand);
    case TG_RECAST_AS_REAL:
        operand.value = tg_rewrite_packed(rewrite, contents);
        return TG_EMIT(rewrite, "aten.view_as_complex.default", base->type, operand);
    case TG_RECAST_BITS:
        if (tg_dtype_about(base->type.dtype)->bits != tg_dtype_about(contents->type.dtype)->bits)
            operand.value = tg_rewrite_packed(rewrite, contents);
        return TG_EMIT(rewrite, "aten.view.dtype", base->type, operand,
                       tg_arg_dtype(base->type.dtype));
    default:
        return contents;
    }
}

static tg_value *undo_permute(tg_rewrite *rewrite, const int *order, const tg_type *type,
                              tg_value *contents)
{
    int64_t inverse[TG_MAX_RANK];
    bool moves = false;
    for (int axis = 0; axis < type->rank; axis++) {
        inverse[order[axis]] = axis;
        moves |= order[axis] != axis;
    }
    if (!moves)
        return contents;
    return TG_EMIT(rewrite, "aten.permute.default", *type, tg_arg_value(contents),
                   tg_arg_ints(rewrite->graph, inverse, (size_t)type->rank));
}

tg_value *tg_view_step_undo(tg_rewrite *rewrite, const tg_view_step *step, tg_value *base,
                            tg_value *contents)
{
    const tg_view *view = &step->view;
    contents = undo_recast(rewrite, step->recast, base, contents);
    tg_arg whole = tg_arg_value(base), part = tg_arg_value(contents);
    switch (view->kind) {
    case TG_VIEW_PERMUTE:
        return undo_permute(rewrite, view->order, &base->type, contents);
    case TG_VIEW_SELECT:
        return TG_EMIT(rewrite, "aten.select_scatter.default", base->type, whole, part,
                       int_arg(rewrite, view->axis), tg_arg_number(view->start));
    case TG_VIEW_SLICE:
        return TG_EMIT(rewrite, "aten.slice_scatter.default", base->type, whole, part,
                       int_arg(rewrite, view->axis), tg_arg_number(view->start),
                       slice_end(rewrite, step), tg_arg_number(view->step));
    case TG_VIEW_DIAGONAL:
        return TG_EMIT(rewrite, "aten.diagonal_scatter.default", base->type, whole, part,
                       tg_arg_number(view->start), int_arg(rewrite, view->axis),
                       int_arg(rewrite, view->other_axis));
    default:
        return tg_rewrite_reshape(rewrite, contents, &base->type);
    }
}
