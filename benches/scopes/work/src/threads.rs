//! Work on more than one thread.

use crate::allocation::boxes;
use crate::{Job, NewRegion, Region, Setup};
use std::sync::mpsc;
use std::thread;

const BATCH: usize = 1000;

pub(crate) fn job(setup: &Setup) -> Option<Job> {
    let new_region = setup.new_region;
    Some(match &*setup.workload {
        "parallel" => {
            let [threads, scopes] = setup.numbers();
            Box::new(move |_| parallel(new_region, threads, scopes))
        }
        "handoff" => {
            let [blocks] = setup.numbers();
            Box::new(move |region| handoff(region, blocks))
        }
        _ => return None,
    })
}

/// Each thread does the same work in a region of its own.
fn parallel(new_region: NewRegion, threads: usize, scopes: usize) -> usize {
    let work = move || {
        let (mut region, mut total) = (new_region(), 0);
        (0..scopes).for_each(|_| region.run(&mut || total += boxes(BATCH)));
        total
    };
    let threads = Vec::from_iter((0..threads).map(|_| thread::spawn(work)));
    threads.into_iter().map(|thread| thread.join().unwrap()).sum()
}

/// A producer allocates in one long scope, and a consumer with no scope reads and frees.
fn handoff(region: &mut dyn Region, blocks: usize) -> usize {
    let (sender, receiver) = mpsc::sync_channel::<Vec<Box<[usize; 8]>>>(16);
    let consumer = thread::spawn(move || receiver.iter().flatten().map(|block| block[0]).sum());
    region.run(&mut || {
        for _ in 0..blocks / BATCH {
            sender.send((0..BATCH).map(|n| Box::new([n; 8])).collect()).unwrap();
        }
    });
    drop(sender);
    consumer.join().unwrap()
}
