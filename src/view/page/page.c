/* The page: page.html, with a picture as JSON and the script that shows it. model.js describes the
 * JSON. Users' text appears nowhere else. */
#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/paths.h"
#include "view/caption.h"
#include "view/findings.h"
#include "view/fold.h"
#include "view/page/facts.h"
#include "view/picture.h"
#include "view/totals.h"

/* The page before and after the JSON, which cmake/embed_page.cmake makes. */
extern const unsigned char tg_page_start[], tg_page_end[];

enum { FIRST_VIEW = 15 /* boxes */, CONTEXT_LINES = 4, LONGEST_LINE = 240 /* bytes */ };

// clang-format off
#define COLUMNS(X) \
    X(parent) X(look) X(title) X(detail) X(closedDetail) X(path) X(remark) X(finding) X(facts) \
    X(file) X(line) X(parameters) X(bytes) X(nanoseconds) X(peak) X(gradient) \
    X(original) X(hiddenBy) X(repeats) X(stride) X(opening)
// clang-format on
#define COLUMN_FIELD(name) tg_buffer name;

typedef struct columns {
    COLUMNS(COLUMN_FIELD)
} columns;

/* JSON values that are written once, and referred to by their number. */
typedef struct table {
    tg_buffer text;
    tg_map by_hash;
    size_t count;
} table;

typedef struct table_entry {
    size_t number, start, size;
} table_entry;

typedef struct writer {
    const tg_drawing *drawing;
    tg_arena *arena;
    tg_picture picture;
    tg_buffer json, item;
    table texts, facts;
    columns columns;
    tg_boxes boxes;      /* those of the picture's list, then the groups that were made after it */
    tg_boxes shown;      /* parents first */
    size_t *numbers;     /* by box id: its place in `boxes` */
    size_t *found_boxes; /* by finding: the number of the first box that has it, or 0 */
    TG_VEC(const char *) files;
    tg_map lines; /* by interned file and line; line 0 marks the file as listed */
} writer;

/* JSON. */

static void separate(tg_buffer *out)
{
    if (out->size > 0 && !strchr("[{:", out->data[out->size - 1]))
        tg_buffer_putc(out, ',');
}

static void put_int(tg_buffer *out, int64_t number)
{
    separate(out);
    tg_buffer_int(out, number);
}

/* JSON has no infinity, but a number that is too large reads as one. */
static void put_real(tg_buffer *out, double number)
{
    separate(out);
    if (number < 0)
        tg_buffer_puts(out, "-1");
    else if (isfinite(number))
        tg_buffer_double(out, number);
    else
        tg_buffer_puts(out, "1e999");
}

static void put_string(tg_buffer *out, const char *text)
{
    separate(out);
    tg_json_string(out, text ? text : "");
}

/* Starts a value: `"key":[`. The key may be NULL, and the bracket empty. */
static void begin(tg_buffer *out, const char *key, const char *bracket)
{
    separate(out);
    if (key)
        tg_buffer_printf(out, "\"%s\":", key);
    tg_buffer_puts(out, bracket);
}

static void put_array(tg_buffer *out, const char *key, const tg_buffer *items)
{
    begin(out, key, "[");
    tg_buffer_add(out, items->data, items->size);
    tg_buffer_putc(out, ']');
}

/* The number that the writer's `item` has in the table. Empties the item. */
static int64_t take_item(writer *w, table *t)
{
    size_t size = w->item.size;
    w->item.size = 0;
    uint64_t hash = tg_hash_bytes(0, w->item.data, size);
    tg_map_entry *entry = tg_map_insert(w->arena, &t->by_hash, t, (uintptr_t)hash);
    const table_entry *known = entry->constant;
    if (known && known->size == size &&
        memcmp(t->text.data + known->start, w->item.data, size) == 0)
        return (int64_t)known->number;
    separate(&t->text);
    table_entry added = {t->count++, t->text.size, size};
    tg_buffer_add(&t->text, w->item.data, size);
    entry->constant = TG_COPY(w->arena, table_entry, &added, 1);
    return (int64_t)added.number;
}

