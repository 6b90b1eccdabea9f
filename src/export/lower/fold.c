/* Has the host compute what depends on weights alone.
 *
 * Parameters stay as they are, under their names. What comes from buffers and constants is folded
 * if it is small, and only when a node that is not folded reads it. Quantized weights stay narrow.
 */
#include "export/lower/pass.h"

enum { SMALL = 1024, NO_LARGER_THAN_OPERAND = 65536 }; /* in elements */

typedef struct operand_survey {
    tg_source_graph *source;
    tg_constancy constancy;
    int64_t largest;
    int64_t narrow_count; /* of the elements of the largest matrix of 8-bit numbers */
} operand_survey;

static void survey_value(void *state, tg_value *value)
{
    operand_survey *survey = state;
    tg_constancy own = survey->source->constancy[value->id];
    int64_t numel = own == TG_FOLDABLE ? tg_type_numel_hint(&value->type) : 0;
    survey->constancy = own < survey->constancy ? own : survey->constancy;
    survey->largest = numel > survey->largest ? numel : survey->largest;
    if (tg_type_is_narrow_matrix(&value->type) && numel > survey->narrow_count)
        survey->narrow_count = numel;
}

static void survey_number(void *state, tg_sym number)
{
    operand_survey *survey = state;
    tg_number value;
    if (!tg_onnx_is_settled(survey->source->pass->lower, number, &value))
        survey->constancy = TG_VARIES;
}

/* Nothing says that a custom operator gives the same result twice. */
static bool is_repeatable(const tg_op *op)
{
    const tg_op *called = op->wraps ? op->wraps : op;
    return !(op->flags & (TG_OP_RANDOM | TG_OP_EFFECT | TG_OP_UNINITIALIZED)) &&
           !(called->flags & TG_OP_RANDOM) && (called->row || tg_equal(called->space, "aten"));
}

typedef struct evaluation {
    tg_source_graph *source;
    TG_VEC(const tg_node *) stack;
} evaluation;

static void push_missing(void *state, tg_value *value)
{
    evaluation *work = state;
    if (value->node && !work->source->frame->objects[value->id])
        TG_PUSH(work->source->pass->arena, &work->stack, value->node);
}

static void evaluate(tg_source_graph *source, const tg_node *root)
{
    tg_frame *frame = source->frame;
    tg_env *known = &source->pass->settled;
    evaluation work = {source};
    TG_PUSH(source->pass->arena, &work.stack, root);
    while (work.stack.count) {
        size_t depth = work.stack.count;
        const tg_node *node = work.stack.items[depth - 1];
        if (!source->is_evaluated[node->id])
            tg_node_visit(node, &(tg_visitor){.value = push_missing, .state = &work});
        if (work.stack.count > depth)
            continue;
        work.stack.count--;
        if (source->is_evaluated[node->id])
            continue;
        /* All source graphs share what is known of symbols. */
        frame->env = *known;
        tg_frame_run(frame, node);
        *known = frame->env;
        source->is_evaluated[node->id] = true;
    }
}

static void set_constancy(tg_source_graph *source, const tg_node *node, tg_constancy constancy)
{
    for (size_t i = 0; i < node->result_count; i++)
        source->constancy[node->results[i]->id] = (uint8_t)constancy;
}

