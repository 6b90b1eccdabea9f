/* Shows a comparison on the diagram of its second graph. */
#include "inspect/describe.h"
#include "view/arrange.h"

typedef struct marker {
    tg_diagram *diagram;
    const tg_comparison *comparison;
    tg_map marks;   /* by node, input or output, of either graph */
    tg_map boxes;   /* by node, input or output: its box */
    tg_map sources; /* by a value of either graph: the wire that carries it */
    tg_box *anchor; /* the box after which the next removed one goes */
} marker;

static const void *subject_of(tg_graph_part part)
{
    if (part.node)
        return part.node;
    return part.input ? (const void *)part.input : (const void *)part.output;
}

static void file_marks(marker *self)
{
    tg_arena *arena = self->diagram->arena;
    for (size_t i = 0; i < self->comparison->changes.count; i++) {
        const tg_change *change = &self->comparison->changes.items[i];
        tg_change_text text = tg_describe_change(arena, change);
        tg_mark mark = {tg_change_word(change->kind), text.before, text.after};
        tg_graph_part part = change->kind == TG_REMOVED ? change->before : change->after;
        tg_map_put(arena, &self->marks, subject_of(part), TG_COPY(arena, tg_mark, &mark, 1));
    }
    const tg_node *divergence = self->comparison->divergence;
    if (!divergence)
        return;
    const tg_mark *known = tg_map_get(&self->marks, divergence);
    tg_mark mark = known ? *known : (tg_mark){0};
    mark.word = "diverges";
    tg_map_put(arena, &self->marks, divergence, TG_COPY(arena, tg_mark, &mark, 1));
}

static void note_source(marker *self, const tg_value *value, tg_box *box, size_t slot)
{
    tg_wire wire = {box, (uint32_t)slot};
    if (!tg_map_get(&self->sources, value))
        tg_map_put(self->diagram->arena, &self->sources, value,
                   TG_COPY(self->diagram->arena, tg_wire, &wire, 1));
}

static void mark_box(marker *self, tg_box *box)
{
    const void *subject = subject_of(
        (tg_graph_part){box->node, box->kind == TG_BOX_INPUT ? box->values[0] : NULL, box->output});
    if (!subject)
        return;
    box->mark = tg_map_get(&self->marks, subject);
    tg_map_put(self->diagram->arena, &self->boxes, subject, box);
    for (size_t slot = 0; slot < box->value_count && !box->output; slot++)
        note_source(self, box->values[slot], box, slot);
}

/* Removed parts. */

static void insert_after(tg_arena *arena, tg_box *group, const tg_box *earlier, tg_box *box)
{
    TG_PUSH(arena, &group->children, box);
    size_t at = group->children.count - 1;
    for (; at > 0 && group->children.items[at - 1] != earlier; at--)
        group->children.items[at] = group->children.items[at - 1];
    group->children.items[at] = box;
    box->parent = group;
}

/* `scope` or the call around it that `group` stands for; NULL if there is none. */
static const tg_scope *call_shown_by(const tg_box *group, const tg_scope *scope)
{
    while (scope && !(group->scope && tg_equal(group->scope->path, scope->path)))
        scope = scope->parent;
    return scope;
}

/* The group for `scope` under `group`, which stands for `outer`. What is missing of it is made. */
static tg_box *group_under(marker *self, tg_box *group, const tg_scope *outer,
                           const tg_scope *scope, const tg_box **earlier)
{
    while (scope != outer && scope->depth > TG_DIAGRAM_MAX_DEPTH)
        scope = scope->parent;
    if (scope == outer)
        return group;
    group = group_under(self, group, outer, scope->parent, earlier);
    size_t next = *earlier ? 1 : 0;
    while (*earlier && group->children.items[next - 1] != *earlier)
        next++;
    tg_box *inner = next < group->children.count ? group->children.items[next] : NULL;
    if (!inner || !inner->scope || !tg_equal(inner->scope->path, scope->path) ||
        !tg_equal(inner->scope->class_name, scope->class_name)) {
        inner = tg_box_new(self->diagram, TG_BOX_GROUP, scope->name, NULL);
        inner->scope = scope;
        insert_after(self->diagram->arena, group, *earlier, inner);
    }
    *earlier = NULL;
    return inner;
}

/* Puts the box into its module, as near after the anchor as that allows. */
static void place(marker *self, tg_box *box, const tg_scope *scope)
{
    const tg_box *earlier = self->anchor;
    tg_box *group = earlier ? earlier->parent : self->diagram->root;
    while (group->parent && !call_shown_by(group, scope)) {
        earlier = group;
        group = group->parent;
    }
    group = group_under(self, group, call_shown_by(group, scope), scope, &earlier);
    insert_after(self->diagram->arena, group, earlier, box);
    self->anchor = box;
}

