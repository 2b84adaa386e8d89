//! Finding kernels by name.

use std::sync::LazyLock;

use aqlrt::ErrorKind::InvalidInput;
use aqlrt::code::{File, Kernel, Plain};

use crate::builds::{NAMES, device_side, from_c};
use crate::llvm_support::{llvm_tool, output_of};
use crate::support::{assert_fails, within_deadline};
use crate::{load, stored_by};

pub static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| device_side(NAMES, &[]));

pub fn demangled(name: &str) -> Option<String> {
    let mut kernel = Kernel::default();
    kernel.name = name.to_owned();
    kernel.demangled()
}

#[test]
fn a_kernel_goes_by_each_of_its_names() {
    let module = load(&OBJECT).unwrap();
    for (name, stored) in [
        ("plain", 1),
        ("plain.kd", 1),
        ("plain(int*)", 2),
        ("_Z10overloadedPj", 3),
        ("_Z10overloadedPj.kd", 3),
        ("overloaded(unsigned int *)", 3),
        ("blas::scale", 5),
        ("blas::scale.kd", 5),
        ("blas::fill<float,6>", 6),
        ("blas::fill<float, 6>(unsigned int*)", 6),
        ("ядро", 8),
        ("blas::tile", 9),
        ("blas::tile<9, -1, (blas::Order)0, true>", 9),
    ] {
        assert_eq!(stored_by(module.kernel(name)), stored, "{name}");
    }
}

#[test]
fn the_names_that_llvm_cxxfilt_prints_find_their_kernels() {
    let module = load(&OBJECT).unwrap();
    assert_eq!(module.kernels().count(), 9);
    for kernel in module.kernels() {
        let spelt = output_of(llvm_tool("llvm-cxxfilt").arg(kernel.name()));
        let spelt = str::from_utf8(&spelt).unwrap().trim();
        assert_eq!(
            demangled(kernel.name()).unwrap_or(kernel.name().into()),
            spelt
        );
        let found = module.kernel(spelt);
        assert_eq!(found.unwrap().object(), kernel.object());
    }
}

#[test]
fn the_names_of_a_librarys_templates_are_spelt_as_llvm_cxxfilt_spells_them() {
    let object = device_side(include_str!("../kernels/templates.hip"), &["-std=c++20"]);
    let file = File::parse(object).unwrap();
    let kernels = file.objects().next().unwrap().kernels().unwrap();
    assert_eq!(kernels.len(), 12);
    let theirs = output_of(llvm_tool("llvm-cxxfilt").args(kernels.iter().map(|it| &it.name)));
    for (kernel, theirs) in kernels.iter().zip(str::from_utf8(&theirs).unwrap().lines()) {
        assert_eq!(
            kernel.demangled().as_deref(),
            Some(theirs),
            "{}",
            kernel.name
        );
    }
}

#[test]
fn overloads_are_ambiguous_and_listed() {
    let module = load(&OBJECT).unwrap();
    let parts = [
        "ambiguous",
        "`overloaded(unsigned int*)`",
        "`overloaded(int const*)`",
    ];
    assert_fails(module.kernel("overloaded"), InvalidInput, &parts);
    assert_fails(
        module.kernel("blas::fill"),
        InvalidInput,
        &["`blas::fill<float, 6>("],
    );
}

#[test]
fn a_misspelt_name_is_offered_the_nearest() {
    let module = load(&OBJECT).unwrap();
    for (asked, offered) in [
        ("palin", "plain"),
        ("PLAIN.kd", "plain"),
        ("scale", "blas::scale"),
        ("blas::scael", "blas::scale"),
        ("_Z10overloadedPx", "_Z10overloadedPj"),
        ("ядра", "ядро"),
    ] {
        let parts = [
            &*format!("no kernel `{asked}`"),
            &format!("did you mean `{offered}`"),
        ];
        assert_fails(module.kernel(asked), InvalidInput, &parts);
    }
    let source =
        "namespace { __attribute__((used)) __global__ void anon() {} } __global__ void none() {}";
    assert_fails(
        load(&device_side(source, &[])).unwrap().kernel("anon"),
        InvalidInput,
        &["did you mean `(anonymous namespace)::anon`"],
    );
    let empty = load(&from_c("int variable;", "gfx1100", &[])).unwrap();
    assert_fails(empty.kernel("any"), InvalidInput, &["none at all"]);
}

