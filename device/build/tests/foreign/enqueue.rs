//! Kernels enqueue packets with aqlrt.h.

use std::process::Command;

use aqlrt::raw::{HardwareQueue, Module, Signal, SoftQueue};
use aqlrt::{Buffer, Gpu, Grid, Runtime};
use aqlrt_abi::*;
use aqlrt_build::ForeignKernels;
use bytemuck::Zeroable;

use crate::support::*;

const INCLUDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include");
const ONE: Grid = Grid::linear(1, 1);
const FULL: u64 = u64::MAX;

fn in_language(kernels: ForeignKernels, extension: &str) -> ForeignKernels {
    let name = format!("enqueue.{extension}");
    kernels.source(name, include_str!("sources/enqueue.h"))
}

/// The kernels of enqueue.h, on GPU 0.
struct Rig<'a> {
    rt: &'a Runtime,
    gpu: Gpu,
    module: Module,
}

impl<'a> Rig<'a> {
    fn new(rt: &'a Runtime, kernels: ForeignKernels, extension: &str) -> Self {
        let gpu = rt.gpu(0).unwrap();
        let module = load(&gpu, &in_language(kernels, extension));
        Self { rt, gpu, module }
    }

    fn run(&self, name: &str, grid: Grid, arguments: &[u64]) {
        let start = self.module.kernel(name).unwrap().prepare(grid);
        run(
            &self.gpu,
            arguments.iter().fold(start, |all, it| all.arg(*it)),
        );
    }

    fn signals(&self, count: usize, value: i64) -> (Vec<Signal>, Buffer<SignalHandle>) {
        let signals = Vec::from_iter((0..count).map(|_| Signal::new(self.rt, value).unwrap()));
        let handles = Vec::from_iter(signals.iter().map(Signal::handle));
        (signals, self.rt.shared_buffer(&handles).unwrap())
    }

    /// Several waves, whose lanes outnumber the slots of two soft queues.
    fn call_host(&self) {
        const LANES: usize = 100;
        let queues = [2, 8].map(|size| {
            let queue = SoftQueue::new(&self.gpu, size, |call| {
                let packet = call.packet();
                assert_eq!((packet.function, packet.args[3]), (0x8123, 7));
                Ok(call.write_result(&(1000 * packet.args[0] + call.id().0))?)
            });
            queue.unwrap()
        });
        let (_signals, done) = self.signals(LANES, 1);
        let answers = self.rt.shared_buffer(&[[0u64; 2]; LANES]).unwrap();
        let [even, odd] = queues.each_ref().map(|it| it.handle().0);
        let arguments = [even, odd, done.address().0, answers.address().0];
        self.run("call_host", Grid::linear(LANES, 64), &arguments);
        queues.iter().for_each(|queue| queue.check().unwrap());
        for (lane, [answer, with_id]) in (0..).zip(answers.read().unwrap()) {
            assert_eq!(answer / 1000, if lane % 5 == 0 { 0 } else { lane });
            assert_eq!(with_id, answer + answer % 1000);
        }
    }

