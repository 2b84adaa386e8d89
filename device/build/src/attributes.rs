//! Tells the code generators each kernel's workgroup size, which Rust has no attribute for.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use aqlrt_abi::wire::Attributes;

use crate::error::{At, Result, bail};

/// The most work-items along z in a workgroup of an NVIDIA GPU.
const PTX_DEPTH: u32 = 64;

/// The workgroup of each kernel that fixes its size.
pub(crate) struct Workgroups(BTreeMap<String, [u32; 3]>);

impl Workgroups {
    /// Reads them before the link, from the library's metadata, which holds each static's bytes.
    pub(crate) fn of_library(rlib: &Path) -> Result<Self> {
        let bytes = fs::read(rlib).at(rlib)?;
        let starts = (0..bytes.len()).filter(|&start| bytes[start] == 0x7f);
        let records = starts.filter_map(|start| Attributes::from_record(&bytes[start..]));
        let sizes = records.filter_map(|(name, it)| Some((name.to_owned(), it.workgroup?)));
        Ok(Self(sizes.collect()))
    }

    /// Linker arguments that set LLVM's attribute for them, by way of a file in `directory`.
    pub(crate) fn link_arguments(&self, directory: &Path) -> Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        // From 1, since the last workgroup may be partial.
        let line = |(name, [x, y, z]): (_, &[u32; 3])| {
            format!("{name},amdgpu-flat-work-group-size=1,{}\n", x * y * z)
        };
        let path = directory.join("attributes.csv");
        fs::write(&path, self.0.iter().map(line).collect::<String>()).at(&path)?;
        let argument = format!("-mllvm=-forceattrs-csv-path={}", path.display());
        Ok(Some(argument))
    }

    /// Gives each of those kernels in `ptx` the directive that `__launch_bounds__` would, and
    /// constants for its block's sizes, which no launch can change.
    pub(crate) fn annotate(&self, ptx: &mut String) -> Result<()> {
        for (name, &[x, y, z]) in &self.0 {
            let head = format!(".entry {name}(");
            let ends = ptx.match_indices(&head).filter_map(|(start, _)| {
                let end = start + ptx[start..].find(')')? + 1;
                // A forward declaration has no body.
                ptx[end..].trim_start().starts_with('{').then_some(end)
            });
            let Some(end) = ends.last() else { continue };
            if z > PTX_DEPTH {
                bail!(
                    "kernel `{name}` has a workgroup of {z} work-items along z, and an NVIDIA GPU \
                     takes {PTX_DEPTH}; put them along x or y"
                );
            }
            let stop = end + ptx[end..].find("\n}\n").unwrap_or(0);
            let mut body = format!("\n.maxntid {}{}", x * y * z, &ptx[end..stop]);
            for (axis, size) in [('x', x), ('y', y), ('z', z)] {
                body = body.replace(&format!("%ntid.{axis}"), &size.to_string());
                if size == 1 {
                    body = body.replace(&format!("%tid.{axis}"), "0");
                }
            }
            ptx.replace_range(end..stop, &body);
        }
        Ok(())
    }
}

/// How many work-items its workgroups hold, if that is fixed.
pub(crate) fn work_items(attributes: Attributes) -> Option<u32> {
    Some(attributes.workgroup?.iter().product())
}
