//! Compiled C gives on the emulator what it gives on the CPU.

use crate::rig::Rig;
use crate::tools::{Build, compile_for_host};
use crate::words;

const SOURCE: &str = include_str!("kernels/programs.c");
/// The last workgroup and its last wave are partly filled.
const ITEMS: u32 = 333;

#[test]
fn programs_agree_with_the_cpu() {
    let library = compile_for_host(SOURCE);
    let input = words(1, 1024);
    let objects = Build::ALL.map(|build| (build, build.compile(SOURCE)));
    let rigs = Rig::on_each_host();
    for (rig, (build, object)) in
        (rigs.iter()).flat_map(|rig| objects.iter().map(move |it| (rig, it)))
    {
        let image = rig.load(object);
        assert_eq!(
            image.kernels().count(),
            SOURCE.matches("\nPROGRAM(").count()
        );
        for (name, _) in image.kernels() {
            // SAFETY: `PROGRAM` gives every function this type.
            let function: libloading::Symbol<extern "C" fn(u32, *const u32) -> u64> =
                unsafe { library.get(name.as_bytes()) }.unwrap();
            let expected: Vec<_> = (0..ITEMS).map(|id| function(id, input.as_ptr())).collect();
            let zeros = [0u64; ITEMS as usize];
            for (out, input) in [
                (rig.shared(&zeros), rig.private(&input)),
                (rig.private(&zeros), rig.shared(&input)),
            ] {
                rig.run(
                    &image,
                    name,
                    (ITEMS, 128),
                    &[out.address(), input.address()],
                );
                assert_eq!(out.read(), expected, "{name}, {build:?}");
            }
        }
    }
}
