/* Folds runs of identical layers, for pictures. */
#ifndef TG_VIEW_FOLD_H
#define TG_VIEW_FOLD_H

#include "view/diagram.h"

/* Replaces each run of repeats by a group that holds the first, and has `repeats` set. A repeat is
 * one box or a few in a row. It has the operators, settings, types, findings and wiring of the
 * others, and is fed by the one before it. Only its index into a sequence may differ. Its
 * parameters are as frozen and as tied as theirs, and what was measured of it is of a like size.
 * Needs tg_total_up.
 *
 * Returns all boxes as they were listed before. Each that is now hidden has its counterpart in the
 * first repeat as its `original`, and keeps only the wires from outside the run that the original
 * lacks. No wire starts at a hidden box. In that list, each repeat comes `stride` boxes after the
 * one before it. */
tg_boxes tg_fold_repeats(tg_diagram *diagram);

/* `box`, or the one that is shown for it. */
tg_box *tg_shown_box(tg_box *box);

#endif
