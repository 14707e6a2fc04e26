//! Text, `{{ }}`, and the tags that have no file of their own.

use super::lexer::{Kind, Token};
use super::{CHAIN_MAX, Code, Context, Mistake, Parsed, Translator};
use crate::Error;
use crate::jinja::error::misspelt;

const TAGS: &str = "autoescape block break call continue do extends filter for from if import import_json \
    import_text import_yaml include load_json load_text load_yaml macro print profile set with";

impl<'s> Translator<'s> {
    /// Translates up to one of the tags `ends`, and returns its name. `opener` is the tag that they belong to.
    pub(super) fn body(&mut self, opener: Option<Token>, ends: &[&'static str]) -> Parsed<&'s str> {
        if opener.is_some() {
            self.take(":");
            self.expect_tag_end()?;
        }
        let mut is_guarded = false;
        loop {
            self.output()?;
            if self.advance().kind == Kind::End {
                return opener.map_or(Ok(""), |opener| Err(unclosed(opener, ends)));
            }
            let tag = self.expect_name()?;
            if ends.contains(&tag.text) {
                self.code.push(if is_guarded { "{%endif%}" } else { "" });
                return Ok(tag.text);
            }
            let jumps = self.jumps;
            self.height = 0;
            self.code.mark(tag.at);
            self.nested(|this| this.statement(tag, ends))?;
            self.expect_tag_end()?;
            if self.jumps != jumps {
                self.follow_deferred_jump(&mut is_guarded);
            }
        }
    }

    /// Translates a body whose assignments end with it.
    pub(super) fn scoped_body(&mut self, opener: Token, end: &'static str) -> Parsed {
        self.code.push("{%with%}");
        self.behind_frame(|this| this.body(Some(opener), &[end]))?;
        self.code.push("{%endwith%}");
        Ok(())
    }

    /// Translates text and `{{ }}` up to the next block tag.
    fn output(&mut self) -> Parsed {
        let (mut bytes, mut pieces) = (0, 0);
        loop {
            let token = self.peek();
            match token.kind {
                Kind::Text => {
                    self.next += 1;
                    self.code.literal_text(token.text, token.at, self.newline);
                    (bytes, pieces) = (bytes + token.text.len(), pieces + 1);
                }
                Kind::VariableStart => {
                    self.next += 1;
                    self.print(|this| this.tuple(Self::expression))?;
                    self.expect_tag_end()?;
                }
                _ => break,
            }
        }
        if !self.context.repeats {
            self.plain_bytes += bytes;
        } else if pieces > 0 {
            self.code.push(&format!("{{%set __={bytes}|__wrote({pieces})%}}"));
        }
        Ok(())
    }

    fn print(&mut self, expression: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let at = self.peek().at;
        self.code.mark(at).push("{{");
        expression(self)?;
        self.code.mark(at).push(if self.context.autoescapes { "|__escape(__escapes)}}" } else { "}}" });
        Ok(())
    }

    /// Translates a tag, with its body, up to the end of its last tag.
    fn statement(&mut self, tag: Token<'s>, ends: &[&str]) -> Parsed {
        match tag.text {
            "if" => self.within(Context { is_conditional: true, ..self.context }, |this| this.branches(tag)),
            "for" => self.for_loop(tag),
            "break" | "continue" => self.jump(tag),
            "set" => self.set(tag),
            "do" => {
                self.code.push("{%set __=");
                self.tuple(Self::expression).map(|()| _ = self.code.push("%}"))
            }
            "print" => loop {
                self.print(Self::enclosed)?;
                if !self.take(",") {
                    break Ok(());
                }
            },
            "with" => self.with(tag),
            "filter" => self.filter_block(tag),
            "autoescape" => self.autoescape(tag),
            "profile" => self.profile(tag),
            "macro" => self.define_macro(tag),
            "call" => self.call_block(tag),
            "block" => self.block(tag),
            "extends" => self.extends(),
            "include" => self.include(),
            "from" => self.import_names(tag),
            "import" | "import_yaml" | "import_json" | "import_text" => self.import(tag),
            "load_yaml" | "load_json" | "load_text" => self.load(tag),
            _ => Err(unknown(tag, ends)),
        }
    }

    fn branches(&mut self, tag: Token) -> Parsed {
        let mut word = "if";
        while word == "if" || word == "elif" {
            let at = self.peek().at;
            self.context.branches += 1;
            if self.context.branches > CHAIN_MAX {
                return Err(Mistake::new(at, format!("an `if` has more than {CHAIN_MAX} branches")));
            }
            self.code.push("{%").push(word).push(" ");
            self.tuple(Self::disjunction)?;
            self.code.mark(at).push("|__defined%}");
            word = self.body(Some(tag), &["elif", "else", "endif"])?;
        }
        if word == "else" {
            self.code.push("{%else%}");
            self.body(Some(tag), &["endif"])?;
        }
        self.code.push("{%endif%}");
        Ok(())
    }

    fn set(&mut self, tag: Token) -> Parsed {
        let target = self.target()?;
        let value = if self.take("=") {
            self.capture(|this| this.tuple(Self::expression))?
        } else if self.sees(&["["]) {
            let error = Error::new("`set` cannot assign to an item")
                .hint("write `{% do name.update({key: value}) %}`");
            return Err(Mistake::from_error(self.peek().at, error));
        } else {
            let has_filter = self.take("|");
            self.filtered_body(tag, has_filter, "endset")?
        };
        self.assign(&target, &value);
        Ok(())
    }

    /// Captures a body's output. Returns the code that passes it through the filters that come next.
    fn filtered_body(&mut self, tag: Token, mut has_filter: bool, end: &'static str) -> Parsed<Code> {
        let filtered = self.capture(|this| {
            this.code.push("__text");
            while has_filter {
                this.filter()?;
                has_filter = this.take("|");
            }
            Ok(())
        })?;
        self.captured_body(tag, end).map(|()| filtered)
    }

    /// Leaves a body's output in `__text`.
    pub(super) fn captured_body(&mut self, tag: Token, end: &'static str) -> Parsed {
        self.code.push("{%set __text%}");
        self.scoped_body(tag, end).map(|()| _ = self.code.push("{%endset%}"))
    }

    fn filter_block(&mut self, tag: Token) -> Parsed {
        let filtered = self.filtered_body(tag, true, "endfilter")?;
        self.code.mark(tag.at).push("{{").append(&filtered).push("}}");
        Ok(())
    }

    fn with(&mut self, tag: Token) -> Parsed {
        self.code.push("{%with%}");
        // Every value is worked out before any name changes.
        let mut targets = Vec::new();
        while self.peek().kind != Kind::TagEnd && (targets.is_empty() || self.take(",")) {
            targets.push(self.target()?);
            self.expect("=")?;
            self.code.push(&format!("{{%set __with{}=", targets.len()));
            self.enclosed()?;
            self.code.push("%}");
        }
        for (number, target) in (1..).zip(&targets) {
            self.assign(target, &format!("__with{number}").as_str().into());
        }
        self.behind_frame(|this| this.body(Some(tag), &["endwith"]))?;
        self.code.push("{%endwith%}");
        Ok(())
    }

    fn autoescape(&mut self, tag: Token) -> Parsed {
        self.code.push("{%with __escapes=");
        self.enclosed()?;
        self.code.push("%}");
        let context = Context { autoescapes: true, ..self.context };
        self.within(context, |this| this.behind_frame(|this| this.body(Some(tag), &["endautoescape"])))?;
        self.code.push("{%endwith%}");
        Ok(())
    }

    /// Logs how long the body takes.
    fn profile(&mut self, tag: Token) -> Parsed {
        self.expect("as")?;
        let label = self.capture(Self::enclosed)?;
        let started = format!("__started{}", tag.at);
        self.code.push(&format!("{{%set {started}=none|__clock%}}"));
        self.body(Some(tag), &["endprofile"])?;
        self.code.push("{%set __=").append(&label).push(&format!("|__profile({started})%}}"));
        Ok(())
    }

    fn block(&mut self, tag: Token) -> Parsed {
        let name = self.expect_name()?.text;
        self.take("scoped");
        let required = if self.take("required") { " required" } else { "" };
        self.code.push(&format!("{{%block {name}{required}%}}"));
        let context = Context { in_block: true, ..self.context };
        self.within(context, |this| this.with_jumps(None, |this| this.body(Some(tag), &["endblock"])))?;
        self.take(name);
        self.code.push("{%endblock%}");
        Ok(())
    }
}

fn unclosed(opener: Token, ends: &[&str]) -> Mistake {
    let error = Error::new(format!("this `{}` is never closed", opener.text));
    Mistake::from_error(opener.at, error.hint(format!("add `{{% {} %}}`", ends.last().unwrap_or(&""))))
}

fn unknown(tag: Token, ends: &[&str]) -> Mistake {
    let known = TAGS.split_whitespace().chain(ends.iter().copied());
    let mut error = misspelt(format!("unexpected tag `{}`", tag.text), tag.text, known);
    if let (None, Some(end)) = (&error.hint, ends.last()) {
        error = error.hint(format!("the innermost open tag ends with `{end}`"));
    }
    Mistake::from_error(tag.at, error)
}