#[test]
fn an_error_lists_only_a_few_of_many_kernels() {
    let instance = |n| format!("template __global__ void many<{n}>();");
    let source = "template <int N> __global__ void many() {}".to_owned();
    let module = load(&device_side(
        &(source + &String::from_iter((0..100).map(instance))),
        &[],
    ));
    for (asked, part) in [("many", "and 92 more"), ("mnay<42>", "`many<42>`")] {
        let error = assert_fails(
            module.as_ref().unwrap().kernel(asked),
            InvalidInput,
            &[part],
        );
        assert!(error.to_string().len() < 300, "{error}");
    }
}

#[test]
fn a_name_that_would_act_on_a_terminal_stays_plain_text() {
    let (harmless, raw, shown) = ("abcdefgh", "\x1b[2J\n\u{202e}", r"\u{1b}[2J\u{a}\u{202e}");
    let source =
        format!("__attribute__((amdgpu_kernel)) void {harmless}(int *out) {{ *out = 9; }}");
    let mut object = from_c(&source, "gfx1100", &[]);
    while let Some(at) = object
        .windows(raw.len())
        .position(|it| it == harmless.as_bytes())
    {
        object[at..][..raw.len()].copy_from_slice(raw.as_bytes());
    }
    let file = File::parse(&object[..]).unwrap();
    assert_eq!(
        file.objects().next().unwrap().kernels().unwrap()[0].name,
        raw
    );
    assert_eq!(Plain(raw).to_string(), shown);

    let module = load(&object).unwrap();
    assert_eq!([raw, shown].map(|it| stored_by(module.kernel(it))), [9, 9]);
    assert_fails(module.kernel("other"), InvalidInput, &[shown]);
    let unready = module
        .kernel(raw)
        .unwrap()
        .prepare(aqlrt::Grid::linear(1, 1));
    assert_fails(unready.finish(), InvalidInput, &[shown]);
}

#[test]
fn letters_of_any_script_are_plain_already() {
    let text = r"ядро 核 نواة می‌خواهم कर्नेल é 🦀 a\b";
    assert_eq!(Plain(text).to_string(), text);
    assert_eq!(format!("{:>7}", Plain("\u{9b}")), r" \u{9b}");
}

#[test]
fn a_name_that_demangles_without_end_is_left_mangled() {
    // Each type is a pair of the one before.
    let digits = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let pairs = |count: usize| {
        let pair = |it: &u8| format!("S_IS{0}_S{0}_E", *it as char);
        format!(
            "_Z1f1PIiiE{}",
            String::from_iter(digits[..count].iter().map(pair))
        )
    };
    assert_eq!(
        demangled(&pairs(1)).unwrap(),
        "f(P<int, int>, P<P<int, int>, P<int, int>>)"
    );
    // These nest without end, and make a parser that backtracks take exponential time.
    let nested = [
        "P", "nw", "StI", "DtL", "IJ", "Z", "U1a", "ITn1a", "NUl", "Xng",
    ]
    .map(|level| {
        ["_Z1f", "_Z1fDt", "_Z"]
            .map(|start| [45, 12_000].map(|it| format!("{start}{}?", level.repeat(it))))
    });
    let names = [nested.as_flattened().as_flattened(), &[pairs(36)]].concat();
    within_deadline(move || {
        names
            .iter()
            .for_each(|it| assert_eq!(demangled(it), None, "{it}"))
    });
}
