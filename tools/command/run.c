/* `tenon run` */
#include "driver/arguments.h"
#include "driver/files.h"
#include "ir/kernel_reads.h"
#include "tools/command/command.h"
#include "tools/command/npy.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct run {
    tn_compilation *compilation;
    tn_context *c;
    const tn_kernel *kernel;
    const char **paths; /* these two are by parameter */
    tn_npy *files;      /* with no data where none is read */
    tn_workload workload;
} run;

static bool ends_in_npy(const char *text) {
    const char *dot = strrchr(text, '.');
    return dot && !strcmp(dot, ".npy");
}

/* The parameter that a setting gives a file for, or -1. A tensor may share its name with a scalar
 * or size, and then the value's ending decides. */
static int parameter_of(const tn_kernel *kernel, tn_setting setting) {
    int tensor = -1, scalar = -1;
    bool is_shared = false;
    TN_EACH (parameter, kernel->parameters)
        if (!strcmp(parameter.array ? parameter.array->name : parameter.scalar->name, setting.name))
            *(parameter.array ? &tensor : &scalar) = parameter_at;
    TN_EACH (size, kernel->sizes)
        is_shared |= !strcmp(size->name, setting.name);
    if (ends_in_npy(setting.value))
        return tensor < 0 ? scalar : tensor;
    return is_shared || scalar >= 0 ? -1 : tensor;
}

static _Noreturn void refuse_file(const run *r, tn_setting setting) {
    tn_names names = {0};
    TN_EACH (array, r->kernel->arrays)
        if (array->role != TN_ROLE_TABLE)
            TN_PUSH(r->c, names, array->name);
    tn_fail(r->c, TN_NOWHERE, "kernel '%s' has no tensor named '%s'%s", r->kernel->name,
            setting.name, tn_suggest(r->c, setting.name, names.items, names.count));
}

/* Takes the paths, and gives the settings that are left. */
static tn_settings take_paths(run *r, tn_settings settings) {
    tn_settings values = {0};
    TN_EACH (setting, settings) {
        int p = parameter_of(r->kernel, setting);
        if (p < 0 && ends_in_npy(setting.value))
            refuse_file(r, setting);
        if (p >= 0 && r->paths[p])
            tn_fail(r->c, TN_NOWHERE, "'%s' is given twice", setting.name);
        if (p < 0)
            TN_PUSH(r->c, values, setting);
        else
            r->paths[p] = setting.value;
    }
    return values;
}

static bool is_output(tn_parameter parameter) {
    return parameter.array && parameter.array->role == TN_ROLE_OUTPUT;
}

static void check_all_given(const run *r) {
    TN_EACH (parameter, r->kernel->parameters) {
        const char *name = r->workload.signature.slots.items[parameter_at].argument.name;
        const char *path = r->paths[parameter_at], *value = r->workload.scalars[parameter_at];
        if (path && value)
            tn_fail(r->c, TN_NOWHERE, "'%s' is given twice", name);
        if (!path && !value)
            tn_fail(r->c, parameter.array ? parameter.array->where : parameter.scalar->where,
                    "'%s' is not given\n  hint: pass %s=%s", name, name,
                    parameter.array ? "PATH.npy" : "VALUE");
    }
}

/* A new file, a pipe or a terminal has nothing to start an output from. */
static bool has_content(const char *path) {
    struct stat status;
    return !stat(path, &status) && status.st_size > 0;
}

static const DLTensor *read_tensor(run *r, int p) {
    const tn_slot *slot = &r->workload.signature.slots.items[p];
    tn_bytes bytes = tn_read_file(r->compilation, r->paths[p], SIZE_MAX / 4, TN_NPY_MAGIC);
    tn_npy *file = &r->files[p];
    *file = tn_npy_decode(r->c, r->paths[p], bytes.data, bytes.size);
    tn_type wanted = slot->argument.type;
    if (file->type != wanted && (wanted != TN_BF16 || file->type != TN_U16))
        tn_fail(r->c, TN_NOWHERE, "%s: '%s' has type %s%s, but the file holds %s", r->paths[p],
                slot->argument.name, tn_type_name(wanted),
                wanted == TN_BF16 ? ", which is stored as bfloat16 or u16" : "",
                tn_type_name(file->type));
    return TN_MAKE(r->c, DLTensor, .data = file->data, .device = {kDLCPU, 0}, .ndim = file->rank,
                   .dtype = slot->dtype, .shape = file->shape);
}

static void read_files_and_find_sizes(run *r) {
    tn_workload *w = &r->workload;
    const DLTensor **tensors = TN_NEW(r->c, const DLTensor *, w->signature.slots.count);
    const tn_old_values *old_values = tn_find_old_values(r->c, r->kernel);
    TN_EACH (parameter, r->kernel->parameters) {
        const char *path = r->paths[parameter_at];
        bool is_read = path != NULL;
        if (is_read && is_output(parameter)) {
            tn_old_values old = old_values[parameter.array->id];
            is_read = (old.may_be_read || old.may_be_kept) && has_content(path);
        }
        if (is_read)
            tensors[parameter_at] = read_tensor(r, parameter_at);
    }
    tn_call_error error;
    if (!tn_check_arguments(
            &(tn_argument_check){&w->signature, tensors, w->values, w->is_known, true, &error}))
        tn_fail(r->c, TN_NOWHERE, "%s: %s", r->paths[error.argument], error.text);
    tn_workload_require_extents(w);
    tn_workload_choose_strides(w, 0);
}

