#include "ops/rule.h"

#include <inttypes.h>

tg_rule tg_infer(tg_graph *graph, const tg_node *node, tg_arena *arena)
{
    tg_rule rule = {graph->ctx, arena, graph, node, node->op->row};
    if (rule.row && rule.row->infer)
        rule.row->infer(&rule);
    return rule;
}

tg_shape *tg_rule_result(tg_rule *rule, int rank)
{
    if (rank < 0 || rank > TG_MAX_RANK)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "the result would have rank %d, and 0 to %d are allowed", rank, TG_MAX_RANK);
    tg_shape shape = {rank, TG_ARRAY(rule->arena, tg_sym, rank)};
    TG_PUSH(rule->arena, &rule->results, shape);
    return &rule->results.items[rule->results.count - 1];
}

tg_shape *tg_rule_result_sized(tg_rule *rule, const tg_sym *sizes, size_t rank)
{
    tg_shape *shape = tg_rule_result(rule, rank > INT32_MAX ? INT32_MAX : (int)rank);
    for (size_t axis = 0; axis < rank; axis++)
        shape->sizes[axis] = sizes[axis];
    return shape;
}

void tg_rule_opaque_results(tg_rule *rule, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_rule_result(rule, 1)->is_opaque = true;
}

tg_shape *tg_rule_result_like(tg_rule *rule, const tg_type *type)
{
    return tg_rule_result_sized(rule, type->sizes, (size_t)type->rank);
}

/* A node that is already in a graph may be on a side that the example does not take. Hints from
 * outside that side are not those with which it was recorded. */
static bool prefers_facts(const tg_rule *rule, tg_sym sym)
{
    return !tg_sym_is_constant(sym) && (!sym->has_hint || rule->node->result_count > 0);
}

bool tg_rule_decide(tg_rule *rule, tg_sym condition)
{
    if (prefers_facts(rule, condition)) {
        bool holds = tg_facts_imply(rule->graph->facts, condition);
        if (holds != tg_facts_imply(rule->graph->facts, tg_sym_not(rule->ctx, condition)))
            return holds;
    }
    return tg_graph_pin(rule->graph, condition, rule->node->site).i != 0;
}

int64_t tg_rule_pin(tg_rule *rule, tg_sym sym)
{
    if (sym->kind == TG_NUMBER_FLOAT)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "%s is a float, but must be an integer",
                   tg_sym_text(rule->arena, sym));
    if (prefers_facts(rule, sym) && tg_facts_leave_one_value(rule->graph->facts, sym))
        return tg_facts_range(rule->graph->facts, sym).low;
    return tg_graph_pin(rule->graph, sym, rule->node->site).i;
}

static _Noreturn void must_be(const tg_rule *rule, const tg_arg *arg, const char *what)
{
    if (!arg->name)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "an item of a list must be %s", what);
    tg_fail_at(rule->ctx, rule->node, TG_INVALID, "`%s` must be %s", arg->name, what);
}

bool tg_rule_has(const tg_rule *rule, const char *name)
{
    const tg_arg *arg = tg_node_arg(rule->node, name);
    return arg && arg->kind != TG_ARG_NONE;
}

const tg_arg *tg_rule_arg(const tg_rule *rule, const char *name)
{
    const tg_arg *arg = tg_node_arg(rule->node, name);
    if (!arg)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "there is no argument `%s`", name);
    return arg;
}

static const tg_arg *arg_of_kind(const tg_rule *rule, const char *name, tg_arg_kind kind,
                                 const char *what)
{
    const tg_arg *arg = tg_rule_arg(rule, name);
    if (arg->kind != kind)
        must_be(rule, arg, what);
    return arg;
}

static const tg_type *type_of_number(const tg_arg *arg)
{
    static const tg_type types[] = {[TG_NUMBER_BOOL] = {TG_TYPE_TENSOR, TG_BOOL},
                                    [TG_NUMBER_INT] = {TG_TYPE_TENSOR, TG_I64},
                                    [TG_NUMBER_FLOAT] = {TG_TYPE_TENSOR, TG_F64}};
    static const tg_type complex_type = {TG_TYPE_TENSOR, TG_C128};
    return arg->kind == TG_ARG_COMPLEX ? &complex_type : &types[arg->number->kind];
}

