//! The left side of an assignment.

use super::lexer::{Kind, Token};
use super::{Code, Mistake, Parsed, Translator, generated_name};

pub(super) enum Target<'s> {
    Name(&'s str),
    /// A namespace and one of its attributes.
    Attribute(Token<'s>, &'s str),
    Tuple(usize, Vec<Target<'s>>),
}

impl<'s> Translator<'s> {
    /// Parses one target, or several with commas between them.
    pub(super) fn target(&mut self) -> Parsed<Target<'s>> {
        let at = self.peek().at;
        let first = self.single_target()?;
        if !self.sees(&[","]) {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.take(",") && !self.sees(&[")"]) {
            targets.push(self.single_target()?);
        }
        Ok(Target::Tuple(at, targets))
    }

    fn single_target(&mut self) -> Parsed<Target<'s>> {
        if self.take("(") {
            let target = self.nested(Self::target)?;
            return self.expect(")").map(|()| target);
        }
        let first = self.peek();
        if first.kind == Kind::Name && self.take_all(&[first.text, "."]) {
            self.read.push(first.text);
            return Ok(Target::Attribute(first, self.expect_name()?.text));
        }
        self.variable_to_set().map(Target::Name)
    }

    pub(super) fn variable_to_set(&mut self) -> Parsed<&'s str> {
        let name = self.expect_name()?;
        if ["true", "false", "none", "True", "False", "None"].contains(&name.text) {
            return Err(Mistake::new(name.at, format!("`{}` cannot be assigned to", name.text)));
        }
        self.assigned.insert(name.text);
        Ok(name.text)
    }

    /// Writes the tags that store `value`, which is one operand.
    pub(super) fn assign(&mut self, target: &Target, value: &Code) {
        self.assign_at_depth(target, value, 0);
    }

    fn assign_at_depth(&mut self, target: &Target, value: &Code, depth: usize) {
        match target {
            Target::Name(name) => {
                _ = self.code.push("{%set ").push(&generated_name(name)).push("=").append(value).push("%}")
            }
            Target::Attribute(namespace, name) => {
                self.code.push("{%set __=").push(&generated_name(namespace.text)).mark(namespace.at);
                self.code.push("|__assign(").quote(name).push(",").append(value).push(")%}");
            }
            Target::Tuple(at, targets) => {
                self.code.push(&format!("{{%set __parts{depth}=")).append(value).mark(*at);
                self.code.push(&format!("|__unpack({})%}}", targets.len()));
                for (index, target) in targets.iter().enumerate() {
                    self.assign_at_depth(
                        target,
                        &format!("__parts{depth}[{index}]").as_str().into(),
                        depth + 1,
                    );
                }
            }
        }
    }
}
