// Kernels for the checker to stop.

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define ME __builtin_amdgcn_workitem_id_x()

static __attribute__((loader_uninitialized, address_space(3))) volatile unsigned words[64];

// Its three steps need a barrier after the first, and one after the second.
KERNEL mirror(unsigned *out, unsigned barriers) {
  words[ME] = ME;
  if (barriers > 0)
    __builtin_amdgcn_s_barrier();
  out[ME] = words[63 - ME];
  if (barriers > 1)
    __builtin_amdgcn_s_barrier();
  words[ME] = 100;
}

static __attribute__((noinline)) unsigned descend(unsigned depth) {
  volatile unsigned kept = depth;
  return depth ? descend(depth - 1) + kept : 0;
}

KERNEL recurse(unsigned *out) { *out = descend(1000); }

KERNEL set(unsigned long address) { *(unsigned *)address = 1; }
