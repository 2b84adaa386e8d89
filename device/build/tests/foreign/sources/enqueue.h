// Kernels that use all of aqlrt.h. This is C, OpenCL C and HIP alike.

#include <aqlrt.h>

#define ME (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())
#define WORD(address, index) AQLRT_AT(aqlrt_u64, address)[index]

// All lanes but every fifth call the host, on one of two queues, and wait for their answers.
AQLRT_KERNEL void call_host(aqlrt_u64 even, aqlrt_u64 odd, aqlrt_u64 done, aqlrt_u64 answers) {
  if (ME % 5 == 0) return;
  aqlrt_agent_dispatch_t call = aqlrt_agent_dispatch(0x8123);
  call.args[0] = ME;
  call.args[3] = 7;
  call.return_address = answers + 16 * ME;
  call.completion_signal = WORD(done, ME);
  aqlrt_u64 id = aqlrt_enqueue(ME % 2 ? odd : even, call);
  aqlrt_signal_wait(call.completion_signal, AQLRT_CONDITION_EQUAL, 0);
  WORD(answers, 2 * ME + 1) = WORD(answers, 2 * ME) + id;
}

// Calls the host again and again, each time once its thread has had time to fall asleep.
AQLRT_KERNEL void wake_host(aqlrt_u64 queue, aqlrt_u64 done, aqlrt_u64 pause) {
  for (aqlrt_i64 left; (left = aqlrt_signal_load(done)) > 0;) {
    aqlrt_u64 start = __builtin_readsteadycounter();
    while ((aqlrt_u64)__builtin_readsteadycounter() - start < pause) __builtin_amdgcn_s_sleep(8);
    aqlrt_agent_dispatch_t call = aqlrt_agent_dispatch(0x8000);
    call.completion_signal = done;
    aqlrt_enqueue(queue, call);
    aqlrt_signal_wait(done, AQLRT_CONDITION_LESS, left);
  }
}

// It has scratch, static LDS and hidden arguments.
#if defined(CHILD)
kernel void child(global uint *out, uint seed) {
  local uint shared[8];
  volatile uint stack[40];
  stack[seed % 40] = seed;
  shared[get_local_id(0)] = stack[seed % 40];
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(out, shared[0] + 1000 * get_num_groups(0) + 100000 * get_local_size(0));
}
#endif

// Each lane dispatches `child` over its own grid, or notes why it cannot.
AQLRT_KERNEL void launch(aqlrt_u64 queue, aqlrt_u64 described, aqlrt_u64 grids, aqlrt_u64 cells, aqlrt_u64 done,
                         aqlrt_u64 outs) {
  aqlrt_u64 cell = cells + 512 * ME + WORD(grids, 4 * ME + 3);
  WORD(cell, 0) = outs + 4 * ME;
  WORD(cell, 1) = ME;
  aqlrt_grid_t grid = aqlrt_linear_grid((aqlrt_u32)WORD(grids, 4 * ME), (aqlrt_u32)WORD(grids, 4 * ME + 1));
  grid.lds = (aqlrt_u32)WORD(grids, 4 * ME + 2);
  aqlrt_kernel_dispatch_t packet;
  int error = aqlrt_prepare(described, grid, cell, &packet);
  if (error) {
    AQLRT_AT(int, outs)[ME] = error;
    return;
  }
  packet.completion_signal = done;
  aqlrt_signal_add(done, 1);
  aqlrt_enqueue(queue, packet);
}

// One lane sends three barriers under one doorbell, step by step.
AQLRT_KERNEL void barriers(aqlrt_u64 queue, aqlrt_u64 first, aqlrt_u64 second, aqlrt_u64 done) {
  aqlrt_barrier_or_t any = aqlrt_barrier_or();
  aqlrt_barrier_and_t all = aqlrt_barrier_and();
  aqlrt_barrier_value_t value = aqlrt_barrier_value(first, AQLRT_CONDITION_LESS, -4);
  any.dep_signal[0] = all.dep_signal[1] = first;
  any.dep_signal[4] = all.dep_signal[3] = second;
  any.completion_signal = all.completion_signal = value.completion_signal = done;
  all.header = aqlrt_header(AQLRT_PACKET_BARRIER_AND, AQLRT_SCOPE_AGENT, AQLRT_SCOPE_NONE) | AQLRT_HEADER_BARRIER;
  aqlrt_u64 id = aqlrt_reserve(queue, 3);
  aqlrt_publish(queue, id, any);
  aqlrt_publish(queue, id + 1, all);
  aqlrt_publish(queue, id + 2, value);
  // Only one slot is left.
  if (aqlrt_queue_size(queue) == 4 && aqlrt_try_reserve(queue, 2) == AQLRT_FULL) aqlrt_ring(queue, id + 2);
}

AQLRT_KERNEL void try_all(aqlrt_u64 queue, aqlrt_u64 ids) {
  WORD(ids, ME) = aqlrt_try_enqueue(queue, aqlrt_agent_dispatch((aqlrt_u16)ME));
}

// Each lane takes a signal of its own from 10 to 0.
AQLRT_KERNEL void count_down(aqlrt_u64 signals, aqlrt_u64 olds) {
  aqlrt_u64 signal = WORD(signals, ME);
  WORD(olds, 6 * ME) = (aqlrt_u64)aqlrt_signal_add(signal, -1);
  WORD(olds, 6 * ME + 1) = (aqlrt_u64)aqlrt_signal_exchange(signal, 7);
  WORD(olds, 6 * ME + 2) = (aqlrt_u64)aqlrt_signal_compare_and_swap(signal, 1, 2);
  WORD(olds, 6 * ME + 3) = (aqlrt_u64)aqlrt_signal_compare_and_swap(signal, 7, 5);
  WORD(olds, 6 * ME + 4) = (aqlrt_u64)aqlrt_signal_wait(signal, AQLRT_CONDITION_NOT_EQUAL, 7);
  WORD(olds, 6 * ME + 5) = (aqlrt_u64)aqlrt_signal_wait(signal, AQLRT_CONDITION_GREATER_OR_EQUAL, 5);
  aqlrt_signal_store(signal, 0);
}
