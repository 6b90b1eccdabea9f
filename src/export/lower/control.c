/* Lowers branches to If, and loops to Loop. */
#include "export/lower/pass.h"
#include "passes/accumulators.h"

static tg_value *lowered_arg(tg_source_graph *source, const tg_arg *arg)
{
    return arg->kind == TG_ARG_VALUE
               ? tg_lowered_value(source, arg->value)
               : tg_onnx_number(source->pass->lower, arg->number, TG_DTYPE_UNKNOWN);
}

static void take_result(tg_source_graph *source, const tg_value *result, tg_value *lowered)
{
    tg_lower *lower = source->pass->lower;
    tg_type type = tg_onnx_type(lower, &result->type);
    tg_take_value(source, result, tg_onnx_declare(lower, lowered, type.sizes, (size_t)type.rank));
}

static tg_onnx_values all_of(const tg_file_values *values)
{
    return (tg_onnx_values){values->items, values->count};
}

static void begin_region(tg_export_pass *pass, tg_sym assumed)
{
    tg_file_region_begin(pass, assumed);
    tg_onnx_open_control_body(pass->lower);
}

/* Its nodes take their place in the program's order here, before the node that owns it. */
static void end_region(tg_export_pass *pass)
{
    const tg_file_region *region = pass->region;
    pass->region = region->outer;
    for (size_t i = 0; i < region->order.count; i++)
        TG_PUSH(pass->arena, &pass->region->order, region->order.items[i]);
}

/* Emits a node with a result of the element type of each of `like`. */
static tg_value **emit(tg_lower *lower, const char *op, tg_onnx_attrs attrs, tg_onnx_values inputs,
                       tg_onnx_values like)
{
    tg_dtype *dtypes = TG_ARRAY(lower->arena, tg_dtype, like.count);
    tg_value **results = TG_ARRAY(lower->arena, tg_value *, like.count);
    for (size_t i = 0; i < like.count; i++)
        dtypes[i] = like.items[i]->type.dtype;
    tg_onnx_node_with_outputs(lower, op, attrs, inputs, dtypes, results, like.count);
    return results;
}

static void take_token(tg_export_pass *pass, tg_value *token)
{
    tg_file_region *region = pass->region;
    TG_PUSH(pass->arena, &region->order, tg_onnx_declare(pass->lower, token, NULL, 0));
    TG_PUSH(pass->arena, &region->guards,
            (tg_file_guard){.holds = token,
                            .position = region->order.count,
                            .site = tg_onnx_site(pass->lower)});
}

/* Branches. */

typedef struct side {
    tg_file_region *region;
    tg_onnx_checkpoint inside;
    tg_file_values outputs;
    tg_value *token; /* NULL if it has no guards */
} side;

/* Whether `value` is the result of an If that gives fixed sizes on some path, as a constant has. */
static bool has_static_side(const tg_value *value)
{
    const tg_node *node = value->node;
    if (tg_onnx_is(node, "Concat") && tg_node_input_count(node) == 1)
        return has_static_side(tg_node_input(node, 0));
    for (size_t i = 0; tg_onnx_is(node, "If") && i < node->result_count; i++) {
        for (size_t k = 0; node->results[i] == value && k < node->arg_count; k++) {
            if (node->args[k].kind != TG_ARG_REGION)
                continue;
            const tg_value *given = node->args[k].region->outputs.items[i].arg.value;
            if (tg_type_is_static(&given->type) || has_static_side(given))
                return true;
        }
    }
    return false;
}

/* ONNX Runtime inlines an If whose condition it can fold. If that leaves the side around it with a
 * constant for an output whose declared sizes vary, the output is never set. It would drop an
 * Identity in between, but it folds a Concat, and then declares the constant's sizes. */
