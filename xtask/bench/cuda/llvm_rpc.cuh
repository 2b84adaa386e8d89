// LLVM's GPU RPC, through its own send and receive calls.
#pragma once

#include "llvm_port.cuh"

#include "rpc.h"

namespace llvm_rpc {

namespace rpc = llvm_libc::rpc;

constexpr uint16_t OPCODE = 1;

// As in src/calls.rs.
constexpr u64 PATTERN = 0x9e3779b97f4a7c15;
constexpr u32 SHIFTS = 8, SHIFT_WORDS = 32;

// The client holds the ports' locks, so it lies in the GPU's memory.
alignas(rpc::Client) __device__ char client_bytes[sizeof(rpc::Client)];

__device__ inline rpc::Client &client() { return *reinterpret_cast<rpc::Client *>(client_bytes); }

struct Client {
  __device__ u64 call(u64 value) const {
    rpc::Client::Port port = client().open<OPCODE>();
    port.send_and_recv([&](rpc::Buffer *buffer) { buffer->data[0] = value; },
                       [&](rpc::Buffer *buffer) { value = buffer->data[0]; });
    port.close();
    return value;
  }
};

__global__ void fill(u64 *data, size_t words) {
  for (size_t at = global_id(); at < words; at += gridDim.x * blockDim.x)
    data[at] = at * PATTERN;
}

__global__ void stream(u32 calls, u32 stride, u32 words, const u64 *data, u32 *wrong) {
  u32 errors = 0;
  for (u32 call = 0; call < calls && global_id() % stride == 0; call++) {
    u64 start = u64(global_id() / stride) * words + call % SHIFTS * SHIFT_WORDS;
    rpc::Client::Port port = client().open<OPCODE>();
    port.send_n(data + start, words * sizeof(u64));
    port.recv([&](rpc::Buffer *buffer) { errors += buffer->data[0] != start * PATTERN; });
    port.close();
  }
  wrong[global_id()] = errors;
}

// The first word if all the others follow from it, and else all ones.
inline u64 inspect(const u64 *words, size_t count) {
  u64 flaws = 0;
  for (size_t at = 1; at < count; at++)
    flaws |= words[at] - words[at - 1] - PATTERN;
  return flaws == 0 ? words[0] : ~u64(0);
}

// One pass over the ports. Like LLVM's own server, it goes on from the port after the last served.
template <typename Handler> void scan(rpc::Server &server, Handler handler) {
  for (u32 start = 0;;) {
    auto opened = server.try_open(WARP, start);
    if (!opened)
      return;
    rpc::Server::Port &port = opened.value();
    handler(port);
    start = port.get_index() + 1;
    port.close();
  }
}

inline Outcome run_stream(const Job &job, rpc::Server &server) {
  OnGpu<u64> data(size_t(job.lanes / job.stride) * job.words + SHIFTS * SHIFT_WORDS);
  fill<<<1024, 256>>>(data.at, data.count);
  // Allocated and touched beforehand, so the server never waits for memory.
  std::vector<u64> room(size_t(WARP) * job.words, 1);
  auto receive = [&](rpc::Server::Port &port) {
    void *payloads[WARP];
    u64 bytes[WARP], taken = 0;
    port.recv_n(payloads, bytes, [&](u64) { return &room[taken++ * job.words]; });
    port.send([&](rpc::Buffer *buffer, u32 lane) {
      bool whole = bytes[lane] == job.words * sizeof(u64);
      buffer->data[0] = whole ? inspect(static_cast<u64 *>(payloads[lane]), job.words) : ~u64(0);
    });
  };
  return serve(
      job, [&] { scan(server, receive); },
      [&](u32 *wrong) {
        stream<<<job.lanes / job.workgroup, job.workgroup>>>(job.calls, job.stride, job.words,
                                                             data.at, wrong);
      });
}

inline Outcome run(const Job &job) {
  // The buffers follow 24 bytes for each port. This starts them on a cache line for any count.
  size_t before_buffers = rpc::Process<true>::buffer_offset(job.ports);
  Shared<char> shared(rpc::Server::allocation_size(WARP, job.ports) + 64);
  char *memory = shared.at + -before_buffers % 64;
  rpc::Server server(job.ports, memory);
  rpc::Client image(job.ports, memory);
  CHECK(cudaMemcpyToSymbol(client_bytes, &image, sizeof image));
  if (job.work == "stream")
    return run_stream(job, server);
  return small_calls(job, Client{}, [&] {
    scan(server, [](rpc::Server::Port &port) {
      port.recv_and_send([](rpc::Buffer *buffer) { buffer->data[0] = step(buffer->data[0]); });
    });
  });
}

} // namespace llvm_rpc
