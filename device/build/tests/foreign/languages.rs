//! Each language is compiled in each setting, and run.

use std::fs;
use std::process::Command;

use aqlrt::raw::Module;
use aqlrt::{Gpu, Grid, Runtime, WaveSize};
use aqlrt_build::{CodeObjectVersion, ForeignKernels};

use crate::bundle::{Bundle, GFX1100};
use crate::support::*;

const ITEMS: usize = 128;

/// Runs the kernel `work`, which every language has, and checks all that it writes.
pub fn check_work(gpu: &Gpu, module: &Module, lanes: usize, maths: bool) {
    // From 3e5 on, the GPU's own sine instruction is far off.
    let floats = Vec::from_iter((0..ITEMS).map(|i| (i * i * i) as f32 * 0.37));
    let doubles = Vec::from_iter((0..ITEMS).map(|i| i as f64 * 0.9 - 50.0));
    let mut ids = gpu.zeroed::<u32>(ITEMS).unwrap();
    let (mut f, mut d) = (gpu.buffer(&floats).unwrap(), gpu.buffer(&doubles).unwrap());
    let work = module
        .kernel("work")
        .unwrap()
        .prepare(Grid::linear(ITEMS, 64));
    run(
        gpu,
        work.buffer_mut(&mut ids)
            .buffer_mut(&mut f)
            .buffer_mut(&mut d),
    );
    let (ids, f, d) = (ids.read().unwrap(), f.read().unwrap(), d.read().unwrap());
    for (i, (x, y)) in floats.into_iter().zip(doubles).enumerate() {
        assert_eq!(ids[i] as usize, 1000 * lanes + i);
        let (x, y) = if maths {
            (x.sin() + x.sqrt(), y.exp())
        } else {
            (x.sqrt(), y)
        };
        assert!((f[i] - x).abs() <= 1e-6 * x.abs(), "{i}: {} for {x}", f[i]);
        assert!((d[i] - y).abs() <= 1e-15 * y.abs(), "{i}: {} for {y}", d[i]);
    }
}

/// `add` gives a compilation its source, for some number of lanes, with maths or without.
fn check_language(add: impl Fn(ForeignKernels, usize, bool) -> ForeignKernels) {
    in_each_setting(|rt, kernels, lanes| {
        for maths in [false, true] {
            let kernels = kernels.clone().device_libraries(maths);
            let kernels = add(kernels.define("MATHS", u8::from(maths)), lanes, maths);
            let gpu = rt.gpu(0).unwrap();
            check_work(&gpu, &load(&gpu, &kernels), lanes, maths);
        }
    });
}

/// work.cl, as the bitcode that clang makes for a user.
pub fn bitcode(flags: &[&str]) -> Vec<u8> {
    let mut clang = Command::new(llvm_tool("clang"));
    clang.args([
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "-c",
        "-emit-llvm",
        "-o-",
    ]);
    output_of(clang.args(flags).arg(source("work.cl")))
}

#[test]
fn c() {
    check_language(|kernels, _, _| kernels.file(source("work.c")));
}

#[test]
fn opencl() {
    check_language(|kernels, _, _| kernels.source("work.cl", include_str!("sources/work.cl")));
}

#[test]
fn hip() {
    check_language(|kernels, _, _| kernels.source("work.hip", include_str!("sources/work.hip")));
}

#[test]
fn ir_as_text() {
    check_language(|kernels, _, maths| {
        let text = include_str!("sources/work.ll");
        kernels.source(
            "work.ll",
            text.replace(";MATHS", if maths { "" } else { ";" }),
        )
    });
}

#[test]
fn ir_as_bitcode() {
    check_language(|kernels, lanes, maths| {
        let wide = if lanes == 64 {
            "-mwavefrontsize64"
        } else {
            "-mno-wavefrontsize64"
        };
        let maths = format!("-DMATHS={}", u8::from(maths));
        kernels.source("work.bc", bitcode(&["-mcpu=gfx1100", wide, &maths]))
    });
}

