/* Recording one call of an operator for the C library. */
#include <inttypes.h>

#include "api/program.h"
#include "api/signature.h"
#include "ir/verify.h"
#include "passes/functionalize/functional_form.h"

typedef struct call {
    tg_program *program;
    const char *name;
    const tg_argument *arguments;
    size_t count;
    const tg_tensor **results;
    size_t result_count;
    tg_tensor *first; /* the tensor that is the operator's first argument, if one is */
} call;

static tg_sym size_argument(const tg_program *program, const tg_argument *argument)
{
    const tg_type *type = &tg_program_own(program, argument->tensor)->value->type;
    int64_t axis = argument->integer;
    if (axis < -type->rank || axis >= type->rank)
        tg_fail(program->ctx, TG_INVALID, "a tensor of rank %d has no axis %" PRId64, type->rank,
                axis);
    return type->sizes[axis < 0 ? axis + type->rank : axis];
}

static tg_arg convert_item(const tg_program *program, const tg_argument *argument)
{
    tg_context *ctx = program->ctx;
    switch (argument->kind) {
    case TG_ARGUMENT_NONE:
        return tg_arg_none();
    case TG_ARGUMENT_TENSOR:
        return tg_arg_value(tg_program_own(program, argument->tensor)->value);
    case TG_ARGUMENT_INTEGER:
        return tg_arg_number(tg_sym_int(ctx, argument->integer));
    case TG_ARGUMENT_BOOL:
        return tg_arg_number(tg_sym_bool(ctx, argument->integer != 0));
    case TG_ARGUMENT_DTYPE:
        return tg_arg_dtype(tg_program_dtype(ctx, argument->integer));
    case TG_ARGUMENT_SIZE:
        return tg_arg_number(size_argument(program, argument));
    case TG_ARGUMENT_REAL:
        return tg_arg_number(tg_sym_float(ctx, argument->real));
    case TG_ARGUMENT_STRING:
        tg_require_pointer(ctx, argument->string, "string");
        return tg_arg_string(ctx, argument->string);
    case TG_ARGUMENT_LIST:
        tg_fail(ctx, TG_INVALID, "an item of a list cannot be a list");
    }
    tg_fail(ctx, TG_INVALID, "%d is not a tg_argument_kind", (int)argument->kind);
}

static tg_arg convert(const tg_program *program, const tg_argument *argument, const tg_param *param)
{
    if (argument->kind != TG_ARGUMENT_LIST) {
        tg_arg item = convert_item(program, argument);
        if (!param->is_list || item.kind != TG_ARG_NUMBER)
            return item;
        /* A lone number stands for all the items of an `int[2]`. */
        tg_arg list =
            tg_arg_list(program->graph, param->list_size > 0 ? (size_t)param->list_size : 1);
        for (size_t i = 0; i < list.count; i++)
            list.items[i] = item;
        return list;
    }
    if (argument->count > 0)
        tg_require_pointer(program->ctx, argument->items, "items");
    tg_arg list = tg_arg_list(program->graph, argument->count);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = convert_item(program, &argument->items[i]);
    return list;
}

static tg_node *make_node(call *self, const tg_op *op)
{
    tg_program *program = self->program;
    tg_arg *args = TG_ARRAY(tg_scratch(program->ctx), tg_arg, op->param_count);
    if (self->count > 0)
        tg_require_pointer(program->ctx, self->arguments, "arguments");
    for (size_t i = 0; i < self->count; i++) {
        const tg_argument *argument = &self->arguments[i];
        size_t at = tg_arg_place(program->ctx, op, args, i, argument->name);
        args[at] = convert(program, argument, &op->params[at]);
        args[at].name = op->params[at].name;
        if (at == 0 && argument->kind == TG_ARGUMENT_TENSOR)
            self->first = tg_program_own(program, argument->tensor);
    }
    tg_node *node = tg_node_from_named(program->graph, op, args, (tg_site){program->scope});
    tg_verify_arguments(program->ctx, node);
    return node;
}

