//! The default context, for `main` and for tests.

use alloc::boxed::Box;
use core::cell::Cell;
use core::fmt;
use core::pin::pin;

use super::frame::Role;
use super::scope::Scope;
use super::source::{Origin, ScopeAllocator, Source};
use super::temp;
use crate::raw::route::{HAS_DEFAULT_FEATURE, past_context};
use crate::router::cover::{self, Cover};
use crate::router::require_installed;
use crate::{Heap, Nil, Panic};

/// Runs `f` in the default context, and then tears down this thread's temp allocator.
///
/// The default allocator is the heap, or what the feature `default-to-panic` or `default-to-nil`
/// makes it. On the main thread, those features also cover every thread that has no context of its
/// own. Calls may nest, and run on many threads at once.
///
/// std allocates while it sets a thread up, and that is allowed. Under `default-to-nil` on Unix, a
/// thread that C code started looks the same at first, so its first eight requests are served.
///
/// ```
/// use tacit_alloc::{Implicit, runtime};
///
/// #[global_allocator]
/// static ALLOCATOR: Implicit = Implicit::system();
///
/// fn main() {
///     runtime::run(|| println!("hello"))
/// }
/// ```
///
/// # Panics
/// If `Implicit` is not the global allocator. Under `default-to-panic`, after `f`, if anything
/// allocated without choosing an allocator.
#[track_caller]
pub fn run<R>(f: impl FnOnce() -> R) -> R {
    Builder::new().run(f)
}

/// [`run`] with settings.
///
/// ```
/// use tacit_alloc::{Arena, runtime};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let arena = Arena::new();
/// let text = runtime::Builder::new().allocator(&arena).temp_size(16 << 20).run(|| 42.to_string());
/// assert_eq!((text.as_str(), arena.stats().allocations), ("42", 1));
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder<'a> {
    allocator: Option<Box<dyn ScopeAllocator + 'a>>,
    temp_backing: Option<Box<dyn ScopeAllocator + 'a>>,
    temp_size: Option<usize>,
}

impl<'a> Builder<'a> {
    /// The settings of [`run`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the default allocator, in place of the heap or a default feature's choice.
    pub fn allocator(self, allocator: impl ScopeAllocator + 'a) -> Self {
        Self { allocator: Some(past_context(|| Box::new(allocator))), ..self }
    }

    /// Makes all temp memory come from `allocator`, as [`with_temp`](super::with_temp) does.
    pub fn temp_backing(self, allocator: impl ScopeAllocator + 'a) -> Self {
        Self { temp_backing: Some(past_context(|| Box::new(allocator))), ..self }
    }

    /// Sets how much this thread's temp allocator keeps between uses, until it is torn down.
    ///
    /// Guards keep up to `bytes` for the arenas that they lend (4 MiB by default). `Temp` keeps up
    /// to `bytes` of chunks as well; by default it leaves them to the pool that all arenas share.
    pub fn temp_size(self, bytes: usize) -> Self {
        Self { temp_size: Some(bytes), ..self }
    }

    /// Like [`run`], with these settings.
    #[track_caller]
    pub fn run<R>(self, f: impl FnOnce() -> R) -> R {
        require_installed("`runtime::run`");
        // Each makes its buffer on first use, which no caller can be asked to choose an allocator for.
        past_context(|| (std::io::stdout(), std::io::stdin()));
        let _running = Running::new();
        if let Some(bytes) = self.temp_size {
            temp::set_size(bytes);
        }
        let is_default = self.allocator.is_none();
        let temp = self.temp_backing.as_ref().map(|backing| backing.source());
        let temp =
            temp.or_else(|| (is_default && cfg!(feature = "default-to-nil")).then(|| Nil.source()));
        let mut temp = pin!(temp.map(|source| Scope::<true>::of(source, Role::Replacement)));
        if let Some(temp) = temp.as_mut().as_pin_mut() {
            temp.enter();
        }
        let source = self.allocator.as_deref().unwrap_or(DEFAULT).source();
        let cover =
            (is_default && HAS_DEFAULT_FEATURE && is_main_thread()).then(|| cover_of(&source));
        Scope::<false>::of(source, Role::Allocator).run(|| {
            // Lifted before the scope ends, so that its report misses nothing.
            let _covering = cover.map(|cover| Covering(cover::replace(cover)));
            f()
        })
    }
}

const DEFAULT: &dyn ScopeAllocator = if cfg!(feature = "default-to-panic") {
    &Panic
} else if cfg!(feature = "default-to-nil") {
    &Nil
} else {
    &Heap
};

fn is_main_thread() -> bool {
    std::thread::current().name() == Some("main")
}

fn cover_of(source: &Source) -> Cover {
    match source.clone().0 {
        Origin::Nil => Cover::Nil,
        Origin::Panic { log, .. } => Cover::Panic(log),
        _ => Cover::Heap,
    }
}

/// Restores the cover that it holds.
struct Covering(Cover);

impl Drop for Covering {
    fn drop(&mut self) {
        cover::replace(self.0.clone());
    }
}

std::thread_local! {
    static IS_RUNNING: Cell<bool> = const { Cell::new(false) };
}

struct Running {
    is_nested: bool,
}

impl Running {
    fn new() -> Self {
        Self { is_nested: IS_RUNNING.replace(true) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        IS_RUNNING.set(self.is_nested);
        if !self.is_nested {
            temp::tear_down();
        }
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("temp_size", &self.temp_size).finish_non_exhaustive()
    }
}
