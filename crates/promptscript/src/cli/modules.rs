//! `modules`.

use promptscript::core::excerpt;
use promptscript::{EcoString, EffectKind, Offer, Param, Type};

use super::print::{self, BAD, BOLD, DIM, WARY, paint, plain};
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Modules {
    /// Only these, with each parameter explained
    names: Vec<String>,
}

impl Modules {
    pub async fn execute(self, context: &Context) -> Exit {
        let names: Vec<EcoString> = self.names.iter().map(|name| name.trim_end_matches(".mod").into()).collect();
        let mut listings = context.runtime()?.modules(&names).await;
        listings.sort_by(|a, b| a.0.cmp(&b.0));
        for listing in listings {
            let name = &listing.0;
            match &listing.1 {
                Err(fault) if !names.is_empty() => return Err(fault.clone().into()),
                _ if context.json => promptscript_server::offers(&listing).iter().for_each(print::json),
                Err(fault) => print::out(format_args!(
                    "{}\n    {}",
                    paint(BOLD, format_args!("{name}.mod")),
                    paint(BAD, fault.advice())
                )),
                Ok(manifest) => {
                    for offer in &manifest.offers {
                        describe(offer, !names.is_empty()).iter().for_each(print::out);
                    }
                    for event in &manifest.events {
                        print::out(format_args!(
                            "{}  event  {}",
                            paint(BOLD, format_args!("{name}.mod.{}", event.name)),
                            plain(&event.description)
                        ));
                    }
                }
            }
        }
        Ok(0)
    }
}

fn describe(offer: &Offer, in_full: bool) -> Vec<String> {
    let takes = if offer.input.is_empty() {
        "nothing".into()
    } else {
        offer.input.iter().map(Type::name).collect::<Vec<_>>().join(", ")
    };
    let effect = paint(if offer.effect == EffectKind::Read { DIM } else { WARY }, offer.effect);
    let ai = if offer.ai { paint(DIM, ", ai") } else { String::new() };
    let mut lines =
        vec![format!("{}  {}  {effect}{ai}", paint(BOLD, offer), plain(format_args!("{takes} → {}", offer.output)))];
    let description =
        if in_full { offer.description.replace('\n', "\n    ") } else { excerpt(&offer.description, 160) };
    lines.extend((!description.is_empty()).then(|| plain(format_args!("    {description}"))));
    if in_full {
        let rows: Vec<_> = offer
            .params
            .iter()
            .map(|param| vec![plain(format_args!("      {}", param.signature())), paint(DIM, explain(param))])
            .collect();
        lines.extend(print::table(&rows));
    } else if !offer.params.is_empty() {
        lines.push(paint(
            DIM,
            format_args!("    with {}", offer.params.iter().map(Param::signature).collect::<Vec<_>>().join(", ")),
        ));
    }
    lines.extend(offer.unready.iter().map(|what| paint(WARY, format_args!("    not ready: {what}"))));
    lines
}

/// `name: type`, with `?` after an optional one's name, or its default.
fn explain(param: &Param) -> String {
    let notes = [
        Some(param.description.trim_end_matches('.').to_owned()).filter(|text| !text.is_empty()),
        param.min.zip(param.max).map(|(min, max)| format!("From {min} to {max}")),
        (!param.aliases.is_empty()).then(|| format!("Also called {}", param.aliases.join(", "))),
        param.destination.then(|| "A destination".to_owned()),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join(". ")
}
