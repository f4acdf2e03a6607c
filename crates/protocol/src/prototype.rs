//! The prototypes of a module's external functions, as far as a generated harness can use them.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::Type;

/// An external function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prototype {
    /// The function's symbol.
    pub symbol: String,
    /// Its name in the source, with any namespace and class.
    pub name: String,
    /// How to call it, or why a harness cannot.
    pub signature: Result<Signature, String>,
    /// The names of the types to which it hands out pointers without being given one.
    pub constructs: Vec<String>,
}

/// A signature made of numbers and pointers to them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The type of the result, or `None` for `void`.
    pub result: Option<Shape>,
    /// The parameters.
    pub parameters: Vec<Parameter>,
}

/// A parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// The parameter's name in the definition.
    pub name: String,
    /// What it takes.
    pub takes: Takes,
    /// It is an integer that may tell how far the function goes in an array.
    pub counts: bool,
    /// For a pointer, the names of its type and of any structure that it points to.
    pub type_names: Vec<String>,
}

/// A type that is made of numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// A number. A `bool` is an unsigned integer of one bit.
    Number(Type),
    /// A complex number with parts of this type.
    Complex(Type),
    /// A structure of these members, laid out in the usual way.
    Structure(Vec<(String, Shape)>),
    /// An array of this length within a structure, or a row of one.
    Array(Box<Shape>, u32),
    /// A pointer to a function of numbers. `None` among its parameters is a pointer.
    Callback {
        /// The type of its result.
        result: Type,
        /// The types of its parameters.
        parameters: Vec<Option<Type>>,
    },
    /// The `void *` that goes with a callback, or any pointer that a function returns.
    Context,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Takes {
    /// A value.
    Value(Shape),
    /// A pointer or reference to one or more values.
    Pointer {
        /// The type of each.
        element: Shape,
        /// How many the function is seen to use, at least 1.
        len: u32,
        /// It may use more: an index is not constant, or another file gets the pointer.
        is_open: bool,
        /// The function may read them. If not, they are results.
        is_read: bool,
    },
}
