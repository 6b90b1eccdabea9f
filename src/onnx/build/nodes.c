/* Makes ONNX nodes: shared where they are equal, in types that ONNX Runtime can compute in. */
#include <string.h>

#include "onnx/build/state.h"
#include "onnx/infer.h"
#include "onnx/older.h"

/* A node that is asked for. */
typedef struct request {
    const tg_onnx_operator *op;
    tg_arg *args;
    size_t input_count, arg_count;
    tg_dtype *dtypes;
    size_t output_count;
    tg_dtype narrowed;
} request;

bool tg_onnx_is(const tg_node *node, const char *op)
{
    return node && strcmp(node->op->base, op) == 0 && tg_equal(node->op->space, "onnx");
}

tg_value *tg_onnx_declare(tg_lower *lower, tg_value *value, const tg_sym *sizes, size_t rank)
{
    const tg_type *known = &value->type;
    bool has_rank = known->rank != TG_RANK_UNKNOWN;
    if (rank > TG_MAX_RANK || (has_rank && known->rank != (int)rank))
        tg_onnx_decline(lower, "a tensor of rank %d where %zu was expected", known->rank, rank);
    if (!value->node)
        return value;
    tg_sym merged[TG_MAX_RANK];
    bool is_news = !has_rank;
    /* What a side knows of a tensor from outside need not hold on the other paths. */
    bool is_outer =
        tg_onnx_is_outer(lower->builder, value) && !tg_onnx_is_size_arithmetic(lower, value->node);
    for (size_t i = 0; i < rank; i++) {
        merged[i] = has_rank ? known->sizes[i] : NULL;
        if (merged[i] || !sizes[i] || is_outer)
            continue;
        if (!lower->builder->inlining_depth || !(sizes[i]->sources & ~(unsigned)TG_FROM_INPUT)) {
            merged[i] = sizes[i];
            is_news = true;
        }
    }
    if (is_news)
        tg_value_set_type(lower->builder->graph, value,
                          tg_tensor_type(known->dtype, (int)rank, merged));
    return value;
}

/* Attributes. */

static tg_arg attribute_item(tg_lower *lower, const tg_onnx_attr *attr, size_t index)
{
    if (attr->kind == TG_ATTR_STRINGS)
        return tg_arg_string(lower->ctx, attr->strings[index]);
    return tg_arg_number(attr->kind == TG_ATTR_INTS
                             ? tg_sym_int(lower->ctx, attr->ints[index])
                             : tg_sym_float(lower->ctx, attr->floats[index]));
}

static tg_arg attribute_arg(tg_lower *lower, const tg_onnx_attr *attr)
{
    switch (attr->kind) {
    case TG_ATTR_INT:
        return tg_arg_number(tg_sym_int(lower->ctx, attr->i));
    case TG_ATTR_FLOAT:
        return tg_arg_number(tg_sym_float(lower->ctx, attr->f));
    case TG_ATTR_STRING:
        return tg_arg_string(lower->ctx, attr->s);
    case TG_ATTR_TENSOR:
        return tg_arg_value(attr->tensor);
    case TG_ATTR_GRAPH:
        return (tg_arg){.kind = TG_ARG_REGION, .region = attr->graph};
    default: {
        tg_arg list = tg_arg_list(lower->builder->graph, attr->count);
        for (size_t i = 0; i < attr->count; i++)
            list.items[i] = attribute_item(lower, attr, i);
        return list;
    }
    }
}

static tg_arg *find_attribute(const request *wanted, const char *name)
{
    for (size_t i = wanted->input_count; i < wanted->arg_count; i++)
        if (strcmp(wanted->args[i].name, name) == 0)
            return &wanted->args[i];
    return NULL;
}

static request make_request(tg_lower *lower, const char *op, tg_onnx_attrs attrs,
                            tg_onnx_values inputs)
{
    request wanted = {.op = tg_onnx_operator_named(op)};
    if (!wanted.op)
        tg_onnx_decline(lower, "ONNX has no operator %s", op);
    if (wanted.op->since > lower->opset)
        tg_onnx_decline(lower, "%s needs opset %d or later", op, wanted.op->since);
    while (inputs.count && !inputs.items[inputs.count - 1])
        inputs.count--;
    wanted.args = TG_ARRAY(lower->arena, tg_arg, inputs.count + attrs.count);
    for (size_t i = 0; i < inputs.count; i++)
        wanted.args[i] = tg_arg_value(inputs.items[i]);
    wanted.input_count = wanted.arg_count = inputs.count;
    for (size_t i = 0; i < attrs.count; i++) {
        if (!attrs.items[i].name)
            continue;
        int since = tg_onnx_attribute_since(op, &attrs.items[i]);
        if (since > lower->opset)
            tg_onnx_decline(lower, "%s with this %s needs opset %d or later", op,
                            attrs.items[i].name, since);
        tg_arg *arg = &wanted.args[wanted.arg_count++];
        *arg = attribute_arg(lower, &attrs.items[i]);
        arg->name = tg_intern(lower->ctx, attrs.items[i].name);
    }
    return wanted;
}

