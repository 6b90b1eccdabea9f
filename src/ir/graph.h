/* The graph IR.
 *
 * A graph owns its nodes and values. Operators, expressions, strings, scopes and locations belong
 * to the context, so graphs that passes derive from one another share them. Every string in a
 * graph lasts as long as the context, and names are interned.
 *
 * A value is a tensor, not its contents: an operator that writes to one gives no new value for it,
 * and later readers of it, or of any view of the same memory, see the write. In a functional graph
 * nothing writes.
 *
 * A symbol is bound by the first value, in program order, that has it as a whole size or as its
 * number. Inputs come first. An expression may be used once all its symbols are bound. */
#ifndef TG_IR_GRAPH_H
#define TG_IR_GRAPH_H

#include "ir/dtype.h"
#include "ir/facts.h"
#include "ir/op.h"
#include "ir/statistics.h"
#include "ir/sym.h"

enum { TG_MAX_RANK = 64 };

typedef struct tg_graph tg_graph;
typedef struct tg_node tg_node;
typedef struct tg_value tg_value;
typedef struct tg_region tg_region;

/* One call of a module. The model's own call is the NULL scope. */
typedef struct tg_scope {
    const struct tg_scope *parent;
    const char *name;       /* the path from the parent's module: "conv1", "layers.3" */
    const char *path;       /* the path from the model, as in `state_dict` */
    const char *class_name; /* "" if unknown */
    int depth;              /* 1 for a child of the model */
    uint32_t number;        /* higher for a later call */
    const char *returned;   /* the types of the tensors that the call returned; NULL if unknown */
    int64_t nanoseconds;    /* of the whole call, Python included, in a profiled graph */
} tg_scope;

typedef struct tg_location {
    const char *file; /* NULL if unknown */
    int line;
} tg_location;

/* Where in the user's program something happened. */
typedef struct tg_site {
    const tg_scope *scope;
    tg_location location;
} tg_site;

typedef enum tg_type_kind {
    TG_TYPE_TENSOR,
    TG_TYPE_NUMBER, /* a Python number: an int argument, the result of `.item()` */
    TG_TYPE_NONE,   /* an optional result that is absent */
    TG_TYPE_OTHER   /* an ONNX sequence, map or optional */
} tg_type_kind;

enum { TG_RANK_UNKNOWN = -1 };

/* Only foreign operators' values have an unknown rank, size (NULL) or element type. */
typedef struct tg_type {
    tg_type_kind kind;
    tg_dtype dtype;
    int rank;
    const tg_sym *sizes;
    tg_sym number;    /* of a TG_TYPE_NUMBER */
    const char *text; /* describes a TG_TYPE_OTHER */
} tg_type;

typedef enum tg_origin {
    TG_ORIGIN_RESULT,
    TG_ORIGIN_INPUT,
    TG_ORIGIN_PARAMETER,
    TG_ORIGIN_BUFFER,  /* also a tensor that a module holds as a plain attribute */
    TG_ORIGIN_CONSTANT /* any other tensor from outside, or a literal one */
} tg_origin;

struct tg_value {
    uint32_t id; /* below the graph's `value_count` */
    tg_origin origin;
    tg_type type;
    const char *name; /* the path of an input or a weight; may be NULL for other values */
    tg_node *node;    /* that a result comes from */

    /* The operand whose memory this result shared in the run; NULL if it has its own. */
    tg_value *view_of;
    /* Inputs and weights that shared memory in the run have the same number here; others 0. */
    uint32_t overlap_group;

    /* A weight's elements: row-major little-endian `data`, borrowed or in the context; or else the
     * host's tensor number `handle`, counted from 1. With neither, only its type is known. */
    const void *data;
    size_t data_size;
    uint32_t handle;
    bool is_frozen; /* a parameter that requires no gradient */

    const tg_statistics *statistics; /* of its elements before any write; may be NULL */
    const char *placement; /* of a rank's part of a distributed tensor: "tp: Shard(0)"; else NULL */
};

typedef enum tg_arg_kind {
    TG_ARG_NONE,
    TG_ARG_VALUE,  /* a tensor; numbers, computed ones too, are TG_ARG_NUMBER */
    TG_ARG_NUMBER, /* may stand where the schema says Tensor, as in `x + 1` */
    TG_ARG_COMPLEX,
    TG_ARG_STRING, /* also a device ("cpu"), layout ("strided") or format ("channels_last") */
    TG_ARG_DTYPE,
    TG_ARG_LIST,
    TG_ARG_REGION,
    TG_ARG_OBJECT /* something only the host understands, such as a generator */
} tg_arg_kind;

