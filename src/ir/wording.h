/* Numbers in the user's terms, for messages. */
#ifndef TG_IR_WORDING_H
#define TG_IR_WORDING_H

#include "ir/graph.h"

/* The expression, in which a symbol that a node binds is written as the code that gives it:
 * `where(...).shape[0] != 0`, `max(...).item() > 1.0`, `bool(done)`. */
const char *tg_sym_words(tg_arena *arena, const tg_map *bindings, tg_sym sym);

/* What either kind of guard requires, in those terms. */
const char *tg_guard_words(tg_arena *arena, const tg_map *bindings, const tg_node *guard);

/* Whether the line is in an installed package, which its user will not edit. */
bool tg_is_library_line(tg_location location);

#endif
