/* Views that show all of a tensor, and copies of one. */
#include "ops/onnx.h"

static void infer_alias(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_first_type(rule))->view.kind = TG_VIEW_ALIAS;
}

/* Reshapes. */

typedef TG_VEC(tg_sym) factors;

static void add_factors(tg_rule *rule, factors *list, tg_sym size)
{
    if (size->op != TG_SYM_MUL) {
        TG_PUSH(rule->arena, list, size);
        return;
    }
    for (size_t i = 0; i < size->count; i++)
        TG_PUSH(rule->arena, list, size->operands[i]);
}

static bool remove_factor(factors *list, tg_sym factor)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == factor) {
            list->items[i] = list->items[--list->count];
            return true;
        }
    }
    return false;
}

/* What -1 stands for at `axis` of `sizes`. The simplifier cannot cancel a factor that may be 0;
 * here none of the divisor's is, as PyTorch would refuse the call. */
static tg_sym free_size(tg_rule *rule, const tg_type *from, tg_syms sizes, size_t axis)
{
    factors above = {0}, below = {0}, left = {0};
    for (int i = 0; i < from->rank; i++)
        add_factors(rule, &above, from->sizes[i]);
    for (size_t i = 0; i < sizes.count; i++)
        if (i != axis)
            add_factors(rule, &below, sizes.items[i]);
    for (size_t i = 0; i < below.count; i++)
        if (!remove_factor(&above, below.items[i]))
            TG_PUSH(rule->arena, &left, below.items[i]);
    return tg_sym_floor_div(rule->ctx, tg_sym_product(rule->ctx, above.items, above.count),
                            tg_sym_product(rule->ctx, left.items, left.count));
}

/* Whether a computed size is -1, which has a meaning of its own. */
static bool is_minus_one(tg_rule *rule, tg_sym size)
{
    return size->range.low < 0 &&
           tg_rule_decide(rule, tg_sym_eq(rule->ctx, size, tg_sym_int(rule->ctx, -1)));
}

/* The position of the -1 in `sizes`, or their count. */
static size_t find_free_axis(tg_rule *rule, const tg_type *from, tg_syms sizes)
{
    bool may_be_negative = false;
    for (size_t i = 0; i < sizes.count; i++) {
        if (tg_sym_is(sizes.items[i], -1))
            return i;
        may_be_negative |= sizes.items[i]->range.low < 0;
    }
    if (!may_be_negative ||
        tg_sym_product(rule->ctx, sizes.items, sizes.count) == tg_type_numel(rule->ctx, from))
        return sizes.count;
    size_t axis = 0;
    while (axis < sizes.count && !is_minus_one(rule, sizes.items[axis]))
        axis++;
    return axis;
}

static tg_syms resolved_sizes(tg_rule *rule, const tg_type *from, const char *name)
{
    tg_syms sizes = tg_rule_syms(rule, name);
    size_t axis = find_free_axis(rule, from, sizes);
    if (axis < sizes.count)
        sizes.items[axis] = free_size(rule, from, sizes, axis);
    return sizes;
}

static void infer_reshape(tg_rule *rule)
{
    const char *name = tg_rule_has(rule, "shape") ? "shape" : "size";
    tg_syms sizes = resolved_sizes(rule, tg_rule_first_type(rule), name);
    tg_rule_result_sized(rule, sizes.items, sizes.count)->view.kind = TG_VIEW_RESHAPE;
}

static void infer_reshape_as(tg_rule *rule)
{
    tg_rule_result_like(rule, tg_rule_type(rule, "other"))->view.kind = TG_VIEW_RESHAPE;
}

static void infer_flatten(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int first = 0, count = self->rank;
    if (self->rank > 0 && tg_rule_has(rule, "start_dim")) {
        first = tg_rule_axis(rule, "start_dim", self->rank);
        count = tg_rule_axis(rule, "end_dim", self->rank) - first + 1;
        if (count < 1)
            tg_fail_at(rule->ctx, rule->node, TG_INVALID, "start_dim comes after end_dim");
    }
    tg_sym size = count ? tg_sym_product(rule->ctx, self->sizes + first, (size_t)count)
                        : tg_sym_int(rule->ctx, 1);
    tg_rule_result_spliced(rule, self, first, count, &size, 1)->view.kind = TG_VIEW_RESHAPE;
}

static void infer_unflatten(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int axis = tg_rule_real_axis(rule, "dim", self);
    tg_type whole = tg_tensor_type(self->dtype, 1, self->sizes + axis);
    tg_syms sizes = resolved_sizes(rule, &whole, "sizes");
    tg_shape *shape = tg_rule_result_spliced(rule, self, axis, 1, sizes.items, sizes.count);
    shape->view.kind = TG_VIEW_RESHAPE;
}

