//! The part of ROCr's API that we use, found at run time. Names and values are those of `hsa.h`,
//! `hsa_ext_amd.h`, `hsa_ven_amd_loader.h` and `hsa_ven_amd_pc_sampling.h`.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;

use aqlrt_abi::{HsaQueue, SignalHandle};
use bytemuck::{Pod, Zeroable};

use super::library::Library;
use crate::Result;

/// An `hsa_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(pub(super) u32);

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
        #[repr(transparent)]
        pub(super) struct $name(pub(super) u64);
    )*};
}

handles!(
    Agent,
    Cache,
    Isa,
    Pool,
    Reader,
    Executable,
    LoadedObject,
    Symbol,
    SamplingSession
);
const _: () = assert!(size_of::<usize>() == 8, "ROCr needs a 64-bit host");

/// An attribute of an `Of`, whose value is a `T`.
pub(super) struct Key<Of, T>(pub(super) u32, PhantomData<fn(Of) -> T>);

/// What system attributes are of.
#[derive(Clone, Copy)]
pub(super) struct System;

/// A C `bool`, which may hold anything until it is written.
pub(super) type Bool = u8;

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub(super) const $name: $type = $value;)*

        #[cfg(test)]
        pub(super) fn claim_constants(claims: &mut super::headers::Claims) {
            $(claims.constant(stringify!($name), $name);)*
        }
    };
}

macro_rules! keys {
    ($($of:ty { $($name:ident: $type:ty = $value:expr;)* })*) => {
        $($(pub(super) const $name: Key<$of, $type> = Key($value, PhantomData);)*)*

        #[cfg(test)]
        pub(super) fn claim_keys(claims: &mut super::headers::Claims) {
            $($(claims.key(stringify!($name), $name);)*)*
        }
    };
}

constants! {
    HSA_STATUS_SUCCESS: Status = Status(0);
    HSA_STATUS_ERROR_INVALID_ALLOCATION: Status = Status(0x1003);
    HSA_STATUS_ERROR_OUT_OF_RESOURCES: Status = Status(0x1008);
    HSA_STATUS_ERROR_INVALID_SYMBOL_NAME: Status = Status(0x1013);
    HSA_DEVICE_TYPE_CPU: u32 = 0;
    HSA_DEVICE_TYPE_GPU: u32 = 1;
    HSA_PROFILE_FULL: u32 = 1;
    HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT: u32 = 0;
    HSA_WAIT_STATE_BLOCKED: u32 = 0;
    HSA_EXTENSION_AMD_LOADER: u16 = 0x201;
    HSA_AMD_SIGNAL_AMD_GPU_ONLY: u64 = 1;
    HSA_AMD_SEGMENT_GLOBAL: u32 = 0;
    HSA_AMD_SEGMENT_GROUP: u32 = 3;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT: u32 = 1;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED: u32 = 2;
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED: u32 = 8;
    HSA_EXT_POINTER_TYPE_HSA: u32 = 1;
    HSA_EXT_POINTER_TYPE_LOCKED: u32 = 2;
    HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT: u32 = 1;
    HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT: u32 = 2;
    HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: u32 = 2;
    HSA_AMD_LINK_INFO_TYPE_PCIE: u32 = 2;
    HSA_AMD_LINK_INFO_TYPE_XGMI: u32 = 4;
    HSA_ISA_INFO_NAME: u32 = 1;
    HSA_AMD_GPU_MEMORY_FAULT_EVENT: u32 = 0;
    HSA_AMD_GPU_HW_EXCEPTION_EVENT: u32 = 1;
    HSA_AMD_GPU_MEMORY_ERROR_EVENT: u32 = 2;
    HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT: u32 = 1;
    HSA_AMD_MEMORY_FAULT_READ_ONLY: u32 = 2;
    HSA_AMD_MEMORY_FAULT_NX: u32 = 4;
    HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1: u32 = 0;
    HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1: u32 = 1;
    HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS: u32 = 0;
    HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES: u32 = 1;
    HSA_VEN_AMD_PCS_INTERVAL_UNITS_INSTRUCTIONS: u32 = 2;
    HSA_VEN_AMD_PCS_CONFIGURATION_FLAGS_INTERVAL_POWER_OF_2: u64 = 1;
}

