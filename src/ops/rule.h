/* What a row's functions work with: a node's arguments by name, and the sizes of its results.
 *
 * A shape rule sees only the arguments. It may take for granted that the operator accepts them at
 * every size, and it leaves a guard only where the rank or the number of results needs one. On
 * arguments that make no sense it fails, and never reads out of bounds: files are untrusted. */
#ifndef TG_OPS_RULE_H
#define TG_OPS_RULE_H

#include "ops/table.h"

typedef enum tg_view_kind {
    TG_VIEW_NONE,     /* the result has memory of its own */
    TG_VIEW_ALIAS,    /* the same elements in the same shape: detach, contiguous */
    TG_VIEW_RESHAPE,  /* the same elements in row-major order: view, flatten, squeeze */
    TG_VIEW_PERMUTE,  /* result axis i is the operand's `order[i]` */
    TG_VIEW_SELECT,   /* element `start` of `axis`, which goes */
    TG_VIEW_SLICE,    /* along `axis`, from `start` by `step`, as many as the result's size */
    TG_VIEW_DIAGONAL, /* of `axis` and `other_axis`, at offset `start`; the last result axis */
    TG_VIEW_EXPAND,
    TG_VIEW_UNFOLD, /* windows along `axis`, `step` apart, as long as the last result axis */
    TG_VIEW_STRIDED /* `strides` and offset `start` into the operand's row-major elements */
} tg_view_kind;

/* How a result shows the first operand's elements. Axes count from 0. The `start` of a select or
 * a slice is resolved: never negative, and for a slice at most the size of the axis. */
typedef struct tg_view {
    tg_view_kind kind;
    int axis, other_axis;
    tg_sym start, step;
    const int *order;
    const tg_sym *strides;
} tg_view;

/* A size is NULL where the rule cannot tell, as where it depends on the data. */
struct tg_shape {
    int rank;
    tg_sym *sizes;
    tg_view view;
    bool is_opaque;          /* see tg_rule_opaque_results */
    bool shares_count;       /* its NULL size is the same number as the first result's */
    const tg_value *counted; /* if its NULL size is how many of this operand's elements are not 0 */
};

struct tg_rule {
    tg_context *ctx;
    tg_arena *arena; /* for temporaries */
    tg_graph *graph; /* gets the guards */
    const tg_node *node;
    const tg_op_row *row;
    TG_VEC(tg_shape) results;
};

/* Runs the shape rule of `node`, whose own results it only counts. `results` is empty if there is
 * no rule or it cannot tell; numbers and absent results have entries of rank 0. */
tg_rule tg_infer(tg_graph *graph, const tg_node *node, tg_arena *arena);

/* Adds a result whose sizes are all NULL, and returns it to be filled in. The pointer is valid
 * until the next result is added; `sizes` stays valid. */
tg_shape *tg_rule_result(tg_rule *rule, int rank);
tg_shape *tg_rule_result_like(tg_rule *rule, const tg_type *type);
tg_shape *tg_rule_result_sized(tg_rule *rule, const tg_sym *sizes, size_t rank);

/* Adds results that only the backward kernel reads, and whose ranks and sizes are the kernel's own
 * affair. They are recorded as those of an operator without a rule. */
void tg_rule_opaque_results(tg_rule *rule, size_t count);

/* Whether `condition` holds: as the facts say, or else as in the example, with a guard. */
bool tg_rule_decide(tg_rule *rule, tg_sym condition);

/* The same for the value of an integer. */
int64_t tg_rule_pin(tg_rule *rule, tg_sym sym);

/* Arguments by name. Each fails with TG_INVALID if the argument is of another kind. */

typedef struct tg_syms {
    tg_sym *items;
    size_t count;
} tg_syms;

typedef struct tg_ints {
    int64_t *items;
    size_t count;
} tg_ints;

/* False if the argument is None, or the schema has no such argument. */
bool tg_rule_has(const tg_rule *rule, const char *name);
const tg_arg *tg_rule_arg(const tg_rule *rule, const char *name);

/* The type of a tensor. A number counts as one of rank 0 and element type bool, i64 or f64. */
const tg_type *tg_rule_type(const tg_rule *rule, const char *name);
const tg_type *tg_rule_type_of(const tg_rule *rule, const tg_arg *arg);

tg_sym tg_rule_sym(const tg_rule *rule, const char *name);
const char *tg_rule_string(const tg_rule *rule, const char *name); /* NULL for None */
tg_dtype tg_rule_dtype(const tg_rule *rule, const char *name);     /* unknown for None */
const tg_arg *tg_rule_list(const tg_rule *rule, const char *name);

/* These pin a symbolic number. A None flag is false. */
int64_t tg_rule_int(tg_rule *rule, const char *name);
double tg_rule_double(tg_rule *rule, const char *name);
bool tg_rule_flag(tg_rule *rule, const char *name);

/* None is an empty list, and a lone number a list of one. The items may be changed. */
tg_syms tg_rule_syms(const tg_rule *rule, const char *name);
tg_ints tg_rule_ints(tg_rule *rule, const char *name);

/* Turns `dim`, which may count from the end, into an axis. Rank 0 allows 0 and -1, and gives 0. */
int tg_rule_wrap(const tg_rule *rule, int64_t dim, int rank);
int tg_rule_axis(tg_rule *rule, const char *name, int rank);

/* Broadcasts `shape`, which may start as `{0}`, with `type`. */
void tg_rule_broadcast(const tg_rule *rule, tg_shape *shape, const tg_type *type);

/* torch.result_type of tensors and numbers, with float32 as the default type. */
tg_dtype tg_result_type(const tg_arg *const *args, size_t count);

/* Rules that many families share. */
void tg_infer_like_first(tg_rule *rule);      /* one result, sized as the first argument */
void tg_infer_pair_like_first(tg_rule *rule); /* two of them */
void tg_infer_broadcast(tg_rule *rule);       /* one result: all tensor arguments, broadcast */
void tg_infer_scalar(tg_rule *rule);          /* one result of rank 0, or one number */

#endif
