//! One instruction's accesses to one mapping, through the model.

use std::cell::RefMut;

use super::flight::{Effect, Store};
use super::line::{Bytes, LINE_BYTES, Mask, Place, Window, overlay, range_of};
use super::{Model, Viewer};
use crate::check::Destination;
use crate::memory::{Addresses, Bus, Cells, Grain, Hint};
use crate::wave::ROW_LANES;
use crate::{Access, Operation};

/// How an instruction goes through the caches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Vector,
    Scalar,
    /// A load with GLC, or an atomic that returns.
    PastCaches,
    /// The same, and it makes up for a racing load before it.
    CompareSwap,
    /// A store, or an atomic that returns nothing.
    Held,
}

/// A line as the wave finds it.
struct Sight {
    place: Place,
    bytes: Bytes,
    /// The bytes that may race.
    doubtful: Mask,
    /// Those that have been read.
    read: Mask,
}

/// Works a line at a time, since neighbouring lanes mostly share one. It must be
/// [`finish`](Self::finish)ed.
pub(crate) struct Cached<'a> {
    model: RefMut<'a, Model>,
    viewer: &'a mut Viewer,
    window: Window,
    addresses: &'a Addresses,
    /// That of the first lane.
    access: Access,
    manner: Manner,
    /// The first register that a load writes.
    destination: Option<Destination>,
    sight: Option<Sight>,
    staged: Option<Store>,
}

impl Bus<'_> {
    /// The accesses that follow are those of this bank's lanes.
    #[inline(always)]
    pub(crate) fn enter_bank(&mut self, bank: usize) {
        if let Some(viewer) = &mut self.viewer {
            viewer.first_lane = (bank * ROW_LANES) as u32;
        }
    }

    /// With the model on, the cells at `addresses` in the mapping that has admitted `access`.
    #[inline(always)]
    pub(crate) fn cached<'a>(
        &'a mut self,
        access: Access,
        addresses: &'a Addresses,
        manner: Manner,
        hint: &Hint,
    ) -> Option<Cached<'a>> {
        Some(Cached {
            viewer: self.viewer.as_deref_mut()?,
            model: self.memory.model()?,
            window: self.memory.window(access.address, hint)?,
            addresses,
            access,
            manner,
            destination: None,
            sight: None,
            staged: None,
        })
    }
}

