/* The inputs and outputs of the file, and their names. */
#include <inttypes.h>

#include "export/lower/pass.h"
#include "onnx/proto.h"

static void refuse_type(const tg_export_pass *pass, const char *name, tg_dtype dtype)
{
    if (!tg_dtype_about(dtype)->onnx)
        tg_fail(pass->ctx, TG_UNSUPPORTED, "cannot export %s: ONNX has no type %s",
                tg_printable(pass->arena, name), tg_dtype_about(dtype)->name);
}

/* The user's names come first, so that it is the others that give way. */
static void reserve_names(const tg_export_pass *pass, tg_names *names, tg_name_list given)
{
    for (size_t i = 0; i < given.count; i++) {
        if (!given.items[i])
            continue;
        if (!*given.items[i] || tg_names_has(names, given.items[i]))
            tg_fail(pass->ctx, TG_INVALID,
                    "the name '%s' is empty or given twice; each input and output needs its own",
                    tg_printable(pass->arena, given.items[i]));
        tg_names_take(names, given.items[i]);
    }
}

static void refuse_surplus(const tg_export_pass *pass, const char *what, size_t given, size_t count)
{
    if (given > count)
        tg_fail(pass->ctx, TG_INVALID,
                "%s_names has %zu names, but the file has %zu %s%s. None, strings and numbers that "
                "never vary are not %ss.",
                what, given, count, what, count == 1 ? "" : "s", what);
}

static void add_input(tg_source_graph *source, const tg_value *value)
{
    tg_export_pass *pass = source->pass;
    tg_graph *graph = pass->model.graph;
    tg_name_list given = pass->options->input_names;
    size_t index = graph->body.inputs.count;
    const char *name =
        index < given.count && given.items[index]
            ? given.items[index]
            : tg_names_take(&pass->names, value->name && *value->name ? value->name : "input");
    tg_type type = tg_onnx_type(pass->lower, &value->type);
    refuse_type(pass, name, type.dtype);
    source->lowered[value->id] = tg_graph_add_input(graph, name, type);
}

static const char *size_text(const tg_export_pass *pass, tg_binding place)
{
    return place.axis < 0 ? place.value->name
                          : tg_format(pass->arena, "%s.shape[%d]", place.value->name, place.axis);
}

/* Past this many inputs with an axis to check, one guard checks them all. */
enum { MOST_CHECKED_SINGLY = 8 };

static bool repeats_a_size(tg_map *seen, tg_arena *arena, const tg_type *type)
{
    bool repeats = false;
    for (int axis = 0; axis < type->rank; axis++) {
        tg_sym size = type->sizes[axis];
        if (!tg_sym_is_constant(size))
            repeats |=
                tg_map_insert(arena, seen, size, 0)->number++ > 0 || size->op != TG_SYM_SYMBOL;
    }
    return repeats;
}

/* The whole shapes of the inputs, end to end, against what they should be. */
static void check_shapes_together(tg_export_pass *pass, tg_file_values inputs)
{
    tg_lower *lower = pass->lower;
    const char *text = "the axes that have one name have one size";
    tg_value **found = TG_ARRAY(pass->arena, tg_value *, inputs.count);
    tg_value **wanted = TG_ARRAY(pass->arena, tg_value *, inputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        wanted[i] =
            tg_onnx_sizes(lower, inputs.items[i]->type.sizes, (size_t)inputs.items[i]->type.rank);
    tg_onnx_begin_size_arithmetic(lower);
    for (size_t i = 0; i < inputs.count; i++)
        found[i] = tg_onnx_shape(lower, inputs.items[i], 0, inputs.items[i]->type.rank);
    tg_value *gaps =
        TG_ONNX(lower, "Sub", tg_onnx_concat(lower, 0, (tg_onnx_values){found, inputs.count}),
                tg_onnx_concat(lower, 0, (tg_onnx_values){wanted, inputs.count}));
    tg_value *total =
        tg_onnx_reduce(lower, "ReduceSum", TG_ONNX(lower, "Abs", gaps), (int64_t[]){0}, 1, true);
    tg_value *holds = TG_ONNX(lower, "LessOrEqual", total, tg_onnx_scalar(lower, TG_I64, 0));
    tg_onnx_end_size_arithmetic(lower);
    TG_PUSH(pass->arena, &pass->region->guards, (tg_file_guard){.text = text, .holds = holds});
}

/* Leaves the single checks, which are all the guards so far, to the metadata. An int argument has
 * checks of its own kind, so with one they all stay. */
static void merge_axis_checks(tg_export_pass *pass, const tg_region *call)
{
    const tg_region *body = &pass->model.graph->body;
    tg_file_values inputs = {0};
    tg_map seen = {0};
    for (size_t i = 0; i < body->inputs.count; i++)
        if (repeats_a_size(&seen, pass->arena, &body->inputs.items[i]->type) &&
            !tg_map_get(&pass->shared_caches, call->inputs.items[i]))
            TG_PUSH(pass->arena, &inputs, body->inputs.items[i]);
    if (inputs.count <= MOST_CHECKED_SINGLY || pass->options->omit_guards)
        return;
    for (size_t i = 0; i < call->inputs.count; i++)
        if (call->inputs.items[i]->type.kind == TG_TYPE_NUMBER)
            return;
    for (size_t i = 0; i < pass->region->guards.count; i++)
        pass->region->guards.items[i].holds = NULL;
    check_shapes_together(pass, inputs);
}

/* ONNX Runtime checks constant sizes, but not that two axes of one name are equal. */
static void bind_or_check(tg_export_pass *pass, tg_sym size, tg_binding place)
{
    tg_lower *lower = pass->lower;
    if (place.axis >= 0 && tg_sym_is_constant(size))
        return;
    if (size->op == TG_SYM_SYMBOL && !tg_onnx_is_bound(lower, size)) {
        tg_onnx_bind(lower, size, place.value, place.axis);
        if (place.axis < 0 && size->kind == TG_NUMBER_INT && size->range.low > INT64_MIN)
            tg_guard_input(pass,
                           tg_format(pass->arena, "%s >= %" PRId64, size->name, size->range.low),
                           place.value, tg_sym_int(pass->ctx, size->range.low), true);
        return;
    }
    const tg_binding *first = tg_onnx_binding(lower, size);
    const char *text = tg_format(pass->arena, "%s == %s", size_text(pass, place),
                                 first ? size_text(pass, *first) : tg_sym_text(pass->arena, size));
    tg_value *found = place.axis < 0
                          ? place.value
                          : tg_onnx_shape(lower, place.value, place.axis, place.axis + 1);
    tg_guard_input(pass, text, found, size, false);
}

void tg_lower_inputs(tg_source_graph *source)
{
    tg_export_pass *pass = source->pass;
    const tg_region *body = &source->graph->body;
    pass->names = (tg_names){.arena = pass->arena};
    reserve_names(pass, &pass->names, pass->options->input_names);
    reserve_names(pass, &pass->names, pass->options->output_names);
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        add_input(source, input);
        if (input->type.kind == TG_TYPE_NUMBER)
            bind_or_check(pass, input->type.number, (tg_binding){source->lowered[input->id], -1});
        bool is_shared = tg_map_get(&pass->shared_caches, input) != NULL;
        for (int axis = 0; axis < input->type.rank; axis++) {
            tg_sym size = input->type.sizes[axis];
            if (!is_shared || !tg_onnx_is_bound(pass->lower, size))
                bind_or_check(pass, size, (tg_binding){source->lowered[input->id], axis});
        }
    }
    if (pass->shared_caches.count > 0)
        TG_PUSH(pass->model.graph->arena, &pass->model.graph->properties,
                (tg_property){TG_ONNX_SHARED_CACHE_KEY, "1"});
    merge_axis_checks(pass, body);
    for (size_t i = 0; i < body->outputs.count && pass->options->state_as_inputs; i++) {
        const tg_output *output = &body->outputs.items[i];
        if (output->target && output->role != TG_ROLE_GRADIENT &&
            !source->lowered[output->target->id])
            add_input(source, output->target);
    }
    refuse_surplus(pass, "input", pass->options->input_names.count,
                   pass->model.graph->body.inputs.count);
}

