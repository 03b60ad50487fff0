//! Turns findings into migrations, each in DryRun mode and no wider than its evidence.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use super::{
    Concern, Finding, KindSurvey, NextStep,
    draft::{Draft, ShortLegacy, ShortSpec, ShortTarget, Suggestion, slug, suggestions},
};
use crate::{
    api::{Action, LabelSelector, StaleVersions},
    common::text::{count, quoted, some_of},
    object::GroupKind,
    ssa::{Operation, SCALE},
    tools::{self, Takeover, is_shared_name, kubectl},
};

/// A hot fix that is younger than this may not be in the manifests yet.
const HAND_EDIT_AGE: &str = "7d";

type Grounds<'a> = Vec<(&'a GroupKind, &'a Finding)>;

/// What an audit was limited to.
#[derive(Clone, Copy)]
pub struct Audited<'a> {
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub selector: Option<&'a LabelSelector>,
}

/// `passed_over` is called for each shadow that gets none.
pub fn suggest(
    kinds: &[KindSurvey],
    Audited { namespace, name, selector }: Audited<'_>,
    next: &NextStep,
    passed_over: impl Fn(&str),
) -> Vec<Suggestion> {
    let mut stale = Grounds::new();
    let mut scaled = Grounds::new();
    let mut pairs: BTreeMap<_, Grounds<'_>> = BTreeMap::new();
    for (kind, finding) in kinds.iter().flat_map(|kind| kind.findings.iter().map(|finding| (&kind.id, finding))) {
        match &finding.concern {
            Concern::RemovedVersion { .. } => stale.push((kind, finding)),
            Concern::Shadow { legacy, .. } if legacy.subresource == SCALE => scaled.push((kind, finding)),
            Concern::Shadow { legacy, apply_manager } => {
                pairs.entry((&legacy.manager, legacy.operation, apply_manager)).or_default().push((kind, finding));
            }
            _ => {}
        }
    }
    let relabel = (!stale.is_empty()).then(|| relabel(&stale));
    let unscale = (!scaled.is_empty()).then(|| drop_scale(&scaled));
    let handovers = pairs.iter().filter_map(|((legacy, operation, target), evidence)| {
        let Some(mut draft) = hand_over(legacy, *operation, target, evidence, next) else {
            passed_over(&format!("no suggestion for {legacy:?} and {target:?}: a spec can't name them exactly"));
            return None;
        };
        let rival = pairs.iter().find(|((other, other_operation, other_target), theirs)| {
            (other, other_operation) == (legacy, operation)
                && other_target != target
                && !kinds_in(theirs).is_disjoint(&draft.spec.targets)
        });
        draft.evidence.extend(rival.map(|((_, _, other), _)| {
            format!(
                "Another suggestion gives these entries to {other}. An object that both apply is held until one goes."
            )
        }));
        Some(draft)
    });
    let narrow = |mut draft: Draft| {
        draft.evidence.extend(namespace.map(|_| {
            "Migrations of one name share a journal, so rename this if you do the same for another namespace.".into()
        }));
        draft.spec.namespaces.extend(namespace.map(String::from));
        if let Some(name) = name {
            draft.name = format!("{}-{}", slug(name), draft.name);
        }
        let names = Vec::from_iter(name.map(String::from));
        let selector = selector.cloned();
        let narrowed = |target| ShortTarget { names: names.clone(), selector: selector.clone(), ..target };
        draft.spec.targets = draft.spec.targets.into_iter().map(narrowed).collect();
        draft
    };
    suggestions(relabel.into_iter().chain(handovers).chain(unscale).map(narrow))
}

fn relabel(evidence: &Grounds<'_>) -> Draft {
    let lines = vec![
        format!("Entries name versions that the server no longer has, on {}.", where_seen(evidence)),
        "Applies to those objects fail or lose entries until the entries are relabelled.".into(),
    ];
    let spec =
        ShortSpec { targets: kinds_in(evidence), stale_versions: Some(StaleVersions::Relabel), ..Default::default() };
    Draft { name: "removed-versions".into(), evidence: lines, spec }
}

fn drop_scale(evidence: &Grounds<'_>) -> Draft {
    let lines = vec![
        format!("`kubectl scale` owns the replicas of objects such as {}.", examples(evidence)),
        "Once that entry is dropped, the next apply sets them to the manifest's number, if it has one.".into(),
        "The server does not date these entries, so minAge can't spare a recent one. Check the manifests first.".into(),
    ];
    let legacy = ShortLegacy {
        name: kubectl::SCALES_BY_HAND.into(),
        operations: [Operation::Update],
        subresources: [SCALE.into()].into(),
        action: Action::Drop,
        paths: Vec::new(),
    };
    let spec = ShortSpec { targets: kinds_in(evidence), legacy_managers: vec![legacy], ..Default::default() };
    Draft { name: "kubectl-scale".into(), evidence: lines, spec }
}