fn with_maths(name: &str) -> ForeignKernels {
    kernels()
        .file(source(name))
        .device_libraries(true)
        .define("MATHS", 1)
}

#[test]
fn each_code_object_version_gets_its_own_libraries() {
    use CodeObjectVersion::*;
    let gpu = Runtime::new().unwrap().gpu(0).unwrap();
    let ir = include_str!("sources/work.ll").replace(";MATHS", "");
    let ir = kernels().source("work.ll", ir).device_libraries(true);
    for kernels in [with_maths("work.cl"), ir] {
        for (version, in_header) in [(V4, 2), (V5, 3), (V6, 4)] {
            let compiled = kernels
                .clone()
                .code_object_version(version)
                .compile()
                .unwrap();
            assert_eq!(compiled.bytes()[8], in_header);
            check_work(
                &gpu,
                &Module::load(&gpu, compiled.bytes()).unwrap(),
                32,
                true,
            );
        }
    }
}

#[test]
fn several_targets_make_a_bundle_from_which_each_gpu_gets_its_own() {
    let targets = [
        "gfx942:xnack-",
        "gfx1100:wave64",
        "gfx1100",
        "gfx11-generic",
        "gfx1100",
    ];
    for name in ["work.c", "work.hip"] {
        let compiled = with_maths(name).targets(targets).compile().unwrap();
        let folder = Folder::new();
        let bundle = Bundle::new(compiled.bytes().to_vec(), &folder.path(""));
        assert_eq!(bundle.names().len(), 4);
        for (id, says) in [
            ("gfx942:xnack-", ["--gfx942:xnack-", ".wavefront_size: 64"]),
            ("gfx11-generic", ["--gfx11-generic", ".wavefront_size: 32"]),
        ] {
            let entry = GFX1100.replace("gfx1100", id);
            assert_says(&bundle.show(&entry, "llvm-readelf --notes"), &says);
        }
        for (size, lanes) in [(WaveSize::Wave32, 32), (WaveSize::Wave64, 64)] {
            let gpu = Runtime::builder()
                .wave_size(size)
                .build()
                .unwrap()
                .gpu(0)
                .unwrap();
            check_work(
                &gpu,
                &Module::load(&gpu, compiled.bytes()).unwrap(),
                lanes,
                true,
            );
        }
    }
}

#[test]
fn sources_of_all_languages_call_each_other_from_awkward_paths() {
    let folder = Folder::new();
    folder.write("头 文件/один.h", "#define ONE 1\n");
    let c = "#include <один.h>\nint in_c(int x) { return 10 * x + ONE; }";
    let hip = "#include \"sub/two.h\"\nextern \"C\" __device__ int in_hip(int x) { return 10 * x + TWO; }";
    let ir = "define i32 @in_ir(i32 %x) {\n %y = mul i32 %x, 10\n ret i32 %y\n}";
    let main = format!("int in_c(int), in_hip(int), in_ir(int);\n{STORE}");
    let (c, hip) = (folder.write("-a b.c", c), folder.write("ب/x.hip", hip));
    in_each_setting(|rt, kernels, _| {
        let kernels = kernels
            .cache(false)
            .file(&c)
            .file(&hip)
            .include(folder.path("头 文件"));
        let kernels = kernels.source("@i r.ll", ir).source("主 main.cl", &main);
        let kernels = kernels.source("sub/two.h", "#define TWO 2");
        let kernels = kernels.define("VALUE", "in_ir(in_hip(in_c(*out + 8)))");
        let gpu = rt.gpu(0).unwrap();
        let kernel = load(&gpu, &kernels).kernel("store").unwrap();
        let mut out = gpu.buffer(&[-1]).unwrap();
        run(
            &gpu,
            kernel.prepare(Grid::linear(1, 1)).buffer_mut(&mut out),
        );
        assert_eq!(out.read().unwrap(), [7120]);
    });
}

