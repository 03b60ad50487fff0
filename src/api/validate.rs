//! What a spec must satisfy beyond the types and sizes in its schema.

use std::time::Duration;

use super::{
    Action, LabelSelector, LegacyManager, MAIN, Spec, StaleVersions, Target,
    selector::{Operator, VALUES_RULE},
};
use crate::{
    api::Pattern,
    common::text,
    ssa::{Operation, SCALE, STATUS},
    tools::is_shared_name,
};

pub(super) const NO_SOURCE_RULE: &str = "list at least one legacy manager or a path in adoptUnowned, or set staleVersions to Drop or Relabel to clean up versions only";
pub(super) const NO_KINDS_RULE: &str = "is required, unless manifests or inventories name the kinds";
pub(super) const UNOWNED_RULE: &str = "adoptUnowned needs a manager to give the fields to";
pub(super) const SHARED_NAME_RULE: &str = "unrelated writers share this name, so choose an action: Release gives up \
    only the fields that the target already applies, and is safe; Adopt takes every field, and the target's next \
    apply deletes those that it does not send; Drop leaves them unowned";
pub(super) const SCALE_RULE: &str = "the scale subresource can't be adopted, so choose an action: Drop lets an \
    apply set any number of replicas; Release does so only where the target applies the present number";

/// The subresources through which an object can be written.
const SUBRESOURCES: [&str; 8] =
    [MAIN, STATUS, SCALE, "approval", "binding", "ephemeralcontainers", "finalize", "resize"];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidSpec {
    /// Such as `spec.keep[2]`.
    pub field: String,
    pub problem: String,
}

fn invalid(field: &str, problem: impl ToString) -> InvalidSpec {
    InvalidSpec::new(&format!("spec.{field}"), problem)
}

pub(super) fn require(holds: bool, field: &str, problem: &str) -> Result<(), InvalidSpec> {
    if holds { Ok(()) } else { Err(invalid(field, problem)) }
}

impl Spec {
    pub(super) fn validate(&self) -> Result<(), InvalidSpec> {
        validate_scope(&self.targets, self.namespaces.as_deref(), self.namespace_selector.as_ref())?;
        for (index, source) in self.manifests.iter().flatten().enumerate() {
            source.validate(&format!("manifests[{index}]"))?;
        }
        for (index, inventory) in self.inventories.iter().flatten().enumerate() {
            inventory.validate(&format!("inventories[{index}]"))?;
        }

        let has_source = !self.legacy_managers.is_empty()
            || self.adopt_unowned.is_some()
            || self.stale_versions != StaleVersions::Hold;
        require(has_source, "legacyManagers", NO_SOURCE_RULE)?;
        require(self.adopt_unowned.is_none() || self.target_manager.is_some(), "targetManager", UNOWNED_RULE)?;
        for (index, legacy) in self.legacy_managers.iter().enumerate() {
            self.validate_legacy(legacy, &format!("legacyManagers[{index}]"))?;
        }
        if let Some(name) = &self.target_manager {
            validate_manager(name, "targetManager")?;
        }
        self.keep_patterns()?;
        self.unowned_patterns()?;
        self.legacy_patterns()?;
        self.removal_patterns()?;
        self.overwrite_patterns()?;
        self.min_age().map(drop)
    }

    /// It is apart from the other rules, since a command's flags can name the kinds too.
    pub fn require_kinds(&self) -> Result<(), InvalidSpec> {
        require(
            !self.targets.is_empty() || self.manifests.is_some() || self.inventories.is_some(),
            "targets",
            NO_KINDS_RULE,
        )
    }

    pub fn keep_patterns(&self) -> Result<Vec<Pattern>, InvalidSpec> {
        patterns(&self.keep, "keep")
    }

    pub fn unowned_patterns(&self) -> Result<Vec<Pattern>, InvalidSpec> {
        patterns(self.adopt_unowned.as_deref().unwrap_or_default(), "adoptUnowned")
    }

    pub fn overwrite_patterns(&self) -> Result<Option<Vec<Pattern>>, InvalidSpec> {
        self.allow_overwrites.as_ref().map(|paths| patterns(paths, "allowOverwrites")).transpose()
    }

    pub fn removal_patterns(&self) -> Result<Option<Vec<Pattern>>, InvalidSpec> {
        self.allow_removals.as_ref().map(|paths| patterns(paths, "allowRemovals")).transpose()
    }

    /// For each legacy manager; empty where it has no `paths`.
    pub fn legacy_patterns(&self) -> Result<Vec<Vec<Pattern>>, InvalidSpec> {
        let parse = |(index, legacy): (usize, &LegacyManager)| {
            patterns(legacy.paths.as_deref().unwrap_or_default(), &format!("legacyManagers[{index}].paths"))
        };
        self.legacy_managers.iter().enumerate().map(parse).collect()
    }

