#include "text/syntax.h"

#include <string.h>

const tg_word tg_origin_words[] = {{"input", TG_ORIGIN_INPUT},
                                   {"parameter", TG_ORIGIN_PARAMETER},
                                   {"buffer", TG_ORIGIN_BUFFER},
                                   {"constant", TG_ORIGIN_CONSTANT},
                                   {0}};

const tg_word tg_role_words[] = {{"output", TG_ROLE_RESULT}, {"gradient", TG_ROLE_GRADIENT},
                                 {"write", TG_ROLE_WRITE},   {"replace", TG_ROLE_REPLACE},
                                 {"rebind", TG_ROLE_REBIND}, {0}};

const tg_word tg_severity_words[] = {
    {"note", TG_NOTE}, {"warning", TG_WARNING}, {"blocker", TG_BLOCKER}, {0}};

const tg_word tg_kind_words[] = {
    {"bool", TG_NUMBER_BOOL}, {"int", TG_NUMBER_INT}, {"float", TG_NUMBER_FLOAT}, {0}};

const tg_word tg_source_words[] = {
    {"input", TG_FROM_INPUT}, {"result", TG_FROM_RESULT}, {"data", TG_FROM_DATA}, {0}};

const tg_word tg_node_flag_words[] = {{"reads_uninitialized", TG_NODE_READS_UNINITIALIZED},
                                      {"synthetic", TG_NODE_SYNTHETIC},
                                      {"backward", TG_NODE_BACKWARD},
                                      {"assertion", TG_NODE_ASSERTION},
                                      {0}};

/* TG_OP_GUARD is left out, so that a file cannot make a guard of another operator. */
const tg_word tg_op_flag_words[] = {{"random", TG_OP_RANDOM},
                                    {"data_sized", TG_OP_DATA_SIZED},
                                    {"effect", TG_OP_EFFECT},
                                    {"uninitialized", TG_OP_UNINITIALIZED},
                                    {"shape_only", TG_OP_SHAPE_ONLY},
                                    {"other_shape_only", TG_OP_OTHER_SHAPE_ONLY},
                                    {"updates_stats", TG_OP_UPDATES_STATS},
                                    {"may_copy", TG_OP_MAY_COPY},
                                    {"complex", TG_OP_COMPLEX},
                                    {0}};

const char *tg_word_for(const tg_word *words, unsigned code)
{
    while (words->text && words->code != code)
        words++;
    return words->text ? words->text : "?";
}

bool tg_is_name_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.';
}

tg_sym_op tg_sym_function_named(const char *name)
{
    for (tg_sym_op op = TG_SYM_ADD; op < TG_SYM_WHERE; op++)
        if (tg_equal(tg_sym_function_name(op), name))
            return op;
    return TG_SYM_CONSTANT;
}

bool tg_is_reserved_word(const char *name)
{
    static const char *const reserved[] = {
        "None", "True", "False",   "nan",    "inf",   "and",       "or",     "not",
        "if",   "else", "complex", "object", "input", "parameter", "buffer", "constant"};
    for (size_t i = 0; i < TG_COUNT(reserved); i++)
        if (tg_equal(reserved[i], name))
            return true;
    return tg_dtype_named(name) != TG_DTYPE_UNKNOWN ||
           tg_sym_function_named(name) != TG_SYM_CONSTANT;
}

const char *tg_usual_scope_name(const tg_scope *parent, const char *path)
{
    size_t length = parent ? strlen(parent->path) : 0;
    bool is_inside = parent && tg_starts_with(path, parent->path) && path[length] == '.';
    return is_inside ? path + length + 1 : path;
}
