//! What the checker knows of a value. It rejects only what is certain, so in doubt a type is `Any`.

use std::rc::Rc;

use ecow::EcoString;
use promptscript_core::{CallResult, File, Fit, Json, Type, Value};

use crate::declared::without_null;
use crate::library::Want;

/// How far into a module's schema fields are followed.
const SCHEMA_DEPTH: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ty {
    #[default]
    Any,
    Null,
    /// A type that offers know. As text, it came from outside the script and is no path.
    Of(Type),
    /// Text that the script made, which may spell a path.
    Text,
    /// One of these texts.
    Choice(Rc<[EcoString]>),
    List(Rc<Ty>),
    Object,
    Record(Rc<Record>),
    /// A result with this output.
    Result(Rc<Ty>),
}

/// An object with known fields.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub name: Option<EcoString>,
    pub fields: Vec<(EcoString, Ty)>,
    /// Whether it can have no others.
    pub closed: bool,
}

/// How a value is held, which settles what the operators can do with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Unknown,
    Null,
    Boolean,
    Number,
    Text,
    List,
    Object,
    File,
}

impl Ty {
    pub const NUMBER: Ty = Ty::Of(Type::Number);
    pub const BOOLEAN: Ty = Ty::Of(Type::Boolean);

    pub fn list(item: Ty) -> Ty {
        // Lists of lists are not followed, so that `$a = [$a]` cannot make a type deep.
        let flat = !matches!(item.payload(), Ty::List(_));
        Ty::List(Rc::new(if flat { item } else { Ty::Any }))
    }

    pub fn of_value(value: &Value) -> Ty {
        match value {
            Value::Null => Ty::Null,
            Value::Text(_) => Ty::Text,
            other => Ty::of_type(&other.ty()),
        }
    }

    pub fn of_type(ty: &Type) -> Ty {
        match ty {
            Type::Any | Type::Json | Type::Error => Ty::Any,
            Type::List => Ty::list(Ty::Any),
            Type::Integer => Ty::NUMBER,
            other => Ty::Of(other.clone()),
        }
    }

    /// The type of an offer's output or parameter.
    pub fn offered(ty: &Type, schema: Option<&Json>) -> Ty {
        schema.filter(|_| !ty.is_file()).map_or_else(|| Ty::of_type(ty), |schema| Ty::of_schema(schema, 0))
    }

    fn of_schema(schema: &Json, depth: usize) -> Ty {
        let title = schema["title"].as_str();
        let schema = without_null(schema);
        match schema["type"].as_str().filter(|_| depth < SCHEMA_DEPTH) {
            Some("string") => {
                let choices =
                    schema["enum"].as_array().and_then(|all| all.iter().map(|c| c.as_str().map(Into::into)).collect());
                choices.map_or(Ty::Text, Ty::Choice)
            }
            Some("number" | "integer") => Ty::NUMBER,
            Some("boolean") => Ty::BOOLEAN,
            Some("array") => Ty::List(Ty::of_schema(&schema["items"], depth + 1).into()),
            Some("object") => {
                let fields = schema["properties"].as_object().into_iter().flatten();
                Ty::Record(Rc::new(Record {
                    name: title.or(schema["title"].as_str()).map(Into::into),
                    fields: fields.map(|(name, field)| (name.into(), Ty::of_schema(field, depth + 1))).collect(),
                    closed: schema["additionalProperties"] == false && schema.get("patternProperties").is_none(),
                }))
            }
            _ => Ty::Any,
        }
    }

    /// The type where a result stands for its output.
    pub fn payload(&self) -> &Ty {
        if let Ty::Result(output) = self { output } else { self }
    }

    pub fn shape(&self) -> Shape {
        match self.payload() {
            Ty::Null => Shape::Null,
            Ty::Text | Ty::Choice(_) => Shape::Text,
            Ty::List(_) => Shape::List,
            Ty::Object | Ty::Record(_) | Ty::Of(Type::Coordinates) => Shape::Object,
            Ty::Of(Type::Number) => Shape::Number,
            Ty::Of(Type::Boolean) => Shape::Boolean,
            Ty::Of(ty) if ty.is_text() => Shape::Text,
            Ty::Of(ty) if ty.is_file() => Shape::File,
            _ => Shape::Unknown,
        }
    }

    /// The type of one of the fields that every value of this kind has, or that its record declares.
    pub fn own_field(&self, name: &str) -> Option<Ty> {
        Some(match (self, name) {
            (Ty::Result(_), "success") => Ty::BOOLEAN,
            (Ty::Result(output), "output") => Ty::clone(output),
            (Ty::Result(_), "type" | "error") => Ty::Of(Type::Text),
            (Ty::Result(_), "metadata") => Ty::Object,
            (Ty::Result(_), _) => return None,
            (Ty::Record(record), _) => record.fields.iter().find(|(field, _)| field == name)?.1.clone(),
            _ => match (self.shape(), name) {
                (Shape::Text | Shape::List, "length") | (Shape::File, "size") => Ty::NUMBER,
                (Shape::File, _) if File::FIELDS.contains(&name) => Ty::Text,
                _ => return None,
            },
        })
    }

