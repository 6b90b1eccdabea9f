#include "view/diagram.h"

#include <string.h>

#include "ir/control.h"
#include "ir/wording.h"
#include "ops/table.h"
#include "passes/failure.h"
#include "passes/liveness.h"
#include "view/arrange.h"
#include "view/findings.h"

/* Where readers of a value get it from. */
typedef struct source {
    tg_box *box;
    uint32_t slot;
    const tg_value *base; /* whose memory it shares; NULL if it has its own */
    tg_wire last_write;   /* to the memory of a base */
    bool is_read;
} source;

/* Groups for scopes go into `group`, which stands for `scope`. */
typedef struct place {
    tg_box *group;
    const tg_scope *scope;
} place;

typedef struct builder {
    tg_diagram *diagram;
    tg_arena *arena;
    source *sources; /* by value id */
    tg_map bindings;
    tg_map groups; /* by scope, and the id of the place's group */
    int region_depth;
    const tg_need *needs;        /* by node id; NULL if no code is known to be dead */
    const tg_need *branch_needs; /* the same, found when is_dead_branch first asks */
    bool *is_autograd_detach;    /* by node id */

    /* The box being wired. */
    tg_box *reader;
    bool reads_size_only;
    bool has_symbols;
    tg_map seen_symbols;
} builder;

tg_box *tg_box_new(tg_diagram *diagram, tg_box_kind kind, const char *name, tg_box *parent)
{
    tg_box *box = TG_NEW(diagram->arena, tg_box);
    box->kind = kind;
    box->id = diagram->box_count++;
    box->name = name ? name : "";
    box->parent = parent;
    if (parent) {
        box->is_backward = parent->is_backward;
        TG_PUSH(diagram->arena, &parent->children, box);
    }
    return box;
}

static tg_box *value_box(builder *b, tg_box_kind kind, const char *name, tg_box *parent,
                         tg_value *value)
{
    tg_box *box = tg_box_new(b->diagram, kind, name, parent);
    box->values = TG_COPY(b->arena, tg_value *, &value, 1);
    box->value_count = 1;
    return box;
}

/* Groups. */

static tg_box *group_for(builder *b, place at, const tg_scope *scope)
{
    while (scope && scope != at.scope && scope->depth > TG_DIAGRAM_MAX_DEPTH)
        scope = scope->parent;
    if (!scope || scope == at.scope)
        return at.group;
    const tg_map_entry *known = tg_map_find(&b->groups, scope, at.group->id);
    if (known)
        return known->pointer;
    tg_box *parent = group_for(b, at, scope->parent);
    tg_box *group = tg_box_new(b->diagram, TG_BOX_GROUP, scope->name, parent);
    group->scope = scope;
    tg_map_insert(b->arena, &b->groups, scope, at.group->id)->pointer = group;
    return group;
}