impl Cached<'_> {
    fn access(&self, lane: usize) -> Access {
        Access {
            address: self.addresses[lane],
            ..self.access
        }
    }

    /// If it is a load, it fills the vector registers from this one on.
    pub(crate) fn load_into(&mut self, register: usize) {
        let bank = self.viewer.first_lane as usize / ROW_LANES;
        let is_load = self.access.operation == Operation::Load;
        self.destination = is_load.then_some(Destination::Vector { register, bank });
    }

    /// Leaves the line that it is at.
    pub(crate) fn finish(&mut self) {
        if let Some(sight) = self.sight.take()
            && !matches!(self.manner, Manner::Vector | Manner::Scalar | Manner::Held)
        {
            (self.model).hasten(sight.place.id(), sight.read, Some(self.viewer.unit));
        }
        if let Some(store) = self.staged.take() {
            let id = self.model.send(store);
            // A packet processor reads its doorbell directly.
            if self.window.holds_doorbell {
                self.model.land(id);
            }
        }
    }

    fn enter(&mut self, place: Place) -> Sight {
        self.finish();
        let (model, unit) = (&mut *self.model, self.viewer.unit);
        self.viewer.touch(place, model);
        if place.grain == Grain::Coarse {
            let gpu = self.viewer.author().gpu;
            let (acquired, now) = (model.acquired(gpu).system, model.now);
            model.lines.present(place.id()).fill(gpu, acquired, now);
        }
        if self.access.operation == Operation::Load {
            // Unlike a store's bytes, what an atomic leaves is known only once it lands.
            model.land_on_line(place.id(), unit, |_, it| {
                matches!(it.effect, Effect::Atomics(_))
            });
        }
        let line = model.lines.get(place.id()).expect("it was just touched");
        let hazards = model.hazards(line, self.viewer.reader(self.manner, None, model));
        let mut sight = Sight {
            place,
            bytes: line.bytes,
            doubtful: hazards.fold(0, |mask, it| mask | it.mask),
            read: 0,
        };
        for (_, store) in model.own_stores_to(place.id(), unit) {
            if let Effect::Bytes(bytes) = &store.effect {
                overlay(&mut sight.bytes, bytes, store.mask);
                // They hide what others have written.
                if self.manner == Manner::Vector {
                    sight.doubtful &= !store.mask;
                }
            }
        }
        sight
    }

    /// The line at `place`, of which a lane is about to rely on the bytes in `mask`.
    #[inline]
    fn look(&mut self, place: Place, mask: Mask, lane: usize) -> &Sight {
        if self.sight.as_ref().is_none_or(|it| it.place != place) {
            self.sight = Some(self.enter(place));
        }
        let doubtful = self.sight.as_ref().map_or(0, |it| it.doubtful & mask);
        if doubtful != 0 {
            self.suspect(place, doubtful, lane);
        }
        let sight = self.sight.as_mut().expect("it was just set");
        sight.read |= mask;
        sight
    }

    #[cold]
    fn suspect(&mut self, place: Place, mask: Mask, lane: usize) {
        let (access, model) = (self.access(lane), &*self.model);
        let reader = (self.viewer).reader(self.manner, Some(access.address), model);
        let line = model.lines.get(place.id()).expect("it is in sight");
        let is_scalar = matches!(self.destination, Some(Destination::Scalar(_)));
        for word in 0..access.bytes.div_ceil(4) {
            let part = Access {
                address: access.address + u64::from(4 * word),
                bytes: (access.bytes - 4 * word).min(4),
                ..access
            };
            let here = self.window.pieces(part).find(|it| it.0 == place);
            let mask = here.map_or(0, |(_, bytes)| bytes & mask);
            if let Some(hazard) = model.hazards(line, reader).find(|it| it.mask & mask != 0) {
                let suspect = (self.viewer).blame(access, (!is_scalar).then_some(lane), hazard);
                match self.destination {
                    Some(first) => self.viewer.doubt(first.plus(word as usize), lane, suspect),
                    None => self.viewer.suspect(suspect),
                }
            }
        }
    }

    fn stage(&mut self, place: Place, mask: Mask, empty: fn() -> Effect) -> &mut Effect {
        if self.staged.as_ref().is_some_and(|it| it.place != place) {
            self.finish();
        }
        let store = self.staged.get_or_insert_with(|| {
            self.viewer.touch(place, &mut self.model);
            Store {
                place,
                mask: 0,
                effect: empty(),
                author: self.viewer.author(),
                instruction: self.viewer.stores,
            }
        });
        store.mask |= mask;
        &mut store.effect
    }

    /// Reads all of a scalar load, whose address is that of lane 0, for the registers from `first` on.
    pub(crate) fn read_scalar(mut self, into: &mut [u8], first: usize) {
        self.destination = Some(Destination::Scalar(first));
        // LLVM widens scalar loads to whole words, and to a power of two of them, over bytes that may
        // be another's. What it surely wants is the first byte of each of the first words.
        let wanted_words = into.len() / 8 + 1;
        let wanted: Mask = 0x1111_1111_1111_1111 >> (LINE_BYTES - 4 * wanted_words);
        let mut done = 0;
        for (place, mask) in self.window.pieces(self.access) {
            let piece = range_of(mask);
            let sight = self.look(place, wanted >> done << piece.start & mask, 0);
            into[done..][..piece.len()].copy_from_slice(&sight.bytes[piece.clone()]);
            done += piece.len();
        }
        self.finish();
    }
}

impl Cells for Cached<'_> {
    fn read<const N: usize>(&mut self, lane: usize) -> [u8; N] {
        let (mut bytes, mut done) = ([0; N], 0);
        for (place, mask) in self.window.pieces(self.access(lane)) {
            let piece = &self.look(place, mask, lane).bytes[range_of(mask)];
            bytes[done..][..piece.len()].copy_from_slice(piece);
            done += piece.len();
        }
        bytes
    }

    fn write<const N: usize>(&mut self, lane: usize, bytes: [u8; N]) {
        let mut done = 0;
        for (place, mask) in self.window.pieces(self.access(lane)) {
            let piece = range_of(mask);
            let from = &bytes[done..][..piece.len()];
            done += piece.len();
            if let Effect::Bytes(line) = self.stage(place, mask, || Effect::Bytes([0; _])) {
                line[piece].copy_from_slice(from);
            }
        }
    }

    fn update(&mut self, lane: usize, change: impl Fn(u64) -> u64 + Send + 'static) -> u64 {
        let access = self.access(lane);
        let (place, mask) = (self.window.pieces(access).next()).expect("it lies in the mapping");
        if self.manner == Manner::CompareSwap {
            self.viewer.clear(access);
        }
        self.look(place, mask, lane);
        let (author, now) = (self.viewer.author(), self.model.now);
        if self.manner == Manner::Held {
            if let Effect::Atomics(all) = self.stage(place, mask, || Effect::Atomics(Vec::new())) {
                all.push((mask, Box::new(change)));
            }
            return self.model.lines.present(place.id()).word(mask);
        }
        (self.model).land_on_line(place.id(), author.unit, |_, it| it.mask & mask != 0);
        (self.model.lines).change(place.id(), author.gpu, now, |line| {
            line.update(mask, change, author, now)
        })
    }
}
