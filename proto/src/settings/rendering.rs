//! File roots, pillar, top files and renderers.

use super::Kind::{Any, Bool, Choice, List, Map, Text, TextList};
use super::Role::{Agent, Both};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("file_roots", Both, Map, "{base: [/srv/salt, /srv/spm/salt]}", "Each environment's folders of states and files. The first folder that holds a path wins."),
    setting("pillar_roots", Both, Map, "{base: [/srv/pillar, /srv/spm/pillar]}", "Each environment's folders of pillar."),
    setting("file_ignore_glob", Both, TextList, "[]", "Globs for paths in the roots that are never served."),
    setting("file_ignore_regex", Both, TextList, "[]", "Regular expressions for paths in the roots that are never served."),
    setting("fileserver_followsymlinks", Both, Bool, "true", "Whether symbolic links may lead out of a file root."),
    setting("fileserver_ignoresymlinks", Both, Bool, "false", "Whether symbolic links in the file roots are left out."),
    setting("renderer", Both, Text, "jinja|yaml", "The renderers for an SLS file that has no `#!` line."),
    setting("renderer_whitelist", Both, TextList, "[]", "The only renderers that files may use, if any are named."),
    setting("renderer_blacklist", Both, TextList, "[]", "Renderers that files may not use."),
    setting("jinja_env", Both, Map, "{}", "Jinja options, such as `trim_blocks`, for templates that are not SLS files."),
    setting("jinja_sls_env", Both, Map, "{}", "Jinja options, such as `trim_blocks`, for SLS files."),
    setting("jinja_trim_blocks", Both, Bool, "false", "Whether every template drops the newline after a block tag."),
    setting("jinja_lstrip_blocks", Both, Bool, "false", "Whether every template drops the indent before a block tag."),
    setting("allow_undefined", Both, Bool, "false", "Whether an undefined variable in a template is empty, rather than an error."),
    setting("gpg_keydir", Both, Text, "null", "The keyring of the gpg renderer. The default is `gpgkeys` beside the settings file."),
    setting("gpg_decrypt_must_succeed", Both, Bool, "true", "Whether a message that gpg cannot decrypt is an error, rather than left as it is."),
    setting("nodegroups", Both, Map, "{}", "Named compound targets."),
    setting("state_top", Both, Text, "top.sls", "The name of the top file, for states and for pillar."),
    setting("state_top_saltenv", Both, Text, "null", "The one environment whose top file is read when a run names none."),
    setting("top_file_merging_strategy", Both, Choice(&["merge", "same", "merge_all"]), "merge", "How the state top files of several environments combine."),
    setting("env_order", Both, TextList, "[]", "The order in which environments' top files and pillar are merged."),
    setting("default_top", Both, Text, "base", "Under the `same` strategy, the environment whose top file serves those that have none."),
    setting("state_auto_order", Both, Bool, "true", "Whether states run in the order in which they are written, rather than by name."),
    setting("disabled_requisites", Agent, TextList, "[]", "Requisites, such as `require_in`, that are ignored."),
    setting("saltenv", Both, Text, "null", "The one environment that state runs use. The default is all of them."),
    setting("pillarenv", Both, Text, "null", "The one environment that pillar comes from. The default is all of them."),
    setting("pillarenv_from_saltenv", Both, Bool, "false", "Whether a run's `saltenv` is also its `pillarenv`, unless it names one."),
    setting("pillar_source_merging_strategy", Both, Choice(&["smart", "recurse", "overwrite", "aggregate", "none"]), "smart", "How pillar files and external sources combine."),
    setting("pillar_merge_lists", Both, Bool, "false", "Whether a later list adds to an earlier one, rather than replacing it."),
    setting("pillar_includes_override_sls", Both, Bool, "false", "Whether included pillar files win over the file that includes them."),
    setting("pillar_safe_render_error", Both, Bool, "true", "Whether an agent is told only where a pillar file failed, and the master's log why."),
    setting("ext_pillar", Both, List, "[]", "External pillar sources: `cmd_yaml`, `cmd_json`, `file_tree`, `git`, `stack` and `gpg`."),
    setting("on_demand_ext_pillar", Both, TextList, "[]", "The external sources that `pillar.ext` may ask, with options of the agent's choosing."),
    setting("ext_pillar_first", Both, Bool, "false", "Whether external sources are read before the pillar files, which then see and override them."),
    setting("exclude_ext_pillar", Both, TextList, "[]", "Kinds of external pillar source to skip."),
    setting("decrypt_pillar", Both, Any, "[]", "Pillar keys under which gpg messages are decrypted."),
    setting("decrypt_pillar_delimiter", Both, Text, "':'", "What separates the parts of a key in `decrypt_pillar`."),
];
