/* What stands behind the handles of the public header. */
#ifndef TG_API_PROGRAM_H
#define TG_API_PROGRAM_H

#include "ir/graph.h"

struct tg_tensor {
    const tg_program *program;
    tg_value *value;
    struct tg_tensor *root; /* the one whose memory it shows; itself, if it is no view */
    bool repeats_elements;  /* it comes from an expand */

    /* Of a root: an operator that PyTorch may have run as a copy has made a view of it. */
    const tg_op *uncertain_view;
};

struct tg_program {
    tg_context *owner; /* gets the messages */
    tg_arena *home;    /* in the owner; freeing it frees the program */

    /* A context of its own keeps the names of axes apart from those of other programs. */
    tg_context *ctx;
    tg_graph *graph;
    const tg_scope *scope;
    tg_map names; /* of inputs, weights and outputs */
    bool is_functional;
    bool has_stale_facts; /* they still hold the guards of a call that failed */
};

/* Runs `body` in the program's context. If it fails, what it added to the graph is taken out. */
tg_status tg_program_record(tg_program *program, void (*body)(tg_context *ctx, void *state),
                            void *state);

/* Fails unless `tensor` is one of the program's. */
tg_tensor *tg_program_own(const tg_program *program, const tg_tensor *tensor);
tg_tensor *tg_program_wrap(tg_program *program, tg_value *value);

/* Fails unless the library works with `dtype`. */
tg_dtype tg_program_dtype(tg_context *ctx, int64_t dtype);

/* Fails if `pointer`, the parameter called `name`, is NULL. */
void tg_require_pointer(tg_context *ctx, const void *pointer, const char *name);

#endif
