// Faults, as ROCr's callbacks hear of them.

#include "rig.h"
#include <pthread.h>

static hsa_signal_t heard;
static hsa_status_t queue_status;
static hsa_amd_gpu_memory_fault_info_t memory_fault;

static void on_queue_error(hsa_status_t status, hsa_queue_t *, void *) {
  queue_status = status;
  hsa_signal_store_screlease(heard, 0);
}

static hsa_status_t on_system_event(const hsa_amd_event_t *event, void *) {
  CHECK(event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT);
  memory_fault = event->memory_fault;
  hsa_signal_store_screlease(heard, 0);
  return HSA_STATUS_SUCCESS;
}

static int error_of(Agent *gpu, Dispatch packet) {
  hsa_queue_t *queue;
  OK(hsa_queue_create(gpu->agent, 64, HSA_QUEUE_TYPE_MULTI, on_queue_error, NULL, 0, 0, &queue));
  heard = new_signal(1);
  submit(queue, &packet);
  await(heard, 0);
  CHECK(hsa_signal_load_scacquire(packet.completion_signal) == 1);
  // ROCr may wait for ever if the queue goes while the old driver's error handler is ending.
  hsa_signal_t inactive = ((amd_queue_t *)queue)->queue_inactive_signal;
  while (hsa_signal_load_scacquire(inactive) > 0)
    usleep(100);
  OK(hsa_queue_destroy(queue));
  return queue_status;
}

static void queue_errors(void) {
  Agent *gpu = &gpus[1];
  CHECK(error_of(gpu, prepare(gpu, "trap", 1, ARGS())) == HSA_STATUS_ERROR_EXCEPTION);
  CHECK(error_of(gpu, prepare(gpu, "illegal", 1, ARGS())) == HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION);
  CHECK(error_of(gpu, prepare(gpu, "add_one", 1, ARGS(1ull << 60))) ==
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION);

  uint64_t *counter = shared(8);
  Dispatch good = prepare(gpu, "add_one", 1, ARGS(AT(counter))), bad;
#define SPOILED(field, value) (bad = good, bad.field = value, error_of(gpu, bad))
  CHECK(SPOILED(setup, 0) == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
  CHECK(SPOILED(group_segment_size, 1 << 20) == HSA_STATUS_ERROR_INVALID_ALLOCATION);
  CHECK(SPOILED(kernel_object, 0) == HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
  CHECK(SPOILED(workgroup_size_x, 2048) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  CHECK(SPOILED(header, 77) == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  CHECK(SPOILED(header, HSA_PACKET_TYPE_VENDOR_SPECIFIC) == HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  run(new_queue(gpu), good);
  CHECK(*counter == 1);
}

// GPU 1 stores to memory that was never opened to it.
static Dispatch trespass(char **target) {
  *target = (char *)allocate(gpus[0].coarse, 2 << 20) + 0x5000;
  return prepare(&gpus[1], "count_from", 1, ARGS(AT(*target + 12)));
}

static void handled_memory_fault(void) {
  OK(hsa_amd_register_system_event_handler(on_system_event, NULL));
  heard = new_signal(1);
  char *target;
  Dispatch packet = trespass(&target);
  Dispatch later = prepare(&gpus[1], "add_one", 1, ARGS(AT(shared(8))));
  submit(new_queue(&gpus[1]), &packet);
  await(heard, 0);
  CHECK(memory_fault.agent.handle == gpus[1].agent.handle);
  CHECK(memory_fault.virtual_address == AT(target));
  CHECK(memory_fault.fault_reason_mask == HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
  // That GPU has stopped, and the other has not.
  submit(new_queue(&gpus[1]), &later);
  run(new_queue(&gpus[0]), prepare(&gpus[0], "add_one", 1, ARGS(AT(shared(8)))));
  CHECK(hsa_signal_load_scacquire(later.completion_signal) == 1);
}

// A queue that has had a memory fault, of which ROCr has heard all that it will.
static hsa_queue_t *faulted_queue(void) {
  OK(hsa_amd_register_system_event_handler(on_system_event, NULL));
  heard = new_signal(1);
  char *target;
  Dispatch packet = trespass(&target);
  hsa_queue_t *queue;
  OK(hsa_queue_create(gpus[1].agent, 64, HSA_QUEUE_TYPE_MULTI, on_queue_error, NULL, 0, 0, &queue));
  submit(queue, &packet);
  await(heard, 0);
  CHECK(queue_status == HSA_STATUS_SUCCESS);
  // One thread hears the errors of all queues, so it is past that queue's when it reports this.
  CHECK(error_of(&gpus[0], prepare(&gpus[0], "trap", 1, ARGS())) == HSA_STATUS_ERROR_EXCEPTION);
  return queue;
}

static void *destroy(void *queue) {
  OK(hsa_queue_destroy(queue));
  return NULL;
}

static void faulted_queue_is_destroyed(void) { destroy(faulted_queue()); }

static void faulted_queue_is_never_destroyed(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, destroy, faulted_queue()) == 0);
  usleep(500 * 1000);
  CHECK(pthread_tryjoin_np(thread, NULL) != 0);
  // The thread is still inside ROCr, which therefore cannot be shut down.
  exit(0);
}

static void unhandled_memory_fault(void) {
  char *target;
  run(new_queue(&gpus[1]), trespass(&target));
}

static void no_atomics_on_gpu_1(void) {
  uint64_t *counter = shared(8);
  run(new_queue(&gpus[0]), prepare(&gpus[0], "add_one", 1, ARGS(AT(counter))));
  CHECK(error_of(&gpus[1], prepare(&gpus[1], "add_one", 1, ARGS(AT(counter)))) ==
        HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION);
  CHECK(*counter == 1);
}

MAIN(SCENARIO(queue_errors), SCENARIO(handled_memory_fault), SCENARIO(unhandled_memory_fault),
     SCENARIO(faulted_queue_is_destroyed), SCENARIO(faulted_queue_is_never_destroyed),
     SCENARIO(no_atomics_on_gpu_1))
