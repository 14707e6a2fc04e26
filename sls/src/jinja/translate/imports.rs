//! The tags that load other files, and Salt's `load_yaml` and its kin.

use super::lexer::Token;
use super::targets::Target;
use super::{Code, Mistake, Parsed, Translator};

/// Runs the file `__file` without context. minijinja's `import` always shows a file the importer's variables,
/// but a macro in a frame of its own has none to show.
const ISOLATE: &str = "{%with%}{%macro __isolated(__file,tplfile,tpldir,tpldot)%}\
    {%import __file|__source as __exports%}{%set __=__exports|__module(__file)|__keep(__file)%}{%endmacro%}\
    {%set __=__file|__isolate(__isolated)%}{%endwith%}";

impl Translator<'_> {
    /// Parses the expression that names a file.
    fn file_name(&mut self) -> Parsed<Code> {
        let at = self.peek().at;
        self.capture(|this| this.enclosed().map(|()| _ = this.code.mark(at)))
    }

    fn takes_context(&mut self, default: bool) -> bool {
        let takes =
            self.take_all(&["with", "context"]) || (!self.take_all(&["without", "context"]) && default);
        self.context_passes += usize::from(takes);
        takes
    }

    /// Loads a file, and leaves its name in `__file`.
    fn find(&mut self, name: &Code, may_be_missing: bool) {
        self.code.push("{%set __file=").append(name).push(&format!("|__find({may_be_missing})%}}"));
    }

    pub(super) fn extends(&mut self) -> Parsed {
        let name = self.file_name()?;
        self.find(&name, false);
        self.code.push("{%extends __file|__source%}");
        Ok(())
    }

    pub(super) fn include(&mut self) -> Parsed {
        let name = self.file_name()?;
        let may_be_missing = self.take_all(&["ignore", "missing"]);
        self.find(&name, may_be_missing);
        self.code.push("{%if __file%}");
        if self.takes_context(true) {
            self.code.push("{%with%}{%include __file|__source%}{%endwith%}");
        } else {
            self.code.push(ISOLATE).push("{{__file|__kept}}");
        }
        self.code.push("{%endif%}");
        Ok(())
    }

    /// Runs the file, and leaves it in `__module`.
    fn run_module(&mut self, name: &Code) {
        self.find(name, false);
        if self.takes_context(false) {
            self.code
                .push("{%import __file|__source as __exports%}{%set __module=__exports|__module(__file)%}");
        } else {
            self.code.push(ISOLATE).push("{%set __module=__file|__kept%}");
        }
    }

    pub(super) fn import(&mut self, tag: Token) -> Parsed {
        let name = self.file_name()?;
        self.expect("as")?;
        let target = Target::Name(self.variable_to_set()?);
        self.run_module(&name);
        let mut value = Code::from("__module");
        if let Some(format) = tag.text.strip_prefix("import_") {
            value.mark(tag.at).push(&format!(r#"|__filter("load_{format}")"#));
        }
        self.assign(&target, &value);
        Ok(())
    }

    pub(super) fn import_names(&mut self, tag: Token) -> Parsed {
        let file = self.file_name()?;
        self.expect("import")?;
        let mut names = Vec::new();
        while (names.is_empty() || self.take(","))
            && !self.sees(&["with", "context"])
            && !self.sees(&["without", "context"])
        {
            let (at, name) = (self.peek().at, self.variable_to_set()?);
            if name.starts_with('_') {
                return Err(Mistake::new(at, "a name that starts with `_` is private to its file"));
            }
            names.push((name, if self.take("as") { self.variable_to_set()? } else { name }));
        }
        self.run_module(&file);
        for (name, alias) in names {
            let mut value = Code::from("__module");
            value.mark(tag.at).push("|__attribute(").quote(name).push(")");
            self.assign(&Target::Name(alias), &value);
        }
        Ok(())
    }

    pub(super) fn load(&mut self, tag: Token) -> Parsed {
        self.expect("as")?;
        let target = self.target()?;
        self.captured_body(tag, "endload")?;
        let mut value = Code::from("__text");
        value.mark(tag.at).push("|__filter(").quote(tag.text).push(")");
        self.assign(&target, &value);
        Ok(())
    }
}
