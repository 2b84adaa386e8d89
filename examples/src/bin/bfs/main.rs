//! `bfs [FILE [START]]`: a breadth-first search that the GPU runs from level to level by itself.

mod edge_list;
mod graph;
#[path = "../support/mod.rs"]
mod support;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::ExitCode;

use aqlrt::Runtime;
use aqlrt_examples::bfs::{UNREACHED, expand, level, visit_all};
use aqlrt_examples::call_storm::scramble;
use graph::{Edges, Graph, Id, Name};
use support::{Arguments, Result, check, print_counts};

const USAGE: &str = "\
usage: bfs [FILE [START]]
Searches the graph in FILE, or one of its own, from the vertex START or else the first one named.
Edges are followed both ways.

FILE is an unpacked edge list as SNAP, KONECT and Network Repository publish them, or a MatrixMarket
coordinate file. Each line holds two ids, whole numbers of up to 38 digits, parted by tabs, spaces,
a comma or a semicolon. Further columns, a header row, and comments after # or % are ignored. If the
file says that it is bipartite, its two columns name different vertices, and START is in the first.
The limits are 100 million edges, and 64 KiB for a line.";

/// How many levels have their sizes printed.
const LEVELS_SHOWN: usize = 20;

fn main() -> ExitCode {
    support::main(USAGE, parse, run)
}

fn parse(arguments: &mut Arguments) -> Result<(Option<PathBuf>, Option<Id>)> {
    let file = arguments.word();
    if let Some(option) = (file.iter()).find(|it| it.as_encoded_bytes().starts_with(b"-")) {
        return Err(format!("there is no option `{}`", option.display()).into());
    }
    let start = arguments.number("START", 0..=Id::MAX)?;
    Ok((file.map(PathBuf::from), start))
}

fn run((file, start): (Option<PathBuf>, Option<Id>)) -> Result {
    let edges = match &file {
        Some(path) => edge_list::read(path)?,
        None => own_edges(),
    };
    let start = match start {
        Some(id) => (edges.vertex(Name::Plain(id)))
            .ok_or(format!("no edge has the vertex {id}; choose another START"))?,
        None => 0,
    };
    let graph = Graph::new(&edges);
    let (vertices, edges) = (graph.vertices(), edges.count());
    println!("The graph has {vertices} vertices and {edges} edges, which are followed both ways.");

    let depths = search_on_gpu(&graph, start)?;
    check("the depths", &depths, &search_on_cpu(&graph, start))?;

    let mut reached = Vec::from_iter(depths.into_iter().filter(|&depth| depth != UNREACHED));
    reached.sort_unstable();
    let sizes = Vec::from_iter(reached.chunk_by(u32::eq).map(<[u32]>::len));
    let (reached, levels) = (reached.len(), sizes.len());
    let shown = &sizes[..levels.min(LEVELS_SHOWN)];
    let more = if levels > LEVELS_SHOWN { " and on" } else { "" };
    println!("The search reached {reached} vertices in {levels} levels: {shown:?}{more}.");
    println!("All depths agree with the CPU.");
    Ok(())
}

/// Each vertex joins two earlier ones, mostly the earliest, which so become hubs.
fn own_edges() -> Edges {
    let mut edges = Edges::default();
    for draw in 2..40_000u64 {
        let (vertex, chance) = (draw / 2, scramble(scramble(draw)) % 1000);
        let earlier = vertex * chance.pow(3) / 1000u64.pow(3);
        edges.add([vertex, earlier].map(|id| Name::Plain(id.into())));
    }
    edges
}

fn search_on_gpu(graph: &Graph, start: u32) -> Result<Vec<u32>> {
    let gpu = Runtime::new()?.gpu(0)?;
    let mut depths = vec![UNREACHED; graph.vertices()];
    depths[start as usize] = 0;
    let mut found = vec![0; 1 + graph.vertices()];
    found[..2].copy_from_slice(&[1, start]);

    let (starts, neighbours) = (gpu.buffer(&graph.starts)?, gpu.buffer(&graph.neighbours)?);
    let (mut depths, mut found) = (gpu.buffer(&depths)?, gpu.buffer(&found)?);
    let (done, depth) = (0, 1);
    let args = (
        gpu.launcher::<level>()?,
        gpu.launcher::<expand>()?,
        gpu.launcher::<visit_all>()?,
        &starts,
        &neighbours,
        done,
        depth,
        &mut depths,
        &mut found,
    );
    print_counts(&gpu.queue()?.launch::<level>((), args)?.wait()?);
    Ok(depths.read()?)
}

fn search_on_cpu(graph: &Graph, start: u32) -> Vec<u32> {
    let mut depths = vec![UNREACHED; graph.vertices()];
    let mut waiting = VecDeque::from([start]);
    depths[start as usize] = 0;
    while let Some(vertex) = waiting.pop_front() {
        for &neighbour in graph.neighbours_of(vertex) {
            if depths[neighbour as usize] == UNREACHED {
                depths[neighbour as usize] = depths[vertex as usize] + 1;
                waiting.push_back(neighbour);
            }
        }
    }
    depths
}
