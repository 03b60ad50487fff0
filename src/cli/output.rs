//! Results on standard output, and notes, logs and progress on standard error.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use super::{
    Error,
    args::{Format, LogFormat, WritingArgs},
};
use crate::common::text;
use crate::engine::report::Progress;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();

/// How much of a field's value a table shows.
pub const VALUE_WIDTH: usize = 100;

/// Text for a person. Whatever is put in is made printable, so that only our own styles reach the terminal.
#[derive(Default)]
pub struct Page(String);

impl From<Page> for String {
    fn from(page: Page) -> Self {
        page.0
    }
}

impl Page {
    pub fn line(&mut self, style: Style, line: impl AsRef<str>) {
        self.0 += &format!("{style}{}{style:#}\n", text::printable(line.as_ref()));
    }

    pub fn plain(&mut self, line: impl AsRef<str>) {
        self.line(Style::new(), line);
    }

    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// The first row is the heading.
    pub fn table<const COLUMNS: usize>(&mut self, rows: &[[String; COLUMNS]]) {
        let cell = |row: &[String; COLUMNS], column: usize| text::printable(&row[column]).into_owned();
        // One very long cell should not push a whole column off the screen.
        let width =
            |column| rows.iter().map(|row| cell(row, column).chars().count()).filter(|width| *width <= 100).max();
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
        for (number, row) in rows.iter().enumerate() {
            let cells = widths.iter().enumerate().map(|(column, width)| format!("{:width$}", cell(row, column)));
            self.line(if number == 0 { BOLD } else { Style::new() }, cells.collect::<Vec<_>>().join("   ").trim_end());
        }
    }
}

/// Prints `data` in a machine's format, or else the page.
pub fn show(format: Format, data: &impl Serialize, page: impl FnOnce() -> Page) -> Result<(), Error> {
    print(&match format {
        Format::Table => page().0,
        Format::Json => json(data)?,
        Format::Yaml => yaml(data)?,
    })
}

/// Styles go through only to a terminal that wants them. A closed pipe is no error.
pub fn print(text: &str) -> Result<(), Error> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn note(line: &str) {
    writeln!(io::stderr(), "{}", text::printable(line)).ok();
}

pub fn json(data: &impl Serialize) -> io::Result<String> {
    Ok(text::escape(&serde_json::to_string_pretty(data)?, |c| c != '\n' && text::is_unsafe(c)).into_owned() + "\n")
}

pub fn yaml(data: &impl Serialize) -> io::Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(data, options).map_err(io::Error::other)?;
    // JSON is YAML too, and in JSON every character has a safe spelling.
    if yaml.contains(|c| c != '\n' && text::is_unsafe(c)) { json(data) } else { Ok(yaml) }
}

/// A progress bar that is told how many of how many are done, and goes when it is dropped.
pub fn on_progress(title: &str) -> impl Fn(usize, usize) + Sync + use<> {
    let bar = progress_bar(title);
    move |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    }
}

/// Draws nothing unless standard error is a terminal.
pub fn progress_bar(title: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {pos}/{len}, {eta} left  {wide_msg}");
    let bar =
        ProgressBar::new(0).with_prefix(text::printable(title).into_owned()).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    bar
}

/// Structured logs, on standard error.
pub fn start_logging(args: &WritingArgs, default_level: LevelFilter) {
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

/// Shows one migration's run as a progress bar.
pub fn on_run(name: &str) -> Box<dyn Fn(&Progress) + Send> {
    let bar = progress_bar(name);
    Box::new(move |progress| {
        bar.set_length((progress.done + progress.backlog).unsigned_abs());
        bar.set_position(progress.done.unsigned_abs());
        bar.set_message(if progress.is_retrying {
            progress.message.clone()
        } else {
            format!("{} scanned", progress.summary.scanned)
        });
    })
}
