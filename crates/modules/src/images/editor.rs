//! `image_editor`: simple changes here, and any other through the images endpoint.

use std::io::Cursor;

use image::codecs::{gif::GifDecoder, jpeg::JpegEncoder};
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use promptscript_core::{CallResult, EffectKind, Failure, File, Host, Invocation, Offer, Param, Type, excerpt};
use serde_json::Map;

use super::Endpoint;
use super::edit::{self, Edit, LONGEST_SIDE};
use super::endpoint::Upload;
use crate::{Arguments, Service};

const JPEG_QUALITY: u8 = 92;

pub struct Editor(pub Option<Endpoint>);

impl Service for Editor {
    fn offers(&self) -> Vec<Offer> {
        let side = |name| {
            let description = "Resize to this many pixels. Given one side alone, the image keeps its shape";
            Param::new(name, Type::Integer, description).range(1.0, LONGEST_SIDE.into())
        };
        let offer = Offer::new("image_editor", [Type::Image], Type::Image)
            .describe("Edit an existing image: darken, lighten, resize, crop, rotate, flip, grey, blur, or any change")
            .examples([
                "Make this photo brighter",
                "Resize the picture to 800x600",
                "Turn it black and white",
                "Remove the car from the background",
                "Crop it tighter",
                "Rotate the scan, it is sideways",
                "Blur the faces",
                "Add a rainbow to the sky",
                "Change the colour of the walls to yellow",
                "Retouch the portrait and fix the red eyes",
                "Make it look like a cartoon",
                "Apply a vintage filter to the result",
                "Then edit the image so that it is darker",
                "Sharpen it and raise the contrast",
                "Erase the stranger on the left",
                "Replace the background with plain white",
                "Restore and colourise this old photograph",
                "Invert its colours",
                "Flip or mirror it",
                "Tint it green",
                "Cover up the licence plate",
                "Give her a hat and glasses",
                "Fix the exposure, it is too pale",
                "Stamp a watermark or caption on it",
                "Hide the sign behind them",
                "Convert it to greyscale or sepia",
            ])
            .param(Param::new("instruction", Type::Text, "The change, in words"))
            .param(side("width"))
            .param(side("height"))
            .effect(EffectKind::Read)
            .ai();
        vec![offer]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let mut file = call.input.as_file().ok_or("image_editor.mod takes an image")?.clone();
        let stem = format!("{}-edited", file.stem());
        let (width, height) = (call.number("width"), call.number("height"));
        let resize = (width.is_some() || height.is_some()).then_some(Edit::Resize { width, height });
        let mut edits = Vec::new();
        match call.words("instruction").map(|words| (words, edit::parse(words))) {
            Some((_, Some(simple))) => edits = simple,
            Some((words, None)) => {
                let endpoint = Endpoint::ready(self.0.as_ref()).map_err(|advice| {
                    let local = "darken, lighten, resize, crop, rotate, flip, grey and blur need none";
                    format!("`{}` needs an image model ({local}): {advice}", excerpt(words, 80))
                })?;
                let upload = match file.mime.as_str() {
                    // OpenAI edits only PNG, JPEG and WebP.
                    "image/gif" => {
                        let bytes = edited(&file, Vec::new(), call.host).await?;
                        Upload { name: format!("{}.png", file.stem()), mime: "image/png".into(), bytes }
                    }
                    mime => Upload { name: file.name().into(), mime: mime.into(), bytes: call.host.read(&file)? },
                };
                let fields = Map::from_iter([("prompt".into(), words.into())]);
                let drawn = endpoint.draw(fields, Some(upload), call.host, &stem).await?;
                match drawn.output.as_file().filter(|_| resize.is_some()) {
                    Some(drawn) => file = drawn.clone(),
                    None => return Ok(drawn),
                }
            }
            None if resize.is_none() => {
                return Err("say what to change, with `instruction`, `width` or `height`".into());
            }
            None => {}
        }
        edits.extend(resize);
        super::keep(call.host, &stem, &edited(&file, edits, call.host).await?)
    }

    fn secrets(&self) -> Vec<String> {
        self.0.iter().filter_map(|endpoint| endpoint.key_env.clone()).collect()
    }
}

/// A file's image after some edits, which are made off the async threads.
async fn edited(file: &File, edits: Vec<Edit>, host: &dyn Host) -> Result<Vec<u8>, Failure> {
    let bytes = host.read(file)?;
    let work = tokio::task::spawn_blocking(move || apply(&bytes, &edits));
    let edited = work.await.unwrap_or_else(|_| Err("it is damaged".into()));
    edited.map_err(|why| format!("{} cannot be edited: {why}", file.name()).into())
}

/// A JPEG stays one. Any other image becomes a PNG, which loses nothing.
fn apply(bytes: &[u8], edits: &[Edit]) -> Result<Vec<u8>, String> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    let image = edits.iter().try_fold(decode(bytes, format)?, |image, edit| edit.apply(image))?;
    let mut encoded = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => image.write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY)),
        _ => image.write_to(&mut encoded, ImageFormat::Png),
    }
    .map_err(|error| error.to_string())?;
    Ok(encoded.into_inner())
}

/// The image the right way up. Its size is checked from its header, before any pixel is decoded.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<DynamicImage, String> {
    let damaged = |error| format!("it is damaged ({error})");
    let decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    edit::check_size(width.into(), height.into())?;
    if format == ImageFormat::Gif
        && GifDecoder::new(Cursor::new(bytes)).map_err(damaged)?.into_frames().nth(1).is_some()
    {
        return Err("it is animated, and an edit would keep only its first frame".into());
    }
    upright(decoder).map_err(damaged)
}

fn upright(mut decoder: impl ImageDecoder) -> ImageResult<DynamicImage> {
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}
