//! Who pays for this thread's memory, and the accounts that blocks are charged to.
//!
//! A heap block is marked with its account. A chunk has one account, or none, for all that is live
//! in it: a lane charges for what its cursor has passed, and a splice credits what has died. Either
//! way an account's balance is the bytes that still name it, so it lives until that is zero and no
//! [`Payer`] is left.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicI64, AtomicU64};

use super::{Lane, batch, observers};
use crate::raw::route::{self, Kind};

/// The most that a thread charges or credits its own payer before it tells the others.
const MOST_OWED: i64 = 64 * 1024;
/// Part of the balance while there is a [`Payer`], whose threads may owe some of the rest.
const OPEN: i64 = 1 << 62;

/// Ticks at each overrun of any meter.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// One budget's figures.
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) limit: usize,
    /// A free may be credited before its thread has made the charge known.
    used: AtomicI64,
    /// The clock, and `used`, at the last charge that left it over the limit.
    overran_at: AtomicU64,
    overran_to: AtomicI64,
}

/// A moment, for asking whether a meter has overrun since.
#[derive(Clone, Copy)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) fn now() -> Self {
        Self(CLOCK.load(Relaxed))
    }
}

fn to_size(bytes: i64) -> usize {
    usize::try_from(bytes.max(0)).unwrap_or(usize::MAX)
}

impl Meter {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, used: 0.into(), overran_at: 0.into(), overran_to: 0.into() }
    }

    pub(crate) fn used(&self) -> usize {
        to_size(self.used.load(Relaxed))
    }

    /// What it overran to, if it has since `moment`.
    pub(crate) fn overrun_since(&self, moment: Moment) -> Option<usize> {
        (self.overran_at.load(Acquire) > moment.0).then(|| to_size(self.overran_to.load(Relaxed)))
    }

    /// Gives the room that is left, which is negative past the limit.
    fn add(&self, bytes: i64) -> i64 {
        let used = if bytes == 0 {
            self.used.load(Relaxed)
        } else {
            self.used.fetch_add(bytes, Relaxed) + bytes
        };
        let room = i64::try_from(self.limit).unwrap_or(i64::MAX).saturating_sub(used);
        if room < 0 && bytes > 0 {
            self.overran_to.store(used, Relaxed);
            self.overran_at.fetch_max(CLOCK.fetch_add(1, Relaxed) + 1, AcqRel);
        }
        room
    }
}

#[derive(Debug)]
struct Books {
    balance: AtomicI64,
    /// Those of the budgets that were entered, each once.
    meters: Box<[Arc<Meter>]>,
}

/// The identity of some books, which says nothing of whether they are alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Account(NonNull<Books>);

impl Account {
    pub(super) fn at(identity: NonNull<()>) -> Self {
        Self(identity.cast())
    }

    pub(super) fn identity(self) -> NonNull<()> {
        self.0.cast()
    }

    /// # Safety
    /// The account is alive.
    #[inline]
    pub(super) unsafe fn charge(self, bytes: usize) {
        if current() == Some(self) {
            charge_current(bytes);
        } else {
            // SAFETY: the caller's contract.
            unsafe { self.post(bytes as i64) };
        }
    }

    /// # Safety
    /// `bytes` were charged to it, and have not been credited. If that is none, others have.
    #[inline]
    pub(super) unsafe fn credit(self, bytes: usize) {
        if current() != Some(self) {
            // SAFETY: those bytes keep it alive.
            unsafe { self.post(-(bytes as i64)) };
        } else if TAB.with(|tab| tab.add(-(bytes as i64))) < -MOST_OWED {
            publish();
        }
    }

    /// Changes the balance and the meters. Gives the least room that any of them has left.
    ///
    /// # Safety
    /// The account is alive, and a negative change is the caller's share of the balance.
    #[inline(never)]
    unsafe fn post(self, bytes: i64) -> i64 {
        // SAFETY: the caller's contract.
        let meters = unsafe { &self.0.as_ref().meters };
        let room = meters.iter().map(|meter| meter.add(bytes)).fold(i64::MAX, i64::min);
        if bytes != 0 {
            // SAFETY: the caller's contract.
            unsafe { self.change_balance(bytes) };
        }
        room
    }

    /// # Safety
    /// As for [`post`](Self::post).
    unsafe fn change_balance(self, by: i64) {
        // SAFETY: alive until the change. Whoever brings it to zero was its last user.
        unsafe {
            if (*self.0.as_ptr()).balance.fetch_add(by, AcqRel) + by == 0 {
                let books = Box::from_raw(self.0.as_ptr());
                observers::bookkeeping(|| drop(books));
            }
        }
    }
}

/// Keeps an account open for charges.
#[derive(Clone, Debug)]
pub(crate) struct Payer(Arc<Open>);

#[derive(Debug)]
struct Open(Account);

// SAFETY: books hold only atomics and `Arc`s of atomics.
unsafe impl Send for Open {}
// SAFETY: as for `Send`.
unsafe impl Sync for Open {}

impl Drop for Open {
    fn drop(&mut self) {
        // SAFETY: this is the share that `Payer::joining` gave it.
        unsafe { self.0.change_balance(-OPEN) };
    }
}

