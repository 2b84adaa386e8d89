//! A memory fault ends the process's use of its GPUs, and never the process.

use aqlrt::raw::{Address, HardwareQueue, Signal};
use aqlrt::{ErrorKind, Grid, Runtime, Unchecked};
use aqlrt_tests::basic::{add, never_ends};
use aqlrt_tests::faults::store_at;

use crate::isolation::alone;
use crate::support::{PATIENCE, assert_fails, run, runtime, slots_are_prompt};

/// With a current driver, ROCr 6.3 never finishes destroying the queue that had the fault.
#[test]
fn after_a_memory_fault_all_that_would_wait_for_a_gpu_fails() {
    outlive_a_memory_fault("");
}

#[test]
fn a_memory_fault_is_the_same_with_an_old_driver() {
    outlive_a_memory_fault("old-driver");
}

fn outlive_a_memory_fault(topology: &str) {
    let stderr = alone(&[("AQLRT_EMU_TOPOLOGY", topology)], || {
        let (rt, other) = (runtime(), runtime());
        let (gpu, bystander) = (rt.gpu(0).unwrap(), other.gpu(1).unwrap());
        let mut flag = bystander.buffer(&[0u32]).unwrap();
        let endless = bystander
            .queue()
            .unwrap()
            .launch::<never_ends>((), (&mut flag,));
        let (mut on_gpu, on_host) = (
            gpu.buffer(&[1u32]).unwrap(),
            gpu.shared_buffer(&[2u32]).unwrap(),
        );
        let queue = gpu.queue().unwrap();

        let never = Signal::new(&other, 1).unwrap();

        // The kernel is known only by the packet at the head of its queue.
        let culprit = if slots_are_prompt() {
            "`store_at`"
        } else {
            "GPU 0"
        };
        // SAFETY: it is not, but nothing is mapped there.
        let faulty = queue.launch::<store_at>(unsafe { Unchecked::new(()) }, (Address(0x1000),));
        assert_fails(
            run(faulty),
            ErrorKind::Fault,
            &["GPU 0", culprit, "memory fault", "0x1000"],
        );
        assert_fails(
            run(endless),
            ErrorKind::Fault,
            &["`never_ends` was stopped"],
        );

        assert_fails(never.wait_for_zero(PATIENCE), ErrorKind::Fault, &[culprit]);

        let parts = ["start it again", culprit];
        let later = queue.launch::<add>(Grid::linear(1, 1), (1, &mut on_gpu));
        assert_fails(run(later), ErrorKind::Fault, &parts);
        assert_fails(on_gpu.read(), ErrorKind::Fault, &parts);
        assert_fails(HardwareQueue::new(&gpu, 64), ErrorKind::Fault, &parts);
        assert_fails(Runtime::new(), ErrorKind::Fault, &parts);
        assert_eq!(on_host.read().unwrap(), [2]);
    });
    assert!(
        stderr.is_none_or(|report| report.contains("out-of-bounds store of 4 bytes at 0x1000"))
    );
}
