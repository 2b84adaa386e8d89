// Kernels in C, for one workgroup each.

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define ME __builtin_amdgcn_workitem_id_x()

typedef unsigned long u64;

KERNEL scale(const unsigned *from, unsigned *to, unsigned by) { to[ME] = from[ME] * by; }

KERNEL increment(unsigned *data) { data[ME] += 1; }

KERNEL both(unsigned *first, unsigned *second) { *first = 1, *second = 2; }

KERNEL numbers(u64 *to, unsigned char a, unsigned short b, unsigned c, u64 d, signed char e, short f,
               int g, long h, float i, double j) {
  u64 all[] = {a, b, c, d, e, f, g, h, __builtin_bit_cast(unsigned, i), __builtin_bit_cast(u64, j)};
  for (int at = 0; at < 10; at++) to[at] = all[at];
}

KERNEL is_null(unsigned *to, const unsigned *maybe) { *to = maybe == 0; }

KERNEL overrun(unsigned *data) {
  data[0] = 1;
  data[1ul << 36] = 1;
}

KERNEL endless(volatile unsigned *data) {
  data[0] = 1;
  while (data[1] == 0) {}
}

__attribute__((noinline)) static unsigned descend(unsigned depth) {
  volatile unsigned frame[64];
  frame[depth % 64] = depth;
  return depth ? descend(depth - 1) + frame[depth % 64] : 0;
}

KERNEL recurse(unsigned *to, unsigned depth) { *to = descend(depth); }

__attribute__((visibility("protected"))) unsigned bias = 1, calls;
__attribute__((visibility("protected"))) unsigned *chosen = &bias;

KERNEL biased(unsigned *to) { *to = *chosen + ++calls; }
