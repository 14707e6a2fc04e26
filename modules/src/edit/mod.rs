//! Edits of text files that keep every byte which they were not asked to change.

pub mod block;
pub mod comment;
pub mod diff;
mod document;
mod encoding;
pub mod ini;
pub mod keyvalue;
pub mod line;
pub mod replace;

pub use document::{Backup, Document, Revision, read_whole};
pub use encoding::{Encoding, Unencodable};

/// `text` with `lines` after it, on lines of their own.
pub fn appended(text: &str, lines: &str) -> String {
    let separator = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{separator}{lines}")
}

/// The lines as text, each with its newline.
pub fn terminated<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

/// Whether whole lines of `text` say what `wanted` says, however they are spaced.
pub fn holds_words(text: &str, wanted: &str) -> bool {
    let starts_here = |start: usize| {
        let rest = wanted
            .split_whitespace()
            .try_fold(&text[start..], |rest, word| rest.trim_start().strip_prefix(word));
        rest.is_some_and(|rest| rest.lines().next().is_none_or(|line| line.trim().is_empty()))
    };
    let mut lines = text
        .split_inclusive('\n')
        .scan(0, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
    wanted.trim().is_empty() || lines.any(|(start, line)| !line.trim().is_empty() && starts_here(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_across_spacing_but_only_as_whole_lines() {
        let text = "# umask 077\n  umask\t022 \nif x; then\n\n  y\nfi";
        assert!(holds_words(text, "umask 022") && holds_words(text, "if x; then\ny\nfi\n"));
        assert!(!holds_words(text, "umask 077") && !holds_words(text, "umask 02"));
    }
}
