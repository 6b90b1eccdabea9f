#include "api/signature.h"

#include "ir/element.h"
#include "ops/shapes.h"

static tg_sym truth(const tg_rule *rule, bool value)
{
    return tg_sym_bool(rule->ctx, value);
}

/* Element types. */

static bool is_mask(const char *name)
{
    return tg_equal(name, "condition") || tg_equal(name, "mask");
}

static bool is_index(const char *name)
{
    return tg_equal(name, "index") || tg_equal(name, "indices");
}

static void check_category(const tg_rule *rule, const char *name, tg_dtype dtype, unsigned allowed)
{
    static const char *const words[] = {[TG_TAKES_BOOLS] = "bool",
                                        [TG_TAKES_FLOATS] = "a float type",
                                        [TG_TAKES_NUMBERS] = "an integer or float type",
                                        [TG_TAKES_BOOLS | TG_TAKES_INTEGERS] =
                                            "bool or an integer type"};
    if (!(allowed & 1U << tg_dtype_about(dtype)->category))
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` has the element type %s, but needs %s",
                   name, tg_dtype_about(dtype)->name, words[allowed]);
}

static tg_dtype first_dtype(const tg_rule *rule)
{
    const tg_arg *first = &rule->node->args[0];
    return tg_rule_type_of(rule, first->kind == TG_ARG_LIST ? first->items : first)->dtype;
}

static void check_tensor(const tg_rule *rule, const tg_signature *signature, const char *name,
                         const tg_arg *arg)
{
    tg_dtype dtype = tg_rule_type_of(rule, arg)->dtype;
    const char *found = tg_dtype_about(dtype)->name;
    if (arg->kind != TG_ARG_VALUE && !tg_equal(name, "other"))
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` must be a tensor, not a number", name);
    if (is_index(name) && dtype != TG_I32 && dtype != TG_I64)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "`%s` has the element type %s, but needs i32 or i64", name, found);
    if (is_index(name))
        return;
    check_category(rule, name, dtype, is_mask(name) ? TG_TAKES_BOOLS : signature->takes);
    if (signature->gives == TG_GIVES_FIRST && dtype != first_dtype(rule))
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "`%s` has the element type %s, but needs that of the first tensor, %s; "
                   "_to_copy converts",
                   name, found, tg_dtype_about(first_dtype(rule))->name);
}

/* Devices, layouts and the like have no meaning here. */
static bool is_placement(const tg_param *param)
{
    return param->type == TG_PARAM_DEVICE || param->type == TG_PARAM_LAYOUT ||
           param->type == TG_PARAM_MEMORY_FORMAT;
}