static bool is_number(const tg_arg *arg)
{
    return arg->kind == TG_ARG_NUMBER || arg->kind == TG_ARG_COMPLEX;
}

const tg_type *tg_rule_type_of(const tg_rule *rule, const tg_arg *arg)
{
    if (is_number(arg))
        return type_of_number(arg);
    if (arg->kind != TG_ARG_VALUE || arg->value->type.kind != TG_TYPE_TENSOR)
        must_be(rule, arg, "a tensor");
    const tg_type *type = &arg->value->type;
    bool is_known = type->rank >= 0 && type->rank <= TG_MAX_RANK;
    for (int axis = 0; is_known && axis < type->rank; axis++)
        is_known = type->sizes[axis] != NULL;
    if (!is_known)
        must_be(rule, arg, "a tensor of known sizes");
    return type;
}

const tg_type *tg_rule_type(const tg_rule *rule, const char *name)
{
    return tg_rule_type_of(rule, tg_rule_arg(rule, name));
}

tg_sym tg_rule_sym(const tg_rule *rule, const char *name)
{
    return arg_of_kind(rule, name, TG_ARG_NUMBER, "a real number")->number;
}

const char *tg_rule_string(const tg_rule *rule, const char *name)
{
    return tg_rule_has(rule, name) ? arg_of_kind(rule, name, TG_ARG_STRING, "a string")->string
                                   : NULL;
}

tg_dtype tg_rule_dtype(const tg_rule *rule, const char *name)
{
    return tg_rule_has(rule, name) ? arg_of_kind(rule, name, TG_ARG_DTYPE, "an element type")->dtype
                                   : TG_DTYPE_UNKNOWN;
}

const tg_arg *tg_rule_list(const tg_rule *rule, const char *name)
{
    return arg_of_kind(rule, name, TG_ARG_LIST, "a list");
}

int64_t tg_rule_int(tg_rule *rule, const char *name)
{
    return tg_rule_pin(rule, tg_rule_sym(rule, name));
}

double tg_rule_double(tg_rule *rule, const char *name)
{
    tg_sym sym = tg_rule_sym(rule, name);
    if (sym->kind != TG_NUMBER_FLOAT)
        return (double)tg_rule_pin(rule, sym);
    return tg_graph_pin(rule->graph, sym, rule->node->site).f;
}

bool tg_rule_flag(tg_rule *rule, const char *name)
{
    return tg_rule_has(rule, name) && tg_rule_int(rule, name) != 0;
}

tg_syms tg_rule_syms(const tg_rule *rule, const char *name)
{
    const tg_arg *arg = tg_rule_has(rule, name) ? tg_rule_arg(rule, name) : NULL;
    const tg_arg *items = arg && arg->kind == TG_ARG_LIST ? arg->items : arg;
    size_t count = !arg ? 0 : arg->kind == TG_ARG_LIST ? arg->count : 1;
    tg_syms syms = {TG_ARRAY(rule->arena, tg_sym, count), count};
    for (size_t i = 0; i < count; i++) {
        if (items[i].kind != TG_ARG_NUMBER)
            must_be(rule, arg, "a list of numbers");
        syms.items[i] = items[i].number;
    }
    return syms;
}

tg_ints tg_rule_ints(tg_rule *rule, const char *name)
{
    tg_syms syms = tg_rule_syms(rule, name);
    tg_ints ints = {TG_ARRAY(rule->arena, int64_t, syms.count), syms.count};
    for (size_t i = 0; i < syms.count; i++)
        ints.items[i] = tg_rule_pin(rule, syms.items[i]);
    return ints;
}

