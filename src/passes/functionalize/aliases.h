/* The current contents of each value of a graph that writes, as values of the functional graph.
 *
 * Views of one memory form a tree. A write changes the contents of one of them; it is carried
 * towards the base, and other views are taken again, only as far as a later read needs. An access
 * therefore costs the distance in the tree from the last write, not the depth of the tree. */
#ifndef TG_PASSES_FUNCTIONALIZE_ALIASES_H
#define TG_PASSES_FUNCTIONALIZE_ALIASES_H

#include "passes/functionalize/view_step.h"

typedef struct tg_aliases tg_aliases;

/* Also imports the inputs and weights of `source` into the rewrite's graph. */
tg_aliases *tg_aliases_new(tg_rewrite *rewrite, const tg_graph *source);

/* Says what a new value of the source graph holds. For a view, `args` are its node's arguments in
 * the new graph, and must stay valid. */
void tg_aliases_define(tg_aliases *aliases, const tg_value *value, tg_value *contents,
                       const tg_arg *args);

tg_value *tg_aliases_read(tg_aliases *aliases, const tg_value *value);

/* The rewrite's `cause` is the node that writes. Fails with TG_UNSUPPORTED, at its line, where the
 * views that lead to `value` cannot be undone. */
void tg_aliases_write(tg_aliases *aliases, const tg_value *value, tg_value *contents);

/* Gives a base what a branch or loop has left in it. Unlike a write, this does not reach those that
 * overlap it, which get their own new contents. */
void tg_aliases_replace(tg_aliases *aliases, const tg_value *base, tg_value *contents);

/* Leaving a region, with the mark that entering it gave, forgets the writes in it and the views
 * that were taken again there. */
size_t tg_aliases_enter(tg_aliases *aliases);
void tg_aliases_leave(tg_aliases *aliases, size_t mark);

/* The value whose memory `value` shows; NULL while that has not been defined. */
const tg_value *tg_aliases_base(const tg_aliases *aliases, const tg_value *value);

/* Leads round the bases that a write to `base` changes, and back to itself. */
const tg_value *tg_aliases_next_overlap(const tg_aliases *aliases, const tg_value *base);

/* What `value` held when it was defined. */
tg_value *tg_aliases_initial(const tg_aliases *aliases, const tg_value *value);

/* Whether any node of the source graph writes to `value` or to another view of its base. */
bool tg_aliases_is_written(const tg_aliases *aliases, const tg_value *value);

/* The same, or to an input or weight that overlaps that base. */
bool tg_aliases_may_change(const tg_aliases *aliases, const tg_value *value);

/* Whether the two are known to show the same elements. */
bool tg_aliases_coincide(const tg_aliases *aliases, const tg_value *a, const tg_value *b);

/* Whether `value` is the changing `base` under another name, as from `detach`. */
bool tg_aliases_is_whole(const tg_aliases *aliases, const tg_value *value, const tg_value *base);

/* The step to `value` if one scatter into its `view_of` assigns it; else NULL. */
const tg_view_step *tg_aliases_part(const tg_aliases *aliases, const tg_value *value);

#endif
