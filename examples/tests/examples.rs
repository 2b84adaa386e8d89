//! Each example checks its own result, so each must succeed.

use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use aqlrt_examples::call_storm::scramble;
use aqlrt_examples::file_stream::CHUNK;

const FILE_STREAM: &str = env!("CARGO_BIN_EXE_file_stream");
const PEER_DISPATCH: &str = env!("CARGO_BIN_EXE_peer_dispatch");
const QUADRATURE: &str = env!("CARGO_BIN_EXE_quadrature");
const QUICKSORT: &str = env!("CARGO_BIN_EXE_quicksort");
const JACOBI: &str = env!("CARGO_BIN_EXE_jacobi");
const SCHEDULER: &str = env!("CARGO_BIN_EXE_scheduler");
const BFS: &str = env!("CARGO_BIN_EXE_bfs");
const SEEDS: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs it to its end. What it prints must fit a pipe.
fn finish(command: &mut Command) -> Output {
    let mut child = command
        .env("LC_ALL", "C")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed() > PATIENCE {
            child.kill().unwrap();
        }
        thread::sleep(Duration::from_millis(10));
    }
    child.wait_with_output().unwrap()
}

/// What it printed, having succeeded.
fn run(program: &str, arguments: &[&str]) -> String {
    succeed(Command::new(program).args(arguments))
}

fn succeed(command: &mut Command) -> String {
    let output = finish(command);
    let printed = String::from_utf8(output.stdout).unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?}, {}: {printed}{complaint}",
        output.status
    );
    printed
}

/// Checks that it ends with `status` and `message`, and prints no result.
fn assert_refuses(program: &str, arguments: &[&str], status: i32, message: &str) {
    let output = finish(Command::new(program).args(arguments));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(complaint.contains(message), "no `{message}` in {complaint}");
    assert_eq!(output.status.code(), Some(status), "{complaint}");
    assert_eq!(output.stdout, b"");
}

#[test]
fn tour() {
    let printed = run(env!("CARGO_BIN_EXE_tour"), &[]);
    let backend = aqlrt::Runtime::new().unwrap().backend();
    assert!(
        printed.starts_with(&format!("The {backend} back end")),
        "{printed}"
    );
    assert!(
        printed.ends_with("All five results are right.\n"),
        "{printed}"
    );
}

#[test]
fn sample() {
    let printed = run(env!("CARGO_BIN_EXE_sample"), &[]);
    assert_eq!(printed, format!("item 7 costs 4\n{:?}\n", [4.0; 65]));
}

#[test]
fn call_storm() {
    let printed = run(env!("CARGO_BIN_EXE_call_storm"), &["100", "20"]);
    assert!(printed.contains("100 lanes"), "{printed}");
}

#[test]
fn pipeline() {
    const PIPELINE: &str = env!("CARGO_BIN_EXE_pipeline");
    let trace = tempfile::NamedTempFile::new().unwrap();
    let path = trace.path().to_str().unwrap();
    let printed = run(PIPELINE, &["3", path]);
    assert!(printed.contains("agree with the CPU"), "{printed}");
    let events: Vec<serde_json::Value> = serde_json::from_reader(trace.as_file()).unwrap();
    for (category, name) in [
        ("host", "upload"),
        ("kernel", "smooth"),
        ("kernel", "amplify"),
        ("host", "callback"),
    ] {
        let slices = events
            .iter()
            .filter(|it| it["cat"] == category && it["name"] == name);
        let tracks = Vec::from_iter(slices.map(|it| &it["tid"]));
        assert_eq!(tracks.len(), 3, "{name}");
        assert!(tracks.iter().any(|it| *it != tracks[0]), "{name}");
    }
    assert!(events.iter().any(|it| it["cat"] == "zone"));
    assert_refuses(PIPELINE, &["0"], 2, "CHUNKS must be from 1 to 4096");
    assert_refuses(
        PIPELINE,
        &["1", &format!("{path}/below")],
        1,
        "cannot write the trace",
    );
}

