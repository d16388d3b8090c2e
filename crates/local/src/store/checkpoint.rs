//! Reading a model's published weights, a few rows at a time so that memory stays small.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use candle_core::Device;
use candle_core::quantized::{GgmlDType, ggml_file};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use promptscript_core::Json;
use serde::Deserialize;

use super::{PackWriter, source};
use crate::error::{Error, Result};
use crate::math::attention::Stored;
use crate::math::{Precision, WIDTH, on_all_cores, quantise};

/// The rows that are converted at once.
const CHUNK_ROWS: usize = 16 * WIDTH;

/// Where a tensor's numbers are.
#[derive(Clone)]
pub struct Tensor {
    pub file: PathBuf,
    pub offset: u64,
    pub format: GgmlDType,
    pub shape: Vec<usize>,
}

/// A tensor in the header of a safetensors file.
#[derive(Deserialize)]
pub struct Listed {
    pub dtype: String,
    pub shape: Vec<usize>,
    pub data_offsets: (u64, u64),
}

/// The tensors that a safetensors file lists, with offsets from the file's start.
pub fn list_safetensors(mut file: impl Read) -> std::io::Result<HashMap<String, Listed>> {
    const LARGEST_HEADER: u64 = 100 << 20;
    let (mut length, mut header) = ([0; 8], Vec::new());
    file.read_exact(&mut length)?;
    let start = 8 + file.take(u64::from_le_bytes(length).min(LARGEST_HEADER)).read_to_end(&mut header)? as u64;
    let mut entries: HashMap<String, Json> = serde_json::from_slice(&header)?;
    entries.remove("__metadata__");
    let listed = entries.into_iter().map(|(name, entry)| {
        let Listed { dtype, shape, data_offsets: (from, to) } = Listed::deserialize(entry)?;
        Ok((name, Listed { dtype, shape, data_offsets: (from.saturating_add(start), to.saturating_add(start)) }))
    });
    listed.collect()
}

/// A model's tensors, under the names that Hugging Face gives them.
pub struct Checkpoint(pub HashMap<String, Tensor>);

impl Checkpoint {
    /// The safetensors files of a folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut tensors = HashMap::new();
        for path in source::files(folder) {
            if !path.file_name().and_then(|name| name.to_str()).is_some_and(source::is_weights) {
                continue;
            }
            let file = File::open(&path).map_err(Error::read(&path))?;
            for (name, listed) in list_safetensors(file).map_err(|error| Error::damaged(&path, error))? {
                let format = match listed.dtype.as_str() {
                    "F32" => GgmlDType::F32,
                    "F16" => GgmlDType::F16,
                    "BF16" => GgmlDType::BF16,
                    _ => continue,
                };
                let tensor = Tensor { file: path.clone(), offset: listed.data_offsets.0, format, shape: listed.shape };
                tensors.insert(name, tensor);
            }
        }
        if tensors.is_empty() {
            Err(Error::Lacks("weights in the safetensors format".into()))
        } else {
            Ok(Self(tensors))
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A tensor, if it has the shape that the configuration implies and its file is long enough.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<&Tensor> {
        let tensor = self.0.get(name).ok_or_else(|| Error::Lacks(format!("floating-point weights for {name}")))?;
        if tensor.shape != shape {
            let found = &tensor.shape;
            return Err(Error::Unsupported(format!("{name} is {found:?}, but its configuration says {shape:?}")));
        }
        let length = tensor.file.metadata().map_err(Error::read(&tensor.file))?.len();
        let count = shape.iter().fold(1, |count: usize, size| count.saturating_mul(*size));
        match tensor.offset.saturating_add(tensor.bytes(count) as u64) <= length {
            true => Ok(tensor),
            false => Err(Error::damaged(&tensor.file, "it ends early")),
        }
    }

    /// All the numbers of a small tensor.
    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.tensor(name, shape)?.read(0..shape.iter().product())
    }

    /// Copies a vector, padded to whole lanes.
    pub fn copy_vector(&self, name: &str, length: usize, pack: &mut PackWriter) -> Result<()> {
        let mut values = self.read(name, &[length])?;
        values.resize(length.next_multiple_of(WIDTH), 0.0);
        pack.put(name, &values)
    }

    /// Copies the weight and the bias of a layer normalisation.
    pub fn copy_norm(&self, name: &str, length: usize, pack: &mut PackWriter) -> Result<()> {
        ["weight", "bias"].iter().try_for_each(|part| self.copy_vector(&format!("{name}.{part}"), length, pack))
    }

    /// Quantises a matrix. `change` may first alter each run of rows, given the first one's number.
    pub fn copy_matrix(
        &self,
        name: &str,
        [outputs, inputs]: [usize; 2],
        precision: Precision,
        pack: &mut PackWriter,
        change: impl Fn(usize, &mut [f32]),
    ) -> Result<()> {
        let tensor = self.tensor(name, &[outputs, inputs])?;
        for first in (0..outputs).step_by(CHUNK_ROWS) {
            let mut values = tensor.read(first * inputs..outputs.min(first + CHUNK_ROWS) * inputs)?;
            change(first, &mut values);
            pack.put(name, &on_all_cores(|| quantise(&values, inputs, precision)))?;
        }
        Ok(())
    }
}

impl Tensor {
    fn bytes(&self, count: usize) -> usize {
        (count / self.format.block_size()).saturating_mul(self.format.type_size())
    }

    fn read(&self, numbers: Range<usize>) -> Result<Vec<f32>> {
        // Words rather than bytes, so that the buffer is aligned for every format.
        let length = self.bytes(numbers.len());
        let mut words = vec![0u32; length.div_ceil(4)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..length];
        let mut file = File::open(&self.file).map_err(Error::read(&self.file))?;
        let start = SeekFrom::Start(self.offset + self.bytes(numbers.start) as u64);
        file.seek(start).and_then(|_| file.read_exact(bytes)).map_err(Error::read(&self.file))?;
        let values: Vec<f32> = match self.format {
            GgmlDType::F16 => bytemuck::cast_slice::<u8, f16>(bytes).to_f32_vec(),
            GgmlDType::BF16 => bytemuck::cast_slice::<u8, bf16>(bytes).iter().map(|number| number.widen()).collect(),
            format => ggml_file::qtensor_from_ggml(format, bytes, vec![numbers.len()], &Device::Cpu)
                .and_then(|tensor| tensor.dequantize(&Device::Cpu)?.to_vec1())
                .map_err(|error| Error::damaged(&self.file, error))?,
        };
        match values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            true => Ok(values),
            false => Err(Error::damaged(&self.file, "some weights are not numbers")),
        }
    }
}
