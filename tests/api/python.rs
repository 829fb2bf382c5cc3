//! `import seggate`, from python/ and the module that scripts/test builds into it.

use std::process::Command;

use crate::support::{in_repo, output_of, python, seggate};

/// A Python that finds the package.
pub fn with_package() -> Command {
    let mut command = python();
    command.env("PYTHONPATH", in_repo("python"));
    command
}

#[test]
#[ignore = "needs the Python module and ffmpeg: run scripts/test"]
fn the_package_passes_its_own_tests_with_ffmpeg() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = with_package();
    command.env("SEGGATE_BINARY", seggate(folder.path()).get_program()).current_dir(&folder);
    output_of(command.args(["-m", "unittest", "discover", "--start-directory", &in_repo("tests/python")]));
}

#[test]
#[ignore = "needs the clients: run scripts/check-servers"]
fn the_real_client_supervision_takes_a_result() {
    let script = "import seggate
for conf in [0.25, 1]:
    found = seggate.Model()('inputs/test.png', conf=conf).to_supervision()
    print(len(found), found.mask is not None, int((found.area > 999).sum()), sorted(found['class_name'].tolist())[-1:])";
    let printed = output_of(with_package().args(["--clients", "-c", script]).current_dir(in_repo("")));
    assert_eq!(printed, "6 True 6 ['triangle']\n0 False 0 []\n");
}
