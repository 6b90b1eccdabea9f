/* The operands and results of the node that is being lowered. */
#include "ir/element.h"
#include "ops/onnx.h"

static bool is_complex(const tg_arg *arg)
{
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        if (is_complex(&arg->items[i]))
            return true;
    return arg->kind == TG_ARG_COMPLEX ||
           (arg->kind == TG_ARG_VALUE && tg_dtype_is_complex(arg->value->type.dtype));
}

static bool involves_complex(const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++)
        if (tg_dtype_is_complex(node->results[i]->type.dtype))
            return true;
    return is_complex(
        &(tg_arg){.kind = TG_ARG_LIST, .items = node->args, .count = node->arg_count});
}

void tg_onnx_run_row(const tg_lower *builder, const tg_node *node, tg_graph *conditions,
                     const tg_row_operands *operands)
{
    const tg_op_row *row = node->op->row;
    tg_lower lower = *builder;
    lower.arena = tg_scratch(lower.ctx);
    if (!(row->flags & TG_OP_COMPLEX) && involves_complex(node))
        tg_onnx_decline(&lower, "complex numbers");
    tg_rule rule = {lower.ctx, lower.arena, conditions, node, row};
    lower.node = node;
    lower.row = row;
    lower.rule = &rule;
    lower.operands = operands;
    row->to_onnx(&lower);
    for (size_t i = 0; i < node->result_count; i++)
        if (operands->needed[i] && !operands->results[i])
            tg_onnx_decline(&lower, "its result number %zu", i);
}

tg_type tg_onnx_type(tg_lower *lower, const tg_type *type)
{
    if (type->kind == TG_TYPE_NUMBER)
        return tg_tensor_type(tg_onnx_number_dtype(type->number), 0, NULL);
    if (!tg_dtype_is_complex(type->dtype))
        return *type;
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, type->rank + 1);
    for (int i = 0; i < type->rank; i++)
        sizes[i] = type->sizes[i];
    sizes[type->rank] = tg_sym_int(lower->ctx, 2);
    return tg_tensor_type(tg_dtype_real(type->dtype), type->rank + 1, sizes);
}

static tg_value *add_imaginary_part(tg_lower *lower, tg_value *real, int rank)
{
    if (!real->type.rank && tg_onnx_is_literal(real) && real->type.dtype == TG_F64)
        return tg_onnx_constant(lower, TG_F64, (int64_t[]){2}, 1,
                                (double[]){*(const double *)real->data, 0});
    tg_sym none = tg_sym_int(lower->ctx, 0), one = tg_sym_int(lower->ctx, 1);
    return tg_onnx_pad(lower, tg_onnx_unsqueeze(lower, real, -1), rank + 1, -1, &none, &one, 1);
}

/* As in PyTorch, a complex number becomes a real one by losing its imaginary part. */
static tg_value *convert(tg_lower *lower, tg_value *x, int rank, bool is_complex, tg_dtype dtype)
{
    if (dtype == TG_BOOL && is_complex)
        x = tg_onnx_reduce(lower, "ReduceMax", tg_onnx_cast(lower, x, TG_BOOL), (int64_t[]){-1}, 1,
                           false);
    else if (dtype && is_complex && !tg_dtype_is_complex(dtype))
        x = TG_ONNX_WITH(lower, "Gather", TG_ATTRS(TG_INT("axis", -1)), x,
                         tg_onnx_scalar(lower, TG_I64, 0));
    else if (!is_complex && tg_dtype_is_complex(dtype))
        x = add_imaginary_part(lower, tg_onnx_cast(lower, x, x->data ? TG_F64 : dtype), rank);
    return tg_onnx_cast(lower, x, dtype);
}

tg_value *tg_onnx_arg(tg_lower *lower, const tg_arg *arg, tg_dtype dtype)
{
    const tg_row_operands *operands = lower->operands;
    switch (arg ? arg->kind : TG_ARG_NONE) {
    case TG_ARG_NONE:
        return NULL;
    case TG_ARG_VALUE:
        return convert(lower, operands->find(operands->state, arg->value), arg->value->type.rank,
                       tg_dtype_is_complex(arg->value->type.dtype), dtype);
    case TG_ARG_NUMBER:
        return convert(lower, tg_onnx_number(lower, arg->number, tg_dtype_real(dtype)), 0, false,
                       dtype);
    case TG_ARG_COMPLEX: {
        const double parts[] = {arg->real, arg->imaginary};
        return convert(lower, tg_onnx_constant(lower, TG_F64, (int64_t[]){2}, 1, parts), 0, true,
                       dtype);
    }
    default:
        tg_onnx_decline(lower, "the argument %s is neither a tensor nor a number",
                        arg->name ? arg->name : "in a list");
    }
}

tg_value *tg_onnx_input(tg_lower *lower, const char *name)
{
    return tg_onnx_input_as(lower, name, TG_DTYPE_UNKNOWN);
}

tg_value *tg_onnx_input_as(tg_lower *lower, const char *name, tg_dtype dtype)
{
    return tg_onnx_arg(lower, tg_node_arg(lower->node, name), dtype);
}

const tg_type *tg_onnx_result_type(const tg_lower *lower, size_t index)
{
    if (index >= lower->node->result_count)
        tg_fail(lower->ctx, TG_INVALID, "it has no result number %zu", index);
    return &lower->node->results[index]->type;
}

bool tg_onnx_is_needed(const tg_lower *lower, size_t index)
{
    return index < lower->node->result_count && lower->operands->needed[index];
}

void tg_onnx_set(tg_lower *lower, size_t index, tg_value *value)
{
    if (!value || !tg_onnx_is_needed(lower, index))
        return;
    tg_type type = tg_onnx_type(lower, tg_onnx_result_type(lower, index));
    tg_onnx_declare(lower, value, type.sizes, (size_t)type.rank);
    value = tg_onnx_cast(lower, value, type.dtype);
    lower->operands->results[index] = tg_onnx_declare(lower, value, type.sizes, (size_t)type.rank);
}

void tg_onnx_return(tg_lower *lower, tg_value *value)
{
    tg_onnx_set(lower, 0, value);
}

static bool has_plain_elements(const tg_type *type)
{
    return type->kind == TG_TYPE_TENSOR && type->rank != TG_RANK_UNKNOWN &&
           tg_element_is_plain(type->dtype) && tg_type_is_static(type) &&
           tg_type_numel_hint(type) > 0;
}

tg_fixed tg_onnx_fixed(tg_lower *lower, const tg_value *x)
{
    const tg_row_operands *operands = lower->operands;
    return has_plain_elements(&x->type) ? operands->lowered_elements(operands->state, x)
                                        : (tg_fixed){0};
}

tg_fixed tg_onnx_fixed_result(tg_lower *lower)
{
    const tg_row_operands *operands = lower->operands;
    return has_plain_elements(tg_onnx_result_type(lower, 0))
               ? operands->source_elements(operands->state, lower->node->results[0])
               : (tg_fixed){0};
}

double tg_fixed_element(tg_fixed tensor, size_t index)
{
    size_t at = tensor.count == 1 ? 0 : index;
    return tg_number_as_double(tg_element_read(tensor.dtype, tensor.data, at));
}
