/* Lowers a graph of PyTorch's operators to one of ONNX's. */
#ifndef TG_EXPORT_LOWER_H
#define TG_EXPORT_LOWER_H

#include "passes/host.h"

enum { TG_OPSET_FIRST = 13, TG_OPSET_DEFAULT = 20, TG_OPSET_LAST = 28 };

/* The writer holds at least one column of a matrix that it transposes. */
enum { TG_TALLEST_TRANSPOSED = 1 << 20 };

typedef struct tg_name_list {
    const char *const *items;
    size_t count;
} tg_name_list;

/* All zero is the default. */
typedef struct tg_lower_options {
    int opset;
    bool omit_guards;        /* their conditions are still in the metadata */
    bool guards_as_output;   /* they stop nothing, and a last output says whether all held */
    bool state_as_inputs;    /* the weights that the call changes follow the call's own inputs */
    bool weights_as_inputs;  /* parameters and buffers are inputs whose defaults are in the file */
    bool has_decompositions; /* the user has given the host some */
    bool ort_operators;      /* the file may have ONNX Runtime's own, and share its caches */
    tg_name_list input_names, output_names; /* for the first so many; NULL keeps a name */
} tg_lower_options;

/* How a weight of the ONNX graph is made from one of the model's as it is written. */
typedef struct tg_weight_recipe {
    const tg_value *source;
    bool is_transposed;      /* of a matrix */
    const float *row_scales; /* one for each index of the first axis; may be NULL */
    const char *note;        /* says the same in words */
    const tg_node *joined;   /* NULL, or a Concat whose rows are transposed; `source` is first */
} tg_weight_recipe;

typedef struct tg_onnx_model {
    tg_graph *graph;
    int opset;
    tg_map recipes; /* weight to `tg_weight_recipe *`, for those that have one */
} tg_onnx_model;

/* The ONNX form of `graph`, which may write and is left as it is. The result lasts until the
 * innermost `tg_try` returns, and borrows the weights.
 *
 * Its findings are only the new ones: `restricted-input` for a guard on the sizes of inputs,
 * `quantization` and `reduced-precision`. Its property `truegraph.guards` has a line for each
 * guard. A guard's node has a name that begins "truegraph_guard: ", and those that serve it
 * "truegraph_guard/".
 *
 * Fails with TG_UNSUPPORTED on a blocker, a dynamic size that the guards leave one value, a write
 * to inputs that overlap, and operators without a lowering, all of which the message lists. */
tg_onnx_model tg_lower_to_onnx(const tg_graph *graph, const tg_host *host,
                               const tg_lower_options *options);

/* For each output of the file, its index among those of a functional graph: the result's tensors,
 * its numbers, gradients, and last what the call changed. */
size_t *tg_onnx_output_order(const tg_graph *graph, tg_arena *arena);

/* A weight's row-major elements, which last until the innermost `tg_try` returns. Fails with
 * TG_INVALID if the graph has only the weight's type, or if the host's tensor no longer has it. */
const void *tg_weight_data(tg_context *ctx, const tg_host *host, const tg_value *weight);

/* The number of bytes in a weight. */
size_t tg_weight_size(const tg_value *weight);

#endif
