/* The arguments of a node that viewers show as text. */
#ifndef TG_VIEW_SETTINGS_H
#define TG_VIEW_SETTINGS_H

#include "ir/graph.h"

/* Whether an argument is a setting, such as a stride, and no operand. */
bool tg_arg_is_setting(const tg_node *node, const tg_arg *arg);

/* Appends a setting as Python would write it, a long list cut short. Not safe to show. */
void tg_print_setting(tg_buffer *out, const tg_arg *arg);

#endif
