//! Keeps a journal in proportion to the objects that still exist. Safe to interrupt anywhere: a record is
//! deleted only after another that replaces it is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    History, IntentId, Store,
    format::{Markers, RecordError},
    history::{IntentRef, Marker},
    records::Size,
};
use crate::{cluster::ApiError, object::Uid};

/// An object whose legacy writer never stops would otherwise gather intents for ever. Its oldest and newest are kept.
const INTENTS_PER_OBJECT: usize = 16;
/// A record with fewer open intents is merged with others.
const SMALL_RECORD: usize = 100;
const INTENTS_PER_RECORD: usize = 500;
const BYTES_PER_RECORD: usize = 300_000;
const OBJECTS_PER_RETIREMENT: usize = 20_000;

impl Store {
    /// Drops the intents of `gone` objects and all closed ones, and merges small records. Returns the new size.
    pub async fn compact(&self, migration: &str, mut history: History, gone: &HashSet<Uid>) -> Result<Size, ApiError> {
        // A newer program's record may hold intents that our markers refer to, and we would drop those markers.
        if history.unreadable.iter().any(|(_, error)| matches!(error, RecordError::Newer(_))) {
            return Ok(history.size());
        }
        for name in &history.replaced {
            self.delete(name).await?;
        }
        let objects: Vec<_> = history.by_object().filter(|intents| !surplus(intents, gone).is_empty()).collect();
        for objects in objects.chunks(OBJECTS_PER_RETIREMENT) {
            self.append(migration, &[], retirement(objects, gone), |_, _| {}).await?;
        }
        if !objects.is_empty() {
            history = self.history(migration).await?;
        }

        let mut size = history.size();
        let mut copies: HashMap<IntentId, (usize, Marker)> = HashMap::new();
        for intent in history.intents.iter() {
            copies.entry(intent.id).or_insert((0, intent.marker)).0 += 1;
        }
        for group in groups(&history) {
            let added = self.merge(migration, &history, &group, &mut copies).await?;
            let freed: usize = group.iter().map(|index| history.records[*index].packed.len()).sum();
            size =
                Size { records: size.records + added.records - group.len(), bytes: size.bytes + added.bytes - freed };
        }
        Ok(size)
    }

    /// `copies` tells how often each intent is still stored. A marker must stay for as long as its intent does.
    async fn merge(
        &self,
        migration: &str,
        history: &History,
        group: &[usize],
        copies: &mut HashMap<IntentId, (usize, Marker)>,
    ) -> Result<Size, ApiError> {
        let mut intents = Vec::new();
        let mut markers = Markers::default();
        let mut retired = BTreeMap::new();
        for (index, record) in group.iter().filter_map(|index| Some((*index, history.record(*index)?))) {
            for intent in &record.intents {
                match copies.get_mut(&intent.id) {
                    Some((left, Marker::Closed)) => {
                        *left -= 1;
                        markers.dropped = markers.dropped.saturating_add(1);
                    }
                    _ => intents.push(record.unpack(intent)),
                }
            }
            markers.recorded = markers.recorded.max(record.markers.recorded);
            markers.dropped = markers.dropped.saturating_add(record.markers.dropped);
            markers.written.extend(&record.markers.written);
            markers.closed.extend(&record.markers.closed);
            markers.applied.extend(&record.markers.applied);
            markers.backed_up.extend(&record.markers.backed_up);
            markers.sightings.extend(record.markers.sightings.iter().cloned());
            markers.replaces.push(history.records[index].name.clone());
            for old in &record.markers.retired {
                let objects: &mut u32 = retired.entry(old.kind.clone()).or_default();
                *objects = objects.saturating_add(old.objects);
            }
        }
        for ids in [&mut markers.written, &mut markers.closed, &mut markers.applied, &mut markers.backed_up] {
            ids.retain(|id| copies.get(id).is_some_and(|(left, _)| *left > 0));
            ids.sort_unstable();
        }
        markers.drop_old_sightings();
        markers.retire(retired);
        let mut added = Size::default();
        let intents = intents.iter().collect::<Vec<_>>();
        self.append(migration, &intents, markers.clone(), |_, bytes| added.add_record(bytes)).await?;
        for name in &markers.replaces {
            self.delete(name).await?;
        }
        Ok(added)
    }
}

/// The open intents of one object that are no longer worth keeping.
fn surplus(intents: &[IntentRef], gone: &HashSet<Uid>) -> Vec<IntentId> {
    let mut open: Vec<_> =
        intents.iter().filter(|intent| intent.marker != Marker::Closed).map(|intent| intent.id).collect();
    open.dedup();
    if intents.iter().any(|intent| gone.contains(&intent.uid)) {
        return open;
    }
    open.get(INTENTS_PER_OBJECT / 2..open.len().saturating_sub(INTENTS_PER_OBJECT / 2)).unwrap_or_default().into()
}

