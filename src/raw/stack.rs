//! Call stacks: raw addresses taken inside the allocator, and their meaning, found outside it.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use std::path::{Path, PathBuf};

/// An unoptimised iterator chain can put some forty frames of std above its caller, and a handle
/// twenty more.
const DEPTH: usize = 96;

/// Return addresses, innermost first, then zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallStack([usize; DEPTH]);

impl CallStack {
    pub(crate) const UNKNOWN: Self = Self([0; DEPTH]);

    /// The stack that has these [`addresses`](Self::addresses).
    pub(crate) fn of(addresses: &[usize]) -> Self {
        Self(core::array::from_fn(|depth| addresses.get(depth).copied().unwrap_or(0)))
    }

    #[inline]
    pub(crate) fn addresses(&self) -> &[usize] {
        &self.0[..self.0.partition_point(|&address| address != 0)]
    }

    /// Does now what a first capture would need the dynamic loader's lock for. A thread that has
    /// that lock may allocate, so none may wait for it while it has an allocator's.
    #[inline]
    pub(crate) fn prepare() {
        #[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
        super::unwind::prepare();
    }

    /// Allocates nothing, and takes no lock that is held while allocating.
    pub(crate) fn capture() -> Self {
        Self::with_current(Self::of)
    }

    /// Like [`capture`](Self::capture), but only lends the addresses, which saves copying them.
    #[inline(always)]
    pub(crate) fn with_current<R>(f: impl FnOnce(&[usize]) -> R) -> R {
        #[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
        if let Some(addresses) = super::unwind::walk(&mut [core::mem::MaybeUninit::uninit(); DEPTH])
        {
            return f(addresses);
        }
        f(Self::ask_the_system().addresses())
    }

    #[inline(never)]
    fn ask_the_system() -> Self {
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
    pub(crate) function: Option<String>,
    pub(crate) location: Option<Location>,
    /// Tells sites apart where there is no location.
    address: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub(crate) file: PathBuf,
    pub(crate) line: u32,
    pub(crate) column: Option<u32>,
}

impl CallSite {
    pub(crate) fn has_location(&self) -> bool {
        self.location.is_some()
    }

    /// std has its own copies of these crates, which look like a caller's where they have no files.
    fn may_be_the_symbolizer(&self) -> bool {
        let name = self.function.as_deref().unwrap_or_default().trim_start_matches('<');
        ["addr2line::", "gimli::", "miniz_oxide::", "object::"]
            .iter()
            .any(|it| name.starts_with(it))
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.function.is_none() && self.location.is_none()
    }

    /// The function's name, or else the address.
    #[cfg(feature = "profiles")]
    pub(crate) fn function_name(&self) -> String {
        self.function.clone().unwrap_or_else(|| format!("{:#x}", self.address.unwrap_or(0)))
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, &self.function) {
            (Some(location), Some(function)) => write!(f, "{location}, in `{function}`"),
            (Some(location), None) => location.fmt(f),
            (None, Some(function)) => write!(f, "in `{function}`"),
            (None, None) => match self.address {
                Some(address) => write!(f, "at address {address:#x}"),
                None => f.write_str("an unknown caller"),
            },
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let here = std::env::current_dir().unwrap_or_default();
        write!(
            f,
            "{}:{}",
            self.file.strip_prefix(here).unwrap_or(&self.file).display(),
            self.line
        )?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

#[derive(Clone, Debug)]
enum Frame {
    /// std, this crate, or glue between the two.
    Plumbing(Purpose),
    /// std setting up a new thread, for which no caller can choose an allocator.
    ThreadSetup,
    /// The first function of one of std's threads. Beyond it is only the OS.
    ThreadStart,
    Caller(CallSite),
}

/// What a frame of plumbing says about the block that it allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Unknown,
    /// std makes it once, for the process or the thread, and keeps it.
    StdState,
    /// It is a writer's buffer, which is a test's captured output if `Printing` lies further out.
    Writing,
    Printing,
    /// It calls `main`, a thread's closure or a test.
    Entry,
}

impl Purpose {
    fn of(name: &str) -> Self {
        const STATE: [&str; 11] = [
            "std::io::stdio::stdin",
            "std::io::stdio::stdout",
            "std::backtrace_rs::symbolize",
            "std::panicking::default_hook",
            "std::sync::mpmc::context",
            "std::sys::thread_local::destructors",
            "std::thread::current::",
            // A scoped thread may free these only after its scope has ended.
            "std::thread::lifecycle::spawn_unchecked",
            "std::thread::thread::Thread::new",
            "std::sys::sync::once_box",
            "backtrace::symbolize::gimli",
        ];
        if STATE.iter().any(|path| name.contains(path)) {
            Self::StdState
        } else if name.contains("__rust_begin_short_backtrace") {
            Self::Entry
        } else if ["::_print", "::_eprint", "::print_to"]
            .iter()
            .any(|function| name.contains("std::io::stdio") && name.contains(function))
        {
            Self::Printing
        } else if name.contains("std::io::") && name.contains("write") {
            Self::Writing
        } else {
            Self::Unknown
        }
    }
}

/// Resolves each address once.
#[derive(Debug, Default)]
pub(crate) struct Resolver(BTreeMap<usize, Vec<Frame>>);

impl Resolver {
    fn frames(&mut self, address: usize) -> &[Frame] {
        self.0.entry(address).or_insert_with(|| resolve(address))
    }

