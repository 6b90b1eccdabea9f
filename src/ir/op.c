#include "ir/op.h"

#include <ctype.h>
#include <string.h>

#include "base/collections.h"
#include "base/text.h"

struct tg_op_table {
    tg_map by_name; /* tag 0: with a schema; tag 1: foreign */
};

typedef struct parser {
    tg_context *ctx;
    const char *schema, *at;
} parser;

typedef TG_VEC(tg_param) param_list;

static _Noreturn void expected(const parser *p, const char *what)
{
    tg_fail(p->ctx, TG_INVALID, "expected %s at character %td of the schema `%s`", what,
            p->at - p->schema + 1, tg_printable(tg_scratch(p->ctx), p->schema));
}

static bool take(parser *p, const char *token)
{
    p->at += strspn(p->at, " ");
    if (!tg_starts_with(p->at, token))
        return false;
    p->at += strlen(token);
    return true;
}

/* A name, in which `also` may occur too; "" if there is none here. */
static const char *take_name(parser *p, char also)
{
    p->at += strspn(p->at, " ");
    const char *start = p->at;
    while (isalnum((unsigned char)*p->at) || *p->at == '_' || *p->at == also)
        p->at++;
    return tg_intern_bytes(p->ctx, start, (size_t)(p->at - start));
}

/* Moves to the next comma or closing bracket that is outside all brackets and quotes. */
static void skip_item(parser *p)
{
    size_t depth = 0;
    for (char quote = 0; quote || depth > 0 || !strchr(",)]", *p->at); p->at++) {
        char c = *p->at;
        if (!c)
            expected(p, "a closing bracket or quote");
        if (quote && c == '\\' && p->at[1])
            p->at++;
        else if (quote && c == quote)
            quote = 0;
        else if (!quote && (c == '"' || c == '\''))
            quote = c;
        else if (!quote && (c == '(' || c == '['))
            depth++;
        else if (!quote && (c == ')' || c == ']'))
            depth--;
    }
}

static void skip_group(parser *p)
{
    do
        skip_item(p);
    while (take(p, ","));
    if (!take(p, ")"))
        expected(p, "`)`");
}

static tg_param_type type_named(const char *name)
{
    static const struct {
        const char *name;
        tg_param_type type;
    } types[] = {
        {"Tensor", TG_PARAM_TENSOR},       {"int", TG_PARAM_INT},
        {"DeviceIndex", TG_PARAM_INT},     {"SymInt", TG_PARAM_SYM_INT},
        {"float", TG_PARAM_FLOAT},         {"SymFloat", TG_PARAM_FLOAT},
        {"bool", TG_PARAM_BOOL},           {"SymBool", TG_PARAM_BOOL},
        {"Scalar", TG_PARAM_SCALAR},       {"str", TG_PARAM_STRING},
        {"ScalarType", TG_PARAM_DTYPE},    {"Device", TG_PARAM_DEVICE},
        {"Layout", TG_PARAM_LAYOUT},       {"MemoryFormat", TG_PARAM_MEMORY_FORMAT},
        {"Generator", TG_PARAM_GENERATOR},
    };
    for (size_t i = 0; i < TG_COUNT(types); i++)
        if (tg_equal(types[i].name, name))
            return types[i].type;
    return TG_PARAM_OTHER;
}

/* After a `(`: an alias annotation such as `a!` or `a -> *`, or the members of `Dict(str, t)`. */
static void parse_annotation(parser *p, tg_param *param, bool is_container)
{
    const char *start = p->at;
    skip_group(p);
    if (is_container)
        return;
    param->is_aliased = true;
    param->is_written |= memchr(start, '!', (size_t)(p->at - start)) != NULL;
}

static void parse_type(parser *p, tg_param *param)
{
    const char *name = take_name(p, '.');
    if (!*name && *p->at != '(')
        expected(p, "a type");
    param->type = type_named(name);
    bool is_container = !*name || (param->type == TG_PARAM_OTHER && isupper((unsigned char)*name));
    for (;; is_container = false) {
        if (*p->at == '(') {
            p->at++;
            parse_annotation(p, param, is_container);
        } else if (*p->at == '[') {
            param->is_list = true;
            param->is_optional = false; /* `Tensor?[]` is a list that must be there */
            param->list_size = 0;
            for (p->at++; isdigit((unsigned char)*p->at) && param->list_size < 100; p->at++)
                param->list_size = param->list_size * 10 + (*p->at - '0');
            if (!take(p, "]"))
                expected(p, "`]`");
        } else if (*p->at == '?') {
            p->at++;
            param->is_optional = true;
        } else {
            return;
        }
    }
}

static tg_param parse_param(parser *p, bool is_keyword_only)
{
    tg_param param = {.is_keyword_only = is_keyword_only};
    parse_type(p, &param);
    param.name = take_name(p, '_');
    if (take(p, "=")) {
        const char *start = p->at;
        skip_item(p);
        param.default_text = tg_intern_bytes(p->ctx, start, (size_t)(p->at - start));
    }
    return param;
}

