//! The calls to AddressSanitizer and Valgrind. Each does nothing if its checker is absent.

use core::arch::asm;
use core::mem::MaybeUninit;

/// AddressSanitizer has one state for each granule.
const GRANULE: usize = 8;

/// Valgrind's client requests.
const CHANGE_ERROR_DISABLEMENT: usize = 0x1801;
const MAKE_NO_ACCESS: usize = 0x4D43_0000;
const MAKE_DEFINED: usize = 0x4D43_0002;

/// The address of one of AddressSanitizer's functions, if it is linked. Stable Rust can declare a
/// weak symbol only in assembly.
macro_rules! weak {
    ($name:literal) => {{
        let address: *const ();
        // SAFETY: the table entry holds null, or the address of a function of that type.
        unsafe {
            asm!(
                concat!(".weak ", $name),
                concat!("mov {}, qword ptr [rip + ", $name, "@GOTPCREL]"),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
            core::mem::transmute::<*const (), Option<unsafe extern "C" fn(usize, usize)>>(address)
        }
    }};
}

fn ask_valgrind(request: usize, first: usize, second: usize) {
    let arguments = [request, first, second, 0, 0, 0];
    // SAFETY: the rotations add up to two full turns, so on a processor this changes only flags.
    // Valgrind knows the sequence, reads the arguments and answers in `rdx`.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") 0_usize => _,
            options(nostack),
        );
    }
}

pub(super) fn mark(address: usize, len: usize, is_dead: bool) {
    if len == 0 {
        return;
    }
    ask_valgrind(if is_dead { MAKE_NO_ACCESS } else { MAKE_DEFINED }, address, len);
    // A granule is dead only if all of it is, so threads with neighbouring blocks cannot race.
    let (down, up) = (|at: usize| at & !(GRANULE - 1), |at: usize| at.next_multiple_of(GRANULE));
    let (function, granules) = if is_dead {
        (weak!("__asan_poison_memory_region"), up(address)..down(address + len))
    } else {
        (weak!("__asan_unpoison_memory_region"), down(address)..up(address + len))
    };
    if let Some(function) = function.filter(|_| !granules.is_empty()) {
        // SAFETY: it changes only the sanitizer's own records.
        unsafe { function(granules.start, granules.len()) };
    }
}

/// Copies one value. AddressSanitizer does not check assembly, and Valgrind is told to look away.
///
/// # Safety
/// As for `ptr::copy_nonoverlapping`.
unsafe fn copy_unseen<T>(from: *const T, to: *mut T) {
    ask_valgrind(CHANGE_ERROR_DISABLEMENT, 1, 0);
    // SAFETY: the caller's contract.
    unsafe {
        asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") size_of::<T>() => _,
            options(nostack, preserves_flags),
        );
    }
    ask_valgrind(CHANGE_ERROR_DISABLEMENT, usize::MAX, 0);
}

pub(super) unsafe fn read<T>(from: *const T) -> T {
    let mut value = MaybeUninit::uninit();
    // SAFETY: the caller's contract, and the copy fills `value`.
    unsafe {
        copy_unseen(from, value.as_mut_ptr());
        value.assume_init()
    }
}

pub(super) unsafe fn write<T>(to: *mut T, value: T) {
    // SAFETY: the caller's contract. The value moves, so it is not dropped here.
    unsafe { copy_unseen(&*core::mem::ManuallyDrop::new(value), to) }
}