/* The name of a weight as the module that uses it would write it. */
static const char *local_name(const tg_value *weight, const tg_scope *user)
{
    const char *path = weight->name;
    if (!path)
        return "constant";
    if (!user)
        return path;
    size_t length = strlen(user->path);
    if (strncmp(path, user->path, length) == 0 && path[length] == '.')
        return path + length + 1;
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* Wires. */

static void add_wire(builder *b, tg_box *from, uint32_t slot)
{
    tg_box *reader = b->reader;
    if (reader->wires.count > 0) {
        tg_wire *last = &reader->wires.items[reader->wires.count - 1];
        if (last->from == from && last->slot == slot) {
            last->is_size_only = last->is_size_only && b->reads_size_only;
            return;
        }
    }
    TG_PUSH(b->arena, &reader->wires, (tg_wire){from, slot, b->reads_size_only});
}

static source *memory_of(builder *b, const tg_value *value)
{
    const tg_value *base = b->sources[value->id].base;
    return &b->sources[(base ? base : value)->id];
}

static void wire_value(void *state, tg_value *value)
{
    builder *b = state;
    source *from = &b->sources[value->id];
    from->is_read = true;
    if (from->box) {
        add_wire(b, from->box, from->slot);
    } else if (tg_value_is_weight(value)) {
        const tg_scope *user = b->reader->node ? b->reader->node->site.scope : NULL;
        add_wire(b, value_box(b, TG_BOX_WEIGHT, local_name(value, user), b->reader, value), 0);
    }
    tg_wire write = memory_of(b, value)->last_write;
    if (write.from && !b->reads_size_only && (!from->box || from->box->id < write.from->id))
        add_wire(b, write.from, write.slot);
}

static void note_symbols(void *state, tg_sym number)
{
    (void)number;
    ((builder *)state)->has_symbols = true;
}

static void skip_symbol(void *state, tg_sym symbol)
{
    (void)state;
    (void)symbol;
}

static void wire_symbol(void *state, tg_sym symbol)
{
    builder *b = state;
    const tg_binding *binding = tg_map_get(&b->bindings, symbol);
    if (!binding)
        return;
    /* In a region, the name of an input's axis says enough, if the input is seen to be used. */
    const source *from = &b->sources[binding->value->id];
    if (b->region_depth > 0 && binding->axis >= 0 && from->is_read && from->box &&
        from->box->kind == TG_BOX_INPUT)
        return;
    b->reads_size_only = binding->axis >= 0;
    wire_value(b, binding->value);
}

static void wire_number(void *state, tg_sym number)
{
    builder *b = state;
    tg_sym_visit(b->arena, &b->seen_symbols, number, wire_symbol, b);
}

/* A size that an operand has already needs no wire: in `x.view(batch, -1)` it comes with `x`. */
static void skip_operand_sizes(builder *b)
{
    b->seen_symbols = (tg_map){0};
    for (size_t i = 0; i < b->reader->wires.count; i++) {
        const tg_type *type = &tg_wire_value(&b->reader->wires.items[i])->type;
        for (int axis = 0; axis < type->rank; axis++)
            if (type->sizes[axis] && !tg_sym_is_constant(type->sizes[axis]))
                tg_sym_visit(b->arena, &b->seen_symbols, type->sizes[axis], skip_symbol, b);
    }
}

static bool is_operand(const tg_node *node, const tg_arg *arg)
{
    return arg->kind != TG_ARG_REGION && (node->op->schema || !arg->name);
}

static void wire_operands(builder *b, tg_box *box)
{
    const tg_node *node = box->node;
    b->reader = box;
    b->has_symbols = false;
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!is_operand(node, &node->args[i]))
            continue;
        b->reads_size_only = tg_node_reads_type_only(node, i);
        tg_arg_visit(&node->args[i], &(tg_visitor){wire_value, note_symbols, b});
    }
    if (!b->has_symbols)
        return;
    skip_operand_sizes(b);
    for (size_t i = 0; i < node->arg_count; i++)
        if (is_operand(node, &node->args[i]))
            tg_arg_visit(&node->args[i], &(tg_visitor){NULL, wire_number, b});
}

static void wire_output(builder *b, tg_box *reader, const tg_output *output)
{
    b->reader = reader;
    b->reads_size_only = false;
    b->seen_symbols = (tg_map){0};
    tg_arg_visit(&output->arg, &(tg_visitor){wire_value, wire_number, b});
}

/* Operators. */

typedef struct write_list {
    builder *builder;
    tg_box *box;
    TG_VEC(tg_value *) values;
} write_list;

static void note_write(void *state, tg_value *value)
{
    write_list *list = state;
    builder *b = list->builder;
    uint32_t slot = (uint32_t)list->values.count;
    TG_PUSH(b->arena, &list->values, value);
    b->sources[value->id].box = list->box;
    b->sources[value->id].slot = slot;
    memory_of(b, value)->last_write = (tg_wire){list->box, slot, false};
}

