//! `sys` and `abi` against AMD's own headers, in `$ROCM_PATH/include/hsa`. The macros in `sys` make
//! a claim of each constant, key and function that they declare.

mod claims;

use std::mem::offset_of;

use aqlrt_abi::*;

pub(super) use claims::Claims;
use claims::{Spelt, spelt};

use super::sys::{self, *};

/// Spells each type, and makes the function that claims its size, its alignment and its fields.
macro_rules! layouts {
    ($function:ident: $($type:ty = $theirs:literal {
        $($field:ident $([$index:literal])? $(= $member:literal)?),* $(,)?
    })*) => {
        spelt!($($type => $theirs),*);

        fn $function(claims: &mut Claims) {$(
            claims.size_and_alignment::<$type>();
            $(
                let member = [$($member,)? stringify!($field)][0];
                let offset = offset_of!($type, $field)
                    $(+ $index * element_size(|it: &$type| &it.$field))?;
                claims.field(member, offset, |it: &$type| &it.$field$([$index])?);
            )*
        )*}
    };
}

fn element_size<T, E, const N: usize>(_array: fn(&T) -> &[E; N]) -> usize {
    size_of::<E>()
}

layouts! {
    claim_bound_layouts:
    Status = "hsa_status_t" {}
    Agent = "hsa_agent_t" {}
    Cache = "hsa_cache_t" {}
    Isa = "hsa_isa_t" {}
    Pool = "hsa_amd_memory_pool_t" {}
    Reader = "hsa_code_object_reader_t" {}
    Executable = "hsa_executable_t" {}
    LoadedObject = "hsa_loaded_code_object_t" {}
    Symbol = "hsa_executable_symbol_t" {}
    HdpFlush = "hsa_amd_hdp_flush_t" { memory = "HDP_MEM_FLUSH_CNTL", registers = "HDP_REG_FLUSH_CNTL" }
    LinkInfo = "hsa_amd_memory_pool_link_info_t" {
        min_latency, max_latency, min_bandwidth, max_bandwidth, atomic_support_32bit,
        atomic_support_64bit, coherent_support, link_type, numa_distance,
    }
    PointerInfo = "hsa_amd_pointer_info_t" {
        size, pointer_type = "type", agent_base_address = "agentBaseAddress",
        host_base_address = "hostBaseAddress", size_in_bytes = "sizeInBytes",
        user_data = "userData", agent_owner = "agentOwner", global_flags,
    }
    DispatchTime = "hsa_amd_profiling_dispatch_time_t" { start, end }
    Event = "hsa_amd_event_t" {
        event_type,
        agent = "memory_fault.agent",
        agent = "hw_exception.agent",
        agent = "memory_error.agent",
        virtual_address = "memory_fault.virtual_address",
        virtual_address = "memory_error.virtual_address",
        fault_reason_mask = "memory_fault.fault_reason_mask",
    }
    LoaderTable = "hsa_ven_amd_loader_1_01_pfn_t" {
        query_host_address = "hsa_ven_amd_loader_query_host_address",
        loaded_code_object_get_info = "hsa_ven_amd_loader_loaded_code_object_get_info",
    }
}

layouts! {
    claim_sampling_layouts:
    SamplingSession = "hsa_ven_amd_pcs_t" {}
    Configuration = "hsa_ven_amd_pcs_configuration_t" { method, units, min_interval, max_interval, flags }
    Sample = "perf_sample_hosttrap_v1_t" { pc }
}

/// One type of ours reads the samples of both methods.
fn claim_stochastic_samples(claims: &mut Claims) {
    let theirs = "perf_sample_snapshot_v1_t";
    claims.constant(&format!("sizeof({theirs})"), size_of::<Sample>() as u64);
    claims.offset(theirs, "pc", offset_of!(Sample, pc));
    claims.fits::<u64>(&format!("decltype({theirs}().pc)"));
}

