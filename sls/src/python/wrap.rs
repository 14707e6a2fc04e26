//! Python's `textwrap`.

/// Fills lines of at most `limit` characters, breaking at spaces, after hyphens, and inside longer words.
pub fn fill(text: &str, limit: usize) -> Vec<String> {
    let text: Vec<char> = text.chars().map(|c| if c.is_ascii_whitespace() { ' ' } else { c }).collect();
    Wrapper { width: limit.max(1), breaks_words: true, breaks_hyphens: true }.lines(&text)
}

/// The options of `textwrap.wrap`. The width must be above zero.
pub(crate) struct Wrapper {
    pub width: usize,
    pub breaks_words: bool,
    pub breaks_hyphens: bool,
}

impl Wrapper {
    pub fn lines(&self, text: &[char]) -> Vec<String> {
        let mut ends = (1..=text.len()).filter(|at| self.may_break(text, *at)).peekable();
        let (mut lines, mut start) = (Vec::new(), 0);
        while start < text.len() {
            if !lines.is_empty() && is_gap(text[start]) {
                start = ends.next().unwrap_or(text.len());
            }
            let edge = start.saturating_add(self.width);
            let (mut last_chunk, mut end) = (start, start);
            while let Some(next) = ends.next_if(|next| *next <= edge) {
                (last_chunk, end) = (end, next);
            }
            if ends.peek().is_some_and(|next| next - end > self.width) && (self.breaks_words || end == start)
            {
                last_chunk = end;
                end = if self.breaks_words {
                    end + self.cut(&text[end..edge])
                } else {
                    ends.next().unwrap_or(edge)
                };
            }
            let kept = &text
                [start..if text[last_chunk..end].iter().copied().all(is_gap) { last_chunk } else { end }];
            lines.extend((!kept.is_empty()).then(|| String::from_iter(kept)));
            start = end;
        }
        lines
    }

    /// How much of the start of a word that is too long goes on this line.
    fn cut(&self, fitting: &[char]) -> usize {
        let hyphen =
            fitting.iter().rposition(|c| *c == '-').filter(|at| fitting[..*at].iter().any(|c| *c != '-'));
        hyphen.filter(|_| self.breaks_hyphens).map_or(fitting.len(), |at| at + 1)
    }

    /// Lines break where a gap starts or ends, and after a hyphen that joins two words.
    fn may_break(&self, text: &[char], at: usize) -> bool {
        let letter = |c: &char| c.is_alphabetic() || *c == '_';
        let word_before =
            || matches!(&text[..at], [.., a, b, '-'] | [.., a, '-', b, '-'] if letter(a) && letter(b));
        let word_after = || matches!(&text[at..], [a, b, ..] | [a, '-', b, ..] if letter(a) && letter(b));
        text.get(at).is_none_or(|next| is_gap(*next) != is_gap(text[at - 1]))
            || (self.breaks_hyphens && word_before() && word_after())
    }
}

fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filling_breaks_at_spaces_hyphens_and_inside_long_words() {
        assert_eq!(fill("one two\nthree four", 9), ["one two", "three", "four"]);
        assert_eq!(fill("a well-known word", 9), ["a well-", "known", "word"]);
        assert_eq!(fill("see abcdefghijklmnop", 9), ["see abcde", "fghijklmn", "op"]);
    }
}
