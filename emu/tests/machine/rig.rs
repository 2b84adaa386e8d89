//! The least host that can drive a machine.

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use aqlrt_abi::{Address, AmdQueue, AmdSignal, KernelDescriptor, KernelDispatch, KernelObject};
use aqlrt_abi::{BarrierAnd, KernelProperties, Packet, RawPacket, SignalHandle};
use aqlrt_emu::{
    Allocation, Attributes, Checks, Config, Fault, GpuId, Image, Machine, Queue, QueueLayout,
};
use bytemuck::{Pod, Zeroable};

pub const GPU: GpuId = GpuId(0);
pub const PEER: GpuId = GpuId(1);
const DEADLINE: Duration = Duration::from_secs(60);
const STACK_BYTES: u32 = 16 << 10;

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "the wait ran past its deadline");
        std::thread::sleep(Duration::from_micros(50));
    }
}

pub struct Buffer<T> {
    pub memory: Allocation,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// The contents, which no GPU may be writing.
    pub fn read(&self) -> Vec<T> {
        let length = self.memory.size() / size_of::<T>();
        // SAFETY: the allocation holds that many initialised elements.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast().as_ptr(), length) }.to_vec()
    }

    /// The 64-bit word at a byte offset.
    pub fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset + 8 <= self.memory.size() && offset.is_multiple_of(8));
        // SAFETY: the word is aligned, and lies inside the allocation.
        unsafe { self.memory.as_ptr().add(offset).cast().as_ref() }
    }
}

pub type Signal = Buffer<AmdSignal>;

impl Signal {
    pub fn handle(&self) -> SignalHandle {
        SignalHandle(self.address())
    }

    pub fn value(&self) -> i64 {
        self.word(offset_of!(AmdSignal, value)).load(Acquire) as i64
    }
}

/// A dispatch packet, with the arguments and the signal that it names.
pub struct Launch {
    pub packet: KernelDispatch,
    pub done: Signal,
    _arguments: Buffer<u64>,
}

pub struct Rig {
    pub machine: Machine,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Config::default())
    }

    /// One that uses the host's vector instructions, and one that does without.
    pub fn on_each_host() -> [Self; 2] {
        [false, true].map(|portable| {
            Self::with(Config {
                portable,
                ..Config::default()
            })
        })
    }

    /// `AQLRT_EMU_CHECK=1` turns the costly checks on for every test.
    pub fn with(mut config: Config) -> Self {
        if Checks::from_environment().unwrap().are_costly() {
            config.checks = config.checks.max(Checks::Full);
        }
        Self {
            machine: Machine::new(config).unwrap(),
        }
    }

    pub fn buffer<T: Pod>(&self, contents: &[T], attributes: Attributes) -> Buffer<T> {
        let memory = self
            .machine
            .allocate(size_of_val(contents), 64, attributes)
            .unwrap();
        let start = memory.as_ptr().cast::<T>().as_ptr();
        // SAFETY: the allocation is fresh, and as long as the contents.
        unsafe { start.copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        Buffer {
            memory,
            element: PhantomData,
        }
    }

    pub fn shared<T: Pod>(&self, contents: &[T]) -> Buffer<T> {
        self.buffer(contents, Attributes::shared("shared"))
    }

    pub fn private<T: Pod>(&self, contents: &[T]) -> Buffer<T> {
        self.buffer(contents, Attributes::private(GPU, "private"))
    }

    pub fn signal(&self, value: i64) -> Signal {
        self.shared(&[AmdSignal::new(value)])
    }

    /// Stores to a word that a GPU watches.
    pub fn store(&self, word: &AtomicU64, value: u64) {
        word.store(value, Release);
        self.machine.wake();
    }

    pub fn load(&self, code_object: &[u8]) -> Image {
        self.machine.load(GPU, code_object).unwrap()
    }

    /// A one-dimensional launch. Implicit arguments are zero.
    pub fn launch(
        &self,
        image: &Image,
        name: &str,
        shape: (u32, u16),
        arguments: &[u64],
    ) -> Launch {
        let kernel = image
            .kernel(name)
            .unwrap_or_else(|| panic!("no kernel `{name}`"));
        let descriptor: KernelDescriptor =
            bytemuck::pod_read_unaligned(&image.host_copy(kernel).unwrap()[..64]);
        let mut arguments = arguments.to_vec();
        arguments.resize(
            arguments
                .len()
                .max(descriptor.kernarg_size.div_ceil(8) as usize),
            0,
        );
        let (arguments, done) = (self.shared(&arguments), self.signal(1));
        let properties = descriptor.kernel_code_properties;
        let stack =
            STACK_BYTES * u32::from(properties.contains(KernelProperties::USES_DYNAMIC_STACK));
        let mut packet =
            KernelDispatch::new(KernelObject(kernel), [shape.0, 1, 1], [shape.1, 1, 1]);
        packet.private_segment_size = descriptor.private_segment_fixed_size + stack;
        packet.group_segment_size = descriptor.group_segment_fixed_size;
        packet.kernarg_address = Address(arguments.address());
        packet.completion_signal = done.handle();
        Launch {
            packet,
            done,
            _arguments: arguments,
        }
    }

    /// Runs a launch on a queue of its own.
    pub fn try_run(&self, launch: &Launch) -> Result<(), Box<Fault>> {
        let ring = self.ring(GPU, 4);
        ring.submit(launch.packet);
        ring.wait(&launch.done)
    }

    #[track_caller]
    pub fn run(&self, image: &Image, name: &str, shape: (u32, u16), arguments: &[u64]) {
        if let Err(fault) = self.try_run(&self.launch(image, name, shape, arguments)) {
            panic!("{fault}");
        }
    }

    /// Returns once the machine has had many rounds in which to do what it should not.
    pub fn settle(&self) {
        let ring = self.ring(GPU, 1);
        for _ in 0..32 {
            let mut packet = BarrierAnd::new([]);
            let done = self.signal(1);
            packet.completion_signal = done.handle();
            ring.submit(packet);
            ring.wait(&done).unwrap();
        }
    }

    pub fn ring(&self, gpu: GpuId, packets: u32) -> Ring<'_> {
        self.ring_with(gpu, packets, AmdQueue::zeroed())
    }

    pub fn ring_with(&self, gpu: GpuId, packets: u32, descriptor: AmdQueue) -> Ring<'_> {
        let descriptor = self.shared(&[descriptor]);
        let slots = self.shared(&vec![RawPacket::INVALID; packets as usize]);
        let doorbell = self.shared(&[0]);
        let layout = QueueLayout {
            gpu,
            descriptor: descriptor.address(),
            ring: slots.address(),
            packets,
            doorbell: NonNull::from(doorbell.word(0)),
        };
        let fault = Arc::new(OnceLock::new());
        let report = Arc::clone(&fault);
        // SAFETY: `Ring` drops the queue before the doorbell.
        let queue = unsafe {
            self.machine
                .create_queue(layout, move |it| report.set(it).unwrap())
        };
        Ring {
            queue: queue.unwrap(),
            rig: self,
            descriptor,
            slots,
            doorbell,
            packets: packets.into(),
            fault,
        }
    }
}

