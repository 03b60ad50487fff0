//! A diff for a terminal.

use super::{
    Report,
    lines::{Line, Tone, lines},
};
use crate::cli::output::{BOLD, DIM, GREEN, Page, RED, YELLOW};

pub fn render(report: &Report, verbose: bool) -> Page {
    let mut page = Page::default();
    for object in report.worst_first(verbose) {
        for Line { tone, depth, text } in lines(object, verbose) {
            let style = match tone {
                Tone::Loss => RED,
                Tone::Change => YELLOW,
                Tone::Addition => GREEN,
                Tone::Remark => DIM,
            };
            page.line(if depth == 0 { style.bold() } else { style }, format!("{}{text}", "    ".repeat(depth)));
        }
    }
    page.gap();
    let (outcomes, effects) = report.totals();
    page.line(BOLD, outcomes);
    if let Some(effects) = effects {
        page.plain(effects);
    }
    for note in &report.notes {
        page.line(DIM, note);
    }
    page
}
