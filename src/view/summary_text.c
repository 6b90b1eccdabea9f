/* The summary as a table for a terminal. */
#include <inttypes.h>
#include <string.h>

#include "view/summary.h"

enum { MODULE, CLASS, OUTPUT, PARAMETERS, MULTIPLY_ADDS, TIME, COLUMN_COUNT };
enum { SHORT_TABLE = 60, BARE_TABLE = 4, WIDEST_PADDING = 60 };

typedef struct line {
    const char *cells[COLUMN_COUNT];
} line;

typedef struct table {
    tg_arena *arena;
    int column_count;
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

static void add_line(table *t, line l)
{
    for (int column = 0; column < t->column_count; column++) {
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
    if (row->is_partial)
        multiply_adds = row->multiply_adds ? tg_format(t->arena, ">= %s", multiply_adds) : "?";
    int64_t microseconds = row->nanoseconds / 1000;
    const char *time = tg_format(t->arena, "%" PRId64 ".%03" PRId64 " ms", microseconds / 1000,
                                 microseconds % 1000);
    add_line(t, (line){{name, class_name ? class_name : "", row->output,
                        count_text(t->arena, row->parameters), multiply_adds, time}});
}

static void put_repeated(tg_buffer *out, char c, size_t count)
{
    if (count > 0)
        memset(tg_buffer_extend(out, count), c, count);
}

static void put_line(tg_buffer *out, const table *t, const line *l)
{
    for (int column = 0; column < t->column_count; column++) {
        size_t width = character_count(l->cells[column]);
        size_t padding = width < t->widths[column] ? t->widths[column] - width : 0;
        put_repeated(out, ' ', (column > 0 ? 2 : 0) + (column >= PARAMETERS ? padding : 0));
        tg_buffer_puts(out, l->cells[column]);
        put_repeated(out, ' ', column < PARAMETERS ? padding : 0);
    }
    tg_buffer_putc(out, '\n');
}

static void put_rule(tg_buffer *out, const table *t)
{
    for (int column = 0; column < t->column_count; column++)
        put_repeated(out, '-', t->widths[column] + (column > 0 ? 2 : 0));
    tg_buffer_putc(out, '\n');
}

static size_t rows_down_to(const tg_summary *summary, int depth)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->rows.count; i++)
        count += summary->rows.items[i].scope->depth <= depth;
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

void tg_print_summary_table(tg_buffer *out, const tg_graph *graph, int depth)
{
    if (depth < 0)
        tg_fail(graph->ctx, TG_INVALID, "the depth is %d, but it must be at least 1", depth);
    table t = {tg_scratch(graph->ctx), graph->is_profiled ? COLUMN_COUNT : TIME};
    tg_summary summary = tg_summarize(graph, t.arena);
    if (depth == 0)
        depth = short_depth(&summary);

    add_line(&t, (line){{"Module", "Class", "Output", "Parameters", "Multiply-adds", "Time"}});
    for (size_t i = 0; i < summary.rows.count; i++) {
        const tg_summary_row *row = &summary.rows.items[i];
        if (row->scope->depth <= depth)
            add_row(&t,
                    tg_format(t.arena, "%*s%s", 2 * row->scope->depth - 2, "", row->scope->name),
                    row->scope->class_name, row);
    }
    add_row(&t, "Total", graph->name, &summary.total);

    for (size_t i = 0; i < t.lines.count; i++) {
        if (i == 1 || i == t.lines.count - 1)
            put_rule(out, &t);
        put_line(out, &t, &t.lines.items[i]);
    }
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
