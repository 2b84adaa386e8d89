// What the rivals share: a job, the kernels that drive a protocol, and timing. The kernels mirror
// those in src/calls.rs.
#pragma once

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <cuda_runtime.h>

using u32 = uint32_t;
using u64 = uint64_t;

constexpr u32 WARP = 32;

[[noreturn]] inline void fail(const char *what, const char *cause) {
  fprintf(stderr, "rivals: %s: %s\n", what, cause);
  _Exit(1);
}

#define CHECK(call)                                                                                \
  if (cudaError_t status = (call))                                                                 \
  fail(#call, cudaGetErrorString(status))

// See host/calls/job.rs.
struct Job {
  std::string contender, work, file;
  u32 lanes, workgroup, calls, stride, words, ports;
};

struct Outcome {
  double seconds = 0;
  u64 wrong = 0;
  std::vector<u64> stamps;
};

// Memory in the GPU, with every byte set to `fill`.
template <typename T> struct OnGpu {
  T *at;
  size_t count;
  explicit OnGpu(size_t count, int fill = 0) : count(count) {
    CHECK(cudaMalloc(&at, count * sizeof(T)));
    CHECK(cudaMemset(at, fill, count * sizeof(T)));
  }
  OnGpu(const OnGpu &) = delete;
  ~OnGpu() { cudaFree(at); }
  std::vector<T> read() const {
    std::vector<T> copy(count);
    CHECK(cudaMemcpy(copy.data(), at, count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
  }
};

// Zeroed host memory that the GPU reaches at the same address.
template <typename T> struct Shared {
  T *at;
  explicit Shared(size_t count) {
    CHECK(cudaHostAlloc(&at, count * sizeof(T), cudaHostAllocMapped | cudaHostAllocPortable));
    memset(at, 0, count * sizeof(T));
  }
  Shared(const Shared &) = delete;
  ~Shared() { cudaFreeHost(at); }
};

__host__ __device__ inline u64 step(u64 value) { return value * 3 + 1; }

__device__ inline u64 load_relaxed_system(const u64 *at) {
  u64 value;
  asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
  return value;
}

__device__ inline void store_relaxed_system(u64 *at, u64 value) {
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(at), "l"(value) : "memory");
}

__device__ inline u32 global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

__device__ inline u64 cycles() {
  u64 now;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(now)::"memory");
  return now;
}

template <typename Client> __global__ void storm(Client client, u32 calls, u32 *wrong) {
  u64 value = global_id();
  u32 errors = 0;
  for (u32 call = 0; call < calls; call++) {
    u64 answer = client.call(value);
    errors += answer != step(value);
    value = answer;
  }
  wrong[global_id()] = errors;
}

template <typename Client>
__global__ void timed(Client client, u32 calls, volatile u64 *stamps, u32 *wrong) {
  u64 value = global_id(), start = nanoseconds();
  u32 errors = 0;
  for (u32 call = 0; call < calls; call++) {
    stamps[call] = cycles();
    u64 answer = client.call(value);
    errors += answer != step(value);
    value = answer;
  }
  stamps[calls] = cycles();
  stamps[calls + 1] = nanoseconds() - start;
  wrong[global_id()] = errors;
}

template <typename Launch> double seconds_to_finish(Launch launch) {
  CHECK(cudaDeviceSynchronize());
  auto start = std::chrono::steady_clock::now();
  launch();
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  fflush(stdout);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Times `launch` while one thread does nothing but call `poll`. The kernel is given a count of
// wrong answers for each lane, which starts above 0 so that a lane that never ends is wrong too.
template <typename Poll, typename Launch> Outcome serve(const Job &job, Poll poll, Launch launch) {
  OnGpu<u32> wrong(job.lanes, 0xff);
  struct alignas(128) {
    std::atomic<bool> started{false}, stop{false};
  } flags;
  std::thread service([&flags, poll]() mutable {
    flags.started.store(true, std::memory_order_relaxed);
    while (!flags.stop.load(std::memory_order_relaxed))
      poll();
  });
  while (!flags.started.load(std::memory_order_relaxed))
    std::this_thread::yield();
  Outcome outcome;
  outcome.seconds = seconds_to_finish([&] { launch(wrong.at); });
  flags.stop.store(true, std::memory_order_relaxed);
  service.join();
  for (u32 count : wrong.read())
    outcome.wrong += count;
  return outcome;
}

// Runs a job of calls with 8 bytes each way.
template <typename Client, typename Poll>
Outcome small_calls(const Job &job, Client client, Poll poll) {
  u32 blocks = job.lanes / job.workgroup;
  if (job.work == "rate")
    return serve(job, poll, [&](u32 *wrong) {
      storm<<<blocks, job.workgroup>>>(client, job.calls, wrong);
    });
  OnGpu<u64> stamps(job.calls + 2);
  Outcome outcome = serve(job, poll, [&](u32 *wrong) {
    timed<<<blocks, job.workgroup>>>(client, job.calls, stamps.at, wrong);
  });
  outcome.stamps = stamps.read();
  return outcome;
}
