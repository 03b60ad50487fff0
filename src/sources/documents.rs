//! Splits a file into its documents, whether it is YAML or JSON, and parses them within limits.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_saphyr::{DuplicateKeyPolicy, Error};

use super::{
    InputError,
    source::{Source, lines_in},
};
use crate::common::text;

/// Well beyond any real object.
pub const DEEPEST: usize = 500;
/// Aliases may add this many nodes, and one for every four bytes that are read.
pub const ALIAS_NODES: usize = 100_000;
/// Parsing recurses, with large frames.
const STACK: usize = 256 << 20;

/// One JSON document, or a whole stream of YAML documents.
pub struct Part<'a> {
    file: &'a str,
    pub(super) text: &'a str,
    /// How many lines of the file come before it.
    lines_before: u64,
}

/// JSON documents can follow each other with no separator, which YAML doesn't allow, so they are split here.
pub fn parts(source: &Source) -> Vec<Part<'_>> {
    let file = source.name.as_str();
    let text = source.text.as_str();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut parts = Vec::new();
    let mut lines_before = 0;
    let mut counted = 0;
    while let Some(Ok(value)) = values.next() {
        let start = values.byte_offset() - value.get().len();
        lines_before += lines_in(&text[counted..start]);
        counted = start;
        parts.push(Part { file, text: value.get(), lines_before });
    }
    let is_json = text.trim_start().starts_with(['{', '[']) && text[values.byte_offset()..].trim().is_empty();
    if is_json { parts } else { vec![Part { file, text, lines_before: 0 }] }
}

impl Part<'_> {
    /// `None` if it is not JSON of that shape. This is much faster than `documents`, and allows any depth in raw values.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.text).ok()
    }

    /// For a dump, which the server wrote. Empty documents are left out.
    pub fn documents<T: DeserializeOwned + Send>(&self) -> Result<Vec<T>, InputError> {
        parse_yaml(self)
    }

    /// Cuts a stream of YAML before each `---`. A syntax error in one document then spares the others, and only one is in
    /// memory at a time.
    pub fn split(&self) -> Vec<Self> {
        let mut parts = Vec::new();
        let mut lines_before = self.lines_before;
        let mut start = 0;
        let markers = self.text.match_indices("\n---").map(|(newline, _)| newline + 1);
        let markers = markers.filter(|marker| self.text[marker + 3..].starts_with(char::is_whitespace));
        // A directive belongs to the document after it.
        let markers = markers
            .filter(|marker| !self.text[..*marker].lines().next_back().is_some_and(|line| line.starts_with('%')));
        for end in markers.chain([self.text.len()]) {
            let text = &self.text[start..end];
            parts.push(Self { file: self.file, text, lines_before });
            lines_before += lines_in(text);
            start = end;
        }
        parts
    }

    pub fn place(&self, line: u64) -> String {
        self.error(Some(line), "").place
    }

    /// `line` counts from the start of this part.
    pub fn error(&self, line: Option<u64>, problem: impl ToString) -> InputError {
        InputError::new(self.file, line.map(|line| line + self.lines_before), problem)
    }
}

fn parse_yaml<T: DeserializeOwned + Send>(part: &Part<'_>) -> Result<Vec<T>, InputError> {
    let text = part.text;
    let parse = || {
        let aliased = ALIAS_NODES + text.len() / 4;
        let unlimited = usize::MAX;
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
            duplicate_keys: DuplicateKeyPolicy::Error,
        };
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error: Error| {
            let (problem, words) = describe(&error);
            InputError {
                parser_says: Some(words),
                ..part.error(error.location().map(|location| location.line()), problem)
            }
        })
    };
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| part.error(None, format!("the parser can't be started: {error}")))?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Our words for it, and the parser's.
fn describe(error: &Error) -> (String, String) {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = text::clip(message.lines().next().unwrap_or_default(), 1000);
    let problem = match error {
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } | Error::AliasExpansionLimitExceeded { .. } => {
            format!("past the limits on nesting ({DEEPEST} levels) or alias expansion ({ALIAS_NODES} nodes)")
        }
        _ => "can't be read as YAML or JSON".into(),
    };
    (problem, message)
}
