//! Keeps a journal in proportion to the objects that still exist. Safe to interrupt anywhere: a record is
//! deleted only after another that replaces it is stored.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    History, StepId, Store,
    format::{Marks, RecordError},
    history::{Mark, StepRef},
    store::Size,
};
use crate::{cluster::ApiError, object::Uid};

/// An object whose legacy writer never stops would otherwise gather steps for ever. The first and last halves stay.
const STEPS_PER_OBJECT: usize = 16;
/// A record with fewer open steps is merged with others.
const SMALL_RECORD: usize = 100;
const STEPS_PER_RECORD: usize = 500;
const BYTES_PER_RECORD: usize = 300_000;
const OBJECTS_PER_RETIREMENT: usize = 20_000;

impl Store {
    /// Drops the steps of `gone` objects and all closed ones, and merges small records. Returns the new size.
    pub async fn compact(&self, migration: &str, mut history: History, gone: &HashSet<Uid>) -> Result<Size, ApiError> {
        // A newer program's records may hold steps that our marks speak of.
        if history.unreadable.iter().any(|(_, error)| matches!(error, RecordError::Newer(_))) {
            return Ok(history.size());
        }
        for name in &history.replaced {
            self.delete(name).await?;
        }
        let objects: Vec<_> = history.by_object().filter(|steps| !surplus(steps, gone).is_empty()).collect();
        for objects in objects.chunks(OBJECTS_PER_RETIREMENT) {
            self.append(migration, &[], retirement(objects, gone)).await?;
        }
        if !objects.is_empty() {
            history = self.history(migration).await?;
        }

        let mut size = history.size();
        let mut copies: HashMap<StepId, (usize, Mark)> = HashMap::new();
        history.steps.iter().for_each(|step| copies.entry(step.id).or_insert((0, step.mark)).0 += 1);
        for group in groups(&history) {
            let added = self.merge(migration, &history, &group, &mut copies).await?;
            let freed: usize = group.iter().map(|index| history.records[*index].packed.len()).sum();
            size =
                Size { records: size.records + added.records - group.len(), bytes: size.bytes + added.bytes - freed };
        }
        Ok(size)
    }

    /// `copies` tells how often each step is still stored. A mark must stay for as long as its step does.
    async fn merge(
        &self,
        migration: &str,
        history: &History,
        group: &[usize],
        copies: &mut HashMap<StepId, (usize, Mark)>,
    ) -> Result<Size, ApiError> {
        let (mut steps, mut marks, mut retired) = (Vec::new(), Marks::default(), BTreeMap::new());
        for (index, record) in group.iter().filter_map(|index| Some((*index, history.record(*index)?))) {
            for step in &record.steps {
                match copies.get_mut(&step.id) {
                    Some((left, Mark::Closed)) => {
                        *left -= 1;
                        marks.dropped = marks.dropped.saturating_add(1);
                    }
                    _ => steps.push(record.unpack(step)),
                }
            }
            marks.recorded = marks.recorded.max(record.marks.recorded);
            marks.dropped = marks.dropped.saturating_add(record.marks.dropped);
            marks.written.extend(&record.marks.written);
            marks.closed.extend(&record.marks.closed);
            marks.replaces.push(history.records[index].name.clone());
            for old in &record.marks.retired {
                let objects: &mut u32 = retired.entry(old.kind.clone()).or_default();
                *objects = objects.saturating_add(old.objects);
            }
        }
        for ids in [&mut marks.written, &mut marks.closed] {
            ids.retain(|id| copies.get(id).is_some_and(|(left, _)| *left > 0));
            ids.sort_unstable();
        }
        marks.retire(retired);
        let added = self.append(migration, &steps.iter().collect::<Vec<_>>(), marks.clone()).await?;
        for name in &marks.replaces {
            self.delete(name).await?;
        }
        Ok(added)
    }
}

/// The open steps of one object that are no longer worth keeping.
fn surplus(steps: &[StepRef], gone: &HashSet<Uid>) -> Vec<StepId> {
    let mut open: Vec<_> = steps.iter().filter(|step| step.mark != Mark::Closed).map(|step| step.id).collect();
    open.dedup();
    if steps.iter().any(|step| gone.contains(&step.uid)) {
        return open;
    }
    open.get(STEPS_PER_OBJECT / 2..open.len().saturating_sub(STEPS_PER_OBJECT / 2)).unwrap_or_default().into()
}

/// Closes steps and counts their objects in one record, so that `migrated` is right at every moment.
fn retirement(objects: &[&[StepRef]], gone: &HashSet<Uid>) -> Marks {
    let mut marks =
        Marks { closed: objects.iter().flat_map(|steps| surplus(steps, gone)).collect(), ..Default::default() };
    marks.closed.sort_unstable();
    let written = objects.iter().filter_map(|steps| steps.iter().find(|step| step.mark == Mark::Written));
    let mut retired = BTreeMap::new();
    written
        .filter(|step| gone.contains(&step.uid))
        .for_each(|step| *retired.entry((*step.kind).clone()).or_default() += 1);
    marks.retire(retired);
    marks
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
    for step in &history.steps {
        let content = &mut contents[step.record];
        *(if step.mark == Mark::Closed { &mut content.closed } else { &mut content.open }) += 1;
    }
    let mut untidy: Vec<_> = contents.iter().enumerate().collect();
    untidy.retain(|(_, content)| content.open < SMALL_RECORD || content.closed * 3 >= content.open);
    // Records of marks alone go last, when the steps that they close are gone.
    untidy.sort_by_key(|(_, content)| content.open + content.closed == 0);

    let mut groups: Vec<(Vec<usize>, Content)> = Vec::new();
    for (index, content) in untidy {
        match groups.last_mut() {
            Some((group, sum))
                if sum.open + content.open <= STEPS_PER_RECORD && sum.bytes + content.bytes <= BYTES_PER_RECORD =>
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
