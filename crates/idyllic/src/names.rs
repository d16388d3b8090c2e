//! What the names in a document stand for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use promptscript_core::{
    EcoString, EventOffer, Fault, Manifest, ObjectInfo, ObjectKind, Offer, Resolver, eco_format, excerpt, nearest,
};

use crate::survey::{Probe, Spot};
use crate::tree::{Builtin, Change, Target};

/// The event of a timer.
pub const TIME: &str = "time";
/// The events that the runtime itself announces.
pub const RUN_EVENTS: [&str; 2] = ["run.failed", "run.waiting"];

/// A name without what a mention ignores: letter case, underscores and hyphens.
pub fn key(name: &str) -> EcoString {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// The item with exactly this name, or else the first whose name a mention cannot tell from it.
pub fn find<T>(name: &str, items: impl Iterator<Item = T> + Clone, name_of: impl Fn(&T) -> &str) -> Option<T> {
    let wanted = key(name);
    items
        .clone()
        .find(|item| name_of(item) == name)
        .or_else(|| items.into_iter().find(|item| key(name_of(item)) == wanted))
}

type Found = Option<Result<Arc<Manifest>, Fault>>;

/// The project's names and the document's own. It asks the project about each name once.
pub struct Names<'a> {
    pub resolver: &'a dyn Resolver,
    objects: HashMap<EcoString, Vec<&'a ObjectInfo>>,
    modules: HashMap<EcoString, Found>,
    /// Every module's name, by key.
    module_names: Option<BTreeMap<EcoString, EcoString>>,
    /// What `#as` and `for each` have named so far, by key. The checker knows their scopes.
    values: BTreeMap<EcoString, EcoString>,
    /// What an editor wants to know of the name at one place, if one is asking.
    pub probe: Option<Probe>,
}

impl<'a> Names<'a> {
    pub fn new(resolver: &'a dyn Resolver) -> Self {
        let mut objects: HashMap<_, Vec<_>> = HashMap::new();
        for object in resolver.objects() {
            objects.entry(key(&object.name)).or_default().push(object);
        }
        Self { resolver, objects, modules: HashMap::new(), module_names: None, values: BTreeMap::new(), probe: None }
    }

    /// Tells an editor what stands at its cursor, if that is in this span.
    pub fn spot(&mut self, span: &Range<usize>, spot: impl FnOnce() -> Spot) {
        if let Some(probe) = self.probe.as_mut().filter(|probe| (span.start..=span.end).contains(&probe.offset)) {
            probe.spot = Some((span.clone(), spot()));
        }
    }

    pub fn declare(&mut self, name: &EcoString) {
        self.values.entry(key(name)).or_insert_with(|| name.clone());
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.values.contains_key(&key(name))
    }

    pub fn forget_values(&mut self) {
        self.values.clear();
    }

