//! A slab's statistics per class.

use core::fmt;

use super::size_classes::{MAX_CLASSES, SLAB, SizeClasses};

/// The figures of one size class, since its slab was made or reset.
///
/// ```
/// let slab = tacit_alloc::Slab::with_classes(&[64]);
/// slab.alloc_str("one slot");
/// let class = slab.report().classes()[0];
/// assert_eq!((class.size, class.live, class.free), (64, 1, 255));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ClassStats {
    /// The bytes in a slot.
    pub size: usize,
    /// The slabs that the class holds.
    pub slabs: usize,
    /// The slots in use.
    pub live: usize,
    /// The slots that are ready for use.
    pub free: usize,
    /// The most that `live` has been.
    pub peak: usize,
}

/// A snapshot of a [`Slab`](crate::Slab), which prints as a table of the classes that hold memory.
///
/// It allocates nothing, so it can be taken under a lock and printed outside.
///
/// ```
/// let slab = tacit_alloc::Slab::new();
/// slab.alloc_str("twelve bytes");
/// let table = "    \
///     size   slabs      live      free      peak
///       16       1         1      1023         1
/// oversize: 0 blocks, 0 bytes";
/// assert_eq!(slab.report().to_string(), table);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlabReport {
    classes: [ClassStats; MAX_CLASSES],
    count: usize,
    /// The live blocks that fit no class.
    pub oversize_blocks: usize,
    /// The sum of their sizes.
    pub oversize_bytes: usize,
}

impl SlabReport {
    pub(super) fn new(from: &SizeClasses, oversize_blocks: usize, oversize_bytes: usize) -> Self {
        let mut classes = [ClassStats::default(); MAX_CLASSES];
        for (stats, class) in classes.iter_mut().zip(from.all()) {
            let (size, live) = (class.stride(), class.count_live(|_| true));
            let slabs = class.capacity() / (SLAB.size() / size);
            *stats =
                ClassStats { size, slabs, live, free: class.capacity() - live, peak: class.cut() };
        }
        Self { classes, count: from.all().len(), oversize_blocks, oversize_bytes }
    }

    /// Every class, smallest first.
    pub fn classes(&self) -> &[ClassStats] {
        &self.classes[..self.count]
    }
}

impl fmt::Display for SlabReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "    size   slabs      live      free      peak")?;
        for class in self.classes().iter().filter(|class| class.slabs > 0) {
            let ClassStats { size, slabs, live, free, peak } = class;
            writeln!(f, "{size:8} {slabs:7} {live:9} {free:9} {peak:9}")?;
        }
        write!(f, "oversize: {} blocks, {} bytes", self.oversize_blocks, self.oversize_bytes)
    }
}
