//! The door to the models: roles, budgets, backoff, fallback and repair.

mod answer;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use promptscript_core::{
    CUT_OFF, Completion, EcoString, FAST, Fault, File, Json, Judge, MAIN, Message, Model, ModelError, ModelSettings,
    OUTAGE, Part, Prompt, Reply, Session, Verdict, eco_format, excerpt, nearest,
};
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub(crate) use self::answer::conforms;
use crate::budget::{Budget, Item};
use crate::journal::Extra;
use crate::lock;

/// How many times a model is asked in all for an answer that can be used.
const ANSWERS: usize = 3;
/// How many rounds an outage gets, and a rate limit.
const OUTAGE_ROUNDS: u32 = 4;
const RATE_LIMIT_ROUNDS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A longer `Retry-After` is a matter for the operator.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const CONCURRENCY: usize = 16;
/// A count of prompt tokens below this is no real window, so it is not taken for a cut.
const SMALLEST_WINDOW: u64 = 100;

/// A model under a role's settings.
pub struct Role {
    pub model: Arc<dyn Model>,
    /// With one, the role's `~=` is not put to its model.
    pub judge: Option<Arc<dyn Judge>>,
    pub settings: ModelSettings,
    /// Whether its first use may download it, so that it is fetched only when it is sure to be needed.
    pub embedded: bool,
}

struct Seat {
    role: Role,
    slots: Semaphore,
    /// Every run holds off until then.
    paused: Mutex<Option<Instant>>,
}

/// The project's models, by role.
#[derive(Default)]
pub(crate) struct Models(BTreeMap<EcoString, Arc<Seat>>);

/// Why there is no answer.
pub(crate) enum NoAnswer {
    Failed(Fault),
    Limit(Fault),
    Operator(String),
}

impl NoAnswer {
    pub fn fault(self) -> Fault {
        match self {
            Self::Failed(fault) | Self::Limit(fault) => fault,
            Self::Operator(message) => Fault::new("model-refused", message),
        }
    }
}

/// Who pays for a request.
pub(crate) struct Payer<'a> {
    pub budget: &'a Budget<'a>,
    /// What it has spent so far.
    pub spent: &'a mut Extra,
    /// Whether its first attempt was counted already, as the call of an `ai` offer.
    pub prepaid: bool,
}

impl Payer<'_> {
    /// Pays for one attempt, which `holds` tokens unless it is a judge's.
    async fn attempt(&mut self, holds: bool) -> Result<(), NoAnswer> {
        let (budget, held) = (self.budget, holds.then_some(Item::Tokens));
        if std::mem::take(&mut self.prepaid) {
            return budget.agree(held.as_slice()).await.map_err(NoAnswer::Limit);
        }
        budget.pay_ai_call(held).await.map_err(NoAnswer::Limit)?;
        self.spent.ai_calls += 1;
        Ok(())
    }
}

impl Models {
    pub fn insert(&mut self, name: EcoString, role: Role) {
        let slots = Semaphore::new(role.settings.concurrency.unwrap_or(CONCURRENCY).clamp(1, 4096));
        self.0.insert(name, Arc::new(Seat { role, slots, paused: Mutex::default() }));
    }

    /// Lets `main` stand in for a `fast` role that is not set.
    pub fn complete(&mut self) {
        if let Some(main) = self.0.get(MAIN).cloned() {
            self.0.entry(FAST.into()).or_insert(main);
        }
    }

    pub fn roles(&self) -> impl Iterator<Item = (&EcoString, &Role)> {
        self.0.iter().map(|(name, seat)| (name, &seat.role))
    }

