//! The machine's own accounts. libpam is loaded when it is first needed, so that a master runs without it.
#![expect(unsafe_code, reason = "PAM has only a C interface")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use nix::libc::{calloc, strdup};
use nix::unistd::{Group, User, getgrouplist};

use super::Verdict;

const SUCCESS: c_int = 0;
const OUT_OF_MEMORY: c_int = 5;
/// Otherwise an account without a password would take any.
const DISALLOW_EMPTY_PASSWORD: c_int = 1;
const ASKS_FOR_SECRET: c_int = 1;
const ASKS_FOR_NAME: c_int = 2;

#[repr(C)]
struct Question {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Answer {
    text: *mut c_char,
    unused: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Question, *mut *mut Answer, *const Claim) -> c_int,
    claim: *const Claim,
}

struct Claim {
    user: CString,
    password: CString,
}

type Start =
    unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut *mut c_void) -> c_int;
type Step = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

// SAFETY: loading libpam runs nothing with preconditions.
static LIBRARY: LazyLock<Result<Library, libloading::Error>> =
    LazyLock::new(|| unsafe { Library::new("libpam.so.0") });

pub fn check(service: &str, user: &str, password: &str) -> Result<Verdict> {
    let claim = Claim { user: CString::new(user)?, password: CString::new(password)? };
    is_true(&CString::new(service)?, &claim)?.then(|| groups(&claim.user)).transpose()
}

fn is_true(service: &CString, claim: &Claim) -> Result<bool> {
    let pam = LIBRARY.as_ref().context("cannot load PAM")?;
    let (conversation, mut handle) = (Conversation { converse, claim }, null_mut());
    // SAFETY: the types are those of `security/pam_appl.h`, and what the handle points to outlives `pam_end`.
    unsafe {
        let start = pam.get::<Start>(b"pam_start")?;
        let (authenticate, check_account) =
            (pam.get::<Step>(b"pam_authenticate")?, pam.get::<Step>(b"pam_acct_mgmt")?);
        let end = pam.get::<Step>(b"pam_end")?;
        let started = start(service.as_ptr(), claim.user.as_ptr(), &conversation, &mut handle);
        ensure!(started == SUCCESS, "PAM cannot start the service {service:?}; check `auth.pam.service`");
        let mut status = authenticate(handle, DISALLOW_EMPTY_PASSWORD);
        if status == SUCCESS {
            status = check_account(handle, DISALLOW_EMPTY_PASSWORD);
        }
        end(handle, status);
        Ok(status == SUCCESS)
    }
}

unsafe extern "C" fn converse(
    count: c_int,
    questions: *const *const Question,
    answers: *mut *mut Answer,
    claim: *const Claim,
) -> c_int {
    // SAFETY: PAM passes `count` questions and the claim that it was given, and frees the answers with `free`.
    unsafe {
        *answers = calloc(count as usize, size_of::<Answer>()).cast();
        if (*answers).is_null() {
            return OUT_OF_MEMORY;
        }
        for place in 0..count as usize {
            (*(*answers).add(place)).text = match (**questions.add(place)).style {
                ASKS_FOR_SECRET => strdup((*claim).password.as_ptr()),
                ASKS_FOR_NAME => strdup((*claim).user.as_ptr()),
                _ => null_mut(),
            };
        }
    }
    SUCCESS
}

fn groups(name: &CString) -> Result<Vec<String>> {
    let Some(user) = User::from_name(name.to_str()?)? else { return Ok(Vec::new()) };
    let groups = getgrouplist(name, user.gid)?.into_iter().filter_map(|gid| Group::from_gid(gid).transpose());
    groups.map(|group| Ok(group?.name)).collect()
}
