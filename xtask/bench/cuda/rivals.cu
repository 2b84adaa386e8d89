// Reads a job from each line of the standard input, runs it, and answers with a line: the seconds
// that it took, the wrong answers, and any stamps. host/calls/rivals.rs is the other end.

#include <iostream>

#include "floor.cuh"
#include "per_lane.cuh"
#include "printing.cuh"
#ifdef WITH_LLVM_RPC
#include "llvm_rpc.cuh"
#endif

static Outcome run(const Job &job) {
  if (job.contender == "floor")
    return bare_flag::run(job);
  if (job.contender == "per-lane")
    return per_lane::run(job);
  if (job.contender == "printf")
    return printing::run(job);
#ifdef WITH_LLVM_RPC
  if (job.contender == "llvm")
    return llvm_rpc::run(job);
#endif
  fail(job.contender.c_str(), "there is no such contender");
}

int main() {
  Job job;
  unsigned deadline;
  while (std::cin >> deadline >> job.contender >> job.work >> job.lanes >> job.workgroup >>
             job.calls >> job.stride >> job.words >> job.ports &&
         std::getline(std::cin >> std::ws, job.file)) {
    // The signal ends the process, and with it a kernel that hangs.
    alarm(deadline);
    Outcome outcome = run(job);
    alarm(0);
    printf("%.9f %lu", outcome.seconds, outcome.wrong);
    for (u64 stamp : outcome.stamps)
      printf(" %lu", stamp);
    printf("\n");
    fflush(stdout);
  }
}
