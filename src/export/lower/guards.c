/* Collects the guards of a file, and reports them. */
#include <inttypes.h>

#include "export/lower/pass.h"
#include "ir/limits.h"
#include "ir/wording.h"
#include "onnx/proto.h"
#include "passes/passes.h"

static tg_facts *given_facts(const tg_export_pass *pass, const tg_file_region *region)
{
    return region->given ? tg_facts_copy(pass->arena, region->given) : tg_facts_new(pass->arena);
}

tg_file_region *tg_file_region_begin(tg_export_pass *pass, tg_sym assumed)
{
    tg_file_region *region = TG_NEW(pass->arena, tg_file_region);
    region->outer = pass->region;
    if (region->outer) {
        tg_facts *given = tg_facts_copy(pass->arena, region->outer->conditions->facts);
        tg_facts_assume(given, assumed);
        region->given = given;
    }
    region->conditions = TG_NEW(pass->arena, tg_graph);
    *region->conditions = (tg_graph){.ctx = pass->ctx,
                                     .arena = pass->arena,
                                     .name = pass->model.graph->name,
                                     .current = &region->conditions->body};
    region->conditions->facts = given_facts(pass, region);
    TG_PUSH(pass->arena, &pass->regions, region);
    pass->region = region;
    return region;
}

void tg_guard_input(tg_export_pass *pass, const char *text, tg_value *found, tg_sym wanted,
                    bool or_more)
{
    tg_lower *lower = pass->lower;
    tg_value *holds = NULL;
    if (!pass->options->omit_guards) {
        tg_value *bound = tg_onnx_compute(lower, wanted);
        tg_onnx_begin_size_arithmetic(lower);
        holds = or_more ? TG_ONNX(lower, "LessOrEqual", bound, found)
                        : tg_onnx_same_number(lower, found, bound);
        tg_onnx_end_size_arithmetic(lower);
    }
    TG_PUSH(pass->arena, &pass->region->guards, (tg_file_guard){.text = text, .holds = holds});
}

/* "height % 32 == 0 (model.py:12)" */
static const char *located(tg_arena *arena, const char *text, tg_site site)
{
    if (site.location.file)
        text = tg_format(arena, "%s (%s)", text, tg_location_text(arena, site.location, false));
    return tg_printable(arena, text);
}

/* NULL for a file without guards. */
static tg_value *test_of(const tg_export_pass *pass, tg_sym condition)
{
    return pass->options->omit_guards ? NULL : tg_onnx_compute(pass->lower, condition);
}

static void take_guard(tg_export_pass *pass, tg_sym condition, const tg_op *cause)
{
    tg_site site = tg_onnx_site(pass->lower);
    const char *text = tg_sym_words(pass->arena, &pass->bindings, condition);
    tg_number settled;
    if (tg_onnx_is_settled(pass->lower, condition, &settled)) {
        if (settled.i)
            return;
        if (!pass->region->outer) /* a nested one may never run */
            tg_fail(
                pass->ctx, TG_GUARD,
                "cannot export to ONNX: `%s` held when the model was captured, but does not with "
                "its present weights\n  at %s\n  Capture it again.",
                tg_printable(pass->arena, text), tg_site_text(pass->arena, site));
    }
    tg_file_guard guard = {.text = located(pass->arena, text, site),
                           .condition = condition,
                           .holds = test_of(pass, condition),
                           .position =
                               condition->sources == TG_FROM_INPUT ? 0 : pass->region->order.count,
                           .site = site,
                           .cause = cause};
    TG_PUSH(pass->arena, &pass->region->guards, guard);
}

void tg_guards_take(tg_export_pass *pass, const tg_op *cause)
{
    const tg_region *body = &pass->region->conditions->body;
    while (pass->region->conditions_taken < body->nodes.count)
        take_guard(pass, tg_node_condition(body->nodes.items[pass->region->conditions_taken++]),
                   cause);
}

/* Makes `conditions` hold the guards that the region has, and no others. */
static void rebuild_conditions(const tg_export_pass *pass, tg_file_region *region)
{
    tg_graph *conditions = region->conditions;
    conditions->body.nodes.count = 0;
    conditions->facts = given_facts(pass, region);
    for (size_t i = 0; i < region->guards.count; i++) {
        const tg_file_guard *guard = &region->guards.items[i];
        if (guard->condition)
            tg_graph_guard(conditions, guard->condition, guard->site);
    }
    region->conditions_taken = conditions->body.nodes.count;
}

void tg_guards_roll_back(tg_export_pass *pass, size_t count)
{
    if (count == pass->region->guards.count &&
        pass->region->conditions_taken == pass->region->conditions->body.nodes.count)
        return;
    pass->region->guards.count = count;
    rebuild_conditions(pass, pass->region);
}

static bool is_pinned(tg_facts *facts, tg_sym size)
{
    return size->op == TG_SYM_SYMBOL && size->kind == TG_NUMBER_INT &&
           tg_facts_leave_one_value(facts, size);
}

