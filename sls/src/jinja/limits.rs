//! What one render may use.

use std::cell::Cell;

use super::error::{Result, fail};
use super::memory;

/// Instructions that minijinja may run. It also counts one for every 64 bytes of text handled.
pub const STEPS_MAX: u64 = 50_000_000;

/// The depth of calls and includes, in minijinja's measure: about 6 for a call and 11 for an include.
pub const RECURSION_MAX: usize = 2_500;

/// Renders within renders, as through `slsutil.renderer`.
const RENDERS_MAX: usize = 32;

/// Bytes in one string.
const TEXT_MAX: usize = 64 << 20;

/// Bytes that a template, its macros and its imports may write.
const OUTPUT_MAX: usize = 128 << 20;

/// What the source map needs for each piece of output, which counts as output.
const BYTES_PER_PIECE: usize = 32;

/// Items in one list.
const ITEMS_MAX: usize = 4_000_000;

/// Items that may be compared, copied or printed. Copying and printing count several times.
const WORK_MAX: usize = 400_000_000;
const WORK_PER_COPY: usize = 4;
const WORK_PER_CONTAINER: usize = 16;

/// Bytes that a render may hold at one time.
const MEMORY_MAX: isize = 512 << 20;

/// The stack kept free for one operation on values, and for compiling one template.
const STACK_FOR_VALUES: usize = 512 << 10;
const STACK_FOR_COMPILING: usize = 4 << 20;

thread_local! {
    static RENDERS: Cell<usize> = const { Cell::new(0) };
    static WORK: Cell<usize> = const { Cell::new(0) };
    static OUTPUT: Cell<usize> = const { Cell::new(0) };
    static HELD_BEFORE: Cell<isize> = const { Cell::new(0) };
}

/// Runs a render. One that another has started shares that one's allowance.
pub fn metered<T>(render: impl FnOnce() -> Result<T, crate::Error>) -> Result<T, crate::Error> {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            RENDERS.set(self.0);
        }
    }

    let outer = Restore(RENDERS.get());
    if outer.0 == RENDERS_MAX {
        return Err(crate::Error::new(format!("templates render each other more than {RENDERS_MAX} deep")));
    } else if outer.0 == 0 {
        WORK.set(0);
        OUTPUT.set(0);
        HELD_BEFORE.set(memory::held());
    }
    RENDERS.set(outer.0 + 1);
    with_stack(render)
}

pub fn with_stack<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_FOR_VALUES, 8 * STACK_FOR_VALUES, run)
}

pub fn with_stack_to_compile<T>(run: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_FOR_COMPILING, 2 * STACK_FOR_COMPILING, run)
}

/// Counts items that are looked at.
pub fn work(items: usize) -> Result<()> {
    WORK.set(WORK.get().saturating_add(items));
    if WORK.get() > WORK_MAX {
        fail!("the template does too much work on lists and dictionaries");
    }
    check_memory()
}

fn check_memory() -> Result<()> {
    if memory::held().wrapping_sub(HELD_BEFORE.get()) > MEMORY_MAX {
        fail!("the template holds more than {} MiB of memory", MEMORY_MAX >> 20);
    }
    Ok(())
}

/// Allows a list of `length` items, of which `new` are about to be made.
pub fn grow(length: usize, new: usize) -> Result<()> {
    if length > ITEMS_MAX {
        fail!("a list would have more than {ITEMS_MAX} items");
    }
    work(new.saturating_mul(WORK_PER_COPY))
}

/// Allows a new list of this length.
pub fn items(length: usize) -> Result<()> {
    grow(length, length)
}

/// Allows a string of this many bytes.
pub fn text(bytes: usize) -> Result<()> {
    if bytes > TEXT_MAX {
        fail!("a string would be longer than {} MiB", TEXT_MAX >> 20);
    }
    check_memory()
}

/// Counts pieces of output.
pub fn output(bytes: usize, pieces: usize) -> Result<()> {
    OUTPUT.set(OUTPUT.get().saturating_add(bytes).saturating_add(pieces.saturating_mul(BYTES_PER_PIECE)));
    if OUTPUT.get() > OUTPUT_MAX {
        fail!("the template writes more than {} MiB", OUTPUT_MAX >> 20);
    }
    Ok(())
}

/// How far a walk has gone into a value.
#[derive(Clone, Copy, Default)]
pub struct Depth(usize);

impl Depth {
    pub fn deeper(self) -> Result<Self> {
        const DEPTH_MAX: usize = brine_proto::value::NESTING_MAX;
        if self.0 == DEPTH_MAX {
            fail!("a value contains itself, or nests more than {DEPTH_MAX} deep");
        }
        work(WORK_PER_CONTAINER).map(|()| Self(self.0 + 1))
    }
}