keys! {
    System {
        HSA_SYSTEM_INFO_VERSION_MAJOR: u16 = 0;
        HSA_SYSTEM_INFO_VERSION_MINOR: u16 = 1;
        HSA_SYSTEM_INFO_TIMESTAMP: u64 = 2;
        HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: u64 = 3;
        HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT: u64 = 4;
        HSA_SYSTEM_INFO_EXTENSIONS: [u8; 128] = 7;
        HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED: Bool = 0x201;
        HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR: u16 = 0x207;
        HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR: u16 = 0x208;
    }
    Agent {
        HSA_AGENT_INFO_NAME: [u8; 64] = 0;
        HSA_AGENT_INFO_WAVEFRONT_SIZE: u32 = 6;
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM: [u16; 3] = 7;
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: u32 = 8;
        HSA_AGENT_INFO_GRID_MAX_DIM: [u32; 3] = 9;
        HSA_AGENT_INFO_QUEUES_MAX: u32 = 12;
        HSA_AGENT_INFO_QUEUE_MIN_SIZE: u32 = 13;
        HSA_AGENT_INFO_QUEUE_MAX_SIZE: u32 = 14;
        HSA_AGENT_INFO_DEVICE: u32 = 17;
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: u32 = 0xa002;
        HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY: u32 = 0xa003;
        HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: u32 = 0xa004;
        HSA_AMD_AGENT_INFO_BDFID: u32 = 0xa006;
        HSA_AMD_AGENT_INFO_PRODUCT_NAME: [u8; 64] = 0xa009;
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: u32 = 0xa00a;
        HSA_AMD_AGENT_INFO_HDP_FLUSH: HdpFlush = 0xa00e;
        HSA_AMD_AGENT_INFO_DOMAIN: u32 = 0xa00f;
        HSA_AMD_AGENT_INFO_UUID: [u8; 21] = 0xa011;
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: u64 = 0xa016;
        HSA_AMD_AGENT_INFO_NEAREST_CPU: Agent = 0xa113;
    }
    Cache {
        HSA_CACHE_INFO_LEVEL: u8 = 2;
        HSA_CACHE_INFO_SIZE: u32 = 3;
    }
    Isa {
        HSA_ISA_INFO_NAME_LENGTH: u32 = 0;
    }
    Pool {
        HSA_AMD_MEMORY_POOL_INFO_SEGMENT: u32 = 0;
        HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: u32 = 1;
        HSA_AMD_MEMORY_POOL_INFO_SIZE: usize = 2;
        HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: Bool = 5;
        HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT: usize = 7;
    }
    (Agent, Pool) {
        HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS: u32 = 0;
        HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: u32 = 1;
    }
    Symbol {
        HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: u32 = 9;
        HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: u64 = 21;
        HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: u64 = 22;
    }
    LoadedObject {
        HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE: u64 = 9;
        HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE: u64 = 10;
    }
}

/// An `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct LinkInfo {
    pub(super) min_latency: u32,
    pub(super) max_latency: u32,
    pub(super) min_bandwidth: u32,
    pub(super) max_bandwidth: u32,
    pub(super) atomic_support_32bit: Bool,
    pub(super) atomic_support_64bit: Bool,
    pub(super) coherent_support: Bool,
    pub(super) link_type: u32,
    pub(super) numa_distance: u32,
}

/// An `hsa_amd_pointer_info_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct PointerInfo {
    pub(super) size: u32,
    pub(super) pointer_type: u32,
    pub(super) agent_base_address: u64,
    pub(super) host_base_address: u64,
    pub(super) size_in_bytes: usize,
    pub(super) user_data: u64,
    pub(super) agent_owner: Agent,
    pub(super) global_flags: u32,
}

/// An `hsa_amd_hdp_flush_t`: the addresses of two registers, or nulls.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HdpFlush {
    pub(super) memory: u64,
    pub(super) registers: u64,
}

/// An `hsa_amd_profiling_dispatch_time_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct DispatchTime {
    pub(super) start: u64,
    pub(super) end: u64,
}

/// An `hsa_amd_event_t`, with its union read as a memory fault. Every member starts with the agent.
#[repr(C)]
pub(super) struct Event {
    pub(super) event_type: u32,
    pub(super) agent: Agent,
    pub(super) virtual_address: u64,
    pub(super) fault_reason_mask: u32,
}

/// An `hsa_ven_amd_loader_1_01_pfn_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct LoaderTable {
    pub(super) query_host_address: Option<unsafe extern "C" fn(u64, *mut *const u8) -> Status>,
    unused: [usize; 3],
    pub(super) loaded_code_object_get_info: Option<GetInfo<LoadedObject>>,
}

/// An `hsa_ven_amd_pcs_configuration_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Configuration {
    pub(super) method: u32,
    pub(super) units: u32,
    pub(super) min_interval: usize,
    pub(super) max_interval: usize,
    pub(super) flags: u64,
}

/// A `perf_sample_hosttrap_v1_t` or a `perf_sample_snapshot_v1_t`.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub(super) struct Sample {
    pub(super) pc: u64,
    unused: [u64; 7],
}

pub(super) type CopySamples = unsafe extern "C" fn(*mut c_void, usize, *mut c_void) -> Status;
pub(super) type SamplesReady =
    unsafe extern "C" fn(*mut c_void, usize, usize, CopySamples, *mut c_void);
pub(super) type GetInfo<Of> = unsafe extern "C" fn(Of, u32, *mut c_void) -> Status;
pub(super) type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Status;
pub(super) type Allocator = unsafe extern "C" fn(usize) -> *mut c_void;
pub(super) type QueueCallback = unsafe extern "C" fn(Status, *mut HsaQueue, *mut c_void);

