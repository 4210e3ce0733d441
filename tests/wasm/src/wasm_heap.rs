//! `WasmHeap`. The model's own memory comes from the global heap, so two of them grow by turns.

use std::arch::wasm32::{memory_grow, memory_size};
use std::collections::BTreeMap;
use std::ptr::NonNull;

use fastrand::Rng;
use tacit_alloc::{Allocator, Inspect, WasmHeap};

use crate::HEAP;
use crate::conformance::model::{self, Model};
use crate::conformance::{collections, edges, layout};

const PAGE: usize = 64 << 10;
const MIB: usize = 1 << 20;
const ALL_PAGES: usize = 1 << 16;

/// A block filled with `byte`, with no other allocation on the side.
fn filled(heap: &WasmHeap, size: usize, byte: u8) -> tacit_alloc::Vec<u8, &WasmHeap> {
    tacit_alloc::allocator_api2::vec::from_elem_in(byte, size, heap)
}

fn holds(bytes: &[u8], byte: u8) -> bool {
    bytes.iter().all(|&found| found == byte)
}

/// Takes pages as another user of the memory would.
fn foreign_pages(count: usize) -> &'static mut [u8] {
    let first = memory_grow::<0>(count);
    assert_ne!(first, usize::MAX);
    let start = std::ptr::with_exposed_provenance_mut(first * PAGE);
    // SAFETY: the pages are new, zeroed and ours.
    unsafe { std::slice::from_raw_parts_mut(start, count * PAGE) }
}

/// Leaves room for `count` more pages, after some for the global heap.
fn leave_pages(count: usize) {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 * MIB)));
    assert_ne!(memory_grow::<0>(ALL_PAGES - count - memory_size::<0>()), usize::MAX);
}

