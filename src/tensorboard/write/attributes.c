#include "tensorboard/write/attributes.h"

#include <string.h>

#include "base/protobuf.h"
#include "tensorboard/proto.h"
#include "view/caption.h"
#include "view/findings.h"
#include "view/settings.h"

enum { LONGEST_TEXT = 240 }; /* bytes of a name's segment or of an attribute */

static bool is_plain(char c)
{
    return (c >= '_' && c <= 'z') || (c >= '0' && c <= '9') || c == '.';
}

void tg_add_segment(tg_buffer *out, const char *name)
{
    size_t size = strlen(name), at = 0;
    while (at < LONGEST_TEXT && is_plain(name[at]))
        at++;
    tg_buffer_add(out, name, at);
    for (size_t length; at < size && at < LONGEST_TEXT; at += length) {
        unsigned char c = (unsigned char)name[at];
        length = c < 0x80 ? 1 : tg_utf8_length(name + at, size - at);
        bool is_control = c < ' ' || c == 0x7F;
        if (length == 0 || is_control || (c < 'a' && strchr("/:^\"'\\", c)))
            tg_buffer_putc(out, '_');
        else
            tg_buffer_add(out, name + at, length);
        length += length == 0;
    }
    if (size == 0)
        tg_buffer_putc(out, '_');
}

/* Writes the contents of `e->text`, and empties it. */
static void put_text_attr(tg_attr_encoder *e, const char *key)
{
    if (e->text.size > LONGEST_TEXT) {
        e->text.size = LONGEST_TEXT;
        tg_buffer_puts(&e->text, "...");
    }
    size_t entry = tg_pb_open(e->out, NODE_ATTR);
    tg_pb_string(e->out, ENTRY_KEY, key);
    size_t value = tg_pb_open(e->out, ENTRY_VALUE);
    tg_pb_bytes(e->out, ATTR_STRING, e->text.data, e->text.size);
    tg_pb_close(e->out, value);
    tg_pb_close(e->out, entry);
    e->text.size = 0;
}

static void put_attr(tg_attr_encoder *e, const char *key, const char *text)
{
    if (!text || !text[0])
        return;
    tg_buffer_puts(&e->text, text);
    put_text_attr(e, key);
}

static void put_shape(tg_buffer *out, const tg_type *type)
{
    size_t shape = tg_pb_open(out, ATTR_SHAPE);
    /* The page would label the shape [0] "scalar". */
    bool is_mislabelled = type->rank == 1 && type->sizes[0] && tg_sym_is(type->sizes[0], 0);
    if (type->kind == TG_TYPE_NONE || type->kind == TG_TYPE_OTHER ||
        type->rank == TG_RANK_UNKNOWN || is_mislabelled) {
        tg_pb_int(out, SHAPE_UNKNOWN_RANK, 1);
    } else {
        for (int axis = 0; axis < type->rank; axis++) {
            tg_sym size = type->sizes[axis];
            size_t dim = tg_pb_open(out, SHAPE_DIM);
            tg_pb_int(out, DIM_SIZE, size && tg_sym_is_constant(size) ? size->hint.i : -1);
            tg_pb_close(out, dim);
        }
    }
    tg_pb_close(out, shape);
}

/* Edges are labelled from `_output_shapes`. `result` adds element types and the names of axes. */
static void put_types(tg_attr_encoder *e, const tg_box *box)
{
    size_t entry = tg_pb_open(e->out, NODE_ATTR);
    tg_pb_string(e->out, ENTRY_KEY, "_output_shapes");
    size_t value = tg_pb_open(e->out, ENTRY_VALUE);
    size_t list = tg_pb_open(e->out, ATTR_LIST);
    for (size_t i = 0; i < box->value_count; i++)
        put_shape(e->out, &box->values[i]->type);
    if (box->value_count == 0)
        put_shape(e->out, &(tg_type){.kind = TG_TYPE_NONE});
    tg_pb_close(e->out, list);
    tg_pb_close(e->out, value);
    tg_pb_close(e->out, entry);

    for (size_t i = 0; i < box->value_count && e->text.size <= LONGEST_TEXT; i++) {
        if (i > 0)
            tg_buffer_puts(&e->text, ", ");
        tg_type_print(&e->text, &box->values[i]->type);
    }
    if (box->value_count > 0)
        put_text_attr(e, "result");
    put_attr(e, "placement", box->value_count > 0 ? box->values[0]->placement : NULL);
}

static void put_site(tg_attr_encoder *e, tg_site site)
{
    put_attr(e, "class", site.scope ? site.scope->class_name : e->diagram->graph->name);
    /* This gives "Color by: XLA cluster" a colour for each class. */
    put_attr(e, "_XlaCluster", site.scope ? site.scope->class_name : NULL);
    put_attr(e, "location", tg_location_text(e->arena, site.location, false));
}