/* Its values get numbers of this diagram. */
static tg_box *removed_box(marker *self, tg_box_kind kind, const char *name,
                           tg_value *const *values, size_t count)
{
    tg_diagram *diagram = self->diagram;
    tg_box *box = tg_box_new(diagram, kind, name, NULL);
    tg_value **copies = TG_ARRAY(diagram->arena, tg_value *, count);
    for (size_t slot = 0; slot < count; slot++) {
        copies[slot] = TG_COPY(diagram->arena, tg_value, values[slot], 1);
        copies[slot]->id = diagram->value_count++;
        note_source(self, values[slot], box, slot);
    }
    box->values = copies;
    box->value_count = count;
    box->is_marker = true;
    return box;
}

typedef struct wiring {
    marker *marker;
    tg_box *reader;
    bool is_removed;
} wiring;

/* What stays has its own wires, and gets only those from what was removed. */
static void wire_operand(void *state, tg_value *value)
{
    const wiring *job = state;
    const marker *self = job->marker;
    const tg_value *partner = tg_map_get(&self->comparison->partners, value);
    const tg_wire *wire = tg_map_get(&self->sources, partner ? partner : value);
    if (wire && (job->is_removed || !partner))
        TG_PUSH(self->diagram->arena, &job->reader->wires, *wire);
}

static void wire_operands(wiring job, const tg_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (args[i].kind != TG_ARG_REGION)
            tg_arg_visit(&args[i], &(tg_visitor){wire_operand, NULL, &job});
}

static void add_removed_node(marker *self, const tg_node *node, const tg_mark *mark)
{
    tg_box *box =
        removed_box(self, TG_BOX_OPERATOR, node->op->base, node->results, node->result_count);
    box->node = node;
    box->mark = mark;
    size_t number = self->anchor ? self->anchor->first_operator : 0;
    wire_operands((wiring){self, box, true}, node->args, node->arg_count);
    place(self, box, node->site.scope);
    for (tg_box *outer = box; outer; outer = outer->parent)
        if (outer->operator_count++ == 0)
            outer->first_operator = number;
}

/* The box of what is paired with `subject` of the first graph; or NULL. */
static tg_box *box_of_partner(const marker *self, const void *subject)
{
    const void *partner = tg_map_get(&self->comparison->partners, subject);
    return partner ? tg_map_get(&self->boxes, partner) : NULL;
}

static void add_removed_inputs(marker *self, const tg_region *body)
{
    for (size_t i = 0; i < body->inputs.count; i++) {
        tg_value *input = body->inputs.items[i];
        const tg_mark *mark = tg_map_get(&self->marks, input);
        if (!mark)
            continue;
        tg_box *box = removed_box(self, TG_BOX_INPUT, input->name, &input, 1);
        box->mark = mark;
        place(self, box, NULL);
    }
}

static void add_removed_nodes(marker *self, const tg_region *body)
{
    tg_node_list nodes = tg_region_flatten(body, self->diagram->arena);
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        tg_box *stays = box_of_partner(self, node);
        const tg_mark *mark = tg_map_get(&self->marks, node);
        if (mark)
            add_removed_node(self, node, mark);
        else if (stays)
            wire_operands((wiring){self, self->anchor = stays}, node->args, node->arg_count);
    }
}

static void add_removed_outputs(marker *self, const tg_region *body)
{
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[i];
        const tg_mark *mark = tg_map_get(&self->marks, output);
        tg_box *box = box_of_partner(self, output);
        if (mark) {
            box = tg_box_new(self->diagram, TG_BOX_OUTPUT, output->name, self->diagram->root);
            box->mark = mark;
        }
        if (box && box->parent == self->diagram->root)
            wire_operands((wiring){self, box, mark != NULL}, &output->arg, 1);
    }
}

void tg_mark_changes(tg_diagram *diagram, const void *comparison)
{
    marker self = {diagram, comparison};
    file_marks(&self);
    tg_boxes boxes = tg_diagram_list(diagram);
    for (size_t i = 0; i < boxes.count; i++) {
        mark_box(&self, boxes.items[i]);
        if (boxes.items[i]->kind == TG_BOX_INPUT)
            self.anchor = boxes.items[i];
    }
    const tg_region *body = &self.comparison->before->body;
    add_removed_inputs(&self, body);
    add_removed_nodes(&self, body);
    add_removed_outputs(&self, body);
}