/* After a `(`. */
static param_list parse_params(parser *p)
{
    param_list list = {0};
    if (take(p, ")"))
        return list;
    bool is_keyword_only = false;
    do {
        if (take(p, "*")) {
            is_keyword_only = true;
        } else if (!take(p, "...")) {
            tg_param param = parse_param(p, is_keyword_only);
            TG_PUSH(p->ctx->arena, &list, param);
        }
    } while (take(p, ","));
    if (!take(p, ")"))
        expected(p, "`,` or `)`");
    return list;
}

static param_list parse_returns(parser *p)
{
    param_list list = {0};
    if (!take(p, "->"))
        expected(p, "`->`");
    if (take(p, "(")) {
        list = parse_params(p);
    } else if (!take(p, "...")) {
        tg_param param = parse_param(p, false);
        TG_PUSH(p->ctx->arena, &list, param);
    }
    p->at += strspn(p->at, " ");
    if (*p->at)
        expected(p, "the end");
    return list;
}

static tg_map_entry *entry_for(tg_context *ctx, const char *name, bool is_foreign)
{
    if (!ctx->ops)
        ctx->ops = TG_NEW(ctx->arena, struct tg_op_table);
    return tg_map_insert(ctx->arena, &ctx->ops->by_name, tg_intern(ctx, name), is_foreign);
}

tg_op *tg_op_parse(tg_context *ctx, const char *schema)
{
    parser p = {ctx, schema, schema};
    tg_op op = {.space = take_name(&p, '_')};
    if (!*op.space || !take(&p, "::"))
        expected(&p, "`space::name`");
    op.base = take_name(&p, '_');
    op.overload = take(&p, ".") ? take_name(&p, '.') : tg_intern(ctx, "");
    if (!*op.base || !take(&p, "("))
        expected(&p, "a name and `(`");
    op.name = tg_intern(ctx, tg_format(tg_scratch(ctx), "%s.%s.%s", op.space, op.base,
                                       *op.overload ? op.overload : "default"));
    tg_op *known = tg_op_interned(ctx, op.name);
    if (known)
        return known;

    param_list params = parse_params(&p);
    param_list returns = parse_returns(&p);
    op.schema = tg_intern(ctx, schema);
    op.params = params.items;
    op.param_count = params.count;
    op.returns = returns.items;
    op.return_count = returns.count;
    for (size_t i = 0; i < params.count; i++)
        op.is_mutable |= params.items[i].is_written;
    if (tg_equal(op.name, "truegraph.guard.default") ||
        tg_equal(op.name, "truegraph.guard_strides.default"))
        op.flags = TG_OP_GUARD;
    else if (tg_equal(op.name, "truegraph.if.default"))
        op.flags = TG_OP_IF;
    else if (tg_equal(op.name, "truegraph.loop.default"))
        op.flags = TG_OP_LOOP;
    tg_op *made = TG_COPY(ctx->arena, tg_op, &op, 1);
    entry_for(ctx, op.name, false)->pointer = made;
    return made;
}

const tg_op *tg_op_foreign(tg_context *ctx, const char *space, const char *base)
{
    char joined[128];
    size_t space_size = strlen(space);
    size_t base_size = strlen(base);
    const char *name = base;
    if (space_size > 0) {
        /* Called for every node of an ONNX file, so the usual case allocates nothing. */
        size_t size = space_size + base_size + 2;
        char *text = size <= sizeof joined ? joined : tg_alloc(tg_scratch(ctx), size, 1);
        memcpy(text, space, space_size + 1);
        text[space_size] = '.';
        memcpy(text + space_size + 1, base, base_size + 1);
        name = text;
    }
    tg_map_entry *entry = entry_for(ctx, name, true);
    if (!entry->pointer) {
        tg_op op = {entry->key, tg_intern(ctx, space), tg_intern(ctx, base), tg_intern(ctx, "")};
        entry->pointer = TG_COPY(ctx->arena, tg_op, &op, 1);
    }
    return entry->pointer;
}

tg_op *tg_op_interned(tg_context *ctx, const char *name)
{
    return ctx->ops ? tg_map_get(&ctx->ops->by_name, tg_intern(ctx, name)) : NULL;
}

bool tg_op_may_write(const tg_op *op, size_t index)
{
    const tg_param *param = &op->params[index];
    return param->is_written ||
           ((op->flags & TG_OP_UPDATES_STATS) &&
            (tg_equal(param->name, "running_mean") || tg_equal(param->name, "running_var")));
}

int tg_op_param(const tg_op *op, const char *name)
{
    for (size_t i = 0; i < op->param_count; i++)
        if (op->params[i].name[0] == name[0] && tg_equal(op->params[i].name, name))
            return (int)i;
    return -1;
}
