//! Bad input fails its launch with a clear error, and the runtime stays usable.

use aqlrt::raw::{Address, AgentDispatch, Packet, RawPacket, SoftQueue};
use aqlrt::{ErrorKind, Grid, Report, Result, Runtime, Unchecked};
use aqlrt_abi::wire::CallOp;
use aqlrt_tests::calls::{chain, echo};
use aqlrt_tests::corruption::{overwrite_index, repeat_call};
use aqlrt_tests::raw::send_and_wait;

use crate::raw_support::{completing, signal};
use crate::support::{assert_fails, run, runtime};

/// The words of a call's packet.
const FUNCTION: usize = 2;
const TREE: usize = 3;
const LENGTH_AND_PORT: usize = 4;

fn header(op: u8, lanes: u8) -> u32 {
    AgentDispatch::new(u16::from_le_bytes([op, lanes]), [0; 4])
        .to_raw()
        .first_word()
}

/// Has a kernel repeat a sound call under `header`, with `bits` of one word inverted.
fn repeat(rt: &Runtime, header: u32, word: usize, bits: u64) -> Result<Report> {
    let mut flips = [0; 8];
    flips[word] = bits;
    let (flips, queue) = (rt.shared_buffer(&[flips])?, rt.gpu(0)?.queue()?);
    // SAFETY: no other kernel is running.
    let single = unsafe { Unchecked::new(()) };
    run(queue.launch::<repeat_call>(single, (header, &flips)))
}

/// Asserts that a call damaged in each of these ways fails for its cause, and that others then work.
fn assert_refused(cases: &[(u32, usize, u64, &str)]) {
    let rt = runtime();
    rt.serve::<echo>(|value| value + 1);
    repeat(&rt, header(CallOp::Call as u8, 1), LENGTH_AND_PORT, 0).unwrap();
    for &(header, word, bits, cause) in cases {
        let outcome = repeat(&rt, header, word, bits);
        assert_fails(outcome, ErrorKind::HostCall, &["repeat_call", cause]);
        let mut values = rt.shared_buffer(&[5; 40]).unwrap();
        let queue = rt.gpu(0).unwrap().queue().unwrap();
        run(queue.launch::<chain>(Grid::linear(40, 64), (2, &mut values))).unwrap();
        assert_eq!(values.read().unwrap(), [7; 40]);
    }
}

#[test]
fn an_unknown_function_code() {
    assert_refused(&[
        (
            header(0x21, 0x43),
            LENGTH_AND_PORT,
            0,
            "function code is 17185",
        ),
        (header(CallOp::Call as u8, 1), FUNCTION, 1, "nobody serves"),
    ]);
}

#[test]
fn an_absurd_length() {
    let call = header(CallOp::Call as u8, 1);
    assert_refused(&[
        (call, LENGTH_AND_PORT, 1 << 63, "2147483649 words"),
        (call, LENGTH_AND_PORT, 1 << 32, "cut short"),
        (call, LENGTH_AND_PORT, 2 << 32, "too many"),
        (
            header(CallOp::Call as u8, 65),
            LENGTH_AND_PORT,
            0,
            "65 lanes",
        ),
        (
            header(CallOp::Results as u8, 1),
            LENGTH_AND_PORT,
            !0 << 32,
            "there are none",
        ),
    ]);
}

#[test]
fn a_corrupt_port_tree_ticket_or_loan() {
    let [call, post, collect, give_back] = [
        CallOp::Call,
        CallOp::Post,
        CallOp::Collect,
        CallOp::GiveBack,
    ]
    .map(|op| header(op as u8, 1));
    assert_refused(&[
        (call, LENGTH_AND_PORT, 1 << 31, "named port 21474"),
        (post, TREE, 1 << 60, "no launch that is in flight"),
        (collect, LENGTH_AND_PORT, 0, "was not started"),
        (give_back, LENGTH_AND_PORT, 0, "was not lent"),
    ]);
}

#[test]
fn a_corrupt_header() {
    assert_refused(&[
        (0, LENGTH_AND_PORT, 0, "header is 0x0"),
        (0x2_1402, LENGTH_AND_PORT, 0, "header is 0x1402"),
        (u32::MAX, LENGTH_AND_PORT, 0, "header is 0xffff"),
    ]);
}

fn returning_to(address: Address) -> RawPacket {
    let mut packet = AgentDispatch::new(0x8000, [0; 4]);
    packet.return_address = address;
    packet.to_raw()
}

/// A queue whose handler returns 7.
fn soft_queue(rt: &Runtime) -> SoftQueue {
    SoftQueue::new(&rt.gpu(0).unwrap(), 4, |call| Ok(call.write_result(&7u64)?)).unwrap()
}

fn send(rt: &Runtime, soft: &SoftQueue, packet: RawPacket) -> Result<Report> {
    let done = signal(rt, 1);
    let packet = rt.shared_buffer(&[completing(packet, done.handle())])?;
    // SAFETY: the queue checks the packet's addresses, and its signal outlives the launch.
    let single = unsafe { Unchecked::new(()) };
    run((rt.gpu(0)?.queue()?).launch::<send_and_wait>(single, (soft, &packet)))
}

fn assert_serves(rt: &Runtime, soft: &SoftQueue) {
    let result = rt.shared_buffer(&[0u64]).unwrap();
    send(rt, soft, returning_to(result.address())).unwrap();
    assert_eq!(result.read().unwrap(), [7]);
}

#[test]
fn a_wild_return_address_or_corrupt_header_on_a_soft_queue() {
    let rt = runtime();
    let soft = soft_queue(&rt);
    for (packet, cause) in [
        (returning_to(Address(0xbad0)), "return address 0xbad0"),
        (RawPacket([0x63, 0, 0, 0, 0, 0, 0, 0]), "header is 0x0063"),
    ] {
        let outcome = send(&rt, &soft, packet);
        assert_fails(outcome, ErrorKind::HostCall, &["send_and_wait", cause]);
        assert_serves(&rt, &soft);
    }
}

#[test]
fn a_corrupt_index_of_a_soft_queue() {
    let rt = runtime();
    let (soft, result) = (soft_queue(&rt), rt.shared_buffer(&[0u64]).unwrap());
    for (is_write, index) in [(1, "write index"), (0, "read index")] {
        for value in [1 << 40, u64::MAX - 99] {
            let (done, queue) = (signal(&rt, 1), rt.gpu(0).unwrap().queue().unwrap());
            let packet = completing(returning_to(result.address()), done.handle());
            let packet = rt.shared_buffer(&[packet]).unwrap();
            // SAFETY: the queue has no other producer, and all of this outlives the launch.
            let single = unsafe { Unchecked::new(()) };
            let launch = queue.launch::<overwrite_index>(single, (&soft, is_write, value, &packet));
            let parts = ["overwrite_index", index, &format!("{value:#x}")];
            assert_fails(run(launch), ErrorKind::HostCall, &parts);
            assert_serves(&rt, &soft);
        }
    }
}
