/* Labels, and the declarations that introduce them. */
#include <inttypes.h>
#include <string.h>

#include "ops/table.h"
#include "text/printer.h"

/* A part of an expression that has more nodes than this is given a name. Shared parts could
 * otherwise make the text exponentially long, and deep ones would nest past the parser's limit. */
enum { MAX_INLINE_NODES = 24 };

void tg_print_string(tg_buffer *out, const char *text)
{
    tg_buffer_putc(out, '"');
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        char character[5] = {0};
        length = tg_utf8_length(text, left);
        length += length == 0;
        memcpy(character, text, length);
        if (*text == '"' || *text == '\\' || *text == '\n')
            tg_buffer_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
        else
            tg_buffer_printable(out, character);
    }
    tg_buffer_putc(out, '"');
}

static bool is_bare(const char *name)
{
    const char *end = name;
    while (tg_is_name_character(*end))
        end++;
    return end > name && !*end && *name != '.' && (*name < '0' || *name > '9');
}

void tg_print_name(tg_buffer *out, const char *name)
{
    if (is_bare(name))
        tg_buffer_puts(out, name);
    else
        tg_print_string(out, name);
}

void tg_print_flags(tg_buffer *out, const char *before, const tg_word *words, unsigned flags)
{
    for (; words->text; words++)
        if (flags & words->code)
            tg_buffer_printf(out, "%s%s", before, words->text);
}

/* Labels `thing` with the sigil and `name`; the second thing of that name gets `~2`. */
static const char *make_label(tg_printer *self, const void *thing, const char *sigil,
                              const char *name)
{
    tg_buffer label = {.arena = self->arena};
    tg_buffer_puts(&label, sigil);
    tg_print_name(&label, name);
    const char *key = tg_intern(self->ctx, name);
    size_t claims = ++tg_map_insert(self->arena, &self->claims, key, (uintptr_t)*sigil)->number;
    if (claims > 1)
        tg_buffer_printf(&label, "~%zu", claims);
    tg_map_put(self->arena, &self->labels, thing, tg_buffer_text(&label));
    return label.data;
}

bool tg_has_label(const tg_printer *self, const tg_value *value)
{
    return tg_map_get(&self->labels, value) != NULL;
}

void tg_print_value(tg_printer *self, const tg_value *value)
{
    const char *label = tg_map_get(&self->labels, value);
    if (!label && value->name) {
        label = make_label(self, value, "%", value->name);
    } else if (!label) {
        label = tg_format(self->arena, "%%%zu", self->unnamed_values++);
        tg_map_put(self->arena, &self->labels, value, label);
    }
    tg_buffer_puts(&self->line, label);
}

static void print_bound(tg_buffer *out, int64_t bound)
{
    if (bound == INT64_MIN || bound == INT64_MAX)
        tg_buffer_puts(out, bound < 0 ? "-inf" : "inf");
    else
        tg_buffer_printf(out, "%" PRId64, bound);
}

static void declare_symbol(tg_printer *self, tg_sym symbol)
{
    tg_buffer *out = self->out, label = {.arena = self->arena};
    if (is_bare(symbol->name) && !tg_is_reserved_word(symbol->name)) {
        tg_buffer_puts(&label, symbol->name);
    } else {
        tg_buffer_putc(&label, '$');
        tg_print_string(&label, symbol->name);
    }
    tg_map_put(self->arena, &self->sym_labels, symbol, tg_buffer_text(&label));

    tg_buffer_printf(out, "symbol %s", label.data);
    if (symbol->kind != TG_NUMBER_INT)
        tg_buffer_printf(out, ": %s", tg_word_for(tg_kind_words, symbol->kind));
    if (symbol->has_hint) {
        tg_buffer_puts(out, " = ");
        tg_sym_print(out, tg_sym_constant(self->ctx, symbol->hint));
    }
    if (symbol->sources != TG_FROM_INPUT)
        tg_print_flags(out, " from ", tg_source_words, symbol->sources);
    if (symbol->kind == TG_NUMBER_INT &&
        (symbol->range.low != TG_USUAL_RANGE.low || symbol->range.high != TG_USUAL_RANGE.high)) {
        tg_buffer_puts(out, " in [");
        print_bound(out, symbol->range.low);
        tg_buffer_puts(out, ", ");
        print_bound(out, symbol->range.high);
        tg_buffer_putc(out, ']');
    }
    tg_buffer_putc(out, '\n');
}

/* Declares what `sym` needs, and returns the number of nodes that it is written with. */
static size_t declare_parts(tg_printer *self, tg_sym sym)
{
    const tg_map_entry *known = tg_map_find(&self->sym_sizes, sym, 0);
    if (known || tg_sym_is_constant(sym))
        return known ? known->number : 1;
    size_t size = 1;
    for (size_t i = 0; i < sym->count; i++)
        size += declare_parts(self, sym->operands[i]);
    if (sym->op == TG_SYM_SYMBOL) {
        declare_symbol(self, sym);
    } else if (size > MAX_INLINE_NODES) {
        const char *label = tg_format(self->arena, "$%zu", ++self->shared_expressions);
        tg_buffer_printf(self->out, "let %s = ", label);
        tg_sym_print_named(self->out, sym, &self->sym_labels);
        tg_buffer_putc(self->out, '\n');
        tg_map_put(self->arena, &self->sym_labels, sym, label);
        size = 1;
    }
    tg_map_insert(self->arena, &self->sym_sizes, sym, 0)->number = size;
    return size;
}

