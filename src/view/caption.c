#include "view/caption.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/control.h"
#include "view/arrange.h"
#include "view/settings.h"
#include "view/totals.h"

#define TIMES "\xC3\x97"

static bool is_group_of_ports(const tg_box *group)
{
    return group->operator_count == 0 && group->children.count > 0 &&
           group->children.items[0]->kind == TG_BOX_PORT;
}

tg_look tg_look_of(const tg_box *box)
{
    switch (box->kind) {
    case TG_BOX_INPUT:
    case TG_BOX_PORT:
        return TG_LOOK_INPUT;
    case TG_BOX_WEIGHT:
        return TG_LOOK_WEIGHT;
    case TG_BOX_OUTPUT:
        return TG_LOOK_OUTPUT;
    case TG_BOX_OPERATOR:
        if (tg_node_is_guard(box->node) || tg_node_is_control(box->node))
            return TG_LOOK_CONTROL;
        return box->is_backward ? TG_LOOK_BACKWARD : TG_LOOK_OPERATOR;
    default:
        if (box->owner)
            return TG_LOOK_CONTROL;
        if (box->operator_count == 0)
            return is_group_of_ports(box) ? TG_LOOK_INPUT : TG_LOOK_OUTPUT;
        if (box->is_backward)
            return TG_LOOK_BACKWARD;
        if (box->is_update)
            return TG_LOOK_WEIGHT;
        if (!box->scope)
            return TG_LOOK_OPERATOR;
        return box->operator_count > 1 ? TG_LOOK_BLOCK : TG_LOOK_LAYER;
    }
}

/* Numbers. */

/* In steps of a thousand, with two or three digits. */
static const char *scaled_text(tg_arena *arena, int64_t number, const char *const units[5])
{
    double count = (double)number;
    size_t unit = 0;
    for (; count >= 999.5 && unit < 4; unit++)
        count /= 1000;
    long tenths = lround(10 * count);
    if (unit > 0 && tenths < 100)
        return tg_format(arena, "%ld.%ld%s", tenths / 10, tenths % 10, units[unit]);
    return tg_format(arena, "%ld%s", lround(count), units[unit]);
}

const char *tg_count_text(tg_arena *arena, int64_t count)
{
    return scaled_text(arena, count, (const char *const[]){"", "K", "M", "B", "T"});
}

const char *tg_bytes_text(tg_arena *arena, int64_t bytes)
{
    return scaled_text(arena, bytes, (const char *const[]){" B", " kB", " MB", " GB", " TB"});
}

static void put_count(tg_buffer *out, int64_t count, const char *what)
{
    if (count > 0)
        tg_buffer_printf(out, "%s%" PRId64 " %s", out->size > 0 ? ", " : "", count, what);
}

const char *tg_statistics_text(tg_arena *arena, const tg_statistics *statistics)
{
    tg_buffer out = {.arena = arena};
    put_count(&out, statistics->nans, "NaN");
    put_count(&out, statistics->positive_infinities, "inf");
    put_count(&out, statistics->negative_infinities, "-inf");
    if (out.size > 0)
        tg_buffer_printf(&out, " of %" PRId64, statistics->count);
    if (tg_statistics_non_finite(statistics) < statistics->count)
        tg_buffer_printf(&out, "%s%.3g to %.3g, mean %.3g, deviation %.3g",
                         out.size > 0 ? ", the rest " : "", statistics->minimum,
                         statistics->maximum, statistics->mean, statistics->deviation);
    if (statistics->zeros > 0)
        tg_buffer_printf(&out, ", %.3g%% zeros", 100 * tg_statistics_zero_share(statistics));
    if (statistics->has_gradient)
        tg_buffer_printf(&out, "%sgradient norm %.3g", out.size > 0 ? ", " : "",
                         statistics->gradient_norm);
    return tg_buffer_text(&out);
}

const char *tg_shape_text(tg_arena *arena, const tg_type *type)
{
    if (type->kind != TG_TYPE_TENSOR)
        return type->kind == TG_TYPE_NONE ? "" : tg_type_text(arena, type);
    tg_buffer text = {.arena = arena};
    if (type->dtype != TG_F32 && type->dtype != TG_DTYPE_UNKNOWN)
        tg_buffer_printf(&text, "%s ", tg_dtype_about(type->dtype)->name);
    if (type->rank == 0)
        tg_buffer_puts(&text, "scalar");
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        bool is_compound =
            size && type->rank > 1 && (size->count > 0 || strchr(tg_sym_text(arena, size), ' '));
        tg_buffer_puts(&text, axis > 0 ? TIMES : "");
        tg_buffer_puts(&text, is_compound ? "(" : "");
        if (size)
            tg_sym_print(&text, size);
        tg_buffer_puts(&text, !size ? "?" : is_compound ? ")" : "");
    }
    return tg_buffer_text(&text);
}