    /// The callers outside std and this crate, innermost first. One with no symbol is an address.
    pub(crate) fn callers(&mut self, addresses: &[usize]) -> Vec<CallSite> {
        let mut callers = Vec::new();
        for &address in addresses {
            let frames = self.frames(address);
            if frames.is_empty() {
                callers.push(CallSite { address: Some(address), ..CallSite::default() });
            }
            for frame in frames {
                match frame {
                    Frame::Caller(site) => callers.push(site.clone()),
                    Frame::Plumbing(Purpose::Entry) | Frame::ThreadStart => return callers,
                    _ => {}
                }
            }
        }
        callers
    }

    /// Whether std allocated here for itself, so that no caller could free the block.
    pub(crate) fn is_kept_by_std(&mut self, addresses: &[usize]) -> bool {
        let (mut is_past_a_caller, mut is_writing) = (false, false);
        for &address in addresses {
            for frame in self.frames(address) {
                match (frame, is_past_a_caller) {
                    (Frame::Plumbing(Purpose::StdState | Purpose::Printing), false) => return true,
                    (Frame::Plumbing(Purpose::Writing), false) => is_writing = true,
                    // The caller was a `Display` or `Debug` that is being printed.
                    (Frame::Plumbing(Purpose::Printing), true) => return true,
                    (Frame::Plumbing(Purpose::Entry), _) => return false,
                    (Frame::Caller(site), _) if site.may_be_the_symbolizer() => {}
                    (Frame::Caller(_), _) if !is_writing => return false,
                    (Frame::Caller(_), _) => is_past_a_caller = true,
                    _ => {}
                }
            }
        }
        false
    }

    /// The first caller outside std and this crate, or `None` if std is setting up a thread.
    pub(crate) fn first_caller(&mut self, stack: &CallStack) -> Option<CallSite> {
        for &address in stack.addresses() {
            let frames = self.frames(address);
            match frames.iter().find(|frame| !matches!(frame, Frame::Plumbing(_))) {
                Some(Frame::Caller(site)) => return Some(site.clone()),
                Some(Frame::ThreadSetup) => return None,
                None if !frames.is_empty() => {}
                // A frame with no symbol may be the caller, so none further out can be blamed.
                _ => break,
            }
        }
        Some(CallSite::default())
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
            Frame::ThreadSetup
        } else if name.ends_with("thread_start") && file.is_none_or(is_plumbing_file) {
            Frame::ThreadStart
        } else if is_allocator_shim(name)
            || name == "__rust_try"
            || file.map_or_else(|| is_plumbing_name(name), is_plumbing_file)
        {
            Frame::Plumbing(Purpose::of(name))
        } else {
            // Zero stands for code that belongs to no one line or column.
            let [line, column] =
                [symbol.lineno(), symbol.colno()].map(|it| it.filter(|&it| it > 0));
            let location =
                file.zip(line).map(|(file, line)| Location { file: file.into(), line, column });
            let address = location.is_none().then_some(address);
            Frame::Caller(CallSite { function, location, address })
        });
    });
    frames
}

/// `#[global_allocator]` defines these in the user's file.
fn is_allocator_shim(name: &str) -> bool {
    ["__rust_alloc", "__rust_dealloc", "__rust_realloc"].iter().any(|shim| name.contains(shim))
}

fn is_plumbing_file(file: &Path) -> bool {
    const FOLDERS: [&str; 4] =
        ["/lib/rustlib/src/", "/allocator-api2-0.", "/backtrace-0.", "/scoped-tls-1."];
    const PREFIXES: [&str; 5] =
        ["/rustc/", "/rust/deps/", "library/std/", "library/core/", "library/alloc/"];
    let text = file.to_string_lossy().replace('\\', "/");
    FOLDERS.iter().any(|folder| text.contains(folder))
        || PREFIXES.iter().any(|prefix| text.starts_with(prefix))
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

/// Whether any frame is of a function with one of `names` in its path, as whole segments.
pub(crate) fn passes_through(stack: &CallStack, names: &[&str]) -> bool {
    let is_word = |it: Option<char>| it.is_some_and(|it| it.is_alphanumeric() || it == '_');
    let mut is_found = false;
    for &address in stack.addresses().iter().take_while(|_| !names.is_empty()) {
        backtrace::resolve(core::ptr::without_provenance_mut(address), |symbol| {
            let Some(path) = symbol.name() else { return };
            // A method's path may be spelled `<Type>::method`.
            let path = format!("{path:#}").replace(">::", "::");
            let mut matches = names.iter().flat_map(|&name| path.match_indices(name));
            is_found |= matches.any(|(at, name)| {
                !name.is_empty()
                    && !is_word(path[..at].chars().next_back())
                    && !is_word(path[at + name.len()..].chars().next())
            });
        });
    }
    is_found
}
