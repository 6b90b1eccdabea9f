/* What operators require of their arguments: the functions that ops/signature.h declares. */
#include "ops/layers.h"
#include "ops/shapes.h"

void tg_require(tg_rule *rule, tg_sym condition, const char *format, ...)
{
    if (condition->has_hint && condition->hint.i) {
        tg_graph_guard(rule->graph, condition, rule->node->site);
        return;
    }
    tg_buffer message = {.arena = rule->arena};
    va_list args;
    va_start(args, format);
    tg_buffer_vprintf(&message, format, args);
    va_end(args);
    tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%s",
               tg_printable(rule->arena, tg_buffer_text(&message)));
}

/* "4", or "batch (3 in the example)". */
static const char *size_text(const tg_rule *rule, tg_sym size)
{
    const char *text = tg_sym_text(rule->arena, size);
    if (tg_sym_is_constant(size) || !size->has_hint)
        return text;
    return tg_format(rule->arena, "%s (%s in the example)", text,
                     tg_sym_text(rule->arena, tg_sym_constant(rule->ctx, size->hint)));
}

static void require_equal(tg_rule *rule, tg_sym found, tg_sym wanted, const char *what)
{
    if (found != wanted)
        tg_require(rule, tg_sym_eq(rule->ctx, found, wanted), "%s is %s, but must be %s", what,
                   size_text(rule, found), size_text(rule, wanted));
}

static void require_at_least(tg_rule *rule, tg_sym found, int64_t least, const char *what)
{
    tg_sym bound = tg_sym_int(rule->ctx, least);
    if (found->range.low < least)
        tg_require(rule, tg_sym_le(rule->ctx, bound, found), "%s is %s, but must be at least %s",
                   what, size_text(rule, found), size_text(rule, bound));
}

static void require_at_most(tg_rule *rule, tg_sym found, tg_sym most, const char *what)
{
    tg_require(rule, tg_sym_le(rule->ctx, found, most), "%s is %s, but must be at most %s", what,
               size_text(rule, found), size_text(rule, most));
}

static void require_rank(tg_rule *rule, const tg_type *found, int rank)
{
    require_equal(rule, tg_sym_int(rule->ctx, found->rank), tg_sym_int(rule->ctx, rank),
                  "the rank of an operand");
}

void tg_require_same_sizes(tg_rule *rule, const tg_type *found, const tg_sym *sizes, int rank)
{
    require_rank(rule, found, rank);
    for (int axis = 0; axis < rank; axis++)
        require_equal(rule, found->sizes[axis], sizes[axis], "a size of an operand");
}

static void require_broadcast_size(tg_rule *rule, tg_sym from, tg_sym to)
{
    tg_context *ctx = rule->ctx;
    if (from != to && !tg_sym_is(from, 1))
        tg_require(
            rule,
            tg_sym_or(ctx, tg_sym_eq(ctx, from, to), tg_sym_eq(ctx, from, tg_sym_int(ctx, 1))),
            "the size %s does not broadcast to %s", size_text(rule, from), size_text(rule, to));
}

void tg_require_broadcast(tg_rule *rule, const tg_type *from, const tg_shape *to)
{
    tg_require(rule, tg_sym_bool(rule->ctx, from->rank <= to->rank),
               "rank %d does not broadcast to rank %d", from->rank, to->rank);
    for (int back = 1; back <= from->rank; back++)
        require_broadcast_size(rule, from->sizes[from->rank - back], to->sizes[to->rank - back]);
}

void tg_require_view_in_bounds(tg_rule *rule, const tg_shape *view)
{
    tg_context *ctx = rule->ctx;
    tg_view_kind kind = view->view.kind;
    if (kind == TG_VIEW_RESHAPE) {
        require_equal(rule, tg_sym_product(ctx, view->sizes, (size_t)view->rank),
                      tg_type_numel(ctx, tg_rule_first_type(rule)),
                      "the number of elements in the new shape");
    } else if (kind == TG_VIEW_SELECT || (kind == TG_VIEW_SLICE && tg_rule_has(rule, "length"))) {
        /* Other slices are clamped. */
        tg_sym size = tg_rule_first_type(rule)->sizes[view->view.axis], start = view->view.start;
        tg_sym length = kind == TG_VIEW_SELECT ? tg_sym_int(ctx, 1) : view->sizes[view->view.axis];
        tg_require(rule,
                   tg_sym_and(ctx, tg_sym_le(ctx, tg_sym_int(ctx, 0), start),
                              tg_sym_le(ctx, tg_sym_add(ctx, start, length), size)),
                   "the %s is outside axis %d, whose size is %s",
                   kind == TG_VIEW_SELECT ? "index" : "range", view->view.axis,
                   size_text(rule, size));
    }
}