impl Payer {
    fn meters(&self) -> &[Arc<Meter>] {
        // SAFETY: an open account is alive.
        unsafe { &self.0.0.0.as_ref().meters }
    }

    /// The thread's payer.
    #[inline]
    pub(crate) fn current() -> Option<Self> {
        current()?;
        TAB.with(|tab| {
            let payer = tab.payer.take();
            let copy = Option::clone(&payer);
            tab.payer.set(payer);
            copy
        })
    }

    /// The thread's payer, with `meters` added. That is `ready`, if it has just the right ones.
    pub(crate) fn joining(meters: &[Arc<Meter>], ready: Option<Self>) -> Self {
        let outer = Self::current();
        let outers = outer.as_ref().map_or(&[][..], Self::meters);
        let is_new = |meter: &&Arc<Meter>| !outers.iter().any(|it| Arc::ptr_eq(it, meter));
        let all = || outers.iter().chain(meters.iter().filter(is_new));
        let fits = |it: &&Self| it.meters().iter().map(Arc::as_ptr).eq(all().map(Arc::as_ptr));
        outer.iter().chain(&ready).find(fits).cloned().unwrap_or_else(|| {
            route::past_context(|| {
                let books = Books { balance: OPEN.into(), meters: all().cloned().collect() };
                Self(Arc::new(Open(Account(NonNull::from(Box::leak(Box::new(books)))))))
            })
        })
    }

    /// Adds this payer's budgets to those of the thread.
    pub(crate) fn join(&self) -> Paying {
        Paying::new(Some(Self::joining(self.meters(), Some(self.clone()))))
    }
}

/// This thread's dealings with its payer.
struct Tab {
    /// That of `payer`, which keeps it open.
    account: Cell<Option<Account>>,
    payer: Cell<ManuallyDrop<Option<Payer>>>,
    /// Charges less credits that the account has not been told of.
    owed: Cell<i64>,
    /// Owing more than this may be an overrun, which must not go unseen.
    allowance: Cell<i64>,
}

std::thread_local! {
    static TAB: Tab = const {
        Tab {
            account: Cell::new(None),
            payer: Cell::new(ManuallyDrop::new(None)),
            owed: Cell::new(0),
            allowance: Cell::new(0),
        }
    };
}

impl Tab {
    #[inline(always)]
    fn add(&self, bytes: i64) -> i64 {
        self.owed.set(self.owed.get() + bytes);
        self.owed.get()
    }
}

#[inline(always)]
pub(super) fn current() -> Option<Account> {
    TAB.with(|tab| tab.account.get())
}

#[inline(always)]
pub(crate) fn is_set() -> bool {
    current().is_some()
}

/// What a chunk that this thread fills is labelled with.
#[inline(always)]
pub(super) fn label() -> *mut () {
    current().map_or(ptr::null_mut(), |account| account.identity().as_ptr())
}

/// Charges the thread's payer, which it must have.
#[inline]
pub(super) fn charge_current(bytes: usize) {
    if TAB.with(|tab| tab.add(bytes as i64) > tab.allowance.get()) {
        // Frees that wait in batches would make it look worse than it is.
        batch::flush();
        publish();
    }
}

#[inline(never)]
fn publish() {
    let Some(account) = current() else { return };
    // SAFETY: the thread keeps it open, which outweighs all that it can owe or be owed.
    let room = unsafe { account.post(TAB.with(|tab| tab.owed.take())) };
    TAB.with(|tab| tab.allowance.set(if room < 0 { MOST_OWED } else { room.min(MOST_OWED) }));
}

/// Brings every account up to date with what this thread has done.
pub(crate) fn settle() {
    batch::flush();
    if is_set() {
        let route = route::current();
        // SAFETY: this thread may use its route, and one of this kind starts a lane.
        unsafe {
            if route.as_ref().kind == Kind::Lane {
                route.cast::<Lane>().as_ref().recall();
            }
        }
        publish();
    }
}

fn replace(payer: Option<Payer>) -> Option<Payer> {
    settle();
    let old = TAB.with(|tab| {
        tab.account.set(payer.as_ref().map(|payer| payer.0.0));
        ManuallyDrop::into_inner(tab.payer.replace(ManuallyDrop::new(payer)))
    });
    // This takes from the cursor any room that it was lent for the old payer.
    observers::refresh();
    publish();
    old
}

/// Makes someone, or nobody, the thread's payer until it is dropped.
#[derive(Debug)]
pub(crate) struct Paying {
    /// The payer to go back to, if there has been a change.
    outer: Option<Option<Payer>>,
    _this_thread: PhantomData<*const ()>,
}

impl Paying {
    #[inline]
    pub(crate) fn new(payer: Option<Payer>) -> Self {
        let is_change = payer.as_ref().map(|payer| payer.0.0) != current();
        Self { outer: is_change.then(|| replace(payer)), _this_thread: PhantomData }
    }
}

impl Drop for Paying {
    #[inline]
    fn drop(&mut self) {
        if let Some(outer) = self.outer.take() {
            replace(outer);
        }
    }
}
