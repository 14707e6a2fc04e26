//! Downloads that stream to disk, and resume after a broken connection or a killed job.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use brine_proto::Settings;
use serde::Deserialize;
use ureq::http::{Response, StatusCode};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body, Proxy, ProxyProtocol};

use crate::Result;
use crate::disk::Doing;

/// How long a server may stay silent, at any point of a request.
const SILENCE_MAX: Duration = Duration::from_secs(60);

/// How often one download takes up a broken transfer again.
const RESUMES_MAX: usize = 5;

#[derive(Deserialize, Default)]
#[serde(default)]
struct ProxySettings {
    proxy_host: String,
    proxy_port: u16,
    proxy_username: String,
    proxy_password: String,
    no_proxy: Vec<String>,
}

/// A client that trusts the machine's certificate authorities and goes through its proxy.
pub fn agent(settings: &Settings, verify_ssl: bool) -> Result<Agent> {
    agent_with(settings, verify_ssl, None, &[])
}

/// Like [`agent`], trusting only `ca_bundle` if given, and showing the certificate and key in the `identity` files.
pub fn agent_with(
    settings: &Settings,
    verify_ssl: bool,
    ca_bundle: Option<&Path>,
    identity: &[PathBuf],
) -> Result<Agent> {
    let authorities = match ca_bundle {
        Some(file) => certificates(&fs::read(file).doing("read", file)?),
        None => rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|der| Certificate::from_der(der).to_owned())
            .collect(),
    };
    let own = identity
        .iter()
        .map(|file| fs::read(file).doing("read", file))
        .collect::<Result<Vec<_>>>()?
        .join(&b'\n');
    let key = (!identity.is_empty())
        .then(|| PrivateKey::from_pem(&own))
        .transpose()
        .context("`cert` holds no key")?;
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .root_certs(RootCerts::Specific(Arc::new(authorities)))
        .client_cert(key.map(|key| ClientCert::new_with_certs(&certificates(&own), key)))
        .disable_verification(!verify_ssl);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy(settings.view()?)?)
        .user_agent(format!("Brine/{}", brine_proto::VERSION))
        .http_status_as_error(false)
        .timeout_resolve(Some(SILENCE_MAX))
        .timeout_connect(Some(SILENCE_MAX))
        .timeout_per_read(Some(SILENCE_MAX))
        .timeout_per_write(Some(SILENCE_MAX));
    Ok(config.build().into())
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    let certificate =
        |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None };
    parse_pem(pem).map_while(Result::ok).filter_map(certificate).collect()
}

fn proxy(settings: ProxySettings) -> Result<Option<Proxy>> {
    if settings.proxy_host.is_empty() {
        return Ok(None);
    }
    let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&settings.proxy_host).port(settings.proxy_port);
    if !settings.proxy_username.is_empty() {
        proxy = proxy.username(&settings.proxy_username).password(&settings.proxy_password);
    }
    let proxy = settings.no_proxy.iter().fold(proxy, |proxy, host| proxy.no_proxy(host));
    Ok(Some(proxy.build().context("The proxy settings are not valid")?))
}

/// The text of a bad address's error would repeat the address, password and all.
pub fn without_address(error: ureq::Error) -> anyhow::Error {
    match error {
        ureq::Error::BadUri(_) => anyhow!("the address is not valid"),
        error => error.into(),
    }
}

pub fn exists(agent: &Agent, url: &str) -> bool {
    // Some servers, such as those of signed addresses, refuse `HEAD`. The body is never read.
    agent.get(url).call().is_ok_and(|response| response.status().is_success())
}

/// One address being brought to one file of the cache.
pub struct Download<'a> {
    agent: &'a Agent,
    url: &'a str,
    path: &'a Path,
}

impl<'a> Download<'a> {
    pub fn new(agent: &'a Agent, url: &'a str, path: &'a Path) -> Self {
        Self { agent, url, path }
    }

