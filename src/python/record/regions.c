/* The Recorder's methods for branches and loops. _core.pyi documents them. */
#include "ir/control.h"
#include "passes/replay.h"
#include "python/record/method.h"
#include "record/blocks.h"

static tg_block *block_numbered(py_recorder *recorder, Py_ssize_t number)
{
    if (number < 0 || (size_t)number >= recorder->core->blocks.count)
        tg_fail(recorder->context->ctx, TG_INVALID, "there is no such block");
    return recorder->core->blocks.items[number];
}

static tg_loop *loop_numbered(py_recorder *recorder, Py_ssize_t number)
{
    if (number < 0 || (size_t)number >= recorder->loops.count)
        tg_fail(recorder->context->ctx, TG_INVALID, "there is no such loop");
    return recorder->loops.items[number];
}

/* The number of a block that has just been opened, whose hints are now in force; None for NULL. */
static PyObject *announce_block(py_recorder *recorder, const tg_block *block)
{
    if (!block)
        return Py_None;
    recorder->hint_epoch += block->hints.count > 0;
    return py_temporary(recorder->context->ctx, PyLong_FromSize_t(block->number));
}

/* A tensor or a number, which may be from a closed block. `*like` gets a tensor's real one. */
static tg_arg arg_of(py_recorder *recorder, PyObject *object, PyObject **like)
{
    const py_state *state = recorder->context->state;
    *like = NULL;
    if (!py_is(object, state->Tensor))
        return tg_arg_number(py_sym_of(recorder, object));
    if (py_is(object, state->Wrapper)) {
        const py_link *link =
            (py_link *)py_attribute(recorder->context->ctx, object, state->names._link);
        if (link->recorder == recorder &&
            !tg_memory_is_visible(tg_memory_of(recorder->core, link->value))) {
            *like = link->real;
            return tg_arg_value(link->value);
        }
    }
    return tg_arg_value(py_value_of(recorder, object, like));
}

/* From (kind, object), as `Part` in truegraph/_staging/values.py. */
static tg_part part_of(py_recorder *recorder, PyObject *pair, PyObject **like)
{
    tg_context *ctx = recorder->context->ctx;
    const char *kind = NULL;
    PyObject *object = NULL;
    py_check(ctx, PyArg_ParseTuple(pair, "sO", &kind, &object) ? pair : NULL);
    tg_part part = {TG_PART_GIVEN, arg_of(recorder, object, like)};
    if (!tg_equal(kind, "given"))
        part.kind = tg_equal(kind, "empty") ? TG_PART_EMPTY : TG_PART_MISSING;
    return part;
}

METHOD(known_truth)
{
    PyObject *object = NULL;
    PARSE("O", &object);
    tg_sym condition = py_sym_of(recorder, object);
    if (tg_facts_imply(recorder->graph->facts, condition))
        return Py_True;
    return tg_facts_imply(recorder->graph->facts, tg_sym_not(ctx, condition)) ? Py_False : Py_None;
}

METHOD(is_visible)
{
    PyObject *object = NULL;
    PARSE("O", &object);
    return tg_number_is_portable(recorder->core, py_sym_of(recorder, object)) ? Py_True : Py_False;
}

METHOD(keep_conditions)
{
    int keeps = 0;
    PARSE("p", &keeps);
    recorder->keeps_conditions = keeps;
    return Py_None;
}

METHOD(synthesize)
{
    int is_on = 0;
    PARSE("p", &is_on);
    bool was_on = recorder->node_flags & TG_NODE_SYNTHETIC;
    recorder->node_flags &= ~(unsigned)TG_NODE_SYNTHETIC;
    recorder->node_flags |= is_on ? TG_NODE_SYNTHETIC : 0;
    return was_on ? Py_True : Py_False;
}

METHOD(is_literal)
{
    PyObject *tensor = NULL;
    PARSE("O", &tensor);
    const tg_memory *memory = tg_memory_of(recorder->core, py_value_of(recorder, tensor, &tensor));
    bool is_literal = memory->is_literal && memory->root->is_literal;
    memory->root->is_read_unseen |= is_literal;
    return is_literal ? Py_True : Py_False;
}

