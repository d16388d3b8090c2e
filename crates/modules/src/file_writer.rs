//! `file_writer`: text as a new file in the run's output folder.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Param, Type};

use crate::Service;

pub struct FileWriter;

impl Service for FileWriter {
    fn offers(&self) -> Vec<Offer> {
        let filename = Param::new("filename", Type::Text, "The file's name. One that is taken gets a number");
        vec![
            Offer::new("file_writer", [Type::Text], Type::File)
                .describe("Save text to a file: a new plain one in the run's output folder")
                .examples([
                    "Save this as notes.txt",
                    "Put the result in a text file",
                    "Give me that as a download",
                    "Write the output to result.json",
                    "Store it under the name log.txt",
                    "Create a file called list.txt containing these lines",
                    "Keep it in answer.txt",
                    "Dump that to disk",
                    "Save the code as main.py",
                    "A plain txt file with this in it",
                    "Name the file config.yaml",
                ])
                .param(filename.or("output.txt").alias("name"))
                .effect(EffectKind::Idempotent),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let file = call.host.create(call.text("filename").unwrap_or_default(), call.input.to_text().as_bytes())?;
        Ok(CallResult::new(Type::File, file.clone()).with("name", file.name()).with("size", file.size))
    }
}
