#include "view/totals.h"

#include <math.h>

#include "reading/literals.h"
#include "view/findings.h"

static const double LOWEST_HALF = -65504, NEAR_LOWEST_FLOAT = -3e38;

int64_t tg_capped_sum(int64_t a, int64_t b)
{
    return b <= 0 ? a : a <= INT64_MAX - b ? a + b : INT64_MAX;
}

int64_t tg_value_bytes(const tg_value *value)
{
    const tg_type *type = &value->type;
    int64_t count = type->kind == TG_TYPE_TENSOR ? tg_type_numel_hint(type) : 0;
    int64_t bits = tg_dtype_about(type->dtype)->bits;
    if (count <= 0 || bits <= 0)
        return 0;
    return count <= (INT64_MAX - 7) / bits ? (count * bits + 7) / 8 : INT64_MAX;
}

int64_t tg_result_bytes(const tg_box *box)
{
    const tg_node *node = box->node;
    if (!node || box->is_marker || tg_node_is_literal(node))
        return 0;
    int64_t total = 0;
    for (size_t i = 0; i < node->result_count; i++)
        if (!node->results[i]->view_of)
            total = tg_capped_sum(total, tg_value_bytes(node->results[i]));
    return total;
}

void tg_visit_parameters(const tg_box *box, void (*visit)(void *state, const tg_value *parameter),
                         void *state)
{
    if (box->kind == TG_BOX_WEIGHT && box->values[0]->origin == TG_ORIGIN_PARAMETER)
        visit(state, box->values[0]);
    if (!box->node || box->node->op->schema || box->is_marker)
        return;
    for (size_t i = 0; i < box->node->arg_count; i++) {
        const tg_value *parameter = tg_parameter_in_node(box->node, i);
        if (parameter)
            visit(state, parameter);
    }
}

/* Parameters. */

static const char *user_of(const tg_box *weight)
{
    const tg_node *node = weight->parent->node;
    return node && node->site.scope ? node->site.scope->path : "";
}

/* A parameter is tied if modules of different paths use it in the forward pass. */
static void find_tied(const tg_diagram *diagram, tg_boxes boxes)
{
    const char **first_users = TG_ARRAY(diagram->arena, const char *, diagram->value_count);
    bool *is_tied = TG_ARRAY(diagram->arena, bool, diagram->value_count);
    for (size_t i = 0; i < boxes.count; i++) {
        const tg_box *box = boxes.items[i];
        if (box->kind != TG_BOX_WEIGHT || box->values[0]->origin != TG_ORIGIN_PARAMETER ||
            !box->parent->node || box->is_backward || box->is_update)
            continue;
        uint32_t id = box->values[0]->id;
        first_users[id] = first_users[id] ? first_users[id] : user_of(box);
        is_tied[id] = is_tied[id] || !tg_equal(first_users[id], user_of(box));
    }
    for (size_t i = 0; i < boxes.count; i++)
        if (boxes.items[i]->kind == TG_BOX_WEIGHT)
            boxes.items[i]->is_tied = is_tied[boxes.items[i]->values[0]->id];
}

typedef struct parameter_counter {
    tg_totals *totals;
    const tg_totals **counted_for; /* by value id */
} parameter_counter;

static void count_parameter(void *state, const tg_value *parameter)
{
    const parameter_counter *self = state;
    if (self->counted_for[parameter->id] == self->totals)
        return;
    self->counted_for[parameter->id] = self->totals;
    int64_t count = tg_type_numel_hint(&parameter->type);
    self->totals->parameters = tg_capped_sum(self->totals->parameters, count);
    self->totals->frozen = tg_capped_sum(self->totals->frozen, parameter->is_frozen ? count : 0);
}

/* Values. */

/* A mask of the type's lowest number says nothing about the size of the others. */
static double peak_of(const tg_statistics *statistics)
{
    bool is_masked = statistics->minimum == LOWEST_HALF || statistics->minimum < NEAR_LOWEST_FLOAT;
    return fmax(fabs(statistics->maximum), is_masked ? 0 : fabs(statistics->minimum));
}

