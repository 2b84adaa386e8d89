// Compiles only if aqlrt_abi.h agrees with AMD's headers.

#include <aqlrt_abi.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours);
#define AS(ours, theirs)                                  \
  SAME(offsetof(OURS, ours), offsetof(THEIRS, theirs))    \
  SAME(sizeof(((OURS *)0)->ours), sizeof(((THEIRS *)0)->theirs))
#define FIELD(name) AS(name, name)
#define TYPES(ours, theirs) typedef ours OURS; typedef theirs THEIRS; SAME(sizeof(OURS), sizeof(THEIRS))
#define PACKETS(ours, theirs) TYPES(ours, theirs) FIELD(completion_signal)

void layouts(void) {
  { PACKETS(aqlrt_kernel_dispatch_t, hsa_kernel_dispatch_packet_t) FIELD(header) FIELD(setup)
    AS(workgroup_size[0], workgroup_size_x) AS(workgroup_size[2], workgroup_size_z) AS(grid_size[0], grid_size_x)
    AS(grid_size[2], grid_size_z) FIELD(private_segment_size) FIELD(group_segment_size) FIELD(kernel_object)
    FIELD(kernarg_address) }
  { PACKETS(aqlrt_agent_dispatch_t, hsa_agent_dispatch_packet_t) AS(function, type) FIELD(return_address) AS(args, arg) }
  { PACKETS(aqlrt_barrier_and_t, hsa_barrier_and_packet_t) FIELD(dep_signal) }
  { PACKETS(aqlrt_barrier_or_t, hsa_barrier_or_packet_t) FIELD(dep_signal) }
  { PACKETS(aqlrt_barrier_value_t, hsa_amd_barrier_value_packet_t) AS(format, header.AmdFormat) FIELD(signal)
    FIELD(value) FIELD(mask) AS(condition, cond) }
  { TYPES(aqlrt_hsa_queue_t, hsa_queue_t) AS(queue_type, type) FIELD(features) FIELD(base_address)
    FIELD(doorbell_signal) FIELD(size) FIELD(id) }
  { TYPES(aqlrt_amd_queue_t, amd_queue_t) FIELD(hsa_queue) FIELD(write_dispatch_id) FIELD(read_dispatch_id)
    FIELD(queue_properties) FIELD(queue_inactive_signal) SAME(_Alignof(OURS), _Alignof(THEIRS)) }
  { TYPES(aqlrt_amd_signal_t, amd_signal_t) FIELD(kind) FIELD(value) AS(value, hardware_doorbell_ptr)
    FIELD(event_mailbox_ptr) FIELD(event_id) FIELD(start_ts) FIELD(end_ts) FIELD(queue_ptr)
    SAME(_Alignof(OURS), _Alignof(THEIRS)) }
}

SAME(AQLRT_PACKET_VENDOR, HSA_PACKET_TYPE_VENDOR_SPECIFIC)
SAME(AQLRT_PACKET_INVALID, HSA_PACKET_TYPE_INVALID)
SAME(AQLRT_PACKET_KERNEL_DISPATCH, HSA_PACKET_TYPE_KERNEL_DISPATCH)
SAME(AQLRT_PACKET_BARRIER_AND, HSA_PACKET_TYPE_BARRIER_AND)
SAME(AQLRT_PACKET_AGENT_DISPATCH, HSA_PACKET_TYPE_AGENT_DISPATCH)
SAME(AQLRT_PACKET_BARRIER_OR, HSA_PACKET_TYPE_BARRIER_OR)
SAME(AQLRT_SCOPE_NONE, HSA_FENCE_SCOPE_NONE)
SAME(AQLRT_SCOPE_AGENT, HSA_FENCE_SCOPE_AGENT)
SAME(AQLRT_SCOPE_SYSTEM, HSA_FENCE_SCOPE_SYSTEM)
SAME(AQLRT_CONDITION_EQUAL, HSA_SIGNAL_CONDITION_EQ)
SAME(AQLRT_CONDITION_NOT_EQUAL, HSA_SIGNAL_CONDITION_NE)
SAME(AQLRT_CONDITION_LESS, HSA_SIGNAL_CONDITION_LT)
SAME(AQLRT_CONDITION_GREATER_OR_EQUAL, HSA_SIGNAL_CONDITION_GTE)
SAME(AQLRT_HEADER_BARRIER, 1 << HSA_PACKET_HEADER_BARRIER)
SAME(AQLRT_HEADER_ACQUIRE_SHIFT, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE)
SAME(AQLRT_HEADER_RELEASE_SHIFT, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)
SAME(AQLRT_BARRIER_VALUE_FORMAT, HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
SAME(AQLRT_SIGNAL_USER, AMD_SIGNAL_KIND_USER)
SAME(AQLRT_SIGNAL_DOORBELL, AMD_SIGNAL_KIND_DOORBELL)
SAME(AQLRT_QUEUE_TYPE_MULTI, HSA_QUEUE_TYPE_MULTI)
SAME(AQLRT_QUEUE_TYPE_SINGLE, HSA_QUEUE_TYPE_SINGLE)
SAME(AQLRT_QUEUE_FEATURE_KERNEL_DISPATCH, HSA_QUEUE_FEATURE_KERNEL_DISPATCH)
SAME(AQLRT_QUEUE_FEATURE_AGENT_DISPATCH, HSA_QUEUE_FEATURE_AGENT_DISPATCH)
