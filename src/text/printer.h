/* The printer of the text form. Symbols, modules, files and operators are declared just before the
 * first statement that needs them, so a statement is put together apart from the output. */
#ifndef TG_TEXT_PRINTER_H
#define TG_TEXT_PRINTER_H

#include "text/syntax.h"

typedef struct tg_printer {
    tg_context *ctx;
    tg_arena *arena;
    tg_buffer *out;  /* gets the declarations */
    tg_buffer line;  /* the top-level statement in the making */
    tg_map defaults; /* of the parameters met so far */
    tg_graph *spare; /* holds their lists */

    /* What has been given a label, and how many have asked for each name. */
    tg_map labels, claims;
    tg_map sym_labels, sym_sizes;
    const tg_graph *graph;
    size_t declared_calls; /* of its empty ones */
    size_t unnamed_values, shared_expressions;
} tg_printer;

void tg_print_string(tg_buffer *out, const char *text);

/* In quotes only if it needs them. */
void tg_print_name(tg_buffer *out, const char *name);

/* Appends each word whose bit is set, after `before`. */
void tg_print_flags(tg_buffer *out, const char *before, const tg_word *words, unsigned flags);

/* statistics.c. Appends ` keyword(count=8, ...)`. */
void tg_print_statistics(tg_buffer *out, const char *keyword, const tg_statistics *statistics);

/* These append to the statement, and declare what that needs. */
void tg_print_sym(tg_printer *self, tg_sym sym);
void tg_print_site(tg_printer *self, tg_site site);
void tg_print_op(tg_printer *self, const tg_op *op);
void tg_print_value(tg_printer *self, const tg_value *value);

/* Declares the calls without a node that began before the call with this number. */
void tg_declare_empty_calls(tg_printer *self, uint32_t before);

bool tg_has_label(const tg_printer *self, const tg_value *value);

#endif
