/* The summary as a table for a terminal. */
#include <inttypes.h>
#include <string.h>

#include "view/caption.h"
#include "view/summary.h"

enum { MODULE, CLASS, OUTPUT, MEMORY, PARAMETERS, TRAINABLE, MULTIPLY_ADDS, TIME, COLUMN_COUNT };
enum { SHORT_TABLE = 60, BARE_TABLE = 4, WIDEST_PADDING = 60, MANY_CALLS = 4 };

typedef struct line {
    const char *cells[COLUMN_COUNT];
} line;

typedef struct table {
    tg_arena *arena;
    bool is_hidden[COLUMN_COUNT];
    size_t widths[COLUMN_COUNT];
    TG_VEC(line) lines;
} table;

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0) != 0x80;
    return count;
}

/* "11,689,512"; "-" for 0. */
static const char *count_text(tg_arena *arena, int64_t count)
{
    if (count == 0)
        return "-";
    const char *digits = tg_format(arena, "%" PRId64, count);
    tg_buffer text = {.arena = arena};
    for (size_t left = strlen(digits); left > 0; left--) {
        tg_buffer_putc(&text, *digits++);
        if (left > 1 && left % 3 == 1)
            tg_buffer_putc(&text, ',');
    }
    return tg_buffer_text(&text);
}

static const char *time_text(tg_arena *arena, int64_t nanoseconds)
{
    int64_t microseconds = nanoseconds / 1000;
    return tg_format(arena, "%" PRId64 ".%03" PRId64 " ms", microseconds / 1000,
                     microseconds % 1000);
}

static void add_line(table *t, line l)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        l.cells[column] = tg_printable(t->arena, l.cells[column]);
        size_t width = character_count(l.cells[column]);
        if (width > t->widths[column] && width <= WIDEST_PADDING)
            t->widths[column] = width;
    }
    TG_PUSH(t->arena, &t->lines, l);
}

static void add_row(table *t, const char *name, const char *class_name, const tg_summary_row *row)
{
    const char *multiply_adds = count_text(t->arena, row->multiply_adds);
    if (row->lacks_multiply_adds)
        multiply_adds = row->multiply_adds ? tg_format(t->arena, ">= %s", multiply_adds) : "?";
    const char *memory = row->bytes > 0 ? tg_bytes_text(t->arena, row->bytes) : "-";
    if (row->bytes > 0 && row->lacks_bytes)
        memory = tg_format(t->arena, ">= %s", memory);
    const char *time = time_text(t->arena, row->nanoseconds);
    add_line(t, (line){{name, class_name ? class_name : "", row->output, memory,
                        count_text(t->arena, row->parameters),
                        count_text(t->arena, row->parameters - row->frozen), multiply_adds, time}});
}

static void put_repeated(tg_buffer *out, char c, size_t count)
{
    if (count > 0)
        memset(tg_buffer_extend(out, count), c, count);
}

static void put_line(tg_buffer *out, const table *t, const line *l)
{
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (t->is_hidden[column])
            continue;
        size_t width = character_count(l->cells[column]);
        size_t padding = width < t->widths[column] ? t->widths[column] - width : 0;
        put_repeated(out, ' ', (column > 0 ? 2 : 0) + (column >= MEMORY ? padding : 0));
        tg_buffer_puts(out, l->cells[column]);
        put_repeated(out, ' ', column < MEMORY ? padding : 0);
    }
    tg_buffer_putc(out, '\n');
}

static void put_rule(tg_buffer *out, const table *t)
{
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (!t->is_hidden[column])
            put_repeated(out, '-', t->widths[column] + (column > 0 ? 2 : 0));
    tg_buffer_putc(out, '\n');
}

/* Loops that the capture unrolled. */

/* A row, with the later calls that are merged into it. */
typedef struct merged {
    tg_summary_row row;
    size_t calls;
    bool has_other_outputs;
    TG_VEC(struct merged *) children;
} merged;

typedef struct merger {
    tg_arena *arena;
    const tg_summary *summary;
    tg_map known; /* by merged parent, and a hash of the name and of which call of it this is */
    size_t next;  /* row */
} merger;

static size_t *count_for(tg_arena *arena, tg_map *counts, const char *name)
{
    return &tg_map_insert(arena, counts, counts, (uintptr_t)tg_hash_text(0, name))->number;
}

/* Takes the rows of this depth and deeper. A module that one caller calls many times gets one. */
static void merge_rows(merger *m, merged *parent, int depth)
{
    const tg_summary_row *rows = m->summary->rows.items;
    size_t end = m->next;
    tg_map calls = {0}, seen = {0};
    for (; end < m->summary->rows.count && rows[end].depth >= depth; end++)
        if (rows[end].depth == depth)
            ++*count_for(m->arena, &calls, rows[end].name);
    while (m->next < end) {
        const tg_summary_row *row = &rows[m->next++];
        bool is_many = row->scope && *count_for(m->arena, &calls, row->name) >= MANY_CALLS;
        size_t which = is_many ? 0 : ++*count_for(m->arena, &seen, row->name);
        uint64_t key = tg_hash_mix(tg_hash_text(0, row->name), which);
        tg_map_entry *entry = tg_map_insert(m->arena, &m->known, parent, (uintptr_t)key);
        merged *into = entry->pointer;
        if (into) {
            tg_summary_row_add(&into->row, row);
            into->has_other_outputs |= !tg_equal(into->row.output, row->output);
        } else {
            into = entry->pointer = TG_COPY(m->arena, merged, &(merged){*row}, 1);
            TG_PUSH(m->arena, &parent->children, into);
        }
        into->calls++;
        merge_rows(m, into, row->depth + 1);
    }
}