/// `None` for a name with a `*` in it, which a spec would take for a wildcard.
fn hand_over(
    legacy: &str,
    operation: Operation,
    target: &str,
    evidence: &Grounds<'_>,
    next: &NextStep,
) -> Option<Draft> {
    let tool = tools::known_succession(legacy, operation, target);
    if !tools::can_be_named(legacy) || !(tools::can_be_named(target) || tools::is_known_applier(target)) {
        return None;
    }
    let mut lines = vec![format!("{legacy} ({operation}) shadows {target} (Apply) on {}.", where_seen(evidence))];
    lines.extend(stuck(evidence));
    lines.extend(tool.map(|tool| format!("{} is known to have written under both names.", tool.name)));
    let only_annotates = evidence.iter().all(|(_, finding)| finding.only_annotated >= finding.objects);
    let action = if is_shared_name(legacy) || only_annotates { Action::Release } else { Action::Adopt };
    let advice = if only_annotates {
        "The target applies only metadata, so just those fields are released. With Adopt it would remove the rest."
    } else if is_shared_name(legacy) {
        "Unrelated writers share that name, so only the fields that the target applies are released."
    } else if tools::is_by_hand(legacy) {
        "These are edits by hand. Once adopted, the next apply reverts any that the manifests lack."
    } else if legacy == target {
        "One manager writes both ways. This also converts its entries on objects that it has not applied yet."
    } else {
        "Make sure that the legacy writer has stopped."
    };
    lines.push(advice.into());
    if action == Action::Adopt {
        lines.push("The next apply then removes every stuck field that it does not send; `plan` lists them.".into());
    } else if !only_annotates {
        lines.extend(left_stuck(target, evidence, next));
    }
    lines.extend(
        tools::is_by_hand(legacy).then(|| "minAge spares recent edits, until that much time has passed.".into()),
    );
    lines.extend(evidence.iter().find_map(|(_, finding)| finding.takeover).map(Takeover::warning));
    let subresources = evidence.iter().filter_map(|(_, finding)| match &finding.concern {
        Concern::Shadow { legacy, .. } => Some(legacy.subresource.clone()),
        _ => None,
    });
    let spec = ShortSpec {
        targets: kinds_in(evidence),
        legacy_managers: vec![ShortLegacy {
            name: legacy.into(),
            operations: [operation],
            subresources: subresources.collect(),
            action,
            paths: Vec::new(),
        }],
        target_manager: Some(target.into()),
        min_age: tools::is_by_hand(legacy).then_some(HAND_EDIT_AGE),
        ..Default::default()
    };
    let name = format!("{}-to-{}", slug(legacy), if legacy == target { "apply".into() } else { slug(target) });
    Some(Draft { name, evidence: lines, spec })
}

/// What to do about the stuck fields that a release leaves.
fn left_stuck(target: &str, evidence: &Grounds<'_>, next: &NextStep) -> Vec<String> {
    let Some((kind, (object, path))) =
        evidence.iter().find_map(|(kind, finding)| Some((kind, finding.sample.as_ref()?)))
    else {
        return Vec::new();
    };
    let fix = next.fix(kind, object, Some(target), slice::from_ref(path), &[]);
    let target = quoted(target);
    vec![
        format!(
            "That leaves the stuck fields in place. `audit --manifests FILE --to {target}` lists them. To have one go:"
        ),
        format!("  {fix}"),
    ]
}

/// The first two of each finding, and how many more there are.
fn stuck(evidence: &Grounds<'_>) -> Option<String> {
    let findings = || evidence.iter().map(|(_, finding)| finding);
    let firsts = findings().flat_map(|finding| finding.stuck_paths.iter().take(2)).map(|stuck| &stuck.path);
    let firsts: BTreeSet<_> = firsts.collect();
    let shown: Vec<_> = firsts.iter().take(4).map(ToString::to_string).collect();
    let listed: BTreeSet<_> = findings().flat_map(|finding| &finding.stuck_paths).map(|stuck| &stuck.path).collect();
    let more = listed.len() - shown.len() + findings().map(|finding| finding.more_stuck_paths).sum::<usize>();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!shown.is_empty()).then(|| format!("Stuck: {}{more}.", shown.join(", ")))
}

fn kinds_in(evidence: &Grounds<'_>) -> BTreeSet<ShortTarget> {
    evidence.iter().map(|(kind, _)| ShortTarget::new((*kind).clone(), Vec::new())).collect()
}

fn where_seen(evidence: &Grounds<'_>) -> String {
    let objects: u64 = evidence.iter().map(|(_, finding)| finding.objects).sum();
    format!("{}, such as {}", count(objects, "object"), examples(evidence))
}

fn examples(evidence: &Grounds<'_>) -> String {
    let firsts =
        evidence.iter().filter_map(|(kind, finding)| Some(format!("{} {}", kind.kind, finding.examples.first()?)));
    some_of(firsts.take(3).collect::<BTreeSet<_>>(), 3)
}
