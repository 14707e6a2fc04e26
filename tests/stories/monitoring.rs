//! What a monitoring system sees: metrics, liveness, readiness and logs.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::props::*;
use crate::support::{Fleet, eventually};

const METRICS_PORT: u16 = 14590;

/// The status code and the body, or 0 if nothing listens.
fn get(host: &str, path: &str) -> (u16, String) {
    let Ok(mut stream) = TcpStream::connect((host, METRICS_PORT)) else { return (0, String::new()) };
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

#[track_caller]
fn await_reply(host: &str, path: &str, code: u16, text: &str) -> String {
    eventually(
        &format!("{path} says {text:?}"),
        || get(host, path),
        |seen| seen.0 == code && seen.1.contains(text),
    )
    .1
}

#[test]
fn readiness_and_metrics_follow_a_master_from_its_start_into_an_outage() {
    let mut fleet = Fleet::plan(2, "cluster_rebalance_rate: 0\n");
    let host = fleet.host(0);
    fleet.masters[0].configure(&format!("metrics_port: {METRICS_PORT}\nmetrics_interface: {host}\n"));
    fleet.masters[0].start();
    await_reply(&host, "/healthz", 200, "alive");
    await_reply(&host, "/readyz", 503, "has not joined its cluster yet");
    await_reply(&host, "/metrics", 200, "\nbrine_ready 0\n");

    fleet.masters[1].start();
    await_reply(&host, "/readyz", 200, "ready");
    fleet.add_agent("web1", 0, "");
    fleet.masters[0].salt(&["web1", "test.ping"]);
    let metrics = await_reply(&host, "/metrics", 200, "\nbrine_masters_reachable 2\n");
    for line in ["ready 1", "has_quorum 1", "agents_connected 1", "jobs_published_total 1", "cluster_level 2"]
    {
        assert!(metrics.contains(&format!("\nbrine_{line}\n")), "no {line} in {metrics}");
    }
    let manual = include_str!("../../docs/monitoring.md");
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}")), "docs/monitoring.md lacks {name}");
    }
    assert_eq!(get(&host, "/other").0, 404);

    fleet.masters[0].run(&["cluster", "drain"]);
    await_reply(&host, "/readyz", 503, "drained");
    fleet.masters[1].kill();
    await_reply(&host, "/readyz", 503, "cannot reach m1");
    await_reply(&host, "/metrics", 200, "\nbrine_has_quorum 0\n");
    assert_eq!(get(&host, "/healthz").0, 200);
}

#[test]
fn a_json_log_has_one_object_a_line_with_the_job_as_a_field() {
    let mut fleet = Fleet::start(1, "log_format: json\nlog_level_logfile: info\n");
    fleet.add_agent("web1", 0, "");
    let master = fleet.master();
    let jid = publish(master, &["web1", "test.echo", "a secret"]);

    let file = std::fs::read_to_string(master.home.join("root/var/log/salt/master")).unwrap();
    for log in [file, master.log()] {
        let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let event = events.iter().find(|event| event["jid"] == jid).unwrap();
        assert_eq!(event["message"], "published a job");
        assert_eq!(event["level"], "info");
        assert_eq!((&event["function"], &event["targets"]), (&"test.echo".into(), &1.into()));
        assert!(!log.contains("a secret"));
    }
}
