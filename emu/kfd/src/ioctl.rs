//! Decodes the driver's ioctls, and hands each to the part that answers it.

use std::ptr::{self, NonNull};
use std::time::{Duration, Instant};

use aqlrt_emu::limits::{PRIVATE_APERTURE_HI, SHARED_APERTURE_HI};
use bytemuck::Pod;

use crate::driver::Driver;
use crate::errno::{Errno, Result};
use crate::events::MAILBOXES;
use crate::memory::{ADDRESS_LIMIT, Handle};
use crate::topology::driver_id;
use crate::uapi::{self, request};
use crate::{code_objects, faults, lock};

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

/// An ioctl's argument. It is copied in and out, as the kernel does.
struct Argument<'a>(&'a mut [u8]);

impl Argument<'_> {
    fn with<T: Pod>(self, answer: impl FnOnce(&mut T) -> Result<()>) -> Result<()> {
        let bytes = self.0.get_mut(..size_of::<T>()).ok_or(Errno::INVALID)?;
        let mut args = bytemuck::pod_read_unaligned(bytes);
        let result = answer(&mut args);
        bytes.copy_from_slice(bytemuck::bytes_of(&args));
        result
    }
}

/// # Safety
/// Unless `address` is null or misaligned, `count` values must be there for us alone.
unsafe fn array<'a, T: Pod>(address: u64, count: u32) -> Result<&'a mut [T]> {
    let start = NonNull::new(ptr::with_exposed_provenance_mut::<T>(address as usize));
    let start = (start.filter(|it| it.is_aligned())).ok_or(Errno::BAD_ADDRESS)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { NonNull::slice_from_raw_parts(start, count as usize).as_mut() })
}

/// Whether the request is of the driver's kind.
pub(crate) fn is_ours(code: u32) -> bool {
    (code >> 8) as u8 == uapi::IOCTL_TYPE
}

/// # Safety
/// `argument` and the addresses in it must be what `linux/kfd_ioctl.h` asks for.
pub(crate) unsafe fn answer(driver: &'static Driver, code: u32, argument: u64) -> Result<()> {
    if driver.is_inherited() {
        return Err(Errno::BAD_DESCRIPTOR);
    }
    let Driver {
        queues,
        memory,
        events,
        hardware,
        ..
    } = driver;
    hardware.machine.wake();
    // SAFETY: the request's code holds the size of its argument.
    let argument = Argument(unsafe { array(argument, code >> 16 & 0x3fff)? });
    match code as u8 {
        request::GET_VERSION => argument.with(|version| {
            *version = uapi::VERSION;
            Ok(())
        }),
        // SAFETY: the caller's promise.
        request::GET_PROCESS_APERTURES_NEW => argument.with(|it| unsafe { apertures(driver, it) }),
        request::GET_CLOCK_COUNTERS => argument.with(|args| clocks(driver, args)),
        request::SET_XNACK_MODE => argument.with(xnack),

        request::AVAILABLE_MEMORY => argument.with(|args: &mut uapi::AvailableMemory| {
            args.available = lock(memory).available(hardware.topology.gpu(args.gpu_id)?);
            Ok(())
        }),
        request::ALLOC_MEMORY_OF_GPU => {
            // SAFETY: the caller's promise.
            argument.with(|args| unsafe { lock(memory).allocate(hardware, args) })
        }
        request::FREE_MEMORY_OF_GPU => argument
            .with(|args: &mut uapi::FreeMemory| lock(memory).free(hardware, Handle(args.handle))),
        number @ (request::MAP_MEMORY_TO_GPU | request::UNMAP_MEMORY_FROM_GPU) => {
            let mapped = number == request::MAP_MEMORY_TO_GPU;
            // SAFETY: the caller's promise.
            argument.with(|args| unsafe { set_mapped(driver, args, mapped) })
        }

        request::CREATE_EVENT => argument.with(|args: &mut uapi::CreateEvent| {
            if args.event_page_offset != 0 {
                let page = Handle(args.event_page_offset);
                events.set_mailboxes(lock(memory).pin(page, MAILBOXES as usize)?);
            }
            events.create(args)
        }),
        request::DESTROY_EVENT => argument.with(|&mut uapi::Id { id }| events.destroy(id)),
        request::SET_EVENT => argument.with(|&mut uapi::Id { id }| events.set(id)),
        request::RESET_EVENT => argument.with(|&mut uapi::Id { id }| events.reset(id)),
        // SAFETY: the caller's promise.
        request::WAIT_EVENTS => argument.with(|args| unsafe { wait(driver, args) }),

        request::CREATE_QUEUE => argument.with(|args| {
            let on_fault = |queue, fault| faults::deliver(driver, queue, fault);
            lock(queues).create(hardware, args, on_fault)
        }),
        request::UPDATE_QUEUE => argument.with(|args| lock(queues).update(args)),
        request::DESTROY_QUEUE => argument.with(|&mut uapi::Id { id }| lock(queues).destroy(id)),

        // These set up page tables, caches, compute units and trap handlers, which the machine lacks.
        request::ACQUIRE_VM
        | request::SET_MEMORY_POLICY
        | request::SET_SCRATCH_BACKING_VA
        | request::SET_CU_MASK
        | request::SET_TRAP_HANDLER => Ok(()),
        request::RUNTIME_ENABLE => argument.with(|&mut r_debug: &mut u64| {
            code_objects::set_list(r_debug);
            Ok(())
        }),
        _ => Err(Errno::UNKNOWN_REQUEST),
    }
}

