/* What the files of the fusion pass share.
 *
 * A fusion looks back from the last node of a pattern, and turns that node into the fused one. The
 * other nodes stay until dead code is removed, so whatever else reads them is not disturbed. */
#ifndef TG_EXPORT_FUSE_PASS_H
#define TG_EXPORT_FUSE_PASS_H

#include "export/fuse.h"
#include "onnx/operators.h"
#include "ops/rule.h"

/* The axes of a query, a key or a value. */
enum { TG_BATCH_AXIS, TG_HEAD_AXIS, TG_POSITION_AXIS, TG_WIDTH_AXIS, TG_HEADS_RANK };

typedef struct tg_value_note {
    const tg_region *region; /* of the node that it comes from; NULL for inputs and weights */
    const tg_node *first_user;
    uint32_t uses;    /* by nodes and as an output, also through copies, before the sweep */
    uint32_t outputs; /* how many of those are as an output */
    bool varies;      /* it depends on an input; what does not may be folded instead */
    bool has_view;    /* `view` has been worked out */
    tg_view view;
} tg_value_note;

typedef struct tg_fuser {
    tg_context *ctx;
    tg_arena *arena;
    tg_graph *graph;
    const tg_host *host;
    const tg_lower_options *options;
    int opset;
    tg_facts *facts;                /* what the guards say of the inputs' sizes */
    TG_VEC(tg_value_note *) values; /* by id */
    tg_map tables;                  /* what is known of a weight's elements, by weight and layout */

    tg_region *region; /* that is being swept */
    tg_node *node;     /* the last node of the pattern that is sought */
} tg_fuser;

/* fuse.c */

tg_value_note *tg_note_of(const tg_fuser *fuser, const tg_value *value);

/* Whether the file can have single nodes for attention, rotary embeddings and RMS norms. */
bool tg_has_layer_operators(const tg_fuser *fuser);

/* Adds a node before the present one, and returns its result. */
tg_value *tg_fuse_emit(tg_fuser *fuser, const char *op, const tg_arg *args, size_t count,
                       tg_type type);

/* Makes the present node one of `op`, with the same result. Returns true, as a fusion does. */
bool tg_fuse_into(tg_fuser *fuser, const char *op, const tg_arg *args, size_t count);

/* Whether the present node can take over `value` as a further result: nothing reads it earlier. */
bool tg_can_adopt(const tg_fuser *fuser, const tg_value *value);
void tg_adopt(tg_fuser *fuser, tg_value *value);

#define TG_ARGS(...) TG_LIST_OF(tg_arg, __VA_ARGS__)

/* match.c. Each takes NULL for a value or a node, and then finds nothing. */

/* Whether the node is of `aten::name` in any overload, or of an alias of that. A name with "::" in
 * it has its own namespace. */
bool tg_is_op(const tg_node *node, const char *name);

/* How `value` shows the first operand of its node; TG_VIEW_NONE unless that is known. */
tg_view tg_view_behind(tg_fuser *fuser, const tg_value *value);

/* `value`, traced back through the nodes that change neither its elements nor its type. */
tg_value *tg_origin_of(tg_fuser *fuser, tg_value *value);

/* The origin of a node's argument, by its position or by its name; NULL if it is no tensor. */
tg_value *tg_operand_at(tg_fuser *fuser, const tg_node *node, size_t index);
tg_value *tg_operand_named(tg_fuser *fuser, const tg_node *node, const char *name);

/* The node of `name` that `value` comes from, or NULL. A sum or difference must have no `alpha`. */
const tg_node *tg_made_by(const tg_value *value, const char *name);

/* The operand, if `value` is a view of this kind; else NULL. */
tg_value *tg_viewed(tg_fuser *fuser, const tg_value *value, tg_view_kind kind);

/* The operand, if `value` is that in another element type; else NULL. */
tg_value *tg_cast_from(tg_fuser *fuser, const tg_value *value);

/* The two tensors that `value` joins along `axis`, which counts from the end, by cat or stack. */
bool tg_joins_two(tg_fuser *fuser, const tg_value *value, const char *name, int axis,
                  tg_value *parts[2]);

/* Whether an argument is a number that never varies, or a tensor of rank 0 that holds one. */
bool tg_constant_in(tg_fuser *fuser, const tg_arg *arg, double *number);
bool tg_is_constant(tg_fuser *fuser, const tg_arg *arg, double wanted);

/* Whether two values are equal because they are computed alike. */
bool tg_same_value(tg_fuser *fuser, tg_value *a, tg_value *b);

/* Whether `value` is made in the present region and has one reader, so that fusing removes it. */
bool tg_is_step(const tg_fuser *fuser, const tg_value *value);

/* Whether two sizes are equal wherever the guards hold. */
bool tg_same_size(const tg_fuser *fuser, tg_sym a, tg_sym b);

bool tg_same_type(const tg_type *a, const tg_type *b);

/* Whether the node's `dim` is this axis of its first result. `axis` counts from the end. */
bool tg_is_along(tg_fuser *fuser, const tg_node *node, int axis);

tg_sym tg_size_from_end(const tg_value *value, int axis); /* NULL for an axis that it lacks */

/* The fusions. Each tries the present node, and says whether it changed it. */

/* norms.c */
bool tg_fuse_norm(tg_fuser *fuser);
bool tg_fuse_norm_weights(tg_fuser *fuser);
bool tg_fuse_residual_norm(tg_fuser *fuser);

/* rotary.c */
bool tg_fuse_rotary(tg_fuser *fuser);

/* attention.c */
bool tg_fuse_attention(tg_fuser *fuser);
bool tg_fuse_repeated_heads(tg_fuser *fuser);

/* caches.c */
bool tg_fuse_growing_cache(tg_fuser *fuser);
bool tg_fuse_fixed_cache(tg_fuser *fuser);

/* shared_caches.c. Returns what `tg_fuse` does. */
tg_map tg_share_caches(tg_fuser *fuser);

/* masks.c */

/* What is proved of the keys that a query sees. Distances are a key's index less the query's. */
typedef struct tg_band {
    bool is_causal; /* none is past `offset` */
    int64_t window; /* none is this far or further before `offset`; 0 if that is not known */
} tg_band;

/* Of a mask as scaled_dot_product_attention takes it, for so many queries and keys. */
tg_band tg_band_of(tg_fuser *fuser, tg_value *mask, tg_sym queries, tg_sym keys, tg_sym offset);

/* Whether `value` counts up by 1 from `*first`, along the axis that is `*axis` from the end. */
bool tg_counts_up(tg_fuser *fuser, tg_value *value, int *axis, tg_sym *first);

#endif
