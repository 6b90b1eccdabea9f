/* Which boxes a graph's findings are about.
 *
 * Findings are filed under a subject with tag 0, or under a class with a line in the tag: one about
 * a line is reported once, but holds for each layer that runs the line. An alarm is about one call,
 * so it is kept in its box. */
#include "view/findings.h"

#include "passes/failure.h"

/* Which of a line's operators a finding is about. */
typedef enum concern { ALL_OPERATORS, DEAD_OPERATORS, GUARDS, CONCERN_COUNT } concern;

static concern concern_of(const tg_finding *finding)
{
    if (tg_equal(finding->kind, "dead-code"))
        return DEAD_OPERATORS;
    return tg_equal(finding->kind, "value-branch") ? GUARDS : ALL_OPERATORS;
}

static uintptr_t line_tag(tg_site site, concern about)
{
    return (uintptr_t)site.location.line * CONCERN_COUNT + about;
}

static const char *class_at(const tg_diagram *diagram, tg_site site)
{
    return site.scope ? tg_intern(diagram->graph->ctx, site.scope->class_name) : NULL;
}

static bool is_about_a_value(const tg_finding *finding)
{
    static const char *const kinds[] = {"unused-input",     "shape-only-input", "mutated-input",
                                        "unused-parameter", "no-gradient",      "zero-gradient"};
    for (size_t i = 0; i < TG_COUNT(kinds); i++)
        if (tg_equal(finding->kind, kinds[i]))
            return finding->subject != NULL;
    return false;
}

bool tg_is_alarm(const tg_finding *finding)
{
    return tg_equal(finding->kind, "non-finite") || tg_equal(finding->kind, "raised");
}

bool tg_file_findings(tg_diagram *diagram)
{
    const tg_graph *graph = diagram->graph;
    bool has_dead_code = false;
    for (size_t i = 0; i < graph->findings.count; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        tg_map_entry *entry = NULL;
        if (is_about_a_value(finding))
            entry = tg_map_insert(diagram->arena, &diagram->findings,
                                  tg_intern(graph->ctx, finding->subject), 0);
        else if (finding->site.location.line > 0 && !tg_is_alarm(finding))
            entry =
                tg_map_insert(diagram->arena, &diagram->findings, class_at(diagram, finding->site),
                              line_tag(finding->site, concern_of(finding)));
        const tg_finding *earlier = entry ? entry->constant : NULL;
        if (entry && (!earlier || earlier->severity < finding->severity))
            entry->constant = finding;
        has_dead_code = has_dead_code || concern_of(finding) == DEAD_OPERATORS;
    }
    return has_dead_code;
}

/* How likely an operator is to be the one that a finding is about, from least to most. */
typedef enum fit { IS_FINITE, MAY_HOLD_A_MASK, IS_NON_FINITE } fit;

static fit fit_of(const tg_box *box)
{
    fit found = IS_FINITE;
    for (size_t i = 0; i < box->value_count; i++) {
        const tg_statistics *statistics = box->values[i]->statistics;
        if (statistics && statistics->nans + statistics->positive_infinities > 0)
            return IS_NON_FINITE;
        if (statistics && statistics->negative_infinities > 0)
            found = MAY_HOLD_A_MASK;
    }
    return found;
}

static bool is_at(const tg_box *box, tg_site site)
{
    tg_site own = box->node->site;
    return own.scope == site.scope && own.location.line == site.location.line &&
           tg_equal(own.location.file, site.location.file);
}

static tg_box *origin_of(const tg_diagram *diagram, const tg_finding *finding)
{
    const tg_boxes *operators = &diagram->operators;
    if (tg_equal(finding->kind, "raised"))
        return tg_graph_is_partial(diagram->graph) ? operators->items[operators->count - 1] : NULL;
    tg_box *best = NULL;
    bool has_site = finding->site.scope || finding->site.location.file;
    for (size_t i = 0; i < diagram->operators.count; i++) {
        tg_box *box = diagram->operators.items[i];
        if (has_site && is_at(box, finding->site) && (!best || fit_of(box) > fit_of(best)))
            best = box;
        for (size_t k = 0; !has_site && k < box->children.count; k++) {
            tg_box *weight = box->children.items[k];
            if (weight->kind == TG_BOX_WEIGHT &&
                tg_equal(weight->values[0]->name, finding->subject))
                return weight;
        }
    }
    for (size_t i = 0; !best && i < diagram->root->children.count; i++) {
        tg_box *box = diagram->root->children.items[i];
        if (box->kind == TG_BOX_INPUT && tg_equal(box->name, finding->subject))
            best = box;
    }
    return best;
}

void tg_place_alarms(tg_diagram *diagram)
{
    enum { MOST_ALARMS = 64 }; /* each takes a search of the graph */
    const tg_graph *graph = diagram->graph;
    for (size_t i = 0, count = 0; i < graph->findings.count && count < MOST_ALARMS; i++) {
        const tg_finding *finding = &graph->findings.items[i];
        if (!tg_is_alarm(finding))
            continue;
        count++;
        tg_box *origin = origin_of(diagram, finding);
        if (origin && !origin->alarm)
            origin->alarm = finding;
    }
}

static const tg_finding *finding_at(const tg_diagram *diagram, tg_site site, concern about)
{
    const tg_map_entry *entry =
        tg_map_find(&diagram->findings, class_at(diagram, site), line_tag(site, about));
    const tg_finding *finding = entry ? entry->constant : NULL;
    return finding && tg_equal(finding->site.location.file, site.location.file) ? finding : NULL;
}

const tg_finding *tg_box_finding(const tg_diagram *diagram, const tg_box *box)
{
    if (box->alarm)
        return box->alarm;
    if (box->kind == TG_BOX_INPUT || box->kind == TG_BOX_WEIGHT)
        return box->values[0]->name ? tg_map_get(&diagram->findings, box->values[0]->name) : NULL;
    if (diagram->findings.count == 0 || !box->node || box->node->site.location.line <= 0)
        return NULL;
    const tg_finding *finding = finding_at(diagram, box->node->site, ALL_OPERATORS);
    if (finding || !(box->is_dead || tg_node_is_guard(box->node)))
        return finding;
    return finding_at(diagram, box->node->site, box->is_dead ? DEAD_OPERATORS : GUARDS);
}
