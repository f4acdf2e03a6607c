//! Which arguments of a call may be searched, and how far. A length must stay within its buffer, and a handle as it is.

use brink_campaign::string_literal;
use brink_campaign::test_calls::{Allowed, Argument, Call, Number, Role};
use brink_executor::Hooked;
use brink_protocol::calls::{Hook, Lengths};
use brink_protocol::test_code::{Formal, Interface, Provenance, Sort};
use bstr::ByteSlice;
use heck::ToSnakeCase;

/// Beside a buffer, an integer whose name has one of these may tell how far the function goes in it.
const EXTENTS: [&str; 32] = [
    "len",
    "size",
    "count",
    "cnt",
    "num",
    "byte",
    "width",
    "height",
    "stride",
    "pitch",
    "off",
    "cap",
    "pos",
    "ind",
    "idx",
    "start",
    "end",
    "row",
    "col",
    "max",
    "limit",
    "frame",
    "sample",
    "channel",
    "sz",
    "amount",
    "chars",
    "avail",
    "remain",
    "left",
    "digit",
    "precision",
];
/// A length whose name has one of these counts bytes.
const BYTE_COUNTS: [&str; 4] = ["len", "size", "sz", "byte"];
/// An integer whose name ends in one of these words is a handle, or takes the values of macros.
const CODES: [&str; 20] = [
    "fd", "handle", "id", "pid", "sock", "socket", "flag", "flags", "fmt", "format", "kind", "method",
    "mode", "op", "opt", "option", "options", "opts", "type", "whence",
];
/// A size whose name has one of these words before its last is that of one of the caller's own objects.
const OBJECTS: [&str; 10] =
    ["elem", "element", "elt", "entry", "instance", "item", "member", "obj", "object", "record"];
/// A string whose name ends in one of these is a format or names a file.
const SPECIAL_STRINGS: [&str; 7] = ["dir", "file", "filename", "fmt", "fname", "path", "pathname"];
/// A fixed string is shown with up to this many bytes.
const MOST_SHOWN: usize = 40;

/// A parameter, and what one execution of a call has passed for it.
pub(super) struct Given<'a> {
    formal: &'a Formal,
    passed: Option<(Provenance, &'a Hooked)>,
    /// It is a pointer and a number in one structure, such as a `std::span`.
    is_span: bool,
}

impl<'a> Given<'a> {
    /// The parameter `formal`, which has been passed in these `parts`.
    pub(super) fn new(formal: &'a Formal, parts: &[(Provenance, &'a Hooked)]) -> Given<'a> {
        let has = |hook| parts.iter().any(|(from, it)| it.hook == hook && *from != Provenance::StringObject);
        Given { formal, passed: parts.last().copied(), is_span: has(Hook::Pointer) && has(Hook::Number) }
    }

    fn is_size_of_object(&self) -> bool {
        let name = self.formal.name.to_snake_case();
        name.rsplit_once('_').is_some_and(|(first, last)| {
            ["size", "sz"].contains(&last) && first.split('_').any(|word| OBJECTS.contains(&word))
        })
    }

    fn name_ends_in(&self, words: &[&str]) -> bool {
        self.formal.name.to_snake_case().rsplit('_').next().is_some_and(|last| words.contains(&last))
    }

    fn has_name_of_extent(&self) -> bool {
        let name = self.formal.name.to_lowercase();
        name.len() <= 2 || name.starts_with('n') || EXTENTS.iter().any(|part| name.contains(part))
    }

    fn number(&self) -> Option<Number> {
        let (ty, allowed) = match &self.formal.sort {
            Sort::Number(ty) => (*ty, Allowed::Any),
            Sort::Enumeration(ty, values) => (*ty, Allowed::Among(values.clone())),
            _ => return None,
        };
        Some(Number { ty, usual: self.passed?.1.value & ty.mask() as u64, allowed })
    }

    /// Its value, if it is an integer that could be a length.
    fn count(&self) -> Option<i128> {
        let number =
            self.number().filter(|it| it.allowed == Allowed::Any && !it.ty.is_float() && it.ty.bits > 1)?;
        Some(number.read(number.usual))
    }

    /// Whether it leads to several values, and the function cannot know how many.
    fn is_buffer(&self) -> bool {
        match self.passed {
            Some((Provenance::Array(_) | Provenance::Block, _)) => true,
            Some((Provenance::Unknown, hooked)) => {
                hooked.value != 0 && matches!(self.formal.sort, Sort::Elements { .. })
            }
            _ => false,
        }
    }

    /// The string that it points to, if it is a constant one.
    fn text(&self) -> Option<&[u8]> {
        let (provenance, Hooked { bytes, .. }) = self.passed?;
        let is_text = matches!(self.formal.sort, Sort::Elements { is_text: true, is_const: true, .. });
        let len = bytes
            .find_byte(0)
            .filter(|&len| !matches!(provenance, Provenance::Array(size) if len as u64 >= size))?;
        (is_text || provenance == Provenance::StringObject).then(|| &bytes[..len])
    }

    fn shown(&self) -> String {
        match (self.number(), self.text().filter(|text| text.len() <= MOST_SHOWN)) {
            (Some(number), _) => number.ty.show(number.usual.into()),
            (_, Some(text)) => string_literal(text),
            _ => self.formal.name.clone(),
        }
    }
}

