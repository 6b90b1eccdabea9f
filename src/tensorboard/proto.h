/* The field numbers of TensorBoard's GraphDef and the messages in it. */
#ifndef TG_TENSORBOARD_PROTO_H
#define TG_TENSORBOARD_PROTO_H

enum { GRAPH_NODE = 1 };
enum { NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3, NODE_ATTR = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

/* Of an attribute's value, and but for the first also of its list. */
enum { ATTR_LIST = 1, ATTR_STRING, ATTR_INT, ATTR_FLOAT, ATTR_BOOL, ATTR_SHAPE = 7 };

enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };

#endif
