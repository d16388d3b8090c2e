//! The images and equations of one document. Nothing is ever fetched.

use std::collections::HashMap;
use std::sync::Arc;

use promptscript_core::units::show_size;
use promptscript_core::{Failure, File, Host, excerpt};
use pulldown_cmark::{Event, Tag};

use super::events::parser;
use super::parts::{Part, image};
use crate::latex::render::{Setting, render};
use crate::picture::Picture;

/// The most bytes of images in one document, counting each time that one is shown.
const MAX_BYTES: usize = 128 << 20;
/// Past this many, further warnings say nothing new.
const MAX_WARNINGS: usize = 20;

#[derive(Default)]
pub struct Pictures {
    /// The files that have been read and not yet decoded, with their names, by path.
    files: HashMap<String, (String, Vec<u8>)>,
    /// By a file's path, or by an equation's TeX between its dollar signs.
    decoded: HashMap<String, Arc<Picture>>,
    shown: usize,
    pub warnings: Vec<String>,
}

impl Pictures {
    /// Reads every image file that the parts name and the run may see.
    pub fn load(parts: &[Part], host: &dyn Host) -> Result<Self, Failure> {
        let (mut pictures, mut size) = (Self::default(), 0);
        let mut read = |path: &str, file: &File| {
            if !pictures.files.contains_key(path) {
                size += file.size as usize;
                within_limit(size)?;
                pictures.files.insert(path.into(), (file.stem().into(), host.read(file)?));
            }
            Ok::<(), Failure>(())
        };
        for part in parts {
            match part {
                Part::Image(file) => read(&file.path, file)?,
                Part::Table(table) => {
                    table.rows.iter().flatten().filter_map(image).try_for_each(|file| read(&file.path, file))?;
                }
                Part::Markdown(text) if text.contains("![") => {
                    for event in parser(text) {
                        if let Event::Start(Tag::Image { dest_url: path, .. }) = event
                            && !path.contains("://")
                            && let Ok(file) = host.find(&path)
                        {
                            read(&path, &file)?;
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(pictures)
    }

    /// The image at a path, or `None` and a warning if it is no file that the run may see.
    pub fn file(&mut self, path: &str) -> Result<Option<Arc<Picture>>, Failure> {
        if let Some((name, bytes)) = self.files.remove(path) {
            let unusable = |error| Failure::new(format!("cannot use {path} as an image: {error}")).kind("invalid");
            self.decoded.insert(path.into(), Arc::new(Picture::new(bytes, &name).map_err(unusable)?));
        }
        if !self.decoded.contains_key(path) {
            self.warn(format!(
                "the image {} is not a file of this run, so its description stands for it",
                excerpt(path, 80)
            ));
        }
        self.show(path)
    }

    /// The key of an equation's picture, or `None` and a warning if its TeX cannot be set.
    pub fn equation(&mut self, tex: &str, display: bool) -> Result<Option<String>, Failure> {
        let (key, setting) =
            if display { (format!("$${tex}$$"), Setting::DISPLAY) } else { (format!("${tex}$"), Setting::INLINE) };
        if !self.decoded.contains_key(&key) {
            match render(tex, Setting { size: Setting::INLINE.size, ..setting }) {
                Ok(equation) => {
                    let mut picture = Picture::new(equation.png, tex).map_err(|error| error.to_string())?;
                    picture.depth = equation.depth;
                    self.decoded.insert(key.clone(), Arc::new(picture));
                }
                Err(failure) => self.warn(format!("{failure}; it is shown as text")),
            }
        }
        Ok(self.show(&key)?.map(|_| key))
    }

    /// A picture that [`Self::file`] or [`Self::equation`] has already given.
    pub fn get(&self, key: &str) -> Option<&Arc<Picture>> {
        self.decoded.get(key)
    }

    fn show(&mut self, key: &str) -> Result<Option<Arc<Picture>>, Failure> {
        let picture = self.decoded.get(key).cloned();
        self.shown += picture.as_ref().map_or(0, |picture| picture.bytes.len());
        within_limit(self.shown).map(|()| picture)
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

fn within_limit(size: usize) -> Result<(), Failure> {
    if size > MAX_BYTES {
        let message = format!("the images are larger than {} together: resize them", show_size(MAX_BYTES as u64));
        return Err(Failure::new(message).kind("too_large"));
    }
    Ok(())
}
