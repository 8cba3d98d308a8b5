/* list.h: an intrusive, circular, doubly linked list. */
#ifndef WEFT_LIST_H
#define WEFT_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Both a list's head and an item's link. An item on no list points to itself. */
typedef struct weft_link {
    struct weft_link *next;
    struct weft_link *previous;
} weft_link;

#define WEFT_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The first item, or NULL. */
#define WEFT_LIST_FIRST(list, type, member)                                                        \
    (weft_list_empty(list) ? NULL : WEFT_CONTAINER((list)->next, type, member))

/* Visits each link. The body may remove `at` only if it then leaves the loop. */
#define WEFT_LIST_EACH(at, list)                                                                   \
    for (weft_link * (at) = (list)->next; (at) != (list); (at) = (at)->next)

static inline void weft_list_init(weft_link *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool weft_list_empty(const weft_link *list)
{
    return list->next == list;
}

static inline bool weft_list_linked(const weft_link *item)
{
    return item->next != item;
}

/* With a list's head as `position`, puts `item` at the front. */
static inline void weft_list_insert_after(weft_link *position, weft_link *item)
{
    item->previous = position;
    item->next = position->next;
    position->next->previous = item;
    position->next = item;
}

static inline void weft_list_append(weft_link *list, weft_link *item)
{
    weft_list_insert_after(list->previous, item);
}

/* Harmless for an item on no list. */
static inline void weft_list_remove(weft_link *item)
{
    item->previous->next = item->next;
    item->next->previous = item->previous;
    weft_list_init(item);
}

/* Removes and returns the first link, or NULL. */
static inline weft_link *weft_list_pop(weft_link *list)
{
    weft_link *item = list->next;
    if (item == list)
        return NULL;
    list->next = item->next;
    item->next->previous = list;
    weft_list_init(item);
    return item;
}

#endif
