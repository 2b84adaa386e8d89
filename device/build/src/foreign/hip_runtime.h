// The common part of HIP's kernel language, for machines without ROCm's headers.

#pragma once

// The qualifiers and the maths are clang's own. In this mode they need no C++ library.
#pragma push_macro("__HIPCC_RTC__")
#undef __HIPCC_RTC__
#define __HIPCC_RTC__
#include <__clang_hip_runtime_wrapper.h>
#pragma pop_macro("__HIPCC_RTC__")
#include <stdint.h>

#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(most, ...) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define AQLRT_HIP_ static __device__ __forceinline__

static constexpr int warpSize = AQLRT_WAVE_SIZE;

struct dim3 {
  unsigned x, y, z;
  constexpr __host__ __device__ dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#define AQLRT_AXIS_(axis, read)                          \
  __declspec(property(get = get_##axis)) unsigned axis; \
  AQLRT_HIP_ unsigned get_##axis() { return read(axis); }
#define AQLRT_COORDINATES_(name, read)                                   \
  struct aqlrt_##name##_ {                                               \
    AQLRT_AXIS_(x, read) AQLRT_AXIS_(y, read) AQLRT_AXIS_(z, read)       \
    __device__ operator dim3() const { return {get_x(), get_y(), get_z()}; } \
  };                                                                     \
  static constexpr aqlrt_##name##_ name{};
#define AQLRT_ITEM_(axis) __builtin_amdgcn_workitem_id_##axis()
#define AQLRT_GROUP_(axis) __builtin_amdgcn_workgroup_id_##axis()
#define AQLRT_SIZE_(axis) __builtin_amdgcn_workgroup_size_##axis()
#define AQLRT_GROUPS_(axis) ((__builtin_amdgcn_grid_size_##axis() - 1) / AQLRT_SIZE_(axis) + 1)
AQLRT_COORDINATES_(threadIdx, AQLRT_ITEM_)
AQLRT_COORDINATES_(blockIdx, AQLRT_GROUP_)
AQLRT_COORDINATES_(blockDim, AQLRT_SIZE_)
AQLRT_COORDINATES_(gridDim, AQLRT_GROUPS_)

#define AQLRT_VECTORS_(name, T)                                                                  \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                           \
  struct name##3 { T x, y, z; };                                                                 \
  struct __align__(4 * sizeof(T)) name##4 { T x, y, z, w; };                                     \
  AQLRT_HIP_ __host__ name##2 make_##name##2(T x, T y) { return {x, y}; }                        \
  AQLRT_HIP_ __host__ name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                \
  AQLRT_HIP_ __host__ name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
AQLRT_VECTORS_(uchar, unsigned char)
AQLRT_VECTORS_(int, int)
AQLRT_VECTORS_(uint, unsigned)
AQLRT_VECTORS_(float, float)
AQLRT_VECTORS_(double, double)

AQLRT_HIP_ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
AQLRT_HIP_ void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
AQLRT_HIP_ void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
AQLRT_HIP_ void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// Untold, a later clang picks instructions that do nothing on fine-grained or remote memory.
#if __has_extension(clang_atomic_attributes)
#define AQLRT_ANY_MEMORY_ [[clang::atomic(fine_grained_memory, remote_memory)]]
#else
#define AQLRT_ANY_MEMORY_
#endif

// The pointer alone chooses T, so that the operand converts to it.
#define AQLRT_ATOMIC_(name, operation)                                                                \
  template <class T, class U> AQLRT_HIP_ T name(T *at, U value) {                                     \
    AQLRT_ANY_MEMORY_ { return operation(at, (T)value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); } \
  }
AQLRT_ATOMIC_(atomicAdd, __hip_atomic_fetch_add)
AQLRT_ATOMIC_(atomicMin, __hip_atomic_fetch_min)
AQLRT_ATOMIC_(atomicMax, __hip_atomic_fetch_max)
AQLRT_ATOMIC_(atomicAnd, __hip_atomic_fetch_and)
AQLRT_ATOMIC_(atomicOr, __hip_atomic_fetch_or)
AQLRT_ATOMIC_(atomicXor, __hip_atomic_fetch_xor)
AQLRT_ATOMIC_(atomicExch, __hip_atomic_exchange)
template <class T, class U> AQLRT_HIP_ T atomicSub(T *at, U value) { return atomicAdd(at, -(T)value); }
template <class T, class U, class V> AQLRT_HIP_ T atomicCAS(T *at, U expected, V value) {
  T old = (T)expected;
  __hip_atomic_compare_exchange_strong(at, &old, (T)value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return old;
}

AQLRT_HIP_ unsigned __popc(unsigned bits) { return __builtin_popcount(bits); }
AQLRT_HIP_ unsigned __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
AQLRT_HIP_ int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
AQLRT_HIP_ int __ffs(int bits) { return __builtin_ffs(bits); }

AQLRT_HIP_ unsigned __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
#if AQLRT_WAVE_SIZE == 32
AQLRT_HIP_ unsigned long long __ballot(int vote) { return __builtin_amdgcn_ballot_w32(vote != 0); }
#else
AQLRT_HIP_ unsigned long long __ballot(int vote) { return __builtin_amdgcn_ballot_w64(vote != 0); }
#endif
AQLRT_HIP_ int __any(int vote) { return __ballot(vote) != 0; }
AQLRT_HIP_ int __all(int vote) { return __ballot(!vote) == 0; }

AQLRT_HIP_ int aqlrt_word_of_lane_(int word, int lane) {
  int result = __builtin_amdgcn_ds_bpermute(4 * lane, word);
#if AQLRT_WAVE_SIZE == 64 && (defined(__GFX10__) || defined(__GFX11__))
  // Here a permute stays within its half of the wave.
  for (auto waiting = __ballot((lane ^ __lane_id()) & 32); waiting;) {
    int source = __builtin_amdgcn_readlane(lane, __builtin_ctzll(waiting));
    int theirs = __builtin_amdgcn_readlane(word, source);
    if (lane == source) result = theirs;
    waiting &= __ballot(lane != source);
  }
#endif
  return result;
}

template <class T> AQLRT_HIP_ T aqlrt_of_lane_(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words) word = aqlrt_word_of_lane_(word, lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

template <class T> AQLRT_HIP_ T __shfl(T value, int lane, int width = warpSize) {
  return aqlrt_of_lane_(value, (__lane_id() & -width) | (lane & (width - 1)));
}
template <class T> AQLRT_HIP_ T __shfl_up(T value, unsigned by, int width = warpSize) {
  unsigned me = __lane_id();
  return aqlrt_of_lane_(value, (me & (width - 1)) >= by ? me - by : me);
}
template <class T> AQLRT_HIP_ T __shfl_down(T value, unsigned by, int width = warpSize) {
  unsigned me = __lane_id();
  return aqlrt_of_lane_(value, (me & (width - 1)) + by < (unsigned)width ? me + by : me);
}
template <class T> AQLRT_HIP_ T __shfl_xor(T value, int bits, int width = warpSize) {
  unsigned me = __lane_id(), other = me ^ bits;
  return aqlrt_of_lane_(value, other <= (me | (width - 1)) ? other : me);
}
