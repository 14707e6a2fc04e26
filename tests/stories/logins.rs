//! Logins: from a laptop, on every master, against a real directory, and for no more than their rules allow.

use std::fs;
use std::process::{Child, Command};

use brine_proto::Args;
use brine_proto::net::{self, Address, Credential, Keepalive, PrivateKey};
use brine_proto::wire::logins_client::LoginsClient;
use brine_proto::wire::{Empty, LogInRequest, PublishRequest, TOKEN_HEADER};
use serde_json::json;
use tonic::Code;
use tonic::metadata::MetadataValue;

use crate::props::*;
use crate::support::{AGENT_PORT, Daemon, Fleet, Output, eventually};

const USERS: &str = "
sharedsecret: lemon-curd
external_auth:
  sharedsecret:
    ada: [.*, '@runner', '@wheel']
    bob: [{'web*': [test.*]}]
";
const LDAP_PORT: u16 = 14389;

/// A machine with no master, whose settings name this fleet's.
fn laptop(fleet: &Fleet) -> Daemon {
    let (home, finger) = (fleet.folder.path().join("laptop"), fleet.master().json(&["cluster", "status"]));
    let settings = format!(
        "remote_masters: {:?}\nret_port: {AGENT_PORT}\nremote_finger: {}\ntoken_file: {:?}\n",
        fleet.hosts(),
        finger["root_fingerprint"],
        home.join("token"),
    );
    Daemon::new("master", "laptop", home, &settings)
}

fn log_in(laptop: &Daemon, system: &str, user: &str, password: &str) -> Output {
    laptop.run(&["login", "-a", system, "--username", user, "--password", password])
}

#[track_caller]
fn assert_refused(output: Output, why: &str) {
    assert!(output.code == Some(1) && output.stderr.contains(why), "{output:#?}");
}

#[test]
fn a_laptops_login_holds_on_every_master_until_it_is_ended() {
    let mut fleet = Fleet::start(3, USERS);
    fleet.add_agent("web1", 1, "");
    let laptop = laptop(&fleet);
    assert_refused(laptop.run(&["agents"]), "brine login");
    assert_refused(laptop.run(&["agents", "--master-finger", "00:11"]), "is not trusted");
    assert_refused(log_in(&laptop, "sharedsecret", "ada", "lemon"), "Authentication failure");
    laptop
        .run(&[
            "login",
            "-a",
            "sharedsecret",
            "--username=ada",
            "--password=lemon-curd",
            "--master",
            &fleet.host(0),
        ])
        .succeeded();
    let token = fs::read_to_string(laptop.home.join("token")).unwrap();

    fleet.masters[0].kill();
    fleet.settle();
    assert_eq!(laptop.salt(&["web1", "test.ping"]), json!({"web1": true}));
    assert_eq!(laptop.json(&["cluster", "status"])["available"], true);
    assert_eq!(laptop.json(&["key", "-l", "accepted"]), json!({"minions": ["web1"]}));
    let trail = laptop.run(&["audit", "--user", "ada"]).succeeded().stdout;
    assert!(trail.contains("login.open") && trail.contains("test.ping"), "{trail}");

    let holds =
        |text: &str| Command::new("grep").args(["-rqF", text]).arg(&fleet.masters[1].home).status().unwrap();
    assert!(holds("login.open").success(), "the state can be searched this way");
    assert!(!holds(&token).success(), "a master has the token itself");

    laptop.run(&["logout"]).succeeded();
    laptop.write("token", &token);
    for master in [1, 2] {
        assert_refused(laptop.run(&["agents", "--master", &fleet.host(master)]), "Authentication failure");
    }
}

