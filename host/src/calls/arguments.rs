//! Taking each lane's arguments out of a wave's stream of words.

use std::mem::MaybeUninit;

use aqlrt_abi::typed::codec::{Borrowed, Changed, Filled, Value};
use bytemuck::{CheckedBitPattern, NoUninit, Pod};

pub(super) const WORD: usize = size_of::<u64>();

/// Why a stream is not what its function takes.
pub struct Malformed(pub(super) &'static str);

const TOO_SHORT: Malformed = Malformed("they are cut short");
const INVALID: Malformed = Malformed("one of them is no value of its type");

/// The most runs of bytes in a call: one for each parameter.
const MAX_RUNS: usize = 24;

/// A way through a stream, lane by lane. It cannot be named outside this crate, which seals the
/// traits that take it.
pub struct Reader<'a> {
    words: &'a [u64],
    lanes: usize,
    lane: usize,
    /// What the current lane has yet to pass.
    rest: &'a [u64],
    /// Each run's words in all, and how many belong to earlier lanes. The first lane fills these in.
    runs: [(usize, usize); MAX_RUNS],
    /// How many runs the current lane has passed.
    run: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn new(words: &'a [u64], lanes: usize) -> Self {
        Self {
            words,
            lanes,
            lane: 0,
            rest: words,
            runs: [(0, 0); MAX_RUNS],
            run: 0,
        }
    }

    /// Decodes the arguments of the next lane, which must be all that the stream holds.
    #[inline]
    pub(super) fn next_lane<A: HandlerArgs>(&mut self) -> Result<A::Held<'a>, Malformed> {
        (self.rest, self.run) = (self.words, 0);
        let args = A::decode(self)?;
        self.lane += 1;
        (self.rest.is_empty().then_some(args)).ok_or(Malformed("there are too many"))
    }

    #[inline]
    fn row(&mut self) -> Result<&'a [u64], Malformed> {
        self.rest.split_off(..self.lanes).ok_or(TOO_SHORT)
    }

    #[inline]
    fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let words_of = |len: u64| len.div_ceil(WORD as u64) as usize;
        let lengths = self.row()?;
        let (total, before) = &mut self.runs[self.run];
        if self.lane == 0 {
            *total = (lengths.iter()).fold(0, |sum, len| words_of(*len).saturating_add(sum));
        }
        let all = self.rest.split_off(..*total).ok_or(TOO_SHORT)?;
        let (len, mine) = (lengths[self.lane], &all[*before..]);
        *before += words_of(len);
        self.run += 1;
        Ok(&bytemuck::cast_slice(mine)[..len as usize])
    }
}

/// What a handler wrote through one parameter, as far as the kernel has room for it.
pub struct Written<'a> {
    pub(super) bytes: &'a [u8],
    /// How many there were in all.
    pub(super) full_len: usize,
}

/// The parameters of a host function. It is implemented only here.
///
/// | The kernel passes | The handler takes |
/// |---|---|
/// | a value, `&[T]`, `&str`, `&mut [T]` | the same |
/// | `&mut Out<[T]>` | an empty `&mut Vec<T>` |
/// | `&mut Out<str>` | an empty `&mut String` |
pub trait HandlerArgs {
    /// What the handler takes: the argument if there is one, and else a tuple of them.
    type Args<'a>;

    /// What the arguments borrow from, for the length of the call.
    #[doc(hidden)]
    type Held<'w>;

    /// How many of the parameters the handler writes.
    #[doc(hidden)]
    const OUTPUTS: usize = 0;

    #[doc(hidden)]
    fn decode<'w>(reader: &mut Reader<'w>) -> Result<Self::Held<'w>, Malformed>;

    #[doc(hidden)]
    fn lend<'a, 'w: 'a>(held: &'a mut Self::Held<'w>) -> Self::Args<'a>;

    #[doc(hidden)]
    fn written<'a, 'w: 'a>(_held: &'a Self::Held<'w>, _all: &mut Vec<Written<'a>>) {}
}

impl<T: NoUninit + CheckedBitPattern> HandlerArgs for Value<T> {
    type Args<'a> = T;
    type Held<'w> = T;

    #[inline]
    fn decode(reader: &mut Reader<'_>) -> Result<T, Malformed> {
        let mut bits = MaybeUninit::<T::Bits>::zeroed();
        for at in (0..size_of::<T>()).step_by(WORD) {
            let word = reader.row()?[reader.lane].to_le_bytes();
            let len = WORD.min(size_of::<T>() - at);
            // SAFETY: `Bits` has the layout of `T`, so `len` bytes are left in both.
            unsafe { (bits.as_mut_ptr().cast::<u8>().add(at)).copy_from(word.as_ptr(), len) };
        }
        // SAFETY: any bytes are `Bits`, and those that pass the test are a `T`.
        unsafe {
            let valid = T::is_valid_bit_pattern(bits.assume_init_ref());
            (valid.then(|| bits.as_ptr().cast::<T>().read())).ok_or(INVALID)
        }
    }

    #[inline]
    fn lend<'a, 'w: 'a>(held: &'a mut T) -> T {
        *held
    }
}

impl<T: NoUninit + CheckedBitPattern> HandlerArgs for Borrowed<[T]> {
    type Args<'a> = &'a [T];
    type Held<'w> = &'w [T];

    fn decode<'w>(reader: &mut Reader<'w>) -> Result<&'w [T], Malformed> {
        const {
            assert!(
                align_of::<T>() <= WORD,
                "a host function's slices cannot be aligned to more than 8 bytes"
            );
        };
        bytemuck::checked::try_cast_slice(reader.bytes()?).map_err(|_| INVALID)
    }

    fn lend<'a, 'w: 'a>(held: &'a mut &'w [T]) -> &'a [T] {
        held
    }
}