static tg_value *as_side_output(tg_lower *lower, tg_value *value)
{
    if (value->type.rank < 1 || tg_type_is_static(&value->type) || !has_static_side(value))
        return value;
    tg_value *copy = TG_ONNX_WITH(lower, "Concat", TG_ATTRS(TG_INT("axis", 0)), value);
    return tg_onnx_declare(lower, copy, value->type.sizes, (size_t)value->type.rank);
}

/* Leaves the side's body without outputs, since the other side may add a token to them. */
static side lower_side(tg_source_graph *source, const tg_region *nodes, tg_sym condition)
{
    tg_export_pass *pass = source->pass;
    tg_lower *lower = pass->lower;
    tg_onnx_checkpoint outside = tg_onnx_save(lower);
    tg_site site = tg_onnx_site(lower);
    begin_region(pass, condition);
    side made = {pass->region, tg_onnx_save(lower)};
    tg_lower_nodes(source, nodes);
    tg_onnx_set_site(lower, site);
    for (size_t i = 0; i < nodes->outputs.count; i++) {
        tg_value *output = lowered_arg(source, &nodes->outputs.items[i].arg);
        TG_PUSH(pass->arena, &made.outputs, as_side_output(lower, output));
    }
    if (tg_guards_have_nodes(pass)) {
        /* From a constant, an optimizer would run a guard that always fails as it loads the file.
         */
        tg_value *is_skipped = tg_onnx_number(lower, tg_sym_not(pass->ctx, condition), TG_BOOL);
        made.token = tg_guards_chain(pass, tg_first_token(pass, is_skipped));
    }
    tg_onnx_set_site(lower, site);
    end_region(pass);
    tg_onnx_recover(lower, outside);
    return made;
}

static tg_region *close_side(tg_export_pass *pass, side *made, bool gives_token)
{
    tg_onnx_recover(pass->lower, made->inside);
    if (gives_token) {
        tg_value *token = made->token ? made->token : tg_first_token(pass, NULL);
        TG_PUSH(pass->arena, &made->outputs, token);
    }
    made->region->body = tg_onnx_close_body(pass->lower, all_of(&made->outputs));
    return made->region->body;
}

static void lower_taken_side(tg_source_graph *source, const tg_node *node, const tg_region *taken)
{
    tg_lower_nodes(source, taken);
    for (size_t i = 0; i < node->result_count; i++)
        take_result(source, node->results[i], lowered_arg(source, &taken->outputs.items[i].arg));
}

static void lower_if(tg_source_graph *source, const tg_node *node)
{
    tg_export_pass *pass = source->pass;
    tg_lower *lower = pass->lower;
    const tg_arg *args = node->args;
    tg_sym condition = args[TG_IF_CONDITION].number;
    tg_number settled;
    if (tg_onnx_is_settled(lower, condition, &settled)) {
        lower_taken_side(source, node, args[settled.i ? TG_IF_THEN : TG_IF_OTHERWISE].region);
        return;
    }
    tg_value *test = tg_onnx_number(lower, condition, TG_BOOL);
    TG_PUSH(pass->arena, &pass->region->order, test);
    side then = lower_side(source, args[TG_IF_THEN].region, condition);
    side otherwise =
        lower_side(source, args[TG_IF_OTHERWISE].region, tg_sym_not(pass->ctx, condition));
    bool has_token = then.token || otherwise.token;
    tg_region *first = close_side(pass, &then, has_token);
    tg_region *second = close_side(pass, &otherwise, has_token);
    tg_value **results =
        emit(lower, "If", TG_ATTRS(TG_GRAPH("then_branch", first), TG_GRAPH("else_branch", second)),
             TG_VALUES(test), all_of(&then.outputs));
    for (size_t i = 0; i < node->result_count; i++)
        take_result(source, node->results[i], results[i]);
    if (has_token)
        take_token(pass, results[node->result_count]);
}

/* Loops. A Loop carries the program's values that are not accumulators, the number of passes if
 * that is needed, and a token if the body has guards. Each accumulator is a scan output. */