typedef struct tg_arg {
    tg_arg_kind kind;
    const char *name; /* of a node's argument: the schema's, or a foreign attribute's; else NULL */
    union {
        tg_value *value;
        tg_sym number;
        const char *string;
        tg_dtype dtype;
        tg_region *region;
        uint32_t handle;
        struct {
            double real, imaginary;
        };
        struct {
            struct tg_arg *items;
            size_t count;
        };
    };
} tg_arg;

enum {
    TG_NODE_READS_UNINITIALIZED = 1 << 0, /* in the run, it read memory that nothing had written */
    TG_NODE_SYNTHETIC = 1 << 1,           /* a pass added it; the user's code has no such call */
    TG_NODE_BACKWARD = 1 << 2,            /* part of the backward pass */
    TG_NODE_ASSERTION = 1 << 3            /* a guard that fails only where the model raises */
};

struct tg_node {
    uint32_t id; /* below the graph's `node_count` */
    unsigned flags;
    const tg_op *op;
    const char *name; /* as a file had it or will have it; else NULL */
    tg_site site;
    tg_arg *args; /* with a schema: one for each of its arguments, defaults filled in */
    size_t arg_count;
    tg_value **results; /* lists flattened; returns that are written arguments left out */
    size_t result_count;
    int64_t nanoseconds; /* measured, in a profiled graph */
    /* In a measured graph: of each tensor that the node writes, afterwards, in their order. */
    TG_VEC(const tg_statistics *) written;
};

typedef enum tg_role {
    TG_ROLE_RESULT,   /* a tensor or computed number in the call's result */
    TG_ROLE_GRADIENT, /* of `target` */
    TG_ROLE_WRITE,    /* the new contents of `target`; only in a functional graph */
    TG_ROLE_REPLACE,  /* `target` now shows this tensor: `x.data = y`, `x.t_()` */
    TG_ROLE_REBIND    /* an attribute or item now holds this; it held `target`, which may be NULL */
} tg_role;

typedef struct tg_output {
    const char *name;
    tg_role role;
    tg_arg arg;                      /* a value or a number */
    tg_value *target;                /* an input or a weight */
    const tg_statistics *statistics; /* after all writes, where a capture measured it; not saved */
} tg_output;

/* A nested region may use the values of the regions around it. */
struct tg_region {
    TG_VEC(tg_value *) inputs;
    TG_VEC(tg_node *) nodes; /* in program order, guards among them */
    TG_VEC(tg_output) outputs;
};

typedef enum tg_severity {
    TG_NOTE,
    TG_WARNING, /* shown to the user unasked */
    TG_BLOCKER  /* the graph is not the program: it can be drawn, but not run or exported */
} tg_severity;

typedef struct tg_finding {
    const char *kind; /* "unused-input" */
    const char *subject;
    const char *message;
    tg_severity severity;
    tg_site site;
} tg_finding;

/* A test of the model's that has no guard, since it holds while no axis is empty. */
typedef struct tg_decided_test {
    tg_sym condition; /* as it was written; see ir/limits.h */
    tg_site site;
} tg_decided_test;

typedef struct tg_property {
    const char *key, *value;
} tg_property;

struct tg_graph {
    tg_context *ctx;
    tg_arena *arena;
    const char *name; /* the model's class or function */
    tg_region body;
    TG_VEC(tg_value *) weights; /* every parameter, buffer and constant, used or not */
    TG_VEC(tg_finding) findings;
    TG_VEC(tg_decided_test) decided_tests;
    TG_VEC(const tg_scope *) empty_calls; /* those without a node, in the order that they ended */
    int64_t nanoseconds;                  /* of the model's own call, if it is a profiled module */
    TG_VEC(tg_property) properties;       /* what a file says of itself: producer, opset */
    tg_region *current; /* gets new guards and recorded nodes: the body, or a region being built */
    tg_facts *facts;    /* what is known at the end of `current` */
    tg_map found;       /* private: keeps findings from repeating */
    uint32_t value_count, node_count;
    bool is_profiled, is_measured;
};

/* Building. */

tg_graph *tg_graph_new(tg_context *ctx, const char *name);
void tg_graph_free(tg_graph *graph);

/* Frees the graph when the innermost `tg_try` returns. Returns `graph`. */
tg_graph *tg_graph_temporary(tg_graph *graph);

/* An empty graph with the name, findings and properties of `graph`, for a pass to fill. */
tg_graph *tg_graph_like(const tg_graph *graph);

/* `path` may be NULL, for the parent's path and `name` joined by a dot. */
tg_scope *tg_scope_new(tg_context *ctx, const tg_scope *parent, const char *name, const char *path,
                       const char *class_name);

/* These borrow `sizes`; a value made with the type has its own copy. */
tg_type tg_tensor_type(tg_dtype dtype, int rank, const tg_sym *sizes);
tg_type tg_number_type(tg_sym number);

