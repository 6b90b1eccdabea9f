#include "inspect/diff/outline.h"

/* The attributes that exporters commonly spell out or leave out. */
static const struct default_attribute {
    const char *op; /* NULL if the default is the same for all that have the attribute */
    const char *name;
    double number; /* of each item, for a list */
    const char *text;
} defaults[] = {
    {NULL, "allowzero", 0},
    {NULL, "auto_pad", .text = "NOTSET"},
    {NULL, "ceil_mode", 0},
    {NULL, "count_include_pad", 0},
    {NULL, "dilations", 1},
    {NULL, "group", 1},
    {NULL, "keepdims", 1},
    {NULL, "noop_with_empty_axes", 0},
    {NULL, "pads", 0},
    {NULL, "saturate", 1},
    {NULL, "stash_type", 1},
    {NULL, "storage_order", 0},
    {NULL, "strides", 1},
    {NULL, "training_mode", 0},
    {"Flatten", "axis", 1},
    {"Gather", "axis", 0},
    {"Gelu", "approximate", .text = "none"},
    {"Gemm", "alpha", 1},
    {"Gemm", "beta", 1},
    {"Gemm", "transA", 0},
    {"Gemm", "transB", 0},
    {"LayerNormalization", "axis", -1},
    {"Shape", "start", 0},
};

static bool has_value(const tg_arg *arg, const struct default_attribute *wanted)
{
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++) {
        if (!has_value(&arg->items[i], wanted))
            return false;
    }
    if (arg->kind == TG_ARG_NUMBER)
        return !wanted->text && tg_sym_is_constant(arg->number) &&
               tg_number_as_double(arg->number->hint) == wanted->number;
    return arg->kind == TG_ARG_STRING ? tg_equal(arg->string, wanted->text)
                                      : arg->kind == TG_ARG_LIST;
}

bool tg_onnx_is_default(const tg_op *op, const tg_arg *attribute)
{
    if (!attribute->name || !tg_equal(op->space, "onnx"))
        return false;
    if (tg_equal(op->base, "Conv") && tg_equal(attribute->name, "kernel_shape"))
        return true; /* the weight has it too */
    for (size_t i = 0; i < TG_COUNT(defaults); i++) {
        if (tg_equal(attribute->name, defaults[i].name) &&
            (!defaults[i].op || tg_equal(op->base, defaults[i].op)))
            return has_value(attribute, &defaults[i]);
    }
    return false;
}

bool tg_onnx_commutes(const tg_op *op)
{
    return tg_equal(op->name, "onnx.Add") || tg_equal(op->name, "onnx.Mul");
}
