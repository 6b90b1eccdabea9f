/* Programs of the C library: their life, their inputs and outputs, and their files. */
#include "api/program.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "export/write.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "tensorboard/write.h"
#include "text/text.h"

/* The parameters of a public function, on their way through tg_try. */
typedef struct request {
    tg_program *program;
    const char *name, *class_name;
    tg_dtype dtype;
    size_t rank;
    const tg_axis *axes;
    const int64_t *sizes;
    const void *data;
    size_t data_size;
    const tg_tensor *tensor, **out;
    int opset;
} request;

void tg_require_pointer(tg_context *ctx, const void *pointer, const char *name)
{
    if (!pointer)
        tg_fail(ctx, TG_INVALID, "`%s` must not be NULL", name);
}

static tg_status run(tg_program *program, void (*body)(tg_context *ctx, void *state), void *state)
{
    if (!program)
        return TG_INVALID;
    tg_status status = tg_try(program->ctx, body, state);
    if (status != TG_OK)
        memcpy(program->owner->message, program->ctx->message, TG_MESSAGE_SIZE);
    return status;
}

/* Making and freeing. */

static void free_own_context(void *program)
{
    tg_context_free(((tg_program *)program)->ctx);
}

static void make_graph(tg_context *ctx, void *state)
{
    const request *asked = state;
    asked->program->graph = tg_graph_new(ctx, asked->name);
}

typedef struct creation {
    const char *name;
    tg_program **out;
    tg_arena *home;
} creation;

static void make_program(tg_context *owner, void *state)
{
    creation *self = state;
    tg_require_pointer(owner, (const void *)self->out, "out");
    self->home = tg_arena_new(owner);
    tg_program *program = TG_NEW(self->home, tg_program);
    program->owner = owner;
    program->home = self->home;
    tg_arena_defer(self->home, free_own_context, program);
    program->ctx = tg_context_new(&owner->allocator);
    if (!program->ctx || run(program, make_graph, &(request){program, self->name}) != TG_OK)
        tg_fail(owner, TG_NO_MEMORY, "out of memory");
    *self->out = program;
}

tg_status tg_program_new(tg_context *ctx, const char *name, tg_program **out)
{
    creation self = {name, out, NULL};
    tg_status status = ctx ? tg_try(ctx, make_program, &self) : TG_INVALID;
    if (status != TG_OK && self.home)
        tg_arena_free(self.home);
    return status;
}

void tg_program_free(tg_program *program)
{
    if (program)
        tg_arena_free(program->home);
}

/* Recording. */

static void prepare_to_record(tg_context *ctx, void *state)
{
    tg_program *program = state;
    tg_graph *graph = program->graph;
    if (program->is_functional)
        tg_fail(ctx, TG_INVALID, "the program has been functionalized, so it cannot be added to");
    if (!program->has_stale_facts)
        return;
    graph->facts = tg_facts_new(graph->arena);
    for (size_t i = 0; i < graph->body.nodes.count; i++)
        if (tg_node_condition(graph->body.nodes.items[i]))
            tg_facts_assume(graph->facts, tg_node_condition(graph->body.nodes.items[i]));
    program->has_stale_facts = false;
}

/* Inputs, weights and outputs are added by a body's last step that can fail, so only nodes are ever
 * left over. */
tg_status tg_program_record(tg_program *program, void (*body)(tg_context *ctx, void *state),
                            void *state)
{
    tg_status status = run(program, prepare_to_record, program);
    if (status != TG_OK)
        return status;
    tg_graph *graph = program->graph;
    size_t count = graph->body.nodes.count;
    uint32_t node_count = graph->node_count, value_count = graph->value_count;
    status = run(program, body, state);
    if (status != TG_OK) {
        program->has_stale_facts = graph->body.nodes.count != count;
        graph->body.nodes.count = count;
        graph->node_count = node_count;
        graph->value_count = value_count;
    }
    return status;
}

tg_tensor *tg_program_own(const tg_program *program, const tg_tensor *tensor)
{
    tg_require_pointer(program->ctx, tensor, "tensor");
    if (tensor->program != program)
        tg_fail(program->ctx, TG_INVALID, "a tensor belongs to another program");
    return (tg_tensor *)tensor;
}

tg_tensor *tg_program_wrap(tg_program *program, tg_value *value)
{
    tg_tensor *tensor = TG_NEW(program->ctx->arena, tg_tensor);
    *tensor = (tg_tensor){.program = program, .value = value, .root = tensor};
    return tensor;
}

tg_dtype tg_program_dtype(tg_context *ctx, int64_t dtype)
{
    if ((dtype < TG_BOOL || dtype > TG_I64) && (dtype < TG_F16 || dtype > TG_F64))
        tg_fail(ctx, dtype > 0 && dtype < TG_DTYPE_COUNT ? TG_UNSUPPORTED : TG_INVALID,
                "the element type is number %" PRId64 ", but must be TG_BOOL, TG_U8, one of TG_I8 "
                "to TG_I64, or one of TG_F16 to TG_F64",
                dtype);
    return (tg_dtype)dtype;
}

