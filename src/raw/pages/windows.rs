//! Pages on Windows. `unix.rs` states each function's contract.

use core::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_NOACCESS, PAGE_READWRITE,
    VirtualAlloc, VirtualFree, VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

pub(crate) fn page_size() -> usize {
    let mut info = SYSTEM_INFO::default();
    // SAFETY: `info` is writable.
    unsafe { GetSystemInfo(&mut info) };
    info.dwPageSize as usize
}

pub(crate) fn address_space_limit() -> usize {
    usize::MAX
}

pub(crate) fn reserve(len: usize) -> Option<NonNull<u8>> {
    // SAFETY: a reservation at an address of the system's choice replaces nothing.
    NonNull::new(unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE, PAGE_NOACCESS) }.cast())
}

#[must_use]
pub(crate) unsafe fn commit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the range is the caller's, and committing a page twice keeps its contents.
    !unsafe { VirtualAlloc(start.as_ptr().cast(), len, MEM_COMMIT, PAGE_READWRITE) }.is_null()
}

pub(crate) unsafe fn discard(start: NonNull<u8>, len: usize) {
    // SAFETY: nothing needs the contents. Unlocking pages that are not locked takes them out of
    // the working set, and reports an error that means nothing here.
    unsafe {
        VirtualAlloc(start.as_ptr().cast(), len, MEM_RESET, PAGE_READWRITE);
        VirtualUnlock(start.as_ptr().cast(), len);
    }
}

#[must_use]
pub(crate) unsafe fn decommit(start: NonNull<u8>, len: usize) -> bool {
    // SAFETY: the range is the caller's and unused. A length of zero would mean the whole
    // reservation.
    len == 0 || unsafe { VirtualFree(start.as_ptr().cast(), len, MEM_DECOMMIT) } != 0
}

pub(crate) unsafe fn release(start: NonNull<u8>, _len: usize) {
    // SAFETY: `start` is the base of an unused reservation.
    unsafe { VirtualFree(start.as_ptr().cast(), 0, MEM_RELEASE) };
}

/// Windows uses large pages only on request.
pub(crate) unsafe fn forbid_huge_pages(_start: NonNull<u8>, _len: usize) {}

/// Committed pages fault in one by one.
pub(crate) unsafe fn populate(_start: NonNull<u8>, _len: usize) {}
