//! A free or resize that a tracker refused to pass on as it was given.

use core::alloc::Layout;
use core::fmt;

use crate::raw::notice::{self, Notice};
use crate::raw::route::past_context;
use crate::raw::stack::{CallStack, Resolver};

/// What was wrong with a [`BadFree`].
///
/// ```
/// assert_eq!(tacit_alloc::Mistake::AlreadyFreed.to_string(), "the block was already freed");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mistake {
    /// The address is that of one of the last 1,024 blocks to end.
    AlreadyFreed,
    /// The address is that of no live or recent block.
    UnknownAddress,
    /// The block is live, but it has this layout.
    WrongLayout(Layout),
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyFreed => f.write_str("the block was already freed"),
            Self::UnknownAddress => f.write_str("no block starts there"),
            Self::WrongLayout(layout) => {
                write!(f, "the block has {} bytes aligned to {}", layout.size(), layout.align())
            }
        }
    }
}

/// A free or resize that named no live block of a [`Tracking`](crate::Tracking), or gave the wrong
/// layout.
///
/// It prints with its caller, except inside an allocator, where symbols cannot be looked up.
///
/// ```
/// use std::{alloc::Layout, ptr::NonNull};
/// use tacit_alloc::{Allocator, Heap, Mistake, Tracking};
///
/// let tracking = Tracking::new(Heap);
/// // SAFETY: a tracker passes on only the frees of its own blocks.
/// unsafe { tracking.deallocate(NonNull::from(&7_u8), Layout::new::<u8>()) };
/// assert_eq!(tracking.bad_frees()[0].mistake, Mistake::UnknownAddress);
/// ```
#[derive(Clone)]
pub struct BadFree {
    /// The address that the caller gave.
    pub address: usize,
    /// The layout that the caller gave.
    pub layout: Layout,
    /// What was wrong with them.
    pub mistake: Mistake,
    /// Whether the call was a resize.
    pub is_resize: bool,
    pub(super) stack: CallStack,
}

impl BadFree {
    pub(super) fn post(&self) {
        notice::post(Notice {
            emit: |&[address, size, align, ..]| {
                tracing::error!(target: "tacit_alloc", address, size, align, "bad free");
            },
            figures: [self.address, self.layout.size(), self.layout.align(), 0, 0, 0],
        });
    }
}

impl fmt::Display for BadFree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, layout, mistake, .. } = self;
        let call = if self.is_resize { "resize" } else { "free" };
        let (size, align) = (layout.size(), layout.align());
        write!(f, "bad {call} of {size} bytes aligned to {align} at {address:#x}: {mistake}")?;
        if !notice::is_inside_allocator()
            && let Some(caller) = past_context(|| Resolver::default().first_caller(&self.stack))
        {
            write!(f, "\n  --> {caller}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for BadFree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for BadFree {}
