// The layouts and constants of the aqlrt-abi crate, whose documentation explains them.
// Generated: to update it, run `AQLRT_BLESS=1 cargo test -p aqlrt-build --test suite abi_header`.

#ifndef AQLRT_ABI_H
#define AQLRT_ABI_H

#if defined(__cplusplus)
#define AQLRT_ASSERT_(claim) static_assert(claim, #claim)
#else
#define AQLRT_ASSERT_(claim) _Static_assert(claim, #claim)
#endif

typedef unsigned char aqlrt_u8;
typedef unsigned short aqlrt_u16;
typedef unsigned int aqlrt_u32;
typedef unsigned long aqlrt_u64;
typedef long aqlrt_i64;

#define AQLRT_PACKET_VENDOR (0)
#define AQLRT_PACKET_INVALID (1)
#define AQLRT_PACKET_KERNEL_DISPATCH (2)
#define AQLRT_PACKET_BARRIER_AND (3)
#define AQLRT_PACKET_AGENT_DISPATCH (4)
#define AQLRT_PACKET_BARRIER_OR (5)

#define AQLRT_SCOPE_NONE (0)
#define AQLRT_SCOPE_AGENT (1)
#define AQLRT_SCOPE_SYSTEM (2)

#define AQLRT_CONDITION_EQUAL (0)
#define AQLRT_CONDITION_NOT_EQUAL (1)
#define AQLRT_CONDITION_LESS (2)
#define AQLRT_CONDITION_GREATER_OR_EQUAL (3)

#define AQLRT_ERROR_EMPTY_GRID (1)
#define AQLRT_ERROR_GRID_TOO_LARGE (2)
#define AQLRT_ERROR_WORKGROUP (3)
#define AQLRT_ERROR_TOO_MUCH_LDS (4)
#define AQLRT_ERROR_MISALIGNED (6)

#define AQLRT_HEADER_BARRIER (256)
#define AQLRT_HEADER_ACQUIRE_SHIFT (9)
#define AQLRT_HEADER_RELEASE_SHIFT (11)
#define AQLRT_BARRIER_VALUE_FORMAT (2)
#define AQLRT_SIGNAL_USER (1)
#define AQLRT_SIGNAL_DOORBELL (-1)
#define AQLRT_QUEUE_TYPE_MULTI (0)
#define AQLRT_QUEUE_TYPE_SINGLE (1)
#define AQLRT_QUEUE_FEATURE_KERNEL_DISPATCH (1)
#define AQLRT_QUEUE_FEATURE_AGENT_DISPATCH (2)
#define AQLRT_KERNARG_ALIGN (128)

