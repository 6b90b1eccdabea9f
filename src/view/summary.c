#include "view/summary.h"

#include <string.h>

#include "ops/table.h"
#include "view/diagram.h"

enum { LISTED_TYPES = 3, LONGEST_LIST = 40 /* bytes */ };

/* The values that leave a group. */
typedef struct exits {
    const tg_value *first[LISTED_TYPES];
    size_t count;
} exits;

typedef struct counter {
    tg_arena *arena;
    tg_summary summary;
    bool *is_counted; /* by value id: parameters */
    exits *exits;     /* by box id */
    tg_map has_left;  /* by value, and the id of the group */
} counter;

static int64_t capped_sum(int64_t a, int64_t b)
{
    return b <= 0 ? a : a <= INT64_MAX - b ? a + b : INT64_MAX;
}

/* Multiply-adds of ONNX's operators: each element of one tensor meets a number of others. */

/* A file has no example, so the dynamic axes of its inputs count as 1. */
static int64_t size_hint(counter *c, const tg_type *type, int axis)
{
    tg_sym size = axis >= 0 && axis < type->rank ? type->sizes[axis] : NULL;
    if (!size || (!size->has_hint && size->sources != TG_FROM_INPUT))
        return -1;
    c->summary.takes_ones |= !size->has_hint;
    return size->has_hint ? size->hint.i : 1;
}

static int64_t capped_product(int64_t a, int64_t b)
{
    return a < 0 || b < 0 ? -1 : b == 0 || a <= INT64_MAX / b ? a * b : INT64_MAX;
}

static int64_t elements_from(counter *c, const tg_type *type, int first_axis)
{
    int64_t count = type->rank < first_axis ? -1 : 1;
    for (int axis = first_axis; axis < type->rank; axis++)
        count = capped_product(count, size_hint(c, type, axis));
    return count;
}

static bool is_flag_set(const tg_node *node, const char *name)
{
    const tg_arg *flag = tg_node_arg(node, name);
    return flag && flag->kind == TG_ARG_NUMBER && !tg_sym_is(flag->number, 0);
}

/* -1 where sizes are unknown. */
static int64_t onnx_multiply_adds(counter *c, const tg_node *node)
{
    if (node->arg_count < 2 || node->result_count < 1 || node->args[0].kind != TG_ARG_VALUE ||
        node->args[1].kind != TG_ARG_VALUE)
        return 0;
    const tg_type *a = &node->args[0].value->type, *b = &node->args[1].value->type;
    const char *op = node->op->base;
    const tg_type *counted = strcmp(op, "ConvTranspose") == 0 ? a : &node->results[0]->type;
    int64_t each;
    if (strcmp(op, "Conv") == 0 || strcmp(op, "ConvTranspose") == 0)
        each = elements_from(c, b, 1);
    else if (strcmp(op, "Gemm") == 0)
        each = size_hint(c, b, is_flag_set(node, "transB") ? 1 : 0);
    else if (strcmp(op, "MatMul") == 0)
        each = size_hint(c, b, b->rank > 1 ? b->rank - 2 : 0);
    else
        return 0;
    return capped_product(elements_from(c, counted, 0), each);
}

static int64_t multiply_adds(counter *c, const tg_node *node)
{
    const tg_op *op = node->op;
    if (op->row && op->row->multiply_adds)
        return op->row->multiply_adds(node);
    if (op->schema)
        return 0;
    return strcmp(op->space, "onnx") == 0 ? onnx_multiply_adds(c, node) : -1;
}

/* Outputs. */

static void note_exits(counter *c, const tg_box *reader, const tg_wire *wire)
{
    const tg_value *value = tg_wire_value(wire);
    for (const tg_box *group = wire->from->parent; !tg_box_holds(group, reader);
         group = group->parent) {
        if (tg_map_insert(c->arena, &c->has_left, value, group->id)->number++ > 0)
            continue;
        exits *list = &c->exits[group->id];
        if (list->count < LISTED_TYPES)
            list->first[list->count] = value;
        list->count++;
    }
}

