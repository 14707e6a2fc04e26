//! Filters that look at the machine that renders the template.

use std::fs::{self, File};
use std::io::Read;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use minijinja::{State, Value};
use walkdir::WalkDir;

use crate::jinja::args::Builtin::{Bare, Plain, Stateful};
use crate::jinja::args::{Args, Table};
use crate::jinja::error::{Result, error};
use crate::jinja::run::Run;
use crate::jinja::salt;
use crate::jinja::values::{Python, generator, list};

/// How long `dns_check` waits for each address.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub const FILTERS: Table = &[
    ("which", Stateful(|state, name, args| forward(state, "cmd.which", name, args))),
    ("file_hashsum", Stateful(|state, path, args| forward(state, "file.get_hash", path, args))),
    ("http_query", Stateful(|state, url, args| forward(state, "http.query", url, args))),
    ("get_uid", Stateful(user_id)),
    ("is_empty", Bare(|path| Ok(fs::metadata(path.text()?).is_ok_and(|file| file.len() == 0).into()))),
    (
        "is_text_file",
        Plain(|path, args| {
            Ok((is_binary(path, args.bind([], ["blocksize"])?.1[0].size(512)?)? == Some(false)).into())
        }),
    ),
    ("is_bin_file", Bare(|path| Ok((is_binary(path, 2048)? == Some(true)).into()))),
    ("list_files", Bare(list_files)),
    ("dns_check", Plain(resolve)),
];

/// Calls the execution function that does the same, with the filter's value first.
fn forward(state: &State, function: &str, first: &Value, args: &Args) -> Result<Value> {
    let mut args = args.clone();
    args.positional.to_mut().insert(0, first.clone());
    salt::invoke(&*Run::of(state)?.scope.functions, function, &args)
}

fn user_id(state: &mut State, user: &Value, args: &Args) -> Result<Value> {
    Ok(Some(forward(state, "file.user_to_uid", user, args)?).filter(Value::is_number).into())
}

/// Judges a file by its first bytes: it is binary if it has a NUL, or over 30% of them are not text.
fn is_binary(path: &Value, sample_size: usize) -> Result<Option<bool>> {
    let (path, mut sample) = (path.text()?, Vec::new());
    let mut read = || File::open(path)?.take(sample_size as u64).read_to_end(&mut sample);
    if !fs::metadata(path).is_ok_and(|file| file.is_file()) || read().is_err() {
        return Ok(None);
    }
    let is_utf8 = str::from_utf8(&sample).err().is_none_or(|invalid| invalid.error_len().is_none());
    let is_text = |byte: &u8| {
        matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 8 | 12) || (is_utf8 && *byte >= 0x80)
    };
    Ok(Some(
        sample.contains(&0) || sample.iter().filter(|byte| !is_text(byte)).count() * 10 > sample.len() * 3,
    ))
}

/// The folder and everything in it.
fn list_files(folder: &Value) -> Result<Value> {
    let entries = WalkDir::new(folder.text()?)
        .follow_links(true)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let paths = entries.map(|entry| Value::from(entry.path().to_string_lossy()));
    generator(std::iter::once(folder.clone()).chain(paths).map(Ok))?.items().map(list)
}

/// The first address of a name that accepts a connection, or else its first.
fn resolve(name: &Value, args: &Args) -> Result<Value> {
    let ([port], [_, ipv6]) = args.bind(["port"], ["safe", "ipv6"])?;
    let (name, ipv6) = (name.text()?, ipv6.given().map(Python::truth).transpose()?);
    let port: u16 = port.string()?.parse().map_err(|_| port.expected("a port number"))?;
    let resolved = (name, port).to_socket_addrs().into_iter().flatten();
    let addresses =
        Vec::from_iter(resolved.filter(|address| ipv6.is_none_or(|ipv6| ipv6 == address.is_ipv6())));
    let reachable =
        addresses.iter().find(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok());
    let address = reachable
        .or(addresses.first())
        .ok_or_else(|| error(format!("the DNS lookup of '{name}' failed")))?
        .ip();
    Ok(if address.is_ipv6() { format!("[{address}]") } else { address.to_string() }.into())
}