static void add_value(tg_totals *totals, const tg_box *box, const tg_value *value)
{
    const tg_statistics *statistics = value->statistics;
    if (!statistics)
        return;
    if (statistics->has_gradient)
        totals->gradient_norm = isfinite(statistics->gradient_norm)
                                    ? fmax(totals->gradient_norm, statistics->gradient_norm)
                                    : INFINITY;
    totals->has_nan |= statistics->nans > 0;
    totals->has_infinity |= statistics->positive_infinities > 0;
    if (box->kind != TG_BOX_WEIGHT &&
        tg_dtype_about(value->type.dtype)->category >= TG_CATEGORY_FLOAT)
        totals->peak = fmax(totals->peak, peak_of(statistics));
}

/* Sums. */

static int rank_of_finding(const tg_finding *finding)
{
    if (!finding || tg_equal(finding->kind, "dead-code"))
        return -1;
    return tg_is_alarm(finding) ? TG_BLOCKER + 1 : (int)finding->severity;
}

static void add_finding(tg_totals *totals, const tg_finding *finding)
{
    if (rank_of_finding(finding) > rank_of_finding(totals->finding))
        totals->finding = finding;
}

static void add_boxes(tg_totals *sum, tg_box *const *boxes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const tg_totals *part = boxes[i]->totals;
        sum->has_tied |= part->has_tied;
        sum->bytes = tg_capped_sum(sum->bytes, part->bytes);
        sum->nanoseconds = tg_capped_sum(sum->nanoseconds, part->nanoseconds);
        sum->peak = fmax(sum->peak, part->peak);
        sum->gradient_norm = fmax(sum->gradient_norm, part->gradient_norm);
        sum->has_nan |= part->has_nan;
        sum->has_infinity |= part->has_infinity;
        add_finding(sum, part->finding);
    }
}

static const char *change_among(tg_box *const *boxes, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!tg_equal(boxes[i]->totals->change, boxes[0]->totals->change))
            return "changed";
    return count > 0 ? boxes[0]->totals->change : NULL;
}

const tg_totals *tg_totals_of(tg_arena *arena, tg_box *const *boxes, size_t count)
{
    tg_totals sum = {.peak = -1, .gradient_norm = -1, .change = change_among(boxes, count)};
    add_boxes(&sum, boxes, count);
    return TG_COPY(arena, tg_totals, &sum, 1);
}

static tg_totals totals_of(const tg_diagram *diagram, const tg_box *box)
{
    tg_totals totals = {.has_tied = box->is_tied,
                        .bytes = tg_result_bytes(box),
                        .nanoseconds = box->node ? tg_capped_sum(0, box->node->nanoseconds) : 0,
                        .peak = -1,
                        .gradient_norm = -1};
    add_finding(&totals, tg_box_finding(diagram, box));
    for (size_t i = 0; i < box->value_count; i++)
        add_value(&totals, box, box->values[i]);
    add_boxes(&totals, box->children.items, box->children.count);
    if (box->scope && box->scope->nanoseconds > totals.nanoseconds)
        totals.nanoseconds = box->scope->nanoseconds;
    if (box->mark)
        totals.change = box->mark->word;
    else if (box->kind == TG_BOX_GROUP)
        totals.change = change_among(box->children.items, box->children.count);
    return totals;
}

void tg_total_up(tg_diagram *diagram)
{
    tg_boxes boxes = tg_diagram_list(diagram);
    find_tied(diagram, boxes);
    tg_totals *all = TG_ARRAY(diagram->arena, tg_totals, boxes.count);
    parameter_counter counter = {NULL,
                                 TG_ARRAY(diagram->arena, const tg_totals *, diagram->value_count)};
    for (size_t i = boxes.count; i-- > 0;) {
        tg_box *box = boxes.items[i];
        all[i] = totals_of(diagram, box);
        box->totals = counter.totals = &all[i];
        for (size_t at = box->begin; at < box->end && !box->is_backward && !box->is_update; at++)
            tg_visit_parameters(boxes.items[at], count_parameter, &counter);
    }
}

bool tg_box_needs_attention(const tg_box *box)
{
    const tg_totals *totals = box->totals;
    return totals->change || (totals->finding && tg_is_alarm(totals->finding));
}