    /// The fields that are known to be there. A result has its own, and then those of its output.
    pub fn fields(&self) -> Vec<(EcoString, Ty)> {
        if let Ty::Record(record) = self {
            return record.fields.clone();
        }
        let usual = CallResult::FIELDS.into_iter().chain(File::FIELDS).chain(["length"]);
        let mut fields: Vec<(EcoString, Ty)> = Vec::new();
        let inherited = if let Ty::Result(output) = self { output.fields() } else { Vec::new() };
        for (name, ty) in usual.filter_map(|name| Some((name.into(), self.own_field(name)?))).chain(inherited) {
            if fields.iter().all(|(known, _)| *known != name) {
                fields.push((name, ty));
            }
        }
        fields
    }

    /// Whether a value of this type may have one of these shapes.
    pub fn may_be(&self, shapes: &[Shape]) -> bool {
        self.shape() == Shape::Unknown || shapes.contains(&self.shape())
    }

    /// Whether a built-in function may take it.
    pub fn suits(&self, want: Want) -> bool {
        match want {
            Want::Raw | Want::Any => true,
            Want::Text => !matches!(self.shape(), Shape::File | Shape::Null),
            Want::Number => self.may_be(&[Shape::Number]),
            Want::List => self.may_be(&[Shape::List]),
            Want::Object => self.may_be(&[Shape::Object]),
            Want::Sequence => self.may_be(&[Shape::Text, Shape::List]),
            Want::Collection => self.may_be(&[Shape::Text, Shape::List, Shape::Object]),
            Want::Numbers => self.may_be(&[Shape::List, Shape::Number]),
            Want::Boolean => matches!(self, Ty::Result(_)) || self.may_be(&[Shape::Boolean]),
            Want::File => self.may_be(&[Shape::File, Shape::Object]),
            Want::Image => self.suits(Want::File) && self.fits(&[Type::Image]) != Fit::No,
            Want::Duration => self.may_be(&[Shape::Number, Shape::Text]),
        }
    }

    /// The type as offers know it.
    pub fn offered_as(&self) -> Type {
        match self.payload() {
            Ty::Of(ty) => ty.clone(),
            Ty::Text | Ty::Choice(_) => Type::Text,
            Ty::List(_) => Type::List,
            Ty::Object | Ty::Record(_) => Type::Json,
            _ => Type::Any,
        }
    }

    /// Whether it can go where an offer wants one of these types.
    pub fn fits(&self, wanted: &[Type]) -> Fit {
        let path = matches!(self.payload(), Ty::Text | Ty::Choice(_)) && wanted.iter().any(Type::is_file);
        self.offered_as().fits_any(wanted).max(if path { Fit::Maybe } else { Fit::No })
    }

    /// The type as it reads in a sentence.
    pub fn described(&self) -> String {
        match self.payload() {
            Ty::Null => "null".into(),
            Ty::Object | Ty::Record(_) => "an object".into(),
            other => other.offered_as().described(),
        }
    }

    /// The type as a script would declare it.
    pub fn written(&self) -> String {
        match self {
            Ty::Null => "null".into(),
            Ty::Choice(choices) => choices.iter().map(|choice| format!("{choice:?}")).collect::<Vec<_>>().join(" | "),
            Ty::List(item) => format!("[{}]", item.written()),
            Ty::Record(record) if let Some(name) = &record.name => name.into(),
            Ty::Object | Ty::Record(_) => "object".into(),
            Ty::Result(output) => format!("result of {}", output.written()),
            other => other.offered_as().name().into(),
        }
    }

    /// The type of a value that has one type or the other.
    pub fn join(&self, other: &Ty) -> Ty {
        match (self, other) {
            _ if self == other => self.clone(),
            (Ty::Null, known) | (known, Ty::Null) => known.clone(),
            (Ty::Result(a), Ty::Result(b)) => Ty::Result(a.join(b).into()),
            (Ty::Result(_), _) | (_, Ty::Result(_)) => Ty::Any,
            (Ty::List(a), Ty::List(b)) => Ty::List(a.join(b).into()),
            _ => match (self.shape(), other.shape()) {
                (Shape::Text, Shape::Text) => Ty::Text,
                (Shape::Object, Shape::Object) => Ty::Object,
                (Shape::File, Shape::File) => Ty::Of(Type::File),
                _ => Ty::Any,
            },
        }
    }

    /// The type once some part of the value has been changed.
    pub fn changed(&self) -> Ty {
        match self {
            Ty::List(_) => Ty::list(Ty::Any),
            Ty::Object | Ty::Record(_) => Ty::Object,
            Ty::Result(output) => Ty::Result(output.changed().into()),
            _ => Ty::Any,
        }
    }
}
