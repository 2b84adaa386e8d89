//! The later workgroups of a large grid start in a quicker way, and full waves move rows at once.

use std::sync::LazyLock;

use crate::rig::Rig;
use crate::tools::Build;
use crate::words;

const SOURCE: &str = "
KERNEL mirror(GLOBAL u32 *out, const GLOBAL u32 *in) {
  SHARED u32 tile[128];
  tile[LOCAL_ID] = in[ID];
  barrier();
  out[ID] = tile[127 - LOCAL_ID];
}

// With a mask of all ones, lanes read neighbouring words.
KERNEL gather(GLOBAL u32 *out, const GLOBAL u32 *in, u64 mask) { out[ID] = in[(ID + 1ul) & mask]; }

KERNEL offsets(GLOBAL u32 *out, const GLOBAL u32 *in, u64 mask) {
  out[ID & 0xffffff] = in[(ID + 1) & (u32)mask & 0xffffff];
}";
const WORKGROUP: u16 = 128;
const ITEMS: u32 = 1000 * WORKGROUP as u32;

static OBJECTS: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [Build::WAVE32, Build::WAVE64].map(|it| it.compile(SOURCE)));

#[test]
fn every_workgroup_passes_its_barrier() {
    let (rig, input) = (Rig::new(), words(1, ITEMS as usize));
    let mirrored = input.chunks(128).flat_map(|group| group.iter().rev());
    let expected: Vec<_> = mirrored.copied().collect();
    for object in &*OBJECTS {
        let [out, input] = [(); 2].map(|()| rig.private(&input));
        let arguments = [out.address(), input.address()];
        rig.run(&rig.load(object), "mirror", (ITEMS, WORKGROUP), &arguments);
        assert!(out.read() == expected);
    }
}

#[test]
fn rows_are_moved_whole_only_if_every_lane_is_in_line() {
    let (rig, input) = (Rig::new(), words(2, ITEMS as usize));
    // The last wave is not full. A mask puts single lanes, or half a wave64, out of line.
    let items = ITEMS - 5;
    for (object, name) in OBJECTS
        .iter()
        .flat_map(|it| [(it, "gather"), (it, "offsets")])
    {
        let image = rig.load(object);
        for mask in [u64::MAX, 31, 63, !1, !32] {
            let picked = (0..u64::from(items)).map(|id| input[((id + 1) & mask) as usize]);
            let expected: Vec<_> = picked.chain([0; 5]).collect();
            for make in [Rig::private::<u32>, Rig::shared::<u32>] {
                let (out, input) = (make(&rig, &vec![0; input.len()]), make(&rig, &input));
                let arguments = [out.address(), input.address(), mask];
                rig.run(&image, name, (items, WORKGROUP), &arguments);
                assert!(out.read() == expected, "{name}, {mask:#x}");
            }
        }
    }
}

#[test]
fn a_row_that_ends_past_its_allocation_is_laid_to_its_last_lane() {
    let rig = Rig::new();
    for (object, place) in OBJECTS.iter().zip(["wave 3, lane 31", "wave 1, lane 63"]) {
        let image = rig.load(object);
        let [out, input] = [(); 2].map(|()| rig.private(&vec![0u32; ITEMS as usize]));
        for name in ["gather", "offsets"] {
            let arguments = [out.address(), input.address(), u64::MAX];
            let launch = rig.launch(&image, name, (ITEMS, WORKGROUP), &arguments);
            let report = rig.try_run(&launch).unwrap_err().to_string();
            for part in ["out-of-bounds load", "workgroup [999, 0, 0]", place] {
                assert!(report.contains(part), "no `{part}` in: {report}");
            }
        }
    }
}
