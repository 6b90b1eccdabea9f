#include "view/arrange.h"

/* How a value enters the group that is being given its ports. */
typedef struct entry {
    const tg_box *group;
    size_t place; /* of its one wire on the stack */
    tg_box *port;
} entry;

typedef struct port_maker {
    tg_diagram *diagram;
    bool for_saved;
    entry *entries;             /* by value id */
    TG_VEC(tg_wire *) entering; /* a stack, with a run of wires for each open group */
} port_maker;

static tg_box *new_port(tg_diagram *diagram, tg_box *group, tg_wire wire)
{
    tg_box *port = tg_box_new(diagram, TG_BOX_PORT, "in", group);
    port->values = wire.from->values + wire.slot;
    port->value_count = 1;
    port->begin = group->begin;
    TG_PUSH(diagram->arena, &port->wires, wire);
    return port;
}

/* Returns false if `wire` now starts at a port, and so no longer enters `group`. */
static bool enter(port_maker *p, tg_box *group, tg_wire *wire, size_t place)
{
    if (!p->for_saved && group->is_backward && !wire->from->is_backward)
        return true;
    entry *known = &p->entries[tg_wire_value(wire)->id];
    if (known->group != group || p->entering.items[known->place]->from != wire->from) {
        *known = (entry){group, place, NULL};
        return true;
    }
    if (!known->port) {
        known->port = new_port(p->diagram, group, *wire);
        *p->entering.items[known->place] = (tg_wire){known->port, 0, false};
        p->entering.items[known->place] = known->port->wires.items;
    }
    *wire = (tg_wire){known->port, 0, false};
    return false;
}

/* Pushes the wires that enter `box`, with no value twice. */
static void collect_entering(port_maker *p, tg_box *box)
{
    size_t start = p->entering.count, kept = start;
    for (size_t i = 0; i < box->wires.count; i++)
        if (!box->wires.items[i].is_size_only)
            TG_PUSH(p->diagram->arena, &p->entering, &box->wires.items[i]);
    for (size_t i = 0; i < box->children.count; i++)
        collect_entering(p, box->children.items[i]);
    for (size_t i = start; i < p->entering.count; i++) {
        tg_wire *wire = p->entering.items[i];
        if (!tg_box_holds(box, wire->from) &&
            (box->kind != TG_BOX_GROUP || enter(p, box, wire, kept)))
            p->entering.items[kept++] = wire;
    }
    p->entering.count = kept;
}

void tg_add_ports(tg_diagram *diagram, bool for_saved)
{
    tg_diagram_list(diagram);
    port_maker p = {diagram, for_saved, TG_ARRAY(diagram->arena, entry, diagram->value_count)};
    collect_entering(&p, diagram->root);
}
