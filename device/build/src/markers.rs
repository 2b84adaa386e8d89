//! Which markers a kernel can reach.
//!
//! A marker is a byte string that device code refers to in order to tell the host what it may
//! do: call a host function, print, launch. Those that are left after optimisation, and can be
//! reached from a kernel's entry through code and data, describe that kernel.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// A marker is this, a little-endian `u32` length, and that many bytes.
const PREFIX: &[u8] = b"\x7faqlrt1:";

/// The functions and data of a module, and which refers to which.
pub(crate) struct Graph<Node> {
    references: HashMap<Node, Vec<Node>>,
    markers: HashMap<Node, Vec<Vec<u8>>>,
}

impl<Node: Copy + Eq + Hash> Graph<Node> {
    pub(crate) fn new() -> Self {
        Self {
            references: HashMap::new(),
            markers: HashMap::new(),
        }
    }

    pub(crate) fn add_reference(&mut self, from: Node, to: Node) {
        self.references.entry(from).or_default().push(to);
    }

    /// Records the markers in a datum. There may be several, if constants were merged.
    pub(crate) fn add_data(&mut self, node: Node, bytes: &[u8]) {
        let marker_at = |start| {
            let (length, rest) = bytes[start..].strip_prefix(PREFIX)?.split_first_chunk()?;
            rest.get(..u32::from_le_bytes(*length) as usize)
                .map(<[u8]>::to_vec)
        };
        self.markers
            .insert(node, (0..bytes.len()).filter_map(marker_at).collect());
    }

    pub(crate) fn nodes_from(&self, entry: Node) -> HashSet<Node> {
        let mut seen = HashSet::from([entry]);
        let mut pending = vec![entry];
        while let Some(node) = pending.pop() {
            let references = self.references.get(&node).into_iter().flatten();
            pending.extend(references.filter(|&&next| seen.insert(next)));
        }
        seen
    }

    pub(crate) fn reachable_from(&self, entry: Node) -> BTreeSet<Vec<u8>> {
        (self.nodes_from(entry).iter())
            .filter_map(|node| self.markers.get(node))
            .flatten()
            .cloned()
            .collect()
    }
}