    pub fn min_age(&self) -> Result<Duration, InvalidSpec> {
        duration(&self.min_age, "minAge")
    }

    fn validate_legacy(&self, legacy: &LegacyManager, field: &str) -> Result<(), InvalidSpec> {
        validate_manager(&legacy.name, &format!("{field}.name"))?;
        require(legacy.action.is_some() || !is_shared_name(&legacy.name), field, SHARED_NAME_RULE)?;
        let action = legacy.action.unwrap_or_default();
        for (index, subresource) in legacy.subresources.iter().enumerate() {
            let field = format!("{field}.subresources[{index}]");
            require(subresource != SCALE || action != Action::Adopt, &field, SCALE_RULE)?;
            let problem = format!("{subresource:?} is not a subresource; use {}", SUBRESOURCES.join(", "));
            require(SUBRESOURCES.contains(&subresource.as_str()), &field, &problem)?;
        }
        let own_target = match &self.target_manager {
            Some(target) => *target == legacy.name,
            None => action != Action::Drop,
        };
        let problem = "the target's own Apply entry is never a source; set targetManager to the new name";
        require(!own_target || legacy.operations.contains(&Operation::Update), &format!("{field}.operations"), problem)
    }
}

pub(super) fn validate_scope(
    targets: &[Target],
    namespaces: Option<&[String]>,
    namespace_selector: Option<&LabelSelector>,
) -> Result<(), InvalidSpec> {
    for (index, target) in targets.iter().enumerate() {
        let field = format!("targets[{index}].group");
        let problem = "give the group alone, and the version as `version`";
        require(!target.group.contains('/'), &field, problem)?;
        validate_selector(target.label_selector.as_ref(), &format!("targets[{index}].labelSelector"))?;
        for (at, name) in target.names.iter().flatten().enumerate() {
            let problem = "give an object's exact name, with no namespace or wildcard";
            require(!name.contains(['/', '*']), &format!("targets[{index}].names[{at}]"), problem)?;
        }
    }
    for (index, namespace) in namespaces.unwrap_or_default().iter().enumerate() {
        let problem = "not a namespace's name; omit `namespaces` for all, or use `namespaceSelector`";
        require(is_namespace(namespace), &format!("namespaces[{index}]"), problem)?;
    }
    validate_selector(namespace_selector, "namespaceSelector")
}

pub(super) fn duration(text: &str, field: &str) -> Result<Duration, InvalidSpec> {
    let is_plain = text.chars().all(|c| matches!(c, '0'..='9' | '.' | 'd' | 'h' | 'm' | 's'));
    require(is_plain, field, "write a duration like 90s, 1h30m or 30d")?;
    text::parse_duration(text).map_err(|problem| invalid(field, problem))
}

pub fn parse_pattern(text: &str) -> Result<Pattern, String> {
    let pattern = text.parse::<Pattern>().map_err(|error| error.to_string())?;
    if pattern.splits_a_metadata_key() {
        Err(r#"quote a key that has dots, like .metadata.annotations["example.io/key"]"#.into())
    } else {
        Ok(pattern)
    }
}

fn patterns(paths: &[String], field: &str) -> Result<Vec<Pattern>, InvalidSpec> {
    let parse = |(index, path): (usize, &String)| {
        parse_pattern(path).map_err(|problem| invalid(&format!("{field}[{index}]"), problem))
    };
    paths.iter().enumerate().map(parse).collect()
}

/// The server's own rule for a manager's name.
fn validate_manager(name: &str, field: &str) -> Result<(), InvalidSpec> {
    let printable = !name.chars().any(|c| text::is_unsafe(c) || (c.is_whitespace() && c != ' '));
    require(printable && name.len() <= 128, field, "a manager's name has at most 128 bytes, all printable")
}

pub(super) fn validate_selector(selector: Option<&LabelSelector>, field: &str) -> Result<(), InvalidSpec> {
    let Some(selector) = selector else { return Ok(()) };
    let is_label = |text: &String| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let problem = "label keys and values consist of letters, digits, `-`, `_` and `.`, and a key is never empty";
    let valid = selector.match_labels.iter().all(|(key, value)| !key.is_empty() && is_label(key) && is_label(value));
    require(valid, &format!("{field}.matchLabels"), problem)?;
    for (index, requirement) in selector.match_expressions.iter().enumerate() {
        let field = format!("{field}.matchExpressions[{index}]");
        let valid =
            !requirement.key.is_empty() && is_label(&requirement.key) && requirement.values.iter().all(is_label);
        require(valid, &field, problem)?;
        let takes_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
        require(takes_values != requirement.values.is_empty(), &field, VALUES_RULE)?;
    }
    Ok(())
}

pub(super) fn is_namespace(name: &str) -> bool {
    is_object_name(name) && !name.contains('.')
}

/// Whether the server would take this as the name of a migration: a DNS subdomain.
pub fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_plain = label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        is_plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
