/* JSON output. All but printable ASCII is escaped, so that it is safe for a terminal too. */
#include <inttypes.h>

#include "base/json.h"
#include "cli/cli.h"
#include "inspect/describe.h"
#include "view/settings.h"

static void put_key(tg_buffer *out, const char *key)
{
    if (out->size > 0 && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        tg_buffer_puts(out, ", ");
    if (key) {
        tg_json_string(out, key);
        tg_buffer_puts(out, ": ");
    }
}

void json_open(tg_buffer *out, const char *key, char bracket)
{
    put_key(out, key);
    tg_buffer_putc(out, bracket);
}

void json_close(tg_buffer *out, char bracket)
{
    tg_buffer_putc(out, bracket);
}

void json_text(tg_buffer *out, const char *key, const char *text)
{
    put_key(out, key);
    if (text)
        tg_json_string(out, text);
    else
        tg_buffer_puts(out, "null");
}

void json_int(tg_buffer *out, const char *key, int64_t number)
{
    put_key(out, key);
    tg_buffer_printf(out, "%" PRId64, number);
}

void json_bool(tg_buffer *out, const char *key, bool flag)
{
    put_key(out, key);
    tg_buffer_puts(out, flag ? "true" : "false");
}

static void json_location(tg_buffer *out, tg_location location)
{
    json_text(out, "location", location.file ? tg_location_text(out->arena, location, true) : NULL);
}

static void json_finding(tg_buffer *out, const tg_finding *finding)
{
    json_open(out, NULL, '{');
    json_text(out, "severity", severity_word(finding->severity));
    json_text(out, "kind", finding->kind);
    json_text(out, "subject", finding->subject);
    json_text(out, "message", finding->message);
    json_location(out, finding->site.location);
    json_close(out, '}');
}

void json_findings(tg_buffer *out, const tg_finding *findings, size_t count)
{
    json_open(out, "findings", '[');
    for (size_t i = 0; i < count; i++)
        json_finding(out, &findings[i]);
    json_close(out, ']');
}

const char *format_word(tg_file_kind kind)
{
    return kind == TG_FILE_TEXT ? "tg" : kind == TG_FILE_ONNX ? "onnx" : "tensorboard";
}

void json_typed_name(tg_buffer *out, const char *key, const char *name, const char *type)
{
    json_open(out, key, '{');
    json_text(out, "name", name);
    json_text(out, "type", type);
    json_close(out, '}');
}

static void put_operand(void *out, tg_value *value)
{
    json_text(out, NULL, tg_value_label(((tg_buffer *)out)->arena, value));
}

static void put_arguments(tg_buffer *out, const tg_node *node)
{
    json_open(out, "inputs", '[');
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind != TG_ARG_REGION && (node->op->schema || !arg->name))
            tg_arg_visit(arg, &(tg_visitor){.value = put_operand, .state = out});
    }
    json_close(out, ']');
    json_open(out, "attributes", '{');
    for (size_t i = 0; i < node->arg_count; i++) {
        const tg_arg *arg = &node->args[i];
        if (arg->kind == TG_ARG_REGION ? arg->name != NULL : tg_arg_is_setting(node, arg))
            json_text(out, arg->name, tg_describe_arg(out->arena, arg));
    }
    json_close(out, '}');
}

void json_node(tg_buffer *out, const char *key, const tg_node *node)
{
    json_open(out, key, '{');
    json_text(out, "name", node->name);
    json_text(out, "op", node->op->name);
    json_text(out, "module", node->site.scope ? node->site.scope->path : "");
    json_location(out, node->site.location);
    put_arguments(out, node);
    json_open(out, "outputs", '[');
    for (size_t i = 0; i < node->result_count; i++) {
        const tg_value *result = node->results[i];
        json_typed_name(out, NULL, tg_value_label(out->arena, result),
                        tg_type_text(out->arena, &result->type));
    }
    json_close(out, ']');
    json_close(out, '}');
}
