/* A picture in Graphviz's language. Users' text appears only in labels and tooltips. */
#include <math.h>
#include <string.h>

#include "view/arrange.h"
#include "view/draw.h"
#include "view/picture.h"

enum { LABEL_LENGTH = 48, TOOLTIP_LENGTH = 400 };
enum { LEGEND_WIDTH = 64, LEGEND_LENGTH = 400, LEGEND_FINDINGS = 8 };

#define INK "#1f2933"
#define GREY "#616e7c"
#define LINE "#7b8794"
#define RED "#c62828"
#define LEGEND_BREAK                                                                               \
    "<font point-size=\"12\"> </font><br align=\"left\"/>" /* with some leading                    \
                                                            */
#define TIMES "\xC3\x97"

typedef struct paint {
    const char *fill, *line;
} paint;

static const paint input_paint = {"#dcf2e3", "#4c9a68"}, output_paint = {"#e9e1f7", "#8264b8"},
                   layer_paint = {"#dbeafe", "#5b8bd0"}, block_paint = {"#bcd7fb", "#3b6fb8"},
                   operator_paint = {"#ffffff", "#9aa5b1"}, weight_paint = {"#f0f2f5", "#cbd2d9"},
                   backward_paint = {"#ffedd5", "#d08b3c"}, guard_paint = {"#fef3c7", "#c59a1b"},
                   finding_paint = {"#fde3e1", RED}, dead_paint = {"#f0f2f5", GREY};

typedef struct printer {
    tg_buffer *out;
    tg_arena *arena;
    tg_picture picture;
    tg_buffer text, printable;  /* scratch */
    const tg_box **counted_for; /* by the id of a parameter: the last box that counted it */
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
                         block_paint.line, repeats);
}

/* "2×64×7×7". The element type is named unless it is the usual one. */
static const char *shape_text(printer *p, const tg_type *type)
{
    if (type->kind != TG_TYPE_TENSOR)
        return type->kind == TG_TYPE_NONE ? "" : tg_type_text(p->arena, type);
    tg_buffer text = {.arena = p->arena};
    if (type->dtype != TG_F32 && type->dtype != TG_DTYPE_UNKNOWN)
        tg_buffer_printf(&text, "%s ", tg_dtype_about(type->dtype)->name);
    if (type->rank == 0)
        tg_buffer_puts(&text, "scalar");
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        const char *form = size && size->count > 0 && type->rank > 1 ? "%s(%s)" : "%s%s";
        tg_buffer_printf(&text, form, axis > 0 ? TIMES : "",
                         size ? tg_sym_text(p->arena, size) : "?");
    }
    return tg_buffer_text(&text);
}

/* A default, or something that only says where the result is kept. */
static bool goes_unsaid(printer *p, const tg_node *node, size_t index)
{
    static const char *const placings[] = {"device", "layout", "pin_memory", "cudnn_enabled"};
    if (!node->op->schema)
        return false;
    for (size_t i = 0; i < TG_COUNT(placings); i++)
        if (tg_equal(node->args[index].name, placings[i]))
            return true;
    const tg_arg *arg = &node->args[index];
    if (arg->kind == TG_ARG_NUMBER && tg_sym_is(arg->number, INT64_MAX))
        return true; /* the end of `x[1:]` */
    if (!node->op->params[index].default_text)
        return false;
    tg_buffer text = {.arena = p->arena};
    tg_print_setting(&text, &node->args[index]);
    const char *given = tg_buffer_text(&text);
    return tg_equal(given, node->op->params[index].default_text) ||
           tg_equal(given, "contiguous_format");
}

