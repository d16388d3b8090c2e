//! The contract between the runtime and a module: what goes in, and what must come back.

mod arguments;
mod closure;
mod external;

use promptscript_core::{
    CallResult, Failure, File, Fit, Json, Limits, MAX_VALUE_DEPTH, Offer, Type, Value, convert, units,
};

pub(crate) use self::arguments::{Arguments, Resolve, bind, bind_params};
pub(crate) use self::closure::Closure;
pub(crate) use self::external::{Clients, External};
use crate::models::conforms;

/// The failure of a module that did not keep to its offer.
pub(crate) fn breach(offer: &Offer, what: impl std::fmt::Display) -> Failure {
    Failure::new(format!("{offer} broke its contract: {what}")).kind("bad_output")
}

/// Holds a result to what its offer declares, and to the type that its caller declared.
pub(crate) fn conform(
    offer: &Offer,
    schema: Option<&Json>,
    limits: &Limits,
    mut result: CallResult,
) -> Result<CallResult, Failure> {
    if result.output.size().saturating_add(result.metadata.size()) > limits.output_size {
        let limit = units::show_size(limits.output_size as u64);
        return Err(breach(offer, format_args!("its result is larger than the limit `output_size`, {limit}")));
    }
    if result.output.depth().max(result.metadata.depth()) >= MAX_VALUE_DEPTH {
        return Err(breach(offer, format_args!("its result is nested more than {MAX_VALUE_DEPTH} deep")));
    }
    if !result.success() {
        return Ok(result);
    }
    let wanted = &offer.output;
    let holds = match (&mut result.output, wanted) {
        (_, Type::Any | Type::Json | Type::Named(_)) => true,
        // No content proves these kinds, so the module's word is taken.
        (Value::File(file), Type::Document | Type::Audio | Type::Video) if file.kind != Type::Image => {
            *file = File { kind: wanted.clone(), ..File::clone(file) }.into();
            true
        }
        (output, Type::Text) => output.as_str().is_some(),
        (output, _) => convert(output, wanted).is_some(),
    };
    if !holds || result.ty.fits(wanted) == Fit::No {
        let given = if holds { result.ty.described() } else { result.output.described() };
        return Err(breach(offer, format_args!("it must give {}, but it gave {given}", wanted.described())));
    }
    if let Some(schema) = schema {
        let misfit =
            |why| Failure::new(format!("the output of {offer} is not of the declared type: {why}")).kind("wrong_type");
        conforms(schema, &result.output.to_json()).map_err(misfit)?;
    }
    if *wanted != Type::Any {
        result.ty = wanted.clone();
    }
    Ok(result)
}