#[test]
fn a_lesser_user_runs_only_what_is_listed_and_cannot_go_on_guessing() {
    let mut fleet = Fleet::start(1, USERS);
    fleet.add_agent("web1", 0, "");
    fleet.add_agent("db1", 0, "");
    let laptop = laptop(&fleet);
    log_in(&laptop, "sharedsecret", "bob", "lemon-curd").succeeded();
    assert_eq!(laptop.salt(&["web*", "test.echo", "mine"]), json!({"web1": "mine"}));
    assert_eq!(laptop.salt(&["-b", "1", "web*", "test.ping"]), json!({"web1": true}));
    for forbidden in [&["*", "test.ping"][..], &["-b", "1", "*", "test.ping"], &["web1", "grains.items"]] {
        assert_refused(laptop.run(&[&["exec"], forbidden].concat()), "bob may not");
    }
    assert_refused(laptop.run(&["exec", "-C", "db1 and J@password:^a", "test.ping"]), "pillar by a pattern");
    let roots = publish(fleet.master(), &["web1", "test.echo", "secret"]);
    assert_refused(laptop.run(&["run", "jobs.lookup_jid", &roots]), "bob may not");

    let guess = || log_in(&laptop, "sharedsecret", "ada", "guess");
    eventually("guesses are turned away", guess, |output| {
        output.stderr.contains("too many logins have failed")
    });
    log_in(&laptop, "sharedsecret", "bob", "lemon-curd").succeeded();
}

