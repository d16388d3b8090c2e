//! A run as its history in a cluster tells it.

use std::collections::HashMap;

use promptscript_core::{EcoString, Fault, Output};

use super::Happening;
use super::wire::{Batch, Mark, Message, Order, Said, Shelved, Told};
use crate::journal::Record;
use crate::recorded::{Recorded, RunInfo};
use crate::report::{End, RunError, RunStatus};
use crate::to_json;
use crate::wait::{Answer, Decision, Wait};

pub(super) struct Chronicle {
    pub order: Order,
    started: i64,
    pub ended: Option<i64>,
    /// How many happenings it has been told.
    pub length: usize,
    records: Vec<Record>,
    outputs: Vec<Output>,
    /// The files that it has made.
    pub files: Vec<Shelved>,
    waiting: Vec<Wait>,
    /// Every question that it has put.
    asked: HashMap<EcoString, Wait>,
    /// The answer that counts for each question, with its sender's token.
    pub answers: HashMap<EcoString, (Answer, EcoString)>,
    /// How it has ended, or that it can only wait.
    end: Option<Box<End>>,
    /// How many happenings there had been when it last could only wait.
    pub rested_at: usize,
    /// Whether there is news that no worker has looked at.
    pub is_unattended: bool,
    /// Why the last worker that tried could not.
    pub stuck: Option<String>,
    pub is_lively: bool,
}

impl Chronicle {
    /// Begins with a history's first happening, which is its order.
    pub fn begin(first: Happening) -> Option<Self> {
        let Happening::Began(order, started) = first else { return None };
        let (records, outputs, files, waiting, asked, answers) = Default::default();
        Some(Self {
            order: *order,
            started,
            ended: None,
            length: 1,
            records,
            outputs,
            files,
            waiting,
            asked,
            answers,
            end: None,
            rested_at: 0,
            is_unattended: true,
            stuck: None,
            is_lively: false,
        })
    }

    /// Takes in the next happening, and gives its events.
    pub fn learn(&mut self, happening: Happening) -> Vec<(Option<Mark>, Told)> {
        self.length += 1;
        match happening {
            Happening::Batch(batch) => {
                let Batch { mut records, events, mut files, waiting, end, lively, .. } = *batch;
                self.records.append(&mut records);
                self.files.append(&mut files);
                self.outputs.extend(events.iter().filter_map(|(_, told)| match told {
                    Told::Output(ty, value) => Some(Output { ty: ty.clone(), value: value.clone() }),
                    _ => None,
                }));
                self.asked.extend(waiting.iter().flatten().map(|wait| (wait.id.clone(), wait.clone())));
                self.waiting = waiting.unwrap_or(std::mem::take(&mut self.waiting));
                self.rested_at = if end.is_some() { self.length } else { self.rested_at };
                (self.end, self.is_lively) = (end, lively);
                return events;
            }
            Happening::Message(Message { said, .. }) => {
                if let Said::Answer { question, answer, token } = said
                    && self.waiting.iter().any(|wait| wait.id == question)
                {
                    self.answers.entry(question).or_insert((answer, token));
                }
                (self.end, self.is_unattended) = (None, true);
            }
            Happening::Cancel => (self.end, self.is_unattended) = (None, true),
            Happening::Taken => self.is_unattended = self.stuck.is_some(),
            Happening::Attended | Happening::Began(..) => (self.is_unattended, self.stuck) = (false, None),
            Happening::Stuck(why) => (self.is_unattended, self.stuck) = (true, Some(why)),
            Happening::Closed(at) => self.ended = Some(at),
        }
        Vec::new()
    }

    /// Lets go of the records, which only a trace needs.
    pub fn forget_records(&mut self) {
        self.records = Vec::new();
    }

    pub fn open_waits(&self) -> impl Iterator<Item = &Wait> {
        self.waiting.iter().filter(|wait| self.ended.is_none() && !self.answers.contains_key(&wait.id))
    }

    /// Why a question takes no answer.
    pub fn refusal(&self, question: &str) -> Fault {
        let has_expired = |wait: &Wait| wait.has_expired(jiff::Timestamp::now());
        match self.answers.get(question) {
            Some((first, _)) => Wait::already(question, first),
            None if self.asked.get(question).is_some_and(has_expired) => {
                Wait::already(question, &Answer::new(Decision::Expired, ""))
            }
            None => Wait::unknown(question),
        }
    }

    /// Whether it can only wait for a person.
    pub fn rests(&self) -> bool {
        self.ended.is_none() && self.end.as_ref().is_some_and(|end| end.status == RunStatus::Waiting)
    }

    /// How it has ended, or that it can only wait.
    pub fn end(&self) -> Option<End> {
        let end = match &self.end {
            Some(end) if self.ended.is_none() || end.status != RunStatus::Waiting => End::clone(end),
            _ if self.ended.is_none() => return None,
            _ => {
                let (code, message) =
                    ("terminated".into(), "it was ended on the [engine]'s server, with no undo".into());
                let error = Some(RunError { code, message, line: None, file: None, hint: None });
                let partial = !self.outputs.is_empty();
                End { error, partial, ..End::new(Some(self.order.run.clone()), RunStatus::Cancelled, None) }
            }
        };
        Some(End { outputs: self.outputs.clone(), ..end })
    }

    /// The run in the form that a journal gives it.
    pub fn recorded(self) -> Recorded {
        let (end, waiting): (_, Vec<_>) = (self.end(), self.open_waits().cloned().collect());
        let status = match &end {
            Some(end) if self.ended.is_some() => end.status,
            _ if waiting.is_empty() => RunStatus::Running,
            _ => RunStatus::Waiting,
        };
        let mut entry = self.order.entry(self.started);
        (entry.status, entry.ended) = (status, self.ended);
        let body = Some(to_json(&self.order.header));
        let first = Record { request: Some(self.order.pins), body, ..Record::default() };
        let records = std::iter::once(first).chain(self.records).collect();
        Recorded { info: RunInfo::new(&entry, status, waiting), entry, records, end }
    }
}
