//! `authorized_keys`: who may log in as a user.

use anyhow::{Context as _, ensure};

use super::{KeyFile, fingerprint, is_key_type, key_type};
use crate::source::Source;
use crate::source::checksum::Algorithm;
use crate::system::{one_line, read_table, with_line};
use crate::{Arguments, Context, Result};

#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// With commas between them.
    pub options: String,
    pub enc: String,
    pub key: String,
    pub comment: String,
}

/// The first word and the rest. Spaces between double quotes do not end a word.
fn first_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    let ends_word = |letter: char| {
        is_quoted ^= letter == '"' && previous != '\\';
        previous = letter;
        letter.is_whitespace() && !is_quoted
    };
    let (word, rest) = text.split_at(text.find(ends_word).unwrap_or(text.len()));
    (word, rest.trim())
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (first, rest) = first_word(line);
        let (options, (enc, rest)) =
            if is_key_type(first) { ("", (first, rest)) } else { (first, first_word(rest)) };
        let (key, comment) = first_word(rest);
        let is_key = !line.starts_with('#') && is_key_type(enc) && !key.is_empty();
        is_key.then(|| Self {
            options: options.into(),
            enc: enc.into(),
            key: key.into(),
            comment: comment.into(),
        })
    }

    fn line(&self) -> String {
        let Self { options, enc, key, comment } = self;
        format!("{options}{}{enc} {key} {comment}", if options.is_empty() { "" } else { " " })
    }
}

/// What a key has unless its own text says otherwise.
#[derive(Arguments)]
pub struct Traits {
    /// The type of the key.
    #[arg(default = "ssh-rsa")]
    enc: String,
    #[arg(default)]
    comment: String,
    /// A list of sshd's options, such as `no-pty`.
    #[arg(default)]
    options: Vec<String>,
}

impl Traits {
    /// `text` is a whole line, or the key alone, which a comment may follow.
    pub fn key(&self, text: &str) -> Result<Key> {
        let mut key = Key::parse(text).unwrap_or_else(|| {
            let (key, comment) = first_word(text.trim());
            Key { options: String::new(), enc: self.enc.clone(), key: key.into(), comment: comment.into() }
        });
        key.enc = key_type(&key.enc)?.into();
        for (own, given) in
            [(&mut key.options, self.options.join(",")), (&mut key.comment, self.comment.trim().into())]
        {
            if own.is_empty() {
                *own = given;
            }
        }
        Ok(key)
    }

    /// The keys in a file. Options that are given replace theirs.
    pub fn keys_in(&self, context: &Context, address: &str) -> Result<Vec<Key>> {
        let mut keys = keys_in(context, address)?;
        for key in keys.iter_mut().filter(|_| !self.options.is_empty()) {
            key.options = self.options.join(",");
        }
        Ok(keys)
    }
}

pub fn keys_in(context: &Context, address: &str) -> Result<Vec<Key>> {
    let source = Source::parse(address, context.saltenv())?;
    let keys = Vec::from_iter(read_table(source.fetch(context)?)?.lines().filter_map(Key::parse));
    ensure!(!keys.is_empty(), "No keys detected in {source}. Is file properly formatted?");
    Ok(keys)
}

/// How a key stands to a file, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Same,
    Missing,
    Different,
}

pub struct Authorized(pub KeyFile);

impl Authorized {
    pub fn open(user: &str, config: &str) -> Result<Self> {
        KeyFile::open(Some(user), config).map(Self)
    }

    pub fn keys(&self) -> Vec<Key> {
        self.0.text.lines().filter_map(Key::parse).collect()
    }

    pub fn standing(&self, key: &Key) -> Standing {
        let known = Vec::from_iter(self.keys().into_iter().filter(|known| known.key == key.key));
        match &known[..] {
            [] => Standing::Missing,
            known if known.iter().all(|known| known == key) => Standing::Same,
            _ => Standing::Different,
        }
    }

    /// Adds or replaces a key, and says how it stood before.
    pub fn set(&mut self, key: &Key) -> Result<Standing> {
        let line = key.line();
        one_line("key", &line)?;
        let is_sound =
            fingerprint(&key.key, Algorithm::SHA256).is_some() && Key::parse(&line).as_ref() == Some(key);
        is_sound.then_some(()).context("Invalid public ssh key, most likely has spaces or invalid syntax")?;
        let standing = self.standing(key);
        if standing != Standing::Same {
            self.replace(&key.key, Some(&line));
        }
        Ok(standing)
    }

    /// Says whether the key was there.
    pub fn remove(&mut self, key: &str) -> bool {
        let is_there = self.keys().iter().any(|known| known.key == key);
        self.replace(key, None);
        is_there
    }

    fn replace(&mut self, key: &str, line: Option<&str>) {
        self.0.text = with_line(&self.0.text, |old| Key::parse(old).is_some_and(|old| old.key == key), line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_option_may_hold_what_looks_like_a_key() {
        let key = Key::parse(r#"command="echo \" ssh-rsa x",no-pty  ssh-ed25519 AAAA two words"#).unwrap();
        assert_eq!(key.options, r#"command="echo \" ssh-rsa x",no-pty"#);
        assert_eq!([key.enc, key.key, key.comment], ["ssh-ed25519", "AAAA", "two words"]);
    }
}
