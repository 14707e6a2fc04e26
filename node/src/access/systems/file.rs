//! Passwords in a file: fields of text, or Apache's htpasswd and htdigest.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use brine_proto::Value;
use brine_sls::python;
use md5::Md5;
use serde::Deserialize;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::are_same;

#[derive(Deserialize)]
pub struct Passwords {
    #[serde(rename = "^filename")]
    path: PathBuf,
    #[serde(rename = "^filetype")]
    kind: Option<String>,
    #[serde(rename = "^hashtype")]
    hash: Option<String>,
    #[serde(rename = "^field_separator")]
    separator: Option<String>,
    #[serde(rename = "^username_field")]
    user_field: Option<Value>,
    #[serde(rename = "^password_field")]
    password_field: Option<Value>,
    #[serde(rename = "^realm")]
    realm: Option<String>,
}

impl Passwords {
    /// The file is read each time, so an edit counts at once.
    pub fn check(&self, user: &str, password: &str) -> Result<bool> {
        let text = std::fs::read_to_string(&self.path)
            .with_context(|| format!("cannot read {}", self.path.display()))?;
        let mut lines =
            text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let mut after = |start: String| lines.find_map(|line| line.strip_prefix(&start));
        match self.kind.as_deref().unwrap_or("text") {
            "text" => self.check_fields(lines, user, password),
            "htpasswd" => after(format!("{user}:")).map_or(Ok(false), |hash| fits_htpasswd(hash, password)),
            "htdigest" => {
                let realm = self.realm.as_ref().context("an htdigest file needs `^realm`")?;
                let given = hex::encode(Md5::digest(format!("{user}:{realm}:{password}")));
                Ok(after(format!("{user}:{realm}:")).is_some_and(|hash| are_same(hash, &given)))
            }
            other => bail!("`^filetype` must be text, htpasswd or htdigest, not `{other}`"),
        }
    }

    fn check_fields<'a>(
        &self,
        mut lines: impl Iterator<Item = &'a str>,
        user: &str,
        password: &str,
    ) -> Result<bool> {
        let place = |field: &Option<Value>, usual| {
            let number = field.as_ref().map_or(Some(usual), |field| python::str(field).parse::<usize>().ok());
            number.and_then(|number| number.checked_sub(1)).context("fields are numbered from 1")
        };
        let (user_place, password_place) = (place(&self.user_field, 1)?, place(&self.password_field, 2)?);
        let field = |line: &'a str, place| line.split(self.separator.as_deref().unwrap_or(":")).nth(place);
        let given = match self.hash.as_deref().unwrap_or("plaintext") {
            "plaintext" => password.to_owned(),
            "md5" => hex::encode(Md5::digest(password)),
            "sha256" => hex::encode(Sha256::digest(password)),
            "sha512" => hex::encode(Sha512::digest(password)),
            other => bail!("`^hashtype` must be plaintext, md5, sha256 or sha512, not `{other}`"),
        };
        let line = lines.find(|line| field(line, user_place) == Some(user));
        Ok(line.and_then(|line| field(line, password_place)).is_some_and(|known| are_same(known, &given)))
    }
}

fn fits_htpasswd(hash: &str, password: &str) -> Result<bool> {
    if let Some(known) = hash.strip_prefix("{SHA}") {
        return Ok(are_same(known, &BASE64_STANDARD.encode(Sha1::digest(password))));
    }
    match hash.strip_prefix('$').and_then(|rest| rest.rsplit_once('$')?.0.split_once('$')) {
        Some(("2a" | "2b" | "2y", _)) => {
            bcrypt::verify(password, hash).ok().context("its bcrypt hash is damaged")
        }
        Some((scheme @ ("apr1" | "1" | "5" | "6"), salt)) => {
            Ok(are_same(hash, &crypt(scheme, salt, password)?))
        }
        _ => bail!("its password is in no known form; set it again with `htpasswd -B`"),
    }
}

fn crypt(scheme: &str, salt: &str, password: &str) -> Result<String> {
    let mut openssl = Command::new("openssl")
        .args(["passwd", &format!("-{scheme}"), "-stdin", "-salt", salt])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("this kind of hash needs `openssl`; install it, or use `htpasswd -B`")?;
    writeln!(openssl.stdin.take().context("openssl takes no input")?, "{password}")?;
    Ok(String::from_utf8(openssl.wait_with_output()?.stdout)?.trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use brine_proto::{Map, map};

    use super::*;

    fn check(text: &str, mut options: Map, user: &str, password: &str) -> bool {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        options.insert("^filename", file.path().to_str());
        options.parse::<Passwords>().unwrap().check(user, password).unwrap()
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        for text in ["zoë:café\n", "zoë:café", "\u{feff}zoë:café\r\n", "# users\n\nada:x\r\nzoë:café\r\n"]
        {
            assert!(check(text, Map::new(), "zoë", "café"), "{text:?}");
            assert!(!check(text, Map::new(), "zoë", "caf") && !check(text, Map::new(), "zo", "café"));
        }
    }

    #[test]
    fn every_kind_of_hash_takes_its_password_and_no_other() {
        let htpasswd = || map! { "^filetype" => "htpasswd" };
        let mut fields = map! { "^hashtype" => "md5", "^field_separator" => ";" };
        fields.extend(map! { "^username_field" => "2", "^password_field" => 1 });
        for (line, options) in [
            ("3f24e567591e9cbab2a7d2f1f748a1d4;ada".to_owned(), fields),
            ("ada:$apr1$pepper$I.xWeExqhpwSTj9yDTw.P/".to_owned(), htpasswd()),
            ("ada:$5$pepper$Di2zId3vJEQyWsLGsJwJu/A4uPeFUXoZqidDRBqqwl1".to_owned(), htpasswd()),
            ("ada:{SHA}3917zirZ+J1yBN2DFh1m0eUhdZw=".to_owned(), htpasswd()),
            (format!("ada:{}", bcrypt::hash_with_salt("lemon", 4, [7; 16]).unwrap()), htpasswd()),
            (
                "ada:salt:1c83e387305d059ac70bc260747c4fef".to_owned(),
                map! { "^filetype" => "htdigest", "^realm" => "salt" },
            ),
        ] {
            assert!(check(&line, options.clone(), "ada", "lemon"), "{line}");
            assert!(!check(&line, options.clone(), "ada", "melon") && !check(&line, options, "bob", "lemon"));
        }
    }
}
