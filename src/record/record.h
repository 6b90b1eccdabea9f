/* Turns what a host saw of a real run into a graph.
 *
 * The graph knows which values share memory, but nothing of strides. All reasoning about layout
 * happens here, while the run's strides are at hand, and leaves guards behind. */
#ifndef TG_RECORD_RECORD_H
#define TG_RECORD_RECORD_H

#include "ops/rule.h"
#include "record/choice.h"

/* A real tensor or number. */
typedef struct tg_observed {
    tg_type_kind kind;
    tg_dtype dtype;
    int rank;
    const int64_t *sizes, *strides;
    uintptr_t storage; /* equal for live tensors that share memory */
    tg_number number;
} tg_observed;

/* Where a tensor's elements are, counted from the first element of its root. */
typedef struct tg_layout {
    const tg_sym *strides;
    tg_sym offset; /* NULL behind a view that has no shape rule */
} tg_layout;

typedef struct tg_block tg_block; /* record/blocks.h */

/* The Python statement behind a branch or a loop, as the host numbers them from 1. */
typedef uint32_t tg_statement;

/* Why a statement must not be staged after all. */
typedef struct tg_objection {
    tg_statement statement; /* 0 if there is none */
    const char *reason;
} tg_objection;

/* What is known of one value's memory. */
typedef struct tg_memory {
    tg_value *value;
    struct tg_memory *root; /* at the end of the chain of `view_of` */
    const int64_t *strides; /* in the run */
    uintptr_t storage;
    tg_view view;
    bool is_in_order;        /* at every size, its axes lie in memory in their own order */
    bool is_layout_guarded;  /* the layouts of the inputs that it comes from have guards */
    const tg_layout *layout; /* worked out on demand */
    tg_sym count;            /* of its elements that are not 0, if an operator has counted them */
    size_t counted_at;       /* the recorder's `write_count` then */
    tg_block *block;         /* that defines it; NULL for the graph's body, and for weights */
    tg_statement merged_by;  /* of a result of a branch or a loop, or a body's input */
    bool is_constant;        /* so far it follows from parameters and constants alone */
    bool is_literal;         /* so far it follows from numbers in the model's code alone */
    bool is_read_unseen;     /* Python has had its elements as a literal's, without a node */
    bool has_stand_in;       /* `strides` and `storage` are those of one */
    bool is_layout_unknown;  /* it is merged from different layouts, or was seen at other hints */
    const tg_value *held[2]; /* it holds a list's items, which in Python are these very tensors */
    void *host;
} tg_memory;

typedef struct tg_recorder {
    tg_context *ctx;
    tg_graph *graph;
    tg_arena *arena;
    TG_VEC(tg_memory *) memories; /* by value id */
    size_t write_count;           /* of nodes that write */
    tg_block *block;              /* the innermost open one, or NULL */
    TG_VEC(tg_block *) blocks;    /* by number */
    bool holds_items;             /* some memory has `held` values */
    tg_map hidden;                /* each symbol that a block binds, to that block */
    size_t other_hints;           /* how many open blocks have hints of their own */
    tg_objection objection;       /* the first */
} tg_recorder;

/* `arena` holds the recorder, and may be freed once that has finished. */
tg_recorder *tg_recorder_new(tg_graph *graph, tg_arena *arena);

static inline tg_memory *tg_memory_of(const tg_recorder *recorder, const tg_value *value)
{
    return recorder->memories.items[value->id];
}

/* The type of a tensor at the sizes that it had. */
tg_type tg_observed_type(tg_context *ctx, const tg_observed *observed);

/* Notes the memory of an input or a weight. */
tg_memory *tg_record_outside(tg_recorder *recorder, tg_value *value, const tg_observed *observed);

/* Gives `node` its results and appends it. Sizes come from the shape rule where that agrees with
 * the run, and are otherwise fresh symbols, or constants if nothing that they could depend on
 * varies. */
void tg_record_node(tg_recorder *recorder, tg_node *node, const tg_observed *results, size_t count);

/* Guards every choice between a view and a copy that a later write makes visible.
 * Needs: the graph's outputs. */
void tg_record_finish(tg_recorder *recorder);

/* Notes the objection, and fails with TG_UNSUPPORTED. */
_Noreturn void tg_record_object(tg_recorder *recorder, tg_statement statement, const char *reason);

/* Objects if a write would show that a merged tensor is a copy of the one that Python has. */
void tg_check_merged_memory(tg_recorder *recorder);

/* Adds the finding training-mode at the first node that acts as it does only in training. */
void tg_note_training_mode(tg_graph *graph);

/* Layouts. Each function leaves the guards that its answer rests on. */

const tg_layout *tg_layout_of(tg_recorder *recorder, tg_value *value, tg_site site);

/* The condition for `value` to be dense, with its axes in memory in `order`; NULL is their own. */
tg_sym tg_layout_is_dense(tg_recorder *recorder, tg_value *value, const int *order, tg_site site);

/* The order of axes for a memory format such as "channels_last"; NULL for their own order. */
const int *tg_format_order(const char *format, int rank);

/* Guards that a node whose layout decides does at every size what it did in the run. */
void tg_layout_guard_choice(tg_recorder *recorder, const tg_node *node);

/* PyTorch's as_strided addresses the storage; the IR's addresses its operand. Rewrites the
 * arguments of `node`, one of that family, from the first meaning to the second. `offset` is the
 * storage offset that its operand had in the run. */
void tg_layout_rebase(tg_recorder *recorder, tg_node *node, int64_t offset);

/* Appends a synthetic view that shows `root` with its axes in `order`. */
tg_value *tg_record_permute(tg_recorder *recorder, tg_value *root, const int *order, tg_site site);

#endif
