//! The parameters of PTX kernels: the kernel's own, then the tree and the size of the grid.

use std::collections::HashMap;
use std::ops::Range;

use aqlrt_abi::wire::{Attributes, TreeId};

use crate::Result;
use crate::backend::ArgBytes;
use crate::error::{bail, error};

/// The sizes of the parameters that `#[kernel]` appends.
const APPENDED: [usize; 4] = [8, 4, 4, 4];
/// The most that the driver takes.
const MAX_PARAMETER_BYTES: usize = 4096;

/// One kernel of a module.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) name: String,
    /// The bytes of each of its own parameters.
    pub(super) explicit: Vec<Range<usize>>,
    /// The bytes of all its parameters.
    pub(super) bytes: usize,
    pub(super) attributes: Attributes,
}

/// The kernels that `ptx` defines.
pub(super) fn entries(ptx: &str) -> Result<Vec<Entry>> {
    let uncommented = ptx.lines().filter_map(|line| line.split("//").next());
    let code = uncommented.collect::<Vec<_>>().join("\n");
    let mut entries = Vec::new();
    for rest in code.split(".entry").skip(1) {
        // A forward declaration has no body.
        let end = rest.find(['{', ';']).unwrap_or(rest.len());
        if rest.starts_with(char::is_whitespace) && !rest[end..].starts_with(';') {
            entries.push(entry(&rest[..end])?);
        }
    }
    for (_, rest) in code
        .lines()
        .filter_map(|it| it.split_once(Attributes::SYMBOL_PREFIX))
    {
        let Some(record) = byte_array(rest) else {
            continue;
        };
        let Some((name, attributes)) = Attributes::from_record(&record) else {
            bail!(
                Load,
                "a kernel's attributes in the PTX are damaged; rebuild it"
            );
        };
        if let Some(entry) = entries.iter_mut().find(|entry| entry.name == name) {
            entry.attributes = attributes;
        }
    }
    Ok(entries)
}

/// The bytes in a line that ends in `= {1, 2, 3};`.
fn byte_array(line: &str) -> Option<Vec<u8>> {
    let list = line.split_once("= {")?.1.split_once('}')?.0;
    list.split(',').map(|it| it.trim().parse().ok()).collect()
}

fn entry(head: &str) -> Result<Entry> {
    let (name, list) = head.split_once('(').unwrap_or((head, ")"));
    let name = name.trim().to_owned();
    let damaged = || {
        error!(
            Load,
            "cannot read the parameters of `{name}` in the PTX; rebuild it"
        )
    };
    let (list, _) = list.split_once(')').ok_or_else(damaged)?;
    let (mut explicit, mut bytes) = (Vec::new(), 0usize);
    for declaration in list.split(',').filter(|it| !it.trim().is_empty()) {
        let size = scalar_size(declaration).ok_or_else(damaged)?;
        let start = bytes.next_multiple_of(size);
        bytes = start + size;
        explicit.push(start..bytes);
    }
    let appended = explicit.split_off(explicit.len().saturating_sub(APPENDED.len()));
    if !appended.iter().map(Range::len).eq(APPENDED) || bytes > MAX_PARAMETER_BYTES {
        bail!(
            Load,
            "the PTX kernel `{name}` does not take the parameters that the runtime passes; \
             define it with `#[kernel]`, and build it with this version of aqlrt"
        );
    }
    Ok(Entry {
        name,
        explicit,
        bytes,
        attributes: Attributes::NONE,
    })
}

/// The size of a parameter, unless it is no scalar: `#[kernel]` makes no others.
fn scalar_size(declaration: &str) -> Option<usize> {
    let mut words = declaration
        .trim()
        .strip_prefix(".param")?
        .split_whitespace();
    let bits = words
        .next()?
        .strip_prefix('.')?
        .strip_prefix(['b', 'u', 's', 'f'])?;
    let bits = bits.parse::<usize>().ok()?;
    (matches!(bits, 8 | 16 | 32 | 64) && !declaration.contains('[')).then_some(bits / 8)
}

/// Whether it calls through pointers or recurses, so that the driver cannot tell how much stack it needs.
pub(super) fn has_unbounded_calls(ptx: &str) -> bool {
    ptx.contains(".callprototype") || recurses(ptx)
}

