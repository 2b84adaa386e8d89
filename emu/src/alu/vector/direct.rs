//! The quick drivers, for all but rare modifiers and modes. They point the kernel straight at the
//! registers, and at constants that were spread over a row when the instruction was decoded.

use std::cell::Cell;
use std::fmt;
use std::mem::MaybeUninit;

use super::execute::{context, general_driver, merge};
use super::inlined::{self, Drivers};
use super::kernel::{Context, builds};
use super::modifiers::{Rows, ZEROS};
use super::{Place, Source, Step};
use crate::alu::mode::Mode;
use crate::alu::operand::Sgpr;
use crate::alu::value::Type;
use crate::wave::{ROW_LANES, Row, Wave, WaveSize, sreg};

/// Where the quick drivers find the sources of a step.
#[derive(Clone, Default)]
pub(super) struct Route {
    /// The sources that are the same in every lane, unless they are staged. Constants have their
    /// modifiers applied.
    uniform: [Option<Box<Cell<Rows>>>; 3],
    /// The first vector register of each other source, if it has one.
    registers: [u8; 3],
    /// The sources that are copied first: scalar registers, and whatever has modifiers.
    staged: [bool; 3],
    /// A source that is spread afresh each time, and its scalar register. This takes the place of
    /// staging in the commonest case, where nothing else would be staged.
    scalar: Option<(u8, Sgpr)>,
}

// How a driver prepares the sources.
const AS_THEY_ARE: u8 = 0;
const ONE_SCALAR: u8 = 1;
const STAGED: u8 = 2;

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route").finish_non_exhaustive()
    }
}

impl Route {
    fn new(sources: &[Source; 3]) -> Self {
        let mut route = Self::default();
        for (index, source) in sources.iter().enumerate() {
            match source.place {
                Place::Vgpr(first) => {
                    route.registers[index] = first;
                    route.staged[index] = source.modifiers.any();
                }
                Place::Uniform(uniform) => match uniform.as_constant() {
                    Some(words) => {
                        let mut rows = words.map(|word| Row([word; ROW_LANES]));
                        source.modify(&mut rows, false);
                        route.uniform[index] = Some(Box::new(Cell::new(rows)));
                    }
                    None => route.staged[index] = true,
                },
            }
        }
        let mut staged = (0..3).filter(|&index| route.staged[index]);
        if let (Some(index), None) = (staged.next(), staged.next())
            && let Some(register) = plain_scalar(&sources[index])
        {
            route.staged[index] = false;
            route.uniform[index] = Some(Box::new(Cell::new(ZEROS)));
            route.scalar = Some((index as u8, register));
        }
        route
    }

    /// Whether a source can be read where it lies.
    pub(super) fn is_ready(&self, index: usize) -> bool {
        !self.staged[index] && self.scalar.is_none_or(|(at, _)| usize::from(at) != index)
    }

    /// Where a source that is not staged lies, given the first of a bank's `registers`.
    #[inline(always)]
    pub(super) fn rows(&self, index: usize, registers: *const Row) -> *const Row {
        match &self.uniform[index] {
            Some(rows) => rows.as_ptr().cast_const().cast(),
            None => registers.wrapping_add(self.registers[index].into()),
        }
    }

    fn preparation(&self) -> u8 {
        match self.scalar {
            Some(_) => ONE_SCALAR,
            None if self.staged.contains(&true) => STAGED,
            None => AS_THEY_ARE,
        }
    }
}

/// The one scalar register that `source` reads as it is.
fn plain_scalar(source: &Source) -> Option<Sgpr> {
    let Place::Uniform(uniform) = source.place else {
        return None;
    };
    let is_plain = source.ty.registers() == 1 && !source.modifiers.any();
    (is_plain && uniform.register != Sgpr::NULL).then_some(uniform.register)
}

/// Gives `step` the quickest driver that can run it.
pub(super) fn speed_up(step: &mut Step, inlined: Option<Drivers>, size: WaveSize) {
    let widens = step.sources.iter().any(|source| source.modifiers.widen);
    if widens || step.dpp.is_some() || step.dest.modifiers.any() || !step.simd.has_quick_drivers {
        return;
    }
    macro_rules! drivers {
        ($($size:ident: $banks:literal),*) => {
            match (size, step.route.preparation(), step.scalar_dest.is_some_and(|it| it != Sgpr::NULL)) {$(
                (WaveSize::$size, AS_THEY_ARE, false) => drivers!(@ $banks, AS_THEY_ARE, false),
                (WaveSize::$size, AS_THEY_ARE, true) => drivers!(@ $banks, AS_THEY_ARE, true),
                (WaveSize::$size, ONE_SCALAR, false) => drivers!(@ $banks, ONE_SCALAR, false),
                (WaveSize::$size, ONE_SCALAR, true) => drivers!(@ $banks, ONE_SCALAR, true),
                (WaveSize::$size, _, _) => drivers!(@ $banks, STAGED, true),
            )*}
        };
        (@ $($choice:tt),*) => {
            builds!(run::<$($choice),*>(step: &Step, wave: &mut Wave) -> ())
        };
    }
    step.route = Route::new(&step.sources);
    step.driver = step.simd.choose(drivers!(Wave32: 1, Wave64: 2));
    if let Some(drivers) = inlined {
        inlined::speed_up(step, drivers, size);
    }
}

