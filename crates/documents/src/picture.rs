//! Images as documents hold them.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

/// The PNG keyword under which an equation keeps its TeX.
pub const DESCRIPTION: &str = "Description";
pub const INCHES_PER_METRE: f32 = 39.370_08;
/// The most pixels that an image may have.
const MAX_PIXELS: u64 = 64_000_000;
/// The resolution of an image that states none.
const SCREEN_DPI: f32 = 96.0;

/// A PNG or JPEG image.
pub struct Picture {
    pub bytes: Vec<u8>,
    pub format: ImageFormat,
    /// Its natural width and height, in points.
    size: (f32, f32),
    /// What it shows, for those who cannot see it.
    pub description: String,
    /// How much of its height hangs below the baseline of a line of text.
    pub depth: f32,
}

impl Picture {
    /// Reads an image. It is turned upright, and made PNG if it is in a format that documents do not share.
    pub fn new(mut bytes: Vec<u8>, name: &str) -> ImageResult<Self> {
        let mut format = image::guess_format(&bytes)?;
        let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
        let (width, height) = decoder.dimensions();
        if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
            return Err(std::io::Error::other(format!(
                "it has {width} by {height} pixels; the most is {MAX_PIXELS} in all"
            ))
            .into());
        }
        let orientation = decoder.orientation()?;
        // Decoding it whole finds damage now, which otherwise only the document's reader would see.
        let mut image = DynamicImage::from_decoder(decoder)?;
        let (dpi, description) = png_details(&bytes);
        if orientation != Orientation::NoTransforms || !matches!(format, ImageFormat::Png | ImageFormat::Jpeg) {
            image.apply_orientation(orientation);
            format = if format == ImageFormat::Jpeg { format } else { ImageFormat::Png };
            bytes.clear();
            image.write_to(Cursor::new(&mut bytes), format)?;
        }
        let points = |pixels: u32| pixels as f32 * 72.0 / dpi.unwrap_or(SCREEN_DPI);
        let size = (points(image.width()), points(image.height()));
        Ok(Self { bytes, format, size, description: description.unwrap_or_else(|| name.into()), depth: 0.0 })
    }

    /// Its width and height in points, made smaller if they do not fit.
    pub fn fit(&self, width: f32, height: f32) -> (f32, f32) {
        let scale = (width / self.size.0).min(height / self.size.1).min(1.0);
        (self.size.0 * scale, self.size.1 * scale)
    }

    /// The image as an address that needs no other file.
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.format.to_mime_type(), BASE64_STANDARD.encode(&self.bytes))
    }
}

/// The resolution and the description that a PNG states.
fn png_details(bytes: &[u8]) -> (Option<f32>, Option<String>) {
    let Ok(reader) = png::Decoder::new(Cursor::new(bytes)).read_info() else { return (None, None) };
    let info = reader.info();
    let dpi =
        info.pixel_dims.filter(|dims| dims.unit == png::Unit::Meter).map(|dims| dims.xppu as f32 / INCHES_PER_METRE);
    let description = info.utf8_text.iter().find(|chunk| chunk.keyword == DESCRIPTION);
    (dpi.filter(|&dpi| dpi >= 30.0), description.and_then(|chunk| chunk.get_text().ok()))
}
