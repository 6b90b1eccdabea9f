/* The words that the printer and the parser of the text form share. */
#ifndef TG_TEXT_SYNTAX_H
#define TG_TEXT_SYNTAX_H

#include "ir/graph.h"

enum { TG_TEXT_VERSION = 2 };

/* A list of words ends with one that has no text. */
typedef struct tg_word {
    const char *text;
    unsigned code;
} tg_word;

extern const tg_word tg_origin_words[], tg_role_words[], tg_severity_words[], tg_kind_words[];
extern const tg_word tg_source_words[], tg_node_flag_words[], tg_op_flag_words[]; /* bits */

const char *tg_word_for(const tg_word *words, unsigned code);

/* A name made of these needs no quotes, unless it begins with a digit. */
bool tg_is_name_character(char c);

/* The function of symbolic numbers called `name`, or TG_SYM_CONSTANT. */
tg_sym_op tg_sym_function_named(const char *name);

/* Whether a symbol called `name` would be read as something else. */
bool tg_is_reserved_word(const char *name);

/* The name that a module's declaration need not give: its path, less that of its parent. */
const char *tg_usual_scope_name(const tg_scope *parent, const char *path);

/* What a symbol's declaration need not say: it is the size of an input. */
#define TG_USUAL_RANGE ((tg_range){1, INT64_MAX})

#endif
