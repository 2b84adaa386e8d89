//! C's maths functions. The device libraries have them only under names such as `__ocml_sin_f32`.

/// Functions of one signature, in which `T` is `float` or `double`.
struct Family {
    result: &'static str,
    parameters: &'static str,
    arguments: &'static str,
    /// Those that clang compiles rightly by itself.
    built_in: &'static str,
    /// Those that it would turn into a rough instruction, or fail on.
    others: &'static str,
}

const fn family(signature: [&'static str; 3], names: [&'static str; 2]) -> Family {
    Family {
        result: signature[0],
        parameters: signature[1],
        arguments: signature[2],
        built_in: names[0],
        others: names[1],
    }
}

const FAMILIES: [Family; 5] = [
    family(
        ["T", "T x", "x"],
        [
            "ceil fabs floor nearbyint rint round sqrt trunc",
            "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 lgamma \
             log log10 log1p log2 logb sin sinh tan tanh tgamma",
        ],
    ),
    family(
        ["T", "T x, T y", "x, y"],
        [
            "copysign fmax fmin",
            "atan2 fdim fmod hypot nextafter pow remainder",
        ],
    ),
    family(["T", "T x, T y, T z", "x, y, z"], ["fma", ""]),
    family(["T", "T x, int n", "x, n"], ["ldexp", "scalbn"]),
    family(["int", "T x", "x"], ["", "ilogb"]),
];

/// Functions with a second result of this type, which the libraries store only to scratch.
const WITH_POINTER: [(&str, &str); 2] = [("frexp", "int"), ("modf", "T")];

/// The type, and the endings of C's name and of the libraries'.
const PRECISIONS: [(&str, &str, &str); 2] = [("float", "f", "f32"), ("double", "", "f64")];

const MACROS: &str = "\
#pragma once
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf(\"\")
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_SQRT2 1.41421356237309504880
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
";

/// The names that only the device libraries can serve.
pub(super) fn library_functions() -> impl Iterator<Item = String> {
    let names = FAMILIES.iter().flat_map(|it| it.others.split_whitespace());
    (names.chain(WITH_POINTER.map(|(name, _)| name)))
        .flat_map(|name| PRECISIONS.map(|(_, ending, _)| format!("{name}{ending}")))
}

/// Each function's prototype and body.
fn functions() -> Vec<(String, String)> {
    let mut functions = Vec::new();
    for (float, ending, ocml) in PRECISIONS {
        let mut add = |prototype: String, body: String| {
            functions.push((prototype.replace('T', float), body.replace('T', float)));
        };
        for it in &FAMILIES {
            let (result, parameters, arguments) = (it.result, it.parameters, it.arguments);
            for name in [it.built_in, it.others].join(" ").split_whitespace() {
                let theirs = format!("__ocml_{name}_{ocml}");
                add(
                    format!("{result} {name}{ending}({parameters})"),
                    format!("{result} {theirs}({parameters}); return {theirs}({arguments});"),
                );
            }
        }
        for (name, second) in WITH_POINTER {
            let theirs = format!("__ocml_{name}_{ocml}");
            let pointer = format!("__attribute__((address_space(5))) {second} *");
            add(
                format!("T {name}{ending}(T x, {second} *out)"),
                format!(
                    "T {theirs}(T, {pointer}); {second} second; \
                     x = {theirs}(x, ({pointer})&second); *out = second; return x;"
                ),
            );
        }
    }
    functions
}

/// `math.h`.
pub(super) fn header() -> String {
    let prototypes = functions().into_iter().map(|(it, _)| it + ";\n");
    MACROS.to_owned() + &prototypes.collect::<String>()
}

/// The definitions, in C.
pub(super) fn source() -> String {
    let define = |(prototype, body)| format!("{prototype} {{ {body} }}\n");
    functions().into_iter().map(define).collect()
}

/// Whether `symbol` is one of the functions.
pub(super) fn has(symbol: &str) -> bool {
    let call = format!(" {symbol}(");
    functions().iter().any(|(it, _)| it.contains(&call))
}
