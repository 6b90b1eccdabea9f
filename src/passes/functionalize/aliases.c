#include "passes/functionalize/aliases.h"

#include "ir/control.h"

typedef struct alias alias;

/* Memory that changes. */
typedef struct memory {
    uint32_t version; /* counts the writes */
    const tg_node *last_write;
    alias *holder;   /* has contents that its ancestors have not got yet */
    alias *overlaps; /* the next base in the ring of its overlap group; NULL without one */
    bool is_written;
} memory;

struct alias {
    const tg_value *value;
    alias *base, *parent;
    memory *memory; /* on a base, and NULL if it never changes */
    tg_value *initial, *contents;
    uint32_t version; /* of the memory, when `contents` was last right throughout */

    /* It is the holder or above it: `contents` is right but for the view that leads there. */
    bool is_on_path;

    tg_view_step *step; /* from the parent; only where the memory changes */

    /* The parent of the highest step above that cannot be undone, or NULL; and, once needed, the
     * row-major position there of each element of this view. */
    alias *anchor;
    tg_value *positions;
};

typedef struct saved_alias {
    alias *place;
    alias state;
    memory shared;
} saved_alias;

struct tg_aliases {
    tg_rewrite *rewrite;
    alias *all;          /* by value id */
    tg_graph *spare;     /* takes the guards that shape rules repeat */
    tg_rule last_shapes; /* kept, since a split has many results */
    TG_VEC(alias *) stack;
    TG_VEC(saved_alias) journal; /* what the open regions have changed */
    size_t open_regions;
};

/* Finding what is written. */

static memory *memory_of(tg_aliases *aliases, alias *base)
{
    if (!base->memory) {
        base->memory = TG_NEW(aliases->rewrite->arena, memory);
        base->memory->holder = base;
        base->is_on_path = true;
    }
    return base->memory;
}

static void note_written(void *state, tg_value *value)
{
    tg_aliases *aliases = state;
    memory_of(aliases, aliases->all[value->id].base)->is_written = true;
}

static void find_bases_and_writes(tg_aliases *aliases, const tg_graph *source)
{
    for (uint32_t id = 0; id < source->value_count; id++)
        aliases->all[id].base = &aliases->all[id];
    tg_node_list nodes = tg_control_flatten(&source->body, aliases->rewrite->arena);
    for (size_t n = 0; n < nodes.count; n++) {
        const tg_node *node = nodes.items[n];
        for (size_t i = 0; i < node->arg_count; i++)
            if (tg_node_writes(node, i))
                tg_arg_visit(&node->args[i], &(tg_visitor){note_written, NULL, aliases});
        for (size_t i = 0; i < node->result_count; i++) {
            const tg_value *result = node->results[i];
            if (!result->view_of)
                continue;
            alias *view = &aliases->all[result->id];
            view->parent = &aliases->all[result->view_of->id];
            view->base = view->parent->base;
        }
    }
}

static const tg_value *outside_value(const tg_graph *graph, size_t index)
{
    size_t inputs = graph->body.inputs.count;
    return index < inputs ? graph->body.inputs.items[index] : graph->weights.items[index - inputs];
}

/* Links the members of each overlap group in which something is written into a ring. */
static void link_overlaps(tg_aliases *aliases, const tg_graph *source)
{
    size_t count = source->body.inputs.count + source->weights.count;
    tg_map written = {0}; /* one such member of each group */
    for (size_t i = 0; i < count; i++) {
        const tg_value *value = outside_value(source, i);
        alias *member = &aliases->all[value->id];
        if (value->overlap_group && member->memory)
            tg_map_insert(aliases->rewrite->arena, &written, NULL, value->overlap_group)->pointer =
                member;
    }
    for (size_t i = 0; i < count; i++) {
        const tg_value *value = outside_value(source, i);
        const tg_map_entry *entry =
            value->overlap_group ? tg_map_find(&written, NULL, value->overlap_group) : NULL;
        alias *member = &aliases->all[value->id];
        if (!entry || entry->pointer == member)
            continue;
        alias *head = entry->pointer;
        memory_of(aliases, member)->overlaps =
            head->memory->overlaps ? head->memory->overlaps : head;
        head->memory->overlaps = member;
    }
}

