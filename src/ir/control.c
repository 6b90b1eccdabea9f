#include "ir/control.h"

static void list_nodes(const tg_region *region, tg_arena *arena, tg_node_list *list)
{
    for (size_t i = 0; i < region->nodes.count; i++) {
        tg_node *node = region->nodes.items[i];
        TG_PUSH(arena, list, node);
        tg_regions nested = tg_control_regions(node);
        for (size_t k = 0; k < nested.count; k++)
            list_nodes(nested.items[k], arena, list);
    }
}

tg_node_list tg_control_flatten(const tg_region *region, tg_arena *arena)
{
    tg_node_list list = {0};
    list_nodes(region, arena, &list);
    return list;
}

bool tg_region_has_control(const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++)
        if (tg_node_is_control(region->nodes.items[i]))
            return true;
    return false;
}

bool tg_region_writes(const tg_region *region)
{
    for (size_t i = 0; i < region->nodes.count; i++)
        if (tg_node_is_mutating(region->nodes.items[i]) ||
            tg_control_writes(region->nodes.items[i]))
            return true;
    return false;
}

bool tg_control_writes(const tg_node *node)
{
    tg_regions nested = tg_control_regions(node);
    for (size_t k = 0; k < nested.count; k++)
        if (tg_region_writes(nested.items[k]))
            return true;
    return false;
}
