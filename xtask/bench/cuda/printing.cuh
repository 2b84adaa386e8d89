// CUDA's printf, to a file put in the place of the standard output.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "common.cuh"

namespace printing {

// The driver drops the oldest lines once its FIFO is full. The harness checks that it dropped none.
constexpr size_t FIFO_BYTES_PER_LINE = 512;

__global__ void lines(u32 calls) {
  for (u32 call = 0; call < calls; call++)
    printf("%u %u %.3f\n", global_id(), call, float(global_id() + call) * 0.37f);
}

inline Outcome run(const Job &job) {
  // The size cannot change once a kernel has printed.
  static cudaError_t sized =
      cudaDeviceSetLimit(cudaLimitPrintfFifoSize, FIFO_BYTES_PER_LINE * job.lanes * job.calls);
  CHECK(sized);
  int saved = dup(STDOUT_FILENO), file = open(job.file.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (saved < 0 || file < 0 || dup2(file, STDOUT_FILENO) < 0)
    fail(job.file.c_str(), strerror(errno));
  Outcome outcome;
  outcome.seconds =
      seconds_to_finish([&] { lines<<<job.lanes / job.workgroup, job.workgroup>>>(job.calls); });
  dup2(saved, STDOUT_FILENO);
  close(saved);
  close(file);
  return outcome;
}

} // namespace printing
