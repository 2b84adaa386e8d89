//! Source lines from DWARF.

use std::sync::LazyLock;

use aqlrt_emu::disassembly::Listing;
use aqlrt_emu::{DebugInfo, WaveSize};
use object::{Object, ObjectSection};

use crate::rig::Rig;
use crate::tools::{Build, pipe_unchecked, tool};
use crate::words;

const SOURCE: &str = r#"#line 1 "/src/it's\033[2J.c"
static inline void put(u32 *to, u32 value) {
  to[value] = value;
}
KERNEL outer(u32 *to) {
  put(to, LOCAL_ID);
}
"#;
const PROGRAMS: &str = include_str!("kernels/programs.c");

static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| Build::WAVE32.compile_with(PROGRAMS, &["-g"]));

fn addresses(object: &[u8]) -> Vec<u64> {
    let listing = Listing::new(object, WaveSize::Wave32).unwrap();
    let instructions = listing.functions().iter().flat_map(|it| it.instructions());
    instructions.map(|it| it.address()).collect()
}

#[test]
fn a_fault_names_its_line_and_the_call_that_inlined_it() {
    let rig = Rig::new();
    let short = rig.private(&[0u32; 3]);
    let report = |flags: &[&str]| {
        let image = rig.load(&Build::WAVE32.compile_with(SOURCE, flags));
        let launch = rig.launch(&image, "outer", (4, 4), &[short.address()]);
        rig.try_run(&launch).unwrap_err().to_string()
    };
    let place = r", /src/it's\u{1b}[2J.c:2:13 inlined at /src/it's\u{1b}[2J.c:5:3, workgroup";
    for flag in ["-g", "-gdwarf-4", "-gline-tables-only"] {
        let report = report(&[flag]);
        assert!(report.contains(place), "{flag}: {report}");
    }
    let report = report(&[]);
    assert!(!report.contains(".c:"), "{report}");
}

#[test]
fn every_line_is_the_one_that_llvm_gives() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &*OBJECT).unwrap();
    let addresses = addresses(&OBJECT);
    let input = String::from_iter(addresses.iter().map(|it| format!("{it:#x}\n")));
    let mut symbolizer = tool("llvm-symbolizer");
    symbolizer.args(["--functions=none", "--basenames", "--obj"]);
    let output = pipe_unchecked(symbolizer.arg(file.path()), &input);
    let output = String::from_utf8(output.stdout).unwrap();
    let theirs: Vec<_> = output.split_terminator("\n\n").collect();
    assert_eq!(theirs.len(), addresses.len());

    let ours = DebugInfo::read(&OBJECT).unwrap().lines(&addresses);
    assert!(ours.iter().any(|lines| lines.len() > 1));
    for ((address, ours), theirs) in addresses.iter().zip(ours).zip(theirs) {
        let ours = ours.iter().map(|it| {
            let name = it.file.rsplit('/').next().unwrap();
            format!("{name}:{}:{}", it.line, it.column.unwrap_or(0))
        });
        let has_line = |place: &&str| !place.contains(":0:");
        let known = theirs.lines().take(1).all(|it| has_line(&it));
        let theirs = theirs.lines().filter(|it| known && has_line(it));
        assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs), "{address:#x}");
    }
}

#[test]
fn damaged_dwarf_costs_only_lines() {
    let addresses = Vec::from_iter(addresses(&OBJECT).into_iter().step_by(16));
    let whole = DebugInfo::read(&OBJECT).unwrap().lines(&addresses);
    let file = object::File::parse(&OBJECT[..]).unwrap();
    let sections = (file.sections()).filter(|it| it.name().unwrap().starts_with(".debug_"));
    let sections: Vec<_> = sections.map(|it| it.file_range().unwrap()).collect();
    let mut changed = 0;
    for seed in 0..400 {
        let [section, place, length, byte] = words(seed, 4)[..].try_into().unwrap();
        let (start, size) = sections[section as usize % sections.len()];
        let section = start as usize..(start + size) as usize;
        let mut damaged = OBJECT.clone();
        let rest = &mut damaged[section][place as usize % size as usize..];
        (rest.iter_mut().take(1 << (length % 10))).for_each(|it| *it = byte as u8);
        let lines = DebugInfo::read(&damaged).unwrap().lines(&addresses);
        assert_eq!(lines.len(), addresses.len());
        let mut names = lines.iter().flatten().map(|it| &it.file);
        assert!(names.all(|it| !it.contains(char::is_control)), "{seed}");
        changed += usize::from(lines != whole);
    }
    assert!(changed > 50, "the damage showed {changed} times");
}
