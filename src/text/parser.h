/* The parser of the text form. A failure is reported at wherever `at` then points. */
#ifndef TG_TEXT_PARSER_H
#define TG_TEXT_PARSER_H

#include "base/limits.h"
#include "text/syntax.h"

typedef struct tg_parser {
    tg_context *ctx;
    tg_arena *arena;
    const char *at, *end;
    tg_buffer string; /* for the one being unescaped */
    tg_graph *graph;
    tg_map values, symbols, scopes, files, ops; /* by label */
    tg_map places;                              /* where each node, value and output is written */
    TG_VEC(tg_value *) defined;
    int nesting, expression_nesting;
} tg_parser;

/* `x`, `x~2` or `"a b"`; or a number, which has no name. Both parts are the key in a map. */
typedef struct tg_label {
    const char *name;
    uintptr_t number;
} tg_label;

/* scan.c. Each of these first skips blanks and comments, but not the end of a line. */

/* The next character, or a newline at the end of the text. */
char tg_peek(tg_parser *self);
const char *tg_position(tg_parser *self);
bool tg_take(tg_parser *self, const char *punctuation);
bool tg_take_word(tg_parser *self, const char *word);
bool tg_take_one_of(tg_parser *self, const tg_word *words, unsigned *code);
void tg_expect(tg_parser *self, const char *punctuation);
void tg_skip_empty_lines(tg_parser *self);

/* For a list whose opening has been taken: `for (size_t i = 0; tg_has_item(p, "]", i); i++)`. */
bool tg_has_item(tg_parser *self, const char *closing, size_t index);

/* Strings are interned. A name is a word or a string. */
const char *tg_scan_string(tg_parser *self);
const char *tg_scan_name(tg_parser *self);
tg_label tg_scan_label(tg_parser *self);
const char *tg_peek_word(tg_parser *self); /* NULL if there is none */

/* Takes `name =`, and returns the name; or takes nothing and returns NULL. */
const char *tg_take_key(tg_parser *self);

/* These take a leading minus. */
tg_number tg_scan_number(tg_parser *self);
int64_t tg_scan_integer(tg_parser *self, int64_t low, int64_t high);

/* The byte that two hexadecimal digits stand for, or -1. */
int tg_hex_byte(const char *digits);

_Noreturn void tg_expected(tg_parser *self, const char *what);
void tg_check_limit(const tg_parser *self, size_t count, size_t limit, const char *what);

/* Gives a label, whose text begins at `start`, its meaning; or finds that. */
void tg_define_label(tg_parser *self, tg_map *map, tg_label label, const char *start,
                     const void *thing);
void *tg_resolve_label(tg_parser *self, const tg_map *map, tg_label label, const char *start);

/* parse_sym.c. The declarations are read from after their keyword. */

tg_sym tg_parse_sym(tg_parser *self);
void tg_parse_symbol_declaration(tg_parser *self);
void tg_parse_let(tg_parser *self);

/* statistics.c. Reads from after the keyword. */

const tg_statistics *tg_parse_statistics(tg_parser *self);

/* parse_value.c */

tg_value *tg_parse_use(tg_parser *self);

/* `%x: type` and what may follow. The value is in no list, and its label is not yet defined. */
tg_value *tg_parse_definition(tg_parser *self, tg_origin origin, tg_label *label);

/* The same for an input or a weight, whose label it defines. */
tg_value *tg_parse_source(tg_parser *self, tg_origin origin);

#endif
