#include "view/summary.h"

#include "onnx/multiply_adds.h"
#include "ops/table.h"
#include "view/totals.h"

typedef struct counter {
    tg_arena *arena;
    tg_summary summary;
    bool *is_counted;    /* by value id: parameters */
    tg_summary_row *row; /* that a parameter counts for */
    tg_type_list *exits; /* by box id: of the values that leave a group */
    tg_map has_left;     /* by value, and the id of the group */
    tg_map empty_calls;  /* by the call that made them, or by the counter: a `call_queue` */
} counter;

typedef struct call_queue {
    TG_VEC(const tg_scope *) calls;
    size_t taken;
} call_queue;

static int64_t multiply_adds(counter *c, const tg_node *node)
{
    const tg_op *op = node->op;
    if (op->row && op->row->multiply_adds)
        return op->row->multiply_adds(node);
    if (op->schema)
        return 0;
    return tg_equal(op->space, "onnx") ? tg_onnx_multiply_adds(node, &c->summary.takes_ones) : -1;
}

/* Outputs, for a graph that does not say what its modules returned. */

static void note_exits(counter *c, const tg_box *reader, const tg_wire *wire)
{
    const tg_value *value = tg_wire_value(wire);
    for (const tg_box *group = wire->from->parent; !tg_box_holds(group, reader);
         group = group->parent) {
        if (tg_map_insert(c->arena, &c->has_left, value, group->id)->number++ == 0)
            tg_type_list_add(&c->exits[group->id], &value->type);
    }
}

static void find_exits(counter *c, tg_diagram *diagram)
{
    tg_boxes boxes = tg_diagram_list(diagram);
    for (size_t i = 0; i < boxes.count; i++) {
        const tg_box *box = boxes.items[i];
        if (box->is_backward || (box->output && box->output->role != TG_ROLE_RESULT))
            continue;
        for (size_t k = 0; k < box->wires.count; k++)
            if (!box->wires.items[k].is_size_only)
                note_exits(c, box, &box->wires.items[k]);
        if (box->output && box->value_count > 0)
            tg_type_list_add(&c->exits[diagram->root->id], &box->values[0]->type);
    }
}

/* Calls without an operator, which have no box. */

static void queue_empty_calls(counter *c, const tg_graph *graph)
{
    for (size_t i = 0; i < graph->empty_calls.count; i++) {
        const tg_scope *call = graph->empty_calls.items[i];
        const void *caller = call->parent ? (const void *)call->parent : c;
        tg_map_entry *entry = tg_map_insert(c->arena, &c->empty_calls, caller, 0);
        if (!entry->pointer)
            entry->pointer = TG_NEW(c->arena, call_queue);
        call_queue *queue = entry->pointer;
        TG_PUSH(c->arena, &queue->calls, call);
    }
}

static tg_summary_row module_row(const tg_scope *scope, int depth)
{
    return (tg_summary_row){scope, scope->name, scope->class_name, depth,
                            scope->returned ? scope->returned : ""};
}

/* Adds rows for those that `caller` made before the call with the number `before`. */
static void add_empty_calls(counter *c, const tg_scope *caller, uint32_t before, int depth)
{
    call_queue *queue = tg_map_get(&c->empty_calls, caller ? (const void *)caller : c);
    while (queue && depth <= TG_DIAGRAM_MAX_DEPTH && queue->taken < queue->calls.count &&
           queue->calls.items[queue->taken]->number < before) {
        const tg_scope *call = queue->calls.items[queue->taken++];
        tg_summary_row row = module_row(call, depth);
        row.nanoseconds = call->nanoseconds;
        TG_PUSH(c->arena, &c->summary.rows, row);
        add_empty_calls(c, call, UINT32_MAX, depth + 1);
    }
}

/* Counts. */

static void count_parameter(void *state, const tg_value *parameter)
{
    counter *c = state;
    if (c->is_counted[parameter->id])
        return;
    c->is_counted[parameter->id] = true;
    int64_t elements = tg_type_numel_hint(&parameter->type);
    c->row->parameters = tg_capped_sum(c->row->parameters, elements);
    c->row->frozen = tg_capped_sum(c->row->frozen, parameter->is_frozen ? elements : 0);
    c->summary.weight_bytes = tg_capped_sum(c->summary.weight_bytes, tg_value_bytes(parameter));
}

static bool is_computing(const tg_box *box)
{
    return box->node && !box->is_marker && !tg_node_is_guard(box->node);
}

static bool has_unknown_size(const tg_node *node)
{
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        if (result->type.kind == TG_TYPE_TENSOR && !result->view_of &&
            tg_type_numel_hint(&result->type) < 0)
            return true;
    }
    return false;
}