/* "dim=1, keepdim=True". A lone setting needs no name. */
static const char *settings_text(printer *p, const tg_node *node)
{
    size_t count = 0, value_at = 0;
    p->text.size = 0;
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!tg_arg_is_setting(node, &node->args[i]) || goes_unsaid(p, node, i))
            continue;
        tg_buffer_printf(&p->text, "%s%s=", count++ > 0 ? ", " : "", node->args[i].name);
        value_at = p->text.size;
        tg_print_setting(&p->text, &node->args[i]);
    }
    const char *text = tg_buffer_text(&p->text);
    bool is_plain = count == 1 && !tg_equal(node->op->space, "onnx") &&
                    !tg_starts_with(text, "dim") && !tg_starts_with(text, "axis");
    return is_plain ? text + value_at : text;
}

/* Boxes. */

static paint paint_for(const printer *p, const tg_box *box)
{
    if (p->picture.findings[box->id])
        return finding_paint;
    if (box->is_dead)
        return dead_paint;
    switch (box->kind) {
    case TG_BOX_INPUT:
    case TG_BOX_PORT:
        return input_paint;
    case TG_BOX_WEIGHT:
        return weight_paint;
    case TG_BOX_OUTPUT:
        return output_paint;
    case TG_BOX_OPERATOR:
        if (tg_node_is_guard(box->node))
            return guard_paint;
        return box->is_backward ? backward_paint : operator_paint;
    default:
        if (box->operator_count == 0)
            return output_paint;
        if (box->is_backward)
            return backward_paint;
        if (!box->scope)
            return operator_paint;
        return box->operator_count > 1 ? block_paint : layer_paint;
    }
}

static double parameters_in(printer *p, const tg_box *module, const tg_box *box)
{
    double count = 0;
    if (box->kind == TG_BOX_WEIGHT && box->values[0]->origin == TG_ORIGIN_PARAMETER &&
        p->counted_for[box->values[0]->id] != module) {
        p->counted_for[box->values[0]->id] = module;
        count = fmax(0, (double)tg_type_numel_hint(&box->values[0]->type));
    }
    for (size_t i = 0; i < box->children.count; i++)
        count += parameters_in(p, module, box->children.items[i]);
    return box->repeats > 0 ? count * (double)box->repeats : count;
}

/* "Conv2d, 9.4K params" */
static const char *module_text(printer *p, const tg_box *module, const char *label)
{
    static const char *const units[] = {"", "K", "M", "B", "T"};
    double count = module->is_backward ? 0 : fmin(parameters_in(p, module, module), 1e15);
    if (count == 0)
        return label;
    size_t unit = 0;
    for (; count >= 999.5 && unit + 1 < TG_COUNT(units); unit++)
        count /= 1000;
    long tenths = lround(10 * count);
    const char *number = unit > 0 && tenths < 100
                             ? tg_format(p->arena, "%ld.%ld", tenths / 10, tenths % 10)
                             : tg_format(p->arena, "%ld", lround(count));
    return tg_format(p->arena, "%s%s%s%s params", label, label[0] ? ", " : "", number, units[unit]);
}

/* The two things that a module is known by. A bare index says less than the class. */
typedef struct caption {
    const char *title, *detail;
} caption;

static caption caption_of(printer *p, const tg_box *box, const tg_box *run)
{
    if (!box->scope)
        return (caption){box->name, ""};
    const char *name = run ? run->name : box->name, *class_name = box->scope->class_name;
    if (!class_name[0] || !tg_is_index(box->name))
        return (caption){name, class_name};
    const char *path = box->scope->path, *dot = strrchr(path, '.');
    const char *list = dot ? dot : path;
    while (list > path && (list[-1] != '.' || (list[0] >= '0' && list[0] <= '9')))
        list--;
    return (caption){class_name,
                     tg_format(p->arena, "%.*s%s", dot ? (int)(dot + 1 - list) : 0, list, name)};
}

