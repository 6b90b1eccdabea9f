/* Reads weights, and folds nodes into them without making a copy: the writer follows a recipe. */
#include <math.h>
#include <string.h>

#include "export/lower/pass.h"

typedef struct held_object {
    const tg_host *host;
    tg_object *object;
} held_object;

static void release_held(void *thing)
{
    held_object *held = thing;
    if (held->object)
        held->host->release(held->object);
}

/* A place for an object that is released when the innermost `tg_try` returns. */
static tg_object **hold(const tg_host *host)
{
    held_object *held = TG_NEW(tg_scratch(host->ctx), held_object);
    held->host = host;
    tg_defer(host->ctx, release_held, held);
    return &held->object;
}

const void *tg_host_bytes(const tg_host *host, tg_object *tensor, size_t *size)
{
    const void *data = NULL;
    tg_object **owner = hold(host);
    *owner = host->bytes(host, tensor, &data, size);
    return data;
}

size_t tg_weight_size(const tg_value *weight)
{
    size_t bits = (size_t)tg_dtype_about(weight->type.dtype)->bits;
    return weight->data ? weight->data_size
                        : ((size_t)tg_type_numel_hint(&weight->type) * bits + 7) / 8;
}

static bool has_type(const tg_concrete *tensor, const tg_type *type)
{
    bool is_same = tg_dtype_real(tensor->dtype) == type->dtype &&
                   tensor->rank + tg_dtype_is_complex(tensor->dtype) == type->rank;
    for (int axis = 0; axis < tensor->rank && is_same; axis++)
        is_same = tg_sym_is(type->sizes[axis], tensor->sizes[axis]);
    return is_same;
}

const void *tg_weight_data(tg_context *ctx, const tg_host *host, const tg_value *weight)
{
    if (weight->data || !tg_weight_size(weight))
        return weight->data;
    const char *name = weight->name ? weight->name : "a constant";
    if (!weight->handle || !host)
        tg_fail(ctx, TG_INVALID,
                "cannot export to ONNX: the graph has no values for %s; capture the model again",
                tg_printable(tg_scratch(ctx), name));
    tg_object **tensor = hold(host);
    *tensor = host->weight(host, weight);
    tg_concrete found;
    host->describe(host, *tensor, &found);
    size_t size = 0;
    const void *data = has_type(&found, &weight->type) ? tg_host_bytes(host, *tensor, &size) : NULL;
    if (size != tg_weight_size(weight))
        tg_fail(ctx, TG_INVALID,
                "cannot export to ONNX: %s is no longer %s; capture the model again",
                tg_printable(tg_scratch(ctx), name), tg_type_text(tg_scratch(ctx), &weight->type));
    return data;
}

typedef struct absorber {
    tg_export_pass *pass;
    uint32_t *uses; /* by value id */
    bool *is_output;
    uint32_t value_count;
    tg_node *node;
} absorber;

static void count_use(void *state, tg_value *value)
{
    ((absorber *)state)->uses[value->id]++;
}

static bool is_plain_weight(const absorber *work, const tg_value *value)
{
    return value && !value->node && value->origin != TG_ORIGIN_INPUT &&
           value->id < work->value_count && !tg_map_get(&work->pass->model.recipes, value);
}

/* Makes `value` a weight under the name of the recipe's source, which it must be alone in using. */
static void follow_recipe(tg_export_pass *pass, tg_value *value, tg_weight_recipe recipe)
{
    value->node = NULL;
    value->origin = recipe.source->origin;
    value->name = recipe.source->name;
    tg_map_put(pass->arena, &pass->model.recipes, value,
               TG_COPY(pass->arena, tg_weight_recipe, &recipe, 1));
}

static bool is_own_matrix(const absorber *work, const tg_value *value)
{
    return is_plain_weight(work, value) && work->uses[value->id] == 1 && value->type.rank == 2;
}

