#ifndef TG_READING_PURPOSE_H
#define TG_READING_PURPOSE_H

/* How much of a file is read. */
typedef enum tg_purpose {
    TG_TO_SHOW,  /* its structure; it must hold a graph */
    TG_TO_CHECK, /* also each record of an event file; that there is no graph is a finding */
    TG_TO_EXPORT /* its structure and weights; what the IR cannot hold is a TG_BLOCKER */
} tg_purpose;

#endif
