use std::rc::Rc;

use tacit_alloc::{Allocator, Inspect, PositionError, VirtualArena};

use crate::conformance::layout;
use crate::conformance::model::Model;

const MIB: usize = 1 << 20;

conformance!(reserved, VirtualArena::reserve(2 * MIB).unwrap(), reset);
conformance!(growing, VirtualArena::growing_by(10_000).unwrap(), reset);
conformance!(trimmed, VirtualArena::growing_by(100_000).unwrap().with_retention(30_000), reset);

#[test]
fn used_committed_and_reserved_stay_in_order() {
    let mut arena = VirtualArena::growing_by(16 * MIB).unwrap();
    for _ in 0..2 {
        for count in 1..=32 {
            arena.allocate(layout(MIB, 1)).unwrap();
            let stats = arena.stats();
            assert!([count * MIB, stats.used, arena.committed(), stats.reserved].is_sorted());
        }
        assert_eq!(arena.stats().reserved, 32 * MIB);
        arena.reset();
    }
}

#[test]
fn a_whole_reservation_can_be_asked_for_at_a_large_alignment() {
    let arena = VirtualArena::growing_by(MIB).unwrap();
    let mut model = Model::new(&arena);
    assert!(model.allocate(layout(MIB, MIB), true) && model.allocate(layout(8 * MIB, 32), false));
}

#[test]
fn the_last_block_grows_to_the_end_of_the_reservation_without_moving() {
    let arena = VirtualArena::reserve(4 * MIB).unwrap();
    let mut model = Model::new(&arena);
    assert!(model.allocate(layout(1, 1), false));
    let address = model.address(0);
    assert!((1..=22).all(|bits| model.resize(0, layout(1 << bits, 1), true)));
    assert!(!model.resize(0, layout(4 * MIB + 1, 1), false));
    assert_eq!(model.address(0), address);
}

#[test]
fn a_reset_goes_back_to_a_position_and_never_forward() {
    let mut arena = VirtualArena::growing_by(MIB).unwrap().with_retention(0);
    let kept: *const [u8] = arena.alloc_slice_fill_with(100_001, |_| 7);
    let position = arena.position();
    (0..5).for_each(|_| _ = arena.alloc_slice_copy(&vec![9_u8; MIB / 2]));
    let current = arena.position();
    assert_eq!(arena.reset_to(current + 1), Err(PositionError { requested: current + 1, current }));
    assert_eq!(arena.reset_to(position), Ok(()));
    assert_eq!((arena.position(), arena.stats().reserved), (position, MIB));
    assert!(arena.committed() < 200_000);
    assert!(Model::new(&arena).allocate(layout(MIB / 2, 1), true));
    // SAFETY: the block lies before the position.
    assert!(unsafe { &*kept }.iter().all(|&byte| byte == 7));
}

#[test]
fn a_reset_keeps_pages_up_to_the_retention_limit() {
    for (retention, kept) in [(0, 0), (1, 0), (MIB, MIB), (3 * MIB, 3 * MIB), (usize::MAX, 6 * MIB)]
    {
        let mut arena = VirtualArena::growing_by(2 * MIB).unwrap().with_retention(retention);
        arena.reset();
        (0..3).for_each(|_| _ = arena.alloc_slice_copy(&vec![1_u8; 2 * MIB]));
        arena.reset();
        arena.check_invariants();
        assert_eq!(arena.committed(), kept);
        let mut model = Model::new(&arena);
        assert!((0..3).all(|_| model.allocate(layout(2 * MIB, 1), true)));
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn large_reservations_commit_a_few_pages() {
    let arenas = [(); 16].map(|()| VirtualArena::reserve(4 << 30).unwrap());
    for arena in &arenas {
        arena.alloc([1_u8; 1024]);
        assert!(arena.committed() <= 64 << 10);
    }
}

#[test]
fn an_impossible_reservation_is_an_error() {
    for bytes in [usize::MAX, usize::MAX - 4096, isize::MAX as usize] {
        assert!(VirtualArena::reserve(bytes).is_err() && VirtualArena::growing_by(bytes).is_err());
    }
    assert!(VirtualArena::reserve(0).unwrap().try_alloc(1).is_err());
    assert_eq!(*VirtualArena::growing_by(0).unwrap().alloc(1), 1);
}

#[test]
fn a_bootstrapped_arena_survives_its_own_reset() {
    let value = Rc::new(5);
    let arena = VirtualArena::growing_by(MIB).unwrap().with_retention(0);
    let mut owner = arena.bootstrap(value.clone()).unwrap();
    let floor = owner.arena().position();
    for _ in 0..3 {
        (0..3).for_each(|_| _ = owner.arena().alloc_slice_copy(&vec![0xFF_u8; MIB / 2]));
        owner.reset();
        assert_eq!((**owner, owner.arena().position()), (5, floor));
    }
    drop(owner);
    assert_eq!(Rc::strong_count(&value), 1);
}

#[cfg(target_os = "linux")]
mod as_the_kernel_sees_it {
    use super::*;

    /// The permissions of the mapping that holds `address`.
    fn permissions(address: usize) -> Option<String> {
        let hex = |text| usize::from_str_radix(text, 16).unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().find_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            (hex(start)..hex(end)).contains(&address).then(|| rest[..2].to_owned())
        })
    }

    fn resident_bytes() -> usize {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }

    /// Runs `body` in a process of its own, with 1 GiB of address space.
    fn alone(body: impl FnOnce()) {
        let run = crate::isolated::run(|| {
            let limit = libc::rlimit { rlim_cur: 1 << 30, rlim_max: 1 << 30 };
            // SAFETY: `limit` is readable.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
            body();
            eprint!("finished");
        });
        assert_eq!(run.stderr, "finished");
    }

    #[test]
    fn the_guard_page_never_becomes_writable() {
        let mut arena = VirtualArena::growing_by(MIB).unwrap();
        for _ in 0..2 {
            let block = arena.allocate(layout(MIB, 1)).unwrap();
            arena.alloc(1);
            let end = block.addr().get() + MIB;
            assert_eq!([end - 1, end].map(|at| permissions(at).unwrap()), ["rw", "--"]);
            arena.reset();
        }
    }

    #[test]
    fn an_address_space_limit_is_an_error_and_a_drop_gives_the_space_back() {
        alone(|| {
            assert!(VirtualArena::reserve(1024 * MIB).is_err());
            for _ in 0..20 {
                let owner = VirtualArena::growing_by(200 * MIB).unwrap().bootstrap(()).unwrap();
                assert!(owner.arena().allocate(layout(200 * MIB, 1)).is_ok());
                assert!(owner.arena().allocate(layout(700 * MIB, 1)).is_err());
            }
        });
    }

    #[test]
    fn fresh_pages_are_not_cleared_and_a_reset_gives_pages_back() {
        alone(|| {
            let mut arena = VirtualArena::reserve(256 * MIB).unwrap().with_retention(0);
            let (before, half) = (resident_bytes(), layout(64 * MIB, 1));
            let block = arena.allocate_zeroed(half).unwrap().cast();
            // SAFETY: the block is live and has this layout.
            let block = unsafe { arena.grow_zeroed(block, half, layout(128 * MIB, 1)) }.unwrap();
            assert!(resident_bytes() < before + 16 * MIB);
            // SAFETY: the block is live and is larger than this.
            unsafe { block.cast::<u8>().write_bytes(1, 64 * MIB) };
            assert!(resident_bytes() > before + 48 * MIB);
            arena.reset();
            assert!(resident_bytes() < before + 16 * MIB);
        });
    }
}
