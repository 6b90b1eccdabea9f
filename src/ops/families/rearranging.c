/* Operators that copy a tensor's elements to other places, which depend on sizes alone. */
#include "ops/onnx.h"

static tg_value *flipped(tg_lower *lower, const int64_t *dims, size_t count)
{
    int rank = tg_rule_first_type(lower->rule)->rank;
    tg_value *x = tg_onnx_input(lower, "self");
    if (rank == 0 || count == 0)
        return x;
    int64_t *axes = TG_ARRAY(lower->arena, int64_t, 3 * count);
    int64_t *back = axes + count, *ends = back + count;
    for (size_t i = 0; i < count; i++) {
        axes[i] = tg_rule_wrap(lower->rule, dims[i], rank);
        back[i] = -1;
        ends[i] = -INT64_MAX;
    }
    tg_value *minus_ones = tg_onnx_ints(lower, back, count);
    return TG_ONNX(lower, "Slice", x, minus_ones, tg_onnx_ints(lower, ends, count),
                   tg_onnx_ints(lower, axes, count), minus_ones);
}

/* The direction, where there is no `dims`. */
enum { UP_DOWN, LEFT_RIGHT };

static void onnx_flip(tg_lower *lower)
{
    tg_ints dims = {(int64_t[]){lower->row->variant == LEFT_RIGHT ? 1 : 0}, 1};
    if (tg_rule_has(lower->rule, "dims"))
        dims = tg_rule_ints(lower->rule, "dims");
    tg_onnx_return(lower, flipped(lower, dims.items, dims.count));
}

/* Quarter turns in the plane of two axes. */
typedef struct rotation {
    int64_t turns, axes[2], *order;
} rotation;

static rotation read_rotation(tg_rule *rule)
{
    int rank = tg_rule_first_type(rule)->rank;
    tg_ints dims = tg_rule_ints(rule, "dims");
    if (dims.count != 2 || rank < 2)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "a rotation needs two axes");
    int first = tg_rule_wrap(rule, dims.items[0], rank),
        second = tg_rule_wrap(rule, dims.items[1], rank);
    rotation r = {
        tg_rule_int(rule, "k") & 3, {first, second}, TG_ARRAY(rule->arena, int64_t, rank)};
    for (int i = 0; i < rank; i++)
        r.order[i] = r.turns % 2 == 0 ? i : i == first ? second : i == second ? first : i;
    return r;
}

static void infer_rot90(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    rotation r = read_rotation(rule);
    tg_shape *shape = tg_rule_result(rule, self->rank);
    for (int i = 0; i < self->rank; i++)
        shape->sizes[i] = self->sizes[r.order[i]];
}

static void onnx_rot90(tg_lower *lower)
{
    rotation r = read_rotation(lower->rule);
    tg_value *x = flipped(lower, r.axes + (r.turns == 1), r.turns == 3 ? 1 : (size_t)r.turns);
    size_t rank = (size_t)tg_rule_first_type(lower->rule)->rank;
    tg_onnx_return(lower, tg_onnx_transpose(lower, x, r.order, rank));
}

static tg_value *rolled(tg_lower *lower, tg_value *x, int axis, tg_sym size, tg_sym shift)
{
    tg_context *ctx = lower->ctx;
    tg_sym cut = tg_sym_neg(ctx, shift);
    bool is_within = size->range.low >= 0 && cut->range.high <= size->range.low &&
                     cut->range.low >= -size->range.low;
    if (!is_within)
        cut = tg_sym_mod(ctx, cut, tg_sym_max(ctx, size, tg_sym_int(ctx, 1)));
    if (tg_sym_is(cut, 0))
        return x;
    tg_value *head = tg_onnx_slice(lower, x, axis, tg_sym_int(ctx, 0), cut);
    return tg_onnx_concat(lower, axis,
                          TG_VALUES(tg_onnx_slice_by(lower, x, axis, cut, NULL, NULL), head));
}

