//! The manual's C, OpenCL C and HIP, which clang compiles.

use aqlrt::code::File;
use aqlrt_build::ForeignKernels;

use crate::pages::{self, Block};

/// The sources in a block, with a name for each: all of it, or the files that its commands write.
fn sources(block: &Block) -> Vec<(&str, &str)> {
    let whole = |name| vec![(name, block.text.as_str())];
    let written = block.text.split("cat > ").skip(1).filter_map(|rest| {
        let (name, rest) = rest.split_once(" <<'END'\n")?;
        let is_kernel = [".c", ".cl", ".hip"].iter().any(|it| name.ends_with(it));
        is_kernel.then_some((name, rest.split_once("\nEND\n")?.0))
    });
    match block.language.as_str() {
        "c" => whole("block.c"),
        "cl" | "opencl" => whole("block.cl"),
        "cpp" | "c++" | "hip" => whole("block.hip"),
        _ => written.collect(),
    }
}

#[test]
fn each_source_compiles_to_a_kernel_without_a_warning() {
    let mut count = 0;
    for page in pages::all() {
        for block in &page.blocks {
            let place = format!("{}:{}", page.path.display(), block.line);
            for (name, text) in sources(block) {
                let kernels = ForeignKernels::new().source(name, text).flag("-Wall");
                let compiled = kernels.device_libraries(name.ends_with(".cl")).compile();
                let compiled = compiled.unwrap_or_else(|cause| panic!("{place}: {cause}"));
                assert_eq!(compiled.warnings(), "", "{place}");
                let file = File::parse(compiled.bytes()).unwrap();
                let has_kernel = file.objects().any(|it| !it.kernels().unwrap().is_empty());
                assert!(has_kernel, "{place} holds no kernel");
                count += 1;
            }
        }
    }
    assert!(count >= 4, "only {count} sources were found");
}
