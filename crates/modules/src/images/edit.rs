//! The edits that need no model, and the words that ask for them.
//!
//! An instruction is simple only if every word of it is understood. "Make the sky darker" is not, and
//! must never darken the whole picture.

use image::imageops::{FilterType, interpolate_bilinear};
use image::{DynamicImage, Rgba, RgbaImage};

pub const LONGEST_SIDE: u32 = 16_384;
const MOST_PIXELS: f64 = 64e6;
/// No sentence asks for more, and each one passes over the whole image.
const MOST_EDITS: usize = 16;

/// Words that add nothing to an instruction.
const FILLER: &str = "a an the this that it its my image picture photo photograph pic whole entire overall please can \
    could you make turn convert change set apply add be look of to into in by at so is filter effect more size pixels \
    pixel px degrees degree";

#[derive(Clone, Copy)]
pub enum Edit {
    /// Towards black below 0 and towards white above it, by this share of the way.
    Light(f32),
    Scale(f64),
    Resize {
        width: Option<f64>,
        height: Option<f64>,
    },
    /// From a corner, or else around the centre.
    Crop {
        width: f64,
        height: f64,
        corner: Option<(f64, f64)>,
    },
    /// To this ratio of width to height, around the centre.
    Shape(f64),
    /// Clockwise, in degrees.
    Rotate(f64),
    Mirror,
    Flip,
    Grey,
    /// By a radius in pixels, or else by a share of the usual one.
    Blur {
        radius: Option<f64>,
        strength: f64,
    },
}

/// The edits that an instruction asks for, if all of them are simple.
pub fn parse(instruction: &str) -> Option<Vec<Edit>> {
    let text = instruction.to_lowercase().replace("black and white", "grey").replace("black-and-white", "grey");
    let text = text.replace("counter-", "counter").replace("anti-", "anti").replace("gray", "grey");
    let words = tokens(&text);
    let mut edits = Vec::new();
    for clause in words.split(|word| matches!(*word, "and" | "then" | ";")) {
        let meaningful = clause.iter().filter(|word| !FILLER.split(' ').any(|filler| filler == **word));
        let (numbers, words): (Vec<&str>, Vec<&str>) = meaningful.partition(|word| word.starts_with(starts_number));
        if !(numbers.is_empty() && words.is_empty()) {
            let numbers = numbers.iter().map(|number| number.parse().ok()).collect::<Option<Vec<f64>>>()?;
            edits.push(clause_edit(words, &numbers)?);
        }
    }
    (1..=MOST_EDITS).contains(&edits.len()).then_some(edits)
}

fn starts_number(c: char) -> bool {
    c.is_ascii_digit() || c == '-'
}

/// Words, numbers and `%` or `:`. A comma parts clauses unless a number follows it.
fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r",\s*-?[0-9]+|-?[0-9]+(?:\.[0-9]+)?|\p{L}+|[%:;,×]").expect("a valid pattern")
    });
    let found = TOKEN.find_iter(text).map(|token| token.as_str().trim_start_matches([',', ' ']));
    found.map(|token| if token.is_empty() { ";" } else { token }).filter(|token| !matches!(*token, "x" | "×")).collect()
}

fn clause_edit(mut words: Vec<&str>, numbers: &[f64]) -> Option<Edit> {
    let mut take = |any: &[&str]| {
        let before = words.len();
        words.retain(|word| !any.contains(word));
        words.len() < before
    };
    let strength = match (take(&["slightly", "slight", "bit", "little"]), take(&["much", "very", "lot", "heavily"])) {
        (true, _) => 0.5,
        (_, true) => 2.0,
        _ => 1.0,
    };
    let percent = take(&["%", "percent"]);
    let share = match numbers {
        [] => Some(0.3 * strength as f32),
        [n] if percent && (0.0..=100.0).contains(n) => Some(*n as f32 / 100.0),
        _ => None,
    };
    let edit = if take(&["darken", "darker", "dark", "dim", "dimmer"]) {
        Edit::Light(-share?)
    } else if take(&["lighten", "lighter", "brighten", "brighter", "bright"]) {
        take(&["up"]);
        Edit::Light(share?)
    } else if take(&["brightness"]) {
        match (take(&["increase", "raise"]), take(&["decrease", "reduce", "lower"])) {
            (up, down) if up != down => Edit::Light(if up { share? } else { -share? }),
            _ => return None,
        }
    } else if take(&["grey", "greyscale", "monochrome", "desaturate"]) && numbers.is_empty() {
        take(&["scale"]);
        Edit::Grey
    } else if take(&["blur", "blurry", "blurred", "soften"]) && numbers.len() < 2 && !percent {
        take(&["radius", "with", "gaussian"]);
        Edit::Blur { radius: numbers.first().copied(), strength }
    } else if take(&["upside"]) && numbers.is_empty() {
        take(&["down", "rotate", "flip"]);
        Edit::Rotate(180.0)
    } else if take(&["flip", "mirror"]) && numbers.is_empty() {
        take(&["horizontally", "horizontal"]);
        if take(&["vertically", "vertical"]) { Edit::Flip } else { Edit::Mirror }
    } else if take(&["crop"]) {
        take(&["centre", "center", "middle", "from"]);
        match (numbers, take(&["square"]), take(&[":"])) {
            _ if percent => return None,
            ([], true, _) => Edit::Shape(1.0),
            (&[across, down], _, true) if across > 0.0 && down > 0.0 => Edit::Shape(across / down),
            (&[width, height], _, false) => Edit::Crop { width, height, corner: None },
            (&[width, height, x, y], _, false) => Edit::Crop { width, height, corner: Some((x, y)) },
            _ => return None,
        }
    } else if let (back, forth) = (take(&["left", "counterclockwise", "anticlockwise"]), take(&["right", "clockwise"]))
        && (take(&["rotate"]) || back || forth)
    {
        let degrees = if let [degrees] = numbers { *degrees } else { numbers.is_empty().then_some(90.0)? };
        (degrees.is_finite() && !percent).then_some(Edit::Rotate(if back { -degrees } else { degrees }))?
    } else {
        let asked = take(&["resize", "scale", "shrink", "reduce", "enlarge", "down", "up"]);
        match (numbers, take(&["wide", "width"]), take(&["high", "tall", "height"])) {
            ([], false, false) if take(&["half", "halve", "smaller"]) => Edit::Scale(0.5),
            ([], false, false) if take(&["double", "twice", "bigger", "larger"]) => Edit::Scale(2.0),
            ([n], false, false) if asked && percent => Edit::Scale(n / 100.0),
            _ if percent => return None,
            (&[width, height], false, false) => Edit::Resize { width: Some(width), height: Some(height) },
            (&[width], true, false) => Edit::Resize { width: Some(width), height: None },
            (&[height], false, true) => Edit::Resize { width: None, height: Some(height) },
            _ => return None,
        }
    };
    words.is_empty().then_some(edit)
}