/* Sharing. */

/* Whatever is not a list is interned or stands for itself, so its address identifies it. */
static const void *identity(const tg_arg *arg)
{
    switch (arg->kind) {
    case TG_ARG_VALUE:
        return arg->value;
    case TG_ARG_NUMBER:
        return arg->number;
    case TG_ARG_STRING:
        return arg->string;
    case TG_ARG_REGION:
        return arg->region;
    default:
        return NULL;
    }
}

static uint64_t hash_args(const tg_arg *args, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = tg_hash_mix(hash ^ (uintptr_t)args[i].name,
                           args[i].kind == TG_ARG_LIST ? hash_args(args[i].items, args[i].count)
                                                       : (uintptr_t)identity(&args[i]));
    return hash;
}

static bool same_args(const tg_arg *a, const tg_arg *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (a[i].kind != b[i].kind || a[i].name != b[i].name || identity(&a[i]) != identity(&b[i]))
            return false;
        if (a[i].kind == TG_ARG_LIST &&
            (a[i].count != b[i].count || !same_args(a[i].items, b[i].items, a[i].count)))
            return false;
    }
    return true;
}

static bool can_share(const tg_lower *lower, const tg_node *node, const request *wanted)
{
    if (!node || wanted->op->flags & TG_ONNX_RANDOM || node->arg_count != wanted->arg_count ||
        node->result_count != wanted->output_count)
        return false;
    for (size_t i = 0; i < node->result_count; i++)
        if (node->results[i]->type.dtype != wanted->dtypes[i])
            return false;
    return tg_onnx_is_visible(lower, node->results[0]) &&
           same_args(node->args, wanted->args, node->arg_count);
}

/* No shape rule gives the sizes of the values inside a lowering. They let later reshapes take
 * constant shapes, runtimes plan memory, and viewers label every edge. */
static void infer_sizes(tg_lower *lower, const tg_onnx_operator *op, const tg_node *node)
{
    if (!(op->inferred & TG_INFER_WHEN_BUILT))
        return;
    tg_inference inference = {lower->ctx, lower->arena, node, op, .is_conservative = true};
    tg_sizes shape = tg_infer_onnx_shape(&inference);
    if (shape.is_known)
        tg_onnx_declare(lower, node->results[0], shape.items, (size_t)shape.count);
}

static tg_node *find_or_make(tg_lower *lower, const request *wanted)
{
    tg_onnx_builder *builder = lower->builder;
    uintptr_t hash = (uintptr_t)hash_args(wanted->args, wanted->arg_count);
    tg_map_entry *entry = tg_map_insert(builder->arena, &builder->nodes, wanted->op, hash);
    if (can_share(lower, entry->pointer, wanted))
        return entry->pointer;

    const tg_op *op = tg_op_foreign(lower->ctx, "onnx", wanted->op->name);
    tg_node *node = tg_node_new(builder->graph, op, wanted->args, wanted->arg_count, builder->site);
    entry->pointer = node;
    tg_onnx_body *current = builder->body;
    tg_onnx_body *home = tg_onnx_home(builder, wanted->op->name, wanted->args, wanted->input_count);
    TG_PUSH(builder->arena, &builder->notes,
            (tg_onnx_note){home, wanted->narrowed, builder->is_computing_size});
    for (size_t i = 0; i < wanted->output_count; i++) {
        tg_type type = tg_tensor_type(wanted->dtypes[i], TG_RANK_UNKNOWN, NULL);
        tg_node_add_result(builder->graph, node,
                           type.dtype ? type : (tg_type){.kind = TG_TYPE_NONE});
    }
    builder->body = home;
    infer_sizes(lower, wanted->op, node);
    builder->body = current;
    return node;
}

/* Element types. */

static bool has_bit(uint32_t bits, size_t index)
{
    return bits >> (index < 32 ? index : 31) & 1;
}

static tg_dtype main_dtype(const request *wanted)
{
    for (size_t i = 0; i < wanted->input_count; i++)
        if (has_bit(wanted->op->typed_inputs, i) && wanted->args[i].kind == TG_ARG_VALUE)
            return wanted->args[i].value->type.dtype;
    return TG_DTYPE_UNKNOWN;
}

