#include "ops/table.h"

#include <string.h>

#define FAMILY(id) extern const tg_op_family tg_family_##id;
#include "ops/families.def"
#undef FAMILY

#include "ir/control.h"

/* The operators that truegraph itself puts into graphs. */
static const char *const builtin_schemas[] = {
    TG_GUARD_SCHEMA,
    TG_GUARD_STRIDES_SCHEMA,
    TG_IF_SCHEMA,
    TG_LOOP_SCHEMA,
    ("truegraph::overlay(Tensor self, Tensor written, Tensor self_place, Tensor written_place) "
     "-> Tensor"),
};

const tg_op_family *tg_op_family_at(size_t index)
{
    static const tg_op_family *const families[] = {
#define FAMILY(id) &tg_family_##id,
#include "ops/families.def"
#undef FAMILY
        NULL,
    };
    return index < TG_COUNT(families) ? families[index] : NULL;
}

/* The row whose schema begins as `head` does up to any bracket, such as "aten::add.Tensor". */
static const tg_op_row *row_starting(const char *head)
{
    size_t size = strcspn(head, "(");
    size_t telling = sizeof "aten::" - 1; /* the first letter of the name rules most rows out */
    const tg_op_family *family = NULL;
    for (size_t i = 0; size > telling && (family = tg_op_family_at(i)) != NULL; i++)
        for (const tg_op_row *row = family->rows; row < family->rows + family->count; row++)
            if (row->schema[telling] == head[telling] && strncmp(row->schema, head, size) == 0 &&
                row->schema[size] == '(')
                return row;
    return NULL;
}

const tg_op_row *tg_op_row_resolved(const tg_op_row *row)
{
    return row && row->alias_of ? row_starting(row->alias_of) : row;
}

/* ATen has hundreds of gradient operators, and marks them only by their names. */
static bool is_named_as_gradient(const char *schema)
{
    const char *mark = strstr(schema, "_backward");
    return mark && mark < schema + strcspn(schema, ".(");
}

/* `row` is that of the operator, or NULL. */
static unsigned traits_of(const char *schema, const tg_op_row *row)
{
    if (row)
        return row->traits;
    size_t size = strcspn(schema, ".(");
    for (const tg_trait_row *at = tg_trait_rows; at->name; at++)
        if (strncmp(at->name, schema, size) == 0 && at->name[size] == '\0')
            return at->traits;
    return is_named_as_gradient(schema) ? TG_TRAIT_GRADIENT : 0;
}

unsigned tg_schema_traits(const char *schema)
{
    return traits_of(schema, tg_op_row_resolved(row_starting(schema)));
}

const tg_signature *tg_op_signature(const tg_op *op)
{
    const tg_op_row *own = op->row ? row_starting(op->schema) : NULL;
    return own && own->signature.takes ? &own->signature : NULL;
}

static const char *schema_head(tg_context *ctx, const char *space, const char *base,
                               const char *overload)
{
    return tg_format(tg_scratch(ctx), "%s::%s%s%s(", space, base, *overload ? "." : "", overload);
}

tg_op *tg_op_declare(tg_context *ctx, const char *schema)
{
    tg_op *op = tg_op_parse(ctx, schema);
    if (!op->row) { /* nothing here may fail, or the operator would stay without its row */
        op->row = tg_op_row_resolved(row_starting(op->schema));
        op->traits = traits_of(op->schema, op->row);
        op->flags |= op->row ? op->row->flags : 0;
    }
    return op;
}

/* Declares `add_.Tensor`, whose schema begins with `head`, from the row of `add.Tensor`. */
static const tg_op *declare_in_place(tg_context *ctx, const char *head, const tg_op_row *row)
{
    const char *first = "(Tensor self";
    const char *params = strchr(row->schema, '(');
    const char *returns = strstr(params, ") -> Tensor");
    if (!tg_starts_with(params, first) || !tg_equal(returns, ") -> Tensor"))
        return NULL;
    params += strlen(first);
    tg_op *op =
        tg_op_declare(ctx, tg_format(tg_scratch(ctx), "%sTensor(a!) self%.*s) -> Tensor(a!)", head,
                                     (int)(returns - params), params));
    op->flags |= tg_op_row_resolved(row)->flags & TG_OP_RANDOM;
    return op;
}

const tg_op *tg_op_find(tg_context *ctx, const char *name)
{
    const tg_op *known = tg_op_interned(ctx, name);
    if (known)
        return known;
    char *space = tg_copy(tg_scratch(ctx), name, strlen(name) + 1, 1);
    char *base = strchr(space, '.');
    char *overload = base ? strchr(base + 1, '.') : NULL;
    if (!overload || overload == base + 1)
        return NULL;
    *base++ = '\0';
    *overload++ = '\0';
    if (tg_equal(overload, "default"))
        *overload = '\0';

    const char *head = schema_head(ctx, space, base, overload);
    for (size_t i = 0; i < TG_COUNT(builtin_schemas); i++)
        if (tg_starts_with(builtin_schemas[i], head))
            return tg_op_declare(ctx, builtin_schemas[i]);
    const tg_op_row *row = row_starting(head);
    if (row)
        return tg_op_declare(ctx, row->schema);
    char *last = base + strlen(base) - 1;
    if (*last != '_')
        return NULL;
    *last = '\0';
    row = row_starting(schema_head(ctx, space, base, overload));
    return row ? declare_in_place(ctx, head, row) : NULL;
}

const tg_op *tg_op_named(tg_context *ctx, const char *name)
{
    const tg_op *op = tg_op_find(ctx, name);
    if (!op)
        tg_fail(ctx, TG_UNSUPPORTED, "there is no operator called %s",
                tg_printable(tg_scratch(ctx), name));
    return op;
}

/* Appends the schema's text from its `(` to its `)`, less the alias annotations. */
static void add_plain_params(tg_buffer *out, const char *schema)
{
    const char *end = schema;
    for (const char *at = schema; (at = strstr(at, ") ->")) != NULL; at++)
        end = at;
    int depth = 0;
    for (const char *at = strchr(schema, '('); at <= end; at++) {
        depth += *at == '(';
        if (depth <= 1)
            tg_buffer_putc(out, *at);
        depth -= *at == ')';
    }
}

static void add_return(tg_buffer *out, const tg_param *param)
{
    if (out->data[out->size - 1] != '(')
        tg_buffer_puts(out, ", ");
    tg_buffer_puts(out, param->type == TG_PARAM_TENSOR ? "Tensor" : "Scalar");
    tg_buffer_puts(out, param->is_list ? "[]" : "");
}

const tg_op *tg_op_on_copies(tg_context *ctx, const tg_op *op)
{
    tg_buffer schema = {.arena = tg_scratch(ctx)};
    tg_buffer_printf(&schema, "functional::%s_%s%s%s", op->space, op->base,
                     *op->overload ? "." : "", op->overload);
    add_plain_params(&schema, op->schema);
    tg_buffer_puts(&schema, " -> (");
    for (size_t i = 0; i < op->return_count; i++)
        if (!op->returns[i].is_written)
            add_return(&schema, &op->returns[i]);
    for (size_t i = 0; i < op->param_count; i++)
        if (tg_op_may_write(op, i))
            add_return(&schema, &op->params[i]);
    tg_buffer_putc(&schema, ')');
    tg_op *functional = tg_op_parse(ctx, tg_buffer_text(&schema));
    functional->wraps = op;
    functional->flags = op->flags & (TG_OP_RANDOM | TG_OP_DATA_SIZED | TG_OP_EFFECT);
    return functional;
}
