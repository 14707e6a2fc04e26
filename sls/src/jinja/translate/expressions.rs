//! Operators and literals, from the loosest binding to the tightest.

use super::lexer::Kind;
use super::literals::{normalize_number, unescape};
use super::{CHAIN_MAX, Context, Mistake, Parsed, Translator, generated_name};

pub(super) type Rule<'s> = fn(&mut Translator<'s>) -> Parsed;

impl<'s> Translator<'s> {
    /// Applies an intrinsic to the expression written last.
    pub(super) fn apply(&mut self, at: usize, intrinsic: &str) -> Parsed {
        self.code.mark(at).push("|__").push(intrinsic);
        self.height += 1;
        if self.height > CHAIN_MAX {
            return Err(Mistake::new(at, format!("more than {CHAIN_MAX} operations follow one another")));
        }
        Ok(())
    }

    /// Parses an expression that is a sibling of the one written last.
    pub(super) fn operand(&mut self, rule: Rule<'s>) -> Parsed {
        let sibling = std::mem::take(&mut self.height);
        rule(self)?;
        self.height = self.height.max(sibling);
        Ok(())
    }

    /// Parses the expressions of a tag, which commas make a tuple. The code is one operand.
    pub(super) fn tuple(&mut self, rule: Rule<'s>) -> Parsed {
        let at = self.peek().at;
        self.height = 0;
        self.code.mark(at).push("(");
        let mut is_tuple = false;
        loop {
            self.operand(rule)?;
            if !self.take(",") {
                break;
            }
            is_tuple = true;
            self.code.push(",");
            if self.peek().kind == Kind::TagEnd || self.sees(&[")"]) || self.sees(&["recursive"]) {
                break;
            }
        }
        self.code.push(")");
        if is_tuple { self.apply(at, "tuple") } else { Ok(()) }
    }

    /// Parses one expression. The code is one operand.
    pub(super) fn enclosed(&mut self) -> Parsed {
        self.code.mark(self.tokens[self.next.min(self.tokens.len() - 1)].at).push("(");
        self.operand(Self::expression)?;
        self.code.push(")");
        Ok(())
    }

    pub(super) fn expression(&mut self) -> Parsed {
        let is_conditional = self.context.is_conditional || self.has_inline_if();
        self.within(Context { is_conditional, ..self.context }, |this| this.nested(Self::conditional))
    }

    /// Whether an `if` comes later in the outermost expression of this tag.
    fn has_inline_if(&self) -> bool {
        let starts_tag = self.tokens[..self.next.min(self.tokens.len())]
            .iter()
            .rev()
            .take(5)
            .any(|token| matches!(token.kind, Kind::VariableStart | Kind::BlockStart));
        let rest = self.tokens.iter().skip(self.next);
        starts_tag && rest.take_while(|token| token.kind != Kind::TagEnd).any(|token| token.text == "if")
    }

    fn conditional(&mut self) -> Parsed {
        self.disjunction()?;
        while self.take("if") {
            self.code.push(" if ");
            let at = self.peek().at;
            self.operand(Self::disjunction)?;
            self.apply(at, "defined")?;
            if self.take("else") {
                self.code.push(" else ");
                self.operand(Self::expression)?;
            }
        }
        Ok(())
    }

    pub(super) fn disjunction(&mut self) -> Parsed {
        self.logical("or", |this| this.logical("and", Self::negation))
    }

    fn logical(&mut self, word: &str, rule: Rule<'s>) -> Parsed {
        let mut at = self.peek().at;
        rule(self)?;
        while self.take(word) {
            self.apply(at, "defined")?;
            self.code.push(" ").push(word).push(" ");
            at = self.peek().at;
            self.operand(rule)?;
        }
        Ok(())
    }

    fn negation(&mut self) -> Parsed {
        let Some(not) = self.take_any(&["not"]) else { return self.comparison() };
        self.nested(Self::negation)?;
        self.apply(not.at, "not")
    }