fn recurses(ptx: &str) -> bool {
    let is_separator = |c: char| !(c.is_alphanumeric() || "_$.".contains(c));
    let is_name = |word: &&str| {
        word.starts_with(|c: char| c != '.' && !c.is_ascii_digit())
            && !word.starts_with("func_retval")
    };
    let definition = |rest| {
        let (head, body) = str::split_once(rest, '{').filter(|(head, _)| !head.contains(';'))?;
        let body = body.split("\n}").next()?;
        Some((head.split(is_separator).find(is_name)?, body))
    };
    let bodies: HashMap<_, _> = ptx.split(".func ").skip(1).filter_map(definition).collect();
    let callees = |body: &'_ str| -> Vec<_> {
        let words = body.split(is_separator);
        words
            .filter_map(|word| Some(*bodies.get_key_value(word)?.0))
            .collect()
    };
    let mut left: HashMap<_, _> = bodies
        .iter()
        .map(|(name, body)| (*name, callees(body)))
        .collect();
    // Leaves fall off until only cycles, and what leads to them, are left.
    loop {
        let is_leaf = |name: &&str| !left[name].iter().any(|callee| left.contains_key(callee));
        let leaves = Vec::from_iter(left.keys().copied().filter(is_leaf));
        if leaves.is_empty() {
            return !left.is_empty();
        }
        leaves.iter().for_each(|name| _ = left.remove(name));
    }
}

/// All the parameters of one launch.
pub(super) fn parameters(explicit: &[u8], tree: TreeId, items: [u32; 3]) -> ArgBytes {
    let start = explicit.len().next_multiple_of(size_of::<TreeId>());
    let mut bytes = ArgBytes::from_slice(explicit);
    bytes.resize(start, 0);
    bytes.extend_from_slice(&tree.0.to_ne_bytes());
    bytes.extend_from_slice(bytemuck::bytes_of(&items));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    const TAIL: &str = ".param .u64 t, .param .u32 x, .param .u32 y, .param .b32 z";

    #[test]
    fn parameters_are_laid_out_as_in_c() {
        let ptx = format!(
            "// .entry ghost(\n.visible .entry mixed({TAIL});\n.func f(.param .b32 p) {{ ret; }}\n\
             .visible .entry mixed(\n.param .u8 a, // (one, two)\n\
             .param .u64 .ptr .align 1 b,\n.param .f32 c, .param .u16 d, {TAIL}\n)\n\
             .maxntid 64, 1, 1\n{{ ret; }}\n.visible .entry bare({TAIL}) {{ ret; }}"
        );
        let [mixed, bare] = &entries(&ptx).unwrap()[..] else {
            panic!("there are two kernels");
        };
        assert_eq!((&*mixed.name, mixed.bytes), ("mixed", 44));
        assert_eq!(mixed.explicit, [0..1, 8..16, 16..20, 20..22]);
        assert_eq!(
            (&*bare.name, bare.explicit.len(), bare.bytes),
            ("bare", 0, 20)
        );

        let bytes = parameters(&[0xff; 22], TreeId(7), [1, 2, 3]);
        assert_eq!(bytes.len(), mixed.bytes);
        assert_eq!(bytes[20..26], [0xff, 0xff, 0, 0, 7, 0]);
        assert_eq!(bytes[32..], *bytemuck::bytes_of(&[1u32, 2, 3]));
    }

    #[test]
    fn recursion_is_told_from_a_chain_of_calls() {
        let module = |last: &str| {
            let function = |name: &str, callee: &str| {
                format!(
                    ".func (.param .b32 func_retval0) {name}(.param .b32 {name}_param_0)\n{{\n\
                     ld.param.b32 %r1, [{name}_param_0];\n\t{{\ncall.uni (retval0),\n{callee},\n\
                     (param0);\n\t}}\n}}\n"
                )
            };
            let declared = ".func (.param .b32 func_retval0) a(.param .b32 a_param_0)\n;\n";
            let entry = ".visible .entry k() {\ncall.uni a, ();\n}\n";
            [declared, &function("b", last), entry, &function("a", "b")].concat()
        };
        assert!(!has_unbounded_calls(&module("vprintf")));
        assert!(has_unbounded_calls(&module("a")) && has_unbounded_calls(&module("b")));
    }

    #[test]
    fn other_kernels_are_refused_by_name() {
        let array = format!("(.param .align 8 .b8 a[16], {TAIL}) {{}}");
        let empty = format!("(.param .u0 a, {TAIL}) {{}}");
        for rest in [
            "() {}",
            " {}",
            "(.param .u64 t) {}",
            "(.param .u6",
            &array,
            &empty,
        ] {
            let error = entries(&format!(".entry odd{rest}")).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Load);
            assert!(error.to_string().contains("`odd`"), "{error}");
        }
    }
}
