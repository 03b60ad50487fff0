//! YAML within limits.

use serde::de::DeserializeOwned;

use super::InputError;

/// Well beyond any real object.
const DEEPEST: usize = 500;
/// Aliases may add this many nodes, or one for every four bytes of the file if that is more.
const ALIAS_NODES: usize = 100_000;
/// Parsing recurses, with large frames.
const STACK: usize = 256 << 20;

/// Empty documents are left out. `text` starts at `first_line` of its file.
pub fn documents<T: DeserializeOwned + Send>(file: &str, text: &str, first_line: u64) -> Result<Vec<T>, InputError> {
    let parse = || {
        let (aliased, unlimited) = (ALIAS_NODES.max(text.len() / 4), usize::MAX);
        let options = serde_saphyr::options! {
            with_snippet: false,
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: aliased },
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                flow_nesting_limit: DEEPEST,
                max_total_scalar_bytes: 2 * text.len() + (64 << 20),
                max_events: unlimited,
                max_nodes: unlimited,
                max_documents: unlimited,
                max_aliases: unlimited,
                max_anchors: unlimited,
                max_merge_keys: unlimited,
                max_total_comment_bytes: unlimited,
                max_recorded_anchor_events: aliased,
                enforce_alias_anchor_ratio: false,
            },
            emit_comments: false,
        };
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error: serde_saphyr::Error| {
            let line = error.location().map(|location| location.line() + first_line - 1);
            InputError::new(file, line, describe(&error))
        })
    };
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, parse);
        parser
            .ok()
            .and_then(|parser| parser.join().ok())
            .unwrap_or_else(|| Err(InputError::new(file, None, "out of memory")))
    })
}

fn describe(error: &serde_saphyr::Error) -> String {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = message.lines().next().unwrap_or_default();
    match ["budget", "limit", "too large", "too complex"].iter().any(|word| message.contains(word)) {
        true => {
            format!("past the limits on nesting ({DEEPEST} levels) or alias expansion ({ALIAS_NODES} nodes): {message}")
        }
        false => format!("can't be read as YAML or JSON: {message}"),
    }
}
