/* mca.h: components, frameworks and variables. */
#ifndef WEFT_ABI_MCA_H
#define WEFT_ABI_MCA_H

#include "component/abi/object.h"

typedef struct {
    int mca_major_version, mca_minor_version, mca_release_version;
    char mca_project_name[16];
    int mca_project_major_version, mca_project_minor_version, mca_project_release_version;
    char mca_type_name[32];
    int mca_type_major_version, mca_type_minor_version, mca_type_release_version;
    char mca_component_name[64];
    int mca_component_major_version, mca_component_minor_version, mca_component_release_version;
    int (*mca_open_component)(void);
    int (*mca_close_component)(void);
    void *unused_query;
    int (*mca_register_component_params)(void);
    uint32_t unused_flags[8];
} mca_base_component_t;

typedef struct {
    uint32_t unused[9];
} mca_base_component_data_t;

/* How a component of Weft's begins: its project and framework, and that one's version. */
#define WEFT_COMPONENT_HEAD(project, framework, major, minor)                                      \
    2, 1, 0, project, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION, framework,     \
        major, minor, 0, "weft", WEFT_MAJOR, WEFT_MINOR, WEFT_RELEASE

typedef struct {
    opal_list_item_t super;
    const mca_base_component_t *cli_component;
} mca_base_component_list_item_t;

typedef struct {
    char *unused_project, *framework_name;
    void *unused[6];
    char *framework_selection;
    int framework_verbose, framework_output;
    opal_list_t framework_components, unused_failed;
} mca_base_framework_t;

enum {
    MCA_BASE_VERBOSE_COMPONENT = 10
};

extern char *mca_base_component_path, *mca_base_system_default_path, *mca_base_user_default_path;
extern bool mca_base_framework_is_open(mca_base_framework_t *framework);
extern bool mca_base_framework_is_registered(mca_base_framework_t *framework);

/* --- Variables --- */

#define OPAL_MCA_PREFIX "OMPI_MCA_"

enum {
    MCA_BASE_VAR_TYPE_INT = 0,
    MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG = 3,
    MCA_BASE_VAR_TYPE_SIZE_T = 4,
    MCA_BASE_VAR_TYPE_STRING = 5,

    MCA_BASE_VAR_SOURCE_DEFAULT = 0,
    MCA_BASE_VAR_SOURCE_OVERRIDE = 5,

    MCA_BASE_VAR_SCOPE_READONLY = 1,
    MCA_BASE_VAR_SCOPE_ALL_EQ = 6,

    MCA_BASE_VAR_FLAG_SETTABLE = 1 << 2,
    MCA_BASE_VAR_FLAG_SYNONYM = 1 << 17,

    OPAL_INFO_LVL_1 = 0,
    OPAL_INFO_LVL_2 = 1,
    OPAL_INFO_LVL_4 = 3,
    OPAL_INFO_LVL_9 = 8,
};

typedef union {
    int intval;
    unsigned long ulval;
    unsigned long long ullval;
    size_t sizetval;
    char *stringval;
} mca_base_var_storage_t;

typedef struct mca_base_var_enum_t {
    opal_object_t super;
    void *unused[4];
    int (*value_from_string)(struct mca_base_var_enum_t *self, const char *word, int *value);
    char unused_rest;
} mca_base_var_enum_t;

typedef struct {
    opal_list_item_t super;
    char *unused_name, *mbvfv_value;
    char unused_rest;
} mca_base_var_file_value_t;

typedef struct {
    opal_object_t super;
    int unused_indices[3], mbv_type;
    char *unused_name, *mbv_full_name;
    void *unused_synonyms[7];
    int mbv_flags, unused_scope, mbv_source, unused_original;
    char *unused_texts[2];
    mca_base_var_enum_t *mbv_enumerator;
    int unused_bind;
    mca_base_var_storage_t *mbv_storage;
    void *mbv_file_value;
} mca_base_var_t;

extern int mca_base_var_register(const char *project, const char *framework, const char *component,
                                 const char *name, const char *help, int type,
                                 mca_base_var_enum_t *words, int bind, int flags, int level,
                                 int scope, void *storage);
extern int mca_base_component_var_register(const mca_base_component_t *component, const char *name,
                                           const char *help, int type, mca_base_var_enum_t *words,
                                           int bind, int flags, int level, int scope,
                                           void *storage);
extern int mca_base_var_deregister(int index);
extern int mca_base_var_find(const char *project, const char *framework, const char *component,
                             const char *name);
extern int mca_base_var_find_by_name(const char *name, int *index);
extern int mca_base_var_get(int index, const mca_base_var_t **variable);
extern int mca_base_var_get_count(void);
extern int opal_util_keyval_parse(const char *path, void (*visit)(const char *, const char *));

/* --- Performance variables --- */

enum {
    MCA_BASE_PVAR_CLASS_COUNTER = 6,
    MCA_BASE_VAR_BIND_NO_OBJECT = 0,
    MCA_BASE_PVAR_FLAG_READONLY = 1 << 7,
    MCA_BASE_PVAR_FLAG_CONTINUOUS = 1 << 8,
};

typedef struct {
    opal_object_t super;
    void *unused[10], *ctx;
    opal_list_t unused_handles;
} mca_base_pvar_t;

extern int mca_base_component_pvar_register(const mca_base_component_t *component, const char *name,
                                            const char *help, int level, int kind, int type,
                                            mca_base_var_enum_t *words, int bind, int flags,
                                            int (*get)(const mca_base_pvar_t *, void *, void *),
                                            void *set, void *notify, void *context);

#endif