static void onnx_roll(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    tg_syms shifts = tg_rule_syms(lower->rule, "shifts");
    tg_ints dims = tg_rule_ints(lower->rule, "dims");
    if (shifts.count != (dims.count ? dims.count : 1))
        tg_onnx_decline(lower, "%zu shifts for %zu axes", shifts.count, dims.count);
    tg_value *x = tg_onnx_input(lower, "self");
    if (dims.count == 0) {
        tg_type stored = tg_onnx_type(lower, self);
        tg_sym parts = tg_sym_int(lower->ctx, tg_dtype_is_complex(self->dtype) ? 2 : 1);
        x = rolled(lower, tg_onnx_flat(lower, x, stored.rank), 0,
                   tg_type_numel(lower->ctx, &stored),
                   tg_sym_mul(lower->ctx, shifts.items[0], parts));
        x = tg_onnx_reshape(lower, x, stored.sizes, (size_t)stored.rank);
    }
    for (size_t i = 0; self->rank > 0 && i < dims.count; i++) {
        int axis = tg_rule_wrap(lower->rule, dims.items[i], self->rank);
        x = rolled(lower, x, axis, self->sizes[axis], shifts.items[i]);
    }
    tg_onnx_return(lower, x);
}

/* Matrices. */

enum { LOWER, UPPER };

static void onnx_triangle(tg_lower *lower)
{
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "Trilu",
                                       TG_ATTRS(TG_INT("upper", lower->row->variant == UPPER)),
                                       tg_onnx_input(lower, "self"),
                                       tg_onnx_input_as(lower, "diagonal", TG_I64)));
}

/* For each axis of diag_embed's result, its place when the two new ones come last. */
static int64_t *embedding_order(tg_rule *rule, int rank)
{
    int first = tg_rule_axis(rule, "dim1", rank), second = tg_rule_axis(rule, "dim2", rank);
    if (first == second)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "dim1 and dim2 are both axis %d", first);
    int64_t *order = TG_ARRAY(rule->arena, int64_t, rank);
    for (int i = 0, kept = 0; i < rank; i++)
        order[i] = i == first ? rank - 2 : i == second ? rank - 1 : kept++;
    return order;
}

static void infer_diag_embed(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int64_t *order = embedding_order(rule, self->rank + 1);
    tg_sym margin = tg_sym_unary(rule->ctx, TG_SYM_ABS, tg_rule_sym(rule, "offset"));
    tg_sym side = tg_sym_add(rule->ctx, self->sizes[self->rank - 1], margin);
    tg_shape *shape = tg_rule_result(rule, self->rank + 1);
    for (int i = 0; i < shape->rank; i++)
        shape->sizes[i] = order[i] >= self->rank - 1 ? side : self->sizes[order[i]];
}

/* Square matrices with the last of the `rank` axes of `x`, which has `length`, on a diagonal. */
static tg_value *on_diagonal(tg_lower *lower, tg_value *x, int rank, tg_sym length, int64_t offset)
{
    tg_value *places = tg_onnx_iota(lower, length);
    tg_value *is_diagonal = TG_ONNX(lower, "Equal", tg_onnx_column(lower, places, 1), places);
    x = TG_ONNX(lower, "Where", is_diagonal, tg_onnx_unsqueeze(lower, x, rank),
                tg_onnx_scalar(lower, x->type.dtype, 0));
    tg_sym right = tg_sym_int(lower->ctx, offset > 0 ? offset : 0);
    tg_sym down = tg_sym_sub(lower->ctx, right, tg_sym_int(lower->ctx, offset));
    return tg_onnx_pad(lower, x, rank + 1, -2, (tg_sym[]){down, right}, (tg_sym[]){right, down}, 2);
}

static void onnx_diag_embed(tg_lower *lower)
{
    const tg_type *self = tg_rule_first_type(lower->rule);
    int64_t *order = embedding_order(lower->rule, self->rank + 1);
    tg_value *x = on_diagonal(lower, tg_onnx_input(lower, "self"), self->rank,
                              self->sizes[self->rank - 1], tg_rule_int(lower->rule, "offset"));
    tg_onnx_return(lower, tg_onnx_transpose(lower, x, order, (size_t)self->rank + 1));
}

