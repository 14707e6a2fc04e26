//! The `loop` variable.

use std::collections::VecDeque;
use std::iter::Fuse;

use minijinja::{State, Value};

use super::{Contents, Items, Object, Python, Undefined, View, compare, tuple};
use crate::jinja::error::{Result, fail};
use crate::jinja::limits;

pub struct Loop {
    /// A macro that prints something for each item to keep, or none.
    keeps: Value,
    /// The macro that runs the loop again on other items, or none.
    again: Value,
    depth: usize,
    progress: Contents<Progress>,
}

#[derive(Default)]
struct Progress {
    items: Value,
    length: Option<usize>,
    unread: Option<Fuse<Items>>,
    /// Items that passed the filter and whose turn has not come.
    ahead: VecDeque<Value>,
    previous: Option<Value>,
    current: Option<Value>,
    index: usize,
    last_changed: Option<Value>,
}

impl Loop {
    pub fn start(items: &Value, keeps: &Value, again: &Value, depth: usize) -> Result<Value> {
        let progress = Contents::new(Progress {
            items: items.clone(),
            unread: Some(items.iterate()?.fuse()),
            ..Progress::default()
        });
        Ok(Object::Loop(Self { keeps: keeps.clone(), again: again.clone(), depth, progress }.into()).into())
    }

    pub fn of(value: &Value) -> Result<&Self> {
        if let View::Other(Object::Loop(looping)) = value.view() {
            Ok(looping)
        } else {
            Err(value.expected("a loop"))
        }
    }

    /// Reads on until `wanted` items wait or none is left. Returns how many wait.
    fn look_ahead(&self, state: &mut State, wanted: usize) -> Result<usize> {
        loop {
            let mut progress = self.progress.lock();
            let waiting = progress.ahead.len();
            let unread = progress.unread.as_mut().filter(|_| waiting < wanted);
            let Some(item) = unread.and_then(Iterator::next).transpose()? else { return Ok(waiting) };
            drop(progress);
            limits::grow(waiting, 1)?;
            if self.keeps.is_none() || self.keeps.call(state, std::slice::from_ref(&item))?.is_true() {
                self.progress.lock().ahead.push_back(item);
            }
        }
    }

    /// It is worked out once, when it is first wanted.
    fn length(&self, state: &mut State) -> Result<usize> {
        let progress = self.progress.lock();
        let unfiltered = || progress.items.length().ok().filter(|_| self.keeps.is_none());
        let (index, known) = (progress.index, progress.length.or_else(unfiltered));
        drop(progress);
        let length =
            known.map_or_else(|| self.look_ahead(state, usize::MAX).map(|ahead| index + ahead), Ok)?;
        Ok(*self.progress.lock().length.insert(length))
    }

    /// Moves to the next item, if there is one.
    pub fn advance(&self, state: &mut State) -> Result<bool> {
        self.look_ahead(state, 1)?;
        let mut progress = self.progress.lock();
        let Some(next) = progress.ahead.pop_front() else { return Ok(false) };
        progress.previous = progress.current.replace(next);
        progress.index += 1;
        Ok(true)
    }

    pub fn current(&self) -> Value {
        self.progress.lock().current.clone().unwrap_or_default()
    }

    /// Whether the body has never run.
    pub fn is_idle(&self) -> bool {
        self.progress.lock().index == 0
    }

    pub fn attribute(&self, state: &mut State, name: &str) -> Result<Option<Value>> {
        let index = self.progress.lock().index;
        let or_undefined =
            |item: Option<Value>, reason| item.unwrap_or_else(|| Undefined::Because(reason).into());
        Ok(Some(match name {
            "index" => index.into(),
            "index0" => index.saturating_sub(1).into(),
            "first" => (index == 1).into(),
            "last" => (self.look_ahead(state, 1)? == 0).into(),
            "length" => self.length(state)?.into(),
            "revindex" => (self.length(state)? + 1).saturating_sub(index).into(),
            "revindex0" => self.length(state)?.saturating_sub(index).into(),
            "depth" => self.depth.saturating_add(1).into(),
            "depth0" => self.depth.into(),
            "previtem" => {
                or_undefined(self.progress.lock().previous.clone(), "the loop has no previous item")
            }
            "nextitem" => {
                self.look_ahead(state, 1)?;
                or_undefined(self.progress.lock().ahead.front().cloned(), "the loop has no next item")
            }
            _ => return Ok(None),
        }))
    }

    pub fn cycle(&self, values: &[Value]) -> Result<Value> {
        match self.progress.lock().index.saturating_sub(1).checked_rem(values.len()) {
            Some(turn) => Ok(values[turn].clone()),
            None => fail!("`loop.cycle` needs values to cycle through"),
        }
    }

    pub fn changed(&self, values: &[Value]) -> Result<bool> {
        let now = tuple(values.to_vec());
        let before = self.progress.lock().last_changed.replace(now.clone());
        before.map_or(Ok(true), |before| compare::holds(&before, "!=", &now))
    }

    pub(super) fn recurse(&self, state: &mut State, items: &Value) -> Result<Value> {
        if self.again.is_none() {
            fail!("`loop(...)` works only in a `for` that ends with `recursive`");
        }
        self.again.call(state, &[items.clone(), self.depth.saturating_add(1).into()])
    }
}
