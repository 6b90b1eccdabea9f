/* Narrows a diagram to one module. */
#include <string.h>

#include "view/arrange.h"

enum { SUGGESTIONS = 8 };

/* How a module's path answers to the one asked for, best last. */
typedef enum match { NO_MATCH, IN_LIST_AT_END, AT_END, IN_LIST, WHOLE } match;

static const char *next_part(const char *path)
{
    const char *dot = strchr(path, '.');
    return dot ? dot + 1 : NULL;
}

/* A list of modules is never called, so its path stands for its items. */
static match match_of(const tg_box *box, const char *wanted)
{
    if (!box->scope)
        return NO_MATCH;
    size_t length = strlen(wanted);
    for (const char *at = box->scope->path; at; at = next_part(at)) {
        if (strncmp(at, wanted, length) != 0)
            continue;
        bool is_first = at == box->scope->path;
        if (!at[length])
            return is_first ? WHOLE : AT_END;
        if (at[length] == '.' && !strchr(at + length + 1, '.'))
            return is_first ? IN_LIST : IN_LIST_AT_END;
    }
    return NO_MATCH;
}

/* The most characters at the start of `wanted` that begin `path`, or its last parts. */
static size_t shared_length(const char *path, const char *wanted)
{
    size_t most = 0;
    for (const char *at = path; at; at = next_part(at)) {
        size_t length = 0;
        while (at[length] && at[length] == wanted[length])
            length++;
        most = length > most ? length : most;
    }
    return most;
}

/* Names the modules beside the one whose path begins most like the one asked for. */
static _Noreturn void refuse(const tg_diagram *diagram, tg_boxes boxes, const char *wanted)
{
    const tg_box *nearest = NULL;
    for (size_t i = 0; i < boxes.count; i++) {
        const tg_scope *scope = boxes.items[i]->scope;
        if (scope && (!nearest || shared_length(scope->path, wanted) >
                                      shared_length(nearest->scope->path, wanted)))
            nearest = boxes.items[i];
    }
    tg_buffer names = {.arena = diagram->arena};
    for (size_t i = 0, count = 0; nearest && i < nearest->parent->children.count; i++) {
        const tg_scope *scope = nearest->parent->children.items[i]->scope;
        if (scope && count++ < SUGGESTIONS)
            tg_buffer_printf(&names, "%s`%s`", count > 1 ? ", " : "; there are ", scope->path);
    }
    tg_fail(diagram->graph->ctx, TG_INVALID, "no module `%s` has an operator in this graph%s",
            tg_printable(diagram->arena, wanted),
            tg_printable(diagram->arena, tg_buffer_text(&names)));
}

/* The first call of the module; for a list, the siblings from its first item to its last. */
static tg_boxes find_focus(const tg_diagram *diagram, tg_boxes boxes, const char *wanted)
{
    const tg_box *first = NULL;
    match best = NO_MATCH;
    for (size_t i = 0; i < boxes.count; i++) {
        match found = match_of(boxes.items[i], wanted);
        first = found > best ? boxes.items[i] : first;
        best = found > best ? found : best;
    }
    if (!first)
        refuse(diagram, boxes, wanted);
    tg_box **siblings = first->parent->children.items;
    size_t left = first->parent->children.count, count = 1;
    for (; *siblings != first; left--)
        siblings++;
    for (size_t i = 0; (best == IN_LIST || best == IN_LIST_AT_END) && i < left; i++)
        count = match_of(siblings[i], wanted) == best ? i + 1 : count;
    return (tg_boxes){TG_COPY(diagram->arena, tg_box *, siblings, count), count, count};
}

/* "from embed", "to output". */
static const char *far_end_name(tg_arena *arena, const char *word, const tg_box *box)
{
    if (!box->node)
        return box->name;
    const tg_scope *scope = box->node->site.scope;
    return tg_format(arena, "%s %s", word, scope ? scope->path : box->name);
}

typedef struct focus {
    tg_diagram *diagram;
    size_t begin, end; /* of the boxes in focus */
    tg_map edges;      /* to the input or output, by the place of a value in its box */
} focus;

static bool is_in_focus(const focus *self, const tg_box *box)
{
    return self->begin <= box->begin && box->begin < self->end;
}

/* The input or output for a wire that crosses the border. */
static tg_box *edge_for(focus *self, tg_box_kind kind, const tg_wire *wire, const char *name)
{
    tg_value *const *place = &wire->from->values[wire->slot];
    tg_box *edge = tg_map_get(&self->edges, (const void *)place);
    if (edge)
        return edge;
    edge = tg_box_new(self->diagram, kind, name, self->diagram->root);
    edge->values = place;
    edge->value_count = 1;
    if (kind == TG_BOX_OUTPUT)
        TG_PUSH(self->diagram->arena, &edge->wires, *wire);
    tg_map_put(self->diagram->arena, &self->edges, (const void *)place, edge);
    return edge;
}

static void add_inputs_of(focus *self, tg_box *box)
{
    size_t kept = 0;
    for (size_t i = 0; i < box->wires.count; i++) {
        tg_wire wire = box->wires.items[i];
        if (is_in_focus(self, wire.from)) {
            box->wires.items[kept++] = wire;
        } else if (!wire.is_size_only) {
            const char *name = far_end_name(self->diagram->arena, "from", wire.from);
            box->wires.items[kept++] = (tg_wire){edge_for(self, TG_BOX_INPUT, &wire, name)};
        }
    }
    box->wires.count = kept;
}

static void add_outputs_for(focus *self, const tg_box *reader, bool is_backward)
{
    if (is_in_focus(self, reader) || (reader->is_backward && !is_backward))
        return;
    for (size_t i = 0; i < reader->wires.count; i++) {
        const tg_wire *wire = &reader->wires.items[i];
        if (is_in_focus(self, wire->from) && !wire->is_size_only)
            edge_for(self, TG_BOX_OUTPUT, wire, far_end_name(self->diagram->arena, "to", reader));
    }
}

void tg_focus(tg_diagram *diagram, const char *path)
{
    tg_boxes boxes = tg_diagram_list(diagram);
    tg_boxes chosen = find_focus(diagram, boxes, path);
    tg_box *root = diagram->root, *first = chosen.items[0];
    focus self = {diagram, first->begin, chosen.items[chosen.count - 1]->end};
    root->children.count = root->operator_count = diagram->operators.count = 0;
    for (size_t i = self.begin; i < self.end; i++) {
        add_inputs_of(&self, boxes.items[i]);
        if (boxes.items[i]->node)
            TG_PUSH(diagram->arena, &diagram->operators, boxes.items[i]);
    }
    for (size_t i = 0; i < chosen.count; i++) {
        chosen.items[i]->parent = root;
        root->operator_count += chosen.items[i]->operator_count;
        TG_PUSH(diagram->arena, &root->children, chosen.items[i]);
    }
    for (size_t i = 0; i < boxes.count; i++)
        add_outputs_for(&self, boxes.items[i], first->is_backward);
    diagram->top_depth = first->scope->depth - (chosen.count > 1);
    if (chosen.count > 1)
        return;
    first->is_focus = true;
    first->name = first->scope->path;
}
