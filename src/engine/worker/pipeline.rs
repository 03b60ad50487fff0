//! The stages that a job goes through. They run side by side, each with a few jobs at once.

use futures::{FutureExt, Stream, StreamExt, future, stream};
use tokio::sync::mpsc;

use super::{
    Jobs, Task,
    backing_up::BackedUp,
    batcher,
    planning::{Planned, plan_throttled},
    result::finish,
    writer::{Then, ToCommit, Writer},
};
use crate::{
    engine::{
        context::Context,
        tracker::{Next, Observation},
    },
    migration::plan::Previewed,
    store::Recorder,
};

/// Ends after a stop.
pub async fn preview_all<T: Task>(context: &Context, task: &T, jobs: Jobs) {
    let previews = receive(jobs)
        .for_each_concurrent(width(context), |mut work| async move {
            let planned =
                plan_throttled(context, task, &mut work, |plan, kind, evidence| plan.preview(kind, evidence)).await;
            let result = planned.map(|Planned { object, result, .. }| {
                let version = context.version_of(&work.kind.resource.model, &object.metadata);
                match result {
                    Some(Previewed { outcome, recheck, entries }) => Observation {
                        entries: context.planner().detail.entries(&entries),
                        ..Observation::new(version, Next::Leave(outcome, recheck))
                    },
                    None => Observation::new(version, Next::Forget),
                }
            });
            finish(context, work, result);
        })
        .boxed();
    context.stop.run_until_cancelled(previews).await;
}

/// Each write's intent goes to `journal` first. Ends after a stop, when the writes in flight are done.
pub async fn write_all<T: Task>(context: &Context, task: &T, journal: &Recorder, jobs: Jobs) {
    let backed_up = &BackedUp::default();
    let writer = &Writer { context, task, journal, backed_up };
    let (to_batcher, planned) = mpsc::channel(1);
    let (to_writer, journalled) = mpsc::channel(1);
    let to_batcher = &to_batcher;
    let planning = receive(jobs)
        .for_each_concurrent(width(context), |mut work| async move {
            let planned =
                plan_throttled(context, task, &mut work, |plan, kind, evidence| plan.commit(kind, evidence)).await;
            match planned.map(|planned| writer.prepare(&work, planned)) {
                Ok(ToCommit { intent: None, backup: None, caught_up: None, then: Then::Report(observation) }) => {
                    finish(context, work, Ok(observation))
                }
                Ok(prepared) => drop(to_batcher.send((work, prepared)).await.ok()),
                Err(halt) => finish(context, work, Err(halt)),
            }
        })
        .boxed();
    let before_writing = future::join(planning, batcher::journal_all(context, journal, backed_up, planned, to_writer));
    let writes = receive(journalled).flat_map(stream::iter).take_until(context.stop.cancelled()).boxed();
    let writing = writes
        .for_each_concurrent(width(context), |(mut work, then)| async move {
            let result = match then {
                Then::Write(write) => writer.write_throttled(&mut work, write).await,
                Then::Report(observation) => Ok(observation),
            };
            finish(context, work, result);
        })
        .boxed();
    tokio::join!(context.stop.run_until_cancelled(before_writing), writing);
}

/// Slow lanes can take `concurrency` of a stage's places. The rest is for the run's other lanes. It is less than
/// `concurrency`, so that other runs keep some slots even if those lanes turn out to be slow too.
fn width(context: &Context) -> usize {
    context.engine.settings.concurrency * 3 / 2
}

fn receive<T>(mut channel: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |task| channel.poll_recv(task))
}
