//! Work that is judged by what stays resident after it.

use crate::{Job, Setup, Task, scoped};
use std::hint::black_box;
use std::task::{Context, Waker};

pub(crate) fn job(setup: &Setup) -> Option<Job> {
    match &*setup.workload {
        "tasks" => Some(tasks(setup.numbers())),
        "release" => Some(release(setup.numbers())),
        _ => None,
    }
}

/// Starts tasks that each hold some bytes and wait. They live as long as the job.
fn tasks([count, bytes]: [usize; 2]) -> Job {
    let mut waiting: Vec<Task> = Vec::with_capacity(count);
    Box::new(move |region| {
        for _ in 0..count {
            let mut task = region.adopt(Box::pin(async move {
                let held = black_box(vec![1_u8; bytes]);
                std::future::pending::<()>().await;
                drop(held);
            }));
            assert!(task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            waiting.push(task);
        }
        waiting.len()
    })
}

/// Fills one scope with small blocks, and frees them all.
fn release([total, size]: [usize; 2]) -> Job {
    scoped(move || black_box(vec![Box::<[u8]>::from(vec![1; size]); total / size]).len())
}
