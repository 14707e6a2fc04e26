//! Safe wrappers around libyaml's parser and emitter.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use unsafe_libyaml::*;

/// What may stand before a node.
#[derive(Default)]
pub struct Properties {
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

pub enum Event {
    StreamStart,
    StreamEnd,
    DocumentStart,
    DocumentEnd,
    Alias(String),
    Scalar { properties: Properties, text: String, plain: bool },
    ListStart(Properties),
    MapStart(Properties),
    CollectionEnd,
}

/// libyaml's complaint, with byte offsets.
pub struct SyntaxError {
    pub problem: String,
    pub offset: usize,
    /// What it was reading, and where that began.
    pub context: Option<(String, usize)>,
}

pub struct Parser<'text> {
    // Boxed because libyaml keeps a pointer to it.
    raw: Box<MaybeUninit<yaml_parser_t>>,
    text: PhantomData<&'text str>,
}

impl<'text> Parser<'text> {
    pub fn new(text: &'text str) -> Self {
        let mut raw = Box::<yaml_parser_t>::new_uninit();
        // SAFETY: initialising fills the whole struct, and `text` outlives the parser.
        unsafe {
            assert!(yaml_parser_initialize(raw.as_mut_ptr()).ok, "out of memory");
            yaml_parser_set_encoding(raw.as_mut_ptr(), YAML_UTF8_ENCODING);
            yaml_parser_set_input_string(raw.as_mut_ptr(), text.as_ptr(), text.len() as u64);
        }
        Self { raw, text: PhantomData }
    }

    /// The next event and the byte offset at which it starts.
    pub fn next(&mut self) -> Result<(Event, usize), SyntaxError> {
        let mut event = MaybeUninit::<yaml_event_t>::uninit();
        // SAFETY: the parser is initialised. A successful parse fills `event`, which is copied, then freed.
        unsafe {
            if !yaml_parser_parse(self.raw.as_mut_ptr(), event.as_mut_ptr()).ok {
                return Err(self.error());
            }
            let raw = event.assume_init_mut();
            let copy = (copy_event(raw), raw.start_mark.index as usize);
            yaml_event_delete(raw);
            Ok(copy)
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static strings.
        unsafe {
            let raw = self.raw.assume_init_ref();
            let undecodable = raw.error == YAML_READER_ERROR;
            SyntaxError {
                problem: copy_text(raw.problem.cast()).unwrap_or_default(),
                offset: if undecodable { raw.problem_offset } else { raw.problem_mark.index } as usize,
                context: copy_text(raw.context.cast()).map(|text| (text, raw.context_mark.index as usize)),
            }
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: it was initialised, and is not used again.
        unsafe { yaml_parser_delete(self.raw.as_mut_ptr()) }
    }
}

/// # Safety
/// `text` is null or ends in a zero byte.
unsafe fn copy_text(text: *const u8) -> Option<String> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned())
}

/// # Safety
/// `event` came from the parser, so its type says which member of its union is set.
unsafe fn copy_event(event: &yaml_event_t) -> Event {
    unsafe {
        let properties = |anchor, tag| Properties { anchor: copy_text(anchor), tag: copy_text(tag) };
        let data = &event.data;
        match event.type_ {
            YAML_STREAM_START_EVENT => Event::StreamStart,
            YAML_DOCUMENT_START_EVENT => Event::DocumentStart,
            YAML_DOCUMENT_END_EVENT => Event::DocumentEnd,
            YAML_ALIAS_EVENT => Event::Alias(copy_text(data.alias.anchor).unwrap_or_default()),
            YAML_SCALAR_EVENT => {
                let bytes = slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                Event::Scalar {
                    properties: properties(data.scalar.anchor, data.scalar.tag),
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    plain: data.scalar.plain_implicit,
                }
            }
            YAML_SEQUENCE_START_EVENT => {
                Event::ListStart(properties(data.sequence_start.anchor, data.sequence_start.tag))
            }
            YAML_MAPPING_START_EVENT => {
                Event::MapStart(properties(data.mapping_start.anchor, data.mapping_start.tag))
            }
            YAML_SEQUENCE_END_EVENT | YAML_MAPPING_END_EVENT => Event::CollectionEnd,
            _ => Event::StreamEnd,
        }
    }
}

/// A scalar to write.
pub struct Scalar<'a> {
    pub text: &'a str,
    pub tag: &'a CStr,
    /// It reads back as the same value without quotes or tag.
    pub plain: bool,
    /// It reads back as the same value in quotes.
    pub quoted: bool,
    /// One of `'`, `"`, `|` and `>`, or the emitter's choice.
    pub style: Option<char>,
}

#[derive(Clone, Copy)]
pub enum Collection {
    List,
    Map,
}

/// Writes one document. Its callers pair every start with an end, so libyaml has nothing to refuse.
pub struct Emitter {
    raw: Box<MaybeUninit<yaml_emitter_t>>,
    // Owned, but shared with libyaml's write callback.
    output: *mut Vec<u8>,
}

