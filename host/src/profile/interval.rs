//! How often to sample, and which of a GPU's ways of sampling gives that.

use std::fmt;
use std::ops::RangeInclusive;

use crate::Result;
use crate::backend::GpuId;
use crate::error::bail;

/// How far apart samples are. Each GPU takes only some units, and some counts of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interval {
    /// Instructions, each counted once for its wave. This is the emulator's unit.
    Instructions(u64),
    /// Time, for an AMD GPU whose driver interrupts waves.
    Microseconds(u64),
    /// Cycles of the GPU's clock, for an AMD GPU that samples in hardware.
    Cycles(u64),
}

impl Interval {
    pub(crate) fn count(self) -> u64 {
        let (Self::Instructions(count) | Self::Microseconds(count) | Self::Cycles(count)) = self;
        count
    }

    fn unit(self) -> &'static str {
        match self {
            Self::Instructions(_) => "instruction",
            Self::Microseconds(_) => "microsecond",
            Self::Cycles(_) => "cycle",
        }
    }

    /// A count of the same unit that disturbs a kernel little.
    fn usual_count(self) -> u64 {
        match self {
            Self::Instructions(_) => 1 << 10,
            Self::Microseconds(_) => 1 << 9,
            Self::Cycles(_) => 1 << 20,
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.count() == 1 { "" } else { "s" };
        write!(f, "{} {}{plural}", self.count(), self.unit())
    }
}

/// The intervals that one way of sampling takes.
pub(crate) struct Offer {
    pub(crate) unit: fn(u64) -> Interval,
    pub(crate) counts: RangeInclusive<u64>,
    pub(crate) only_powers_of_two: bool,
}

impl Offer {
    /// The place of the first of `offers` that takes `wanted`, and the interval to ask it for.
    pub(crate) fn choose<'o>(
        offers: impl Iterator<Item = &'o Self> + Clone,
        gpu: GpuId,
        wanted: Option<Interval>,
    ) -> Result<(usize, Interval)> {
        let taken = |(place, offer): (_, &Self)| {
            let interval = wanted.or_else(|| offer.usual())?;
            offer.takes(interval).then_some((place, interval))
        };
        if let Some(choice) = offers.clone().enumerate().find_map(taken) {
            return Ok(choice);
        }
        let offers = Vec::from_iter(offers.map(Self::to_string)).join(", or ");
        match wanted {
            Some(wanted) => bail!(
                InvalidInput,
                "{gpu} cannot take a sample every {wanted}; ask for {offers}"
            ),
            None => bail!(
                Unsupported,
                "{gpu} has no PC sampling: it lists only {offers}; profile on the emulator"
            ),
        }
    }

    fn takes(&self, interval: Interval) -> bool {
        let count = interval.count();
        (self.unit)(count) == interval
            && count > 0
            && self.counts.contains(&count)
            && (count.is_power_of_two() || !self.only_powers_of_two)
    }

    fn usual(&self) -> Option<Interval> {
        let (mut least, mut most) = (*self.counts.start(), *self.counts.end());
        if self.only_powers_of_two {
            least = least.checked_next_power_of_two()?;
            most = 1 << most.checked_ilog2()?;
        }
        let count = (self.unit)(1).usual_count().max(least).min(most);
        Some((self.unit)(count))
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.only_powers_of_two {
            f.write_str("a power of two from ")?;
        }
        let most = (self.unit)(*self.counts.end());
        write!(f, "{} to {most}", self.counts.start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn the_usual_interval_is_the_nearest_that_is_offered() {
        let usual = |counts, only_powers_of_two| {
            let offer = Offer {
                unit: Interval::Microseconds,
                counts,
                only_powers_of_two,
            };
            let choice = Offer::choose([&offer].into_iter(), GpuId(0), None);
            choice.map(|it| it.1.count()).map_err(|it| it.kind())
        };
        assert_eq!(usual(0..=u64::MAX, true), Ok(512));
        assert_eq!(usual(1..=100, false), Ok(100));
        assert_eq!(usual(1..=100, true), Ok(64));
        assert_eq!(usual(600..=5000, false), Ok(600));
        assert_eq!(usual(600..=5000, true), Ok(1024));
        for counts in [0..=0, 600..=700, u64::MAX..=u64::MAX] {
            assert_eq!(usual(counts, true), Err(ErrorKind::Unsupported));
        }
    }
}
