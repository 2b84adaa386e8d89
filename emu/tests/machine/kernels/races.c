// Workgroups of 128 that share LDS. Most are right only if they are told to be.

typedef u32 __attribute__((vector_size(16))) Quad;
#define LOAD(at, order) __scoped_atomic_load_n(at, __ATOMIC_##order, __MEMORY_SCOPE_WRKGRP)
#define STORE(at, value, order) __scoped_atomic_store_n(at, value, __ATOMIC_##order, __MEMORY_SCOPE_WRKGRP)
#define ADD(at, value, order) __scoped_atomic_fetch_add(at, value, __ATOMIC_##order, __MEMORY_SCOPE_WRKGRP)
#define MIRROR (127 - LOCAL_ID)

SHARED u32 words[128], flag;
SHARED Quad quads[128];
SHARED u8 bytes[128];

static inline void put(u32 value) { quads[LOCAL_ID] = (Quad){value, value + 1, value + 2, LOCAL_ID}; }
static inline void get(u32 *out) { ((Quad *)out)[ID] += quads[MIRROR]; }

KERNEL mirror(u32 *out, u32 is_right) {
  words[LOCAL_ID] = ID;
  if (is_right) barrier();
  out[ID] = words[MIRROR];
}

KERNEL mirror_through_flat(u32 *out, u32 is_right) {
  u32 *volatile opaque = (u32 *)words;
  opaque[LOCAL_ID] = ID;
  if (is_right) barrier();
  out[ID] = opaque[MIRROR];
}

KERNEL broadcast(u32 *out, u32 is_right) {
  if (LOCAL_ID == 0) flag = out[1000];
  if (is_right) barrier();
  out[ID] = *(volatile LOCAL u32 *)&flag;
}

KERNEL histogram(u32 *out, u32 is_right) {
  words[LOCAL_ID] = 0;
  if (is_right) barrier();
  ADD(&words[MIRROR / 2], 1, RELAXED);
  barrier();
  out[ID] = words[LOCAL_ID];
}

// The next tile is stored while others still read the last.
KERNEL reuse_wide(u32 *out, u32 is_right) {
  put(1);
  barrier();
  get(out);
  if (is_right) barrier();
  put(5);
  barrier();
  get(out);
}

KERNEL reuse_words(u32 *out, u32 is_right) {
  words[LOCAL_ID] = 1 + ID;
  barrier();
  out[ID] = words[MIRROR];
  if (is_right) barrier();
  words[LOCAL_ID] = 1000 + ID;
  barrier();
  out[ID] += words[MIRROR];
}

KERNEL reuse_pairs(u32 *out, u32 is_right) {
  words[LOCAL_ID] = 1 + ID;
  barrier();
  out[ID] = words[MIRROR / 4] + words[MIRROR / 4 + 70];
  if (is_right) barrier();
  words[LOCAL_ID] = 1000 + ID;
  barrier();
  out[ID] += words[MIRROR];
}

KERNEL overwrite(u32 *out, u32 is_right) {
  u32 value = ID + 1;
  quads[is_right ? LOCAL_ID : LOCAL_ID % 64] = (Quad){value, value, value, value};
  barrier();
  get(out);
}

// The first half hands data to the second, which is wrong to look before the flag is up.
#define HAND_OVER(name, raise, is_up)                                          \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    if (LOCAL_ID == 0) flag = 0;                                               \
    barrier();                                                                 \
    if (LOCAL_ID < 64) {                                                       \
      put(ID);                                                                 \
      raise;                                                                   \
    }                                                                          \
    __asm__ volatile("" ::: "memory");                                         \
    if (LOCAL_ID >= 64) {                                                      \
      while (is_right && !(is_up)) __builtin_amdgcn_s_sleep(1);                \
      get(out);                                                                \
    }                                                                          \
  }

HAND_OVER(count_in_lds, ADD(&flag, 1, RELEASE), LOAD(&flag, ACQUIRE) == 64)
HAND_OVER(count_in_memory, ADD(&out[1024 + GROUP_ID], 1, RELEASE), LOAD(&out[1024 + GROUP_ID], ACQUIRE) == 64)

