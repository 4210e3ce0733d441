//! Dead memory as a linked list, written into the dead memory itself.

use super::region::STRIDE;

/// Sizes and addresses in a chunk are multiples of this, so any block can hold a node.
pub(super) const GRANULE: usize = 8;

/// Cannot overflow for the size of a `Layout`.
#[inline(always)]
pub(super) const fn round_up(size: usize) -> usize {
    (size + GRANULE - 1) & !(GRANULE - 1)
}

/// What a stretch of dead memory was. Only the count of survivors cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Block = 0,
    /// Padding, or the end of a block that shrank.
    Offcut = 1,
    /// Room that was never handed out.
    Hole = 2,
}

/// From the lowest bit: the link, the size and the origin, 16 bits each.
///
/// The link is the XOR of this node's address and the next one's, which a free has at hand from
/// testing that both are in one chunk. Zero ends the list.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(super) struct Node(u64);

impl Node {
    #[inline(always)]
    pub(super) fn new(link: usize, size: usize, origin: Origin) -> Self {
        Self(link as u64 | (size as u64) << 16 | (origin as u64) << 32)
    }

    /// The link from the node at offset `from` to the one at `to`.
    pub(super) fn link(from: usize, to: Option<usize>) -> usize {
        to.map_or(0, |to| from ^ to)
    }

    pub(super) fn with_link(self, link: usize) -> Self {
        Self(self.0 & !(STRIDE as u64 - 1) | link as u64)
    }

    /// The offset of the next node, given this one's.
    pub(super) fn next(self, offset: usize) -> Option<usize> {
        let link = usize::from(self.0 as u16);
        (link != 0).then_some(offset ^ link)
    }

    pub(super) fn size(self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    pub(super) fn origin(self) -> Origin {
        match self.0 >> 32 {
            0 => Origin::Block,
            1 => Origin::Offcut,
            _ => Origin::Hole,
        }
    }
}

/// Nodes in one chunk, linked from offset `head` to offset `tail`.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeadList {
    pub(super) head: usize,
    pub(super) tail: usize,
    pub(super) bytes: usize,
}
