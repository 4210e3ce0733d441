//! Call stacks: raw addresses taken inside the allocator, and their meaning, found outside it.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use std::path::Path;

/// An unoptimised iterator chain can put some forty frames of std above its caller.
const DEPTH: usize = 64;

/// Return addresses, innermost first, then zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallStack([usize; DEPTH]);

impl CallStack {
    pub(crate) const UNKNOWN: Self = Self([0; DEPTH]);

    /// Allocates nothing, and takes no lock that is held while allocating.
    #[inline(never)]
    pub(crate) fn capture() -> Self {
        let mut stack = Self::UNKNOWN;
        let mut slots = stack.0.iter_mut();
        // SAFETY: what needs synchronising is symbolication. The system unwinders are thread-safe,
        // and around the one that is not (dbghelp) the crate takes a lock of its own.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                slots.next().map(|slot| *slot = frame.ip().addr()).is_some()
            });
        }
        stack
    }
}

/// A place in the program, as exactly as its debug information says.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallSite {
    function: Option<String>,
    /// `file:line:column`.
    location: Option<String>,
    /// Tells sites apart where there is no location.
    address: Option<usize>,
}

impl CallSite {
    pub(crate) fn has_location(&self) -> bool {
        self.location.is_some()
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, &self.function, self.address) {
            (Some(location), Some(function), _) => write!(f, "{location}, in `{function}`"),
            (Some(location), None, _) => f.write_str(location),
            (None, Some(function), _) => write!(f, "in `{function}`"),
            (None, None, Some(address)) => write!(f, "at address {address:#x}"),
            (None, None, None) => f.write_str("an unknown caller"),
        }
    }
}

#[derive(Clone, Debug)]
enum Frame {
    /// std, this crate, or glue between the two.
    Plumbing,
    /// std setting up a new thread, for which no caller can choose an allocator.
    ThreadStart,
    Caller(CallSite),
}

/// Resolves each address once.
#[derive(Debug, Default)]
pub(crate) struct Resolver(BTreeMap<usize, Vec<Frame>>);

impl Resolver {
    /// The first caller outside std and this crate, or `None` if std is setting up a thread.
    pub(crate) fn first_caller(&mut self, stack: &CallStack) -> Option<CallSite> {
        let mut nameless = Vec::new();
        for &address in stack.0.iter().take_while(|&&address| address != 0) {
            let frames = self.0.entry(address).or_insert_with(|| resolve(address));
            match frames.iter().find(|frame| !matches!(frame, Frame::Plumbing)) {
                Some(Frame::Caller(site)) => return Some(site.clone()),
                Some(_) => return None,
                None if frames.is_empty() => nameless.push(address),
                None => {}
            }
        }
        // With no symbols, nothing says where the plumbing ends.
        let function =
            (!nameless.is_empty()).then(|| format!("{nameless:#x?}").split_whitespace().collect());
        Some(CallSite { function, ..CallSite::default() })
    }
}

/// The frames at an address: more than one where calls were inlined, innermost first.
fn resolve(address: usize) -> Vec<Frame> {
    let mut frames = Vec::new();
    backtrace::resolve(core::ptr::without_provenance_mut(address), |symbol| {
        let function = symbol.name().map(|name| format!("{name:#}"));
        let name = function.as_deref().unwrap_or_default();
        let file = symbol.filename();
        frames.push(if name.contains("stack_overflow::") && is_plumbing_name(name) {
            Frame::ThreadStart
        } else if is_allocator_shim(name)
            || file.map_or_else(|| is_plumbing_name(name), is_plumbing_file)
        {
            Frame::Plumbing
        } else {
            let location = file.map(|file| locate(file, symbol.lineno(), symbol.colno()));
            let address = location.is_none().then_some(address);
            Frame::Caller(CallSite { function, location, address })
        });
    });
    frames
}

fn locate(file: &Path, line: Option<u32>, column: Option<u32>) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let mut location = file.strip_prefix(here).unwrap_or(file).display().to_string();
    location.extend([line, column].into_iter().flatten().map(|number| format!(":{number}")));
    location
}

/// `#[global_allocator]` defines these in the user's file.
fn is_allocator_shim(name: &str) -> bool {
    ["__rust_alloc", "__rust_realloc"].iter().any(|shim| name.contains(shim))
}

fn is_plumbing_file(file: &Path) -> bool {
    const FOLDERS: [&str; 6] = [
        "/rustc/",
        "/rust/deps/",
        "/lib/rustlib/src/",
        "/allocator-api2-0.",
        "/backtrace-0.",
        "/scoped-tls-1.",
    ];
    let text = file.to_string_lossy().replace('\\', "/");
    FOLDERS.iter().any(|folder| text.contains(folder))
        || ["library/std/", "library/core/", "library/alloc/"].iter().any(|it| text.starts_with(it))
        || file.starts_with(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
}

/// Goes by the first path in the name, which for `<T as Trait>::method` is the trait's.
fn is_plumbing_name(name: &str) -> bool {
    const CRATES: [&str; 8] = [
        "std",
        "core",
        "alloc",
        "hashbrown",
        "allocator_api2",
        "backtrace",
        "scoped_tls",
        "tacit_alloc",
    ];
    let before_path = name.split("::").next().unwrap_or_default();
    let krate = before_path.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
    krate.is_some_and(|krate| CRATES.contains(&krate))
}
