//! The requests: seeded, so that every server gets the same ones.

use fastrand::Rng;
use serde_json::{Value, json};
use std::io::Write;

/// Four orders in five come from this many regulars. The rest nearly always miss the cache.
const REGULARS: u64 = 2_000;
const CUSTOMERS: u64 = 10_000_000;

/// Lists of items, rendered in advance so that the client stays cheap.
pub struct Orders(Vec<String>);

impl Orders {
    /// Orders of 1 to `most_items` items.
    pub fn new(most_items: usize) -> Self {
        let mut random = Rng::with_seed(1);
        let mut list =
            || Value::from_iter((0..random.usize(1..=most_items)).map(|_| item(&mut random)));
        Self((0..256).map(|_| list().to_string()).collect())
    }

    /// Puts an HTTP request in `request`, and gives its customer.
    pub fn write(&self, random: &mut Rng, request: &mut Vec<u8>) -> u64 {
        let is_regular = random.u8(..5) != 0;
        let customer = random.u64(..if is_regular { REGULARS } else { CUSTOMERS });
        let items = &self.0[random.usize(..self.0.len())];
        let body = format!(r#"{{"customer":{customer},"items":{items}}}"#);
        request.clear();
        write!(
            request,
            "POST /invoices HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        )
        .expect("a vector has room");
        customer
    }
}

fn item(random: &mut Rng) -> Value {
    json!({
        "name": format!("{} {}", word(random), word(random)),
        "quantity": random.u32(1..10),
        "cents": random.u32(50..20_000),
        "tags": Value::from_iter((0..random.u32(..4)).map(|_| word(random))),
    })
}

fn word(random: &mut Rng) -> String {
    (0..random.u32(3..12)).map(|_| random.lowercase()).collect()
}