#[test]
fn hello() {
    let printed = run(env!("CARGO_BIN_EXE_hello"), &[]);
    assert_eq!(printed.matches("Hello from work-item").count(), 4);
    assert!(printed.ends_with("reads [0, 1, 4, 9].\n"), "{printed}");
}

#[test]
fn host_calls() {
    let printed = run(env!("CARGO_BIN_EXE_host_calls"), &[]);
    assert!(printed.contains("washer: 250 at 2 cents\n"), "{printed}");
    assert!(
        printed.contains("anvil: refused with code 1\n"),
        "{printed}"
    );
    assert!(printed.ends_with("four results are right.\n"), "{printed}");
}

#[test]
fn paged_table() {
    let printed = run(env!("CARGO_BIN_EXE_paged_table"), &[]);
    let tally = "8192 lookups in 48 pages made 48 requests";
    assert!(printed.contains(tally), "{printed}");
}

#[test]
fn file_stream_makes_its_own_input() {
    assert_eq!(run(FILE_STREAM, &[]), "200000 1000000 5100000 (own text)\n");
}

/// The lines, words and bytes that `program` finds in a file with these contents.
fn counts(program: &str, contents: &[u8]) -> [u64; 3] {
    let name = format!("file stream {}", std::process::id());
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, contents).unwrap();
    let printed = run(program, &[&path]);
    fs::remove_file(path).unwrap();
    let mut numbers = printed.split_whitespace();
    [(); 3].map(|()| numbers.next().unwrap().parse().unwrap())
}

#[test]
fn file_stream_agrees_with_wc() {
    let noise = |len| Vec::from_iter((0..len).map(|at| scramble(at) as u8));
    let across_chunks = |filler| {
        [
            &b"a"[..],
            &[filler; 3 * CHUNK],
            b"b ",
            &[filler; 3 * CHUNK],
            b"c",
        ]
        .concat()
    };
    let cases = [
        ("empty", Vec::new()),
        ("no final newline", b"one two\nthree".to_vec()),
        ("CRLF", b"one two\r\n\r\nthree\r\n".repeat(100)),
        ("every space", b" a\tb\x0bc\x0cd\re\n\n ".to_vec()),
        ("UTF-8", "naïve 日本語 a\u{a0}b\n".repeat(50).into_bytes()),
        (
            "a word that ends with its chunk",
            [&[b'a'; CHUNK][..], b" b"].concat(),
        ),
        (
            "a word that starts with its chunk",
            [&[b' '; CHUNK][..], &[b'a'; CHUNK]].concat(),
        ),
        ("words of many chunks", across_chunks(b'x')),
        ("chunks of spaces", across_chunks(b' ')),
        ("chunks of NULs", across_chunks(0)),
        ("binary", noise(300_001)),
    ];
    // Some versions of `wc` let any byte but a space start a word. They get the rest to count.
    let has_other_rule = counts("wc", b"\x01")[1] == 1;
    for (name, mut contents) in cases {
        let (ours, mut expected) = (counts(FILE_STREAM, &contents), counts("wc", &contents));
        if has_other_rule {
            contents.retain(|byte| matches!(byte, b'\t'..=b'\r' | b' '..=b'~'));
            expected[1] = counts("wc", &contents)[1];
        }
        assert_eq!(ours, expected, "{name}");
    }
}

#[test]
fn file_stream_says_what_is_wrong_and_prints_no_counts() {
    let cases: [(&[&str], _, _); 5] = [
        (&["absent"], 1, "cannot open absent: No such file"),
        (&["src"], 1, "cannot read src: Is a directory"),
        // It opens, but nothing is mapped at its start.
        (
            &["/proc/self/mem"],
            1,
            "cannot read /proc/self/mem: Input/output error",
        ),
        (&["one", "two"], 2, "usage: file_stream [PATH]"),
        (&["-l"], 2, "usage: file_stream [PATH]"),
    ];
    for (arguments, status, message) in cases {
        assert_refuses(FILE_STREAM, arguments, status, message);
    }
}

