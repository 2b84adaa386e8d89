//! The report for programs. Its fields are a promise: see `docs/inspect.md`.
//!
//! It is written as it is made, because a library's listing may be larger than memory.

use std::io::{self, Write};

use aqlrt::code::{Argument, Kernel, Plain, Symbol, SymbolKind};
use aqlrt_emu::disassembly::{Function, Instruction};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::report::{Described, Report};

/// Rises when a field goes or changes its meaning, but not when one is added.
const FORMAT_VERSION: u32 = 1;

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Root<O> {
        format_version: u32,
        objects: O,
    }
    let root = Root {
        format_version: FORMAT_VERSION,
        objects: List(|| report.objects.iter().map(object)),
    };
    serde_json::to_writer_pretty(PlainJson(&mut *out), &root)?;
    writeln!(out)
}

fn object(described: &Described<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Object<K, S, F> {
        target: String,
        unit: usize,
        code_object_version: Option<u32>,
        bytes: usize,
        kernels: K,
        symbols: S,
        functions: Option<F>,
    }
    let listing = described.listing.as_ref();
    Object {
        target: described.object.target(),
        unit: described.object.unit(),
        code_object_version: described.object.version(),
        bytes: described.object.bytes().len(),
        kernels: List(|| described.kernels.iter().map(kernel)),
        symbols: List(|| described.symbols.iter().map(symbol)),
        functions: listing.map(|it| List(|| it.functions().iter().map(function))),
    }
}

fn kernel(kernel: &Kernel) -> Value {
    json!({
        "name": kernel.name,
        "demangled": kernel.demangled(),
        "symbol": kernel.symbol,
        "wave_size": kernel.wave_size,
        "vgprs": kernel.vgprs,
        "agprs": kernel.agprs,
        "sgprs": kernel.sgprs,
        "vgpr_spills": kernel.vgpr_spills,
        "sgpr_spills": kernel.sgpr_spills,
        "lds_bytes": kernel.lds_bytes,
        "scratch_bytes": kernel.scratch_bytes,
        "dynamic_stack": kernel.dynamic_stack,
        "max_workgroup": kernel.max_workgroup,
        "required_workgroup": kernel.required_workgroup,
        "whole_workgroups": kernel.whole_workgroups,
        "kernarg_bytes": kernel.kernarg_bytes,
        "kernarg_align": kernel.kernarg_align,
        "arguments": kernel.arguments.iter().map(argument).collect::<Value>(),
    })
}

fn argument(argument: &Argument) -> Value {
    json!({
        "offset": argument.offset,
        "size": argument.size,
        "kind": argument.kind,
        "hidden": argument.is_hidden(),
        "address_space": argument.address_space,
        "pointee_align": argument.pointee_align,
        "type": argument.type_name,
        "name": argument.name,
    })
}

fn symbol(symbol: &Symbol) -> Value {
    json!({
        "name": symbol.name,
        "kind": match symbol.kind {
            SymbolKind::Kernel => "kernel",
            SymbolKind::Function => "function",
            SymbolKind::Variable => "variable",
            _ => "other",
        },
        "address": symbol.offset,
        "size": symbol.size,
        "exported": symbol.exported,
    })
}

fn function(function: &Function<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Function<N, I> {
        name: Option<N>,
        address: u64,
        instructions: I,
    }
    Function {
        name: function.name(),
        address: function.address(),
        instructions: List(|| function.instructions().map(instruction)),
    }
}

fn instruction(instruction: Instruction<'_>) -> impl Serialize {
    #[derive(Serialize)]
    struct Instruction {
        address: u64,
        bytes: String,
        text: String,
        target: Option<u64>,
    }
    let bytes = instruction.encoding().iter();
    Instruction {
        address: instruction.address(),
        bytes: bytes.map(|byte| format!("{byte:02x}")).collect(),
        text: instruction.to_string(),
        target: instruction.target(),
    }
}

/// An array whose items are made as they are written.
struct List<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Takes whole characters of JSON, and escapes those that could act on a terminal although JSON
/// allows them. They occur only in strings, whose values do not change.
struct PlainJson<W>(W);

impl<W: Write> Write for PlainJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            return self.0.write(bytes);
        }
        for letter in str::from_utf8(bytes).map_err(io::Error::other)?.chars() {
            if Plain(letter).to_string().chars().eq([letter]) {
                write!(self.0, "{letter}")?;
            } else {
                let mut units = [0; 2];
                let mut units = letter.encode_utf16(&mut units).iter();
                units.try_for_each(|unit| write!(self.0, "\\u{unit:04x}"))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