typedef struct loop {
    tg_source_graph *source;
    tg_export_pass *pass;
    const tg_node *node;
    const tg_region *body;
    tg_accumulator *accumulators; /* by result */
    bool counts_passes, has_token;
    tg_file_values inputs;  /* of the Loop */
    tg_file_values outputs; /* of its body */
} loop;

static bool is_carried(const loop *self, size_t place)
{
    return self->accumulators[place].kind == TG_CARRIED;
}

static const tg_arg *initial_of(const loop *self, size_t place)
{
    return &self->node->args[TG_LOOP_INITIAL].items[place - TG_FIRST_CARRIED];
}

static void choose_accumulators(loop *self)
{
    tg_source_graph *source = self->source;
    self->accumulators = tg_find_accumulators(self->node, &source->bindings, self->pass->arena);
    self->counts_passes = source->needs[self->node->results[0]->id] != TG_NEED_NOTHING;
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++) {
        if (!self->accumulators[i].is_regular)
            self->accumulators[i].kind = TG_CARRIED;
        self->counts_passes |= !is_carried(self, i);
    }
}

static void add_input(loop *self, tg_value *value)
{
    TG_PUSH(self->pass->arena, &self->inputs, value);
}

static void add_output(loop *self, tg_value *value)
{
    TG_PUSH(self->pass->arena, &self->outputs, value);
}

static void lower_operands(loop *self)
{
    const tg_arg *count = &self->node->args[TG_LOOP_COUNT];
    add_input(self, count->kind == TG_ARG_NONE ? NULL : lowered_arg(self->source, count));
    add_input(self, lowered_arg(self->source, &self->node->args[TG_LOOP_CONDITION]));
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
        if (is_carried(self, i))
            add_input(self, lowered_arg(self->source, initial_of(self, i)));
}

static tg_value *take_body_input(const loop *self, const tg_value *input)
{
    tg_lower *lower = self->pass->lower;
    tg_type type = tg_onnx_type(lower, &input->type);
    tg_value *lowered = tg_onnx_body_input(lower, type.dtype, type.rank);
    if (!self->source->outer) /* a decomposition's symbols must not show in the file */
        tg_value_set_type(self->pass->model.graph, lowered, type);
    tg_take_value(self->source, input, lowered);
    return lowered;
}

/* The body may use the length of a list that it no longer gets. */
static void bind_length(const loop *self, size_t place)
{
    tg_context *ctx = self->pass->ctx;
    tg_lower *lower = self->pass->lower;
    const tg_accumulator *list = &self->accumulators[place];
    tg_sym length = self->body->inputs.items[place]->type.sizes[list->axis];
    if (length->op != TG_SYM_SYMBOL || tg_onnx_is_bound(lower, length))
        return;
    tg_sym added = tg_sym_mul(ctx, self->body->inputs.items[0]->type.number,
                              list->part->type.sizes[list->axis]);
    tg_sym sum = tg_sym_add(ctx, initial_of(self, place)->value->type.sizes[list->axis], added);
    tg_onnx_bind(lower, length, tg_onnx_number(lower, sum, TG_I64), -1);
}

static void lower_body_nodes(const loop *self)
{
    tg_region rest = {0};
    for (size_t n = 0; n < self->body->nodes.count; n++) {
        tg_node *node = self->body->nodes.items[n];
        bool accumulates = false;
        for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
            accumulates |= !is_carried(self, i) && self->accumulators[i].node == node;
        if (!accumulates)
            TG_PUSH(self->pass->arena, &rest.nodes, node);
    }
    tg_lower_nodes(self->source, &rest);
}

