/* Reads the graph backward, for the fusions. */
#include <string.h>

#include "export/fuse/pass.h"
#include "ir/element.h"

bool tg_is_op(const tg_node *node, const char *name)
{
    if (!node || !node->op->row)
        return false;
    const char *schema = node->op->row->schema;
    if (!strchr(name, ':')) {
        if (!tg_starts_with(schema, "aten::"))
            return false;
        schema += strlen("aten::");
    }
    size_t length = strlen(name);
    return strncmp(schema, name, length) == 0 && (schema[length] == '.' || schema[length] == '(');
}

bool tg_same_size(const tg_fuser *fuser, tg_sym a, tg_sym b)
{
    return a && b && (a == b || tg_facts_imply(fuser->facts, tg_sym_eq(fuser->ctx, a, b)));
}

bool tg_same_type(const tg_type *a, const tg_type *b)
{
    return a->dtype == b->dtype && tg_type_same_sizes(a, b);
}

tg_sym tg_size_from_end(const tg_value *value, int axis)
{
    return value->type.rank + axis >= 0 ? value->type.sizes[value->type.rank + axis] : NULL;
}

/* Views. */

typedef struct view_query {
    tg_fuser *fuser;
    const tg_node *node;
} view_query;

/* A rule that leaves a guard, or gives other sizes than the graph has, proves nothing. */
static void infer_views(tg_context *ctx, void *state)
{
    const view_query *query = state;
    const tg_node *node = query->node;
    tg_graph guards = {.ctx = ctx, .arena = tg_scratch(ctx), .name = ""};
    guards.current = &guards.body;
    guards.facts = tg_facts_new(guards.arena);
    tg_rule rule = tg_infer(&guards, node, query->fuser->arena);
    if (guards.body.nodes.count > 0 || rule.results.count != node->result_count)
        return;
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_shape *shape = &rule.results.items[i];
        const tg_type *type = &node->results[i]->type;
        tg_type inferred = tg_tensor_type(type->dtype, shape->rank, shape->sizes);
        if (tg_type_same_sizes(type, &inferred))
            tg_note_of(query->fuser, node->results[i])->view = shape->view;
    }
}

static bool may_be_view(const tg_node *node)
{
    const tg_op *op = node->op;
    return op->row && op->row->recast == TG_RECAST_NONE && op->return_count == 1 &&
           op->returns[0].is_aliased && tg_arg_as_value(&node->args[0]);
}

tg_view tg_view_behind(tg_fuser *fuser, const tg_value *value)
{
    if (!value || !value->node || !may_be_view(value->node) ||
        value->node->args[0].value->type.dtype != value->type.dtype)
        return (tg_view){TG_VIEW_NONE};
    if (!tg_note_of(fuser, value)->has_view) {
        for (size_t i = 0; i < value->node->result_count; i++)
            tg_note_of(fuser, value->node->results[i])->has_view = true;
        tg_status status = tg_try(fuser->ctx, infer_views, &(view_query){fuser, value->node});
        if (status == TG_NO_MEMORY)
            tg_fail_again(fuser->ctx);
    }
    return tg_note_of(fuser, value)->view;
}

tg_value *tg_viewed(tg_fuser *fuser, const tg_value *value, tg_view_kind kind)
{
    return tg_view_behind(fuser, value).kind == kind ? tg_operand_at(fuser, value->node, 0) : NULL;
}

/* Nodes that change nothing. */

static bool converts(const tg_node *node)
{
    return node && node->op->traits & TG_TRAIT_CONVERTS;
}

/* cat skips a vector with no elements, whatever the rank of the others. */
static tg_value *only_part(const tg_node *cat)
{
    tg_value *only = NULL;
    for (size_t i = 0; i < cat->args[0].count; i++) {
        tg_value *part = tg_arg_as_value(&cat->args[0].items[i]);
        if (part && part->type.rank == 1 && tg_sym_is(part->type.sizes[0], 0))
            continue;
        if (only || !part)
            return NULL;
        only = part;
    }
    return only;
}

static tg_value *passed_through(tg_fuser *fuser, const tg_value *value)
{
    const tg_node *node = value->node;
    if (!node || !node->arg_count)
        return NULL;
    tg_value *operand = tg_is_op(node, "cat") ? only_part(node) : tg_arg_as_value(&node->args[0]);
    if (!operand || !tg_same_type(&operand->type, &value->type))
        return NULL;
    if (tg_is_op(node, "cat") || converts(node))
        return operand;
    if (tg_is_op(node, "dropout")) {
        bool is_off = tg_is_constant(fuser, tg_node_arg(node, "train"), false) ||
                      tg_is_constant(fuser, tg_node_arg(node, "p"), 0);
        return is_off ? operand : NULL;
    }
    tg_view_kind kind = tg_view_behind(fuser, value).kind;
    bool is_whole = kind == TG_VIEW_ALIAS || kind == TG_VIEW_RESHAPE || kind == TG_VIEW_EXPAND ||
                    kind == TG_VIEW_SLICE;
    return is_whole ? operand : NULL;
}

/* Patterns are short, and a bound keeps the pass linear in a long chain of copies. */
enum { LONGEST_CHAIN = 16 };

tg_value *tg_origin_of(tg_fuser *fuser, tg_value *value)
{
    for (int i = 0; value && i < LONGEST_CHAIN; i++) {
        tg_value *earlier = passed_through(fuser, value);
        if (!earlier)
            break;
        value = earlier;
    }
    return value;
}

tg_value *tg_operand_at(tg_fuser *fuser, const tg_node *node, size_t index)
{
    return node && index < node->arg_count
               ? tg_origin_of(fuser, tg_arg_as_value(&node->args[index]))
               : NULL;
}