/* What an operator writes to leaves its box as a further result. */
static void add_writes(builder *b, tg_box *box)
{
    const tg_node *node = box->node;
    write_list list = {b, box};
    for (size_t i = 0; i < node->result_count; i++)
        TG_PUSH(b->arena, &list.values, node->results[i]);
    for (size_t i = 0; i < node->arg_count; i++)
        if (tg_node_writes(node, i))
            tg_arg_visit(&node->args[i], &(tg_visitor){note_write, NULL, &list});
    box->values = list.values.items;
    box->value_count = list.values.count;
}

static void add_results(builder *b, tg_box *box)
{
    const tg_node *node = box->node;
    box->values = node->results;
    box->value_count = node->result_count;
    for (uint32_t slot = 0; slot < node->result_count; slot++) {
        const tg_value *result = node->results[slot];
        const tg_value *base = result->view_of;
        if (base && b->sources[base->id].base)
            base = b->sources[base->id].base;
        b->sources[result->id] = (source){box, slot, base};
    }
    if (tg_node_is_mutating(node))
        add_writes(b, box);
}

/* Such as a library's test of whether to warn: a branch that gives nothing and does nothing. */
static bool is_dead_branch(builder *b, const tg_node *node)
{
    if (!tg_node_is_if(node) || node->result_count > 0 || b->region_depth > 0)
        return false;
    if (!b->branch_needs)
        b->branch_needs = tg_find_live(b->diagram->graph, b->arena, TG_DROP_RANDOM, NULL).nodes;
    return b->branch_needs[node->id] == TG_NEED_NOTHING;
}

/* A guard on data or on an int argument is a branch of the program. One on sizes is bookkeeping. */
static bool is_shown(builder *b, const tg_node *node)
{
    if (!tg_node_is_guard(node))
        return !is_dead_branch(b, node);
    tg_sym condition = tg_node_condition(node);
    if (!condition)
        return false;
    tg_sym_list symbols = tg_sym_symbols(b->arena, condition);
    for (size_t i = 0; i < symbols.count; i++) {
        const tg_binding *binding = tg_map_get(&b->bindings, symbols.items[i]);
        if (binding && binding->axis < 0)
            return true;
    }
    return condition->sources & TG_FROM_DATA;
}

static tg_box *add_operator(builder *b, const tg_node *node, const char *name, tg_box *group,
                            bool is_dead)
{
    tg_box *box = tg_box_new(b->diagram, TG_BOX_OPERATOR, name, group);
    box->node = node;
    TG_PUSH(b->arena, &b->diagram->operators, box);
    for (tg_box *outer = box; outer; outer = outer->parent) {
        outer->is_dead = is_dead && (outer->is_dead || outer->operator_count == 0);
        if (outer->operator_count++ > 0)
            continue;
        outer->first_operator = b->diagram->operators.count;
        outer->is_backward = outer->parent && (node->flags & TG_NODE_BACKWARD);
    }
    return box;
}

static tg_box *add_marker(builder *b, const char *name, tg_site site, tg_box *group)
{
    tg_node node = {.op = tg_op_foreign(b->diagram->graph->ctx, "truegraph", name), .site = site};
    tg_box *box = add_operator(b, TG_COPY(b->arena, tg_node, &node, 1), name, group, false);
    box->is_marker = true;
    return box;
}

static bool is_dead(const builder *b, const tg_node *node)
{
    return b->needs && b->region_depth == 0 && b->needs[node->id] == TG_NEED_NOTHING;
}

/* Regions. */

static void add_nodes(builder *b, const tg_region *region, place at);

static tg_box *region_group(builder *b, const tg_node *owner, const char *name, tg_box *parent)
{
    tg_box *group = tg_box_new(b->diagram, TG_BOX_GROUP, name, parent);
    group->owner = owner;
    return group;
}

static void add_contents(builder *b, const tg_region *region, tg_box *group)
{
    if (b->region_depth == TG_DIAGRAM_MAX_DEPTH)
        return;
    b->region_depth++;
    add_nodes(b, region, (place){group, group->owner->site.scope});
    b->region_depth--;
}

