// HSA's plain protocol on a soft queue: each lane sends an agent dispatch packet of its own, and
// waits for its own completion signal.
#pragma once

#include "common.cuh"

namespace per_lane {

constexpr u32 INVALID = 1, AGENT_DISPATCH = 4;

struct alignas(64) Reply {
  u64 signal, result;
};

// HSA System Architecture 1.2, 2.9.7.
struct alignas(64) Packet {
  u32 header_and_function, reserved0;
  u64 *result;
  u64 args[4], reserved1;
  u64 *completion;
};
static_assert(sizeof(Packet) == 64);

struct Indices {
  alignas(128) u64 write;
  alignas(128) u64 read;
  alignas(128) u64 doorbell;
};

struct Client {
  Indices *indices;
  Packet *ring;
  Reply *replies;
  u64 slots;

  __device__ u64 call(u64 value) const {
    Reply *reply = &replies[global_id()];
    store_relaxed_system(&reply->signal, 1);
    u64 id = atomicAdd_system(reinterpret_cast<unsigned long long *>(&indices->write), 1);
    while (id - load_acquire_system(&indices->read) >= slots)
      __nanosleep(64);
    Packet *packet = &ring[id & (slots - 1)];
    packet->result = &reply->result;
    packet->args[0] = value;
    packet->completion = &reply->signal;
    asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(packet), "r"(AGENT_DISPATCH) : "memory");
    store_relaxed_system(&indices->doorbell, id);
    while (load_acquire_system(&reply->signal) != 0)
      __nanosleep(64);
    return load_relaxed_system(&reply->result);
  }

  __device__ static u64 load_acquire_system(const u64 *at) {
    u64 value;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(at) : "memory");
    return value;
  }
};

inline Outcome run(const Job &job) {
  // With a slot for every lane, none waits for room.
  u64 slots = 64;
  while (slots < job.lanes)
    slots *= 2;
  Shared<Indices> indices(1);
  Shared<Packet> ring(slots);
  Shared<Reply> replies(job.lanes);
  for (u64 slot = 0; slot < slots; slot++)
    ring.at[slot].header_and_function = INVALID;
  Client client{indices.at, ring.at, replies.at, slots};
  return small_calls(job, client, [client, next = u64(0)]() mutable {
    Packet *slot = &client.ring[next & (client.slots - 1)];
    if (__atomic_load_n(&slot->header_and_function, __ATOMIC_ACQUIRE) != AGENT_DISPATCH)
      return;
    Packet packet = *slot;
    __atomic_store_n(&slot->header_and_function, INVALID, __ATOMIC_RELAXED);
    __atomic_store_n(&client.indices->read, ++next, __ATOMIC_RELEASE);
    *packet.result = step(packet.args[0]);
    __atomic_store_n(packet.completion, 0, __ATOMIC_RELEASE);
  });
}

} // namespace per_lane
