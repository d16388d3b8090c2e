//! The built-in functions: one table that the checker, the machine and editors all read.

mod dates;
mod io;
mod lists;
mod numbers;
mod patterns;
mod text;
mod time;

use std::borrow::Cow;
use std::time::Duration;

use ecow::{EcoString, eco_format};
pub use io::input;
pub use lists::positions;
use promptscript_core::table::{self, Csv, Table};
use promptscript_core::{Action, Event, Fault, Inputs, List, Value, units};
pub use text::pattern;
pub use time::timestamp;

use crate::machine::{Budget, Memo};
use crate::ops::{self, INVALID};

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// Anything, and a result stays a result.
    Raw,
    Any,
    /// Anything that reads as text, which a file does not.
    Text,
    Number,
    List,
    Object,
    /// Text or a list.
    Sequence,
    /// Text, a list or an object.
    Collection,
    /// A list, or the first of two numbers.
    Numbers,
    Boolean,
    File,
    Image,
    Duration,
}

impl Want {
    pub fn described(self) -> &'static str {
        match self {
            Self::Raw | Self::Any => "a value",
            Self::Text => "text",
            Self::Number => "a number",
            Self::List => "a list",
            Self::Object => "an object",
            Self::Sequence => "text or a list",
            Self::Collection => "text, a list or an object",
            Self::Numbers => "a list, or two numbers",
            Self::Boolean => "true or false",
            Self::File => "a file",
            Self::Image => "an image",
            Self::Duration => "a duration such as 30s",
        }
    }
}

/// What a function gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    /// It is called for what it does.
    Nothing,
    Any,
    Text,
    /// Text that came from outside the script.
    InputText,
    Number,
    Boolean,
    List,
    Texts,
    Numbers,
    /// The type of its first argument.
    Same,
    File,
    Image,
}

#[derive(Clone, Copy)]
pub enum Run {
    Now,
    Sleep,
    Directly(fn(&mut Context, Args) -> Result<Value, Fault>),
}

pub struct Builtin {
    pub name: &'static str,
    /// The name of an optional one ends in `?`.
    pub params: &'static [(&'static str, Want)],
    pub gives: Gives,
    pub run: Run,
    pub summary: &'static str,
}

impl Builtin {
    pub fn required(&self) -> usize {
        self.params.iter().filter(|(name, _)| !name.ends_with('?')).count()
    }

    /// How it is called: `slice(x, start, end?)`.
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.params.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))
    }

    /// What one of its parameters takes, as the start of a sentence.
    pub fn needs(&self, index: usize) -> String {
        let (param, want) = self.params[index];
        match self.params.len() {
            1 => format!("{}() needs {}", self.name, want.described()),
            _ => format!("{}() needs {} as `{}`", self.name, want.described(), param.trim_end_matches('?')),
        }
    }
}

/// What a function may use besides its arguments.
pub struct Context<'a> {
    pub budget: &'a mut Budget,
    pub actions: &'a mut Vec<Action>,
    pub inputs: &'a Inputs,
    pub timezone: &'a str,
    pub memo: &'a mut Memo,
}

/// The arguments of a call, with results already unwrapped where they should be.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    pub builtin: &'static Builtin,
    pub values: &'a [&'a Value],
}

impl<'a> Args<'a> {
    fn get(self, index: usize) -> &'a Value {
        self.values.get(index).copied().unwrap_or(&Value::Null)
    }

    fn wrong(self, index: usize) -> Fault {
        ops::mismatch(self.builtin.needs(index), self.get(index))
    }

    /// An optional argument, which is absent if it is null.
    fn optional<T>(self, index: usize, read: fn(Self, usize) -> Result<T, Fault>) -> Result<Option<T>, Fault> {
        (!self.get(index).is_null()).then(|| read(self, index)).transpose()
    }

    fn text(self, index: usize) -> Result<Cow<'a, str>, Fault> {
        match self.get(index) {
            Value::Text(text) => Ok(Cow::Borrowed(text)),
            Value::Null | Value::File(_) => Err(self.wrong(index)),
            other => Ok(other.to_string().into()),
        }
    }

    fn shared_text(self, index: usize) -> Result<EcoString, Fault> {
        if let Value::Text(text) = self.get(index) { Ok(text.clone()) } else { self.text(index).map(Into::into) }
    }

    fn number(self, index: usize) -> Result<f64, Fault> {
        self.get(index).as_f64().ok_or_else(|| self.wrong(index))
    }

    fn whole(self, index: usize) -> Result<i64, Fault> {
        self.number(index)?;
        whole(self.get(index), self.builtin.params[index].0.trim_end_matches('?'))
    }

    fn list(self, index: usize) -> Result<&'a List, Fault> {
        if let Value::List(list) = self.get(index) { Ok(list) } else { Err(self.wrong(index)) }
    }

    fn boolean(self, index: usize) -> Result<bool, Fault> {
        match self.get(index) {
            Value::Bool(_) | Value::Result(_) => Ok(ops::truthy(self.get(index))),
            _ => Err(self.wrong(index)),
        }
    }
}

