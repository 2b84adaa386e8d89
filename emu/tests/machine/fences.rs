//! The memory model: each missing fence shows, and the same code passes with the fence.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Acquire;

use aqlrt_abi::{AmdSignal, BarrierAnd, FenceScope, Header};
use aqlrt_emu::{Attributes, Cause, Checks, Config, Fault, GpuId, GpuSet, Image, Missing};

use crate::rig::{Buffer, GPU, Launch, PEER, Rig, Ring, wait_until};
use crate::tools::Build;

const SEEDS: Range<u64> = 0..24;
const ITEMS: u16 = 32;
const SOURCE: &str = include_str!("kernels/fences.c");

static WAVE32: LazyLock<Vec<u8>> =
    LazyLock::new(|| Build::WAVE32.compile_with(SOURCE, &["-gline-tables-only"]));
static WAVE64: LazyLock<Vec<u8>> = LazyLock::new(|| Build::WAVE64.compile(SOURCE));

/// As in the kernels.
#[derive(Clone, Copy)]
enum Fence {
    None,
    Workgroup,
    System,
    OnlyGl1,
    ScalarToo,
}

#[derive(Clone, Copy)]
enum How {
    Plain,
    Atomic,
    Added,
    Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Right,
    OldValues,
    Reported(Missing),
}

impl Outcome {
    fn of(result: Result<Vec<u32>, Box<Fault>>) -> Self {
        match result.map_err(|fault| (fault.cause.clone(), fault)) {
            Ok(values) if values.iter().all(|&it| it == 7) => Self::Right,
            Ok(values) if values.iter().all(|&it| it == 7 || it == 0) => Self::OldValues,
            Ok(values) => panic!("values that nobody stored: {values:?}"),
            Err((Cause::MissingFence(race), _)) => Self::Reported(race.missing),
            Err((_, fault)) => panic!("{fault}"),
        }
    }
}

fn checked(seed: u64) -> Rig {
    Rig::with(Config {
        seed,
        checks: Checks::Full,
        ..Config::default()
    })
}

#[track_caller]
fn always(expected: Outcome, run: impl Fn(&Rig) -> Result<Vec<u32>, Box<Fault>>) {
    for seed in SEEDS {
        assert_eq!(Outcome::of(run(&checked(seed))), expected, "seed {seed}");
    }
}

/// A store may also land early, so some seeds miss the bug, or lay it to the reader.
#[track_caller]
fn mostly(expected: Outcome, run: impl Fn(&Rig) -> Result<Vec<u32>, Box<Fault>>) {
    let outcomes = Vec::from_iter(SEEDS.map(|seed| Outcome::of(run(&checked(seed)))));
    let count = |outcome| outcomes.iter().filter(|&&it| it == outcome).count();
    assert!(4 * count(Outcome::Right) <= outcomes.len(), "{outcomes:?}");
    assert!(2 * count(expected) >= outcomes.len(), "{outcomes:?}");
}

fn coarse() -> Attributes {
    Attributes {
        access: GpuSet::ALL,
        ..Attributes::private(GPU, "data")
    }
}

fn fine() -> Attributes {
    Attributes::shared("data")
}

fn zeros(rig: &Rig, count: u16, attributes: Attributes) -> Buffer<u32> {
    rig.buffer(&vec![0; count.into()], attributes)
}

/// One workgroup on a queue of its own.
struct Started<'r> {
    ring: Ring<'r>,
    launch: Launch,
    _image: Image,
}

impl<'r> Started<'r> {
    fn new(rig: &'r Rig, gpu: GpuId, name: &str, arguments: &[u64]) -> Self {
        Self::with(rig, gpu, name, arguments, |header| header)
    }

    fn with(
        rig: &'r Rig,
        gpu: GpuId,
        name: &str,
        arguments: &[u64],
        fences: impl Fn(Header) -> Header,
    ) -> Self {
        let image = rig.machine.load(gpu, &WAVE32).unwrap();
        let mut launch = rig.launch(&image, name, (ITEMS.into(), ITEMS), arguments);
        launch.packet.header = fences(launch.packet.header);
        let ring = rig.ring(gpu, 4);
        ring.submit(launch.packet);
        Self {
            ring,
            launch,
            _image: image,
        }
    }

    fn wait(&self) -> Result<(), Box<Fault>> {
        self.ring.wait(&self.launch.done)
    }
}

