//! The `spreadsheet` module: rows from and to CSV and XLSX.

mod append;
mod csv;
mod figures;
mod sheet;
mod xlsx;

use std::sync::Arc;

use promptscript_core::table::Table;
use promptscript_core::{
    BoxFuture, CallResult, EffectKind, Existing, Failure, Invocation, Manifest, Module, Offer, Param, Type, Value,
};

use self::append::Addition;
use crate::read::{Choice, Want};
use crate::unpack::encoding_param;
use crate::{Decoder, blocking, extension, input_file, with_warnings};

pub struct Spreadsheet(pub Decoder);

impl Module for Spreadsheet {
    fn manifest(&self) -> Arc<Manifest> {
        let text = |name, description| Param::new(name, Type::Text, description);
        let layout =
            [text("sheet", "The name of the sheet, in XLSX"), text("separator", "The character between cells, in CSV")];
        let header =
            Param::new("header", Type::Integer, "The number of the row that names the columns, or 0 if none does");
        let reading = [header.range(0.0, 1_048_576.0), encoding_param()];
        let read = Offer::new("spreadsheet.read", [Type::File], Type::List)
            .describe("Read the rows of a spreadsheet: a CSV file or an Excel sheet, as objects whose keys are the columns' names")
            .examples([
                "Add up the amounts in this Excel file",
                "Go through each row of the attached CSV",
                "Which customers in the spreadsheet are overdue?",
            ])
            .param(Param::new("hidden", Type::Boolean, "`false` leaves out the rows and columns that XLSX hides"))
            .effect(EffectKind::Read);
        let write = Offer::new("spreadsheet.write", [Type::Json], Type::File)
            .describe("Create an Excel or CSV spreadsheet: a new file from rows of data")
            .examples([
                "Export the results to Excel",
                "Save this list as a CSV file",
                "Make a spreadsheet of these invoices",
            ])
            .param(text("filename", "The name of the file among the run's outputs").alias("name"))
            .param(text("file", "A path in the workspace to write to instead").alias("path"))
            .param(text("format", "By default that of the file's name, or else xlsx").choices(["xlsx", "csv", "tsv"]))
            .param(Param::new("overwrite", Type::Boolean, "Whether `file` replaces one that is there").or(false));
        let append = Offer::new("spreadsheet.append", [Type::Json], Type::File)
            .describe(
                "Add rows to a spreadsheet: a CSV or Excel file in the workspace, which is created if it is not there",
            )
            .examples([
                "Log each invoice in my ledger, without duplicates",
                "Add a row to the expenses spreadsheet",
                "Keep a running record of every signup in a CSV",
            ])
            .param(text("file", "The path of a .csv, .tsv or .xlsx file in the workspace").alias("path").required())
            .param(text("unique", "A column, or several with commas between: a row that repeats them is left out"));
        let with = |offer: Offer, params: &[&[Param]]| params.concat().into_iter().fold(offer, Offer::param);
        Arc::new(Manifest::new([
            with(read, &[&layout, &reading]),
            with(write, &[&layout]),
            with(append, &[&layout, &reading]),
        ]))
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(async move {
            match call.offer.function.as_deref() {
                Some("write") => write(call).await,
                Some("append") => append(call).await,
                _ => read(call, &self.0).await,
            }
        })
    }
}

async fn read(call: Invocation<'_>, decoder: &Decoder) -> Result<CallResult, Failure> {
    let content =
        decoder.decode(input_file(&call)?, Want::Rows(choice(&call)?), call.text("encoding"), call.host).await?;
    call.host.limits().allow_json(&content.text).map_err(|fault| fault.advice())?;
    let rows = blocking(move || {
        let rows: Vec<Value> = serde_json::from_str(&content.text).map_err(|error| error.to_string())?;
        Ok(Value::List(rows.into_iter().map(Value::into_row).collect()))
    })
    .await?;
    let list = |texts: Vec<String>| texts.into_iter().map(Value::from).collect::<Vec<_>>();
    let result =
        CallResult::new(Type::List, rows).with("columns", list(content.columns)).with("sheets", list(content.sheets));
    Ok(with_warnings(result, content.warnings))
}

