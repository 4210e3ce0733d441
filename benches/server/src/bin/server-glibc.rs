//! The system heap.

fn main() -> std::io::Result<()> {
    server::serve(server::router(true))
}