void tg_check_operands(tg_rule *rule, const tg_signature *signature)
{
    for (size_t i = 0; i < rule->node->arg_count; i++) {
        const tg_param *param = &rule->node->op->params[i];
        const tg_arg *arg = &rule->node->args[i];
        if (arg->kind == TG_ARG_NONE)
            continue;
        if (is_placement(param))
            tg_fail_at(rule->ctx, rule->node, TG_UNSUPPORTED,
                       "the C library has no use for `%s`; leave it out", param->name);
        if (param->type == TG_PARAM_DTYPE)
            check_category(rule, param->name, arg->dtype, signature->takes);
        if (param->type != TG_PARAM_TENSOR)
            continue;
        if (arg->kind != TG_ARG_LIST)
            check_tensor(rule, signature, param->name, arg);
        else if (arg->count == 0)
            tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` is empty", param->name);
        for (size_t k = 0; arg->kind == TG_ARG_LIST && k < arg->count; k++)
            check_tensor(rule, signature, param->name, &arg->items[k]);
    }
}

static tg_dtype promoted_dtype(const tg_node *node)
{
    const tg_arg *operands[4];
    size_t count = 0;
    for (size_t i = 0; i < node->arg_count && count < TG_COUNT(operands); i++) {
        const tg_param *param = &node->op->params[i];
        if ((param->type == TG_PARAM_TENSOR || param->type == TG_PARAM_SCALAR) &&
            !is_mask(param->name) && !tg_equal(param->name, "alpha"))
            operands[count++] = &node->args[i];
    }
    return count > 0 ? tg_result_type(operands, count) : TG_F32;
}

tg_dtype tg_result_dtype(const tg_rule *rule, const tg_signature *signature, size_t index)
{
    const tg_op *op = rule->node->op;
    if (signature->gives == TG_GIVES_INDEX ||
        (index < op->return_count && is_index(op->returns[index].name)))
        return TG_I64;
    if (signature->gives == TG_GIVES_TRUTH)
        return TG_BOOL;
    if (tg_rule_has(rule, "dtype"))
        return tg_rule_dtype(rule, "dtype");
    bool promotes = signature->gives == TG_GIVES_PROMOTED || signature->gives == TG_GIVES_FLOATING;
    tg_dtype dtype = promotes ? promoted_dtype(rule->node) : first_dtype(rule);
    if (tg_dtype_is_float(dtype))
        return dtype;
    return signature->gives == TG_GIVES_FLOATING ? TG_F32
           : signature->gives == TG_GIVES_SUMMED ? TG_I64
                                                 : dtype;
}

/* A number that is stored in an integer result, or scales one, must be an integer that fits it. */
static void check_scalars(tg_rule *rule, tg_dtype dtype)
{
    for (size_t i = 0; i < rule->node->arg_count && !tg_dtype_is_float(dtype); i++) {
        const tg_arg *arg = &rule->node->args[i];
        if (rule->node->op->params[i].type != TG_PARAM_SCALAR || arg->kind != TG_ARG_NUMBER)
            continue;
        char element[sizeof(int64_t)];
        tg_element_write(dtype, element, 0, arg->number->hint);
        tg_require(rule,
                   truth(rule, arg->number->kind != TG_NUMBER_FLOAT &&
                                   tg_element_read(dtype, element, 0).i == arg->number->hint.i),
                   "`%s` is %s, which is not a number of the result's type, %s", arg->name,
                   tg_sym_text(rule->arena, arg->number), tg_dtype_about(dtype)->name);
    }
}

/* A shape rule may not look at an axis that it does not need. */
static void check_axes(tg_rule *rule, const char *name)
{
    bool is_named[TG_MAX_RANK] = {false};
    tg_ints dims = tg_rule_ints(rule, name);
    for (size_t i = 0; i < dims.count; i++) {
        int axis = tg_rule_wrap(rule, dims.items[i], tg_rule_first_type(rule)->rank);
        tg_require(rule, truth(rule, !is_named[axis]), "axis %d is named twice", axis);
        is_named[axis] = true;
    }
}

static void check_shape(tg_rule *rule, const tg_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        tg_sym size = shape->sizes[axis];
        if (!size)
            tg_fail_at(rule->ctx, rule->node, TG_UNSUPPORTED,
                       "the sizes of the result cannot be worked out from these arguments");
        tg_require(rule, tg_sym_le(rule->ctx, tg_sym_int(rule->ctx, 0), size),
                   "axis %d of the result would have the size %s", axis,
                   tg_sym_text(rule->arena, size));
    }
    tg_require_view_in_bounds(rule, shape);
}

void tg_check_results(tg_rule *rule, const tg_signature *signature)
{
    static const char *const axis_names[] = {"dim", "dims", "start_dim", "end_dim"};
    const tg_node *node = rule->node;
    check_scalars(rule, tg_result_dtype(rule, signature, 0));
    bool names_own_axes =
        node->args[0].kind == TG_ARG_VALUE && !(node->op->traits & TG_TRAIT_ADDS_AXIS);
    for (size_t i = 0; names_own_axes && i < TG_COUNT(axis_names); i++)
        check_axes(rule, axis_names[i]);
    if (signature->require)
        signature->require(rule);
    for (size_t i = 0; i < rule->results.count; i++)
        check_shape(rule, &rule->results.items[i]);
    for (size_t i = 0; rule->row->infer == tg_infer_broadcast && i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_VALUE)
            tg_require_broadcast(rule, &node->args[i].value->type, rule->results.items);
}