layouts! {
    claim_abi_layouts:
    Address = "uint64_t" {}
    KernelObject = "uint64_t" {}
    QueueHandle = "Ptr<amd_queue_t>" {}
    SignalHandle = "hsa_signal_t" {}
    SignalKind = "amd_signal_kind64_t" {}
    Header = "uint16_t" {}
    KernelDispatch = "hsa_kernel_dispatch_packet_t" {
        header, setup,
        workgroup_size[0] = "workgroup_size_x",
        workgroup_size[1] = "workgroup_size_y",
        workgroup_size[2] = "workgroup_size_z",
        grid_size[0] = "grid_size_x",
        grid_size[1] = "grid_size_y",
        grid_size[2] = "grid_size_z",
        private_segment_size, group_segment_size, kernel_object, kernarg_address, completion_signal,
    }
    AgentDispatch = "hsa_agent_dispatch_packet_t" {
        header, function = "type", return_address, args = "arg", completion_signal,
    }
    BarrierAnd = "hsa_barrier_and_packet_t" { header, dep_signal, completion_signal }
    BarrierOr = "hsa_barrier_or_packet_t" { header, dep_signal, completion_signal }
    BarrierValue = "hsa_amd_barrier_value_packet_t" {
        header = "header.header", format = "header.AmdFormat", signal, value, mask,
        condition = "cond", completion_signal,
    }
    HsaQueue = "hsa_queue_t" { queue_type = "type", features, base_address, doorbell_signal, size, id }
    AmdQueue = "amd_queue_t" {
        hsa_queue, write_dispatch_id, group_segment_aperture_base_hi,
        private_segment_aperture_base_hi, read_dispatch_id, read_dispatch_id_field_base_byte_offset,
        compute_tmpring_size, scratch_resource_descriptor, scratch_backing_memory_location,
        scratch_backing_memory_byte_size, scratch_wave64_lane_byte_size, queue_properties,
        queue_inactive_signal,
    }
    AmdSignal = "amd_signal_t" { kind, value, event_mailbox_ptr, event_id, start_ts, end_ts, queue_ptr }
}

macro_rules! values {
    ($claims:ident, $($theirs:ident = $ours:expr),* $(,)?) => {
        $($claims.constant(stringify!($theirs), $ours);)*
    };
}

fn claim_abi_constants(claims: &mut Claims) {
    values! {
        claims,
        HSA_PACKET_TYPE_VENDOR_SPECIFIC = PacketType::Vendor as u8,
        HSA_PACKET_TYPE_INVALID = PacketType::Invalid as u8,
        HSA_PACKET_TYPE_KERNEL_DISPATCH = PacketType::KernelDispatch as u8,
        HSA_PACKET_TYPE_BARRIER_AND = PacketType::BarrierAnd as u8,
        HSA_PACKET_TYPE_AGENT_DISPATCH = PacketType::AgentDispatch as u8,
        HSA_PACKET_TYPE_BARRIER_OR = PacketType::BarrierOr as u8,
        HSA_AMD_PACKET_TYPE_BARRIER_VALUE = BarrierValue::FORMAT,
        HSA_FENCE_SCOPE_NONE = FenceScope::None as u8,
        HSA_FENCE_SCOPE_AGENT = FenceScope::Agent as u8,
        HSA_FENCE_SCOPE_SYSTEM = FenceScope::System as u8,
        HSA_SIGNAL_CONDITION_EQ = Condition::Equal as u32,
        HSA_SIGNAL_CONDITION_NE = Condition::NotEqual as u32,
        HSA_SIGNAL_CONDITION_LT = Condition::Less as u32,
        HSA_SIGNAL_CONDITION_GTE = Condition::GreaterOrEqual as u32,
        AMD_SIGNAL_KIND_INVALID = SignalKind::INVALID.0,
        AMD_SIGNAL_KIND_USER = SignalKind::USER.0,
        AMD_SIGNAL_KIND_DOORBELL = SignalKind::DOORBELL.0,
        AMD_SIGNAL_KIND_LEGACY_DOORBELL = SignalKind::LEGACY_DOORBELL.0,
        HSA_QUEUE_TYPE_MULTI = HsaQueue::TYPE_MULTI,
        HSA_QUEUE_TYPE_SINGLE = HsaQueue::TYPE_SINGLE,
        HSA_QUEUE_FEATURE_KERNEL_DISPATCH = HsaQueue::FEATURE_KERNEL_DISPATCH,
        HSA_QUEUE_FEATURE_AGENT_DISPATCH = HsaQueue::FEATURE_AGENT_DISPATCH,
        AMD_QUEUE_PROPERTIES_IS_PTR64 = AmdQueue::PROPERTY_64_BIT,
        AMD_QUEUE_PROPERTIES_ENABLE_PROFILING = AmdQueue::PROPERTY_PROFILING,
    }
}