static void check_name(tg_context *ctx, const char *name, const char *what)
{
    if (!name || !*name)
        tg_fail(ctx, TG_INVALID, "%s needs a name", what);
    if (strlen(name) > TG_MAX_NAME)
        tg_fail(ctx, TG_LIMIT, "the name of %s has more than %d bytes", what, TG_MAX_NAME);
}

/* The caller marks the entry as taken once nothing more can fail. */
static tg_map_entry *reserve_name(tg_program *program, const char *name, const char *what)
{
    tg_context *ctx = program->ctx;
    check_name(ctx, name, what);
    tg_map_entry *entry = tg_map_insert(ctx->arena, &program->names, tg_intern(ctx, name), 0);
    if (entry->constant)
        tg_fail(ctx, TG_INVALID, "%s is already called `%s`; choose another name",
                (const char *)entry->constant, tg_printable(tg_scratch(ctx), name));
    return entry;
}

static void check_rank(tg_context *ctx, size_t rank, const void *items, const char *name)
{
    if (rank > TG_MAX_RANK)
        tg_fail(ctx, TG_LIMIT, "the rank is %zu, but the limit is %d", rank, TG_MAX_RANK);
    if (rank > 0)
        tg_require_pointer(ctx, items, name);
}

static void check_axis(tg_context *ctx, const tg_axis *axes, size_t index)
{
    tg_axis axis = axes[index];
    int least = axis.name ? 1 : 0;
    if (axis.size < least)
        tg_fail(ctx, TG_INVALID, "axis %zu has size %" PRId64 ", but needs at least %d", index,
                axis.size, least);
    if (!axis.name)
        return;
    check_name(ctx, axis.name, "a dynamic axis");
    tg_sym known = tg_sym_find(ctx, axis.name);
    int64_t other = known ? known->hint.i : axis.size;
    for (size_t i = 0; i < index; i++)
        other = tg_equal(axes[i].name, axis.name) ? axes[i].size : other;
    if (other != axis.size)
        tg_fail(ctx, TG_INVALID,
                "`%s` stands for both %" PRId64 " and %" PRId64 ", but one name is one size",
                tg_printable(tg_scratch(ctx), axis.name), other, axis.size);
}

static tg_sym size_of_axis(tg_context *ctx, tg_axis axis)
{
    if (!axis.name)
        return tg_sym_int(ctx, axis.size);
    tg_sym known = tg_sym_find(ctx, axis.name);
    tg_number example = {.kind = TG_NUMBER_INT, .i = axis.size};
    return known ? known
                 : tg_sym_symbol(ctx, axis.name, TG_NUMBER_INT, TG_FROM_INPUT,
                                 (tg_range){1, INT64_MAX}, &example);
}

/* `sizes` has room for the largest rank, and the type borrows it. */
static tg_type type_of_axes(tg_context *ctx, const request *asked, const tg_axis *axes,
                            tg_sym *sizes)
{
    tg_require_pointer(ctx, (const void *)asked->out, "out");
    tg_dtype dtype = tg_program_dtype(ctx, asked->dtype);
    for (size_t i = 0; i < asked->rank; i++)
        check_axis(ctx, axes, i);
    for (size_t i = 0; i < asked->rank; i++)
        sizes[i] = size_of_axis(ctx, axes[i]);
    return tg_tensor_type(dtype, (int)asked->rank, sizes);
}

static void add_input(tg_context *ctx, void *state)
{
    const request *asked = state;
    tg_sym sizes[TG_MAX_RANK];
    tg_map_entry *name = reserve_name(asked->program, asked->name, "an input");
    check_rank(ctx, asked->rank, asked->axes, "axes");
    tg_type type = type_of_axes(ctx, asked, asked->axes, sizes);
    tg_tensor *tensor = tg_program_wrap(asked->program, NULL);
    tensor->value = tg_graph_add_input(asked->program->graph, asked->name, type);
    name->constant = "an input";
    *asked->out = tensor;
}

tg_status tg_program_input(tg_program *program, const char *name, tg_dtype dtype,
                           const tg_axis *axes, size_t rank, const tg_tensor **out)
{
    request asked = {program, name, .dtype = dtype, .axes = axes, .rank = rank, .out = out};
    return tg_program_record(program, add_input, &asked);
}

static void check_data(tg_context *ctx, const request *asked, const tg_type *type)
{
    size_t width = (size_t)tg_dtype_about(type->dtype)->bits / 8;
    int64_t count = tg_type_numel_hint(type);
    if (count < 0 || asked->data_size % width != 0 || asked->data_size / width != (uint64_t)count)
        tg_fail(ctx, TG_INVALID, "%zu bytes are not the elements of a weight of type %s",
                asked->data_size, tg_type_text(tg_scratch(ctx), type));
    if (count > 0)
        tg_require_pointer(ctx, asked->data, "data");
}

