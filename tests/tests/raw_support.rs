//! What the raw layer's tests share.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use aqlrt::raw::{
    AgentDispatch, AmdSignal, Dispatch, DispatchBuilder, HardwareQueue, ModuleKernel, Packet,
    PacketId, QueueHandle, RawPacket, Signal, SignalHandle,
};
use aqlrt::{Args, Buffer, Grid, Kernel, Launch, Runtime, Unchecked, WaveSize};
use aqlrt_abi::{AmdQueue, HsaQueue};
use aqlrt_tests::raw::{Call, Parcel, UNSENT, append, on_signal, signal_op};
use bytemuck::{Pod, Zeroable};

pub use crate::llvm_support::{compile, link};
use crate::support::{PATIENCE, processor, wave_sizes};

/// How long a test watches for something that must not happen yet.
pub const GLANCE: Duration = Duration::from_millis(30);
pub const ONE: Grid = Grid::linear(1, 1);

/// Runs `test` on a runtime of each wave size.
pub fn on_both(test: impl Fn(&Runtime, WaveSize)) {
    for size in wave_sizes() {
        eprintln!("at {size:?}");
        test(&Runtime::builder().wave_size(size).build().unwrap(), size);
    }
}

pub fn lanes(size: WaveSize) -> usize {
    if size == WaveSize::Wave64 { 64 } else { 32 }
}

pub fn signal(rt: &Runtime, value: i64) -> Signal {
    Signal::new(rt, value).unwrap()
}

pub fn hardware_queue(rt: &Runtime, gpu: usize) -> HardwareQueue {
    HardwareQueue::new(&rt.gpu(gpu).unwrap(), 64).unwrap()
}

/// `packet`, with `done` as its completion signal.
pub fn completing(packet: impl Packet, done: SignalHandle) -> RawPacket {
    let mut packet = packet.to_raw();
    packet.0[7] = done.0;
    packet
}

pub fn with_barrier_bit(packet: impl Packet) -> RawPacket {
    let mut packet = packet.to_raw();
    packet.0[0] |= u64::from(packet.header().with_barrier(true).bits());
    packet
}

pub fn parcel(queue: QueueHandle, packet: impl Packet) -> Parcel {
    let (packet, id) = (packet.to_raw(), UNSENT);
    Parcel { queue, packet, id }
}

pub fn numbered(number: usize) -> AgentDispatch {
    AgentDispatch::new(number as u16, [number as u64; 4])
}

/// A log, and for each number a dispatch that appends it.
pub struct Log {
    appends: Vec<Dispatch>,
    words: Buffer<u32>,
}

impl Log {
    pub fn new(rt: &Runtime, gpu: usize, numbers: u32) -> Self {
        // With room for a packet that runs twice.
        let words = (rt.shared_buffer(&vec![0; 2 * numbers as usize + 1])).unwrap();
        let kernel = ModuleKernel::of::<append>(&rt.gpu(gpu).unwrap()).unwrap();
        let prepare = |number: u32| kernel.prepare(ONE).arg(number).slice(&words).finish();
        let appends = (0..numbers).map(|it| prepare(it).unwrap()).collect();
        Self { appends, words }
    }

    /// It waits for the packets before it.
    pub fn packet(&self, number: usize) -> RawPacket {
        with_barrier_bit(self.appends[number].packet())
    }

    pub fn read(&self) -> Vec<u32> {
        let words = self.words.read().unwrap();
        words[1..][..words[0] as usize].to_vec()
    }
}

/// A launch with one work-item for each element of a buffer.
pub struct Started<T>(pub Launch, pub Buffer<T>);

impl<T: Pod> Started<T> {
    /// The elements as the kernel left them.
    pub fn finish(self) -> Vec<T> {
        self.0.wait_timeout(PATIENCE).unwrap();
        self.1.read().unwrap()
    }
}

/// Starts `K` on GPU 0, in workgroups of 128.
///
/// # Safety
/// `work` keeps `K`'s contract.
pub unsafe fn start<K, T: Pod>(rt: &Runtime, work: &[T]) -> Started<T>
where
    K: Kernel<Shape = Unchecked<Grid>>,
    for<'a> (&'a mut Buffer<T>,): Args<K::Params>,
{
    let mut buffer = rt.shared_buffer(work).unwrap();
    // SAFETY: the caller's promise.
    let grid = unsafe { Unchecked::new(Grid::linear(work.len(), 128)) };
    let queue = rt.gpu(0).unwrap().queue().unwrap();
    Started(queue.launch::<K>(grid, (&mut buffer,)).unwrap(), buffer)
}

