/* For test_schemas.py. With an argument, lists the schemas of the operator table. Without, reads a
 * schema from each line of its input, and writes what the core makes of it. */
#include <stdio.h>
#include <string.h>

#include "ops/table.h"

static void print_params(tg_graph *graph, const tg_op *op, const tg_param *params, size_t count)
{
    for (const tg_param *param = params; param < params + count; param++) {
        if (param->default_text)
            tg_arg_default(graph, op, param);
        printf("%s:%d%d%d%d%d%d ", param->name, param->type == TG_PARAM_TENSOR, param->is_list,
               param->is_optional, param->is_keyword_only, param->is_written,
               param->default_text != NULL);
    }
}

static void describe(tg_context *ctx, void *schema)
{
    const tg_op *op = tg_op_parse(ctx, schema);
    tg_graph *graph = tg_graph_new(ctx, NULL);
    printf("%s ", op->name);
    print_params(graph, op, op->params, op->param_count);
    printf("-> ");
    print_params(graph, op, op->returns, op->return_count);
}

int main(int argc, char **argv)
{
    (void)argv;
    const tg_op_family *family = NULL;
    for (size_t i = 0; argc > 1 && (family = tg_op_family_at(i)) != NULL; i++)
        for (size_t row = 0; row < family->count; row++)
            puts(family->rows[row].schema);

    static char line[1 << 14];
    while (argc == 1 && fgets(line, sizeof line, stdin)) {
        char *end = strchr(line, '\n');
        if (end)
            *end = '\0';
        tg_context *ctx = tg_context_new(NULL);
        puts(tg_try(ctx, describe, line) == TG_OK ? "" : tg_context_message(ctx));
        tg_context_free(ctx);
    }
    return 0;
}
