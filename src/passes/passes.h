/* Passes over captured graphs. Each needs a verified graph, leaves one, and is linear in it. */
#ifndef TG_PASSES_PASSES_H
#define TG_PASSES_PASSES_H

#include "passes/host.h"

/* A new graph in which no node writes, and in which no result depends on how a tensor is laid out.
 *
 * Keeps: the inputs, weights and outputs in their order, the guards, the user's dead code, and the
 * order of random draws. Adds a TG_ROLE_WRITE output, last, for each input or weight that was
 * written; it takes the place of a TG_ROLE_REPLACE of that target by itself. No output shares
 * memory with such a target, so that the writes can be applied last. Uninitialised memory becomes
 * zeros. A functional or foreign graph is copied as it is.
 *
 * A result's declared element type is binding: where `a += b` narrows, the `add` node has the type
 * of `a`, and whoever evaluates it casts. After a write to one of an overlap group, each other
 * member is read through
 *   truegraph::overlay(Tensor self, Tensor written, Tensor self_place, Tensor written_place)
 * which is `self` with the elements that the two places, both inputs or weights, share in memory
 * taken from `written`. */
tg_graph *tg_functionalize(const tg_graph *graph, const tg_host *host);

typedef enum tg_dead_policy {
    TG_KEEP_RANDOM, /* a dead draw still moves the generator */
    TG_DROP_RANDOM
} tg_dead_policy;

/* Removes nodes that no output, guard or effect depends on, through values or through symbols.
 * Keeps: every input and weight, and the order of nodes. Returns whether it removed any. */
bool tg_remove_dead(tg_graph *graph, tg_dead_policy policy);

/* For a recording that has ended, outputs and all; it may write. Removes the results of branches
 * and the carried values that nothing needs, with the synthetic nodes that served them.
 * Keeps: the user's dead code. */
void tg_prune_unused(tg_graph *graph);

/* Puts the nodes of a branch whose sides are the same in its place, which renames values and makes
 * new ones. Needs and keeps: what `tg_prune_unused` leaves. */
void tg_prune_equal_sides(tg_graph *graph);

/* Moves the guards that depend on inputs' sizes alone to the front, and drops those among them
 * that the others imply. */
void tg_tidy_guards(tg_graph *graph);

/* The guards to show a user: a line that makes the same test many times has one. */
size_t tg_reported_guards(const tg_graph *graph, tg_arena *arena, const tg_node ***out);

/* Adds the findings that a functional graph's structure shows: unused-input, shape-only-input,
 * unused-parameter, dead-code, value-branch, pinned-size, uninitialized-read, mutated-input; and
 * those of passes/measured.h that statistics show.
 * Needs: the user's dead code still there. */
void tg_lint(tg_graph *graph);

/* Fails with TG_UNSUPPORTED, quoting the finding and its line, if the graph has a TG_BLOCKER.
 * `action` completes "cannot ...". */
void tg_refuse_if_blocked(const tg_graph *graph, const char *action);

#endif
