/* The elements of the short integer lists with which models compute shapes. */
#include "onnx/infer/rules.h"

bool tg_slice_span(const tg_inference *self, int index, int64_t size, tg_span *out)
{
    tg_sizes starts, ends, steps;
    tg_setting_list(self, "starts", 1, &starts);
    tg_setting_list(self, "ends", 2, &ends);
    out->step = 1;
    if (!tg_sizes_fixed(starts, index, &out->begin) || !tg_sizes_fixed(ends, index, &out->end) ||
        (tg_setting_list(self, "steps", 4, &steps) && !tg_sizes_modest(steps, index, &out->step)))
        return false;
    out->begin = tg_clamped(out->begin, size);
    out->end = tg_clamped(out->end, size);
    return out->step > 0;
}

static tg_sizes first_elements(const tg_inference *self)
{
    return tg_operand_elements(self, 0);
}

static tg_sizes cast_elements(const tg_inference *self)
{
    const tg_arg *input = self->node->args;
    bool changes_nothing = self->node->arg_count > 0 && input->kind == TG_ARG_VALUE &&
                           input->value->type.dtype == self->node->results[0]->type.dtype;
    return changes_nothing ? first_elements(self) : TG_UNKNOWN_SIZES;
}

tg_sizes tg_shape_elements(const tg_inference *self)
{
    tg_sizes shape = tg_operand_shape(self, 0);
    return tg_sizes_part(shape, (int)tg_clamped(tg_setting_int(self, "start", 0), shape.count),
                         (int)tg_clamped(tg_setting_int(self, "end", shape.count), shape.count));
}

static tg_sizes gather_elements(const tg_inference *self)
{
    tg_sizes from = first_elements(self);
    tg_sizes picked = tg_operand_elements(self, 1);
    for (int i = 0; i < picked.count; i++) {
        int64_t given;
        int index = tg_sizes_fixed(picked, i, &given) ? tg_axis_in(given, from.count) : -1;
        picked.items[i] = index < 0 ? NULL : from.items[index];
    }
    return picked;
}

static tg_sizes concat_elements(const tg_inference *self)
{
    tg_sizes list = first_elements(self);
    for (size_t i = 1, count = tg_input_count(self); i < count && list.is_known; i++)
        list = tg_sizes_join(self, list, tg_operand_elements(self, i));
    return list;
}

static tg_sizes slice_elements(const tg_inference *self)
{
    tg_sizes list = first_elements(self);
    tg_span taken;
    bool is_run = tg_slice_span(self, 0, list.count, &taken) && taken.step == 1;
    return is_run ? tg_sizes_part(list, (int)taken.begin, (int)taken.end) : TG_UNKNOWN_SIZES;
}

/* torch.onnx.export replaces each -1 in `expand` by `Where(Equal(sizes, -1 * ones), ones, sizes)`.
 * The next four rules are there to see through that. */

static tg_sizes filled_elements(const tg_inference *self)
{
    int64_t count;
    tg_sizes value;
    tg_setting_list(self, "value", TG_NO_INPUT, &value);
    bool is_known = value.count == 1 && tg_sizes_fixed(first_elements(self), 0, &count);
    tg_sizes list = tg_sizes_new(self, is_known ? count : -1);
    for (int i = 0; i < list.count; i++)
        list.items[i] = value.items[0];
    return list;
}

static tg_sizes mul_elements(const tg_inference *self)
{
    tg_sizes list = first_elements(self);
    tg_sizes factors = tg_operand_elements(self, 1);
    for (int i = 0; i < list.count; i++) {
        int64_t a, b;
        bool is_known =
            tg_sizes_modest(list, i, &a) && tg_sizes_modest(factors, factors.count > 1 ? i : 0, &b);
        list.items[i] = is_known ? tg_size_of(self, a * b) : NULL;
    }
    return factors.is_known && factors.count <= list.count ? list : TG_UNKNOWN_SIZES;
}

static tg_sizes equal_elements(const tg_inference *self)
{
    tg_sizes list = first_elements(self);
    tg_sizes others = tg_operand_elements(self, 1);
    if (list.count != others.count || !others.is_known)
        return TG_UNKNOWN_SIZES;
    for (int i = 0; i < list.count; i++) {
        tg_sym item = list.items[i];
        int64_t other;
        bool is_known = item && item->kind == TG_NUMBER_INT && tg_sizes_fixed(others, i, &other) &&
                        (tg_sym_is_constant(item) || other < 0);
        list.items[i] = is_known ? tg_sym_bool(self->ctx, tg_sym_is(item, other)) : NULL;
    }
    return list;
}

static tg_sizes where_elements(const tg_inference *self)
{
    tg_sizes list = first_elements(self);
    tg_sizes sides[] = {tg_operand_elements(self, 2), tg_operand_elements(self, 1)};
    if (list.count != sides[0].count || list.count != sides[1].count)
        return TG_UNKNOWN_SIZES;
    for (int i = 0; i < list.count; i++) {
        int64_t holds;
        list.items[i] = tg_sizes_fixed(list, i, &holds) ? sides[holds != 0].items[i] : NULL;
    }
    return list;
}

static tg_sizes constant_elements(const tg_inference *self)
{
    tg_sizes list;
    tg_setting_list(self, "value_ints", TG_NO_INPUT, &list);
    return list;
}

tg_sizes tg_infer_onnx_elements(const tg_inference *self)
{
    static tg_size_rule *const rules[] = {
        [TG_ELEMENTS_FIRST] = first_elements,       [TG_ELEMENTS_CAST] = cast_elements,
        [TG_ELEMENTS_SHAPE] = tg_shape_elements,    [TG_ELEMENTS_GATHER] = gather_elements,
        [TG_ELEMENTS_CONCAT] = concat_elements,     [TG_ELEMENTS_SLICE] = slice_elements,
        [TG_ELEMENTS_FILLED] = filled_elements,     [TG_ELEMENTS_MUL] = mul_elements,
        [TG_ELEMENTS_EQUAL] = equal_elements,       [TG_ELEMENTS_WHERE] = where_elements,
        [TG_ELEMENTS_CONSTANT] = constant_elements,
    };
    return rules[self->op->elements](self);
}