typedef struct __attribute__((aligned(8))) {
  aqlrt_u16 header;
  aqlrt_u16 setup;
  aqlrt_u16 workgroup_size[3];
  aqlrt_u16 reserved0;
  aqlrt_u32 grid_size[3];
  aqlrt_u32 private_segment_size;
  aqlrt_u32 group_segment_size;
  aqlrt_u64 kernel_object;
  aqlrt_u64 kernarg_address;
  aqlrt_u64 reserved1;
  aqlrt_u64 completion_signal;
} aqlrt_kernel_dispatch_t;
AQLRT_ASSERT_(sizeof(aqlrt_kernel_dispatch_t) == 64 && __alignof__(aqlrt_kernel_dispatch_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, header) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, setup) == 2);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, workgroup_size) == 4);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, reserved0) == 10);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, grid_size) == 12);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, private_segment_size) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, group_segment_size) == 28);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, kernel_object) == 32);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, kernarg_address) == 40);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, reserved1) == 48);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_dispatch_t, completion_signal) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u16 header;
  aqlrt_u16 function;
  aqlrt_u32 reserved0;
  aqlrt_u64 return_address;
  aqlrt_u64 args[4];
  aqlrt_u64 reserved1;
  aqlrt_u64 completion_signal;
} aqlrt_agent_dispatch_t;
AQLRT_ASSERT_(sizeof(aqlrt_agent_dispatch_t) == 64 && __alignof__(aqlrt_agent_dispatch_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, header) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, function) == 2);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, reserved0) == 4);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, return_address) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, args) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, reserved1) == 48);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_agent_dispatch_t, completion_signal) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u16 header;
  aqlrt_u16 reserved0[3];
  aqlrt_u64 dep_signal[5];
  aqlrt_u64 reserved1;
  aqlrt_u64 completion_signal;
} aqlrt_barrier_and_t;
AQLRT_ASSERT_(sizeof(aqlrt_barrier_and_t) == 64 && __alignof__(aqlrt_barrier_and_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_and_t, header) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_and_t, reserved0) == 2);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_and_t, dep_signal) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_and_t, reserved1) == 48);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_and_t, completion_signal) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u16 header;
  aqlrt_u16 reserved0[3];
  aqlrt_u64 dep_signal[5];
  aqlrt_u64 reserved1;
  aqlrt_u64 completion_signal;
} aqlrt_barrier_or_t;
AQLRT_ASSERT_(sizeof(aqlrt_barrier_or_t) == 64 && __alignof__(aqlrt_barrier_or_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_or_t, header) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_or_t, reserved0) == 2);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_or_t, dep_signal) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_or_t, reserved1) == 48);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_or_t, completion_signal) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u16 header;
  aqlrt_u8 format;
  aqlrt_u8 reserved0[5];
  aqlrt_u64 signal;
  aqlrt_i64 value;
  aqlrt_i64 mask;
  aqlrt_u32 condition;
  aqlrt_u32 reserved1[5];
  aqlrt_u64 completion_signal;
} aqlrt_barrier_value_t;
AQLRT_ASSERT_(sizeof(aqlrt_barrier_value_t) == 64 && __alignof__(aqlrt_barrier_value_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, header) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, format) == 2);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, reserved0) == 3);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, signal) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, value) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, mask) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, condition) == 32);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, reserved1) == 36);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_barrier_value_t, completion_signal) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u32 queue_type;
  aqlrt_u32 features;
  aqlrt_u64 base_address;
  aqlrt_u64 doorbell_signal;
  aqlrt_u32 size;
  aqlrt_u32 reserved;
  aqlrt_u64 id;
} aqlrt_hsa_queue_t;
AQLRT_ASSERT_(sizeof(aqlrt_hsa_queue_t) == 40 && __alignof__(aqlrt_hsa_queue_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, queue_type) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, features) == 4);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, base_address) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, doorbell_signal) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, size) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, reserved) == 28);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_hsa_queue_t, id) == 32);

typedef struct __attribute__((aligned(64))) {
  aqlrt_hsa_queue_t hsa_queue;
  aqlrt_u32 reserved0[4];
  aqlrt_u64 write_dispatch_id;
  aqlrt_u32 group_segment_aperture_base_hi;
  aqlrt_u32 private_segment_aperture_base_hi;
  aqlrt_u32 reserved1[14];
  aqlrt_u64 read_dispatch_id;
  aqlrt_u32 read_dispatch_id_field_base_byte_offset;
  aqlrt_u32 compute_tmpring_size;
  aqlrt_u32 scratch_resource_descriptor[4];
  aqlrt_u64 scratch_backing_memory_location;
  aqlrt_u64 scratch_backing_memory_byte_size;
  aqlrt_u32 scratch_wave64_lane_byte_size;
  aqlrt_u32 queue_properties;
  aqlrt_u64 reserved2;
  aqlrt_u64 queue_inactive_signal;
  aqlrt_u64 reserved3[7];
} aqlrt_amd_queue_t;
AQLRT_ASSERT_(sizeof(aqlrt_amd_queue_t) == 256 && __alignof__(aqlrt_amd_queue_t) == 64);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, hsa_queue) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, reserved0) == 40);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, write_dispatch_id) == 56);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, group_segment_aperture_base_hi) == 64);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, private_segment_aperture_base_hi) == 68);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, reserved1) == 72);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, read_dispatch_id) == 128);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, read_dispatch_id_field_base_byte_offset) == 136);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, compute_tmpring_size) == 140);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, scratch_resource_descriptor) == 144);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, scratch_backing_memory_location) == 160);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, scratch_backing_memory_byte_size) == 168);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, scratch_wave64_lane_byte_size) == 176);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, queue_properties) == 180);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, reserved2) == 184);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, queue_inactive_signal) == 192);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_queue_t, reserved3) == 200);