/* `diag` reads the diagonal of a matrix; for a vector it is `diagflat`, which makes one. */
static bool reads_diagonal(const tg_rule *rule)
{
    return tg_rule_has(rule, "diagonal") && tg_rule_first_type(rule)->rank == 2;
}

static int64_t diag_offset(tg_rule *rule)
{
    return tg_rule_int(rule, tg_rule_has(rule, "diagonal") ? "diagonal" : "offset");
}

static void infer_diag(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    if (reads_diagonal(rule)) {
        tg_rule_result_diagonal(rule, 0, 1, diag_offset(rule));
        return;
    }
    tg_sym margin = tg_sym_unary(ctx, TG_SYM_ABS, tg_sym_int(ctx, diag_offset(rule)));
    tg_sym *sizes = tg_rule_result(rule, 2)->sizes;
    sizes[0] = sizes[1] = tg_sym_add(ctx, tg_type_numel(ctx, tg_rule_first_type(rule)), margin);
}

static void onnx_diag(tg_lower *lower)
{
    if (reads_diagonal(lower->rule)) {
        tg_onnx_views(lower);
        return;
    }
    tg_sym length = tg_type_numel(lower->ctx, tg_rule_first_type(lower->rule));
    tg_onnx_return(lower, on_diagonal(lower, tg_onnx_flat_input(lower, "self"), 1, length,
                                      diag_offset(lower->rule)));
}

/* Images. */

/* Splits axes from `axis` on into `sizes`, puts these in `order`, and merges them as in the result.
 */
static void return_shuffled(tg_lower *lower, tg_value *x, int axis, const tg_sym *sizes,
                            const int *order, int count)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    int rank = axis + count;
    tg_sym *split = TG_ARRAY(lower->arena, tg_sym, rank);
    int64_t *whole_order = TG_ARRAY(lower->arena, int64_t, rank);
    for (int i = 0; i < rank; i++) {
        split[i] = i < axis ? result->sizes[i] : sizes[i - axis];
        whole_order[i] = i < axis ? i : axis + order[i - axis];
    }
    x = tg_onnx_transpose(lower, tg_onnx_reshape(lower, x, split, (size_t)rank), whole_order,
                          (size_t)rank);
    tg_onnx_return(lower, tg_onnx_reshape(lower, x, result->sizes, (size_t)result->rank));
}

/* The sizes of the last `count` axes of the first argument. */
static const tg_sym *last_sizes(const tg_rule *rule, int count)
{
    const tg_type *self = tg_rule_first_type(rule);
    if (self->rank < count)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "the input has rank %d, but needs %d or more",
                   self->rank, count);
    return self->sizes + self->rank - count;
}

static void replace_last_sizes(tg_rule *rule, int removed, const tg_sym *sizes, size_t count)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_rule_result_spliced(rule, self, self->rank - removed, removed, sizes, count);
}

static void infer_pixel_shuffle(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_sym *image = last_sizes(rule, 3);
    tg_sym factor = tg_rule_sym(rule, "upscale_factor");
    tg_sym sizes[] = {tg_sym_floor_div(ctx, image[0], tg_sym_mul(ctx, factor, factor)),
                      tg_sym_mul(ctx, image[1], factor), tg_sym_mul(ctx, image[2], factor)};
    replace_last_sizes(rule, 3, sizes, 3);
}

static void onnx_pixel_shuffle(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *x = tg_onnx_input(lower, "self");
    tg_sym factor = tg_rule_sym(lower->rule, "upscale_factor");
    if (result->rank == 4 && tg_dtype_is_float(result->dtype) && tg_sym_is_constant(factor)) {
        tg_onnx_attrs attrs = TG_ATTRS(TG_INT("blocksize", factor->hint.i), TG_STR("mode", "CRD"));
        tg_onnx_return(lower, TG_ONNX_WITH(lower, "DepthToSpace", attrs, x));
        return;
    }
    const tg_sym *image = last_sizes(lower->rule, 3);
    tg_sym sizes[] = {result->sizes[result->rank - 3], factor, factor, image[1], image[2]};
    return_shuffled(lower, x, result->rank - 3, sizes, (int[]){0, 3, 1, 4, 2}, 5);
}

