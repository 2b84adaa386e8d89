#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void

static inline unsigned stir(unsigned x) {
  return (x ^ x >> 7) * (x | 1) ^ x << 9; // inlined
}

__attribute__((noinline)) static unsigned grind(unsigned x, unsigned laps) {
  while (laps--)
    x = stir(x); // caller
  return x;
}

KERNEL churn(unsigned *data, unsigned laps) {
  unsigned i = __builtin_amdgcn_workitem_id_x(), x = data[i];
  for (unsigned lap = 0; lap < laps / 100; lap++)
    x += x >> 3;
  for (unsigned lap = 0; lap < laps; lap++)
    x = (x ^ x >> 7) * (x | 1) ^ x << 9; // hot
  data[i] = x;
}

KERNEL delegate(unsigned *data, unsigned laps) {
  data[0] = grind(data[0], laps);
}

KERNEL stuck(volatile unsigned *flag) {
  while (*flag) {} // stuck
}

KERNEL hostile(unsigned *data) __asm__("evil\033[2J");
#line 1 "/src/\033[2J\n.c"
KERNEL hostile(unsigned *data) { data[0] = 1; }
