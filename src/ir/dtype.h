/* Element types, and PyTorch's rule for combining two of them. */
#ifndef TG_IR_DTYPE_H
#define TG_IR_DTYPE_H

#include "base/context.h"

enum { TG_DTYPE_COUNT = TG_STRING + 1 };

/* In the order of promotion. */
typedef enum tg_category {
    TG_CATEGORY_OTHER,
    TG_CATEGORY_BOOL,
    TG_CATEGORY_INTEGER,
    TG_CATEGORY_FLOAT,
    TG_CATEGORY_COMPLEX
} tg_category;

typedef struct tg_dtype_info {
    const char *name;       /* "f32" */
    const char *torch_name; /* "float32"; NULL if PyTorch has no such type */
    int onnx;               /* TensorProto.DataType; 0 if ONNX has no such type */
    int bits;
    tg_category category;
    bool is_signed;
} tg_dtype_info;

const tg_dtype_info *tg_dtype_about(tg_dtype dtype);

/* These give TG_DTYPE_UNKNOWN when there is no such type. */
tg_dtype tg_dtype_named(const char *name);
tg_dtype tg_dtype_from_onnx(int64_t code);

bool tg_dtype_is_integer(tg_dtype dtype); /* bool is not */
bool tg_dtype_is_float(tg_dtype dtype);
bool tg_dtype_is_complex(tg_dtype dtype);

/* The type of a complex number's parts; any other type itself. */
tg_dtype tg_dtype_real(tg_dtype dtype);

/* The complex type whose parts hold this type. */
tg_dtype tg_dtype_complex(tg_dtype dtype);

/* torch.promote_types. TG_DTYPE_UNKNOWN promotes to the other type. */
tg_dtype tg_dtype_promote(tg_dtype a, tg_dtype b);

#endif
