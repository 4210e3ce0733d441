use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// The status of an order with this many items.
fn order(address: &str, tenant: &str, items: usize) -> String {
    let items = vec![r#"{"name":"pen","quantity":1,"cents":5}"#; items].join(",");
    let body = format!(r#"{{"customer":7,"items":[{items}]}}"#);
    let request = format!(
        "POST /invoices HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nx-tenant: {tenant}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response.split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn an_oversized_tenant_is_refused_while_the_others_go_on() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("run --quiet --features tower --example tenants -- 127.0.0.1:0".split(' '));
    let mut server = Server(cargo.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let address = line.trim().strip_prefix("listening on ").unwrap();

    std::thread::scope(|threads| {
        threads.spawn(|| (0..3).for_each(|_| assert_eq!(order(address, "red", 20_000), "507")));
        threads.spawn(|| (0..30).for_each(|_| assert_eq!(order(address, "green", 200), "200")));
    });
    assert_eq!([order(address, "red", 200), order(address, "grey", 1)], ["200", "403"]);
}