/* Copies a file's dense elements to where the parameter's strides put them. */
static void copy_in(const run *r, int p) {
    const tn_operand *operand = &r->workload.operands[p];
    const tn_npy *file = &r->files[p];
    size_t width = (size_t)tn_type_size(operand->type);
    if (!r->workload.signature.slots.items[p].strides) {
        memcpy(operand->origin, file->data, (size_t)file->count * width);
        return;
    }
    for (int64_t n = 0; n < file->count; n++)
        memcpy(tn_operand_element(operand, n), file->data + (size_t)n * width, width);
    for (int64_t n = 0; n < file->count; n++)
        if (memcmp(tn_operand_element(operand, n), file->data + (size_t)n * width, width) != 0)
            tn_fail(r->c, TN_NOWHERE,
                    "%s: the strides of '%s' put elements in one place that differ in the file",
                    r->paths[p], r->workload.signature.slots.items[p].argument.name);
}

static tn_bytes encode_output(const run *r, int p) {
    const tn_operand *operand = &r->workload.operands[p];
    tn_npy array = {operand->type, operand->shape.rank, .count = operand->shape.count,
                    .data = operand->origin};
    memcpy(array.shape, operand->shape.extents, sizeof array.shape);
    if (r->workload.signature.slots.items[p].strides) {
        size_t width = (size_t)tn_type_size(operand->type);
        array.data = tn_allocate(r->c, (size_t)array.count * width);
        for (int64_t n = 0; n < array.count; n++)
            memcpy(array.data + (size_t)n * width, tn_operand_element(operand, n), width);
    }
    tn_bytes bytes;
    bytes.data = tn_npy_encode(r->c, &array, &bytes.size);
    return bytes;
}

static void write_outputs(const run *r) {
    TN_LIST(tn_pending_file) files = {0};
    TN_EACH (parameter, r->kernel->parameters)
        if (is_output(parameter)) {
            tn_protect_inputs(r->compilation, r->kernel, r->paths[parameter_at]);
            tn_pending_file pending = tn_file_begin(r->compilation, r->paths[parameter_at]);
            tn_file_write(r->c, &pending, NULL, encode_output(r, parameter_at));
            TN_PUSH(r->c, files, pending);
        }
    tn_files_commit(r->compilation, files.items, files.count);
}

static void check_can_save(tn_context *c, const tn_kernel *kernel, const tn_array *temporary) {
    const char *obstacle = NULL;
    TN_EACH (extent, temporary->extents)
        obstacle = extent ? obstacle : "not all its axes have an extent, as in 'i in N'";
    TN_EACH (definition, kernel->definitions)
        if (definition->array == temporary && !definition->name && definition->loops.count)
            obstacle = "it lasts for only one iteration of its 'for'";
    if (obstacle)
        tn_fail(c, temporary->where, "cannot save '%s': %s", temporary->name, obstacle);
}

/* Makes an output of each temporary that is given a file. False if there is none. */
static bool expose_temporaries(tn_context *c, tn_kernel *kernel, tn_settings settings) {
    int count = kernel->parameters.count;
    TN_EACH (array, kernel->arrays)
        TN_EACH (setting, settings) {
            if (array->role != TN_ROLE_TEMPORARY || strcmp(array->name, setting.name) != 0 ||
                !ends_in_npy(setting.value) || parameter_of(kernel, setting) >= 0)
                continue;
            check_can_save(c, kernel, array);
            ((tn_array *)array)->role = TN_ROLE_OUTPUT;
            TN_PUSH(c, kernel->parameters, (tn_parameter){.array = array});
        }
    return kernel->parameters.count > count;
}

typedef struct attempt {
    tn_request *request;
    tn_lowered lowered;
} attempt;

static void translate(void *data) {
    attempt *a = data;
    a->lowered = tn_translate(a->request);
}

/* A schedule may inline a temporary or compute it in pieces, which no output allows. */
static tn_lowered translate_exposed(tn_context *c, tn_request *request) {
    attempt a = {.request = request};
    if (tn_try(c, translate, &a))
        return a.lowered;
    const char *cause = tn_format(c, "%s", c->error);
    request->schedules = (tn_schedules){0};
    translate(&a);
    fprintf(
        stderr,
        "tenon: note: the schedule does not apply to whole temporaries, so the automatic one is "
        "used\n  %s\n",
        cause);
    return a.lowered;
}

static void run_kernel(tn_compilation *compilation, void *data) {
    const tn_command *command = data;
    tn_context *c = &compilation->context;
    tn_request request = tn_request_for(compilation, tn_jit_target(compilation));
    tn_lowered lowered = tn_translate(&request);
    if (expose_temporaries(c, compilation->kernel, command->settings))
        lowered = translate_exposed(c, &request);
    int count = compilation->kernel->parameters.count;
    run r = {compilation, c, compilation->kernel, TN_NEW(c, const char *, count),
             .files = TN_NEW(c, tn_npy, count)};
    r.workload = tn_workload_begin(c, &request, take_paths(&r, command->settings));
    check_all_given(&r);
    read_files_and_find_sizes(&r);
    tn_workload_allocate(&r.workload);
    for (int p = 0; p < count; p++)
        if (r.files[p].data)
            copy_in(&r, p);

    tn_module **module = tn_hold_module(compilation);
    *module = tn_module_make(compilation, &request, &lowered);
    tn_workload_call(&r.workload, *module);
    write_outputs(&r);
}

void tn_command_run(tn_command *command) {
    tn_command_compile(command, command->kernels.items[0], run_kernel);
}
