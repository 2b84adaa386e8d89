// As much of HIP's headers as the host's side of a kernel needs.

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))

struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct ihipStream_t *);
