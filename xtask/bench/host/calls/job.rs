//! What is measured, and who takes part.

use std::time::Duration;

use super::machine::{Machine, WORKGROUP};
use crate::report::Target;

/// A launch that takes longer has hung.
pub const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    Floor,
    PerLane,
    Llvm,
    Printf,
    Quick,
    Worker,
}

impl Contender {
    pub const ALL: [Self; 6] = [
        Self::Floor,
        Self::PerLane,
        Self::Llvm,
        Self::Printf,
        Self::Quick,
        Self::Worker,
    ];

    /// Its name in arguments.
    pub fn key(self) -> &'static str {
        match self {
            Self::Floor => "floor",
            Self::PerLane => "per-lane",
            Self::Llvm => "llvm",
            Self::Printf => "printf",
            Self::Quick => "quick",
            Self::Worker => "worker",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Floor => "Bare flag",
            Self::PerLane => "Packet per lane",
            Self::Llvm => "LLVM RPC",
            Self::Printf => "CUDA printf",
            Self::Quick => "aqlrt",
            Self::Worker => "aqlrt, workers",
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Quick | Self::Worker)
    }

    pub fn can_do(self, job: &Job) -> bool {
        match self {
            Self::Floor => job.work == Work::RoundTrip && job.lanes == 1,
            Self::PerLane => matches!(job.work, Work::RoundTrip | Work::Rate),
            Self::Llvm | Self::Worker => job.work != Work::Print,
            Self::Printf => job.work == Work::Print,
            Self::Quick => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    RoundTrip,
    Rate,
    Stream,
    Print,
}

impl Work {
    pub const ALL: [Self; 4] = [Self::RoundTrip, Self::Rate, Self::Stream, Self::Print];

    /// Its name in arguments.
    pub fn key(self) -> &'static str {
        match self {
            Self::RoundTrip => "round-trip",
            Self::Rate => "rate",
            Self::Stream => "stream",
            Self::Print => "print",
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::RoundTrip => "µs",
            Self::Rate => "million lane calls a second",
            Self::Stream => "MB a second",
            Self::Print => "million lines a second",
        }
    }

    /// The rival that aqlrt is judged against, and the bound on aqlrt's figure over that rival's.
    pub fn target(self) -> (Contender, Target) {
        match self {
            Self::RoundTrip => (Contender::Llvm, Target::AtMost(0.6)),
            Self::Rate => (Contender::Llvm, Target::AtLeast(6.0)),
            Self::Stream => (Contender::Llvm, Target::AtLeast(2.0)),
            Self::Print => (Contender::Printf, Target::AtLeast(1.0)),
        }
    }
}

/// One launch.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub work: Work,
    pub lanes: u32,
    /// How many calls each calling lane makes.
    pub calls: u32,
    /// One lane in this many calls.
    pub stride: u32,
    /// The 8-byte words in a payload.
    pub words: u32,
    /// LLVM RPC's ports.
    pub ports: u32,
}

impl Job {
    pub fn workgroup(&self) -> u32 {
        self.lanes.min(WORKGROUP)
    }

    /// The same, with a sixteenth of a long payload: enough to learn its pace.
    pub fn shortened(self) -> Self {
        let words = self.words.div_ceil(16);
        Self { words, ..self }
    }

    pub fn callers(&self) -> usize {
        (self.lanes / self.stride) as usize
    }

    pub fn lane_calls(&self) -> usize {
        self.callers() * self.calls as usize
    }
}

/// What a job came to.
#[derive(Default)]
pub struct Outcome {
    /// From the launch to the end of the wait for it.
    pub seconds: f64,
    /// Wrong answers.
    pub wrong: u64,
    /// What the kernel `timed` wrote.
    pub stamps: Vec<u64>,
}

/// Each measure's title, and its job with the fewest calls that it may have.
pub fn measures(machine: &Machine) -> Vec<(String, Job)> {
    let Machine {
        wave,
        many_lanes,
        full_lanes,
        ..
    } = *machine;
    let (timed_calls, kib, senders, lines) = match machine.emulated {
        true => (20, 8, 4, 2),
        false => (2000, 1024, 32, 64),
    };
    let small = |work, lanes, calls| Job {
        work,
        lanes,
        calls,
        stride: 1,
        words: 1,
        ports: 0,
    };
    let stream = |who: &str, lanes, stride| {
        let words = kib * 1024 / 8;
        let job = Job {
            stride,
            words,
            ..small(Work::Stream, lanes, 1)
        };
        let size = if kib == 1024 {
            "1 MiB".to_owned()
        } else {
            format!("{kib} KiB")
        };
        (format!("Streaming {size}, {who}"), job)
    };
    vec![
        (
            "Round trip, 1 lane".to_owned(),
            small(Work::RoundTrip, 1, timed_calls),
        ),
        (
            "Round trip, 1 warp".to_owned(),
            small(Work::RoundTrip, wave, timed_calls),
        ),
        (
            format!("Calls, {many_lanes} lanes"),
            small(Work::Rate, many_lanes, 4),
        ),
        (
            format!("Calls, GPU full: {full_lanes} lanes"),
            small(Work::Rate, full_lanes, 2),
        ),
        stream("1 lane", 1, 1),
        stream("each lane of 1 warp", wave, 1),
        stream(&format!("1 lane of {senders} warps"), senders * wave, wave),
        (
            format!("Printing, {many_lanes} lanes"),
            small(Work::Print, many_lanes, lines),
        ),
    ]
}
