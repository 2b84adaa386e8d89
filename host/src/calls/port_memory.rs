//! Reading and writing the memory of a port, which the GPU shares.

use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use aqlrt_abi::wire::{MAX_LANES, PORT_WORDS, Port, Reply};

use super::lookahead::prefetch;
use super::ports::Exchange;
use crate::backend::Platform;

/// How much of a port is worth fetching ahead; the processor follows a longer read by itself.
const PREFETCH_WORDS: usize = 128;

/// One port. Only whoever owes its wave a reply reads or writes its words.
#[derive(Clone, Copy)]
pub(super) struct PortMemory<'a> {
    port: *mut Port,
    platform: &'a dyn Platform,
}

impl<'a> PortMemory<'a> {
    /// # Safety
    /// `port` is live for `'a`.
    #[inline]
    pub(super) unsafe fn new(port: *mut Port, platform: &'a dyn Platform) -> Self {
        Self { port, platform }
    }

    #[inline]
    fn words(self) -> *mut u64 {
        self.port.wrapping_byte_add(offset_of!(Port, words)).cast()
    }

    #[inline]
    fn reply_word(self) -> &'a AtomicU64 {
        // SAFETY: the port is live, and both sides treat this word as an atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.port).reply) }
    }

    /// Starts to fetch the reply and the first `words`.
    #[inline]
    pub(super) fn prefetch(self, words: usize) {
        prefetch(
            self.words().cast(),
            words.min(PREFETCH_WORDS) * size_of::<u64>(),
        );
        prefetch(self.reply_word().as_ptr().cast(), 1);
    }

    /// Appends the port's first `count` words, at most all of them, to `stream`.
    #[inline]
    pub(super) fn read(self, count: usize, stream: &mut Vec<u64>) {
        // SAFETY: the port is live, and has that many.
        unsafe { append(self.words(), count.min(PORT_WORDS), stream) };
    }

    /// Ends `exchange` well, with as many of `words` as fit.
    #[inline]
    pub(super) fn answer(self, exchange: Exchange, words: &[u64]) {
        let words = &words[..words.len().min(PORT_WORDS)];
        let (watched, rest) = words.split_at(words.len().min(MAX_LANES as usize));
        // SAFETY: the words are the host's until it replies; lanes only load the first row, atomically.
        unsafe {
            store_whole_words(self.words(), watched);
            if !rest.is_empty() {
                (self.words().add(watched.len()))
                    .copy_from_nonoverlapping(rest.as_ptr(), rest.len());
            }
        }
        self.reply(Reply::done(exchange.id));
    }

    /// Replies to a part, unless the port has been closed.
    pub(super) fn acknowledge(self, part: Exchange) {
        let reply = |old| (old != Reply::CLOSED.0).then_some(Reply::done(part.id).0);
        // Release, system scope: our reads of the port come before the wave's next writes.
        let _ = self.reply_word().fetch_update(Release, Relaxed, reply);
        self.platform.nudge();
    }

    #[inline]
    pub(super) fn reply(self, reply: Reply) {
        // Release, system scope: the wave that acquires this sees the results.
        self.reply_word().store(reply.0, Release);
        self.platform.nudge();
    }
}

/// Copies words that a packet has handed to the host.
///
/// # Safety
/// There are `count` at `from`.
#[inline]
pub(super) unsafe fn append(from: *const u64, count: usize, stream: &mut Vec<u64>) {
    stream.reserve(count);
    // SAFETY: the caller's promise, and there is room for them.
    unsafe {
        let end = stream.as_mut_ptr().add(stream.len());
        end.copy_from_nonoverlapping(from, count);
        stream.set_len(stream.len() + count);
    }
}

/// Stores `words` so that a lane sees each one whole or not at all. They are relaxed, at system
/// scope: a lane uses one only after it has acquired the reply.
///
/// # Safety
/// `to` is aligned to 16, and has room for them.
#[inline]
unsafe fn store_whole_words(mut to: *mut u64, mut words: &[u64]) {
    // Processors with AVX store 16 aligned bytes atomically.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        let lines;
        (lines, words) = words.as_chunks::<8>();
        for line in lines {
            for pair in bytemuck::cast::<_, [std::arch::x86_64::__m128i; 4]>(*line) {
                // SAFETY: the caller's promise. Volatile keeps it one instruction.
                unsafe { to.cast::<std::arch::x86_64::__m128i>().write_volatile(pair) };
                to = to.wrapping_add(2);
            }
        }
    }
    for (index, word) in words.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { AtomicU64::from_ptr(to.add(index)) }.store(*word, Relaxed);
    }
}