METHOD(guard_truth)
{
    PyObject *object = NULL;
    int is_assertion = 0;
    PARSE("Op", &object, &is_assertion);
    const tg_region *region = recorder->graph->current;
    if (tg_graph_guard(recorder->graph, py_sym_of(recorder, object), py_site(recorder)) &&
        is_assertion)
        region->nodes.items[region->nodes.count - 1]->flags |= TG_NODE_ASSERTION;
    return Py_None;
}

METHOD(guard_sites)
{
    Py_ssize_t number = -1;
    PARSE("|n", &number);
    const tg_region *region =
        number < 0 ? &recorder->graph->body : block_numbered(recorder, number)->region;
    PyObject *sites = py_temporary(ctx, PyList_New(0));
    for (size_t i = 0; i < region->nodes.count; i++) {
        const tg_node *node = region->nodes.items[i];
        if (tg_node_condition(node))
            py_append(ctx, sites,
                      Py_BuildValue("(NN)", py_location(node->site),
                                    PyBool_FromLong(node->flags & TG_NODE_ASSERTION)));
    }
    return sites;
}

METHOD(hold_items)
{
    PyObject *tensors[3] = {0};
    unsigned statement = 0;
    PARSE("IOO|O", &statement, &tensors[0], &tensors[1], &tensors[2]);
    PyObject *real = NULL;
    tg_memory *memory = tg_memory_of(recorder->core, py_value_of(recorder, tensors[0], &real));
    memory->merged_by = statement;
    recorder->core->holds_items = true;
    for (size_t i = 1; i < TG_COUNT(tensors) && tensors[i]; i++)
        memory->held[i - 1] = py_value_of(recorder, tensors[i], &real);
    return Py_None;
}

/* The session restores an input or a weight by its id. Other memory has None for one. */
static void save_before_write(py_recorder *recorder, const tg_memory *root, PyObject *real)
{
    bool is_outside = !root->value->node && !root->merged_by;
    PyObject *id = is_outside ? PyLong_FromUnsignedLong(root->value->id) : Py_NewRef(Py_None);
    py_temporary(recorder->context->ctx,
                 PY_ASK_WITH(recorder, before_write_in_block, "ON", real, id));
}

void py_before_write_in_block(py_recorder *recorder, const tg_value *value, PyObject *real)
{
    const tg_memory *root = tg_memory_of(recorder->core, value)->root;
    py_root *own = py_root_of(recorder, value);
    own->is_written_in_block = true;
    if (root->block && root->block == recorder->core->block)
        return;
    own->write_mask = NULL; /* which elements get written depends on the path */
    save_before_write(recorder, root, real);
}

/* Branches. */

METHOD(open_side)
{
    unsigned statement = 0;
    PyObject *premise = NULL;
    int needs_hints = 0;
    PARSE("IOp", &statement, &premise, &needs_hints);
    return announce_block(recorder, tg_block_open(recorder->core, statement,
                                                  py_sym_of(recorder, premise), needs_hints));
}

METHOD(close_block)
{
    (void)args;
    const tg_block *block = recorder->core->block;
    if (!block)
        tg_fail(ctx, TG_INVALID, "no block is open");
    tg_block_close(recorder->core);
    recorder->hint_epoch += block->hints.count > 0;
    return Py_None;
}

METHOD(inline_block)
{
    Py_ssize_t number = 0;
    PARSE("n", &number);
    tg_block_inline(recorder->core, block_numbered(recorder, number), py_site(recorder));
    return Py_None;
}

METHOD(new_branch)
{
    Py_ssize_t then = 0;
    Py_ssize_t otherwise = 0;
    PARSE("nn", &then, &otherwise);
    recorder->branch = tg_branch_new(recorder->core, block_numbered(recorder, then),
                                     block_numbered(recorder, otherwise), py_site(recorder));
    return Py_None;
}

METHOD(cancel_branch)
{
    (void)ctx, (void)args;
    tg_branch_cancel(recorder->core);
    return Py_None;
}

METHOD(join)
{
    PyObject *pairs[2];
    PARSE("OO", &pairs[0], &pairs[1]);
    PyObject *like[2];
    tg_part parts[] = {part_of(recorder, pairs[0], &like[0]),
                       part_of(recorder, pairs[1], &like[1])};
    tg_branch *branch = recorder->branch;
    tg_arg joined = tg_branch_join(recorder->core, branch, parts);
    if (joined.kind == TG_ARG_NUMBER)
        return py_from_sym(recorder, joined.number);
    if (joined.value->node != branch->node)
        return PyTuple_GetItem(pairs[0], 1);
    /* Memory from outside the side must not see the writes to the result, nor the reverse. */
    int taken = branch->taken == branch->sides[1];
    const tg_memory *root = tg_memory_of(recorder->core, parts[taken].arg.value)->root;
    return py_wrap_merged(recorder, joined.value, like[taken], tg_memory_is_visible(root));
}

