//! Kernels that note what each collective gives each work-item.

use aqlrt_device::prelude::*;
use aqlrt_device::wave::Lanes;
use aqlrt_device::{ids, wave, workgroup};
use bytemuck::{Pod, Zeroable};

/// The map `x * self[0] + self[1]`, and a count. Its last word is short.
pub type Affine = [u16; 3];

/// Associative, but not commutative.
pub fn compose([a, b, m]: Affine, [c, d, n]: Affine) -> Affine {
    let offset = b.wrapping_mul(c).wrapping_add(d);
    [a.wrapping_mul(c), offset, m.wrapping_add(n)]
}

/// What a work-item brings, all made from its random word.
pub struct Offer {
    pub map: Affine,
    pub float: f64,
    pub vote: bool,
    /// Sometimes out of range.
    pub from: u32,
}

impl Offer {
    pub fn new(word: u64, places: u32) -> Self {
        Self {
            map: [word as u16 | 1, (word >> 16) as u16, 1],
            float: f64::from((word >> 20) as i32),
            vote: word >> 33 & 1 != 0,
            from: (word >> 40) as u32 % (places + 3),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Seen {
    /// Which workgroup or wave it is in, and where.
    pub team: [u32; 2],
    pub place: u32,
    pub wave_size: u32,
    pub rank: u32,
    pub count: u32,
    pub votes: u64,
    pub sum: f64,
    pub first: u64,
    pub shuffled: u64,
    /// The reduction, the scan, the exclusive scan, and padding.
    pub maps: [Affine; 4],
}

/// Which lanes of a wave act together.
pub mod split {
    pub const WHOLE: u32 = 0;
    /// Those with key 0 return first.
    pub const RETURN: u32 = 1;
    /// Those with key 0 and the others, as two groups that run at once.
    pub const FILTER: u32 = 2;
    pub const KEYS: u32 = 3;
}

pub fn key(word: u64) -> u64 {
    ((word >> 56) % 5) << 31
}

fn group_number() -> u32 {
    let (id, count) = (ids::workgroup_id(), ids::workgroup_count());
    (id.z * count.y + id.y) * count.x + id.x
}

#[kernel]
pub fn in_waves(how: u32, words: &[u64], seen: Each<Seen>) {
    let word = words[seen.index()];
    let team = [group_number(), wave::lanes().broadcast(workgroup::index())];
    let note = |lanes: Lanes| {
        let offer = Offer::new(word, wave::size());
        lanes.barrier();
        Seen {
            team,
            place: wave::lane(),
            wave_size: wave::size(),
            rank: lanes.rank(),
            count: lanes.count(),
            votes: lanes.ballot(offer.vote),
            sum: lanes.sum(offer.float),
            first: lanes.broadcast(word),
            shuffled: lanes.shuffle(word, offer.from),
            maps: [
                lanes.reduce(offer.map, compose),
                lanes.scan(offer.map, compose),
                lanes.exclusive_scan(offer.map, compose).unwrap_or_default(),
                [0; 3],
            ],
        }
    };
    if how == split::RETURN && key(word) == 0 {
        return;
    }
    let (mut lanes, mut noted) = (wave::lanes(), Seen::zeroed());
    if how == split::FILTER {
        let [zero, other] = [true, false].map(|is| lanes.filter((key(word) == 0) == is));
        lanes = zero.or(other).unwrap();
    }
    if how == split::KEYS {
        lanes.for_each_key(key(word), |same, turn| {
            assert!(turn == key(word) && noted.count == 0);
            noted = note(same);
        });
    } else {
        noted = note(lanes);
    }
    *seen.mine().unwrap() = noted;
}

#[kernel]
pub fn in_workgroups(words: &[u64], seen: Each<Seen>) {
    let word = words[seen.index()];
    let offer = Offer::new(word, workgroup::size());
    *seen.mine().unwrap() = Seen {
        team: [group_number(), 0],
        place: workgroup::index(),
        wave_size: wave::size(),
        rank: workgroup::index(),
        count: workgroup::size(),
        votes: workgroup::count(offer.vote).into(),
        sum: workgroup::sum(offer.float),
        first: workgroup::broadcast(word),
        shuffled: workgroup::shuffle(word, offer.from),
        maps: [
            workgroup::reduce(offer.map, compose),
            workgroup::scan(offer.map, compose),
            workgroup::exclusive_scan(offer.map, compose).unwrap_or_default(),
            [0; 3],
        ],
    };
}
