/* An optimizer's step: a call after the backward pass that gives parameters new values. */
#include "view/arrange.h"

/* The parameter whose new value the operator makes; or NULL. */
static const tg_value *updated_by(const tg_box *box)
{
    for (size_t i = 0; i < box->children.count; i++) {
        const tg_output *output = box->children.items[i]->output;
        if (output && output->role != TG_ROLE_GRADIENT &&
            output->target->origin == TG_ORIGIN_PARAMETER)
            return output->target;
    }
    return NULL;
}

static void mark_update(tg_box *box)
{
    box->is_update = true;
    for (size_t i = 0; i < box->children.count; i++)
        mark_update(box->children.items[i]);
}

/* Notes for each of the step's operators the parameter that it works towards, or else works on. */
static void find_targets(const tg_box *step, const tg_value **targets)
{
    for (size_t i = step->children.count; i-- > 0;) {
        const tg_box *box = step->children.items[i];
        if (box->node && updated_by(box))
            targets[box->id] = updated_by(box);
        for (size_t k = 0; targets[box->id] && k < box->wires.count; k++)
            if (box->wires.items[k].from->parent == step)
                targets[box->wires.items[k].from->id] = targets[box->id];
    }
    for (size_t i = 0; i < step->children.count; i++) {
        const tg_box *box = step->children.items[i];
        for (size_t k = 0; !targets[box->id] && k < box->wires.count; k++)
            targets[box->id] = targets[box->wires.items[k].from->id];
    }
}

/* Makes a group of the operators for each parameter. */
static void gather_by_parameter(tg_diagram *diagram, tg_box *step, const tg_value *const *targets)
{
    tg_map groups = {0};
    size_t kept = 0;
    for (size_t i = 0; i < step->children.count; i++) {
        tg_box *box = step->children.items[i];
        const tg_value *target = targets[box->id];
        tg_box *group = target ? tg_map_get(&groups, target) : NULL;
        if (group) {
            TG_PUSH(diagram->arena, &group->children, box);
            group->operator_count += box->operator_count;
            box->parent = group;
            continue;
        }
        if (target) {
            box = tg_wrap_boxes(diagram, &box, 1, target->name);
            tg_map_put(diagram->arena, &groups, target, box);
        }
        step->children.items[kept++] = box;
    }
    step->children.count = kept;
}

void tg_gather_updates(tg_diagram *diagram)
{
    bool is_after_backward = false;
    for (size_t i = 0; i < diagram->operators.count; i++) {
        const tg_box *box = diagram->operators.items[i];
        is_after_backward = is_after_backward || box->is_backward;
        tg_box *step = box->parent;
        if (!is_after_backward || box->is_backward || box->is_update || !step->scope ||
            !updated_by(box))
            continue;
        const tg_value **targets = TG_ARRAY(diagram->arena, const tg_value *, diagram->box_count);
        find_targets(step, targets);
        gather_by_parameter(diagram, step, targets);
        mark_update(step);
    }
}