static void put_text(writer *w, tg_buffer *out, const char *text)
{
    tg_json_string(&w->item, text ? text : "");
    put_int(out, take_item(w, &w->texts));
}

/* Boxes. */

static void list_shown(writer *w, tg_box *box)
{
    if (box->parent && w->numbers[box->id] == 0) {
        w->numbers[box->id] = w->boxes.count;
        TG_PUSH(w->arena, &w->boxes, box);
    }
    TG_PUSH(w->arena, &w->shown, box);
    for (size_t i = 0; box->kind == TG_BOX_GROUP && i < box->children.count; i++)
        list_shown(w, box->children.items[i]);
}

static void number_boxes(writer *w)
{
    for (size_t i = 0; i < w->picture.boxes.count; i++) {
        w->numbers[w->picture.boxes.items[i]->id] = i;
        TG_PUSH(w->arena, &w->boxes, w->picture.boxes.items[i]);
    }
    list_shown(w, w->picture.diagram->root);
}

static int64_t number_of(const writer *w, const tg_box *box)
{
    return box ? (int64_t)w->numbers[box->id] : -1;
}

/* Of a module: a line of its own code, or the line that calls it if it is a single operator. */
static tg_location location_of(const tg_box *box)
{
    if (box->node || box->owner)
        return (box->node ? box->node : box->owner)->site.location;
    for (size_t i = 0; box->kind == TG_BOX_GROUP && i < box->children.count; i++) {
        const tg_box *child = box->children.items[i];
        if (child->operator_count == 1 || (child->operator_count > 1 && !child->scope))
            return location_of(child);
    }
    return (tg_location){0};
}

static void put_location(writer *w, tg_location location)
{
    const char *file = tg_intern(w->drawing->graph->ctx, location.file);
    put_text(w, &w->columns.file, file && !w->drawing->read_source ? tg_source_name(file) : file);
    put_int(&w->columns.line, location.line);
    if (!file || location.line <= 0 || !w->drawing->read_source)
        return;
    if (tg_map_insert(w->arena, &w->lines, file, 0)->number++ == 0)
        TG_PUSH(w->arena, &w->files, file);
    tg_map_insert(w->arena, &w->lines, file, (uintptr_t)location.line);
}

static const char *path_of(const tg_box *box)
{
    if (box->kind == TG_BOX_WEIGHT)
        return box->values[0]->name;
    const tg_node *node = box->node ? box->node : box->owner;
    const tg_scope *scope = node ? node->site.scope : box->scope;
    return scope ? scope->path : NULL;
}

/* A run of one box is known by that box. */
static void put_caption(writer *w, const tg_box *box)
{
    static const char *const looks[] = {
        [TG_LOOK_INPUT] = "input",     [TG_LOOK_OUTPUT] = "output",
        [TG_LOOK_WEIGHT] = "weight",   [TG_LOOK_OPERATOR] = "operator",
        [TG_LOOK_CONTROL] = "control", [TG_LOOK_LAYER] = "layer",
        [TG_LOOK_BLOCK] = "block",     [TG_LOOK_BACKWARD] = "backward"};
    const tg_box *face =
        box->repeats > 0 && box->children.count == 1 ? box->children.items[0] : box;
    tg_caption caption = tg_caption_of(w->arena, face, box->name);
    put_text(w, &w->columns.look, looks[tg_look_of(face)]);
    put_text(w, &w->columns.title, caption.title);
    put_text(w, &w->columns.detail, caption.detail);
    put_text(w, &w->columns.closedDetail, tg_closed_detail(w->arena, face, caption.detail));
    put_text(w, &w->columns.path, path_of(box));
    put_text(w, &w->columns.remark, tg_remark_on(box));
}

