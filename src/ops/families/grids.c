/* Sampling grids. */
#include "ops/layers.h"

enum { BILINEAR, NEAREST, BICUBIC };
enum { ZEROS, BORDER, REFLECTION };

static void infer_grid_sampler(tg_rule *rule)
{
    const tg_type *input = tg_layer_type(rule, "input", 4, 5);
    const tg_type *grid = tg_layer_type(rule, "grid", input->rank, input->rank);
    tg_shape *result = tg_rule_result_like(rule, input);
    for (int axis = 2; axis < input->rank; axis++)
        result->sizes[axis] = grid->sizes[axis - 1];
}

static void onnx_grid_sampler(tg_lower *lower)
{
    static const char *const modes[][3] = {{"bilinear", "nearest", "bicubic"},
                                           {"linear", "nearest", "cubic"}};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    const tg_type *input = tg_rule_type(lower->rule, "input");
    int64_t mode = tg_rule_int(lower->rule, "interpolation_mode");
    int64_t padding = tg_rule_int(lower->rule, "padding_mode");
    if (mode < BILINEAR || mode > BICUBIC || padding < ZEROS || padding > REFLECTION)
        tg_onnx_decline(lower, "an unknown mode");
    if (input->rank == 5 && lower->opset < 20)
        tg_onnx_decline(lower, "sampling a volume needs opset 20 or later");
    tg_onnx_attrs attrs = TG_ATTRS(
        TG_INT("align_corners", tg_rule_flag(lower->rule, "align_corners")),
        TG_STR("mode", modes[lower->opset >= 20][mode]), TG_STR("padding_mode", paddings[padding]));
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "GridSample", attrs, tg_onnx_input(lower, "input"),
                                       tg_onnx_input_as(lower, "grid", input->dtype)));
}

static void infer_affine_grid(tg_rule *rule)
{
    tg_syms size = tg_rule_syms(rule, "size");
    if (size.count != 4 && size.count != 5)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "size has %zu items, but needs 4 or 5",
                   size.count);
    tg_sym *sizes = tg_rule_result_sized(rule, size.items, size.count)->sizes;
    for (size_t axis = 2; axis < size.count; axis++)
        sizes[axis - 1] = size.items[axis];
    sizes[size.count - 1] = tg_sym_int(rule->ctx, (int64_t)size.count - 2);
}

/* `count` evenly spaced coordinates around 0: of the pixels' centres, or from -1 to 1. */
static tg_value *coordinates(tg_lower *lower, tg_sym count, tg_dtype dtype)
{
    tg_context *ctx = lower->ctx;
    tg_sym one = tg_sym_int(ctx, 1), extent = count;
    if (tg_rule_flag(lower->rule, "align_corners"))
        extent = tg_sym_max(ctx, tg_sym_sub(ctx, count, one), one);
    tg_value *odd = tg_onnx_steps(lower, tg_sym_sub(ctx, one, count), tg_sym_int(ctx, 2), count);
    return TG_ONNX(lower, "Div", tg_onnx_cast(lower, odd, dtype),
                   tg_onnx_number(lower, extent, dtype));
}

/* The last column of `theta`, plus each other column times the coordinate along its axis. */
static void onnx_affine_grid(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    int spatial = result->rank - 2;
    tg_dtype dtype = tg_layer_wide_dtype(result->dtype);
    tg_value *theta = tg_onnx_input_as(lower, "theta", dtype);
    for (int i = 0; i < spatial; i++)
        theta = tg_onnx_unsqueeze(lower, theta, 1);
    tg_value *grid = tg_onnx_gather(lower, theta, -1, tg_onnx_scalar(lower, TG_I64, spatial));
    for (int i = 0; i < spatial; i++) {
        tg_value *column = tg_onnx_gather(lower, theta, -1, tg_onnx_scalar(lower, TG_I64, i));
        tg_value *along =
            tg_onnx_column(lower, coordinates(lower, result->sizes[spatial - i], dtype), i + 1);
        grid = TG_ONNX(lower, "Add", grid, TG_ONNX(lower, "Mul", column, along));
    }
    tg_onnx_return(lower, grid);
}

static const tg_op_row rows[] = {
    {"aten::grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool "
     "align_corners) -> Tensor",
     infer_grid_sampler, onnx_grid_sampler},
    {"aten::grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
     "bool align_corners) -> Tensor",
     infer_grid_sampler, onnx_grid_sampler},
    {"aten::grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
     "bool align_corners) -> Tensor",
     infer_grid_sampler, onnx_grid_sampler},
    {"aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor",
     infer_affine_grid, onnx_affine_grid},
};

TG_FAMILY(grids, "Sampling grids", rows);
