// Litmus tests. An argument picks each fence, so that a faulty kernel and its twin are the same code.

#define RUN(text) __asm__ volatile(text ::: "memory")
#define GET(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define PUT(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)

enum { NO_FENCE, WORKGROUP, SYSTEM, ONLY_GL1, SCALAR_TOO };
enum { PLAIN, ATOMIC, ADDED, SCALAR };

static inline void release(u64 fence) {
  RUN("");
  if (fence == WORKGROUP) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  if (fence == SYSTEM) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
  RUN("");
}

static inline void acquire(u64 fence) {
  RUN("");
  if (fence == WORKGROUP) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  if (fence == SYSTEM || fence == SCALAR_TOO) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
  if (fence == ONLY_GL1) RUN("buffer_gl1_inv");
  if (fence == SCALAR_TOO) RUN("s_dcache_inv");
  RUN("");
}

static inline void poll(GLOBAL u64 *flag) {
  while (!GET(flag))
    __builtin_amdgcn_s_sleep(1);
}

// Flag 0 says that the reader is there, flag 1 that the data is, and flag 2 that it has been read.
KERNEL send(GLOBAL u32 *data, GLOBAL u64 *flags, u64 fence, u64 how) {
  poll(flags);
  if (how == ADDED) __atomic_fetch_add(data + ID, 7, __ATOMIC_RELAXED);
  else data[ID] = 7;
  release(fence);
  PUT(flags + 1, 1);
  poll(flags + 2);
}

KERNEL receive(GLOBAL u32 *data, GLOBAL u64 *flags, GLOBAL u32 *out, u64 fence, u64 how) {
  PUT(flags, 1);
  poll(flags + 1);
  acquire(fence);
  u32 value;
  if (how == SCALAR)
    __asm__ volatile("s_load_b32 %0, %1, 0\n s_waitcnt lgkmcnt(0)" : "=s"(value) : "s"(data));
  else if (how == ATOMIC) value = GET(data + ID);
  else value = data[ID];
  out[ID] = value;
  release(SYSTEM);
  PUT(flags + 2, 1);
}

// Invalidates between its question and the host's answer, which comes in the same words.
KERNEL ask(GLOBAL u32 *data, GLOBAL u64 *flags, u64 offset, u64 fence) {
  data[offset + ID] = 1;
  GET(flags);
  __builtin_amdgcn_s_sleep(1);
  release(SYSTEM);
  acquire(SYSTEM);
  PUT(flags, 1);
  poll(flags + 1);
  acquire(fence);
  data[ID] = data[offset + ID];
}

// The wait leaves the last store, or the last two, in flight. The one to scratch counts too.
KERNEL send_counted(GLOBAL u32 *data, GLOBAL u64 *flags, u64 left) {
  volatile u32 room[1] = {0};
  poll(flags);
#define STORE_AND_WAIT(count)                                                                      \
  __asm__ volatile("global_store_b32 %0, %1, off\n scratch_store_b32 off, %1, off\n"               \
                   "s_waitcnt_vscnt null, " #count ::"v"(data + ID), "v"(7) : "memory")
  if (left == 1) STORE_AND_WAIT(1);
  else STORE_AND_WAIT(2);
  PUT(flags + 1, 1);
  poll(flags + 2);
}

// Each work-item reads what one in another wave has written.
KERNEL across_waves(GLOBAL u32 *data, GLOBAL u32 *out, u64 before, u64 after) {
  data[ID] = 7;
  release(before);
  __builtin_amdgcn_s_barrier();
  acquire(after);
  out[ID] = data[ID ^ 64];
}

KERNEL fill(GLOBAL u32 *data) { data[ID] = 7; }

KERNEL copy(GLOBAL u32 *data, GLOBAL u32 *out) { out[ID] = data[ID]; }

// Publishes the packet at `from` in the slot of packet 0, which a doorbell already covers.
KERNEL publish(GLOBAL u32 *slot, GLOBAL u32 *from, GLOBAL u64 *done, u64 fence) {
  u32 word = from[ID];
  if (ID != 0) slot[ID] = word;
  release(fence);
  if (ID == 0) PUT(slot, word);
  while (GET(done))
    __builtin_amdgcn_s_sleep(1);
}

// All of this is correct: a lock, compare-and-swap loops, and bytes that share lines.
KERNEL contend(GLOBAL u32 *words, GLOBAL u8 *bytes, u64 first, u64 step) {
  __atomic_fetch_nand(words, ~0u, __ATOMIC_RELAXED);
  u32 guess = words[1];
  while (!__atomic_compare_exchange_n(words + 1, &guess, guess - 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  GLOBAL u8 *mine = bytes + first + step * ID;
  for (int round = 0; round < 3; round++) {
    *mine += 1;
    RUN("");
  }
  if (LOCAL_ID == 0) {
    while (__atomic_exchange_n(words + 2, 1, __ATOMIC_ACQUIRE)) {}
    words[3] += 1;
    __atomic_store_n(words + 2, 0, __ATOMIC_RELEASE);
  }
}

// Each workgroup has two bytes, and its atomic on one swaps a word that holds its neighbour's.
KERNEL share_words(GLOBAL u8 *bytes) {
  GLOBAL u8 *mine = bytes + 2 * GROUP_ID;
  for (int round = 0; round < 3 && LOCAL_ID == 0; round++) {
    __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
    mine[1] += 1;
    RUN("");
  }
}

// A wave sees its own stores and atomics in order, at any alignment.
KERNEL own_order(GLOBAL u8 *bytes, GLOBAL u32 *counts, GLOBAL u64 *out) {
  typedef u64 __attribute__((aligned(1))) loose;
  GLOBAL u8 *mine = bytes + 11 * ID;
  *(GLOBAL loose *)mine = 0x1111111111111111;
  RUN("");
  mine[2] = 0x22;
  counts[ID] = 5;
  __atomic_fetch_add(counts + ID, 2, __ATOMIC_RELAXED);
  RUN("");
  u64 count = counts[ID];
  counts[ID] = 9;
  count += __atomic_exchange_n(counts + ID, 1, __ATOMIC_RELAXED);
  out[ID] = *(GLOBAL loose *)mine + count;
}