#[inline(always)]
fn run<const BANKS: usize, const SOURCES: u8, const FLAGS: bool>(step: &Step, wave: &mut Wave) {
    if !Mode(wave.mode).is_native(step.mode_bits) || wave.banks.len() != BANKS {
        // SAFETY: `Simd` chose a build that this host can run.
        return unsafe { general_driver(step.simd)(step, wave) };
    }
    if SOURCES == ONE_SCALAR
        && let Some((index, register)) = step.route.scalar
        && let Some(Some(rows)) = step.route.uniform.get(usize::from(index))
    {
        Cell::as_array_of_cells(rows)[0].set(Row([register.word(wave, 0); ROW_LANES]));
    }
    let mut flags = u64::from(run_bank::<SOURCES>(step, wave, 0));
    if BANKS == 2 {
        flags |= u64::from(run_bank::<SOURCES>(step, wave, 1)) << 32;
    }
    if FLAGS && let Some(dest) = step.scalar_dest {
        dest.write(wave, flags);
    }
}

/// Returns the flags of the active lanes.
#[inline(always)]
fn run_bank<const SOURCES: u8>(step: &Step, wave: &mut Wave, bank: usize) -> u32 {
    let exec = wave.sgpr[sreg::EXEC_LO + bank];
    let context = context(step, wave, bank);
    let mut stages = [const { MaybeUninit::<Rows>::uninit() }; 3];
    let mut copies = [None; 3];
    for (index, stage) in stages.iter_mut().enumerate() {
        if SOURCES == STAGED && step.route.staged[index] {
            copies[index] = Some(copy(&step.sources[index], wave, bank, stage));
        }
    }
    let registers = wave.banks[bank].as_mut_ptr();
    // SAFETY: a step's registers lie within the bank, and each operand has the rows of its type,
    // which is the kernel's. `Simd` chose a build that this host can run.
    unsafe {
        let [a, b, c] =
            [0, 1, 2].map(|index| copies[index].unwrap_or(step.route.rows(index, registers)));
        let dest = registers.add(step.dest.vgpr.into());
        if exec == u32::MAX && !step.dest.ty.is_half() {
            (step.kernel)(a, b, c, dest, context)
        } else {
            step.simd.choose(PARTLY)(a, b, c, dest, context, step, exec)
        }
    }
}

/// Fills as many rows of `stage` as `source` has, and points at them.
#[inline(always)]
fn copy(source: &Source, wave: &Wave, bank: usize, stage: &mut MaybeUninit<Rows>) -> *const Row {
    let rows = stage.as_mut_ptr().cast::<Row>();
    let last = usize::from(source.ty.registers() == 2);
    let modifiers = source.modifiers;
    // SAFETY: `stage` has room for two rows.
    unsafe {
        match &source.place {
            Place::Uniform(uniform) => {
                if last == 1 {
                    rows.write(Row([uniform.word(wave, 0); ROW_LANES]));
                }
                let word = modifiers.apply(uniform.word(wave, last));
                rows.add(last).write(Row([word; ROW_LANES]));
            }
            Place::Vgpr(first) => {
                let registers = &wave.banks[bank];
                if last == 1 {
                    rows.write(registers[usize::from(*first)]);
                }
                let mut row = registers[usize::from(first.wrapping_add(last as u8))];
                for word in &mut row.0 {
                    *word = modifiers.apply(*word);
                }
                rows.add(last).write(row);
            }
        }
    }
    rows
}

/// A [`RowFn`](super::kernel::RowFn) that also takes the step and the lanes to write.
type Partly = unsafe fn(*const Row, *const Row, *const Row, *mut Row, Context, &Step, u32) -> u32;

const PARTLY: [Partly; 2] = builds!(
    partly(a: *const Row, b: *const Row, c: *const Row, dest: *mut Row, context: Context, step: &Step, exec: u32) -> u32
);

/// Runs the kernel aside, and merges the active lanes' results into the destination or its half.
///
/// # Safety
/// As for [`RowFn`](super::kernel::RowFn).
#[inline(always)]
unsafe fn partly(
    a: *const Row,
    b: *const Row,
    c: *const Row,
    dest: *mut Row,
    context: Context,
    step: &Step,
    exec: u32,
) -> u32 {
    let mut result = MaybeUninit::<Rows>::uninit();
    let result = result.as_mut_ptr().cast::<Row>();
    // SAFETY: the caller vouches for the operands, and the kernel fills as many rows of the
    // result as the destination has.
    unsafe {
        let flags = (step.kernel)(a, b, c, result, context);
        if step.dest.high {
            (*result).0.iter_mut().for_each(|word| *word <<= 16);
        }
        if step.dest.ty != Type::None {
            merge(&mut *dest, &*result, exec, step.dest.bits());
        }
        if step.dest.ty.registers() == 2 {
            merge(&mut *dest.add(1), &*result.add(1), exec, u32::MAX);
        }
        flags & exec
    }
}
