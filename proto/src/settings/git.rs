//! Files and pillar from git.

use super::Kind::{Bool, List, Number, Secret, Text, TextList};
use super::Role::Master;
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("fileserver_backend", Master, TextList, "[roots]", "Where files come from: `roots`, `gitfs` or both. The first that holds a path wins."),
    setting("gitfs_remotes", Master, List, "[]", "Repositories of states and files, each a URL or a URL with options. The first that holds a path wins."),
    setting("gitfs_update_interval", Master, Number, "60", "Seconds between fetches of `gitfs_remotes`."),
    setting("gitfs_base", Master, Text, "master", "The branch, tag or commit that is the `base` environment."),
    setting("gitfs_fallback", Master, Text, "''", "The branch, tag or commit for an environment that a repository lacks."),
    setting("gitfs_root", Master, Text, "''", "The folder of each repository that is served."),
    setting("gitfs_mountpoint", Master, Text, "''", "The `salt://` folder under which it is served."),
    setting("gitfs_saltenv", Master, List, "[]", "A `ref`, `root` or `mountpoint` for single environments."),
    setting("gitfs_saltenv_whitelist", Master, TextList, "[]", "Names, globs or regular expressions for the only environments that are served."),
    setting("gitfs_saltenv_blacklist", Master, TextList, "[]", "The same for environments that are not served."),
    setting("gitfs_ref_types", Master, TextList, "[branch, tag, sha]", "The kinds of ref that count, in the order in which a name is looked up."),
    setting("gitfs_disable_saltenv_mapping", Master, Bool, "false", "Serve only `base` and the environments that are given a `ref`."),
    setting("gitfs_user", Master, Text, "''", "The user for HTTPS."),
    setting("gitfs_password", Master, Secret, "''", "The password or token for HTTPS."),
    setting("gitfs_insecure_auth", Master, Bool, "false", "Whether the password may be sent over plain HTTP."),
    setting("gitfs_ssl_verify", Master, Bool, "true", "Whether a server's certificate is checked."),
    setting("gitfs_proxy", Master, Text, "''", "The proxy for HTTP and HTTPS."),
    setting("gitfs_privkey", Master, Text, "''", "The file with the private key for SSH."),
    setting("gitfs_passphrase", Master, Secret, "''", "The passphrase of that key."),
    setting("git_pillar_update_interval", Master, Number, "60", "Seconds between fetches of the `git` sources in `ext_pillar`."),
    setting("git_pillar_base", Master, Text, "master", "The branch or tag that is the `base` environment."),
    setting("git_pillar_branch", Master, Text, "master", "The branch of a source that names none."),
    setting("git_pillar_env", Master, Text, "''", "The environment of every source. The default is its branch."),
    setting("git_pillar_fallback", Master, Text, "''", "The branch or tag that stands in for one that a repository lacks."),
    setting("git_pillar_root", Master, Text, "''", "The folder of each repository that holds the pillar."),
    setting("git_pillar_includes", Master, Bool, "true", "Whether a source can use the files of others in the same environment."),
    setting("git_pillar_ref_types", Master, TextList, "[branch, tag, sha]", "As `gitfs_ref_types`."),
    setting("git_pillar_user", Master, Text, "''", "As `gitfs_user`."),
    setting("git_pillar_password", Master, Secret, "''", "As `gitfs_password`."),
    setting("git_pillar_insecure_auth", Master, Bool, "false", "As `gitfs_insecure_auth`."),
    setting("git_pillar_ssl_verify", Master, Bool, "true", "As `gitfs_ssl_verify`."),
    setting("git_pillar_proxy", Master, Text, "''", "As `gitfs_proxy`."),
    setting("git_pillar_privkey", Master, Text, "''", "As `gitfs_privkey`."),
    setting("git_pillar_passphrase", Master, Secret, "''", "As `gitfs_passphrase`."),
];
