#include "component/launcher.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#if WEFT_OPEN_MPI_5
/* weft-info cannot link to these, since mpicc does not say where Open MPI's own PMIx is. */
#define PMIX(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

pmix_proc_t weft_launcher_name(opal_process_name_t name)
{
    pmix_proc_t proc = {.rank = name.vpid};

    opal_pmix_convert_jobid(proc.nspace, name.jobid);
    return proc;
}

long weft_launcher_generation(void)
{
    const char *version = PMIX(PMIx_Get_version)();

    return strtol(version + strcspn(version, "0123456789"), NULL, 10);
}

int weft_launcher_publish(const char *key, void *data, size_t size)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, size}};

    return PMIX(PMIx_Put)(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS ? OPAL_SUCCESS
                                                                    : OPAL_ERR_UNREACH;
}

void *weft_launcher_get(const opal_proc_t *proc, const char *key, const char *directive,
                        size_t *size)
{
    pmix_info_t flag = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t name = weft_launcher_name(proc->proc_name);
    pmix_value_t *value = NULL;

    snprintf(flag.key, sizeof flag.key, "%s", directive ? directive : "");
    if (PMIX(PMIx_Get)(&name, key, directive ? &flag : NULL, directive ? 1 : 0, &value) !=
            PMIX_SUCCESS ||
        !value)
        return NULL;

    void *data = value->data.bo.bytes;
    *size = value->data.bo.size;
    free(value);
    return data;
}

bool weft_launcher_fence(void)
{
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                        .value = {.type = PMIX_BOOL, .data.flag = true}};

    return PMIX(PMIx_Commit)() == PMIX_SUCCESS &&
           PMIX(PMIx_Fence)(NULL, 0, &collect, 1) == PMIX_SUCCESS;
}

size_t weft_launcher_job_size(void)
{
    return opal_process_info.num_procs;
}
#else
/* A value that is not destructed, so that it frees nothing that it was lent. */
static void lend(opal_value_t *value, const char *key, uint8_t type)
{
    weft_object_construct(value, &opal_value_t_class);
    value->key = (char *)key;
    value->type = type;
}

int weft_launcher_publish(const char *key, void *data, size_t size)
{
    opal_value_t value;

    lend(&value, key, OPAL_BYTE_OBJECT);
    value.data.bo = (opal_byte_object_t){(int32_t)size, data};
    return opal_pmix.put(OPAL_PMIX_GLOBAL, &value);
}

/* For weft_object_release, or NULL. */
static opal_value_t *get(opal_process_name_t name, const char *key, const char *directive)
{
    opal_value_t *value = NULL;
    opal_value_t flag;
    opal_list_t flags;

    lend(&flag, directive, OPAL_BOOL);
    flag.data.flag = true;
    weft_list_of_one(&flags, &flag.super);
    int status = opal_pmix.get(&name, key, directive ? &flags : NULL, &value);
    return status == OPAL_SUCCESS ? value : NULL;
}

void *weft_launcher_get(const opal_proc_t *proc, const char *key, const char *directive,
                        size_t *size)
{
    opal_value_t *value = get(proc->proc_name, key, directive);

    if (!value)
        return NULL;

    void *data = value->data.bo.bytes;
    *size = (size_t)value->data.bo.size;
    value->data.bo.bytes = NULL;
    weft_object_release(value);
    return data;
}

bool weft_launcher_fence(void)
{
    return opal_pmix.commit() == OPAL_SUCCESS && opal_pmix.fence(NULL, true) == OPAL_SUCCESS;
}

size_t weft_launcher_job_size(void)
{
    opal_process_name_t job = {weft_own_name().jobid, OPAL_VPID_WILDCARD};
    opal_value_t *value = get(job, OPAL_PMIX_JOB_SIZE, OPAL_PMIX_OPTIONAL);

    if (!value)
        return 0;

    size_t size = value->type == OPAL_UINT32 ? value->data.uint32 : 0;
    weft_object_release(value);
    return size;
}
#endif
