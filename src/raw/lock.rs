//! A lock that never allocates, for code that the global allocator can reach.

use core::sync::atomic::{AtomicBool, Ordering};

/// A lock that never allocates: it spins briefly, then yields to the OS where there is one.
///
/// `parking_lot` allocates while it holds its own locks, and std's mutex allocates on some
/// platforms, so neither can guard an allocator that a scope or the whole program uses.
///
/// ```
/// let total = lock_api::Mutex::<tacit_alloc::SpinLock, u32>::new(1);
/// *total.lock() += 1;
/// assert_eq!(total.into_inner(), 2);
/// ```
#[derive(Debug)]
pub struct SpinLock(AtomicBool);

pub(crate) type Mutex<T> = lock_api::Mutex<SpinLock, T>;

impl SpinLock {
    #[cold]
    fn wait(&self) {
        let mut spins = 0_u32;
        while lock_api::RawMutex::is_locked(self) {
            spins = spins.saturating_add(1);
            pause(spins);
        }
    }
}

/// Sleeping in the end lets a holder of lower priority run, which yielding does not.
#[cfg(all(feature = "std", any(unix, windows)))]
fn pause(spins: u32) {
    match spins {
        0..64 => core::hint::spin_loop(),
        64..128 => std::thread::yield_now(),
        _ => std::thread::sleep(core::time::Duration::from_micros(50)),
    }
}

#[cfg(not(all(feature = "std", any(unix, windows))))]
fn pause(_spins: u32) {
    core::hint::spin_loop();
}

// SAFETY: only the caller that swaps `false` for `true` holds the lock, and its acquire pairs
// with the release in `unlock`.
unsafe impl lock_api::RawMutex for SpinLock {
    const INIT: Self = Self(AtomicBool::new(false));
    type Guard = ();

    #[inline]
    fn lock(&self) {
        while self.try_lock().is_none() {
            self.wait();
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<()> {
        (!self.0.swap(true, Ordering::Acquire)).then_some(())
    }

    #[inline]
    unsafe fn unlock(&self, (): ()) {
        self.0.store(false, Ordering::Release);
    }

    fn is_locked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