static void infer_squeeze(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    bool is_named[TG_MAX_RANK] = {false}, takes_all = !tg_rule_has(rule, "dim");
    tg_ints dims = takes_all ? (tg_ints){0} : tg_rule_ints(rule, "dim");
    for (size_t i = 0; i < dims.count; i++)
        is_named[tg_rule_wrap(rule, dims.items[i], self->rank)] = true;
    tg_sym sizes[TG_MAX_RANK], one = tg_sym_int(rule->ctx, 1);
    size_t rank = 0;
    for (int i = 0; i < self->rank; i++)
        if (!(takes_all || is_named[i]) ||
            !tg_rule_decide(rule, tg_sym_eq(rule->ctx, self->sizes[i], one)))
            sizes[rank++] = self->sizes[i];
    tg_rule_result_sized(rule, sizes, rank)->view.kind = TG_VIEW_RESHAPE;
}

static void infer_unsqueeze(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_sym one = tg_sym_int(rule->ctx, 1);
    int axis = tg_rule_axis(rule, "dim", self->rank + 1);
    tg_rule_result_spliced(rule, self, axis, 0, &one, 1)->view.kind = TG_VIEW_RESHAPE;
}

/* A new second axis goes first, and a new third one last. */
static void infer_at_least(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int rank = rule->row->axis_count;
    tg_shape *shape;
    if (self->rank >= rank) {
        shape = tg_rule_result_like(rule, self);
    } else {
        shape = tg_rule_result(rule, rank);
        int first = self->rank == 1 ? 1 : 0;
        for (int i = 0; i < rank; i++)
            shape->sizes[i] = i >= first && i < first + self->rank ? self->sizes[i - first]
                                                                   : tg_sym_int(rule->ctx, 1);
    }
    shape->view.kind = TG_VIEW_RESHAPE;
}

/* The last axis takes up the change in the width of an element. */
static void infer_view_dtype(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_dtype dtype = tg_rule_dtype(rule, "dtype");
    int from = tg_dtype_about(self->dtype)->bits, to = tg_dtype_about(dtype)->bits;
    tg_shape *shape = tg_rule_result_like(rule, self);
    if (dtype == self->dtype)
        shape->view.kind = TG_VIEW_ALIAS;
    if (from == to || self->rank == 0)
        return;
    tg_sym *last = &shape->sizes[self->rank - 1];
    *last = tg_sym_floor_div(rule->ctx, tg_sym_mul(rule->ctx, *last, tg_sym_int(rule->ctx, from)),
                             tg_sym_int(rule->ctx, to));
}

static void onnx_view_dtype(tg_lower *lower)
{
    tg_dtype from = tg_rule_first_type(lower->rule)->dtype;
    tg_dtype to = tg_rule_dtype(lower->rule, "dtype");
    bool cast_keeps_bits = (from == TG_BOOL || tg_dtype_is_integer(from)) &&
                           tg_dtype_is_integer(to) &&
                           tg_dtype_about(from)->bits == tg_dtype_about(to)->bits;
    if (from != to && !cast_keeps_bits)
        tg_onnx_decline(lower, "the bits of %s read as %s", tg_dtype_about(from)->name,
                        tg_dtype_about(to)->name);
    tg_onnx_return(lower, tg_onnx_input(lower, "self"));
}

/* Permutations. */

static void add_permuted(tg_rule *rule, const tg_type *self, const int *order)
{
    bool is_taken[TG_MAX_RANK] = {false};
    tg_shape *shape = tg_rule_result(rule, self->rank);
    for (int i = 0; i < self->rank; i++) {
        if (is_taken[order[i]])
            tg_fail_at(rule->ctx, rule->node, TG_INVALID, "axis %d is named twice", order[i]);
        is_taken[order[i]] = true;
        shape->sizes[i] = self->sizes[order[i]];
    }
    shape->view = (tg_view){.kind = TG_VIEW_PERMUTE, .order = order};
}

static void add_swapped(tg_rule *rule, int64_t first_dim, int64_t second_dim)
{
    const tg_type *self = tg_rule_first_type(rule);
    int first = tg_rule_wrap(rule, first_dim, self->rank);
    int second = tg_rule_wrap(rule, second_dim, self->rank);
    int *order = TG_ARRAY(rule->arena, int, self->rank);
    for (int i = 0; i < self->rank; i++)
        order[i] = i == first ? second : i == second ? first : i;
    add_permuted(rule, self, order);
}

