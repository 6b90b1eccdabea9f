/* A picture in Graphviz's language. Users' text appears only in labels and tooltips. */
#include <string.h>

#include "view/caption.h"
#include "view/picture.h"
#include "view/totals.h"

enum { READABLE_BOXES = 34, LABEL_LENGTH = 48, TOOLTIP_LENGTH = 400 };
enum { LEGEND_WIDTH = 64, LEGEND_LENGTH = 400, LEGEND_FINDINGS = 8 };

#define INK "#1f2933"
#define GREY "#616e7c"
#define LINE "#7b8794"
#define BLUE "#3b6fb8"
#define ORANGE "#d08b3c"
#define YELLOW "#c59a1b"
#define RED "#c62828"
#define LEGEND_BREAK                                                                               \
    "<font point-size=\"12\"> </font><br align=\"left\"/>" /* with some leading                    \
                                                            */

typedef struct paint {
    const char *fill, *line;
} paint;

typedef struct printer {
    tg_buffer *out;
    tg_arena *arena;
    tg_picture picture;
    tg_buffer printable; /* scratch */
    bool shows_dead_code;
} printer;

/* Text. */

static const char *escape_for(const char *at)
{
    switch (*at) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&quot;";
    case '\\': /* Graphviz would expand "\N" and the like */
        return "\\\\";
    default: /* XML forbids U+FFFE and U+FFFF */
        return tg_starts_with(at, "\xEF\xBF\xBE") || tg_starts_with(at, "\xEF\xBF\xBF") ? "?"
                                                                                        : NULL;
    }
}

/* Writes at most `limit` characters of `text`. */
static void put_text(printer *p, const char *text, size_t limit)
{
    p->printable.size = 0;
    tg_buffer_printable(&p->printable, text);
    const char *at = tg_buffer_text(&p->printable), *end = at + p->printable.size;
    for (size_t count = 0; at < end && count < limit; count++) {
        size_t length = tg_utf8_length(at, (size_t)(end - at));
        const char *escape = escape_for(at);
        if (escape)
            tg_buffer_puts(p->out, escape);
        else
            tg_buffer_add(p->out, at, length);
        at += length;
    }
    if (at < end)
        tg_buffer_puts(p->out, "...");
}

/* Graphviz rejects an element with nothing in it. */
static void put_in_font(printer *p, const char *font, const char *text)
{
    tg_buffer_printf(p->out, "<font %s>", font);
    put_text(p, text[0] ? text : " ", LABEL_LENGTH);
    tg_buffer_puts(p->out, "</font>");
}

static void put_small_line(printer *p, const char *color, const char *text)
{
    if (!text || !text[0])
        return;
    tg_buffer_puts(p->out, "<br/>");
    put_in_font(p, tg_format(p->arena, "point-size=\"9\" color=\"%s\"", color), text);
}

static void put_repeats(printer *p, size_t repeats)
{
    if (repeats > 1)
        tg_buffer_printf(p->out, "<font point-size=\"14\" color=\"%s\"><b>&#160; x %zu</b></font>",
                         BLUE, repeats);
}

/* Boxes. */

static paint paint_for(const tg_box *box)
{
    static const paint paints[] = {
        [TG_LOOK_INPUT] = {"#dcf2e3", "#4c9a68"},  [TG_LOOK_OUTPUT] = {"#e9e1f7", "#8264b8"},
        [TG_LOOK_WEIGHT] = {"#f0f2f5", "#cbd2d9"}, [TG_LOOK_OPERATOR] = {"#ffffff", "#9aa5b1"},
        [TG_LOOK_CONTROL] = {"#fef3c7", YELLOW},   [TG_LOOK_LAYER] = {"#dbeafe", "#5b8bd0"},
        [TG_LOOK_BLOCK] = {"#bcd7fb", BLUE},       [TG_LOOK_BACKWARD] = {"#ffedd5", ORANGE}};
    const char *change = box->totals->change;
    if (tg_equal(change, "added"))
        return (paint){"#b9f0c8", "#15803d"};
    if (change && !tg_equal(change, "removed"))
        return (paint){"#fde68a", "#b45309"};
    if (change || box->totals->finding)
        return (paint){"#fde3e1", RED};
    return box->is_dead ? (paint){"#f0f2f5", GREY} : paints[tg_look_of(box)];
}

