//! Follows loaded values through a wave's registers, to learn which of them matter.
//!
//! An optimiser may hoist a load out of its branch, and so make a race whose value is thrown away.
//! A value matters once it reaches memory, an address, a branch or EXEC. One that cannot be followed
//! is taken to matter.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::Effect;
use super::flow::{Operand, Rule};
use super::loaded::{Charge, Destination, Loaded};
use super::registers::{self, Cell, Registers, SCC};
use crate::wave::{ROW_LANES, Wave, sreg};

/// A register that depends on more loads than this gives up the oldest.
const MOST_MARKS: usize = 16;
const ALL: u32 = u32::MAX;

/// Says that some places depend on a load. A place is a lane of a vector register, or a bit of a
/// scalar one, so that a mask has a place for each lane.
#[derive(Clone)]
struct Mark {
    loaded: Arc<Loaded>,
    /// Counts the wave's loads.
    serial: u64,
    places: u32,
    /// The load's lanes on which every place depends. With `None`, each depends on its own.
    lanes: Option<u32>,
}

impl Mark {
    /// The load's lanes on which these places depend.
    fn behind(&self, places: u32) -> u32 {
        match self.places & places {
            0 => 0,
            places => self.lanes.unwrap_or(places),
        }
    }
}

/// The marks of a value that is being put together.
#[derive(Clone, Default)]
struct Value(Vec<Mark>);

impl Value {
    fn add(&mut self, mark: &Mark, places: u32, lanes: Option<u32>) {
        if places == 0 || lanes.unwrap_or(places) & !mark.loaded.used() == 0 {
            return;
        }
        match (self.0.iter_mut()).find(|it| it.serial == mark.serial && it.lanes == lanes) {
            Some(same) => same.places |= places,
            None => self.0.push(Mark {
                places,
                lanes,
                ..mark.clone()
            }),
        }
    }

    /// Each of `places` depends on the same place of `source`.
    fn follow(&mut self, source: &[Mark], places: u32) {
        for mark in source {
            self.add(mark, mark.places & places, mark.lanes);
        }
    }

    /// Each of `places` depends on all the places `from` of `source`.
    fn spread(&mut self, source: &[Mark], from: u32, places: u32) {
        for mark in source {
            self.add(mark, places, Some(mark.behind(from)));
        }
    }
}

/// Some places of a cell get a new value.
struct Write {
    cell: Cell,
    bank: usize,
    places: u32,
    value: Value,
}

/// Those of one wave.
#[derive(Default)]
pub(crate) struct Marks {
    /// By [`slot`], as far as any has been marked.
    slots: Vec<Value>,
    loads: u64,
    /// What the last instruction loads, if that can be followed.
    loading: Registers,
    /// Those of the instruction that is being followed.
    writes: Vec<Write>,
    /// The races of values that have turned out to matter, each with its lane.
    pub(crate) due: Vec<(u32, Charge)>,
}

fn slot(cell: Cell, bank: usize) -> usize {
    registers::scalar_code(cell).unwrap_or(SCC + 1 - registers::scalar(0) + 2 * cell + bank)
}

fn is_vector(cell: Cell) -> bool {
    registers::scalar_code(cell).is_none()
}

/// Each bank, and its active lanes.
fn banks(wave: &Wave) -> impl Iterator<Item = (usize, u32)> {
    (0..wave.banks.len()).map(|bank| (bank, wave.sgpr[sreg::EXEC_LO + bank]))
}

/// The bank of a lane that an instruction names, and the lane's bit there.
fn locate(lane: u32, wave: &Wave) -> (usize, u32) {
    let lane = lane as usize % (wave.banks.len() * ROW_LANES);
    (lane / ROW_LANES, 1 << (lane % ROW_LANES))
}

impl Marks {
    /// The last instruction has loaded this.
    pub(crate) fn mark(&mut self, loaded: Arc<Loaded>) {
        let (cells, bank, places, lanes) = match loaded.destination {
            Destination::Scalar(code) => {
                let cell = registers::scalar(code);
                (cell..cell + 1, 0, ALL, Some(1))
            }
            Destination::Vector { register, bank } => {
                (registers::vector(register), bank, loaded.lanes(), None)
            }
        };
        let loading = self.loading;
        let mut cells = cells.filter(|&cell| loading.contains(cell)).peekable();
        if cells.peek().is_none() {
            return loaded.spend(ALL, &mut self.due);
        }
        self.loads += 1;
        let mark = Mark {
            loaded,
            serial: self.loads,
            places,
            lanes,
        };
        for cell in cells {
            self.commit(Write {
                cell,
                bank,
                places,
                value: Value(vec![mark.clone()]),
            });
        }
    }