tg_aliases *tg_aliases_new(tg_rewrite *rewrite, const tg_graph *source)
{
    tg_aliases *aliases = TG_NEW(rewrite->arena, tg_aliases);
    aliases->rewrite = rewrite;
    aliases->all = TG_ARRAY(rewrite->arena, alias, source->value_count);
    aliases->spare = tg_graph_temporary(tg_graph_new(source->ctx, source->name));
    find_bases_and_writes(aliases, source);
    link_overlaps(aliases, source);
    for (size_t i = 0; i < source->body.inputs.count + source->weights.count; i++) {
        const tg_value *value = outside_value(source, i);
        tg_aliases_define(aliases, value, tg_graph_import(rewrite->graph, value), NULL);
    }
    return aliases;
}

/* Defining. */

static const tg_shape *shape_of(tg_aliases *aliases, const tg_value *result)
{
    const tg_node *node = result->node;
    if (aliases->last_shapes.node != node) {
        aliases->spare->facts = aliases->rewrite->graph->facts;
        aliases->last_shapes = tg_infer(aliases->spare, node, aliases->rewrite->arena);
        aliases->last_shapes.node = node;
    }
    if (aliases->last_shapes.results.count != node->result_count)
        return NULL;
    /* Results usually have consecutive ids, which saves a search for each piece of a split. */
    size_t index = result->id - node->results[0]->id;
    if (index >= node->result_count || node->results[index] != result)
        for (index = 0; node->results[index] != result;)
            index++;
    return &aliases->last_shapes.results.items[index];
}

void tg_aliases_define(tg_aliases *aliases, const tg_value *value, tg_value *contents,
                       const tg_arg *args)
{
    alias *self = &aliases->all[value->id];
    self->value = value;
    self->initial = self->contents = contents;
    if (!self->parent || !self->base->memory)
        return;
    self->version = self->base->memory->version;
    self->step = TG_NEW(aliases->rewrite->arena, tg_view_step);
    *self->step = tg_view_step_of(value, shape_of(aliases, value), args, self->parent->contents);
    self->anchor = self->parent->anchor;
    if (!self->anchor && !tg_view_step_can_undo(self->step))
        self->anchor = self->parent;
}

/* Regions. */

/* Call this before changing `self` or its memory. */
static void remember(tg_aliases *aliases, alias *self)
{
    if (aliases->open_regions > 0)
        TG_PUSH(aliases->rewrite->arena, &aliases->journal,
                (saved_alias){self, *self, *self->base->memory});
}

size_t tg_aliases_enter(tg_aliases *aliases)
{
    aliases->open_regions++;
    return aliases->journal.count;
}

void tg_aliases_leave(tg_aliases *aliases, size_t mark)
{
    aliases->open_regions--;
    while (aliases->journal.count > mark) {
        const saved_alias *saved = &aliases->journal.items[--aliases->journal.count];
        *saved->place = saved->state;
        *saved->place->base->memory = saved->shared;
    }
}

/* Reading. */

/* Carries the last write up to `ancestor`, which is on the path. */
static void carry_up(tg_aliases *aliases, memory *shared, const alias *ancestor)
{
    while (shared->holder != ancestor) {
        alias *view = shared->holder, *parent = view->parent;
        remember(aliases, view);
        remember(aliases, parent);
        parent->contents =
            tg_view_step_undo(aliases->rewrite, view->step, parent->contents, view->contents);
        parent->version = shared->version;
        view->is_on_path = false;
        shared->holder = parent;
    }
}

