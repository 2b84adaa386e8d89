//! Each fault names its kernel and its cause.

use std::sync::LazyLock;

use aqlrt_abi::{Address, AgentDispatch, BarrierAnd, BarrierOr, Header, KernelDispatch};
use aqlrt_abi::{KernelObject, Packet, RawPacket, SignalHandle};
use aqlrt_emu::{Attributes, Cause, Config, Fault, GpuSet, Image};

use crate::rig::{GPU, PEER, Rig, wait_until};
use crate::tools::Build;
use crate::words;

static SOURCE: &str = include_str!("kernels/faults.c");
static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| Build::WAVE32.compile(SOURCE));

#[track_caller]
fn assert_says(fault: &Fault, parts: &[&str]) {
    let message = fault.to_string();
    for part in parts {
        assert!(message.contains(part), "no `{part}` in: {message}");
    }
}

struct Case(Rig, Image);

impl Case {
    fn new() -> Self {
        Self::with(Config::default())
    }

    fn with(config: Config) -> Self {
        let rig = Rig::with(config);
        let image = rig.load(&OBJECT);
        Self(rig, image)
    }

    #[track_caller]
    fn passes(&self, name: &str, items: u32, arguments: &[u64]) {
        self.0.run(&self.1, name, (items, 128), arguments);
    }

    #[track_caller]
    fn fails(&self, name: &str, items: u32, arguments: &[u64], parts: &[&str]) {
        let launch = self.0.launch(&self.1, name, (items, 128), arguments);
        let fault = self.0.try_run(&launch).unwrap_err();
        assert_says(&fault, &[&format!("kernel `{name}` on GPU 0")]);
        assert_says(&fault, parts);
        assert_eq!(fault.completion_signal, launch.done.address());
        assert_eq!(launch.done.value(), 1);
    }
}

#[test]
fn one_byte_too_far_is_out_of_bounds() {
    let mut case = Case::new();
    for (build, place) in [
        (Build::WAVE32, "wave 1, lane 31"),
        (Build::WAVE64, "wave 0, lane 63"),
    ] {
        case.1 = case.0.load(&build.compile(SOURCE));
        let short = case.0.private(&[0u8; 4 * 192 - 1]);
        case.passes("store_each", 191, &[short.address()]);
        let nearest = "offset 764 from the allocation `private` of 767 bytes";
        let parts = [
            "out-of-bounds store of 4 bytes",
            nearest,
            "workgroup [1, 0, 0]",
            place,
        ];
        case.fails("store_each", 192, &[short.address()], &parts);
    }
}

#[test]
fn stray_pointers_are_out_of_bounds() {
    let case = Case::new();
    let to = case.0.private(&[0u32; 32]);
    let load = |from, parts| case.fails("load_each", 32, &[to.address(), from], parts);
    load(
        to.address() - 4,
        &["4 bytes before the allocation", "(`global_load_b32 v"],
    );
    load(0, &["out-of-bounds load of 4 bytes at 0x0"]);
    load(u64::MAX - 63, &["out-of-bounds load"]);
    // The middle of a large block is not reused for the launch's own small ones.
    let freed = case.0.private(&[0u8; 1 << 20]).address() + (1 << 19);
    load(freed, &["the freed allocation `private`"]);
    case.fails("call", 1, &[0x1000], &["out-of-bounds instruction fetch"]);
}

#[test]
fn a_null_pointer_from_a_hidden_argument_names_its_service() {
    let mut case = Case::new();
    let services = [
        (9, "`hidden_printf_buffer`, which is 0"),
        (10, "`hidden_hostcall_buffer`, which is 0"),
        (11, "`hidden_multigrid_sync_arg`, which is 0"),
        (12, "`hidden_heap_v1`, which is 0"),
        (13, "`hidden_default_queue`, which is 0"),
        (14, "`hidden_completion_action`, which is 0"),
        (25, "`hidden_queue_ptr`, which is 0"),
    ];
    for build in Build::ALL {
        case.1 = case.0.load(&build.compile(SOURCE));
        let blamed = |arguments: &[u64]| {
            let launch = case.0.launch(&case.1, "use_service", (64, 64), arguments);
            case.0.try_run(&launch).unwrap_err().missing_services.len()
        };
        for (word, part) in services {
            case.fails("use_service", 64, &[0, word], &["at 0x18", part]);
            assert_eq!(blamed(&[0, word]), 1);
        }
        // The kernel's own null pointer, a hidden 0 that is no service, and a service that is given.
        assert_eq!(blamed(&[0, u64::MAX]), 0);
        assert_eq!(blamed(&[0, 5]), 0);
        assert_eq!(blamed(&[&[0, 10][..], &[8; 11]].concat()), 0);
    }
}

