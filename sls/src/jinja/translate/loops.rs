//! `for`, `break` and `continue`.

use super::lexer::Token;
use super::macros::Usage;
use super::targets::Target;
use super::{Code, Context, Mistake, Parsed, Translator};

/// minijinja cannot jump out of a `with` or a capture. There a jump is noted in a list, the rest of the
/// body is skipped, and the jump is made once they have ended.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Jumps {
    /// How many such frames lie between here and the loop.
    frames: usize,
    deferred: usize,
}

/// The parts of a `for` tag and its bodies.
struct Loop<'s> {
    target: Target<'s>,
    items: Code,
    condition: Option<(Code, Usage<'s>)>,
    body: Code,
    otherwise: Option<Code>,
}

impl<'s> Translator<'s> {
    pub(super) fn for_loop(&mut self, tag: Token) -> Parsed {
        let target = self.target()?;
        self.expect("in")?;
        let at = self.peek().at;
        let items = self.capture(|this| this.tuple(Self::disjunction).map(|()| _ = this.code.mark(at)))?;
        let start = self.usage_start();
        let condition =
            if self.take("if") { Some((self.capture(Self::enclosed)?, self.usage(start))) } else { None };
        let is_recursive = self.take("recursive");
        let (body, has_else) = self.loop_body(tag)?;
        let usage = self.usage(start);
        // A recursive loop becomes a macro, which no jump can leave.
        let jumps = self.jumps.take_if(|_| is_recursive);
        let otherwise = has_else.then(|| self.capture(|this| this.scoped_body(tag, "endfor"))).transpose()?;
        self.jumps = self.jumps.or(jumps);

        let parts = Loop { target, items, condition, body, otherwise };
        if is_recursive {
            self.code.push("{%with%}{%macro __walk(__items,__depth)%}");
            self.mention(&self.usage(start));
            let items = parts.items;
            self.counted_loop(&Loop { items: "__items".into(), ..parts }, "__walk,__depth");
            self.code
                .push("{%endmacro%}")
                .mark(tag.at)
                .push("{{__walk(")
                .append(&items)
                .push(",0)}}{%endwith%}");
        } else if has_else || usage.passes_context || usage.reads("loop") {
            self.counted_loop(&parts, "none,0");
        } else {
            self.plain_loop(&parts);
        }
        Ok(())
    }

    /// Returns the body, and whether an `else` follows.
    fn loop_body(&mut self, tag: Token) -> Parsed<(Code, bool)> {
        let (mut has_else, mut defers) = (false, false);
        let context = Context { repeats: true, is_conditional: false, ..self.context };
        let body = self.capture(|this| {
            this.with_jumps(Some(Jumps::default()), |this| {
                has_else = this.within(context, |this| this.body(Some(tag), &["else", "endfor"]))? == "else";
                defers = this.jumps.is_some_and(|jumps| jumps.deferred > 0);
                Ok(())
            })
        })?;
        let mut code =
            Code::from(if defers { "{%set __break=[]|__list%}{%set __continue=[]|__list%}" } else { "" });
        code.append(&body);
        Ok((code, has_else))
    }

    fn plain_loop(&mut self, parts: &Loop) {
        self.code.push("{%for __item in ").append(&parts.items).push("|__iterate%}");
        self.assign(&parts.target, &"__item".into());
        if let Some((condition, _)) = &parts.condition {
            self.code.push("{%if not ").append(condition).push("|__defined%}{%continue%}{%endif%}");
        }
        self.code.append(&parts.body).push("{%endfor%}");
    }

    /// A loop with Jinja2's `loop` variable, which filters each item only when it is needed.
    fn counted_loop(&mut self, parts: &Loop, recursion: &str) {
        self.code.push("{%with%}");
        let mut keeps = "none";
        if let Some((condition, usage)) = &parts.condition {
            keeps = "__keeps";
            self.code.push("{%macro __keeps(__item)%}");
            self.mention(usage);
            self.assign(&parts.target, &"__item".into());
            self.code.push("{%if ").append(condition).push("|__defined%}1{%endif%}{%endmacro%}");
        }
        self.code
            .push("{%set __loop=")
            .append(&parts.items)
            .push(&format!("|__loop({keeps},{recursion})%}}"));
        self.code.push(
            "{%for __ in none|__endless%}{%if not __loop|__advance%}{%break%}{%endif%}{%set loop__=__loop%}",
        );
        self.assign(&parts.target, &"__loop|__current".into());
        self.code.append(&parts.body).push("{%endfor%}");
        if let Some(otherwise) = &parts.otherwise {
            self.code.push("{%if __loop|__idle%}").append(otherwise).push("{%endif%}");
        }
        self.code.push("{%endwith%}");
    }

    pub(super) fn with_jumps<T>(&mut self, jumps: Option<Jumps>, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.jumps, jumps);
        let parsed = parse(self);
        self.jumps = outer;
        parsed
    }

    /// Parses what lies inside a `with` or a capture.
    pub(super) fn behind_frame<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.jumps.iter_mut().for_each(|jumps| jumps.frames += 1);
        let parsed = parse(self);
        self.jumps.iter_mut().for_each(|jumps| jumps.frames -= 1);
        parsed
    }

    pub(super) fn jump(&mut self, tag: Token) -> Parsed {
        let jump = tag.text;
        match &mut self.jumps {
            None => return Err(Mistake::new(tag.at, format!("`{jump}` is outside a loop"))),
            Some(Jumps { frames: 0, .. }) => self.code.push(&format!("{{%{jump}%}}")),
            Some(Jumps { deferred, .. }) => {
                *deferred += 1;
                self.code.push(&format!(r#"{{%set __=__{jump}|__call("append",1)%}}"#))
            }
        };
        Ok(())
    }

    /// After a tag that may have noted a jump: makes the jump, or guards the rest of the body.
    pub(super) fn follow_deferred_jump(&mut self, is_guarded: &mut bool) {
        if self.jumps.is_some_and(|jumps| jumps.frames == 0) {
            self.code.push("{%if __break%}{%break%}{%elif __continue%}{%continue%}{%endif%}");
        } else {
            self.code.push(if std::mem::replace(is_guarded, true) { "{%endif%}" } else { "" });
            self.code.push("{%if not (__break or __continue)%}");
        }
    }
}