    /// Call it just before `wave` runs the instruction.
    pub(crate) fn step(&mut self, effect: &Effect, wave: &Wave) {
        self.loading = effect.overwrites;
        if self.slots.is_empty() {
            return;
        }
        for rule in &effect.rules {
            self.apply(rule, wave);
        }
        let mut writes = std::mem::take(&mut self.writes);
        writes.drain(..).for_each(|write| self.commit(write));
        self.writes = writes;
    }

    /// No later store can race with an earlier load.
    pub(crate) fn pass_barrier(&mut self) {
        for Value(marks) in &mut self.slots {
            marks.retain(|it| it.loaded.is_charged());
        }
        if self.slots.iter().all(|it| it.0.is_empty()) {
            self.slots.clear();
        }
    }

    fn of(&self, cell: Cell, bank: usize) -> &[Mark] {
        self.slots.get(slot(cell, bank)).map_or(&[], |it| &it.0)
    }

    /// Those of the word of a scalar operand at `index`.
    fn of_word(&self, operand: &Operand, index: usize) -> &[Mark] {
        operand.cell(index).map_or(&[], |cell| self.of(cell, 0))
    }

    /// Adds what `places` of a bank get from an operand.
    fn gather(&self, value: &mut Value, operand: &Operand, bank: usize, places: u32) {
        for cell in operand.cells.clone() {
            match is_vector(cell) {
                true => value.follow(self.of(cell, bank), places),
                false => value.spread(self.of(cell, 0), ALL, places),
            }
        }
    }

    fn write(
        &mut self,
        cells: impl IntoIterator<Item = Cell>,
        bank: usize,
        places: u32,
        value: &Value,
    ) {
        for cell in cells {
            if !value.0.is_empty() || !self.of(cell, bank).is_empty() {
                self.writes.push(Write {
                    cell,
                    bank,
                    places,
                    value: value.clone(),
                });
            }
        }
    }