/// Where the fields of a packet's first word lie, which `abi` keeps to itself.
fn claim_packet_bits(claims: &mut Claims) {
    let (clear, full) = (Header::from_bits(0), Header::from_bits(!0));
    let field =
        |name| format!("((1 << HSA_PACKET_HEADER_WIDTH_{name}) - 1) << HSA_PACKET_HEADER_{name}");
    for (name, without) in [
        ("BARRIER", full.with_barrier(false)),
        ("SCACQUIRE_FENCE_SCOPE", full.with_acquire(FenceScope::None)),
        ("SCRELEASE_FENCE_SCOPE", full.with_release(FenceScope::None)),
    ] {
        claims.constant(&field(name), !without.bits());
    }
    let is_of_type = |bit: &u16| Header::from_bits(*bit).packet_type() != clear.packet_type();
    let type_bits = (0..u16::BITS).map(|shift| 1 << shift).filter(is_of_type);
    claims.constant(&field("TYPE"), type_bits.sum::<u16>());
    let cube = KernelDispatch::new(KernelObject::NULL, [2; 3], [2; 3]);
    claims.constant(
        "3 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS",
        cube.setup,
    );
}

/// The headers have only the descriptor's forerunner, from which it keeps these.
fn claim_descriptor(claims: &mut Claims) {
    macro_rules! offsets {
        ($($field:ident)*) => {$(
            claims.offset("amd_kernel_code_t", stringify!($field), offset_of!(KernelDescriptor, $field));
        )*};
    }
    macro_rules! properties {
        ($($name:ident)*) => {$(
            let theirs = concat!("AMD_KERNEL_CODE_PROPERTIES_ENABLE_SGPR_", stringify!($name));
            claims.constant(theirs, KernelProperties::$name.0);
        )*};
    }
    offsets!(kernel_code_entry_byte_offset compute_pgm_rsrc1 compute_pgm_rsrc2 kernel_code_properties);
    properties!(PRIVATE_SEGMENT_BUFFER DISPATCH_PTR QUEUE_PTR KERNARG_SEGMENT_PTR DISPATCH_ID
        FLAT_SCRATCH_INIT PRIVATE_SEGMENT_SIZE);
}

#[track_caller]
fn agree(parts: &[fn(&mut Claims)]) {
    let mut claims = Claims::default();
    parts.iter().for_each(|claim| claim(&mut claims));
    if let Err(complaints) = claims.verify() {
        panic!("AMD's headers disagree:\n{complaints}");
    }
}

#[test]
fn the_bindings_agree() {
    agree(&[
        sys::claim_constants,
        sys::claim_keys,
        sys::claim_functions,
        claim_bound_layouts,
    ]);
}

#[test]
fn pc_sampling_agrees() {
    agree(&[
        sys::claim_sampling_functions,
        claim_sampling_layouts,
        claim_stochastic_samples,
    ]);
}

#[test]
fn abi_agrees() {
    agree(&[
        claim_abi_layouts,
        claim_abi_constants,
        claim_packet_bits,
        claim_descriptor,
    ]);
}

#[test]
fn each_sort_of_mistake_is_caught() {
    let mut claims = Claims::default();
    claims.constant("HSA_DEVICE_TYPE_GPU", 7);
    claims.key("HSA_CACHE_INFO_LEVEL", HSA_CACHE_INFO_SIZE);
    claims.field("setup", 4, |it: &KernelDispatch| &it.group_segment_size);
    claims.function::<unsafe extern "C" fn(SignalHandle) -> i32>("hsa_signal_load_relaxed");
    claims.function::<unsafe extern "C" fn(Agent) -> Status>("hsa_signal_destroy");
    claims.function::<unsafe extern "C" fn(*const u8) -> Status>("hsa_amd_memory_unlock");
    claims.function::<unsafe extern "C" fn(Visitor<Pool>, *mut u8) -> Status>("hsa_iterate_agents");
    let complaints = claims.verify().unwrap_err();
    for culprit in [
        "(HSA_DEVICE_TYPE_GPU) == 7",
        "(HSA_CACHE_INFO_LEVEL) == 3",
        "of HSA_CACHE_INFO_LEVEL",
        "setup)) == 4",
        "().setup",
        "&hsa_signal_load_relaxed",
        "&hsa_signal_destroy",
        "&hsa_amd_memory_unlock",
        "&hsa_iterate_agents",
    ] {
        assert!(complaints.contains(culprit), "{culprit}:\n{complaints}");
    }
}