static void refresh(tg_aliases *aliases, alias *self)
{
    tg_rewrite *rewrite = aliases->rewrite;
    memory *shared = self->base->memory;
    if (!shared || self->version == shared->version)
        return;
    const tg_node *reader = rewrite->cause;
    rewrite->cause = shared->last_write;
    size_t bottom = aliases->stack.count;
    for (; self->version != shared->version && !self->is_on_path; self = self->parent)
        TG_PUSH(rewrite->arena, &aliases->stack, self);
    if (self->version != shared->version)
        carry_up(aliases, shared, self);
    while (aliases->stack.count > bottom) {
        alias *view = aliases->stack.items[--aliases->stack.count];
        remember(aliases, view);
        view->contents = tg_view_step_take(rewrite, view->step, view->parent->contents);
        view->version = shared->version;
    }
    rewrite->cause = reader;
}

tg_value *tg_aliases_read(tg_aliases *aliases, const tg_value *value)
{
    alias *self = &aliases->all[value->id];
    refresh(aliases, self);
    return self->contents;
}

/* Writing. */

/* Makes `self` the holder. Everything between it and the old path gets contents that are right. */
static void move_path_to(tg_aliases *aliases, alias *self)
{
    memory *shared = self->base->memory;
    alias *joint = self;
    while (!joint->is_on_path)
        joint = joint->parent;
    refresh(aliases, joint);
    for (alias *view = self; view != joint; view = view->parent)
        refresh(aliases, view);
    remember(aliases, self);
    for (alias *view = self; view != joint; view = view->parent) {
        remember(aliases, view);
        view->is_on_path = true;
    }
    shared->holder = self;
}

static void store(tg_aliases *aliases, alias *self, tg_value *contents)
{
    memory *shared = self->base->memory;
    remember(aliases, self);
    self->contents = contents;
    self->version = ++shared->version;
    shared->last_write = aliases->rewrite->cause;
}

static tg_type flat_type(tg_aliases *aliases, const tg_type *type, tg_dtype dtype)
{
    tg_sym *count = TG_NEW(aliases->rewrite->arena, tg_sym);
    *count = tg_sym_product(aliases->rewrite->graph->ctx, type->sizes, (size_t)type->rank);
    return tg_tensor_type(dtype, 1, count);
}

static tg_value *flattened(tg_aliases *aliases, tg_value *tensor)
{
    tg_type flat = flat_type(aliases, &tensor->type, tensor->type.dtype);
    return tg_rewrite_reshape(aliases->rewrite, tensor, &flat);
}

/* Takes the views that lead from the anchor to `self`, of the numbers 0, 1, 2 and so on. */
static tg_value *positions_of(tg_aliases *aliases, alias *self)
{
    tg_rewrite *rewrite = aliases->rewrite;
    alias *anchor = self->anchor, *known = self;
    size_t bottom = aliases->stack.count;
    for (; known != anchor && !known->positions; known = known->parent)
        TG_PUSH(rewrite->arena, &aliases->stack, known);
    if (!known->positions) {
        tg_type flat = flat_type(aliases, &anchor->value->type, TG_I64);
        tg_value *numbers = TG_EMIT(rewrite, "aten.arange.default", flat,
                                    tg_arg_number(flat.sizes[0]), tg_arg_dtype(TG_I64));
        remember(aliases, known);
        known->positions = tg_rewrite_reshape(rewrite, numbers, &anchor->value->type);
    }
    while (aliases->stack.count > bottom) {
        alias *view = aliases->stack.items[--aliases->stack.count];
        if (view->step->recast)
            tg_fail_at(rewrite->graph->ctx, rewrite->cause, TG_UNSUPPORTED,
                       "cannot follow a write through `%s`, which changes the elements, in this "
                       "chain of views; write to a clone and assign that back",
                       view->value->node->op->base);
        remember(aliases, view);
        view->positions = tg_view_step_take(rewrite, view->step, view->parent->positions);
    }
    return self->positions;
}

