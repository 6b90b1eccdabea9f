/* What the files of the lowering pass share. */
#ifndef TG_EXPORT_LOWER_PASS_H
#define TG_EXPORT_LOWER_PASS_H

#include "base/names.h"
#include "export/lower.h"
#include "ops/onnx.h"
#include "passes/liveness.h"

typedef struct tg_file_guard {
    const char *text; /* "height % 32 == 0 (model.py:12)" */
    tg_sym condition; /* NULL for a check on the inputs' own types */
    tg_value *holds;  /* NULL if the file gets no node for it */
    size_t position;  /* how much of the pass's `order` comes before it */
    tg_site site;
    const tg_op *cause; /* whose lowering needs it; NULL if the program does */
} tg_file_guard;

typedef TG_VEC(tg_value *) tg_file_values;

/* One graph of the file: the main one, a side of an If, or the body of a Loop.
 *
 * Its guards form a chain, in which each passes a token to the next. A nested one's last token is
 * an output of it, and stands for all its guards in the chain around: it is the `holds` of a guard
 * that has no text. */
typedef struct tg_file_region {
    struct tg_file_region *outer;
    tg_file_values order; /* results, in the program's order */
    TG_VEC(tg_file_guard) guards;
    const tg_facts *given; /* what is known on entering; NULL for the main graph */
    tg_graph *conditions;  /* where rows leave their guards; its facts are all that is known */
    size_t conditions_taken;

    /* Once the guards have nodes. */
    tg_file_values passed; /* the token after each */
    tg_region *body;
} tg_file_region;

typedef struct tg_unsupported tg_unsupported;

/* The state of one export, from the functional graph to the finished ONNX graph. */
typedef struct tg_export_pass {
    tg_context *ctx;
    tg_arena *arena;
    const tg_host *host;
    const tg_lower_options *options;
    tg_lower *lower;
    tg_onnx_model model;
    tg_map weights;       /* by the host's handle */
    tg_env settled;       /* the symbols whose values come from weights alone */
    tg_names names;       /* of inputs and outputs */
    tg_map shared_caches; /* see tg_fuse */
    tg_map fixed;         /* an ONNX value that never varies, to the value of the model's graph */

    tg_file_region *region;           /* that is being lowered */
    TG_VEC(tg_file_region *) regions; /* all, each before those inside it */
    tg_map bindings;                  /* of the model's graph */
    tg_map assertions;                /* conditions without which the model itself raises */
    TG_VEC(tg_unsupported *) unsupported;
} tg_export_pass;

typedef enum tg_constancy {
    TG_VARIES,
    TG_FIXED,   /* the same in every run, but to be computed by the file */
    TG_FOLDABLE /* a buffer or constant, or a small result of only such */
} tg_constancy;

/* One graph that is being lowered: the model's, or the decomposition of a node. */
typedef struct tg_source_graph {
    tg_export_pass *pass;
    const tg_graph *graph;
    const struct tg_source_graph *outer;
    const tg_node *outer_node; /* that this graph stands for */
    int depth;

    /* By value id. */
    tg_value **lowered; /* what stands for it in ONNX; NULL until that is made */
    const tg_need *needs;
    tg_map bindings; /* only if it has a branch or a loop */
    uint8_t *constancy;

    bool *is_evaluated; /* by node id */
    tg_frame *frame;    /* NULL without a host */
} tg_source_graph;

/* lower.c */

/* The result lasts until the innermost `tg_try` returns. */
tg_source_graph *tg_source_graph_new(tg_export_pass *pass, const tg_graph *graph);

/* In a decomposition, fails with TG_UNSUPPORTED at the first node that has no lowering. */
void tg_lower_nodes(tg_source_graph *source, const tg_region *region);

/* Says what stands for `value`, and where the file finds the symbols that it binds. */
void tg_take_value(tg_source_graph *source, const tg_value *value, tg_value *lowered);

