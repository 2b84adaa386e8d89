// Kernels that use services of HIP's runtime, through the calls that HIP's headers and clang make.

#define DEVICE extern "C" __attribute__((device))
#define KERNEL extern "C" __attribute__((global))

DEVICE int printf(const char *format, ...);
DEVICE unsigned long __ockl_dm_alloc(unsigned long bytes);
DEVICE void __ockl_grid_sync();

KERNEL void prints(int *out, int wanted) {
  if (wanted)
    printf("%d\n", wanted);
  *out = 7;
}

KERNEL void strays(unsigned long address, int wanted) {
  if (wanted)
    printf("%d\n", wanted);
  *(int *)address = 7;
}

KERNEL void allocates(unsigned long *out, unsigned long bytes) { *out = __ockl_dm_alloc(bytes); }

KERNEL void syncs_grid() { __ockl_grid_sync(); }