/* What the pointer shows in an SVG file. */
static void put_tooltip(printer *p, const tg_box *box)
{
    const char *text = box->scope ? box->scope->path : box->name;
    const tg_box *inner = box;
    if (box->kind == TG_BOX_GROUP && box->children.count == 1)
        inner = box->children.items[0];
    if (inner->node)
        text = tg_format(p->arena, "%s(%s) %s", inner->node->op->name,
                         tg_settings_text(p->arena, inner),
                         tg_location_text(p->arena, inner->node->site.location, false));
    else if (box->kind == TG_BOX_WEIGHT && box->values[0]->name)
        text = box->values[0]->name;
    if (inner->value_count > 0 && inner->values[0]->statistics)
        text = tg_format(p->arena, "%s: %s", text,
                         tg_statistics_text(p->arena, inner->values[0]->statistics));
    if (inner->mark && inner->mark->before)
        text = tg_format(p->arena, "%s; was %s", text, inner->mark->before);
    tg_buffer_puts(p->out, "tooltip=<");
    put_text(p, text[0] ? text : " ", TOOLTIP_LENGTH);
    tg_buffer_putc(p->out, '>');
}

/* `run` is the folded run that `box` is the whole repeat of, or NULL. */
static void put_node(printer *p, const tg_box *box, const tg_box *run)
{
    paint colors = paint_for(box);
    p->shows_dead_code = p->shows_dead_code || box->is_dead;
    bool is_small = box->kind == TG_BOX_WEIGHT || box->parent->kind == TG_BOX_OPERATOR;
    tg_buffer_printf(p->out, "  n%u [label=<", (unsigned)box->id);
    tg_caption text = tg_caption_of(p->arena, box, run ? run->name : box->name);
    put_in_font(p, is_small ? "point-size=\"9\"" : "point-size=\"12\"", text.title);
    put_repeats(p, run ? run->repeats : 1);
    put_small_line(p, GREY, tg_closed_detail(p->arena, box, text.detail));
    const char *change = box->totals->change;
    put_small_line(p, change ? colors.line : RED, tg_remark_on(box));
    tg_buffer_printf(p->out, ">, fillcolor=\"%s\", color=\"%s\", ", colors.fill, colors.line);
    if (box->is_dead || tg_equal(change, "removed"))
        tg_buffer_puts(p->out, "style=\"rounded,filled,dashed\", ");
    if (box->scope)
        tg_buffer_puts(p->out, "width=1.7, ");
    if (box->totals->finding || change || run)
        tg_buffer_puts(p->out, "penwidth=2, ");
    if (is_small)
        tg_buffer_puts(p->out, "style=filled, margin=\"0.06,0.03\", ");
    put_tooltip(p, box);
    tg_buffer_puts(p->out, "];\n");
}

static void put_box(printer *p, const tg_box *box, const tg_box *run, int level);

