// Kernels that fault on some arguments, and are right on others.

KERNEL store_each(u32 *to) { to[ID] = ID; }
KERNEL load_each(u32 *to, const u32 *from) { to[ID] = from[ID]; }
KERNEL load_uniform(u32 *to, const CONSTANT u32 *from) { *to = *from; }
KERNEL load_widened(u32 *to, const CONSTANT u8 *from) {
  *to = *(const CONSTANT u8 *)__builtin_assume_aligned((const void *)from, 4);
}
KERNEL add(GLOBAL u64 *to) { __atomic_fetch_add(to, 1, __ATOMIC_RELAXED); }
KERNEL or(GLOBAL u32 *to) {
  __asm__ volatile("global_atomic_or_b32 %0, %1, off" ::"v"(to), "v"(1) : "memory");
}

SHARED u32 lds[40];
KERNEL store_lds(void) { ((volatile LOCAL u32 *)lds)[LOCAL_ID] = 1; }

NOINLINE u32 descend(u32 depth) {
  volatile u32 frame[16];
  frame[depth % 16] = depth;
  return depth ? descend(depth - 1) + frame[depth % 16] : 0;
}
KERNEL recurse(u32 *to, u32 depth) { *to = descend(depth); }

KERNEL scratch_atomic(void) {
  u64 private = 0;
  __asm__ volatile("flat_atomic_add_u64 %0, %1" ::"v"(&private), "v"(1ul) : "memory");
}

KERNEL call(void (*function)(void)) { function(); }
KERNEL trap(u32 really) { if (really) __builtin_trap(); }
KERNEL unknown(u32 really) { if (really) __asm__ volatile(".long 0xffffffff"); }
KERNEL image(u32 really) {
  if (really) __asm__ volatile("image_load v0, v0, s[0:7] dmask:1 dim:1D");
}

// Follows one hidden argument, or with a negative `word` its own.
KERNEL use_service(u32 *to, i64 word) {
  if (word >= 0)
    to = ((u32 *CONSTANT *)__builtin_amdgcn_implicitarg_ptr())[word];
  to[6] = 1;
}
