//! How the cost of a state run grows with the size of the tree.
//!
//! Run it with `make bench` on an otherwise idle machine. It prints a Markdown table.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

const ROUNDS: usize = 5;

const TREE: &str = "\
{% for n in range(pillar.count) %}
site-{{ n }}:
  file.managed:
    - name: {{ opts.root_dir }}/out/{{ n }}.conf
    - source: salt://site.conf.jinja
    - template: jinja
    - makedirs: True
    - context: {port: {{ 8000 + n }}}
{% if n %}
    - require:
      - file: site-{{ n - 1 }}
{% endif %}
{% endfor %}
";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("salt")).unwrap();
    fs::write(root.join("salt/sites.sls"), TREE).unwrap();
    fs::write(root.join("salt/site.conf.jinja"), "listen {{ port }};\nserver_name {{ grains.id }};\n")
        .unwrap();
    let settings = format!("id: web1\nroot_dir: {root:?}\nfile_roots: {{base: [{:?}]}}\n", root.join("salt"));
    fs::write(root.join("minion"), settings).unwrap();

    println!(
        "| templated files | `state.show_sls`, ms | `state.apply` with no change, ms | peak memory, MiB |"
    );
    println!("| --- | --- | --- | --- |");
    // Ascending, since the system keeps only the peak memory of all children so far.
    for count in [500, 2_000, 20_000] {
        milliseconds(root, "state.apply", count);
        let [show, apply] = ["state.show_sls", "state.apply"].map(|function| {
            let mut times = [(); ROUNDS].map(|()| milliseconds(root, function, count));
            times.sort_unstable();
            times[ROUNDS / 2]
        });
        let memory = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
        println!("| {count} | {show} | {apply} | {memory} |");
    }
}

fn milliseconds(root: &Path, function: &str, count: usize) -> u128 {
    let mut call = Command::new(env!("CARGO_BIN_EXE_brine-agent"));
    call.args([
        "call",
        "--local",
        "--out=json",
        function,
        "sites",
        &format!("pillar={{count: {count}}}"),
        "-c",
    ]);
    let began = Instant::now();
    assert!(call.arg(root).stdout(Stdio::null()).status().unwrap().success(), "{function} failed");
    began.elapsed().as_millis()
}
