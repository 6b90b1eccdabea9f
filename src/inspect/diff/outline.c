#include "inspect/diff/outline.h"

#include "onnx/operators.h"
#include "reading/literals.h"

enum { LARGEST_COMPARED_CONSTANT = 1024 /* bytes */ };

bool tg_is_small_constant(const tg_value *value)
{
    return value->origin == TG_ORIGIN_CONSTANT && value->data &&
           value->data_size <= LARGEST_COMPARED_CONSTANT;
}

/* Edges. */

static void add_region(tg_outline *self, const tg_region *region, uint64_t place, bool is_nested);

static tg_item *new_item(tg_outline *self, tg_graph_part part, uint64_t place, const char *op)
{
    tg_item *item = TG_NEW(self->arena, tg_item);
    *item = (tg_item){.part = part, .place = place, .op = tg_hash_text(place, op)};
    return item;
}

static void append(tg_outline *self, tg_item *item)
{
    item->index = self->items.count;
    TG_PUSH(self->arena, &self->items, item);
}

static void add_operands(tg_outline *self, tg_item *item, const tg_arg *arg)
{
    if (arg->kind == TG_ARG_VALUE && self->sources[arg->value->id].from) {
        TG_PUSH(self->arena, &item->operands, self->sources[arg->value->id]);
        self->sources[arg->value->id].from->is_used = true;
    }
    const tg_arg *source = tg_arg_source(arg);
    if (source->kind == TG_ARG_VALUE && tg_value_is_weight(source->value) &&
        !tg_is_small_constant(source->value))
        TG_PUSH(self->arena, &item->weights, arg->value);
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        add_operands(self, item, &arg->items[i]);
    if (arg->kind != TG_ARG_REGION)
        return;
    add_region(self, arg->region, tg_hash_text(item->op, arg->name), true);
    for (size_t i = 0; i < arg->region->outputs.count; i++)
        add_operands(self, item, &arg->region->outputs.items[i].arg);
}

static void add_node(tg_outline *self, const tg_node *node, uint64_t place)
{
    tg_item *item = new_item(self, (tg_graph_part){.node = node}, place, node->op->name);
    item->module = node->site.scope ? tg_hash_text(1, node->site.scope->path) : 0;
    for (size_t i = 0; i < node->arg_count; i++)
        add_operands(self, item, &node->args[i]);
    for (size_t i = 0; i < node->result_count; i++)
        self->sources[node->results[i]->id] = (tg_edge){item, i};
    append(self, item);
}

static void add_region(tg_outline *self, const tg_region *region, uint64_t place, bool is_nested)
{
    for (size_t i = 0; i < region->inputs.count; i++) {
        const tg_value *input = region->inputs.items[i];
        tg_item *item = new_item(self, (tg_graph_part){.input = input}, place, "input");
        item->is_region_input = is_nested;
        item->op = is_nested ? tg_hash_mix(item->op, i) : item->op;
        self->sources[input->id] = (tg_edge){item, 0};
        append(self, item);
    }
    for (size_t i = 0; i < region->nodes.count; i++) {
        if (!tg_node_is_literal(region->nodes.items[i]))
            add_node(self, region->nodes.items[i], place);
    }
}

tg_outline tg_outline_of(const tg_graph *graph, tg_arena *arena)
{
    tg_outline self = {.graph = graph,
                       .arena = arena,
                       .sources = TG_ARRAY(arena, tg_edge, graph->value_count),
                       .bindings = tg_graph_bindings(graph, arena)};
    add_region(&self, &graph->body, 0, false);
    for (size_t i = 0; i < graph->body.outputs.count; i++) {
        const tg_output *output = &graph->body.outputs.items[i];
        tg_item *item = new_item(&self, (tg_graph_part){.output = output}, 0, "output");
        add_operands(&self, item, &output->arg);
        append(&self, item);
    }
    return self;
}

/* Labels. */

static uint64_t hash_symbol(const tg_outline *self, tg_sym symbol)
{
    const tg_binding *binding = tg_map_get(&self->bindings, symbol);
    tg_edge source = binding ? self->sources[binding->value->id] : (tg_edge){0};
    if (!source.from)
        return 1;
    return tg_hash_mix(tg_hash_mix(source.from->pair, source.slot), (uint64_t)binding->axis);
}