void tg_require_for_power(tg_rule *rule)
{
    tg_sym exponent = tg_rule_sym(rule, "exponent");
    if (!tg_dtype_is_float(tg_rule_first_type(rule)->dtype) && exponent->kind != TG_NUMBER_FLOAT)
        tg_require(rule, tg_sym_le(rule->ctx, tg_sym_int(rule->ctx, 0), exponent),
                   "integers cannot be raised to a negative integer power");
}

void tg_require_for_clamp(tg_rule *rule)
{
    tg_require(rule, tg_sym_bool(rule->ctx, tg_rule_has(rule, "min") || tg_rule_has(rule, "max")),
               "at least one of `min` and `max` is needed");
}

void tg_require_for_triangle(tg_rule *rule)
{
    tg_require(rule, tg_sym_bool(rule->ctx, tg_rule_first_type(rule)->rank >= 2),
               "the rank must be at least 2");
}

void tg_require_for_gelu(tg_rule *rule)
{
    const char *form = tg_rule_string(rule, "approximate");
    tg_require(rule, tg_sym_bool(rule->ctx, tg_equal(form, "none") || tg_equal(form, "tanh")),
               "`approximate` must be \"none\" or \"tanh\"");
}

void tg_require_for_lookup(tg_rule *rule)
{
    if (tg_rule_has(rule, "index"))
        tg_require(rule,
                   tg_sym_bool(rule->ctx, tg_rule_type(rule, "index")->rank <= 1 &&
                                              tg_rule_first_type(rule)->rank > 0),
                   "`self` needs an axis, and `index` at most one");
    else
        tg_require(rule, tg_sym_bool(rule->ctx, tg_rule_first_type(rule)->rank == 2),
                   "`weight` must be a matrix");
}

void tg_require_for_copy(tg_rule *rule)
{
    if (tg_rule_has(rule, "src"))
        tg_require_broadcast(rule, tg_rule_type(rule, "src"), rule->results.items);
}

void tg_require_for_expand(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_syms sizes = tg_rule_syms(rule, "size");
    for (int back = 1; back <= self->rank; back++) {
        tg_sym wanted = sizes.items[sizes.count - (size_t)back];
        if (!tg_sym_is(wanted, -1))
            require_broadcast_size(rule, self->sizes[self->rank - back], wanted);
    }
}

void tg_require_for_unflatten(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    size_t count = tg_rule_syms(rule, "sizes").count;
    require_at_least(rule, tg_sym_int(rule->ctx, (int64_t)count), 1, "the number of sizes");
    require_equal(rule, tg_sym_product(rule->ctx, rule->results.items->sizes + axis, count),
                  self->sizes[axis], "the product of the sizes");
}

void tg_require_for_split(tg_rule *rule)
{
    require_at_least(rule, tg_rule_sym(rule, "split_size"), 1, "`split_size`");
}

void tg_require_for_join(tg_rule *rule)
{
    const tg_arg *parts = tg_rule_list(rule, "tensors");
    const tg_type *first = tg_rule_type_of(rule, parts->items);
    bool stacks = rule->node->op->traits & TG_TRAIT_ADDS_AXIS;
    int free_axis = stacks ? -1 : tg_rule_real_axis(rule, "dim", first);
    for (size_t i = 1; i < parts->count; i++) {
        const tg_type *part = tg_rule_type_of(rule, &parts->items[i]);
        require_rank(rule, part, first->rank);
        for (int axis = 0; axis < first->rank; axis++)
            if (axis != free_axis)
                require_equal(rule, part->sizes[axis], first->sizes[axis], "a size of a part");
    }
}

void tg_require_for_extreme(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_ints dims = tg_rule_ints(rule, "dim");
    if (dims.count == 0)
        require_at_least(rule, tg_type_numel(rule->ctx, self), 1, "the number of elements");
    for (size_t i = 0; i < dims.count && self->rank > 0; i++)
        require_at_least(rule, self->sizes[tg_rule_wrap(rule, dims.items[i], self->rank)], 1,
                         "the size of a reduced axis");
}

void tg_require_for_matmul(tg_rule *rule)
{
    tg_type left = *tg_rule_type(rule, "self"), right = *tg_rule_type(rule, "other");
    require_equal(rule, right.sizes[right.rank > 1 ? right.rank - 2 : 0], left.sizes[left.rank - 1],
                  "the inner size of `other`");
    tg_shape batch = tg_layer_batch(rule, "self", "other");
    left.rank = left.rank > 2 ? left.rank - 2 : 0;
    right.rank = right.rank > 2 ? right.rank - 2 : 0;
    tg_require_broadcast(rule, &left, &batch);
    tg_require_broadcast(rule, &right, &batch);
}

/* The argument `name` is absent, or has these sizes. */
static void require_optional(tg_rule *rule, const char *name, const tg_sym *sizes, int rank)
{
    if (tg_rule_has(rule, name))
        tg_require_same_sizes(rule, tg_layer_type(rule, name, rank, rank), sizes, rank);
}

