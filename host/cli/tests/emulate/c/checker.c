// Mistakes for the checker to report.

#include "rig.h"
#include <sys/stat.h>

static hsa_signal_t heard;

static void on_queue_error(hsa_status_t, hsa_queue_t *, void *) {
  hsa_signal_store_screlease(heard, 0);
}

static hsa_status_t on_system_event(const hsa_amd_event_t *, void *) {
  hsa_signal_store_screlease(heard, 0);
  return HSA_STATUS_SUCCESS;
}

static void fail(Dispatch packet) {
  hsa_queue_t *queue;
  OK(hsa_amd_register_system_event_handler(on_system_event, NULL));
  OK(hsa_queue_create(gpus->agent, 64, HSA_QUEUE_TYPE_MULTI, on_queue_error, NULL, 0, 0, &queue));
  heard = new_signal(1);
  submit(queue, &packet);
  await(heard, 0);
}

static void use_after_free(hsa_amd_memory_pool_t pool) {
  Dispatch packet = prepare(gpus, "count_from", 1, ARGS());
  void *stale = open_to_all(allocate(pool, 4096));
  OK(hsa_amd_memory_pool_free(stale));
  for (int i = 0; i < 8; i++)
    CHECK(open_to_all(allocate(pool, 4096)) != stale);
  *(void **)packet.kernarg_address = stale;
  fail(packet);
}

static void stale_host_memory(void) { use_after_free(cpus->fine); }
static void stale_gpu_memory(void) { use_after_free(gpus->coarse); }

static void load_from(hsa_code_object_reader_t reader) {
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                               &gpus->code));
  OK(hsa_executable_load_agent_code_object(gpus->code, gpus->agent, reader, NULL, NULL));
  OK(hsa_executable_freeze(gpus->code, NULL));
}

static void load_from_file(void) {
  hsa_code_object_reader_t reader;
  OK(hsa_code_object_reader_create_from_file(open(getenv("KERNELS"), O_RDONLY), &reader));
  load_from(reader);
}

static void trap_from_lost_memory(void) { fail(prepare(gpus, "trap", 1, ARGS())); }

static void trap_from_file(void) {
  load_from_file();
  fail(prepare(gpus, "trap", 1, ARGS()));
}

static void trap_from_memory(void) {
  size_t room = 1 << 20;
  void *contents = malloc(room);
  ssize_t bytes = read(open(getenv("KERNELS"), O_RDONLY), contents, room);
  hsa_code_object_reader_t reader;
  OK(hsa_code_object_reader_create_from_memory(contents, bytes, &reader));
  load_from(reader);
  fail(prepare(gpus, "trap", 1, ARGS()));
}

// Ends once there is something on stderr, which is a file.
static void hang(void) {
  load_from_file();
  Dispatch packet = prepare(gpus, "call_out", 1, ARGS(new_signal(1).handle, AT(shared(8))));
  submit(new_queue(gpus), &packet);
  for (struct stat log = {}; log.st_size == 0; usleep(10 * 1000))
    CHECK(fstat(STDERR_FILENO, &log) == 0);
}

MAIN(SCENARIO(stale_host_memory), SCENARIO(stale_gpu_memory), SCENARIO(trap_from_file),
     SCENARIO(trap_from_memory), SCENARIO(trap_from_lost_memory), SCENARIO(hang))
