//! How a packet processor reads and writes memory: rings, indices, descriptors and signals.

use std::mem::offset_of;

use aqlrt_abi::{AmdSignal, FenceScope, SignalHandle, SignalKind};
use bytemuck::Pod;

use crate::memory::{Kernel, Memory, Span};
use crate::{Access, Cause, EventId, GpuId, Operation};

/// A packet processor's access to memory. Every load acquires and every store releases, at system
/// scope. It is checked as a kernel's is, but not counted.
#[derive(Clone, Copy)]
pub(super) struct Port<'m> {
    pub(super) memory: &'m Memory,
    pub(super) gpu: GpuId,
}

impl<'m> Port<'m> {
    pub(super) fn reach(
        self,
        operation: Operation,
        address: u64,
        bytes: usize,
    ) -> Result<Span<'m>, Cause> {
        let access = Access::new(operation, address, bytes);
        Ok(self.memory.reach(self.gpu, access)?.coherent())
    }

    /// Why `bytes` at `address` cannot be used as a structure aligned to `align`.
    pub(super) fn objection(self, address: u64, bytes: usize, align: u64) -> Option<&'static str> {
        match self.reach(Operation::Load, address, bytes) {
            Err(Cause::NoAccess(_)) => Some("is in memory that is not open to this GPU"),
            Err(_) => Some("is not wholly in mapped memory"),
            Ok(_) if !address.is_multiple_of(align) => Some("is misaligned"),
            Ok(_) => None,
        }
    }

    pub(super) fn load<T: Pod>(self, address: u64) -> Result<T, Cause> {
        let mut value = T::zeroed();
        (self.memory).expose(Access::new(Operation::Load, address, size_of::<T>()));
        self.reach(Operation::Load, address, size_of::<T>())?
            .read(bytemuck::bytes_of_mut(&mut value), align_of::<T>());
        Ok(value)
    }

    pub(super) fn store<T: Pod>(self, address: u64, value: T) -> Result<(), Cause> {
        (self.memory).expose(Access::new(Operation::Store, address, size_of::<T>()));
        self.reach(Operation::Store, address, size_of::<T>())?
            .write(bytemuck::bytes_of(&value), align_of::<T>());
        Ok(())
    }

    /// A packet's acquire fence, which only the memory model needs.
    pub(super) fn acquire(self, scope: Option<FenceScope>) {
        if let (Some(mut model), Some(scope)) = (self.memory.model(), scope) {
            model.acquire(self.gpu, scope);
        }
    }

    /// The same for its release fence, after its `kernel` if it has one.
    pub(super) fn release(self, scope: Option<FenceScope>, kernel: Option<&Kernel>) {
        if let (Some(mut model), Some(scope)) = (self.memory.model(), scope) {
            model.release(self.gpu, kernel.map(|it| it.id), scope);
        }
    }

    /// The user signal that `handle` names, or `None` for the null handle.
    pub(super) fn signal(self, handle: SignalHandle) -> Result<Option<Signal<'m>>, Cause> {
        let address = handle.0;
        if handle.is_null() {
            return Ok(None);
        }
        if let Some(reason) = self.objection(address, size_of::<AmdSignal>(), 8) {
            return Err(Cause::BadSignal { address, reason });
        }
        let signal = Signal {
            port: self,
            address,
        };
        if signal.field::<SignalKind>(offset_of!(AmdSignal, kind))? != SignalKind::USER {
            let reason = "is not of the user kind";
            return Err(Cause::BadSignal { address, reason });
        }
        Ok(Some(signal))
    }
}

/// A user signal that is mapped and aligned.
pub(super) struct Signal<'m> {
    port: Port<'m>,
    address: u64,
}

impl Signal<'_> {
    fn field<T: Pod>(&self, offset: usize) -> Result<T, Cause> {
        self.port.load(self.address + offset as u64)
    }

    pub(super) fn value(&self) -> Result<i64, Cause> {
        self.field(offset_of!(AmdSignal, value))
    }

    pub(super) fn stamp(&self, start: u64, end: u64) -> Result<(), Cause> {
        let times = self.address + offset_of!(AmdSignal, start_ts) as u64;
        self.port.store(times, [start, end])
    }

    /// Subtracts 1, and returns the event to raise if the signal has a mailbox.
    pub(super) fn decrement(self) -> Result<Option<EventId>, Cause> {
        self.update(|old| old.wrapping_sub(1))
    }

    /// The same for a new value.
    pub(super) fn store(self, value: i64) -> Result<Option<EventId>, Cause> {
        self.update(|_| value.cast_unsigned())
    }

    fn update(self, change: impl Fn(u64) -> u64) -> Result<Option<EventId>, Cause> {
        // Read first: once its value is met, the signal may be destroyed.
        let mailbox: u64 = self.field(offset_of!(AmdSignal, event_mailbox_ptr))?;
        let event: u32 = self.field(offset_of!(AmdSignal, event_id))?;
        if mailbox != 0 && self.port.objection(mailbox, 8, 8).is_some() {
            return Err(Cause::BadSignal {
                address: self.address,
                reason: "has a mailbox that this GPU cannot write",
            });
        }
        let value = self.address + offset_of!(AmdSignal, value) as u64;
        (self.port.reach(Operation::Atomic, value, 8)?).update(change);
        if mailbox == 0 {
            return Ok(None);
        }
        self.port.store(mailbox, u64::from(event))?;
        Ok(Some(EventId(event)))
    }
}