static void infer_pixel_unshuffle(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    const tg_sym *image = last_sizes(rule, 3);
    tg_sym factor = tg_rule_sym(rule, "downscale_factor");
    tg_sym sizes[] = {tg_sym_mul(ctx, image[0], tg_sym_mul(ctx, factor, factor)),
                      tg_sym_floor_div(ctx, image[1], factor),
                      tg_sym_floor_div(ctx, image[2], factor)};
    replace_last_sizes(rule, 3, sizes, 3);
}

/* SpaceToDepth orders the channels in another way. */
static void onnx_pixel_unshuffle(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    int axis = result->rank - 3;
    tg_sym factor = tg_rule_sym(lower->rule, "downscale_factor");
    tg_sym sizes[] = {last_sizes(lower->rule, 3)[0], result->sizes[axis + 1], factor,
                      result->sizes[axis + 2], factor};
    return_shuffled(lower, tg_onnx_input(lower, "self"), axis, sizes, (int[]){0, 2, 4, 1, 3}, 5);
}

static void onnx_channel_shuffle(tg_lower *lower)
{
    tg_context *ctx = lower->ctx;
    const tg_type *self = tg_rule_first_type(lower->rule);
    if (self->rank < 2)
        tg_onnx_decline(lower, "an input without channels");
    tg_sym groups = tg_rule_sym(lower->rule, "groups");
    tg_sym sizes[] = {groups, tg_sym_floor_div(ctx, self->sizes[1], groups),
                      tg_sym_product(ctx, self->sizes + 2, (size_t)self->rank - 2)};
    return_shuffled(lower, tg_onnx_input(lower, "self"), 1, sizes, (int[]){1, 0, 2}, 3);
}

/* The sliding blocks of im2col and col2im, for height and width. */
typedef struct blocks {
    tg_sym kernel[2], dilation[2], padding[2], stride[2];
} blocks;

