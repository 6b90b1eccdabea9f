/* Regroups a diagram so that it can be taken in. Each step keeps every operator and what it is
 * wired to. */
#ifndef TG_VIEW_ARRANGE_H
#define TG_VIEW_ARRANGE_H

#include "view/diagram.h"

/* Dissolves top-level groups that only wrap the model, until the top level is its architecture. */
void tg_open_wrappers(tg_diagram *diagram);

/* Leaves only the module with this path, or the items of the list that has it, between inputs and
 * outputs for what enters and leaves. The path may lack its first parts. Fails with TG_INVALID if
 * there is no such module. */
void tg_focus(tg_diagram *diagram, const char *path);

/* For tg_diagram_new: marks each optimizer's step, and gathers its operators by parameter. */
void tg_gather_updates(tg_diagram *diagram);

/* In a large group that is mostly modules, gathers each run of loose operators, such as those that
 * build a mask; in any group, those after a backward pass. At the top level, gathers a crowd of
 * outputs from one structure, such as a cache; in a loop, one of carried values. */
void tg_gather_clutter(tg_diagram *diagram);

/* Gathers a list of layers that is too long to be read at once, where enough is left beside it. */
void tg_gather_stacks(tg_diagram *diagram);

/* Divides the children of each group that has more than `longest` into parts. */
void tg_split_long_groups(tg_diagram *diagram, size_t longest);

/* Divides each group in which TensorBoard would move a box of the main path aside. */
void tg_split_busy_groups(tg_diagram *diagram);

/* Leads an outside value that several children of a group use through one port. `for_saved`
 * says whether that goes for what the backward pass takes from the forward one. */
void tg_add_ports(tg_diagram *diagram, bool for_saved);

/* A new group that takes the place of `count` siblings, which the caller takes off their list. */
tg_box *tg_wrap_boxes(tg_diagram *diagram, tg_box *const *boxes, size_t count, const char *name);

/* The same, named after the modules in it if they are most of it, and else after its operators. */
tg_box *tg_wrap_range(tg_diagram *diagram, tg_box *const *boxes, size_t count);

/* Calls `step` on `group`, and then likewise on the groups that it has by then. */
typedef void tg_group_step(tg_diagram *diagram, tg_box *group, size_t limit);
void tg_walk_groups(tg_diagram *diagram, tg_box *group, tg_group_step *step, size_t limit);

/* "layers.0..11" for modules, "ops 3-17" for anything else. */
const char *tg_range_name(tg_arena *arena, const tg_box *first, const tg_box *last);

/* Whether a name is a bare index, as those of a Sequential's children are. */
bool tg_is_index(const char *name);

#endif
