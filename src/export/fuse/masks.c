/* Proves from how a mask is computed that it hides later keys, or those outside a window. */
#include <math.h>

#include "export/fuse/pass.h"

enum { QUERY_AXIS = -2, KEY_AXIS = -1, DEEPEST = 24 };

/* The only axis, from the end, whose size is not 1; 0 if there is no such one. */
static int long_axis(const tg_value *value)
{
    int found = 0;
    for (int axis = -1; axis >= -value->type.rank; axis--) {
        if (tg_sym_is(tg_size_from_end(value, axis), 1))
            continue;
        if (found)
            return 0;
        found = axis;
    }
    return found;
}

static tg_sym integer_in(const tg_arg *arg)
{
    tg_sym number = tg_arg_as_number(arg);
    return number && number->kind == TG_NUMBER_INT ? number : NULL;
}

bool tg_counts_up(tg_fuser *fuser, tg_value *value, int *axis, tg_sym *first)
{
    tg_context *ctx = fuser->ctx;
    if (!value)
        return false;
    *axis = long_axis(value);
    *first = tg_sym_int(ctx, 0);
    for (int i = 0; i < DEEPEST && value && value->type.dtype == TG_I64; i++) {
        const tg_node *node = value->node;
        if (tg_made_by(value, "arange")) {
            const tg_arg *start = tg_node_arg(node, "start"), *step = tg_node_arg(node, "step");
            if ((start && !integer_in(start)) || (step && !tg_is_constant(fuser, step, 1)))
                return false;
            *first = start ? tg_sym_add(ctx, *first, start->number) : *first;
            return *axis != 0 || tg_sym_is(value->type.sizes[0], 1);
        }
        if (tg_made_by(value, "add") && integer_in(&node->args[1]))
            *first = tg_sym_add(ctx, *first, node->args[1].number);
        else if (tg_made_by(value, "sub") && integer_in(&node->args[1]))
            *first = tg_sym_sub(ctx, *first, node->args[1].number);
        else if (tg_view_behind(fuser, value).kind != TG_VIEW_RESHAPE)
            return false;
        value = tg_operand_at(fuser, node, 0);
    }
    return false;
}

typedef struct prover {
    tg_fuser *fuser;
    tg_sym queries, keys, offset;
    tg_band band;
    int steps_left;
} prover;

/* An axis that might be broadcast would not count what it seems to. */
static bool spans(const prover *self, const tg_value *value, int axis)
{
    return tg_same_size(self->fuser, tg_size_from_end(value, axis),
                        axis == KEY_AXIS ? self->keys : self->queries);
}

static tg_range past_offset(const prover *self, tg_sym distance)
{
    return tg_facts_range(self->fuser->facts, tg_sym_sub(self->fuser->ctx, distance, self->offset));
}

/* These note a bound on key - query that holds wherever a key is seen. */

static void at_most(prover *self, tg_sym distance)
{
    self->band.is_causal |= past_offset(self, distance).high <= 0;
}

static void at_least(prover *self, tg_sym distance)
{
    int64_t low = past_offset(self, distance).low;
    if (low <= 0 && low > -INT32_MAX)
        self->band.window = 1 - low;
}

/* `low + gap <= high` holds wherever a key is seen. */
static void compare(prover *self, tg_value *low, tg_value *high, int gap)
{
    tg_context *ctx = self->fuser->ctx;
    int low_axis, high_axis;
    tg_sym low_first, high_first;
    if (!tg_counts_up(self->fuser, low, &low_axis, &low_first) ||
        !tg_counts_up(self->fuser, high, &high_axis, &high_first))
        return;
    /* A lone query has no long axis. */
    bool is_key_low = low_axis == KEY_AXIS;
    int query_axis = is_key_low ? high_axis : low_axis;
    bool has_queries = query_axis == QUERY_AXIS ? spans(self, is_key_low ? high : low, QUERY_AXIS)
                                                : !query_axis && tg_sym_is(self->queries, 1);
    if (!has_queries || (!is_key_low && high_axis != KEY_AXIS) ||
        !spans(self, is_key_low ? low : high, KEY_AXIS))
        return;
    tg_sym slack = tg_sym_sub(ctx, tg_sym_sub(ctx, high_first, low_first), tg_sym_int(ctx, gap));
    if (is_key_low)
        at_most(self, slack);
    else
        at_least(self, tg_sym_neg(ctx, slack));
}

