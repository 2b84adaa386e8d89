//! Putting each lane's result into a wave's stream of words.

use aqlrt_abi::typed::codec::{Loaned, Value};
use bytemuck::{CheckedBitPattern, NoUninit, Pod};

use super::arguments::{HandlerArgs, WORD};
use crate::Loan;
use crate::backend::GpuId;
use crate::loan::Lien;

/// A wave's results, and the loans among them.
#[derive(Default)]
pub(super) struct Answers {
    pub(super) words: Vec<u64>,
    pub(super) liens: Vec<Lien>,
    /// Where they go.
    pub(super) gpu: Option<GpuId>,
}

/// A way through rows, in which a variant that a lane lacks is left as it was. It cannot be named
/// outside this crate, which seals the trait that takes it.
pub struct Writer<'a> {
    words: &'a mut [u64],
    liens: &'a mut Vec<Lien>,
    lanes: usize,
    /// The current lane's word in the next row.
    at: usize,
}

impl Writer<'_> {
    #[inline]
    pub(super) fn set<R: HandlerResult>(&mut self, lane: usize, value: R::Value) {
        self.at = lane;
        R::encode(value, self);
    }

    #[inline]
    fn row(&mut self, word: u64) {
        self.words[self.at] = word;
        self.skip(1);
    }

    #[inline]
    fn skip(&mut self, rows: usize) {
        self.at += rows * self.lanes;
    }
}

impl Answers {
    pub(super) fn bound_for(gpu: GpuId) -> Self {
        let gpu = Some(gpu);
        Self {
            gpu,
            ..Self::default()
        }
    }

    /// Makes room for an `R` for each of `lanes`.
    #[inline]
    pub(super) fn begin<R: HandlerResult>(&mut self, lanes: usize) -> Writer<'_> {
        self.words.resize(R::ROWS * lanes, 0);
        Writer {
            words: &mut self.words[..R::ROWS * lanes],
            liens: &mut self.liens,
            lanes,
            at: 0,
        }
    }

    /// Appends what the handler wrote through each lane's arguments.
    pub(super) fn append_written<A: HandlerArgs>(&mut self, lanes: &[A::Held<'_>]) {
        let mut all = Vec::new();
        lanes.iter().for_each(|held| A::written(held, &mut all));
        for parameter in 0..A::OUTPUTS {
            let each = || all.iter().skip(parameter).step_by(A::OUTPUTS);
            self.words.extend(each().map(|it| it.full_len as u64));
            self.words.extend(each().map(|it| it.bytes.len() as u64));
            for written in each() {
                let (start, len) = (self.words.len(), written.bytes.len());
                self.words.resize(start + len.div_ceil(WORD), 0);
                bytemuck::cast_slice_mut(&mut self.words[start..])[..len]
                    .copy_from_slice(written.bytes);
            }
        }
    }
}

/// The result of a host function. It is implemented only here.
pub trait HandlerResult {
    /// What the handler returns: what the function does, with a [`Loan`] for each `Lent`.
    type Value;

    #[doc(hidden)]
    const ROWS: usize;

    #[doc(hidden)]
    fn encode(value: Self::Value, writer: &mut Writer<'_>);
}

impl<T: NoUninit + CheckedBitPattern> HandlerResult for Value<T> {
    type Value = T;

    const ROWS: usize = size_of::<T>().div_ceil(WORD);

    #[inline]
    fn encode(value: T, writer: &mut Writer<'_>) {
        for bytes in bytemuck::bytes_of(&value).chunks(WORD) {
            let mut word = [0; WORD];
            word[..bytes.len()].copy_from_slice(bytes);
            writer.row(u64::from_le_bytes(word));
        }
    }
}

impl<T: Pod> HandlerResult for Loaned<T> {
    type Value = Loan<T>;

    const ROWS: usize = 3;

    fn encode(loan: Loan<T>, writer: &mut Writer<'_>) {
        writer.row(loan.start.0);
        writer.row(loan.bytes as u64);
        writer.row(loan.lien.id.0);
        writer.liens.push(loan.lien);
    }
}

impl<A: HandlerResult> HandlerResult for Option<A> {
    type Value = Option<A::Value>;

    const ROWS: usize = 1 + A::ROWS;

    #[inline]
    fn encode(value: Self::Value, writer: &mut Writer<'_>) {
        Result::<(), A>::encode(value.map_or(Ok(()), Err), writer);
    }
}

impl<A: HandlerResult, E: HandlerResult> HandlerResult for Result<A, E> {
    type Value = Result<A::Value, E::Value>;

    const ROWS: usize = 1 + A::ROWS + E::ROWS;

    #[inline]
    fn encode(value: Self::Value, writer: &mut Writer<'_>) {
        writer.row(value.is_err().into());
        match value {
            Ok(value) => {
                A::encode(value, writer);
                writer.skip(E::ROWS);
            }
            Err(error) => {
                writer.skip(A::ROWS);
                E::encode(error, writer);
            }
        }
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($part:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($part: HandlerResult),*> HandlerResult for ($($part,)*) {
            type Value = ($($part::Value,)*);

            const ROWS: usize = 0 $(+ $part::ROWS)*;

            #[inline]
            fn encode(($($part,)*): Self::Value, _writer: &mut Writer<'_>) {
                $($part::encode($part, _writer);)*
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);
