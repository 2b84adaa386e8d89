//! Comparisons. An opcode's low bits list the outcomes for which the result is true, so one lane
//! function serves all the relations of a type.

use super::{Code, Form, Op};
use crate::alu::float::functions::is_in_class;
use crate::alu::float::{F16, Float};
use crate::alu::vector::kernel::{Kernel, Lane, kernel};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// Set in the opcode of the form that writes EXEC.
const CMPX: u32 = 0x80;

#[inline(always)]
fn holds<T: PartialOrd>(a: T, b: T, lane: Lane) -> bool {
    let accepts = |outcome| lane.context.variant & outcome != 0;
    let (less, equal, greater) = (a < b, a == b, a > b);
    less & accepts(LESS)
        | equal & accepts(EQUAL)
        | greater & accepts(GREATER)
        | !(less | equal | greater) & accepts(UNORDERED)
}

/// The comparisons of one type, with consecutive opcodes.
struct Family {
    first: u32,
    /// The `v_cmp` and the `v_cmpx` name of each.
    names: &'static [[&'static str; 2]],
    kernel: Kernel,
}

macro_rules! names {
    (float $ty:ident) => { names!($ty: f lt eq le gt lg ge o u nge nlg ngt nle neq nlt t) };
    (integer $ty:ident) => { names!($ty: f lt eq le gt ne ge t) };
    (short $ty:ident) => { names!($ty: lt eq le gt ne ge) };
    (class $ty:ident) => { names!($ty: class) };
    ($ty:ident: $($relation:ident)*) => {
        &[$([
            concat!("v_cmp_", stringify!($relation), "_", stringify!($ty)),
            concat!("v_cmpx_", stringify!($relation), "_", stringify!($ty)),
        ]),*]
    };
}

macro_rules! families {
    ($($heat:ident $first:literal $set:ident $ty:ident $parameters:tt = $body:expr;)*) => {
        &[$(Family {
            first: $first,
            names: names!($set $ty),
            kernel: kernel!($heat $parameters -> bool = $body),
        }),*]
    };
}

static FAMILIES: &[Family] = families! {
    cold 0 float f16 (a: F16, b: F16, lane: Lane) = holds(a.wide(), b.wide(), lane);
    hot 16 float f32 (a: f32, b: f32, lane: Lane) = holds(a, b, lane);
    hot 32 float f64 (a: f64, b: f64, lane: Lane) = holds(a, b, lane);
    hot 49 short i16 (a: i16, b: i16, lane: Lane) = holds(a, b, lane);
    hot 57 short u16 (a: u16, b: u16, lane: Lane) = holds(a, b, lane);
    cold 64 integer i32 (a: i32, b: i32, lane: Lane) = holds(a, b, lane);
    cold 72 integer u32 (a: u32, b: u32, lane: Lane) = holds(a, b, lane);
    hot 80 integer i64 (a: i64, b: i64, lane: Lane) = holds(a, b, lane);
    hot 88 integer u64 (a: u64, b: u64, lane: Lane) = holds(a, b, lane);
    cold 125 class f16 (a: F16, classes: u16) = is_in_class(a, classes.into());
    hot 126 class f32 (a: f32, classes: u32) = is_in_class(a, classes);
    cold 127 class f64 (a: f64, classes: u32) = is_in_class(a, classes);
};

/// The commonest comparisons, of 32-bit integers, have a kernel for each relation.
fn own_kernel(opcode: u32) -> Option<Kernel> {
    macro_rules! table {
        ($($signed:literal $unsigned:literal $relation:tt;)*) => {
            match opcode {
                $($signed => Some(const { kernel!(top (a: i32, b: i32) -> bool = a $relation b) }),
                $unsigned => Some(const { kernel!(top (a: u32, b: u32) -> bool = a $relation b) }),)*
                _ => None,
            }
        };
    }
    table! { 65 73 <; 66 74 ==; 67 75 <=; 68 76 >; 69 77 !=; 70 78 >=; }
}

pub(super) fn find(opcode: u32) -> Option<Op> {
    let (plain, writes_exec) = (opcode & !CMPX, opcode & CMPX != 0);
    let family = FAMILIES.iter().rfind(|family| family.first <= plain)?;
    let names = family.names.get((plain - family.first) as usize)?;
    Some(Op {
        form: if writes_exec {
            Form::WritesExec
        } else {
            Form::Plain
        },
        variant: (plain - (family.first & !7)) as u8,
        // A class test sees denormals in every mode.
        keeps_denormals: family.names.len() == 1,
        ..Op::new(
            Code::Vopc(opcode),
            names[usize::from(writes_exec)],
            own_kernel(plain).unwrap_or(family.kernel),
        )
    })
}
