//! Reports of what stopped a queue.

use std::fmt;

use crate::limits::{MAX_LDS_BYTES, MAX_WORKGROUP_SIZE};
use crate::{GpuId, Race, SourceLine, StaleRead, WaitCounts};

/// What was being done to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Reading data.
    Load,
    /// Writing data.
    Store,
    /// A read-modify-write.
    Atomic,
    /// Reading instructions.
    Fetch,
}

/// One access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// What it did.
    pub operation: Operation,
    /// A guest address, or an offset into LDS or scratch.
    pub address: u64,
    /// Its width.
    pub bytes: u32,
}

impl Access {
    pub(crate) fn new(operation: Operation, address: u64, bytes: usize) -> Self {
        Self {
            operation,
            address,
            bytes: bytes.try_into().unwrap_or(u32::MAX),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operation = match self.operation {
            Operation::Load => "load",
            Operation::Store => "store",
            Operation::Atomic => "atomic",
            Operation::Fetch => "instruction fetch",
        };
        write!(
            f,
            "{operation} of {} bytes at {:#x}",
            self.bytes, self.address
        )
    }
}

/// Why a queue stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant and fields")]
pub enum Cause {
    #[error("out-of-bounds {0}")]
    OutOfBounds(Access),
    #[error("use after free: {0}")]
    UseAfterFree(Access),
    #[error("{0}, in memory that is not open to this GPU")]
    NoAccess(Access),
    #[error("misaligned {0}")]
    Misaligned(Access),
    #[error("{0}: only add, swap and compare-and-swap reach memory outside the GPU")]
    RemoteAtomic(Access),
    #[error("{0}: this GPU has no atomics to host memory")]
    NoHostAtomics(Access),
    #[error("out-of-bounds LDS {access}; the workgroup has {size} bytes")]
    LdsOutOfBounds { access: Access, size: u32 },
    #[error(
        "out-of-bounds scratch {access}; each work-item has {size} bytes, \
         so an index into a local array is out of range, or the stack has overflowed"
    )]
    ScratchOutOfBounds { access: Access, size: u32 },
    #[error(
        "stack overflow: {access}, but each work-item has {size} bytes; recurse less, or ask for \
         more with `#[kernel(stack = BYTES)]`, `--stack`, HIP's `hipLimitStackSize` or the \
         packet's `private_segment_size`"
    )]
    StackOverflow { access: Access, size: u32 },
    #[error("scratch {0}: gfx1100 drops 64-bit atomics on private memory")]
    ScratchAtomic(Access),
    #[error("a fence is missing: {0}")]
    MissingFence(Box<StaleRead>),

    #[error("{register} is used before its load was waited for; put `s_waitcnt {wait}` first")]
    LoadNotAwaited {
        register: Box<str>,
        wait: WaitCounts,
        load: u64,
    },
    #[error(
        "LDS race: nothing orders this {access} and an access by wave {wave}, and {race}; \
         put a barrier between them"
    )]
    LdsRace {
        access: Access,
        race: Race,
        wave: u32,
        other: u64,
    },
    #[error(
        "missed barrier: this wave is at one barrier and wave {wave} at another; \
         every work-item that has not returned must reach the same one"
    )]
    DifferentBarriers { wave: u32, barrier: u64 },
    #[error(
        "missed barrier: this lane did not take part in an earlier one; \
         every work-item that has not returned must reach it"
    )]
    SkippedBarrier { barrier: u64 },
    #[error(
        "missed barrier: work-items of wave {wave} have returned or gone round it, \
         which strict checking does not allow"
    )]
    AbsentFromBarrier { wave: u32 },
    #[error("deadlock: no wave of the workgroup can go on, whatever happens outside it: {waves}")]
    Deadlock { waves: Box<str> },

    #[error("unknown instruction {word:#010x}")]
    UnknownInstruction { word: u32 },
    #[error("cannot run {mnemonic}: {reason}")]
    RefusedInstruction {
        mnemonic: &'static str,
        reason: &'static str,
    },
    #[error("v{register} is used, but the kernel descriptor asks for {allocated} vector registers")]
    VgprOutOfRange { register: u32, allocated: u32 },
    #[error("the kernel trapped (s_trap {code})")]
    Trap { code: u8 },

    #[error("malformed packet with header {header:#06x}: {reason}")]
    BadPacket { header: u16, reason: &'static str },
    #[error("malformed vendor packet of format {format}: {reason}")]
    BadVendorPacket { format: u8, reason: &'static str },
    #[error(
        "malformed dispatch packet: {dimensions} dimensions with grid {grid:?} and workgroup \
         {workgroup:?}; there must be 1 to 3, and unused axes must be 1"
    )]
    BadDimensions {
        dimensions: u16,
        grid: [u32; 3],
        workgroup: [u16; 3],
    },
    #[error(
        "malformed dispatch packet: a workgroup of {0:?} does not hold 1 to {MAX_WORKGROUP_SIZE} \
         work-items"
    )]
    BadWorkgroupSize([u16; 3]),
    #[error(
        "malformed dispatch packet: it gives {given} bytes of LDS, but the kernel needs {needed} \
         and the most is {MAX_LDS_BYTES}"
    )]
    BadLdsSize { given: u32, needed: u32 },
    #[error(
        "malformed dispatch packet: it gives each work-item {given} bytes of scratch, but the \
         kernel needs {needed} and the most is {limit}"
    )]
    BadScratchSize { given: u32, needed: u32, limit: u32 },
    #[error("malformed dispatch packet: the kernel object at {address:#x} {reason}")]
    BadKernelObject { address: u64, reason: &'static str },
    #[error("malformed dispatch packet: the argument segment at {address:#x} {reason}")]
    BadKernargs { address: u64, reason: &'static str },
    #[error("malformed packet: the signal at {address:#x} {reason}")]
    BadSignal { address: u64, reason: &'static str },

    #[error("a bug in the emulator: {0}")]
    Internal(String),
}

impl Cause {
    /// The guest address at fault, if there is one. Offsets into LDS and scratch are not.
    pub fn address(&self) -> Option<u64> {
        match *self {
            Self::OutOfBounds(access)
            | Self::UseAfterFree(access)
            | Self::NoAccess(access)
            | Self::Misaligned(access)
            | Self::RemoteAtomic(access)
            | Self::NoHostAtomics(access) => Some(access.address),
            Self::MissingFence(ref read) => Some(read.access.address),
            Self::BadKernelObject { address, .. }
            | Self::BadKernargs { address, .. }
            | Self::BadSignal { address, .. } => Some(address),
            _ => None,
        }
    }

    /// The other instruction that has a part in it: what that is, its wave if that is another, and
    /// its address.
    pub(crate) fn other(&self) -> Option<(&'static str, Option<u32>, u64)> {
        Some(match *self {
            Self::LoadNotAwaited { load, .. } => ("load", None, load),
            Self::LdsRace { wave, other, .. } => ("other access", Some(wave), other),
            Self::DifferentBarriers { wave, barrier } => ("other barrier", Some(wave), barrier),
            Self::SkippedBarrier { barrier } => ("earlier barrier", None, barrier),
            _ => return None,
        })
    }
}

/// The mapping nearest to a faulting address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Nearest {
    /// What its owner called it.
    pub label: String,
    /// Its first guest address.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// Whether it had been unmapped before the fault.
    pub freed: bool,
}

impl Nearest {
    /// Where `address` lies, as seen from it.
    pub(crate) fn relation(&self, address: u64) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let Self { label, bytes, .. } = self;
            let state = if self.freed { "freed " } else { "" };
            match address.checked_sub(self.address) {
                Some(offset) => write!(f, "offset {offset} from")?,
                None => write!(f, "{} bytes before", self.address - address)?,
            }
            write!(f, " the {state}allocation `{label}` of {bytes} bytes")
        })
    }
}

