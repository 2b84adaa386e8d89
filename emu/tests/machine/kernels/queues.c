// Kernels that wait, and that talk to queues and to the host.

// Appends a value to a list whose first word counts its entries.
KERNEL append(u64 *list, u64 value) { list[1 + __atomic_fetch_add(list, 1, __ATOMIC_RELAXED)] = value; }

// Counts itself in, then waits for the gate to open.
KERNEL hold(u64 *gate, u64 *arrivals) {
  if (LOCAL_ID == 0) __atomic_fetch_add(arrivals, 1, __ATOMIC_RELEASE);
  await(gate);
}

KERNEL spin(u64 *gate) {
  while (!__atomic_load_n(gate, __ATOMIC_ACQUIRE)) {}
}

KERNEL back_off(u64 *gate) {
  while (!__atomic_load_n(gate, __ATOMIC_ACQUIRE))
    for (volatile u32 i = 0; i < 8; i++) __builtin_amdgcn_s_sleep(127);
}

KERNEL count_tries(u64 *gate, u64 *tries) {
  u64 count = 0;
  while (!__atomic_load_n(gate, __ATOMIC_ACQUIRE)) count++;
  *tries = count;
}

// The last wave lets the others go.
KERNEL release_the_rest(u64 *gate, u32 last) {
  if (ID / 32 == last / 32) __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  while (!__atomic_load_n(gate, __ATOMIC_ACQUIRE)) {}
}

u64 dispatch_id(void) __asm__("llvm.amdgcn.dispatch.id");

KERNEL describe(u64 *out) {
  out[0] = __builtin_readsteadycounter();
  out[1] = dispatch_id();
  out[2] = (u64)__builtin_amdgcn_queue_ptr();
  out[3] = ((CONSTANT u64 *)__builtin_amdgcn_dispatch_ptr())[7];
}

KERNEL interrupt(u32 event) { __builtin_amdgcn_s_sendmsg(1, event); }

KERNEL enqueue(u64 *queue, u32 (*ring)[16], u64 *doorbell, const u32 *packet) {
  u64 id = __atomic_fetch_add(&queue[7], 1, __ATOMIC_RELAXED);
  for (u32 word = 1; word < 16; word++) ring[id][word] = packet[word];
  __atomic_store_n(&ring[id][0], packet[0], __ATOMIC_RELEASE);
  __atomic_store_n(doorbell, id, __ATOMIC_RELEASE);
}

KERNEL constant(u64 *out) {
  u32 value;
  __asm__ volatile("s_mov_b32 %0, 0x12345678" : "=s"(value));
  *out = value;
}

// Sleeps between atomics, but waits for nothing.
KERNEL tick(u64 *count, u64 until) {
  while (__atomic_fetch_add(count, 1, __ATOMIC_RELAXED) < until) __builtin_amdgcn_s_sleep(1);
}

// Neighbouring lanes store to different lines, of which there are four.
KERNEL interleave(u64 *out) { out[LOCAL_ID % 4 * 8 + LOCAL_ID / 4] = 1; }

// Each lane tries to claim a word, and rings.
KERNEL claim_and_ring(u64 *word, u64 *doorbell) {
  u64 unclaimed = 0;
  __atomic_compare_exchange_n(word, &unclaimed, 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  __atomic_store_n(doorbell, 0, __ATOMIC_RELEASE);
}
