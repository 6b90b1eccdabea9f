/* The reader of TensorBoard's event files. */
#ifndef TG_TENSORBOARD_READ_H
#define TG_TENSORBOARD_READ_H

#include "reading/loader.h"

bool tg_looks_like_events(tg_bytes bytes);

/* These fill the loader's graph: from its input, or from the files of a run. */
void tg_read_events(tg_loader *loader);
void tg_read_run(tg_loader *loader, const char *directory);

#endif