/* The second line of the label of a box that is no module. */
static const char *detail_of(printer *p, const tg_box *box)
{
    if (box->node)
        return settings_text(p, box->node);
    if (box->kind == TG_BOX_GROUP && box->operator_count == 0) {
        size_t count = 0;
        for (size_t i = 0; i < box->children.count; i++)
            count += box->children.items[i]->kind == TG_BOX_OUTPUT;
        return tg_format(p->arena, "%zu outputs", count);
    }
    if (box->kind == TG_BOX_GROUP)
        return tg_format(p->arena, "%zu operators", box->operator_count);
    return box->value_count > 0 ? tg_type_text(p->arena, &box->values[0]->type) : NULL;
}

/* What the pointer shows in an SVG file. */
static void put_tooltip(printer *p, const tg_box *box)
{
    const char *text = box->scope ? box->scope->path : box->name;
    const tg_box *inner = box;
    if (box->kind == TG_BOX_GROUP && box->children.count == 1)
        inner = box->children.items[0];
    if (inner->node)
        text =
            tg_format(p->arena, "%s(%s) %s", inner->node->op->name, settings_text(p, inner->node),
                      tg_location_text(p->arena, inner->node->site.location, false));
    else if (box->kind == TG_BOX_WEIGHT && box->values[0]->name)
        text = box->values[0]->name;
    tg_buffer_puts(p->out, "tooltip=<");
    put_text(p, text[0] ? text : " ", TOOLTIP_LENGTH);
    tg_buffer_putc(p->out, '>');
}

/* `run` is the folded run that `box` is the whole repeat of, or NULL. */
static void put_node(printer *p, const tg_box *box, const tg_box *run)
{
    paint colors = paint_for(p, box);
    p->shows_dead_code = p->shows_dead_code || box->is_dead;
    bool is_small = box->kind == TG_BOX_WEIGHT || box->parent->kind == TG_BOX_OPERATOR;
    tg_buffer_printf(p->out, "  n%u [label=<", (unsigned)box->id);
    caption text = caption_of(p, box, run);
    put_in_font(p, is_small ? "point-size=\"9\"" : "point-size=\"12\"", text.title);
    put_repeats(p, run ? run->repeats : 1);
    put_small_line(p, GREY, box->scope ? module_text(p, box, text.detail) : detail_of(p, box));
    const tg_finding *finding = p->picture.findings[box->id];
    put_small_line(p, RED, finding ? finding->kind : box->is_dead ? "dead-code" : NULL);
    tg_buffer_printf(p->out, ">, fillcolor=\"%s\", color=\"%s\", ", colors.fill, colors.line);
    if (box->is_dead)
        tg_buffer_puts(p->out, "style=\"rounded,filled,dashed\", ");
    if (box->scope)
        tg_buffer_puts(p->out, "width=1.7, ");
    if (finding || run)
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
    tg_buffer_printf(p->out, "  subgraph cluster_%u {\n  label=<", (unsigned)group->id);
    /* Two short lines at the left edge keep clear of the arrow that comes down the middle. */
    caption text = caption_of(p, group, run);
    if (tg_equal(text.title, "Sequential"))
        text = (caption){text.detail, ""};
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
                     fill, titled->repeats ? block_paint.line : "#c3ccd6", titled->repeats ? 2 : 1);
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
        for (size_t i = 0; box->kind == TG_BOX_OPERATOR && i < box->children.count; i++)
            put_node(p, box->children.items[i], NULL);
    }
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
        put_text(p, shape_text(p, arrow->types[i]), LABEL_LENGTH);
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
        tg_buffer_printf(p->out, "color=\"%s\", ", is_upward ? backward_paint.line : "#cbd2d9");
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

void tg_print_dot(tg_buffer *out, const tg_graph *graph, int depth)
{
    if (depth < 0)
        tg_fail(graph->ctx, TG_INVALID, "the depth is %d, but it must be at least 1", depth);
    tg_arena *arena = tg_scratch(graph->ctx);
    printer p = {out,     arena,   tg_picture_new(graph, depth, arena),
                 {arena}, {arena}, TG_ARRAY(arena, const tg_box *, graph->value_count)};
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
