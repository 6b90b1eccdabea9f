/* The arities and types of branches and loops. */
#include "ir/control.h"
#include "ir/verify.h"

typedef struct checker {
    tg_context *ctx;
    const tg_node *node;
} checker;

static void require(checker self, bool holds, const char *message)
{
    if (!holds)
        tg_fail_at(self.ctx, self.node, TG_INVALID, "%s", message);
}

static void require_count(checker self, const char *what, size_t found, size_t wanted)
{
    if (found != wanted)
        tg_fail_at(self.ctx, self.node, TG_INVALID, "the number of %s is %zu, but must be %zu",
                   what, found, wanted);
}

static bool is_number_of(const tg_arg *arg, tg_number_kind kind)
{
    return arg->kind == TG_ARG_NUMBER && arg->number->kind == kind;
}

static bool is_integer(const tg_value *value)
{
    return value->type.kind == TG_TYPE_NUMBER && value->type.number->kind == TG_NUMBER_INT;
}

/* Sizes that are not both constants may be equal for reasons that only the recorder knew. */
static bool may_fit(const tg_type *given, const tg_type *wanted)
{
    if (given->kind != wanted->kind)
        return false;
    if (wanted->kind == TG_TYPE_NUMBER)
        return given->number->kind == wanted->number->kind;
    if (wanted->kind != TG_TYPE_TENSOR || given->dtype != wanted->dtype ||
        given->rank != wanted->rank || given->rank < 0 || given->dtype == TG_DTYPE_UNKNOWN)
        return false;
    for (int axis = 0; axis < wanted->rank; axis++) {
        tg_sym a = given->sizes[axis], b = wanted->sizes[axis];
        if (!a || !b || (a != b && tg_sym_is_constant(a) && tg_sym_is_constant(b)))
            return false;
    }
    return true;
}

static void check_flow(checker self, const char *what, size_t index, const tg_arg *given,
                       const tg_value *receiver)
{
    tg_arena *arena = tg_scratch(self.ctx);
    bool is_tensor = given->kind == TG_ARG_VALUE && given->value->type.kind == TG_TYPE_TENSOR;
    if (!is_tensor && given->kind != TG_ARG_NUMBER)
        tg_fail_at(self.ctx, self.node, TG_INVALID, "%s %zu must be a tensor or a number", what,
                   index);
    tg_type type = is_tensor ? given->value->type : tg_number_type(given->number);
    if (!may_fit(&type, &receiver->type))
        tg_fail_at(self.ctx, self.node, TG_INVALID, "%s %zu is %s, but must be %s", what, index,
                   tg_printable(arena, tg_type_text(arena, &type)),
                   tg_printable(arena, tg_type_text(arena, &receiver->type)));
    require(self, !receiver->view_of && !receiver->overlap_group,
            "a result of a branch or loop, and an input of its body, has memory of its own");
}

static const tg_region *region_at(checker self, size_t index)
{
    const tg_arg *arg = &self.node->args[index];
    require(self, arg->kind == TG_ARG_REGION, "a side or a body must be a region in braces");
    for (size_t i = 0; i < arg->region->outputs.count; i++) {
        const tg_output *output = &arg->region->outputs.items[i];
        require(self, output->role == TG_ROLE_RESULT && !output->name && !output->target,
                "the outputs of a side or a body are plain ones, without names");
    }
    return arg->region;
}

static void check_if(checker self)
{
    const tg_node *node = self.node;
    require_count(self, "arguments", node->arg_count, TG_IF_OTHERWISE + 1);
    require(self, is_number_of(&node->args[TG_IF_CONDITION], TG_NUMBER_BOOL),
            "a branch needs a condition, such as `n > 1`");
    for (size_t at = TG_IF_THEN; at <= TG_IF_OTHERWISE; at++) {
        const tg_region *side = region_at(self, at);
        require_count(self, "a side's inputs", side->inputs.count, 0);
        require_count(self, "a side's outputs", side->outputs.count, node->result_count);
        for (size_t i = 0; i < node->result_count; i++)
            check_flow(self, "a side's output", i, &side->outputs.items[i].arg, node->results[i]);
    }
}

static void check_loop(checker self)
{
    const tg_node *node = self.node;
    require_count(self, "arguments", node->arg_count, TG_LOOP_BODY + 1);
    const tg_arg *count = &node->args[TG_LOOP_COUNT], *initial = &node->args[TG_LOOP_INITIAL];
    require(self, count->kind == TG_ARG_NONE || is_number_of(count, TG_NUMBER_INT),
            "a loop's count must be an integer");
    require(self, is_number_of(&node->args[TG_LOOP_CONDITION], TG_NUMBER_BOOL),
            "a loop needs a condition, such as `n > 1` or `True`");
    require(self, initial->kind == TG_ARG_LIST, "a loop's initial values must be a list");
    const tg_region *body = region_at(self, TG_LOOP_BODY);
    size_t arity = TG_FIRST_CARRIED + initial->count;
    require_count(self, "the body's inputs", body->inputs.count, arity);
    require_count(self, "the body's outputs", body->outputs.count, arity);
    require_count(self, "results", node->result_count, arity);
    require(
        self, is_integer(body->inputs.items[0]) && is_integer(node->results[0]),
        "the body's first input and the loop's first result count passes, so they are integers");
    require(self, is_number_of(&body->outputs.items[0].arg, TG_NUMBER_BOOL),
            "the body's first output must be the condition for another pass");
    for (size_t i = TG_FIRST_CARRIED; i < arity; i++) {
        const tg_value *receivers[] = {body->inputs.items[i], node->results[i]};
        size_t carried = i - TG_FIRST_CARRIED;
        for (size_t k = 0; k < TG_COUNT(receivers); k++) {
            check_flow(self, "initial value", carried, &initial->items[carried], receivers[k]);
            check_flow(self, "the body's output", i, &body->outputs.items[i].arg, receivers[k]);
        }
    }
}

void tg_verify_control(tg_context *ctx, const tg_node *node)
{
    if (tg_node_is_if(node))
        check_if((checker){ctx, node});
    else
        check_loop((checker){ctx, node});
}
