//! The fronts of the procedural macros. They pass `$crate`, so they work under any crate name.

/// Runs a block with the given allocator as the context's, and gives the block's value.
///
/// The allocator is `&Arena`, `&Handle<_>` (or `&mut` of either), `Temp`, `Heap`, `Nil` or
/// `Panic`. The block is not a closure: `?`, `return`, `break` and `continue` work as usual, and
/// every way out restores the enclosing allocator. Values made in the block may outlive it.
///
/// An `.await` written in the block is a compile error, unless it is inside an `async` block,
/// closure or function there. Use `fut.with_allocator(a)` instead.
#[macro_export]
macro_rules! with_allocator {
    ($($arguments:tt)*) => {
        $crate::__macros::with_allocator!($crate $($arguments)*)
    };
}

/// Gives a block a fresh temp region, reclaims the region at the end, and gives the block's value.
///
/// The context's allocator does not change, so a result still goes where the caller wants it.
/// Temp blocks that are live at the end survive until they are freed.
///
/// `temp_guard!(|temp| ..)` also lends the region as an arena. The borrow checker keeps its
/// references inside the guard, and they are reclaimed outright.
///
/// Neither form is a closure: `?`, `return`, `break` and `continue` work as usual. As in
/// [`with_allocator!`], `.await` is a compile error.
#[macro_export]
macro_rules! temp_guard {
    ($($arguments:tt)*) => {
        $crate::__macros::temp_guard!($crate $($arguments)*)
    };
}

/// Like [`format!`](std::format), but the `String` comes from the temp allocator.
#[macro_export]
macro_rules! tformat {
    ($($arguments:tt)*) => {{
        $crate::__private::tformat(::core::format_args!($($arguments)*))
    }};
}