static void count_operator(counter *c, const tg_box *box, tg_summary_row *row)
{
    int64_t count = multiply_adds(c, box->node);
    row->operators = 1;
    row->bytes = tg_result_bytes(box);
    row->lacks_bytes = has_unknown_size(box->node);
    row->multiply_adds = tg_capped_sum(0, count);
    row->lacks_multiply_adds = count < 0;
    row->nanoseconds = tg_capped_sum(0, box->node->nanoseconds);
}

void tg_summary_row_add(tg_summary_row *sum, const tg_summary_row *part)
{
    sum->operators += part->operators;
    sum->parameters = tg_capped_sum(sum->parameters, part->parameters);
    sum->frozen = tg_capped_sum(sum->frozen, part->frozen);
    sum->bytes = tg_capped_sum(sum->bytes, part->bytes);
    sum->multiply_adds = tg_capped_sum(sum->multiply_adds, part->multiply_adds);
    sum->nanoseconds = tg_capped_sum(sum->nanoseconds, part->nanoseconds);
    sum->lacks_bytes = sum->lacks_bytes || part->lacks_bytes;
    sum->lacks_multiply_adds = sum->lacks_multiply_adds || part->lacks_multiply_adds;
}

static void count_all_operators(counter *c, const tg_box *box, tg_summary_row *sum)
{
    tg_summary_row own = {0};
    if (is_computing(box))
        count_operator(c, box, &own);
    tg_summary_row_add(sum, &own);
    for (size_t i = 0; i < box->children.count; i++)
        count_all_operators(c, box->children.items[i], sum);
}

static void add_what_follows(counter *c, const tg_box *root)
{
    for (size_t i = 0; i < root->children.count; i++) {
        const tg_box *box = root->children.items[i];
        if (!box->scope || !(box->is_backward || box->is_update))
            continue;
        tg_summary_row row = module_row(box->scope, 1);
        count_all_operators(c, box, &row);
        TG_PUSH(c->arena, &c->summary.after, row);
    }
}

/* `depth` is that of the row that the box would have. */
static tg_summary_row count_box(counter *c, const tg_box *box, int depth)
{
    tg_summary_row row = {.name = box->name, .class_name = "", .depth = depth, .output = ""};
    bool is_control = box->owner && box->owner->op->schema;
    if (box->scope) {
        add_empty_calls(c, box->scope->parent, box->scope->number, depth);
        row = module_row(box->scope, depth);
    } else if (is_control) {
        row.class_name = tg_location_text(c->arena, box->owner->site.location, false);
        c->summary.has_control = true;
    }
    bool has_row = box->scope || is_control;
    size_t place = c->summary.rows.count;
    if (has_row)
        TG_PUSH(c->arena, &c->summary.rows, row);
    c->row = &row;
    tg_visit_parameters(box, count_parameter, c);
    c->row = NULL;
    if (is_computing(box))
        count_operator(c, box, &row);
    for (size_t i = 0; i < box->children.count; i++) {
        const tg_box *child = box->children.items[i];
        if (child->is_backward || child->is_update)
            continue;
        tg_summary_row part = count_box(c, child, depth + has_row);
        tg_summary_row_add(&row, &part);
    }
    if (box->kind == TG_BOX_GROUP && !row.output[0])
        row.output = tg_type_list_text(c->arena, &c->exits[box->id]);
    if (box->scope) {
        add_empty_calls(c, box->scope, UINT32_MAX, depth + 1);
        if (box->scope->nanoseconds > row.nanoseconds)
            row.nanoseconds = box->scope->nanoseconds;
    }
    if (has_row)
        c->summary.rows.items[place] = row;
    return row;
}

tg_summary tg_summarize(const tg_graph *graph, tg_arena *arena)
{
    tg_diagram *diagram = tg_diagram_new(graph, arena);
    counter c = {.arena = arena,
                 .is_counted = TG_ARRAY(arena, bool, graph->value_count),
                 .exits = TG_ARRAY(arena, tg_type_list, diagram->box_count)};
    find_exits(&c, diagram);
    queue_empty_calls(&c, graph);
    c.summary.total = count_box(&c, diagram->root, 1);
    add_empty_calls(&c, NULL, UINT32_MAX, 1);
    add_what_follows(&c, diagram->root);
    c.row = &c.summary.total;
    for (size_t i = 0; i < graph->weights.count; i++) {
        const tg_value *weight = graph->weights.items[i];
        if (weight->origin == TG_ORIGIN_PARAMETER)
            count_parameter(&c, weight);
        else if (weight->origin == TG_ORIGIN_BUFFER)
            c.summary.weight_bytes = tg_capped_sum(c.summary.weight_bytes, tg_value_bytes(weight));
    }
    c.row = NULL;
    if (graph->nanoseconds > c.summary.total.nanoseconds)
        c.summary.total.nanoseconds = graph->nanoseconds;
    return c.summary;
}