static void put_totals(writer *w, const tg_box *box)
{
    const tg_totals *totals = box->totals;
    put_int(&w->columns.parameters, totals->parameters);
    put_int(&w->columns.bytes, totals->bytes);
    put_int(&w->columns.nanoseconds, totals->nanoseconds);
    put_real(&w->columns.peak, totals->has_nan || totals->has_infinity ? INFINITY : totals->peak);
    put_real(&w->columns.gradient, totals->gradient_norm);

    const tg_finding *findings = w->drawing->graph->findings.items;
    const tg_finding *own = tg_box_finding(w->picture.diagram, box);
    const tg_finding *gravest = totals->finding ? totals->finding : own;
    put_int(&w->columns.finding, gravest ? gravest - findings : -1);
    if (own && w->found_boxes[own - findings] == 0)
        w->found_boxes[own - findings] = w->numbers[box->id];
}

static bool is_seen_open(const writer *w, const tg_box *group)
{
    return !group || (w->picture.is_open[group->id] && is_seen_open(w, group->parent));
}

static void put_box(writer *w, const tg_box *box)
{
    enum { CANNOT_OPEN, CLOSED, OPEN };
    put_int(&w->columns.parent, number_of(w, box->parent));
    put_caption(w, box);
    put_totals(w, box);
    put_location(w, location_of(box));
    tg_print_facts(&w->item, box);
    put_int(&w->columns.facts, take_item(w, &w->facts));
    put_int(&w->columns.original, number_of(w, box->original));
    put_int(&w->columns.hiddenBy, number_of(w, box->hidden_by));
    put_int(&w->columns.repeats, (int64_t)box->repeats);
    put_int(&w->columns.stride, (int64_t)box->stride);
    bool is_group = box->kind == TG_BOX_GROUP;
    bool is_open = is_group && (box->repeats > 0 || is_seen_open(w, box));
    bool can_open = is_group && (box->repeats > 0 || tg_can_open(box));
    put_int(&w->columns.opening, is_open ? OPEN : can_open ? CLOSED : CANNOT_OPEN);
}

static void put_boxes(writer *w)
{
#define START_COLUMN(name) w->columns.name.arena = w->arena;
    COLUMNS(START_COLUMN)
    for (size_t i = 0; i < w->boxes.count; i++)
        put_box(w, w->boxes.items[i]);
    begin(&w->json, "boxes", "{");
#define PUT_COLUMN(name) put_array(&w->json, #name, &w->columns.name);
    COLUMNS(PUT_COLUMN)
    tg_buffer_putc(&w->json, '}');
    begin(&w->json, "listedCount", "");
    put_int(&w->json, (int64_t)w->picture.boxes.count);
    begin(&w->json, "shown", "[");
    for (size_t i = 0; i < w->shown.count; i++)
        put_int(&w->json, number_of(w, w->shown.items[i]));
    tg_buffer_putc(&w->json, ']');
}

/* Wires. Weights, and their gradients and new values, are only in the panel. */

static bool is_drawn(const tg_box *box)
{
    return !box->parent || box->parent->kind == TG_BOX_GROUP;
}

static const char *kind_of(const tg_wire *wire, const tg_box *reader)
{
    bool is_forward = !wire->from->is_backward && !wire->from->is_update;
    if (is_forward && reader->is_backward)
        return "saved";
    return wire->is_size_only ? "size" : "data";
}

static void put_wires(writer *w)
{
    begin(&w->json, "wires", "[");
    for (size_t i = 0; i < w->picture.boxes.count; i++) {
        tg_box *reader = w->picture.boxes.items[i];
        for (size_t k = 0; is_drawn(reader) && k < reader->wires.count; k++) {
            const tg_wire *wire = &reader->wires.items[k];
            if (!is_drawn(wire->from))
                continue;
            begin(&w->json, NULL, "[");
            put_int(&w->json, number_of(w, wire->from));
            put_int(&w->json, number_of(w, tg_shown_box(reader)));
            put_text(w, &w->json, kind_of(wire, reader));
            put_text(w, &w->json, tg_shape_text(w->arena, &tg_wire_value(wire)->type));
            tg_buffer_putc(&w->json, ']');
        }
    }
    tg_buffer_putc(&w->json, ']');
}

/* The rest. */

