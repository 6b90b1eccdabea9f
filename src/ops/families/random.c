/* Operators that draw random numbers. The file draws anew on each run, from the runtime's own
 * generator. A row's formula turns the draw `u` or `z` into the result. */
#include "ops/formula.h"

static void infer_sized(tg_rule *rule)
{
    tg_syms sizes = tg_rule_syms(rule, "size");
    tg_rule_result_sized(rule, sizes.items, sizes.count);
}

static void infer_randperm(tg_rule *rule)
{
    tg_rule_result(rule, 1)->sizes[0] = tg_rule_sym(rule, "n");
}

static void infer_multinomial(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result_like(rule, tg_rule_type(rule, "self"));
    if (shape->rank != 1 && shape->rank != 2)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "the input has rank %d, but must have rank 1 or 2", shape->rank);
    shape->sizes[shape->rank - 1] = tg_rule_sym(rule, "num_samples");
}

/* `op` is "RandomUniform" or "RandomNormal". */
static tg_value *draw(tg_lower *lower, const char *op, tg_dtype dtype, const tg_sym *sizes,
                      int rank)
{
    tg_value *like = tg_onnx_full(lower, dtype, tg_sym_int(lower->ctx, 0), sizes, (size_t)rank);
    return TG_ONNX(lower, tg_format(lower->arena, "%sLike", op), like);
}

static tg_dtype drawn_type(const tg_lower *lower)
{
    return tg_onnx_result_type(lower, 0)->dtype == TG_F64 ? TG_F64 : TG_F32;
}

static void return_drawn(tg_lower *lower, const char *op, tg_dtype dtype)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *drawn = draw(lower, op, dtype, result->sizes, result->rank);
    tg_formula_return(lower, dtype, lower->row->formula, TG_VALUES(drawn));
}

static void onnx_uniform(tg_lower *lower)
{
    return_drawn(lower, "RandomUniform", drawn_type(lower));
}

static void onnx_normal(tg_lower *lower)
{
    return_drawn(lower, "RandomNormal", drawn_type(lower));
}

static void onnx_integers(tg_lower *lower)
{
    if (tg_node_arg(lower->node, "to") && !tg_rule_has(lower->rule, "to"))
        tg_onnx_decline(lower, "no upper bound");
    return_drawn(lower, "RandomUniform", TG_F64);
}

/* Rounding to half precision would give 1 now and then, which `rand` never does. */
static void onnx_rand(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_value *u = draw(lower, "RandomUniform", drawn_type(lower), result->sizes, result->rank);
    if (result->dtype == TG_F16 || result->dtype == TG_BF16)
        u = TG_FORMULA(lower, TG_F32, "u, steps -> Floor(u * steps) / steps", u,
                       tg_onnx_scalar(lower, TG_F32, result->dtype == TG_F16 ? 2048 : 256));
    tg_onnx_return(lower, u);
}

static tg_value *places_of_largest(tg_lower *lower, tg_value *keys, tg_sym count)
{
    tg_value *outputs[2];
    tg_onnx_node_with_outputs(lower, "TopK", TG_NO_ATTRS,
                              TG_VALUES(keys, tg_onnx_sizes(lower, &count, 1)),
                              (tg_dtype[]){keys->type.dtype, TG_I64}, outputs, 2);
    return outputs[1];
}

static void onnx_randperm(tg_lower *lower)
{
    tg_sym count = tg_rule_sym(lower->rule, "n");
    tg_onnx_return(
        lower, places_of_largest(lower, draw(lower, "RandomUniform", TG_F64, &count, 1), count));
}

/* Each class waits for an exponential time whose rate is its weight, and the first ones win. */
static void onnx_multinomial(tg_lower *lower)
{
    const tg_type *self = tg_rule_type(lower->rule, "self");
    tg_sym count = tg_rule_sym(lower->rule, "num_samples"), sizes[3] = {count};
    bool repeats = tg_rule_flag(lower->rule, "replacement") && !tg_sym_is(count, 1);
    for (int axis = 0; axis < self->rank && axis < 2; axis++)
        sizes[axis + 1] = self->sizes[axis];
    tg_value *u = draw(lower, "RandomUniform", TG_F64, sizes + !repeats, self->rank + repeats);
    tg_value *keys = TG_FORMULA(lower, TG_F64, "u -> self / -Log(u)", u);
    if (!repeats) {
        tg_onnx_return(lower, places_of_largest(lower, keys, count));
        return;
    }
    tg_value *winners =
        TG_ONNX_WITH(lower, "ArgMax", TG_ATTRS(TG_INT("axis", -1), TG_INT("keepdims", 0)), keys);
    tg_onnx_return(lower, tg_onnx_move_axis(lower, winners, self->rank, 0, self->rank - 1));
}

/* Dropout. ONNX has an operator for it, but optimizers remove that even in training mode. */

enum { BY_ELEMENT, BY_CHANNEL };