/* Scattering a row past the end would fail, and joining the rows would not. */
static void guard_row(const loop *self, size_t place)
{
    tg_export_pass *pass = self->pass;
    const tg_accumulator *rows = &self->accumulators[place];
    const tg_arg *count = &self->node->args[TG_LOOP_COUNT];
    tg_sym size = self->body->inputs.items[place]->type.sizes[rows->axis];
    tg_sym room = tg_sym_sub(pass->ctx, size, rows->first_row);
    tg_graph *conditions = pass->region->conditions;
    if (count->kind == TG_ARG_NUMBER &&
        tg_facts_imply(conditions->facts, tg_sym_le(pass->ctx, count->number, room)))
        return;
    tg_onnx_set_site(pass->lower, rows->node->site);
    tg_graph_guard(conditions, tg_sym_lt(pass->ctx, self->body->inputs.items[0]->type.number, room),
                   rows->node->site);
    tg_guards_take(pass, NULL);
}

static void carry_token(loop *self)
{
    tg_export_pass *pass = self->pass;
    tg_value *first = tg_first_token(pass, NULL);
    add_input(self, first);
    tg_value *last = tg_guards_chain(pass, tg_onnx_body_input(pass->lower, first->type.dtype, 0));
    add_output(self, last);
    /* Past a guard that has failed, the loop may have no end. */
    if (pass->options->guards_as_output)
        self->outputs.items[0] = TG_ONNX(pass->lower, "And", self->outputs.items[0], last);
}

static void lower_body_outputs(loop *self, tg_value *index, tg_value *is_running)
{
    tg_lower *lower = self->pass->lower;
    const tg_output *outputs = self->body->outputs.items;
    bool always_goes_on = tg_sym_is(outputs[0].arg.number, true);
    add_output(self, always_goes_on ? is_running : lowered_arg(self->source, &outputs[0].arg));
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
        if (is_carried(self, i))
            add_output(self, lowered_arg(self->source, &outputs[i].arg));
    if (self->counts_passes) {
        add_input(self, tg_onnx_scalar(lower, TG_I64, 0));
        tg_onnx_body_input(lower, TG_I64, 0);
        add_output(self, TG_ONNX(lower, "Add", index, tg_onnx_scalar(lower, TG_I64, 1)));
    }
    self->has_token = tg_guards_have_nodes(self->pass);
    if (self->has_token)
        carry_token(self);
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
        if (!is_carried(self, i))
            add_output(self, tg_lowered_value(self->source, self->accumulators[i].part));
}

static tg_region *lower_body(loop *self)
{
    tg_export_pass *pass = self->pass;
    tg_value *const *inputs = self->body->inputs.items;
    const tg_arg *count = &self->node->args[TG_LOOP_COUNT];
    tg_site site = tg_onnx_site(pass->lower);
    begin_region(pass, count->kind == TG_ARG_NONE
                           ? tg_sym_bool(pass->ctx, true)
                           : tg_sym_lt(pass->ctx, inputs[0]->type.number, count->number));
    tg_value *index = take_body_input(self, inputs[0]);
    tg_value *is_running = tg_onnx_body_input(pass->lower, TG_BOOL, 0);
    for (size_t i = TG_FIRST_CARRIED; i < self->body->inputs.count; i++)
        if (is_carried(self, i))
            take_body_input(self, inputs[i]);
    for (size_t i = TG_FIRST_CARRIED; i < self->body->inputs.count; i++)
        if (self->accumulators[i].kind == TG_APPENDS)
            bind_length(self, i);
    lower_body_nodes(self);
    for (size_t i = 0; i < self->body->inputs.count; i++) {
        tg_guards_refuse_loop_pins(pass, inputs[i]);
        if (self->accumulators[i].kind == TG_FILLS_ROWS)
            guard_row(self, i);
    }
    tg_onnx_set_site(pass->lower, site);
    lower_body_outputs(self, index, is_running);
    tg_onnx_set_site(pass->lower, site);
    tg_region *body = pass->region->body = tg_onnx_close_body(pass->lower, all_of(&self->outputs));
    end_region(pass);
    return body;
}