    /// More dispatches than a peer's hardware queue holds, and one of each refusal.
    fn launch(&self, kernels: ForeignKernels) {
        let peer = self.rt.gpu(1).unwrap();
        let kernels = kernels.define("CHILD", 1).device_libraries(true);
        let child = load(&peer, &in_language(kernels, "cl"))
            .kernel("child")
            .unwrap();
        let described = self.rt.shared_buffer(&[child.describe().unwrap()]).unwrap();
        // Work-items, workgroup, LDS and the misalignment of the arguments.
        let refused = [
            ([0, 8, 0, 0], DispatchError::EmptyGrid),
            ([8, 0, 0, 0], DispatchError::Workgroup),
            ([9, 8, 0, 0], DispatchError::Workgroup),
            ([512, 512, 0, 0], DispatchError::Workgroup),
            ([8, 8, 65536, 0], DispatchError::TooMuchLds),
            ([8, 8, 0, 64], DispatchError::Misaligned),
        ];
        let mut grids = Vec::from_iter((0..70).map(|it| [8 * (1 + it % 3), 4 << (it % 2), it, 0]));
        let sum = |(seed, &[items, group, ..]): (u64, &[u64; 4])| {
            (items * (seed + 1000 * (items / group) + 100_000 * group)) as u32
        };
        let mut expected = Vec::from_iter((0..).zip(&grids).map(sum));
        grids.extend(refused.map(|(grid, _)| grid));
        expected.extend(refused.map(|(_, error)| error as u32 + 1));

        let cells = self
            .rt
            .shared_buffer(&vec![!0u8; 512 * grids.len()])
            .unwrap();
        let outs = self.rt.shared_buffer(&vec![0u32; grids.len()]).unwrap();
        let (grids, done) = (self.rt.shared_buffer(&grids).unwrap(), self.signals(1, 0).0);
        let queue = HardwareQueue::new(&peer, 64).unwrap();
        let arguments = [
            queue.handle().0,
            described.address().0,
            grids.address().0,
            cells.address().0,
            done[0].handle().0,
            outs.address().0,
        ];
        self.run("launch", Grid::linear(grids.len(), 64), &arguments);
        done[0].wait_for_zero(PATIENCE).unwrap();
        assert_eq!(outs.read().unwrap(), expected);
    }

    /// Runs `work` with a queue that nobody drains. Returns its ring, write index and doorbell.
    fn on_idle_queue(&self, size: u32, work: impl Fn(u64)) -> (Vec<RawPacket>, u64, i64) {
        let ring = self
            .rt
            .shared_buffer(&vec![RawPacket::INVALID; size as usize])
            .unwrap();
        let doorbell = Signal::new(self.rt, -1).unwrap();
        let mut queue = AmdQueue::zeroed();
        queue.hsa_queue.base_address = ring.address();
        (queue.hsa_queue.doorbell_signal, queue.hsa_queue.size) = (doorbell.handle(), size);
        let queue = self.rt.shared_buffer(&[queue]).unwrap();
        work(queue.address().0);
        let written = queue.read().unwrap()[0].write_dispatch_id;
        (ring.read().unwrap(), written, doorbell.load())
    }

    fn barriers(&self) {
        let [first, second, done] = [64, 128, 192].map(SignalHandle);
        let send = |queue| self.run("barriers", ONE, &[queue, first.0, second.0, done.0]);
        let null = SignalHandle::NULL;
        let mut all = BarrierAnd::new([null, first, null, second]);
        all.header = (all.header.with_barrier(true))
            .with_acquire(FenceScope::Agent)
            .with_release(FenceScope::None);
        let mut packets = vec![
            BarrierOr::new([first, null, null, null, second]).to_raw(),
            all.to_raw(),
            BarrierValue::new(first, Condition::Less, -4).to_raw(),
        ];
        packets.iter_mut().for_each(|packet| packet.0[7] = done.0);
        packets.push(RawPacket::INVALID);
        assert_eq!(self.on_idle_queue(4, send), (packets, 3, 2));
    }

    /// The first ringful of lanes fits, and the rest claim nothing.
    fn try_all(&self) {
        let ids = self.rt.shared_buffer(&[0u64; 7]).unwrap();
        let send = |queue| self.run("try_all", Grid::linear(7, 7), &[queue, ids.address().0]);
        let packets = Vec::from_iter((0..4).map(|lane| AgentDispatch::new(lane, [0; 4]).to_raw()));
        assert_eq!(self.on_idle_queue(4, send), (packets, 4, 3));
        assert_eq!(ids.read().unwrap(), [0, 1, 2, 3, FULL, FULL, FULL]);
    }

