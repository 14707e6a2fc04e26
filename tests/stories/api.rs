//! The HTTP API and the dashboard, with their real clients: curl, pepper and Chromium.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::props::*;
use crate::support::{Fleet, MESH_PORT, Output, balance, eventually};

const API_PORT: u16 = 14800;
const SETTINGS: &str = "
sharedsecret: lemon-curd
netapi_enable_clients: [local, local_async, runner, runner_async, wheel, wheel_async]
external_auth:
  sharedsecret:
    ada: [.*, '@runner', '@wheel']
    bob: [{'web1': [test.*]}]
";

/// Masters that serve the API with TLS, under these further `rest_cherrypy` settings.
fn serving(masters: usize, more: &str) -> Fleet {
    let mut fleet = Fleet::plan(masters, SETTINGS);
    let (folder, hosts) = (fleet.folder.path().to_owned(), fleet.hosts());
    make_certificate(&folder, &hosts);
    for (master, host) in fleet.masters.iter_mut().zip(&hosts) {
        let (certificate, key) = (folder.join("cert.pem"), folder.join("key.pem"));
        master.configure(&format!(
            "rest_cherrypy: {{host: {host}, port: {API_PORT}, ssl_crt: {certificate:?}, ssl_key: {key:?}, {more}}}\n\
             mesh_port: {MESH_PORT}\n"
        ));
        master.start();
    }
    fleet.settle();
    for host in hosts {
        eventually("the API listens", || TcpStream::connect((host.as_str(), API_PORT)), Result::is_ok)
            .unwrap();
    }
    fleet
}

/// A program among the Python tools that scripts/with-tools installs.
fn tool(name: &str) -> Command {
    let folder = std::env::var_os("BRINE_TOOLS").expect("the tests run under scripts/with-tools --tests");
    let mut tool = Command::new(Path::new(&folder).join(name));
    tool.env("no_proxy", "*").stdin(Stdio::null()).stdout(Stdio::piped());
    tool
}

fn curl(fleet: &Fleet, path: &str, flags: &[&str]) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["-sN", "--noproxy", "*", "--max-time", "90", "--cacert"])
        .arg(fleet.folder.path().join("cert.pem"));
    curl.arg(format!("https://{}:{API_PORT}{path}", fleet.host(0))).args(flags).stdout(Stdio::piped());
    curl
}

/// The status, and the body.
fn ask(fleet: &Fleet, path: &str, flags: &[&str]) -> (u16, Value) {
    let text = Output::of(curl(fleet, path, flags).args(["-w", "\n%{http_code}"]).spawn().unwrap()).stdout;
    let (body, status) = text.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}

/// The header with a new token of this user's.
fn log_in(fleet: &Fleet, path: &str, user: &str) -> String {
    let (_, reply) =
        ask(fleet, path, &["-d", &format!("eauth=sharedsecret&username={user}&password=lemon-curd")]);
    format!("X-Auth-Token: {}", reply["return"][0]["token"].as_str().unwrap())
}

