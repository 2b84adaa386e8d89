// What LLVM's rpc.h needs from the rest of its C library, for nvcc. The harness makes an empty file
// for each header that this stands in for.
//
// Fences, atomics, pauses and the first port tried are those that LLVM 19 has on NVPTX. Its copy
// goes byte by byte there; ours moves whole words, which is in its favour.
#pragma once

#include <new>
#include <type_traits>

#include "common.cuh"

// rpc.h marks defaulted functions too, for which nvcc needs no mark.
#pragma nv_diag_suppress 20012

#define LIBC_NAMESPACE_DECL llvm_libc
#define LIBC_INLINE __host__ __device__ __forceinline__

#ifdef __CUDA_ARCH__
#define LIBC_TARGET_ARCH_IS_GPU
#define GPU_OR_HOST(on_gpu, on_host) on_gpu
#else
#define GPU_OR_HOST(on_gpu, on_host) on_host
#endif

namespace llvm_libc {
namespace cpp {

using std::is_const_v;
using std::is_trivially_copyable;

template <typename T> LIBC_INLINE T max(T a, T b) { return a < b ? b : a; }
template <typename T> LIBC_INLINE T &&move(T &value) { return static_cast<T &&>(value); }

enum class MemoryOrder { RELAXED, ACQUIRE, RELEASE };
enum class MemoryScope { DEVICE, SYSTEM };

LIBC_INLINE void atomic_thread_fence(MemoryOrder order) {
  GPU_OR_HOST(__threadfence_system(),
              __atomic_thread_fence(order == MemoryOrder::ACQUIRE ? __ATOMIC_ACQUIRE
                                                                  : __ATOMIC_RELEASE));
}

// Every access in rpc.h is relaxed. Loads and stores have system scope, and the rest device scope.
template <typename T> struct Atomic {
  T word;
  LIBC_INLINE T load(MemoryOrder, MemoryScope) {
    return GPU_OR_HOST(*static_cast<volatile T *>(&word), __atomic_load_n(&word, __ATOMIC_RELAXED));
  }
  LIBC_INLINE void store(T value, MemoryOrder, MemoryScope) {
    GPU_OR_HOST(*static_cast<volatile T *>(&word) = value,
                __atomic_store_n(&word, value, __ATOMIC_RELAXED));
  }
  LIBC_INLINE T fetch_or(T bits, MemoryOrder, MemoryScope) {
    return GPU_OR_HOST(atomicOr(&word, bits), __atomic_fetch_or(&word, bits, __ATOMIC_RELAXED));
  }
  LIBC_INLINE T fetch_and(T bits, MemoryOrder, MemoryScope) {
    return GPU_OR_HOST(atomicAnd(&word, bits), __atomic_fetch_and(&word, bits, __ATOMIC_RELAXED));
  }
};

// A borrowed closure. The compilers see through it, and leave no indirect call.
template <typename Signature> class function;
template <typename... Args> class function<void(Args...)> {
  void *closure;
  void (*enter)(void *, Args...);

  template <typename F> LIBC_INLINE static void enter_as(void *closure, Args... args) {
    (*static_cast<F *>(closure))(args...);
  }

public:
  template <typename F, typename = std::enable_if_t<std::is_invocable_v<F &, Args...>>>
  LIBC_INLINE function(F &borrowed) : closure(&borrowed), enter(enter_as<F>) {}
  LIBC_INLINE void operator()(Args... args) const { enter(closure, args...); }
};

enum Nothing { nullopt };

// Only for ports, which need no destructor.
template <typename T> class optional {
  alignas(T) char room[sizeof(T)];
  bool full;

public:
  LIBC_INLINE optional(Nothing) : full(false) {}
  LIBC_INLINE optional(T &&given) : full(true) { new (room) T(cpp::move(given)); }
  LIBC_INLINE explicit operator bool() const { return full; }
  LIBC_INLINE T &value() { return *reinterpret_cast<T *>(room); }
};

} // namespace cpp

// The host is a warp of one lane. The kernels' blocks are one-dimensional.
namespace gpu {

LIBC_INLINE u32 get_lane_size() { return GPU_OR_HOST(WARP, 1); }
LIBC_INLINE u32 get_lane_id() { return GPU_OR_HOST(threadIdx.x % WARP, 0); }
LIBC_INLINE u64 get_lane_mask() { return GPU_OR_HOST(__activemask(), 1); }
LIBC_INLINE u32 first_of(u64 mask) { return GPU_OR_HOST(__ffs(u32(mask)) - 1, 0); }
LIBC_INLINE bool is_first_lane(u64 mask) { return get_lane_id() == first_of(mask); }
LIBC_INLINE void sync_lane(u64 mask) { GPU_OR_HOST(__syncwarp(mask), ); }
LIBC_INLINE u64 ballot(u64 mask, bool vote) { return GPU_OR_HOST(__ballot_sync(mask, vote), vote); }
LIBC_INLINE u32 broadcast_value(u64 mask, u32 value) {
  return GPU_OR_HOST(__shfl_sync(mask, value, first_of(mask)), value);
}
LIBC_INLINE u32 get_cluster_id() {
  u32 multiprocessor = 0;
  GPU_OR_HOST(asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor)), );
  return multiprocessor;
}

} // namespace gpu

LIBC_INLINE void sleep_briefly() { GPU_OR_HOST(__nanosleep(64), asm volatile("pause")); }

// The benchmark's payloads are whole, aligned words, and only a port's 64 bytes are filled at once.
LIBC_INLINE void inline_memcpy(void *to, const void *from, size_t bytes) {
#ifdef __CUDA_ARCH__
  const u64 *words = static_cast<const u64 *>(from);
  if (bytes == 64) {
    ulonglong2 pairs[4];
    for (int pair = 0; pair < 4; pair++)
      pairs[pair] = {words[2 * pair], words[2 * pair + 1]};
    for (int pair = 0; pair < 4; pair++)
      static_cast<ulonglong2 *>(to)[pair] = pairs[pair];
  } else {
    for (size_t word = 0; word < bytes / 8; word++)
      static_cast<u64 *>(to)[word] = words[word];
  }
#else
  bytes == 64 ? memcpy(to, from, 64) : memcpy(to, from, bytes);
#endif
}

} // namespace llvm_libc