static void put_field(tg_buffer *out, const char *key, const char *text)
{
    begin(out, key, "");
    put_string(out, text);
}

static void put_findings(writer *w)
{
    static const char *const severities[] = {
        [TG_NOTE] = "note", [TG_WARNING] = "warning", [TG_BLOCKER] = "fault"};
    const tg_graph *graph = w->drawing->graph;
    begin(&w->json, "findings", "[");
    for (size_t i = 0; i < graph->findings.count; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        begin(&w->json, NULL, "{");
        put_field(&w->json, "kind", finding->kind);
        put_field(&w->json, "severity",
                  tg_is_alarm(finding) ? "alarm" : severities[finding->severity]);
        put_field(&w->json, "message", finding->message);
        put_field(&w->json, "location", tg_location_text(w->arena, finding->site.location, false));
        begin(&w->json, "box", "");
        put_int(&w->json, w->found_boxes[i] > 0 ? (int64_t)w->found_boxes[i] : -1);
        tg_buffer_putc(&w->json, '}');
    }
    tg_buffer_putc(&w->json, ']');
    begin(&w->json, "changes", "[");
    for (size_t i = 0; i < w->boxes.count; i++)
        if (w->boxes.items[i]->mark)
            put_int(&w->json, (int64_t)i);
    tg_buffer_putc(&w->json, ']');
}

static bool is_near_a_box(const writer *w, const char *file, size_t line)
{
    size_t first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
    for (size_t near = first; near <= line + CONTEXT_LINES; near++)
        if (tg_map_find(&w->lines, file, near))
            return true;
    return false;
}

static void put_source(writer *w, const char *file)
{
    const char *text = w->drawing->read_source(w->arena, file, w->drawing->reader);
    for (size_t line = 1; text && *text; line++) {
        size_t length = strcspn(text, "\n"), shown = strcspn(text, "\r\n");
        if (is_near_a_box(w, file, line)) {
            begin(&w->json, NULL, "[");
            put_text(w, &w->json, file);
            put_int(&w->json, (int64_t)line);
            put_string(&w->json, tg_format(w->arena, "%.*s",
                                           shown < LONGEST_LINE ? (int)shown : LONGEST_LINE, text));
            tg_buffer_putc(&w->json, ']');
        }
        text += length + (text[length] == '\n');
    }
}

static void put_json(writer *w)
{
    const tg_graph *graph = w->drawing->graph;
    begin(&w->json, NULL, "{");
    put_field(&w->json, "name", graph->name);
    put_boxes(w);
    put_wires(w);
    put_findings(w);
    begin(&w->json, "source", "[");
    for (size_t i = 0; i < w->files.count; i++)
        put_source(w, w->files.items[i]);
    tg_buffer_putc(&w->json, ']');
    put_array(&w->json, "facts", &w->facts.text);
    put_array(&w->json, "texts", &w->texts.text);
    tg_buffer_putc(&w->json, '}');
}

void tg_print_page(tg_buffer *out, const tg_drawing *drawing)
{
    tg_arena *arena = tg_scratch(drawing->graph->ctx);
    writer w = {
        .drawing = drawing, .arena = arena, .picture = tg_picture_new(drawing, FIRST_VIEW, arena)};
    w.json.arena = w.item.arena = w.texts.text.arena = w.facts.text.arena = arena;
    w.numbers = TG_ARRAY(arena, size_t, w.picture.diagram->box_count);
    w.found_boxes = TG_ARRAY(arena, size_t, drawing->graph->findings.count);
    number_boxes(&w);
    put_json(&w);

    tg_buffer_puts(out, (const char *)tg_page_start);
    /* With no `<` in it, nothing can end the element that holds the JSON. */
    for (const char *at = tg_buffer_text(&w.json); *at;) {
        size_t length = strcspn(at, "<");
        tg_buffer_add(out, at, length);
        tg_buffer_puts(out, at[length] ? "\\u003c" : "");
        at += length + (at[length] != '\0');
    }
    tg_buffer_puts(out, (const char *)tg_page_end);
}