int tg_rule_wrap(const tg_rule *rule, int64_t dim, int rank)
{
    int span = rank > 0 ? rank : 1;
    if (dim < -span || dim >= span)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "dim is %" PRId64 ", but rank %d allows %d to %d", dim, rank, -span, span - 1);
    return (int)(dim < 0 ? dim + span : dim);
}

int tg_rule_axis(tg_rule *rule, const char *name, int rank)
{
    return tg_rule_wrap(rule, tg_rule_int(rule, name), rank);
}

static tg_sym broadcast_sizes(const tg_rule *rule, tg_sym a, tg_sym b)
{
    if (a == b)
        return a;
    if (tg_sym_is_constant(a) && tg_sym_is_constant(b) && !tg_sym_is(a, 1) && !tg_sym_is(b, 1))
        tg_fail_at(rule->ctx, rule->node, TG_INVALID,
                   "the sizes %" PRId64 " and %" PRId64 " do not broadcast", a->hint.i, b->hint.i);
    return tg_sym_broadcast(rule->ctx, a, b);
}

void tg_rule_broadcast(const tg_rule *rule, tg_shape *shape, const tg_type *type)
{
    int rank = shape->rank > type->rank ? shape->rank : type->rank;
    tg_sym *sizes = TG_ARRAY(rule->arena, tg_sym, rank);
    for (int back = 1; back <= rank; back++) {
        tg_sym own = back <= shape->rank ? shape->sizes[shape->rank - back] : NULL;
        tg_sym other = back <= type->rank ? type->sizes[type->rank - back] : NULL;
        sizes[rank - back] = own && other ? broadcast_sizes(rule, own, other) : own ? own : other;
    }
    shape->rank = rank;
    shape->sizes = sizes;
}

/* `weak` counts only where it is of a higher category than `strong`. */
static tg_dtype combine_tiers(tg_dtype strong, tg_dtype weak)
{
    if (tg_dtype_about(weak)->category <= tg_dtype_about(strong)->category)
        return strong;
    return tg_dtype_is_complex(weak) && tg_dtype_is_float(strong) ? tg_dtype_complex(strong) : weak;
}

tg_dtype tg_result_type(const tg_arg *const *args, size_t count)
{
    enum { WITH_AXES, WITHOUT_AXES, NUMBERS };
    tg_dtype tiers[] = {TG_DTYPE_UNKNOWN, TG_DTYPE_UNKNOWN, TG_DTYPE_UNKNOWN};
    for (size_t i = 0; i < count; i++) {
        const tg_arg *arg = args[i];
        if (arg && arg->kind == TG_ARG_VALUE) {
            int tier = arg->value->type.rank == 0 ? WITHOUT_AXES : WITH_AXES;
            tiers[tier] = tg_dtype_promote(tiers[tier], arg->value->type.dtype);
        } else if (arg && is_number(arg)) {
            tg_dtype dtype = type_of_number(arg)->dtype;
            dtype = dtype == TG_F64 ? TG_F32 : dtype == TG_C128 ? TG_C64 : dtype;
            tiers[NUMBERS] = tg_dtype_promote(tiers[NUMBERS], dtype);
        }
    }
    return combine_tiers(tiers[WITH_AXES], combine_tiers(tiers[WITHOUT_AXES], tiers[NUMBERS]));
}

void tg_infer_like_first(tg_rule *rule)
{
    if (rule->node->arg_count > 0)
        tg_rule_result_like(rule, tg_rule_type_of(rule, &rule->node->args[0]));
}

void tg_infer_pair_like_first(tg_rule *rule)
{
    tg_infer_like_first(rule);
    tg_infer_like_first(rule);
}

void tg_infer_broadcast(tg_rule *rule)
{
    tg_shape *shape = tg_rule_result(rule, 0);
    for (size_t i = 0; i < rule->node->arg_count; i++)
        if (rule->node->args[i].kind == TG_ARG_VALUE)
            tg_rule_broadcast(rule, shape, tg_rule_type_of(rule, &rule->node->args[i]));
}

void tg_infer_scalar(tg_rule *rule)
{
    tg_rule_result(rule, 0);
}
