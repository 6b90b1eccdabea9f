#include "view/settings.h"

enum { LISTED_ITEMS = 12 };

bool tg_arg_is_setting(const tg_node *node, const tg_arg *arg)
{
    if (!arg->name || arg->kind == TG_ARG_NONE || arg->kind == TG_ARG_REGION)
        return false;
    if (!node->op->schema)
        return true;
    for (size_t i = 0; arg->kind == TG_ARG_LIST && i < arg->count; i++)
        if (arg->items[i].kind == TG_ARG_VALUE)
            return false;
    return arg->kind != TG_ARG_VALUE;
}

static void print_list(tg_buffer *out, const tg_arg *list)
{
    tg_buffer_putc(out, '[');
    for (size_t i = 0; i < list->count && i < LISTED_ITEMS; i++) {
        if (i > 0)
            tg_buffer_puts(out, ", ");
        tg_print_setting(out, &list->items[i]);
    }
    tg_buffer_puts(out, list->count > LISTED_ITEMS ? ", ...]" : "]");
}

void tg_print_setting(tg_buffer *out, const tg_arg *arg)
{
    switch (arg->kind) {
    case TG_ARG_NONE:
        tg_buffer_puts(out, "None");
        break;
    case TG_ARG_VALUE:
        tg_type_print(out, &arg->value->type);
        break;
    case TG_ARG_NUMBER:
        tg_sym_print(out, arg->number);
        break;
    case TG_ARG_COMPLEX:
        tg_buffer_puts(out, "complex(");
        tg_buffer_double(out, arg->real);
        tg_buffer_puts(out, ", ");
        tg_buffer_double(out, arg->imaginary);
        tg_buffer_putc(out, ')');
        break;
    case TG_ARG_STRING:
        tg_buffer_puts(out, arg->string);
        break;
    case TG_ARG_DTYPE:
        tg_buffer_puts(out, tg_dtype_about(arg->dtype)->name);
        break;
    case TG_ARG_LIST:
        print_list(out, arg);
        break;
    case TG_ARG_REGION:
    case TG_ARG_OBJECT:
        tg_buffer_puts(out, "...");
        break;
    }
}