    pub fn object(&self, name: &str) -> Option<&'a ObjectInfo> {
        find(name, self.objects.get(&key(name))?.iter().copied(), |object| &object.name)
    }

    /// The module with exactly this name.
    pub fn exact_module(&mut self, name: &str) -> Found {
        self.modules.entry(name.into()).or_insert_with(|| self.resolver.module(name)).clone()
    }

    /// Tries the likely spellings first, since listing every module may search the project.
    fn module(&mut self, name: &str) -> Found {
        let likely = [snake_case(name).into(), name.into(), key(name)];
        likely.iter().find_map(|name: &EcoString| self.exact_module(name)).or_else(|| {
            let name = self.module_names().get(&key(name))?.clone();
            self.exact_module(&name)
        })
    }

    fn module_names(&mut self) -> &BTreeMap<EcoString, EcoString> {
        // In reverse, so that the first of two names with one key is kept.
        let keyed = || self.resolver.module_names().into_iter().rev().map(|name| (key(&name), name)).collect();
        self.module_names.get_or_insert_with(keyed)
    }

    /// The manifest of a module that a stored tree names.
    pub fn manifest(&mut self, module: &str) -> Result<Arc<Manifest>, Fault> {
        self.exact_module(module).unwrap_or_else(|| Err(self.unknown(module)))
    }

    /// The offer that a [`Target::Function`] names.
    pub fn offer(&mut self, name: &str) -> Result<Arc<Offer>, Fault> {
        let (module, function) = name.split_once('.').map_or((name, None), |(m, f)| (m, Some(f)));
        let manifest = self.manifest(module)?;
        manifest.offer(function).cloned().ok_or_else(|| no_member(&manifest, function.unwrap_or_default()))
    }

    /// The event that a [`Target::Event`] other than a timer names.
    pub fn event(&mut self, name: &str) -> Result<EventOffer, Fault> {
        if RUN_EVENTS.contains(&name) {
            return Ok(EventOffer::default());
        }
        let (module, event) = name.split_once('.').unwrap_or((name, ""));
        let manifest = self.manifest(module)?;
        manifest.events.iter().find(|offer| offer.name == event).cloned().ok_or_else(|| no_member(&manifest, event))
    }

    /// What a dotted name stands for, if anything, and the fields to follow from there. After `watch`, events come first.
    pub fn resolve(&mut self, spelling: &str, watching: bool) -> Option<Result<(Target, Vec<EcoString>), Fault>> {
        let (root, rest) = spelling.split_once('.').unwrap_or((spelling, ""));
        let path: Vec<EcoString> = rest.split('.').filter(|field| !field.is_empty()).map(Into::into).collect();
        let (root_key, whole_key) = (key(root), key(spelling));
        let own_event =
            (whole_key == TIME || RUN_EVENTS.contains(&whole_key.as_str())).then_some(Target::Event(whole_key));
        let builtin = Builtin::ALL.into_iter().find(|builtin| root_key == builtin.name());
        let target = match (own_event, builtin) {
            (Some(event), _) if watching => return Some(Ok((event, Vec::new()))),
            (_, Some(Builtin::Load)) => Target::Builtin(Builtin::Load),
            _ if let Some(name) = self.values.get(&root_key).filter(|_| !watching) => Target::Value(name.clone()),
            _ if let Some(object) = self.object(root) => {
                let change = Change::ALL.into_iter().find(|change| key(rest) == change.name());
                match change {
                    Some(change) => return Some(Ok((Target::Store(object.name.clone(), change), Vec::new()))),
                    None => Target::Object(object.name.clone()),
                }
            }
            (_, Some(builtin)) if self.exact_module(builtin.name()).is_none() => Target::Builtin(builtin),
            _ if let Some(manifest) = self.module(root) => {
                return Some(manifest.and_then(|manifest| Ok((member(&manifest, rest, watching)?, Vec::new()))));
            }
            (Some(event), _) => return Some(Ok((event, Vec::new()))),
            _ => return None,
        };
        Some(Ok((target, path)))
    }

    /// The error for a name that stands for nothing, with the nearest one that does.
    pub fn unknown(&mut self, name: &str) -> Fault {
        let mut known: Vec<_> = self.module_names().values().cloned().collect();
        known.extend(self.resolver.objects().iter().map(|object| object.name.clone()));
        known.extend(self.values.values().cloned());
        known.extend(Builtin::ALL.map(Builtin::name).into_iter().chain([TIME]).map(EcoString::from));
        // Later names win a tie: the document's own are likelier than a standard module.
        known.reverse();
        let name = excerpt(name, 60);
        let as_text = format!("if it is only text, write `\\@{name}`");
        let hint = match nearest(&name, &known) {
            Some(close) => format!("did you mean `@{close}`? Or, {as_text}"),
            None => format!("{as_text}; if it is data, add [objects.{name}] to promptscript.toml"),
        };
        Fault::new("unknown-mention", format!("nothing is called `@{name}`")).hint(hint)
    }

    /// Whether the runtime keeps an object, so that it can be changed.
    pub fn is_kept(&self, name: &str) -> bool {
        self.object(name).is_some_and(|object| !matches!(object.kind, ObjectKind::File(_)))
    }
}

fn member(manifest: &Manifest, name: &str, watching: bool) -> Result<Target, Fault> {
    if name.is_empty() {
        return Ok(match manifest.offer(None) {
            Some(offer) => Target::Function(offer.name()),
            None => Target::Service(manifest.name.clone()),
        });
    }
    let function = find(name, manifest.offers.iter(), |offer| offer.function.as_deref().unwrap_or_default());
    let function = function.map(|offer| Target::Function(offer.name()));
    let event = find(name, manifest.events.iter(), |event| &event.name);
    let event = event.map(|event| Target::Event(eco_format!("{}.{}", manifest.name, event.name)));
    if watching { event.or(function) } else { function.or(event) }.ok_or_else(|| no_member(manifest, name))
}

/// The error for a function or an event that a module does not have.
pub fn no_member(manifest: &Manifest, name: &str) -> Fault {
    let module = &manifest.name;
    let functions = manifest.offers.iter().filter_map(|offer| offer.function.as_ref());
    let members: Vec<_> = functions.chain(manifest.events.iter().map(|event| &event.name)).collect();
    let hint = match nearest(&snake_case(name), &members) {
        Some(close) => format!("did you mean `@{module}.{close}`?"),
        None if members.is_empty() => format!("write `@{module}` alone, with a space after any full stop"),
        None => format!("it has {}", listed(members.iter().map(|member| format!("@{module}.{member}")))),
    };
    let message = match name {
        "" => format!("`@{module}` needs the name of one of its functions or events"),
        _ => format!("`@{module}` has nothing called `{}`", excerpt(name, 60)),
    };
    Fault::new("unknown-function", message).hint(hint)
}

/// Some names in backticks, with commas between.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().take(20).map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// `SendMessage` as `send_message`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_uppercase() && after_lower {
            snake.push('_');
        }
        after_lower = c.is_lowercase();
        snake.extend(c.to_lowercase());
    }
    snake
}