/* Settings. */

static const char *setting_text(tg_arena *arena, const tg_arg *arg)
{
    enum { LONGEST_FLOAT = 10 }; /* characters; the page's panel has all the digits */
    tg_buffer text = {.arena = arena};
    tg_print_setting(&text, arg);
    if (text.size > LONGEST_FLOAT && arg->kind == TG_ARG_NUMBER &&
        tg_sym_is_constant(arg->number) && arg->number->kind == TG_NUMBER_FLOAT)
        return tg_format(arena, "%.5g", arg->number->hint.f);
    return tg_buffer_text(&text);
}

/* The schema writes `[1, 1]` as `1`. */
static bool is_default(tg_arena *arena, const tg_arg *arg, const char *usual)
{
    if (tg_equal(setting_text(arena, arg), usual))
        return true;
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        if (!is_default(arena, &arg->items[i], usual))
            return false;
    return arg->kind == TG_ARG_LIST && arg->count > 0;
}

/* A default, or something that only says where the result is kept. */
static bool is_omitted(tg_arena *arena, const tg_node *node, size_t index)
{
    static const char *const placements[] = {"device", "layout", "pin_memory", "cudnn_enabled"};
    if (!node->op->schema)
        return false;
    const tg_arg *arg = &node->args[index];
    for (size_t i = 0; i < TG_COUNT(placements); i++)
        if (tg_equal(arg->name, placements[i]))
            return true;
    if (arg->kind == TG_ARG_NUMBER && tg_sym_is(arg->number, INT64_MAX))
        return true; /* the end of `x[1:]` */
    const char *usual = node->op->params[index].default_text;
    return usual && (is_default(arena, arg, usual) || is_default(arena, arg, "contiguous_format") ||
                     is_default(arena, arg, "preserve_format"));
}

const char *tg_kernel_size_text(tg_arena *arena, const tg_node *node)
{
    enum { FIRST_KERNEL_AXIS = 2 };
    if (!node->op->schema || !tg_starts_with(node->op->base, "conv"))
        return NULL;
    const tg_arg *weight = tg_node_arg(node, "weight");
    if (!weight || weight->kind != TG_ARG_VALUE || !tg_node_arg(node, "stride"))
        return NULL;
    const tg_type *type = &weight->value->type;
    tg_buffer text = {.arena = arena};
    for (int axis = FIRST_KERNEL_AXIS; axis < type->rank; axis++)
        tg_buffer_printf(&text, "%s%s", axis > FIRST_KERNEL_AXIS ? ", " : "",
                         type->sizes[axis] ? tg_sym_text(arena, type->sizes[axis]) : "?");
    return tg_format(arena, "[%s]", tg_buffer_text(&text));
}

/* One that differs between the repeats of a folded loop is shown as a range: `index=0..99`. */
static void put_setting(tg_buffer *out, const tg_box *box, size_t index)
{
    const char *first = setting_text(out->arena, &box->node->args[index]);
    tg_buffer_puts(out, first);
    const tg_node *other = box->last_repeat ? box->last_repeat->node : NULL;
    if (!other || index >= other->arg_count)
        return;
    const char *last = setting_text(out->arena, &other->args[index]);
    if (!tg_equal(first, last))
        tg_buffer_printf(out, "..%s", last);
}

typedef struct settings {
    const char *text;
    size_t count;
    size_t last;     /* the argument's number */
    size_t value_at; /* of the last one, in the text */
} settings;

static settings settings_of(tg_arena *arena, const tg_box *box)
{
    const tg_node *node = box->node;
    tg_buffer text = {.arena = arena};
    settings found = {0};
    const char *kernel_size = tg_kernel_size_text(arena, node);
    if (kernel_size)
        tg_buffer_printf(&text, "kernel_size=%s", kernel_size);
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!tg_arg_is_setting(node, &node->args[i]) || is_omitted(arena, node, i))
            continue;
        tg_buffer_printf(&text, "%s%s=", text.size > 0 ? ", " : "", node->args[i].name);
        found = (settings){NULL, found.count + 1 + (kernel_size != NULL), i, text.size};
        put_setting(&text, box, i);
    }
    found.text = tg_buffer_text(&text);
    return found;
}

const char *tg_settings_text(tg_arena *arena, const tg_box *box)
{
    return settings_of(arena, box).text;
}