    fn count_down(&self) {
        let (signals, handles) = self.signals(3, 10);
        let olds = self.rt.shared_buffer(&[[0u64; 6]; 3]).unwrap();
        let arguments = [handles.address().0, olds.address().0];
        self.run("count_down", Grid::linear(3, 3), &arguments);
        assert_eq!(olds.read().unwrap(), [[10, 9, 7, 7, 5, 5]; 3]);
        assert!(signals.iter().all(|signal| signal.load() == 0));
    }
}

fn check_language(extension: &str) {
    in_each_setting(|rt, kernels, _| {
        // These grids have partial workgroups.
        let uniform = match extension {
            "cl" => "-cl-std=CL2.0",
            _ => "-fno-offload-uniform-block",
        };
        let rig = Rig::new(rt, kernels.clone().flag(uniform), extension);
        rig.call_host();
        rig.launch(kernels);
        rig.barriers();
        rig.try_all();
        rig.count_down();
    });
}

#[test]
fn from_c() {
    check_language("c");
}

#[test]
fn from_opencl() {
    check_language("cl");
}

#[test]
fn from_hip() {
    check_language("hip");
}

#[test]
fn its_interrupt_wakes_a_sleeping_soft_queue() {
    let rt = Runtime::new().unwrap();
    let rig = Rig::new(&rt, kernels(), "c");
    let queue = SoftQueue::new(&rig.gpu, 2, |_| Ok(())).unwrap();
    let agents = rt.info().unwrap().agents;
    let hz = agents.into_iter().find_map(|it| it.gpu).unwrap().counter_hz;
    // Left to the thread's own look every half second, these calls would outlast the deadline.
    let done = Signal::new(&rt, 400).unwrap();
    rig.run(
        "wake_host",
        ONE,
        &[queue.handle().0, done.handle().0, hz / 500],
    );
    assert_eq!(done.load(), 0);
}

/// The header as another build system has it, where its warnings are not hidden as a system header's.
#[test]
fn it_compiles_without_warnings_and_its_atomics_reach_the_system() {
    let plain = "--target=amdgcn-amd-amdhsa -nostdlibinc";
    for language in [
        format!("{plain} -xc -std=c11 -mcpu=gfx1030"),
        format!("{plain} -xc -std=c23 -mcpu=gfx90a"),
        format!("{plain} -xcl -cl-std=CL1.2 -mcpu=gfx942"),
        format!("{plain} -xcl -cl-std=CL2.0 -mcpu=gfx1201"),
        "-xhip -nogpuinc --offload-device-only --offload-arch=gfx1100".to_owned(),
    ] {
        let mut clang = Command::new(llvm_tool("clang"));
        clang.args(language.split(' ')).args(["-I", INCLUDE]);
        clang.args("-nogpulib -Wall -Wextra -Wshadow -Werror -O1 -S -emit-llvm -o-".split(' '));
        let ir = String::from_utf8(output_of(clang.arg(source("enqueue.h")))).unwrap();
        let scopes = ir
            .split("syncscope(\"")
            .skip(1)
            .map(|it| it.split('"').next().unwrap());
        let narrow = Vec::from_iter(scopes.filter(|it| !["wavefront", "one-as"].contains(it)));
        assert!(
            ir.contains("store atomic i32") && narrow.is_empty(),
            "{language}: {narrow:?}"
        );
        let payload = if language.contains("gfx1030") {
            0x7f_ffff
        } else {
            0xff_ffff
        };
        assert!(ir.contains(&format!(", {payload}\n")), "{language}");
    }
}

#[test]
fn it_builds_for_each_generation() {
    let kernels = kernels().targets(["gfx90a", "gfx942", "gfx1030", "gfx1201"]);
    assert_eq!(in_language(kernels, "c").compile().unwrap().warnings(), "");
}

#[test]
fn its_layouts_and_constants_are_amds() {
    let mut clang = Command::new(llvm_tool("clang"));
    clang
        .args(["-fsyntax-only", "-I", INCLUDE, "-I"])
        .arg(rocm().join("include"));
    output_of(clang.arg(source("against_hsa.c")));
}