impl HandlerArgs for Borrowed<str> {
    type Args<'a> = &'a str;
    type Held<'w> = &'w str;

    fn decode<'w>(reader: &mut Reader<'w>) -> Result<&'w str, Malformed> {
        str::from_utf8(reader.bytes()?).map_err(|_| INVALID)
    }

    fn lend<'a, 'w: 'a>(held: &'a mut &'w str) -> &'a str {
        held
    }
}

impl<T: Pod> HandlerArgs for Changed<[T]> {
    type Args<'a> = &'a mut [T];
    type Held<'w> = Vec<T>;

    const OUTPUTS: usize = 1;

    fn decode(reader: &mut Reader<'_>) -> Result<Vec<T>, Malformed> {
        Borrowed::<[T]>::decode(reader).map(<[T]>::to_vec)
    }

    fn lend<'a, 'w: 'a>(held: &'a mut Vec<T>) -> &'a mut [T] {
        held
    }

    fn written<'a, 'w: 'a>(held: &'a Vec<T>, all: &mut Vec<Written<'a>>) {
        let bytes = bytemuck::cast_slice(held);
        all.push(first(bytes, usize::MAX));
    }
}

/// What a handler fills, and the bytes of it that the kernel has room for.
pub struct Room<C> {
    contents: C,
    capacity: usize,
}

impl<C: Default> Room<C> {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            contents: C::default(),
            capacity: Value::<usize>::decode(reader)?,
        })
    }
}

fn first(bytes: &[u8], len: usize) -> Written<'_> {
    Written {
        bytes: &bytes[..len.min(bytes.len())],
        full_len: bytes.len(),
    }
}

impl<T: Pod> HandlerArgs for Filled<[T]> {
    type Args<'a> = &'a mut Vec<T>;
    type Held<'w> = Room<Vec<T>>;

    const OUTPUTS: usize = 1;

    fn decode(reader: &mut Reader<'_>) -> Result<Room<Vec<T>>, Malformed> {
        Room::decode(reader)
    }

    fn lend<'a, 'w: 'a>(held: &'a mut Room<Vec<T>>) -> &'a mut Vec<T> {
        &mut held.contents
    }

    fn written<'a, 'w: 'a>(held: &'a Room<Vec<T>>, all: &mut Vec<Written<'a>>) {
        all.push(first(bytemuck::cast_slice(&held.contents), held.capacity));
    }
}

impl HandlerArgs for Filled<str> {
    type Args<'a> = &'a mut String;
    type Held<'w> = Room<String>;

    const OUTPUTS: usize = 1;

    fn decode(reader: &mut Reader<'_>) -> Result<Room<String>, Malformed> {
        Room::decode(reader)
    }

    fn lend<'a, 'w: 'a>(held: &'a mut Room<String>) -> &'a mut String {
        &mut held.contents
    }

    fn written<'a, 'w: 'a>(held: &'a Room<String>, all: &mut Vec<Written<'a>>) {
        let text = &held.contents;
        all.push(first(
            text.as_bytes(),
            text.floor_char_boundary(held.capacity),
        ));
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($param:ident)*) => {
        #[allow(non_snake_case, clippy::unused_unit)]
        impl<$($param: HandlerArgs),*> HandlerArgs for ($($param,)*) {
            type Args<'a> = ($($param::Args<'a>,)*);
            type Held<'w> = ($($param::Held<'w>,)*);

            const OUTPUTS: usize = 0 $(+ $param::OUTPUTS)*;

            #[inline]
            fn decode<'w>(_reader: &mut Reader<'w>) -> Result<Self::Held<'w>, Malformed> {
                Ok(($($param::decode(_reader)?,)*))
            }

            #[inline]
            fn lend<'a, 'w: 'a>(($($param,)*): &'a mut Self::Held<'w>) -> Self::Args<'a> {
                ($($param::lend($param),)*)
            }

            fn written<'a, 'w: 'a>(($($param,)*): &'a Self::Held<'w>, _all: &mut Vec<Written<'a>>) {
                $($param::written($param, _all);)*
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);

#[cfg(test)]
mod tests {
    use super::*;

    type Params = (Value<bool>, Borrowed<str>);

    fn decode(words: &[u64], lane: usize) -> Result<(bool, &str), &'static str> {
        let mut reader = Reader::new(words, 2);
        let mut lanes = std::iter::repeat_with(|| reader.next_lane::<Params>());
        lanes.nth(lane).unwrap().map_err(|malformed| malformed.0)
    }

    #[test]
    fn each_lane_gets_its_own_arguments() {
        let words = [1, 0, 2, 1, u64::from_le_bytes(*b"hi......"), b'x'.into()];
        assert_eq!(decode(&words, 0), Ok((true, "hi")));
        assert_eq!(decode(&words, 1), Ok((false, "x")));
    }

    #[test]
    fn a_malformed_stream_is_refused() {
        assert_eq!(decode(&[2, 0, 0, 0], 0), Err(INVALID.0));
        assert_eq!(decode(&[1, 0, 1, 0, 0xff], 0), Err(INVALID.0));
        assert_eq!(decode(&[1, 0, 0, u64::MAX], 0), Err(TOO_SHORT.0));
        assert_eq!(decode(&[1], 0), Err(TOO_SHORT.0));
        assert_eq!(decode(&[1, 0, 0, 0, 0], 0), Err("there are too many"));
    }
}
