//! `audit`: of whole kinds by their metadata, of one object, or of the applies of some manifests.

mod applies;
mod applies_table;
mod kinds;
mod kinds_table;
mod object;

use serde_json::json;

use super::{
    Error, Exit,
    args::{AuditArgs, Format},
    output,
};
use crate::{
    audit::Suggestion,
    cluster::Connection,
    common::{check::Check, text::printable},
    engine::audit::Skipped,
};

pub async fn audit(args: AuditArgs, connection: &Connection) -> Result<Exit, Error> {
    let object = args.kinds.iter().find_map(|kind| kind.split_once('/'));
    if object.is_some() && (args.kinds.len() > 1 || args.all_namespaces || args.selector.is_some()) {
        return Err(Error::Usage(
            "KIND/NAME is about one object, so it goes with no other kind, and not with -A or -l",
        ));
    }
    if object.is_none() && !(args.path.is_empty() && args.objects.is_empty()) {
        return Err(Error::Usage("--path and --objects are about one object; name it as KIND/NAME"));
    }
    if args.to.is_some() && args.manifests.is_empty() && (args.path.is_empty() || !args.suggest) {
        return Err(Error::Usage("--to goes with --manifests, or with --path and --suggest"));
    }
    args.tool.require_manifests(!args.manifests.is_empty())?;
    let next = args.state.next_step(connection);
    let check = match object {
        _ if !args.manifests.is_empty() => applies::audit(&args, connection, &next).await?,
        Some(object) => object::audit(&args, object, connection, &next).await?,
        None => kinds::audit(&args, connection, &next).await?,
    };
    match check {
        Check::Failed(_) if args.results.exit_code => Ok(Exit::NeedsAttention),
        Check::NotMade(why) if args.results.exit_code => Err(Error::Unchecked(why)),
        _ => Ok(Exit::Done),
    }
}

fn note_skipped(skipped: &[Skipped]) {
    for Skipped { name, reason } in skipped.iter() {
        output::note(&format!("not audited: {name}: {reason}"));
    }
}

fn print_suggestions(suggestions: &[Suggestion], format: Format) -> Result<(), Error> {
    if format == Format::Json {
        let items: Vec<_> = suggestions.iter().map(|suggestion| &suggestion.manifest).collect();
        return output::show(format, &json!({"apiVersion": "v1", "kind": "List", "items": items}), Default::default);
    }
    suggestions.iter().try_for_each(|Suggestion { evidence, manifest }| {
        output::print(&format!("---\n{}{}", comment(evidence), output::yaml(manifest)?))
    })
}

fn comment(lines: &[String]) -> String {
    lines.iter().map(|line| format!("# {}\n", printable(line))).collect()
}