/// One kernel writes data and sets a flag, and another waits for the flag and reads the data.
#[derive(Clone)]
struct Message {
    memory: Attributes,
    sender: (&'static str, u64, How),
    receiver: (GpuId, Fence, How),
}

impl Message {
    fn new(release: Fence, acquire: Fence) -> Self {
        Self {
            memory: coarse(),
            sender: ("send", release as u64, How::Plain),
            receiver: (GPU, acquire, How::Plain),
        }
    }

    fn pass(&self, rig: &Rig) -> Result<Vec<u32>, Box<Fault>> {
        let data = zeros(rig, ITEMS, self.memory.clone());
        let (flags, out) = (rig.shared(&[0u64; 3]), zeros(rig, ITEMS, fine()));
        let [from, via, to] = [data.address(), flags.address(), out.address()];
        let ((name, release, store), (gpu, acquire, load)) = (self.sender, self.receiver);
        let sender = Started::new(rig, GPU, name, &[from, via, release, store as u64]);
        let arguments = [from, via, to, acquire as u64, load as u64];
        Started::new(rig, gpu, "receive", &arguments).wait()?;
        sender.wait()?;
        Ok(out.read())
    }
}

#[test]
fn a_message_needs_a_release() {
    for (memory, gpu) in [(coarse(), GPU), (fine(), PEER)] {
        for store in [How::Plain, How::Added] {
            let message = |release: Fence, load| Message {
                memory: memory.clone(),
                sender: ("send", release as u64, store),
                receiver: (gpu, Fence::System, load),
            };
            let reported = Outcome::Reported(Missing::Wait);
            mostly(reported, |rig| message(Fence::None, How::Plain).pass(rig));
            mostly(Outcome::OldValues, |rig| {
                message(Fence::None, How::Atomic).pass(rig)
            });
            for load in [How::Plain, How::Atomic] {
                always(Outcome::Right, |rig| message(Fence::System, load).pass(rig));
            }
        }
    }
}

#[test]
fn a_wait_leaves_as_many_stores_as_it_says() {
    let leaving = |count| Message {
        sender: ("send_counted", count, How::Plain),
        ..Message::new(Fence::None, Fence::System)
    };
    mostly(Outcome::Reported(Missing::Wait), |rig| leaving(2).pass(rig));
    always(Outcome::Right, |rig| leaving(1).pass(rig));
}

#[test]
fn a_message_needs_both_invalidations_or_a_load_past_the_caches() {
    for (acquire, missing) in [
        (Fence::None, Missing::Gl1Invalidation),
        (Fence::Workgroup, Missing::Gl1Invalidation),
        (Fence::OnlyGl1, Missing::Gl0Invalidation),
    ] {
        let mut message = Message::new(Fence::System, acquire);
        always(Outcome::Reported(missing), |rig| message.pass(rig));
        message.receiver.2 = How::Atomic;
        always(Outcome::Right, |rig| message.pass(rig));
    }
}

#[test]
fn an_acquire_does_not_reach_the_scalar_cache() {
    let message = |acquire| Message {
        receiver: (GPU, acquire, How::Scalar),
        ..Message::new(Fence::System, acquire)
    };
    let reported = Outcome::Reported(Missing::ScalarInvalidation);
    always(reported, |rig| message(Fence::System).pass(rig));
    always(Outcome::Right, |rig| message(Fence::ScalarToo).pass(rig));
}

#[test]
fn a_kernel_cannot_release_coarse_memory_to_a_peer() {
    for load in [How::Plain, How::Atomic] {
        let message = Message {
            receiver: (PEER, Fence::System, load),
            ..Message::new(Fence::System, Fence::System)
        };
        always(Outcome::Reported(Missing::SystemRelease), |rig| {
            message.pass(rig)
        });
    }
}

#[test]
fn a_report_names_both_sides() {
    let message = Message::new(Fence::System, Fence::None);
    let fault = message.pass(&checked(5)).unwrap_err();
    let line = |text| SOURCE.lines().position(|it| it.contains(text)).unwrap() + 1;
    let report = fault.to_string();
    for part in [
        "kernel `receive` on GPU 0 failed: a fence is missing: the load of 4 bytes at 0x",
        "GPU 0, workgroup [0, 0, 0], wave 0): the reader's L1 cache",
        &format!(":{}:", line("else data[ID] = 7")),
        &format!(":{}:", line("else value = data[ID]")),
        "offset 0 from the allocation `data`",
        "`global_load_b32 ",
        "lane 0, packet 0, seed 5",
    ] {
        assert!(report.contains(part), "no `{part}` in: {report}");
    }
}

#[test]
fn a_barrier_needs_its_fences_unless_the_waves_share_a_compute_unit() {
    let exchange = |code: &[u8], before: Fence, after: Fence, rig: &Rig| {
        let [data, out] = [(); 2].map(|()| zeros(rig, 128, coarse()));
        let arguments = [data.address(), out.address(), before as u64, after as u64];
        let image = rig.load(code);
        rig.try_run(&rig.launch(&image, "across_waves", (128, 128), &arguments))?;
        Ok(out.read())
    };
    for code in [&WAVE32, &WAVE64] {
        always(Outcome::Right, |rig| {
            exchange(code, Fence::Workgroup, Fence::Workgroup, rig)
        });
        mostly(Outcome::Reported(Missing::Wait), |rig| {
            exchange(code, Fence::None, Fence::Workgroup, rig)
        });
        always(Outcome::Reported(Missing::Gl0Invalidation), |rig| {
            exchange(code, Fence::Workgroup, Fence::None, rig)
        });
    }
    let in_cu_mode = Build::WAVE32.compile_with(SOURCE, &["-mcumode"]);
    always(Outcome::Right, |rig| {
        exchange(&in_cu_mode, Fence::None, Fence::None, rig)
    });
}

#[test]
fn what_the_host_writes_needs_an_acquire_and_fine_grain() {
    let from_host = |memory: Attributes, acquire: Fence, rig: &Rig| {
        let (data, out) = (zeros(rig, ITEMS, memory), zeros(rig, ITEMS, fine()));
        let flags = rig.shared(&[0u64; 3]);
        let [from, via, to] = [data.address(), flags.address(), out.address()];
        let receiver = Started::new(rig, GPU, "receive", &[from, via, to, acquire as u64, 0]);
        wait_until(|| flags.word(0).load(Acquire) == 1);
        // Coarse-grained memory is not prefetched, so another kernel brings it in.
        let others = |header: Header| header.with_acquire(FenceScope::None);
        let early = Started::with(rig, GPU, "copy", &[from, to], others);
        early.wait()?;
        (0..ITEMS / 2).for_each(|pair| rig.store(data.word(8 * usize::from(pair)), 7 << 32 | 7));
        rig.store(flags.word(8), 1);
        receiver.wait()?;
        Ok(out.read())
    };
    always(Outcome::Right, |rig| from_host(fine(), Fence::System, rig));
    always(Outcome::Reported(Missing::Gl1Invalidation), |rig| {
        from_host(fine(), Fence::None, rig)
    });
    always(Outcome::Reported(Missing::SystemAcquire), |rig| {
        from_host(coarse(), Fence::System, rig)
    });
}

#[test]
fn a_kernel_that_waits_for_the_host_has_prefetched_its_buffers() {
    always(Outcome::Reported(Missing::Gl1Invalidation), |rig| {
        let [data, out] = [(); 2].map(|()| zeros(rig, ITEMS, fine()));
        let flags = rig.shared(&[0u64; 3]);
        let arguments = [data.address(), flags.address(), out.address(), 0, 0];
        let receiver = Started::new(rig, GPU, "receive", &arguments);
        wait_until(|| rig.machine.counters().sleeps > 0);
        rig.store(data.word(0), 7);
        rig.store(flags.word(8), 1);
        receiver.wait().map(|()| out.read())
    });
}

#[test]
fn an_answer_in_the_place_of_its_question_needs_an_acquire() {
    // Past what is prefetched.
    const OFFSET: usize = 1024;
    let ask = |acquire: Fence, rig: &Rig| {
        let (data, flags) = (zeros(rig, 2048, fine()), rig.shared(&[0u64; 2]));
        let arguments = [
            data.address(),
            flags.address(),
            OFFSET as u64,
            acquire as u64,
        ];
        let asker = Started::new(rig, GPU, "ask", &arguments);
        wait_until(|| flags.word(0).load(Acquire) == 1);
        rig.store(data.word(4 * OFFSET), 7);
        rig.store(flags.word(8), 1);
        asker.wait().map(|()| vec![data.read()[0]])
    };
    always(Outcome::Right, |rig| ask(Fence::System, rig));
    always(Outcome::Reported(Missing::Gl1Invalidation), |rig| {
        ask(Fence::None, rig)
    });
}

#[test]
fn the_host_can_see_a_flag_before_its_data() {
    let to_host = |release: Fence, rig: &Rig| {
        let (data, flags) = (zeros(rig, ITEMS, fine()), rig.shared(&[0u64; 3]));
        let arguments = [data.address(), flags.address(), release as u64, 0];
        let sender = Started::new(rig, GPU, "send", &arguments);
        rig.store(flags.word(0), 1);
        wait_until(|| flags.word(8).load(Acquire) == 1);
        let seen = data.word(0).load(Acquire) as u32;
        rig.store(flags.word(16), 1);
        sender.wait().map(|()| vec![seen])
    };
    always(Outcome::Right, |rig| to_host(Fence::System, rig));
    // It takes a thread that runs during the machine's pause, which a loaded host does not promise.
    let mut seeds = 0..;
    wait_until(|| {
        let rig = checked(seeds.next().unwrap());
        Outcome::of(to_host(Fence::None, &rig)) == Outcome::OldValues
    });
}

/// One packet's kernel writes, and the next one's reads.
fn hand_over(
    memory: Attributes,
    release: FenceScope,
    acquire: FenceScope,
    rig: &Rig,
) -> Result<Vec<u32>, Box<Fault>> {
    let (data, out) = (zeros(rig, ITEMS, memory), zeros(rig, ITEMS, fine()));
    let (image, ring) = (rig.load(&WAVE32), rig.ring(GPU, 4));
    let shape = (ITEMS.into(), ITEMS);
    let mut fill = rig.launch(&image, "fill", shape, &[data.address()]);
    let mut copy = rig.launch(&image, "copy", shape, &[data.address(), out.address()]);
    fill.packet.header = fill.packet.header.with_release(release);
    copy.packet.header = copy.packet.header.with_barrier(true).with_acquire(acquire);
    // The second is there as soon as the first has ended.
    let ids = [ring.reserve(), ring.reserve()];
    ring.publish(ids[0], fill.packet);
    ring.publish(ids[1], copy.packet);
    ring.ring(ids[1]);
    ring.wait(&copy.done)?;
    Ok(out.read())
}

#[test]
fn packets_on_one_gpu_need_both_fences_at_agent_scope() {
    use FenceScope::{Agent, None};
    always(Outcome::Right, |rig| hand_over(coarse(), Agent, Agent, rig));
    always(Outcome::Reported(Missing::PacketRelease), |rig| {
        hand_over(coarse(), None, Agent, rig)
    });
    for memory in [coarse(), fine()] {
        always(Outcome::Reported(Missing::PacketAcquire), |rig| {
            hand_over(memory.clone(), Agent, None, rig)
        });
    }
}

#[test]
fn packets_on_two_gpus_need_both_fences_at_system_scope() {
    use FenceScope::{Agent, System};
    let across = |release, acquire, has_read, rig: &Rig| {
        let (data, out) = (zeros(rig, ITEMS, coarse()), zeros(rig, ITEMS, fine()));
        let arguments = [data.address(), out.address()];
        if has_read {
            Started::new(rig, PEER, "copy", &arguments).wait()?;
        }
        let fill = Started::with(rig, GPU, "fill", &arguments, |it| it.with_release(release));
        fill.wait()?;
        Started::with(rig, PEER, "copy", &arguments, |it| it.with_acquire(acquire)).wait()?;
        Ok(out.read())
    };
    always(Outcome::Right, |rig| across(System, System, true, rig));
    // HIP relies on this.
    always(Outcome::Right, |rig| across(System, Agent, false, rig));
    always(Outcome::Reported(Missing::SystemRelease), |rig| {
        across(Agent, System, false, rig)
    });
    always(Outcome::Reported(Missing::SystemAcquire), |rig| {
        across(System, Agent, true, rig)
    });
}

#[test]
fn the_host_sees_coarse_memory_after_any_system_release() {
    always(Outcome::Right, |rig| {
        let data = zeros(rig, ITEMS, coarse());
        let fences = |it: Header| it.with_release(FenceScope::Agent);
        let fill = Started::with(rig, GPU, "fill", &[data.address()], fences);
        fill.wait()?;
        assert_eq!(data.read(), [0; ITEMS as usize]);
        let (mut barrier, done) = (BarrierAnd::new([]), rig.signal(1));
        barrier.completion_signal = done.handle();
        fill.ring.submit(barrier);
        fill.ring.wait(&done).map(|()| data.read())
    });
}

#[test]
fn a_queue_that_goes_leaves_nothing_to_land_later() {
    always(Outcome::Right, |rig| {
        let data = zeros(rig, ITEMS, coarse());
        let fences = |it: Header| it.with_release(FenceScope::None);
        Started::with(rig, GPU, "fill", &[data.address()], fences).wait()?;
        Ok(data.read())
    });
}

#[test]
fn a_packet_needs_a_release_before_its_header() {
    let enqueue = |release: Fence, rig: &Rig| {
        let (mut packet, done) = (BarrierAnd::new([]), rig.signal(1));
        packet.completion_signal = done.handle();
        let (from, ring) = (rig.shared(&[packet]), rig.ring(PEER, 4));
        ring.ring(ring.reserve());
        let value = done.address() + offset_of!(AmdSignal, value) as u64;
        let arguments = [ring.slots.address(), from.address(), value, release as u64];
        let (image, own) = (rig.load(&WAVE32), rig.ring(GPU, 4));
        let launch = rig.launch(&image, "publish", (16, 16), &arguments);
        own.submit(launch.packet);
        ring.wait(&done).map(|()| vec![7])
    };
    always(Outcome::Right, |rig| enqueue(Fence::System, rig));
    mostly(Outcome::Reported(Missing::Wait), |rig| {
        enqueue(Fence::None, rig)
    });
}

#[test]
fn contention_raises_no_alarm() {
    const GRID: u32 = 1024;
    always(Outcome::Right, |rig| {
        let words = rig.shared(&[0u32; 4]);
        let bytes = rig.buffer(&[4u8; 2 * GRID as usize], coarse());
        let started = [(GPU, &WAVE32), (PEER, &WAVE64)].map(|(gpu, code)| {
            let image = rig.machine.load(gpu, code).unwrap();
            let arguments = [words.address(), bytes.address(), gpu.0.into(), 2];
            let launch = rig.launch(&image, "contend", (GRID, 128), &arguments);
            (rig.ring(gpu, 4), launch, image)
        });
        (started.iter()).for_each(|(ring, launch, _)| ring.submit(launch.packet));
        (started.iter()).try_for_each(|(ring, launch, _)| ring.wait(&launch.done))?;
        assert_eq!(words.read(), [0, (2 * GRID).wrapping_neg(), 0, GRID / 64]);
        Ok(bytes.read().into_iter().map(u32::from).collect())
    });
}

#[test]
fn an_atomic_on_a_byte_does_not_race_with_the_rest_of_its_word() {
    always(Outcome::Right, |rig| {
        let (bytes, image) = (rig.private(&[4u8; 64]), rig.load(&WAVE32));
        rig.try_run(&rig.launch(&image, "share_words", (1024, ITEMS), &[bytes.address()]))?;
        Ok(bytes.read().into_iter().map(u32::from).collect())
    });
}

#[test]
fn a_wave_sees_its_own_stores() {
    for memory in [coarse(), fine()] {
        let rig = checked(0);
        let (bytes, out) = (
            rig.buffer(&[0u8; 704], memory.clone()),
            rig.shared(&[0; 64]),
        );
        let counts = zeros(&rig, 64, memory);
        let arguments = [bytes.address(), counts.address(), out.address()];
        rig.run(&rig.load(&WAVE64), "own_order", (64, 64), &arguments);
        assert_eq!(out.read(), [0x1111_1111_1122_1111u64 + 7 + 9; 64]);
        assert_eq!(counts.read(), [1; 64]);
        let each = [0x11, 0x11, 0x22, 0x11, 0x11, 0x11, 0x11, 0x11, 0, 0, 0];
        assert_eq!(bytes.read(), each.repeat(64));
    }
}

#[test]
fn what_does_not_fit_in_the_model_reaches_memory_early() {
    const WORDS: usize = 2 << 20;
    let rig = checked(0);
    let (data, image) = (rig.private(&vec![0u32; WORDS]), rig.load(&WAVE32));
    let mut fill = rig.launch(&image, "fill", (WORDS as u32, 256), &[data.address()]);
    fill.packet.header = fill.packet.header.with_release(FenceScope::Agent);
    let ring = rig.ring(GPU, 4);
    ring.submit(fill.packet);
    ring.wait(&fill.done).unwrap();
    let held = data.read().iter().filter(|&&it| it != 7).count();
    assert!((WORDS / 4..=WORDS / 2).contains(&held), "{held} words");
    drop(ring);
    assert!(data.read().iter().all(|&it| it == 7));
}
