//! What a migration makes of an object, given the other migrations that select it.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{Definition, Role, Roster};
use crate::{
    api::ObjectReason,
    object::Metadata,
    rewrite::{
        Change, Entries, Forecast, Joint, KindModel, Peer, Retention, Sequence, Transfer, Verdict, WireEntry, classify,
    },
};

/// The roster as one migration sees it. One that writes reckons only with others that write.
pub struct Company<'a> {
    pub own: &'a Definition,
    pub previews: bool,
    pub roster: &'a Roster,
}

/// What follows from a change.
pub struct Outlook {
    pub own: Forecast,
    /// For the holds. The first to write must find the danger, since its write hides it from the others.
    pub joint: Vec<Joint>,
    /// For a preview that has more to show than `own`.
    pub shown: Option<Forecast>,
    /// The migrations that a preview assumes to go ahead.
    pub together_with: BTreeSet<String>,
}

impl<'a> Company<'a> {
    pub fn others(&self) -> impl Iterator<Item = &'a (Arc<Definition>, Role)> {
        self.roster
            .0
            .iter()
            .filter(|(other, role)| other.name != self.own.name && (self.previews || *role == Role::Writer))
    }

    /// Only a preview's change can start from other entries than the object's.
    pub fn judge(&self, kind: &KindModel, object: &Metadata) -> Verdict {
        if object.is_skipped() {
            return Verdict::Untouched;
        }
        if self.own.leaves_to_flux(object) {
            let has_legacy = object.managed_fields.iter().any(|entry| self.own.rules.takes(entry));
            return if has_legacy { Verdict::Retained(Retention::FluxMerge) } else { Verdict::Untouched };
        }
        let rivals = || self.peers(kind, object, |role| *role != Role::Draft);
        let judge = |entries: &[WireEntry]| classify(entries, &self.own.rules, kind, rivals, Timestamp::now());
        if !self.previews {
            return judge(&object.managed_fields);
        }
        let planned = self.earlier_in_plan(kind, object);
        if !planned.transfers.is_empty() {
            return judge(&planned.entries);
        }
        let as_it_is = judge(&object.managed_fields);
        // Drafts have no order, so the others come first only where they end a wait or a hold.
        let is_disputed = matches!(&as_it_is, Verdict::Held(hold) if hold.reason == ObjectReason::AmbiguousTarget);
        if !is_disputed
            && !matches!(as_it_is, Verdict::Write(..))
            && let drafts = self.drafts(kind, object)
            && !drafts.transfers.is_empty()
            && let write @ Verdict::Write(..) = judge(&drafts.entries)
        {
            return write;
        }
        as_it_is
    }

    /// For a change that `judge` gave.
    pub fn outlook(&self, kind: &KindModel, object: &Metadata, change: &Change, transfers: &[Transfer]) -> Outlook {
        let mut outlook = Outlook {
            own: Forecast::new(change, kind),
            joint: Vec::new(),
            shown: None,
            together_with: BTreeSet::new(),
        };
        let mut everyone = self.peers(kind, object, |_| true);
        if everyone.is_empty() && !self.own.rules.has_min_age() {
            return outlook;
        }
        everyone.push(Peer { name: &self.own.name, rules: &self.own.rules });
        // The target's next apply can come before or after the end of a wait for minAge.
        let until = |time| Sequence::to_the_end(&change.after.to_wire(), &everyone, kind, time);
        let soon = until(Timestamp::now());
        let at_last = everyone.iter().any(|one| one.rules.has_min_age()).then(|| until(Timestamp::MAX));
        for then in [&soon].into_iter().chain(at_last.as_ref().filter(|later| later.entries != soon.entries)) {
            if !then.transfers.is_empty() {
                outlook.joint.extend(Joint::new(&change.before, &self.own.name, transfers, then, kind));
            }
        }

        if self.previews
            && let Ok(actual) = Entries::parse(&object.managed_fields)
            && let Some(Joint { ours, others, .. }) = Joint::new(&actual, &self.own.name, transfers, &soon, kind)
        {
            let mut shown = outlook.own.clone();
            if !actual.same_ownership(&change.before, None) {
                shown.gap = shown.gap.or_else(|| ours.gap.clone());
                outlook.together_with = self.assumed_first(kind, object);
            }
            if shown.include(ours) {
                outlook.together_with.extend(others);
            }
            outlook.shown = Some(shown).filter(|_| !outlook.together_with.is_empty());
        }
        outlook
    }

    pub fn assumed_first(&self, kind: &KindModel, object: &Metadata) -> BTreeSet<String> {
        &self.earlier_in_plan(kind, object).others(&self.own.name) | &self.drafts(kind, object).others(&self.own.name)
    }

    fn earlier_in_plan(&self, kind: &KindModel, object: &Metadata) -> Sequence<'a> {
        let earlier = self.peers(kind, object, |role| role.has_written(&kind.kind, object));
        Sequence::in_turn(&object.managed_fields, &earlier, kind, Timestamp::now())
    }

    fn drafts(&self, kind: &KindModel, object: &Metadata) -> Sequence<'a> {
        let drafts = self.peers(kind, object, |role| *role == Role::Draft);
        Sequence::to_the_end(&object.managed_fields, &drafts, kind, Timestamp::now())
    }

    fn peers(&self, kind: &KindModel, object: &Metadata, chosen: impl Fn(&Role) -> bool) -> Vec<Peer<'a>> {
        let others = self
            .others()
            .filter(|(other, role)| chosen(role) && other.selects(kind, object) && !other.leaves_to_flux(object));
        others.map(|(other, _)| Peer { name: &other.name, rules: &other.rules }).collect()
    }
}
