//! Dependencies, features, and several kernel crates in one program.

use aqlrt::{ErrorKind, Grid};
use aqlrt_tests_neighbour as neighbour;
use aqlrt_tests_params::crates::*;

use crate::support::{assert_fails, run, runtime};

#[test]
fn a_feature_reaches_the_kernel_and_its_dependency() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut ranks) = (gpu.queue().unwrap(), gpu.buffer(&[2, 0, 1]).unwrap());
    run(queue.launch::<convert>(Grid::of(3), (&mut ranks,))).unwrap();
    let expected = match cfg!(feature = "metric") {
        true => [100_001, 2, 101],
        false => [63_360, 1, 12],
    };
    assert_eq!(ranks.read().unwrap(), expected);
}

#[test]
fn namesakes_in_two_crates_run_their_own_code() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[0; 70]).unwrap());
    run(queue.launch::<sign>(Grid::linear(70, 64), (&mut data,))).unwrap();
    run(queue.launch::<neighbour::sign>(Grid::linear(70, 32), (&mut data,))).unwrap();
    assert_eq!(data.read().unwrap(), [12; 70]);
}

#[test]
fn statics_of_one_name_in_two_crates_are_apart() {
    let (queue, mut out) = (runtime().gpu(0).unwrap().queue().unwrap(), [0; 2]);
    queue.write_static(&BASE, &11).unwrap();
    queue.run::<base>((), (&mut out[..1],)).unwrap();
    queue.run::<neighbour::base>((), (&mut out[1..],)).unwrap();
    assert_eq!(out, [11, 20]);
    let foreign = queue.run::<neighbours_base>((), (&mut out,));
    assert_fails(foreign, ErrorKind::Unsupported, &["neighbour::BASE`"]);
}

mod from_kernels {
    use super::*;

    #[test]
    fn a_kernel_launches_those_of_another_crate_on_a_peer() {
        let rt = runtime();
        let (gpu, peer) = (rt.gpu(0).unwrap(), rt.gpu(1).unwrap());
        let mut data = rt.shared_buffer(&[0; 70]).unwrap();
        let (ours, theirs) = (gpu.launcher().unwrap(), peer.launcher().unwrap());
        let args = (ours, theirs, gpu.launcher().unwrap(), &mut data);
        run(gpu.queue().unwrap().launch::<sign_in_turn>((), args)).unwrap();
        assert_eq!(data.read().unwrap(), [212; 70]);
    }
}