/// # Safety
/// As for [`answer`].
unsafe fn apertures(driver: &Driver, args: &mut uapi::GetApertures) -> Result<()> {
    let topology = driver.hardware.topology;
    if args.num_of_nodes == 0 {
        args.num_of_nodes = topology.gpus;
        return Ok(());
    }
    args.num_of_nodes = args.num_of_nodes.min(topology.gpus);
    // SAFETY: the caller's promise.
    let entries = unsafe { array(args.apertures_ptr, args.num_of_nodes)? };
    let window = |high: u32| [0, u32::MAX].map(|low| u64::from(high) << 32 | u64::from(low));
    for (entry, gpu) in entries.iter_mut().zip(topology.gpu_ids()) {
        *entry = uapi::Apertures {
            lds: window(SHARED_APERTURE_HI),
            scratch: window(PRIVATE_APERTURE_HI),
            gpuvm: [0x1_0000, ADDRESS_LIMIT - 1],
            gpu_id: driver_id(gpu),
            pad: 0,
        };
    }
    Ok(())
}

fn clocks(driver: &Driver, args: &mut uapi::ClockCounters) -> Result<()> {
    let nanoseconds = |clock| {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is ours to write.
        unsafe { libc::clock_gettime(clock, &mut time) };
        time.tv_sec as u64 * NANOSECONDS_PER_SECOND + time.tv_nsec as u64
    };
    args.gpu_clock_counter = driver.hardware.machine.ticks();
    args.system_clock_counter = nanoseconds(libc::CLOCK_BOOTTIME);
    args.cpu_clock_counter = nanoseconds(libc::CLOCK_MONOTONIC_RAW);
    args.system_clock_freq = NANOSECONDS_PER_SECOND;
    Ok(())
}

/// gfx1100 cannot retry a faulting access. A negative mode is a query.
fn xnack(args: &mut uapi::XnackMode) -> Result<()> {
    if args.xnack_enabled > 0 {
        return Err(Errno::INVALID);
    }
    args.xnack_enabled = 0;
    Ok(())
}

/// # Safety
/// As for [`answer`].
unsafe fn set_mapped(driver: &Driver, args: &mut uapi::MapMemory, mapped: bool) -> Result<()> {
    // SAFETY: the caller's promise.
    let ids: &[u32] = unsafe { array(args.device_ids_array_ptr, args.n_devices)? };
    let mut memory = lock(&driver.memory);
    for &id in ids.get(args.n_success as usize..).ok_or(Errno::INVALID)? {
        let gpu = driver.hardware.topology.gpu(id)?;
        memory.set_mapped(&driver.hardware, Handle(args.handle), gpu, mapped)?;
        args.n_success += 1;
    }
    Ok(())
}

/// # Safety
/// As for [`answer`].
unsafe fn wait(driver: &Driver, args: &mut uapi::WaitEvents) -> Result<()> {
    args.wait_result = uapi::WaitEvents::FAILED;
    // SAFETY: the caller's promise.
    let entries = unsafe { array(args.events_ptr, args.num_events)? };
    let deadline = (args.timeout != uapi::WaitEvents::FOR_EVER)
        .then(|| Instant::now() + Duration::from_millis(args.timeout.into()));
    args.wait_result = match (driver.events).wait(entries, args.wait_for_all != 0, deadline)? {
        true => uapi::WaitEvents::COMPLETE,
        false => uapi::WaitEvents::TIMED_OUT,
    };
    Ok(())
}
