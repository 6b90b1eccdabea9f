/* What the files of the ONNX reader share. */
#ifndef TG_ONNX_READ_READER_H
#define TG_ONNX_READ_READER_H

#include "base/names.h"
#include "onnx/proto.h"
#include "reading/loader.h"

/* The values that a graph, or one call of a function, knows by name. */
typedef struct tg_onnx_names {
    const struct tg_onnx_names *outer; /* the graph around a subgraph; the caller of a function */
    const struct tg_onnx_call *call;   /* of the function that this is, or is in; else NULL */
    bool is_function;
    int depth;
    tg_region *region; /* where its nodes go */
    const tg_scope *scope;
    tg_map values;
    tg_map types; /* to a `tg_type *` */
} tg_onnx_names;

/* A call of one of the model's own functions, whose body takes its place. */
typedef struct tg_onnx_call {
    tg_map inputs;     /* the function's name for each to the caller's; "" if it is left out */
    tg_map attributes; /* name to `tg_arg *` */
} tg_onnx_call;

typedef struct tg_onnx_reader {
    tg_loader *loader;
    tg_context *ctx;
    tg_arena *arena;
    int64_t ir_version;
    bool is_own_file; /* truegraph wrote it, so a node without a scope in its metadata has none */
    unsigned symbol_source; /* TG_FROM_* for the axes that are met next */
    tg_map functions;       /* (operator, overload) to the function */
    tg_names value_names;
    tg_map node_names;     /* (name, names) of those seen */
    tg_map external_files; /* by location */
    size_t expansion_left; /* bytes of function bodies that may still be put in calls' places */
    TG_VEC(struct tg_onnx_use) later_uses;
    tg_buffer spare;
} tg_onnx_reader;

typedef struct tg_onnx_entry {
    tg_bytes key, value;
} tg_onnx_entry;

/* onnx.c */

tg_onnx_entry tg_onnx_read_entry(tg_onnx_reader *reader, tg_bytes entry);
const tg_op *tg_onnx_op(tg_onnx_reader *reader, tg_bytes domain, tg_bytes op_type);

/* onnx_graph.c */

void tg_onnx_add_function(tg_onnx_reader *reader, tg_bytes function);
void tg_onnx_read_body(tg_onnx_reader *reader, tg_bytes graph);
tg_region *tg_onnx_read_subgraph(tg_onnx_reader *reader, const tg_onnx_names *outer,
                                 tg_bytes graph);

/* onnx_names.c */

/* Makes `name` stand for `value`, which gets that name or, if it is taken, one like it. */
void tg_onnx_define(tg_onnx_reader *reader, tg_onnx_names *names, const char *name,
                    tg_value *value);

/* Points `slot` at the value called `name`: now, or else in `tg_onnx_resolve_uses`. `user` is the
 * node that has the slot; NULL for an output. */
void tg_onnx_use(tg_onnx_reader *reader, const tg_onnx_names *names, const char *name, tg_arg *slot,
                 const tg_node *user);

/* Settles the uses of names that were defined only later, or never, and sorts the nodes. */
void tg_onnx_resolve_uses(tg_onnx_reader *reader);

/* onnx_tensor.c */

tg_type tg_onnx_read_type(tg_onnx_reader *reader, tg_bytes type);

/* A constant in no list yet, without a name; `*name` is set to the file's. */
tg_value *tg_onnx_read_tensor(tg_onnx_reader *reader, tg_bytes tensor, const char **name);
tg_value *tg_onnx_read_sparse_tensor(tg_onnx_reader *reader, tg_bytes tensor, const char **name);

/* onnx_external.c */

/* The bytes that a tensor's `external_data` entries point to, of which its type needs `needed`.
 * Reports why if they cannot be had, and returns NULL data then. */
tg_bytes tg_onnx_external_data(tg_onnx_reader *reader, const char *name, tg_bytes tensor,
                               size_t needed);

/* onnx_attribute.c */

/* False if the attribute refers to one of a function's, and the call does not give that. */
bool tg_onnx_read_attribute(tg_onnx_reader *reader, const tg_onnx_names *names, tg_bytes attribute,
                            tg_arg *out);

/* infer/: gives types to the results that the file has none for. Needs sorted nodes. */

void tg_onnx_infer_types(tg_loader *loader);

/* onnx_site.c */

/* The module, under `base`, and the source line that a node's metadata or else its name tell. */
tg_site tg_onnx_read_site(tg_onnx_reader *reader, const tg_scope *base, const char *name,
                          tg_bytes node);

#endif
