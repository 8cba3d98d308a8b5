/* Open MPI's loader (mca_base_component_repository_open) checks only the MCA version, which all
 * series share. Layouts differ between them, between releases of 5.0, and with configure's options.
 * But each class records its size, and the dynamic linker knows that of each variable. */
#include "component/abi/check.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/units.h"
#include "component/abi/btl.h"
#include "component/abi/coll.h"
#include "component/abi/launcher.h"
#include "component/abi/osc.h"
#include "component/abi/runtime.h"

#define QUOTE(major, minor)  #major "." #minor
#define SERIES(major, minor) QUOTE(major, minor)
#define OUR_SERIES           SERIES(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION)

#define REBUILD "Build Weft again, with this Open MPI's mpicc on PATH."

unsigned long weft_release;

typedef struct {
    const char *symbol;
    size_t size;
} expectation;

#define CLASS(type)                                                                                \
    {                                                                                              \
#type "_class", sizeof(type)                                                               \
    }
#define VARIABLE(name)                                                                             \
    {                                                                                              \
#name, sizeof(name)                                                                        \
    }

static const expectation classes[] = {
    CLASS(opal_list_item_t),
    CLASS(opal_list_t),
    CLASS(opal_mutex_t),
    CLASS(opal_pointer_array_t),
    CLASS(opal_free_list_item_t),
    CLASS(mca_base_component_list_item_t),
    CLASS(mca_base_var_t),
    CLASS(mca_base_pvar_t),
    CLASS(opal_datatype_t),
    CLASS(opal_convertor_t),
    CLASS(opal_proc_t),
    CLASS(ompi_group_t),
    CLASS(ompi_communicator_t),
    CLASS(ompi_request_t),
    CLASS(mca_pml_base_request_t),
    CLASS(mca_btl_base_descriptor_t),
    CLASS(mca_btl_base_selected_module_t),
    CLASS(mca_bml_base_endpoint_t),
    CLASS(ompi_win_t),
#if !WEFT_OPEN_MPI_5
    CLASS(opal_value_t),
#endif
};

static const expectation variables[] = {
    VARIABLE(opal_process_info),
    VARIABLE(opal_btl_base_framework),
    VARIABLE(mca_btl_base_active_message_trigger),
    VARIABLE(mca_pml),
    VARIABLE(mca_pml_base_selected_component),
    VARIABLE(ompi_request_functions),
#if WEFT_OPEN_MPI_5
    VARIABLE(opal_accelerator),
#else
    VARIABLE(opal_pmix),
#endif
#if WEFT_OPEN_MPI_ULFM
    VARIABLE(ompi_group_afp_mutex),
#endif
};

/* These two give 0 if there is no such symbol. */
static size_t size_of_class(const char *symbol)
{
    const opal_class_t *kind = dlsym(RTLD_DEFAULT, symbol);

    return kind ? kind->cls_sizeof : 0;
}

static size_t size_of_variable(const char *symbol)
{
    const void *address = dlsym(RTLD_DEFAULT, symbol);
    const ElfW(Sym) *entry = NULL;

    if (address)
        dladdr1(address, &(Dl_info){0}, (void **)&entry, RTLD_DL_SYMENT);
    return entry ? entry->st_size : 0;
}

/* The name of the first that differs, or NULL. */
static const char *find_difference(void)
{
    for (size_t i = 0; i < WEFT_COUNT_OF(classes); i++)
        if (size_of_class(classes[i].symbol) != classes[i].size)
            return classes[i].symbol;
    for (size_t i = 0; i < WEFT_COUNT_OF(variables); i++)
        if (size_of_variable(variables[i].symbol) != variables[i].size)
            return variables[i].symbol;
    if (mca_coll_base_module_t_class.cls_sizeof > sizeof(mca_coll_base_module_t))
        return mca_coll_base_module_t_class.cls_name;

    size_t padding = size_of_class("opal_free_list_t_class") - opal_lifo_t_class.cls_sizeof -
                     sizeof(weft_free_list_body);
    return padding < _Alignof(max_align_t) ? NULL : "opal_free_list_t_class";
}

/* Such a program's MPI functions, which we call too, take other handles than those of mpi.h. */
static bool uses_standard_abi(void)
{
    int major = -1;

#if WEFT_OPEN_MPI_6
    PMPI_Abi_get_version(&major, &(int){0});
#endif
    return major > 0;
}

bool weft_abi_matches(weft_text *why)
{
    static const char ours[] = "Open MPI v" OUR_SERIES ".";
    char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    const char *difference = NULL;

    PMPI_Get_library_version(running, &(int){0});
    running[strcspn(running, ",")] = '\0';
    if (strncmp(running, ours, strlen(ours)) != 0) {
        weft_text_add(why, "it was built for Open MPI " OUR_SERIES ", and this is %s. " REBUILD,
                      running);
    } else if (uses_standard_abi()) {
        weft_text_add(why, "the program uses MPI's standard ABI. Build it with mpicc.");
    } else if (size_of_class("opal_object_t_class") != sizeof(opal_object_t)) {
        weft_text_add(why, "this %s is a debugging build. Use one without --enable-debug.",
                      running);
    } else if ((difference = find_difference())) {
        weft_text_add(why,
                      "this %s has another layout of %s. " REBUILD
                      " If it was built so, it does not know this release or its options.",
                      running, difference);
    } else {
        weft_release = strtoul(running + strlen(ours), NULL, 10);
        return true;
    }
    return false;
}

static bool is_same_folder(const char *one, const char *other)
{
    struct stat a;
    struct stat b;

    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Every Open MPI of an account loads what is in this folder. If that one's library has another name
 * and is private to the program, our calls go to a library that nobody has started. */
static bool is_meant_for_another(const char *path)
{
    return mca_base_var_get_count() == 0 ||
           (strstr(path, "/.openmpi/components/") &&
            !is_same_folder(opal_install_dirs.prefix, WEFT_MPI_PREFIX));
}

static bool speaks_for_host(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");

    rank = rank ? rank : getenv("SLURM_LOCALID");
    return !rank || strcmp(rank, "0") == 0;
}

bool weft_abi_admits_component(bool explain)
{
    Dl_info file = {.dli_fname = "mca_btl_weft.so"};
    char host[256] = "";
    weft_text why = {0};
    weft_text line = {0};

    dladdr(classes, &file);
    if (is_meant_for_another(file.dli_fname))
        return false;
    if (weft_abi_matches(&why))
        return true;
    gethostname(host, sizeof host - 1);
    /* In one write, or the lines of different hosts may mix. */
    weft_text_add(&line, "weft: %s: %.400s is not used: %s\n", host, file.dli_fname, why.string);
    if (explain && speaks_for_host())
        fputs(line.string, stderr);
    return false;
}
