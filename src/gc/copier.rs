//! Cheney's algorithm: the copies that have yet to be traced are the queue, so nothing recurses.
//!
//! An object that an old one points to is promoted whatever its age. So tracing the remembered
//! set first leaves it with no young pointers, and it need not be carried forward.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::List;
use super::object::{AGED, MARKED, Object, Pointer, REMEMBERED, Shape, WORD, untagged};
use crate::Heap;

/// Copies are made at `frontier`. Those before `scanned` have been traced.
#[derive(Clone, Copy)]
struct ToSpace {
    scanned: NonNull<u8>,
    frontier: NonNull<u8>,
}

impl ToSpace {
    const fn at(start: NonNull<u8>) -> Self {
        Self { scanned: start, frontier: start }
    }
}

/// The target of a weak pointer, to update once it is known what survives.
struct WeakSlot {
    target: NonNull<Option<Pointer>>,
    owner: Option<Object>,
}

/// The state of one collection. The lists keep their capacity for the next.
pub(super) struct Copier {
    /// A pointer that has one of these bits leads to a condemned object.
    condemned: usize,
    /// The bytes left in the young to-space.
    young_room: usize,
    young: ToSpace,
    old: ToSpace,
    /// The object being traced, if it is old.
    pub(super) owner: Option<Object>,
    /// Whether the value being traced is inside a cell.
    pub(super) in_cell: bool,
    /// Large objects that are marked and not yet traced.
    unscanned_large: List<Object>,
    weak: List<WeakSlot>,
    /// Old objects left pointing to young ones, for the next minor collection.
    pub(super) remembered: List<Object>,
    pub(super) marked_bytes: usize,
    pub(super) promoted_bytes: usize,
    /// The buffers of the objects that became or stayed old.
    pub(super) owned_bytes: usize,
    /// What the buffers in cells have gained since those were last traced.
    pub(super) grown_bytes: usize,
}

impl Copier {
    /// Until it is started it condemns nothing, so tracing with it only measures.
    #[inline]
    pub(super) const fn new() -> Self {
        Self {
            condemned: 0,
            young_room: 0,
            young: ToSpace::at(NonNull::dangling()),
            old: ToSpace::at(NonNull::dangling()),
            owner: None,
            in_cell: false,
            unscanned_large: List::new_in(Heap),
            weak: List::new_in(Heap),
            remembered: List::new_in(Heap),
            marked_bytes: 0,
            promoted_bytes: 0,
            owned_bytes: 0,
            grown_bytes: 0,
        }
    }

    /// Starts a collection that copies to `young` and `old`.
    ///
    /// # Safety
    /// `young` is free, and `old` has room for all that is condemned. Until
    /// [`finish`](Self::finish), no object is borrowed, and the copier is shown only pointers of
    /// this heap. None is shown twice, except an old object's in a minor collection.
    pub(super) unsafe fn start(&mut self, full: bool, young: NonNull<[u8]>, old: NonNull<u8>) {
        self.condemned = if full { Pointer::ANY } else { Pointer::YOUNG };
        (self.young, self.old) = (ToSpace::at(young.cast()), ToSpace::at(old));
        self.young_room = young.len();
        (self.marked_bytes, self.promoted_bytes) = (0, 0);
        (self.owned_bytes, self.grown_bytes) = (0, 0);
    }

    /// Keeps the target alive, and points `slot` to its new place.
    #[inline(always)]
    pub(super) fn visit<T: ?Sized>(&mut self, slot: &mut NonNull<T>) {
        let pointer = Pointer(slot.cast());
        if !pointer.matches(self.condemned) {
            return;
        }
        let moved = if size_of::<NonNull<T>>() == WORD {
            self.evacuate(pointer, || {
                // SAFETY: an object that has not been reached holds its value, and is not borrowed.
                let value = unsafe { untagged(*slot).as_ref() };
                // A thin pointer's layout is a constant, so the copy is a few moves.
                Shape::new(Layout::for_value(value), false)
            })
        } else {
            self.evacuate_any(pointer)
        };
        *Pointer::within(slot) = moved;
    }

    /// As [`visit`](Self::visit), for a pointer of unknown type.
    pub(super) fn visit_untyped(&mut self, slot: &mut Pointer) {
        if slot.matches(self.condemned) {
            *slot = self.evacuate_any(*slot);
        }
    }

