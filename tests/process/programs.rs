//! Builds the fixture's programs, each once, and runs them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::sync::OnceLock;

/// All of them share one build of the other crates, so only the last two steps are repeated.
#[derive(Clone, Copy, Debug)]
pub enum Program {
    Debug,
    Release,
    FatLto,
    /// With `panic = "abort"`, and with symbols but no lines, as cargo's release profile has it.
    Abort,
    DefaultToPanic,
    DefaultToNil,
    /// With `default-to-panic` too.
    #[cfg(target_os = "linux")]
    Stripped,
    /// Without `Implicit`.
    Bare,
    Plugin,
}

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture")
}

pub fn cargo_rustc() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["rustc", "--offline", "--package", "tacit-alloc-fixture"]);
    cargo.arg("--target-dir").arg(target_folder());
    // Bitcode lets the last step alone choose LTO.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes").env("CARGO_INCREMENTAL", "0");
    cargo.env_remove("CARGO_BUILD_TARGET");
    cargo.args(["--config", "profile.dev.package.'*'.debug=false"]);
    cargo
}

impl Program {
    pub fn path(self) -> &'static Path {
        static BUILT: [OnceLock<PathBuf>; 9] = [const { OnceLock::new() }; 9];
        BUILT[self as usize].get_or_init(|| self.build())
    }

    fn build(self) -> PathBuf {
        use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
        let mut cargo = cargo_rustc();
        let (target, file) = match self {
            Self::Bare => ("--bin=bare", format!("bare{EXE_SUFFIX}")),
            Self::Plugin => {
                ("--example=plugin", format!("examples/{DLL_PREFIX}plugin{DLL_SUFFIX}"))
            }
            _ => ("--bin=scenarios", format!("scenarios{EXE_SUFFIX}")),
        };
        if matches!(self, Self::Release | Self::FatLto) {
            for package in ["tacit-alloc", "tacit-alloc-fixture"] {
                for setting in ["opt-level=3", "debug-assertions=false", "debug='line-tables-only'"]
                {
                    cargo.args(["--config", &format!("profile.dev.package.{package}.{setting}")]);
                }
            }
        }
        cargo.arg(target).args::<&[&str], _>(match self {
            Self::FatLto => &["--", "-Clto=fat"],
            Self::Abort => &["--", "-Cpanic=abort", "-Cstrip=debuginfo"],
            Self::DefaultToPanic => &["--features=default-to-panic"],
            Self::DefaultToNil => &["--features=default-to-nil"],
            #[cfg(target_os = "linux")]
            Self::Stripped => &["--features=default-to-panic", "--", "-Cstrip=symbols"],
            _ => &[],
        });

        // The next build replaces the file, and may be another process's.
        fs::create_dir_all(target_folder()).unwrap();
        let lock = File::create(target_folder().join("programs.lock")).unwrap();
        lock.lock().unwrap();
        Outcome::of(&mut cargo).succeeds();
        let built = target_folder().join("debug").join(file);
        let path =
            built.with_file_name(format!("{self:?}-{}", built.file_name().unwrap().display()));
        let fresh = path.with_extension("new");
        let _ = fs::remove_file(&fresh);
        fs::hard_link(built, &fresh).unwrap();
        fs::rename(fresh, &path).unwrap();
        path
    }

    pub fn run(self, scenario: &str) -> Outcome {
        Outcome::of(Command::new(self.path()).args(scenario.split(' ')))
    }
}

pub struct Outcome {
    status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// All of it, for a failure's message.
    pub account: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } =
            command.current_dir(ROOT).env("RUST_BACKTRACE", "0").output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        let account = format!("{command:?}: {status}\n--- stdout\n{stdout}--- stderr\n{stderr}");
        Self { status, stdout, stderr, account }
    }

    #[track_caller]
    fn check(self, holds: impl FnOnce(&Self) -> bool, what: &str) -> Self {
        assert!(holds(&self), "expected {what}\n{}", self.account);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.check(|it| it.status.success(), "success")
    }

    /// Success with this on stdout, and nothing on stderr.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        self.succeeds().check(|it| it.stdout == stdout && it.stderr.is_empty(), stdout)
    }

    /// The status of a panic, and of cargo after a compile error.
    #[track_caller]
    pub fn fails(self) -> Self {
        self.check(|it| it.status.code() == Some(101), "status 101")
    }

    #[track_caller]
    pub fn aborts(self) -> Self {
        #[cfg(unix)]
        let aborted = std::os::unix::process::ExitStatusExt::signal(&self.status) == Some(6);
        #[cfg(not(unix))]
        let aborted = !matches!(self.status.code(), Some(0 | 101));
        self.check(|_| aborted, "an abort")
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.check(|it| it.stderr.contains(text), text)
    }

    /// Checks that the report has exactly these sites, in this order. Each is given by its size
    /// and the label on its line in one of the fixture's modules.
    #[track_caller]
    pub fn reports(self, module: &str, sites: &[(Option<usize>, &str)]) -> Self {
        let file = format!("tests/process/fixture/src/bin/scenarios/{module}.rs");
        let source = fs::read_to_string(Path::new(ROOT).join(&file)).unwrap();
        let stderr = self.stderr.replace('\\', "/");
        let errors: Vec<_> = stderr.split("error: allocation of ").skip(1).collect();
        assert_eq!(errors.len(), sites.len(), "{}", self.account);
        for (error, (size, label)) in errors.iter().zip(sites) {
            let line = source.lines().position(|it| it.ends_with(&format!("// {label}"))).unwrap();
            let size = size.map(|size| format!("{size} bytes")).unwrap_or_default();
            let is_right =
                error.starts_with(&size) && error.contains(&format!("--> {file}:{}:", line + 1));
            assert!(is_right, "expected {size} at `{label}`, line {}\n{}", line + 1, self.account);
        }
        self
    }
}
