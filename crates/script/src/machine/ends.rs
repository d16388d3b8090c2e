//! Changing a variable at its start without copying the rest of it.

use std::mem::take;

use ecow::EcoString;
use promptscript_core::{Fault, Value};

use super::access::in_place;
use super::budget::Budget;
use super::characters::offset;
use super::compute::{Registers, SMALL};
use super::memo::Memo;
use crate::bytecode::{Arg, Args, Look, Operand, Reg};
use crate::{library, ops};

impl Registers<'_> {
    /// `$list = slice($list, …)`. It says whether the arguments were plain enough for it.
    pub fn slice(&mut self, to: Reg, args: Args, budget: &mut Budget) -> bool {
        let bound = |arg: &Arg| if let Value::Int(n) = self.get(arg.operand) { Some(*n) } else { None };
        let args = self.function.args(args);
        let (Some(start), Some(end)) = (bound(&args[1]), args.get(2).map_or(Some(i64::MAX), bound)) else {
            return false;
        };
        in_place(&mut self.values[to as usize], budget, |target, _| {
            let Value::List(list) = target else { return false };
            list.keep(library::positions(start, end, list.len()));
            true
        })
    }

    /// `$list = items + $list`, if both are lists.
    pub fn prepend_items(&mut self, to: Reg, items: Operand, budget: &mut Budget) -> Option<Result<(), Fault>> {
        let (Value::List(more), Value::List(list)) = (self.get(items), self.get(to)) else { return None };
        let (more, size) = (more.clone(), list.size());
        self.release(items);
        Some(budget.allow(size.saturating_add(more.size())).map(|()| {
            budget.allocated(more.size());
            in_place(&mut self.values[to as usize], budget, |target, _| {
                if let Value::List(list) = target {
                    list.prepend(&more);
                }
            });
        }))
    }

    /// `$text = before + $text + after`. What comes before waits in the last argument's register, last character
    /// first. It says whether the sum was one of texts, within the limits; if not, the variable is made whole.
    pub fn prepend_text(&mut self, to: Reg, args: Args, budget: &mut Budget) -> bool {
        let [parts @ .., Arg { operand: front, .. }] = self.function.args(args) else { return false };
        let Some([before, after]) = self.around(to, *front, parts, budget) else {
            self.join_front(to, *front, budget);
            return false;
        };
        self.release_all(parts);
        budget.allocated(before.len() + after.len());
        let mut waiting =
            if let Value::Text(text) = take(&mut self.values[*front as usize]) { text } else { "".into() };
        waiting.extend(before.chars().rev());
        self.set(*front, waiting.into());
        in_place(&mut self.values[to as usize], budget, |target, _| {
            if let Value::Text(text) = target {
                text.push_str(&after);
            }
        });
        true
    }

    /// What a sum puts before and after the variable in `to`, if it joins texts and its result may be so long.
    fn around(&self, to: Reg, front: Reg, parts: &[Arg], budget: &Budget) -> Option<[EcoString; 2]> {
        let waiting = if self.get(front).is_null() { "" } else { self.get(front).as_str()? };
        let mut size = self.get(to).as_str()?.len() + waiting.len();
        parts[..2].iter().find(|part| self.get(part.operand).as_str().is_some())?;
        let (mut sides, mut side) = ([EcoString::new(), EcoString::new()], 0);
        for part in parts {
            if part.operand == to {
                side = 1;
                continue;
            }
            let value = ops::printable(self.get(part.operand)).ok()?;
            budget.allow(size.saturating_add(value.size())).ok()?;
            let before = sides[side].len();
            ops::push_text(&mut sides[side], value);
            size += sides[side].len() - before;
        }
        Some(sides)
    }

    /// Looks at a text, or drops more of it, while the last argument's register counts the characters that are
    /// dropped from its start. It says whether it could; if not, the variable is made whole.
    pub fn peek(&mut self, look: Look, to: Reg, args: Args, budget: &mut Budget, memo: &mut Memo) -> bool {
        let [text, keys @ .., front] = self.function.args(args) else { return false };
        let Some(value) = self.peeked(look, text.operand, keys, front.operand, memo) else {
            self.join_front(text.operand, front.operand, budget);
            return false;
        };
        budget.allocated(value.size());
        self.release_all(keys);
        self.set(if look == Look::Drop { front.operand } else { to }, value);
        true
    }

    fn peeked(&self, look: Look, text: Reg, keys: &[Arg], front: Reg, memo: &mut Memo) -> Option<Value> {
        let Value::Text(text) = self.get(text) else { return None };
        let dropped = match *self.get(front) {
            Value::Int(dropped) => dropped as usize,
            Value::Null if look == Look::Drop && text.len() > SMALL => 0,
            _ => return None,
        };
        let key = |index: usize| keys.get(index).map_or(&Value::Int(i64::MAX), |key| self.get(key.operand));
        let length = memo.characters.count(text).saturating_sub(dropped);
        let range = match (look, key(0), key(1)) {
            (Look::Part, Value::Text(name), _) if name == "length" => return Some(length.into()),
            (Look::Part, &Value::Int(at), _) if (at as usize) < length => at as usize..at as usize + 1,
            (Look::Slice | Look::Drop, &Value::Int(start), &Value::Int(end)) => library::positions(start, end, length),
            _ => return None,
        };
        if look == Look::Drop {
            return Some((dropped + range.start).into());
        }
        let rest = &text[memo.characters.offset(text, dropped + range.start)..];
        Some(rest[..offset(rest, range.len())].into())
    }

    /// Puts the characters that wait in `front` before the text in `to`, or drops as many as it counts.
    pub fn join_front(&mut self, to: Reg, front: Reg, budget: &mut Budget) {
        let whole = match (take(&mut self.values[front as usize]), self.get(to)) {
            (Value::Text(waiting), Value::Text(text)) => {
                let mut whole = EcoString::with_capacity(waiting.len() + text.len());
                whole.extend(waiting.chars().rev());
                whole.push_str(text);
                whole
            }
            (Value::Int(dropped), Value::Text(text)) => text[offset(text, dropped as usize)..].into(),
            _ => return,
        };
        budget.allocated(whole.len());
        self.set(to, whole.into());
    }
}