static void list_merged(tg_arena *arena, const merged *parent, tg_summary *summary)
{
    for (size_t i = 0; i < parent->children.count; i++) {
        const merged *one = parent->children.items[i];
        tg_summary_row row = one->row;
        if (one->calls > parent->calls)
            row.name = tg_format(arena, "%s x %zu", row.name, one->calls);
        if (one->has_other_outputs)
            row.output = tg_format(arena, "%s at first", row.output);
        TG_PUSH(arena, &summary->rows, row);
        list_merged(arena, one, summary);
    }
}

static void merge_repeated_calls(tg_arena *arena, tg_summary *summary)
{
    merged top = {.calls = 1};
    merge_rows(&(merger){arena, summary}, &top, 1);
    summary->rows.count = 0;
    list_merged(arena, &top, summary);
}

/* The table. */

static size_t rows_down_to(const tg_summary *summary, int depth)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->rows.count; i++)
        count += summary->rows.items[i].depth <= depth;
    return count;
}

/* A table of a wrapper or two says nothing, so that one goes deeper however long it gets. */
static int short_depth(const tg_summary *summary)
{
    int depth = 1;
    size_t count = rows_down_to(summary, depth);
    while (count < summary->rows.count) {
        size_t deeper = rows_down_to(summary, depth + 1);
        if (deeper > SHORT_TABLE && count > BARE_TABLE)
            break;
        depth++;
        count = deeper;
    }
    return depth;
}

/* Only a capture knows which parameters are trained. */
static void put_weights(tg_buffer *out, const tg_graph *graph, const tg_summary *summary)
{
    if (summary->weight_bytes == 0)
        return;
    tg_arena *arena = tg_scratch(graph->ctx);
    tg_buffer_printf(out, "The weights take %s.", tg_bytes_text(arena, summary->weight_bytes));
    bool is_captured = graph->body.nodes.count > 0 && graph->body.nodes.items[0]->op->schema;
    if (is_captured && summary->total.parameters > 0 && summary->total.frozen == 0)
        tg_buffer_puts(out, " All parameters are trainable.");
    tg_buffer_putc(out, '\n');
}

static void put_after(tg_buffer *out, const table *t, const tg_summary_row *row)
{
    tg_buffer_printf(out, "Not in the total: `%s`, with %s operator%s and %s of results",
                     tg_printable(t->arena, row->name), count_text(t->arena, row->operators),
                     row->operators == 1 ? "" : "s", tg_bytes_text(t->arena, row->bytes));
    if (!t->is_hidden[TIME])
        tg_buffer_printf(out, ", in %s", time_text(t->arena, row->nanoseconds));
    tg_buffer_puts(out, ".\n");
}

void tg_print_summary_table(tg_buffer *out, const tg_graph *graph, int depth)
{
    if (depth < 0)
        tg_fail(graph->ctx, TG_INVALID, "the depth is %d, but it must be at least 1", depth);
    table t = {tg_scratch(graph->ctx), .is_hidden[TIME] = !graph->is_profiled};
    tg_summary summary = tg_summarize(graph, t.arena);
    t.is_hidden[TRAINABLE] = summary.total.frozen == 0;
    merge_repeated_calls(t.arena, &summary);
    if (depth == 0)
        depth = short_depth(&summary);

    add_line(&t, (line){{"Module", "Class", "Output", "Memory", "Parameters", "Trainable",
                         "Multiply-adds", "Time"}});
    for (size_t i = 0; i < summary.rows.count; i++) {
        const tg_summary_row *row = &summary.rows.items[i];
        if (row->depth <= depth)
            add_row(&t, tg_format(t.arena, "%*s%s", 2 * row->depth - 2, "", row->name),
                    row->class_name, row);
    }
    add_row(&t, "Total", graph->name, &summary.total);

    for (size_t i = 0; i < t.lines.count; i++) {
        if (i == 1 || i == t.lines.count - 1)
            put_rule(out, &t);
        put_line(out, &t, &t.lines.items[i]);
    }
    put_weights(out, graph, &summary);
    for (size_t i = 0; i < summary.after.count; i++)
        put_after(out, &t, &summary.after.items[i]);
    if (summary.has_control)
        tg_buffer_puts(out, "A loop counts as one pass, and a branch as both of its sides.\n");
    if (summary.takes_ones)
        tg_buffer_puts(out, "Multiply-adds are for a size of 1 on each dynamic axis.\n");
}

void tg_print_findings(tg_buffer *out, const tg_graph *graph)
{
    tg_arena *arena = tg_scratch(graph->ctx);
    for (size_t i = 0; i < graph->findings.count; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        tg_buffer_printable(out, tg_format(arena, "%s: %s", finding->kind, finding->message));
        if (finding->site.location.file)
            tg_buffer_printf(out, " (%s)", tg_site_text(arena, finding->site));
        tg_buffer_putc(out, '\n');
    }
}

void tg_print_summary(tg_buffer *out, const tg_graph *graph, int depth)
{
    tg_print_summary_table(out, graph, depth);
    if (graph->findings.count > 0)
        tg_buffer_puts(out, "\nFindings\n");
    tg_print_findings(out, graph);
}