static void wire_outputs(builder *b, tg_box *reader, const tg_region *region)
{
    for (size_t i = 0; i < region->outputs.count; i++)
        wire_output(b, reader, &region->outputs.items[i]);
}

/* A side that computes nothing gets a marker, through which its values pass. */
static tg_box *add_side(builder *b, const tg_node *node, size_t index, const char *name,
                        tg_box *parent)
{
    const tg_region *side = node->args[index].region;
    tg_box *group = region_group(b, node, name, parent);
    add_contents(b, side, group);
    if (group->operator_count > 0)
        return NULL;
    tg_box *marker = add_marker(b, "pass", node->site, group);
    wire_outputs(b, marker, side);
    tg_value **values = TG_ARRAY(b->arena, tg_value *, marker->wires.count);
    for (size_t i = 0; i < marker->wires.count; i++)
        values[i] = marker->wires.items[i].from->values[marker->wires.items[i].slot];
    marker->values = values;
    marker->value_count = marker->wires.count;
    return marker;
}

/* Two groups, and the operator that joins them. */
static void add_branch(builder *b, const tg_node *node, tg_box *parent)
{
    const char *condition =
        tg_sym_words(b->arena, &b->bindings, node->args[TG_IF_CONDITION].number);
    const char *names[] = {[TG_IF_THEN] = tg_format(b->arena, "if %s", condition),
                           [TG_IF_OTHERWISE] = tg_format(b->arena, "else, if not (%s)", condition)};
    tg_box *markers[TG_COUNT(names)];
    for (size_t side = TG_IF_THEN; side <= TG_IF_OTHERWISE; side++)
        markers[side] = add_side(b, node, side, names[side], parent);
    tg_box *box = add_operator(b, node, "end if", parent, is_dead(b, node));
    wire_operands(b, box);
    for (size_t side = TG_IF_THEN; side <= TG_IF_OTHERWISE; side++) {
        if (!markers[side])
            wire_outputs(b, box, node->args[side].region);
        for (uint32_t slot = 0; markers[side] && slot < markers[side]->value_count; slot++)
            TG_PUSH(b->arena, &box->wires, (tg_wire){markers[side], slot});
    }
    add_results(b, box);
}

/* "loop n times", "loop while item > 0, at most 8 times". */
static const char *loop_name(const builder *b, const tg_node *loop)
{
    tg_arena *arena = b->arena;
    const tg_arg *count = &loop->args[TG_LOOP_COUNT];
    tg_sym again = loop->args[TG_LOOP_BODY].region->outputs.items[0].arg.number;
    const char *times =
        count->kind == TG_ARG_NUMBER ? tg_sym_words(arena, &b->bindings, count->number) : NULL;
    tg_sym condition = tg_sym_is(again, true) ? loop->args[TG_LOOP_CONDITION].number : again;
    if (times && tg_sym_is(condition, true))
        return tg_format(arena, "loop %s times", times);
    const char *name =
        tg_format(arena, "loop while %s", tg_sym_words(arena, &b->bindings, condition));
    return times ? tg_format(arena, "%s, at most %s times", name, times) : name;
}

/* One group: a port for each carried tensor, the body, and the operator that ends a pass. */
static void add_loop(builder *b, const tg_node *node, tg_box *parent)
{
    const tg_region *body = node->args[TG_LOOP_BODY].region;
    const tg_arg *initial = &node->args[TG_LOOP_INITIAL];
    tg_box *group = region_group(b, node, loop_name(b, node), parent);
    for (size_t i = 0; i < initial->count; i++) {
        tg_value *carried = body->inputs.items[TG_FIRST_CARRIED + i];
        if (initial->items[i].kind != TG_ARG_VALUE)
            continue;
        tg_box *port =
            value_box(b, TG_BOX_PORT, carried->name ? carried->name : "carried", group, carried);
        wire_output(b, port, &(tg_output){.arg = initial->items[i]});
        b->sources[carried->id].box = port;
    }
    add_contents(b, body, group);
    tg_box *box = add_operator(b, node, "repeat", group, is_dead(b, node));
    wire_outputs(b, box, body);
    b->seen_symbols = (tg_map){0};
    for (size_t i = 0; i < TG_LOOP_BODY; i++)
        tg_arg_visit(&node->args[i], &(tg_visitor){NULL, wire_number, b});
    add_results(b, box);
}

