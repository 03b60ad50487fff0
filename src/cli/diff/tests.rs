//! The forms of a diff that are too large to get from a server.

use serde_json::json;

use super::{Report, markdown};
use crate::{
    diff::Diffed,
    object::{GroupKind, ObjectKey},
    probe::{Change, Evaluation, Outcome, Shown},
    ssa::Path,
};

fn changed(name: &str, changes: usize, removes: bool) -> Diffed {
    let change = |number| Change {
        removes,
        ..Change::added(Path::of_fields(&["data", &format!("k{number}")]), Shown::new(&json!("é".repeat(5000))))
    };
    let diff =
        Evaluation { outcome: Outcome::Changed, changes: (0..changes).map(change).collect(), ..Default::default() };
    Diffed::new(GroupKind { group: String::new(), kind: "ConfigMap".into() }, &ObjectKey::new("shop", name), diff)
}

#[test]
fn markdown_fits_a_comment_and_gives_its_room_to_the_losses() {
    for verbose in [false, true] {
        let mut objects: Vec<_> = (0..500).map(|number| changed(&format!("a{number}"), 3, false)).collect();
        objects.extend([changed("huge", 2000, true), changed("small", 1, true)]);

        let page = markdown::render(&Report::new(objects, vec!["x".repeat(100_000)]), verbose);

        assert!(page.len() <= 65_000, "{}", page.len());
        assert!(page.find("shop/small") < page.find("<details>") && page.contains("shop/small"));
        assert!(page.contains("more objects") && page.matches("```").count() == 6);
    }
}

#[test]
fn long_values_are_shown_where_they_differ() {
    let value = |end: &str| Some(Shown::new(&json!(format!("{}{end}", "é".repeat(300)))));
    let change = Change { from: value("old"), to: value("new"), ..changed("a", 1, false).diff.changes.remove(0) };
    let line = change.line(40);
    assert!(line.contains("éold\" → ...") && line.ends_with("énew\"") && line.len() < 100, "{line}");
}
