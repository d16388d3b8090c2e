//! Lists and objects that know their own size and depth, so that limits cost nothing to check.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use ecow::EcoString;
use indexmap::IndexMap;

use super::Value;

type Map = IndexMap<EcoString, Value, foldhash::fast::RandomState>;

/// What an object's entry takes besides its key's bytes and its value.
const ENTRY: usize = 32;

#[derive(Clone, Debug, Default)]
struct Measured<T> {
    items: T,
    size: usize,
    /// The depth of the deepest item.
    below: usize,
}

/// Changes one item and keeps the measures right. Says whether the depth must be measured again.
fn remeasure<R>(
    size: &mut usize,
    below: &mut usize,
    item: &mut Value,
    change: impl FnOnce(&mut Value) -> R,
) -> (R, bool) {
    let (was, depth) = (item.size(), item.depth());
    let result = change(item);
    *size = size.saturating_sub(was).saturating_add(item.size());
    *below = item.depth().max(*below);
    (result, depth == *below && item.depth() < depth)
}

fn deepest<'a>(items: impl Iterator<Item = &'a Value>) -> usize {
    items.map(Value::depth).max().unwrap_or(0)
}

/// A list, copied on write.
#[derive(Clone, Debug, Default)]
pub struct List(Arc<Measured<Vec<Value>>>);

impl List {
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn depth(&self) -> usize {
        self.0.below + 1
    }

    /// Where its content lies, which is the same for two lists exactly when they share it.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn push(&mut self, item: Value) {
        let list = Arc::make_mut(&mut self.0);
        list.size = list.size.saturating_add(item.size());
        list.below = list.below.max(item.depth());
        list.items.push(item);
    }

    /// Changes an item in place, if there is one at `index`.
    pub fn update<R>(&mut self, index: usize, change: impl FnOnce(&mut Value) -> R) -> Option<R> {
        let Measured { items, size, below } = Arc::make_mut(&mut self.0);
        let (result, stale) = remeasure(size, below, items.get_mut(index)?, change);
        if stale {
            *below = deepest(items.iter());
        }
        Some(result)
    }

    pub fn into_vec(self) -> Vec<Value> {
        Arc::unwrap_or_clone(self.0).items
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
        let size = items.iter().map(Value::size).fold(0, usize::saturating_add);
        Self(Arc::new(Measured { size, below: deepest(items.iter()), items }))
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

/// Values by name in the order of insertion, copied on write.
#[derive(Clone, Debug)]
pub struct Object(Arc<Measured<Map>>);

impl Object {
    pub fn new() -> Self {
        static EMPTY: LazyLock<Object> = LazyLock::new(|| Object(Arc::default()));
        EMPTY.clone()
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn depth(&self) -> usize {
        self.0.below + 1
    }

    /// Where its content lies, which is the same for two objects exactly when they share it.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn len(&self) -> usize {
        self.0.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.items.is_empty()
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.items.get(key)
    }

    /// The entry at a position in the order of insertion.
    #[inline]
    pub fn get_index(&self, index: usize) -> Option<(&EcoString, &Value)> {
        self.0.items.get_index(index)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&EcoString, &Value)> {
        self.0.items.iter()
    }

    pub fn insert(&mut self, key: impl Into<EcoString>, value: impl Into<Value>) {
        self.update(key.into(), |slot| *slot = value.into());
    }

    /// Changes an entry in place. One that is absent starts as null.
    pub fn update<R>(&mut self, key: EcoString, change: impl FnOnce(&mut Value) -> R) -> R {
        let Measured { items, size, below } = Arc::make_mut(&mut self.0);
        let slot = items.entry(key).or_insert_with_key(|key| {
            *size = size.saturating_add(Value::Null.size() + key.len() + ENTRY);
            Value::Null
        });
        let (result, stale) = remeasure(size, below, slot, change);
        if stale {
            *below = deepest(items.values());
        }
        result
    }
}

impl Default for Object {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.0.items == other.0.items
    }
}

impl<K: Into<EcoString>> FromIterator<(K, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let items: Map = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let size = items.iter().map(|(key, value)| value.size() + key.len() + ENTRY).fold(0, usize::saturating_add);
        Self(Arc::new(Measured { size, below: deepest(items.values()), items }))
    }
}
