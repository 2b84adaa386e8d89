//! Checks PTX. No linker sees it before the driver does, so nothing else would.

use std::collections::BTreeMap;

use crate::error::{Result, bail, error};
use crate::kernel::{self, DECLARATION_PREFIX, Kernel, Kind};
use crate::markers::Graph;

/// Functions that the driver supplies.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// The sizes of the parameters after a kernel's own: its tree, and its grid along each axis.
const APPENDED: [u64; 4] = [8, 4, 4, 4];

/// The static shared memory that a block can have.
const SHARED_BYTES: usize = 48 << 10;

/// A function or variable at the top level of a module, as LLVM prints it.
struct Item<'a> {
    name: &'a str,
    /// All before the body or the initial value.
    head: &'a str,
    body: &'a str,
}

/// Checks `ptx` and returns its declared kernels.
pub(crate) fn inspect(ptx: &str, processor: &str, needs_context: bool) -> Result<Vec<Kernel>> {
    let mut target = ptx
        .lines()
        .filter_map(|line| line.strip_prefix(".target"))
        .flat_map(words);
    if target.next() != Some(processor) {
        bail!("the compiler made PTX for another processor than {processor}");
    }
    let code: String = ptx
        .lines()
        .flat_map(|line| [line.split("//").next().unwrap_or(line), "\n"])
        .collect();
    // A definition comes after its forward declaration, and replaces it here.
    let items: BTreeMap<_, _> = items(&code)
        .into_iter()
        .map(|item| (item.name, item))
        .collect();
    let mut graph = Graph::new();
    for item in items.values() {
        if item.has(".extern") && !item.has(".shared") && !SYSTEM_CALLS.contains(&item.name) {
            bail!(
                "`{}` is not defined, and a GPU has no libraries to find it in; define it in \
                 Rust or, for maths, use `aqlrt_device::math::Float` or the `libm` crate",
                item.name
            );
        }
        if let Some(bytes) = item.bytes() {
            graph.add_data(item.name, &bytes);
        }
        for word in words(item.body).filter(|word| items.contains_key(word)) {
            graph.add_reference(item.name, word);
        }
    }
    if needs_context
        && !items
            .get(kernel::CONTEXT)
            .is_some_and(|item| item.has(".visible"))
    {
        bail!(
            "`{}` is not exported; this is a bug in aqlrt or in the compiler",
            kernel::CONTEXT
        );
    }

    let mut kernels = Vec::new();
    for declaration in items.values() {
        let Some(name) = declaration.name.strip_prefix(DECLARATION_PREFIX) else {
            continue;
        };
        let entry = items.get(name).filter(|item| item.has(".entry")).ok_or_else(|| {
            error!("kernel `{name}` is declared, but the code lacks its entry; define it with `#[kernel]`")
        })?;
        // PTX does not tell pointers from integers.
        let declared = kernel::declared_scalars(name, &declaration.bytes().unwrap_or_default())?;
        let declared = declared.into_iter().map(|(size, _)| size).chain(APPENDED);
        let value = |size| (size, Kind::Value);
        let compiled = kernel::lay_out(entry.parameter_sizes().map(value));
        kernel::check_arguments(name, &kernel::lay_out(declared.map(value)), &compiled)?;
        let reached = graph.nodes_from(name).into_iter().map(|name| &items[name]);
        let shared: usize = reached.map(Item::shared_bytes).sum();
        if shared > SHARED_BYTES {
            bail!(
                "kernel `{name}` takes {shared} bytes of static LDS, and an NVIDIA GPU gives a \
                 workgroup {SHARED_BYTES}; make its `lds!` declarations smaller"
            );
        }
        kernels.push(Kernel {
            name: name.to_owned(),
            markers: kernel::with_fingerprint(
                graph.reachable_from(name),
                &declaration.bytes().unwrap_or_default(),
            ),
            resources: None,
        });
    }
    Ok(kernels)
}

/// Identifiers, numbers, and directives with their dots.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !(c.is_alphanumeric() || "_$.%".contains(c));
    text.split(is_separator).filter(|word| !word.is_empty())
}

/// Splits a module, free of comments, at each semicolon or closing brace of the top level.
fn items(code: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let (mut start, mut depth) = (0, 0usize);
    for (index, byte) in code.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && matches!(byte, b'}' | b';') {
            items.extend(Item::parse(&code[start..index]));
            start = index + 1;
        }
    }
    items
}

impl<'a> Item<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (head, body) = text.split_once(['{', '=']).unwrap_or((text, ""));
        let kinds = [".entry", ".func", ".global", ".const", ".shared"];
        let start = kinds.into_iter().filter_map(|kind| head.find(kind)).min()?;
        // A function's result is declared before its name.
        let is_name = |word: &&str| {
            !word.starts_with(|c: char| c == '.' || c.is_ascii_digit())
                && !word.starts_with("func_retval")
        };
        Some(Self {
            name: words(&head[start..]).find(is_name)?,
            head,
            body,
        })
    }

    fn has(&self, directive: &str) -> bool {
        words(self.head).any(|word| word == directive)
    }

    /// The static shared memory that it takes, with the most padding that it can need.
    fn shared_bytes(&self) -> usize {
        let is_static = self.has(".shared") && !self.has(".extern");
        usize::from(is_static) * array_length(self.head).next_multiple_of(16)
    }

    /// The value of an array of plain bytes.
    fn bytes(&self) -> Option<Vec<u8>> {
        if self.has(".entry") || self.has(".func") || !(self.has(".b8") || self.has(".u8")) {
            return None;
        }
        let mut bytes: Vec<u8> = words(self.body)
            .map(|word| word.parse().ok())
            .collect::<Option<_>>()?;
        if !bytes.is_empty() {
            // Zeros at the end are not printed.
            bytes.resize(array_length(self.head), 0);
        }
        Some(bytes)
    }

    fn parameter_sizes(&self) -> impl Iterator<Item = u64> {
        self.head.split(".param ").skip(1).map(|parameter| {
            let bits = words(parameter).find_map(|word| {
                word.strip_prefix('.')?
                    .strip_prefix(['b', 'u', 's', 'f'])?
                    .parse::<u64>()
                    .ok()
            });
            bits.unwrap_or(0) / 8 * array_length(parameter) as u64
        })
    }
}

/// The number in brackets, or 1 for a scalar.
fn array_length(declaration: &str) -> usize {
    let length = declaration
        .split_once('[')
        .and_then(|(_, rest)| rest.split_once(']'));
    length
        .and_then(|(digits, _)| digits.parse().ok())
        .unwrap_or(1)
}