/* A lone setting that the operator cannot do without needs no name: `view`'s `[2, 8]`. */
static const char *short_settings(tg_arena *arena, const tg_box *box)
{
    const tg_node *node = box->node;
    if (tg_node_is_control(node))
        return "";
    settings found = settings_of(arena, box);
    bool is_plain = found.count == 1 && node->op->schema &&
                    !node->op->params[found.last].default_text &&
                    !tg_starts_with(found.text, "dim");
    return is_plain ? found.text + found.value_at : found.text;
}

/* Captions. */

/* The one line that all of a group's own operators come from; or none. */
static tg_location only_line(const tg_box *group)
{
    tg_location line = {0};
    for (size_t i = 0; i < group->children.count; i++) {
        const tg_node *node = group->children.items[i]->node;
        if (!node || (i > 0 && (node->site.location.line != line.line ||
                                !tg_equal(node->site.location.file, line.file))))
            return (tg_location){0};
        line = node->site.location;
    }
    return line;
}

static const char *group_detail(tg_arena *arena, const tg_box *group)
{
    if (group->is_clutter && only_line(group).file)
        return tg_format(arena, "%zu operators of %s", group->operator_count,
                         tg_location_text(arena, only_line(group), false));
    if (group->owner && group->owner->site.location.file)
        return tg_location_text(arena, group->owner->site.location, false);
    if (group->operator_count > 0)
        return tg_format(arena, "%zu operator%s", group->operator_count,
                         group->operator_count == 1 ? "" : "s");
    size_t count = 0;
    for (size_t i = 0; i < group->children.count; i++)
        count += group->children.items[i]->totals != NULL; /* which tg_add_ports's boxes lack */
    return tg_format(arena, "%zu %s", count, is_group_of_ports(group) ? "values" : "outputs");
}

/* A bare index says less than the class. */
static tg_caption module_caption(tg_arena *arena, const tg_box *box, const char *name)
{
    const char *class_name = box->scope->class_name;
    if (!class_name[0] || !tg_is_index(box->name))
        return (tg_caption){name, class_name};
    const char *path = box->scope->path, *dot = strrchr(path, '.');
    const char *list = dot ? dot : path;
    while (list > path && (list[-1] != '.' || (list[0] >= '0' && list[0] <= '9')))
        list--;
    return (tg_caption){class_name,
                        tg_format(arena, "%.*s%s", dot ? (int)(dot + 1 - list) : 0, list, name)};
}

tg_caption tg_caption_of(tg_arena *arena, const tg_box *box, const char *name)
{
    if (box->scope)
        return module_caption(arena, box, name);
    if (box->node)
        return (tg_caption){box->name, short_settings(arena, box)};
    if (box->kind == TG_BOX_GROUP)
        return (tg_caption){box->name, group_detail(arena, box)};
    return (tg_caption){box->name,
                        box->value_count > 0 ? tg_type_text(arena, &box->values[0]->type) : ""};
}

/* Adds the first modules that a loop or a side calls. */
static const char *with_callees(tg_arena *arena, const tg_box *group, const char *detail)
{
    enum { MOST_NAMED = 2 };
    size_t count = 0;
    for (size_t i = 0; i < group->children.count && count <= MOST_NAMED; i++) {
        const tg_box *box = group->children.items[i];
        if (box->scope || (box->repeats > 0 && box->children.items[0]->scope)) {
            const char *name = count < MOST_NAMED ? box->name : "...";
            detail = tg_format(arena, "%s%s%s", detail, count++ > 0 ? ", " : ", calls ", name);
        }
    }
    return detail;
}

const char *tg_closed_detail(tg_arena *arena, const tg_box *box, const char *detail)
{
    if (box->owner)
        return with_callees(arena, box, detail);
    const tg_totals *totals = box->totals;
    if (!box->scope || totals->parameters == 0)
        return detail;
    const char *frozen = totals->frozen == totals->parameters ? ", frozen" : ", partly frozen";
    return tg_format(arena, "%s%s%s params%s%s", detail, detail[0] ? ", " : "",
                     tg_count_text(arena, totals->parameters), totals->frozen > 0 ? frozen : "",
                     totals->has_tied ? ", tied" : "");
}

const char *tg_remark_on(const tg_box *box)
{
    const tg_totals *totals = box->totals;
    if (totals->change)
        return totals->change;
    if (totals->finding)
        return totals->finding->kind;
    if (totals->has_nan || totals->has_infinity)
        return totals->has_nan ? "NaN" : "inf";
    return box->is_dead ? "dead-code" : NULL;
}
