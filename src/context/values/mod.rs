//! Typed values that a caller passes down the context, such as a logger.

#[cfg(feature = "rayon")]
pub(super) mod held;

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

use crate::raw::route::past_context;

pub(super) type SharedValue = Arc<dyn Any + Send + Sync>;

/// The values of one call, and the layer that it was made in.
struct Layer<'a> {
    borrowed: Option<&'a dyn Any>,
    /// Innermost first.
    shared: &'a [SharedValue],
    below: Option<&'a Layer<'a>>,
}

scoped_tls::scoped_thread_local!(static TOP: Layer<'static>);

fn with_top<R>(f: impl FnOnce(Option<&Layer<'_>>) -> R) -> R {
    with_scoped(|top| {
        #[cfg(feature = "rayon")]
        if let Some(shared) = held::over(top) {
            let layer =
                shared.as_deref().map(|shared| Layer { borrowed: None, shared, below: None });
            return f(layer.as_ref());
        }
        f(top)
    })
}

fn with_scoped<R>(f: impl FnOnce(Option<&Layer<'_>>) -> R) -> R {
    if TOP.is_set() { TOP.with(|top| f(Some(top))) } else { f(None) }
}

impl Layer<'_> {
    fn run<R>(&self, f: impl FnOnce() -> R) -> R {
        // SAFETY: the layer is reachable only while `f` runs, and `with_top` shortens the lifetime
        // again before anyone sees it.
        TOP.set(unsafe { core::mem::transmute::<&Layer<'_>, &Layer<'static>>(self) }, f)
    }
}

fn layers<'a>(top: Option<&'a Layer<'a>>) -> impl Iterator<Item = &'a Layer<'a>> {
    core::iter::successors(top, |layer| layer.below)
}

/// Runs `f` with `value` available to [`with_value`] at any depth, on this thread.
///
/// It hides any value of the same type that a caller provided. It is borrowed, so
/// [`capture`](super::capture) leaves it behind: see [`provide_shared`].
///
/// ```
/// use tacit_alloc::context;
///
/// struct User(&'static str);
/// fn user_name() -> &'static str {
///     context::with_value(|user: Option<&User>| user.map_or("nobody", |user| user.0))
/// }
/// assert_eq!(context::provide(&User("admin"), user_name), "admin");
/// assert_eq!(user_name(), "nobody");
/// ```
pub fn provide<T: Any, R>(value: &T, f: impl FnOnce() -> R) -> R {
    with_top(|below| Layer { borrowed: Some(value), shared: &[], below }.run(f))
}

/// Like [`provide`], but the value also reaches the threads and futures that inherit the context.
pub fn provide_shared<T: Any + Send + Sync, R>(value: Arc<T>, f: impl FnOnce() -> R) -> R {
    let shared: [SharedValue; 1] = [value];
    with_top(|below| Layer { borrowed: None, shared: &shared, below }.run(f))
}

/// Calls `f` with the innermost value of type `T` that a caller provided, if any.
pub fn with_value<T: Any, R>(f: impl FnOnce(Option<&T>) -> R) -> R {
    with_top(|top| {
        f(layers(top).find_map(|layer| {
            let shared =
                || layer.shared.iter().find_map(|value| (&**value as &dyn Any).downcast_ref());
            layer.borrowed.and_then(<dyn Any>::downcast_ref).or_else(shared)
        }))
    })
}

/// The shared values that no other hides, if there are any.
pub(super) fn capture() -> Option<Arc<[SharedValue]>> {
    with_top(|top| {
        layers(top).find(|layer| !layer.shared.is_empty())?;
        past_context(|| {
            let (mut values, mut seen) = (Vec::new(), Vec::new());
            for layer in layers(top) {
                seen.extend(layer.borrowed.map(Any::type_id));
                for value in layer.shared {
                    if !seen.contains(&(**value).type_id()) {
                        seen.push((**value).type_id());
                        values.push(Arc::clone(value));
                    }
                }
            }
            Some(values.into())
        })
    })
}

/// Runs `f` with these values and none of the thread's own.
pub(super) fn replace<R>(shared: &[SharedValue], f: impl FnOnce() -> R) -> R {
    Layer { borrowed: None, shared, below: None }.run(f)
}
