use tacit_alloc::temp_guard;

fn main() {
    let returned = temp_guard!(|temp| temp.alloc_str("gone"));
    println!("{returned}");

    let stored;
    temp_guard!(|temp| stored = temp.alloc(1));
    println!("{stored}");
}
