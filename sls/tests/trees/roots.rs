use std::os::unix::fs::symlink;

use brine_sls::Files;
use brine_sls::roots::Tree;

use crate::support::Site;

fn listed(site: &Site, env: &str, prefix: &str) -> Vec<String> {
    site.roots(Tree::Files).list(env, prefix).unwrap().into_iter().map(|entry| entry.path).collect()
}

#[test]
fn the_first_folder_wins_and_globs_name_folders() {
    let site = Site::new(&[("salt/a", "first"), ("f/one/a", "second"), ("f/one/d/b", ""), ("f/two/dc", "")])
        .with("file_roots: {base: [ROOT/salt, ROOT/absent, ROOT/f/*]}");
    assert_eq!(listed(&site, "base", ""), ["a", "d", "d/b", "dc"]);
    assert_eq!(listed(&site, "base", "d/"), ["d/b"]);
    assert_eq!(site.roots(Tree::Files).read("base", "d/../a").unwrap().unwrap(), b"first");
}

#[test]
fn no_path_or_environment_leaves_its_root() {
    let site = Site::new(&[("envs/dev/a", ""), ("envs/dev/.git/config", ""), ("secret", "")])
        .with("file_roots: {__env__: [ROOT/envs/__env__]}");
    let roots = site.roots(Tree::Files);
    assert_eq!(listed(&site, "dev", ""), ["a"]);
    let absolute = site.path("secret");
    for (env, path) in [
        ("dev", "../../secret"),
        ("..", "secret"),
        ("dev", absolute.to_str().unwrap()),
        ("dev", ".git/config"),
    ] {
        assert_eq!(roots.fetch(env, path).unwrap(), None, "{env} {path}");
    }
    assert!(listed(&site, "dev", "../../").is_empty());
}

#[test]
fn links_are_followed_but_not_in_circles() {
    let site = Site::new(&[("salt/d/a", ""), ("outside/b", "")]);
    symlink(site.path("outside"), site.path("salt/out")).unwrap();
    symlink("..", site.path("salt/d/up")).unwrap();
    symlink("nowhere", site.path("salt/dangling")).unwrap();
    symlink("itself", site.path("salt/itself")).unwrap();
    assert_eq!(listed(&site, "base", ""), ["d", "d/a", "out", "out/b"]);

    let site = site.with("fileserver_followsymlinks: false");
    assert_eq!(site.roots(Tree::Files).fetch("base", "out/b").unwrap(), None);
}

#[test]
fn ignored_files_are_neither_listed_nor_served() {
    let site = Site::new(&[("salt/a.swp", ""), ("salt/.svn/x", ""), ("salt/kept", "")])
        .with(r"{file_ignore_glob: ['*.swp'], file_ignore_regex: ['/\.svn($|/)']}");
    assert_eq!(listed(&site, "base", ""), ["kept"]);
    assert_eq!(site.roots(Tree::Files).stat("base", "a.swp").unwrap(), None);
}
