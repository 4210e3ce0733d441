//! Finds a leak in a call to code that we cannot change.
//!
//! `cargo run --example leak`

use tacit_alloc::Implicit;

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

/// Stands for a dependency. Its sections point back at their parents with `Rc`, not `Weak`.
mod outline {
    use std::cell::RefCell;
    use std::rc::Rc;

    pub struct Section {
        title: String,
        parent: Option<Rc<Section>>,
        children: RefCell<Vec<Rc<Section>>>,
    }

    impl Section {
        fn new(title: &str, parent: Option<&Rc<Self>>) -> Rc<Self> {
            let (title, children) = (title.to_owned(), RefCell::default());
            Rc::new(Self { title, parent: parent.cloned(), children })
        }

        fn path(&self) -> String {
            let above = self.parent.as_ref().map(|parent| parent.path());
            format!("{}/{}", above.unwrap_or_default(), self.title)
        }
    }

    pub fn paths(titles: &[String]) -> Vec<String> {
        let root = Section::new("manual", None);
        for title in titles {
            root.children.borrow_mut().push(Section::new(title, Some(&root)));
        }
        root.children.borrow().iter().map(|section| section.path()).collect()
    }
}

fn main() {
    let json = r#"["scopes", "arenas", "handles"]"#;

    let (titles, report) =
        tacit_alloc::track(|| serde_json::from_str::<Vec<String>>(json).unwrap());
    let copy = titles.clone();
    drop(titles);
    println!("serde_json: {report}\n");
    assert!(report.is_empty());

    let (paths, report) = tacit_alloc::track(|| outline::paths(&copy));
    drop(paths);
    println!("outline: {report}");
    assert!(report.leaks()[0].caller.contains("outline"));
}