/// Runs it as it comes, then with `arguments` in several orders of waves. Those must print `line`.
fn assert_agrees(program: &str, arguments: &[&str], line: &str) {
    let printed = run(program, &[]);
    assert!(printed.ends_with("agree with the CPU.\n"), "{printed}");
    for seed in 1..=SEEDS {
        let mut command = Command::new(program);
        let printed = succeed(
            command
                .args(arguments)
                .env("AQLRT_EMU_SEED", seed.to_string()),
        );
        assert!(printed.contains(line), "seed {seed}: {printed}");
    }
}

#[test]
fn peer_dispatch() {
    assert_agrees(PEER_DISPATCH, &["21", "65"], "Kernels made 41 launches");
}

#[test]
fn quadrature() {
    assert_agrees(QUADRATURE, &["1e-12"], "The integral is 12.4");
}

#[test]
fn quicksort() {
    assert_agrees(QUICKSORT, &["700"], "All equal: Kernels made 0 launches");
    for len in ["0", "1", "17"] {
        run(QUICKSORT, &[len]);
    }
}

#[test]
fn reduce() {
    const REDUCE: &str = env!("CARGO_BIN_EXE_reduce");
    assert_agrees(REDUCE, &["5047"], "5047 numbers sum to 15015.125.");
    for count in ["0", "1", "7"] {
        run(REDUCE, &[count]);
    }
}

#[test]
fn jacobi() {
    assert_agrees(JACOBI, &["5", "1e-7"], "the mean heat is 0.2500");
}

#[test]
fn matmul() {
    let matmul = env!("CARGO_BIN_EXE_matmul");
    assert_agrees(matmul, &["70", "129", "37"], "All 9030 elements");
    for sizes in [
        ["1", "1", "1"],
        ["64", "64", "16"],
        ["3", "5", "0"],
        ["0", "5", "3"],
        ["5", "0", "3"],
    ] {
        run(matmul, &sizes);
    }
    assert_refuses(matmul, &["1", "-1"], 2, "COLUMNS must be from 0 to 4096");
}

#[test]
fn scheduler() {
    assert_agrees(SCHEDULER, &["30"], "Kernels made 91 launches");
    for jobs in ["0", "1"] {
        run(SCHEDULER, &[jobs]);
    }
}

