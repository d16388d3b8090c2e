//! The checks of the workflows that others call, kept for as long as they hold.
//!
//! A checker is a pure function of its text and of what the project answers. So a check holds while the same
//! questions get the same answers, and asking them again pins them as checking again would.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use promptscript_core::{Checked, EcoString, Fault, Json, Limits, Manifest, ObjectInfo, Offer, Resolver, Source};

use crate::lock;

/// A called workflow's check, and what it rested on.
pub(super) struct Called {
    pub checked: Checked,
    /// Its name, and the type that it takes if its own file declares that.
    pub input_type: Option<(EcoString, (EcoString, Arc<Json>))>,
    source: Source,
    answers: Vec<Answer>,
}

impl Called {
    pub fn check(source: &Source, resolver: &dyn Resolver) -> Arc<Self> {
        let noting = Noting { resolver, answers: RefCell::default() };
        let checked = super::check_source(source, &noting);
        let input_type = super::input_type(source, &checked);
        Arc::new(Self { checked, input_type, source: source.clone(), answers: noting.answers.into_inner() })
    }

    fn holds(&self, source: &Source, resolver: &dyn Resolver) -> bool {
        let is_same = |answer: &Answer| match answer {
            Answer::Module(name, then) => resolver.module(name) == *then,
            Answer::Type(name, then) => resolver.declared_type(name) == *then,
            Answer::Import(from, path, then) => {
                resolver.import(from, path).is_ok_and(|now| (now.name(), now.text()) == (then.name(), then.text()))
            }
            Answer::Unkept => false,
        };
        self.source.text() == source.text() && self.answers.iter().all(is_same)
    }
}

/// The latest checks, by the source's name and by whether the resolver looked inside the workflows that it calls.
#[derive(Default)]
pub(super) struct Checks(Mutex<HashMap<(EcoString, bool), Arc<Called>>>);

impl Checks {
    /// A check of this source that holds now. The resolver must be of the project that the others were.
    pub fn of(&self, source: &Source, resolver: &dyn Resolver, looks_inside: bool) -> Arc<Called> {
        let kept = [looks_inside, !looks_inside].map(|how| lock(&self.0).get(&(source.name().into(), how)).cloned());
        kept.into_iter().flatten().find(|called| called.holds(source, resolver)).unwrap_or_else(|| {
            let called = Called::check(source, resolver);
            lock(&self.0).insert((source.name().into(), looks_inside), called.clone());
            called
        })
    }
}

/// A question, and what the project said.
enum Answer {
    Module(EcoString, Option<Result<Arc<Manifest>, Fault>>),
    Type(EcoString, Result<Arc<Json>, Fault>),
    Import(Source, String, Source),
    /// One that only a mistake leads to, such as the list of all modules for a hint.
    Unkept,
}

/// Passes questions on, and notes the answers that can change while a project is open.
struct Noting<'a> {
    resolver: &'a dyn Resolver,
    answers: RefCell<Vec<Answer>>,
}

impl Noting<'_> {
    fn note<T: Clone>(&self, said: T, answer: impl FnOnce(T) -> Answer) -> T {
        self.answers.borrow_mut().push(answer(said.clone()));
        said
    }
}

impl Resolver for Noting<'_> {
    fn limits(&self) -> &Limits {
        self.resolver.limits()
    }

    fn module(&self, name: &str) -> Option<Result<Arc<Manifest>, Fault>> {
        self.note(self.resolver.module(name), |said| Answer::Module(name.into(), said))
    }

    fn module_names(&self) -> Vec<EcoString> {
        self.note(self.resolver.module_names(), |_| Answer::Unkept)
    }

    fn offers(&self) -> Vec<Arc<Offer>> {
        self.note(self.resolver.offers(), |_| Answer::Unkept)
    }

    fn objects(&self) -> &[ObjectInfo] {
        self.resolver.objects()
    }

    fn directives(&self) -> &[(EcoString, EcoString)] {
        self.resolver.directives()
    }

    fn roles(&self) -> Vec<EcoString> {
        self.resolver.roles()
    }

    fn import(&self, from: &Source, path: &str) -> Result<Source, Fault> {
        let answer =
            |said: Result<_, _>| said.map_or(Answer::Unkept, |it| Answer::Import(from.clone(), path.into(), it));
        self.note(self.resolver.import(from, path), answer)
    }

    fn declared_type(&self, name: &str) -> Result<Arc<Json>, Fault> {
        self.note(self.resolver.declared_type(name), |said| Answer::Type(name.into(), said))
    }
}
