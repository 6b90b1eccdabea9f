#include "onnx/infer/infer.h"

#include <string.h>

#include "inspect/diff.h"
#include "ir/element.h"
#include "onnx/read/reader.h"

/* Rules copy lists freely, so their memory is given back after each batch of nodes. */
enum { BATCH_SIZE = 32, MOST_ARGUMENTS = 4096 };

tg_sizes tg_sizes_new(const tg_inference *self, int64_t count)
{
    if (count < 0 || count > TG_MAX_RANK)
        return TG_UNKNOWN_SIZES;
    return (tg_sizes){true, (int)count, TG_ARRAY(self->arena, tg_sym, (size_t)count)};
}

static tg_sizes copy_of(const tg_inference *self, const tg_sym *items, int count)
{
    tg_sizes list = tg_sizes_new(self, count);
    for (int i = 0; i < list.count; i++)
        list.items[i] = items[i];
    return list;
}

bool tg_sizes_fixed(tg_sizes list, int index, int64_t *out)
{
    tg_sym item = index >= 0 && index < list.count ? list.items[index] : NULL;
    if (!item || !tg_sym_is_constant(item) || item->kind == TG_NUMBER_FLOAT)
        return false;
    *out = item->hint.i;
    return true;
}

static const tg_arg *operand(const tg_node *node, size_t index)
{
    const tg_arg *arg = index < node->arg_count ? &node->args[index] : NULL;
    return arg && !arg->name && arg->kind == TG_ARG_VALUE ? arg : NULL;
}

static tg_type operand_type(const tg_node *node, size_t index)
{
    const tg_arg *arg = operand(node, index);
    return arg && arg->value->type.kind == TG_TYPE_TENSOR ? arg->value->type : tg_unknown_type();
}

tg_sizes tg_operand_shape(const tg_inference *self, size_t index)
{
    tg_type type = operand_type(self->node, index);
    return copy_of(self, type.sizes, type.rank);
}

static tg_sizes elements_of_value(const tg_inference *self, const tg_value *value)
{
    tg_sizes computed = self->elements[value->id];
    if (computed.is_known)
        return copy_of(self, computed.items, computed.count);
    if (value->type.kind != TG_TYPE_TENSOR || value->type.rank > 1)
        return TG_UNKNOWN_SIZES;
    tg_sizes list = tg_sizes_new(self, tg_type_numel_hint(&value->type));
    for (int i = 0; value->data && tg_element_is_plain(value->type.dtype) && i < list.count; i++)
        list.items[i] =
            tg_sym_constant(self->ctx, tg_element_read(value->type.dtype, value->data, (size_t)i));
    return list;
}

static tg_sizes elements_of(const tg_inference *self, const tg_arg *arg)
{
    arg = arg ? tg_arg_source(arg) : NULL;
    if (arg && arg->kind == TG_ARG_VALUE)
        return elements_of_value(self, arg->value);
    if (arg && arg->kind == TG_ARG_NUMBER)
        return copy_of(self, &arg->number, 1);
    tg_sizes list = tg_sizes_new(self, arg && arg->kind == TG_ARG_LIST ? (int64_t)arg->count : -1);
    for (int i = 0; i < list.count; i++)
        list.items[i] = arg->items[i].kind == TG_ARG_NUMBER ? arg->items[i].number : NULL;
    return list;
}

tg_sizes tg_operand_elements(const tg_inference *self, size_t index)
{
    return elements_of(self, operand(self->node, index));
}

bool tg_setting_list(const tg_inference *self, const char *name, size_t index, tg_sizes *out)
{
    const tg_arg *arg = tg_node_arg(self->node, name);
    arg = arg ? arg : operand(self->node, index);
    *out = elements_of(self, arg);
    return arg != NULL;
}

int64_t tg_setting_int(const tg_inference *self, const char *name, int64_t fallback)
{
    int64_t number;
    return tg_sizes_fixed(elements_of(self, tg_node_arg(self->node, name)), 0, &number) ? number
                                                                                        : fallback;
}

/* By the attribute of a Cast, or of a node that makes a tensor. */
static tg_dtype told_dtype(const tg_inference *self)
{
    const tg_node *node = self->node;
    const tg_arg *value = tg_node_arg(node, "value");
    if (value)
        return value->kind == TG_ARG_VALUE ? value->value->type.dtype : TG_DTYPE_UNKNOWN;
    if (tg_node_arg(node, "value_int") || tg_node_arg(node, "value_ints"))
        return TG_I64;
    if (tg_node_arg(node, "value_float") || tg_node_arg(node, "value_floats") ||
        tg_equal(node->op->base, "ConstantOfShape"))
        return TG_F32;
    return tg_dtype_from_onnx(tg_setting_int(self, "to", 0));
}