/// The path of each call that the schema offers to operators.
fn operator_methods() -> Vec<String> {
    let schema = protox::compile(["operator.proto", "repair.proto"], ["proto/schema"]).unwrap();
    let services = schema.file.iter().flat_map(|file| &file.service);
    services
        .filter(|service| ["Operations", "Repairs"].contains(&service.name()))
        .flat_map(|service| {
            service.method.iter().map(|method| format!("{}/{}", service.name(), method.name()))
        })
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_operator_call_is_refused_to_a_login_with_rules_for_something_else() {
    let fleet = Fleet::start(1, "sharedsecret: fig\nexternal_auth: {sharedsecret: {eve: ['@nothing']}}\n");
    let address = Address { host: fleet.host(0), port: AGENT_PORT };
    let (stream, _) =
        net::dial(&address, &Credential::self_signed(&PrivateKey::generate()), net::GRPC).await.unwrap();
    let channel = net::channel_over(stream, Keepalive::PATIENT).await.unwrap();
    let [eauth, username, password] = ["sharedsecret", "eve", "fig"].map(str::to_owned);
    let request = LogInRequest { eauth, username, password, lifetime_seconds: None };
    let token = LoginsClient::new(channel.clone()).log_in(request).await.unwrap().into_inner().token;

    let methods = operator_methods();
    assert!(methods.len() > 25, "{methods:?}");
    // An empty list of changes asks for nothing.
    for method in methods.iter().filter(|method| *method != "Operations/ChangeKeys") {
        // Without arguments it encodes as an empty message, which fits any method.
        let args = if method == "Operations/Publish" { Args::default().encode() } else { Default::default() };
        let mut request = tonic::Request::new(PublishRequest { args, ..PublishRequest::default() });
        request.metadata_mut().insert_bin(TOKEN_HEADER, MetadataValue::from_bytes(token.as_bytes()));
        let mut client = tonic::client::Grpc::new(channel.clone());
        client.ready().await.unwrap();
        let path = format!("/brine.v1.{method}").parse().unwrap();
        let reply = client.unary::<_, Empty, _>(request, path, tonic_prost::ProstCodec::default()).await;
        let refusal = reply.expect_err(method);
        assert!(
            refusal.code() == Code::PermissionDenied && refusal.message().contains("eve may not"),
            "{method}: {refusal}"
        );
    }
}

const DIRECTORY: &str = "\
dn: dc=example
objectClass: domain

dn: cn=searcher,dc=example
objectClass: person
sn: searcher
userPassword: look

dn: uid=ada,dc=example
objectClass: inetOrgPerson
cn: Ada
sn: Ada
userPassword: lemon

dn: uid=bob,dc=example
objectClass: inetOrgPerson
cn: Bob
sn: Bob
userPassword: plum

dn: ou=Groups,dc=example
objectClass: organizationalUnit

dn: cn=operators,ou=Groups,dc=example
objectClass: posixGroup
gidNumber: 500
memberUid: ada
";

/// OpenLDAP's server, which takes nothing before TLS has started and shows nothing to strangers.
struct Slapd(Child);

impl Slapd {
    fn start(fleet: &Fleet) -> Self {
        let (home, host) = (fleet.folder.path().join("ldap"), fleet.host(0));
        fs::create_dir(&home).unwrap();
        make_certificate(&home, &fleet.hosts());
        let schemas =
            ["/etc/ldap/schema", "/etc/openldap/schema"].into_iter().find(|path| fs::exists(path).unwrap());
        let includes = ["core", "cosine", "inetorgperson", "nis"]
            .map(|name| format!("include {}/{name}.schema\n", schemas.unwrap()));
        let settings = format!(
            "{}TLSCertificateFile {home}/cert.pem\nTLSCertificateKeyFile {home}/key.pem\nsecurity tls=1\n\
             access to * by users read by anonymous auth\ndatabase ldif\nsuffix dc=example\ndirectory {home}\n",
            includes.concat(),
            home = home.display(),
        );
        fs::write(home.join("slapd.conf"), settings).unwrap();
        fs::write(home.join("entries"), DIRECTORY).unwrap();
        let tool = |name: &str| {
            let mut tool = Command::new(format!("/usr/sbin/{name}"));
            tool.current_dir(&home).args(["-f", "slapd.conf"]);
            tool
        };
        assert!(tool("slapadd").args(["-l", "entries"]).status().unwrap().success());
        let server = Self(
            tool("slapd").args(["-d", "0", "-h", &format!("ldap://{host}:{LDAP_PORT}")]).spawn().unwrap(),
        );
        eventually(
            "slapd listens",
            || std::net::TcpStream::connect((host.as_str(), LDAP_PORT)),
            Result::is_ok,
        )
        .unwrap();
        server
    }
}

impl Drop for Slapd {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_directory_checks_passwords_and_names_groups() {
    let mut fleet =
        Fleet::plan(1, "external_auth: {ldap: {operators%: ['@manage']}}\nauth.ldap.basedn: dc=example\n");
    let _slapd = Slapd::start(&fleet);
    let server = format!(
        "auth.ldap.server: {}\nauth.ldap.port: {LDAP_PORT}\nauth.ldap.starttls: true\n",
        fleet.host(0)
    );
    let by_search = "auth.ldap.binddn: cn=searcher,dc=example\nauth.ldap.bindpw: look\n\
                     auth.ldap.filter: uid={{ username }}\n";
    let by_name = "auth.ldap.binddn: 'uid={{username}},dc=example'\n";
    for way in [by_search, by_name] {
        fleet.masters[0].configure(&format!("{server}{way}auth.ldap.no_verify: true\n"));
        fleet.masters[0].start();
        fleet.settle();
        let laptop = laptop(&fleet);
        for (user, password) in [("ada", "plum"), ("ada", ""), ("a*", "lemon"), ("nobody", "lemon")] {
            assert_refused(log_in(&laptop, "ldap", user, password), "Authentication failure");
        }
        log_in(&laptop, "ldap", "ada", "lemon").succeeded();
        laptop.run(&["run", "manage.present"]).succeeded();
        log_in(&laptop, "ldap", "bob", "plum").succeeded();
        assert_refused(laptop.run(&["run", "manage.present"]), "bob may not");
        fleet.masters[0].kill();
    }

    fleet.masters[0].configure(&format!("{server}{by_name}"));
    fleet.masters[0].start();
    fleet.settle();
    assert_refused(log_in(&laptop(&fleet), "ldap", "ada", "lemon"), "Authentication failure");
    assert!(fleet.master().log().contains("certificate"), "an unknown certificate is the reason");
}