typedef enum output_group { TENSORS, NUMBERS, GRADIENTS, CHANGES } output_group;

static output_group group_of(const tg_output *output)
{
    if (output->role == TG_ROLE_RESULT)
        return output->arg.kind == TG_ARG_NUMBER ? NUMBERS : TENSORS;
    return output->role == TG_ROLE_GRADIENT ? GRADIENTS : CHANGES;
}

size_t *tg_onnx_output_order(const tg_graph *graph, tg_arena *arena)
{
    const tg_region *body = &graph->body;
    size_t *order = TG_ARRAY(arena, size_t, body->outputs.count), count = 0;
    for (output_group group = TENSORS; group <= CHANGES; group++)
        for (size_t i = 0; i < body->outputs.count; i++)
            if (group_of(&body->outputs.items[i]) == group)
                order[count++] = i;
    return order;
}

static const char *output_name(tg_export_pass *pass, const tg_output *output)
{
    size_t index = pass->model.graph->body.outputs.count;
    if (index < pass->options->output_names.count && pass->options->output_names.items[index])
        return pass->options->output_names.items[index];
    const char *name = output->name && *output->name ? output->name : "output";
    bool is_state = output->role != TG_ROLE_RESULT && output->role != TG_ROLE_GRADIENT;
    if (is_state || tg_names_has(&pass->names, name))
        name = tg_format(pass->arena, "%s.new", name);
    return tg_names_take(&pass->names, name);
}

/* A value has one name, so an output must be the result of a node and of no other output. */
static tg_value *own_value(tg_export_pass *pass, tg_map *copies, tg_value *value)
{
    tg_value *latest = tg_map_get(copies, value), *own = value;
    if (latest || !value->node)
        own = TG_ONNX(pass->lower, "Identity", latest ? latest : value);
    tg_map_put(pass->arena, copies, value, own);
    return own;
}

void tg_lower_outputs(tg_source_graph *source)
{
    tg_export_pass *pass = source->pass;
    const tg_region *body = &source->graph->body;
    if (!body->outputs.count)
        tg_fail(pass->ctx, TG_UNSUPPORTED,
                "cannot export to ONNX: the call returns no tensor and changes none, and a file "
                "needs at least one output");
    refuse_surplus(pass, "output", pass->options->output_names.count, body->outputs.count);
    tg_onnx_set_site(pass->lower, (tg_site){0});
    const size_t *order = tg_onnx_output_order(source->graph, pass->arena);
    tg_map copies = {0};
    for (size_t i = 0; i < body->outputs.count; i++) {
        const tg_output *output = &body->outputs.items[order[i]];
        tg_value *value = output->arg.kind == TG_ARG_VALUE
                              ? tg_lowered_value(source, output->arg.value)
                              : tg_onnx_number(pass->lower, output->arg.number, TG_DTYPE_UNKNOWN);
        const char *name = output_name(pass, output);
        refuse_type(pass, name, value->type.dtype);
        tg_graph_add_output(
            pass->model.graph,
            (tg_output){name, TG_ROLE_RESULT, tg_arg_value(own_value(pass, &copies, value))});
    }
}