/* The guard of the present region after which `size` has one value left, or NULL. */
static const tg_file_guard *pinning_guard(const tg_export_pass *pass, tg_sym size)
{
    const tg_file_region *region = pass->region;
    if (!is_pinned(region->conditions->facts, size))
        return NULL;
    tg_facts *facts = given_facts(pass, region);
    for (size_t i = 0; i < region->guards.count && !is_pinned(facts, size); i++) {
        const tg_file_guard *guard = &region->guards.items[i];
        if (guard->condition)
            tg_facts_assume(facts, guard->condition);
        if (is_pinned(facts, size))
            return guard;
    }
    return NULL;
}

static void refuse_pin(const tg_export_pass *pass, tg_sym size)
{
    const tg_file_guard *guard = pinning_guard(pass, size);
    if (!guard)
        return;
    tg_arena *arena = pass->arena;
    const char *name = tg_printable(arena, size->name);
    const char *remedy = "Keep the size symbolic there: pass it straight to tensor operators "
                         "(torch.full, torch.arange, repeat), not to range(), a list or a loop";
    if (guard->cause)
        remedy = tg_format(arena, "ONNX needs a constant there for %s", guard->cause->name);
    else if (tg_is_library_line(guard->site.location))
        remedy = "That line is a library's: pad your inputs to one size";
    tg_fail(pass->ctx, TG_UNSUPPORTED,
            "cannot export to ONNX: '%s' is dynamic, but the graph holds only when it is "
            "%" PRId64 "\n  because of `%s` at %s\n  %s. Or try an example of another size, or "
            "leave '%s' out of `dynamic`.",
            name, tg_facts_range(pass->region->conditions->facts, size).low,
            tg_printable(arena, tg_sym_text(arena, guard->condition)),
            tg_site_text(arena, guard->site), remedy, name);
}

void tg_guards_refuse_loop_pins(const tg_export_pass *pass, const tg_value *input)
{
    const tg_sym *numbers;
    for (size_t i = tg_type_numbers(&input->type, &numbers); i-- > 0;) {
        const tg_file_guard *guard = pinning_guard(pass, numbers[i]);
        if (guard && guard->cause)
            tg_fail(pass->ctx, TG_UNSUPPORTED,
                    "cannot export to ONNX: ONNX needs a constant for %s, but there a number "
                    "changes with each pass of a loop\n  at %s",
                    guard->cause->name, tg_site_text(pass->arena, guard->site));
    }
}

void tg_guards_refuse_pins(const tg_export_pass *pass, const tg_graph *graph)
{
    for (size_t i = 0; i < graph->body.inputs.count; i++) {
        const tg_sym *numbers;
        size_t count = tg_type_numbers(&graph->body.inputs.items[i]->type, &numbers);
        for (size_t k = 0; k < count; k++)
            refuse_pin(pass, numbers[k]);
    }
}

void tg_guards_add_decided(tg_export_pass *pass, const tg_graph *graph)
{
    tg_arena *arena = pass->arena;
    tg_sym_list known = {0};
    for (size_t i = 0; i < pass->region->guards.count; i++)
        if (pass->region->guards.items[i].condition)
            TG_PUSH(arena, &known, pass->region->guards.items[i].condition);
    for (size_t i = 0; i < graph->decided_tests.count; i++) {
        tg_decided_test test = graph->decided_tests.items[i];
        if (!tg_sym_fails_when_empty(pass->ctx, test.condition, known.items, known.count))
            continue;
        TG_PUSH(arena, &known, test.condition);
        tg_onnx_set_site(pass->lower, test.site);
        tg_file_guard guard = {.text =
                                   located(arena, tg_sym_text(arena, test.condition), test.site),
                               .holds = test_of(pass, test.condition),
                               .site = test.site};
        TG_PUSH(arena, &pass->region->guards, guard);
    }
}

static void report_restrictions(tg_export_pass *pass, tg_file_region *region)
{
    rebuild_conditions(pass, region); /* without the guards that weights settled */
    const tg_node **reported;
    size_t count = tg_reported_guards(region->conditions, pass->arena, &reported);
    for (size_t i = 0; i < count; i++) {
        tg_sym condition = tg_node_condition(reported[i]);
        if (condition->sources != TG_FROM_INPUT || tg_map_get(&pass->assertions, condition))
            continue;
        const char *text = tg_guard_text(pass->arena, reported[i]);
        const char *message = tg_format(pass->arena, "the file is right only where %s%s", text,
                                        region->outer ? ", or where this line does not run" : "");
        tg_graph_add_finding(pass->model.graph, (tg_finding){"restricted-input", text, message,
                                                             TG_WARNING, reported[i]->site});
    }
}

void tg_guards_report(tg_export_pass *pass)
{
    tg_graph *graph = pass->model.graph;
    tg_buffer lines = {.arena = pass->arena};
    for (size_t k = 0; k < pass->regions.count; k++) {
        tg_file_region *region = pass->regions.items[k];
        for (size_t i = 0; i < region->guards.count; i++)
            if (region->guards.items[i].text)
                tg_buffer_printf(&lines, "%s%s", lines.size ? "\n" : "",
                                 region->guards.items[i].text);
        report_restrictions(pass, region);
    }
    if (lines.size > 0)
        TG_PUSH(graph->arena, &graph->properties,
                (tg_property){TG_ONNX_GUARDS_KEY, tg_buffer_text(&lines)});
}