pub struct Ring<'r> {
    pub queue: Queue,
    rig: &'r Rig,
    pub descriptor: Buffer<AmdQueue>,
    pub slots: Buffer<RawPacket>,
    pub doorbell: Buffer<u64>,
    packets: u64,
    fault: Arc<OnceLock<Fault>>,
}

impl Ring<'_> {
    pub fn read_index(&self) -> u64 {
        (self.descriptor.word(offset_of!(AmdQueue, read_dispatch_id))).load(Acquire)
    }

    /// Takes an id, and waits until its slot is free.
    pub fn reserve(&self) -> u64 {
        let write_index = self
            .descriptor
            .word(offset_of!(AmdQueue, write_dispatch_id));
        let id = write_index.fetch_add(1, AcqRel);
        wait_until(|| id.wrapping_sub(self.read_index()) < self.packets);
        id
    }

    /// The 32-bit words of a slot.
    pub fn slot(&self, id: u64) -> &[AtomicU32; 16] {
        let offset = 64 * (id % self.packets) as usize;
        // SAFETY: the slot is aligned, and lies inside the allocation.
        unsafe { self.slots.memory.as_ptr().add(offset).cast().as_ref() }
    }

    /// Writes the header last.
    pub fn publish(&self, id: u64, packet: impl Packet) {
        let words: [u32; 16] = bytemuck::cast(packet);
        for (place, word) in self.slot(id).iter().zip(words).rev() {
            place.store(word, Release);
        }
    }

    pub fn ring(&self, id: u64) {
        self.rig.store(self.doorbell.word(0), id);
    }

    pub fn submit(&self, packet: impl Packet) {
        let id = self.reserve();
        self.publish(id, packet);
        self.ring(id);
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.get()
    }

    /// Waits until `signal` is 0 or the queue faults.
    #[track_caller]
    pub fn wait(&self, signal: &Signal) -> Result<(), Box<Fault>> {
        wait_until(|| signal.value() == 0 || self.fault().is_some());
        self.fault()
            .map_or(Ok(()), |fault| Err(Box::new(fault.clone())))
    }
}