/* A foreign operator's region is a group that feeds the operator. */
static void add_region(builder *b, const tg_node *owner, const tg_arg *arg, tg_box *parent)
{
    const tg_region *region = arg->region;
    const char *name =
        tg_format(b->arena, "%s.%s", owner->op->base, arg->name ? arg->name : "body");
    tg_box *group = region_group(b, owner, name, parent);
    for (size_t i = 0; i < region->inputs.count; i++) {
        tg_value *input = region->inputs.items[i];
        b->sources[input->id].box = value_box(b, TG_BOX_PORT, input->name, group, input);
    }
    add_contents(b, region, group);
    if (group->children.count == 0)
        parent->children.count--;
}

/* The body of ONNX's Loop, whose inputs begin as the operands in the same places; or NULL. */
static const tg_region *onnx_loop_body(const tg_node *node)
{
    const tg_arg *body = tg_equal(node->op->name, "onnx.Loop") ? tg_node_arg(node, "body") : NULL;
    return body && body->kind == TG_ARG_REGION ? body->region : NULL;
}

static void add_onnx_loop(builder *b, const tg_node *node, const tg_region *body, tg_box *parent)
{
    tg_box *group = region_group(b, node, node->op->base, parent);
    for (size_t i = 0; i < body->inputs.count; i++) {
        tg_value *input = body->inputs.items[i];
        tg_box *port = value_box(b, TG_BOX_PORT, input->name, group, input);
        if (i < node->arg_count && is_operand(node, &node->args[i]))
            wire_output(b, port, &(tg_output){.arg = node->args[i]});
        b->sources[input->id].box = port;
    }
    add_contents(b, body, group);
    tg_box *box = add_operator(b, node, node->op->base, group, is_dead(b, node));
    wire_outputs(b, box, body);
    add_results(b, box);
}

static void add_node(builder *b, const tg_node *node, place at)
{
    tg_box *group = group_for(b, at, node->site.scope);
    if (tg_node_is_if(node)) {
        add_branch(b, node, group);
        return;
    }
    if (tg_node_is_loop(node)) {
        add_loop(b, node, group);
        return;
    }
    if (onnx_loop_body(node)) {
        add_onnx_loop(b, node, onnx_loop_body(node), group);
        return;
    }
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_REGION)
            add_region(b, node, &node->args[i], group);
    tg_box *box = add_operator(b, node, node->op->base, group, is_dead(b, node));
    wire_operands(b, box);
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].kind == TG_ARG_REGION)
            wire_outputs(b, box, node->args[i].region);
    add_results(b, box);
}

static void add_nodes(builder *b, const tg_region *region, place at)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        if (b->is_autograd_detach[node->id])
            b->sources[node->results[0]->id] = b->sources[node->args[0].value->id];
        else if (is_shown(b, node))
            add_node(b, node, at);
    }
}

static bool is_detach_of_a_result(const tg_node *node)
{
    return (node->op->traits & TG_TRAIT_DETACHES) && node->arg_count == 1 &&
           node->result_count == 1 && node->args[0].kind == TG_ARG_VALUE &&
           node->args[0].value->node;
}