#[test]
fn every_function_of_math_h_resolves_and_agrees_with_the_host() {
    let (x, y) = (0.625f64, 1.75f64);
    #[rustfmt::skip]
    let cases = [
        ("ceil(y)", 2.0), ("fabs(-x)", x), ("floor(y)", 1.0), ("nearbyint(x)", 1.0), ("rint(y)", 2.0),
        ("round(x)", 1.0), ("sqrt(x)", x.sqrt()), ("trunc(y)", 1.0), ("acos(x)", x.acos()),
        ("acosh(y)", y.acosh()), ("asin(x)", x.asin()), ("asinh(x)", x.asinh()), ("atan(x)", x.atan()),
        ("atanh(x)", x.atanh()), ("cbrt(x)", x.cbrt()), ("cos(x)", x.cos()), ("cosh(x)", x.cosh()),
        ("erf(x)", 0.623240882188418), ("erfc(x)", 0.376759117811582), ("exp(x)", x.exp()),
        ("exp10(x)", 10f64.powf(x)), ("exp2(x)", x.exp2()), ("expm1(x)", x.exp_m1()),
        ("lgamma(4 * y)", 720f64.ln()), ("log(x)", x.ln()), ("log10(x)", x.log10()),
        ("log1p(x)", x.ln_1p()), ("log2(x)", x.log2()), ("logb(x)", -1.0), ("sin(x)", x.sin()),
        ("sinh(x)", x.sinh()), ("tan(x)", x.tan()), ("tanh(x)", x.tanh()), ("tgamma(4 * y)", 720.0),
        ("copysign(x, -y)", -x), ("fmax(x, y)", y), ("fmin(x, y)", x), ("atan2(x, y)", x.atan2(y)),
        ("fdim(y, x)", y - x), ("fmod(y, x)", y % x), ("hypot(x, y)", x.hypot(y)),
        ("nextafter(x, y) > x", 1.0), ("pow(x, y)", x.powf(y)), ("remainder(y, x)", -0.125),
        ("fma(x, y, x)", x * y + x), ("ldexp(x, 3)", 5.0), ("scalbn(x, 3)", 5.0), ("ilogb(x)", -1.0),
        ("frexp(y, &n)", 0.875), ("ldexp(x, n)", 1.25), ("modf(y, &whole)", 0.75), ("fabs(whole)", 1.0),
    ];
    let gpu = Runtime::new().unwrap().gpu(0).unwrap();
    for (float, call, tolerance) in [("float", "f(", 1e-6), ("double", "(", 1e-14)] {
        let store = |(case, _): (&str, f64)| format!("*out++ = {};", case.replace('(', call));
        let text = format!(
            "#include <aqlrt.h>\n#include <math.h>\nAQLRT_KERNEL void all(double *out) {{
             {float} x = out[0], y = out[1], whole; int n; {} }}",
            cases.map(store).concat()
        );
        let module = load(
            &gpu,
            &kernels().source("all.c", text).device_libraries(true),
        );
        let mut out = gpu.buffer(&[x, y].repeat(cases.len())).unwrap();
        let all = module.kernel("all").unwrap().prepare(Grid::linear(1, 1));
        run(&gpu, all.buffer_mut(&mut out));
        for (got, (case, wanted)) in out.read().unwrap().into_iter().zip(cases) {
            let is_near = (got - wanted).abs() <= tolerance * wanted.abs();
            assert!(is_near, "{float} {case}: {got} for {wanted}");
        }
    }
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let text = fs::read(source("work.hip")).unwrap();
    let kernels = kernels().cache(false).source("work.hip", text).flag("-g");
    let [first, second] = [(); 2].map(|()| kernels.compile().unwrap());
    assert!(!second.is_cached() && first.bytes() == second.bytes());
}