static bool drops_nothing(tg_rule *rule)
{
    tg_sym p = tg_rule_sym(rule, "p");
    if (tg_rule_has(rule, "train") && !tg_rule_flag(rule, "train"))
        return true;
    return tg_sym_is_constant(p) && tg_number_as_double(p->hint) == 0;
}

static void infer_dropout(tg_rule *rule)
{
    tg_view_kind kind = drops_nothing(rule) ? TG_VIEW_ALIAS : TG_VIEW_NONE;
    tg_rule_result_like(rule, tg_rule_type(rule, "input"))->view.kind = kind;
}

static void onnx_dropout(tg_lower *lower)
{
    const tg_type *input = tg_rule_type(lower->rule, "input");
    if (drops_nothing(lower->rule)) {
        tg_onnx_return(lower, tg_onnx_input(lower, "input"));
        if (lower->node->result_count > 1)
            tg_onnx_set(lower, 1,
                        tg_onnx_full(lower, TG_BOOL, tg_sym_bool(lower->ctx, true), input->sizes,
                                     (size_t)input->rank));
        return;
    }
    tg_sym *sizes = TG_COPY(lower->arena, tg_sym, input->sizes, input->rank);
    for (int axis = 2; lower->row->variant == BY_CHANNEL && axis < input->rank; axis++)
        sizes[axis] = tg_sym_int(lower->ctx, 1);
    tg_value *u = draw(lower, "RandomUniform", drawn_type(lower), sizes, input->rank);
    tg_formula_return(lower, drawn_type(lower), lower->row->formula, TG_VALUES(u));
}

static void onnx_rrelu(tg_lower *lower)
{
    if (tg_rule_flag(lower->rule, "training"))
        onnx_uniform(lower);
    else
        tg_formula_return(lower, tg_working_type(lower, TG_OF_FIRST),
                          "leaky_relu(self, (lower + upper) / 2)", TG_NO_VALUES);
}

