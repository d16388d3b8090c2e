//! The types that offers take and give.

use std::fmt;

use ecow::EcoString;
use serde::{Deserialize, Serialize};

/// The type of an offer's input, output or parameter. The set is open: any other name is `Named`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "EcoString", into = "EcoString")]
pub enum Type {
    #[default]
    Any,
    Text,
    Code,
    Html,
    MapLink,
    Number,
    Integer,
    Boolean,
    Json,
    List,
    Coordinates,
    File,
    Image,
    Document,
    Audio,
    Video,
    Binary,
    /// The type of a failed result.
    Error,
    /// JSON that a project has given a name to.
    Named(EcoString),
}

/// Whether a value of one type can stand where another is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Only the value can tell, so it is checked at the call.
    Maybe,
    Yes,
}

impl Type {
    /// Every type that has a meaning of its own.
    pub const KNOWN: [Type; 18] = {
        use Type::*;
        [
            Any,
            Text,
            Code,
            Html,
            MapLink,
            Number,
            Integer,
            Boolean,
            Json,
            List,
            Coordinates,
            File,
            Image,
            Document,
            Audio,
            Video,
            Binary,
            Error,
        ]
    };

    pub fn name(&self) -> &str {
        match self {
            Self::Any => "any",
            Self::Text => "text",
            Self::Code => "code",
            Self::Html => "html",
            Self::MapLink => "map_link",
            Self::Number => "number",
            Self::Integer => "integer",
            Self::Boolean => "boolean",
            Self::Json => "json",
            Self::List => "list",
            Self::Coordinates => "coordinates",
            Self::File => "file",
            Self::Image => "image",
            Self::Document => "document",
            Self::Audio => "audio",
            Self::Video => "video",
            Self::Binary => "binary",
            Self::Error => "error",
            Self::Named(name) => name,
        }
    }

    /// The type as it reads in a sentence: "an image", "text".
    pub fn described(&self) -> String {
        match self {
            Self::Any => "anything".into(),
            Self::Json => "JSON".into(),
            Self::Html => "HTML".into(),
            Self::Binary => "binary data".into(),
            Self::Integer => "a whole number".into(),
            Self::Boolean => "true or false".into(),
            Self::MapLink => "a map link".into(),
            Self::Text | Self::Code | Self::Coordinates | Self::Audio | Self::Named(_) => self.name().into(),
            Self::Image | Self::Error => format!("an {self}"),
            _ => format!("a {self}"),
        }
    }

    /// Whether values of this type are strings.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text | Self::Code | Self::Html | Self::MapLink)
    }

    /// Whether values of this type are file handles.
    pub fn is_file(&self) -> bool {
        matches!(self, Self::File | Self::Image | Self::Document | Self::Audio | Self::Video | Self::Binary)
    }

    /// Whether this type can stand where `wanted` is.
    ///
    /// Text does not fit a file. A checker that sees a path being spelled out treats it as `Any`.
    pub fn fits(&self, wanted: &Type) -> Fit {
        use Type::*;
        match (self, wanted) {
            _ if self == wanted => Fit::Yes,
            (_, Any) => Fit::Yes,
            (Any, _) => Fit::Maybe,
            (given, File | Binary) if given.is_file() => Fit::Yes,
            (File | Binary, wanted) if wanted.is_file() => Fit::Maybe,
            (given, _) if given.is_file() => Fit::No,
            (Error, _) => Fit::No,
            (_, Text | Json) | (Integer, Number) | (Text, Code | Html | MapLink) => Fit::Yes,
            (Json, _) | (Number, Integer) | (Text | Number | Integer | Boolean | List, Named(_)) => Fit::Maybe,
            _ => Fit::No,
        }
    }

    /// The best fit among several wanted types.
    pub fn fits_any(&self, wanted: &[Type]) -> Fit {
        wanted.iter().map(|wanted| self.fits(wanted)).max().unwrap_or(Fit::No)
    }

    /// Several types as they read in a sentence: "text or a file".
    pub fn either(types: &[Type]) -> String {
        types.iter().map(Type::described).collect::<Vec<_>>().join(" or ")
    }
}

impl From<&str> for Type {
    fn from(name: &str) -> Self {
        Self::KNOWN
            .into_iter()
            .find(|known| known.name().eq_ignore_ascii_case(name))
            .unwrap_or(Self::Named(name.into()))
    }
}

impl From<EcoString> for Type {
    fn from(name: EcoString) -> Self {
        name.as_str().into()
    }
}

impl From<Type> for EcoString {
    fn from(ty: Type) -> Self {
        ty.name().into()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
