/* The field numbers of onnx.proto, and the metadata keys that truegraph adds. */
#ifndef TG_ONNX_PROTO_H
#define TG_ONNX_PROTO_H

enum {
    ONNX_MODEL_IR_VERSION = 1,
    ONNX_MODEL_PRODUCER_NAME = 2,
    ONNX_MODEL_PRODUCER_VERSION = 3,
    ONNX_MODEL_DOMAIN = 4,
    ONNX_MODEL_VERSION = 5,
    ONNX_MODEL_DOC_STRING = 6,
    ONNX_MODEL_GRAPH = 7,
    ONNX_MODEL_OPSET_IMPORT = 8,
    ONNX_MODEL_METADATA = 14,
    ONNX_MODEL_TRAINING_INFO = 20,
    ONNX_MODEL_FUNCTIONS = 25,
    ONNX_MODEL_CONFIGURATION = 26
};

enum { ONNX_OPSET_DOMAIN = 1, ONNX_OPSET_VERSION = 2 };
enum { ONNX_ENTRY_KEY = 1, ONNX_ENTRY_VALUE = 2 };

enum {
    ONNX_GRAPH_NODE = 1,
    ONNX_GRAPH_NAME = 2,
    ONNX_GRAPH_INITIALIZER = 5,
    ONNX_GRAPH_INPUT = 11,
    ONNX_GRAPH_OUTPUT = 12,
    ONNX_GRAPH_VALUE_INFO = 13,
    ONNX_GRAPH_QUANTIZATION = 14,
    ONNX_GRAPH_SPARSE_INITIALIZER = 15
};

enum {
    ONNX_FUNCTION_NAME = 1,
    ONNX_FUNCTION_INPUT = 4,
    ONNX_FUNCTION_OUTPUT = 5,
    ONNX_FUNCTION_NODE = 7,
    ONNX_FUNCTION_OPSET_IMPORT = 9,
    ONNX_FUNCTION_DOMAIN = 10,
    ONNX_FUNCTION_DEFAULT = 11,
    ONNX_FUNCTION_VALUE_INFO = 12,
    ONNX_FUNCTION_OVERLOAD = 13
};

enum {
    ONNX_NODE_INPUT = 1,
    ONNX_NODE_OUTPUT = 2,
    ONNX_NODE_NAME = 3,
    ONNX_NODE_OP_TYPE = 4,
    ONNX_NODE_ATTRIBUTE = 5,
    ONNX_NODE_DOMAIN = 7,
    ONNX_NODE_OVERLOAD = 8,
    ONNX_NODE_METADATA = 9
};

enum {
    ONNX_ATTRIBUTE_NAME = 1,
    ONNX_ATTRIBUTE_FLOAT = 2,
    ONNX_ATTRIBUTE_INT = 3,
    ONNX_ATTRIBUTE_STRING = 4,
    ONNX_ATTRIBUTE_TENSOR = 5,
    ONNX_ATTRIBUTE_GRAPH = 6,
    ONNX_ATTRIBUTE_FLOATS = 7,
    ONNX_ATTRIBUTE_INTS = 8,
    ONNX_ATTRIBUTE_STRINGS = 9,
    ONNX_ATTRIBUTE_TENSORS = 10,
    ONNX_ATTRIBUTE_GRAPHS = 11,
    ONNX_ATTRIBUTE_TYPE_PROTO = 14,
    ONNX_ATTRIBUTE_TYPE_PROTOS = 15,
    ONNX_ATTRIBUTE_KIND = 20,
    ONNX_ATTRIBUTE_REFERENCE = 21,
    ONNX_ATTRIBUTE_SPARSE_TENSOR = 22,
    ONNX_ATTRIBUTE_SPARSE_TENSORS = 23
};

