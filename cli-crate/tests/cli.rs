//! The command, run as a user runs it. `tests/numpy` compares its results with NumPy's.

use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

/// Whether it succeeded, and its two outputs.
fn run(folder: &(impl AsRef<Path> + ?Sized), arguments: &str) -> (bool, String, String) {
    let binary =
        std::env::var_os("WARPWRIGHT_BINARY").unwrap_or(env!("CARGO_BIN_EXE_warpwright").into());
    let output =
        Command::new(binary).current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

/// A folder with `x.npy`, which holds 0.1, -3 and 2.5, and a copy that is cut short.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }");
    let data = [0.1f32, -3.0, 2.5].map(f32::to_le_bytes).concat();
    let file = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &data].concat();
    fs::write(folder.path().join("x.npy"), &file).unwrap();
    fs::write(folder.path().join("short.npy"), &file[..file.len() - 1]).unwrap();
    folder
}

#[test]
fn the_demo_passes_and_names_its_device() {
    let (passed, out, log) = run(".", "demo");
    assert!(
        passed && out.lines().count() >= 3 && out.lines().all(|line| line.ends_with(": ok")),
        "{out}{log}"
    );
    assert!(log.starts_with("device: cpu (") || log.starts_with("device: cuda:0 ("), "{log}");
}

#[test]
fn the_doctor_reports_on_any_machine() {
    let (passed, out, _) = run(".", "doctor");
    assert!(passed && out.contains("\ndriver: ") && out.ends_with("cpu: ready\n"), "{out}");
}

#[test]
fn results_are_bare_and_outputs_read_back() {
    let folder = folder();
    assert_eq!(run(&folder, "--device cpu min x.npy"), (true, "-3.0\n".into(), String::new()));
    assert!(run(&folder, "square x.npy -o x.npy").0);
    assert_eq!(run(&folder, "min x.npy").1, "0.010000001\n");
}

#[test]
fn a_chosen_gpu_is_never_swapped_for_the_cpu() {
    let (passed, out, log) = run(&folder(), "--device cuda:99 sum x.npy");
    assert!(!passed && out.is_empty() && log.starts_with("error: "), "{log}");
}

#[test]
fn a_failed_run_leaves_the_output_untouched() {
    let folder = folder();
    fs::write(folder.path().join("out.npy"), "precious").unwrap();
    let (passed, _, log) = run(&folder, "--device cpu add x.npy short.npy -o out.npy");
    assert!(!passed && log.contains("short.npy: it is truncated"), "{log}");
    assert_eq!(fs::read_to_string(folder.path().join("out.npy")).unwrap(), "precious");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

/// `tests/starter/check` builds and runs such a project.
#[test]
fn a_new_project_takes_its_folders_name_and_overwrites_nothing() {
    let folder = folder();
    assert!(run(&folder, "new my-kernels --git file:///repository").0);
    let read = |file| fs::read_to_string(folder.path().join("my-kernels").join(file)).unwrap();
    assert!(read("Cargo.toml").contains("warpwright = { git = \"file:///repository\" }"));
    assert!(read("src/main.rs").starts_with("use my_kernels::"));
    for (arguments, cause) in [
        ("new my-kernels --git x", "not an empty folder"),
        ("new 2d --git x", "cannot name a project"),
        ("new core --git x", "cannot name a project"),
        ("new other --path .", "not a checkout"),
    ] {
        let (passed, _, log) = run(&folder, arguments);
        assert!(!passed && log.contains(cause), "{log}");
    }
    assert!(!folder.path().join("other").exists());
}
