//! What a model is shown of the scope, and fitting that into its window.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::{
    EcoString, Fault, File, Json, LIMIT, Message, Part, Prompt, Type, Value, eco_format, estimate_tokens, excerpt,
};

use super::scope::{Entry, Origin};
use super::walk::Turn;
use super::{Run, values};
use crate::plan::Reference;
use crate::schema;

/// The fewest tokens in which a value's tag and a useful excerpt fit.
const SMALLEST_SHARE: usize = 120;
/// How many results are always shown unasked. Older ones are set aside so many at a time, so that from one
/// paragraph to the next the start of the prompt mostly stays as a provider has cached it.
const RECENT: usize = 16;
/// The bytes in a token, as [`estimate_tokens`] has it.
pub const TOKEN: usize = 3;

/// Why the scope is being shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To be read: a mentioned file that cannot be is an error.
    Read,
    /// To be read as one text, which can hold no image.
    Text,
    /// To pick arguments from, for which a file's name may be enough.
    Bind,
    /// To choose how much of the statement's own sources to load, so those are not loaded yet.
    Amount,
}

/// One value as a model sees it.
pub struct Shown {
    pub name: EcoString,
    pub about: EcoString,
    pub text: EcoString,
    /// What an argument gets by using it. A failure has nothing to give.
    pub value: Option<Value>,
    pub file: Option<Arc<File>>,
    pub is_mentioned: bool,
    /// Whether an earlier statement gave it.
    pub is_result: bool,
}

/// The values that a statement sees: objects by name, which is the same however they were loaded, then the rest by age.
#[derive(Default)]
pub struct View {
    pub values: Vec<Shown>,
    pub images: Vec<Arc<File>>,
    /// The older results, which are in scope but are shown only when the model asks.
    pub earlier: Vec<Shown>,
}

/// The run's start in its time zone.
pub fn now(run: &Run, pattern: &str) -> String {
    let zone = TimeZone::get(&run.setup.timezone).unwrap_or(TimeZone::UTC);
    Timestamp::from_millisecond(run.setup.started)
        .unwrap_or_default()
        .to_zoned_datetime(zone)
        .strftime(pattern)
        .to_string()
}

impl Shown {
    /// The value in its tag, without its middle if it has more than `most` bytes.
    pub fn tagged(&self, most: usize) -> EcoString {
        let attribute = |name: &str, text: &str| match text {
            "" => String::new(),
            _ => format!(" {name}=\"{}\"", excerpt(text, 240).replace(['"', '<', '>'], "'")),
        };
        let is_cut = self.text.len() > most;
        let size = match &self.value {
            Some(Value::List(items)) => format!("{} items", items.len()),
            _ if is_cut => format!("{} lines", self.text.lines().count()),
            _ => String::new(),
        };
        let size =
            if is_cut { format!("{size}, about {} tokens, shown in part", estimate_tokens(&self.text)) } else { size };
        let attributes =
            [attribute("name", &self.name), attribute("about", &self.about), attribute("size", &size)].concat();
        // Data must not be able to close its own tag and pose as the task.
        eco_format!("<value{attributes}>\n{}\n</value>", shortened(&self.text, most).replace("</value", "<\\/value"))
    }
}

/// The start and the end of a text that has more than `most` bytes.
pub fn shortened(text: &str, most: usize) -> EcoString {
    if text.len() <= most {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(most * 2 / 3), text.ceil_char_boundary(text.len() - most / 3));
    eco_format!("{}\n[… {} bytes are left out here …]\n{}", &text[..head], tail - head, &text[tail..])
}

impl View {
    /// Sets the older results aside, so that a prompt does not grow with its document. Mentioned ones stay.
    pub fn set_aside(&mut self) {
        let results = self.values.iter().filter(|shown| shown.is_result).count();
        let mut old = results.saturating_sub(RECENT) / RECENT * RECENT;
        let mut is_old = |shown: &Shown| shown.is_result && old.checked_sub(1).map(|less| old = less).is_some();
        self.earlier = self.values.extract_if(.., |shown| is_old(shown) && !shown.is_mentioned).collect();
    }