/// Gives the path.
fn save(name: &str, contents: impl AsRef<[u8]>) -> String {
    let folder = format!("{}/graphs", env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(format!("{folder}/{name}"), contents).unwrap();
    format!("{folder}/{name}")
}

#[test]
fn bfs() {
    // Each vertex has 70 children, and so is a hub.
    let tree = String::from_iter((1..1000).map(|child| format!("{} {child}\n", (child - 1) / 70)));
    let levels = "1000 vertices in 3 levels: [1, 70, 929].";
    assert_agrees(BFS, &[&save("tree", tree)], levels);
    let path = String::from_iter((0..300).map(|from| format!("{from} {}\n", from + 1)));
    let printed = run(BFS, &[&save("path", path), "100"]);
    assert!(printed.contains("301 vertices in 201 levels"), "{printed}");
}

#[test]
fn bfs_reads_each_collections_format() {
    let huge = "116374117927631468606";
    let sparse = format!("{huge} 0\n{huge} 4294967296\n4294967296 7\n");
    let cases: [(_, &[u8]); 11] = [
        (
            "snap.txt",
            b"# Nodes: 4\r\n# From\tTo\r\n1\t2\r\n1\t3\r\n3\t4\r\n",
        ),
        (
            "snap.csv",
            b"\xef\xbb\xbfnode_1,node_2\n1,2\n1, 3\n\n\"3\",\"4\"",
        ),
        (
            "out.konect",
            b"% sym positive\n% 3 4 4\n1 2 .5 99 \n1 3 -1 99\n3  4\n",
        ),
        ("out.bipartite", b"% bip unweighted\n1 1\n1 2\n2 2\n"),
        (
            "weights.edges",
            b"% caf\xe9\n1,2,0.5\n1,3,1e3\n3,4,2 # last\n",
        ),
        ("semicolons", b"from;to;weight\n1;2;0,5\n1;3;1\n3;4;1\n;;\n"),
        (
            "banner",
            b"%%MatrixMarket matrix coordinate pattern symmetric\n4 4 3\n1 2\n1 3\n3 4\n",
        ),
        (
            "oblong",
            b"%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 .5\n1 2 1\n2 2 1\n",
        ),
        (
            "frame.tsv",
            b"Node 1\tNode 2\n1.0\t2.0\n1.0\t3.0\n3.0\t4.0\n",
        ),
        ("bare.mtx", b"4 4 3\n1 2 1\n1 3 1\n3 4 1\n"),
        ("sparse", sparse.as_bytes()),
    ];
    for (name, contents) in cases {
        let printed = run(BFS, &[&save(name, contents)]);
        assert!(
            printed.contains("4 vertices and 3 edges"),
            "{name}: {printed}"
        );
        assert!(
            printed.contains("3 levels: [1, 2, 1]."),
            "{name}: {printed}"
        );
    }
}

#[test]
fn bfs_names_the_file_and_line_that_it_cannot_read() {
    let cases: [(_, &[u8], _); 18] = [
        ("empty", b"", ":1: the file ends without an edge"),
        ("packed", b"\x1f\x8b\x08\0", " is compressed with gzip"),
        ("wide", b"\xff\xfe1\0 \x002\0", " is UTF-16"),
        ("names", b"ann bo\nbo cy\n", ":2: \"bo\" is not an id"),
        ("negative", b"-1 2\n", ":1: \"-1\" is not an id"),
        ("fraction", b"1 2\n2 3.5\n", ":2: \"3.5\" is not an id"),
        ("cut", b"1 2\n3", ":2: expected two ids"),
        ("gap", b"1\t2\t9\n3\t\t9\n", ":2: this row has 2 columns"),
        ("lists", b"1 2\n2 3 4 5 6\n", ":2: this row has 5 columns"),
        ("thousands", b"1,2\n2,3,000\n", ":2: this row has 3 columns"),
        ("formula", b"1,2\n#N/A,3\n", ":2: a spreadsheet left #N/A"),
        ("returns", b"1 2\r2 3\r", ":1: a line ends with CR alone"),
        (
            "indexed",
            b",source,target\n0,1,2\n",
            ":1: the first two columns",
        ),
        (
            "long",
            &[b'1'; 70_000],
            ":1: the line is longer than 64 KiB",
        ),
        (
            "cut.mtx",
            b"3 3 2\n1 2\n",
            ":2: the file ends after 1 entries",
        ),
        ("zero.mtx", b"3 3 1\n0 2\n", ":2: 0 2 lies outside"),
        (
            "dense",
            b"%%MatrixMarket matrix array real general\n",
            ":1: this is a dense",
        ),
        ("unsure", b"3 3 2\n1 2\n2 3\n", ":3: the first row could be"),
    ];
    for (name, contents, message) in cases {
        let path = save(name, contents);
        assert_refuses(BFS, &[&path], 1, &format!("{path}{message}"));
    }
    assert_refuses(BFS, &["absent"], 1, "cannot read absent: No such file");
    assert_refuses(
        BFS,
        &[&save("pair", "1 2"), "3"],
        1,
        "no edge has the vertex 3",
    );
}

#[test]
fn wrong_arguments_are_named() {
    let cases: [(_, &[&str], _); 6] = [
        (PEER_DISPATCH, &["0"], "TURNS must be from 1 to"),
        (QUADRATURE, &["nan"], "TOLERANCE must be from 1e-12 to"),
        (QUICKSORT, &["-1"], "LENGTH must be from 0 to"),
        (JACOBI, &["8", "1e-3", "x"], "`x` is one argument too many"),
        (SCHEDULER, &["many"], "not `many`\nusage: scheduler"),
        (BFS, &["--directed"], "there is no option `--directed`"),
    ];
    for (program, arguments, message) in cases {
        assert_refuses(program, arguments, 2, message);
    }
}
