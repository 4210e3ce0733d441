//! The allocator behind a `Handle`, under a crate that has never heard of it.

use serde_json::{Value, json};
use tacit_alloc::{Handle, with_allocator};

use super::Subject;

fn document() -> Value {
    let mut rng = fastrand::Rng::with_seed(4);
    let record = |id: usize| {
        let scores = Vec::from_iter((0..rng.usize(..40)).map(|_| rng.u32(..)));
        json!({ "id": id, "name": "n\"".repeat(rng.usize(..30)), "more": { "scores": scores } })
    };
    Value::from_iter((0..150).map(record))
}

/// What the allocator refuses goes to the heap. The last result outlives the handle, and is
/// freed on another thread.
pub fn serves_serde_json_through_a_handle<A: Subject + Send + 'static>(allocator: A) {
    let (expected, idle) = (document(), allocator.stats().used);
    let text = expected.to_string();
    let handle = Handle::new(allocator);
    let parse = || with_allocator!(&handle, { serde_json::from_str::<Value>(&text).unwrap() });

    let parsed = parse();
    assert!(handle.live_blocks() > 0 && handle.with(|inner| inner.stats().used) > idle);
    let printed = with_allocator!(&handle, { parsed.clone().to_string() });
    handle.with(A::check_invariants);
    assert!(parsed == expected && printed == text);

    drop((parsed, printed));
    assert_eq!(handle.live_blocks(), 0);
    handle.with(|inner| {
        inner.check_invariants();
        assert!(!inner.capabilities().single_frees || inner.stats().used == idle);
    });

    let survivor = parse();
    drop(handle);
    std::thread::spawn(move || assert!(survivor == expected)).join().unwrap();
}