/// A value that must be a whole number, because it is `what`.
pub fn whole(value: &Value, what: &str) -> Result<i64, Fault> {
    let value = ops::payload(value)?;
    value.as_i64().ok_or_else(|| match value.as_f64() {
        Some(_) => Fault::new(INVALID, format!("`{what}` needs a whole number, but this is {value}"))
            .hint("round(…) and floor(…) give whole numbers"),
        None => ops::mismatch(format_args!("`{what}` needs a whole number"), value),
    })
}

/// A whole number that must be at least `least`.
pub fn count(value: &Value, what: &str, least: i64) -> Result<i64, Fault> {
    let count = whole(value, what)?;
    if count >= least {
        return Ok(count);
    }
    Err(Fault::new(INVALID, format!("`{what}` needs {least} or more, but this is {count}"))
        .hint(format!("max($n, {least}) keeps a computed number in range")))
}

/// A length of time: a number of seconds, which is what `30s` is, or a text such as "30s".
pub fn duration(value: &Value) -> Result<Duration, Fault> {
    let value = ops::payload(value)?;
    let text = match (value, value.as_f64()) {
        (Value::Text(text), _) => text.to_string(),
        (_, Some(seconds)) => format!("{seconds}s"),
        _ => return Err(ops::mismatch("a duration such as 30s is needed", value)),
    };
    units::parse_duration(&text).map_err(|_| {
        Fault::new(INVALID, format!("`{}` is not a length of time", promptscript_core::excerpt(&text, 40)))
            .hint("write a number that is not negative, and ms, s, m, h or d, as in 30s")
    })
}

fn parse_json(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let text = args.text(0)?;
    context.budget.allow(Value::size_of_json(&text))?;
    json(&text)
}

/// Reads JSON text.
pub fn json(text: &str) -> Result<Value, Fault> {
    Value::parse_json(text).map_err(|error| {
        Fault::new("invalid-json", format!("this is not valid JSON: {error}"))
            .hint("JSON needs double quotes around names and texts, and no comma after the last item")
    })
}

/// How many different things one run says of its tables.
const MOST_REMARKS: usize = 20;

fn parse_csv(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let separator = args.optional(1, Args::text)?.map(|separator| {
        let unfit =
            |_| Fault::new(INVALID, "the separator must be one character").hint("write \",\", \";\" or \"\\t\"");
        separator.parse::<char>().map_err(unfit)
    });
    let found = Table::find(Csv::split(&args.text(0)?, separator.transpose()?)?.rows, None)?;
    // Only the author knows whether a last row is data, and a sum that counts a total is wrong by half.
    let total =
        |label| eco_format!("The table's last row, `{label}`, looks like a total. parseCsv() kept it as a row.");
    let remarks =
        [found.doubt().map(|doubt| eco_format!("In parseCsv(), {doubt}.")), found.table.total_row().map(total)];
    for remark in remarks.into_iter().flatten() {
        if context.memo.remarks.len() < MOST_REMARKS && !context.memo.remarks.contains(&remark) {
            context.memo.remarks.push(remark.clone());
            context.actions.push(Action::Event(Event::Feedback(remark)));
        }
    }
    context.memo.has_table = true;
    Ok(found.table.into_objects())
}

macro_rules! builtins {
    ($($name:ident($($param:literal: $want:ident),*) -> $gives:ident = $run:expr, $summary:literal;)*) => {
        &[$(Builtin {
            name: stringify!($name),
            params: &[$(($param, Want::$want)),*],
            gives: Gives::$gives,
            run: $run,
            summary: $summary,
        }),*]
    };
}

use Run::Directly as By;

