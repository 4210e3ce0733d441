//! `AllocationLayer`: allocations attributed to `tracing` spans.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::pin::Pin;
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
    counting: Pin<Box<Counting>>,
}

impl Entered {
    fn is(&self, span: &Id, metadata: &Metadata<'_>) -> bool {
        self.depth != 0 && self.span == *span && ptr::eq(self.metadata, metadata)
    }
}

std::thread_local! {
    /// Those with a depth of zero have exited, and wait to be used again.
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
            if let Some(span) = entered.iter_mut().find(|it| it.is(id, metadata)) {
                span.depth += 1;
                return;
            }
            let counting = match entered.iter().position(|it| it.depth == 0) {
                Some(index) => entered.swap_remove(index).counting,
                None => past_context(|| (entered.reserve(1), Box::pin(Counting::new())).1),
            };
            counting.as_ref().start();
            entered.push(Entered { metadata, span: id.clone(), depth: 1, counting });
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let usage = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let it = entered.iter_mut().find(|it| it.is(id, span.metadata()))?;
            it.depth -= 1;
            (it.depth == 0).then(|| Usage::of(it.counting.stop()))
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
