/* Recording into the regions of branches and loops (ir/control.h).
 *
 * A block is a region that is being recorded, with its own facts. Many are trials, which no node
 * ever gets. */
#ifndef TG_RECORD_BLOCKS_H
#define TG_RECORD_BLOCKS_H

#include "record/record.h"

struct tg_block {
    size_t number;
    tg_statement statement;
    tg_block *parent;
    tg_region *region;
    tg_sym premise;        /* what holds wherever it runs */
    tg_facts *facts;       /* its own while it is closed; while it is open, those around it */
    size_t first_sym;      /* the id of the first expression that was made in it */
    TG_VEC(tg_hint) hints; /* while it is open, the example's; see tg_block_open */
    TG_VEC(tg_memory *) laid_out; /* whose layouts rest on guards in it */
    enum { TG_BLOCK_OPEN, TG_BLOCK_CLOSED, TG_BLOCK_INLINED } state;
};

#define TG_DEPENDS_ON_LAYOUT "the program depends on how a tensor from it is laid out in memory"

/* What is recorded from now on goes into a new block. With `needs_hints`, symbols have other hints
 * in it, under which `premise` and the guards so far hold; it returns NULL if it finds none. */
tg_block *tg_block_open(tg_recorder *recorder, tg_statement statement, tg_sym premise,
                        bool needs_hints);
void tg_block_close(tg_recorder *recorder);

/* Guards the premise of a closed block, and appends its nodes as if there had been no branch. */
void tg_block_inline(tg_recorder *recorder, tg_block *block, tg_site site);

/* Whether it may be used here: it is not from a closed block. */
bool tg_memory_is_visible(const tg_memory *memory);
bool tg_number_is_visible(tg_recorder *recorder, tg_sym number);

/* Whether it is visible, and has a value on every path: it cannot divide by zero, for one. */
bool tg_number_is_portable(tg_recorder *recorder, tg_sym number);

/* One side's part in a merge. A missing one is never read; an empty one has no rows. */
typedef struct tg_part {
    enum { TG_PART_GIVEN, TG_PART_MISSING, TG_PART_EMPTY } kind;
    tg_arg arg; /* a value or a number. If it is not given: one like it. */
} tg_part;

/* The part as an argument. For one that is not given, `region` gets zeros. */
tg_arg tg_part_arg(tg_recorder *recorder, tg_region *region, tg_part part, tg_site site);

/* Notes the memory of a node's result or a body's input, whose real tensor comes later. */
tg_memory *tg_record_merged(tg_recorder *recorder, tg_value *value, tg_statement statement);

/* hints.c: values for the symbols of `premise`, as tg_block_open describes them. Returns how many.
 */
size_t tg_find_hints(tg_recorder *recorder, tg_sym premise, tg_hint **out);

/* branch.c */

typedef struct tg_branch {
    tg_node *node;
    tg_block *sides[2]; /* then, otherwise */
    tg_block *taken;
    tg_map numbers; /* a pair of expressions, to the symbol that stands for either */
} tg_branch;

/* Appends an `if` on the premise of `then`, with no results yet. Both blocks are closed. */
tg_branch *tg_branch_new(tg_recorder *recorder, tg_block *then, tg_block *otherwise, tg_site site);

/* What stands for `parts[0]` after one side and for `parts[1]` after the other. They are numbers of
 * one kind, or tensors of one rank and element type. */
tg_arg tg_branch_join(tg_recorder *recorder, tg_branch *branch, const tg_part parts[2]);

/* Takes back the last node, which is a branch. */
void tg_branch_cancel(tg_recorder *recorder);

/* loop.c. A loop's body is recorded again and again, each time for more general carried values,
 * until one pass leads from values of that form to others of that form. */

typedef struct tg_loop tg_loop;

typedef enum tg_pass_outcome {
    TG_PASS_IS_GENERAL,
    TG_PASS_WIDENED,   /* record another */
    TG_PASS_PINS_INDEX /* a guard ties the body to some of the passes */
} tg_pass_outcome;

/* `count` may be NULL. */
tg_loop *tg_loop_new(tg_recorder *recorder, tg_statement statement, tg_sym count, tg_sym condition,
                     tg_site site);

/* Adds a carried value. Returns its initial one. */
tg_arg tg_loop_carry(tg_loop *loop, tg_part initial);

/* Opens a block as tg_block_open does. `out` gets the pass's number, then the carried values. */
tg_block *tg_loop_open_pass(tg_loop *loop, bool needs_hints, tg_arg *out);

/* After the block is closed. `next` has one for each carried value, those added since included. */
tg_pass_outcome tg_loop_end_pass(tg_loop *loop, tg_block *pass, tg_sym again, const tg_arg *next);

/* The node, in no region yet, after a general pass. `out` gets the number of passes, then the last
 * carried values. Their hints are those after one pass. */
tg_node *tg_loop_node(tg_loop *loop, tg_arg *out);

size_t tg_loop_carried_count(const tg_loop *loop);

/* Whether the symbol is a carried number that does not follow from the index. */
bool tg_loop_carries_number(const tg_loop *loop, tg_sym symbol);

#endif
