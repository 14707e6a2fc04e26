//! Generated source, which remembers where each part came from.

#[derive(Debug, Default)]
pub struct Code {
    text: String,
    marks: Vec<Mark>,
}

/// The code from `generated` up to the next mark comes from `source`.
#[derive(Clone, Copy, Debug)]
struct Mark {
    generated: usize,
    source: usize,
    /// Whether it is a copy, byte for byte.
    verbatim: bool,
}

impl Code {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The offset in the user's source that led to this offset in the code.
    pub fn origin(&self, offset: usize) -> usize {
        let before = &self.marks[..self.marks.partition_point(|mark| mark.generated <= offset)];
        before.last().map_or(0, |mark| mark.source + if mark.verbatim { offset - mark.generated } else { 0 })
    }

    pub(super) fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    /// Attributes what follows to this offset in the source.
    pub(super) fn mark(&mut self, source: usize) -> &mut Self {
        self.marks.push(Mark { generated: self.text.len(), source, verbatim: false });
        self
    }

    pub(super) fn append(&mut self, code: &Code) -> &mut Self {
        let shift = self.text.len();
        self.marks.extend(code.marks.iter().map(|mark| Mark { generated: mark.generated + shift, ..*mark }));
        self.push(&code.text)
    }

    /// Takes back the `)` of the call that was written last, to give it one more argument.
    pub(super) fn reopen_call(&mut self) -> &mut Self {
        self.text.pop();
        self.push(",")
    }

    /// Writes a string literal.
    pub(super) fn quote(&mut self, text: &str) -> &mut Self {
        self.text.push('"');
        for c in text.chars() {
            if matches!(c, '"' | '\\') {
                self.text.push('\\');
            }
            self.text.push(c);
        }
        self.push("\"")
    }

    /// Writes text to be output as it is. It starts at `source`, and its lines are to end in `newline`.
    pub(super) fn literal_text(&mut self, text: &str, source: usize, newline: &str) {
        let mut copied = 0;
        for (at, special) in text.match_indices(['{', '\n']) {
            let replacement = match (special, text.as_bytes().get(at + 1)) {
                ("{", None | Some(b'{' | b'%' | b'#')) => r#"{{"{"}}"#,
                ("\n", _) if newline != "\n" => newline,
                _ => continue,
            };
            // A `{` just before the replacement would open a tag, but has itself been replaced.
            self.copy(&text[copied..at], source + copied);
            self.mark(source + at).push(replacement);
            copied = at + 1;
        }
        self.copy(&text[copied..], source + copied);
    }

    fn copy(&mut self, text: &str, source: usize) {
        self.marks.push(Mark { generated: self.text.len(), source, verbatim: true });
        self.push(text);
    }
}

impl From<&str> for Code {
    fn from(text: &str) -> Self {
        Self { text: text.into(), marks: Vec::new() }
    }
}
