/* object.h: Open MPI's objects and containers. */
#ifndef WEFT_ABI_OBJECT_H
#define WEFT_ABI_OBJECT_H

#include <pthread.h>
#include <stdlib.h>

#include "component/abi/series.h"

typedef struct opal_object_t opal_object_t;
typedef void (*opal_construct_t)(opal_object_t *object);

typedef struct opal_class_t {
    const char *cls_name;
    struct opal_class_t *cls_parent;
    opal_construct_t cls_construct, cls_destruct;
    int cls_initialized, unused;
    opal_construct_t *cls_construct_array, *cls_destruct_array; /* each ends with NULL */
    size_t cls_sizeof;
} opal_class_t;

struct opal_object_t {
    opal_class_t *obj_class;
    int32_t obj_reference_count;
};

extern int opal_class_init_epoch;
extern void opal_class_initialize(opal_class_t *kind);

static inline void weft_object_construct(void *memory, opal_class_t *kind)
{
    opal_object_t *object = memory;

    if (kind->cls_initialized != opal_class_init_epoch)
        opal_class_initialize(kind);
    *object = (opal_object_t){kind, 1};
    for (opal_construct_t *step = kind->cls_construct_array; *step; step++)
        (*step)(object);
}

static inline void weft_object_destruct(void *memory)
{
    opal_object_t *object = memory;

    for (opal_construct_t *step = object->obj_class->cls_destruct_array; *step; step++)
        (*step)(object);
}

/* NULL when out of memory. */
static inline void *weft_object_new(opal_class_t *kind)
{
    void *object = calloc(1, kind->cls_sizeof);

    if (object)
        weft_object_construct(object, kind);
    return object;
}

static inline void weft_object_retain(void *object)
{
    __atomic_add_fetch(&((opal_object_t *)object)->obj_reference_count, 1, __ATOMIC_RELAXED);
}

static inline void weft_object_release(void *object)
{
    if (__atomic_sub_fetch(&((opal_object_t *)object)->obj_reference_count, 1, __ATOMIC_ACQ_REL))
        return;
    weft_object_destruct(object);
    free(object);
}

/* --- Lists, which are rings through their sentinel --- */

typedef struct opal_list_item_t {
    opal_object_t super;
    struct opal_list_item_t *opal_list_next, *opal_list_prev;
    int32_t unused;
} opal_list_item_t;

typedef struct {
    opal_object_t super;
    opal_list_item_t opal_list_sentinel;
    size_t opal_list_length;
} opal_list_t;

extern opal_class_t opal_list_t_class;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable */
#define WEFT_EACH_ITEM(type, item, list)                                                           \
    for (type *item = (type *)(list)->opal_list_sentinel.opal_list_next;                           \
         (opal_list_item_t *)item != &(list)->opal_list_sentinel;                                  \
         item = (type *)((opal_list_item_t *)item)->opal_list_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Makes `list` a list of that one item. It needs no destructing. */
static inline void weft_list_of_one(opal_list_t *list, opal_list_item_t *item)
{
    weft_object_construct(list, &opal_list_t_class);
    item->opal_list_next = item->opal_list_prev = &list->opal_list_sentinel;
    list->opal_list_sentinel.opal_list_next = list->opal_list_sentinel.opal_list_prev = item;
    list->opal_list_length = 1;
}

static inline void weft_item_remove(opal_list_t *list, const opal_list_item_t *item)
{
    item->opal_list_next->opal_list_prev = item->opal_list_prev;
    item->opal_list_prev->opal_list_next = item->opal_list_next;
    list->opal_list_length--;
}

/* --- Locks --- */

typedef struct opal_mutex_t {
    opal_object_t super;
#if WEFT_OPEN_MPI_5
    pthread_mutex_t m_lock;
#else
    pthread_mutex_t m_lock_pthread;
#endif
    int32_t unused;
} opal_mutex_t;

extern bool opal_uses_threads;

static inline pthread_mutex_t *weft_mutex_of(opal_mutex_t *mutex)
{
#if WEFT_OPEN_MPI_5
    return &mutex->m_lock;
#else
    return &mutex->m_lock_pthread;
#endif
}

/* Like Open MPI, these two lock only in a process whose threads may call it at once. */
static inline void weft_lock_if_threads(pthread_mutex_t *mutex)
{
    if (opal_uses_threads)
        pthread_mutex_lock(mutex);
}

static inline void weft_unlock_if_threads(pthread_mutex_t *mutex)
{
    if (opal_uses_threads)
        pthread_mutex_unlock(mutex);
}

/* --- Tables and free lists --- */

typedef struct {
    opal_object_t super;
    opal_mutex_t lock;
    int unused[2], size, unused_limits[2];
    void *unused_bits, **addr;
} opal_pointer_array_t;

typedef struct {
    opal_list_item_t super;
    void *unused[2];
} opal_free_list_item_t;

/* What follows a free list's `super`, whose size depends on the compiler that built Open MPI. */
typedef struct {
    size_t unused_max, fl_num_allocated, unused_counts[2], fl_frag_size, fl_frag_alignment;
    size_t unused_payload[2];
    opal_class_t *fl_frag_class;
    void *unused_pools[2];
    opal_mutex_t fl_lock;
    uint64_t unused_condition[3];
    opal_list_t fl_allocations;
    void *unused_end[3];
} weft_free_list_body;

typedef struct opal_free_list_t opal_free_list_t;

extern opal_class_t opal_lifo_t_class;

static inline weft_free_list_body *weft_free_list_body_of(opal_free_list_t *list)
{
    return (weft_free_list_body *)((char *)list + opal_lifo_t_class.cls_sizeof);
}

#endif
