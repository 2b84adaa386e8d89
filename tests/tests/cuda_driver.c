// A stand-in for libcuda.so.1. It runs no PTX: a kernel ends at once, except that `never_ends` runs
// until its flag is set. Calls in which the real driver would wait for that kernel abort.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OTHER = 1, STAMP, WAITER, WILD, SIZER };
enum { INVALID_PTX = 218, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { QUEUE_DEPTH = 500, MAX_EVENTS = 4096 };

static volatile uint32_t *flag;
static int queued, fault;
static _Atomic int events;
static char recorded[MAX_EVENTS];

static int running(void) { return flag && !*flag; }

static int waits(const char *call) {
    if (running()) {
        fprintf(stderr, "%s would wait for the running kernel\n", call);
        abort();
    }
    flag = NULL;
    return 0;
}

static int is(const char *mode) { return !strcmp(getenv("STUB_MODE"), mode); }
static int allocate(void **at, size_t bytes) { return posix_memalign(at, 256, bytes) ? 2 : 0; }

int cuInit(void) { return is("no device") ? 100 : 0; }
int cuGetErrorName(int status, const char **text) { *text = "STUB_ERROR"; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "stub words"; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "Stub"); return 0; }
int cuDeviceGetAttribute(int *value, int which) {
    switch (which) {
    case 2: case 3: case 39: *value = 1024; break;
    case 4: *value = 64; break;
    case 8: *value = 49152; break;
    case 5: *value = INT32_MAX; break;
    case 6: case 7: *value = 65535; break;
    case 75: *value = is("old") ? 6 : 9; break;
    default: *value = 1;
    }
    return 0;
}
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxPushCurrent_v2(void) { return 0; }
int cuCtxPopCurrent_v2(void) { return 0; }
int cuCtxSynchronize(void) { return waits(__func__); }
int cuCtxGetLimit(size_t *value) { *value = 0; return 0; }
int cuCtxSetLimit(void) { return waits(__func__); }
int cuMemAlloc_v2(void **at, size_t bytes) { return allocate(at, bytes); }
int cuMemHostAlloc(void **at, size_t bytes) { return allocate(at, bytes); }
int cuMemFree_v2(void *at) { waits(__func__); free(at); return 0; }
int cuMemFreeHost(void *at) { waits(__func__); free(at); return 0; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyAsync(void *to, void *from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { *bytes = 1ul << 34; return 0; }
int cuModuleLoadDataEx(void *module, const char *ptx, unsigned count, int *keys, void **values) {
    if (is("bad ptx") && strstr(ptx, "never_ends")) {
        for (unsigned i = 0; i < count; i++)
            if (keys[i] == 5) strcpy(values[i], "line 1: the stub objects");
        return INVALID_PTX;
    }
    return waits(__func__);
}
int cuModuleUnload(void) { return waits(__func__); }
int cuModuleGetFunction(uint64_t *function, void *module, const char *name) {
    *function = !strcmp(name, "stamp") ? STAMP
              : !strcmp(name, "never_ends") ? WAITER
              : !strcmp(name, "store_one") ? WILD
              : !strcmp(name, "lds_size") ? SIZER : OTHER;
    return waits(__func__);
}
int cuModuleGetGlobal_v2(void) { return NOT_FOUND; }
int cuFuncGetAttribute(int *value) { *value = 1024; return 0; }
int cuStreamCreate(void) { return waits(__func__); }
int cuStreamSynchronize(void) { return 0; }
int cuStreamWaitEvent(void *stream, uintptr_t event) {
    if (!recorded[event]) abort();
    return 0;
}
int cuEventCreate(uintptr_t *event) { *event = events++; return events > MAX_EVENTS ? 2 : 0; }
int cuEventDestroy_v2(void) { return 0; }
int cuEventRecord(uintptr_t event) { recorded[event] = 1; return 0; }
// An event that was never recorded has happened, as it has for the real driver.
int cuEventQuery(uintptr_t event) {
    if (is("flags only")) abort();
    return fault ? fault : recorded[event] && running() ? NOT_READY : 0;
}
#ifndef NO_FLAGS
int cuStreamWriteValue32_v2(void *stream, uint32_t *at, uint32_t value) {
    if (!fault && !running()) *at = value;
    return 0;
}
#endif
#ifndef INCOMPLETE
int cuLaunchKernel(uint64_t function, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty,
                   unsigned tz, unsigned shared, void *stream, void **unused, void **extra) {
    void *first = *(void **)extra[1];
    queued = running() ? queued + 1 : 0;
    if (queued > QUEUE_DEPTH) waits(__func__);
    if (function == STAMP) *(uint64_t *)first = 1;
    if (function == SIZER) *(uint64_t *)first = shared;
    if (function == WAITER) flag = first;
    if (function == WILD) fault = ILLEGAL_ADDRESS;
    return 0;
}
#endif
