//! The report for people.

use std::io::{self, Write};

use aqlrt::code::{Kernel, Plain, Symbol, SymbolKind};
use aqlrt_emu::disassembly::{Function, Listing};

use super::report::{Described, Report};
use super::table::{self, Column::Number, Column::Text};

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let has_units = report.objects.iter().any(|it| it.object.unit() > 0);
    for (index, described) in report.objects.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        heading(described, has_units, out)?;
        kernels(&described.kernels, out)?;
        (described.kernels.iter()).try_for_each(|kernel| arguments(kernel, out))?;
        variables(&described.symbols, out)?;
        if let Some(listing) = &described.listing {
            (listing.functions().iter()).try_for_each(|it| function(it, listing, out))?;
        } else if report.disassembles {
            writeln!(out, "\n  Not disassembled: only code for gfx1100 can be.")?;
        }
    }
    Ok(())
}

fn heading(described: &Described<'_>, has_units: bool, out: &mut impl Write) -> io::Result<()> {
    let object = described.object;
    write!(out, "{}", object.target())?;
    if has_units {
        write!(out, ", unit {}", object.unit())?;
    }
    let (bytes, count) = (object.bytes().len(), described.kernels.len());
    let plural = if count == 1 { "" } else { "s" };
    match object.version() {
        Some(version) => writeln!(
            out,
            ": code object version {version}, {bytes} bytes, {count} kernel{plural}"
        ),
        None => writeln!(out, ": {bytes} bytes, which are not AMD's code"),
    }
}

fn plain(text: Option<impl AsRef<str>>) -> String {
    text.map_or(String::new(), |it| Plain(it.as_ref()).to_string())
}

fn kernels(kernels: &[Kernel], out: &mut impl Write) -> io::Result<()> {
    if kernels.is_empty() {
        return Ok(());
    }
    let columns = [
        Number("Wave"),
        Number("VGPRs"),
        Number("AGPRs"),
        Number("SGPRs"),
        Number("Spills"),
        Number("LDS"),
        Number("Scratch"),
        Number("Workgroup"),
        Text("Kernel"),
    ];
    let rows = kernels.iter().map(|kernel| {
        let (agprs, vector, scalar) = (kernel.agprs, kernel.vgpr_spills, kernel.sgpr_spills);
        let stack = if kernel.dynamic_stack { "+stack" } else { "" };
        [
            kernel.wave_size.to_string(),
            kernel.vgprs.to_string(),
            plain((agprs > 0).then(|| agprs.to_string())),
            kernel.sgprs.to_string(),
            plain((vector | scalar > 0).then(|| format!("{vector}v {scalar}s"))),
            kernel.lds_bytes.to_string(),
            format!("{}{stack}", kernel.scratch_bytes),
            match kernel.required_workgroup {
                Some([x, y, z]) => format!("{x},{y},{z}"),
                None => format!("<= {}", kernel.max_workgroup),
            },
            plain(Some(kernel.demangled().as_ref().unwrap_or(&kernel.name))),
        ]
    });
    writeln!(out)?;
    table::write(out, 2, columns, rows)
}

fn arguments(kernel: &Kernel, out: &mut impl Write) -> io::Result<()> {
    let (name, bytes, align) = (
        Plain(&kernel.name),
        kernel.kernarg_bytes,
        kernel.kernarg_align,
    );
    writeln!(
        out,
        "\n  Arguments of {name}: {bytes} bytes, aligned to {align}"
    )?;
    let columns = [
        Number("Offset"),
        Number("Size"),
        Text("Kind"),
        Text("Space"),
        Text("Type"),
        Text("Name"),
    ];
    let rows = kernel.arguments.iter().map(|argument| {
        [
            argument.offset.to_string(),
            argument.size.to_string(),
            plain(Some(&argument.kind)),
            plain(argument.address_space.as_ref()),
            plain(argument.type_name.as_ref()),
            plain(argument.name.as_ref()),
        ]
    });
    table::write(out, 4, columns, rows)
}

fn variables(symbols: &[Symbol], out: &mut impl Write) -> io::Result<()> {
    let variables = symbols
        .iter()
        .filter(|it| it.kind == SymbolKind::Variable && it.exported);
    let mut rows = (variables.map(|it| [it.size.to_string(), plain(Some(&it.name))])).peekable();
    if rows.peek().is_some() {
        writeln!(out)?;
    }
    table::write(out, 2, [Number("Size"), Text("Variable")], rows)
}

fn label(function: &Function<'_>) -> String {
    match function.name() {
        Some(name) => Plain(name).to_string(),
        None => format!("(code at {:x})", function.address()),
    }
}

fn function(
    function: &Function<'_>,
    listing: &Listing<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "\n  {}:", label(function))?;
    for instruction in function.instructions() {
        let mut words = String::new();
        for word in instruction.encoding().chunks(4) {
            words.extend(word.iter().rev().map(|byte| format!("{byte:02x}")));
            words.push(' ');
        }
        write!(
            out,
            "  {:8x}  {words:27} {instruction}",
            instruction.address()
        )?;
        if let Some(target) = instruction.target() {
            write!(out, "  ; to {target:x}")?;
            let other = listing.function_at(target);
            if let Some(other) = other.filter(|it| it.address() != function.address()) {
                write!(out, " in {}", label(other))?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