/* A value that is in no list yet: for a nested region's inputs, or a foreign tensor attribute. */
tg_value *tg_value_new(tg_graph *graph, tg_origin origin, const char *name, tg_type type);
void tg_value_set_type(tg_graph *graph, tg_value *value, tg_type type);

tg_value *tg_graph_add_input(tg_graph *graph, const char *name, tg_type type);
tg_value *tg_graph_add_weight(tg_graph *graph, tg_origin origin, const char *name, tg_type type);

/* Adds an input or weight like `value`, which is another graph's. */
tg_value *tg_graph_import(tg_graph *graph, const tg_value *value);

/* A node that is in no region yet and has no results. `args` is copied, but the items of its
 * lists are not: they must be in the graph's arena. With a schema, `args` are its first arguments,
 * and the others get their defaults; fails with TG_INVALID if one has none. */
tg_node *tg_node_new(tg_graph *graph, const tg_op *op, const tg_arg *args, size_t count,
                     tg_site site);

/* For arguments that come as in Python, by position and then by name. `args` has a zeroed item for
 * each parameter, and one counts as given once it has its name. The first says where argument
 * number `index` of the call goes (`name` may be NULL), or fails with TG_INVALID. The second fills
 * in the defaults. */
size_t tg_arg_place(tg_context *ctx, const tg_op *op, const tg_arg *args, size_t index,
                    const char *name);
tg_node *tg_node_from_named(tg_graph *graph, const tg_op *op, tg_arg *args, tg_site site);

tg_value *tg_node_add_result(tg_graph *graph, tg_node *node, tg_type type);

/* A guard that is appended to the current region becomes one of the graph's facts. */
void tg_region_append(tg_graph *graph, tg_region *region, tg_node *node);

/* Appends a node with one result to the current region, and returns that. */
tg_value *tg_graph_emit(tg_graph *graph, const tg_op *op, const tg_arg *args, size_t count,
                        tg_type type, tg_site site);

void tg_graph_add_output(tg_graph *graph, tg_output output);

/* Does nothing if the graph has a finding of this kind and subject at this location. */
void tg_graph_add_finding(tg_graph *graph, tg_finding finding);

tg_arg tg_arg_none(void);
tg_arg tg_arg_value(tg_value *value); /* none, for NULL */
tg_arg tg_arg_number(tg_sym number);
tg_arg tg_arg_string(tg_context *ctx, const char *string);
tg_arg tg_arg_dtype(tg_dtype dtype);
tg_arg tg_arg_list(tg_graph *graph, size_t count); /* of nones, to be filled in */
tg_arg tg_arg_numbers(tg_graph *graph, const tg_sym *numbers, size_t count);
tg_arg tg_arg_ints(tg_graph *graph, const int64_t *ints, size_t count);

/* The default of `param`. Fails with TG_INVALID if it has none. */
tg_arg tg_arg_default(tg_graph *graph, const tg_op *op, const tg_param *param);

/* A copy of `arg` in `graph`, with each value replaced by `map(state, value)`. No regions. */
tg_arg tg_arg_map(tg_graph *graph, tg_arg arg, tg_value *(*map)(void *state, tg_value *value),
                  void *state);

/* Guards. They are nodes, so that they have a place in the program's order. The second kind says
 * that an input is laid out as in the example. It is no use of the input, and has no meaning in
 * ONNX. */
#define TG_GUARD_SCHEMA "truegraph::guard(SymBool condition) -> ()"
#define TG_GUARD_STRIDES_SCHEMA "truegraph::guard_strides(Tensor self, SymInt[] strides) -> ()"

/* Appends a guard to the current region, unless the earlier ones imply it. Returns whether it did.
 */
bool tg_graph_guard(tg_graph *graph, tg_sym condition, tg_site site);
void tg_graph_guard_strides(tg_graph *graph, tg_value *input, const tg_sym *strides, tg_site site);

/* The value of `sym` in the example, with a guard that it stays so. Fails without a hint. */
tg_number tg_graph_pin(tg_graph *graph, tg_sym sym, tg_site site);

/* The condition of a truegraph::guard; NULL for any other node. */
tg_sym tg_node_condition(const tg_node *node);
bool tg_node_is_guard(const tg_node *node);

/* What either kind of guard requires, in words for the user. */
const char *tg_guard_text(tg_arena *arena, const tg_node *guard);

/* Reading. */

static inline bool tg_value_is_weight(const tg_value *value)
{
    return value->origin != TG_ORIGIN_RESULT && value->origin != TG_ORIGIN_INPUT;
}

/* The argument or attribute called `name`, or NULL. */
const tg_arg *tg_node_arg(const tg_node *node, const char *name);

