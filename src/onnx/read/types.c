/* Fills in the types that a file leaves out. What it declares is never changed. */
#include "onnx/infer.h"
#include "onnx/read/reader.h"

/* Rules copy lists freely, so their memory is given back after each batch of nodes. */
enum { BATCH_SIZE = 32, MOST_ARGUMENTS = 4096 };

static bool is_complete(const tg_type *type)
{
    for (int axis = 0; axis < type->rank; axis++) {
        if (!type->sizes[axis])
            return false;
    }
    return type->rank != TG_RANK_UNKNOWN && type->dtype != TG_DTYPE_UNKNOWN;
}

static void infer_type(tg_graph *graph, const tg_inference *self)
{
    tg_value *result = self->node->results[0];
    tg_type type = result->type;
    if (type.dtype == TG_DTYPE_UNKNOWN)
        type.dtype = tg_infer_onnx_dtype(self);
    tg_sizes shape = tg_infer_onnx_shape(self);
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

typedef struct walk {
    tg_loader *loader;
    tg_sizes *elements; /* by value id */
    tg_node_list nodes;
    size_t next;
    tg_arena *arena; /* of this batch */
} walk;

static void infer_node(walk *self, const tg_node *node)
{
    const tg_onnx_operator *op = tg_onnx_operator_of(node->op);
    const tg_type *type = node->result_count > 0 ? &node->results[0]->type : NULL;
    if (!op || !(op->inferred & TG_INFER_WHEN_READ) || !type || type->kind != TG_TYPE_TENSOR ||
        node->arg_count > MOST_ARGUMENTS)
        return;
    tg_inference inference = {self->loader->ctx, self->arena, node, op, self->elements};
    if (!is_complete(type))
        infer_type(self->loader->graph, &inference);
    if (!op->elements || (type->rank != 0 && type->rank != 1) ||
        (type->dtype != TG_I64 && type->dtype != TG_BOOL))
        return;
    tg_sizes elements = tg_infer_onnx_elements(&inference);
    elements.items = TG_COPY(self->loader->arena, tg_sym, elements.items, elements.count);
    self->elements[node->results[0]->id] = elements;
}

static void infer_batch(tg_context *ctx, void *state)
{
    walk *self = state;
    self->arena = tg_scratch(ctx);
    for (int i = 0; i < BATCH_SIZE && self->next < self->nodes.count; i++)
        infer_node(self, self->nodes.items[self->next++]);
}

void tg_onnx_infer_types(tg_loader *loader)
{
    tg_graph *graph = loader->graph;
    walk self = {loader, TG_ARRAY(loader->arena, tg_sizes, graph->value_count),
                 tg_region_flatten(&graph->body, loader->arena)};
    while (self.next < self.nodes.count) {
        if (tg_try(loader->ctx, infer_batch, &self) != TG_OK)
            tg_fail_again(loader->ctx);
    }
}