/// Closes intents and counts their objects in one record, so that `migrated` is right at every moment.
fn retirement(objects: &[&[IntentRef]], gone: &HashSet<Uid>) -> Markers {
    let mut markers =
        Markers { closed: objects.iter().flat_map(|intents| surplus(intents, gone)).collect(), ..Default::default() };
    markers.closed.sort_unstable();
    let written = objects.iter().filter_map(|intents| intents.iter().find(|intent| intent.marker == Marker::Written));
    let mut retired = BTreeMap::new();
    for intent in written.filter(|intent| gone.contains(&intent.uid)) {
        *retired.entry((*intent.kind).clone()).or_default() += 1;
    }
    markers.retire(retired);
    markers
}

/// Sets of records that are each worth rewriting as one.
fn groups(history: &History) -> Vec<Vec<usize>> {
    #[derive(Clone, Default)]
    struct Content {
        open: usize,
        closed: usize,
        bytes: usize,
    }
    let mut contents: Vec<_> =
        history.records.iter().map(|record| Content { bytes: record.packed.len(), ..Default::default() }).collect();
    for intent in &history.intents {
        let content = &mut contents[intent.record];
        *(if intent.marker == Marker::Closed { &mut content.closed } else { &mut content.open }) += 1;
    }
    let mut candidates: Vec<_> = contents.iter().enumerate().collect();
    candidates.retain(|(_, content)| content.open < SMALL_RECORD || content.closed * 3 >= content.open);
    // Records with only markers go last. By then the intents that they close are dropped, so the markers can be too.
    candidates.sort_by_key(|(_, content)| content.open + content.closed == 0);

    let mut groups: Vec<(Vec<usize>, Content)> = Vec::new();
    for (index, content) in candidates {
        match groups.last_mut() {
            Some((group, sum))
                if sum.open + content.open <= INTENTS_PER_RECORD && sum.bytes + content.bytes <= BYTES_PER_RECORD =>
            {
                group.push(index);
                *sum = Content {
                    open: sum.open + content.open,
                    closed: sum.closed + content.closed,
                    bytes: sum.bytes + content.bytes,
                };
            }
            _ => groups.push((vec![index], content.clone())),
        }
    }
    groups
        .into_iter()
        .filter(|(group, sum)| group.len() > 1 || sum.closed > 0 || sum.open == 0)
        .map(|(group, _)| group)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{format::Record, records::Stored, tests::intent};

    /// Each record has this many open and closed intents, each on an object of its own.
    fn history(records: &[(u64, u64)]) -> History {
        let record = |(number, (open, closed)): (u64, &(u64, u64))| {
            let ids = (number * 1000..).take((open + closed) as usize);
            let intents: Vec<_> = ids.clone().map(|id| intent(id, &id.to_string())).collect();
            let markers = Markers { closed: ids.take(*closed as usize).map(IntentId).collect(), ..Default::default() };
            Stored { name: number.to_string(), format: None, packed: Record::new(&intents, markers).encode().unwrap() }
        };
        History::new((0..).zip(records).map(record).collect())
    }

    #[test]
    fn records_are_merged_if_small_and_rewritten_if_a_quarter_is_closed() {
        for (records, expected) in [
            (&[(5, 0)][..], &[][..] as &[&[usize]]),
            (&[(5, 0), (200, 0), (5, 0)], &[&[0, 2][..]]),
            (&[(300, 99), (300, 100)], &[&[1]]),
            (&[(0, 10)], &[&[0]]),
            (&[(0, 0), (5, 1)], &[&[1, 0]]),
            (&[(99, 0); 7], &[&[0, 1, 2, 3, 4], &[5, 6]]),
        ] {
            assert_eq!(groups(&history(records)), expected, "{records:?}");
        }
    }

    #[test]
    fn an_object_keeps_its_first_and_last_intents_until_it_is_gone() {
        for (intents, is_gone, closed, retired) in [(16, false, 0..0, 0), (20, false, 8..12, 0), (3, true, 0..3, 1)] {
            let all: Vec<_> = (0..intents).map(|id| intent(id, "u")).collect();
            let markers = Markers { written: (0..intents).map(IntentId).collect(), ..Default::default() };
            let packed = Record::new(&all, markers).encode().unwrap();
            let history = History::new(vec![Stored { name: "r".into(), format: None, packed }]);
            let gone = is_gone.then(|| Uid::of("u")).into_iter().collect();

            let markers = retirement(&history.by_object().collect::<Vec<_>>(), &gone);

            assert_eq!(markers.closed, closed.map(IntentId).collect::<Vec<_>>());
            assert_eq!(markers.retired.iter().map(|kind| kind.objects).sum::<u32>(), retired);
        }
    }
}