#[test]
fn a_scalar_load_may_overhang_but_not_start_outside() {
    let case = Case::new();
    let (to, from) = (case.0.private(&[0u32]), case.0.private(&[1u8, 2, 3, 4, 5]));
    case.passes("load_widened", 1, &[to.address(), from.address() + 4]);
    assert_eq!(to.read(), [5]);
    let load = |at, parts| {
        case.fails(
            "load_uniform",
            1,
            &[to.address(), from.address() + at],
            parts,
        )
    };
    load(8, &["out-of-bounds load", "s_load_b32"]);
    load(1, &["misaligned load"]);
}

#[test]
fn a_peers_memory_is_closed_until_it_is_opened() {
    let case = Case::new();
    let theirs = case.0.buffer(&[9u32], Attributes::private(PEER, "theirs"));
    case.fails(
        "store_each",
        1,
        &[theirs.address()],
        &["not open to this GPU", "`theirs`"],
    );
    theirs.memory.set_access(GpuSet::only(PEER).with(GPU));
    case.passes("store_each", 1, &[theirs.address()]);
    assert_eq!(theirs.read(), [0]);
}

#[test]
fn links_carry_only_some_atomics() {
    let case = Case::new();
    let (host, own) = (case.0.shared(&[0u64; 2]), case.0.private(&[0u64; 2]));
    case.passes("add", 1, &[host.address()]);
    case.passes("or", 1, &[own.address()]);
    case.fails(
        "or",
        1,
        &[host.address()],
        &["only add, swap and compare-and-swap"],
    );
    case.fails(
        "add",
        1,
        &[own.address() + 4],
        &["misaligned atomic of 8 bytes"],
    );
    assert_eq!(case.0.machine.counters().total.system_atomics, 1);

    let case = Case::with(Config {
        without_host_atomics: GpuSet::only(GPU),
        ..Config::default()
    });
    let host = case.0.shared(&[0u64]);
    case.fails("add", 1, &[host.address()], &["no atomics to host memory"]);
}

#[test]
fn lds_and_scratch_have_exact_bounds() {
    let case = Case::new();
    case.passes("store_lds", 40, &[]);
    case.fails(
        "store_lds",
        41,
        &[],
        &["out-of-bounds LDS store", "has 160 bytes", "lane 8"],
    );
    let to = case.0.private(&[0u32]);
    case.passes("recurse", 1, &[to.address(), 100]);
    assert_eq!(to.read(), [5050]);
    case.fails(
        "recurse",
        1,
        &[to.address(), 1000],
        &["stack overflow: store", "`--stack`"],
    );
    case.fails("scratch_atomic", 1, &[], &["drops 64-bit atomics"]);
}

#[test]
fn a_bad_instruction_faults_only_when_it_is_reached() {
    let case = Case::new();
    for (name, cause) in [
        ("trap", "the kernel trapped (s_trap 2)"),
        ("unknown", "unknown instruction 0xffffffff"),
        ("image", "cannot run image_load"),
    ] {
        case.passes(name, 1, &[0]);
        case.fails(name, 1, &[1], &[cause]);
    }
}

#[test]
fn registers_past_the_descriptors_count_are_refused() {
    let case = Case::new();
    let entry = case.1.symbol("trap").unwrap().address - case.1.range().start;
    const MOVE_TO_V200: u32 = 0x7e00_0280 | 200 << 17;
    // SAFETY: the entry is an aligned word of the image, and no kernel is running.
    unsafe {
        case.1
            .memory()
            .as_ptr()
            .add(entry as usize)
            .cast()
            .write(MOVE_TO_V200)
    };
    case.fails("trap", 1, &[0], &["v200 is used", "v_mov_b32"]);
}

fn fault_of(rig: &Rig, packet: impl Packet) -> Fault {
    let ring = rig.ring(GPU, 4);
    ring.submit(packet);
    wait_until(|| ring.fault().is_some());
    assert_eq!(ring.read_index(), 0);
    ring.fault().unwrap().clone()
}