static void read_pair(const tg_rule *rule, const char *name, tg_sym *pair)
{
    tg_syms given = tg_rule_syms(rule, name);
    if (given.count != 1 && given.count != 2)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` has %zu items, but needs 2", name,
                   given.count);
    pair[0] = given.items[0];
    pair[1] = given.items[given.count - 1];
}

static blocks read_blocks(const tg_rule *rule)
{
    blocks all;
    read_pair(rule, "kernel_size", all.kernel);
    read_pair(rule, "dilation", all.dilation);
    read_pair(rule, "padding", all.padding);
    read_pair(rule, "stride", all.stride);
    return all;
}

static tg_sym count_blocks(const tg_rule *rule, const blocks *all, int axis)
{
    tg_context *ctx = rule->ctx;
    tg_sym one = tg_sym_int(ctx, 1), padding = all->padding[axis];
    tg_sym padded = tg_sym_add(ctx, last_sizes(rule, 2)[axis], tg_sym_add(ctx, padding, padding));
    tg_sym reach = tg_sym_mul(ctx, all->dilation[axis], tg_sym_sub(ctx, all->kernel[axis], one));
    return tg_sym_ceil_div(ctx, tg_sym_sub(ctx, padded, reach), all->stride[axis]);
}

static void infer_im2col(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    blocks all = read_blocks(rule);
    tg_sym sizes[] = {tg_sym_mul(ctx, last_sizes(rule, 3)[0], tg_sym_product(ctx, all.kernel, 2)),
                      tg_sym_mul(ctx, count_blocks(rule, &all, 0), count_blocks(rule, &all, 1))};
    replace_last_sizes(rule, 3, sizes, 2);
}

static void onnx_im2col(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    blocks all = read_blocks(lower->rule);
    tg_value *x = tg_onnx_pad(lower, tg_onnx_input(lower, "self"), result->rank + 1, -2,
                              all.padding, all.padding, 2);
    int height_axis = result->rank - 1;
    for (int i = 0; i < 2; i++) {
        tg_sym sizes[] = {all.kernel[i], count_blocks(lower->rule, &all, i)};
        tg_sym strides[] = {all.dilation[i], all.stride[i]};
        x = tg_onnx_gather(
            lower, x, height_axis + 2 * i,
            tg_onnx_strided_places(lower, sizes, strides, 2, tg_sym_int(lower->ctx, 0)));
    }
    x = tg_onnx_move_axis(lower, x, result->rank + 3, height_axis + 2, height_axis + 1);
    tg_onnx_return(lower, tg_onnx_reshape(lower, x, result->sizes, (size_t)result->rank));
}

static void infer_col2im(tg_rule *rule)
{
    blocks all = read_blocks(rule);
    tg_sym sizes[3] = {tg_sym_floor_div(rule->ctx, last_sizes(rule, 2)[0],
                                        tg_sym_product(rule->ctx, all.kernel, 2))};
    read_pair(rule, "output_size", sizes + 1);
    replace_last_sizes(rule, 2, sizes, 3);
}

static void onnx_col2im(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    blocks all = read_blocks(lower->rule);
    int64_t dilations[2], pads[4], strides[2];
    for (int i = 0; i < 2; i++) {
        dilations[i] = tg_rule_pin(lower->rule, all.dilation[i]);
        pads[i] = pads[i + 2] = tg_rule_pin(lower->rule, all.padding[i]);
        strides[i] = tg_rule_pin(lower->rule, all.stride[i]);
    }
    tg_onnx_attrs attrs = TG_ATTRS(TG_INTS("dilations", dilations, 2), TG_INTS("pads", pads, 4),
                                   TG_INTS("strides", strides, 2));
    bool is_batched = result->rank == 4;
    tg_value *x = tg_onnx_input(lower, "self");
    x = TG_ONNX_WITH(lower, "Col2Im", attrs, is_batched ? x : tg_onnx_unsqueeze(lower, x, 0),
                     tg_onnx_sizes(lower, result->sizes + result->rank - 2, 2),
                     tg_onnx_sizes(lower, all.kernel, 2));
    tg_onnx_return(lower, is_batched ? x : tg_onnx_squeeze(lower, x, 0));
}

static const tg_op_row rows[] = {
    {"aten::flip(Tensor self, int[] dims) -> Tensor", tg_infer_like_first, onnx_flip, TG_OP_COMPLEX,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::flipud(Tensor self) -> Tensor", tg_infer_like_first, onnx_flip, TG_OP_COMPLEX,
     .variant = UP_DOWN},
    {"aten::fliplr(Tensor self) -> Tensor", tg_infer_like_first, onnx_flip, TG_OP_COMPLEX,
     .variant = LEFT_RIGHT},
    {"aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", infer_rot90, onnx_rot90},
    {"aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", tg_infer_like_first,
     onnx_roll, TG_OP_COMPLEX},
    {"aten::tril(Tensor self, SymInt diagonal=0) -> Tensor", tg_infer_like_first, onnx_triangle,
     .variant = LOWER, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_triangle}},
    {"aten::triu(Tensor self, SymInt diagonal=0) -> Tensor", tg_infer_like_first, onnx_triangle,
     .variant = UPPER, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_triangle}},
    {"aten::diag(Tensor self, int diagonal=0) -> Tensor", infer_diag, onnx_diag},
    {"aten::diagflat(Tensor self, int offset=0) -> Tensor", infer_diag, onnx_diag},
    {"aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor",
     infer_diag_embed, onnx_diag_embed},
    {"aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", infer_pixel_shuffle,
     onnx_pixel_shuffle},
    {"aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", infer_pixel_unshuffle,
     onnx_pixel_unshuffle},
    {"aten::channel_shuffle(Tensor self, SymInt groups) -> Tensor", tg_infer_like_first,
     onnx_channel_shuffle},
    {"aten::native_channel_shuffle(Tensor self, SymInt groups) -> Tensor", tg_infer_like_first,
     onnx_channel_shuffle},
    {"aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] "
     "stride) -> Tensor",
     infer_im2col, onnx_im2col},
    {"aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] "
     "padding, int[2] stride) -> Tensor",
     infer_col2im, onnx_col2im},
};

TG_FAMILY(rearranging, "Rearranging", rows);
