//! What a report of a missing fence says.

use std::fmt;

use super::Author;
use crate::memory::Memory;
use crate::{Access, Cause, GpuId, SourceLine};

/// What would have ordered a write before a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missing {
    /// The writer's `s_waitcnt_vscnt`.
    Wait,
    /// The reader's `buffer_gl0_inv`.
    Gl0Invalidation,
    /// The reader's `buffer_gl1_inv`.
    Gl1Invalidation,
    /// The reader's `s_dcache_inv`.
    ScalarInvalidation,
    /// A release fence in the writer's packet.
    PacketRelease,
    /// An acquire fence in the reader's packet.
    PacketAcquire,
    /// A packet's release fence at system scope, on the writer's GPU.
    SystemRelease,
    /// A packet's acquire fence at system scope, on the reader's GPU.
    SystemAcquire,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wait => {
                "the writer has not waited for that store; it needs a release fence \
                 (`s_waitcnt_vscnt`), and the reader must wait for what follows the fence"
            }
            Self::Gl0Invalidation => {
                "the reader's L0 cache may hold the old value; it needs an acquire fence \
                 (`buffer_gl0_inv`) after the writer's release"
            }
            Self::Gl1Invalidation => {
                "the reader's L1 cache may hold the old value; it needs an acquire fence at agent \
                 or system scope (`buffer_gl1_inv`) after the writer's release"
            }
            Self::ScalarInvalidation => {
                "the scalar cache may hold the old value; memory that changes while a kernel runs \
                 needs vector loads, or `s_dcache_inv`"
            }
            Self::PacketRelease => "the writer's packet needs a release fence",
            Self::PacketAcquire => "the reader's packet needs an acquire fence",
            Self::SystemRelease => {
                "coarse-grained memory stays in the writer's L2 cache until a packet there releases \
                 at system scope; use fine-grained memory between running kernels"
            }
            Self::SystemAcquire => {
                "the reader's L2 cache may hold the old value of coarse-grained memory until a \
                 packet there acquires at system scope; use fine-grained memory for a running kernel"
            }
        })
    }
}

/// A store by a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Writer {
    /// Where it ran.
    pub gpu: GpuId,
    /// The id of its workgroup.
    pub workgroup: [u32; 3],
    /// The wave's place in the workgroup; `None` in CU mode, where the waves share their stores.
    pub wave: Option<u32>,
    /// The address of the instruction.
    pub pc: u64,
    /// Its line and the calls that inlined it, innermost first, if its code has line tables.
    pub source: Vec<SourceLine>,
}

/// A read that may miss a write.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StaleRead {
    /// The read.
    pub access: Access,
    /// `None` for the host or a packet processor.
    pub writer: Option<Writer>,
    /// What it lacks.
    pub missing: Missing,
}

impl fmt::Display for StaleRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} may miss ", self.access)?;
        let Some(writer) = &self.writer else {
            return write!(f, "a write by the host: {}", self.missing);
        };
        write!(f, "the store at {:#x} (", writer.pc)?;
        if !writer.source.is_empty() {
            write!(f, "{}, ", SourceLine::chain(&writer.source))?;
        }
        write!(f, "{}, workgroup {:?}", writer.gpu, writer.workgroup)?;
        if let Some(wave) = writer.wave {
            write!(f, ", wave {wave}")?;
        }
        write!(f, "): {}", self.missing)?;
        match self.missing {
            Missing::Wait
            | Missing::Gl0Invalidation
            | Missing::Gl1Invalidation
            | Missing::ScalarInvalidation => {
                f.write_str("; if the two are meant to race, both must be atomics")
            }
            _ => Ok(()),
        }
    }
}

impl Memory {
    #[cold]
    pub(super) fn race(&self, access: Access, missing: Missing, author: Option<Author>) -> Cause {
        let writer = author.map(|Author { unit, gpu, pc }| Writer {
            gpu,
            workgroup: unit.workgroup,
            wave: unit.wave.map(u32::from),
            pc,
            source: self.source(pc),
        });
        Cause::MissingFence(Box::new(StaleRead {
            access,
            writer,
            missing,
        }))
    }
}