/* Loops. */

METHOD(new_loop)
{
    unsigned statement = 0;
    PyObject *count = NULL;
    PyObject *condition = NULL;
    PARSE("IOO", &statement, &count, &condition);
    tg_loop *loop =
        tg_loop_new(recorder->core, statement, count == Py_None ? NULL : py_sym_of(recorder, count),
                    py_sym_of(recorder, condition), py_site(recorder));
    TG_PUSH(recorder->arena, &recorder->loops, loop);
    if (!recorder->loop_operands)
        recorder->loop_operands = py_check(ctx, PyDict_New());
    recorder->loop_start = recorder->graph->value_count;
    return py_temporary(ctx, PyLong_FromSize_t(recorder->loops.count - 1));
}

METHOD(carry)
{
    Py_ssize_t number = 0;
    PyObject *pair = NULL;
    PARSE("nO", &number, &pair);
    PyObject *like = NULL;
    tg_part part = part_of(recorder, pair, &like);
    tg_arg initial = tg_loop_carry(loop_numbered(recorder, number), part);
    if (initial.kind == TG_ARG_NUMBER)
        return py_from_sym(recorder, initial.number);
    return part.kind == TG_PART_GIVEN ? PyTuple_GetItem(pair, 1)
                                      : py_wrap_merged(recorder, initial.value, like, true);
}

/* The number of passes, then a number or a wrapper for each carried value. */
static PyObject *carried_objects(py_recorder *recorder, const tg_arg *args, size_t count,
                                 PyObject *const *like, bool must_copy)
{
    PyObject *list = py_temporary(recorder->context->ctx, PyList_New(0));
    for (size_t i = 0; i <= count; i++)
        py_append(recorder->context->ctx, list,
                  Py_NewRef(args[i].kind == TG_ARG_NUMBER
                                ? py_from_sym(recorder, args[i].number)
                                : py_wrap_merged(recorder, args[i].value, like[i - 1], must_copy)));
    return list;
}

/* `objects` is a list with one for each carried value. */
static tg_arg *args_of(py_recorder *recorder, const tg_loop *loop, PyObject *objects,
                       PyObject ***like)
{
    tg_context *ctx = recorder->context->ctx;
    size_t count = tg_loop_carried_count(loop);
    tg_arg *args = TG_ARRAY(tg_scratch(ctx), tg_arg, count + 1);
    *like = TG_ARRAY(tg_scratch(ctx), PyObject *, count);
    for (size_t i = 0; i < count; i++)
        args[i] =
            arg_of(recorder, py_check(ctx, PyList_GetItem(objects, (Py_ssize_t)i)), &(*like)[i]);
    return args;
}

METHOD(open_pass)
{
    Py_ssize_t number = 0;
    PyObject *initial = NULL;
    int needs_hints = 0;
    PARSE("nOp", &number, &initial, &needs_hints);
    tg_loop *loop = loop_numbered(recorder, number);
    PyObject **like = NULL;
    tg_arg *inputs = args_of(recorder, loop, initial, &like);
    PyObject *block = announce_block(recorder, tg_loop_open_pass(loop, needs_hints, inputs));
    if (block == Py_None)
        return block;
    return py_temporary(
        ctx,
        PyTuple_Pack(2, block,
                     carried_objects(recorder, inputs, tg_loop_carried_count(loop), like, true)));
}

METHOD(end_pass)
{
    static const char *const outcomes[] = {[TG_PASS_IS_GENERAL] = "general",
                                           [TG_PASS_WIDENED] = "widened",
                                           [TG_PASS_PINS_INDEX] = "pinned"};
    Py_ssize_t number = 0;
    PyObject *again = NULL;
    PyObject *next = NULL;
    Py_ssize_t block = 0;
    PARSE("nnOO", &number, &block, &again, &next);
    tg_loop *loop = loop_numbered(recorder, number);
    PyObject **like = NULL;
    const tg_arg *values = args_of(recorder, loop, next, &like);
    return py_temporary(ctx,
                        py_text(outcomes[tg_loop_end_pass(loop, block_numbered(recorder, block),
                                                          py_sym_of(recorder, again), values)]));
}

