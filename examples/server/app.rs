//! Turns JSON orders into JSON invoices, with a shared cache of customers and a log line for each.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tacit_alloc::{Heap, context};
use tokio::net::TcpListener;

const CACHED_CUSTOMERS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

struct Customer {
    name: String,
    address: Vec<String>,
    discount_percent: u64,
}

struct Cache {
    customers: Mutex<LruCache<u64, Arc<Customer>>>,
    is_on_heap: bool,
}

/// The routes, with an empty cache.
///
/// The cache's entries outlive the requests that make them. They are safe in a request's arena,
/// but `cache_on_heap` saves the time and memory that it takes to work around them there.
pub fn router(cache_on_heap: bool) -> Router {
    let customers = Mutex::new(LruCache::new(CACHED_CUSTOMERS));
    let cache = Arc::new(Cache { customers, is_on_heap: cache_on_heap });
    Router::new().route("/invoices", post(invoice)).with_state(cache)
}

/// Serves at the address on the command line, or on loopback. Logs go to stderr.
pub fn serve(router: Router) -> io::Result<()> {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:3000".into());
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind(address).await?;
        println!("listening on {}", listener.local_addr()?);
        axum::serve(listener, router).await
    })
}

async fn invoice(
    State(cache): State<Arc<Cache>>,
    Json(order): Json<Value>,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    let invalid = |why| (StatusCode::UNPROCESSABLE_ENTITY, why);
    let id = order["customer"].as_u64().ok_or(invalid("`customer` must be a whole number"))?;
    let items = order["items"].as_array().ok_or(invalid("`items` must be an array"))?;

    let too_large = invalid("the total is too large");
    let mut subtotal = 0_u64;
    let mut lines = Vec::new();
    for item in items {
        let (cents, line) = price(item).ok_or(invalid("bad `name`, `quantity` or `cents`"))?;
        subtotal = subtotal.checked_add(cents).ok_or(too_large)?;
        lines.push(line);
    }
    let customer = cache.find(id).await;
    let total = subtotal.checked_mul(100 - customer.discount_percent).ok_or(too_large)? / 100;

    tracing::info!(customer = id, lines = lines.len(), total, "invoiced");
    let mut invoice = json!({
        "customer": { "id": id, "name": customer.name, "address": customer.address },
        "subtotal": money(subtotal),
        "total": money(total),
    });
    invoice["lines"] = lines.into();
    Ok(Json(invoice))
}

/// An item's cost in cents, and its line of the invoice.
fn price(item: &Value) -> Option<(u64, Value)> {
    let (name, quantity) = (item["name"].as_str()?, item["quantity"].as_u64()?);
    let cents = item["cents"].as_u64()?.checked_mul(quantity)?;
    let text = format!("{quantity} × {name}");
    Some((cents, json!({ "text": text, "amount": money(cents), "tags": item["tags"] })))
}

fn money(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

impl Cache {
    async fn find(&self, id: u64) -> Arc<Customer> {
        if let Some(customer) = self.customers.lock().get(&id) {
            return Arc::clone(customer);
        }
        // Stands for a query to a database. The request may go on from here on another thread.
        tokio::task::yield_now().await;
        if self.is_on_heap { context::with_allocator(Heap, || self.add(id)) } else { self.add(id) }
    }

    fn add(&self, id: u64) -> Arc<Customer> {
        let customer = Arc::new(Customer {
            name: format!("Customer {id}"),
            address: vec![
                format!("{} Station Road", id % 200 + 1),
                format!("District {}", id % 97),
            ],
            discount_percent: id % 4 * 5,
        });
        self.customers.lock().put(id, Arc::clone(&customer));
        customer
    }
}
