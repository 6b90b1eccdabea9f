/* What is known of a node's operands and attributes. */
#include "ir/element.h"
#include "onnx/infer/rules.h"
#include "reading/literals.h"

tg_sizes tg_sizes_new(const tg_inference *self, int64_t count)
{
    if (count < 0 || count > TG_MAX_RANK)
        return TG_UNKNOWN_SIZES;
    return (tg_sizes){true, (int)count, TG_ARRAY(self->arena, tg_sym, (size_t)count)};
}

static tg_sizes copy_of(const tg_inference *self, const tg_sym *items, int count)
{
    tg_sizes list = tg_sizes_new(self, count);
    for (int i = 0; i < list.count; i++)
        list.items[i] = items[i];
    return list;
}

bool tg_sizes_fixed(tg_sizes list, int index, int64_t *out)
{
    tg_sym item = index >= 0 && index < list.count ? list.items[index] : NULL;
    if (!item || !tg_sym_is_constant(item) || item->kind == TG_NUMBER_FLOAT)
        return false;
    *out = item->hint.i;
    return true;
}

static const tg_arg *operand(const tg_node *node, size_t index)
{
    const tg_arg *arg = index < node->arg_count ? &node->args[index] : NULL;
    return arg && !arg->name && arg->kind == TG_ARG_VALUE ? arg : NULL;
}

static tg_type operand_type(const tg_node *node, size_t index)
{
    const tg_arg *arg = operand(node, index);
    return arg && arg->value->type.kind == TG_TYPE_TENSOR
               ? arg->value->type
               : tg_tensor_type(TG_DTYPE_UNKNOWN, TG_RANK_UNKNOWN, NULL);
}

tg_sizes tg_operand_shape(const tg_inference *self, size_t index)
{
    tg_type type = operand_type(self->node, index);
    return copy_of(self, type.sizes, type.rank);
}

static tg_sizes elements_of_value(const tg_inference *self, const tg_value *value)
{
    tg_sizes computed = self->elements ? self->elements[value->id] : TG_UNKNOWN_SIZES;
    if (computed.is_known)
        return copy_of(self, computed.items, computed.count);
    if (value->type.kind != TG_TYPE_TENSOR || value->type.rank > 1)
        return TG_UNKNOWN_SIZES;
    tg_sizes list = tg_sizes_new(self, tg_type_numel_hint(&value->type));
    for (int i = 0; value->data && tg_element_is_plain(value->type.dtype) && i < list.count; i++)
        list.items[i] =
            tg_sym_constant(self->ctx, tg_element_read(value->type.dtype, value->data, (size_t)i));
    return list;
}

static tg_sizes elements_of(const tg_inference *self, const tg_arg *arg)
{
    arg = arg ? tg_arg_source(arg) : NULL;
    if (arg && arg->kind == TG_ARG_VALUE)
        return elements_of_value(self, arg->value);
    if (arg && arg->kind == TG_ARG_NUMBER)
        return copy_of(self, &arg->number, 1);
    tg_sizes list = tg_sizes_new(self, arg && arg->kind == TG_ARG_LIST ? (int64_t)arg->count : -1);
    for (int i = 0; i < list.count; i++)
        list.items[i] = tg_arg_as_number(&arg->items[i]);
    return list;
}

tg_sizes tg_operand_elements(const tg_inference *self, size_t index)
{
    return elements_of(self, operand(self->node, index));
}

bool tg_setting_list(const tg_inference *self, const char *name, size_t index, tg_sizes *out)
{
    const tg_arg *arg = tg_node_arg(self->node, name);
    arg = arg ? arg : operand(self->node, index);
    *out = elements_of(self, arg);
    return arg != NULL;
}

int64_t tg_setting_int(const tg_inference *self, const char *name, int64_t fallback)
{
    int64_t number;
    return tg_sizes_fixed(elements_of(self, tg_node_arg(self->node, name)), 0, &number) ? number
                                                                                        : fallback;
}

/* That of the `value` attribute, in any of its spellings. */
static tg_dtype value_dtype(const tg_node *node, tg_dtype fallback)
{
    const tg_arg *value = tg_node_arg(node, "value");
    if (value)
        return value->kind == TG_ARG_VALUE ? value->value->type.dtype : TG_DTYPE_UNKNOWN;
    if (tg_node_arg(node, "value_int") || tg_node_arg(node, "value_ints"))
        return TG_I64;
    if (tg_node_arg(node, "value_float") || tg_node_arg(node, "value_floats"))
        return TG_F32;
    return fallback;
}

tg_dtype tg_infer_onnx_dtype(const tg_inference *self)
{
    const tg_onnx_operator *op = self->op;
    if (op->dtype_attribute && tg_node_arg(self->node, op->dtype_attribute))
        return tg_dtype_from_onnx(tg_setting_int(self, op->dtype_attribute, 0));
    if (!op->typed_inputs)
        return value_dtype(self->node, op->result);
    if (op->result || !op->typed_outputs)
        return op->result;
    size_t first_typed = 0;
    while (!(op->typed_inputs >> first_typed & 1))
        first_typed++;
    return operand_type(self->node, first_typed).dtype;
}
