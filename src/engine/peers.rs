//! What a migration makes of an object, given the other migrations that select it.

use std::sync::Arc;

use jiff::Timestamp;

use super::Definition;
use crate::{
    api::ObjectReason,
    object::Metadata,
    rewrite::{Change, Entries, Forecast, KindModel, Peer, Transfer, Verdict, classify, settle},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Writer,
    /// It is part of a plan, and taken to run in the order given.
    Planned,
    /// It is in the cluster in DryRun mode. Previews assume that it goes ahead, but it holds no one up.
    Draft,
}

/// All the migrations that a process knows of.
#[derive(Clone, Default)]
pub struct Roster(pub Vec<(Arc<Definition>, Role)>);

/// The roster as one migration sees it. One that writes reckons only with others that write.
pub struct Company<'a> {
    pub own: &'a Definition,
    pub previews: bool,
    pub roster: &'a Roster,
}

impl<'a> Company<'a> {
    pub fn others(&self) -> impl Iterator<Item = &'a (Arc<Definition>, Role)> {
        self.roster
            .0
            .iter()
            .filter(|(other, role)| other.name != self.own.name && (self.previews || *role == Role::Writer))
    }

    pub fn judge(&self, kind: &KindModel, object: &Metadata) -> Verdict {
        if object.is_skipped() {
            return Verdict::Untouched;
        }
        let (entries, now) = (&object.managed_fields, Timestamp::now());
        let rivals = || self.peers(kind, object, |_, role| role != Role::Draft);
        let verdict = classify(entries, &self.own.rules, kind, rivals, now);
        let earlier = self.earlier(kind, object);
        if earlier.is_empty() || matches!(&verdict, Verdict::Held(hold) if hold.reason == ObjectReason::AmbiguousTarget)
        {
            return verdict;
        }
        // They may end a wait or a hold, and the real run would then go on to write.
        match classify(&settle(entries, &earlier, kind, now).0, &self.own.rules, kind, rivals, now) {
            write @ Verdict::Write(..) => write,
            _ => verdict,
        }
    }

    /// For a change that `judge` gave.
    pub fn forecast(&self, kind: &KindModel, object: &Metadata, change: &Change, transfers: &[Transfer]) -> Forecast {
        let mut forecast = Forecast::new(change, kind);
        let mut everyone = self.peers(kind, object, |_, _| true);
        if everyone.is_empty() {
            return forecast;
        }
        let now = Timestamp::now();
        let (_, mut active) = settle(&object.managed_fields, &self.earlier(kind, object), kind, now);
        everyone.push(Peer { name: &self.own.name, rules: &self.own.rules });
        let (settled, later) = settle(&change.after.to_wire(), &everyone, kind, now);
        active.extend(later.into_iter().filter(|name| *name != self.own.name));
        if let (false, Ok(before), Ok(after)) =
            (active.is_empty(), Entries::parse(&object.managed_fields), Entries::parse(&settled))
        {
            forecast.include(&Change { before, after }, transfers, kind);
            forecast.together_with = active.into_iter().map(String::from).collect();
        }
        forecast
    }

    /// Those that a preview takes to have run already.
    fn earlier(&self, kind: &KindModel, object: &Metadata) -> Vec<Peer<'a>> {
        self.peers(kind, object, |other, role| {
            role == Role::Draft || (role == Role::Planned && other.serial < self.own.serial)
        })
    }

    fn peers(&self, kind: &KindModel, object: &Metadata, chosen: impl Fn(&Definition, Role) -> bool) -> Vec<Peer<'a>> {
        let others = self.others().filter(|(other, role)| chosen(other, *role) && other.selects(kind, object));
        others.map(|(other, _)| Peer { name: &other.name, rules: &other.rules }).collect()
    }
}
