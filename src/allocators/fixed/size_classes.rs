//! A slab's size classes, and the table that maps a request to one.

use core::alloc::Layout;
use core::fmt;

use super::slots::Slots;
use crate::raw::cursor::is_aligned;

/// Every class is a multiple of this, so every slot has this alignment.
const STEP: usize = 8;
pub(super) const MAX_CLASSES: usize = 48;
const MAX_SLOT: usize = 8 << 10;

/// What one slab is. A slot is as aligned as its size, up to the slab's alignment.
pub(super) const SLAB: Layout = match Layout::from_size_align(16 << 10, 64) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// Four to each doubling, so that above 64 bytes less than a fifth of a slot is padding.
pub(super) const DEFAULT_SIZES: &[usize] = &[
    8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 640,
    768, 896, 1024, 1280, 1536, 1792, 2048, 2560, 3072, 3584, 4096,
];

/// Why a list of size classes was refused.
///
/// ```
/// use tacit_alloc::{SizeClassError, Slab};
/// assert_eq!(Slab::try_with_classes(&[16, 20]).unwrap_err(), SizeClassError::BadSize(20));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SizeClassError {
    /// This size is not a multiple of 8 from 8 to 8,192.
    BadSize(usize),
    /// This size is no larger than the one before it.
    OutOfOrder(usize),
    /// There are more than 48 classes.
    TooMany,
}

impl SizeClassError {
    pub(super) const fn rule(self) -> &'static str {
        match self {
            Self::BadSize(_) => "a size class must be a multiple of 8 from 8 to 8192",
            Self::OutOfOrder(_) => "each size class must be larger than the one before",
            Self::TooMany => "a slab has at most 48 size classes",
        }
    }
}

impl fmt::Display for SizeClassError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadSize(size) | Self::OutOfOrder(size) => {
                write!(f, "{}, unlike {size}", self.rule())
            }
            Self::TooMany => f.write_str(self.rule()),
        }
    }
}

impl core::error::Error for SizeClassError {}

const WORDS_PER_CLASS: usize = size_of::<Slots>() / size_of::<usize>();
const _: () = assert!(MAX_CLASSES * WORDS_PER_CLASS <= 256);

pub(super) struct SizeClasses {
    classes: [Slots; MAX_CLASSES],
    count: usize,
    largest: usize,
    /// The smallest class that holds `size`, at `(size - 1) / STEP`, for sizes up to `largest`.
    /// An entry is an offset in words, which a load can scale for free.
    by_size: [u8; MAX_SLOT / STEP],
}

impl SizeClasses {
    pub(super) const fn new(sizes: &[usize]) -> Result<Self, SizeClassError> {
        if sizes.len() > MAX_CLASSES {
            return Err(SizeClassError::TooMany);
        }
        let classes = [const { Slots::new(0) }; MAX_CLASSES];
        let mut this = Self { classes, count: 0, largest: 0, by_size: [0; _] };
        while this.count < sizes.len() {
            let size = sizes[this.count];
            if size == 0 || size > MAX_SLOT || !is_aligned(size, STEP) {
                return Err(SizeClassError::BadSize(size));
            }
            if size <= this.largest {
                return Err(SizeClassError::OutOfOrder(size));
            }
            while this.largest < size {
                this.by_size[this.largest / STEP] = (this.count * WORDS_PER_CLASS) as u8;
                this.largest += STEP;
            }
            this.classes[this.count] = Slots::new(size);
            this.count += 1;
        }
        Ok(this)
    }

    pub(super) fn all(&self) -> &[Slots] {
        &self.classes[..self.count]
    }

    /// The smallest class that is large and aligned enough. An empty layout has none.
    #[inline(always)]
    pub(super) fn find(&self, layout: Layout) -> Option<&Slots> {
        let last_byte = layout.size().wrapping_sub(1);
        if layout.align() <= STEP {
            return self.holding(last_byte);
        }
        let mut class = self.holding(last_byte).filter(|_| layout.align() <= SLAB.align())?;
        while !is_aligned(class.stride(), layout.align()) {
            class = self.holding(class.stride() | (layout.align() - 1))?;
        }
        Some(class)
    }

    /// The smallest class whose slots have a byte at `offset`.
    #[inline(always)]
    fn holding(&self, offset: usize) -> Option<&Slots> {
        // SAFETY: `new` put the offset of a class in every entry below `largest`.
        (offset < self.largest).then(|| unsafe {
            let words = usize::from(*self.by_size.get_unchecked(offset / STEP));
            &*self.classes.as_ptr().byte_add(words * size_of::<usize>())
        })
    }

    /// Forgets every slot.
    pub(super) fn clear(&mut self) {
        for class in &mut self.classes {
            *class = Slots::new(class.stride());
        }
    }
}