typedef struct __attribute__((aligned(64))) {
  aqlrt_i64 kind;
  aqlrt_i64 value;
  aqlrt_u64 event_mailbox_ptr;
  aqlrt_u32 event_id;
  aqlrt_u32 reserved0;
  aqlrt_u64 start_ts;
  aqlrt_u64 end_ts;
  aqlrt_u64 queue_ptr;
  aqlrt_u64 reserved1;
} aqlrt_amd_signal_t;
AQLRT_ASSERT_(sizeof(aqlrt_amd_signal_t) == 64 && __alignof__(aqlrt_amd_signal_t) == 64);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, kind) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, value) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, event_mailbox_ptr) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, event_id) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, reserved0) == 28);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, start_ts) == 32);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, end_ts) == 40);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, queue_ptr) == 48);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_amd_signal_t, reserved1) == 56);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u32 block_count[3];
  aqlrt_u16 group_size[3];
  aqlrt_u16 remainder[3];
  aqlrt_u64 reserved0[2];
  aqlrt_u64 global_offset[3];
  aqlrt_u16 grid_dims;
  aqlrt_u16 reserved1[3];
  aqlrt_u64 printf_buffer;
  aqlrt_u64 hostcall_buffer;
  aqlrt_u64 multigrid_sync_arg;
  aqlrt_u64 heap;
  aqlrt_u64 default_queue;
  aqlrt_u64 completion_action;
  aqlrt_u32 dynamic_lds_size;
  aqlrt_u32 reserved2[17];
  aqlrt_u32 private_base;
  aqlrt_u32 shared_base;
  aqlrt_u64 queue_ptr;
  aqlrt_u64 reserved3[6];
} aqlrt_implicit_args_t;
AQLRT_ASSERT_(sizeof(aqlrt_implicit_args_t) == 256 && __alignof__(aqlrt_implicit_args_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, block_count) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, group_size) == 12);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, remainder) == 18);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, reserved0) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, global_offset) == 40);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, grid_dims) == 64);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, reserved1) == 66);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, printf_buffer) == 72);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, hostcall_buffer) == 80);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, multigrid_sync_arg) == 88);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, heap) == 96);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, default_queue) == 104);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, completion_action) == 112);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, dynamic_lds_size) == 120);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, reserved2) == 124);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, private_base) == 192);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, shared_base) == 196);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, queue_ptr) == 200);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_implicit_args_t, reserved3) == 208);

typedef struct __attribute__((aligned(8))) {
  aqlrt_u64 object;
  aqlrt_u32 private_bytes;
  aqlrt_u32 group_bytes;
  aqlrt_u32 max_workgroup;
  aqlrt_u32 implicit_offset;
  aqlrt_u32 max_lds;
  aqlrt_u32 quirks;
} aqlrt_kernel_target_t;
AQLRT_ASSERT_(sizeof(aqlrt_kernel_target_t) == 32 && __alignof__(aqlrt_kernel_target_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, object) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, private_bytes) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, group_bytes) == 12);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, max_workgroup) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, implicit_offset) == 20);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, max_lds) == 24);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_target_t, quirks) == 28);

typedef struct __attribute__((aligned(4))) {
  aqlrt_u32 explicit_bytes;
  aqlrt_u32 segment_bytes;
  aqlrt_u32 kernarg_bytes;
  aqlrt_u32 has_implicit_args;
  aqlrt_u32 required_workgroup[3];
  aqlrt_u32 whole_workgroups;
} aqlrt_dispatch_rules_t;
AQLRT_ASSERT_(sizeof(aqlrt_dispatch_rules_t) == 32 && __alignof__(aqlrt_dispatch_rules_t) == 4);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, explicit_bytes) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, segment_bytes) == 4);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, kernarg_bytes) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, has_implicit_args) == 12);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, required_workgroup) == 16);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_dispatch_rules_t, whole_workgroups) == 28);

typedef struct __attribute__((aligned(8))) {
  aqlrt_kernel_target_t target;
  aqlrt_dispatch_rules_t rules;
} aqlrt_kernel_description_t;
AQLRT_ASSERT_(sizeof(aqlrt_kernel_description_t) == 64 && __alignof__(aqlrt_kernel_description_t) == 8);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_description_t, target) == 0);
AQLRT_ASSERT_(__builtin_offsetof(aqlrt_kernel_description_t, rules) == 32);

#endif