pub static BUILTINS: &[Builtin] = builtins! {
    takeInJson() -> Any = By(io::take_in), "The run's JSON input, or else its files as objects.";
    takeInText() -> InputText = By(io::take_in), "The run's input as text, or else its prompt.";
    takeInImage() -> Image = By(io::take_in), "The run's first file, which must be an image.";
    takeInFile() -> File = By(io::take_in), "The run's first file.";
    takeInBinary() -> File = By(io::take_in), "The run's first file, whatever it holds.";
    outputJson("value": Raw) -> Nothing = By(io::output_json), "Gives the caller a value as JSON.";
    outputText("text": Text) -> Nothing = By(io::output_text), "Gives the caller a text.";
    outputImage("image": Image) -> Nothing = By(io::output_image), "Gives the caller an image.";
    outputFile("file": File) -> Nothing = By(io::output_file), "Gives the caller a file.";
    outputBinary("file": File) -> Nothing = By(io::output_binary), "Gives the caller a file as binary data.";
    feedback("message": Any) -> Nothing = By(io::feedback), "Says something to the user at once.";
    busythrobber("on": Boolean) -> Nothing = By(io::busy), "Turns the busy indicator on or off.";
    startProgress() -> Nothing = By(io::start_progress), "Shows a progress bar.";
    updateprogress("percent": Number, "message?": Any) -> Nothing = By(io::update_progress), "Moves the progress bar.";
    endProgress("ok?": Boolean) -> Nothing = By(io::end_progress), "Closes the progress bar.";
    opentaskmanager() -> Nothing = By(io::open_task_manager), "Asks the host to show the Task Manager.";

    length("x": Collection) -> Number = By(lists::length), "How many characters, items or fields it has.";
    trim("text": Text) -> Text = By(text::trim), "The text without white space at its ends.";
    lower("text": Text) -> Text = By(text::lower), "The text in lower case.";
    upper("text": Text) -> Text = By(text::upper), "The text in upper case.";
    split("text": Text, "separator": Text) -> Texts = By(text::split), "The pieces between the separators.";
    join("list": List, "separator": Text) -> Text = By(text::join), "The items as one text.";
    replace("text": Text, "old": Text, "new": Text) -> Text = By(text::replace), "The text with each `old` replaced.";
    contains("x": Collection, "part": Any) -> Boolean = By(lists::contains), "Whether it has a part, item or field.";
    startsWith("text": Text, "prefix": Text) -> Boolean = By(text::starts_with), "Whether the text starts so.";
    endsWith("text": Text, "suffix": Text) -> Boolean = By(text::ends_with), "Whether the text ends so.";
    matches("text": Text, "regex": Text) -> Boolean = By(text::matches), "Whether a regular expression is found.";
    chunk("x": Sequence, "size": Number) -> List = By(lists::chunk), "Pieces of at most that many characters or items.";
    slice("x": Sequence, "start": Number, "end?": Number) -> Same = By(lists::slice), "The part from start up to end.";

    append("list": List, "item": Raw) -> List = By(lists::append), "The list with one more item.";
    keys("object": Object) -> Texts = By(lists::keys), "The names of an object's fields.";
    values("object": Object) -> List = By(lists::values), "The values of an object's fields.";
    sort("list": List, "key?": Text) -> Same = By(lists::sort), "The list in rising order, of a field if one is named.";
    reverse("x": Sequence) -> Same = By(lists::reverse), "The list or text, last first.";
    unique("list": List) -> Same = By(lists::unique), "The list without repeats.";
    pluck("rows": List, "key": Text) -> List = By(lists::pluck), "One field of every row.";
    range("from": Number, "to?": Number) -> Numbers = By(lists::range), "Whole numbers up to an end, which is left out.";
    sum("list": List) -> Number = By(numbers::sum), "The total of the numbers.";
    min("list": Numbers, "other?": Number) -> Any = By(numbers::min), "The least item, or null if there is none.";
    max("list": Numbers, "other?": Number) -> Any = By(numbers::max), "The greatest item, or null if there is none.";

    round("n": Number, "places?": Number) -> Number = By(numbers::round), "The nearest number with that many decimals.";
    floor("n": Number) -> Number = By(numbers::floor), "The whole number at or below it.";
    abs("n": Number) -> Number = By(numbers::abs), "The number without its sign.";
    fixed("n": Number, "places": Number) -> Text = By(numbers::fixed), "The number as text with that many decimals.";
    toNumber("x": Any) -> Number = By(numbers::to_number), "The number that a text spells, or null.";
    toText("x": Any) -> Text = By(|_, args| Ok(args.get(0).to_text().into())), "Any value as text.";

    parseJson("text": Text) -> Any = By(parse_json), "The value that JSON text spells.";
    toJson("x": Raw) -> Text = By(|_, args| Ok(args.get(0).to_json_text().into())), "A value as JSON text.";
    parseCsv("text": Text, "separator?": Text) -> List = By(parse_csv), "A table's rows as objects, with cells as text.";
    toCsv("rows": List) -> Text = By(|_, args| table::to_csv(args.get(0)).map(Value::from)), "Rows as CSV text.";

    now() -> Text = Run::Now, "The date and time, as ISO 8601 text.";
    formatDate("time": Text, "pattern": Text) -> Text = By(time::format_date), "A date or time, written to a pattern.";
    addTime("time": Text, "duration": Duration) -> Text = By(time::add_time), "A later or an earlier time.";
    parseDate("text": Text, "pattern?": Text) -> Text = By(dates::parse_date), "A written date or time, as ISO 8601.";
    timeBetween("from": Text, "to": Text) -> Number = By(time::time_between), "The seconds from one time to another.";
    sleep("duration": Duration) -> Nothing = Run::Sleep, "Waits.";
};

