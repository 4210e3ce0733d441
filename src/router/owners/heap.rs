//! Claims on heap blocks, which say who pays for each.
//!
//! They have a table of their own, so that handles never walk past them. No one lock
//! covers a payer's blocks, so each claim is changed under its own.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use super::{BUCKETS, Claim, GRANULE, Owner, PAGE, Table, insert, try_spare};
use crate::router::observers::{ActingAs, Caller};

static TABLE: Table = [const { AtomicPtr::new(ptr::null_mut()) }; BUCKETS];
/// Until a block has been marked, no free needs to look. Whoever is given that block sees this.
static ANY: AtomicBool = AtomicBool::new(false);

/// A heap may put two small blocks in one granule, so each offset in a granule has its own claims.
#[inline(always)]
fn page_of(address: usize) -> usize {
    (address / PAGE) | ((address % GRANULE) << (usize::BITS - GRANULE.ilog2()))
}

#[inline(always)]
fn claims_of(page: usize) -> impl Iterator<Item = &'static Claim> {
    // SAFETY: a claim is complete before it enters the table, and is never freed.
    let first = unsafe { TABLE[page % BUCKETS].load(Acquire).as_ref() };
    core::iter::successors(first, |claim| claim.next).filter(move |claim| claim.page == page)
}

/// Records that the caller's block is `owner`'s. False if there is no memory for that.
#[inline(always)]
pub(in crate::router) fn mark(address: usize, owner: Owner) -> bool {
    let page = page_of(address);
    claims_of(page).any(|claim| claim.owner() == Some(owner) && try_mark(claim, address, owner))
        || claims_of(page).any(|claim| claim.owner().is_none() && try_mark(claim, address, owner))
        || mark_afresh(page, address, owner)
}

#[inline(never)]
fn mark_afresh(page: usize, address: usize, owner: Owner) -> bool {
    let _unseen = ActingAs::new(Caller::Unseen);
    let Some(claim) = try_spare() else { return false };
    ANY.store(true, Relaxed);
    claim.mark(address);
    insert(&TABLE, claim, page, owner);
    true
}

#[inline(always)]
fn try_mark(claim: &Claim, address: usize, owner: Owner) -> bool {
    let _lock = claim.lock.lock();
    let is_open = claim.owner().is_none_or(|current| current == owner);
    if is_open {
        claim.owner.store(owner.as_ptr(), Relaxed);
        claim.mark(address);
    }
    is_open
}

/// False if the caller's block certainly has no mark.
#[inline(always)]
pub(in crate::router) fn may_be_marked(address: usize) -> bool {
    ANY.load(Relaxed) && !TABLE[address / PAGE % BUCKETS].load(Relaxed).is_null()
}

/// Takes the mark off the caller's block, if it has one, and gives its owner.
#[inline(always)]
pub(in crate::router) fn take(address: usize) -> Option<Owner> {
    if !ANY.load(Relaxed) {
        return None;
    }
    let claim = claims_of(page_of(address)).find(|claim| {
        let (word, bit) = claim.bit_of(address);
        word.load(Relaxed) & bit != 0
    })?;
    let (owner, _lock) = (claim.owner(), claim.lock.lock());
    claim.unmark(address);
    owner
}