static bool is_own_attr(const char *key)
{
    static const char *const keys[] = {"_output_shapes", "_XlaCluster", "class",    "finding",
                                       "location",       "module",      "original", "result",
                                       "placement",      "values"};
    for (size_t i = 0; i < TG_COUNT(keys); i++)
        if (key[0] == keys[i][0] && strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

static void put_settings(tg_attr_encoder *e, const tg_node *node)
{
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (!tg_arg_is_setting(node, arg) || is_own_attr(arg->name))
            continue;
        e->key.size = 0;
        tg_add_segment(&e->key, arg->name);
        tg_print_setting(&e->text, arg);
        put_text_attr(e, tg_buffer_text(&e->key));
    }
}

/* Layers repeat each other's types, lines and settings, so those are encoded once. Their traits are
 * all that the encoding depends on; expressions and most strings are interned. */

typedef struct common_attrs {
    const uint64_t *traits;
    size_t trait_count;
    const char *bytes;
    size_t size;
} common_attrs;

static void add_trait(tg_attr_encoder *e, uint64_t trait)
{
    TG_PUSH(e->arena, &e->traits, trait);
}

static void add_type_traits(tg_attr_encoder *e, const tg_type *type)
{
    add_trait(e, (uint64_t)(type->rank + 1) << 32 | (uint64_t)type->dtype << 8 | type->kind);
    if (type->kind != TG_TYPE_TENSOR)
        add_trait(e, type->kind == TG_TYPE_NUMBER ? type->number->kind : (uintptr_t)type->text);
    for (int axis = 0; axis < type->rank; axis++)
        add_trait(e, (uintptr_t)type->sizes[axis]);
}

static void add_setting_traits(tg_attr_encoder *e, const tg_arg *arg)
{
    add_trait(e, arg->kind);
    if (arg->kind == TG_ARG_NUMBER) {
        add_trait(e, (uintptr_t)arg->number);
    } else if (arg->kind == TG_ARG_STRING) {
        add_trait(e, (uintptr_t)arg->string);
    } else if (arg->kind == TG_ARG_DTYPE) {
        add_trait(e, arg->dtype);
    } else if (arg->kind == TG_ARG_LIST) {
        add_trait(e, arg->count);
        for (size_t i = 0; i < arg->count; i++)
            add_setting_traits(e, &arg->items[i]);
    } else {
        add_trait(e, arg->kind == TG_ARG_NONE ? 0 : (uintptr_t)arg); /* like no other */
    }
}

static void find_traits(tg_attr_encoder *e, const tg_box *box)
{
    const tg_node *node = box->node;
    e->traits.count = 0;
    add_trait(e, box->value_count);
    for (size_t i = 0; i < box->value_count; i++)
        add_type_traits(e, &box->values[i]->type);
    if (!node)
        return;
    add_trait(e, node->site.scope ? (uintptr_t)node->site.scope->class_name : 0);
    add_trait(e, (uintptr_t)node->site.location.file);
    add_trait(e, (uint64_t)node->site.location.line);
    for (size_t i = 0; i < node->arg_count; i++) {
        if (!tg_arg_is_setting(node, &node->args[i]))
            continue;
        add_trait(e, (uintptr_t)node->args[i].name);
        add_setting_traits(e, &node->args[i]);
    }
}

static void put_common_attrs(tg_attr_encoder *e, const tg_box *box)
{
    find_traits(e, box);
    size_t count = e->traits.count, start = e->out->size;
    uint64_t hash = tg_hash_bytes(0, e->traits.items, count * sizeof(uint64_t));
    tg_map_entry *entry = tg_map_insert(e->arena, &e->common_attrs, e, (uintptr_t)hash);
    const common_attrs *known = entry->constant;
    if (known && known->trait_count == count &&
        memcmp(known->traits, e->traits.items, count * sizeof(uint64_t)) == 0) {
        tg_buffer_add(e->out, known->bytes, known->size);
        return;
    }
    put_types(e, box);
    if (box->node) {
        put_site(e, box->node->site);
        put_settings(e, box->node);
    }
    size_t size = e->out->size - start;
    common_attrs made = {TG_COPY(e->arena, uint64_t, e->traits.items, count), count,
                         TG_COPY(e->arena, char, e->out->data + start, size), size};
    entry->constant = TG_COPY(e->arena, common_attrs, &made, 1);
}

void tg_put_attrs(tg_attr_encoder *e, const tg_box *box)
{
    put_common_attrs(e, box);
    if (box->node) {
        put_attr(e, "module", box->node->site.scope ? box->node->site.scope->path : NULL);
        put_attr(e, "original", box->node->name);
    } else if (box->kind == TG_BOX_WEIGHT) {
        put_attr(e, "path", box->values[0]->name);
        put_attr(e, "buffer", box->values[0]->origin == TG_ORIGIN_BUFFER ? "True" : NULL);
        put_attr(e, "frozen", box->values[0]->is_frozen ? "True" : NULL);
    } else if (box->output) {
        put_attr(e, "path", box->output->name);
    }
    for (size_t i = 0; i < box->value_count && e->text.size <= LONGEST_TEXT; i++)
        if (box->values[i]->statistics)
            tg_buffer_printf(&e->text, "%s%s", e->text.size > 0 ? "; " : "",
                             tg_statistics_text(e->arena, box->values[i]->statistics));
    if (e->text.size > 0)
        put_text_attr(e, "values");
    const tg_finding *finding = tg_box_finding(e->diagram, box);
    if (finding)
        put_attr(e, "finding", tg_format(e->arena, "%s: %s", finding->kind, finding->message));
}
