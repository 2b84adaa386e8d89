//! HIP's kernel language, with ROCm's headers and without.

use std::process::Command;

use aqlrt::Grid;

use crate::support::*;

#[test]
fn the_common_part_needs_nothing_of_rocm() {
    let nothing = Folder::new();
    in_each_setting(|rt, kernels, lanes| {
        let (gpu, lanes) = (rt.gpu(0).unwrap(), lanes as i32);
        let kernels = kernels
            .file(source("block.hip"))
            .rocm_path(nothing.path(""));
        let kernel = load(&gpu, &kernels).kernel("_Z5blockILi6EEvPiS0_").unwrap();
        let mut out = gpu.zeroed::<[i32; 6]>(6 * 128).unwrap();
        let mut totals = gpu.zeroed::<i32>(5).unwrap();
        let block = kernel.prepare(Grid::new([96, 8, 1], [32, 4, 1]).with_lds(16 * 128));
        run(&gpu, block.buffer_mut(&mut out).buffer_mut(&mut totals));
        assert_eq!(totals.read().unwrap(), [768, -1536, 127, 7, 1]);
        for (fields, local) in out.read().unwrap().into_iter().zip((0..128).cycle()) {
            let first = local / lanes * lanes;
            let expected = [
                127 - local + 1000 * (local ^ 64),
                321,
                (first..first + lanes).sum(),
                local ^ (lanes - 1),
                if local % 8 >= 3 { local - 3 } else { local },
                lanes / 4 + 100 * i32::from(first == 0) + 1000 * i32::from(local < 64),
            ];
            assert_eq!(fields, expected, "{local}");
        }
    });
}

/// A GPU drops `global_atomic_add_f32` on fine-grained memory, which the emulator does not show.
#[test]
fn a_float_is_added_in_a_way_that_suits_any_memory() {
    let folder = Folder::new();
    let text = "__global__ void add(float *sum) { atomicAdd(sum, 1); }";
    let kernels = kernels().source("add.hip", text).rocm_path(folder.path(""));
    let code = folder.write("code", kernels.compile().unwrap().bytes());
    let listing = output_of(Command::new(llvm_tool("llvm-objdump")).arg("-d").arg(code));
    let listing = String::from_utf8_lossy(&listing);
    assert!(
        listing.contains("_atomic_cmpswap") && !listing.contains("_atomic_add_f32"),
        "{listing}"
    );
}

#[test]
fn rocms_headers_take_over_once_they_are_there() {
    let rocm = Folder::new();
    let text = "#ifndef THEIRS\n#define THEIRS 0\n#endif\n\
                extern \"C\" __global__ void store(int *out) { *out = THEIRS; }";
    let kernels = kernels().source("store.hip", text).rocm_path(rocm.path(""));
    assert_eq!(stored_by(kernels.compile().unwrap().bytes()), 0);
    rocm.write("include/hip/hip_runtime.h", "#include <hip/detail.h>");
    rocm.write(
        "include/hip/detail.h",
        "#define THEIRS __AMDGCN_WAVEFRONT_SIZE",
    );
    rocm.write(
        "share/hip/version",
        "HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=3\nHIP_VERSION_PATCH=0\n",
    );
    assert_eq!(stored_by(kernels.compile().unwrap().bytes()), 32);
    assert!(kernels.compile().unwrap().is_cached());
}

#[test]
fn what_only_rocms_headers_have_is_explained() {
    let nothing = Folder::new();
    let kernels = kernels().source("k.hip", "#include <hip/hip_fp16.h>");
    assert_fails(
        kernels.rocm_path(nothing.path("")),
        &["hip_fp16.h", "ROCM_PATH"],
    );
}
