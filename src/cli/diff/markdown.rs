//! A diff for a comment on a pull request.
//!
//! All text from the cluster or the manifests stands in code blocks, on lines that start with a character of ours. So
//! none of it can close a block, mention a user, or become a link or HTML.

use super::{
    Report,
    lines::{Line, Tone, lines},
};
use crate::{
    common::text::{clip, count, printable},
    diff::Diffed,
};

/// GitHub's limit for a comment is 65,536 characters. The rest is for our headings, and for what a workflow adds.
const MOST_BYTES: usize = 62_000;
/// These two keep one huge object from crowding out the others.
const BYTES_PER_OBJECT: usize = 8_000;
const BYTES_PER_LINE: usize = 1_000;

pub fn render(report: &Report, verbose: bool) -> String {
    let (outcomes, effects) = report.totals();
    let mut page = format!("### {outcomes}\n");
    if let Some(effects) = effects {
        page += &format!("\n{effects}\n");
    }

    let (pressing, others): (Vec<_>, Vec<_>) =
        report.worst_first(verbose).into_iter().partition(|object| object.diff.needs_a_look());
    let mut room = MOST_BYTES;
    if !pressing.is_empty() {
        let has_gaps = pressing.iter().any(|object| !object.diff.doubts.is_empty());
        let title = if has_gaps { "Failures, losses, and what is not checked" } else { "Failures and losses" };
        page += &format!("\n**{title}**\n\n{}", block(&pressing, verbose, &mut room));
    }
    if !others.is_empty() {
        let title = count(others.len(), if pressing.is_empty() { "object" } else { "other object" });
        page +=
            &format!("\n<details><summary>{title}</summary>\n\n{}\n</details>\n", block(&others, verbose, &mut room));
    }
    for note in &report.notes {
        page += &format!("\n```text\n# {}\n```\n", clip(&printable(note), 500));
    }
    page
}

/// Shows as many objects as fit, and counts the rest.
fn block(objects: &[&Diffed], verbose: bool, room: &mut usize) -> String {
    let mut text = String::new();
    let mut shown = 0;
    for object in objects {
        let own = of_object(object, verbose);
        let Some(left) = room.checked_sub(own.len()) else { break };
        *room = left;
        text += &own;
        shown += 1;
    }
    if shown < objects.len() {
        *room = 0;
        text +=
            &format!("# ... and {}, which the table and -o json show\n", count(objects.len() - shown, "more object"));
    }
    format!("```diff\n{text}```\n")
}

fn of_object(object: &Diffed, verbose: bool) -> String {
    let lines = lines(object, verbose);
    let mut text = String::new();
    for (position, Line { tone, depth, text: line }) in lines.iter().enumerate() {
        if text.len() > BYTES_PER_OBJECT {
            text += &format!("#     ... and {}\n", count(lines.len() - position, "more line"));
            break;
        }
        // GitHub colours a line by its first character.
        let colour = match tone {
            Tone::Loss => '-',
            Tone::Change => '!',
            Tone::Addition => '+',
            Tone::Remark => '#',
        };
        // Backticks in a row would end the block for a reader that is less strict than CommonMark.
        let line = clip(&printable(line), BYTES_PER_LINE).replace("``", "`\\u0060");
        let line = if *depth == 0 { line.get(2..).unwrap_or_default() } else { &line };
        text += &format!("{colour} {}{line}\n", "    ".repeat(*depth));
    }
    text
}