/* An in-place operator is checked as its functional form, whose result must fit the operand. */
static void check_write(const call *self, tg_rule *rule, const tg_node *node, tg_dtype computed)
{
    tg_context *ctx = rule->ctx;
    const tg_type *target = &self->first->value->type;
    const tg_shape *result = rule->results.items;
    if (tg_dtype_about(computed)->category > tg_dtype_about(target->dtype)->category ||
        (tg_rule_has(rule, "dtype") && computed != target->dtype))
        tg_fail_at(ctx, node, TG_INVALID, "a result of type %s cannot be stored in a tensor of %s",
                   tg_dtype_about(computed)->name, tg_dtype_about(target->dtype)->name);
    if (self->first->repeats_elements)
        tg_fail_at(ctx, node, TG_INVALID,
                   "the tensor comes from expand, so its elements share memory; clone it first");
    if (self->first->root->uncertain_view)
        tg_fail_at(ctx, node, TG_UNSUPPORTED,
                   "the tensor's memory has been through %s, which in PyTorch gives a view or a "
                   "copy; use view to share it, or clone not to",
                   self->first->root->uncertain_view->base);
    tg_require_same_sizes(rule, target, result->sizes, result->rank);
}

static tg_tensor *add_result(call *self, tg_node *node, const tg_shape *shape, tg_dtype dtype)
{
    tg_type type = tg_tensor_type(dtype, shape->rank, shape->sizes);
    tg_value *value = tg_node_add_result(self->program->graph, node, type);
    tg_tensor *tensor = tg_program_wrap(self->program, value);
    if (shape->view.kind != TG_VIEW_NONE) {
        value->view_of = self->first->value;
        tensor->root = self->first->root;
        tensor->repeats_elements =
            self->first->repeats_elements || (shape->view.kind == TG_VIEW_EXPAND &&
                                              !tg_type_same_sizes(&type, &value->view_of->type));
    }
    return tensor;
}

static void check_result_count(const call *self, const tg_node *node, size_t count)
{
    tg_context *ctx = self->program->ctx;
    if (self->result_count != count)
        tg_fail_at(ctx, node, TG_INVALID, "the call has %zu results, but `result_count` is %zu",
                   count, self->result_count);
    if (count > 0)
        tg_require_pointer(ctx, (const void *)self->results, "results");
}

static void record_call(tg_context *ctx, void *state)
{
    call *self = state;
    tg_graph *graph = self->program->graph;
    tg_arena *arena = tg_scratch(ctx);
    tg_require_pointer(ctx, self->name, "op");
    const tg_op *op = tg_op_abbreviated(ctx, self->name);
    const tg_op *pure = op->is_mutable ? tg_functional_form(ctx, NULL, arena, op) : op;
    const tg_signature *signature = pure ? tg_op_signature(pure) : NULL;
    if (!signature)
        tg_fail(ctx, TG_UNSUPPORTED,
                "the C library cannot record %s; docs/c-library.md lists the operators that it can",
                op->name);

    tg_node *node = make_node(self, op), checked = *node;
    checked.op = pure;
    tg_check_operands(&(tg_rule){ctx, arena, graph, &checked, pure->row}, signature);
    tg_rule rule = tg_infer(graph, &checked, arena);
    if (rule.results.count == 0 && !pure->returns[0].is_list)
        tg_fail_at(ctx, node, TG_INVALID, "these arguments do not fit together");
    tg_check_results(&rule, signature);
    if (op->is_mutable)
        check_write(self, &rule, node, tg_result_dtype(&rule, signature, 0));

    size_t count = op->is_mutable ? 0 : rule.results.count;
    check_result_count(self, node, count);
    const tg_tensor **results = TG_ARRAY(arena, const tg_tensor *, count);
    for (size_t i = 0; i < count; i++)
        results[i] =
            add_result(self, node, &rule.results.items[i], tg_result_dtype(&rule, signature, i));
    tg_region_append(graph, &graph->body, node);

    if (op->flags & TG_OP_MAY_COPY)
        self->first->root->uncertain_view = op;
    for (size_t i = 0; i < count; i++)
        self->results[i] = results[i];
}

tg_status tg_program_call(tg_program *program, const char *op, const tg_argument *arguments,
                          size_t count, const tg_tensor **results, size_t result_count)
{
    return tg_program_record(program, record_call,
                             &(call){program, op, arguments, count, results, result_count, NULL});
}