static const tg_op_row rows[] = {
    {"aten::rand(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_rand, TG_OP_RANDOM},
    {"aten::rand.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_rand, TG_OP_RANDOM},
    {"aten::rand_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_rand, TG_OP_RANDOM | TG_OP_SHAPE_ONLY},
    {"aten::rand_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? "
     "memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_rand, TG_OP_RANDOM | TG_OP_SHAPE_ONLY},
    {"aten::uniform(Tensor self, float from=0., float to=1., *, Generator? generator=None) -> "
     "Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> u * (to - from) + from"},
    {"aten::exponential(Tensor self, float lambd=1., *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> -log1p(-u) / lambd"},
    {"aten::cauchy(Tensor self, float median=0., float sigma=1., *, Generator? generator=None) -> "
     "Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> tan((u - 0.5) * pi) * sigma + median"},
    {"aten::geometric(Tensor self, float p, *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> Floor(log1p(-u) / Log(1 - p)) + 1"},
    {"aten::bernoulli(Tensor self, *, Generator? generator=None) -> Tensor", tg_infer_like_first,
     onnx_uniform, TG_OP_RANDOM, .formula = "u -> u < self"},
    {"aten::bernoulli.p(Tensor self, float p, *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY, .formula = "u -> u < p"},
    {"aten::bernoulli.Tensor(Tensor self, Tensor p, *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_uniform, TG_OP_RANDOM | TG_OP_SHAPE_ONLY, .formula = "u -> u < p"},

    {"aten::randn(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_normal, TG_OP_RANDOM, .formula = "z -> z"},
    {"aten::randn.generator(SymInt[] size, *, Generator? generator, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_normal, TG_OP_RANDOM, .formula = "z -> z"},
    {"aten::randn_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
     "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_normal, TG_OP_RANDOM | TG_OP_SHAPE_ONLY, .formula = "z -> z"},
    {"aten::randn_like.generator(Tensor self, *, Generator? generator, ScalarType? dtype=None, "
     "Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? "
     "memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_normal, TG_OP_RANDOM | TG_OP_SHAPE_ONLY, .formula = "z -> z"},
    {"aten::normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_sized, onnx_normal, TG_OP_RANDOM, .formula = "z -> z * std + mean"},
    {"aten::normal.Tensor_float(Tensor mean, float std=1., *, Generator? generator=None) -> Tensor",
     tg_infer_broadcast, onnx_normal, TG_OP_RANDOM, .formula = "z -> z * std + mean"},
    {"aten::normal.float_Tensor(float mean, Tensor std, *, Generator? generator=None) -> Tensor",
     tg_infer_broadcast, onnx_normal, TG_OP_RANDOM, .formula = "z -> z * std + mean"},
    {"aten::normal.Tensor_Tensor(Tensor mean, Tensor std, *, Generator? generator=None) -> Tensor",
     tg_infer_broadcast, onnx_normal, TG_OP_RANDOM, .formula = "z -> z * std + mean"},
    {"aten::normal_functional(Tensor self, float mean=0., float std=1., *, Generator? "
     "generator=None) -> Tensor",
     tg_infer_like_first, onnx_normal, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "z -> z * std + mean"},
    {"aten::log_normal(Tensor self, float mean=1., float std=2., *, Generator? generator=None) -> "
     "Tensor",
     tg_infer_like_first, onnx_normal, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "z -> Exp(z * std + mean)"},

    {"aten::randint(SymInt high, SymInt[] size, *, ScalarType? dtype=4, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_integers, TG_OP_RANDOM, .formula = "u -> i64(u * high)"},
    {"aten::randint.generator(SymInt high, SymInt[] size, *, Generator? generator, ScalarType? "
     "dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_integers, TG_OP_RANDOM, .formula = "u -> i64(u * high)"},
    {"aten::randint.low(SymInt low, SymInt high, SymInt[] size, *, ScalarType? dtype=4, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_sized, onnx_integers, TG_OP_RANDOM, .formula = "u -> i64(u * (high - low)) + low"},
    {"aten::randint.low_generator(SymInt low, SymInt high, SymInt[] size, *, Generator? generator, "
     "ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> "
     "Tensor",
     infer_sized, onnx_integers, TG_OP_RANDOM, .formula = "u -> i64(u * (high - low)) + low"},
    {"aten::randint_like(Tensor self, SymInt high, *, ScalarType? dtype=None, Layout? layout=None, "
     "Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * high)"},
    {"aten::randint_like.generator(Tensor self, SymInt high, *, Generator? generator, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? "
     "memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * high)"},
    {"aten::randint_like.Tensor(Tensor self, Tensor high, *, ScalarType? dtype=None, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) "
     "-> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * high)"},
    {"aten::randint_like.Tensor_generator(Tensor self, Tensor high, *, Generator? generator, "
     "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, "
     "MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * high)"},
    {"aten::randint_like.low_dtype(Tensor self, SymInt low, SymInt high, *, ScalarType? "
     "dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? "
     "memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * (high - low)) + low"},
    {"aten::randint_like.low_generator_dtype(Tensor self, SymInt low, SymInt high, *, Generator? "
     "generator, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
     "pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * (high - low)) + low"},
    {"aten::random.to(Tensor self, int to, *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * to)"},
    {"aten::random.from(Tensor self, int from, int? to, *, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_integers, TG_OP_RANDOM | TG_OP_SHAPE_ONLY,
     .formula = "u -> i64(u * (to - from)) + from"},
    {"aten::randperm(SymInt n, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, "
     "bool? pin_memory=None) -> Tensor",
     infer_randperm, onnx_randperm, TG_OP_RANDOM},
    {"aten::randperm.generator(SymInt n, *, Generator? generator, ScalarType? dtype=4, Layout? "
     "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
     infer_randperm, onnx_randperm, TG_OP_RANDOM},
    {"aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, Generator? "
     "generator=None) -> Tensor",
     infer_multinomial, onnx_multinomial, TG_OP_RANDOM},
    {"aten::poisson(Tensor self, Generator? generator=None) -> Tensor", tg_infer_like_first, NULL,
     TG_OP_RANDOM},

    {"aten::dropout(Tensor input, float p, bool train) -> Tensor", infer_dropout, onnx_dropout,
     TG_OP_RANDOM, .formula = "u -> drop(input, u >= p)", .traits = TG_TRAIT_PASSES_THROUGH},
    {"aten::native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
     tg_infer_pair_like_first, onnx_dropout, TG_OP_RANDOM,
     .formula = "u -> drop(input, u >= p), u >= p", .traits = TG_TRAIT_PASSES_THROUGH},
    {"aten::alpha_dropout(Tensor input, float p, bool train) -> Tensor", infer_dropout,
     onnx_dropout, TG_OP_RANDOM, .formula = "u -> alpha_drop(input, u >= p)",
     .traits = TG_TRAIT_PASSES_THROUGH},
    {"aten::feature_dropout(Tensor input, float p, bool train) -> Tensor", infer_dropout,
     onnx_dropout, TG_OP_RANDOM, .formula = "u -> drop(input, u >= p)", .variant = BY_CHANNEL,
     .traits = TG_TRAIT_PASSES_THROUGH},
    {"aten::feature_alpha_dropout(Tensor input, float p, bool train) -> Tensor", infer_dropout,
     onnx_dropout, TG_OP_RANDOM, .formula = "u -> alpha_drop(input, u >= p)", .variant = BY_CHANNEL,
     .traits = TG_TRAIT_PASSES_THROUGH},
    {"aten::rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.33333333333333331, bool "
     "training=False, Generator? generator=None) -> Tensor",
     tg_infer_like_first, onnx_rrelu, TG_OP_RANDOM,
     .formula = "u -> leaky_relu(self, u * (upper - lower) + lower)"},
};

TG_FAMILY(random, "Random numbers and dropout", rows);