/// Runs one dispatch on `queue`, to its end.
///
/// # Safety
/// The kernel can run with these arguments.
pub unsafe fn dispatch(rt: &Runtime, queue: &HardwareQueue, builder: DispatchBuilder<'_>) {
    let (dispatch, done) = (builder.finish().unwrap(), signal(rt, 1));
    // SAFETY: the caller's promise, and both outlive the wait.
    unsafe { queue.enqueue(&completing(dispatch.packet(), done.handle())) }.unwrap();
    done.wait_for_zero(PATIENCE).unwrap();
}

/// A queue that nobody drains, so that a test can see all that its producers wrote.
pub struct IdleQueue {
    pub queue: Buffer<AmdQueue>,
    pub ring: Buffer<RawPacket>,
    pub doorbell: Buffer<AmdSignal>,
}

impl IdleQueue {
    /// An empty queue with both indices at `index`.
    pub fn new(rt: &Runtime, size: u32, index: u64) -> Self {
        let ring = (rt.shared_buffer(&vec![RawPacket::INVALID; size as usize])).unwrap();
        let doorbell = rt.shared_buffer(&[AmdSignal::new(-1)]).unwrap();
        let mut queue = AmdQueue::zeroed();
        queue.hsa_queue.base_address = ring.address();
        queue.hsa_queue.doorbell_signal = SignalHandle(doorbell.address().0);
        queue.hsa_queue.size = size;
        (queue.read_dispatch_id, queue.write_dispatch_id) = (index, index);
        Self {
            queue: rt.shared_buffer(&[queue]).unwrap(),
            ring,
            doorbell,
        }
    }

    pub fn handle(&self) -> QueueHandle {
        QueueHandle(self.queue.address().0)
    }

    /// The read index and the write index.
    pub fn indices(&self) -> (u64, u64) {
        let queue = self.queue.read().unwrap()[0];
        (queue.read_dispatch_id, queue.write_dispatch_id)
    }
}

/// Another runtime's producer, which takes HSA's steps one at a time.
pub struct ByHand(*mut AmdQueue);

impl ByHand {
    /// # Safety
    /// The queue outlives the result, and has room for each packet, which is sound to run.
    pub unsafe fn new(queue: QueueHandle) -> Self {
        Self(queue.0 as *mut AmdQueue)
    }

    pub fn described(&self) -> HsaQueue {
        // SAFETY: the queue is live, and this part never changes.
        unsafe { (*self.0).hsa_queue }
    }

    pub fn read_index(&self) -> u64 {
        // SAFETY: the queue is live, and this word is an atomic to everyone.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.0).read_dispatch_id) }.load(Acquire)
    }

    pub fn write_index(&self) -> u64 {
        // SAFETY: the queue is live, and this word is an atomic to everyone.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.0).write_dispatch_id) }.load(Acquire)
    }

    pub fn reserve(&self) -> PacketId {
        // SAFETY: the queue is live, and this word is an atomic to everyone.
        let index = unsafe { AtomicU64::from_ptr(&raw mut (*self.0).write_dispatch_id) };
        PacketId(index.fetch_add(1, Relaxed))
    }

    pub fn publish(&self, id: PacketId, packet: &RawPacket) {
        let queue = self.described();
        let words: [u32; 16] = bytemuck::cast(*packet);
        // SAFETY: the slot is reserved and free.
        unsafe {
            let slot = (queue.base_address.0 as *mut u32).add(16 * id.slot(queue.size) as usize);
            slot.add(1).copy_from(words[1..].as_ptr(), 15);
            AtomicU32::from_ptr(slot).store(words[0], Release);
        }
    }

    /// Has a kernel store `id` to the doorbell, of whichever kind it is.
    pub fn ring(&self, rt: &Runtime, id: PacketId) {
        let call = Call {
            handle: self.described().doorbell_signal.0,
            operation: signal_op::STORE,
            operands: [id.0 as i64, 0],
            ..Call::default()
        };
        // SAFETY: the doorbell lives as long as its queue.
        unsafe { start::<on_signal, _>(rt, &[call]) }.finish();
    }
}

pub const C_SOURCE: &str = include_str!("../c/kernels.c");

/// The C kernels, as a code object for the GPU.
pub fn c_kernels(size: WaveSize) -> &'static [u8] {
    static BUILT: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
    let (built, flag) = match size {
        WaveSize::Wave64 => (&BUILT[1], "-mwavefrontsize64"),
        _ => (&BUILT[0], "-mno-wavefrontsize64"),
    };
    let cpu = format!("-mcpu={}", processor());
    built.get_or_init(|| link(&compile(C_SOURCE, &["-xc", &cpu, flag])))
}
