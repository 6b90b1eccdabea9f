/* The reader of ONNX files. */
#ifndef TG_ONNX_READ_H
#define TG_ONNX_READ_H

#include "reading/loader.h"

/* Fills the loader's graph from its input. */
void tg_read_onnx(tg_loader *loader);

#endif