impl Emitter {
    pub fn new(indent: i32, width: i32, unicode: bool, explicit_start: bool) -> Self {
        unsafe fn append(output: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
            // SAFETY: `output` is the emitter's vector, and libyaml passes the filled part of its buffer.
            unsafe { (*output.cast::<Vec<u8>>()).extend(slice::from_raw_parts(bytes, length as usize)) };
            1
        }
        let mut emitter = Self { raw: Box::new_uninit(), output: Box::into_raw(Box::default()) };
        let raw = emitter.raw.as_mut_ptr();
        // SAFETY: initialising fills the whole struct, and `output` lives until the emitter is dropped.
        unsafe {
            assert!(yaml_emitter_initialize(raw).ok, "out of memory");
            yaml_emitter_set_output(raw, append, emitter.output.cast());
            yaml_emitter_set_indent(raw, indent);
            yaml_emitter_set_width(raw, width);
            yaml_emitter_set_unicode(raw, unicode);
            emitter.emit(|event| yaml_stream_start_event_initialize(event, YAML_UTF8_ENCODING).ok);
            let (version, tags) = (ptr::null_mut(), ptr::null_mut());
            emitter.emit(|event| {
                yaml_document_start_event_initialize(event, version, tags, tags, !explicit_start).ok
            });
        }
        emitter
    }

    /// # Safety
    /// `fill` initialises the event whenever it returns true.
    unsafe fn emit(&mut self, fill: impl FnOnce(*mut yaml_event_t) -> bool) {
        let mut event = MaybeUninit::uninit();
        let emitted = fill(event.as_mut_ptr())
            && unsafe { yaml_emitter_emit(self.raw.as_mut_ptr(), event.as_mut_ptr()).ok };
        assert!(emitted, "libyaml refused a well-formed event");
    }

    pub fn scalar(&mut self, Scalar { text, tag, plain, quoted, style }: Scalar) {
        let style = match style {
            Some('\'') => YAML_SINGLE_QUOTED_SCALAR_STYLE,
            Some('"') => YAML_DOUBLE_QUOTED_SCALAR_STYLE,
            Some('|') => YAML_LITERAL_SCALAR_STYLE,
            Some('>') => YAML_FOLDED_SCALAR_STYLE,
            _ => YAML_PLAIN_SCALAR_STYLE,
        };
        let (tag, bytes) = (tag.as_ptr().cast(), text.as_ptr());
        let length = i32::try_from(text.len()).unwrap_or(i32::MAX);
        // SAFETY: libyaml copies the tag and at most `text.len()` bytes.
        unsafe {
            self.emit(|event| {
                yaml_scalar_event_initialize(event, ptr::null(), tag, bytes, length, plain, quoted, style).ok
            });
        }
    }

    pub fn alias(&mut self, anchor: &CStr) {
        // SAFETY: libyaml copies the name.
        unsafe { self.emit(|event| yaml_alias_event_initialize(event, anchor.as_ptr().cast()).ok) }
    }

    pub fn start(&mut self, kind: Collection, anchor: Option<&CStr>, flow: bool) {
        let (anchor, tag) = (anchor.map_or(ptr::null(), |name| name.as_ptr().cast()), ptr::null());
        let list_style = if flow { YAML_FLOW_SEQUENCE_STYLE } else { YAML_BLOCK_SEQUENCE_STYLE };
        let map_style = if flow { YAML_FLOW_MAPPING_STYLE } else { YAML_BLOCK_MAPPING_STYLE };
        // SAFETY: libyaml copies the anchor, and allows it and the tag to be null.
        unsafe {
            self.emit(|event| match kind {
                Collection::List => {
                    yaml_sequence_start_event_initialize(event, anchor, tag, true, list_style).ok
                }
                Collection::Map => {
                    yaml_mapping_start_event_initialize(event, anchor, tag, true, map_style).ok
                }
            });
        }
    }

    pub fn end(&mut self, kind: Collection) {
        // SAFETY: both only fill the event.
        unsafe {
            self.emit(|event| match kind {
                Collection::List => yaml_sequence_end_event_initialize(event).ok,
                Collection::Map => yaml_mapping_end_event_initialize(event).ok,
            });
        }
    }

    pub fn finish(mut self, explicit_end: bool) -> String {
        // SAFETY: the end of the stream flushes, after which libyaml leaves `output` alone.
        unsafe {
            self.emit(|event| yaml_document_end_event_initialize(event, !explicit_end).ok);
            self.emit(|event| yaml_stream_end_event_initialize(event).ok);
            String::from_utf8_lossy(&*self.output).into_owned()
        }
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and are not used again.
        unsafe {
            yaml_emitter_delete(self.raw.as_mut_ptr());
            drop(Box::from_raw(self.output));
        }
    }
}