#[test]
fn pepper_goes_on_with_its_token_when_the_master_that_gave_it_is_killed() {
    let mut fleet = serving(3, "");
    let leader = fleet.settle();
    fleet.add_agent("web1", leader, "");
    let mut hosts = fleet.hosts();
    hosts.swap(0, leader);
    let (address, home) = (balance(hosts, API_PORT), fleet.folder.path().to_owned());
    let pepper = |password: &str, args: &[&str]| {
        let mut pepper = tool("pepper");
        pepper.env("HOME", &home).env("SSL_CERT_FILE", home.join("cert.pem")).stderr(Stdio::piped());
        pepper.args(["-u", &format!("https://{address}"), "-a", "sharedsecret", "--username", "ada", "-T"]);
        pepper.args(["--password", password]).args(args);
        // A busy machine can cost the masters their quorum for a moment.
        let is_taken = |output: &Output| !output.stdout.contains("Error 503");
        let output = eventually("the call is taken", || Output::of(pepper.spawn().unwrap()), is_taken);
        output.succeeded().json()["return"][0].clone()
    };
    assert_eq!(pepper("lemon-curd", &["-t", "60", "web1", "test.echo", "before"])["web1"]["ret"], "before");
    // From here on only the kept token can get pepper in.
    let pepper = |args: &[&str]| pepper("wrong", args);
    let gate = Gate::closed(&fleet);
    let started = pepper(&["--client=local_async", "web1", "cmd.run", &gate.command()]);
    assert_eq!(started["minions"], json!(["web1"]));
    gate.await_entry();

    fleet.masters[leader].kill();
    gate.open();
    fleet.settle();
    let look_up = |jid: &Value| {
        pepper(&["--client=runner", "jobs.lookup_jid", &format!("jid={}", jid.as_str().unwrap())])
    };
    eventually(
        "the return is in",
        || look_up(&started["jid"]),
        |run| run["data"]["return"] == json!({"web1": "through"}),
    );
    assert_eq!(pepper(&["-t", "60", "web1", "test.echo", "after"])["web1"]["ret"], "after");
    let run = pepper(&["--client=runner_async", "manage.present"]);
    eventually(
        "the runner has ended",
        || look_up(&run["jid"]),
        |run| run["data"]["return"].to_string().contains("web1"),
    );

    let new = fleet.plan_agent("web2", (leader + 1) % 3, "");
    fleet.agents[new].start();
    fleet.await_agent("web2", "pending");
    assert_eq!(
        pepper(&["--client=wheel", "key.accept", "match=web2"])["data"]["return"],
        json!({"minions": ["web2"]})
    );
    fleet.await_agent("web2", "connected");
}

#[test]
fn events_reach_those_who_may_see_them_and_resume_by_id() {
    let mut fleet = serving(1, "");
    fleet.add_agent("web1", 0, "");
    let (ada, bob) = (log_in(&fleet, "/login", "ada"), log_in(&fleet, "/login", "bob"));
    assert_eq!(
        ask(&fleet, "/hook/ci/built", &["-H", &ada, "-H", "X-Build-Id: 7", "-d", "branch=main"]).0,
        200
    );
    fleet.master().salt(&["web1", "test.echo", "for root"]);
    let bobs = ["-H", &bob, "-d", "client=local&tgt=web1&fun=test.echo&arg=for bob&timeout=60"];
    assert_eq!(ask(&fleet, "/", &bobs).1, json!({"return": [{"web1": "for bob"}]}));

    // Reads up to the return of bob's job, and logs out, which must end the stream.
    let listen = |token: &str| {
        let mut listener = curl(&fleet, "/events", &["-H", token, "-H", "Last-Event-ID: 0"]).spawn().unwrap();
        let mut lines = BufReader::new(listener.stdout.take().unwrap()).lines().map(Result::unwrap);
        let is_last = |line: &String| line.contains(r#""return": "for bob""#);
        let heard = Vec::from_iter(lines.by_ref().take_while(|line| !is_last(line))).join("\n");
        assert_eq!(ask(&fleet, "/logout", &["-H", token, "-d", ""]).0, 200);
        fleet.master().salt(&["web1", "test.ping"]);
        assert!(listener.wait().unwrap().success());
        heard
    };
    let (bobs, adas) = (listen(&bob), listen(&ada));
    assert!(bobs.contains("for bob") && !bobs.contains("for root") && !bobs.contains("hook"), "{bobs}");
    assert!(adas.starts_with("retry: 400\nid: 1\n") && adas.contains("for root"), "{adas}");
    assert!(
        adas.contains("tag: salt/netapi/hook/ci/built\n") && adas.contains(r#""X-Build-Id": "7""#),
        "{adas}"
    );
    assert!(!adas.contains(ada.rsplit(' ').next().unwrap()), "an event holds a token");
}

#[test]
fn strangers_other_origins_and_bad_requests_are_turned_away() {
    let fleet =
        serving(1, "root_prefix: /salt, max_request_body_size: 2000, cors_origin: 'https://tools.example'");
    let ada = log_in(&fleet, "/salt/login", "ada");
    let status =
        |path: &str, flags: &[&str]| ask(&fleet, &format!("/salt{path}"), &[&["-H", &ada], flags].concat()).0;
    let list = ["-d", "client=wheel_async&fun=key.list_all"];
    for (header, expected) in [
        (format!("Origin: https://{}:{API_PORT}", fleet.host(0)).as_str(), 200),
        ("Origin: https://tools.example", 200),
        ("Origin: https://other.example", 403),
        ("Origin: null", 403),
        ("Sec-Fetch-Site: same-site", 403),
        ("Content-Type: application/xml", 406),
        ("Content-Type: application/json", 400),
    ] {
        assert_eq!(status("/", &[&["-H", header], &list[..]].concat()), expected, "{header}");
    }
    assert_eq!(status("/", &["-d", &"x".repeat(2001)]), 413);
    assert_eq!(status("/", &["-H", "Content-Type: application/json", "-d", &"[".repeat(2000)]), 400);
    assert_eq!(status("/", &["-d", "client=local&tgt=*&fun=test.ping&timeout=nan"]), 400);
    let aliases = (1..9).map(|level| format!("&a{level} [{}]", format!("*a{}, ", level - 1).repeat(9)));
    let bomb = format!("[&a0 x, {}]", Vec::from_iter(aliases).join(", "));
    let (_, refusal) = ask(&fleet, "/salt/login", &["-H", "Content-Type: text/yaml", "-d", &bomb]);
    assert!(refusal["return"].as_str().unwrap().ends_with("bytes"), "{refusal}");
    assert_eq!(ask(&fleet, "/login", &[]).0, 404);

    let (_, description) = ask(&fleet, "/salt/openapi.json", &[]);
    let mut described = 0;
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|(name, _)| *name != "parameters")
        {
            let url = format!("/salt{}", path.replace(['{', '}'], ""));
            let (status, _) = ask(&fleet, &url, if method == "post" { &["-d", "a=b"] } else { &[] });
            let is_public = method == "get" && operation["security"] == json!([]);
            assert_eq!(status, if is_public { 200 } else { 401 }, "{method} {path}");
            described += 1;
        }
    }
    assert!(described > 12, "{description}");
    for topic in ["agents", "audit", "grains", "job", "jobs", "keys", "masters", "mesh", "preview", "session"]
    {
        assert_eq!(ask(&fleet, &format!("/salt/dashboard/data/{topic}"), &[]).0, 401, "{topic}");
    }
}

