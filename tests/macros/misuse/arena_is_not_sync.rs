/// `Sync` under another name, whose error does not list the arena's private fields.
trait Shareable {}

#[diagnostic::do_not_recommend]
impl<T: Sync> Shareable for T {}

fn share(_: &impl Shareable) {}

fn main() {
    share(&tacit_alloc::Heap);
    share(&tacit_alloc::Arena::new());
}
