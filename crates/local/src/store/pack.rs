//! The prepared file: a model in the very form that the kernels read, mapped into memory.
//!
//! It holds named entries, then a JSON index, then the index's length and checksum.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::Mmap;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::math::{Linear, Norm, on_all_cores, vectorised};

/// Entries start on a cache line.
const ALIGNMENT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// What the file was made from, and how.
    stamp: String,
    entries: BTreeMap<String, Range<usize>>,
    checksums: Vec<(Range<usize>, u64)>,
}

/// A prepared file, open for reading.
pub struct Pack {
    path: PathBuf,
    map: Arc<Mmap>,
    index: Index,
}

impl Pack {
    /// Opens the file if it is there, was finished, and carries `stamp`. It reads only the index.
    pub fn open(path: &Path, stamp: &str) -> Option<Self> {
        #[expect(unsafe_code, reason = "mapping is what makes loading instant, and shares memory between processes")]
        // SAFETY: a prepared file is only ever replaced by a rename, never changed in place.
        let map = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        let (body, footer) = map.split_last_chunk::<16>()?;
        let [length, expected]: [u64; 2] = bytemuck::cast(*footer);
        let text = &body[body.len().checked_sub(usize::try_from(length).ok()?)?..];
        let index: Index = serde_json::from_slice(text).ok().filter(|_| checksum(text) == expected)?;
        let fits = index.entries.values().all(|range| range.end <= body.len());
        (fits && index.stamp == stamp).then(|| Self { path: path.into(), map: Arc::new(map), index })
    }

    /// Whether every byte is as it was written.
    pub fn is_intact(&self) -> bool {
        let holds = |(range, sum): &(Range<usize>, u64)| self.map.get(range.clone()).map(checksum) == Some(*sum);
        on_all_cores(|| self.index.checksums.par_iter().all(holds))
    }

    pub fn find<T: Pod>(&self, name: &str) -> Option<Mapped<T>> {
        Some(Mapped { map: self.map.clone(), range: self.index.entries.get(name)?.clone(), item: PhantomData })
    }

    pub fn get<T: Pod>(&self, name: &str) -> Result<Mapped<T>> {
        self.find(name).ok_or_else(|| self.damaged(format!("it has no {name}")))
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.get(name)?).map_err(|error| self.damaged(error))
    }

    pub fn linear(&self, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        Ok(Linear::new(self.get(&format!("{name}.weight"))?, self.find(&format!("{name}.bias")), outputs, inputs))
    }

    pub fn norm(&self, name: &str, epsilon: f32) -> Result<Norm> {
        Ok(Norm { weight: self.get(&format!("{name}.weight"))?, bias: self.find(&format!("{name}.bias")), epsilon })
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::damaged(&self.path, cause)
    }
}

/// An entry of a prepared file, as a slice that keeps the file mapped.
pub struct Mapped<T> {
    map: Arc<Mmap>,
    range: Range<usize>,
    item: PhantomData<T>,
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.range.clone()])
    }
}

/// Writes a prepared file under another name, and renames it when it is whole.
pub struct PackWriter<'a> {
    file: BufWriter<File>,
    partial: PathBuf,
    written: usize,
    index: Index,
    cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> PackWriter<'a> {
    /// The caller holds the model's lock, so what a killed process left behind is simply overwritten.
    pub fn create(path: &Path, cancelled: &'a (dyn Fn() -> bool + Sync)) -> Result<Self> {
        let partial = path.with_added_extension("partial");
        let file = BufWriter::new(File::create(&partial).map_err(Error::write(&partial))?);
        Ok(Self { file, partial, written: 0, index: Index::default(), cancelled })
    }

    /// Starts an entry, or adds to it if it was the last one written.
    pub fn put<T: Pod>(&mut self, name: &str, items: &[T]) -> Result<()> {
        if (self.cancelled)() {
            return Err(Error::Stopped);
        }
        if !self.index.entries.contains_key(name) {
            self.write(&[0; ALIGNMENT][..self.written.next_multiple_of(ALIGNMENT) - self.written])?;
        }
        let (start, bytes) = (self.written, bytemuck::cast_slice(items));
        self.write(bytes)?;
        self.index.checksums.push((start..self.written, checksum(bytes)));
        self.index.entries.entry(name.into()).or_insert(start..start).end = self.written;
        Ok(())
    }

    pub fn put_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put(name, &self.encode(value)?)
    }

    /// There is no sync: what a power cut spoils fails its checksum and is made again.
    pub fn finish(mut self, path: &Path, stamp: &str) -> Result<()> {
        self.index.stamp = stamp.into();
        let index = self.encode(&self.index)?;
        self.write(&index)?;
        self.write(bytemuck::bytes_of(&[index.len() as u64, checksum(&index)]))?;
        self.file.flush().and_then(|()| std::fs::rename(&self.partial, path)).map_err(Error::write(path))
    }

    fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>> {
        serde_json::to_vec(value).map_err(|error| Error::write(&self.partial)(error.into()))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len();
        self.file.write_all(bytes).map_err(Error::write(&self.partial))
    }
}

impl Drop for PackWriter<'_> {
    fn drop(&mut self) {
        // After `finish` there is nothing to remove.
        let _ = std::fs::remove_file(&self.partial);
    }
}

/// Fletcher's checksum on eight lanes of 64 bits. It runs as fast as memory, so every load can afford it.
pub fn checksum(bytes: &[u8]) -> u64 {
    let (lines, rest) = bytes.as_chunks::<64>();
    let (mut sums, mut sums_of_sums) = ([0u64; 8], [0u64; 8]);
    vectorised!(for line in lines {
        for (lane, word) in bytemuck::cast::<_, [u64; 8]>(*line).into_iter().enumerate() {
            sums[lane] = sums[lane].wrapping_add(word);
            sums_of_sums[lane] = sums_of_sums[lane].wrapping_add(sums[lane]);
        }
    });
    let words = sums.into_iter().chain(sums_of_sums).chain(rest.iter().map(|byte| u64::from(*byte)));
    words.fold(bytes.len() as u64, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