const MOTD: &str = "
motd:
  file.managed:
    - name: {{ grains.home }}/motd
    - contents: '<img src=x onerror=alert(1)>'
";

#[test]
fn the_dashboard_works_in_chromium_and_outlives_its_master() {
    let mut fleet = serving(3, "disable_ssl: true");
    for id in ["web1", "web2"] {
        let home = fleet.folder.path().join(id);
        std::fs::create_dir(&home).and_then(|()| std::fs::write(home.join("motd"), "old\n")).unwrap();
        fleet.add_agent(id, 1, &format!("grains: {{home: {home:?}}}\n"));
    }
    let new = fleet.plan_agent("<b>new", 1, "");
    fleet.agents[new].start();
    fleet.masters[0].write("salt/motd.sls", MOTD);
    fleet.masters[0].run(&["content", "publish"]).succeeded();
    let east = Fleet::site("east", 1, &[fleet.host(1)], "");
    fleet.admit("east");

    let url = format!("http://{}/", balance(fleet.hosts(), API_PORT));
    let mut tour =
        tool("python").args(["tests/dashboard/tour.py", &url]).stdin(Stdio::piped()).spawn().unwrap();
    let (mut requests, mut replies) =
        (BufReader::new(tour.stdout.take().unwrap()).lines(), tour.stdin.take().unwrap());
    if requests.next().is_some_and(|request| request.unwrap() == "kill m0") {
        fleet.masters[0].kill();
        writeln!(replies, "done").unwrap();
    }
    assert!(tour.wait().unwrap().success());
    assert!(!fleet.masters[0].is_running() && east.master().is_running());
    let motd = |id| std::fs::read_to_string(fleet.folder.path().join(id).join("motd")).unwrap();
    assert_eq!([motd("web1"), motd("web2")], ["<img src=x onerror=alert(1)>\n", "old\n"]);
}
