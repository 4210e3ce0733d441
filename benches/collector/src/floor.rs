//! The least that binary trees can cost: a cursor with no check, no header and no collection,
//! which goes back after each tree.

use std::cell::Cell;

use crate::work::{Work, tree_depths};

struct Tree<'a>(Option<(&'a Tree<'a>, &'a Tree<'a>)>);

/// # Safety
/// The tree fits at the cursor, and is not used once the cursor has gone back.
unsafe fn tree<'a>(cursor: &Cell<*mut Tree<'a>>, depth: u32) -> &'a Tree<'a> {
    // SAFETY: the caller's contract.
    unsafe {
        let children = (depth > 0).then(|| (tree(cursor, depth - 1), tree(cursor, depth - 1)));
        let node = cursor.replace(cursor.get().add(1));
        node.write(Tree(children));
        &*node
    }
}

fn count(tree: &Tree) -> u64 {
    1 + tree.0.as_ref().map_or(0, |(left, right)| count(left) + count(right))
}

pub fn run(work: Work) -> Option<u64> {
    let Work::Trees { depth: max } = work else { return None };
    let mut nodes = Vec::with_capacity(4 << max);
    let cursor = Cell::new(nodes.as_mut_ptr());
    let temporary = |depth| {
        let mark = cursor.get();
        // SAFETY: there is room for one tree deeper than `max`, or for two that are not.
        let nodes = count(unsafe { tree(&cursor, depth) });
        cursor.set(mark);
        nodes
    };
    let stretch = temporary(max + 1);
    // SAFETY: likewise, and the cursor never goes back past this one.
    let kept = unsafe { tree(&cursor, max) };
    Some(stretch + tree_depths(max).map(temporary).sum::<u64>() + count(kept))
}
