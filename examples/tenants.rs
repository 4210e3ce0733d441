//! The service of the `server` example, with a memory budget for each tenant.
//!
//! ```sh
//! cargo run --release --features tower --example tenants [ADDRESS]
//! curl 127.0.0.1:3000/invoices -H 'x-tenant: red' --json '{"customer": 7, "items": []}'
//! ```
//!
//! The tenants are `red`, `green` and `blue`. A request that takes its tenant over the budget is
//! dropped and answered with 507, while the others go on.

#[path = "server/app.rs"]
mod app;

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tacit_alloc::tower::ArenaLayer;
use tacit_alloc::{Budget, FutureExt, Implicit};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

type Budgets = Arc<HashMap<&'static str, Budget>>;

async fn limit(State(budgets): State<Budgets>, request: Request, next: Next) -> Response {
    let tenant = request.headers().get("x-tenant").and_then(|name| name.to_str().ok());
    let Some(budget) = tenant.and_then(|name| budgets.get(name)) else {
        return (StatusCode::FORBIDDEN, "unknown tenant").into_response();
    };
    match next.run(request).with_budget(budget).await {
        Ok(response) => response,
        Err(over) => (StatusCode::INSUFFICIENT_STORAGE, over.to_string()).into_response(),
    }
}

fn main() -> std::io::Result<()> {
    let process = Budget::new(256 << 20);
    let budgets = ["red", "green", "blue"].map(|name| (name, process.child(8 << 20)));
    let limit = from_fn_with_state(Arc::new(HashMap::from(budgets)), limit);
    let cache_on_heap = true;
    app::serve(app::router(cache_on_heap).layer(ArenaLayer::new()).layer(limit))
}
