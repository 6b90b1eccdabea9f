#include "tensorboard/write/graph_def.h"

#include <string.h>

#include "base/protobuf.h"
#include "tensorboard/proto.h"
#include "tensorboard/write.h"
#include "tensorboard/write/attributes.h"
#include "view/arrange.h"
#include "view/totals.h"

enum { RUN_STEP_STATS = 1, STEP_DEVICE_STATS = 1, DEVICE_NAME = 1, DEVICE_NODE_STATS = 2 };
enum { STATS_NAME = 1, STATS_START = 2, STATS_DURATION = 5, STATS_MEMORY = 6 };
enum { MEMORY_ALLOCATOR = 1, MEMORY_BYTES = 2 };

enum {
    LONGEST_GROUP = 200,    /* the page lays a chain out by recursion, and slowly */
    USUAL_NODE = 400,       /* bytes, with some to spare */
    NOTABLE_TIME = 2000000, /* nanoseconds */
    NOTABLE_PART = 5,       /* a fifth */
    WEIGHT_CROWD = 10       /* more weights than this would push their operator aside */
};

typedef struct encoder {
    tg_diagram *diagram;
    tg_context *ctx;
    tg_arena *arena;
    tg_buffer *out;
    tg_buffer text; /* scratch */
    tg_attr_encoder attrs;
    const char **paths; /* by box id */
    tg_map name_counts; /* by segment, and the id of the group */
    tg_map op_types;    /* by operator */
} encoder;

/* Names. */

