//! `Tracking` and `Logging` as allocators. What they report is tested in `tests/diagnostics`.

use tacit_alloc::{DynamicArena, FreeList, Logging, RollbackStack, Stack, Tracking};

conformance!(tracking, Tracking::new(FreeList::with_capacity(1 << 20)));
conformance!(tracking_without_stacks, Tracking::new(DynamicArena::new()).without_stacks());
conformance!(logging, Logging::new(Stack::with_capacity(1 << 20)));
conformance_over_backing!(backed, |backing| Some(Tracking::new(RollbackStack::new_in(backing))));
