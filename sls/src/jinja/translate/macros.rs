//! `macro` and `call`.

use std::collections::BTreeSet;

use super::lexer::{Kind, Token};
use super::{Code, Context, Mistake, Parsed, Translator, generated_name};
use crate::jinja::values::IMPLICIT_PARAMETERS;

/// The variables that a stretch of a template needs.
pub(super) struct Usage<'s> {
    names: BTreeSet<&'s str>,
    /// Whether it hands them all to another file.
    pub passes_context: bool,
}

impl Usage<'_> {
    pub fn reads(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}

/// The state of a [`Translator`] where such a stretch starts.
#[derive(Clone, Copy)]
pub(super) struct UsageStart {
    read: usize,
    context_passes: usize,
}

/// A macro's parameters, and the code that gives them their defaults.
struct Signature<'s> {
    start: UsageStart,
    parameters: Vec<&'s str>,
    defaults: Code,
}

impl<'s> Translator<'s> {
    pub(super) fn usage_start(&self) -> UsageStart {
        UsageStart { read: self.read.len(), context_passes: self.context_passes }
    }

    pub(super) fn usage(&self, start: UsageStart) -> Usage<'s> {
        let names = self.read[start.read..].iter().copied().collect();
        Usage { names, passes_context: self.context_passes > start.context_passes }
    }

    /// Names the variables that a macro must capture. minijinja misses some, such as `x` in `set x = x + 1`.
    pub(super) fn mention(&mut self, usage: &Usage) {
        let mut names = usage.names.clone();
        if usage.passes_context {
            // Another file may read any variable of this one, even one that is set further on.
            let words = self
                .tokens
                .windows(2)
                .filter(|pair| pair[1].kind == Kind::Name && !matches!(pair[0].text, "." | "|"));
            names.extend(words.map(|pair| pair[1].text));
        }
        self.code.push("{%if false%}{{[");
        for name in names {
            self.code.push(&generated_name(name)).push(",");
        }
        self.code.push("]}}{%endif%}");
    }

    pub(super) fn define_macro(&mut self, tag: Token) -> Parsed {
        let name = self.variable_to_set()?;
        self.expect("(")?;
        let signature = self.signature(true)?;
        let value = self.macro_body(tag, name, signature, "endmacro")?;
        self.code.push(&format!("{{%set {}={value}%}}", generated_name(name)));
        Ok(())
    }

    pub(super) fn call_block(&mut self, tag: Token) -> Parsed {
        let has_parameters = self.take("(");
        let signature = self.signature(has_parameters)?;
        let mut call = self.capture(Self::filtered)?;
        if self.call_end != self.next {
            return Err(Mistake::new(tag.at, "`call` needs a call of a macro, such as `name()`"));
        }
        self.code.push("{%with%}");
        let caller = self.macro_body(tag, "caller", signature, "endcall")?;
        call.reopen_call().push(&caller).push(r#"|__named("caller"))"#);
        self.code.mark(tag.at).push("{{").append(&call).push("}}{%endwith%}");
        Ok(())
    }

    /// Defaults are worked out in the body, where they can use earlier parameters.
    fn signature(&mut self, has_parameters: bool) -> Parsed<Signature<'s>> {
        let (start, mut parameters) = (self.usage_start(), Vec::new());
        let parameter = |this: &mut Self| {
            let (at, name) = (this.peek().at, this.variable_to_set()?);
            if parameters.contains(&name) {
                return Err(Mistake::new(at, format!("there are two parameters called `{name}`")));
            }
            parameters.push(name);
            if this.take("=") {
                this.code.push(&format!("{{%if {0}|__omitted%}}{{%set {0}=", generated_name(name)));
                this.enclosed()?;
                this.code.push("%}{%endif%}");
            } else if !this.code.text().is_empty() {
                return Err(Mistake::new(
                    at,
                    format!("`{name}` needs a default, as the parameter before it has one"),
                ));
            }
            Ok(())
        };
        let defaults =
            self.capture(|this| if has_parameters { this.separated(")", parameter) } else { Ok(()) })?;
        Ok(Signature { start, parameters, defaults })
    }

    /// Defines a minijinja macro. Returns the expression that wraps it to take arguments as Jinja2's does.
    fn macro_body(
        &mut self,
        tag: Token,
        name: &str,
        signature: Signature,
        end: &'static str,
    ) -> Parsed<String> {
        let context = Context { repeats: true, is_conditional: false, in_block: false, ..self.context };
        let body = self.capture(|this| {
            this.within(context, |this| this.with_jumps(None, |this| this.body(Some(tag), &[end]).map(drop)))
        })?;
        let Signature { start, parameters, defaults } = signature;
        let usage = self.usage(start);
        let implicit =
            IMPLICIT_PARAMETERS.into_iter().filter(|name| usage.reads(name) && !parameters.contains(name));
        let implicit = Vec::from_iter(implicit);
        let all = Vec::from_iter(parameters.iter().chain(&implicit).map(|name| generated_name(name)));
        self.code.push(&format!("{{%macro __macro({})%}}", all.join(",")));
        self.mention(&usage);
        self.code.append(&defaults).append(&body).push("{%endmacro%}");
        let inherited = if usage.passes_context { "none|__inherit" } else { "none" };
        Ok(format!(
            r#"__macro|__macro("{name}","{}","{}",{inherited})"#,
            parameters.join(" "),
            implicit.join(" ")
        ))
    }
}