static tg_dtype result_dtype(const tg_inference *self, tg_dtype_source source)
{
    switch (source) {
    case TG_AS_BOOL:
        return TG_BOOL;
    case TG_AS_I64:
        return TG_I64;
    case TG_AS_TOLD:
        return told_dtype(self);
    default:
        return operand_type(self->node, source == TG_AS_SECOND).dtype;
    }
}

static bool is_complete(const tg_type *type)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (!type->sizes[axis])
            return false;
    }
    return type->rank != TG_RANK_UNKNOWN && type->dtype != TG_DTYPE_UNKNOWN;
}

static void infer_type(tg_graph *graph, const tg_inference *self, const tg_onnx_rule *rule)
{
    tg_value *result = self->node->results[0];
    tg_type type = result->type;
    if (type.dtype == TG_DTYPE_UNKNOWN)
        type.dtype = result_dtype(self, rule->dtype);
    tg_sizes shape = rule->apply(self);
    shape = type.rank == TG_RANK_UNKNOWN || type.rank == shape.count ? shape : TG_UNKNOWN_SIZES;
    for (int axis = 0; axis < shape.count; axis++) {
        tg_sym size = shape.items[axis];
        if (axis < type.rank && type.sizes[axis])
            shape.items[axis] = type.sizes[axis];
        else if (size && (size->kind != TG_NUMBER_INT || size->range.high < 0))
            shape.items[axis] = NULL;
    }
    tg_value_set_type(graph, result,
                      shape.is_known ? tg_tensor_type(type.dtype, shape.count, shape.items) : type);
}

/* The table's last row if it has none for the operator. */
static const tg_onnx_rule *find_rule(const tg_onnx_rule *rule, const tg_op *op)
{
    size_t wanted = tg_equal(op->space, "onnx") ? strlen(op->base) : 0;
    for (; rule->ops; rule++) {
        for (const char *name = rule->ops, *end; (end = strchr(name, ' ')); name = end + 1) {
            if ((size_t)(end - name) == wanted && memcmp(name, op->base, wanted) == 0)
                return rule;
        }
    }
    return rule;
}

typedef struct walk {
    tg_loader *loader;
    tg_inference inference;
    tg_node_list nodes;
    size_t next;
    tg_map rules; /* by operator and table */
} walk;

static const tg_onnx_rule *rule_for(walk *self, const tg_op *op, const tg_onnx_rule *table)
{
    tg_map_entry *entry = tg_map_insert(self->loader->arena, &self->rules, op, (uintptr_t)table);
    if (!entry->constant)
        entry->constant = find_rule(table, op);
    return entry->constant;
}

static void infer_node(walk *self, const tg_node *node)
{
    const tg_onnx_rule *rule = rule_for(self, node->op, tg_shape_rules);
    const tg_type *type = node->result_count > 0 ? &node->results[0]->type : NULL;
    if (!rule->ops || !type || type->kind != TG_TYPE_TENSOR || node->arg_count > MOST_ARGUMENTS)
        return;
    self->inference.node = node;
    if (!is_complete(type))
        infer_type(self->loader->graph, &self->inference, rule);
    rule = rule_for(self, node->op, tg_element_rules);
    if (!rule->ops || (type->rank != 0 && type->rank != 1) ||
        (type->dtype != TG_I64 && type->dtype != TG_BOOL))
        return;
    tg_sizes elements = rule->apply(&self->inference);
    elements.items = TG_COPY(self->loader->arena, tg_sym, elements.items, elements.count);
    self->inference.elements[node->results[0]->id] = elements;
}

static void infer_batch(tg_context *ctx, void *state)
{
    walk *self = state;
    self->inference.arena = tg_scratch(ctx);
    for (int i = 0; i < BATCH_SIZE && self->next < self->nodes.count; i++)
        infer_node(self, self->nodes.items[self->next++]);
}

void tg_onnx_infer_types(tg_loader *loader)
{
    tg_graph *graph = loader->graph;
    walk self = {loader,
                 {loader->ctx, .elements = TG_ARRAY(loader->arena, tg_sizes, graph->value_count)},
                 tg_region_flatten(&graph->body, loader->arena)};
    while (self.next < self.nodes.count) {
        if (tg_try(loader->ctx, infer_batch, &self) != TG_OK)
            tg_fail_again(loader->ctx);
    }
}