/// Refuses a size that is empty or would take too much memory.
pub fn check_size(width: f64, height: f64) -> Result<(u32, u32), String> {
    let (width, height) = (width.round(), height.round());
    if width.min(height) < 1.0 || width.max(height) > LONGEST_SIDE.into() || width * height > MOST_PIXELS {
        let limit = format!("1 to {LONGEST_SIDE} pixels a side, and {} million in all", MOST_PIXELS / 1e6);
        return Err(format!("{width}x{height} is outside the limit of {limit}"));
    }
    Ok((width as u32, height as u32))
}

impl Edit {
    pub fn apply(self, image: DynamicImage) -> Result<DynamicImage, String> {
        let (across, down) = (f64::from(image.width()), f64::from(image.height()));
        Ok(match self {
            Self::Light(share) => light(image, share),
            Self::Scale(factor) => return Self::Resize { width: Some(across * factor), height: None }.apply(image),
            Self::Resize { width, height } => {
                let in_step = |other: Option<f64>, ratio: f64| other.map_or(1.0, |other| (other * ratio).max(1.0));
                let (width, height) = check_size(
                    width.unwrap_or(in_step(height, across / down)),
                    height.unwrap_or(in_step(width, down / across)),
                )?;
                // The height is changed first, which at the old width could be far larger than either image.
                let image = if width < image.width() && height > image.height() {
                    image.resize_exact(width, image.height(), FilterType::CatmullRom)
                } else {
                    image
                };
                image.resize_exact(width, height, FilterType::CatmullRom)
            }
            Self::Shape(ratio) => {
                let (width, height) = (across.min(down * ratio), down.min(across / ratio));
                return Self::Crop { width, height, corner: None }.apply(image);
            }
            Self::Crop { width, height, corner } => {
                let (x, y) = corner.unwrap_or(((across - width) / 2.0, (down - height) / 2.0));
                if x.min(y) < 0.0 || x + width > across || y + height > down {
                    return Err(format!("a crop of {width}x{height} there does not fit in its {across}x{down} pixels"));
                }
                let (width, height) = check_size(width, height)?;
                image.crop_imm(x as u32, y as u32, width, height)
            }
            Self::Rotate(degrees) => match degrees.rem_euclid(360.0) {
                0.0 => image,
                90.0 => image.rotate90(),
                180.0 => image.rotate180(),
                270.0 => image.rotate270(),
                other => tilt(image, other)?,
            },
            Self::Mirror => image.fliph(),
            Self::Flip => image.flipv(),
            Self::Grey => image.grayscale(),
            Self::Blur { radius, strength } => {
                let usual = (across.max(down) / 200.0).max(1.5) * strength;
                image.fast_blur(radius.unwrap_or(usual).clamp(0.5, 500.0) as f32)
            }
        })
    }
}

/// Turns an image on a canvas that holds all of it. The corners are transparent, or white in a JPEG.
fn tilt(image: DynamicImage, degrees: f64) -> Result<DynamicImage, String> {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let (across, down) = (f64::from(image.width()), f64::from(image.height()));
    let (width, height) = check_size(across * cos.abs() + down * sin.abs(), across * sin.abs() + down * cos.abs())?;
    let (source, centre) = (image.into_rgba8(), |side: f64| (side - 1.0) / 2.0);
    let pixel = |x: u32, y: u32| {
        let (x, y) = (f64::from(x) - centre(width.into()), f64::from(y) - centre(height.into()));
        let (x, y) = (x * cos + y * sin + centre(across), y * cos - x * sin + centre(down));
        interpolate_bilinear(&source, x as f32, y as f32).unwrap_or(Rgba([255, 255, 255, 0]))
    };
    Ok(RgbaImage::from_fn(width, height, pixel).into())
}

/// Moves each colour a share of the way to black or white, which keeps detail that adding would clip.
fn light(image: DynamicImage, share: f32) -> DynamicImage {
    let goal = if share < 0.0 { 0.0 } else { 255.0 };
    let levels: [u8; 256] =
        std::array::from_fn(|level| (level as f32 + (goal - level as f32) * share.abs()).round() as u8);
    let shift = |colours: &mut [u8]| colours.iter_mut().for_each(|level| *level = levels[usize::from(*level)]);
    if image.color().has_alpha() {
        let mut pixels = image.into_rgba8();
        pixels.pixels_mut().for_each(|pixel| shift(&mut pixel.0[..3]));
        return pixels.into();
    }
    let mut pixels = image.into_rgb8();
    shift(&mut pixels);
    pixels.into()
}