/* Autograd detaches a result to save it, and again to use it. Neither is the user's. */
static bool *find_autograd_detaches(const tg_graph *graph, tg_arena *arena)
{
    bool *is_autograd_detach = TG_ARRAY(arena, bool, graph->node_count);
    for (size_t i = 0; i < graph->body.nodes.count; i++) {
        const tg_node *node = graph->body.nodes.items[i];
        if (!(node->flags & TG_NODE_BACKWARD) || !is_detach_of_a_result(node))
            continue;
        const tg_node *saver = node->args[0].value->node;
        is_autograd_detach[node->id] = true;
        is_autograd_detach[saver->id] = is_detach_of_a_result(saver);
    }
    return is_autograd_detach;
}

/* Outputs. */

static const char *role_suffix(const tg_output *output)
{
    return output->role == TG_ROLE_GRADIENT ? "grad" : "new";
}

/* A model has too many weights for their new values and gradients to be at the top level. */
static tg_box *state_box(builder *b, const tg_output *output)
{
    if (!output->target || !tg_value_is_weight(output->target) || output->arg.kind != TG_ARG_VALUE)
        return NULL;
    tg_box *maker = b->sources[output->arg.value->id].box;
    if (!maker || maker->kind != TG_BOX_OPERATOR)
        return NULL;
    const char *weight = local_name(output->target, maker->node->site.scope);
    const char *name = tg_format(b->arena, "%s.%s", weight, role_suffix(output));
    return tg_box_new(b->diagram, TG_BOX_OUTPUT, name, maker);
}

static void add_output(builder *b, const tg_output *output)
{
    tg_box *box = state_box(b, output);
    if (!box) {
        const char *name = output->name ? output->name : "output";
        if (output->target && tg_equal(name, output->target->name))
            name = tg_format(b->arena, "%s.%s", name, role_suffix(output));
        box = tg_box_new(b->diagram, TG_BOX_OUTPUT, name, b->diagram->root);
    }
    box->output = output;
    if (output->arg.kind == TG_ARG_VALUE) {
        box->values = &output->arg.value;
        box->value_count = 1;
    }
    wire_output(b, box, output);
}

tg_diagram *tg_diagram_new(const tg_graph *graph, tg_arena *arena)
{
    tg_diagram *diagram = TG_NEW(arena, tg_diagram);
    *diagram = (tg_diagram){.graph = graph, .arena = arena, .value_count = graph->value_count};
    tg_box *root = diagram->root = tg_box_new(diagram, TG_BOX_GROUP, graph->name, NULL);
    builder b = {.diagram = diagram,
                 .arena = arena,
                 .sources = TG_ARRAY(arena, source, graph->value_count),
                 .bindings = tg_graph_bindings(graph, arena),
                 .is_autograd_detach = find_autograd_detaches(graph, arena)};
    if (tg_file_findings(diagram))
        b.needs = tg_find_live(graph, arena, TG_DROP_RANDOM, NULL).nodes;

    const tg_region *body = &graph->body;
    for (size_t i = 0; i < body->inputs.count; i++) {
        tg_value *input = body->inputs.items[i];
        b.sources[input->id].box = value_box(&b, TG_BOX_INPUT, input->name, root, input);
    }
    add_nodes(&b, body, (place){root, NULL});
    for (size_t i = 0; i < body->outputs.count; i++)
        add_output(&b, &body->outputs.items[i]);
    tg_gather_updates(diagram);
    tg_place_alarms(diagram);
    if (body->outputs.count == 0 && !tg_graph_is_partial(graph))
        tg_box_new(diagram, TG_BOX_OUTPUT, "output", root);
    return diagram;
}

static void list_box(tg_box *box, tg_boxes *list)
{
    box->begin = list->count;
    list->items[list->count++] = box;
    for (size_t i = 0; i < box->children.count; i++)
        list_box(box->children.items[i], list);
    box->end = list->count;
}

tg_boxes tg_diagram_list(tg_diagram *diagram)
{
    tg_boxes list = {TG_ARRAY(diagram->arena, tg_box *, diagram->box_count), 0, diagram->box_count};
    list_box(diagram->root, &list);
    return list;
}
