/* launcher.h: the store of keys that the launcher keeps. From 5.0 on that is PMIx's standard
 * interface, whose header an installation may lack too. */
#ifndef WEFT_ABI_LAUNCHER_H
#define WEFT_ABI_LAUNCHER_H

#include "component/abi/process.h"

extern bool opal_pmix_base_async_modex, opal_pmix_collect_all_data;

#if WEFT_OPEN_MPI_5
#define PMIX_IMMEDIATE         "pmix.immediate"
#define PMIX_COLLECT_DATA      "pmix.collect"
#define PMIX_GET_REFRESH_CACHE "pmix.get.refresh"

enum {
    PMIX_SUCCESS = 0,
    PMIX_GLOBAL = 3,
    PMIX_BOOL = 1,
    PMIX_BYTE_OBJECT = 27
};

typedef struct {
    char nspace[256];
    uint32_t rank;
} pmix_proc_t;

typedef struct {
    char *bytes;
    size_t size;
} pmix_byte_object_t;

typedef struct {
    uint16_t type;
    union {
        bool flag;
        pmix_byte_object_t bo;
        void *unused[3];
    } data;
} pmix_value_t;

typedef struct {
    char key[512];
    uint32_t unused_flags;
    pmix_value_t value;
} pmix_info_t;

extern WEFT_WEAK int opal_pmix_convert_jobid(char *nspace, uint32_t jobid);
extern const char *PMIx_Get_version(void);
extern int PMIx_Put(uint8_t scope, const char *key, pmix_value_t *value);
extern int PMIx_Commit(void);
extern int PMIx_Fence(const pmix_proc_t *procs, size_t proc_count, const pmix_info_t *flags,
                      size_t count);
extern int PMIx_Get(const pmix_proc_t *proc, const char *key, const pmix_info_t *flags,
                    size_t count, pmix_value_t **value);
extern WEFT_WEAK int PMIx_Get_nb(const pmix_proc_t *proc, const char *key, const pmix_info_t *flags,
                                 size_t count, void (*done)(int, pmix_value_t *, void *),
                                 void *context);
#else
#define OPAL_PMIX_IMMEDIATE "pmix.immediate"
#define OPAL_PMIX_OPTIONAL  "pmix.optional"
#define OPAL_PMIX_JOB_SIZE  "pmix.job.size"

enum {
    OPAL_PMIX_GLOBAL = 3,
    OPAL_BOOL = 2,
    OPAL_UINT32 = 14,
    OPAL_BYTE_OBJECT = 20
};
__extension__ enum {
    OPAL_VPID_WILDCARD = UINT32_MAX - 1
};

typedef struct {
    int32_t size;
    uint8_t *bytes;
} opal_byte_object_t;

typedef struct {
    opal_list_item_t super;
    char *key;
    uint8_t type;
    union {
        bool flag;
        uint32_t uint32;
        opal_byte_object_t bo;
        void *unused[10];
    } data;
} opal_value_t;

typedef struct {
    void *unused_before[5];
    int (*commit)(void);
    int (*fence)(opal_list_t *procs, int collect);
    void *unused_fence;
    int (*put)(int scope, opal_value_t *value);
    int (*get)(const opal_process_name_t *name, const char *key, opal_list_t *flags,
               opal_value_t **value);
    void *unused[44];
} opal_pmix_base_module_t;

extern WEFT_WEAK opal_class_t opal_value_t_class;
extern WEFT_WEAK opal_pmix_base_module_t opal_pmix;
#endif

#endif
