// Builds and enqueues AQL packets from a kernel in C, OpenCL C or HIP, for AMD GPUs from gfx9 on.
// It needs clang 18 or later, and aqlrt_abi.h beside it.
//
// Queues, signals and other addresses are 64-bit integers, and packets go by value, so that no
// language's address spaces come into it. The contract of every function:
//
// - A queue is the address of a live amd_queue_t, and a signal that of a live amd_signal_t. This GPU
//   can reach them, the queue's ring and its doorbell.
// - Everyone who writes to a queue keeps HSA's protocol for many producers.
// - All that a packet points to stays valid until it completes.
//
// Names that end in an underscore are private.

#ifndef AQLRT_H
#define AQLRT_H

#include "aqlrt_abi.h"

#if defined(__HIP__)
#define AQLRT_KERNEL extern "C" __attribute__((global))
#define AQLRT_FN_ static inline __attribute__((device, always_inline, convergent, unused))
#else
#if defined(__OPENCL_C_VERSION__)
#define AQLRT_KERNEL __kernel
#else
#define AQLRT_KERNEL __attribute__((amdgpu_kernel, visibility("protected")))
#endif
#define AQLRT_FN_ static inline __attribute__((always_inline, convergent, unused))
#endif

// A pointer to the `type` at `address`, which is in neither LDS nor scratch.
#if defined(__OPENCL_C_VERSION__)
#define AQLRT_AT(type, address) ((__global type *)(address))
#else
#define AQLRT_AT(type, address) ((__attribute__((address_space(1))) type *)(address))
#endif

#if defined(__cplusplus)
#define AQLRT_ZERO_ {}
#else
#define AQLRT_ZERO_ {0}
#endif

// The scope is spelt out: in OpenCL, the plain builtins reach only as far as the GPU.
#define AQLRT_LOAD_(at, order) __scoped_atomic_load_n(at, order, __MEMORY_SCOPE_SYSTEM)
#define AQLRT_STORE_(at, value, order) __scoped_atomic_store_n(at, value, order, __MEMORY_SCOPE_SYSTEM)
#define AQLRT_ADD_(at, value, order) __scoped_atomic_fetch_add(at, value, order, __MEMORY_SCOPE_SYSTEM)
#define AQLRT_CAS_(at, expected, value, order, otherwise) \
  __scoped_atomic_compare_exchange_n(at, expected, value, 0, order, otherwise, __MEMORY_SCOPE_SYSTEM)

// ---- Lanes ----

AQLRT_FN_ aqlrt_u64 aqlrt_ballot_(int vote) {
  // From clang 19 on, the wide one serves both wave sizes.
#if __clang_major__ < 19 && defined(__AMDGCN_WAVEFRONT_SIZE) && __AMDGCN_WAVEFRONT_SIZE == 32
  return __builtin_amdgcn_ballot_w32(vote != 0);
#else
  return __builtin_amdgcn_ballot_w64(vote != 0);
#endif
}

// How many lanes of `mask` are below this one.
AQLRT_FN_ aqlrt_u32 aqlrt_rank_(aqlrt_u64 mask) {
  aqlrt_u32 low = __builtin_amdgcn_mbcnt_lo((aqlrt_u32)mask, 0);
  return __builtin_amdgcn_mbcnt_hi((aqlrt_u32)(mask >> 32), low);
}

AQLRT_FN_ int aqlrt_is_among_(aqlrt_u64 mask) { return mask >> aqlrt_rank_(~(aqlrt_u64)0) & 1; }

// The `value` of the lowest lane of `mask`.
AQLRT_FN_ aqlrt_u64 aqlrt_share_(aqlrt_u64 mask, aqlrt_u64 value) {
  aqlrt_u32 lane = (aqlrt_u32)__builtin_ctzl(mask);
  aqlrt_u32 low = (aqlrt_u32)__builtin_amdgcn_readlane((aqlrt_u32)value, lane);
  aqlrt_u32 high = (aqlrt_u32)__builtin_amdgcn_readlane((aqlrt_u32)(value >> 32), lane);
  return (aqlrt_u64)high << 32 | low;
}

