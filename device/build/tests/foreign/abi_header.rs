//! Generates include/aqlrt_abi.h from `aqlrt_abi`, and checks that the file is up to date.

use std::fs;

use aqlrt_abi::shape::{Shape, Shaped};
use aqlrt_abi::wire::KernelTarget;
use aqlrt_abi::*;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include/aqlrt_abi.h");

/// Each after those that it holds.
const STRUCTS: [Shape; 12] = [
    KernelDispatch::SHAPE,
    AgentDispatch::SHAPE,
    BarrierAnd::SHAPE,
    BarrierOr::SHAPE,
    BarrierValue::SHAPE,
    HsaQueue::SHAPE,
    AmdQueue::SHAPE,
    AmdSignal::SHAPE,
    ImplicitArgs::SHAPE,
    KernelTarget::SHAPE,
    DispatchRules::SHAPE,
    KernelDescription::SHAPE,
];

const START: &str = "\
// The layouts and constants of the aqlrt-abi crate, whose documentation explains them.
// Generated: to update it, run `AQLRT_BLESS=1 cargo test -p aqlrt-build --test suite abi_header`.

#ifndef AQLRT_ABI_H
#define AQLRT_ABI_H

#if defined(__cplusplus)
#define AQLRT_ASSERT_(claim) static_assert(claim, #claim)
#else
#define AQLRT_ASSERT_(claim) _Static_assert(claim, #claim)
#endif

typedef unsigned char aqlrt_u8;
typedef unsigned short aqlrt_u16;
typedef unsigned int aqlrt_u32;
typedef unsigned long aqlrt_u64;
typedef long aqlrt_i64;
";

fn snake_case(name: &str) -> String {
    let word = |letter: char| match letter.is_uppercase() {
        true => format!("_{}", letter.to_lowercase()),
        false => letter.into(),
    };
    name.chars().map(word).collect()
}

/// The C that declares `name` with this shape.
fn declaration(shape: &Shape, name: &str) -> String {
    match shape {
        Shape::Unsigned(bits) => format!("aqlrt_u{bits} {name}"),
        Shape::Signed(bits) => format!("aqlrt_i{bits} {name}"),
        Shape::Array(element, len) => declaration(element, &format!("{name}[{len}]")),
        Shape::Struct { name: rust, .. } => format!("aqlrt{}_t {name}", snake_case(rust)),
    }
}

fn definition(shape: &Shape) -> String {
    let Shape::Struct {
        name,
        size,
        align,
        fields,
    } = shape
    else {
        panic!("{shape:?} is no struct");
    };
    let name = format!("aqlrt{}_t", snake_case(name));
    let mut text = format!("\ntypedef struct __attribute__((aligned({align}))) {{\n");
    let mut claims = vec![format!(
        "sizeof({name}) == {size} && __alignof__({name}) == {align}"
    )];
    for field in *fields {
        text += &format!("  {};\n", declaration(&field.shape, field.name));
        claims.push(format!(
            "__builtin_offsetof({name}, {}) == {}",
            field.name, field.offset
        ));
    }
    text += &format!("}} {name};\n");
    text.extend(claims.iter().map(|it| format!("AQLRT_ASSERT_({it});\n")));
    text
}

fn constants() -> String {
    let define = |name: &str, value: i64| format!("#define AQLRT_{name} ({value})\n");
    macro_rules! variants {
        ($prefix:literal, $first:literal, $enum:ident: $($variant:ident)*) => {
            "\n".to_owned() $(+ &define(
                &format!("{}{}", $prefix, snake_case(stringify!($variant)).to_uppercase()),
                $first + $enum::$variant as i64,
            ))*
        };
    }
    let none = Header::from_bits(0);
    let shift = |header: Header| header.bits().trailing_zeros().into();
    let others = [
        ("HEADER_BARRIER", none.with_barrier(true).bits().into()),
        (
            "HEADER_ACQUIRE_SHIFT",
            shift(none.with_acquire(FenceScope::Agent)),
        ),
        (
            "HEADER_RELEASE_SHIFT",
            shift(none.with_release(FenceScope::Agent)),
        ),
        ("BARRIER_VALUE_FORMAT", BarrierValue::FORMAT.into()),
        ("SIGNAL_USER", SignalKind::USER.0),
        ("SIGNAL_DOORBELL", SignalKind::DOORBELL.0),
        ("QUEUE_TYPE_MULTI", HsaQueue::TYPE_MULTI.into()),
        ("QUEUE_TYPE_SINGLE", HsaQueue::TYPE_SINGLE.into()),
        (
            "QUEUE_FEATURE_KERNEL_DISPATCH",
            HsaQueue::FEATURE_KERNEL_DISPATCH.into(),
        ),
        (
            "QUEUE_FEATURE_AGENT_DISPATCH",
            HsaQueue::FEATURE_AGENT_DISPATCH.into(),
        ),
        ("KERNARG_ALIGN", KernelDescription::KERNARG_ALIGN as i64),
    ];
    [
        variants!("PACKET", 0, PacketType:
            Vendor Invalid KernelDispatch BarrierAnd AgentDispatch BarrierOr),
        variants!("SCOPE", 0, FenceScope: None Agent System),
        variants!("CONDITION", 0, Condition: Equal NotEqual Less GreaterOrEqual),
        // In C, 0 is success.
        variants!("ERROR", 1, DispatchError: EmptyGrid GridTooLarge Workgroup TooMuchLds Misaligned),
        "\n".to_owned(),
        others.map(|(name, value)| define(name, value)).concat(),
    ]
    .concat()
}

#[test]
fn the_generated_header_is_up_to_date() {
    let structs = STRUCTS.map(|shape| definition(&shape)).concat();
    let header = format!("{START}{}{structs}\n#endif\n", constants());
    if std::env::var_os("AQLRT_BLESS").is_some() {
        fs::write(PATH, &header).unwrap();
    }
    let is_current = fs::read_to_string(PATH).unwrap() == header;
    assert!(
        is_current,
        "{PATH} is stale; its second line says how to update it"
    );
}
