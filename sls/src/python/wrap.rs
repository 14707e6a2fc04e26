//! Python's `textwrap`.

/// Fills lines of at most `limit` characters, breaking at spaces, after hyphens, and inside longer words.
pub fn fill(text: &str, limit: usize) -> Vec<String> {
    let text: Vec<char> = text.chars().map(|c| if c.is_ascii_whitespace() { ' ' } else { c }).collect();
    let mut lines = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let edge = start + limit;
        let next_break =
            |from: usize| (from..text.len()).find(|&at| may_break(&text, at)).unwrap_or(text.len());
        let end = match (start + 1..=edge).rfind(|&at| at < text.len() && may_break(&text, at)) {
            _ if edge >= text.len() => text.len(),
            Some(at) if next_break(at + 1) - at <= limit => at,
            _ => edge,
        };
        lines.push(text[start..end].iter().collect::<String>().trim_end().to_owned());
        start = (end..text.len()).find(|&at| text[at] != ' ').unwrap_or(text.len());
    }
    lines
}

fn may_break(text: &[char], at: usize) -> bool {
    let letters = |part: Option<&[char]>| part.is_some_and(|part| part.iter().all(|c| c.is_alphabetic()));
    let after_hyphen =
        at >= 3 && text[at - 1] == '-' && letters(text.get(at - 3..at - 1)) && letters(text.get(at..at + 2));
    after_hyphen || (text[at - 1] == ' ') != (text[at] == ' ')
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