    fn comparison(&mut self) -> Parsed {
        self.sum()?;
        let mut before = "(";
        loop {
            let at = self.peek().at;
            let operator = match self.take_any(&["==", "!=", "<", "<=", ">", ">=", "in"]) {
                Some(operator) => operator.text,
                None if self.take_all(&["not", "in"]) => "not in",
                None => break,
            };
            if before == "(" {
                self.apply(at, "compare")?;
            }
            self.code.push(std::mem::replace(&mut before, ",")).quote(operator).push(",");
            self.operand(Self::sum)?;
        }
        self.code.push(if before == "(" { "" } else { ")" });
        Ok(())
    }

    fn sum(&mut self) -> Parsed {
        self.binary(&["+", "-"], Self::concatenation)
    }

    fn concatenation(&mut self) -> Parsed {
        self.product()?;
        if self.sees(&["~"]) {
            self.apply(self.peek().at, "concat(")?;
            while self.take("~") {
                self.operand(Self::product)?;
                self.code.push(",");
            }
            self.code.push(")");
        }
        Ok(())
    }

    fn product(&mut self) -> Parsed {
        self.binary(&["*", "/", "//", "%"], |this| this.binary(&["**"], Self::filtered))
    }

    fn binary(&mut self, operators: &[&str], rule: Rule<'s>) -> Parsed {
        rule(self)?;
        while let Some(operator) = self.take_any(operators) {
            self.apply(operator.at, "binary(")?;
            self.code.quote(operator.text).push(",");
            self.operand(rule)?;
            self.code.push(")");
        }
        Ok(())
    }

    pub(super) fn unary(&mut self) -> Parsed {
        if let Some(sign) = self.take_any(&["-", "+"]) {
            self.nested(Self::unary)?;
            self.apply(sign.at, if sign.text == "-" { "negate" } else { "affirm" })?;
        } else {
            self.primary()?;
        }
        self.postfix()
    }

    pub(super) fn primary(&mut self) -> Parsed {
        let token = self.peek();
        match (token.kind, token.text) {
            (Kind::Name, _) => self.name(),
            (Kind::String, _) => self.strings()?,
            (Kind::Number, _) => self.number()?,
            _ if self.take_all(&["(", ")"]) => _ = self.code.push("[]|__tuple"),
            _ if self.take("(") => {
                self.operand(|this| this.tuple(Self::expression))?;
                self.expect(")")?;
            }
            _ if self.take("[") => self.collection(token.at, "]", "list", Self::expression)?,
            _ if self.take("{") => self.collection(token.at, "}", "dict", Self::entry)?,
            _ => return Err(self.unexpected("an expression")),
        }
        Ok(())
    }

    fn name(&mut self) {
        let (first, second) = (self.peek().text, self.ahead(2).text);
        if self.context.in_block && self.take_all(&["super", "(", ")"]) {
            self.code.push("super()");
        } else if self.ahead(2).kind == Kind::Name && self.take_all(&["self", ".", second, "(", ")"]) {
            self.code.push("self.").push(second).push("()");
        } else {
            self.next += 1;
            self.read.push(first);
            self.code.push(&generated_name(first));
        }
    }

    pub(super) fn number(&mut self) -> Parsed {
        let token = self.advance();
        self.code.push(&normalize_number(token.text).map_err(|message| Mistake::new(token.at, message))?);
        Ok(())
    }

    /// Strings that follow one another are one.
    fn strings(&mut self) -> Parsed {
        let mut text = String::new();
        while self.peek().kind == Kind::String {
            let token = self.advance();
            let inside = token.text[1..token.text.len() - 1].replace('\n', self.newline);
            text += &unescape(&inside).map_err(|message| Mistake::new(token.at, message))?;
        }
        self.code.quote(&text);
        Ok(())
    }

    fn collection(&mut self, at: usize, close: &str, intrinsic: &str, item: Rule<'s>) -> Parsed {
        self.code.push("[");
        self.separated(close, |this| this.operand(item).map(|()| _ = this.code.push(",")))?;
        self.code.push("]");
        self.apply(at, intrinsic)
    }

    fn entry(&mut self) -> Parsed {
        self.expression()?;
        self.expect(":")?;
        self.code.push(",");
        self.operand(Self::expression)
    }
}
