/* JSON's strings. */
#ifndef TG_BASE_JSON_H
#define TG_BASE_JSON_H

#include "base/text.h"

/* Appends `text` in quotes. All but printable ASCII is escaped, and bad UTF-8 is replaced. */
void tg_json_string(tg_buffer *out, const char *text);

#endif
