//! `status` with no name: one line for each migration of the cluster and of the journal.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::Serialize;

use super::{Inquiry, Report, exit};
use crate::{
    api::{Counts, SettledReason},
    cli::{
        Error, Exit,
        args::ResultArgs,
        output::{self, Page},
    },
    cluster::{ApiError, retried},
    operator::controller::{is_finished, is_in_force},
    store::Store,
};

/// A public format.
#[derive(Default, Serialize)]
struct List {
    migrations: Vec<Line>,
    /// If there are any, the rest is incomplete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
}

#[derive(Default, Serialize)]
struct Line {
    name: String,
    /// `None` if the cluster has no such migration.
    mode: Option<String>,
    finished: bool,
    /// These are `None` after an error.
    summary: Option<Counts>,
    reason: Option<SettledReason>,
    settled: bool,
}

pub async fn list(inquiry: &Inquiry, args: &ResultArgs) -> Result<Exit, Error> {
    let mut list = List::default();
    let store = Store::new(inquiry.cluster.clone(), &inquiry.settings.state_namespace);
    let mut lines = BTreeMap::<String, Line>::new();
    match retried(|| store.journals()).await {
        Ok(journals) => lines.extend(journals.into_keys().map(|name| (name, Line::default()))),
        Err(error) => list.errors.push(Error::ReadJournal(store.namespace().into(), error).to_string()),
    }
    match retried(|| inquiry.cluster.migrations()).await {
        Ok(migrations) => {
            for migration in migrations.iter().filter(|migration| is_in_force(migration)) {
                let mode = migration.data["spec"]["mode"].as_str().map(String::from);
                lines.insert(migration.name_any(), Line { mode, finished: is_finished(migration), ..Line::default() });
            }
        }
        Err(ApiError::NoSuchResource) => {}
        Err(error) => list.errors.push(Error::ListMigrations(error).to_string()),
    }
    let on_progress = output::on_progress("migrations");
    let all = lines.len();
    for (name, mut line) in lines {
        let read = |report: &Report<'_>| {
            (line.summary, line.reason, line.settled) = (Some(report.summary), Some(report.reason), report.settled);
            report.errors.to_vec()
        };
        let errors = inquiry.report(&name, read).await.unwrap_or_else(|error| vec![error.to_string()]);
        list.errors.extend(errors.iter().map(|error| format!("{name}: {error}")));
        list.migrations.push(Line { name, ..line });
        on_progress(list.migrations.len(), all);
    }
    drop(on_progress);
    output::show(args.output, &list, || render(&list, store.namespace()))?;
    for error in &list.errors {
        output::note(&format!("error: {error}"));
    }
    Ok(exit(list.migrations.iter().all(|line| line.settled), &list.errors, args))
}

fn render(list: &List, state_namespace: &str) -> Page {
    let mut page = Page::default();
    if list.migrations.is_empty() {
        if list.errors.is_empty() {
            page.plain(format!(
                "The cluster has no migration, and namespace {state_namespace} no journal; see --state-namespace."
            ));
        }
        return page;
    }
    let heading =
        ["NAME", "MODE", "MIGRATED", "PENDING", "WAITING", "HELD", "FAILED", "AWAITING APPLY", "UNEXPECTED", "STATE"];
    page.table(&Vec::from_iter([heading.map(String::from)].into_iter().chain(list.migrations.iter().map(row))));
    page
}

fn row(line: &Line) -> [String; 10] {
    let count = |pick: fn(Counts) -> i64| line.summary.map_or("-".into(), |summary| pick(summary).to_string());
    let state = match line.reason {
        Some(SettledReason::Settled) if line.finished => "Finished".into(),
        Some(reason) => reason.to_string(),
        None => "-".into(),
    };
    [
        line.name.clone(),
        line.mode.clone().unwrap_or("(journal only)".into()),
        count(|counts| counts.migrated),
        count(|counts| counts.pending),
        count(|counts| counts.waiting),
        count(|counts| counts.held),
        count(|counts| counts.failed),
        count(|counts| counts.awaiting_apply),
        count(|counts| counts.unexpected),
        state,
    ]
}