tg_value *tg_operand_named(tg_fuser *fuser, const tg_node *node, const char *name)
{
    return node ? tg_origin_of(fuser, tg_arg_as_value(tg_node_arg(node, name))) : NULL;
}

const tg_node *tg_made_by(const tg_value *value, const char *name)
{
    if (!value || !tg_is_op(value->node, name))
        return NULL;
    const tg_arg *alpha = tg_node_arg(value->node, "alpha");
    if (alpha && (alpha->kind != TG_ARG_NUMBER || !tg_sym_is(alpha->number, 1)))
        return NULL;
    return tg_node_arg(value->node, "rounding_mode") ? NULL : value->node;
}

tg_value *tg_cast_from(tg_fuser *fuser, const tg_value *value)
{
    return value && converts(value->node) ? tg_operand_at(fuser, value->node, 0) : NULL;
}

bool tg_joins_two(tg_fuser *fuser, const tg_value *value, const char *name, int axis,
                  tg_value *parts[2])
{
    const tg_node *node = tg_made_by(value, name);
    if (!node || node->args[0].kind != TG_ARG_LIST || node->args[0].count != 2 ||
        !tg_is_along(fuser, node, axis))
        return false;
    int rank = value->type.rank - (node->op->traits & TG_TRAIT_ADDS_AXIS ? 1 : 0);
    for (size_t i = 0; i < 2; i++) {
        parts[i] = tg_origin_of(fuser, tg_arg_as_value(&node->args[0].items[i]));
        if (!parts[i] || parts[i]->type.rank != rank || parts[i]->type.dtype != value->type.dtype)
            return false;
    }
    return true;
}

/* Numbers. */

/* A literal is a constant of the graph; a parameter or a buffer may be given another value. */
static bool constant_tensor(tg_fuser *fuser, const tg_value *value, double *number)
{
    tg_dtype dtype = value->type.dtype;
    if (value->type.rank != 0 || !tg_dtype_is_float(dtype) || !tg_element_is_plain(dtype))
        return false;
    if (value->origin == TG_ORIGIN_CONSTANT && value->data && !value->name) {
        *number = tg_element_read(dtype, value->data, 0).f;
        return true;
    }
    bool is_full = tg_made_by(value, "full") != NULL;
    if ((!is_full && !tg_made_by(value, "scalar_tensor")) ||
        !tg_constant_in(fuser, tg_node_arg(value->node, is_full ? "fill_value" : "s"), number))
        return false;
    double element; /* room for one, which rounds the number as the tensor has it */
    tg_element_write(dtype, &element, 0, (tg_number){TG_NUMBER_FLOAT, .f = *number});
    *number = tg_element_read(dtype, &element, 0).f;
    return true;
}

bool tg_constant_in(tg_fuser *fuser, const tg_arg *arg, double *number)
{
    if (tg_arg_as_value(arg))
        return arg->value->type.rank == 0 &&
               constant_tensor(fuser, tg_origin_of(fuser, arg->value), number);
    if (!arg || arg->kind != TG_ARG_NUMBER || !tg_sym_is_constant(arg->number))
        return false;
    *number = tg_number_as_double(arg->number->hint);
    return true;
}

bool tg_is_constant(tg_fuser *fuser, const tg_arg *arg, double wanted)
{
    double number;
    return tg_constant_in(fuser, arg, &number) && number == wanted;
}

bool tg_is_along(tg_fuser *fuser, const tg_node *node, int axis)
{
    const tg_arg *dim = tg_node_arg(node, "dim");
    return tg_is_constant(fuser, dim, axis) ||
           tg_is_constant(fuser, dim, node->results[0]->type.rank + axis);
}

/* Equal values. */

static bool same_within(tg_fuser *fuser, tg_value *a, tg_value *b, int depth);

static bool same_arg(tg_fuser *fuser, const tg_arg *a, const tg_arg *b, int depth)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case TG_ARG_VALUE:
        return same_within(fuser, a->value, b->value, depth);
    case TG_ARG_NUMBER:
        return a->number == b->number;
    case TG_ARG_LIST:
        for (size_t i = 0; i < a->count && a->count == b->count; i++)
            if (!same_arg(fuser, &a->items[i], &b->items[i], depth))
                return false;
        return a->count == b->count;
    default:
        return tg_arg_same_plain(a, b);
    }
}

static bool same_within(tg_fuser *fuser, tg_value *a, tg_value *b, int depth)
{
    a = tg_origin_of(fuser, a);
    b = tg_origin_of(fuser, b);
    if (a == b)
        return true;
    const tg_node *one = a->node, *other = b->node;
    if (!depth || !one || !other || one->op != other->op || !one->op->row ||
        one->op->flags & (TG_OP_RANDOM | TG_OP_EFFECT | TG_OP_UNINITIALIZED) ||
        one->result_count != 1 || other->result_count != 1 || !tg_same_type(&a->type, &b->type))
        return false;
    for (size_t i = 0; i < one->arg_count; i++)
        if (!same_arg(fuser, &one->args[i], &other->args[i], depth - 1))
            return false;
    return true;
}

bool tg_same_value(tg_fuser *fuser, tg_value *a, tg_value *b)
{
    enum { DEPTH = 3 };
    return a && b && same_within(fuser, a, b, DEPTH);
}

bool tg_is_step(const tg_fuser *fuser, const tg_value *value)
{
    return value && tg_note_of(fuser, value)->region == fuser->region &&
           tg_note_of(fuser, value)->uses == 1;
}
