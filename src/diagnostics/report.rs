//! `Report`: blocks that are still live, grouped by who allocated them.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::fmt;

use super::{LiveBlock, Tracking};
use crate::Heap;
use crate::context::with_allocator;
use crate::raw::route::past_context;
use crate::raw::stack::{CallSite, CallStack, Resolver};
use crate::router::witness::unwitnessed;

/// How many of the frames beyond a leak's first caller are printed.
const FURTHER_CALLERS: usize = 3;

/// Blocks that are still live, grouped by the first caller outside std, largest group first.
///
/// What std keeps for itself is left out: the buffers of stdio, a test's captured output, and the
/// state of threads and backtraces. That goes by call stacks and symbol names.
///
/// ```
/// use std::hint::black_box;
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let ((), report) = tacit_alloc::track(|| std::mem::forget(black_box(vec![0_u8; 24])));
/// assert_eq!((report.leaked_bytes(), report.leaked_blocks()), (24, 1));
/// assert!(report.to_string().starts_with("24 bytes in 1 block leaked"));
/// ```
#[derive(Clone)]
pub struct Report {
    blocks: Blocks,
    /// What the blocks did, as in "leaked".
    verb: &'static str,
}

#[derive(Clone)]
enum Blocks {
    Fixed(Vec<LiveBlock>),
    Following { tracker: Arc<Tracking<()>>, value_may_own_some: bool },
}

/// The blocks in a [`Report`] that one caller allocated.
///
/// ```
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
/// let (_, report) = tacit_alloc::track(|| std::hint::black_box(vec![0_u8; 24]).leak());
/// let largest = &report.leaks()[0];
/// assert_eq!((largest.bytes, largest.blocks), (24, 1));
/// println!("{}", largest.caller);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// The first caller outside std: its function, and with debug information its file and line.
    pub caller: String,
    /// The callers beyond that one, innermost first, on the path that accounts for most bytes.
    pub called_from: Vec<String>,
    /// The sum of the blocks' sizes.
    pub bytes: usize,
    /// How many blocks there are.
    pub blocks: usize,
}

impl Report {
    pub(super) fn of_survivors(blocks: Vec<LiveBlock>) -> Self {
        Self { blocks: Blocks::Fixed(blocks), verb: "survived" }
    }

    pub(super) fn of_leaks(blocks: Vec<LiveBlock>) -> Self {
        Self { blocks: Blocks::Fixed(blocks), verb: "leaked" }
    }

    /// A report of whatever is live in `tracker` each time that it is read.
    pub(super) fn following(tracker: Arc<Tracking<()>>, value_may_own_some: bool) -> Self {
        Self { blocks: Blocks::Following { tracker, value_may_own_some }, verb: "leaked" }
    }

    /// The sum of the blocks' sizes.
    pub fn leaked_bytes(&self) -> usize {
        self.leaks().iter().map(|leak| leak.bytes).sum()
    }

    /// How many blocks there are.
    pub fn leaked_blocks(&self) -> usize {
        self.leaks().iter().map(|leak| leak.blocks).sum()
    }

    /// Whether there are no blocks.
    pub fn is_empty(&self) -> bool {
        self.leaks().is_empty()
    }

    /// The groups, largest first.
    pub fn leaks(&self) -> Vec<Leak> {
        past_context(|| match &self.blocks {
            Blocks::Fixed(blocks) => group(blocks),
            Blocks::Following { tracker, .. } => group(&tracker.live_blocks()),
        })
    }

    /// Emits a `tracing` warning for each group, with the fields `bytes`, `blocks` and `caller`.
    pub fn log(&self) {
        let emit = || {
            if tracing::enabled!(target: "tacit_alloc", tracing::Level::WARN) {
                for Leak { caller, bytes, blocks, .. } in self.leaks() {
                    tracing::warn!(target: "tacit_alloc", bytes, blocks, caller, "{}", self.verb);
                }
            }
        };
        // What a subscriber keeps is no leak of an enclosing `track`.
        unwitnessed(|| with_allocator(Heap, emit));
    }
}

fn group(blocks: &[LiveBlock]) -> Vec<Leak> {
    let mut by_stack = BTreeMap::<&[usize], (usize, usize)>::new();
    for block in blocks {
        let (bytes, blocks) = by_stack.entry(block.stack.addresses()).or_default();
        *bytes += block.size;
        *blocks += 1;
    }
    by_caller(by_stack)
}

/// Merges the bytes and blocks of stacks by their first caller, less those that std keeps.
pub(super) fn by_caller<'a>(
    by_stack: impl IntoIterator<Item = (&'a [usize], (usize, usize))>,
) -> Vec<Leak> {
    let mut by_stack = Vec::from_iter(by_stack);
    by_stack.sort_by_key(|&(_, amount)| Reverse(amount));

    let mut resolver = Resolver::default();
    let mut by_caller = BTreeMap::<CallSite, Leak>::new();
    for (addresses, (bytes, blocks)) in by_stack {
        if resolver.is_kept_by_std(addresses) {
            continue;
        }
        let Some(caller) = resolver.first_caller(&CallStack::of(addresses)) else { continue };
        let leak = by_caller.entry(caller).or_insert_with_key(|caller| Leak {
            caller: caller.to_string(),
            called_from: resolver
                .callers(addresses)
                .iter()
                .skip(1)
                .map(ToString::to_string)
                .collect(),
            bytes: 0,
            blocks: 0,
        });
        leak.bytes = leak.bytes.saturating_add(bytes);
        leak.blocks += blocks;
    }
    let mut leaks = Vec::from_iter(by_caller.into_values());
    leaks.sort_by_key(|leak| Reverse((leak.bytes, leak.blocks)));
    leaks
}

fn write_amount(f: &mut fmt::Formatter<'_>, bytes: usize, blocks: usize) -> fmt::Result {
    let plural = |count| if count == 1 { "" } else { "s" };
    write!(f, "{bytes} byte{} in {blocks} block{}", plural(bytes), plural(blocks))
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_amount(f, self.bytes, self.blocks)?;
        write!(f, "\n  --> {}", self.caller)?;
        let shown = if f.alternate() { usize::MAX } else { FURTHER_CALLERS };
        self.called_from.iter().take(shown).try_for_each(|caller| write!(f, "\n      {caller}"))
    }
}

/// Shows three further callers for each group, or with `{:#}` all of them.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leaks = self.leaks();
        if leaks.is_empty() {
            return write!(f, "nothing {}", self.verb);
        }
        let bytes = leaks.iter().map(|leak| leak.bytes).sum();
        write_amount(f, bytes, leaks.iter().map(|leak| leak.blocks).sum())?;
        write!(f, " {}", self.verb)?;
        for leak in &leaks {
            f.write_str("\n\n")?;
            leak.fmt(f)?;
        }
        if let Blocks::Following { value_may_own_some: true, .. } = self.blocks {
            f.write_str("\n\nnote: what the returned value owns is listed until it is dropped")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