async fn write(call: Invocation<'_>) -> Result<CallResult, Failure> {
    let name = call.text("file").or(call.text("filename")).unwrap_or("table");
    let (name, format) = match (extension(name), call.text("format")) {
        (own, wanted) if Format::named(&own).is_some() && wanted.is_none_or(|wanted| wanted == own) => {
            (name.into(), own)
        }
        (_, wanted) => (format!("{name}.{}", wanted.unwrap_or("xlsx")), wanted.unwrap_or("xlsx").into()),
    };
    let (format, choice, table) =
        (Format::named(&format).unwrap_or(Format::Xlsx), choice(&call)?, Table::of(call.input)?);
    let existing =
        if call.params.get("overwrite") == Some(&true.into()) { Existing::Overwrite } else { Existing::Keep };
    if let (Format::Xlsx, Existing::Overwrite, Some(_), Some(sheet)) =
        (format, existing, call.text("file"), &choice.sheet)
    {
        spare_other_sheets(&call, &name, sheet.clone()).await?;
    }
    let count = table.rows.len();
    let (bytes, warnings) = blocking(move || format.create(table, &choice)).await?;
    let file = if call.text("file").is_some() {
        call.host.save(&name, &bytes, existing)
    } else {
        call.host.create(&name, &bytes)
    };
    Ok(with_warnings(CallResult::new(Type::File, file?).with("rows", count), warnings))
}

/// Whoever names a sheet means to replace that sheet, but `write` replaces the workbook.
async fn spare_other_sheets(call: &Invocation<'_>, path: &str, sheet: String) -> Result<(), Failure> {
    let Ok(old) = call.host.find(path) else { return Ok(()) };
    let old = call.host.read(&old)?;
    let others = blocking(move || Ok(xlsx::other_sheets(&old, &sheet))).await?.join(", ");
    if others.is_empty() {
        return Ok(());
    }
    let advice = "write to a file of its own, or leave out `sheet` to replace the whole workbook";
    Err(Failure::new(format!("overwriting {path} would delete its other sheets ({others}): {advice}")).kind("invalid"))
}

/// The file is locked only while it is read or replaced. Its new content is worked out on another thread, and again if
/// another process has changed it meanwhile.
async fn append(call: Invocation<'_>) -> Result<CallResult, Failure> {
    /// Keeps the calls of one process from spoiling each other's work.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

    let path = call.text("file").unwrap_or_default();
    let format = Format::named(&extension(path))
        .ok_or_else(|| format!("cannot add rows to {path}: its name must end in .csv, .tsv or .xlsx"))?;
    let (table, choice) = (Arc::new(Table::of(call.input)?), choice(&call)?);
    let _turn = TURN.lock().await;
    let (mut planned, mut added, mut warnings) = (None, 0, Vec::new());
    let file = loop {
        let mut found = None;
        let written = call.host.rewrite(path, &mut |old| match (planned.take(), old.unwrap_or_default()) {
            (Some((basis, new)), old) if basis == old => Ok(new),
            (_, old) => {
                found = Some(old);
                Err("the file's content is not yet known".into())
            }
        });
        let Some(old) = found else { break written? };
        let (path, table, choice) = (path.to_owned(), table.clone(), choice.clone());
        let [unique, encoding] = ["unique", "encoding"].map(|name| call.text(name).map(String::from));
        let plan = blocking(move || {
            let mut addition = Addition::new(&path, &table, unique.as_deref(), choice.header != Some(0));
            let new = match format {
                Format::Csv(comma) => csv::append(old.clone(), &mut addition, &choice, comma, encoding.as_deref()),
                Format::Xlsx => xlsx::append(&old, &mut addition, &choice),
            };
            Ok((Some((old, new?)), addition.added, addition.warnings))
        });
        (planned, added, warnings) = plan.await?;
    };
    let result = CallResult::new(Type::File, file).with("added", added).with("skipped", table.rows.len() - added);
    Ok(with_warnings(result, warnings))
}

fn choice(call: &Invocation) -> Result<Choice, Failure> {
    let separator = |text: &str| match text.parse() {
        Ok(c) if !matches!(c, '"' | '\r' | '\n') => Ok(c),
        _ => Err(format!(r#"{text:?} cannot separate cells: give one character, such as ";" or "\t""#)),
    };
    Ok(Choice {
        sheet: call.text("sheet").map(Into::into),
        header: call.params.get("header").and_then(Value::as_i64).map(|line| line as usize),
        hidden: call.params.get("hidden").and_then(Value::as_bool),
        separator: call.text("separator").map(separator).transpose()?,
    })
}

#[derive(Clone, Copy)]
enum Format {
    /// With the separator of a new file.
    Csv(char),
    Xlsx,
}

impl Format {
    fn named(extension: &str) -> Option<Self> {
        match extension {
            "csv" => Some(Self::Csv(',')),
            "tsv" => Some(Self::Csv('\t')),
            "xlsx" => Some(Self::Xlsx),
            _ => None,
        }
    }

    /// A new file's content, and what to warn of.
    fn create(self, table: Table, choice: &Choice) -> Result<(Vec<u8>, Vec<String>), Failure> {
        match self {
            Self::Csv(usual) => Ok((csv::lines(&table, choice.separator.unwrap_or(usual), "\n").into(), Vec::new())),
            Self::Xlsx => xlsx::create(table, choice.sheet.as_deref()),
        }
    }
}
