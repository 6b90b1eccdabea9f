/* Puts guards in order, and picks those that a user should see. */
#include <string.h>

#include "ir/control.h"
#include "ir/verify.h"
#include "passes/passes.h"

static bool tests_input_sizes(const tg_node *node)
{
    tg_sym condition = tg_node_condition(node);
    return condition && !(condition->sources & ~(unsigned)TG_FROM_INPUT);
}

/* The guards that those after them in `guards` do not imply, in reverse order. */
static tg_node_list reverse_dropping_implied(tg_arena *arena, tg_node_list guards)
{
    tg_node_list left = {0};
    tg_facts *facts = tg_facts_new(arena);
    for (size_t i = guards.count; i-- > 0;) {
        tg_sym condition = tg_node_condition(guards.items[i]);
        if (tg_facts_imply(facts, condition))
            continue;
        tg_facts_assume(facts, condition);
        TG_PUSH(arena, &left, guards.items[i]);
    }
    return left;
}

/* Each halving of an image adds a test: `h % 2 == 0`, `(h // 2) % 2 == 0`. Where all that is known
 * of a remainder by then implies the guard, it takes the guard's place: `h % 4 == 0`. */
static void merge_remainders(tg_arena *arena, tg_node_list guards)
{
    tg_facts *facts = tg_facts_new(arena);
    for (size_t i = 0; i < guards.count; i++) {
        tg_node *guard = guards.items[i];
        tg_sym condition = tg_node_condition(guard);
        tg_facts_assume(facts, condition);
        tg_sym_list symbols = tg_sym_symbols(arena, condition);
        tg_sym symbol = symbols.count > 0 ? symbols.items[symbols.count - 1] : NULL;
        if (!symbol || symbol->kind != TG_NUMBER_INT || guard->flags & TG_NODE_ASSERTION)
            continue;
        tg_sym remainder = tg_facts_remainder(facts, symbol);
        if (tg_sym_is_constant(remainder))
            continue;
        tg_facts *alone = tg_facts_new(arena);
        tg_facts_assume(alone, remainder);
        if (tg_facts_imply(alone, condition))
            guard->args[0].number = remainder;
    }
}

void tg_tidy_guards(tg_graph *graph)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_region *body = &graph->body;
    tg_node_list front = {0}, rest = {0};
    for (size_t i = 0; i < body->nodes.count; i++) {
        tg_node *node = body->nodes.items[i];
        tg_node_list *list = tests_input_sizes(node) ? &front : &rest;
        TG_PUSH(arena, list, node);
    }
    merge_remainders(arena, front);
    /* Once in each direction, which also restores the order. */
    front = reverse_dropping_implied(arena, reverse_dropping_implied(arena, front));

    body->nodes.count = 0;
    for (size_t i = 0; i < front.count; i++)
        body->nodes.items[body->nodes.count++] = front.items[i];
    for (size_t i = 0; i < rest.count; i++)
        body->nodes.items[body->nodes.count++] = rest.items[i];
    tg_verify_pass(graph, "tidy guards");
}

/* Each turn of a loop reads new numbers from its tensors and compares them with new constants, so
 * the same test is one with the same operators, down to a few levels. */
static uint64_t hash_test(tg_sym sym, int levels)
{
    if (!(sym->sources & ~(unsigned)TG_FROM_INPUT))
        return tg_sym_is_constant(sym) ? 0 : tg_hash_mix(1, sym->id);
    uint64_t hash = tg_hash_mix(2, sym->op);
    for (size_t i = 0; levels > 0 && i < sym->count; i++)
        hash = tg_hash_mix(hash, hash_test(sym->operands[i], levels - 1));
    return hash;
}

static uint64_t hash_guard(const tg_node *guard)
{
    enum { LEVELS = 3 };
    tg_sym condition = tg_node_condition(guard);
    uint64_t test = condition ? hash_test(condition, LEVELS) : guard->args[0].value->id;
    tg_location at = guard->site.location;
    uint64_t hash = tg_hash_mix(test, (uint64_t)at.line);
    return at.file ? tg_hash_bytes(hash, at.file, strlen(at.file)) : hash;
}

size_t tg_reported_guards(const tg_graph *graph, tg_arena *arena, const tg_node ***out)
{
    TG_VEC(const tg_node *) reported = {0};
    tg_map seen = {0};
    tg_node_list nodes = tg_control_flatten(&graph->body, arena);
    for (size_t i = 0; i < nodes.count; i++) {
        const tg_node *node = nodes.items[i];
        if (!tg_node_is_guard(node))
            continue;
        if (tg_map_insert(arena, &seen, graph, (uintptr_t)hash_guard(node))->number++ == 0)
            TG_PUSH(arena, &reported, node);
    }
    *out = reported.items;
    return reported.count;
}