#[test]
fn malformed_dispatches_are_explained() {
    let Case(rig, image) = &Case::new();
    let to = rig.private(&[0u32]);
    let launch = rig.launch(image, "store_each", (1, 1), &[to.address()]);
    type Damage = fn(&mut KernelDispatch);
    let cases: [(Damage, &str); 11] = [
        (|it| it.setup = 0, "0 dimensions"),
        (|it| it.grid_size[1] = 2, "unused axes must be 1"),
        (|it| it.workgroup_size[0] = 0, "a workgroup of [0, 1, 1]"),
        (
            |it| it.workgroup_size[0] = 1025,
            "a workgroup of [1025, 1, 1]",
        ),
        (|it| it.group_segment_size = 65537, "65537 bytes of LDS"),
        (|it| it.private_segment_size = u32::MAX, "bytes of scratch"),
        (
            |it| it.kernarg_address = Address(0),
            "argument segment at 0x0",
        ),
        (
            |it| it.kernel_object = KernelObject(0),
            "kernel object at 0x0",
        ),
        (
            |it| it.kernel_object.0 = it.completion_signal.0,
            "is not a kernel descriptor",
        ),
        (
            |it| it.completion_signal = SignalHandle(64),
            "the signal at 0x40",
        ),
        (|it| it.header = Header::from_bits(0x0602), "fence scope"),
    ];
    for (damage, cause) in cases {
        let mut packet = launch.packet;
        damage(&mut packet);
        assert_says(&fault_of(rig, packet), &["malformed", cause]);
    }
    let theirs = rig.machine.load(PEER, &OBJECT).unwrap();
    let launch = rig.launch(&theirs, "trap", (1, 1), &[0]);
    assert_says(
        &fault_of(rig, launch.packet),
        &["`trap`", "not open to this GPU"],
    );
}

#[test]
fn other_malformed_packets_are_explained() {
    let rig = Rig::new();
    let not_a_signal = rig.shared(&[0u64; 8]);
    for (packet, cause) in [
        (RawPacket([0; 8]), "zeroed memory is not a packet"),
        (RawPacket([9, 0, 0, 0, 0, 0, 0, 0]), "its type is unknown"),
        (RawPacket([1 << 16, 0, 0, 0, 0, 0, 0, 0]), "INDIRECT_BUFFER"),
        (AgentDispatch::new(1, [0; 4]).to_raw(), "use a soft queue"),
        (BarrierOr::new([]).to_raw(), "never met"),
        (
            BarrierAnd::new([SignalHandle(not_a_signal.address())]).to_raw(),
            "not of the user kind",
        ),
    ] {
        assert_says(&fault_of(&rig, packet), &[cause]);
    }
}

#[test]
fn damaged_dispatches_never_upset_the_emulator() {
    let Case(rig, image) = &Case::new();
    let to = rig.private(&[0u32; 64]);
    let mut faults = 0;
    for choices in words(6, 2 * 300).chunks(2) {
        let launch = rig.launch(image, "store_each", (64, 64), &[to.address()]);
        let mut packet: [u8; 64] = bytemuck::cast(launch.packet);
        // With its type or its signal changed, a packet might rightly never be heard of again.
        packet[1 + choices[0] as usize % 47] = choices[1] as u8;
        let ring = rig.ring(GPU, 4);
        ring.submit(bytemuck::cast::<_, RawPacket>(packet));
        if let Err(fault) = ring.wait(&launch.done) {
            assert!(!matches!(fault.cause, Cause::Internal(_)), "{fault}");
            faults += 1;
        }
    }
    assert!((100..300).contains(&faults), "{faults} faults");
}

#[test]
fn a_fault_stops_its_own_queue_and_no_other() {
    let Case(rig, image) = &Case::new();
    let (stopped, other) = (rig.ring(GPU, 4), rig.ring(GPU, 4));
    let [bad, behind, beside] =
        [1, 0, 0].map(|really| rig.launch(image, "trap", (1, 1), &[really]));
    stopped.submit(bad.packet);
    stopped.wait(&bad.done).unwrap_err();
    stopped.submit(behind.packet);
    other.submit(beside.packet);
    other.wait(&beside.done).unwrap();
    rig.settle();
    assert_eq!(behind.done.value(), 1);
}