tests! {
    fn follows_the_model() {
        (0..8).for_each(|seed| model::run(&WasmHeap::new(), seed));
    }

    fn conforms_at_the_edges() {
        edges::empty_blocks_are_aligned_and_can_grow(WasmHeap::new());
        edges::resizing_keeps_the_prefix_and_the_neighbour(WasmHeap::new());
        edges::resizing_can_change_the_alignment(WasmHeap::new());
        edges::zeroed_requests_are_zero_in_reused_memory(WasmHeap::new());
        edges::exhaustion_loses_nothing(WasmHeap::new());
        collections::serves_hash_maps_and_vectors(WasmHeap::new());
        // An empty 4 GiB memory could hold even the largest layout.
        leave_pages(1000);
        edges::the_largest_layouts_are_refused(WasmHeap::new());
    }

    fn serves_the_standard_collections() {
        let before = HEAP.stats().used;
        let mut groups = BTreeMap::<u32, String>::new();
        (0..50_000).for_each(|n| *groups.entry(n % 1000).or_default() += &format!("{n} "));
        let text = serde_json::to_string(&groups).unwrap();
        assert_eq!(serde_json::from_str::<BTreeMap<u32, String>>(&text).unwrap(), groups);
        let numbers = groups.values().flat_map(|text| text.split_whitespace());
        assert_eq!(numbers.map(|n| n.parse::<u32>().unwrap()).sum::<u32>(), 1_249_975_000);
        assert!(HEAP.stats().used > before + text.len());
        drop((groups, text));
        HEAP.check_invariants();
        assert_eq!(HEAP.stats().used, before);
    }

    fn a_large_gap_at_the_top_joins_the_new_pages() {
        let heap = WasmHeap::new();
        let below = filled(&heap, 100, 1);
        let freed = filled(&heap, 17 * MIB, 2).as_ptr();
        let (first, second) = (filled(&heap, 18 * MIB, 3), filled(&heap, 17 * MIB, 4));
        assert_eq!(first.as_ptr(), freed);
        assert!(holds(&below, 1) && holds(&first, 3) && holds(&second, 4));
        assert!(heap.stats().reserved < 36 * MIB);
        heap.check_invariants();
    }

    fn the_rest_of_a_page_is_used() {
        let (heap, before) = (WasmHeap::new(), memory_size::<0>());
        (0..650).for_each(|_| _ = heap.allocate(layout(95, 8)).unwrap());
        assert_eq!((memory_size::<0>() - before, heap.stats().reserved), (1, PAGE));
    }

    fn pages_that_others_take_are_left_alone() {
        let heap = WasmHeap::new();
        let (mut model, mut rng) = (Model::new(&heap), Rng::with_seed(4));
        let foreign = Vec::from_iter((0..20).map(|round| {
            let pages = foreign_pages(1 + round % 3);
            pages.fill(0xEE);
            assert!(model.allocate(layout(70_000 * (round + 1), 8), round % 2 == 0));
            model.walk(&mut rng, 100);
            pages
        }));
        assert!(foreign.iter().all(|pages| holds(pages, 0xEE)));
    }

    fn the_last_block_grows_with_the_memory_unless_others_have_grown_it() {
        let heap = WasmHeap::new();
        let mut bytes = filled(&heap, 1000, 7);
        let start = bytes.as_ptr();
        (16..24).for_each(|bits| bytes.resize(1 << bits, 7));
        assert!(bytes.as_ptr() == start && heap.stats().reserved < 9 * MIB);
        let foreign = foreign_pages(1);
        bytes.resize(16 * MIB, 7);
        assert!(bytes.as_ptr() != start && holds(&bytes, 7) && holds(foreign, 0));
        heap.check_invariants();
    }

    fn blocks_that_grow_in_place_and_are_freed_do_not_grow_the_memory_for_ever() {
        let heap = WasmHeap::new();
        for round in 0..50_000 {
            filled(&heap, 100 + round % 7 * 8, 1).reserve_exact(300);
            filled(&heap, 1000, 1).reserve_exact(if round % 50 == 0 { 2 * PAGE } else { 0 });
        }
        assert!(heap.stats().reserved <= 8 * PAGE, "{}", heap.stats());
    }

    fn zeroed_blocks_are_zero_across_old_and_new_pages() {
        for size in (2 * PAGE - 64..2 * PAGE + 16).step_by(3) {
            for (dirty, align) in [(0, 1), (0, 64), (PAGE / 2, 1), (PAGE / 2, 4096)] {
                let heap = WasmHeap::new();
                drop(filled(&heap, dirty, 0xFF));
                let block = heap.allocate_zeroed(layout(size, align)).unwrap();
                // SAFETY: the block is live, and all of linear memory is initialised.
                assert!(holds(unsafe { block.as_ref() }, 0), "{size} bytes at {align}");
            }
        }
    }

    fn the_end_of_the_address_space_is_used_and_then_refused() {
        leave_pages(100);
        let heap = WasmHeap::new();
        let mut model = Model::new(&heap);
        for size in [MIB, 30_000, 1000, 1] {
            while model.allocate(layout(size, 1), true) {}
        }
        assert_eq!(memory_size::<0>(), ALL_PAGES);
        assert!(heap.stats().used > 100 * PAGE - 64);
        assert!(!model.resize(model.len() - 1, layout(80, 64), false));
        drop(model);
        assert!(heap.allocate(layout(100 * PAGE - 64, 1)).is_ok());
    }

    fn gaps_larger_than_any_block_merge_and_split() {
        let (heap, block) = (WasmHeap::new(), layout(1000 * MIB, 8));
        for _ in 0..2 {
            let blocks = [(); 4].map(|()| heap.allocate(block).map(NonNull::cast::<u8>).unwrap());
            assert!(heap.allocate(block).is_err());
            // SAFETY: each block is freed once.
            [0, 2, 1, 3].into_iter().for_each(|n| unsafe { heap.deallocate(blocks[n], block) });
            heap.check_invariants();
        }
    }
}
