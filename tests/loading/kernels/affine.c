// One kernel as C, OpenCL C and HIP. It has a call, constants that need relocating, and LDS.

#if defined(__OPENCL_C_VERSION__)
#define KERNEL kernel void
#define DEVICE
#define GLOBAL global
#define CONSTANT constant
#define LDS local
#elif defined(__HIP__)
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define GLOBAL
#define CONSTANT DEVICE
#define LDS __attribute__((shared))
#else
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define DEVICE
#define GLOBAL
#define CONSTANT __attribute__((visibility("protected")))
#define LDS static __attribute__((address_space(3), loader_uninitialized))
#endif

CONSTANT unsigned even = 1000, odd = 2000;
#if defined(__OPENCL_C_VERSION__)
constant unsigned *constant bases[] = {&even, &odd};
#else
CONSTANT unsigned *bases[] = {&even, &odd};
#endif

static DEVICE __attribute__((noinline)) unsigned base(unsigned id) { return *bases[id & 1]; }

// In workgroups of 64, each of which reverses its part of `from`.
KERNEL affine(unsigned by, GLOBAL const unsigned *from, GLOBAL unsigned *to) {
  LDS unsigned tile[64];
  unsigned local_id = __builtin_amdgcn_workitem_id_x();
  unsigned id = __builtin_amdgcn_workgroup_id_x() * 64 + local_id;
  tile[local_id] = from[id];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  to[id] = by * tile[63 - local_id] + base(id) + __builtin_amdgcn_wavefrontsize();
}
