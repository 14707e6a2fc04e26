//! What follows a value: attributes, subscripts, calls, filters and tests.

use super::lexer::Kind;
use super::{Mistake, Parsed, Translator};
use crate::jinja::library::{FILTERS, Registry, TESTS};

impl Translator<'_> {
    pub(super) fn filtered(&mut self) -> Parsed {
        self.unary()?;
        loop {
            if self.take("|") {
                self.filter()?;
            } else if self.take("is") {
                self.test()?;
            } else if self.sees(&["("]) {
                self.call(self.peek().at, None)?;
            } else {
                return Ok(());
            }
        }
    }

    pub(super) fn postfix(&mut self) -> Parsed {
        loop {
            let at = self.peek().at;
            if self.take(".") {
                self.attribute()?;
            } else if self.take("[") {
                self.subscript(at)?;
            } else if self.sees(&["("]) {
                self.call(at, None)?;
            } else {
                return Ok(());
            }
        }
    }

    fn attribute(&mut self) -> Parsed {
        if self.peek().kind == Kind::Number {
            self.apply(self.peek().at, "item(")?;
            self.number()?;
        } else {
            let name = self.expect_name()?;
            if self.sees(&["("]) {
                return self.call(name.at, Some(name.text));
            }
            self.apply(name.at, "attribute(")?;
            self.code.quote(name.text);
        }
        self.code.push(")");
        Ok(())
    }

    fn subscript(&mut self, at: usize) -> Parsed {
        let start = self.capture(Self::bound)?;
        if !self.sees(&[":"]) {
            self.apply(at, "item((")?;
            self.code.append(&start);
            let is_tuple = self.take(",");
            self.separated("]", |this| {
                this.code.push(",");
                this.operand(Self::expression)
            })?;
            self.code.push(if is_tuple { ")|__tuple)" } else { "))" });
            return Ok(());
        }
        self.apply(at, "slice(")?;
        self.code.append(&start);
        for _ in ["stop", "step"] {
            self.code.push(",");
            if self.take(":") { self.bound()? } else { _ = self.code.push("none") }
        }
        self.code.push(")");
        self.expect("]")
    }

    /// One part of a slice, which may be left out.
    fn bound(&mut self) -> Parsed {
        if self.sees(&[":"]) || self.sees(&["]"]) {
            self.code.push("none");
            return Ok(());
        }
        self.operand(Self::expression)
    }

    fn call(&mut self, at: usize, method: Option<&str>) -> Parsed {
        self.apply(at, "call(")?;
        match method {
            Some(name) => self.code.quote(name),
            None => self.code.push("none"),
        };
        self.arguments()?;
        self.code.push(")");
        self.call_end = self.next;
        Ok(())
    }

    /// Writes a comma and each argument, if parentheses come next.
    fn arguments(&mut self) -> Parsed {
        if !self.take("(") {
            return Ok(());
        }
        let mut has_named = false;
        self.separated(")", |this| {
            let first = this.peek();
            this.code.push(",");
            if first.kind == Kind::Name && this.take_all(&[first.text, "="]) {
                has_named = true;
                this.enclosed()?;
                this.code.push("|__named(").quote(first.text).push(")");
            } else if this.take("**") {
                has_named = true;
                this.enclosed()?;
                this.code.push("|__named(none)");
            } else if this.take("*") {
                this.code.push("*");
                this.enclosed()?;
                this.code.push("|__iterate");
            } else if has_named {
                return Err(Mistake::new(first.at, "an argument without a name follows one with a name"));
            } else {
                this.operand(Self::expression)?;
            }
            Ok(())
        })
    }

    pub(super) fn filter(&mut self) -> Parsed {
        self.builtin(&FILTERS, "filter(")?;
        self.arguments()?;
        self.code.push(")");
        Ok(())
    }

    fn test(&mut self) -> Parsed {
        let not = self.take_any(&["not"]);
        self.builtin(&TESTS, "test(")?;
        let next = self.peek();
        match (next.kind, next.text) {
            (Kind::Name, "else" | "or" | "and") => {}
            (Kind::Name | Kind::String | Kind::Number, _) | (Kind::Operator, "[" | "{") => {
                self.code.push(",");
                self.operand(|this| this.primary().and_then(|()| this.postfix()))?;
            }
            _ => self.arguments()?,
        }
        self.code.push(")");
        not.map_or(Ok(()), |not| self.apply(not.at, "not"))
    }

    /// Reads the name of a filter or test, and opens the call of it.
    fn builtin(&mut self, registry: &Registry, intrinsic: &str) -> Parsed {
        let first = self.expect_name()?;
        let mut name = first.text.to_owned();
        while self.take(".") {
            name = format!("{name}.{}", self.expect_name()?.text);
        }
        if !self.context.is_conditional {
            registry.get(&name).map_err(|error| Mistake::from_error(first.at, error))?;
        }
        self.apply(first.at, intrinsic)?;
        self.code.quote(&name);
        Ok(())
    }
}
