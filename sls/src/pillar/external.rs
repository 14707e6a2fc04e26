//! The `ext_pillar` setting, and the sources that run a command.

use std::sync::Arc;

use brine_proto::{Args, Map, Value, map};

use super::Compiler;
use super::layers::Layered;
use crate::{Error, Errors, python, render, yaml};

/// How long `cmd_yaml` and `cmd_json` may run.
const COMMAND_SECONDS_MAX: u32 = 120;

const SOURCES: [&str; 6] = ["cmd_yaml", "cmd_json", "file_tree", "git", "stack", "gpg"];

impl Compiler<'_> {
    pub(super) fn add_external(&self, pillar: &mut Layered, errors: &mut Errors) {
        for entry in &self.options.ext_pillar {
            let Some(sources) = entry.as_map() else {
                let malformed = Error::new("The \"ext_pillar\" option is malformed");
                errors.push(malformed.hint("each entry is a source with its options: `- cmd_yaml: COMMAND`"));
                continue;
            };
            for (kind, options) in sources {
                let kind = python::str(kind);
                if !self.options.exclude_ext_pillar.contains(&kind)
                    && let Err(error) = self.add_source(&kind, options, pillar)
                {
                    errors.push(error.during(format_args!("Failed to load ext_pillar {kind}")));
                }
            }
        }
    }

    fn add_source(&self, kind: &str, options: &Value, pillar: &mut Layered) -> Result<(), Error> {
        let data = match kind {
            "cmd_yaml" | "cmd_json" => self.command_output(kind, options)?,
            "file_tree" => self.file_tree(options, &pillar.data)?,
            "git" if !self.is_masterless() => self.git(options)?,
            "stack" => self.stack(options, &pillar.data)?,
            "gpg" => {
                return pillar.data.values_mut().try_for_each(|value| render::decrypt(value, &self.settings));
            }
            _ => self.python_source(kind, options, &pillar.data)?,
        };
        pillar.merge(data, self.merging);
        Ok(())
    }

    fn python_source(&self, kind: &str, options: &Value, known: &Map) -> Result<Layered, Error> {
        let functions = (self.request.functions)(Arc::new(self.visible(known)));
        match functions.external_pillar(kind, options)? {
            Some(Value::Map(data)) => Ok(Layered::described(data, &format!("ext_pillar {kind}"))),
            Some(nothing) if !nothing.is_truthy() => Ok(Layered::default()),
            Some(other) => Err(Error::new(format!("it returned {}, not a dictionary", other.kind()))),
            None => {
                let own = SOURCES.join(", ");
                let hint = format!("Brine's own are {own}; others come from `_pillar` or an installed Salt");
                Err(Error::new("Brine has no such source").hint(hint).suggest(kind, SOURCES))
            }
        }
    }

    fn command_output(&self, kind: &str, options: &Value) -> Result<Layered, Error> {
        let command = options.get("command").or(options.as_list().and_then(<[_]>::first)).unwrap_or(options);
        let command = command.as_str().ok_or_else(|| Error::new("it takes a command line"))?;
        let is_yaml = kind == "cmd_yaml";
        let output = self.run_command(&fill_in_id(command, self.request.id)?, is_yaml)?;
        let name = format!("the output of ext_pillar {kind}");
        let value = if is_yaml { yaml::load(&output, &name) } else { python::json::load(&output, &name) };
        match value? {
            Value::Map(data) => Ok(Layered::described(data, &format!("ext_pillar {kind}"))),
            Value::Null => Ok(Layered::default()),
            other => Err(Error::new(format!("the command printed {}, not a dictionary", other.kind()))),
        }
    }

    fn run_command(&self, command: &str, in_shell: bool) -> Result<String, Error> {
        let named =
            map! { "python_shell" => in_shell, "timeout" => COMMAND_SECONDS_MAX, "ignore_retcode" => true };
        let functions = (self.request.functions)(Arc::new(Map::new()));
        let result = functions
            .call("cmd.run_all", Args { positional: vec![command.into()], named })
            .map_err(Error::new)?;
        let field = |name| result.get(name).map(python::str).unwrap_or_default();
        if field("retcode") != "0" {
            return Err(Error::new(format!(
                "the command exited with {}: {}",
                field("retcode"),
                field("stderr")
            ))
            .hint("a command that has no data for an agent should print `{}` and succeed"));
        }
        Ok(field("stdout"))
    }
}

/// No quoting is safe wherever `%s` may stand in a shell line, so an id that needs any is refused.
fn fill_in_id(command: &str, id: &str) -> Result<String, Error> {
    let is_inert = !id.starts_with('-')
        && id.chars().all(|letter| letter.is_alphanumeric() || "._-@:+=,".contains(letter));
    if command.contains("%s") && !is_inert {
        return Err(Error::new(format!("the id {id:?} cannot safely replace `%s` in a command line")));
    }
    Ok(command.replace("%s", id))
}