/* The values of ONNX_ATTRIBUTE_KIND. */
enum {
    ONNX_KIND_FLOAT = 1,
    ONNX_KIND_INT,
    ONNX_KIND_STRING,
    ONNX_KIND_TENSOR,
    ONNX_KIND_GRAPH,
    ONNX_KIND_FLOATS,
    ONNX_KIND_INTS,
    ONNX_KIND_STRINGS,
    ONNX_KIND_TENSORS,
    ONNX_KIND_GRAPHS,
    ONNX_KIND_SPARSE_TENSOR,
    ONNX_KIND_SPARSE_TENSORS,
    ONNX_KIND_TYPE_PROTO,
    ONNX_KIND_TYPE_PROTOS
};

enum {
    ONNX_TENSOR_DIMS = 1,
    ONNX_TENSOR_DATA_TYPE = 2,
    ONNX_TENSOR_SEGMENT = 3,
    ONNX_TENSOR_FLOAT_DATA = 4,
    ONNX_TENSOR_INT32_DATA = 5,
    ONNX_TENSOR_INT64_DATA = 7,
    ONNX_TENSOR_NAME = 8,
    ONNX_TENSOR_RAW_DATA = 9,
    ONNX_TENSOR_DOUBLE_DATA = 10,
    ONNX_TENSOR_UINT64_DATA = 11,
    ONNX_TENSOR_EXTERNAL_DATA = 13,
    ONNX_TENSOR_DATA_LOCATION = 14,
    ONNX_TENSOR_METADATA = 16
};

enum { ONNX_LOCATION_EXTERNAL = 1 };
enum { ONNX_SPARSE_VALUES = 1, ONNX_SPARSE_INDICES = 2, ONNX_SPARSE_DIMS = 3 };
enum { ONNX_VALUE_INFO_NAME = 1, ONNX_VALUE_INFO_TYPE = 2 };

enum {
    ONNX_TYPE_TENSOR = 1,
    ONNX_TYPE_SEQUENCE = 4,
    ONNX_TYPE_MAP = 5,
    ONNX_TYPE_OPAQUE = 7,
    ONNX_TYPE_SPARSE_TENSOR = 8,
    ONNX_TYPE_OPTIONAL = 9
};

/* Within one of those. A map's key is its element. */
enum { ONNX_TYPE_ELEMENT = 1, ONNX_TYPE_SHAPE = 2, ONNX_TYPE_MAP_VALUE = 2 };
enum { ONNX_SHAPE_DIM = 1 };
enum { ONNX_DIM_VALUE = 1, ONNX_DIM_PARAM = 2 };

/* Of a node: its scopes' names and classes, joined by slashes, and "model.py:12". */
#define TG_ONNX_SCOPE_KEY "truegraph.scope"
#define TG_ONNX_CLASS_KEY "truegraph.class"
#define TG_ONNX_SOURCE_KEY "truegraph.source"

/* Of the model: a line "condition (model.py:12)" for each guard. */
#define TG_ONNX_GUARDS_KEY "truegraph.guards"

/* "1" if each cache's input and output may be one buffer, of any sufficient length. */
#define TG_ONNX_SHARED_CACHE_KEY "truegraph.shared_cache"

/* How the name of a guard's node begins. */
/* ONNX's other name for its own domain, which marks the nodes that the user has spelled out. */
#define TG_ONNX_VERBATIM_SPACE "ai.onnx"

#define TG_ONNX_GUARD_PREFIX "truegraph_guard: "

/* Of a weight that is not stored as the model has it: how it is. */
#define TG_ONNX_STORED_KEY "truegraph.stored"

/* The properties of a graph that hold the fields of a model. The others are its metadata. */
#define TG_ONNX_PROPERTY_PREFIX "onnx."
#define TG_ONNX_PRODUCER_PROPERTY "onnx.producer"
#define TG_ONNX_VERSION_PROPERTY "onnx.ir_version"
#define TG_ONNX_OPSET_PROPERTY "onnx.opset" /* then a dot and the domain, but for the default */

#endif
