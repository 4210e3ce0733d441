//! The allocator under real collections.

use std::collections::BTreeMap;

use tacit_alloc::Vec;

use super::Subject;

/// A hash map of vectors against std's. Whatever the allocator refuses is left out of both.
pub fn serves_hash_maps_and_vectors(allocator: impl Subject) {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut map = hashbrown::HashMap::new_in(&allocator);
    let mut expected = BTreeMap::<u16, std::vec::Vec<u16>>::new();
    let mut pushed = 0;
    // A map's table may be too large for an allocator of bounded blocks. A vector is not.
    let mut lone = Vec::new_in(&allocator);
    lone.push(0xA5_u8);
    for _ in 0..3000 {
        let (key, value) = (rng.u16(..200), rng.u16(..));
        if rng.u8(..8) == 0 {
            let removed = map.remove(&key).map(|values: Vec<u16, _>| values.to_vec());
            assert_eq!(removed, expected.remove(&key));
        } else if map.try_reserve(1).is_ok() {
            let values = map.entry(key).or_insert_with(|| Vec::new_in(&allocator));
            let expected = expected.entry(key).or_default();
            if values.try_reserve(1).is_ok() {
                values.push(value);
                expected.push(value);
                pushed += 1;
            }
        }
    }
    allocator.check_invariants();
    assert!(pushed >= 100 || allocator.capabilities().max_block_size.is_some());
    assert_eq!(lone[..], [0xA5]);
    assert_eq!(
        BTreeMap::from_iter(map.iter().map(|(key, values)| (*key, values.to_vec()))),
        expected
    );
}