/* The parts of all passes, side by side along the accumulator's axis. */
static tg_value *joined_parts(const loop *self, const tg_accumulator *found, tg_value *scanned)
{
    tg_lower *lower = self->pass->lower;
    tg_sym passes = self->node->results[0]->type.number;
    tg_type part = tg_onnx_type(lower, &found->part->type);
    size_t rank = (size_t)part.rank;
    tg_sym *sizes = TG_ARRAY(lower->arena, tg_sym, rank + 1);
    sizes[0] = passes;
    for (size_t axis = 0; axis < rank; axis++)
        sizes[axis + 1] = part.sizes[axis];
    /* After no pass at all, a runtime cannot know the sizes of a part. */
    tg_value *stacked = TG_ONNX_WITH(lower, "Reshape", TG_ATTRS(TG_INT("allowzero", 1)), scanned,
                                     tg_onnx_sizes(lower, sizes, rank + 1));
    tg_onnx_declare(lower, stacked, sizes, rank + 1);
    stacked = tg_onnx_move_axis(lower, stacked, part.rank + 1, 0, found->axis);
    if (found->kind == TG_FILLS_ROWS)
        return stacked;
    tg_sym *merged = TG_COPY(lower->arena, tg_sym, part.sizes, rank);
    merged[found->axis] = tg_sym_mul(lower->ctx, passes, part.sizes[found->axis]);
    return tg_onnx_reshape(lower, stacked, merged, rank);
}

static tg_value *accumulated(const loop *self, size_t place, tg_value *scanned)
{
    tg_context *ctx = self->pass->ctx;
    tg_lower *lower = self->pass->lower;
    const tg_accumulator *found = &self->accumulators[place];
    const tg_value *start = initial_of(self, place)->value;
    int axis = found->axis;
    tg_value *parts = joined_parts(self, found, scanned);
    if (tg_sym_is(start->type.sizes[axis], 0))
        return parts;
    tg_value *initial = tg_lowered_value(self->source, start);
    if (found->kind == TG_APPENDS)
        return tg_onnx_concat(lower, axis, TG_VALUES(initial, parts));
    tg_sym end = tg_sym_add(ctx, found->first_row, self->node->results[0]->type.number);
    tg_value *after = tg_onnx_slice(lower, initial, axis, end, tg_sym_int(ctx, INT64_MAX));
    if (tg_sym_is(found->first_row, 0))
        return tg_onnx_concat(lower, axis, TG_VALUES(parts, after));
    tg_value *before = tg_onnx_slice(lower, initial, axis, tg_sym_int(ctx, 0), found->first_row);
    return tg_onnx_concat(lower, axis, TG_VALUES(before, parts, after));
}

static void take_loop_results(const loop *self, tg_value **next)
{
    tg_value *const *results = self->node->results;
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
        if (is_carried(self, i))
            take_result(self->source, results[i], *next++);
    if (self->counts_passes)
        take_result(self->source, results[0], *next++);
    if (self->has_token)
        take_token(self->pass, *next++);
    for (size_t i = TG_FIRST_CARRIED; i < self->node->result_count; i++)
        if (!is_carried(self, i))
            take_result(self->source, results[i], accumulated(self, i, *next++));
}

static void lower_loop(tg_source_graph *source, const tg_node *node)
{
    loop self = {source, source->pass, node, node->args[TG_LOOP_BODY].region};
    choose_accumulators(&self);
    lower_operands(&self);
    tg_region *body = lower_body(&self);
    tg_onnx_values without_condition = {self.outputs.items + 1, self.outputs.count - 1};
    take_loop_results(&self, emit(source->pass->lower, "Loop", TG_ATTRS(TG_GRAPH("body", body)),
                                  all_of(&self.inputs), without_condition));
}

void tg_lower_control(tg_source_graph *source, const tg_node *node)
{
    if (tg_node_is_if(node))
        lower_if(source, node);
    else
        lower_loop(source, node);
}
