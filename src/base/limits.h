/* What the readers refuse, with TG_LIMIT. Each is far above what real models need. */
#ifndef TG_BASE_LIMITS_H
#define TG_BASE_LIMITS_H

enum {
    TG_MAX_NESTING = 64,      /* regions, lists, types or brackets, one inside another */
    TG_MAX_SCOPE_DEPTH = 512, /* modules, one inside another */
    TG_MAX_NAME = 1 << 14,    /* bytes in a name, a path or a schema */
    TG_MAX_NODES = 1 << 22,   /* in a file, nested ones too */
    TG_MAX_VALUES = 1 << 23,  /* in a file */
    TG_MAX_ITEMS = 1 << 24    /* arguments of one node, or items of one list */
};

#endif