static void infer_transpose(tg_rule *rule)
{
    bool says_axis = tg_rule_has(rule, "axis0");
    int64_t first = tg_rule_int(rule, says_axis ? "axis0" : "dim0");
    add_swapped(rule, first, tg_rule_int(rule, says_axis ? "axis1" : "dim1"));
}

static void infer_matrix_transpose(tg_rule *rule)
{
    add_swapped(rule, tg_rule_first_type(rule)->rank < 2 ? -1 : -2, -1);
}

static void infer_reverse_axes(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    int *order = TG_ARRAY(rule->arena, int, self->rank);
    for (int i = 0; i < self->rank; i++)
        order[i] = self->rank - 1 - i;
    add_permuted(rule, self, order);
}

static void infer_permute(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_ints dims = tg_rule_ints(rule, "dims");
    if (dims.count != (size_t)self->rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "dims has %zu items, but the rank is %d",
                   dims.count, self->rank);
    int *order = TG_ARRAY(rule->arena, int, self->rank);
    for (int i = 0; i < self->rank; i++)
        order[i] = tg_rule_wrap(rule, dims.items[i], self->rank);
    add_permuted(rule, self, order);
}

static void infer_move_axes(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_ints sources = tg_rule_ints(rule, "source"), places = tg_rule_ints(rule, "destination");
    if (sources.count != places.count)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%zu axes are to go to %zu places",
                   sources.count, places.count);
    bool is_moved[TG_MAX_RANK] = {false}, is_filled[TG_MAX_RANK] = {false};
    int *order = TG_ARRAY(rule->arena, int, self->rank + 1);
    for (size_t i = 0; i < sources.count; i++) {
        int source = tg_rule_wrap(rule, sources.items[i], self->rank);
        int place = tg_rule_wrap(rule, places.items[i], self->rank);
        if (is_moved[source] || is_filled[place])
            tg_fail_at(rule->ctx, rule->node, TG_INVALID, "an axis is named twice");
        is_moved[source] = is_filled[place] = true;
        order[place] = source;
    }
    for (int source = 0, place = 0; source < self->rank; source++) {
        if (is_moved[source])
            continue;
        while (is_filled[place])
            place++;
        order[place++] = source;
    }
    add_permuted(rule, self, order);
}

/* Expansions. */

static void add_expanded(tg_rule *rule, const tg_sym *sizes, size_t rank)
{
    const tg_type *self = tg_rule_first_type(rule);
    if (rank < (size_t)self->rank)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "rank %d cannot expand to rank %zu",
                   self->rank, rank);
    tg_rule_result_sized(rule, sizes, rank)->view.kind = TG_VIEW_EXPAND;
}

static void infer_expand(tg_rule *rule)
{
    const tg_type *self = tg_rule_first_type(rule);
    tg_syms sizes = tg_rule_syms(rule, "size");
    for (size_t back = 1; back <= sizes.count && back <= (size_t)self->rank; back++) {
        tg_sym own = self->sizes[(size_t)self->rank - back];
        tg_sym *size = &sizes.items[sizes.count - back];
        /* An axis that is never 1 cannot change. */
        if (*size == own || own->range.low > 1 || is_minus_one(rule, *size))
            *size = own;
    }
    add_expanded(rule, sizes.items, sizes.count);
}

static void infer_expand_as(tg_rule *rule)
{
    const tg_type *other = tg_rule_type(rule, "other");
    add_expanded(rule, other->sizes, (size_t)other->rank);
}

/* Copies. */

static void onnx_convert(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_onnx_return(lower, tg_onnx_arg(lower, &lower->node->args[0], dtype));
}

/* The second argument in the type of the first: copy, and fill. */
static void onnx_copy(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *x = tg_onnx_arg(lower, &lower->node->args[1], result->dtype);
    tg_type stored = tg_onnx_type(lower, result);
    tg_onnx_return(lower, tg_onnx_expand(lower, x, stored.sizes, (size_t)stored.rank));
}

enum {
    VIEW = TG_OP_COMPLEX,
    VIEW_OR_COPY = TG_OP_COMPLEX | TG_OP_MAY_COPY,
    LIKE_OTHER = TG_OP_OTHER_SHAPE_ONLY,
    OVERWRITES = TG_OP_COMPLEX | TG_OP_SHAPE_ONLY
};

enum { CAST = TG_TRAIT_CONVERTS | TG_TRAIT_VANISHES | TG_TRAIT_PASSES_THROUGH };