static void put_cluster(printer *p, const tg_box *group, const tg_box *run, int level)
{
    const tg_box *titled = run ? run : group;
    const char *fill = level % 2 ? "#ffffff" : "#f4f7fb";
    if (group->is_backward)
        fill = level % 2 ? "#ffffff" : "#fffaf2";
    if (group->owner)
        fill = "#fffbeb";
    const char *line = titled->repeats ? BLUE : group->owner ? YELLOW : "#c3ccd6";
    if (tg_box_needs_attention(group))
        line = paint_for(group).line;
    tg_buffer_printf(p->out, "  subgraph cluster_%u {\n  label=<", (unsigned)group->id);
    /* Two short lines at the left edge keep clear of the arrow that comes down the middle. */
    tg_caption text = tg_caption_of(p->arena, group, titled->name);
    if (group->scope && (group->totals->frozen > 0 || group->totals->has_tied))
        text.detail = tg_closed_detail(p->arena, group, text.detail);
    else if (!group->scope && !group->owner)
        text.detail = "";
    if (tg_equal(text.title, "Sequential"))
        text = (tg_caption){text.detail, ""};
    put_in_font(p, "point-size=\"11\"", text.title);
    put_repeats(p, titled->repeats);
    tg_buffer_puts(p->out, "<br align=\"left\"/>");
    if (text.detail[0] && !tg_equal(text.detail, "Sequential")) {
        put_in_font(p, "point-size=\"9\" color=\"" GREY "\"", text.detail);
        tg_buffer_puts(p->out, "<br align=\"left\"/>");
    }
    tg_buffer_printf(p->out,
                     ">;\n  style=\"rounded,filled\"; fillcolor=\"%s\"; color=\"%s\"; penwidth=%d; "
                     "labelloc=t; labeljust=l; margin=10; ",
                     fill, line, titled->repeats || group->owner ? 2 : 1);
    put_tooltip(p, group);
    tg_buffer_puts(p->out, ";\n");
    for (size_t i = 0; i < group->children.count; i++)
        put_box(p, group->children.items[i], NULL, level + 1);
    tg_buffer_puts(p->out, "  }\n");
}

static void put_box(printer *p, const tg_box *box, const tg_box *run, int level)
{
    if (box->repeats > 0 && box->children.count == 1) {
        put_box(p, box->children.items[0], box, level);
    } else if (box->kind == TG_BOX_GROUP && p->picture.is_open[box->id]) {
        put_cluster(p, box, run, level);
    } else if (tg_box_is_junction(box)) {
        tg_buffer_printf(p->out, "  n%u [shape=point, height=0.06, color=\"" LINE "\"];\n",
                         (unsigned)box->id);
    } else {
        put_node(p, box, run);
    }
    for (size_t i = 0; box->kind != TG_BOX_GROUP && i < box->children.count; i++)
        put_node(p, box->children.items[i], NULL);
}

/* Graphviz bends an arrow away from its label where a longer one passes in an outer cluster. It
 * does not for an xlabel, but lets that lie on borders, which an arrow between siblings has none
 * of. */
static void put_shapes(printer *p, const tg_arrow *arrow)
{
    const tg_box *group = arrow->from->parent;
    if (arrow->is_main && group == arrow->to->parent && group->parent && group->parent->parent &&
        arrow->value_count == 1)
        tg_buffer_puts(p->out, "label=\" \", x");
    if (arrow->value_count > TG_ARROW_TYPES) {
        tg_buffer_printf(p->out, "label=\" %zu tensors\"", arrow->value_count);
        return;
    }
    tg_buffer_puts(p->out, "label=<");
    for (size_t i = 0; i < arrow->value_count; i++) {
        tg_buffer_puts(p->out, i > 0 ? "<br/>&#160;" : "&#160;");
        put_text(p, tg_shape_text(p->arena, arrow->types[i]), LABEL_LENGTH);
        tg_buffer_putc(p->out, ' ');
    }
    tg_buffer_putc(p->out, '>');
}

/* The backward pass flows upwards, so that it lies beside the forward one. */
static void put_arrow(printer *p, const tg_arrow *arrow)
{
    const tg_box *from = arrow->from, *to = arrow->to;
    bool is_upward = arrow->flow == TG_FLOW_BACKWARD;
    tg_buffer_printf(p->out, "  n%u -> n%u [", (unsigned)(is_upward ? to : from)->id,
                     (unsigned)(is_upward ? from : to)->id);
    if (tg_box_is_junction(to))
        tg_buffer_puts(p->out, "dir=none, ");
    else if (is_upward)
        tg_buffer_puts(p->out, "dir=back, ");
    if (arrow->flow != TG_FLOW_FORWARD)
        tg_buffer_printf(p->out, "color=\"%s\", ", is_upward ? ORANGE : "#cbd2d9");
    if (arrow->is_main && arrow->flow != TG_FLOW_SAVED)
        tg_buffer_puts(p->out, "weight=8, ");

    bool is_typed_at_an_end = from->kind == TG_BOX_INPUT || from->kind == TG_BOX_WEIGHT ||
                              from->kind == TG_BOX_PORT || to->kind == TG_BOX_OUTPUT;
    if (arrow->is_size_only)
        tg_buffer_puts(p->out, "style=dashed, label=\" size\"");
    else if (!is_typed_at_an_end && arrow->flow != TG_FLOW_SAVED)
        put_shapes(p, arrow);
    tg_buffer_puts(p->out, "];\n");
}