/// One execution of a call.
pub(super) struct Execution<'a> {
    pub(super) callee: &'a Interface,
    pub(super) given: Vec<Given<'a>>,
    /// Otherwise all its arguments stay the test's own.
    pub(super) is_searched: bool,
}

impl Execution<'_> {
    /// The index of the length of the buffer at `index`: the integer just after it. One after a string must be named like a
    /// length, and not pass the string's end.
    fn length_of(&self, index: usize) -> Option<usize> {
        let (buffer, next) = (&self.given[index], self.given.get(index + 1)?);
        let count = next.count().filter(|&count| count >= 0 && buffer.is_buffer())?;
        let is_within = !matches!(buffer.passed?.0, Provenance::Array(size) if count > i128::from(size));
        (buffer.text().is_none() || next.has_name_of_extent() && is_within).then_some(index + 1)
    }

    fn is_string(&self, index: usize) -> bool {
        self.length_of(index).is_none() && self.given[index].text().is_some()
    }

    fn has_handle(&self) -> bool {
        self.callee.parameters.iter().any(|formal| formal.sort == Sort::Other)
    }

    fn buffers(&self) -> impl Iterator<Item = usize> {
        (0..self.given.len()).filter(|&index| self.given[index].is_buffer())
    }

    /// Whether the buffer at `index` has no length of its own, and no zero ends it.
    fn is_unbounded(&self, index: usize) -> bool {
        self.length_of(index).is_none() && self.given[index].text().is_none()
    }

    /// Whether the integer at `index` is no buffer's own length, and may still tell how far the function goes in one.
    fn is_loose_extent(&self, index: usize) -> bool {
        let (given, is_length) =
            (&self.given[index], self.buffers().any(|it| self.length_of(it) == Some(index)));
        let Some(count) = given.count().filter(|_| !is_length) else { return false };
        if given.has_name_of_extent() && self.given.iter().any(|it| it.is_span) {
            return true;
        }
        self.buffers().any(|buffer| match self.given[buffer].text() {
            Some(text) if self.length_of(buffer).is_none() => {
                given.has_name_of_extent() && count <= text.len() as i128 + 1
            }
            _ => given.has_name_of_extent() || self.is_unbounded(buffer),
        })
    }

    /// Whether the function hands out a block of the size that it is given.
    fn allocates(&self) -> bool {
        let name = self.callee.name.rsplit("::").next().unwrap_or_default().to_snake_case();
        name.split('_').any(|word| word.ends_with("alloc") || word.ends_with("allocate"))
    }

    fn role_of(&self, index: usize) -> Role {
        let given = &self.given[index];
        let is_chosen = matches!(given.passed, Some((Provenance::Chosen, _)));
        let is_code = given.count().is_some() && given.name_ends_in(&CODES);
        let follows_buffer = index > 0 && self.given[index - 1].is_buffer() && given.count() < Some(0);
        let is_extent =
            self.is_loose_extent(index) || self.buffers().any(|it| self.length_of(it) == Some(index));
        let sizes_block = given.count().is_some() && given.has_name_of_extent() && self.allocates();
        let sizes_object = given.is_size_of_object() && !sizes_block;
        match given.number().filter(|_| self.is_searched && is_chosen && !is_code && !sizes_object) {
            // A negative length says that a zero ends the buffer.
            Some(_)
                if given.count().is_some() && (follows_buffer || is_extent && given.count() <= Some(0)) =>
            {
                Role::Fixed(given.shown())
            }
            Some(number) if is_extent => Role::Number(Number { allowed: Allowed::UpToUsual, ..number }),
            Some(number) if sizes_block => Role::Number(Number { allowed: Allowed::FromUsual, ..number }),
            Some(number) => Role::Number(number),
            None => Role::Fixed(given.shown()),
        }
    }

    /// The arguments, with each number searched that may be. C++'s `this` is left out.
    pub(super) fn arguments(&self) -> Vec<Argument> {
        let argument = |(index, given): (usize, &Given)| Argument {
            name: given.formal.name.clone(),
            id: given.passed.map_or(0, |(_, hooked)| hooked.id),
            role: self.role_of(index),
        };
        self.given.iter().enumerate().map(argument).collect()
    }

    /// The role of the pointer at `index` if an input's bytes may take its place, and the index of its length. `test` has
    /// all the calls of its test.
    pub(super) fn as_bytes(
        &self,
        index: usize,
        test: &[(Call, Execution<'_>)],
    ) -> Option<(Role, Option<usize>)> {
        let (given, (provenance, hooked)) = (&self.given[index], self.given[index].passed?);
        let unit = match given.formal.sort {
            _ if provenance == Provenance::StringObject => 1,
            Sort::Elements { size: size @ 1.., is_const: true, .. } if given.is_buffer() => u64::from(size),
            _ => return None,
        };
        if !self.is_searched || self.callee.is_variadic || given.name_ends_in(&SPECIAL_STRINGS) {
            return None;
        }
        let has_extent = (0..self.given.len()).any(|it| self.is_loose_extent(it));
        let length = self.length_of(index).filter(|_| !has_extent);
        let len = match (length, provenance, given.text()) {
            (Some(length), ..) => {
                usize::try_from(self.given[length].count()?).ok()?.checked_mul(unit as usize)?
            }
            (None, _, Some(text)) if !has_extent => text.len(),
            (None, Provenance::Array(size), _) => size as usize,
            _ => return None,
        };
        // A plain count beside bytes may be one of larger records.
        let counts_bytes = |length: usize| {
            BYTE_COUNTS.iter().any(|it| self.given[length].formal.name.to_lowercase().contains(it))
        };
        let is_plain = matches!(given.formal.sort, Sort::Elements { size: 1, is_text: false, .. });
        if is_plain
            && length.is_some_and(|it| !counts_bytes(it))
            && !matches!(provenance, Provenance::Array(size) if size <= len as u64 + 1)
        {
            return None;
        }
        // Another pointer may mark the end of this buffer, or a place in it.
        let within = hooked.value..=hooked.value.saturating_add(len as u64);
        let others = self.buffers().filter(|&other| other != index);
        let is_within =
            |other: usize| self.given[other].passed.is_some_and(|(_, it)| within.contains(&it.value));
        if Vec::from_iter(others).into_iter().any(is_within) {
            return None;
        }
        // A handle may keep the buffer from one call to another, which would get the test's own where this gets a copy.
        let shares = |other: &Execution| {
            // Two calls may well get the same plain string, each for itself.
            let start = |it| hooked.value + u64::from(self.is_string(index) && other.is_string(it));
            let is_within = |it: usize| {
                other.given[it]
                    .passed
                    .is_some_and(|(_, at)| (start(it)..hooked.value + len as u64).contains(&at.value))
            };
            other.callee.symbol != self.callee.symbol
                && self.has_handle()
                && other.has_handle()
                && other.buffers().any(is_within)
        };
        if test.iter().any(|(_, other)| shares(other)) {
            return None;
        }
        let is_exact = length.is_none() && (has_extent || given.text().is_none());
        let may_grow = !is_exact && self.buffers().all(|other| other == index || !self.is_unbounded(other));
        let longest =
            length.and_then(|it| self.given[it].number()).map_or(u64::MAX, |it| it.ty.max().magnitude as u64);
        let lengths = Lengths {
            unit,
            least: if is_exact { len as u64 } else { 0 },
            most: if may_grow { longest.saturating_mul(unit) } else { len as u64 },
        };
        Some((Role::Bytes { lengths, usual: hooked.bytes.get(..len)?.escape_bytes().to_string() }, length))
    }
}

#[cfg(test)]
mod tests {
    use brink_protocol::Type;

    use super::*;

    /// What the integer `name` may be, where `function` gets it as 3 after a pointer of this `sort`, which leads to "abc".
    fn allowed(function: &str, sort: Sort, name: &str) -> Option<Allowed> {
        let formal = |name: &str, sort| Formal { name: name.into(), position: 0, sort };
        let parameters = vec![formal("first", sort.clone()), formal(name, Sort::Number(Type::int(true, 32)))];
        let callee =
            Interface { symbol: function.into(), name: function.into(), parameters, is_variadic: false };
        let hooks = [(Hook::Pointer, 4096), (Hook::Number, 3)].map(|(hook, value)| Hooked {
            hook,
            id: 1,
            value,
            bytes: b"abc\0".into(),
        });
        let (pointer, number) = ((Provenance::Array(4), &hooks[0]), (Provenance::Chosen, &hooks[1]));
        let first = match sort {
            Sort::Elements { .. } => &[pointer][..],
            Sort::Other => &[pointer, number],
            _ => &[],
        };
        let given =
            vec![Given::new(&callee.parameters[0], first), Given::new(&callee.parameters[1], &[number])];
        match (Execution { callee: &callee, given, is_searched: true }).role_of(1) {
            Role::Number(number) => Some(number.allowed),
            _ => None,
        }
    }

    #[test]
    fn an_integer_is_limited_only_where_it_may_measure_the_tests_memory() {
        let (text, span) = (Sort::Elements { size: 1, is_const: true, is_text: true }, Sort::Other);
        let none = Sort::Number(Type::float(64));
        assert_eq!(allowed("put", text.clone(), "len"), Some(Allowed::UpToUsual));
        assert_eq!(allowed("put", text, "value"), Some(Allowed::Any));
        assert_eq!(allowed("print", span.clone(), "digits"), Some(Allowed::UpToUsual));
        assert_eq!(allowed("print", span, "exponent"), Some(Allowed::Any));
        assert_eq!(allowed("pool_alloc", none.clone(), "size"), Some(Allowed::FromUsual));
        assert_eq!(allowed("array_new", none.clone(), "element_size"), None);
        assert_eq!(allowed("array_new", none, "size"), Some(Allowed::Any));
    }
}
