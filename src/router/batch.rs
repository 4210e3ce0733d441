//! Frees. A thread collects its dead blocks by chunk, and splices each batch in one atomic step.

use core::cell::Cell;
use core::ptr;

use super::chunk::Chunk;
use super::node::{DeadList, Node, Origin};
use super::region::STRIDE;
use super::{parked, thread_exit, watch};

/// A thread can keep this many chunks from being reused by not flushing.
const SLOTS: usize = 64;

/// A thread that does not allocate from chunks may be short-lived, or past the point where
/// destructors run. Until it has freed this many blocks, it splices each at once.
const DIRECT_FREES: u32 = 256;

#[repr(align(16))]
struct Batch {
    /// The newest dead block, or [`closed`].
    head: Cell<*mut u8>,
    bytes: Cell<usize>,
}

struct Batches {
    slots: [Batch; SLOTS],
    /// The offset of each batch's oldest block.
    tails: [Cell<u16>; SLOTS],
    /// A bit for each slot in use.
    open: Cell<u64>,
    direct_frees: Cell<u32>,
}

#[inline(always)]
fn slot_of(address: usize) -> usize {
    address / STRIDE % SLOTS
}

/// An address that belongs to another slot, so that no block matches it.
const fn closed(slot: usize) -> *mut u8 {
    ptr::without_provenance_mut((slot ^ 1) * STRIDE)
}

std::thread_local! {
    static BATCHES: Batches = const {
        let mut slots = [const { Batch { head: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; SLOTS];
        let mut slot = 0;
        while slot < SLOTS {
            slots[slot].head = Cell::new(closed(slot));
            slot += 1;
        }
        Batches {
            slots,
            tails: [const { Cell::new(0) }; SLOTS],
            open: Cell::new(0),
            direct_frees: Cell::new(0),
        }
    };
}

/// Frees the block if this thread has a batch open for the chunk around it. That test also
/// shows that the block is a chunk's, so this is all that most frees run.
///
/// # Safety
/// `address` is a live block of any owner, and `size` its size rounded up to granules.
#[inline(always)]
pub(super) unsafe fn try_free(address: usize, size: usize) -> bool {
    // SAFETY: the caller's contract, and within reach the chunk is the block's owner.
    BATCHES
        .with(|batches| unsafe { batches.try_push(address, size, Origin::Block, watch::reach()) })
}

/// # Safety
/// The `size` bytes at `address` are whole granules that a lane handed out, and not used again.
#[inline]
pub(super) unsafe fn free(address: usize, size: usize, origin: Origin) {
    // SAFETY: the caller's contract.
    BATCHES.with(|batches| unsafe {
        if !batches.try_push(address, size, origin, STRIDE) {
            batches.open(address, size, origin);
        }
    });
}

/// Makes this thread's frees known to their chunks.
#[inline(always)]
pub(crate) fn flush() {
    BATCHES.with(|batches| {
        if batches.open.get() != 0 {
            batches.close_all();
        }
    });
}

impl Batches {
    /// # Safety
    /// As for [`free`], if `address` is within `reach` of an open batch.
    #[inline(always)]
    unsafe fn try_push(&self, address: usize, size: usize, origin: Origin, reach: usize) -> bool {
        let batch = &self.slots[slot_of(address)];
        let link = batch.head.get().addr() ^ address;
        if link >= reach {
            return false;
        }
        // The caller's pointer may not cover the whole granule. The head covers the chunk.
        let block = batch.head.get().with_addr(address);
        // SAFETY: the block is dead, aligned and at least a granule long.
        unsafe { block.cast::<Node>().write(Node::new(link, size, origin)) };
        batch.head.set(block);
        batch.bytes.set(batch.bytes.get() + size);
        true
    }

    /// # Safety
    /// As for [`free`].
    #[inline(never)]
    unsafe fn open(&self, address: usize, size: usize, origin: Origin) {
        let (slot, offset) = (slot_of(address), address % STRIDE);
        if self.open.get() >> slot & 1 != 0 {
            self.close(slot);
        }
        // SAFETY: the block is a chunk's; and it is dead, aligned and at least a granule long.
        let block = unsafe {
            let block = Chunk::around(address).at(offset);
            block.cast::<Node>().write(Node::new(0, size, origin));
            block
        };
        self.slots[slot].head.set(block);
        self.slots[slot].bytes.set(size);
        self.tails[slot].set(offset as u16);
        self.open.set(self.open.get() | 1 << slot);
        if !thread_exit::is_armed() {
            self.direct_frees.set(self.direct_frees.get().saturating_add(1));
            if self.direct_frees.get() <= DIRECT_FREES || !thread_exit::arm() {
                self.close(slot);
            }
        }
    }

    #[inline]
    fn close(&self, slot: usize) {
        let batch = &self.slots[slot];
        let head = batch.head.replace(closed(slot)).addr();
        self.open.set(self.open.get() & !(1 << slot));
        let tail = usize::from(self.tails[slot].get());
        let list = DeadList { head: head % STRIDE, tail, bytes: batch.bytes.get() };
        // SAFETY: the batch was open, so it lists freed blocks of the chunk around its head.
        unsafe { parked::splice(Chunk::around(head), list) };
    }

    #[inline(never)]
    fn close_all(&self) {
        while let open @ 1.. = self.open.get() {
            self.close(open.trailing_zeros() as usize);
        }
    }
}
