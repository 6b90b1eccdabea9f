#include "view/page/facts.h"

#include "base/json.h"
#include "view/caption.h"
#include "view/settings.h"
#include "view/totals.h"

enum { LISTED_RESULTS = 16 };

typedef struct sheet {
    tg_buffer *out;
    tg_arena *arena;
    const char *heading;
    size_t row_count;
} sheet;

/* `measured` may be NULL. */
static void add_row(sheet *self, const char *name, const char *value, const tg_value *measured)
{
    if (!value || !value[0])
        return;
    const tg_statistics *statistics = measured ? measured->statistics : NULL;
    const char *cells[] = {self->heading, name, value,
                           statistics ? tg_statistics_text(self->arena, statistics) : ""};
    tg_buffer_puts(self->out, self->row_count++ > 0 ? ",[" : "[");
    for (size_t i = 0; i < TG_COUNT(cells); i++) {
        tg_json_string(self->out, cells[i]);
        tg_buffer_putc(self->out, i + 1 < TG_COUNT(cells) ? ',' : ']');
    }
}

/* "f32[2, 4] fc.weight (frozen)" */
static const char *operand_text(tg_arena *arena, const tg_value *value)
{
    tg_buffer text = {.arena = arena};
    tg_type_print(&text, &value->type);
    if (value->name && value->name[0] != '%')
        tg_buffer_printf(&text, " %s", value->name);
    tg_buffer_puts(&text, value->is_frozen ? " (frozen)" : "");
    if (value->placement)
        tg_buffer_printf(&text, " (%s)", value->placement);
    return tg_buffer_text(&text);
}

static void add_arguments(sheet *self, const tg_node *node)
{
    self->heading = "Arguments";
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        const char *name = arg->name ? arg->name : tg_format(self->arena, "input %zu", i);
        if (arg->kind == TG_ARG_VALUE) {
            add_row(self, name, operand_text(self->arena, arg->value), arg->value);
        } else if (arg->kind != TG_ARG_NONE && arg->kind != TG_ARG_REGION) {
            tg_buffer text = {.arena = self->arena};
            tg_print_setting(&text, arg);
            add_row(self, name, tg_buffer_text(&text), NULL);
        }
    }
    add_row(self, "kernel_size", tg_kernel_size_text(self->arena, node), NULL);
}

static void add_values(sheet *self, const tg_box *box)
{
    self->heading = box->node ? "Results" : "Value";
    for (size_t i = 0; i < box->value_count && i < LISTED_RESULTS; i++) {
        const tg_value *value = box->values[i];
        const char *name = box->value_count > 1 ? tg_format(self->arena, "%zu", i) : "shape";
        const char *text = operand_text(self->arena, value);
        add_row(self, name, value->view_of ? tg_format(self->arena, "%s (a view)", text) : text,
                value);
    }
    if (box->value_count > LISTED_RESULTS)
        add_row(self, "and", tg_format(self->arena, "%zu more", box->value_count - LISTED_RESULTS),
                NULL);
    for (size_t i = 0; box->node && i < box->children.count; i++)
        if (box->children.items[i]->output)
            add_row(self, "gives", box->children.items[i]->name, NULL);
}

static void add_group(sheet *self, const tg_box *group)
{
    const tg_totals *totals = group->totals;
    self->heading = group->scope ? "Module" : "Contents";
    if (group->scope) {
        add_row(self, "class", group->scope->class_name, NULL);
        add_row(self, "returns", group->scope->returned, NULL);
    }
    if (totals->parameters > 0)
        add_row(self, "parameters", tg_count_text(self->arena, totals->parameters), NULL);
    if (totals->frozen > 0)
        add_row(self, "trainable", tg_count_text(self->arena, totals->parameters - totals->frozen),
                NULL);
    if (group->operator_count > 1)
        add_row(self, "operators", tg_format(self->arena, "%zu", group->operator_count), NULL);
    for (size_t i = 0; group->operator_count == 0 && i < group->children.count; i++) {
        const tg_box *output = group->children.items[i];
        if (output->value_count > 0)
            add_row(self, output->name, operand_text(self->arena, output->values[0]),
                    output->values[0]);
    }
}

void tg_print_facts(tg_buffer *out, const tg_box *box)
{
    sheet self = {out, out->arena, "Difference"};
    tg_buffer_putc(out, '[');
    if (box->mark) {
        add_row(&self, "before", box->mark->before, NULL);
        add_row(&self, "after", box->mark->after, NULL);
    }
    if (box->node && (box->mark || !box->is_marker)) {
        self.heading = "Operator";
        add_row(&self, "name", box->node->op->name, NULL);
        add_row(&self, "node", box->node->name, NULL);
        add_arguments(&self, box->node);
    }
    if (box->kind == TG_BOX_GROUP)
        add_group(&self, box);
    else
        add_values(&self, box);
    tg_buffer_putc(out, ']');
}