static void find_exits(counter *c, tg_diagram *diagram)
{
    tg_boxes boxes = tg_diagram_list(diagram);
    exits *results = &c->exits[diagram->root->id];
    for (size_t i = 0; i < boxes.count; i++) {
        const tg_box *box = boxes.items[i];
        if (box->is_backward || (box->output && box->output->role != TG_ROLE_RESULT))
            continue;
        for (size_t k = 0; k < box->wires.count; k++)
            if (!box->wires.items[k].is_size_only)
                note_exits(c, box, &box->wires.items[k]);
        if (box->output && box->value_count > 0 && results->count++ < LISTED_TYPES)
            results->first[results->count - 1] = box->values[0];
    }
}

static const char *exits_text(tg_arena *arena, const exits *list)
{
    tg_buffer text = {.arena = arena};
    size_t first_size = 0;
    for (size_t i = 0; i < list->count && i < LISTED_TYPES; i++) {
        if (i > 0)
            tg_buffer_puts(&text, ", ");
        tg_type_print(&text, &list->first[i]->type);
        first_size = i == 0 ? text.size : first_size;
    }
    if (list->count > LISTED_TYPES || (list->count > 1 && text.size > LONGEST_LIST)) {
        text.size = first_size;
        tg_buffer_printf(&text, " and %zu more", list->count - 1);
    }
    return tg_buffer_text(&text);
}

/* Counts. */

static int64_t uncounted_elements(counter *c, const tg_value *weight)
{
    if (weight->origin != TG_ORIGIN_PARAMETER || c->is_counted[weight->id])
        return 0;
    c->is_counted[weight->id] = true;
    int64_t elements = tg_type_numel_hint(&weight->type);
    return elements > 0 ? elements : 0;
}

static tg_summary_row count_box(counter *c, const tg_box *box)
{
    tg_summary_row row = {.scope = box->scope, .output = ""};
    size_t place = c->summary.rows.count;
    if (box->scope)
        TG_PUSH(c->arena, &c->summary.rows, row);
    if (box->kind == TG_BOX_WEIGHT)
        row.parameters = uncounted_elements(c, box->values[0]);
    if (box->node && !tg_node_is_guard(box->node)) {
        int64_t count = multiply_adds(c, box->node);
        row.operators = 1;
        row.multiply_adds = capped_sum(0, count);
        row.is_partial = count < 0;
        row.nanoseconds = capped_sum(0, box->node->nanoseconds);
    }
    for (size_t i = 0; i < box->children.count; i++) {
        if (box->children.items[i]->is_backward)
            continue;
        tg_summary_row part = count_box(c, box->children.items[i]);
        row.operators += part.operators;
        row.parameters = capped_sum(row.parameters, part.parameters);
        row.multiply_adds = capped_sum(row.multiply_adds, part.multiply_adds);
        row.nanoseconds = capped_sum(row.nanoseconds, part.nanoseconds);
        row.is_partial = row.is_partial || part.is_partial;
    }
    if (box->kind == TG_BOX_GROUP)
        row.output = exits_text(c->arena, &c->exits[box->id]);
    if (box->scope)
        c->summary.rows.items[place] = row;
    return row;
}

tg_summary tg_summarize(const tg_graph *graph, tg_arena *arena)
{
    tg_diagram *diagram = tg_diagram_new(graph, arena);
    counter c = {.arena = arena,
                 .is_counted = TG_ARRAY(arena, bool, graph->value_count),
                 .exits = TG_ARRAY(arena, exits, diagram->box_count)};
    find_exits(&c, diagram);
    tg_summary_row total = count_box(&c, diagram->root);
    for (size_t i = 0; i < graph->weights.count; i++)
        total.parameters =
            capped_sum(total.parameters, uncounted_elements(&c, graph->weights.items[i]));
    c.summary.total = total;
    return c.summary;
}
