/* Which boxes a graph's findings are about. */
#ifndef TG_VIEW_FINDINGS_H
#define TG_VIEW_FINDINGS_H

#include "view/diagram.h"

/* A finding about this input or weight, or about this operator or its line; or NULL. */
const tg_finding *tg_box_finding(const tg_diagram *diagram, const tg_box *box);

/* Whether the finding says where the run went wrong: `non-finite` or `raised`. */
bool tg_is_alarm(const tg_finding *finding);

/* For tg_diagram_new: before it makes the boxes, and after. The first returns whether a finding is
 * about dead code. */
bool tg_file_findings(tg_diagram *diagram);
void tg_place_alarms(tg_diagram *diagram);

#endif
