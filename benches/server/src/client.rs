//! A closed-loop client: each connection sends its next request when it has the last answer.

use crate::orders::Orders;
use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Connection {
    stream: TcpStream,
    random: Rng,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(address: SocketAddr, seed: u64) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, random: Rng::with_seed(seed), buffer: Vec::new() })
    }

    /// Sends `count` orders, checks their answers, and gives how long each took.
    pub async fn send(&mut self, orders: &Orders, count: usize) -> Result<Vec<Duration>> {
        let mut latencies = Vec::with_capacity(count);
        for _ in 0..count {
            let customer = orders.write(&mut self.random, &mut self.buffer);
            let start = Instant::now();
            self.stream.write_all(&self.buffer).await?;
            let body = self.receive().await?;
            latencies.push(start.elapsed());
            let is_theirs = str::from_utf8(body)?.contains(&format!("\"Customer {customer}\""));
            ensure!(is_theirs, "the invoice is not for customer {customer}");
        }
        Ok(latencies)
    }

    async fn receive(&mut self) -> Result<&[u8]> {
        self.buffer.clear();
        loop {
            self.buffer.reserve(4096);
            ensure!(self.stream.read_buf(&mut self.buffer).await? != 0, "the server hung up");
            if let Some(start) = complete_body(&self.buffer)? {
                return Ok(&self.buffer[start..]);
            }
        }
    }
}

/// Where the body starts, if all of it has come.
fn complete_body(bytes: &[u8]) -> Result<Option<usize>> {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = response.parse(bytes)? else { return Ok(None) };
    ensure!(response.code == Some(200), "the server answered {:?}", response.code);
    let length = response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(length.context("no length")?.value)?.parse()?;
    Ok((bytes.len() - start >= length).then_some(start))
}
