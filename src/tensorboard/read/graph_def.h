/* What the files of the event reader share. A GraphDef is first read as it stands, with a node of
 * the IR for each of its own; then checked; then interpreted. */
#ifndef TG_TENSORBOARD_READ_GRAPH_DEF_H
#define TG_TENSORBOARD_READ_GRAPH_DEF_H

#include "reading/loader.h"

/* A NodeDef. Strings are interned. */
typedef struct tg_node_def {
    const char *name, *op;
    TG_VEC(const char *) inputs;
    TG_VEC(tg_arg) attributes;
    TG_VEC(tg_type) shapes;

    /* From the attributes that truegraph writes; NULL where they are missing. */
    const char *module, *class_name, *location, *path, *types;

    tg_node *node; /* its scope is the one that TensorBoard sees */
} tg_node_def;

typedef struct tg_graph_def {
    tg_loader *loader;
    TG_VEC(tg_node_def) nodes; /* by the id of the IR's node */
    const char *root;          /* "Net/", if every operator's name begins so; else "" */
} tg_graph_def;

/* graph_def.c */
void tg_read_graph_def(tg_loader *loader, tg_bytes message);

/* page.c: reports what TensorBoard's page would fail on, or draw badly. */
void tg_check_page(const tg_graph_def *def);

/* roles.c */

typedef enum tg_def_role {
    TG_DEF_OPERATOR,
    TG_DEF_INPUT,
    TG_DEF_OUTPUT,
    TG_DEF_PARAMETER,
    TG_DEF_CONSTANT,
    TG_DEF_PORT,
    TG_DEF_SETTING, /* a number or the like, from torch's add_graph */
    TG_DEF_LIST
} tg_def_role;

tg_def_role tg_role_of(const tg_node_def *node);

/* Turns the nodes that are no operators into inputs, outputs, weights and arguments, and gives the
 * others their modules. */
void tg_interpret_graph_def(const tg_graph_def *def);

#endif