/* What the anchor of `self` becomes when `self` gets these contents. */
static tg_value *scatter_by_position(tg_aliases *aliases, alias *self, tg_value *contents)
{
    tg_rewrite *rewrite = aliases->rewrite;
    const tg_value *anchor = self->anchor->value;
    tg_value *whole = flattened(aliases, tg_aliases_read(aliases, anchor));
    tg_value *positions = flattened(aliases, positions_of(aliases, self));
    tg_value *elements = flattened(aliases, contents);
    tg_arg indices = tg_arg_list(rewrite->graph, 1);
    indices.items[0] = tg_arg_value(positions);
    tg_value *merged = TG_EMIT(rewrite, "aten.index_put.default", whole->type, tg_arg_value(whole),
                               indices, tg_arg_value(elements));
    return tg_rewrite_reshape(rewrite, merged, &anchor->type);
}

static void update_overlaps(tg_aliases *aliases, alias *written)
{
    tg_rewrite *rewrite = aliases->rewrite;
    refresh(aliases, written);
    for (alias *other = written->memory->overlaps; other != written;
         other = other->memory->overlaps) {
        /* No view holds a write back: this function has carried each up to its base. */
        tg_value *contents = TG_EMIT(rewrite, "truegraph.overlay.default", other->value->type,
                                     tg_arg_value(other->contents), tg_arg_value(written->contents),
                                     tg_arg_value(other->initial), tg_arg_value(written->initial));
        store(aliases, other, contents);
    }
}

void tg_aliases_write(tg_aliases *aliases, const tg_value *value, tg_value *contents)
{
    alias *self = &aliases->all[value->id];
    if (self->anchor) {
        contents = scatter_by_position(aliases, self, contents);
        self = self->anchor;
    }
    move_path_to(aliases, self);
    store(aliases, self, contents);
    if (self->base->memory->overlaps)
        update_overlaps(aliases, self->base);
}

void tg_aliases_replace(tg_aliases *aliases, const tg_value *base, tg_value *contents)
{
    alias *self = &aliases->all[base->id];
    move_path_to(aliases, self);
    store(aliases, self, contents);
}

/* Questions. */

const tg_value *tg_aliases_base(const tg_aliases *aliases, const tg_value *value)
{
    return aliases->all[value->id].base->value;
}

const tg_value *tg_aliases_next_overlap(const tg_aliases *aliases, const tg_value *base)
{
    const alias *next = aliases->all[base->id].memory->overlaps;
    return next ? next->value : base;
}

tg_value *tg_aliases_initial(const tg_aliases *aliases, const tg_value *value)
{
    return aliases->all[value->id].initial;
}

bool tg_aliases_is_written(const tg_aliases *aliases, const tg_value *value)
{
    const memory *shared = aliases->all[value->id].base->memory;
    return shared && shared->is_written;
}

bool tg_aliases_may_change(const tg_aliases *aliases, const tg_value *value)
{
    return aliases->all[value->id].base->memory != NULL;
}

bool tg_aliases_coincide(const tg_aliases *aliases, const tg_value *a, const tg_value *b)
{
    const alias *x = &aliases->all[a->id], *y = &aliases->all[b->id];
    for (; x != y; x = x->parent, y = y->parent)
        if (!x->step || !y->step || !tg_view_steps_equal(x->step, y->step))
            return false;
    return true;
}

bool tg_aliases_is_whole(const tg_aliases *aliases, const tg_value *value, const tg_value *base)
{
    const alias *self = &aliases->all[value->id];
    while (self->step && self->step->view.kind == TG_VIEW_ALIAS && !self->step->recast)
        self = self->parent;
    return self->value == base;
}

const tg_view_step *tg_aliases_part(const tg_aliases *aliases, const tg_value *value)
{
    const alias *self = &aliases->all[value->id];
    return self->step && !self->anchor && tg_view_step_is_part(self->step) ? self->step : NULL;
}