/* Describes the transpose of a Concat of weights' rows; NULL if `value` is something else. */
static const char *joined_note(const absorber *work, const tg_value *value)
{
    const tg_node *node = value->node;
    if (!tg_onnx_is(node, "Concat") || work->uses[value->id] != 1 || value->type.rank != 2 ||
        !tg_sym_is(tg_node_arg(node, "axis")->number, 0) || !tg_type_is_static(&value->type))
        return NULL;
    const char *note = "transposed, after joining";
    for (size_t i = 0; tg_node_input(node, i); i++) {
        const tg_value *part = tg_node_input(node, i);
        if (!is_own_matrix(work, part) || !part->name || !tg_weight_size(part) ||
            part->type.dtype != value->type.dtype || part->type.sizes[1] != value->type.sizes[1])
            return NULL;
        note = tg_format(work->pass->arena, "%s%s %s", note, i ? "," : "", part->name);
    }
    return note;
}

/* A runtime fuses and prepacks a MatMul whose second operand is a weight. */
static void absorb_transpose(absorber *work, const tg_node *node)
{
    const tg_value *matrix = tg_node_input(node, 0);
    const tg_arg *order = tg_node_arg(node, "perm");
    tg_value *result = node->results[0];
    const char *note = is_own_matrix(work, matrix) ? "transposed" : joined_note(work, matrix);
    if (!note || work->is_output[result->id] || (order && !tg_sym_is(order->items[0].number, 1)) ||
        matrix->type.sizes[0]->hint.i > TG_TALLEST_TRANSPOSED)
        return;
    tg_sym sizes[] = {matrix->type.sizes[1], matrix->type.sizes[0]};
    tg_value_set_type(work->pass->model.graph, result,
                      tg_tensor_type(matrix->type.dtype, 2, sizes));
    const tg_node *joined = matrix->node;
    follow_recipe(
        work->pass, result,
        (tg_weight_recipe){joined ? tg_node_input(joined, 0) : matrix, true, NULL, note, joined});
}

static bool is_channel_vector(const absorber *work, const tg_value *value, tg_sym channels)
{
    return is_plain_weight(work, value) && value->type.dtype == TG_F32 && value->type.rank == 1 &&
           value->type.sizes[0] == channels;
}

static bool can_absorb_norm(const absorber *work, const tg_node *norm)
{
    const tg_value *x = tg_node_input(norm, 0);
    const tg_arg *training = tg_node_arg(norm, "training_mode");
    if (!tg_onnx_is(x->node, "Conv") || work->uses[x->id] != 1 || norm->result_count != 1 ||
        (training && !tg_sym_is(training->number, 0)))
        return false;
    const tg_value *kernel = tg_node_input(x->node, 1), *bias = tg_node_input(x->node, 2);
    if (!is_plain_weight(work, kernel) || work->uses[kernel->id] != 1 ||
        kernel->type.dtype != TG_F32)
        return false;
    for (size_t i = 1; i <= 4; i++)
        if (!is_channel_vector(work, tg_node_input(norm, i), kernel->type.sizes[0]))
            return false;
    return !bias || is_channel_vector(work, bias, kernel->type.sizes[0]);
}

static float element_of(const void *data, size_t index)
{
    float element;
    memcpy(&element, (const char *)data + index * sizeof element, sizeof element);
    return element;
}

/* Fills in what the norm multiplies each channel by, and the bias that the convolution needs. */
static void compute_affine(tg_export_pass *pass, const tg_node *norm, float *scales, float *shifts)
{
    enum { GAIN = 1, OFFSET, MEAN, VARIANCE, COUNT };
    const void *data[COUNT];
    for (size_t i = GAIN; i < COUNT; i++)
        data[i] = tg_weight_data(pass->ctx, pass->host, tg_node_input(norm, i));
    const tg_value *bias = tg_node_input(tg_node_input(norm, 0)->node, 2);
    const void *earlier = bias ? tg_weight_data(pass->ctx, pass->host, bias) : NULL;
    const tg_arg *given = tg_node_arg(norm, "epsilon");
    double epsilon = given ? tg_number_as_double(given->number->hint) : 1e-5;
    for (size_t i = 0; i < (size_t)tg_node_input(norm, GAIN)->type.sizes[0]->hint.i; i++) {
        double scale = element_of(data[GAIN], i) / sqrt(element_of(data[VARIANCE], i) + epsilon);
        double centred = (earlier ? element_of(earlier, i) : 0.0) - element_of(data[MEAN], i);
        scales[i] = (float)scale;
        shifts[i] = (float)(centred * scale + element_of(data[OFFSET], i));
    }
}

