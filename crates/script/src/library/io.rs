//! The functions that take the run's input, give its outputs, and tell the user how it is going.

use promptscript_core::{Action, Event, Fault, Inputs, Output, Type, Value};

use super::{Args, Builtin, Context, Gives};
use crate::ops;

/// What one of the `takeIn` functions gives.
pub fn input(function: &Builtin, inputs: &Inputs) -> Result<Value, Fault> {
    let data = inputs.data.as_ref().map(ops::payload).transpose()?;
    let file = data.and_then(Value::as_file).or(inputs.files.first());
    let prompt = Some(&inputs.prompt).filter(|prompt| !prompt.is_empty());
    let (taken, wanted, flag) = match function.gives {
        Gives::InputText => {
            let serialised = || data.filter(|data| !data.is_null() && data.as_file().is_none()).map(Value::to_text);
            let text = data.and_then(Value::as_str).map(Into::into).or(prompt.cloned()).or_else(serialised);
            (text.map(Value::Text), "text", "--prompt TEXT")
        }
        Gives::Image => {
            (file.filter(|file| file.kind == Type::Image).cloned().map(Value::File), "an image", "--file PATH")
        }
        Gives::File => (file.cloned().map(Value::File), "a file", "--file PATH"),
        _ => {
            let described = || Value::List(inputs.files.iter().map(|file| file.descriptor().into()).collect());
            let files = || file.is_some().then(described);
            let json = data.filter(|data| data.as_file().is_none()).cloned().or_else(files);
            (json.or_else(|| Value::parse_json(prompt?).ok()), "JSON", "--input FILE.json")
        }
    };
    taken.ok_or_else(|| {
        let (code, given) = match (file, data, prompt) {
            (Some(file), ..) => ("incompatible-input", format!("{}, which is {}", file.name(), file.kind.described())),
            (_, Some(data), _) => ("incompatible-input", data.described()),
            (.., Some(_)) => ("incompatible-input", "only a prompt".into()),
            _ => ("missing-input", "no input".into()),
        };
        Fault::new(code, format!("{}() needs {wanted}, but the run was given {given}", function.name))
            .hint(format!("start the run with {flag}"))
    })
}

pub fn take_in(context: &mut Context, args: Args) -> Result<Value, Fault> {
    input(args.builtin, context.inputs)
}

fn send(context: &mut Context, event: Event) -> Result<Value, Fault> {
    context.budget.spend_on_action();
    context.actions.push(Action::Event(event));
    Ok(Value::Null)
}

pub fn output_json(context: &mut Context, args: Args) -> Result<Value, Fault> {
    if let Some(cause) = ops::missing(args.get(0)) {
        return Err(ops::failed(cause));
    }
    send(context, Event::Output(Output { ty: Type::Json, value: args.get(0).clone() }))
}

pub fn output_text(context: &mut Context, args: Args) -> Result<Value, Fault> {
    send(context, Event::Output(Output { ty: Type::Text, value: args.shared_text(0)?.into() }))
}

pub fn output_image(context: &mut Context, args: Args) -> Result<Value, Fault> {
    output_handle(context, args, Type::Image)
}

pub fn output_file(context: &mut Context, args: Args) -> Result<Value, Fault> {
    output_handle(context, args, Type::File)
}

pub fn output_binary(context: &mut Context, args: Args) -> Result<Value, Fault> {
    output_handle(context, args, Type::Binary)
}

/// Outputs a file, or the supplied file that an object from `takeInJson()` describes.
fn output_handle(context: &mut Context, args: Args, ty: Type) -> Result<Value, Fault> {
    let file = match args.get(0) {
        Value::Object(described) => {
            let path = described.get("path").and_then(Value::as_str);
            context.inputs.files.iter().find(|file| Some(file.path.as_str()) == path)
        }
        other => other.as_file(),
    };
    let file = file.filter(|file| ty != Type::Image || file.kind == ty);
    let file = file.ok_or_else(|| {
        args.wrong(0).hint("files come from the run's input and from modules such as file_writer.mod")
    })?;
    send(context, Event::Output(Output { ty, value: file.clone().into() }))
}

pub fn feedback(context: &mut Context, args: Args) -> Result<Value, Fault> {
    send(context, Event::Feedback(ops::printable(args.get(0))?.to_text()))
}

pub fn busy(context: &mut Context, args: Args) -> Result<Value, Fault> {
    send(context, Event::Busy(args.boolean(0)?))
}

pub fn start_progress(context: &mut Context, _: Args) -> Result<Value, Fault> {
    send(context, Event::StartProgress)
}

pub fn update_progress(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let message = args.optional(1, |args, index| Ok(args.get(index).to_text()))?.unwrap_or_default();
    send(context, Event::UpdateProgress { percent: promptscript_core::as_printed(args.number(0)?), message })
}

pub fn end_progress(context: &mut Context, args: Args) -> Result<Value, Fault> {
    send(context, Event::EndProgress(args.values.is_empty() || args.boolean(0)?))
}

pub fn open_task_manager(context: &mut Context, _: Args) -> Result<Value, Fault> {
    send(context, Event::OpenTaskManager)
}