    fn seat(&self, role: &str) -> Result<&Seat, Fault> {
        let role = if role.is_empty() { MAIN } else { role };
        self.0.get(role).map(Arc::as_ref).ok_or_else(|| {
            let hint = match nearest(role, self.0.keys()) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("add a [models.{role}] table to promptscript.toml"),
            };
            Fault::new("no-model", format!("there is no model role `{role}`")).hint(hint)
        })
    }

    pub fn role(&self, role: &str) -> Result<&Role, Fault> {
        self.seat(role).map(|seat| &seat.role)
    }

    /// Is `text` an instance of `description`?
    pub async fn judge(
        &self,
        text: &str,
        description: &str,
        session: &dyn Session,
        payer: &mut Payer<'_>,
    ) -> Result<Verdict, NoAnswer> {
        static SCHEMA: LazyLock<Arc<Json>> = LazyLock::new(|| {
            let properties = serde_json::json!({"match": {"type": "boolean"}});
            Arc::new(
                serde_json::json!({"type": "object", "properties": properties, "required": ["match"], "additionalProperties": false}),
            )
        });
        if description.trim().is_empty() {
            return Err(NoAnswer::Failed(Fault::new(
                "empty-description",
                "the description is empty, so there is nothing to compare with",
            )));
        }
        if text.trim().is_empty() {
            return Ok(Verdict {
                matches: false,
                score: 0.0,
                threshold: 0.5,
                judge: "none: the text is empty".into(),
                uncertain: false,
            });
        }
        let mut name = FAST;
        let role = self.role(FAST).map_err(NoAnswer::Failed)?;
        if let Some(judge) = &role.judge {
            payer.attempt(false).await?;
            let verdict = judge.judge(text, description, session).await.map_err(NoAnswer::Failed)?;
            match &role.settings.cascade {
                Some(stronger) if verdict.uncertain => name = stronger,
                _ => return Ok(verdict),
            }
        }
        let question = eco_format!("Description: {}\n\nMessage: {}", Json::from(description), Json::from(text));
        let prompt = Prompt::new(name, include_str!("judge.txt").trim_end(), question).schema(SCHEMA.clone());
        let reply = self.ask(&prompt, session, payer).await?;
        let matches = reply.json.is_some_and(|answer| answer["match"] == true);
        Ok(Verdict {
            matches,
            score: f64::from(u8::from(matches)),
            threshold: 0.5,
            judge: reply.model,
            uncertain: false,
        })
    }

    /// A reply that is whole, not empty and valid. One that is not is sent back to be mended.
    pub async fn ask(&self, prompt: &Prompt, session: &dyn Session, payer: &mut Payer<'_>) -> Result<Reply, NoAnswer> {
        let mut prompt = std::borrow::Cow::Borrowed(prompt);
        let mut answers = 0;
        loop {
            let mut reply = self.carry(&prompt, session, payer).await?;
            let said = reply.clone();
            let Err(reason) = answer::check(&prompt, &mut reply) else { return Ok(reply) };
            answers += 1;
            if answers == ANSWERS {
                let quoted = if reply.text.is_empty() {
                    String::new()
                } else {
                    format!(" It said: {}", excerpt(&said.text, 120))
                };
                let message = format!("{} gave no usable answer in {ANSWERS} tries: {reason}.{quoted}", said.model);
                return Err(NoAnswer::Failed(Fault::new("bad-answer", message)));
            }
            let complaint: EcoString = include_str!("repair.txt").trim_end().replace("{reason}", &reason).into();
            // Every tool call needs its reply, and providers refuse an empty turn.
            let results = said.calls.iter().map(|call| Message::Tool {
                call: call.id.clone(),
                name: call.name.clone(),
                content: complaint.clone(),
            });
            let mut results: Vec<_> = results.collect();
            let messages = &mut prompt.to_mut().messages;
            if !said.text.trim().is_empty() || !results.is_empty() {
                messages.push(Message::Assistant(said));
            }
            if results.is_empty() {
                results.push(Message::User(vec![Part::Text(complaint)]));
            }
            messages.append(&mut results);
        }
    }

    /// One reply, from the role or its fallbacks, through outages and rate limits.
    async fn carry(&self, prompt: &Prompt, session: &dyn Session, payer: &mut Payer<'_>) -> Result<Reply, NoAnswer> {
        let mut seats = vec![self.seat(&prompt.role).map_err(NoAnswer::Failed)?];
        while let Some(next) = seats.last().and_then(|seat| self.seat(seat.role.settings.fallback.as_ref()?).ok()) {
            if seats.iter().any(|seat| std::ptr::eq(*seat, next)) {
                break;
            }
            seats.push(next);
        }
        let mut failures = vec![0; seats.len()];
        loop {
            // The first seat that is not paused, or else the one that will be ready first.
            let now = Instant::now();
            let ready = |seat: &Seat| lock(&seat.paused).map_or(now, |until| until.max(now));
            let (index, seat) = seats.iter().enumerate().min_by_key(|(_, seat)| ready(seat)).expect("there is a seat");
            let (message, asked_for) = match seat.attempt(prompt, session, payer).await? {
                Ok(reply) => return Ok(reply),
                Err(transient) => transient,
            };
            let name = seat.role.model.name();
            let pause = pause(asked_for, failures[index]);
            failures[index] += 1;
            let rounds = if asked_for.is_some() { RATE_LIMIT_ROUNDS } else { OUTAGE_ROUNDS };
            if pause <= LONGEST_PAUSE {
                let mut paused = lock(&seat.paused);
                *paused = (*paused).max(Some(Instant::now() + pause));
            }
            if failures[index] >= rounds || pause > LONGEST_PAUSE {
                let tries = failures.remove(index);
                seats.remove(index);
                if seats.is_empty() && pause > LONGEST_PAUSE {
                    let pause = promptscript_core::units::show_duration(pause);
                    return Err(NoAnswer::Operator(format!("{name} asks to be left alone for {pause}: {message}")));
                } else if seats.is_empty() {
                    let message = format!("{name} did not answer in {tries} tries: {message}");
                    return Err(NoAnswer::Failed(Fault::new(OUTAGE, message)));
                }
            }
        }
    }
}

/// How long to hold off after a failure that follows `earlier` others.
fn pause(asked_for: Option<Duration>, earlier: u32) -> Duration {
    let backoff = FIRST_PAUSE * 2u32.pow(earlier);
    match asked_for {
        None => backoff,
        // It may be a short wait that was rounded down, or a limit by the minute, which the rounds must outlast.
        Some(Duration::ZERO) => (FIRST_PAUSE / 32 * 4u32.pow(earlier)).min(Duration::from_secs(60)),
        Some(asked) => asked.max(backoff / 32),
    }
}

