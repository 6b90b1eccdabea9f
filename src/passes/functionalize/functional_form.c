#include "passes/functionalize/functional_form.h"

#include <string.h>

#include "ops/table.h"

typedef TG_VEC(const tg_op *) op_list;

/* The table's overloads come first: they are the ones with a lowering. */
static op_list overloads_of(tg_context *ctx, const tg_host *host, tg_arena *arena,
                            const char *space, const char *base)
{
    /* The host goes first, so that the schemas are those of the installed PyTorch. */
    const tg_op **declared = NULL;
    size_t count = host ? host->overloads(host, space, base, arena, &declared) : 0;

    op_list found = {0};
    const char *prefix = tg_format(arena, "%s::%s", space, base);
    size_t length = strlen(prefix);
    const tg_op_family *family;
    for (size_t index = 0; (family = tg_op_family_at(index)); index++) {
        for (size_t i = 0; i < family->count; i++) {
            const char *schema = family->rows[i].schema;
            if (tg_starts_with(schema, prefix) && strchr(".(", schema[length]))
                TG_PUSH(arena, &found, tg_op_declare(ctx, schema));
        }
    }
    for (size_t i = 0; i < count; i++)
        TG_PUSH(arena, &found, declared[i]);
    return found;
}

/* `add_` gives `add`, `__iand__` gives `__and__`, and the name of an `out=` operator stays. */
static const char *functional_base(tg_arena *arena, const char *base)
{
    int length = (int)strlen(base);
    if (length < 2 || base[length - 1] != '_')
        return base;
    if (base[length - 2] != '_')
        return tg_format(arena, "%.*s", length - 1, base);
    return tg_starts_with(base, "__i") ? tg_format(arena, "__%s", base + strlen("__i")) : base;
}

static tg_param_type plain_type(const tg_param *param)
{
    return param->type == TG_PARAM_SYM_INT ? TG_PARAM_INT : param->type;
}

/* The options of a factory, which its `out=` form takes from the tensor. */
static bool is_tensor_option(const tg_param *param)
{
    return param->is_keyword_only && param->default_text;
}

static bool takes_arguments_of(const tg_op *form, const tg_op *op)
{
    for (size_t i = 0; i < op->param_count; i++) {
        const tg_param *param = &op->params[i];
        if (tg_param_is_out(param))
            continue;
        int at = tg_op_param(form, param->name);
        if (at < 0 || plain_type(&form->params[at]) != plain_type(param) ||
            form->params[at].is_list != param->is_list ||
            (param->is_optional && !form->params[at].is_optional))
            return false;
    }
    for (size_t i = 0; i < form->param_count; i++)
        if (tg_op_param(op, form->params[i].name) < 0 && !is_tensor_option(&form->params[i]))
            return false;
    return true;
}

static bool returns_what_is_written(const tg_op *form, const tg_op *op)
{
    size_t kept = 0, in_place = 0, outs = 0;
    for (size_t i = 0; i < op->return_count; i++)
        kept += !op->returns[i].is_written;
    for (size_t i = 0; i < op->param_count; i++) {
        outs += tg_param_is_out(&op->params[i]);
        in_place += op->params[i].is_written && !tg_param_is_out(&op->params[i]);
    }
    /* With both kinds, the order of the form's results is not that of the arguments. */
    return !(in_place && outs) && form->return_count == kept + in_place + outs;
}

static const tg_op *form_among(op_list candidates, const tg_op *op)
{
    for (size_t i = 0; i < candidates.count; i++) {
        const tg_op *form = candidates.items[i];
        if (!form->is_mutable && !(form->flags & TG_OP_UPDATES_STATS) &&
            takes_arguments_of(form, op) && returns_what_is_written(form, op))
            return form;
    }
    return NULL;
}

const tg_op *tg_functional_form(tg_context *ctx, const tg_host *host, tg_arena *arena,
                                const tg_op *op)
{
    /* Only ATen promises that operators with such names compute the same thing. */
    if (!tg_equal(op->space, "aten") || !op->is_mutable)
        return NULL;
    const char *base = functional_base(arena, op->base);
    const tg_op *form = form_among(overloads_of(ctx, host, arena, op->space, base), op);
    if (form)
        return form;
    const char *longer = tg_format(arena, "%s_functional", base);
    return form_among(overloads_of(ctx, host, arena, op->space, longer), op);
}

static bool takes_items_of(const tg_op *single, const tg_op *foreach)
{
    if (single->param_count < foreach->param_count)
        return false;
    for (size_t i = 0; i < single->param_count; i++) {
        const tg_param *param = &single->params[i];
        bool fits = i < foreach->param_count ? param->type == foreach->params[i].type
                                             : param->default_text != NULL;
        if (!fits || param->is_list)
            return false;
    }
    return true;
}

const tg_op *tg_foreach_item_op(tg_context *ctx, const tg_host *host, tg_arena *arena,
                                const tg_op *op)
{
    static const char *const overloads[] = {"Tensor", "Scalar", "default"};
    if (!tg_equal(op->space, "aten") || !tg_starts_with(op->base, "_foreach_") ||
        op->param_count == 0 || !op->params[0].is_written)
        return NULL;
    const char *base = op->base + strlen("_foreach_");
    const tg_op **declared;
    if (host)
        host->overloads(host, op->space, base, arena, &declared);
    for (size_t i = 0; i < TG_COUNT(overloads); i++) {
        const tg_op *single = tg_op_find(ctx, tg_format(arena, "aten.%s.%s", base, overloads[i]));
        if (single && takes_items_of(single, op))
            return single;
    }
    return NULL;
}