static void follow_comparison(prover *self, const tg_node *node, bool truth)
{
    bool is_less = tg_is_op(node, "lt") || tg_is_op(node, "le");
    if (!is_less && !tg_is_op(node, "gt") && !tg_is_op(node, "ge"))
        return;
    bool is_strict = tg_is_op(node, "lt") || tg_is_op(node, "gt");
    /* Where `a < b` is false, `b <= a` holds. */
    size_t low = is_less == truth ? 0 : 1;
    int gap = is_strict == truth ? 1 : 0;
    compare(self, tg_operand_at(self->fuser, node, low), tg_operand_at(self->fuser, node, 1 - low),
            gap);
}

static bool keeps_matrix(const tg_value *value, const tg_value *operand)
{
    return tg_size_from_end(value, KEY_AXIS) == tg_size_from_end(operand, KEY_AXIS) &&
           tg_size_from_end(value, QUERY_AXIS) == tg_size_from_end(operand, QUERY_AXIS);
}

/* `value` is `truth`, as a bool, wherever a key is seen. */
static void follow(prover *self, tg_value *value, bool truth)
{
    if (!value || !value->node || self->steps_left-- <= 0)
        return;
    tg_fuser *fuser = self->fuser;
    const tg_node *node = value->node;
    tg_value *operand = tg_operand_at(fuser, node, 0);
    tg_view_kind kind = tg_view_behind(fuser, value).kind;
    bool is_bool = value->type.dtype == TG_BOOL;
    bool is_lower = tg_is_op(node, "tril");
    if (is_lower || tg_is_op(node, "triu")) {
        tg_sym diagonal = integer_in(&node->args[1]), one = tg_sym_int(fuser->ctx, 1);
        if (!diagonal || !spans(self, value, KEY_AXIS) || !spans(self, value, QUERY_AXIS))
            return;
        if (truth) {
            (is_lower ? at_most : at_least)(self, diagonal);
            follow(self, operand, true);
        } else if (!is_lower && tg_made_by(operand, "ones")) {
            at_most(self, tg_sym_sub(fuser->ctx, diagonal, one));
        }
    } else if (kind == TG_VIEW_EXPAND ||
               (kind == TG_VIEW_RESHAPE && keeps_matrix(value, operand)) ||
               (is_bool && tg_cast_from(fuser, value))) {
        follow(self, operand, truth);
    } else if (is_bool && (tg_is_op(node, "logical_not") || tg_is_op(node, "bitwise_not"))) {
        follow(self, operand, !truth);
    } else if (is_bool && (tg_is_op(node, truth ? "bitwise_and" : "bitwise_or") ||
                           tg_is_op(node, truth ? "logical_and" : "logical_or"))) {
        follow(self, operand, truth);
        follow(self, tg_operand_at(fuser, node, 1), truth);
    } else if (is_bool) {
        follow_comparison(self, node, truth);
    }
}

tg_band tg_band_of(tg_fuser *fuser, tg_value *mask, tg_sym queries, tg_sym keys, tg_sym offset)
{
    enum { MOST_STEPS = 64 };
    prover self = {fuser, queries, keys, offset, {.is_causal = tg_sym_is(queries, 1)}, MOST_STEPS};
    if (mask && mask->type.dtype == TG_BOOL)
        follow(&self, mask, true);
    const tg_node *choice = tg_made_by(mask, "where");
    enum { CONDITION, IF_TRUE, IF_FALSE, ARGUMENT_COUNT };
    if (!choice || choice->arg_count != ARGUMENT_COUNT)
        return self.band;
    if (tg_is_constant(fuser, &choice->args[IF_TRUE], -INFINITY))
        follow(&self, tg_operand_at(fuser, choice, CONDITION), false);
    if (tg_is_constant(fuser, &choice->args[IF_FALSE], -INFINITY))
        follow(&self, tg_operand_at(fuser, choice, CONDITION), true);
    return self.band;
}
