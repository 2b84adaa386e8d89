//! Which bytes of a line a wave may not rely on, and what would have made them safe.

use super::flight::Effect;
use super::line::{Line, Mask, Write, differences};
use super::{Author, Missing, Model, Time, Unit};
use crate::GpuId;
use crate::memory::Grain;

/// When each cache between a wave and L2 was last invalidated.
#[derive(Clone, Copy)]
pub(super) struct Caches {
    /// The vector or the scalar L0, and what invalidates it.
    pub(super) nearest: (Time, Missing),
    pub(super) gl1: Time,
    /// The start of the kernel. A cache that is older has not been invalidated for it at all.
    pub(super) launched: Time,
}

/// A wave's path to memory.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    pub(super) unit: Unit,
    pub(super) gpu: GpuId,
    /// `None` if it reads past them.
    pub(super) caches: Option<Caches>,
    pub(super) l2: Time,
}

#[derive(Clone, Copy)]
pub(super) struct Hazard {
    pub(super) mask: Mask,
    pub(super) missing: Missing,
    pub(super) author: Option<Author>,
}

impl Reader {
    /// Whether it sees what `author` stores with no fence. The scalar cache sees nothing so.
    pub(super) fn is_coherent_with(&self, author: Author) -> bool {
        let is_scalar = |it: Caches| it.nearest.1 == Missing::ScalarInvalidation;
        author.unit == self.unit && !self.caches.is_some_and(is_scalar)
    }

    fn misses(&self, write: &Write, line: &Line) -> Option<Missing> {
        // HIP copies between GPUs through lines that the reader's L2 has never held, with no acquire
        // at system scope. So unlike the others, this cache fetches only what is read.
        let predates = |time| time >= self.l2 && line.filled(self.gpu).is_some_and(|it| it <= time);
        let mut visible = write.landed;
        if line.place.grain == Grain::Coarse && write.author.is_none_or(|it| it.gpu != self.gpu) {
            visible = match write.released {
                None => return Some(Missing::SystemRelease),
                Some(released) if predates(released) => return Some(Missing::SystemAcquire),
                Some(released) => released,
            };
        }
        let caches = self.caches?;
        if write.author.is_some_and(|it| self.is_coherent_with(it)) {
            return None;
        }
        let group = |unit: Unit| (unit.kernel, unit.workgroup);
        let shares_gl1 = (write.author).is_some_and(|it| group(it.unit) == group(self.unit));
        let missing = match caches.nearest {
            (time, missing @ Missing::ScalarInvalidation) if visible >= time => missing,
            _ if !shares_gl1 && visible >= caches.gl1 => Missing::Gl1Invalidation,
            (time, missing) if visible >= time => missing,
            _ => return None,
        };
        Some(match visible < caches.launched {
            true => Missing::PacketAcquire,
            false => missing,
        })
    }
}

impl Model {
    pub(super) fn hazards<'a>(
        &'a self,
        line: &'a Line,
        reader: Reader,
    ) -> impl Iterator<Item = Hazard> + 'a {
        // An atomic load may race with a store, and looks like any other load past the caches.
        let in_flight = (reader.caches.into_iter())
            .flat_map(|_| self.stores_to(line.place.id()))
            .filter(move |(_, it)| !reader.is_coherent_with(it.author))
            .map(|(_, store)| {
                let Author { unit, gpu, .. } = store.author;
                Hazard {
                    mask: match &store.effect {
                        Effect::Bytes(bytes) => store.mask & differences(bytes, &line.bytes),
                        Effect::Atomics(_) => store.mask,
                    },
                    missing: match self.unreleased.contains(&(gpu, unit.kernel)) {
                        true => Missing::PacketRelease,
                        false => Missing::Wait,
                    },
                    author: Some(store.author),
                }
            });
        let landed = line.writes.iter().filter_map(move |write| {
            Some(Hazard {
                mask: write.mask,
                missing: reader.misses(write, line)?,
                author: write.author,
            })
        });
        in_flight.chain(landed)
    }
}
