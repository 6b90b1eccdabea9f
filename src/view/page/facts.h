/* What the page's panel says about a box. */
#ifndef TG_VIEW_PAGE_FACTS_H
#define TG_VIEW_PAGE_FACTS_H

#include "view/diagram.h"

/* Appends a JSON array of rows: [heading, name, value, note]. Needs tg_total_up. */
void tg_print_facts(tg_buffer *out, const tg_box *box);

#endif