/// The built-in function with this name, in any letter case.
pub fn find(name: &str) -> Option<&'static Builtin> {
    BUILTINS.iter().find(|builtin| builtin.name.eq_ignore_ascii_case(name))
}

/// The error for a name that reaches for the system or the host, which scripts never can.
pub fn refusal(name: &str) -> Option<Fault> {
    const SYSTEM: [&str; 25] = [
        "system",
        "exec",
        "eval",
        "shell",
        "shell_exec",
        "passthru",
        "popen",
        "proc_open",
        "spawn",
        "bash",
        "sh",
        "php",
        "javascript",
        "sql",
        "query",
        "mysql_query",
        "mysqli_query",
        "open",
        "fopen",
        "file_get_contents",
        "file_put_contents",
        "unlink",
        "require",
        "include",
        "getenv",
    ];
    let lower = name.to_lowercase();
    if SYSTEM.contains(&lower.as_str()) {
        let message = format!("`{name}` is forbidden: a script cannot reach the system directly");
        let hint = "register the program as a module in promptscript.toml, and call it with `give`";
        return Some(Fault::new("forbidden-call", message).hint(hint));
    }
    (lower.starts_with("ai_task_") || lower.starts_with("ai_process_")).then(|| {
        Fault::new("unsupported-command", format!("`{name}` is unsupported in scripts"))
            .hint("remove it: the runtime tracks every AI call as a task by itself")
    })
}

/// What to write in place of a function that other languages have.
pub fn equivalent(name: &str) -> Option<&'static str> {
    Some(match name.to_lowercase().as_str() {
        "print" | "println" | "echo" | "log" | "output" => {
            "write outputText(…) for a result, or feedback(…) for a remark"
        }
        "len" | "count" | "size" | "strlen" => "write length(…)",
        "push" | "array_push" | "add" => "write `$list = append($list, $item)`",
        "str" | "string" | "tostring" => "write toText(…)",
        "int" | "float" | "number" | "parseint" | "parsefloat" => "write toNumber(…)",
        "substr" | "substring" => "write slice(…)",
        "includes" | "in_array" | "has" => "write contains(…)",
        "json_encode" | "stringify" => "write toJson(…)",
        "json_decode" => "write parseJson(…)",
        "exit" | "die" | "stop" => "write `complete;`, or `report \"what went wrong\";`",
        "input" | "readline" => "write takeInText(), or ask a person with ask.mod",
        "ceil" | "ceiling" => "write `-floor(-$n)`",
        "avg" | "average" | "mean" => "write `sum($list) / length($list)`",
        "tolowercase" | "strtolower" => "write lower(…)",
        "touppercase" | "strtoupper" => "write upper(…)",
        "tofixed" | "number_format" => "write fixed(…)",
        "strtotime" | "strptime" | "todate" => "write parseDate(…)",
        "datediff" | "date_diff" | "daysbetween" => "write `timeBetween($from, $to) / 1d`",
        "wait" | "delay" => "write sleep(…)",
        "map" | "filter" => "build the new list in a `foreach` loop",
        _ => return None,
    })
}

/// A built-in function, as an editor or a planner describes it.
#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub name: &'static str,
    /// How it is called, with a `?` after each optional parameter.
    pub signature: String,
    pub summary: &'static str,
}

/// Every built-in function.
pub fn functions() -> impl Iterator<Item = FunctionInfo> {
    BUILTINS.iter().map(|each| FunctionInfo { name: each.name, signature: each.signature(), summary: each.summary })
}
