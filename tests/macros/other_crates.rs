//! Tests that compile a user's crate.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn misuse_is_an_error_at_the_users_tokens() {
    trybuild::TestCases::new().compile_fail("tests/macros/misuse/*.rs");
}

#[test]
fn the_macros_work_under_another_crate_name_on_edition_2021() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("renamed");
    let quoted = |path: &Path| serde_json::to_string(path).unwrap();
    let manifest = format!(
        r#"
        package = {{ name = "renamed", edition = "2021" }}
        bin = [{{ name = "renamed", path = {} }}]
        dependencies.other-name = {{ package = "tacit-alloc", path = {}, features = ["gc"] }}
        workspace = {{}}
        "#,
        quoted(&root.join("tests/macros/renamed/program.rs")),
        quoted(root),
    );
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    // The same versions, which are already downloaded.
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let run = Command::new(env!("CARGO")).args(["run", "--offline"]).current_dir(package).output();
    let run = run.unwrap();
    let stderr = String::from_utf8_lossy(&run.stderr);
    assert_eq!(String::from_utf8_lossy(&run.stdout), "1 2 4\n", "{stderr}");
    assert!(run.status.success(), "{stderr}");
}