static const tg_op_row rows[] = {
    {"aten::alias(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW},
    {"aten::detach(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW,
     .traits = TG_TRAIT_DETACHES},
    {"aten::lift_fresh(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW},
    {"aten::positive(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW},
    {"aten::data(Tensor self) -> Tensor", infer_alias, tg_onnx_views, VIEW},
    {"aten::contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)", infer_alias,
     tg_onnx_views, VIEW_OR_COPY},
    {"aten::resolve_conj(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW_OR_COPY,
     .traits = TG_TRAIT_VANISHES},
    {"aten::resolve_neg(Tensor(a) self) -> Tensor(a)", infer_alias, tg_onnx_views, VIEW_OR_COPY,
     .traits = TG_TRAIT_VANISHES},
    {"aten::pin_memory(Tensor(a) self, Device? device=None) -> Tensor(a)", infer_alias,
     tg_onnx_views, VIEW_OR_COPY},
    {"aten::to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, "
     "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
     infer_alias, tg_onnx_views, VIEW_OR_COPY, .traits = CAST},
    {"aten::to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, "
     "MemoryFormat? memory_format=None) -> Tensor(a)",
     infer_alias, tg_onnx_views, VIEW_OR_COPY, .traits = CAST},
    {"aten::to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, "
     "MemoryFormat? memory_format=None) -> Tensor(a)",
     infer_alias, tg_onnx_views, VIEW_OR_COPY, .traits = CAST},
    {"aten::to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, "
     "MemoryFormat? memory_format=None) -> Tensor(a)",
     infer_alias, tg_onnx_views, VIEW_OR_COPY | LIKE_OTHER, .traits = CAST},
    {"aten::type_as(Tensor self, Tensor other) -> Tensor", infer_alias, tg_onnx_views,
     VIEW_OR_COPY | LIKE_OTHER, .traits = CAST},

    {"aten::view(Tensor(a) self, SymInt[] size) -> Tensor(a)", infer_reshape, tg_onnx_views, VIEW,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}, .portable_form = "aten.reshape.default"},
    {"aten::_unsafe_view(Tensor self, SymInt[] size) -> Tensor", infer_reshape, tg_onnx_views, VIEW,
     .portable_form = "aten.reshape.default"},
    {"aten::_reshape_alias(Tensor(a) self, SymInt[] size, SymInt[] stride) -> Tensor(a)",
     infer_reshape, tg_onnx_views, VIEW, .portable_form = "aten.reshape.default"},
    {"aten::reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", infer_reshape, tg_onnx_views,
     VIEW_OR_COPY, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::view_as(Tensor(a) self, Tensor other) -> Tensor(a)", infer_reshape_as, tg_onnx_views,
     VIEW | LIKE_OTHER, .portable_form = "aten.reshape_as.default"},
    {"aten::reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)", infer_reshape_as, tg_onnx_views,
     VIEW_OR_COPY | LIKE_OTHER},
    {"aten::ravel(Tensor(a) self) -> Tensor(a)", infer_flatten, tg_onnx_views, VIEW_OR_COPY,
     .traits = TG_TRAIT_VIEWS_IF_CONTIGUOUS},
    {"aten::flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)",
     infer_flatten, tg_onnx_views, VIEW_OR_COPY, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", infer_unflatten,
     tg_onnx_views, VIEW, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_unflatten}},
    {"aten::squeeze(Tensor(a) self) -> Tensor(a)", infer_squeeze, tg_onnx_views, VIEW},
    {"aten::squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", infer_squeeze, tg_onnx_views, VIEW,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)", infer_squeeze, tg_onnx_views,
     VIEW},
    {"aten::unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", infer_unsqueeze, tg_onnx_views, VIEW,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}, .traits = TG_TRAIT_ADDS_AXIS},
    {"aten::atleast_1d(Tensor self) -> Tensor", infer_at_least, tg_onnx_views, VIEW,
     .axis_count = 1},
    {"aten::atleast_2d(Tensor self) -> Tensor", infer_at_least, tg_onnx_views, VIEW,
     .axis_count = 2},
    {"aten::atleast_3d(Tensor self) -> Tensor", infer_at_least, tg_onnx_views, VIEW,
     .axis_count = 3},
    {"aten::view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", infer_view_dtype,
     onnx_view_dtype, .traits = TG_TRAIT_NEEDS_PACKED, .recast = TG_RECAST_BITS},

    {"aten::t(Tensor(a) self) -> Tensor(a)", infer_matrix_transpose, tg_onnx_views, VIEW},
    {"aten::mT(Tensor(a) self) -> Tensor(a)", infer_matrix_transpose, tg_onnx_views, VIEW},
    {"aten::mH(Tensor(a) self) -> Tensor(a)", infer_matrix_transpose, tg_onnx_views,
     .traits = TG_TRAIT_TRANSPOSES, .recast = TG_RECAST_CONJUGATE},
    {"aten::matrix_H(Tensor(a) self) -> Tensor(a)", infer_matrix_transpose, tg_onnx_views,
     .traits = TG_TRAIT_TRANSPOSES, .recast = TG_RECAST_CONJUGATE},
    {"aten::adjoint(Tensor(a) self) -> Tensor(a)", infer_matrix_transpose, tg_onnx_views,
     .traits = TG_TRAIT_TRANSPOSES, .recast = TG_RECAST_CONJUGATE},
    {"aten::numpy_T(Tensor(a) self) -> Tensor(a)", infer_reverse_axes, tg_onnx_views, VIEW},
    {"aten::transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)", infer_transpose,
     tg_onnx_views, VIEW, .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
     .alias_of = "aten::transpose.int"},
    {"aten::swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)",
     .alias_of = "aten::transpose.int"},
    {"aten::permute(Tensor(a) self, int[] dims) -> Tensor(a)", infer_permute, tg_onnx_views, VIEW,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)", infer_move_axes,
     tg_onnx_views, VIEW},
    {"aten::movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
     infer_move_axes, tg_onnx_views, VIEW},
    {"aten::moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
     .alias_of = "aten::movedim.int"},
    {"aten::moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
     .alias_of = "aten::movedim.intlist"},

    {"aten::expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)",
     infer_expand, tg_onnx_views, VIEW,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST, tg_require_for_expand}},
    {"aten::broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", infer_expand, tg_onnx_views,
     VIEW},
    {"aten::expand_as(Tensor(a) self, Tensor other) -> Tensor(a)", infer_expand_as, tg_onnx_views,
     VIEW | LIKE_OTHER},

    {"aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor", tg_infer_like_first,
     onnx_convert, TG_OP_COMPLEX, .traits = TG_TRAIT_CONVERTS,
     .signature = {TG_TAKES_ANY, TG_GIVES_FIRST}},
    {"aten::_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, bool non_blocking=False, MemoryFormat? "
     "memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_convert, TG_OP_COMPLEX, .traits = TG_TRAIT_CONVERTS,
     .signature = {TG_TAKES_ANY, TG_GIVES_STORED}},
    {"aten::lift_fresh_copy(Tensor self) -> Tensor", tg_infer_like_first, onnx_convert,
     TG_OP_COMPLEX, .traits = TG_TRAIT_CONVERTS},
    {"aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor", tg_infer_like_first,
     onnx_copy, OVERWRITES, .signature = {TG_TAKES_ANY, TG_GIVES_STORED, tg_require_for_copy}},
    {"aten::fill.Tensor(Tensor self, Tensor value) -> Tensor", tg_infer_like_first, onnx_copy,
     OVERWRITES},

    {"aten::alias_copy(Tensor self) -> Tensor", infer_alias, tg_onnx_views, VIEW},
    {"aten::detach_copy(Tensor self) -> Tensor", infer_alias, tg_onnx_views, VIEW},
    {"aten::view_copy(Tensor self, SymInt[] size) -> Tensor", infer_reshape, tg_onnx_views, VIEW},
    {"aten::squeeze_copy(Tensor self) -> Tensor", infer_squeeze, tg_onnx_views, VIEW},
    {"aten::squeeze_copy.dim(Tensor self, int dim) -> Tensor", infer_squeeze, tg_onnx_views, VIEW},
    {"aten::squeeze_copy.dims(Tensor self, int[] dim) -> Tensor", infer_squeeze, tg_onnx_views,
     VIEW},
    {"aten::unsqueeze_copy(Tensor self, int dim) -> Tensor", infer_unsqueeze, tg_onnx_views, VIEW},
    {"aten::t_copy(Tensor self) -> Tensor", infer_matrix_transpose, tg_onnx_views, VIEW},
    {"aten::transpose_copy.int(Tensor self, int dim0, int dim1) -> Tensor", infer_transpose,
     tg_onnx_views, VIEW},
    {"aten::permute_copy(Tensor self, int[] dims) -> Tensor", infer_permute, tg_onnx_views, VIEW},
    {"aten::expand_copy(Tensor self, SymInt[] size, *, bool implicit=False) -> Tensor",
     infer_expand, tg_onnx_views, VIEW},
};

TG_FAMILY(views, "Views and copies", rows);
