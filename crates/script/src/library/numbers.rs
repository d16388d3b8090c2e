//! Functions on numbers.

use std::cmp::Ordering;

use promptscript_core::{Fault, Value, as_printed};

use super::{Args, Context};
use crate::machine::Absence;
use crate::ops::{self, INVALID};
use crate::spelling;
use crate::syntax::ast::Operator;

/// The most decimals that a number can be rounded to.
const MAX_PLACES: i64 = 20;

pub fn sum(_: &mut Context, args: Args) -> Result<Value, Fault> {
    // What each addition of fractions rounds away is kept, so that thousands of prices add up to the cent.
    let (mut total, mut lost) = (Value::Int(0), 0.0);
    for (index, item) in args.list(0)?.iter().enumerate() {
        let item = ops::payload(item)?;
        let b = item
            .as_f64()
            .ok_or_else(|| ops::mismatch(format_args!("sum() needs item {index} to be a number"), item))?;
        let a = total.as_f64().unwrap_or_default();
        total = ops::arithmetic(Operator::Add, &total, item)?;
        if let Value::Float(sum) = total {
            lost += if a.abs() >= b.abs() { (a - sum) + b } else { (b - sum) + a };
        }
    }
    ops::arithmetic(Operator::Add, &total, &ops::number(lost))
}

fn extreme(args: Args, beats: Ordering) -> Result<Value, Fault> {
    let items = if args.values.len() > 1 { args.values.to_vec() } else { args.list(0)?.iter().collect() };
    items.iter().try_for_each(|item| ops::have_order(item, items[0]))?;
    let ranks = spelling::ranks(items.iter().copied())?;
    let ranked = ranks.iter().zip(items).filter(|(rank, _)| !rank.is_null());
    let best = ranked.reduce(|best, next| if spelling::by_rank(next.0, best.0) == beats { next } else { best });
    best.map_or(Ok(Value::Null), |(_, best)| ops::payload(best).cloned())
}

pub fn min(_: &mut Context, args: Args) -> Result<Value, Fault> {
    extreme(args, Ordering::Less)
}

pub fn max(_: &mut Context, args: Args) -> Result<Value, Fault> {
    extreme(args, Ordering::Greater)
}

/// Rounds the number as it prints, a half away from zero: 1.005 is 1.01, though the nearest float is below it.
fn rounded(n: f64, places: i64) -> Result<f64, Fault> {
    if !(-MAX_PLACES..=MAX_PLACES).contains(&places) {
        let message = format!("{places} is too many places");
        return Err(Fault::new(INVALID, message).hint(format!("round to at most {MAX_PLACES} places")));
    }
    let scale = 10f64.powi(places as i32);
    let scaled = n * scale;
    Ok(if scaled.abs() < 1e15 { as_printed(scaled).round() / scale + 0.0 } else { n })
}

pub fn round(_: &mut Context, args: Args) -> Result<Value, Fault> {
    match (args.get(0), args.optional(1, Args::whole)?.unwrap_or(0)) {
        (whole @ (Value::Int(_) | Value::Big(_)), 0..) => Ok(whole.clone()),
        (_, places) => rounded(args.number(0)?, places).map(ops::number),
    }
}

pub fn floor(_: &mut Context, args: Args) -> Result<Value, Fault> {
    match args.get(0) {
        whole @ (Value::Int(_) | Value::Big(_)) => Ok(whole.clone()),
        _ => args.number(0).map(|n| {
            let nearly_whole = (n - n.round()).abs() <= n.abs() * 1e-13;
            ops::number(if nearly_whole { as_printed(n) } else { n }.floor())
        }),
    }
}

pub fn abs(_: &mut Context, args: Args) -> Result<Value, Fault> {
    let sign = if args.number(0)? < 0.0 { -1 } else { 1 };
    ops::arithmetic(Operator::Multiply, args.get(0), &Value::Int(sign))
}

pub fn fixed(_: &mut Context, args: Args) -> Result<Value, Fault> {
    let places = super::count(args.get(1), "places", 0)?;
    let (n, places) = (rounded(args.number(0)?, places)?, places as usize);
    Ok(match args.get(0) {
        whole @ (Value::Int(_) | Value::Big(_)) => format!("{whole}{}", &format!("{:.places$}", 0.0)[1..]).into(),
        _ => format!("{n:.places$}").into(),
    })
}

pub fn to_number(context: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(match args.get(0) {
        Value::Text(text) => spelling::number(text).unwrap_or_else(|| {
            context.memo.latest_null = Some(Absence::Number(text.clone()));
            Value::Null
        }),
        other => other.as_f64().map(|_| other.clone()).into(),
    })
}
