//! The entries of an object, in the order of insertion.

use ecow::EcoString;
use indexmap::IndexMap;

use super::Value;

/// Up to this many entries, comparing each key is quicker than hashing one, and an index would double the memory.
const FEW: usize = 8;

#[derive(Clone, Debug)]
pub enum Map {
    Few(Vec<(EcoString, Value)>),
    Many(Box<IndexMap<EcoString, Value, foldhash::fast::RandomState>>),
}

impl Map {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many(entries) => entries.len(),
        }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Few(entries) => entries.iter().find(|(name, _)| name == key).map(|(_, value)| value),
            Self::Many(entries) => entries.get(key),
        }
    }

    #[inline]
    pub fn get_index(&self, index: usize) -> Option<(&EcoString, &Value)> {
        match self {
            Self::Few(entries) => entries.get(index).map(|(key, value)| (key, value)),
            Self::Many(entries) => entries.get_index(index),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&EcoString, &Value)> {
        (0..self.len()).map(|index| self.get_index(index).expect("the index is below the length"))
    }

    /// The value under a key, which is added as null if it is new, and whether it was.
    pub fn entry(&mut self, key: EcoString) -> (&mut Value, bool) {
        if let Self::Few(entries) = self
            && entries.len() >= FEW
        {
            *self = Self::Many(Box::new(entries.drain(..).collect()));
        }
        match self {
            Self::Few(entries) => {
                let known = entries.iter().position(|(name, _)| *name == key);
                entries.extend(known.is_none().then_some((key, Value::Null)));
                let index = known.unwrap_or(entries.len() - 1);
                (&mut entries[index].1, known.is_none())
            }
            Self::Many(entries) => {
                let entry = entries.entry(key);
                let new = matches!(entry, indexmap::map::Entry::Vacant(_));
                (entry.or_default(), new)
            }
        }
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

/// Of two entries with one key, the first gives the place and the last the value.
impl From<Vec<(EcoString, Value)>> for Map {
    fn from(entries: Vec<(EcoString, Value)>) -> Self {
        let repeats = |index: usize| entries[..index].iter().any(|(key, _)| *key == entries[index].0);
        if entries.len() <= FEW && !(1..entries.len()).any(repeats) {
            return Self::Few(entries);
        }
        Self::Many(Box::new(entries.into_iter().collect()))
    }
}