/* Of a foreign operator's node. An input that is left out, or is past the last, is NULL. */
size_t tg_node_input_count(const tg_node *node);
tg_value *tg_node_input(const tg_node *node, size_t index);

/* These two give NULL for an argument of another kind, and for NULL. */

static inline tg_value *tg_arg_as_value(const tg_arg *arg)
{
    return arg && arg->kind == TG_ARG_VALUE ? arg->value : NULL;
}

static inline tg_sym tg_arg_as_number(const tg_arg *arg)
{
    return arg && arg->kind == TG_ARG_NUMBER ? arg->number : NULL;
}

/* Whether the node's argument `name` is a number other than the constant 0 or False. */
bool tg_node_flag(const tg_node *node, const char *name);

/* For arguments that mean the same in every graph: none, a complex number, a string or an element
 * type. Any other kind equals nothing, and leaves the hash as it is. */
bool tg_arg_same_plain(const tg_arg *a, const tg_arg *b);
uint64_t tg_arg_hash_plain(uint64_t hash, const tg_arg *arg);

/* Whether the node writes to argument number `index`: as its schema says, or to `running_mean` and
 * `running_var` where TG_OP_UPDATES_STATS is set and `training` or `use_input_stats` is true. */
bool tg_node_writes(const tg_node *node, size_t index);
bool tg_node_is_mutating(const tg_node *node);

/* Whether the node reads only the type of argument number `index`. */
bool tg_node_reads_type_only(const tg_node *node, size_t index);

/* Either callback may be NULL. */
typedef struct tg_visitor {
    void (*value)(void *state, tg_value *value);
    void (*number)(void *state, tg_sym number); /* not called for constants */
    void *state;
} tg_visitor;

/* Visits all that is used, in order: through lists, and by the nodes and outputs of regions. */
void tg_arg_visit(const tg_arg *arg, const tg_visitor *visitor);
void tg_node_visit(const tg_node *node, const tg_visitor *visitor);

/* The same, without the arguments of which the node reads only the type. */
void tg_node_visit_contents(const tg_node *node, const tg_visitor *visitor);

typedef TG_VEC(tg_node *) tg_node_list;

/* Moves the region's nodes to a list in `arena`, for a pass that puts back those that it keeps. */
tg_node_list tg_region_take_nodes(tg_region *region, tg_arena *arena);

/* The nodes of a region in order, each followed by those of its own regions. */
tg_node_list tg_region_flatten(const tg_region *region, tg_arena *arena);

typedef struct tg_binding {
    tg_value *value;
    int axis; /* -1 if the symbol is the value's number */
} tg_binding;

/* Maps each symbol, those of branches and loops too, to its `tg_binding *`. */
tg_map tg_graph_bindings(const tg_graph *graph, tg_arena *arena);

/* Whether `number`, which may be NULL, is a symbol that `value` binds. */
bool tg_value_binds(const tg_map *bindings, const tg_value *value, tg_sym number);

/* The number of elements in the example; -1 if that is unknown or beyond 64 bits. */
int64_t tg_type_numel_hint(const tg_type *type);

/* The sizes of a tensor, of which unknown ones are NULL, or the expression of a number. */
size_t tg_type_numbers(const tg_type *type, const tg_sym **out);

/* Whether it has two or more axes of numbers of at most 8 bits, as a quantized weight has. */
bool tg_type_is_narrow_matrix(const tg_type *type);

bool tg_type_is_static(const tg_type *type);
bool tg_type_same_sizes(const tg_type *a, const tg_type *b);

/* `f32[batch, 4, 4]`, `int`. An unknown size is `?`, and an unknown rank is `f32[*]`. */
void tg_type_print(tg_buffer *out, const tg_type *type);
const char *tg_type_text(tg_arena *arena, const tg_type *type);

/* The first few of some types, and how many there are. */
enum { TG_LISTED_TYPES = 3 };
typedef struct tg_type_list {
    const tg_type *first[TG_LISTED_TYPES];
    size_t count;
} tg_type_list;

void tg_type_list_add(tg_type_list *list, const tg_type *type);

/* "f32[1, 8], i64[1]", or "f32[1, 8] and 24 more". */
const char *tg_type_list_text(tg_arena *arena, const tg_type_list *list);

/* "model.py:12", with or without the file's folders; "" if unknown. */
const char *tg_location_text(tg_arena *arena, tg_location location, bool with_folders);

/* "model.py:12, in encoder.layers.0", safe for a terminal; "an unknown line" if unknown. */
const char *tg_site_text(tg_arena *arena, tg_site site);

/* Fails with the message, followed by the operator, the user's line and the module. */
_Noreturn void tg_fail_at(tg_context *ctx, const tg_node *node, tg_status status,
                          const char *format, ...) TG_PRINTF(4, 5);

#endif
