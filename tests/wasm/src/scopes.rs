//! Scopes, whose chunks are pages of linear memory among the heap's.

use std::arch::wasm32::memory_size;

use fastrand::Rng;
use serde_json::{Value, json};
use tacit_alloc::{
    Arena, Handle, Heap, Inspect, ScopeAllocator, Slab, Temp, runtime, temp_guard, with_allocator,
};

use crate::HEAP;
use crate::block::Block;

const MIB: usize = 1 << 20;

tests! {
    fn a_document_from_an_arena_survives_its_reset() {
        runtime::run(|| {
            let mut arena = Arena::new();
            let parse = |text| serde_json::from_str::<Value>(text).unwrap();
            with_allocator!(&arena, { parse("[0]") });
            let used = HEAP.stats().used;
            let document = with_allocator!(&arena, { parse(r#"{"list": [1, "two"]}"#) });
            assert_eq!((HEAP.stats().used, arena.reset().blocks), (used, 4));
            temp_guard!({ with_allocator!(&arena, { drop(vec![vec![0xFF_u8; 100]; 1000]) }) });
            assert_eq!(document, json!({"list": [1, "two"]}));
        });
    }

    fn blocks_keep_their_bytes_under_every_kind_of_scope() {
        let (arena, handle) = (Arena::new(), Handle::new(Slab::new()));
        let scopes: [&dyn ScopeAllocator; 4] = [&arena, &handle, &Temp, &Heap];
        let mut random = Rng::with_seed(1);
        let mut blocks = Vec::from_iter((0..2000).map(|_| None::<Block>));
        for _ in 0..100_000 {
            let block = &mut blocks[random.usize(..2000)];
            with_allocator!(scopes[random.usize(..4)], {
                match block {
                    Some(block) if random.bool() => block.resize(&mut random),
                    _ => *block = Some(Block::new(&mut random)),
                }
            });
        }
        drop(blocks);
        assert_eq!((handle.live_blocks(), tacit_alloc::statistics().live), (0, 0));
        HEAP.check_invariants();
    }

    fn survivors_do_not_pin_a_page_each() {
        let before = memory_size::<0>();
        let kept = Vec::from_iter((0..50_000).map(|n| {
            with_allocator!(&Arena::new(), { format!("{n:2000}").trim().to_owned() })
        }));
        assert!(kept.iter().enumerate().all(|(n, text)| *text == n.to_string()));
        let grown = (memory_size::<0>() - before) << 16;
        assert!(grown < 16 * MIB, "grew by {grown} bytes: {:?}", tacit_alloc::statistics());
    }
}
