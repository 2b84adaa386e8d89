//! The disassembler on what no compiler would write. `aqlrt inspect`'s tests give it real kernels.

use aqlrt_emu::WaveSize;
use aqlrt_emu::disassembly::{Instruction, Listing, instructions};

use crate::tools::Build;
use crate::words;

fn texts(code: &[u8]) -> Vec<String> {
    let all = instructions(code, 0, WaveSize::Wave32);
    all.map(|it| it.to_string()).collect()
}

#[test]
fn every_byte_of_seeded_code_is_listed_once() {
    let words = words(8, 60_000);
    let code = &bytemuck::cast_slice::<_, u8>(&words)[1..];
    for size in [WaveSize::Wave32, WaveSize::Wave64] {
        let start = u64::MAX - 1000;
        let (mut listed, mut data) = (Vec::new(), 0);
        for instruction in instructions(code, start, size) {
            assert_eq!(
                instruction.address(),
                start.wrapping_add(listed.len() as u64)
            );
            assert_eq!(
                instruction.to_string().starts_with('.'),
                instruction.is_data()
            );
            data += usize::from(instruction.is_data());
            listed.extend_from_slice(instruction.encoding());
        }
        assert_eq!(listed, code);
        assert!((1000..40_000).contains(&data), "{data} words are data");
    }
}

#[test]
fn what_is_unknown_or_cut_off_is_data() {
    let move_literal = [0xff, 0x00, 0x80, 0xbe, 0x78, 0x56, 0x34, 0x12];
    assert_eq!(texts(&move_literal), ["s_mov_b32 s0, 0x12345678"]);
    assert_eq!(
        texts(&move_literal[..6]),
        [".long 0xbe8000ff", ".byte 0x78, 0x56"]
    );
    assert_eq!(texts(&[0xff; 4]), [".long 0xffffffff"]);
    assert_eq!(Instruction::read(&[], 0, WaveSize::Wave32), None);
}

#[test]
fn a_branch_knows_its_target() {
    let target =
        |word: u32| Instruction::read(&word.to_le_bytes(), 0x100, WaveSize::Wave64)?.target();
    assert_eq!(target(0xbfa0_fffd), Some(0xf8));
    assert_eq!(target(0xbfa5_0002), Some(0x10c));
    assert_eq!(target(0xbf80_0002), None);
}

#[test]
fn a_kernel_is_read_at_its_own_wave_size() {
    let object = Build::WAVE64.compile("KERNEL k(u32 *to) { *to = LOCAL_ID < 5 ? 3 : 9; }");
    let listing = Listing::new(&object, WaveSize::Wave32).unwrap();
    let [kernel] = listing.functions() else {
        panic!("{listing:?}");
    };
    let lines: Vec<_> = kernel.instructions().map(|it| it.to_string()).collect();
    assert!(
        lines.iter().any(|it| it.contains("_e32 vcc, ")),
        "{lines:#?}"
    );
    assert_eq!(lines.last().unwrap(), "s_endpgm");
    let name_at = |address| listing.function_at(address)?.name();
    assert_eq!(name_at(kernel.address() + 4).unwrap(), "k");
    assert_eq!(name_at(kernel.address() - 4), None);
}

#[test]
fn a_damaged_code_object_is_listed_or_refused() {
    let source = "NOINLINE u32 f(u32 x) { return x * x; } KERNEL k(u32 *to) { *to = f(*to); }";
    let object = Build::WAVE32.compile(source);
    let mut outcomes = [0; 2];
    for seed in 0..2000 {
        let mut damaged = object.clone();
        for word in words(seed, 8) {
            damaged[(word >> 8) as usize % object.len()] = word as u8;
        }
        let listing = Listing::new(&damaged, WaveSize::Wave32);
        outcomes[usize::from(listing.is_ok())] += 1;
        let functions = listing.iter().flat_map(Listing::functions);
        let listed = functions.flat_map(|it| it.instructions());
        assert!(listed.map(|it| it.encoding().len()).sum::<usize>() <= object.len());
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}
