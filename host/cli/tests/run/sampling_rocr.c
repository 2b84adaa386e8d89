// AMD's ROCr, which this is linked with, as if its GPUs had PC sampling. It keeps ROCr's rules, and
// makes up samples in the code object that was loaded last.
//
//   OFFERS        "METHOD UNITS LEAST MOST FLAGS" for each configuration
//   SAMPLES       "ADDRESS COUNT" for each batch. The first comes from a thread, and the rest at the
//                 flush. Address 0 stands for one outside the code object
//   FAILS         The call that fails
//   MINOR_VERSION Of AMD's extensions

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <hsa/hsa_ven_amd_pc_sampling.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define FAIL_IF_ASKED(call) if (!strcmp(getenv("FAILS"), call)) return HSA_STATUS_ERROR
#define ENTER(call) assert(session.handle == HANDLE); fputs(" " call, stderr); FAIL_IF_ASKED(call)

enum { HANDLE = 77, LOST_IN_EACH_BATCH = 3 };

static uint64_t load_base;
static hsa_ven_amd_pcs_method_kind_t chosen;
static hsa_ven_amd_pcs_data_ready_callback_t ready;
static void *client;
static char *batches;
static pthread_t thread;

hsa_status_t hsa_system_get_info(hsa_system_info_t key, void *value) {
    if (key != HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR)
        return NEXT(hsa_system_get_info)(key, value);
    *(uint16_t *)value = atoi(getenv("MINOR_VERSION"));
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t agent,
        hsa_code_object_reader_t reader, const char *options, hsa_loaded_code_object_t *loaded) {
    hsa_ven_amd_loader_1_01_pfn_t loader;
    hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
    return NEXT(hsa_executable_load_agent_code_object)(executable, agent, reader, options, loaded)
        ?: loader.hsa_ven_amd_loader_loaded_code_object_get_info(
            *loaded, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &load_base);
}

hsa_status_t hsa_ven_amd_pcs_iterate_configuration(hsa_agent_t agent,
        hsa_ven_amd_pcs_iterate_configuration_callback_t visit, void *data) {
    hsa_ven_amd_pcs_configuration_t it;
    const char *rest = getenv("OFFERS");
    for (int used; sscanf(rest, "%u %u %zu %zu %lu%n", &it.method, &it.units, &it.min_interval,
                          &it.max_interval, &it.flags, &used) == 5; rest += used)
        assert(visit(&it, data) == HSA_STATUS_SUCCESS);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_pcs_create(hsa_agent_t agent, hsa_ven_amd_pcs_method_kind_t method,
        hsa_ven_amd_pcs_units_t units, size_t interval, size_t latency, size_t buffer_size,
        hsa_ven_amd_pcs_data_ready_callback_t callback, void *data, hsa_ven_amd_pcs_t *session) {
    hsa_device_type_t type;
    assert(!hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) && type == HSA_DEVICE_TYPE_GPU);
    assert(buffer_size && buffer_size % (2 * sizeof(perf_sample_hosttrap_v1_t)) == 0);
    fprintf(stderr, "create(%u %u %zu)", method, units, interval);
    FAIL_IF_ASKED("create");
    chosen = method, ready = callback, client = data, batches = getenv("SAMPLES");
    session->handle = HANDLE;
    return HSA_STATUS_SUCCESS;
}

struct Batch { uint64_t pc; size_t count; };

static hsa_status_t copy(void *from, size_t bytes, void *to) {
    struct Batch *batch = from;
    FAIL_IF_ASKED("copy");
    assert(bytes == batch->count * sizeof(perf_sample_hosttrap_v1_t));
    memset(to, 0xee, bytes);
    for (size_t i = 0; i < batch->count; i++)
        if (chosen == HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1)
            ((perf_sample_hosttrap_v1_t *)to)[i].pc = batch->pc;
        else
            ((perf_sample_snapshot_v1_t *)to)[i].pc = batch->pc;
    return HSA_STATUS_SUCCESS;
}

static void *deliver_batch(void *unused) {
    uint64_t address = strtoul(batches, &batches, 0);
    struct Batch batch = {address ? load_base + address : 0x100, strtoul(batches, &batches, 0)};
    ready(client, batch.count * sizeof(perf_sample_hosttrap_v1_t), LOST_IN_EACH_BATCH, copy, &batch);
    return NULL;
}

static void end_thread(void) {
    if (thread)
        pthread_join(thread, NULL);
    thread = 0;
}

hsa_status_t hsa_ven_amd_pcs_start(hsa_ven_amd_pcs_t session) {
    ENTER("start");
    assert(!pthread_create(&thread, NULL, deliver_batch, NULL));
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_pcs_stop(hsa_ven_amd_pcs_t session) {
    ENTER("stop");
    end_thread();
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_pcs_flush(hsa_ven_amd_pcs_t session) {
    ENTER("flush");
    while (*batches)
        deliver_batch(NULL);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_pcs_destroy(hsa_ven_amd_pcs_t session) {
    ENTER("destroy");
    end_thread();
    return HSA_STATUS_SUCCESS;
}
