//! Shell patterns as Python's `fnmatch` reads them.

/// Whether all of `text` fits `pattern`. Case counts, and `*` also crosses `/`.
pub fn fnmatch(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest `*` ever needs to take more.
    let mut star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            star = Some((pattern, text));
            continue;
        }
        let mut chars = text.chars();
        let Some(c) = chars.next() else { return pattern.is_empty() };
        if let Some(rest) = after_one(pattern, c) {
            (pattern, text) = (rest, chars.as_str());
            continue;
        }
        let Some((after_star, taken_to)) = star else { return false };
        let mut chars = taken_to.chars();
        chars.next();
        (pattern, text) = (after_star, chars.as_str());
        star = Some((pattern, text));
    }
}

/// The rest of `pattern`, if its first item fits `c`.
fn after_one(pattern: &str, c: char) -> Option<&str> {
    if let Some((negated, members, rest)) = split_class(pattern) {
        return (class_holds(members, c) != negated).then_some(rest);
    }
    pattern.strip_prefix(['?', c])
}

fn split_class(pattern: &str) -> Option<(bool, &str, &str)> {
    let inside = pattern.strip_prefix('[')?;
    let members = inside.strip_prefix('!').unwrap_or(inside);
    let (end, _) = members.match_indices(']').find(|(at, _)| *at > 0)?;
    Some((inside.starts_with('!'), &members[..end], &members[end + 1..]))
}

fn class_holds(members: &str, c: char) -> bool {
    let mut chars = members.chars();
    while let Some(low) = chars.next() {
        let mut ahead = chars.clone();
        let high = match (ahead.next(), ahead.next()) {
            (Some('-'), Some(high)) => {
                chars = ahead;
                high
            }
            _ => low,
        };
        if (low..=high).contains(&c) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::fnmatch;

    #[test]
    fn stars_classes_and_stray_brackets() {
        let fitting =
            [("web*", "web/1"), ("*a*b", "xaab"), ("w?b[0-9]", "wéb7"), ("[!a]", "b"), ("[]]", "]")];
        for (pattern, text) in fitting.into_iter().chain([("[a", "[a"), ("[a-]", "-"), ("**", "")]) {
            assert!(fnmatch(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("web", "web1"), ("*a", "ab"), ("[^a]", "b"), ("?", ""), ("A", "a")] {
            assert!(!fnmatch(pattern, text), "{pattern} {text}");
        }
    }
}
