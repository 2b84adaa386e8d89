//! Finding HIP, and which GPU each of its devices is.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs, ptr};

use aqlrt::{Backend, ErrorKind, Runtime, hip};

use crate::hip_api::{Hip, load};
use crate::isolation::{alone, role};
use crate::llvm_support::output_of;
use crate::support::{assert_fails, runtime};

/// Asserts that HIP's devices are the GPUs with these indices, by where its memory lands too.
fn assert_devices(rt: &Runtime, indices: &[usize]) {
    for (device, &index) in (0..).zip(indices) {
        let gpu = hip::gpu(rt, device).unwrap();
        assert_eq!((gpu.index(), hip::device(&gpu).unwrap()), (index, device));
        let api = Hip::start();
        api.set_device(device);
        // SAFETY: it is never freed or used.
        let buffer = unsafe { hip::borrow(rt, api.malloc(1), 1) }.unwrap();
        let users = rt.gpus().filter(|gpu| buffer.is_open_to(gpu));
        assert_eq!(Vec::from_iter(users.map(|gpu| gpu.index())), [index]);
    }
}

/// Asserts that the process has one file of ROCr and one of HIP.
fn assert_one_copy_of_each() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    for name in ["libhsa-runtime64", "libamdhip64"] {
        let files = maps.lines().filter(|line| line.contains(name));
        let files = BTreeSet::from_iter(files.filter_map(|line| Some(line.split_once('/')?.1)));
        assert_eq!(files.len(), 1, "{files:?}");
    }
}

#[test]
fn hip_started_second_shares_our_rocr() {
    alone(&[], || {
        assert_devices(&runtime(), &[0, 1]);
        assert_one_copy_of_each();
    });
}

#[test]
fn hip_started_first_is_used_with_its_rocr_whatever_rocm_path_holds() {
    alone(&[], || {
        Hip::start();
        let decoy = tempfile::tempdir().unwrap();
        fs::create_dir(decoy.path().join("lib")).unwrap();
        for name in ["lib/libamdhip64.so", "lib/libhsa-runtime64.so.1"] {
            fs::write(decoy.path().join(name), "").unwrap();
        }
        let rt = with_rocm_path(decoy.path(), || {
            let rt = runtime();
            hip::gpu(&rt, 0).unwrap();
            rt
        });
        assert_devices(&rt, &[0, 1]);
        assert_one_copy_of_each();
    });
}

fn with_rocm_path<T>(prefix: &Path, work: impl FnOnce() -> T) -> T {
    assert!(role().is_some(), "the test must be alone in its process");
    let before = env::var_os("ROCM_PATH").unwrap();
    // SAFETY: the other threads are the runtimes', which read the environment only as they start.
    let set = |value: &OsStr| unsafe { env::set_var("ROCM_PATH", value) };
    set(prefix.as_os_str());
    let result = work();
    set(&before);
    result
}

fn with_reordered_devices(topology: &str, has_uuids: bool) {
    let variables = [
        ("AQLRT_EMU_GPUS", "3"),
        ("AQLRT_EMU_TOPOLOGY", topology),
        ("HIP_VISIBLE_DEVICES", "2,0"),
    ];
    alone(&variables, || {
        let (rt, kind) = (runtime(), ErrorKind::InvalidInput);
        let agents = rt.info().unwrap().agents;
        assert_eq!(agents.last().unwrap().uuid.is_some(), has_uuids);
        assert_devices(&rt, &[2, 0]);
        let hidden = hip::device(&rt.gpu(1).unwrap());
        assert_fails(hidden, kind, &["GPU 1", "HIP_VISIBLE_DEVICES"]);
        assert_fails(hip::gpu(&rt, 2), kind, &["no device 2", "sees 2"]);
        assert_fails(hip::gpu(&rt, -1), kind, &["no device -1"]);
    });
}

#[test]
fn reordered_devices_are_matched_by_uuid() {
    with_reordered_devices("", true);
}

#[test]
fn without_uuids_they_are_matched_by_pci_address() {
    with_reordered_devices("no-uuids", false);
}

#[test]
fn hip_may_see_no_device() {
    alone(&[("HIP_VISIBLE_DEVICES", "-1")], || {
        assert_fails(
            hip::gpu(&runtime(), 0),
            ErrorKind::InvalidInput,
            &["sees 0"],
        );
    });
}

/// Asserts that HIP is refused with these words, once a library made of `source` stands in for it.
fn assert_stand_in_is_refused(source: &str, parts: &[&str]) {
    alone(&[], || {
        let (rt, folder) = (runtime(), tempfile::tempdir().unwrap());
        fs::write(folder.path().join("hip.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "hip.c", "-o", "libamdhip64.so.6"]);
        output_of((cc.arg("-Wl,-soname,libamdhip64.so.6")).current_dir(&folder));
        load(folder.path().join("libamdhip64.so.6").to_str().unwrap());
        assert_fails(hip::gpu(&rt, 0), ErrorKind::System, parts);
    });
}

#[test]
fn an_incomplete_library_is_named_with_the_symbol() {
    let source = "void hipGetErrorName(void) {} void hipGetDeviceCount(void) {}";
    assert_stand_in_is_refused(source, &["libamdhip64", "`hipDeviceGetUuid`"]);
}

#[test]
fn a_library_with_a_rocr_of_its_own_is_refused() {
    let parts = ["libamdhip64", "another copy of ROCr", "libhsa-runtime64"];
    assert_stand_in_is_refused("void hsa_init(void) {}", &parts);
}

#[test]
fn a_library_that_cannot_be_loaded_is_named_and_can_be_supplied_later() {
    alone(&[], || {
        let (rt, prefix) = (runtime(), tempfile::tempdir().unwrap());
        // It hides any HIP of the machine's, which an absent file would not.
        fs::create_dir(prefix.path().join("lib")).unwrap();
        fs::write(prefix.path().join("lib/libamdhip64.so"), "").unwrap();
        let refused = with_rocm_path(prefix.path(), || hip::gpu(&rt, 0));
        assert_fails(refused, ErrorKind::System, &["libamdhip64.so", "ROCm"]);
        assert_devices(&rt, &[0, 1]);
    });
}

#[test]
fn the_emulators_own_back_end_refuses_all_of_it() {
    let rt = Runtime::builder().backend(Backend::Emu).build().unwrap();
    let (kind, parts) = (ErrorKind::Unsupported, ["emu back end", "HIP", "rocr"]);
    let (gpu, buffer) = (rt.gpu(0).unwrap(), rt.shared_buffer(&[0u8]).unwrap());
    assert_fails(hip::gpu(&rt, 0), kind, &parts);
    assert_fails(hip::device(&gpu), kind, &parts);
    assert_fails(hip::pointer(&buffer), kind, &parts);
    // SAFETY: it is empty.
    let empty = unsafe { hip::borrow::<u8>(&rt, ptr::null_mut(), 0) };
    assert_fails(empty, kind, &parts);
}
