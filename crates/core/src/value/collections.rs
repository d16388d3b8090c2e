//! Lists and objects that know their own size and depth, so that limits cost nothing to check.

use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};

use ecow::EcoString;

use super::Value;
use super::map::Map;

/// What an object's entry takes besides its key's bytes and its value.
const ENTRY: usize = 32;

#[derive(Clone, Debug, Default)]
struct Measured<T> {
    items: T,
    measures: Measures,
}

#[derive(Clone, Copy, Debug, Default)]
struct Measures {
    size: usize,
    /// The depth of the deepest item.
    below: u32,
    /// How many items are that deep, so that the rest are measured again only when the last of them goes.
    deepest: u32,
}

impl Measures {
    /// The measures of items, each with what it takes besides its value.
    fn of<'a>(items: impl Iterator<Item = (&'a Value, usize)>) -> Self {
        let mut measures = Self::default();
        items.for_each(|(item, extra)| measures.add(item, extra));
        measures
    }

    #[inline]
    fn add(&mut self, item: &Value, extra: usize) {
        self.size = self.size.saturating_add(item.size()).saturating_add(extra);
        let depth = item.depth() as u32;
        if depth > self.below {
            (self.below, self.deepest) = (depth, 0);
        }
        self.deepest += u32::from(depth == self.below);
    }

    /// Takes one item away. If `deepest` is 0 afterwards, the measures must be taken again.
    #[inline]
    fn remove(&mut self, item: &Value) {
        self.size = self.size.saturating_sub(item.size());
        self.deepest -= u32::from(item.depth() as u32 == self.below);
    }

    /// Changes one item, with the same proviso.
    fn change<R>(&mut self, item: &mut Value, change: impl FnOnce(&mut Value) -> R) -> R {
        self.remove(item);
        let result = change(item);
        self.add(item, 0);
        result
    }
}

fn measure_list(items: &[Value]) -> Measures {
    Measures::of(items.iter().map(|item| (item, 0)))
}

fn measure_object(entries: &Map) -> Measures {
    Measures::of(entries.iter().map(|(key, value)| (value, key.len() + ENTRY)))
}

/// Items with room before them, so that a list grows and shrinks at its start as cheaply as at its end.
#[derive(Default)]
struct Items {
    /// Those before `start` are null.
    slots: Vec<Value>,
    start: usize,
}

impl From<Vec<Value>> for Items {
    fn from(slots: Vec<Value>) -> Self {
        Self { slots, start: 0 }
    }
}

impl Deref for Items {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.slots[self.start..]
    }
}

impl Clone for Items {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl std::fmt::Debug for Items {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self[..].fmt(f)
    }
}

/// A list, copied on write.
#[derive(Clone, Debug, Default)]
pub struct List(Arc<Measured<Items>>);

impl List {
    #[inline]
    pub fn size(&self) -> usize {
        self.0.measures.size
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.0.measures.below as usize + 1
    }

    /// Where its content lies, which is the same for two lists exactly when they share it.
    #[inline]
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn push(&mut self, item: Value) {
        let list = Arc::make_mut(&mut self.0);
        list.measures.add(&item, 0);
        list.items.slots.push(item);
    }

    /// Puts items before its first.
    pub fn prepend(&mut self, more: &[Value]) {
        let Measured { items, measures } = Arc::make_mut(&mut self.0);
        if items.start < more.len() {
            let room = more.len() + items.len() / 2;
            items.slots.splice(..items.start, std::iter::repeat_n(Value::Null, room));
            items.start = room;
        }
        items.start -= more.len();
        items.slots[items.start..][..more.len()].clone_from_slice(more);
        more.iter().for_each(|item| measures.add(item, 0));
    }