bool tg_tensorboard_reserves(const char *name)
{
    /* The page keeps names as keys of plain JavaScript objects. */
    static const char *const reserved[] = {
        "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__",
        "__proto__",        "__root__",         "constructor",      "hasOwnProperty",
        "isPrototypeOf",    "length",           "toLocaleString",   "propertyIsEnumerable",
        "toString",         "valueOf"};
    for (size_t i = 0; i < TG_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return true;
    return tg_starts_with(name, "__function_library__");
}

static size_t *name_count(encoder *e, const tg_box *group)
{
    const char *segment = tg_intern_bytes(e->ctx, e->text.data, e->text.size);
    return &tg_map_insert(e->arena, &e->name_counts, segment, group->id)->number;
}

/* Turns the second `add` of a group into `add[2]`. TensorBoard would fold `add_2` into a series. */
static void make_unique(encoder *e, const tg_box *group)
{
    size_t size = e->text.size;
    for (size_t count = ++*name_count(e, group); count > 1; count = ++*name_count(e, group)) {
        tg_buffer_putc(&e->text, '[');
        tg_buffer_int(&e->text, (int64_t)count);
        tg_buffer_putc(&e->text, ']');
        if (++*name_count(e, group) == 1)
            return;
        e->text.size = size;
    }
}

static void name_box(encoder *e, const tg_box *box, const tg_box *group)
{
    e->text.size = 0;
    if (!group->parent && tg_tensorboard_reserves(box->name))
        tg_buffer_putc(&e->text, '_');
    tg_add_segment(&e->text, box->name);
    if (box->scope && box->scope->class_name[0] && tg_is_index(box->name)) {
        tg_buffer_putc(&e->text, '.');
        tg_add_segment(&e->text, box->scope->class_name);
    }
    if (box->owner && box->owner->op->schema && box->owner->site.location.line > 0)
        tg_buffer_printf(&e->text, ", line %d", box->owner->site.location.line);
    make_unique(e, group);

    size_t prefix = group->parent ? strlen(e->paths[group->id]) + 1 : 0;
    char *path = TG_ARRAY(e->arena, char, prefix + e->text.size + 1);
    if (prefix > 0) {
        memcpy(path, e->paths[group->id], prefix - 1);
        path[prefix - 1] = '/';
    }
    memcpy(path + prefix, e->text.data, e->text.size);
    e->paths[box->id] = path;
}

static void name_children(encoder *e, const tg_box *box, const tg_box *group)
{
    for (size_t i = 0; i < box->children.count; i++) {
        const tg_box *child = box->children.items[i];
        if (!e->paths[child->id])
            name_box(e, child, group);
        name_children(e, child, child->kind == TG_BOX_GROUP ? child : group);
    }
}

/* Inputs come first, then outputs, so that they keep their names where a module has the same. */
static void name_boxes(encoder *e)
{
    const tg_box *root = e->diagram->root;
    e->paths = TG_ARRAY(e->arena, const char *, e->diagram->box_count);
    for (size_t i = 0; i < root->children.count; i++)
        if (root->children.items[i]->operator_count == 0)
            name_box(e, root->children.items[i], root);
    name_children(e, root, root);
}

/* Nodes. */

/* The prefix keeps a type from being one that the page treats specially, such as `NoOp`; but any
 * type with "Const" in it is shrunk to a dot. */
static const char *operator_type(encoder *e, const tg_op *op)
{
    const char *known = tg_map_get(&e->op_types, op);
    if (known)
        return known;
    tg_buffer type = {.arena = e->arena};
    tg_add_segment(&type, op->space[0] ? op->space : "op");
    tg_buffer_puts(&type, "::");
    tg_add_segment(&type, op->base);
    tg_buffer_text(&type);
    for (char *at = strstr(type.data, "Const"); at; at = strstr(at, "Const"))
        *at = 'c';
    tg_map_put(e->arena, &e->op_types, op, type.data);
    return type.data;
}

static const char *node_type(encoder *e, const tg_box *box)
{
    switch (box->kind) {
    case TG_BOX_INPUT:
        return "Input";
    case TG_BOX_WEIGHT:
        return box->values[0]->origin == TG_ORIGIN_CONSTANT ? "Literal" : "Parameter";
    case TG_BOX_OUTPUT:
        return "Output";
    case TG_BOX_OPERATOR:
        return operator_type(e, box->node->op);
    default:
        return "Port";
    }
}

static void put_input(encoder *e, const tg_wire *wire)
{
    size_t input = tg_pb_open(e->out, NODE_INPUT);
    if (wire->is_size_only)
        tg_buffer_putc(e->out, '^'); /* a control edge, which is drawn dashed */
    tg_buffer_puts(e->out, e->paths[wire->from->id]);
    if (wire->slot > 0 && !wire->is_size_only) {
        tg_buffer_putc(e->out, ':');
        tg_buffer_int(e->out, wire->slot);
    }
    tg_pb_close(e->out, input);
}

static void put_node(encoder *e, const tg_box *box)
{
    size_t node = tg_pb_open(e->out, GRAPH_NODE);
    tg_pb_string(e->out, NODE_NAME, e->paths[box->id]);
    tg_pb_string(e->out, NODE_OP, node_type(e, box));
    for (size_t i = 0; i < box->wires.count; i++)
        put_input(e, &box->wires.items[i]);
    tg_put_attrs(&e->attrs, box);
    tg_pb_close(e->out, node);
}

/* Profiles. */

/* A module that spends much of its time outside operators gets a box for that time, which has no
 * edge. Returns the time of the whole of `box`. */
static int64_t add_python_time(tg_diagram *diagram, tg_box *box)
{
    int64_t inside = box->node ? tg_capped_sum(0, box->node->nanoseconds) : 0;
    for (size_t i = 0; i < box->children.count; i++)
        inside = tg_capped_sum(inside, add_python_time(diagram, box->children.items[i]));
    int64_t whole = box->scope ? box->scope->nanoseconds : 0;
    whole = box->parent ? whole : diagram->graph->nanoseconds;
    if (whole - inside >= NOTABLE_TIME && whole - inside >= whole / NOTABLE_PART) {
        tg_node node = {.op = tg_op_foreign(diagram->graph->ctx, "truegraph", "Python"),
                        .site = {box->scope},
                        .nanoseconds = whole - inside};
        tg_box *marker = tg_box_new(diagram, TG_BOX_OPERATOR, "Python", box);
        marker->node = TG_COPY(diagram->arena, tg_node, &node, 1);
        marker->is_marker = true;
    }
    return whole > inside ? whole : inside;
}

/* The page takes a group's time from its first start to its last end, so operators are laid end
 * to end. It ignores a start or a duration of 0, and a device that is not named like this one. */
static void put_profile(const encoder *e, tg_boxes boxes, tg_buffer *out)
{
    size_t step = tg_pb_open(out, RUN_STEP_STATS);
    size_t device = tg_pb_open(out, STEP_DEVICE_STATS);
    tg_pb_string(out, DEVICE_NAME, "/device:ANY:0");
    int64_t start = 1;
    for (size_t i = 0; i < boxes.count; i++) {
        const tg_box *box = boxes.items[i];
        if (!box->node)
            continue;
        int64_t microseconds = box->node->nanoseconds >= 1000 ? box->node->nanoseconds / 1000 : 1;
        size_t stats = tg_pb_open(out, DEVICE_NODE_STATS);
        tg_pb_string(out, STATS_NAME, e->paths[box->id]);
        tg_pb_int(out, STATS_START, start);
        tg_pb_int(out, STATS_DURATION, microseconds);
        size_t memory = tg_pb_open(out, STATS_MEMORY);
        tg_pb_string(out, MEMORY_ALLOCATOR, "results");
        tg_pb_int(out, MEMORY_BYTES, tg_result_bytes(box));
        tg_pb_close(out, memory);
        tg_pb_close(out, stats);
        start = microseconds <= INT64_MAX - start ? start + microseconds : start;
    }
    tg_pb_close(out, device);
    tg_pb_close(out, step);
}

static void gather_weights(tg_diagram *diagram)
{
    for (size_t i = 0; i < diagram->operators.count; i++) {
        tg_box *box = diagram->operators.items[i];
        size_t count = 0;
        while (count < box->children.count && box->children.items[count]->kind == TG_BOX_WEIGHT)
            count++;
        if (count <= WEIGHT_CROWD)
            continue;
        tg_box *group = tg_wrap_boxes(diagram, box->children.items, count, "weights");
        box->children.items += count - 1;
        box->children.capacity = box->children.count -= count - 1;
        box->children.items[0] = group;
    }
}

/* A buffer that grows leaves its earlier copies in the arena. */
static void reserve(tg_buffer *buffer, size_t size)
{
    tg_buffer_extend(buffer, size);
    buffer->size -= size;
}

void tg_encode_graph_def(const tg_graph *graph, tg_arena *arena, tg_buffer *graph_def,
                         tg_buffer *run_metadata)
{
    tg_diagram *diagram = tg_diagram_new(graph, arena);
    if (graph->is_profiled)
        add_python_time(diagram, diagram->root);
    tg_open_wrappers(diagram);
    tg_gather_clutter(diagram);
    tg_gather_stacks(diagram);
    gather_weights(diagram);
    tg_split_long_groups(diagram, LONGEST_GROUP);
    tg_split_busy_groups(diagram);
    tg_add_ports(diagram, true);

    encoder e = {.diagram = diagram,
                 .ctx = graph->ctx,
                 .arena = arena,
                 .out = graph_def,
                 .text = {.arena = arena},
                 .attrs = {diagram, arena, graph_def, {arena}, {arena}}};
    name_boxes(&e);
    tg_boxes boxes = tg_diagram_list(diagram);
    reserve(graph_def, boxes.count * USUAL_NODE);
    for (size_t i = 0; i < boxes.count; i++)
        if (boxes.items[i]->kind != TG_BOX_GROUP)
            put_node(&e, boxes.items[i]);
    if (graph->is_profiled)
        put_profile(&e, boxes, run_metadata);
}
