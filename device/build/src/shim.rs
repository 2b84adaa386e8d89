//! LLVM IR for what Rust cannot say on an AMD GPU: address spaces, LDS and atomic scopes.
//!
//! `aqlrt-device` declares these functions in `arch/amdgpu.rs`. The IR names no CPU, so one shim
//! serves every target. It joins the LTO link, where calls inline and unused functions vanish.
//!
//! Atomics and fences take their ordering and scope as two trailing `i32` arguments, which are
//! indices into [`ORDERINGS`] and [`SCOPES`]. Callers pass constants, so one instruction is left.

/// Memory orderings, by their code.
const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];

/// Synchronisation scopes, by their code. LLVM's default is the system scope.
const SCOPES: [&str; 4] = [
    r#"syncscope("wavefront")"#,
    r#"syncscope("workgroup")"#,
    r#"syncscope("agent")"#,
    "",
];

/// The read-modify-writes that PCIe does not carry, by their code.
const UPDATES: [&str; 8] = ["and", "or", "xor", "umin", "umax", "min", "max", "fadd"];

/// Promises that an address is not in scratch, which spares 64-bit atomics a test and a branch.
const NOT_SCRATCH: &str = "!noalias.addrspace !0";

const FIXED: &str = r#"
@aqlrt_lds_start = external addrspace(3) global [0 x i8], align 16

define hidden ptr @aqlrt_dynamic_lds() #0 {
  ret ptr addrspacecast (ptr addrspace(3) @aqlrt_lds_start to ptr)
}

define hidden i32 @aqlrt_is_on_stack(ptr %at) #0 {
  %is = call i1 @llvm.amdgcn.is.private(ptr %at)
  %wide = zext i1 %is to i32
  ret i32 %wide
}

define hidden ptr @aqlrt_global(i64 %address) #0 {
  %global = inttoptr i64 %address to ptr addrspace(1)
  %generic = addrspacecast ptr addrspace(1) %global to ptr
  ret ptr %generic
}

define hidden i32 @aqlrt_opaque_zero() #0 {
  %zero = call i32 asm "", "=v,0"(i32 0) memory(none) nounwind nocallback willreturn
  ret i32 %zero
}

; Always 1, but LLVM knows that only in code that follows the assumption.
define internal i32 @single_flag() alwaysinline nounwind {
  %one = call i32 asm "", "=s,0"(i32 1) memory(none) nounwind nocallback willreturn
  ret i32 %one
}

define hidden void @aqlrt_assume_single() #0 {
  %flag = call i32 @single_flag()
  %is_set = icmp eq i32 %flag, 1
  call void @llvm.assume(i1 %is_set)
  ret void
}

define hidden i32 @aqlrt_is_known_single() #0 {
  %flag = call i32 @single_flag()
  %is = call i1 @llvm.is.constant.i32(i32 %flag)
  %wide = zext i1 %is to i32
  ret i32 %wide
}

define hidden i32 @aqlrt_implicit_word(i64 %offset) #0 {
  %block = call align 8 dereferenceable(256) ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr inbounds i8, ptr addrspace(4) %block, i64 %offset
  %word = load i32, ptr addrspace(4) %at, align 4, !invariant.load !1, !noundef !1
  ret i32 %word
}

define hidden ptr @aqlrt_kernargs() #0 {
  %segment = call align 16 ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
  %generic = addrspacecast ptr addrspace(4) %segment to ptr
  ret ptr %generic
}

define hidden i64 @aqlrt_steady_counter() #0 {
  %ticks = call i64 @llvm.readsteadycounter()
  ret i64 %ticks
}

define hidden void @aqlrt_send_interrupt(i32 %payload) #0 {
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %payload)
  ret void
}

attributes #0 = { alwaysinline convergent nounwind }
!0 = !{i32 5, i32 6}
!1 = !{}
"#;

/// The shim as LLVM IR text, for the compiler whose AMDGPU data layout is `data_layout`.
pub(crate) fn source(data_layout: &str) -> String {
    let mut parts = vec![
        header(data_layout),
        constant_pointer("implicit_args", "implicitarg.ptr"),
        constant_pointer("dispatch_packet", "dispatch.ptr"),
        constant_pointer("queue", "queue.ptr"),
        barrier("workgroup_barrier", "workgroup", "s.barrier"),
        barrier("wave_barrier", "wavefront", "wave.barrier"),
        fence(),
    ];
    parts.extend([32, 64].into_iter().flat_map(atomics));
    parts.extend([(32, "float"), (64, "double")].map(updates));
    parts.push(FIXED.to_owned());
    parts.join("\n")
}

/// What starts a module of IR.
pub(crate) fn header(data_layout: &str) -> String {
    format!("target datalayout = \"{data_layout}\"\ntarget triple = \"amdgcn-amd-amdhsa\"\n")
}

/// Returns an intrinsic's pointer into constant memory as a generic one.
fn constant_pointer(name: &str, intrinsic: &str) -> String {
    format!(
        "define hidden ptr @aqlrt_{name}() #0 {{
  %constant = call ptr addrspace(4) @llvm.amdgcn.{intrinsic}()
  %generic = addrspacecast ptr addrspace(4) %constant to ptr
  ret ptr %generic
}}
"
    )
}

