//! Telling the C library's functions from the user's own that have their names, such as a `send` or a `write64`.

use super::sites::is_users_code;
use crate::ir::{Linkage, Node};

/// Functions with their first parameters: `i` is an `int`, `l` a 64-bit integer and `p` a pointer. A `*` stands for
/// any more.
const PROTOTYPES: &[(&str, &[&str])] = &[
    ("l", &["malloc", "valloc", "pvalloc"]),
    ("ll", &["calloc", "aligned_alloc", "memalign"]),
    ("p", &["free"]),
    ("pl", &["realloc", "bzero", "explicit_bzero", "strndup", "strnlen"]),
    ("pll", &["reallocarray", "posix_memalign"]),
    ("pllp", &["fread", "fwrite"]),
    ("ppl", &["memcpy", "memmove", "mempcpy", "bcopy", "memcmp", "bcmp", "strncmp", "strncasecmp"]),
    (
        "ppl",
        &["strncpy", "stpncpy", "strncat", "strlcpy", "strlcat", "wmemcpy", "wmemmove", "wcsncpy", "wcsncat"],
    ),
    ("pil", &["memset", "wmemset", "memchr", "memrchr"]),
    ("plp*", &["snprintf", "vsnprintf"]),
    ("pliiil", &["mmap"]),
    ("plli*", &["mremap"]),
    ("ipl", &["read", "write"]),
    ("ipll", &["pread", "pwrite"]),
    ("ipli", &["recv", "send"]),
    ("iplipp", &["recvfrom"]),
    ("iplipi", &["sendto"]),
];

/// The functions that glibc also has under a name that ends in `64`.
const LARGE_FILE: &[&str] = &["pread", "pwrite", "mmap", "lseek", "ftello"];

/// Whether the arguments of `call` suit the library's function `name`.
fn fits(call: Node<'_>, name: &str) -> bool {
    let Some((prototype, _)) = PROTOTYPES.iter().find(|(_, names)| names.contains(&name)) else {
        return true;
    };
    let letter = |argument: Node| match argument.int_bits() {
        Some(64) => 'l',
        Some(_) => 'i',
        None if argument.is_pointer() => 'p',
        None => '?',
    };
    let given = String::from_iter(call.arguments().into_iter().map(letter));
    prototype.strip_suffix('*').map_or(given == *prototype, |start| given.starts_with(start))
}

/// The usual name of the function that `call` calls, for which glibc and LLVM have several. It is `None` for a static
/// function of the user's, and for one that has a library function's name with other parameters.
pub(super) fn usual_name(call: Node<'_>) -> Option<&str> {
    let (symbol, callee) = (call.callee_name()?, call.callee()?);
    if let Some(intrinsic) = symbol.strip_prefix("llvm.") {
        return intrinsic.split('.').next();
    }
    if symbol.starts_with("_Zn") {
        return Some("new");
    }
    if symbol.starts_with("_Zdl") || symbol.starts_with("_Zda") {
        return Some("delete");
    }
    let name = symbol.trim_start_matches("__isoc23_").trim_start_matches("__");
    let (name, is_fortified) = name.strip_suffix("_chk").map_or((name, false), |name| (name, true));
    let name = name.trim_end_matches("_unlocked");
    let name = name.strip_suffix("64").filter(|name| LARGE_FILE.contains(name)).unwrap_or(name);
    let is_static =
        callee.linkage() == Linkage::LLVMInternalLinkage && callee.function().is_some_and(is_users_code);
    (!is_static && (is_fortified || fits(call, name))).then_some(name)
}