static void add_weight(tg_context *ctx, void *state)
{
    const request *asked = state;
    tg_axis axes[TG_MAX_RANK] = {0};
    tg_sym sizes[TG_MAX_RANK];
    tg_map_entry *name = reserve_name(asked->program, asked->name, "a weight");
    check_rank(ctx, asked->rank, asked->sizes, "sizes");
    for (size_t i = 0; i < asked->rank; i++)
        axes[i].size = asked->sizes[i];
    tg_type type = type_of_axes(ctx, asked, axes, sizes);
    check_data(ctx, asked, &type);

    tg_tensor *tensor = tg_program_wrap(asked->program, NULL);
    tensor->value =
        tg_graph_add_weight(asked->program->graph, TG_ORIGIN_PARAMETER, asked->name, type);
    tensor->value->data = asked->data ? asked->data : "";
    tensor->value->data_size = asked->data_size;
    name->constant = "a weight";
    *asked->out = tensor;
}

tg_status tg_program_weight(tg_program *program, const char *name, tg_dtype dtype,
                            const int64_t *sizes, size_t rank, const void *data, size_t size,
                            const tg_tensor **out)
{
    request asked = {program,      name,         .dtype = dtype,    .sizes = sizes,
                     .rank = rank, .data = data, .data_size = size, .out = out};
    return tg_program_record(program, add_weight, &asked);
}

static void add_output(tg_context *ctx, void *state)
{
    (void)ctx;
    const request *asked = state;
    tg_map_entry *name = reserve_name(asked->program, asked->name, "an output");
    tg_arg value = tg_arg_value(tg_program_own(asked->program, asked->tensor)->value);
    tg_graph_add_output(asked->program->graph, (tg_output){.name = asked->name, .arg = value});
    name->constant = "an output";
}

tg_status tg_program_output(tg_program *program, const char *name, const tg_tensor *tensor)
{
    return tg_program_record(program, add_output, &(request){program, name, .tensor = tensor});
}

static void enter_module(tg_context *ctx, void *state)
{
    const request *asked = state;
    const tg_scope *parent = asked->program->scope;
    check_name(ctx, asked->name, "a module");
    if (parent && parent->depth >= TG_MAX_SCOPE_DEPTH)
        tg_fail(ctx, TG_LIMIT, "modules nest more than %d deep", TG_MAX_SCOPE_DEPTH);
    asked->program->scope = tg_scope_new(ctx, parent, asked->name, NULL, asked->class_name);
}

tg_status tg_program_enter(tg_program *program, const char *name, const char *class_name)
{
    return tg_program_record(program, enter_module, &(request){program, name, class_name});
}

static void leave_module(tg_context *ctx, void *state)
{
    tg_program *program = state;
    if (!program->scope)
        tg_fail(ctx, TG_INVALID, "there is no module to leave");
    program->scope = program->scope->parent;
}

tg_status tg_program_leave(tg_program *program)
{
    return tg_program_record(program, leave_module, program);
}

/* Functionalizing and writing. */

static void functionalize(tg_context *ctx, void *state)
{
    (void)ctx;
    tg_program *program = state;
    if (program->is_functional)
        return;
    tg_verify_pass(program->graph, "record");
    tg_graph *functional = tg_functionalize(program->graph, NULL);
    tg_graph_free(program->graph);
    program->graph = functional;
    program->is_functional = true;
}

tg_status tg_program_functionalize(tg_program *program)
{
    return run(program, functionalize, program);
}

static void write_onnx(tg_context *ctx, void *state)
{
    const request *asked = state;
    tg_require_pointer(ctx, asked->name, "path");
    tg_write_onnx(asked->program->graph, NULL, &(tg_onnx_options){.lower.opset = asked->opset},
                  asked->name);
}

tg_status tg_program_write_onnx(tg_program *program, const char *path, int opset)
{
    return run(program, write_onnx, &(request){program, path, .opset = opset});
}

static void write_tensorboard(tg_context *ctx, void *state)
{
    const request *asked = state;
    tg_require_pointer(ctx, asked->name, "logdir");
    tg_write_tensorboard(asked->program->graph, asked->name);
}

tg_status tg_program_write_tensorboard(tg_program *program, const char *logdir)
{
    return run(program, write_tensorboard, &(request){program, logdir});
}

static void write_text(tg_context *ctx, void *state)
{
    const request *asked = state;
    tg_require_pointer(ctx, asked->name, "path");
    tg_text_save(asked->program->graph, asked->name);
}

tg_status tg_program_write_text(tg_program *program, const char *path)
{
    return run(program, write_text, &(request){program, path});
}
