//! The modules that make and change images.

mod edit;
mod editor;
mod endpoint;
mod generator;

use std::io::Cursor;

use image::ImageReader;
use promptscript_core::{CallResult, Failure, Host, Type};
pub use {editor::Editor, endpoint::Endpoint, generator::Generator};

/// Keeps an image as one of the run's files, under the extension that its content calls for.
fn keep(host: &dyn Host, stem: &str, bytes: &[u8]) -> Result<CallResult, Failure> {
    let header = || {
        let format = image::guess_format(bytes).ok()?;
        Some((
            format.extensions_str().first()?,
            ImageReader::with_format(Cursor::new(bytes), format).into_dimensions().ok()?,
        ))
    };
    let (extension, (width, height)) = header().ok_or("what came back is not a PNG, JPEG, GIF or WebP image")?;
    let file = host.create(&format!("{stem}.{extension}"), bytes)?;
    Ok(CallResult::new(Type::Image, file).with("width", width).with("height", height))
}