    pub fn names(&self) -> Value {
        self.values.iter().map(|shown| shown.name.clone().into()).collect::<Vec<Value>>().into()
    }

    pub fn tokens(&self) -> usize {
        self.values.iter().map(|shown| estimate_tokens(&shown.text) + tag_tokens(shown)).sum()
    }

    /// The most tokens that each value may take, so that small ones stay whole and large ones share the rest.
    fn share(values: &[&Shown], room: usize) -> usize {
        let mut sizes: Vec<usize> = values.iter().map(|shown| estimate_tokens(&shown.text)).collect();
        sizes.sort_unstable();
        let mut left = room.saturating_sub(values.iter().map(|shown| tag_tokens(shown)).sum());
        for (index, &size) in sizes.iter().enumerate() {
            let share = left / (sizes.len() - index);
            if size > share {
                return share;
            }
            left -= size;
        }
        usize::MAX
    }
}

fn tag_tokens(shown: &Shown) -> usize {
    (shown.name.len() + shown.about.len().min(240) + 120) / TOKEN
}

impl Turn<'_, '_> {
    pub async fn view(&mut self, purpose: Purpose) -> Result<View, Fault> {
        let step = self.step;
        let own: &[Reference] = if purpose == Purpose::Amount { &[] } else { &step.mentions };
        let mut mentioned: Vec<Arc<Entry>> = Vec::new();
        for reference in step.guidance.mentions.iter().chain(own) {
            let Some(entry) = self.entry_if_any(reference).await? else { continue };
            let value = match entry.origin {
                Origin::Failure => None,
                _ => Some(self.value(reference).await?.value),
            };
            mentioned.push(match value.filter(|_| step.settings.only && !reference.fields().is_empty()) {
                Some(field) => {
                    Arc::new(Entry::new(self.run, reference.name(), EcoString::new(), Origin::Given, field)?)
                }
                None => entry,
            });
        }
        let is_mentioned = |entry: &Arc<Entry>| mentioned.iter().any(|it| it.name == entry.name);
        let mut entries: Vec<Arc<Entry>> = Vec::new();
        if step.settings.only {
            for entry in &mentioned {
                if !entries.iter().any(|it| it.name == entry.name) {
                    entries.push(entry.clone());
                }
            }
        } else {
            entries.extend(self.walker.scope.shown().cloned());
        }
        entries.sort_by_cached_key(|entry| match entry.origin {
            Origin::Object(_) => (0, entry.name.clone()),
            _ => (1, EcoString::new()),
        });
        let mut view = View::default();
        for entry in &entries {
            let is_mentioned = is_mentioned(entry);
            // A file that a call merely made is not read until something mentions it.
            let opens = is_mentioned || entry.origin != Origin::Result;
            let strict = is_mentioned && matches!(purpose, Purpose::Read | Purpose::Text);
            let text = if opens {
                self.open(entry, purpose, strict, &mut view.images).await?
            } else {
                values::written(&entry.value)
            };
            let value = (entry.origin != Origin::Failure).then(|| entry.value.clone());
            let (name, about, file) = (entry.name.clone(), entry.about.clone(), entry.file.clone());
            let is_result = matches!(entry.origin, Origin::Result | Origin::Failure);
            view.values.push(Shown { name, about, text, value, file, is_mentioned, is_result });
        }
        Ok(view)
    }

    /// A value followed by the text of each file in it. Its images go beside the text, where they can.
    async fn open(
        &mut self,
        entry: &Entry,
        purpose: Purpose,
        strict: bool,
        images: &mut Vec<Arc<File>>,
    ) -> Result<EcoString, Fault> {
        let (pictures, documents): (Vec<_>, Vec<_>) =
            values::files(&entry.value).into_iter().partition(|file| file.kind == Type::Image);
        match pictures.first() {
            Some(picture) if strict && purpose == Purpose::Text => {
                return Err(Fault::new(
                    "unreadable-file",
                    format!("{} is an image, and this function is given text", picture.name()),
                )
                .hint("ask about it in a prose paragraph, which a model that can see will be shown"));
            }
            _ if purpose == Purpose::Read => images.extend(pictures),
            _ => {}
        }
        if let Some(text) = entry.opened.get() {
            return Ok(text.clone());
        }
        let (mut text, mut is_whole) = (values::written(&entry.value), true);
        for file in &documents {
            match self.unpack(file).await {
                Ok(content) => text.push_str(&format!("\n\nThe text of {}:\n{content}", file.name())),
                Err(fault) if strict || fault.code == LIMIT => return Err(fault),
                Err(fault) => {
                    is_whole = false;
                    text.push_str(&format!("\n\n{fault}"));
                    self.note(fault.message);
                }
            }
        }
        Ok(if is_whole { entry.opened.get_or_init(|| text).clone() } else { text })
    }