// Lanes run in lockstep and a release waits for the whole wave's accesses, so this only has to hold
// the compiler back.
AQLRT_FN_ void aqlrt_sync_lanes_(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

AQLRT_FN_ void aqlrt_pause_(void) { __builtin_amdgcn_s_sleep(3); }

// ---- Signals ----
//
// Reads acquire and writes release, at system scope. A write wakes the host threads that wait for
// the signal. Only aqlrt_signal_store takes a hardware doorbell.

typedef struct {
  aqlrt_u64 mailbox;
  aqlrt_u32 id;
} aqlrt_event_t_;

// Call this before the write, since a waiter may destroy the signal as soon as it sees that.
AQLRT_FN_ aqlrt_event_t_ aqlrt_event_of_(aqlrt_u64 signal) {
  aqlrt_event_t_ event = {AQLRT_AT(aqlrt_amd_signal_t, signal)->event_mailbox_ptr,
                          AQLRT_AT(aqlrt_amd_signal_t, signal)->event_id};
  return event;
}

AQLRT_FN_ void aqlrt_interrupt_(aqlrt_event_t_ event) {
#if defined(__GFX10__)
  const aqlrt_u32 payload = 0x7fffff;
#else
  const aqlrt_u32 payload = 0xffffff;
#endif
  if (!event.mailbox) return;
  AQLRT_STORE_(AQLRT_AT(aqlrt_u64, event.mailbox), (aqlrt_u64)event.id, __ATOMIC_RELEASE);
  // The message is no memory access and would overtake the store; the driver would then find the
  // mailbox empty and wake nobody.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
  // A message carries one event for the whole wave, and its lanes may hold several.
  for (aqlrt_u64 waiting = aqlrt_ballot_(1); waiting;) {
    aqlrt_u32 turn = (aqlrt_u32)aqlrt_share_(waiting, event.id);
    __builtin_amdgcn_s_sendmsg(1, turn & payload);
    waiting &= aqlrt_ballot_(event.id != turn);
  }
}

#define AQLRT_VALUE_(signal) (&AQLRT_AT(aqlrt_amd_signal_t, signal)->value)

AQLRT_FN_ aqlrt_i64 aqlrt_signal_load(aqlrt_u64 signal) {
  return AQLRT_LOAD_(AQLRT_VALUE_(signal), __ATOMIC_ACQUIRE);
}

// Sets a user signal, or rings a hardware doorbell.
AQLRT_FN_ void aqlrt_signal_store(aqlrt_u64 signal, aqlrt_i64 value) {
  aqlrt_event_t_ event = aqlrt_event_of_(signal);
  if (AQLRT_AT(aqlrt_amd_signal_t, signal)->kind == AQLRT_SIGNAL_USER) {
    AQLRT_STORE_(AQLRT_VALUE_(signal), value, __ATOMIC_RELEASE);
    aqlrt_interrupt_(event);
  } else {
    AQLRT_STORE_(AQLRT_AT(aqlrt_i64, *AQLRT_VALUE_(signal)), value, __ATOMIC_RELEASE);
  }
}

// These three return the old value. They are all that PCIe carries, so subtract by adding.
AQLRT_FN_ aqlrt_i64 aqlrt_signal_add(aqlrt_u64 signal, aqlrt_i64 value) {
  aqlrt_event_t_ event = aqlrt_event_of_(signal);
  aqlrt_i64 old = AQLRT_ADD_(AQLRT_VALUE_(signal), value, __ATOMIC_ACQ_REL);
  aqlrt_interrupt_(event);
  return old;
}

AQLRT_FN_ aqlrt_i64 aqlrt_signal_exchange(aqlrt_u64 signal, aqlrt_i64 value) {
  aqlrt_event_t_ event = aqlrt_event_of_(signal);
  aqlrt_i64 old =
      __scoped_atomic_exchange_n(AQLRT_VALUE_(signal), value, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_SYSTEM);
  aqlrt_interrupt_(event);
  return old;
}

AQLRT_FN_ aqlrt_i64 aqlrt_signal_compare_and_swap(aqlrt_u64 signal, aqlrt_i64 expected, aqlrt_i64 value) {
  aqlrt_event_t_ event = aqlrt_event_of_(signal);
  if (AQLRT_CAS_(AQLRT_VALUE_(signal), &expected, value, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    aqlrt_interrupt_(event);
  return expected;
}

// Polls until the value meets an AQLRT_CONDITION_ against `operand`, and returns that value. No lane
// goes on until all have, so a lane must not wait for something that its own wave does later.
AQLRT_FN_ aqlrt_i64 aqlrt_signal_wait(aqlrt_u64 signal, aqlrt_u32 condition, aqlrt_i64 operand) {
  for (aqlrt_u32 quick_looks = 16;;) {
    // Acquiring on every look would keep emptying caches that other waves are using.
    aqlrt_i64 value = AQLRT_LOAD_(AQLRT_VALUE_(signal), __ATOMIC_RELAXED);
    if (condition == AQLRT_CONDITION_EQUAL       ? value == operand
        : condition == AQLRT_CONDITION_NOT_EQUAL ? value != operand
        : condition == AQLRT_CONDITION_LESS      ? value < operand
                                                 : value >= operand) {
      __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
      return value;
    }
    if (quick_looks) {
      quick_looks--;
      aqlrt_pause_();
    } else {
      __builtin_amdgcn_s_sleep(127);
    }
  }
}

// ---- Packets ----
//
// Each starts with system-scope fences, no barrier bit, no completion signal and zeros elsewhere.

// `header |= AQLRT_HEADER_BARRIER` makes a packet wait for all earlier ones of its queue.
AQLRT_FN_ aqlrt_u16 aqlrt_header(aqlrt_u32 type, aqlrt_u32 acquire_scope, aqlrt_u32 release_scope) {
  return (aqlrt_u16)(type | acquire_scope << AQLRT_HEADER_ACQUIRE_SHIFT |
                     release_scope << AQLRT_HEADER_RELEASE_SHIFT);
}

#define AQLRT_HEADER_(type) aqlrt_header(type, AQLRT_SCOPE_SYSTEM, AQLRT_SCOPE_SYSTEM)

// Work-items in all and in a workgroup, with 1 on unused axes, and bytes of dynamic LDS.
typedef struct {
  aqlrt_u32 items[3], workgroup[3], lds;
} aqlrt_grid_t;

AQLRT_FN_ aqlrt_grid_t aqlrt_linear_grid(aqlrt_u32 items, aqlrt_u32 workgroup) {
  aqlrt_grid_t grid = {{items, 1, 1}, {workgroup, 1, 1}, 0};
  return grid;
}

// A dispatch with no scratch, static LDS or hidden arguments. aqlrt_prepare provides those.
AQLRT_FN_ aqlrt_kernel_dispatch_t aqlrt_kernel_dispatch(aqlrt_u64 kernel_object, aqlrt_grid_t grid,
                                                        aqlrt_u64 kernarg) {
  aqlrt_kernel_dispatch_t packet = AQLRT_ZERO_;
  packet.header = AQLRT_HEADER_(AQLRT_PACKET_KERNEL_DISPATCH);
  for (int axis = 0; axis < 3; axis++) {
    packet.grid_size[axis] = grid.items[axis];
    packet.workgroup_size[axis] = (aqlrt_u16)grid.workgroup[axis];
    if (axis == 0 || grid.items[axis] > 1 || grid.workgroup[axis] > 1) packet.setup = (aqlrt_u16)(axis + 1);
  }
  packet.group_segment_size = grid.lds;
  packet.kernel_object = kernel_object;
  packet.kernarg_address = kernarg;
  return packet;
}

// A call of `function` by whoever drains a soft queue. Set its args and its return_address.
AQLRT_FN_ aqlrt_agent_dispatch_t aqlrt_agent_dispatch(aqlrt_u16 function) {
  aqlrt_agent_dispatch_t packet = AQLRT_ZERO_;
  packet.header = AQLRT_HEADER_(AQLRT_PACKET_AGENT_DISPATCH);
  packet.function = function;
  return packet;
}

// Holds its queue until each of its dep_signal is 0 or null.
AQLRT_FN_ aqlrt_barrier_and_t aqlrt_barrier_and(void) {
  aqlrt_barrier_and_t packet = AQLRT_ZERO_;
  packet.header = AQLRT_HEADER_(AQLRT_PACKET_BARRIER_AND);
  return packet;
}

// Holds its queue until one of its dep_signal is 0; a null one never is.
AQLRT_FN_ aqlrt_barrier_or_t aqlrt_barrier_or(void) {
  aqlrt_barrier_or_t packet = AQLRT_ZERO_;
  packet.header = AQLRT_HEADER_(AQLRT_PACKET_BARRIER_OR);
  return packet;
}

// Holds its queue until `signal` meets an AQLRT_CONDITION_. AMD sends it only to gfx90a and gfx94x.
AQLRT_FN_ aqlrt_barrier_value_t aqlrt_barrier_value(aqlrt_u64 signal, aqlrt_u32 condition, aqlrt_i64 value) {
  aqlrt_barrier_value_t packet = AQLRT_ZERO_;
  packet.header = AQLRT_HEADER_(AQLRT_PACKET_VENDOR);
  packet.format = AQLRT_BARRIER_VALUE_FORMAT;
  packet.signal = signal;
  packet.condition = condition;
  packet.value = value;
  packet.mask = -1;
  return packet;
}

// ---- Dispatching a kernel that the host has described ----

AQLRT_FN_ int aqlrt_check_grid_(aqlrt_kernel_description_t described, aqlrt_grid_t grid) {
  aqlrt_u64 work_items = 1;
  int suits = 1;
  for (int axis = 0; axis < 3; axis++) {
    aqlrt_u32 group = grid.workgroup[axis], required = described.rules.required_workgroup[axis];
    if (group == 0 || group >> 16) return AQLRT_ERROR_WORKGROUP;
    work_items *= group;
    if (required && required != group) suits = 0;
    if (described.rules.whole_workgroups && grid.items[axis] % group) suits = 0;
  }
  if (work_items > described.target.max_workgroup) return AQLRT_ERROR_WORKGROUP;
  if (grid.lds && (aqlrt_u64)grid.lds + described.target.group_bytes > described.target.max_lds)
    return AQLRT_ERROR_TOO_MUCH_LDS;
  if (!grid.items[0] || !grid.items[1] || !grid.items[2]) return AQLRT_ERROR_EMPTY_GRID;
  aqlrt_u64 items;
  if (__builtin_mul_overflow((aqlrt_u64)grid.items[0] * grid.items[1], (aqlrt_u64)grid.items[2], &items) ||
      items >> 63)
    return AQLRT_ERROR_GRID_TOO_LARGE;
  return suits ? 0 : AQLRT_ERROR_WORKGROUP;
}

// Makes the `packet` that runs a kernel over `grid`, with its scratch and LDS, and writes its hidden
// arguments. Returns 0, or an AQLRT_ERROR_ with nothing written.
//
// `description` is the address of what ModuleKernel::describe gave. `kernarg` is that of its
// rules.kernarg_bytes, aligned to AQLRT_KERNARG_ALIGN, which no other dispatch is using. Write the
// explicit arguments there first, since the hidden ones may start in their padding.
AQLRT_FN_ int aqlrt_prepare(aqlrt_u64 description, aqlrt_grid_t grid, aqlrt_u64 kernarg,
                            aqlrt_kernel_dispatch_t *packet) {
  aqlrt_kernel_description_t described;
  __builtin_memcpy(&described, AQLRT_AT(void, description), sizeof described);
  int error = aqlrt_check_grid_(described, grid);
  if (error) return error;
  if (kernarg % AQLRT_KERNARG_ALIGN) return AQLRT_ERROR_MISALIGNED;
  *packet = aqlrt_kernel_dispatch(described.target.object, grid, kernarg);
  packet->private_segment_size = described.target.private_bytes;
  packet->group_segment_size += described.target.group_bytes;

  aqlrt_u32 start = described.target.implicit_offset;
  if (described.rules.has_implicit_args) {
    aqlrt_implicit_args_t hidden = AQLRT_ZERO_;
    for (int axis = 0; axis < 3; axis++) {
      hidden.block_count[axis] = grid.items[axis] / grid.workgroup[axis];
      hidden.group_size[axis] = (aqlrt_u16)grid.workgroup[axis];
      hidden.remainder[axis] = (aqlrt_u16)(grid.items[axis] % grid.workgroup[axis]);
    }
    hidden.grid_dims = packet->setup;
    hidden.dynamic_lds_size = grid.lds;
    __builtin_memcpy(AQLRT_AT(void, kernarg + start), &hidden, sizeof hidden);
  } else {
    for (aqlrt_u32 offset = start; offset < described.rules.segment_bytes; offset += 8)
      __builtin_memset(AQLRT_AT(void, kernarg + offset), 0, 8);
  }
  return 0;
}

// ---- The steps of enqueueing ----
//
// These are for one lane of a wave at a time: lanes run in lockstep, so one that holds a slot cannot
// publish it while another waits for room. aqlrt_enqueue takes care of that.

// What comes in place of a packet's id when the ring has no room.
#define AQLRT_FULL (~(aqlrt_u64)0)

// Any packet, as the eight words that it is.
typedef struct {
  aqlrt_u64 words[8];
} aqlrt_raw_packet_t;

#define AQLRT_RAW_(packet) __builtin_bit_cast(aqlrt_raw_packet_t, packet)
#define AQLRT_QUEUE_(queue) AQLRT_AT(aqlrt_amd_queue_t, queue)

// What never changes about a queue. It lies across the bus, so it is read once.
typedef struct {
  aqlrt_u64 queue, slots, doorbell;
  aqlrt_u32 size;
} aqlrt_ring_t_;

AQLRT_FN_ aqlrt_ring_t_ aqlrt_ring_of_(aqlrt_u64 queue) {
  aqlrt_ring_t_ ring = {queue, AQLRT_QUEUE_(queue)->hsa_queue.base_address,
                        AQLRT_QUEUE_(queue)->hsa_queue.doorbell_signal, AQLRT_QUEUE_(queue)->hsa_queue.size};
  return ring;
}

// Whether the consumer has left the slots of all ids below `end`.
AQLRT_FN_ int aqlrt_has_room_(aqlrt_ring_t_ ring, aqlrt_u64 end) {
  // Acquire: the consumer's last use of a slot comes before our writes to it.
  aqlrt_u64 taken = AQLRT_LOAD_(&AQLRT_QUEUE_(ring.queue)->read_dispatch_id, __ATOMIC_ACQUIRE);
  // Signed, because the read index may have passed a stale `end`.
  return (aqlrt_i64)(end - taken) <= (aqlrt_i64)ring.size;
}

// Relaxed: the index only hands out ids, and the test for room acquires the slots.
#define AQLRT_WRITE_INDEX_(ring) (&AQLRT_QUEUE_(ring.queue)->write_dispatch_id)

AQLRT_FN_ aqlrt_u64 aqlrt_reserve_(aqlrt_ring_t_ ring, aqlrt_u64 count) {
  aqlrt_u64 first = AQLRT_ADD_(AQLRT_WRITE_INDEX_(ring), count, __ATOMIC_RELAXED);
  while (!aqlrt_has_room_(ring, first + count)) aqlrt_pause_();
  return first;
}

AQLRT_FN_ aqlrt_u64 aqlrt_try_reserve_(aqlrt_ring_t_ ring, aqlrt_u64 count) {
  aqlrt_u64 first = AQLRT_LOAD_(AQLRT_WRITE_INDEX_(ring), __ATOMIC_RELAXED);
  while (aqlrt_has_room_(ring, first + count))
    if (AQLRT_CAS_(AQLRT_WRITE_INDEX_(ring), &first, first + count, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return first;
  return AQLRT_FULL;
}

AQLRT_FN_ void aqlrt_publish_(aqlrt_ring_t_ ring, aqlrt_u64 id, aqlrt_raw_packet_t packet) {
  aqlrt_u64 slot = ring.slots + (id & (ring.size - 1)) * sizeof packet;
  AQLRT_AT(aqlrt_u32, slot)[1] = (aqlrt_u32)(packet.words[0] >> 32);
  for (int word = 1; word < 8; word++) AQLRT_AT(aqlrt_u64, slot)[word] = packet.words[word];
  // Release: whoever acquires the header sees the body, and all that it points to.
  AQLRT_STORE_(AQLRT_AT(aqlrt_u32, slot), (aqlrt_u32)packet.words[0], __ATOMIC_RELEASE);
}

// The number of slots in the ring.
AQLRT_FN_ aqlrt_u32 aqlrt_queue_size(aqlrt_u64 queue) { return aqlrt_ring_of_(queue).size; }

// Reserves `count` slots, at most the ring's size, waits until they are free, and returns the first
// id. The queue stalls until each is published.
AQLRT_FN_ aqlrt_u64 aqlrt_reserve(aqlrt_u64 queue, aqlrt_u32 count) {
  return aqlrt_reserve_(aqlrt_ring_of_(queue), count);
}

// The same if all are free now. Otherwise it claims nothing, and returns AQLRT_FULL.
AQLRT_FN_ aqlrt_u64 aqlrt_try_reserve(aqlrt_u64 queue, aqlrt_u32 count) {
  return aqlrt_try_reserve_(aqlrt_ring_of_(queue), count);
}

// Writes a packet of any type to the reserved slot `id`, its header last.
#define aqlrt_publish(queue, id, packet) aqlrt_publish_(aqlrt_ring_of_(queue), id, AQLRT_RAW_(packet))

// Tells the consumer of the published packets up to `last`.
AQLRT_FN_ void aqlrt_ring(aqlrt_u64 queue, aqlrt_u64 last) {
  aqlrt_signal_store(aqlrt_ring_of_(queue).doorbell, (aqlrt_i64)last);
}

// ---- Enqueueing ----

// Enqueues for `lanes`, which all name `ring` and are no more than it holds.
AQLRT_FN_ aqlrt_u64 aqlrt_enqueue_run_(aqlrt_ring_t_ ring, aqlrt_u64 lanes, aqlrt_raw_packet_t packet, int waits) {
  aqlrt_u64 rank = aqlrt_rank_(lanes), count = (aqlrt_u64)__builtin_popcountl(lanes), first = 0;
  aqlrt_sync_lanes_();
  if (rank == 0) first = waits ? aqlrt_reserve_(ring, count) : aqlrt_try_reserve_(ring, count);
  aqlrt_sync_lanes_();
  first = aqlrt_share_(lanes, first);
  if (first == AQLRT_FULL) return AQLRT_FULL;
  aqlrt_publish_(ring, first + rank, packet);
  aqlrt_sync_lanes_();
  if (rank == 0) aqlrt_signal_store(ring.doorbell, (aqlrt_i64)(first + count - 1));
  return first + rank;
}

// Each run is done before the next starts, so no lane waits for room while another holds a slot. All
// lanes stay in the loop to its end: a turn that was also its exit would be run by all at once.
AQLRT_FN_ aqlrt_u64 aqlrt_enqueue_(aqlrt_u64 queue, aqlrt_raw_packet_t packet, int waits) {
  aqlrt_u64 id = AQLRT_FULL;
  for (aqlrt_u64 waiting = aqlrt_ballot_(1); waiting;) {
    aqlrt_ring_t_ turn = aqlrt_ring_of_(aqlrt_share_(waiting, queue));
    aqlrt_u64 same = waiting & aqlrt_ballot_(queue == turn.queue);
    aqlrt_u64 run = same & aqlrt_ballot_(aqlrt_rank_(same) < turn.size);
    if (aqlrt_is_among_(run)) id = aqlrt_enqueue_run_(turn, run, packet, waits);
    // Keeps the compiler from giving each side of that branch its own copy of what follows.
    __builtin_amdgcn_wave_barrier();
    waiting &= ~run;
  }
  return id;
}

// Enqueues a packet of any type, waiting for room, and returns its id. What the lane wrote before is
// released to the consumer.
//
// Lanes that call this together and name the same queue reserve once, take consecutive ids in lane
// order, and ring once; if they outnumber the ring's slots, they go a ringful at a time. Never wait
// like this on the kernel's own queue, or on one that waits for it in turn: the kernel's own packet
// may be what keeps the ring full.
#define aqlrt_enqueue(queue, packet) aqlrt_enqueue_(queue, AQLRT_RAW_(packet), 1)

// The same, but it returns AQLRT_FULL unless there is room now for all that would reserve together.
#define aqlrt_try_enqueue(queue, packet) aqlrt_enqueue_(queue, AQLRT_RAW_(packet), 0)

#endif
