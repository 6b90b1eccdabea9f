/* Types of values. */
#include "ir/graph.h"

tg_type tg_tensor_type(tg_dtype dtype, int rank, const tg_sym *sizes)
{
    return (tg_type){.kind = TG_TYPE_TENSOR, .dtype = dtype, .rank = rank, .sizes = sizes};
}

tg_type tg_number_type(tg_sym number)
{
    static const tg_dtype dtypes[] = {
        [TG_NUMBER_BOOL] = TG_BOOL, [TG_NUMBER_INT] = TG_I64, [TG_NUMBER_FLOAT] = TG_F64};
    return (tg_type){.kind = TG_TYPE_NUMBER, .dtype = dtypes[number->kind], .number = number};
}

int64_t tg_type_numel_hint(const tg_type *type)
{
    if (type->kind != TG_TYPE_TENSOR || type->rank < 0)
        return type->kind == TG_TYPE_NUMBER ? 1 : -1;
    int64_t numel = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        if (!size || !size->has_hint || size->hint.i < 0)
            return -1;
        if (size->hint.i > 0 && numel > INT64_MAX / size->hint.i)
            return -1;
        numel *= size->hint.i;
    }
    return numel;
}

bool tg_type_is_static(const tg_type *type)
{
    if (type->kind == TG_TYPE_NUMBER)
        return tg_sym_is_constant(type->number);
    for (int axis = 0; axis < type->rank; axis++)
        if (!type->sizes[axis] || !tg_sym_is_constant(type->sizes[axis]))
            return false;
    return type->rank >= 0;
}

bool tg_type_same_sizes(const tg_type *a, const tg_type *b)
{
    if (a->rank != b->rank || a->rank < 0)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!a->sizes[axis] || a->sizes[axis] != b->sizes[axis])
            return false;
    return true;
}

void tg_type_print(tg_buffer *out, const tg_type *type)
{
    static const char *const numbers[] = {
        [TG_NUMBER_BOOL] = "bool", [TG_NUMBER_INT] = "int", [TG_NUMBER_FLOAT] = "float"};
    if (type->kind == TG_TYPE_NUMBER) {
        tg_buffer_puts(out, numbers[type->number->kind]);
        return;
    }
    if (type->kind != TG_TYPE_TENSOR) {
        tg_buffer_puts(out, type->kind == TG_TYPE_NONE ? "none" : type->text ? type->text : "?");
        return;
    }
    tg_buffer_puts(out, tg_dtype_about(type->dtype)->name);
    tg_buffer_puts(out, type->rank < 0 ? "[*" : "[");
    for (int axis = 0; axis < type->rank; axis++) {
        tg_buffer_puts(out, axis > 0 ? ", " : "");
        if (type->sizes[axis])
            tg_sym_print(out, type->sizes[axis]);
        else
            tg_buffer_putc(out, '?');
    }
    tg_buffer_putc(out, ']');
}

const char *tg_type_text(tg_arena *arena, const tg_type *type)
{
    tg_buffer out = {.arena = arena};
    tg_type_print(&out, type);
    return tg_buffer_text(&out);
}

void tg_type_list_add(tg_type_list *list, const tg_type *type)
{
    if (list->count < TG_LISTED_TYPES)
        list->first[list->count] = type;
    list->count++;
}

const char *tg_type_list_text(tg_arena *arena, const tg_type_list *list)
{
    enum { LONGEST_LIST = 40 }; /* bytes */
    tg_buffer text = {.arena = arena};
    size_t first_size = 0;
    for (size_t i = 0; i < list->count && i < TG_LISTED_TYPES; i++) {
        if (i > 0)
            tg_buffer_puts(&text, ", ");
        tg_type_print(&text, list->first[i]);
        first_size = i == 0 ? text.size : first_size;
    }
    if (list->count > TG_LISTED_TYPES || (list->count > 1 && text.size > LONGEST_LIST)) {
        text.size = first_size;
        tg_buffer_printf(&text, " and %zu more", list->count - 1);
    }
    return tg_buffer_text(&text);
}

size_t tg_type_numbers(const tg_type *type, const tg_sym **out)
{
    bool is_number = type->kind == TG_TYPE_NUMBER;
    *out = is_number ? &type->number : type->sizes;
    if (is_number)
        return 1;
    return type->kind == TG_TYPE_TENSOR && type->rank > 0 ? (size_t)type->rank : 0;
}

bool tg_type_is_narrow_matrix(const tg_type *type)
{
    return type->kind == TG_TYPE_TENSOR && type->rank >= 2 &&
           (tg_dtype_is_integer(type->dtype) || tg_dtype_is_float(type->dtype)) &&
           tg_dtype_about(type->dtype)->bits <= 8;
}