static tg_dtype result_dtype(const tg_lower *lower, const request *wanted)
{
    for (size_t i = wanted->input_count; i < wanted->arg_count; i++) {
        if (wanted->args[i].kind != TG_ARG_REGION)
            continue;
        /* A Loop's body gives its condition first. */
        size_t first_result = tg_equal(wanted->op->name, "Loop") ? 1 : 0;
        return wanted->args[i].region->outputs.items[first_result].arg.value->type.dtype;
    }
    tg_node node = {.args = wanted->args, .arg_count = wanted->arg_count};
    return tg_infer_onnx_dtype(&(tg_inference){lower->ctx, lower->arena, &node, wanted->op});
}

static tg_dtype working_dtype(tg_lower *lower, request *wanted, tg_dtype dtype)
{
    const tg_arg *reduction =
        wanted->op->flags & TG_ONNX_REDUCES ? find_attribute(wanted, "reduction") : NULL;
    bool has_reduction = reduction && !tg_equal(reduction->string, "none");
    tg_dtype working = tg_onnx_working_dtype(wanted->op, dtype, has_reduction);
    if (!working)
        tg_onnx_decline(lower, "ONNX Runtime has no %s for %s", wanted->op->name,
                        tg_dtype_about(dtype)->name);
    if (!tg_onnx_cast_is_exact(dtype, working))
        wanted->narrowed = dtype;
    return working;
}

/* A random operator is told its result's type by an attribute. */
static void widen_draw(tg_lower *lower, request *wanted)
{
    tg_arg *code = find_attribute(wanted, "dtype");
    if (code && (wanted->dtypes[0] == TG_F16 || wanted->dtypes[0] == TG_BF16)) {
        code->number = tg_sym_int(lower->ctx, tg_dtype_about(TG_F32)->onnx);
        wanted->dtypes[0] = TG_F32;
    }
}

static void widen(tg_lower *lower, request *wanted)
{
    tg_dtype before = main_dtype(wanted);
    for (size_t i = 0; i < wanted->input_count; i++) {
        tg_arg *input = &wanted->args[i];
        if (input->kind != TG_ARG_VALUE || !has_bit(wanted->op->typed_inputs, i))
            continue;
        tg_dtype working = working_dtype(lower, wanted, input->value->type.dtype);
        input->value = tg_onnx_cast(lower, input->value, working);
    }
    bool is_told = find_attribute(wanted, "dtype") != NULL;
    for (size_t i = 0; i < wanted->output_count && !is_told; i++)
        if (has_bit(wanted->op->typed_outputs, i) && wanted->dtypes[i] == before)
            wanted->dtypes[i] = main_dtype(wanted);
    if (wanted->op->flags & TG_ONNX_RANDOM)
        widen_draw(lower, wanted);
}

static void emit(tg_lower *lower, request *wanted, const tg_dtype *dtypes, tg_value **outputs,
                 size_t count)
{
    for (; count > 1 && !dtypes[count - 1]; count--)
        outputs[count - 1] = NULL;
    wanted->dtypes = TG_COPY(lower->arena, tg_dtype, dtypes, count);
    wanted->output_count = count;
    widen(lower, wanted);
    const tg_node *node = find_or_make(lower, wanted);
    for (size_t i = 0; i < count; i++)
        outputs[i] = dtypes[i] ? tg_onnx_cast(lower, node->results[i], dtypes[i]) : NULL;
}

tg_value *tg_onnx_node(tg_lower *lower, const char *op, tg_onnx_attrs attrs, tg_onnx_values inputs)
{
    request wanted = make_request(lower, op, attrs, inputs);
    tg_dtype dtype = result_dtype(lower, &wanted);
    if (!dtype)
        tg_onnx_decline(lower, "the element type of %s's result is unknown", op);
    tg_value *result;
    emit(lower, &wanted, &dtype, &result, 1);
    return result;
}

void tg_onnx_node_with_outputs(tg_lower *lower, const char *op, tg_onnx_attrs attrs,
                               tg_onnx_values inputs, const tg_dtype *dtypes, tg_value **outputs,
                               size_t count)
{
    if (!count)
        return;
    request wanted = make_request(lower, op, attrs, inputs);
    emit(lower, &wanted, dtypes, outputs, count);
}

tg_value *tg_onnx_again(tg_lower *lower, const tg_node *node, tg_onnx_values inputs)
{
    request wanted = make_request(lower, node->op->base, TG_NO_ATTRS, inputs);
    tg_arg *args = TG_ARRAY(lower->arena, tg_arg, wanted.input_count + node->arg_count);
    memcpy(args, wanted.args, wanted.input_count * sizeof *args);
    wanted.args = args;
    for (size_t i = 0; i < node->arg_count; i++)
        if (node->args[i].name)
            args[wanted.arg_count++] = node->args[i];
    tg_value *result;
    emit(lower, &wanted, &node->results[0]->type.dtype, &result, 1);
    return result;
}
