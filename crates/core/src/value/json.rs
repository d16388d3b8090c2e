//! Values as JSON: plain for users, and without loss for the journal.

use std::fmt;

use ecow::EcoString;
use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{CallResult, MAX_VALUE_DEPTH, Object, Value, as_printed};
use crate::Json;

impl Value {
    /// Reads plain JSON. The error names the line and the column.
    pub fn parse_json(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text)
    }

    /// The fewest bytes that a JSON text takes once it is read, so that one too large can be refused unread.
    pub fn size_of_json(text: &str) -> usize {
        // Each comma or bracket outside a string is a value, which takes many times the byte that it is written in.
        let (mut quoted, mut escaped) = (false, false);
        let starts_value = |byte: &u8| {
            quoted ^= *byte == b'"' && !escaped;
            escaped = !escaped && *byte == b'\\';
            !quoted && matches!(byte, b',' | b'[')
        };
        text.bytes().filter(starts_value).count() * size_of::<Self>()
    }

    pub fn to_json(&self) -> Json {
        serde_json::to_value(self).expect("every key is a string")
    }

    pub fn to_json_text(&self) -> String {
        serde_json::to_string(self).expect("every key is a string")
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(on) => Self::Bool(*on),
            Json::Number(n) => n.as_i64().map(Self::Int).or(n.as_u64().map(Self::Big)).unwrap_or(n.as_f64().into()),
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(map) => Self::Object(map.iter().map(|(key, value)| (key.as_str(), value.into())).collect()),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        Self::from(&json)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(on) => serializer.serialize_bool(*on),
            Self::Int(n) => serializer.serialize_i64(*n),
            Self::Big(n) => serializer.serialize_u64(*n),
            Self::Float(n) => match as_printed(*n) {
                n if n.fract() == 0.0 && n.abs() < 9e18 => serializer.serialize_i64(n as i64),
                n => serializer.serialize_f64(n),
            },
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(list) => serializer.collect_seq(list.iter()),
            Self::Object(object) => object.serialize(serializer),
            Self::File(file) => serializer.serialize_str(&file.path),
            Self::Result(result) => serializer.collect_map(CallResult::FIELDS.map(|name| (name, result.field(name)))),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader { stored: false, depth: 0 })
    }
}

#[derive(Clone, Copy)]
struct Reader {
    stored: bool,
    depth: usize,
}

impl Reader {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= MAX_VALUE_DEPTH && !self.stored {
            return Err(E::custom(format_args!("nested more than {MAX_VALUE_DEPTH} deep")));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> de::DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, value: $ty) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> de::Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let (inner, mut items) = (self.inside()?, Vec::new());
        while let Some(item) = seq.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let (inner, mut entries) = (self.inside()?, Vec::new());
        while let Some(key) = map.next_key::<EcoString>()? {
            let key = match key.strip_prefix('$').filter(|_| self.stored) {
                Some("file") => return Ok(map.next_value::<super::File>()?.into()),
                Some("result") => return Ok(map.next_value::<CallResult>()?.into()),
                Some("row") => return map.next_value_seed(self).map(Value::into_row),
                Some(escaped) => escaped.into(),
                None => key,
            };
            entries.push((key, map.next_value_seed(inner)?));
        }
        Ok(Value::Object(entries.into_iter().collect()))
    }
}

/// JSON that keeps files, results and every digit, for `#[serde(with)]` in what the runtime stores.
///
/// A file is `{"$file": …}`, a result `{"$result": …}` and a table's row `{"$row": …}`. A key that starts with `$`
/// gets another.
pub mod stored {
    use super::*;

    struct Stored<'a>(&'a Value);

    impl Serialize for Stored<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serialize(self.0, serializer)
        }
    }

    #[derive(Serialize)]
    struct Entries<'a>(#[serde(with = "object")] &'a Object);

    pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            Value::Float(n) => serializer.serialize_f64(*n),
            Value::List(list) => serializer.collect_seq(list.iter().map(Stored)),
            Value::Object(row) if row.is_row() => serializer.collect_map([("$row", Entries(row))]),
            Value::Object(entries) => object::serialize(entries, serializer),
            Value::File(file) => serializer.collect_map([("$file", file)]),
            Value::Result(result) => serializer.collect_map([("$result", result)]),
            plain => plain.serialize(serializer),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(Reader { stored: true, depth: 0 })
    }

    /// The same for a field that is an [`Object`].
    pub mod object {
        use super::*;

        pub fn serialize<S: Serializer>(object: &Object, serializer: S) -> Result<S::Ok, S::Error> {
            let escape = |key: &EcoString| if key.starts_with('$') { ecow::eco_format!("${key}") } else { key.clone() };
            serializer.collect_map(object.iter().map(|(key, value)| (escape(key), Stored(value))))
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
            match super::deserialize(deserializer)? {
                Value::Object(object) => Ok(object),
                _ => Err(de::Error::custom("expected an object")),
            }
        }
    }

    /// The same for a field that is an optional value, left out when it is absent.
    pub mod option {
        use super::*;

        pub fn serialize<S: Serializer>(value: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
            value.as_ref().map(Stored).serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
            super::deserialize(deserializer).map(Some)
        }
    }
}
