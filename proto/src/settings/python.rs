//! Python modules, a tree's own and Salt's.

use super::Kind::{Bool, Map, Number, Text, TextList};
use super::Role::{Agent, Both, Master};
use super::{Setting, setting};

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("python_executable", Both, Text, "''", "The Python that runs Python modules. The default is Salt's own where Salt is installed, and otherwise `python3`."),
    setting("python_use_salt", Both, Bool, "true", "Whether an installed Salt provides the functions and arguments that Brine lacks."),
    setting("python_timeout", Both, Number, "3600", "Seconds after which one Python state or function is stopped. 0 means never."),
    setting("autoload_dynamic_modules", Agent, Bool, "true", "Whether a highstate begins with `saltutil.sync_all`."),
    setting("clean_dynamic_modules", Agent, Bool, "true", "Whether a sync removes the modules that have left the tree."),
    setting("extmod_whitelist", Agent, Map, "{}", "For a kind of module, such as `states`, the only ones to sync."),
    setting("extmod_blacklist", Agent, Map, "{}", "For a kind of module, the ones never to sync."),
    setting("extension_modules", Agent, Text, "''", "Where synced modules are kept. The default is `extmods` in `cachedir`."),
    setting("extension_modules", Master, Text, "''", "A folder with further modules, in `pillar/`, `runners/`, `modules/` and so on."),
    setting("module_dirs", Both, TextList, "[]", "Further folders of execution modules, or with folders such as `modules/` and `states/`."),
    setting("states_dirs", Agent, TextList, "[]", "Further folders of state modules."),
    setting("grains_dirs", Agent, TextList, "[]", "Further folders of grains modules."),
    setting("render_dirs", Both, TextList, "[]", "Further folders of renderers."),
    setting("utils_dirs", Both, TextList, "[]", "Further folders of modules for `__utils__` and `import`."),
    setting("pillar_dirs", Both, TextList, "[]", "Further folders of `ext_pillar` sources."),
    setting("runner_dirs", Master, TextList, "[]", "Further folders of runners."),
];
