//! `AllocationLayer`: allocations attributed to `tracing` spans.

use alloc::vec::Vec;
use core::cell::RefCell;
use core::{fmt, ptr};

use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::Usage;
use crate::raw::route::past_context;
use crate::router::observers::Counting;
use crate::router::require_installed;

/// A `tracing` layer that [measures](crate::measure) each span. Needs the feature `spans`.
///
/// A span's [`Usage`] is the sum over the times that it was entered, on any thread, and includes
/// the spans entered inside it. It is passed to the callback as the span closes. Until then other
/// layers can read it from the span's extensions, as of the last exit.
///
/// ```
/// use tacit_alloc::AllocationLayer;
/// use tracing_subscriber::prelude::*;
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let layer = AllocationLayer::new(|span, usage| {
///     println!("{}: {} allocations, peak {}", span.name(), usage.allocations, usage.peak);
/// });
/// tracing_subscriber::registry().with(layer).init();
///
/// tracing::info_span!("parse").in_scope(|| serde_json::from_str::<Vec<String>>(r#"["a"]"#).ok());
/// ```
pub struct AllocationLayer<F> {
    on_close: F,
}

struct Entered {
    /// Ids are unique only within a subscriber.
    metadata: &'static Metadata<'static>,
    span: Id,
    /// How many entries have yet to exit.
    depth: usize,
    counting: Counting,
}

impl Entered {
    fn is(&self, span: &Id, metadata: &Metadata<'_>) -> bool {
        self.span == *span && ptr::eq(self.metadata, metadata)
    }
}

std::thread_local! {
    /// Innermost last.
    static ENTERED: RefCell<Vec<Entered>> = const { RefCell::new(Vec::new()) };
}

impl<F: Fn(&'static Metadata<'static>, Usage)> AllocationLayer<F> {
    /// A layer that calls `on_close` for each span.
    ///
    /// # Panics
    /// If `Implicit` is not the global allocator.
    #[track_caller]
    pub fn new(on_close: F) -> Self {
        require_installed("`AllocationLayer`");
        Self { on_close }
    }
}

impl<S, F> Layer<S> for AllocationLayer<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: Fn(&'static Metadata<'static>, Usage) + 'static,
{
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id) {
            past_context(|| span.extensions_mut().replace(Usage::default()));
        }
    }

    /// A span that this thread is already in is being counted.
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(metadata) = context.metadata(id) else { return };
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            past_context(|| entered.reserve(1));
            match entered.iter_mut().rfind(|it| it.is(id, metadata)) {
                Some(span) => span.depth += 1,
                None => {
                    let counting = Counting::start();
                    entered.push(Entered { metadata, span: id.clone(), depth: 1, counting });
                }
            }
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let usage = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let index = entered.iter().rposition(|it| it.is(id, span.metadata()))?;
            entered[index].depth -= 1;
            (entered[index].depth == 0).then(|| Usage::of(&entered.remove(index).counting))
        });
        if let Ok(Some(usage)) = usage
            && let Some(sum) = span.extensions_mut().get_mut::<Usage>()
        {
            *sum += usage;
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let usage = span.extensions().get::<Usage>().copied().unwrap_or_default();
        (self.on_close)(span.metadata(), usage);
    }
}

impl<F> fmt::Debug for AllocationLayer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AllocationLayer").finish_non_exhaustive()
    }
}
