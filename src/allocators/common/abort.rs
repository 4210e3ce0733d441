//! Stopping the program from inside an allocator, where nothing may unwind.

use core::fmt::Display;

/// Runs `f`, and aborts if it unwinds.
#[inline(always)]
pub(crate) fn without_unwinding<R>(f: impl FnOnce() -> R) -> R {
    struct Unwinding;

    impl Drop for Unwinding {
        fn drop(&mut self) {
            abort(&"a panic reached an allocator");
        }
    }

    let unwinding = Unwinding;
    let result = f();
    core::mem::forget(unwinding);
    result
}

/// Prints `reason` and aborts, without allocating.
#[cfg(feature = "std")]
#[cold]
pub(crate) fn abort(reason: &dyn Display) -> ! {
    use std::io::Write;
    // `eprintln!` may panic, and a test harness would capture its text and then lose it.
    let _ = writeln!(std::io::stderr(), "tacit-alloc: {reason}");
    std::process::abort()
}

/// Hands `reason` to the panic handler. A panic cannot leave an `extern "C"` function.
#[cfg(not(feature = "std"))]
#[cold]
#[expect(improper_ctypes_definitions, reason = "only Rust calls it")]
pub(crate) extern "C" fn abort(reason: &dyn Display) -> ! {
    panic!("tacit-alloc: {reason}")
}
