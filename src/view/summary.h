/* The table by module. Any graph will do, a foreign or a mutating one too. */
#ifndef TG_VIEW_SUMMARY_H
#define TG_VIEW_SUMMARY_H

#include "ir/graph.h"

/* One call of a module, a loop or a side of a branch, with all that is in it. Counts stop at
 * INT64_MAX. */
typedef struct tg_summary_row {
    const tg_scope *scope;         /* NULL for anything but a module */
    const char *name, *class_name; /* for a loop or a side: its condition, and its line */
    int depth;                     /* 1 for a row that is in no other */
    const char *output; /* the types of what the call returned: "f32[1, 8], i64[1]"; or "" */
    int64_t operators;
    int64_t parameters;       /* elements; a tied parameter counts once, where it is first used */
    int64_t frozen;           /* of those */
    int64_t bytes;            /* of the results, but for views */
    int64_t multiply_adds;    /* in the example, of the forward pass */
    int64_t nanoseconds;      /* in a profiled graph */
    bool lacks_multiply_adds; /* a size or an operator is unknown */
    bool lacks_bytes;         /* of a result whose size is unknown */
} tg_summary_row;

typedef struct tg_summary {
    tg_summary_row total;         /* counts unused parameters too */
    TG_VEC(tg_summary_row) rows;  /* at every depth, in the order of the calls, parents first */
    TG_VEC(tg_summary_row) after; /* the backward pass and each optimizer, outside the total */
    int64_t weight_bytes;         /* of all parameters and buffers */
    bool has_control;             /* a loop counts as one pass, and a branch as both sides */
    bool takes_ones; /* for multiply-adds, dynamic axes without an example were taken as 1 */
} tg_summary;

/* The strings are in `arena`, or are the graph's. They are not yet safe for a terminal. */
tg_summary tg_summarize(const tg_graph *graph, tg_arena *arena);

/* Adds the counts of `part`. */
void tg_summary_row_add(tg_summary_row *sum, const tg_summary_row *part);

/* Appends the table as lines of text that are safe for a terminal. It lists modules down to
 * `depth`; 0 chooses a depth at which the table is still short. */
void tg_print_summary_table(tg_buffer *out, const tg_graph *graph, int depth);

/* Appends a line for each finding, safe for a terminal; nothing if there are none. */
void tg_print_findings(tg_buffer *out, const tg_graph *graph);

/* Appends the table, then the findings. */
void tg_print_summary(tg_buffer *out, const tg_graph *graph, int depth);

#endif
