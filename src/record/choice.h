/* Which nodes choose between a view and a copy. The node alone tells; no strides are needed. */
#ifndef TG_RECORD_CHOICE_H
#define TG_RECORD_CHOICE_H

#include "ir/graph.h"

/* The `memory_format` that `node` is given, or NULL. */
const char *tg_memory_format_of(const tg_node *node);

/* Whether `node` names a memory format other than its operand's own. */
bool tg_layout_is_asked_for(const tg_node *node);

/* Whether `node` gives a view or a copy depending on its operand's layout. */
bool tg_layout_decides(const tg_node *node);

#endif
