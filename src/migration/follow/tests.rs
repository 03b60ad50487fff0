use jiff::Timestamp;

use super::*;
use crate::{
    migration::ownership::Rewrite,
    ssa::{Entries, Entry, FieldSet, KindModel, Operation, Path},
};

fn keys(names: &str) -> FieldSet {
    names.split_whitespace().map(|name| Path::of_fields(&["data", name])).collect()
}

/// Each is a manager, the second of its last write, and its keys. Only `app` applies.
fn entries(all: &[(&str, i64, &str)]) -> Entries {
    let entry = |(manager, second, names): &(&str, i64, &str)| Entry {
        manager: (*manager).into(),
        operation: if *manager == "app" { Operation::Apply } else { Operation::Update },
        api_version: "v1".into(),
        subresource: String::new(),
        time: Timestamp::from_second(*second).ok(),
        fields: keys(names),
    };
    all.iter().map(entry).collect()
}

fn kind() -> KindModel {
    KindModel::by_name("", "Thing", "v1")
}

/// `app` applied `keep` at second 10, and inherits `stale`, `default` and `sent`.
fn inheritance(has_forecast: bool) -> Inheritance {
    let before = entries(&[("app", 10, "keep"), ("old", 1, "keep stale default sent")]);
    let expected = Expected { removed: keys("stale"), named: keys("stale default"), ..Default::default() };
    let rewrite = Rewrite { before, after: entries(&[("app", 10, "keep stale default sent")]) };
    Inheritance::new(&rewrite, has_forecast.then_some(expected)).unwrap()
}

fn last(is_ambiguous: bool) -> LastApply {
    LastApply::new(&entries(&[("app", 10, "keep")]).to_wire(), is_ambiguous)
}

#[test]
fn the_entries_tell_what_has_become_of_an_inheritance() {
    use Stage::*;
    let mut followed_up = last(false);
    followed_up.is_followed_up = true;
    for (what, has_forecast, last, now, expected) in [
        ("untouched", true, last(false), &[("app", 10, "keep stale default sent")][..], AwaitingApply),
        ("as forecast", true, last(false), &[("app", 11, "keep sent")], Pruned),
        ("it sent the stale key", true, last(false), &[("app", 11, "keep stale sent")], Settled),
        ("it sent less", true, last(false), &[("app", 11, "keep")], Unexpected),
        ("it dropped a shared key", true, last(false), &[("app", 11, "sent")], Unexpected),
        ("a later apply sent less", true, followed_up, &[("app", 12, "keep")], Pruned),
        ("someone put it back", true, last(false), &[("app", 11, "keep"), ("editor", 12, "sent")], Pruned),
        ("someone else removed it", true, last(false), &[("app", 10, "keep default sent")], Settled),
        ("an apply in the same second", true, last(true), &[("app", 10, "keep sent")], Pruned),
        (
            "someone else took it",
            true,
            last(true),
            &[("app", 10, "keep default sent"), ("editor", 11, "stale")],
            Settled,
        ),
        ("the entries are erased", true, last(false), &[], Settled),
        ("no forecast, untouched", false, last(false), &[("app", 10, "keep stale default sent")], AwaitingApply),
        ("no forecast, applied", false, last(false), &[("app", 11, "keep")], Pruned),
    ] {
        assert_eq!(inheritance(has_forecast).follow_up(last, &entries(now), &kind()).stage(), expected, "{what}");
    }
}

#[test]
fn a_second_write_keeps_what_the_first_is_awaiting_or_has_lost() {
    for (between, awaited, unexpected) in [(("app", 10, "keep stale default sent"), 2, 0), (("app", 11, "keep"), 1, 1)]
    {
        let before = entries(&[between, ("old", 11, "again")]);
        let all = format!("{} again", between.2);
        let rewrite = Rewrite { before, after: entries(&[("app", between.1, &all)]) };
        let expected = Expected { removed: keys("again"), named: keys("again"), ..Default::default() };
        let second = Inheritance::new(&rewrite, Some(expected)).unwrap();

        let both = inheritance(true).then(last(false), &rewrite.before, second, &kind());

        let follow_up = both.follow_up(LastApply::new(&rewrite.after.to_wire(), false), &rewrite.after, &kind());
        assert_eq!((follow_up.awaited.to_go.len(), follow_up.unexpected.len()), (awaited, unexpected));
    }
}

#[test]
fn fields_are_only_inherited_until_the_next_apply() {
    for (second, applied) in [(10, "keep"), (11, "keep stale")] {
        let now = entries(&[("app", second, "keep stale")]);
        let inherited = inheritance(true).inherited("m", last(false), &now, &kind());
        assert_eq!(without_inherited(&now, &inherited), entries(&[("app", second, applied)]));
    }
}
