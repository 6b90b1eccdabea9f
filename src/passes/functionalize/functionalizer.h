/* The state of functionalization, which its nodes and its regions share. */
#ifndef TG_PASSES_FUNCTIONALIZE_FUNCTIONALIZER_H
#define TG_PASSES_FUNCTIONALIZE_FUNCTIONALIZER_H

#include "passes/functionalize/aliases.h"

typedef TG_VEC(const tg_value *) tg_value_list;

typedef struct tg_functionalizer {
    const tg_graph *source;
    tg_rewrite rewrite;
    tg_aliases *aliases;
    bool *is_used;           /* by source value id */
    tg_map functional_forms; /* of each operator that writes */
    tg_map write_outputs;    /* the targets that have one */

    /* The user's nodes that may have served only to be written to. */
    TG_VEC(const tg_node *) targets;
} tg_functionalizer;

/* functionalize.c */

void tg_functionalize_node(tg_functionalizer *f, const tg_node *node);

/* `arg` with the current contents of its values. */
tg_arg tg_functionalize_arg(tg_functionalizer *f, tg_arg arg);

tg_value_list tg_written_values(const tg_functionalizer *f, const tg_node *node);

/* control.c */

void tg_functionalize_control(tg_functionalizer *f, const tg_node *node);

#endif
