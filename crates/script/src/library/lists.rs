//! Functions on lists and objects, and those that treat text as a list of characters.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashSet;
use promptscript_core::{Fault, Object, Value, as_printed};

use super::{Args, Context};
use crate::machine::offset;
use crate::ops::{self, INVALID};
use crate::spelling;

pub fn length(context: &mut Context, args: Args) -> Result<Value, Fault> {
    match args.get(0) {
        Value::Text(text) => Ok(context.memo.characters.count(text).into()),
        Value::List(list) => Ok(list.len().into()),
        Value::Object(object) => Ok(object.len().into()),
        _ => Err(args.wrong(0)),
    }
}

pub fn contains(_: &mut Context, args: Args) -> Result<Value, Fault> {
    match args.get(0) {
        Value::Text(text) => Ok(text.contains(&*args.text(1)?).into()),
        Value::List(list) => Ok(list.iter().any(|item| ops::equal(item, args.get(1)).unwrap_or(false)).into()),
        Value::Object(object) => Ok(object.get(&object.key_for(args.text(1)?.as_ref().into())).is_some().into()),
        _ => Err(args.wrong(0)),
    }
}

pub fn chunk(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let size = super::count(args.get(1), "size", 1)? as usize;
    match args.get(0) {
        Value::List(list) => context.budget.list(list.chunks(size).map(|items| items.to_vec().into())),
        Value::Text(text) => {
            let mut rest = text.as_str();
            context.budget.list(std::iter::from_fn(|| {
                let piece;
                (piece, rest) = rest.split_at(offset(rest, size));
                (!piece.is_empty()).then(|| piece.into())
            }))
        }
        _ => Err(args.wrong(0)),
    }
}

/// What `slice` takes of so many items. A negative position counts from the end.
pub fn positions(start: i64, end: i64, length: usize) -> std::ops::Range<usize> {
    let [start, end] = [start, end].map(|at| if at < 0 { at + length as i64 } else { at }.clamp(0, length as i64));
    start as usize..end.max(start) as usize
}

pub fn slice(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (start, end) = (args.whole(1)?, args.optional(2, Args::whole)?.unwrap_or(i64::MAX));
    let within = |length| positions(start, end, length);
    match args.get(0) {
        Value::List(list) => Ok(list[within(list.len())].to_vec().into()),
        Value::Text(text) => {
            // The characters are counted only when a position is measured from the end.
            let range = within(if start < 0 || end < 0 { context.memo.characters.count(text) } else { text.len() });
            let rest = &text[context.memo.characters.offset(text, range.start)..];
            Ok(rest[..offset(rest, range.len())].into())
        }
        _ => Err(args.wrong(0)),
    }
}

pub fn append(_: &mut Context, args: Args) -> Result<Value, Fault> {
    let mut list = args.list(0)?.clone();
    list.push(ops::settled(args.get(1).clone()));
    Ok(list.into())
}

fn object<'a>(args: Args<'a>) -> Result<&'a Object, Fault> {
    if let Value::Object(object) = args.get(0) { Ok(object) } else { Err(args.wrong(0)) }
}

pub fn keys(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(Value::List(object(args)?.iter().map(|(key, _)| key.clone().into()).collect()))
}

pub fn values(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(Value::List(object(args)?.iter().map(|(_, value)| value.clone()).collect()))
}

/// One field of every row. It is null where a row is null or lacks it.
fn column(context: &mut Context, args: Args, key: &Value) -> Result<Vec<Value>, Fault> {
    let mut field = |row: &Value| if row.is_null() { Ok(Value::Null) } else { context.memo.read(row, key) };
    args.list(0)?.iter().map(|row| field(row).map(ops::settled)).collect()
}

pub fn pluck(context: &mut Context, args: Args) -> Result<Value, Fault> {
    column(context, args, args.get(1)).map(Value::from)
}

pub fn sort(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let list = args.list(0)?;
    let keys = (!args.get(1).is_null()).then(|| column(context, args, args.get(1))).transpose()?;
    let keys = keys.as_deref().unwrap_or(list);
    let mut present = keys.iter().filter(|key| !key.is_null());
    match present.clone().next() {
        Some(first) => present.try_for_each(|key| {
            let unfit = |fault: Fault| fault.hint("sort a list of objects by one field: `sort($rows, \"total\")`");
            ops::have_order(first, key).map_err(unfit)
        })?,
        None if !list.is_empty() && !args.get(1).is_null() => {
            let message = format!("no item has the field `{}`", args.get(1));
            return Err(Fault::new(INVALID, message).hint("keys($rows[0]) lists the fields of a row"));
        }
        None => {}
    }
    let ranks = spelling::ranks(keys.iter())?;
    let (mut present, absent): (Vec<usize>, Vec<usize>) = (0..ranks.len()).partition(|at| !ranks[*at].is_null());
    present.sort_by(|a, b| spelling::by_rank(&ranks[*a], &ranks[*b]));
    Ok(Value::List(present.into_iter().chain(absent).map(|at| list[at].clone()).collect()))
}

pub fn reverse(_: &mut Context, args: Args) -> Result<Value, Fault> {
    match args.get(0) {
        Value::List(list) => Ok(Value::List(list.iter().rev().cloned().collect())),
        Value::Text(text) => Ok(Value::Text(text.chars().rev().collect())),
        _ => Err(args.wrong(0)),
    }
}

/// A value that hashes alike whenever it is equal.
#[derive(PartialEq)]
struct Key<'a>(&'a Value);

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0 {
            Value::Null => state.write_u8(0),
            Value::Bool(on) => on.hash(state),
            Value::Int(n) => n.hash(state),
            Value::Big(n) => n.hash(state),
            Value::Float(n) => self.0.as_i64().unwrap_or_else(|| as_printed(*n).to_bits() as i64).hash(state),
            Value::Text(text) => text.hash(state),
            Value::List(list) => list.iter().for_each(|item| Key(item).hash(state)),
            Value::Object(object) => {
                let entry = |(key, value)| foldhash::quality::FixedState::default().hash_one((key, Key(value)));
                object.iter().map(entry).fold(0, u64::wrapping_add).hash(state);
            }
            Value::File(file) => file.path.hash(state),
            Value::Result(result) => (Key(&result.output), &result.error).hash(state),
        }
    }
}

pub fn unique(_: &mut Context, args: Args) -> Result<Value, Fault> {
    let mut seen = HashSet::default();
    Ok(Value::List(args.list(0)?.iter().filter(|item| seen.insert(Key(item))).cloned().collect()))
}

pub fn range(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let range = if args.values.len() > 1 { args.whole(0)?..args.whole(1)? } else { 0..args.whole(0)? };
    context.budget.allow(range.size_hint().0.saturating_mul(size_of::<Value>()))?;
    Ok(Value::List(range.map(Value::Int).collect()))
}
