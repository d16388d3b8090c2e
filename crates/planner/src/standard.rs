//! What the standard modules say of themselves, even where a project has replaced them.

use std::sync::{Arc, LazyLock};

use promptscript_core::Offer;

/// The standard offer that has this one's name.
fn namesake(offer: &Offer) -> Option<&'static Offer> {
    static OFFERS: LazyLock<Vec<Arc<Offer>>> = LazyLock::new(|| {
        let modules = promptscript_modules::standard(&Default::default(), &Default::default()).unwrap_or_default();
        modules.iter().flat_map(|module| module.manifest().offers.clone()).collect()
    });
    OFFERS.iter().find(|known| known.module == offer.module && known.function == offer.function).map(|known| &**known)
}

/// Whether an offer is one of the standard ones, and not the project's own.
pub fn is_standard(offer: &Offer) -> bool {
    namesake(offer).is_some_and(|known| known.description == offer.description)
}

/// Whether it is a standard offer that can only fail in a project with no workspace.
pub fn needs_workspace(offer: &Offer) -> bool {
    offer.description.contains("workspace") && is_standard(offer)
}

/// A replacement that does not describe itself is taken to do the job of the offer that it replaces.
pub fn described(offer: &Arc<Offer>) -> Arc<Offer> {
    let is_silent = offer.description.trim().is_empty() || offer.description == offer.name().as_str();
    let Some(known) = namesake(offer).filter(|_| is_silent) else { return offer.clone() };
    let mut offer = Offer { description: known.description.clone(), ai: known.ai, ..Offer::clone(offer) };
    offer.examples.extend(known.examples.iter().cloned());
    for param in offer.params.iter_mut().filter(|param| param.choices.is_empty()) {
        if let Ok(known) = known.find_param(&param.name) {
            param.choices.clone_from(&known.choices);
        }
    }
    Arc::new(offer)
}
