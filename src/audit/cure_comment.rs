//! The comment above a suggested cure: why each part of it is there, and what the apply then removes or overwrites.

use std::collections::{BTreeMap, BTreeSet};

use super::{CurableObject, ManifestsFrom};
use crate::{
    common::text::{count, some_of},
    tools::helm,
};

/// Reasons and removals each have this bound, so that neither can crowd the other out.
const MOST_SENTENCES: usize = 40;
const NAMES_SHOWN: usize = 3;
const PATHS_SHOWN: usize = 6;

pub(super) fn comment(objects: &[&CurableObject], to: &str, from: ManifestsFrom<'_>) -> Vec<String> {
    let name = |one: &CurableObject| format!("{} {}", one.kind.kind, one.object.metadata.key());
    let names: BTreeSet<_> = objects.iter().map(|one| name(one)).collect();
    let mut lines =
        vec![format!("For the apply by {to} to {}: {}.", count(objects.len(), "object"), some_of(&names, NAMES_SHOWN))];
    let reasons = objects.iter().flat_map(|one| one.reasons.iter().map(|reason| (name(one), reason.clone())));
    lines.extend(by_object(reasons, names.len()));
    let mut losses = Vec::new();
    for one in objects {
        let removed: Vec<_> = one.losses.iter().filter(|change| change.removes).map(|change| &change.path).collect();
        let overwritten: Vec<_> =
            one.losses.iter().filter(|change| !change.removes).map(|change| &change.path).collect();
        for (verb, paths) in [("removes", removed), ("overwrites", overwritten)] {
            if !paths.is_empty() {
                losses.push((name(one), format!("The apply then {verb} {}.", some_of(paths, PATHS_SHOWN))));
            }
        }
    }
    lines.extend(by_object(losses.into_iter(), names.len()));
    lines.push(match from {
ManifestsFrom::Files => {
"Give `plan` and `migrate` the same --manifests, or set spec.manifests. The plan lists all of that, with the values.".into()
}
ManifestsFrom::Release(key) => format!("That is for the last manifest of release {key}. `plan` lists all of it, with the values."),
});
    lines.extend(helm::next_step(to).map(String::from));
    lines
}

/// Says each sentence once. Those that hold for all objects come first, and the others stand under their objects' names.
fn by_object(sentences: impl Iterator<Item = (String, String)>, all_objects: usize) -> Vec<String> {
    let mut objects_of = BTreeMap::<_, BTreeSet<_>>::new();
    for (object, sentence) in sentences {
        objects_of.entry(sentence).or_default().insert(object);
    }
    let mut sentences: Vec<_> = objects_of
        .into_iter()
        .map(|(sentence, objects)| ((objects.len() < all_objects).then_some(objects), sentence))
        .collect();
    sentences.sort();
    let omitted = sentences.drain(MOST_SENTENCES.min(sentences.len())..).count();

    let mut lines = Vec::new();
    for alike in sentences.chunk_by(|a, b| a.0 == b.0) {
        let heading = alike[0].0.as_ref().map(|objects| format!("For {}:", some_of(objects, NAMES_SHOWN)));
        let indent = if heading.is_some() { "  " } else { "" };
        lines.extend(heading);
        lines.extend(alike.iter().map(|(_, sentence)| format!("{indent}{sentence}")));
    }
    lines.extend(
        (omitted > 0).then(|| format!("And {omitted} more like these; without --suggest, each object shows its own.")),
    );
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_names_its_objects_unless_it_holds_for_all() {
        let said = [("a", "Only a."), ("a", "Zero to do."), ("b", "Zero to do."), ("c", "Zero to do.")];
        let said = said.into_iter().chain([("b", "Two."), ("c", "Two."), ("a", "Also a.")]);

        let lines = by_object(said.map(|(object, sentence)| (object.into(), sentence.into())), 3);

        assert_eq!(lines, ["Zero to do.", "For a:", "  Also a.", "  Only a.", "For b, c:", "  Two."]);
    }

    #[test]
    fn a_cut_list_says_how_much_is_missing() {
        let lines = by_object((0..MOST_SENTENCES + 2).map(|number| ("a".into(), number.to_string())), 1);

        assert_eq!(lines.len(), MOST_SENTENCES + 1);
        assert!(lines[MOST_SENTENCES].starts_with("And 2 more"));
    }
}
