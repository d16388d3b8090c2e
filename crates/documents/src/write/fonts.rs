//! The system's fonts, and which one shows a character.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use fontdb::{Database, FaceInfo, ID, Stretch, Style, Weight};
use promptscript_core::Failure;
use rustybuzz::ttf_parser;
use unicode_script::{Script, UnicodeScript};

/// The families for ordinary text and for code, best first.
const SANS: [&str; 6] = ["Noto Sans", "Liberation Sans", "Arial", "Helvetica", "Segoe UI", "DejaVu Sans"];
const MONO: [&str; 6] = ["Noto Sans Mono", "Liberation Mono", "Menlo", "Consolas", "DejaVu Sans Mono", "Courier New"];

struct System {
    database: Database,
    /// The file of each face, read when it is first used.
    files: HashMap<ID, OnceLock<Vec<u8>>>,
}

static SYSTEM: LazyLock<System> = LazyLock::new(|| {
    let mut database = Database::new();
    database.load_system_fonts();
    System { files: database.faces().map(|face| (face.id, OnceLock::new())).collect(), database }
});

/// What is wanted of a font, besides having the character.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Look {
    pub bold: bool,
    pub italic: bool,
    pub mono: bool,
}

/// A font, for shaping and for drawing.
pub struct Font {
    pub shaper: rustybuzz::Face<'static>,
    pub pdf: krilla::text::Font,
}

/// The fonts of one document.
#[derive(Default)]
pub struct Fonts {
    loaded: Vec<(ID, Font)>,
    /// The fonts that have served each script, in the order that they were needed.
    serving: HashMap<(Script, Look), Vec<usize>>,
}

impl Fonts {
    pub fn get(&self, index: usize) -> &Font {
        &self.loaded[index].1
    }

    pub fn has(&self, index: usize, c: char) -> bool {
        self.get(index).shaper.glyph_index(c).is_some()
    }

    /// The index of the font for a character in text of a script.
    pub fn choose(&mut self, c: char, script: Script, look: Look) -> Result<usize, Failure> {
        let known = self.serving.get(&(script, look)).and_then(|known| known.iter().find(|&&index| self.has(index, c)));
        if let Some(&index) = known {
            return Ok(index);
        }
        let index = candidates(c, script, look).find_map(|face| self.load(face)).ok_or_else(|| missing(c))?;
        self.serving.entry((script, look)).or_default().push(index);
        Ok(index)
    }

    fn load(&mut self, face: &FaceInfo) -> Option<usize> {
        if let Some(index) = self.loaded.iter().position(|(id, _)| *id == face.id) {
            return Some(index);
        }
        let read = || SYSTEM.database.with_face_data(face.id, |data, _| data.to_vec()).unwrap_or_default();
        let data: &'static [u8] = SYSTEM.files.get(&face.id)?.get_or_init(read);
        let shaper = rustybuzz::Face::from_slice(data, face.index)?;
        self.loaded.push((face.id, Font { shaper, pdf: krilla::text::Font::new(data.into(), face.index)? }));
        Some(self.loaded.len() - 1)
    }
}

fn missing(c: char) -> Failure {
    let script = match c.script() {
        Script::Common | Script::Inherited | Script::Unknown => String::new(),
        script => format!(" of the {} script", script.full_name()),
    };
    let message = format!(
        "no font on this system has the character {c:?} (U+{:04X}){script}: install one that does, such as a Noto font",
        u32::from(c)
    );
    Failure::new(message).kind("missing_glyph")
}

/// The faces that have a character, best first.
fn candidates(c: char, script: Script, look: Look) -> impl Iterator<Item = &'static FaceInfo> {
    let made_for_script = match script {
        Script::Han | Script::Bopomofo => "Noto Sans CJK SC".into(),
        Script::Hiragana | Script::Katakana => "Noto Sans CJK JP".into(),
        Script::Hangul => "Noto Sans CJK KR".into(),
        other => format!("Noto Sans {}", other.full_name()),
    };
    let mono = MONO.into_iter().filter(|_| look.mono);
    let families: Vec<&str> = [made_for_script.as_str()].into_iter().chain(mono).chain(SANS).collect();
    let mut faces: Vec<&FaceInfo> =
        SYSTEM.database.faces().filter(|face| !face.post_script_name.contains("LastResort")).collect();
    faces.sort_by_cached_key(|face| {
        let family = face.families.first().map_or("", |(name, _)| name);
        let weight = if look.bold { Weight::BOLD } else { Weight::NORMAL };
        (
            families.iter().position(|wanted| *wanted == family).unwrap_or(usize::MAX),
            (!family.contains("Sans"), face.stretch != Stretch::Normal),
            (face.weight.0.abs_diff(weight.0), (face.style != Style::Normal) != look.italic),
            &face.post_script_name,
        )
    });
    let has =
        move |data: &[u8], index| ttf_parser::Face::parse(data, index).is_ok_and(|face| face.glyph_index(c).is_some());
    faces.into_iter().filter(move |face| SYSTEM.database.with_face_data(face.id, has) == Some(true))
}
