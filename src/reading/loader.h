/* What the readers of ONNX and of event files share. */
#ifndef TG_READING_LOADER_H
#define TG_READING_LOADER_H

#include "base/input.h"
#include "base/protobuf.h"
#include "ir/graph.h"
#include "reading/purpose.h"

typedef struct tg_loader {
    tg_context *ctx;
    tg_arena *arena; /* for temporaries */
    tg_graph *graph;
    tg_purpose purpose;
    tg_input *input; /* that is being read */
    size_t operand_count;
    tg_map scopes;       /* (segment, parent) to the scope */
    tg_map placeholders; /* name to the value */
    tg_map symbols;      /* by the name of a dynamic axis */
    tg_map reported;     /* (subject, kind) of each finding */
    tg_map properties;   /* key to its position, counted from 1 */
    TG_VEC(struct tg_tally) tallies;
} tg_loader;

typedef TG_VEC(tg_bytes) tg_messages;

/* Fields. */

/* tg_pb_next, for a message that is in the loader's input. */
bool tg_loader_next(tg_loader *loader, tg_bytes *message, tg_pb_field *field);

/* The last field with this number; a zeroed one if there is none. */
tg_pb_field tg_loader_field(tg_loader *loader, tg_bytes message, uint32_t number);

/* Takes one number of wire type `type` off a repeated field, be it packed or single. */
bool tg_loader_number(tg_loader *loader, tg_pb_field *field, tg_wire_type type, uint64_t *bits);

tg_arg tg_loader_int(tg_loader *loader, uint64_t bits);
tg_arg tg_loader_float(tg_loader *loader, uint64_t bits); /* of a 32-bit float */
tg_sym tg_loader_size(tg_loader *loader, uint64_t bits);  /* NULL if it is negative */

/* The one symbol for an axis with this interned name, made with `source`; NULL for "". */
tg_sym tg_loader_symbol(tg_loader *loader, const char *name, unsigned source);

/* Interned, with each NUL as `\x00`. A name past the limit is refused; a text is cut short. */
const char *tg_loader_name(tg_loader *loader, tg_bytes bytes);
const char *tg_loader_text(tg_loader *loader, tg_bytes bytes);

/* Fails with TG_LIMIT if `count` is past `limit`. `what` is a plural: "nodes". */
void tg_loader_limit(tg_loader *loader, size_t count, size_t limit, const char *what);

/* Building. */

tg_type tg_unknown_type(void);

/* These enforce the limits on counts. */
tg_node *tg_loader_node(tg_loader *loader, const tg_op *op, const tg_arg *args, size_t count);
tg_value *tg_loader_result(tg_loader *loader, tg_node *node, tg_type type);
tg_value *tg_loader_value(tg_loader *loader, tg_origin origin, tg_type type);
void tg_loader_count_operands(tg_loader *loader, size_t count); /* and the items of lists */

/* The constant that stands where the value called `name` cannot. */
tg_value *tg_loader_placeholder(tg_loader *loader, const char *name);

/* Replaces the value if the graph has a property with this key. */
void tg_loader_property(tg_loader *loader, const char *key, const char *value);

/* Findings. */

/* Adds a finding, once for each kind and subject. Past the first few of a kind it only counts, for
 * `tg_loader_finish` to tell. */
void tg_loader_report(tg_loader *loader, tg_severity severity, const char *kind,
                      const char *subject, const char *format, ...) TG_PRINTF(5, 6);
void tg_loader_finish(tg_loader *loader);

/* Notes that the file has `what` ("sparse tensors"), which writing the graph again would lose. */
void tg_loader_lose(tg_loader *loader, const char *what);

/* What to call a node in a message. */
const char *tg_node_label(const tg_node *node);

/* Order. */

/* Puts the nodes of every region after those that they use, keeping the order where it is right.
 * Reports and cuts cycles. Where there are none, returns a node that came too early, or NULL. */
const tg_node *tg_loader_sort(tg_loader *loader);

/* Scopes. */

/* The one scope for `segment`, an interned part of a path, under `parent`. It is made with `name`
 * and `class_name`. Past the limit on nesting, `parent` is returned. */
const tg_scope *tg_loader_scope(tg_loader *loader, const tg_scope *parent, const char *segment,
                                const char *name, const char *class_name);

/* Takes the next part, interned and perhaps empty, off a path. NULL after the last. */
const char *tg_loader_segment(tg_loader *loader, const char **path);

/* What follows the first dot of a module's path; NULL if it has none. */
const char *tg_after_dot(const char *path);

/* Files name modules, not calls. In a sorted graph, gives a module a new scope wherever data that
 * has left it comes back, which would else be drawn as a loop. A node that only stands for a
 * constant, and is in no module, moves to its first user. */
void tg_loader_split_calls(tg_loader *loader);

/* Reads "model.py:12". */
tg_location tg_parse_location(tg_context *ctx, const char *text);

#endif