/* "conv.bias" for "conv.weight". */
static const char *bias_name(tg_arena *arena, const char *kernel)
{
    const char *dot = kernel ? strrchr(kernel, '.') : NULL;
    return dot ? tg_format(arena, "%.*s.bias", (int)(dot - kernel), kernel) : "bias";
}

/* Turns the norm's node into the convolution, with other weights. */
static void absorb_norm(tg_context *ctx, void *state)
{
    absorber *work = state;
    tg_export_pass *pass = work->pass;
    tg_graph *graph = pass->model.graph;
    tg_node *norm = work->node;
    const tg_node *conv = tg_node_input(norm, 0)->node;
    const tg_value *kernel = tg_node_input(conv, 1);
    size_t channels = (size_t)kernel->type.sizes[0]->hint.i;
    float *scales = TG_ARRAY(pass->arena, float, channels);
    float *shifts = TG_ARRAY(pass->arena, float, channels);
    compute_affine(pass, norm, scales, shifts);

    const char *note = tg_format(pass->arena, "with the batch norm %s folded in",
                                 norm->site.scope ? norm->site.scope->path : "after it");
    tg_value *scaled = tg_value_new(graph, kernel->origin, NULL, kernel->type);
    follow_recipe(pass, scaled, (tg_weight_recipe){kernel, false, scales, note});
    tg_value *shifted =
        tg_value_new(graph, kernel->origin, bias_name(tg_scratch(ctx), kernel->name),
                     tg_node_input(norm, 1)->type);
    shifted->data = shifts;
    shifted->data_size = channels * sizeof *shifts;
    tg_value *bias = tg_value_new(graph, kernel->origin, NULL, shifted->type);
    follow_recipe(pass, bias, (tg_weight_recipe){shifted, false, NULL, note});

    norm->args = TG_ARRAY(graph->arena, tg_arg, conv->arg_count + 1);
    norm->arg_count = 0;
    norm->args[norm->arg_count++] = conv->args[0];
    norm->args[norm->arg_count++] = tg_arg_value(scaled);
    norm->args[norm->arg_count++] = tg_arg_value(bias);
    for (size_t i = 0; i < conv->arg_count; i++)
        if (conv->args[i].name)
            norm->args[norm->arg_count++] = conv->args[i];
    norm->op = conv->op;
    norm->site = conv->site;
}

static void absorb_in(absorber *work, const tg_region *body)
{
    tg_export_pass *pass = work->pass;
    for (size_t i = 0; i < body->nodes.count; i++) {
        work->node = body->nodes.items[i];
        if (tg_onnx_is(work->node, "Transpose"))
            absorb_transpose(work, work->node);
        else if (tg_onnx_is(work->node, "BatchNormalization") &&
                 can_absorb_norm(work, work->node) && tg_try(pass->ctx, absorb_norm, work) != TG_OK)
            tg_fail_again(pass->ctx);
    }
}

void tg_absorb_into_weights(tg_export_pass *pass)
{
    const tg_graph *graph = pass->model.graph;
    const tg_region *body = &graph->body;
    absorber work = {pass, TG_ARRAY(pass->arena, uint32_t, graph->value_count),
                     TG_ARRAY(pass->arena, bool, graph->value_count), graph->value_count};
    for (size_t i = 0; i < body->nodes.count; i++)
        tg_node_visit(body->nodes.items[i], &(tg_visitor){.value = count_use, .state = &work});
    for (size_t i = 0; i < body->outputs.count; i++) {
        work.uses[body->outputs.items[i].arg.value->id]++;
        work.is_output[body->outputs.items[i].arg.value->id] = true;
    }
    for (size_t k = 0; k < pass->regions.count; k++)
        absorb_in(&work, k == 0 ? body : pass->regions.items[k]->body);
}
