//! The order of package versions, `[EPOCH:]VERSION[-RELEASE]`.

use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub enum Rules {
    Dpkg,
    Rpm,
}

/// The pieces of a version, in the order in which they sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    /// `~` marks a pre-release, which is older than the version without it.
    Tilde,
    End,
    /// rpm's `^` marks a snapshot, which is newer than the version without it and older than any further part.
    Caret,
    Letters(&'a str),
    Sign(char),
    /// Its count of digits, then the digits, so that any length compares.
    Number(usize, &'a str),
}

fn number(digits: &str) -> Piece<'_> {
    let digits = digits.trim_start_matches('0');
    Piece::Number(digits.len(), digits)
}

/// Takes the longest start of `text` whose characters are all `wanted`.
fn take<'a>(text: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    taken
}

impl Rules {
    pub fn compare(self, a: &str, b: &str, ignore_epoch: bool) -> Ordering {
        let parts = |full| {
            let (epoch, rest) = str::split_once(full, ':').unwrap_or(("0", full));
            let (version, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
            (number(if ignore_epoch { "0" } else { epoch }), version, release)
        };
        let ((a_epoch, a_version, a_release), (b_epoch, b_version, b_release)) = (parts(a), parts(b));
        a_epoch.cmp(&b_epoch).then_with(|| self.order(a_version, b_version)).then_with(|| match self {
            // To rpm, a version without a release stands for any release of it.
            Self::Rpm if a_release.is_empty() || b_release.is_empty() => Ordering::Equal,
            _ => self.order(a_release, b_release),
        })
    }

    fn order(self, mut a: &str, mut b: &str) -> Ordering {
        while !(a.is_empty() && b.is_empty()) {
            let order = self.next(&mut a).cmp(&self.next(&mut b));
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }

    /// Takes what is compared in one step.
    fn next<'a>(self, text: &mut &'a str) -> Vec<Piece<'a>> {
        let is_digit = |c: char| c.is_ascii_digit();
        match self {
            Self::Dpkg => {
                let piece = |c: &'a str| match c.chars().next() {
                    Some('~') => Piece::Tilde,
                    Some(sign) if !sign.is_ascii_alphabetic() => Piece::Sign(sign),
                    _ => Piece::Letters(c),
                };
                let others = take(text, |c| !is_digit(c)).matches(|_| true).map(piece);
                others.chain([Piece::End, number(take(text, is_digit))]).collect()
            }
            Self::Rpm => {
                take(text, |c| !c.is_ascii_alphanumeric() && c != '~' && c != '^');
                vec![match text.chars().next() {
                    None => Piece::End,
                    Some(c) if is_digit(c) => number(take(text, is_digit)),
                    Some(c) if c.is_ascii_alphabetic() => {
                        Piece::Letters(take(text, |c| c.is_ascii_alphabetic()))
                    }
                    Some(mark) => {
                        *text = &text[1..];
                        if mark == '~' { Piece::Tilde } else { Piece::Caret }
                    }
                }]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(rules: Rules, versions: &str) {
        let versions: Vec<_> = versions.split(' ').collect();
        for (i, a) in versions.iter().enumerate() {
            for (j, b) in versions.iter().enumerate() {
                assert_eq!(rules.compare(a, b, false), i.cmp(&j), "{a} against {b}");
            }
        }
    }

    #[test]
    fn versions_sort_as_dpkg_sorts_them() {
        assert_ascending(
            Rules::Dpkg,
            "1.0~~ 1.0~rc1 1.0 1.0-1~bpo 1.0-1 1.0-10 1.0a 1.0+b1 1.0.1 1.9 1.10 1:0.1",
        );
        assert!(Rules::Dpkg.compare("0:1.01-0", "1.1", false).is_eq());
    }

    #[test]
    fn versions_sort_as_rpm_sorts_them() {
        assert_ascending(
            Rules::Rpm,
            "1.0~rc1-1 1.0-1 1.0-2.el9 1.0^git1-1 1.0a-1 1.0.1-1 1.9-1 1.10-1 1:0.1-1",
        );
        assert!(Rules::Rpm.compare("2:1_0", "1.0-7", true).is_eq());
    }
}
