//! Hints to the processor's cache.

/// The size of a line on most processors.
pub(crate) const LINE: usize = 64;

/// Starts loading the line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    cfg_select! {
        all(target_arch = "x86_64", target_feature = "sse", not(miri)) => {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: the target has SSE, and a prefetch never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
        }
        all(target_arch = "aarch64", not(miri)) => {
            // SAFETY: a prefetch never faults, and changes nothing that a program can see.
            unsafe {
                core::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
            }
        }
        _ => { let _ = address; }
    }
}
