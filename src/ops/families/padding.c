/* Padding, which also crops where an amount is negative. */
#include "ops/onnx.h"

/* A row's variant; NAMED where the argument `mode` says which. */
typedef enum pad_mode { CONSTANT, REFLECT, REPLICATE, CIRCULAR, NAMED } pad_mode;

static const struct {
    const char *torch, *onnx;
} mode_names[] = {
    [CONSTANT] = {"constant", "constant"},
    [REFLECT] = {"reflect", "reflect"},
    [REPLICATE] = {"replicate", "edge"},
    [CIRCULAR] = {"circular", "wrap"},
};

static pad_mode read_mode(tg_lower *lower)
{
    if (lower->row->variant != NAMED)
        return (pad_mode)lower->row->variant;
    const char *name = tg_rule_string(lower->rule, "mode");
    for (pad_mode mode = CONSTANT; mode < NAMED; mode++)
        if (tg_equal(name, mode_names[mode].torch))
            return mode;
    tg_onnx_decline(lower, "an unknown mode of padding");
}

/* In ONNX's order: what goes before each axis, then what goes after each. */
static tg_sym *read_amounts(const tg_rule *rule, int rank)
{
    tg_syms given = tg_rule_syms(rule, tg_rule_has(rule, "pad") ? "pad" : "padding");
    if (given.count % 2 != 0 || given.count / 2 > (size_t)rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "%zu amounts are given, but rank %d allows up to %d, in pairs", given.count,
                   rank, 2 * rank);
    tg_sym *amounts = TG_ARRAY(rule->arena, tg_sym, 2 * rank), zero = tg_sym_int(rule->ctx, 0);
    for (int i = 0; i < rank; i++) {
        size_t pair = 2 * (size_t)(rank - 1 - i);
        amounts[i] = pair < given.count ? given.items[pair] : zero;
        amounts[rank + i] = pair < given.count ? given.items[pair + 1] : zero;
    }
    return amounts;
}

static void infer_pad(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_sym *amounts = read_amounts(rule, self->rank);
    tg_shape *shape = tg_rule_result(rule, self->rank);
    for (int i = 0; i < self->rank; i++)
        shape->sizes[i] = tg_sym_add(rule->ctx, self->sizes[i],
                                     tg_sym_add(rule->ctx, amounts[i], amounts[self->rank + i]));
}

/* Where along an axis of `size` each element of the result comes from. */
static tg_value *source_places(tg_lower *lower, pad_mode mode, tg_sym size, tg_sym before,
                               tg_sym after)
{
    tg_context *ctx = lower->ctx;
    tg_sym zero = tg_sym_int(ctx, 0), one = tg_sym_int(ctx, 1);
    tg_sym count = tg_sym_add(ctx, size, tg_sym_add(ctx, before, after));
    if (mode == CIRCULAR) { /* this mode alone crops first */
        tg_sym cropped = tg_sym_min(ctx, before, zero);
        tg_sym kept = tg_sym_add(ctx, size, tg_sym_add(ctx, cropped, tg_sym_min(ctx, after, zero)));
        tg_value *places = tg_onnx_steps(lower, tg_sym_sub(ctx, cropped, before), one, count);
        places = TG_ONNX(lower, "Mod", places, tg_onnx_number(lower, kept, TG_I64));
        return cropped == zero
                   ? places
                   : TG_ONNX(lower, "Sub", places, tg_onnx_number(lower, cropped, TG_I64));
    }
    tg_value *places = tg_onnx_steps(lower, tg_sym_neg(ctx, before), one, count);
    tg_value *last = tg_onnx_number(lower, tg_sym_sub(ctx, size, one), TG_I64);
    if (mode == REPLICATE)
        return TG_ONNX(lower, "Clip", places, tg_onnx_scalar(lower, TG_I64, 0), last);
    tg_value *from_last = TG_ONNX(lower, "Sub", last, TG_ONNX(lower, "Abs", places));
    return TG_ONNX(lower, "Sub", last, TG_ONNX(lower, "Abs", from_last));
}

static void onnx_pad(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    pad_mode mode = read_mode(lower);
    tg_sym *amounts = read_amounts(lower->rule, self->rank);
    bool may_crop = false, changes = false;
    for (int i = 0; i < 2 * self->rank; i++) {
        may_crop |= amounts[i]->range.low < 0;
        changes |= !tg_sym_is(amounts[i], 0);
    }
    tg_value *x = tg_onnx_input(lower, "self");
    /* ONNX does not say what is mirrored where the other side is cropped, and ONNX Runtime cannot
     * wrap an empty batch. */
    bool can_wrap = lower->opset >= 19 && tg_type_numel(lower->ctx, self)->range.low > 0;
    bool is_one_node = mode == CONSTANT || (!may_crop && (mode != CIRCULAR || can_wrap));
    if (changes && is_one_node) {
        bool has_value = mode == CONSTANT && tg_rule_has(lower->rule, "value");
        tg_value *inputs[] = {x, tg_onnx_sizes(lower, amounts, 2 * (size_t)self->rank),
                              has_value ? tg_onnx_input_as(lower, "value", self->dtype) : NULL};
        x = tg_onnx_node(lower, "Pad", TG_ATTRS(TG_STR("mode", mode_names[mode].onnx)),
                         (tg_onnx_values){inputs, has_value ? 3 : 2});
    }
    for (int i = 0; !is_one_node && i < self->rank; i++) {
        tg_sym before = amounts[i], after = amounts[self->rank + i];
        if (!tg_sym_is(before, 0) || !tg_sym_is(after, 0))
            x = tg_onnx_gather(lower, x, i,
                               source_places(lower, mode, self->sizes[i], before, after));
    }
    tg_onnx_return(lower, x);
}

static const tg_op_row rows[] = {
    {"aten::pad(Tensor self, SymInt[] pad, str mode=\"constant\", float? value=None) -> Tensor",
     infer_pad, onnx_pad, .variant = NAMED},
    {"aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor", infer_pad,
     onnx_pad, .variant = CONSTANT},
    {"aten::reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REFLECT},
    {"aten::reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REFLECT},
    {"aten::reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REFLECT},
    {"aten::replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REPLICATE},
    {"aten::replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REPLICATE},
    {"aten::replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor", infer_pad, onnx_pad,
     .variant = REPLICATE},
    {"aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor", infer_pad, onnx_pad,
     .variant = CIRCULAR},
};

TG_FAMILY(padding, "Padding", rows);
