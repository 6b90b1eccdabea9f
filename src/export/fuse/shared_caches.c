/* Lets a cache's input and output be one buffer, into which GroupQueryAttention writes in place.
 *
 * Such a buffer is longer than what it holds. So the file must learn the cache's length from other
 * inputs, as from a mask that the guards make as long as the cache and the new tokens together, and
 * no other node may read the buffer. */
#include "export/fuse/pass.h"

typedef struct cache {
    tg_value *past, *present;
} cache;

typedef struct sharing {
    tg_fuser *fuser;
    tg_node *first_reader;
    TG_VEC(cache) caches;
    tg_map buffers; /* the same, by `past` */
    tg_sym length;  /* of the caches, as the model has it: a symbol */
} sharing;

/* Adds the cache, if only its attention node and the graph's outputs read it. */
static bool add_buffer(sharing *self, cache one)
{
    const tg_fuser *fuser = self->fuser;
    const tg_value_note *present = tg_note_of(fuser, one.present);
    tg_sym length = one.past->type.sizes[TG_POSITION_AXIS];
    if (one.past->origin != TG_ORIGIN_INPUT || tg_note_of(fuser, one.past)->uses != 1 ||
        present->uses != present->outputs || length->op != TG_SYM_SYMBOL ||
        (self->length && self->length != length))
        return false;
    self->length = length;
    TG_PUSH(fuser->arena, &self->caches, one);
    tg_map_put(fuser->arena, &self->buffers, one.past, one.past);
    return true;
}

static bool find_buffers(sharing *self)
{
    enum { PRESENT_KEY = 1, PRESENT_VALUE }; /* among the results */
    const tg_region *body = &self->fuser->graph->body;
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_node *node = body->nodes.items[i];
        if (!tg_is_op(node, "truegraph::causal_cached_attention"))
            continue;
        cache keys = {tg_node_arg(node, "past_key")->value, node->results[PRESENT_KEY]};
        cache values = {tg_node_arg(node, "past_value")->value, node->results[PRESENT_VALUE]};
        if (!add_buffer(self, keys) || !add_buffer(self, values))
            return false;
        self->first_reader = self->first_reader ? self->first_reader : node;
    }
    return self->first_reader != NULL;
}

/* The size of another input that is the length of the grown cache. NULL if there is none, or if an
 * input needs the cache's own length. */
static tg_sym find_total(const sharing *self, tg_sym added)
{
    const tg_fuser *fuser = self->fuser;
    const tg_region *body = &fuser->graph->body;
    tg_sym total = NULL, grown = tg_sym_add(fuser->ctx, self->length, added);
    for (size_t i = 0; i < body->inputs.count; i++) {
        const tg_value *input = body->inputs.items[i];
        bool is_cache = tg_map_get(&self->buffers, input) != NULL;
        const tg_sym *sizes;
        for (size_t k = tg_type_numbers(&input->type, &sizes); k-- > 0;) {
            if (tg_sym_is_constant(sizes[k]) || (is_cache && k == TG_POSITION_AXIS))
                continue;
            if (tg_sym_mentions(fuser->arena, sizes[k], self->length))
                return NULL;
            if (!total && !is_cache && tg_same_size(fuser, sizes[k], grown))
                total = sizes[k];
        }
    }
    return total;
}

static void resize(tg_graph *graph, tg_value *value, tg_sym length)
{
    tg_sym *sizes = TG_COPY(tg_scratch(graph->ctx), tg_sym, value->type.sizes, TG_HEADS_RANK);
    sizes[TG_POSITION_AXIS] = length;
    tg_value_set_type(graph, value, tg_tensor_type(value->type.dtype, TG_HEADS_RANK, sizes));
}

/* Whether a test holds whatever the sizes, empty axes too, once its symbols are replaced. */
static bool compares_equals(tg_arena *arena, tg_map *replacements, tg_sym test)
{
    return (test->op == TG_SYM_EQ || test->op == TG_SYM_LE) &&
           tg_sym_substitute(arena, replacements, test->operands[0]) ==
               tg_sym_substitute(arena, replacements, test->operands[1]);
}

/* Defines the length first of all. The guards that tied it to the other sizes then always hold, and
 * one that it is not negative takes their place. */
static void define_length(sharing *self, tg_sym filled)
{
    tg_fuser *fuser = self->fuser;
    tg_region *body = &fuser->graph->body;
    tg_node_list nodes = tg_region_take_nodes(body, fuser->arena);
    fuser->region = body;
    fuser->node = self->first_reader;
    tg_fuse_emit(fuser, "truegraph.define.default", TG_ARGS(tg_arg_number(filled)),
                 tg_number_type(self->length));
    tg_map replacements = {0};
    tg_map_put(fuser->arena, &replacements, self->length, filled);
    tg_sym is_possible = tg_sym_le(fuser->ctx, tg_sym_int(fuser->ctx, 0), filled);
    for (size_t i = 0; i < nodes.count; i++) {
        tg_node *node = nodes.items[i];
        tg_sym condition = tg_node_condition(node);
        if (condition && tg_sym_is(tg_sym_substitute(fuser->arena, &replacements, condition), true))
            node->args[0].number = is_possible;
        TG_PUSH(fuser->graph->arena, &body->nodes, node);
    }
    size_t kept = 0;
    for (size_t i = 0; i < fuser->graph->decided_tests.count; i++) {
        tg_decided_test test = fuser->graph->decided_tests.items[i];
        if (!compares_equals(fuser->arena, &replacements, test.condition))
            fuser->graph->decided_tests.items[kept++] = test;
    }
    fuser->graph->decided_tests.count = kept;
}

tg_map tg_share_caches(tg_fuser *fuser)
{
    tg_context *ctx = fuser->ctx;
    sharing self = {fuser};
    if (!find_buffers(&self))
        return (tg_map){0};
    tg_sym added = tg_node_arg(self.first_reader, "query")->value->type.sizes[TG_POSITION_AXIS];
    bool is_given = !(added->sources & ~(unsigned)TG_FROM_INPUT) &&
                    !tg_sym_mentions(fuser->arena, added, self.length);
    tg_sym total = is_given ? find_total(&self, added) : NULL;
    if (!total)
        return (tg_map){0};
    tg_sym capacity = tg_sym_symbol(ctx, "capacity", TG_NUMBER_INT, TG_FROM_INPUT,
                                    (tg_range){0, INT64_MAX}, &self.length->hint);
    for (size_t i = 0; i < self.caches.count; i++) {
        cache one = self.caches.items[i];
        resize(fuser->graph, one.past, capacity);
        resize(fuser->graph, one.present,
               tg_sym_max(ctx, capacity, one.present->type.sizes[TG_POSITION_AXIS]));
    }
    define_length(&self, tg_sym_sub(ctx, total, added));
    return self.buffers;
}
