//! The tower layer.

use std::convert::Infallible;
use std::future::{Ready, pending, poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use axum::body::Bytes;
use axum::routing::post;
use axum::{Extension, Router};
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Empty, Full};
use tacit_alloc::ArenaMonitor;
use tacit_alloc::tower::ArenaLayer;
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::{mark, marks};

fn task() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut task()) {
            return output;
        }
    }
}

/// Calls `handler` through a monitored layer, and gives the future and the request's monitor.
fn call<B, E, F: Future<Output = Result<Response<B>, E>>>(
    mut handler: impl FnMut() -> F,
) -> (tacit_alloc::tower::ArenaFuture<F>, ArenaMonitor) {
    let mut monitor = None;
    let service = service_fn(|request: Request<()>| {
        monitor = request.extensions().get().cloned();
        handler()
    });
    let future = ArenaLayer::monitored().layer(service).call(Request::new(()));
    (future, monitor.unwrap())
}

fn respond<B>(body: B) -> Ready<Result<Response<B>, Infallible>> {
    ready(Ok(Response::new(body)))
}

struct MarkOnDrop;

impl Drop for MarkOnDrop {
    fn drop(&mut self) {
        mark();
    }
}

/// Waits before each of its frames: "2", "1", "0" and then trailers. Marks at each poll.
struct Countdown {
    left: u32,
    has_waited: bool,
    _guard: MarkOnDrop,
}

fn countdown() -> Countdown {
    Countdown { left: 4, has_waited: false, _guard: MarkOnDrop }
}

impl Body for Countdown {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if self.left == 0 {
            return Poll::Ready(None);
        }
        mark();
        self.has_waited = !self.has_waited;
        if self.has_waited {
            return Poll::Pending;
        }
        self.left -= 1;
        Poll::Ready(Some(Ok(match self.left {
            0 => Frame::trailers(HeaderMap::new()),
            left => Frame::data((left - 1).to_string().into()),
        })))
    }
}

#[test]
fn the_arena_covers_the_call_and_each_poll_but_nothing_between() {
    let (future, monitor) = call(|| {
        mark();
        let mut polls = 0;
        poll_fn(move |_| {
            mark();
            polls += 1;
            if polls == 1 { Poll::Pending } else { Poll::Ready(respond(()).into_inner()) }
        })
    });
    let mut future = pin!(future);
    assert_eq!(marks(&monitor), 1);
    assert!(future.as_mut().poll(&mut task()).is_pending());
    mark();
    assert!(future.poll(&mut task()).is_ready());
    assert_eq!(marks(&monitor), 3);
}

#[test]
fn a_streamed_body_is_polled_and_dropped_in_the_arena_on_any_thread() {
    let (future, monitor) = call(|| respond(countdown()));
    let body = finish(future).unwrap().into_body();
    let collected = std::thread::spawn(|| finish(body.collect()).unwrap()).join().unwrap();
    assert_eq!(marks(&monitor), 8 + 1);
    assert!(collected.trailers().is_some());
    assert_eq!(collected.to_bytes(), "210");
}

#[test]
fn a_request_cancelled_in_its_handler_is_dropped_in_the_arena() {
    for polls in 0..3 {
        let (future, monitor) = call(|| {
            let guard = MarkOnDrop;
            async move {
                let _guard = guard;
                pending::<Result<Response<()>, ()>>().await
            }
        });
        let mut future = Box::pin(future);
        (0..polls).for_each(|_| assert!(future.as_mut().poll(&mut task()).is_pending()));
        drop(future);
        mark();
        assert_eq!(marks(&monitor), 1);
    }
}

#[test]
fn a_request_cancelled_in_its_body_is_dropped_in_the_arena() {
    for polls in 0..=8 {
        let (future, monitor) = call(|| respond(countdown()));
        let mut body = finish(future).unwrap().into_body();
        (0..polls).for_each(|_| drop(Pin::new(&mut body).poll_frame(&mut task())));
        drop(body);
        mark();
        assert_eq!(marks(&monitor), polls + 1);
    }
}

#[test]
fn size_hints_and_the_end_of_the_stream_are_preserved() {
    let (future, _) = call(|| respond(Full::new(Bytes::from("hello"))));
    // `boxed` also needs the body to be `Sync`.
    let mut body = finish(future).unwrap().into_body().boxed();
    assert_eq!((body.size_hint().exact(), body.is_end_stream()), (Some(5), false));
    assert!(finish(body.frame()).is_some());
    assert_eq!((body.size_hint().exact(), body.is_end_stream()), (Some(0), true));

    assert!(finish(call(|| respond(Empty::<Bytes>::new())).0).unwrap().is_end_stream());
    let unknown = finish(call(|| respond(countdown())).0).unwrap();
    assert_eq!((unknown.size_hint().upper(), unknown.is_end_stream()), (None, false));
}

#[test]
fn an_error_outlives_its_arena() {
    let fail =
        |text: &'static str| finish(call(|| async { Err::<Response<()>, _>(text.repeat(3)) }).0);
    let errors = ["a", "b"].map(|text| fail(text).unwrap_err());
    assert_eq!(errors, ["aaa", "bbb"]);
}

#[test]
fn a_panic_in_the_handler_leaves_the_arena() {
    let (future, monitor) = call(|| async {
        mark();
        respond(
            std::hint::black_box(None::<u8>).unwrap_or_else(|| resume_unwind(Box::new("no body"))),
        )
        .await
    });
    let payload = catch_unwind(AssertUnwindSafe(|| finish(future))).unwrap_err();
    mark();
    assert_eq!((marks(&monitor), payload.downcast_ref()), (1, Some(&"no body")));
}

#[test]
fn readiness_is_the_inner_services() {
    struct Busy;
    impl Service<Request<()>> for Busy {
        type Response = Response<()>;
        type Error = Infallible;
        type Future = Ready<Result<Response<()>, Infallible>>;

        fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
            Poll::Pending
        }

        fn call(&mut self, _: Request<()>) -> Self::Future {
            respond(())
        }
    }
    assert!(ArenaLayer::new().layer(Busy).poll_ready(&mut task()).is_pending());
}

#[test]
fn the_plain_layer_uses_an_arena_and_adds_no_extensions() {
    let service = service_fn(|request: Request<()>| async move {
        assert!(request.extensions().is_empty());
        respond(Empty::<Bytes>::new()).await.map(|mut response| {
            response.headers_mut().insert("a", "b".parse().unwrap());
            response
        })
    });
    // Any request that the layer let through to this scope would be reported.
    let response = tacit_alloc::with_allocator!(tacit_alloc::Panic, {
        finish(ArenaLayer::new().layer(service).oneshot(Request::new(()))).unwrap()
    });
    assert!(response.extensions().is_empty());
    assert_eq!(response.headers()["a"], "b");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_requests_to_a_router_have_an_arena_each() {
    async fn handler(Extension(monitor): Extension<ArenaMonitor>, count: String) -> String {
        for _ in 0..count.parse().unwrap() {
            mark();
            tokio::task::yield_now().await;
        }
        marks(&monitor).to_string()
    }
    let app = Router::new().route("/", post(handler)).layer(ArenaLayer::monitored());
    let send =
        |count: u64| app.clone().oneshot(Request::post("/").body(count.to_string()).unwrap());
    let responses = Vec::from_iter((0..40).map(|count| tokio::spawn(send(count))));
    for (count, response) in (0..).zip(responses) {
        let response = response.await.unwrap().unwrap();
        assert_eq!(marks(response.extensions().get().unwrap()), count);
        assert_eq!(response.collect().await.unwrap().to_bytes(), count.to_string());
    }
}