bool tg_fold(tg_source_graph *source, const tg_node *node)
{
    if (!source->frame || !is_repeatable(node->op))
        return false;
    operand_survey survey = {source, TG_FOLDABLE};
    tg_node_visit(node, &(tg_visitor){survey_value, survey_number, &survey});
    if (survey.constancy == TG_VARIES)
        return false;
    int64_t limit = survey.largest > NO_LARGER_THAN_OPERAND ? NO_LARGER_THAN_OPERAND
                    : survey.largest > SMALL                ? survey.largest
                                                            : SMALL;
    bool has_tensor = false;
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_type *type = &node->results[i]->type;
        /* This settles the symbols that the result binds, and so the guards on them. */
        if (type->kind != TG_TYPE_NONE && !tg_type_is_static(type))
            evaluate(source, node);
        if (type->kind != TG_TYPE_TENSOR)
            continue;
        has_tensor = true;
        int64_t numel = tg_type_numel_hint(type);
        bool widens = survey.narrow_count > 1 && numel >= survey.narrow_count &&
                      tg_dtype_about(type->dtype)->bits > 8;
        if (numel < 0 || numel > limit || widens || node->op->traits & TG_TRAIT_DEQUANTIZES)
            survey.constancy = TG_FIXED;
    }
    set_constancy(source, node, survey.constancy);
    return survey.constancy == TG_FOLDABLE || !has_tensor;
}

bool tg_fold_anyway(const tg_source_graph *source, const tg_node *node)
{
    return node->result_count && source->constancy[node->results[0]->id] != TG_VARIES;
}

/* The weight that `value` was first made from, where that is near. */
static const char *source_name(const tg_value *value)
{
    enum { FARTHEST = 8 };
    for (int i = 0; i < FARTHEST && value->node; i++) {
        const tg_node *node = value->node;
        if (!node->arg_count || node->args[0].kind != TG_ARG_VALUE)
            break;
        value = node->args[0].value;
    }
    return value->node ? NULL : value->name;
}

tg_value *tg_fold_constant(tg_source_graph *source, const tg_value *value)
{
    tg_export_pass *pass = source->pass;
    if (source->constancy[value->id] == TG_VARIES)
        tg_fail_at(pass->ctx, value->node, TG_INVALID, "a result is used before it is computed");
    evaluate(source, value->node);
    tg_type type = tg_onnx_type(pass->lower, &value->type);
    tg_sym *sizes = TG_ARRAY(pass->arena, tg_sym, type.rank);
    for (int axis = 0; axis < type.rank; axis++) {
        tg_number size;
        if (!tg_onnx_is_settled(pass->lower, type.sizes[axis], &size))
            tg_fail_at(pass->ctx, value->node, TG_INVALID, "a constant has a size that varies");
        sizes[axis] = tg_sym_constant(pass->ctx, size);
    }
    size_t size;
    const void *data = tg_host_bytes(pass->host, source->frame->objects[value->id], &size);
    tg_value *constant = tg_onnx_data(pass->lower, type.dtype, sizes, type.rank, data);
    const char *weight = source_name(value);
    if (weight && !constant->name && tg_type_numel_hint(&constant->type) > 1)
        constant->name = tg_intern(pass->ctx, tg_format(pass->arena, "%s.folded", weight));
    return constant;
}

tg_fixed tg_fold_elements(tg_source_graph *source, const tg_value *value)
{
    tg_export_pass *pass = source->pass;
    if (source->constancy[value->id] == TG_VARIES || !source->frame)
        return (tg_fixed){0};
    tg_fixed elements = {NULL, (size_t)tg_type_numel_hint(&value->type), value->type.dtype,
                         source_name(value)};
    if (!value->node) {
        elements.data = tg_weight_data(pass->ctx, pass->host, value);
        return elements;
    }
    evaluate(source, value->node);
    size_t size;
    elements.data = tg_host_bytes(pass->host, source->frame->objects[value->id], &size);
    return elements;
}

tg_fixed tg_fold_lowered_elements(tg_source_graph *source, const tg_value *lowered)
{
    const tg_type *type = &lowered->type;
    if (lowered->origin == TG_ORIGIN_CONSTANT && lowered->data)
        return (tg_fixed){lowered->data, (size_t)tg_type_numel_hint(type), type->dtype,
                          lowered->name};
    const tg_value *value = tg_map_get(&source->pass->fixed, lowered);
    bool is_alike = value && value->type.dtype == type->dtype && tg_type_is_static(&value->type);
    return is_alike && !source->outer ? tg_fold_elements(source, value) : (tg_fixed){0};
}
