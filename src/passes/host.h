/* The core has no tensor kernels. It decides, and asks a host (PyTorch) to compute. */
#ifndef TG_PASSES_HOST_H
#define TG_PASSES_HOST_H

#include "ir/graph.h"

typedef struct tg_host tg_host;
typedef struct tg_object tg_object; /* an owned reference to a host's tensor or number */

/* The least and the most that a node's runs came to: a branch's condition, or a loop's passes. */
typedef struct tg_outcomes {
    int64_t least, most;
} tg_outcomes;

/* The state of one evaluation of a graph's nodes. */
typedef struct tg_frame {
    const tg_graph *graph;
    const tg_host *host;
    tg_object **objects; /* by value id */
    tg_env env;
    uint32_t object_count; /* the values that the graph had when the frame was made */
    tg_map outcomes;       /* of each branch and loop that has run */
    int64_t passes;        /* of all loops so far */
    int64_t most_passes;   /* if not 0, one more fails with TG_GUARD */

    /* Private to replay. */
    tg_arena *arena;    /* outlasts `env`, which is a region's own while that runs */
    tg_map plans;       /* by region, and by loop */
    tg_map bindings;    /* made on first use */
    bool is_functional; /* nothing writes, so values may share memory */
} tg_frame;

/* What an object is. */
typedef struct tg_concrete {
    tg_type_kind kind;
    tg_dtype dtype;
    int rank;
    int64_t sizes[TG_MAX_RANK];
    tg_number number;
} tg_concrete;

/* Callbacks fail through tg_fail, with TG_HOST where the host raised. Passes that take a host also
 * take NULL, and then do what they can without one. */
struct tg_host {
    tg_context *ctx;
    void *self;

    /* Declares every overload of `space::base`, and returns them in `arena`. */
    size_t (*overloads)(const tg_host *host, const char *space, const char *base, tg_arena *arena,
                        const tg_op ***out);

    /* The tensor for a weight: the current one behind its handle, or one made from its data. */
    tg_object *(*weight)(const tg_host *host, const tg_value *weight);

    /* Runs `node` on the frame's objects, and stores its results there, with the declared element
     * types. An operator that writes does so in place. */
    void (*run)(const tg_host *host, tg_frame *frame, const tg_node *node);

    /* The same for a node whose result is its first operand with some elements changed, and which
     * is the last to use that. The result may be that operand's object. */
    void (*update)(const tg_host *host, tg_frame *frame, const tg_node *node);

    /* The tensors side by side along `axis`. */
    tg_object *(*join)(const tg_host *host, tg_object *const *parts, size_t count, int axis);

    void (*describe)(const tg_host *host, tg_object *object, tg_concrete *out);
    void (*strides)(const tg_host *host, tg_object *tensor, int64_t *out);

    /* Points `*data` at a tensor's row-major elements, which last until the returned object is
     * released. There is no copy if the tensor is contiguous and in main memory. */
    tg_object *(*bytes)(const tg_host *host, tg_object *tensor, const void **data, size_t *size);

    tg_object *(*number)(const tg_host *host, tg_number number);

    /* Another reference to `tensor` if the caller's is the only way to its memory; else a copy. */
    tg_object *(*unshared)(const tg_host *host, tg_object *tensor);

    tg_object *(*retain)(tg_object *object);
    void (*release)(tg_object *object);

    /* Another way to compute `node`: a new graph in the same context, which may write. Its inputs
     * are a number for each symbol that the node uses, then the node's tensor operands in the order
     * of tg_node_visit. Its outputs are the node's results. Returns NULL, and
     * may set `*why`, if the host knows none. With `by_user`, only what the user supplied counts.
     */
    tg_graph *(*decompose)(const tg_host *host, const tg_node *node, bool by_user,
                           const char **why);

    /* Called now and then in long work. It fails if the user has interrupted. */
    void (*progress)(const tg_host *host, uint64_t done, uint64_t total);

    /* The same for work that has no known end. */
    void (*check_interrupt)(const tg_host *host);
};

/* A frame whose objects are released when the innermost `tg_try` returns. */
tg_frame *tg_frame_new(const tg_graph *graph, const tg_host *host);

/* Runs one node, fetching the weights that it uses. Binds the symbols that its results bind, and
 * fails with TG_GUARD if a result's type is not the declared one or the node is a broken guard.
 *
 * A branch or loop runs whole, also in a graph with writes. The frame must have the objects and
 * symbols from around it that it uses, and keeps them. Its results have memory of their own. */
void tg_frame_run(tg_frame *frame, const tg_node *node);

#endif
