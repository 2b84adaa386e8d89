// Workgroups of 128 whose first work-item stores what only its own wave may then use. The optimiser
// runs the loads in every wave. Unless a kernel is told to be right, one lane of the last wave uses
// them too.

typedef u32 __attribute__((vector_size(16))) Quad;
#define WANTS_IT ((LOCAL_ID < 32) | (LOCAL_ID == (is_right ? 0 : 127)))
#define WAVE __builtin_amdgcn_readfirstlane(LOCAL_ID)
#define WAVE_WANTS_IT ((WAVE == 0) | (WAVE == (is_right ? 0 : 64)))
#define PAUSE for (int i = 0; i < 40; i++) __builtin_amdgcn_s_sleep(1)
#define KEEP_ORDER __asm__ volatile("" ::: "memory")

SHARED u32 in_lds;
SHARED Quad quad_in_lds;
__attribute__((visibility("protected"))) GLOBAL u32 in_memory;
__attribute__((visibility("protected"))) GLOBAL Quad quad_in_memory;

static inline void order_wave(void) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
  __builtin_amdgcn_wave_barrier();
}

// The other waves start late, so the store comes first. A second workgroup would race in memory.
#define GUARDED(name, shared, use)                                             \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    if (GROUP_ID != 0) return;                                                 \
    u32 value = out[ID];                                                       \
    if (LOCAL_ID == 0) shared = value + 7;                                     \
    if (WAVE != 0) PAUSE;                                                      \
    order_wave();                                                              \
    use;                                                                       \
    out[ID] = value;                                                           \
  }

#define IN_BOTH(name, use)                                                     \
  GUARDED(name##_in_lds, in_lds, u32 LOCAL *at = &in_lds; use)                 \
  GUARDED(name##_in_memory, in_memory, u32 GLOBAL *at = &in_memory; use)

IN_BOTH(sum, if (WANTS_IT) value += *at)
IN_BOTH(sum_by_wave, if (WAVE_WANTS_IT) value += *at)
IN_BOTH(condition, if (WANTS_IT && *at > 5) out[1000 + ID] = 1)
IN_BOTH(index, value = out[1000 + (WANTS_IT ? *at & 7 : 0)])
IN_BOTH(after_barrier, u32 early = *at; __asm__ volatile("" : "+v"(early)); barrier(); if (WANTS_IT) value += early)
IN_BOTH(in_a_loop, for (u32 i = 0; i < 300 + is_right; i++) { KEEP_ORDER; if (WANTS_IT) value += *at; })

// One load brings a word that races, and three that do not.
#define WIDE(name, quad)                                                       \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    if (GROUP_ID != 0) return;                                                 \
    if (LOCAL_ID == 0) quad = (Quad){1, 2, 3, 4};                              \
    barrier();                                                                 \
    if (LOCAL_ID == 0) ((u32 *)&quad)[2] = 7;                                  \
    if (WAVE != 0) PAUSE;                                                      \
    order_wave();                                                              \
    Quad all = quad;                                                           \
    __asm__ volatile("" : "+v"(all));                                          \
    out[ID] = all[0] + all[1] + all[3] + (WANTS_IT ? all[2] : 0);              \
  }

WIDE(wide_in_lds, quad_in_lds)
WIDE(wide_in_memory, quad_in_memory)

// The loads come first. Their values are used before the store, or after it.
#define LOAD_FIRST(name, before_use)                                           \
  KERNEL name(u32 *out, u32 is_right) {                                        \
    if (WAVE == 0) PAUSE;                                                      \
    if (LOCAL_ID == 0) in_lds = 7;                                             \
    order_wave();                                                              \
    u32 early = in_lds;                                                        \
    __asm__ volatile("" : "+v"(early));                                        \
    before_use;                                                                \
    out[ID] = WANTS_IT ? early : 0;                                            \
    /* Loads that nobody uses must not push out the one that was. */           \
    for (int i = 0; i < 4; i++) *(volatile LOCAL u32 *)&in_lds;                \
  }

LOAD_FIRST(used_before_the_store, )
LOAD_FIRST(used_after_the_store, barrier())

// More loads than a register's marks can name go into one sum, and the first is the one that races.
SHARED u32 words[64];

KERNEL long_sum(u32 *out, u32 is_right) {
  if (LOCAL_ID < 64) words[LOCAL_ID] = 1;
  barrier();
  if (WAVE == 0) PAUSE;
  if (LOCAL_ID == 0) ((volatile LOCAL Quad *)words)[is_right ? 15 : 0] = (Quad){2, 2, 2, 2};
  u32 sum = 0;
  for (int i = 0; i < 60; i++) sum += ((volatile LOCAL u32 *)words)[i];
  barrier();
  out[ID] = sum;
}