void tg_require_for_linear(tg_rule *rule)
{
    const tg_type *weight = tg_layer_type(rule, "weight", 2, 2);
    require_equal(rule, tg_layer_size(rule, "input", -1), weight->sizes[1],
                  "the last size of `input`");
    require_optional(rule, "bias", weight->sizes, 1);
}

/* Each item of the list `name`, which the schema may lack. */
static void require_each_at_least(tg_rule *rule, const char *name, int spatial, int64_t least)
{
    tg_syms items = tg_rule_syms(rule, name);
    tg_require(rule, tg_sym_bool(rule->ctx, items.count <= 1 || items.count == (size_t)spatial),
               "`%s` has %zu items, but needs 1 or %d", name, items.count, spatial);
    for (size_t i = 0; i < items.count; i++)
        require_at_least(rule, items.items[i], least, tg_format(rule->arena, "`%s`", name));
}

static void require_windows(tg_rule *rule, int spatial)
{
    const tg_type *input = tg_rule_first_type(rule);
    require_each_at_least(rule, "kernel_size", spatial, 1);
    require_each_at_least(rule, "stride", spatial, 1);
    require_each_at_least(rule, "dilation", spatial, 1);
    require_each_at_least(rule, "padding", spatial, 0);
    for (int axis = input->rank - spatial - 1; axis < input->rank; axis++) {
        require_at_least(rule, input->sizes[axis], 1, "a size of the input");
        require_at_least(rule, rule->results.items->sizes[axis], 1, "a size of the result");
    }
}

void tg_require_for_convolution(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    int spatial = rule->row->axis_count;
    const tg_type *weight = tg_layer_type(rule, "weight", spatial + 2, spatial + 2);
    tg_sym groups = tg_rule_sym(rule, "groups");
    tg_layer_type(rule, "input", spatial + 1, spatial + 2);
    require_at_least(rule, groups, 1, "`groups`");
    require_at_least(rule, tg_type_numel(ctx, weight), 1, "the number of elements in `weight`");
    require_equal(rule, tg_layer_size(rule, "input", -spatial - 1),
                  tg_sym_mul(ctx, weight->sizes[1], groups), "the number of input channels");
    require_equal(rule, tg_sym_mod(ctx, weight->sizes[0], groups), tg_sym_int(ctx, 0),
                  "the remainder of the output channels by `groups`");
    require_optional(rule, "bias", weight->sizes, 1);
    require_windows(rule, spatial);
}

void tg_require_for_pool(tg_rule *rule)
{
    tg_context *ctx = rule->ctx;
    tg_layer_type(rule, "self", 3, 4);
    require_windows(rule, 2);
    if (tg_rule_has(rule, "divisor_override"))
        require_at_least(rule, tg_rule_sym(rule, "divisor_override"), 1, "`divisor_override`");
    if (tg_rule_has(rule, "output_size")) {
        require_at_least(rule, tg_sym_int(ctx, (int64_t)tg_rule_syms(rule, "output_size").count), 2,
                         "the length of `output_size`");
        return;
    }
    const tg_sym *kernel = tg_layer_per_axis(rule, "kernel_size", 2, 0);
    const tg_sym *padding = tg_layer_per_axis(rule, "padding", 2, 0);
    for (int i = 0; i < 2; i++) {
        require_at_least(rule, kernel[i], 1, "`kernel_size`");
        require_at_most(rule, padding[i], tg_sym_floor_div(ctx, kernel[i], tg_sym_int(ctx, 2)),
                        "`padding`");
    }
}

void tg_require_for_layer_norm(tg_rule *rule)
{
    tg_syms sizes = tg_rule_syms(rule, "normalized_shape");
    int count = sizes.count > TG_MAX_RANK ? TG_MAX_RANK + 1 : (int)sizes.count;
    require_at_least(rule, tg_sym_int(rule->ctx, count), 1, "the length of `normalized_shape`");
    const tg_type *input = tg_layer_type(rule, "input", count, TG_MAX_RANK);
    for (int i = 0; i < count; i++)
        require_equal(rule, input->sizes[input->rank - count + i], sizes.items[i],
                      "a normalized size of `input`");
    require_optional(rule, "weight", sizes.items, count);
    require_optional(rule, "bias", sizes.items, count);
}

void tg_require_for_batch_norm(tg_rule *rule)
{
    static const char *const vectors[] = {"weight", "bias", "running_mean", "running_var"};
    const tg_type *input = tg_layer_type(rule, "input", 2, TG_MAX_RANK);
    if (tg_rule_flag(rule, "training"))
        tg_fail_at(rule->ctx, rule->node, TG_UNSUPPORTED,
                   "the C library records batch_norm only with `training` false");
    tg_rule_type(rule, "running_mean");
    tg_rule_type(rule, "running_var");
    for (size_t i = 0; i < TG_COUNT(vectors); i++)
        require_optional(rule, vectors[i], input->sizes + 1, 1);
}