    fn commit(&mut self, write: Write) {
        // Instructions read these without naming them.
        let steers = matches!(
            registers::scalar_code(write.cell),
            Some(sreg::M0..=sreg::EXEC_HI)
        );
        let most = if steers { 0 } else { MOST_MARKS };
        let slot = slot(write.cell, write.bank);
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, Value::default);
        }
        let mut value = write.value;
        value.follow(&self.slots[slot].0, !write.places);
        if let Some(excess @ 1..) = value.0.len().checked_sub(most) {
            value.0.sort_unstable_by_key(|it| it.serial);
            for mark in value.0.drain(..excess) {
                mark.loaded.spend(mark.behind(ALL), &mut self.due);
            }
        }
        self.slots[slot] = value;
    }

    fn spend(&mut self, slot: usize, places: u32) {
        for mark in self.slots.get(slot).into_iter().flat_map(|it| &it.0) {
            mark.loaded.spend(mark.behind(places), &mut self.due);
        }
    }

    fn spend_cells(
        &mut self,
        cells: impl IntoIterator<Item = Cell>,
        ignores_exec: bool,
        wave: &Wave,
    ) {
        for cell in cells {
            for (bank, active) in banks(wave) {
                let is_whole = ignores_exec || !is_vector(cell);
                self.spend(slot(cell, bank), if is_whole { ALL } else { active });
            }
        }
    }

    fn apply(&mut self, rule: &Rule, wave: &Wave) {
        match rule {
            Rule::Lanes {
                result,
                flags,
                sources,
                carry,
            } => {
                for (bank, active) in banks(wave) {
                    let mut value = Value::default();
                    for source in sources {
                        self.gather(&mut value, source, bank, active);
                    }
                    value.follow(self.of_word(carry, bank), active);
                    self.write(result.cells.clone(), bank, active, &value);
                    self.write(flags.cell(bank), 0, ALL, &value);
                }
            }
            Rule::Select {
                result,
                choices,
                condition,
            } => {
                for (bank, active) in banks(wave) {
                    let mut value = Value::default();
                    let picks = condition.value(bank, wave).map_or([ALL; 2], |it| [!it, it]);
                    for (choice, lanes) in choices.iter().zip(picks) {
                        self.gather(&mut value, choice, bank, active & lanes);
                    }
                    value.follow(self.of_word(condition, bank), active);
                    self.write(result.cells.clone(), bank, active, &value);
                }
            }
            Rule::Scalar { results, sources } => {
                let mut value = Value::default();
                for source in sources {
                    self.gather(&mut value, source, 0, ALL);
                }
                self.write(
                    results.iter().flat_map(|it| it.cells.clone()),
                    0,
                    ALL,
                    &value,
                );
            }
            Rule::ScalarSelect { result, choices } => {
                for (index, cell) in result.cells.clone().enumerate() {
                    let mut value = Value::default();
                    value.follow(self.of_word(&choices[usize::from(wave.scc)], index), ALL);
                    value.spread(self.of(SCC, 0), ALL, ALL);
                    self.write([cell], 0, ALL, &value);
                }
            }
            Rule::Bits {
                result,
                sources,
                decides,
                sets_scc,
            } => {
                let mut scc = Value::default();
                for index in 0..result
                    .cells
                    .len()
                    .max(sources[0].cells.len())
                    .max(sources[1].cells.len())
                {
                    let value = self.combine_bits(sources, *decides, index, wave);
                    scc.spread(&value.0, ALL, ALL);
                    self.write(result.cell(index), 0, ALL, &value);
                }
                self.write(sets_scc.then_some(SCC), 0, ALL, &scc);
            }
            Rule::ReadLane {
                result,
                source,
                lane,
            } => {
                let mut value = Value::default();
                let number = match lane {
                    Some(lane) => lane.value(0, wave),
                    None => Some(wave.exec().trailing_zeros()),
                };
                let named = number.map(|number| locate(number, wave));
                for (bank, _) in banks(wave) {
                    let from = named.map_or(ALL, |(its, bit)| if its == bank { bit } else { 0 });
                    for cell in source.cells.clone() {
                        value.spread(self.of(cell, bank), from, ALL);
                    }
                }
                lane.iter()
                    .for_each(|lane| self.gather(&mut value, lane, 0, ALL));
                self.write(result.cells.clone(), 0, ALL, &value);
            }
            Rule::WriteLane {
                result,
                source,
                lane,
            } => {
                self.spend_cells(lane.cells.clone(), true, wave);
                let Some((bank, bit)) = lane.value(0, wave).map(|it| locate(it, wave)) else {
                    return self.spend_cells(source.cells.clone(), true, wave);
                };
                let mut value = Value::default();
                self.gather(&mut value, source, bank, bit);
                self.write(result.cells.clone(), bank, bit, &value);
            }
            Rule::Use {
                sources,
                ignores_exec,
                result,
            } => {
                self.spend_cells(sources.iter().copied(), *ignores_exec, wave);
                for (bank, active) in banks(wave) {
                    for &cell in result {
                        let places = if is_vector(cell) { active } else { ALL };
                        self.write([cell], bank, places, &Value::default());
                    }
                }
            }
            Rule::UseIndexed { source, index_bits } => {
                let index = (wave.sgpr[sreg::M0] & index_bits) as usize;
                let cells = source.cells.clone().map(|it| registers::further(it, index));
                self.spend_cells(cells.flatten(), true, wave);
            }
            Rule::UseAll => (0..self.slots.len()).for_each(|slot| self.spend(slot, ALL)),
        }
    }

    /// The word at `index` of an operation that works bit by bit.
    fn combine_bits(
        &self,
        sources: &[Operand; 2],
        decides: [Option<bool>; 2],
        index: usize,
        wave: &Wave,
    ) -> Value {
        let mut value = Value::default();
        for (source, other) in [(0, 1), (1, 0)] {
            let marks = self.of_word(&sources[other], index);
            let certain = !marks.iter().fold(0, |places, it| places | it.places);
            let decided = (decides[other].zip(sources[other].value(index, wave)))
                .map_or(0, |(one, bits)| if one { bits } else { !bits });
            value.follow(self.of_word(&sources[source], index), !(decided & certain));
        }
        value
    }
}