    /// Notes a weak pointer's target, which stays where it is until the collection ends.
    pub(super) fn visit_weak(&mut self, target: NonNull<Option<Pointer>>) {
        self.weak.push(WeakSlot { target, owner: self.owner });
    }

    #[inline(never)]
    fn evacuate_any(&mut self, pointer: Pointer) -> Pointer {
        // SAFETY: `evacuate` asks only for the shape of an object that has not been reached.
        self.evacuate(pointer, || unsafe { pointer.object().shape() })
    }

    #[inline(always)]
    fn evacuate(&mut self, pointer: Pointer, shape: impl FnOnce() -> Shape) -> Pointer {
        let object = pointer.object();
        if let Some(copy) = object.survivor() {
            if copy.is_young() {
                self.remember(self.owner);
            }
            return copy;
        }
        let shape = shape();
        if shape.is_large() {
            return self.mark(pointer, shape.size());
        }
        let stays_young =
            self.owner.is_none() && !object.has(AGED) && shape.size() <= self.young_room;
        let to = if stays_young {
            self.young_room -= shape.size();
            &mut self.young
        } else {
            self.promoted_bytes += if pointer.is_young() { shape.size() } else { 0 };
            &mut self.old
        };
        let block = to.frontier;
        // SAFETY: `start` was promised the room, and that the object is not borrowed.
        unsafe {
            to.frontier = block.add(shape.size());
            object.move_to(block, shape, stays_young)
        }
    }

    /// A large object is promoted where it lies, the first time that it survives.
    #[cold]
    fn mark(&mut self, pointer: Pointer, size: usize) -> Pointer {
        let object = pointer.object();
        object.raise(MARKED);
        self.unscanned_large.push(object);
        self.marked_bytes += size;
        self.promoted_bytes += if pointer.is_young() { size } else { 0 };
        object.pointer(false)
    }

    #[inline(never)]
    fn remember(&mut self, owner: Option<Object>) {
        self.remembered.extend(owner.filter(|owner| owner.raise(REMEMBERED)));
    }

    /// Traces an old object.
    ///
    /// # Safety
    /// It holds a value and is not forwarded.
    #[inline(always)]
    pub(super) unsafe fn scan_old(&mut self, object: Object) -> NonNull<u8> {
        self.owner = Some(object);
        // SAFETY: the caller's contract. Objects are traced one at a time.
        unsafe { object.scan(self) }
    }

    /// Traces until everything that the visited pointers reach has been traced.
    pub(super) fn drain(&mut self) {
        // SAFETY: `scanned` moves from word to word, and over values, up to the frontier. A copy
        // is not forwarded, and a large object never is.
        unsafe {
            loop {
                while self.old.scanned < self.old.frontier {
                    self.old.scanned = match Object::at(self.old.scanned) {
                        Some(object) => self.scan_old(object),
                        None => self.old.scanned.add(WORD),
                    };
                }
                if let Some(object) = self.unscanned_large.pop() {
                    self.scan_old(object);
                    continue;
                }
                if self.young.scanned == self.young.frontier {
                    return;
                }
                self.owner = None;
                let owned_by_old = self.owned_bytes;
                while self.young.scanned < self.young.frontier {
                    self.young.scanned = match Object::at(self.young.scanned) {
                        Some(object) => object.scan(self),
                        None => self.young.scanned.add(WORD),
                    };
                }
                self.owned_bytes = owned_by_old;
            }
        }
    }

    /// Traces what is left, updates the weak pointers, and gives the young and old frontiers.
    pub(super) fn finish(&mut self) -> (NonNull<u8>, NonNull<u8>) {
        self.drain();
        while let Some(WeakSlot { mut target, owner }) = self.weak.pop() {
            // SAFETY: the slot is in a survivor, which has not been touched since it was traced.
            let target = unsafe { target.as_mut() };
            if let Some(pointer) = target.filter(|pointer| pointer.matches(self.condemned)) {
                *target = pointer.object().survivor();
            }
            if target.is_some_and(Pointer::is_young) {
                self.remember(owner);
            }
        }
        (self.young.frontier, self.old.frontier)
    }
}