/* What stands for a value of the source graph in ONNX. */
tg_value *tg_lowered_value(tg_source_graph *source, const tg_value *value);

/* control.c */

void tg_lower_control(tg_source_graph *source, const tg_node *node);

/* decompose.c */

/* Lowers the host's decomposition of `node` into `results`. False if there is none, and the host
 * may then have set `*why`. */
bool tg_lower_decomposed(tg_source_graph *source, const tg_node *node, bool by_user,
                         tg_value **results, const char **why);

/* fold.c */

/* Finds how constant the results of `node` are. True if it is folded, and needs no lowering. */
bool tg_fold(tg_source_graph *source, const tg_node *node);

/* Whether a node that has no lowering can be folded instead, however large its results. */
bool tg_fold_anyway(const tg_source_graph *source, const tg_node *node);

/* Computes a folded value. */
tg_value *tg_fold_constant(tg_source_graph *source, const tg_value *value);

/* The elements of a value of the source graph, and of one of the ONNX graph. */
tg_fixed tg_fold_elements(tg_source_graph *source, const tg_value *value);
tg_fixed tg_fold_lowered_elements(tg_source_graph *source, const tg_value *lowered);

/* interface.c */

void tg_lower_inputs(tg_source_graph *source);
void tg_lower_outputs(tg_source_graph *source);

/* guards.c */

/* Adds a check that `found`, which has one element, is `wanted`, or `or_more`. */
void tg_guard_input(tg_export_pass *pass, const char *text, tg_value *found, tg_sym wanted,
                    bool or_more);

/* Starts a region inside the present one, or the main one. `assumed` is true wherever it runs. */
tg_file_region *tg_file_region_begin(tg_export_pass *pass, tg_sym assumed);

/* Takes the guards that have come into `conditions`. */
void tg_guards_take(tg_export_pass *pass, const tg_op *cause);

/* Forgets all but the first `count` guards, and what has not been taken. */
void tg_guards_roll_back(tg_export_pass *pass, size_t count);

void tg_guards_refuse_pins(const tg_export_pass *pass, const tg_graph *graph);

/* Guards the graph's decided tests, where no other guard stops the empty axis. */
void tg_guards_add_decided(tg_export_pass *pass, const tg_graph *graph);

/* Fails if a lowering needs a constant for a symbol of `input`, which each pass may change. */
void tg_guards_refuse_loop_pins(const tg_export_pass *pass, const tg_value *input);

/* Adds the metadata and the findings. */
void tg_guards_report(tg_export_pass *pass);

/* guard_nodes.c */

/* Whether the present region has a guard that gets a node. */
bool tg_guards_have_nodes(const tg_export_pass *pass);

/* A token that says that all is well. If `is_skipped` is not NULL, it is computed from that bool,
 * which must be false wherever the token is used. */
tg_value *tg_first_token(tg_export_pass *pass, tg_value *is_skipped);

/* Makes the nodes of the present region's guards, after `token`, and returns the last token. */
tg_value *tg_guards_chain(tg_export_pass *pass, tg_value *token);

/* Makes the main graph's, and has all that follows a guard wait for it. Schedules the graph. */
void tg_guards_finish(tg_export_pass *pass);

/* quantized.c */

/* Adds the findings. Needs: a scheduled graph, whose weights have no recipes yet. */
void tg_report_quantization(const tg_export_pass *pass);

/* unsupported.c */

void tg_unsupported_add(tg_export_pass *pass, const tg_node *node, const char *why);

/* Fails if any was added. */
void tg_unsupported_refuse(const tg_export_pass *pass);

/* weights.c */

/* The row-major elements of a host's tensor, which last until the innermost `tg_try` returns. */
const void *tg_host_bytes(const tg_host *host, tg_object *tensor, size_t *size);

/* Replaces nodes that only rearrange a weight by a recipe. Needs: a scheduled graph. */
void tg_absorb_into_weights(tg_export_pass *pass);

#endif