    /// With `revalidate`, a copy that the server calls current is kept.
    pub fn run(&self, revalidate: bool) -> Result<()> {
        // Held to the end, so that two jobs never write to one partial file.
        let lock = File::create(self.sibling("lock")).doing("write", self.path)?;
        lock.lock()?;
        let partial = self.sibling("part");
        let mut file = File::options().append(true).create(true).open(&partial).doing("write", &partial)?;
        let etag = fs::read_to_string(self.sibling("etag")).ok().filter(|_| revalidate && self.path.exists());
        let mut resumes = 0;
        loop {
            let Some(response) = self.request(&mut file, etag.as_deref())? else { return Ok(()) };
            let new_etag = header(&response, "etag").unwrap_or_default().to_owned();
            match io::copy(&mut response.into_body().into_reader(), &mut file) {
                Ok(_) => {
                    fs::rename(&partial, self.path).doing("write", self.path)?;
                    return Ok(fs::write(self.sibling("etag"), new_etag)?);
                }
                Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                    fs::remove_file(&partial)?;
                    return Err(error).doing("write", self.path);
                }
                Err(error) if resumes == RESUMES_MAX => {
                    return Err(error).context("the transfer kept breaking");
                }
                Err(_) => resumes += 1,
            }
        }
    }

    /// Asks for what `partial` lacks, and empties it if the answer starts from the beginning. `None` if the
    /// copy with this `etag` is current.
    fn request(&self, partial: &mut File, etag: Option<&str>) -> Result<Option<Response<Body>>> {
        let mut request = self.agent.get(self.url);
        if let Some(etag) = etag.filter(|etag| !etag.is_empty()) {
            request = request.header("If-None-Match", etag);
        }
        let held = partial.seek(SeekFrom::End(0))?;
        let version = fs::read_to_string(self.sibling("version")).unwrap_or_default();
        let resuming = held > 0 && !version.is_empty();
        if resuming {
            request = request.header("Range", format!("bytes={held}-")).header("If-Range", version);
        }
        let response = request.call().map_err(without_address)?;
        let continues = header(&response, "content-range")
            .is_some_and(|range| range.starts_with(&format!("bytes {held}-")));
        match response.status() {
            StatusCode::NOT_MODIFIED => return Ok(None),
            StatusCode::PARTIAL_CONTENT if continues => {}
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if resuming => {
                partial.set_len(0)?;
                return self.request(partial, etag);
            }
            StatusCode::OK => {
                partial.set_len(0)?;
                let strong_etag = header(&response, "etag").filter(|etag| !etag.starts_with("W/"));
                let version = strong_etag.or(header(&response, "last-modified"));
                fs::write(self.sibling("version"), version.unwrap_or_default())?;
            }
            status => bail!("the server answered HTTP {status}"),
        }
        Ok(Some(response))
    }

    fn sibling(&self, extension: &str) -> PathBuf {
        self.path.with_added_extension(format!("brine-{extension}"))
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Downloads from a server that gives these answers in turn. Returns the outcome and the requests.
    fn download(path: &Path, revalidate: bool, answers: &'static [&str]) -> (Result<()>, Vec<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            let serve = |answer: &&str| {
                let (mut client, _) = listener.accept().unwrap();
                let lines = BufReader::new(&client).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                write!(
                    client,
                    "HTTP/1.1 {}",
                    answer.replacen('\n', "\nConnection: close\n", 1).replace('\n', "\r\n")
                )
                .unwrap();
                request.join("\n").to_lowercase()
            };
            answers.iter().map(serve).collect()
        });
        let agent = agent(&Settings::default(), true).unwrap();
        (Download::new(&agent, &url, path).run(revalidate), server.join().unwrap())
    }

    const BROKEN: &str = "200 OK\nETag: \"one\"\nContent-Length: 10\n\n0123";

    #[test]
    fn a_broken_transfer_resumes_and_its_etag_spares_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        const REST: &str =
            "206 Partial\nETag: \"one\"\nContent-Range: bytes 4-9/10\nContent-Length: 6\n\n456789";
        let (outcome, requests) = download(&path, false, &[BROKEN, REST]);
        outcome.unwrap();
        assert!(requests[1].contains("range: bytes=4-") && requests[1].contains("if-range: \"one\""));

        let (outcome, requests) = download(&path, true, &["304 Not Modified\n\n"]);
        outcome.unwrap();
        assert!(requests[0].contains("if-none-match: \"one\""));
        assert_eq!(fs::read_to_string(path).unwrap(), "0123456789");
    }

    #[test]
    fn a_file_that_changed_meanwhile_starts_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        download(&path, false, &[BROKEN, "200 OK\nETag: \"two\"\nContent-Length: 3\n\nnew"]).0.unwrap();
        assert_eq!(fs::read_to_string(path).unwrap(), "new");
    }

    #[test]
    fn an_error_page_is_never_taken_for_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let error = download(&path, false, &["404 Not Found\nContent-Length: 4\n\ngone"]).0.unwrap_err();
        assert_eq!(error.to_string(), "the server answered HTTP 404 Not Found");
        assert!(!path.exists());
    }
}
