// The twin of `storm` in src/calls.rs, by HSA's plain protocol: each lane sends its own agent
// dispatch to a soft queue, and waits for its own signal.

#include "hsa.h"

// Each signal starts at `calls`, so none has to be set again.
KERNEL storm(GLOBAL struct queue *queue, GLOBAL struct signal *GLOBAL *signals, GLOBAL u64 *answers,
             GLOBAL u32 *wrong, u32 calls, u16 function) {
  u32 me = ID(x), size = queue->size, errors = 0;
  GLOBAL struct packet *slots = queue->ring;
  GLOBAL struct signal *doorbell = queue->doorbell, *done = signals[me];
  u64 value = me;
  while (calls--) {
    struct packet packet = {AGENT_DISPATCH | SYSTEM_FENCES | (u32)function << 16, 0,
                            {(u64)&answers[me], value, [6] = (u64)done}};
    u64 id = __atomic_fetch_add(&queue->write_index, 1, __ATOMIC_RELAXED);
    await_room(queue, size, id + 1);
    publish(&slots[id & (size - 1)], packet);
    ring_user_signal(doorbell, id);
    // The barrier emits nothing. It keeps the first look in the loop, so later ones count as polling.
    while (__builtin_amdgcn_wave_barrier(), __atomic_load_n(&done->value, __ATOMIC_ACQUIRE) != calls)
      __builtin_amdgcn_s_sleep(3);
    errors += answers[me] != value * 3 + 1;
    value = answers[me];
  }
  wrong[me] = errors;
}
