//! A graph as it is read, and as it is searched.

use std::collections::HashMap;

/// A vertex's number in a file. Some published ones do not fit 64 bits.
pub type Id = u128;

/// What a file calls a vertex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    Plain(Id),
    /// On the second side of a bipartite graph, whose ids start over.
    SecondSide(Id),
}

/// Edges, whose vertices are numbered from 0 as they turn up.
#[derive(Default)]
pub struct Edges {
    vertices: HashMap<Name, u32>,
    ends: Vec<[u32; 2]>,
}

impl Edges {
    /// Keeps twice their number within a `u32`, and their memory within reason.
    pub const MOST: usize = 100_000_000;

    pub fn add(&mut self, ends: [Name; 2]) {
        self.ends.push(ends.map(|name| {
            let next = self.vertices.len() as u32;
            *self.vertices.entry(name).or_insert(next)
        }));
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn vertex(&self, name: Name) -> Option<u32> {
        self.vertices.get(&name).copied()
    }
}

/// Each vertex's neighbours, one list after another.
pub struct Graph {
    /// Where each list starts, and where the last ends.
    pub starts: Vec<u32>,
    pub neighbours: Vec<u32>,
}

impl Graph {
    pub fn new(edges: &Edges) -> Self {
        let mut starts = vec![0; edges.vertices.len() + 1];
        for &vertex in edges.ends.as_flattened() {
            starts[vertex as usize] += 1;
        }
        for vertex in 1..starts.len() {
            starts[vertex] += starts[vertex - 1];
        }
        // Each now marks the end of its list, which is filled backwards.
        let mut neighbours = vec![0; 2 * edges.count()];
        for [from, to] in edges.ends.iter().flat_map(|&[a, b]| [[a, b], [b, a]]) {
            starts[from as usize] -= 1;
            neighbours[starts[from as usize] as usize] = to;
        }
        Self { starts, neighbours }
    }

    pub fn vertices(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn neighbours_of(&self, vertex: u32) -> &[u32] {
        let [start, end] = [vertex, vertex + 1].map(|at| self.starts[at as usize] as usize);
        &self.neighbours[start..end]
    }
}