/* Breaks lines between words. `column` characters of the first are taken. */
static void put_wrapped(printer *p, const char *text, size_t column)
{
    for (const char *at = text; *at && at - text < LEGEND_LENGTH; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (column + length >= LEGEND_WIDTH) {
            tg_buffer_puts(p->out, LEGEND_BREAK "   ");
            column = 0;
        }
        length = length < LEGEND_LENGTH ? length : LEGEND_LENGTH;
        put_text(p, tg_format(p->arena, " %.*s", (int)length, at), LEGEND_WIDTH);
        column += length + 1;
        at += length;
    }
    tg_buffer_puts(p->out, LEGEND_BREAK);
}

/* Dead code is worth a line only if some of it is to be seen. */
static bool is_listed(const printer *p, const tg_finding *finding)
{
    return p->shows_dead_code || !tg_equal(finding->kind, "dead-code");
}

/* Lists the findings, the gravest first. */
static void put_legend(printer *p, const tg_graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->findings.count; i++)
        count += is_listed(p, &graph->findings.items[i]);
    if (count == 0)
        return;
    tg_buffer_puts(p->out, "  labelloc=b; labeljust=l;\n  label=<<font point-size=\"9\"> <br/>");
    size_t listed = 0;
    for (int severity = TG_BLOCKER; severity >= TG_NOTE; severity--) {
        for (size_t i = 0; i < graph->findings.count && listed < LEGEND_FINDINGS; i++) {
            const tg_finding *finding = &graph->findings.items[i];
            if ((int)finding->severity != severity || !is_listed(p, finding))
                continue;
            listed++;
            tg_buffer_printf(p->out, "<font color=\"%s\">", severity == TG_NOTE ? GREY : RED);
            put_text(p, finding->kind, LABEL_LENGTH);
            tg_buffer_puts(p->out, ":</font>");
            const char *at = tg_location_text(p->arena, finding->site.location, false);
            put_wrapped(p, tg_format(p->arena, at[0] ? "%s (%s)" : "%s%s", finding->message, at),
                        strlen(finding->kind));
        }
    }
    if (listed < count)
        tg_buffer_printf(p->out, "and %zu more<br align=\"left\"/>", count - listed);
    tg_buffer_puts(p->out, "</font>>;\n");
}

void tg_print_dot(tg_buffer *out, const tg_drawing *drawing)
{
    const tg_graph *graph = drawing->graph;
    tg_arena *arena = tg_scratch(graph->ctx);
    printer p = {out, arena, tg_picture_new(drawing, READABLE_BOXES, arena), {arena}};
    tg_picture_add_arrows(&p.picture);
    tg_buffer_puts(
        out, "digraph model {\n"
             "  graph [fontname=Arial, fontcolor=\"" INK "\", ranksep=0.22, nodesep=0.3, "
             "pad=0.15];\n"
             "  node [fontname=Arial, fontcolor=\"" INK "\", shape=box, "
             "style=\"rounded,filled\", height=0.3, margin=\"0.14,0.05\"];\n"
             "  edge [fontname=Arial, fontcolor=\"" GREY "\", fontsize=9, color=\"" LINE "\", "
             "arrowsize=0.6];\n");
    const tg_box *root = p.picture.diagram->root;
    for (size_t i = 0; i < root->children.count; i++)
        put_box(&p, root->children.items[i], NULL, 0);
    for (size_t i = 0; i < p.picture.arrows.count; i++)
        put_arrow(&p, &p.picture.arrows.items[i]);
    put_legend(&p, graph);
    tg_buffer_puts(out, "}\n");
}
