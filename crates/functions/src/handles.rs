//! The types that a library constructs itself. A value of one has rules that a made-up value would break.

use std::collections::BTreeMap;

use brink_protocol::prototype::Prototype;

/// For the name of each such type, a function that constructs it.
pub(crate) struct Constructors(BTreeMap<String, String>);

impl Constructors {
    pub(crate) fn of<'a>(library: impl Iterator<Item = &'a Prototype>) -> Constructors {
        let pairs = library.flat_map(|it| it.constructs.iter().map(|ty| (ty.clone(), it.name.clone())));
        Constructors(pairs.collect())
    }

    /// Says why the function must be skipped, if it takes a pointer to such a type.
    pub(crate) fn admit(&self, prototype: &Prototype) -> Result<(), String> {
        for parameter in prototype.signature.iter().flat_map(|signature| &signature.parameters) {
            if let Some(constructor) = parameter.type_names.iter().find_map(|name| self.0.get(name)) {
                return Err(format!("`{}` is a handle, which {constructor} makes", parameter.name));
            }
        }
        Ok(())
    }
}