impl Seat {
    /// One request. The inner error is one that may pass, with the pause that the server asks for.
    async fn attempt(
        &self,
        prompt: &Prompt,
        session: &dyn Session,
        payer: &mut Payer<'_>,
    ) -> Result<Result<Reply, (String, Option<Duration>)>, NoAnswer> {
        let Role { model, settings, .. } = &self.role;
        let (name, window, size) = (model.name(), model.window() as u64, Size::of(prompt));
        let too_long = |message: String| {
            let hint = "give it less, or configure a model with a larger window and state it as `window` in its [models] table";
            NoAnswer::Failed(Fault::new("prompt-too-long", message).hint(hint))
        };
        if size.least() > window {
            return Err(too_long(format!(
                "the prompt has at least {} tokens, but the window of {name} is {window}",
                size.least()
            )));
        }
        let _slot = self.slots.acquire().await;
        while let Some(until) = { *lock(&self.paused) }.filter(|until| *until > Instant::now()) {
            tokio::time::sleep_until(until).await;
        }
        let price = settings.price.unwrap_or_default();
        let cost = |input: u64, output: u64| (input as f64 * price.input + output as f64 * price.output) / 1e6;
        let hold = payer.budget.hold(size.least(), cost(size.least(), 0)).map_err(NoAnswer::Limit)?;
        payer.attempt(true).await?;
        let screened = Screened { session, stream: Mutex::default() };
        let Completion { reply, input_tokens, output_tokens, truncated } = match model.complete(prompt, &screened).await
        {
            Ok(completion) => completion,
            Err(ModelError::Transient { message, retry_after }) => return Ok(Err((message, retry_after))),
            Err(ModelError::Operator(message)) => return Err(NoAnswer::Operator(message)),
            Err(ModelError::Rejected(fault)) => return Err(NoAnswer::Failed(fault)),
        };
        // A server that counts nothing must not make the budget meaningless.
        let or_guess = |counted: u64, bytes: u64| if counted > 0 { counted } else { bytes.div_ceil(4) };
        let (input, output) = (or_guess(input_tokens, size.bytes), or_guess(output_tokens, reply.text.len() as u64));
        hold.spend(input.saturating_add(output), cost(input, output));
        payer.spent.tokens = payer.spent.tokens.saturating_add(input.saturating_add(output));
        payer.spent.cost += cost(input, output);
        let fills_window =
            (window - window / 50..=window).contains(&input_tokens) && size.bytes / 4 > window + window / 10;
        if fills_window || (SMALLEST_WINDOW..size.words * 9 / 10).contains(&input_tokens) {
            return Err(too_long(format!(
                "{name} read only {input_tokens} tokens of a prompt of {} words, so its server cut it",
                size.words
            )));
        }
        if truncated {
            let fault = Fault::new(CUT_OFF, format!("the reply of {name} stopped at its token limit"));
            return Err(NoAnswer::Failed(
                fault.hint("ask for less at a time, or raise `max_tokens` in its [models] table"),
            ));
        }
        Ok(Ok(Reply { model: name.into(), json: None, ..reply }))
    }
}

/// How much text a prompt holds.
#[derive(Default)]
struct Size {
    bytes: u64,
    words: u64,
}

impl Size {
    fn of(prompt: &Prompt) -> Self {
        let mut size = Self::default();
        let mut add = |text: &str| {
            size.bytes += text.len() as u64;
            size.words +=
                text.split_ascii_whitespace().filter(|word| word.bytes().any(|b| b.is_ascii_alphanumeric())).count()
                    as u64;
        };
        add(&prompt.system);
        for message in &prompt.messages {
            match message {
                Message::User(parts) => parts.iter().for_each(|part| {
                    if let Part::Text(text) = part {
                        add(text)
                    }
                }),
                Message::Assistant(Reply { text, .. }) | Message::Tool { content: text, .. } => add(text),
            }
        }
        size
    }

    /// The fewest tokens that it could plausibly take.
    fn least(&self) -> u64 {
        self.words.max(self.bytes / 5)
    }
}

/// A session that keeps reasoning out of the stream.
struct Screened<'a> {
    session: &'a dyn Session,
    stream: Mutex<answer::Stream>,
}

impl Session for Screened<'_> {
    fn delta(&self, text: &str) {
        let shown = lock(&self.stream).pass(text);
        if !shown.is_empty() {
            self.session.delta(&shown);
        }
    }

    fn download(&self, what: &str, done: u64, total: u64) {
        self.session.download(what, done, total);
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Fault> {
        self.session.read(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rounds_of_a_rate_limit_with_no_wait_outlast_a_minute() {
        let waited: Duration = (0..RATE_LIMIT_ROUNDS - 1).map(|earlier| pause(Some(Duration::ZERO), earlier)).sum();
        assert!(waited > Duration::from_secs(60));
    }
}