// Each quarter waits for the one before, so the last learns of the first through two others.
KERNEL relay(u32 *out, u32 is_right) {
  if (LOCAL_ID == 0) flag = 0;
  barrier();
  for (u32 turn = 0; turn < 4; turn++) {
    if (LOCAL_ID / 32 != turn) continue;
    while (is_right && LOAD(&flag, ACQUIRE) != turn) {}
    if (turn == 0) put(ID);
    if (turn == 3) get(out);
    STORE(&flag, turn + 1, RELEASE);
  }
}

// What aqlrt's safe LDS allows.
KERNEL racing_atomics(u32 *out) {
  STORE(&words[LOCAL_ID], 0, RELAXED);
  barrier();
  STORE(&words[LOCAL_ID], 1 + ID, RELAXED);
  out[ID] = LOAD(&words[MIRROR], RELAXED);
  STORE(&words[MIRROR], 1000 + ID, RELAXED);
  out[ID] += ADD(&words[LOCAL_ID % 8], 1, RELAXED);
}

// Every wave has bytes in every word.
KERNEL neighbouring_bytes(u32 *out) {
  volatile LOCAL u8 *mine = &bytes[LOCAL_ID % 32 * 4 + LOCAL_ID / 32];
  *mine = LOCAL_ID;
  out[ID] = *mine;
}

KERNEL same_value(u32 *out) {
  volatile LOCAL Quad *shared = quads;
  *shared = (Quad){GROUP_ID, 1, 2, 3};
  ((Quad *)out)[ID] = *shared;
}

SHARED u8 counts[128] __attribute__((aligned(4)));
SHARED unsigned short halves[128] __attribute__((aligned(4)));
SHARED double sums[128];
#define OR(at, value, order) __scoped_atomic_fetch_or(at, value, __ATOMIC_##order, __MEMORY_SCOPE_WRKGRP)
// Neighbours belong to different waves.
#define SPREAD (LOCAL_ID % 32 * 4 + LOCAL_ID / 32)

// It is wrong to update what another wave zeroes.
#define NARROW(name, array, update)                                            \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    STORE(&array[is_right ? SPREAD : LOCAL_ID], 0, RELAXED);                   \
    update(&array[is_right ? SPREAD : MIRROR], 255, RELAXED);                  \
    barrier();                                                                 \
    out[ID] = array[LOCAL_ID];                                                 \
  }

NARROW(add_to_bytes, counts, ADD)
NARROW(add_to_halves, halves, ADD)
NARROW(or_into_bytes, counts, OR)

KERNEL add_doubles(u32 *out, u32 is_right) {
  sums[LOCAL_ID] = 0;
  if (is_right) barrier();
  ADD(&sums[is_right ? LOCAL_ID % 4 : MIRROR], 1.0, RELAXED);
  barrier();
  out[ID] = sums[LOCAL_ID];
}

// The load looks like a guess, but `after` comes and no swap.
#define NO_SWAP(name, after)                                                   \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    if (LOCAL_ID < 32) counts[LOCAL_ID * 4] = 1;                               \
    if (is_right) barrier();                                                   \
    out[ID] = ((volatile LOCAL u32 *)counts)[LOCAL_ID % 32];                   \
    after;                                                                     \
  }

NO_SWAP(no_swap_before_the_end, )
NO_SWAP(no_swap_before_a_barrier, barrier(); ADD(&counts[LOCAL_ID], 1, RELAXED))
NO_SWAP(no_swap_for_long, for (u32 i = 0; i < 2000; i++) __asm__ volatile("v_nop"); ADD(&counts[LOCAL_ID | 1], 1, RELAXED))

// Nobody waits for this flag. In machine code it is a broadcast that lacks its second barrier.
KERNEL one_look(u32 *out) {
  if (LOCAL_ID == 0) flag = 0;
  barrier();
  if (!LOAD(&flag, RELAXED)) out[ID] = 1;
  if (LOCAL_ID == 0) STORE(&flag, 1, RELAXED);
}