macro_rules! functions {
    ($table:ident, $claim:ident: $($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// Entry points of the library, which are of use only if all are there.
        #[allow(clippy::type_complexity)]
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            pub(super) fn find(library: &Library) -> Result<Self> {
                // SAFETY: these are the functions' types in the headers.
                unsafe { Ok(Self { $($name: library.symbol(stringify!($name))?,)* }) }
            }
        }

        #[cfg(test)]
        pub(super) fn $claim(claims: &mut super::headers::Claims) {
            $(claims.function::<unsafe extern "C" fn($($parameter),*) $(-> $result)?>(stringify!($name));)*
        }
    };
}

functions! {
    Api, claim_functions:
    hsa_init() -> Status;
    hsa_status_string(Status, *mut *const c_char) -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_system_get_major_extension_table(u16, u16, usize, *mut c_void) -> Status;
    hsa_extension_get_name(u16, *mut *const c_char) -> Status;
    hsa_amd_register_system_event_handler(Visitor<*const Event>, *mut c_void) -> Status;

    hsa_iterate_agents(Visitor<Agent>, *mut c_void) -> Status;
    hsa_agent_get_info(Agent, u32, *mut c_void) -> Status;
    hsa_agent_iterate_caches(Agent, Visitor<Cache>, *mut c_void) -> Status;
    hsa_cache_get_info(Cache, u32, *mut c_void) -> Status;
    hsa_agent_iterate_isas(Agent, Visitor<Isa>, *mut c_void) -> Status;
    hsa_isa_get_info_alt(Isa, u32, *mut c_void) -> Status;

    hsa_amd_agent_iterate_memory_pools(Agent, Visitor<Pool>, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(Pool, u32, *mut c_void) -> Status;
    hsa_amd_agent_memory_pool_get_info(Agent, Pool, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(Pool, usize, u32, *mut *mut u8) -> Status;
    hsa_amd_memory_pool_free(*mut u8) -> Status;
    hsa_amd_agents_allow_access(u32, *const Agent, *const u32, *const u8) -> Status;
    hsa_amd_memory_lock_to_pool(*mut u8, usize, *mut Agent, c_int, Pool, u32, *mut u64) -> Status;
    hsa_amd_memory_unlock(*mut u8) -> Status;
    hsa_amd_pointer_info(*const u8, *mut PointerInfo, Allocator, *mut u32, *mut *mut Agent) -> Status;
    hsa_amd_memory_async_copy(u64, Agent, u64, Agent, usize, u32, *const SignalHandle, SignalHandle) -> Status;

    hsa_amd_signal_create(i64, u32, *const Agent, u64, *mut SignalHandle) -> Status;
    hsa_signal_destroy(SignalHandle) -> Status;
    hsa_signal_load_scacquire(SignalHandle) -> i64;
    hsa_signal_store_screlease(SignalHandle, i64);
    hsa_signal_exchange_scacq_screl(SignalHandle, i64) -> i64;
    hsa_signal_cas_scacq_screl(SignalHandle, i64, i64) -> i64;
    hsa_signal_wait_scacquire(SignalHandle, u32, i64, u64, u32) -> i64;

    hsa_queue_create(Agent, u32, u32, QueueCallback, *mut c_void, u32, u32, *mut *mut HsaQueue) -> Status;
    hsa_queue_inactivate(*mut HsaQueue) -> Status;
    hsa_queue_destroy(*mut HsaQueue) -> Status;
    hsa_amd_profiling_set_profiler_enabled(*mut HsaQueue, c_int) -> Status;
    hsa_amd_profiling_get_dispatch_time(Agent, SignalHandle, *mut DispatchTime) -> Status;
    hsa_amd_profiling_convert_tick_to_system_domain(Agent, u64, *mut u64) -> Status;

    hsa_code_object_reader_create_from_memory(*const u8, usize, *mut Reader) -> Status;
    hsa_code_object_reader_destroy(Reader) -> Status;
    hsa_executable_create_alt(u32, u32, *const c_char, *mut Executable) -> Status;
    hsa_executable_load_agent_code_object(Executable, Agent, Reader, *const c_char, *mut LoadedObject) -> Status;
    hsa_executable_freeze(Executable, *const c_char) -> Status;
    hsa_executable_destroy(Executable) -> Status;
    hsa_executable_get_symbol_by_name(Executable, *const c_char, *const Agent, *mut Symbol) -> Status;
    hsa_executable_symbol_get_info(Symbol, u32, *mut c_void) -> Status;
}

functions! {
    SamplingApi, claim_sampling_functions:
    hsa_ven_amd_pcs_iterate_configuration(Agent, Visitor<*const Configuration>, *mut c_void) -> Status;
    hsa_ven_amd_pcs_create(Agent, u32, u32, usize, usize, usize, SamplesReady, *mut c_void, *mut SamplingSession) -> Status;
    hsa_ven_amd_pcs_start(SamplingSession) -> Status;
    hsa_ven_amd_pcs_stop(SamplingSession) -> Status;
    hsa_ven_amd_pcs_flush(SamplingSession) -> Status;
    hsa_ven_amd_pcs_destroy(SamplingSession) -> Status;
}
