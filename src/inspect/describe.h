/* Nodes and values in a few words, for listings. Nothing here is yet safe for a terminal. */
#ifndef TG_INSPECT_DESCRIBE_H
#define TG_INSPECT_DESCRIBE_H

#include "inspect/diff.h"

/* Names the results that have no name "%0", "%1" and so on, as a `.tg` file has them. */
void tg_number_values(tg_graph *graph, tg_arena *arena);

/* The same, until the innermost `tg_try` of the arena's context returns. `arena` is its scratch. */
void tg_number_values_for_now(tg_graph *graph, tg_arena *arena);

/* Its name, or "%12" if it has none. */
const char *tg_value_label(tg_arena *arena, const tg_value *value);

/* An argument, without its name. A small constant shows its elements, and a weight its type. */
const char *tg_describe_arg(tg_arena *arena, const tg_arg *arg);

/* "y = onnx.Conv(x, weight: f32[8, 3, 1, 1], strides=[1, 1])" */
const char *tg_describe_node(tg_arena *arena, const tg_node *node);

/* A node as above, "input x: f32[2]" or "output y"; NULL if the part is empty. */
const char *tg_describe_part(tg_arena *arena, tg_graph_part part);

/* "added", "removed", "changed" or "rewired". */
const char *tg_change_word(tg_change_kind kind);

/* A side is NULL if there is nothing on it. */
typedef struct tg_change_text {
    const char *before, *after;
} tg_change_text;

tg_change_text tg_describe_change(tg_arena *arena, const tg_change *change);

/* Appends the changes by module, and their count. These lines alone are safe for a terminal. */
void tg_print_changes(tg_buffer *out, tg_changes changes, bool has_colour);

/* The type of an output's value or number. */
const char *tg_output_type_text(tg_arena *arena, const tg_output *output);

#endif