/// The barrier intrinsics order no memory by themselves, so each goes between two fences.
fn barrier(name: &str, scope: &str, intrinsic: &str) -> String {
    format!(
        "define hidden void @aqlrt_{name}() #0 {{
  fence syncscope(\"{scope}\") release
  call void @llvm.amdgcn.{intrinsic}()
  fence syncscope(\"{scope}\") acquire
  ret void
}}
"
    )
}

fn fence() -> String {
    per_ordering_and_scope("void @aqlrt_fence(", |_, ordering, scope| match ordering {
        "monotonic" => "ret void".to_owned(),
        _ => format!("fence {scope} {ordering}\n  ret void"),
    })
}

/// Load, store, swap, add and compare-and-swap: all that PCIe carries.
fn atomics(bits: u32) -> [String; 5] {
    let int = format!("i{bits}");
    let align = format!("align {}", bits / 8);
    let head = |result: &str, name: &str, operands: &str| {
        format!("{result} @aqlrt_{name}_u{bits}(ptr %at, {operands}")
    };
    let value = format!("{int} %value, ");
    let modify = |name: &str, operation: &str| {
        per_ordering_and_scope(&head(&int, name, &value), |case, ordering, scope| {
            format!(
                "%old{case} = atomicrmw {operation} ptr %at, {int} %value {scope} {ordering}, \
                 {align}, {NOT_SCRATCH}\n  ret {int} %old{case}"
            )
        })
    };
    let load = per_ordering_and_scope(&head(&int, "load", ""), |case, ordering, scope| {
        let ordering = read_half(ordering);
        format!(
            "%old{case} = load atomic {int}, ptr %at {scope} {ordering}, {align}\n  \
             ret {int} %old{case}"
        )
    });
    let store = per_ordering_and_scope(&head("void", "store", &value), |_, ordering, scope| {
        let ordering = write_half(ordering);
        format!("store atomic {int} %value, ptr %at {scope} {ordering}, {align}\n  ret void")
    });
    let operands = format!("{int} %expected, {value}");
    let cas = per_ordering_and_scope(&head(&int, "cas", &operands), |case, ordering, scope| {
        let on_failure = read_half(ordering);
        format!(
            "%pair{case} = cmpxchg ptr %at, {int} %expected, {int} %value {scope} {ordering} \
             {on_failure}, {align}, {NOT_SCRATCH}\n  \
             %old{case} = extractvalue {{ {int}, i1 }} %pair{case}, 0\n  ret {int} %old{case}"
        )
    });
    [
        load,
        store,
        modify("swap", "xchg"),
        modify("add", "add"),
        cas,
    ]
}

/// The other read-modify-writes. They promise nothing about their memory, so LLVM makes a loop of
/// compare-and-swap wherever the instruction could fail on fine-grained or remote memory.
fn updates((bits, float): (u32, &str)) -> String {
    let (int, align) = (format!("i{bits}"), bits / 8);
    let (mut functions, mut table, mut blocks) = (String::new(), String::new(), String::new());
    for (code, operation) in UPDATES.into_iter().enumerate() {
        let operand = if operation == "fadd" { float } else { &int };
        let head = format!("{int} @aqlrt_{operation}_u{bits}(ptr %at, {int} %value, ");
        functions += &per_ordering_and_scope(&head, |case, ordering, scope| {
            format!(
                "%new{case} = bitcast {int} %value to {operand}
  %old{case} = atomicrmw {operation} ptr %at, {operand} %new{case} {scope} {ordering}, \
    align {align}, {NOT_SCRATCH}
  %bits{case} = bitcast {operand} %old{case} to {int}
  ret {int} %bits{case}"
            )
        });
        table += &format!("    i32 {code}, label %case{code}\n");
        blocks += &format!(
            "case{code}:\n  %old{code} = call {head}i32 %ordering, i32 %scope)\n  \
             ret {int} %old{code}\n"
        );
    }
    format!(
        "{functions}
define hidden {int} @aqlrt_update_u{bits}(ptr %at, {int} %value, i32 %update, i32 %ordering, \
    i32 %scope) #0 {{
  switch i32 %update, label %invalid [
{table}  ]
{blocks}invalid:
  unreachable
}}
"
    )
}

/// What is left of an ordering on an access that only reads.
fn read_half(ordering: &str) -> &str {
    match ordering {
        "release" => "monotonic",
        "acq_rel" => "acquire",
        other => other,
    }
}

/// What is left of an ordering on an access that only writes.
fn write_half(ordering: &str) -> &str {
    match ordering {
        "acquire" => "monotonic",
        "acq_rel" => "release",
        other => other,
    }
}

/// Defines a function that switches to `body(case, ordering, scope)`, which must return.
///
/// `head` is the signature up to the place of the ordering and scope parameters.
fn per_ordering_and_scope(head: &str, body: impl Fn(usize, &str, &str) -> String) -> String {
    let (mut table, mut blocks) = (String::new(), String::new());
    let pairs = SCOPES
        .iter()
        .flat_map(|scope| ORDERINGS.map(|ordering| (ordering, scope)));
    for (case, (ordering, scope)) in pairs.enumerate() {
        table += &format!("    i32 {case}, label %case{case}\n");
        blocks += &format!("case{case}:\n  {}\n", body(case, ordering, scope));
    }
    format!(
        "define hidden {head}i32 %ordering, i32 %scope) #0 {{
  %row = mul i32 %scope, {orderings}
  %case = add i32 %row, %ordering
  switch i32 %case, label %invalid [
{table}  ]
{blocks}invalid:
  unreachable
}}
",
        orderings = ORDERINGS.len()
    )
}