void tg_print_sym(tg_printer *self, tg_sym sym)
{
    declare_parts(self, sym);
    tg_sym_print_named(&self->line, sym, &self->sym_labels);
}

enum { IS_EMPTY = 1 }; /* the tag, among the labels, of a call that has no node */

static const char *declare_scope(tg_printer *self, const tg_scope *scope)
{
    const char *label = tg_map_get(&self->labels, scope);
    if (label)
        return label;
    const char *parent = scope->parent ? declare_scope(self, scope->parent) : NULL;
    label = make_label(self, scope, "@", scope->path);
    tg_buffer_printf(self->out, "module %s", label);
    if (*scope->class_name) {
        tg_buffer_puts(self->out, ": ");
        tg_print_name(self->out, scope->class_name);
    }
    if (parent)
        tg_buffer_printf(self->out, " in %s", parent);
    if (!tg_equal(scope->name, tg_usual_scope_name(scope->parent, scope->path))) {
        tg_buffer_puts(self->out, " named ");
        tg_print_string(self->out, scope->name);
    }
    if (scope->returned) {
        tg_buffer_puts(self->out, " returns ");
        tg_print_string(self->out, scope->returned);
    }
    if (scope->nanoseconds > 0)
        tg_buffer_printf(self->out, " took %" PRId64, scope->nanoseconds);
    tg_buffer_puts(self->out, tg_map_find(&self->labels, scope, IS_EMPTY) ? " empty\n" : "\n");
    return label;
}

void tg_declare_empty_calls(tg_printer *self, uint32_t before)
{
    const tg_scope *const *calls = self->graph->empty_calls.items;
    size_t first = self->declared_calls, end = first;
    for (; end < self->graph->empty_calls.count && calls[end]->number < before; end++)
        tg_map_insert(self->arena, &self->labels, calls[end], IS_EMPTY);
    self->declared_calls = end;
    for (size_t i = first; i < end; i++)
        declare_scope(self, calls[i]);
}

static const char *declare_file(tg_printer *self, const char *path)
{
    path = tg_intern(self->ctx, path);
    const char *label = tg_map_get(&self->labels, path), *slash = strrchr(path, '/');
    if (label)
        return label;
    label = make_label(self, path, "", slash ? slash + 1 : path);
    if (slash || strchr(label, '~')) {
        tg_buffer_printf(self->out, "file %s = ", label);
        tg_print_string(self->out, path);
        tg_buffer_putc(self->out, '\n');
    }
    return label;
}

void tg_print_site(tg_printer *self, tg_site site)
{
    if (site.scope) {
        tg_declare_empty_calls(self, site.scope->number);
        tg_buffer_printf(&self->line, " in %s", declare_scope(self, site.scope));
    }
    if (site.location.file)
        tg_buffer_printf(&self->line, " at %s:%d", declare_file(self, site.location.file),
                         site.location.line);
}

typedef struct lookup {
    const tg_op *op;
    bool is_known;
} lookup;

static void look_up(tg_context *fresh, void *state)
{
    lookup *self = state;
    const tg_op *found = tg_op_find(fresh, self->op->name);
    self->is_known =
        found && tg_equal(found->schema, self->op->schema) && found->flags == self->op->flags;
}

/* Whether a reader gets this very operator from its name. Only a context that has met no other
 * operators can tell. */
static bool is_in_table(tg_context *ctx, const tg_op *op)
{
    lookup result = {op, false};
    tg_context *fresh = tg_context_new(&ctx->allocator);
    bool is_done = fresh && tg_try(fresh, look_up, &result) == TG_OK;
    tg_context_free(fresh);
    if (!is_done)
        tg_fail(ctx, TG_NO_MEMORY, "out of memory");
    return result.is_known;
}

static const char *short_name(tg_arena *arena, const tg_op *op)
{
    if (!tg_equal(op->space, "aten") || !is_bare(op->base) || strchr(op->overload, '.') ||
        tg_equal(op->base, "guard"))
        return op->name;
    return *op->overload ? tg_format(arena, "%s.%s", op->base, op->overload) : op->base;
}

void tg_print_op(tg_printer *self, const tg_op *op)
{
    if (!op->schema) {
        tg_print_name(&self->line, op->space);
        tg_buffer_puts(&self->line, "::");
        tg_print_name(&self->line, op->base);
        return;
    }
    if (op->wraps) {
        tg_buffer_puts(&self->line, "functional ");
        op = op->wraps;
    }
    const char *label = tg_map_get(&self->labels, op);
    if (!label) {
        label = short_name(self->arena, op);
        tg_map_put(self->arena, &self->labels, op, label);
        if (!is_in_table(self->ctx, op)) {
            tg_buffer_puts(self->out, "operator ");
            tg_print_string(self->out, op->schema);
            tg_print_flags(self->out, " ", tg_op_flag_words, op->flags);
            tg_buffer_putc(self->out, '\n');
        }
    }
    tg_print_name(&self->line, label);
}
