//! Each member of a family is a kernel of its own.

use aqlrt::{Grid, Kernel};
use aqlrt_tests_params::families::*;

use crate::support::{run, runtime};

#[test]
fn members_have_their_own_types_and_workgroups() {
    let gpu = runtime().gpu(0).unwrap();
    let queue = gpu.queue().unwrap();
    macro_rules! check {
        ($($kernel:ty, $terms:expr, $x:expr => $expected:expr;)*) => {$(
            let mut data = gpu.buffer(&[$x]).unwrap();
            run(queue.launch::<$kernel>(Grid::of(1), ($terms, &mut data))).unwrap();
            assert_eq!(data.read().unwrap(), [$expected]);
        )*};
    }
    check! {
        polynomial<f32, 1>, [0.5], 9.0 => 32.5;
        polynomial<f32, 4>, [1.0, 0.0, 0.0, 1.0], 0.5 => 129.125;
        polynomial<f64, 4>, [0.0, 0.0, 1.0, 0.0], 1e-9 => 128.0 + 1e-9;
        polynomial<u8, 4>, [1, 0, 1, 1], 2 => 139;
    }
}

#[test]
fn constants_of_any_kind_tell_members_apart() {
    let gpu = runtime().gpu(0).unwrap();
    let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[100]).unwrap());
    run(queue.launch::<step<-1, false>>((), (&mut data,))).unwrap();
    run(queue.launch::<step<5, true>>((), (&mut data,))).unwrap();
    assert_eq!(data.read().unwrap(), [109]);
    assert_eq!(step::<-1, false>::NAME, "step_minus_1_false");
    assert_eq!(polynomial::<f64, 4>::NAME, "polynomial_f64_4");
}

#[test]
fn a_macro_can_define_families() {
    let gpu = runtime().gpu(0).unwrap();
    let queue = gpu.queue().unwrap();
    let (mut small, mut wide) = (gpu.buffer(&[0]).unwrap(), gpu.buffer(&[0]).unwrap());
    run(queue.launch::<difference<i8>>((), (3, 5, &mut small))).unwrap();
    run(queue.launch::<product<u128>>((), (3 << 70, 5, &mut wide))).unwrap();
    assert_eq!(small.read().unwrap(), [-2]);
    assert_eq!(wide.read().unwrap(), [15 << 70]);
}

mod from_kernels {
    use super::*;

    #[test]
    fn a_member_launches_itself() {
        let gpu = runtime().gpu(0).unwrap();
        let (queue, mut data) = (gpu.queue().unwrap(), gpu.buffer(&[0; 4]).unwrap());
        let args = (gpu.launcher().unwrap(), 3, &mut data);
        run(queue.launch::<fill_by_halves<u16>>((), args)).unwrap();
        assert_eq!(data.read().unwrap(), [3, 6, 6, 12]);
    }
}