typedef struct rerun {
    py_recorder *recorder;
    const tg_node *node;
    size_t first_sym; /* the id of the first that the node's results bind */
    tg_frame *frame;
    PyObject *results; /* a list */
} rerun;

static void add_operand(void *state, tg_value *value)
{
    rerun *job = state;
    py_recorder *recorder = job->recorder;
    tg_context *ctx = recorder->context->ctx;
    const tg_memory *memory = tg_memory_of(recorder->core, value);
    if (job->frame->objects[value->id] || !tg_memory_is_visible(memory))
        return;
    PyObject *id = py_temporary(ctx, PyLong_FromUnsignedLong(value->id));
    PyObject *tensor = PyDict_GetItem(recorder->loop_operands, id);
    if (!tensor)
        return;
    PyObject *real = NULL;
    py_value_of(recorder, tensor, &real);
    job->frame->objects[value->id] = (tg_object *)Py_NewRef(real);
    if (py_root_of(recorder, value)->is_written_in_block)
        save_before_write(recorder, memory->root, real);
}

/* Runs the loop on the real tensors, and gives its results' symbols the hints that follow. */
static void run_loop(tg_context *ctx, void *state)
{
    rerun *job = state;
    py_recorder *recorder = job->recorder;
    tg_frame *frame = job->frame = tg_frame_new(recorder->graph, &recorder->context->host);
    size_t count = 0;
    const tg_sym *all = tg_sym_all(ctx, &count);
    for (size_t id = 0; id < job->first_sym; id++)
        if (all[id]->op == TG_SYM_SYMBOL && tg_number_is_visible(recorder->core, all[id]))
            tg_env_bind(&frame->env, all[id], all[id]->hint);
    tg_node_visit(job->node, &(tg_visitor){add_operand, NULL, job});
    tg_frame_run(frame, job->node);

    TG_VEC(tg_hint) hints = {0};
    all = tg_sym_all(ctx, &count);
    for (size_t id = job->first_sym; id < count; id++) {
        tg_hint hint = {all[id]};
        if (all[id]->op == TG_SYM_SYMBOL && tg_env_eval(&frame->env, all[id], &hint.value))
            TG_PUSH(tg_scratch(ctx), &hints, hint);
    }
    tg_sym_swap_hints(ctx, hints.items, hints.count);
    for (size_t i = 0; i < job->node->result_count; i++)
        if (job->node->results[i]->type.kind == TG_TYPE_TENSOR)
            py_append(ctx, job->results,
                      Py_NewRef((PyObject *)frame->objects[job->node->results[i]->id]));
}

METHOD(end_loop)
{
    Py_ssize_t number = 0;
    PyObject *initial = NULL;
    PyObject *next = NULL;
    const char *running = NULL;
    PARSE("nOOs", &number, &initial, &next, &running);
    tg_loop *loop = loop_numbered(recorder, number);
    size_t count = tg_loop_carried_count(loop);
    PyObject **like = NULL;
    recorder->loop_start = recorder->graph->value_count;
    args_of(recorder, loop, initial, &like); /* so that they are among the operands */
    tg_arg *results = args_of(recorder, loop, next, &like);
    rerun job = {recorder, .results = py_temporary(ctx, PyList_New(0))};
    tg_sym_all(ctx, &job.first_sym);
    tg_node *node = tg_loop_node(loop, results);
    job.node = node;

    tg_status status = tg_equal(running, "never") ? TG_GUARD : tg_try(ctx, run_loop, &job);
    bool is_excused = !tg_equal(running, "always") && status != TG_NO_MEMORY &&
                      (status != TG_HOST || PyErr_ExceptionMatches(PyExc_Exception));
    if (status != TG_OK && !is_excused)
        tg_fail_again(ctx);
    PyErr_Clear();
    for (size_t i = 0, taken = 0; i < count && status == TG_OK; i++)
        if (results[i + 1].kind == TG_ARG_VALUE)
            like[i] = PyList_GetItem(job.results, (Py_ssize_t)taken++);
    tg_region_append(recorder->graph, recorder->graph->current, node);
    return carried_objects(recorder, results, count, like, true);
}

METHOD(leave_loops)
{
    (void)ctx, (void)args;
    Py_CLEAR(recorder->loop_operands);
    return Py_None;
}