    /// The tokens that a prompt may take, leaving the rest of the window for the answer.
    pub fn room(&self) -> usize {
        let window = self.run.setup.window(self.step.role());
        window - (window / 4).min(8192)
    }

    /// Each value in its tag, within so many tokens, then the date. It tells whether anything was cut.
    pub fn fit(&mut self, view: &View, room: usize) -> (Vec<EcoString>, bool) {
        let mut kept: Vec<&Shown> = view.values.iter().collect();
        let mut parts = Vec::new();
        let most = (room / SMALLEST_SHARE).max(1);
        let mut surplus = if view.tokens() > room { kept.len().saturating_sub(most) } else { 0 };
        kept.retain(|shown| shown.is_mentioned || surplus.checked_sub(1).map(|less| surplus = less).is_none());
        let left_out = view.values.len() - kept.len();
        if left_out > 0 {
            parts.push(eco_format!("{left_out} earlier values are left out for lack of room."));
            self.note(format!("{left_out} earlier values did not fit the model's context, and were left out"));
        }
        let share = View::share(&kept, room).saturating_mul(TOKEN);
        let mut is_cut = left_out > 0;
        for shown in kept {
            if shown.text.len() > share {
                is_cut = true;
                self.note(format!(
                    "{} did not fit the model's context: {share} of its {} bytes were shown",
                    shown.name,
                    shown.text.len()
                ));
            }
            parts.push(shown.tagged(share));
        }
        parts.push(eco_format!("<now>{} ({})</now>", now(self.run, "%A %-d %B %Y, %H:%M"), self.run.setup.timezone));
        (parts, is_cut)
    }

    /// Says that a model which cannot or did not ask for the rest is working from excerpts.
    pub fn warn_of_excerpts(&self) {
        let line = self.step.site.place.line();
        self.say(format!("Line {line}: the values do not all fit the model's context, so it sees excerpts of them."));
    }

    /// A prompt with the stable parts first: the rules, the standing guidance, the values, and last the task.
    pub fn prompt(&mut self, rules: &str, view: &View, task: &str, room: usize) -> (Prompt, bool) {
        let system = format!("{rules}\n{}", self.step.guidance.text);
        let task = self.styled(task);
        let (parts, is_cut) = self.fit(view, room.saturating_sub(estimate_tokens(&system) + estimate_tokens(&task)));
        let images = view.images.iter().cloned().map(Part::Image);
        let parts = parts.into_iter().map(Part::Text).chain(images).chain([Part::Text(task)]).collect();
        let (role, system) = (self.step.role().into(), system.trim_end().into());
        (Prompt { role, system, messages: vec![Message::User(parts)], ..Prompt::default() }, is_cut)
    }

    /// A task followed by what the statement's style directives stand for.
    pub fn styled(&self, task: &str) -> EcoString {
        self.step.settings.style.iter().fold(task.into(), |task: EcoString, style| eco_format!("{task}\n{style}"))
    }

    /// Asks for an answer under a schema.
    pub async fn judge(&mut self, rules: &str, view: &View, task: &str, schema: Json) -> Result<Json, Fault> {
        let room = self.room().saturating_sub(estimate_tokens(&schema.to_string()));
        let (prompt, is_cut) = self.prompt(rules, view, task, room);
        if is_cut {
            self.warn_of_excerpts();
        }
        self.ask(prompt.schema(schema)).await?.json.ok_or_else(schema::invalid_answer)
    }
}
