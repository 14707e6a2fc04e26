//! The Python that a worker runs. It is part of the program, so nothing has to be installed or kept in step.

pub const BOOT: &str = include_str!("../../python/boot.py");

macro_rules! by_path {
    ($($path:literal)*) => {
        &[$(($path, include_str!(concat!("../../python/", $path)))),*]
    };
}

pub const MODULES: &[(&str, &str)] = by_path! {
    "brine_bridge/__init__.py" "brine_bridge/calls.py" "brine_bridge/dunders.py" "brine_bridge/errors.py"
    "brine_bridge/file_server.py" "brine_bridge/fleet.py" "brine_bridge/installed.py" "brine_bridge/link.py"
    "brine_bridge/main.py" "brine_bridge/native.py" "brine_bridge/pyobjects.py" "brine_bridge/render.py"
    "brine_bridge/scene.py" "brine_bridge/tree.py" "brine_bridge/wire.py" "salt/__init__.py" "salt/client.py"
    "salt/config.py" "salt/defaults.py" "salt/exceptions.py" "salt/loader.py" "salt/modules/__init__.py"
    "salt/runner.py" "salt/serializers/__init__.py" "salt/serializers/json.py" "salt/serializers/yaml.py"
    "salt/utils/__init__.py" "salt/utils/args.py" "salt/utils/atomicfile.py" "salt/utils/data.py"
    "salt/utils/decorators/__init__.py" "salt/utils/decorators/path.py" "salt/utils/dictdiffer.py"
    "salt/utils/dictupdate.py" "salt/utils/files.py" "salt/utils/functools.py" "salt/utils/hashutils.py"
    "salt/utils/http.py" "salt/utils/itertools.py" "salt/utils/json.py" "salt/utils/network.py"
    "salt/utils/odict.py" "salt/utils/path.py" "salt/utils/platform.py" "salt/utils/stringutils.py"
    "salt/utils/user.py" "salt/utils/versions.py" "salt/utils/yaml.py" "salt/version.py"
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_python_file_is_built_in() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/python/");
        let on_disk = glob::glob(&format!("{folder}*/**/*.py")).unwrap().map(Result::unwrap);
        for file in on_disk {
            let path = file.strip_prefix(folder).unwrap().to_str().unwrap();
            assert!(MODULES.iter().any(|(listed, _)| *listed == path), "{path} is not in MODULES");
        }
    }
}
