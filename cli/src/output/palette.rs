//! Salt's colours, and the guard that keeps an agent's text from driving the terminal.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    Red,
    Green,
    Blue,
    Magenta,
    Cyan,
    LightGray,
    DarkGray,
    LightRed,
    LightGreen,
    LightYellow,
    LightBlue,
    LightMagenta,
    White,
}

impl Colour {
    fn escape(self) -> &'static str {
        match self {
            Self::Red => "\x1b[0;31m",
            Self::Green => "\x1b[0;32m",
            Self::Blue => "\x1b[0;34m",
            Self::Magenta => "\x1b[0;35m",
            Self::Cyan => "\x1b[0;36m",
            Self::LightGray => "\x1b[0;37m",
            Self::DarkGray => "\x1b[0;1;30m",
            Self::LightRed => "\x1b[0;1;31m",
            Self::LightGreen => "\x1b[0;1;32m",
            Self::LightYellow => "\x1b[0;1;33m",
            Self::LightBlue => "\x1b[0;1;34m",
            Self::LightMagenta => "\x1b[0;1;35m",
            Self::White => "\x1b[0;1;37m",
        }
    }
}

const RESET: &str = "\x1b[0;0m";

/// Which control characters in a result are shown as `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Off,
    /// The escape character, where Salt replaces it. Pipes and files otherwise get the text as it is.
    Escapes,
    /// All of them, in every outputter: a terminal is reading.
    Controls,
}

#[derive(Clone, Copy, Debug)]
pub struct Palette {
    pub coloured: bool,
    pub guard: Guard,
}

impl Palette {
    /// Colours text that may come from an agent.
    pub fn paint(self, colour: Colour, text: &str) -> String {
        self.frame(colour, &self.guarded(text))
    }

    /// Colours text that is already guarded, and may hold colours of its own.
    pub fn frame(self, colour: Colour, text: &str) -> String {
        if self.coloured { [colour.escape(), text, RESET].concat() } else { text.to_owned() }
    }

    pub fn guarded(self, text: &str) -> Cow<'_, str> {
        if self.guard == Guard::Controls { without_controls(text) } else { text.into() }
    }

    pub fn without_escapes(self, text: &str) -> Cow<'_, str> {
        if self.guard != Guard::Off && text.contains('\x1b') {
            text.replace('\x1b', "?").into()
        } else {
            text.into()
        }
    }
}

/// The text with `?` for every control character but line ends and tabs.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    let drives_terminal = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(drives_terminal) {
        text.replace("\r\n", "\n").replace(drives_terminal, "?").into()
    } else {
        text.into()
    }
}