/* The recursion is as deep as the expression, which ir/sym.h bounds. */
static uint64_t hash_number(tg_outline *self, tg_sym number)
{
    uint64_t hash = tg_hash_mix(number->op, number->kind);
    if (tg_sym_is_constant(number))
        return tg_hash_mix(hash, (uint64_t)number->hint.i); /* or a float's bits */
    if (number->op == TG_SYM_SYMBOL)
        return tg_hash_mix(hash, hash_symbol(self, number));
    const tg_map_entry *known = tg_map_find(&self->number_hashes, number, 0);
    if (known)
        return known->number;
    /* Such operands are in the order in which their context happened to make them. */
    bool commutes = number->op <= TG_SYM_OR || number->op == TG_SYM_EQ || number->op == TG_SYM_NE;
    for (size_t i = 0; i < number->count; i++)
        hash += tg_hash_mix(hash_number(self, number->operands[i]), commutes ? 0 : i + 1);
    tg_map_insert(self->arena, &self->number_hashes, number, 0)->number = (size_t)hash;
    return (size_t)hash;
}

static uint64_t hash_type(tg_outline *self, const tg_type *type)
{
    uint64_t hash = tg_hash_mix(tg_hash_mix(type->kind, type->dtype), (uint64_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        hash = tg_hash_mix(hash, type->sizes[axis] ? hash_number(self, type->sizes[axis]) : 0);
    return tg_hash_text(hash, type->text);
}

static uint64_t hash_value(tg_outline *self, const tg_value *value)
{
    if (!tg_value_is_weight(value))
        return 0;
    uint64_t hash = hash_type(self, &value->type);
    return tg_is_small_constant(value) ? tg_hash_bytes(hash, value->data, value->data_size) : hash;
}

static uint64_t hash_arg(tg_outline *self, const tg_arg *arg)
{
    arg = tg_arg_source(arg);
    uint64_t hash = tg_hash_mix(1, arg->kind);
    switch (arg->kind) {
    case TG_ARG_VALUE:
        return tg_hash_mix(hash, hash_value(self, arg->value));
    case TG_ARG_NUMBER:
        return tg_hash_mix(hash, hash_number(self, arg->number));
    case TG_ARG_LIST:
        for (size_t i = 0; i < arg->count; i++)
            hash = tg_hash_mix(hash, hash_arg(self, &arg->items[i]));
        return hash;
    case TG_ARG_REGION:
        for (size_t i = 0; i < arg->region->outputs.count; i++)
            hash = tg_hash_mix(hash, hash_arg(self, &arg->region->outputs.items[i].arg));
        return tg_hash_mix(hash, arg->region->inputs.count);
    default:
        return tg_arg_hash_plain(hash, arg);
    }
}

/* A sum, because attributes have no order, and an input that is left out may as well be missing. */
static uint64_t hash_node(tg_outline *self, const tg_node *node)
{
    uint64_t hash = node->result_count;
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        size_t position = tg_onnx_commutes(node->op) ? 0 : i;
        if (arg->kind != TG_ARG_NONE && !tg_onnx_is_default(node->op, arg))
            hash +=
                tg_hash_mix(arg->name ? tg_hash_text(0, arg->name) : position, hash_arg(self, arg));
    }
    return hash;
}

static uint64_t hash_part(tg_outline *self, const tg_item *item)
{
    tg_graph_part part = item->part;
    if (part.node)
        return hash_node(self, part.node);
    if (part.output)
        return tg_hash_mix(hash_arg(self, &part.output->arg), part.output->role);
    return item->is_region_input ? 0 : hash_type(self, &part.input->type);
}

void tg_outline_label(tg_outline *self)
{
    self->number_hashes = (tg_map){0};
    for (size_t i = 0; i < self->items.count; i++) {
        tg_item *item = self->items.items[i];
        item->label = tg_hash_mix(item->op, hash_part(self, item));
        item->history = item->part.input && item->pair ? item->pair : item->label;
        for (size_t k = 0; k < item->operands.count; k++) {
            tg_edge edge = item->operands.items[k];
            item->history = tg_hash_mix(tg_hash_mix(item->history, edge.from->history), edge.slot);
        }
    }
}
