//! The values that programs hold. All are immutable or copied on write, and cheap to clone.

mod collections;
mod file;
mod json;
mod map;
mod result;

use std::fmt::{self, Write};
use std::sync::Arc;

pub use collections::{List, Object, plain_column};
use ecow::EcoString;
pub use file::File;
pub use json::stored;
pub use result::{CallResult, Failure};

use crate::Type;

/// How deeply lists and objects may nest. Dropping, comparing and printing all recurse.
pub const MAX_VALUE_DEPTH: usize = 100;

/// A value. `Int`, `Big` and `Float` are one type to a program.
///
/// It serialises as the plain JSON that users see, so JSON from outside can never forge a file or a
/// result. The journal uses [`stored`].
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// A whole number above `i64::MAX`, so that 64-bit ids keep every digit.
    Big(u64),
    /// Always finite.
    Float(f64),
    Text(EcoString),
    List(List),
    Object(Object),
    File(Arc<File>),
    Result(Arc<CallResult>),
}

impl Value {
    /// The bytes that the value would take if nothing in it were shared. Takes constant time.
    #[inline]
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(list) => list.size(),
                Self::Object(object) => object.size(),
                Self::File(file) => file.path.len(),
                Self::Result(result) => result.size(),
                _ => 0,
            }
    }

    /// How many lists, objects and results enclose the innermost part. Takes constant time.
    #[inline]
    pub fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.depth(),
            Self::Object(object) => object.depth(),
            Self::Result(result) => result.depth(),
            _ => 0,
        }
    }

    /// The type that the value itself shows.
    pub fn ty(&self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Bool(_) => Type::Boolean,
            Self::Int(_) | Self::Big(_) | Self::Float(_) => Type::Number,
            Self::Null | Self::Object(_) => Type::Json,
            Self::List(_) => Type::List,
            Self::File(file) => file.kind.clone(),
            Self::Result(result) => result.ty.clone(),
        }
    }

    /// What the value is, as it reads in a sentence: "null", "an object".
    pub fn described(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Object(_) => "an object".into(),
            Self::Result(_) => "a module's result".into(),
            other => other.ty().described(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(on) = self { Some(*on) } else { None }
    }

    pub fn as_file(&self) -> Option<&Arc<File>> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(n) => Some(n as f64),
            Self::Big(n) => Some(n as f64),
            Self::Float(n) => Some(n),
            _ => None,
        }
    }

    /// The number, if it prints as a whole one.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int(n) => Some(n),
            Self::Float(n) => Some(as_printed(n)).filter(|n| n.fract() == 0.0 && n.abs() < 9e18).map(|n| n as i64),
            _ => None,
        }
    }

    /// An object as a row of a table, and anything else as it is.
    pub fn into_row(self) -> Self {
        if let Self::Object(object) = self { object.into_row().into() } else { self }
    }

    /// The value as text, as `Display` writes it.
    pub fn to_text(&self) -> EcoString {
        match self {
            Self::Text(text) => text.clone(),
            other => ecow::eco_format!("{other}"),
        }
    }
}

/// A number rounded to the 15 significant digits that are printed.
pub fn as_printed(n: f64) -> f64 {
    if n.fract() == 0.0 && n.abs() < 1e15 {
        return n + 0.0;
    }
    let mut digits = EcoString::new();
    let _ = write!(digits, "{n:.14e}");
    digits.parse().ok().filter(|rounded: &f64| rounded.is_finite()).unwrap_or(n)
}

/// Text as it is, a file by its name, a result by its output, and the rest as JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Int(n) => write!(f, "{n}"),
            Self::Float(n) if (1e-7..1e21).contains(&n.abs()) => write!(f, "{}", as_printed(*n)),
            Self::File(file) => f.write_str(file.name()),
            Self::Result(result) => result.output.fmt(f),
            other => f.write_str(&other.to_json_text()),
        }
    }
}

/// Deep, with no coercion. Numbers that print alike are equal, and the order of keys is ignored.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Big(a), Self::Big(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a[..] == b[..],
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::File(a), Self::File(b)) => a.path == b.path,
            (Self::Result(a), Self::Result(b)) => a == b,
            (Self::Float(a), b) | (b, Self::Float(a)) => b
                .as_f64()
                .is_some_and(|b| *a == b || ((a - b).abs() <= a.abs() * 1e-13 && as_printed(*a) == as_printed(b))),
            _ => false,
        }
    }
}

macro_rules! from {
    ($($source:ty: $name:ident => $value:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        }
    )*};
}

from! {
    bool: on => Self::Bool(on),
    i32: n => Self::Int(n.into()),
    u32: n => Self::Int(n.into()),
    i64: n => Self::Int(n),
    u64: n => i64::try_from(n).map_or(Self::Big(n), Self::Int),
    usize: n => (n as u64).into(),
    f64: n => if n.is_finite() { Self::Float(n) } else { Self::Null },
    &str: text => Self::Text(text.into()),
    String: text => Self::Text(text.into()),
    EcoString: text => Self::Text(text),
    Vec<Value>: items => Self::List(items.into()),
    List: list => Self::List(list),
    Object: object => Self::Object(object),
    File: file => Self::File(Arc::new(file)),
    Arc<File>: file => Self::File(file),
    CallResult: result => Self::Result(Arc::new(result)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