    /// Keeps only the items in a range, which must lie within it. Unless it is shared, the time that this takes goes
    /// by how many are dropped.
    pub fn keep(&mut self, range: Range<usize>) {
        let Some(Measured { items, measures }) = Arc::get_mut(&mut self.0) else {
            *self = self[range].to_vec().into();
            return;
        };
        let Items { slots, start } = items;
        slots.drain(*start + range.end..).for_each(|item| measures.remove(&item));
        slots[*start..][..range.start].iter_mut().for_each(|item| measures.remove(&std::mem::take(item)));
        *start += range.start;
        // The limits count items, so the room around them must stay in proportion.
        if slots.capacity() > 4 * range.len() + 16 {
            *items = slots.split_off(*start).into();
            items.slots.shrink_to_fit();
        }
        if measures.deepest == 0 {
            *measures = measure_list(items);
        }
    }

    /// Changes an item in place, if there is one at `index`.
    pub fn update<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> Option<R> {
        let Measured { items, measures } = Arc::make_mut(&mut self.0);
        let result = measures.change(items.slots[items.start..].get_mut(index)?, change);
        if measures.deepest == 0 {
            *measures = measure_list(items);
        }
        Some(result)
    }

    pub fn into_vec(self) -> Vec<Value> {
        let Items { mut slots, start } = Arc::unwrap_or_clone(self.0).items;
        slots.drain(..start);
        slots
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0.items
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self(Arc::new(Measured { measures: measure_list(&items), items: items.into() }))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// Values by name in the order of insertion, copied on write.
#[derive(Clone, Debug)]
pub struct Object(Arc<Measured<Fields>>);

#[derive(Clone, Debug, Default)]
struct Fields {
    map: Map,
    /// Whether it is a row of a table, whose header somebody typed.
    is_row: bool,
}

impl Object {
    pub fn new() -> Self {
        static EMPTY: LazyLock<Object> = LazyLock::new(|| Object(Arc::default()));
        EMPTY.clone()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.measures.size
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.0.measures.below as usize + 1
    }

    /// Where its content lies, which is the same for two objects exactly when they share it.
    #[inline]
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn len(&self) -> usize {
        self.0.items.map.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.items.map.get(key)
    }

    /// The same entries as a row of a table.
    pub fn into_row(mut self) -> Self {
        Arc::make_mut(&mut self.0).items.is_row = true;
        self
    }

    pub fn is_row(&self) -> bool {
        self.0.items.is_row
    }

    /// The key that a program means by a name. In a row, that may be a column which is spelt a little differently.
    pub fn key_for(&self, name: EcoString) -> EcoString {
        if !self.is_row() || self.get(&name).is_some() {
            return name;
        }
        let mut keys = self.iter().map(|(key, _)| key);
        keys.find(|key| plain_column(key).eq(plain_column(&name))).cloned().unwrap_or(name)
    }

    /// The entry at a position in the order of insertion.
    #[inline]
    pub fn get_index(&self, index: usize) -> Option<(&EcoString, &Value)> {
        self.0.items.map.get_index(index)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&EcoString, &Value)> {
        self.0.items.map.iter()
    }

    pub fn insert(&mut self, key: impl Into<EcoString>, value: impl Into<Value>) {
        self.update(key.into(), |slot| *slot = value.into());
    }

    /// Changes an entry in place. One that is absent starts as null.
    pub fn update<R>(&mut self, key: EcoString, change: impl FnOnce(&mut Value) -> R) -> R {
        let (Measured { items, measures }, extra) = (Arc::make_mut(&mut self.0), key.len() + ENTRY);
        let (slot, new) = items.map.entry(key);
        if new {
            measures.add(slot, extra);
        }
        let result = measures.change(slot, change);
        if measures.deepest == 0 {
            *measures = measure_object(&items.map);
        }
        result
    }
}

/// A column's name as names are compared: in lower case, and with spaces for underscores.
pub fn plain_column(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase).map(|c| if c == '_' { ' ' } else { c })
}

impl Default for Object {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<K: Into<EcoString>> FromIterator<(K, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let map = Map::from(entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<Vec<_>>());
        Self(Arc::new(Measured { measures: measure_object(&map), items: Fields { map, is_row: false } }))
    }
}
