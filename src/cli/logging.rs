//! Structured logs on standard error.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use super::args::{LogFormat, WritingArgs};

pub fn start(args: &WritingArgs, default_level: LevelFilter) {
    // Only our own lines, at any level: the client logs whole responses that it can't parse, Secrets included.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), args.log_level.unwrap_or(default_level));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let layer = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let layer = match args.log_format {
        LogFormat::Text => layer.with_ansi(colour).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(ours).init();
}