/// A wave, and one of its instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The id of its workgroup.
    pub workgroup: [u32; 3],
    /// Its place in the workgroup.
    pub wave: u32,
    /// The first lane at fault; `None` for what the wave does as a whole.
    pub lane: Option<u32>,
    /// The address of the instruction.
    pub pc: u64,
    /// The instruction's text, if it has any.
    pub instruction: Option<String>,
    /// Its line and the calls that inlined it, innermost first, if its code has line tables.
    pub source: Vec<SourceLine>,
}

impl Site {
    /// The instruction, its address and its line.
    pub(crate) fn code(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            match &self.instruction {
                Some(instruction) => write!(f, "`{instruction}` at {:#x}", self.pc)?,
                None => write!(f, "pc at {:#x}", self.pc)?,
            }
            match self.source.is_empty() {
                true => Ok(()),
                false => write!(f, ", {}", SourceLine::chain(&self.source)),
            }
        })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (code, workgroup, wave) = (self.code(), self.workgroup, self.wave);
        write!(f, "{code}, workgroup {workgroup:?}, wave {wave}")?;
        self.lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))
    }
}

/// Something that a runtime gives kernels through a hidden argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Service {
    /// The argument's kind in a code object's metadata.
    pub argument: &'static str,
    /// What it points to.
    pub purpose: &'static str,
}

/// What stopped a queue, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub cause: Cause,
    /// The queue's GPU.
    pub gpu: GpuId,
    /// The id of the packet, which is left incomplete.
    pub packet_id: u64,
    /// The packet's completion signal, or 0.
    pub completion_signal: u64,
    /// The address of the kernel descriptor, if the packet is a dispatch.
    pub kernel_object: Option<u64>,
    /// The kernel's name, if the machine knows it.
    pub kernel: Option<String>,
    /// The wave, unless the packet processor found the fault.
    pub site: Option<Site>,
    /// The load, access or barrier with which that wave's instruction clashes.
    pub other: Option<Site>,
    /// The mapping nearest to [`Cause::address`].
    pub nearest: Option<Nearest>,
    /// If the wave followed a null pointer, the services for which it had loaded one.
    pub missing_services: Vec<Service>,
    /// The machine's seed.
    pub seed: u64,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.kernel, self.kernel_object) {
            (Some(name), _) => write!(f, "kernel `{}`", name.escape_debug())?,
            (None, Some(object)) => write!(f, "the kernel at {object:#x}")?,
            (None, None) => write!(f, "a queue")?,
        }
        write!(f, " on {} failed: {}", self.gpu, self.cause)?;
        if let (Some(nearest), Some(address)) = (&self.nearest, self.cause.address()) {
            write!(f, "; that is {}", nearest.relation(address))?;
        }
        for Service { argument, purpose } in &self.missing_services {
            write!(
                f,
                "; the wave had loaded the hidden argument `{argument}`, which is 0: "
            )?;
            write!(f, "its launcher does not provide {purpose}")?;
        }
        if let (Some((what, ..)), Some(other)) = (self.cause.other(), &self.other) {
            write!(f, "; the {what} is {}", other.code())?;
        }
        write!(f, " (")?;
        if let Some(site) = &self.site {
            write!(f, "{site}, ")?;
        }
        write!(f, "packet {}, seed {})", self.packet_id, self.seed)
    }
}

impl std::error::Error for Fault {}
