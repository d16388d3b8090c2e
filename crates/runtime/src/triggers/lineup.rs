//! Which of the queued firings may go next.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::queue::Lane;

const MINUTE: Duration = Duration::from_secs(60);

/// A firing's place in the queue.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ticket {
    pub n: i64,
    pub watch: i64,
    pub lane: Option<Lane>,
}

#[derive(Default)]
struct Line {
    ready: BTreeMap<i64, Ticket>,
    at_work: usize,
}

pub(super) struct Lineup {
    concurrency: usize,
    chat_rate: u32,
    /// By watch, so that a flood for one holds up no other.
    lines: HashMap<i64, Line>,
    /// The tickets behind the first of each lane.
    lanes: HashMap<Lane, VecDeque<Ticket>>,
    /// When each chat's minute began, and how many runs it has started since.
    rates: HashMap<Lane, (Instant, u32)>,
    /// The first ticket of each chat that is over its rate, with the end of its minute.
    resting: Vec<(Instant, Ticket)>,
}

impl Lineup {
    pub fn new(concurrency: usize, chat_rate: u32) -> Self {
        let (lines, lanes, rates, resting) = Default::default();
        Self { concurrency, chat_rate, lines, lanes, rates, resting }
    }

    pub fn add(&mut self, ticket: Ticket, now: Instant) {
        if let Some(lane) = &ticket.lane {
            if let Some(behind) = self.lanes.get_mut(lane) {
                return behind.push_back(ticket);
            }
            self.lanes.insert(lane.clone(), VecDeque::new());
        }
        self.lead(ticket, now);
    }

    /// Readies the first of a lane. Two programs that answer each other get no further than the chat's rate.
    fn lead(&mut self, ticket: Ticket, now: Instant) {
        if let Some(lane @ Lane::Chat { workflow, .. }) = &ticket.lane {
            if self.rates.len() == self.rates.capacity() {
                self.rates.retain(|_, (began, _)| now < *began + MINUTE);
            }
            let rate = self.rates.entry(lane.clone()).or_insert((now, 0));
            *rate = if now < rate.0 + MINUTE { (rate.0, rate.1 + 1) } else { (now, 1) };
            if rate.1 > self.chat_rate {
                tracing::warn!(%workflow, "a chat is over `chat_rate`, and waits for the rest of the minute");
                return self.resting.push((rate.0 + MINUTE, ticket));
            }
        }
        self.lines.entry(ticket.watch).or_default().ready.insert(ticket.n, ticket);
    }

    /// Takes all that may start, of the watches that are `open`.
    pub fn take(&mut self, now: Instant, open: impl Fn(i64) -> bool) -> Vec<Ticket> {
        for (_, ticket) in self.resting.extract_if(.., |(until, _)| *until <= now).collect::<Vec<_>>() {
            self.lead(ticket, now);
        }
        let mut taken = Vec::new();
        for (_, line) in self.lines.iter_mut().filter(|(watch, _)| open(**watch)) {
            while line.at_work < self.concurrency
                && let Some((_, ticket)) = line.ready.pop_first()
            {
                line.at_work += 1;
                taken.push(ticket);
            }
        }
        taken
    }

    /// Takes back a ticket that could not start. It stays the first of its lane.
    pub fn put_back(&mut self, ticket: Ticket) {
        let line = self.lines.entry(ticket.watch).or_default();
        line.at_work -= 1;
        line.ready.insert(ticket.n, ticket);
    }

    /// Lets the next go, since a ticket's run has ended or waits for a person.
    pub fn release(&mut self, ticket: &Ticket, now: Instant) {
        self.lines.entry(ticket.watch).or_default().at_work -= 1;
        let Some(lane) = &ticket.lane else { return };
        match self.lanes.get_mut(lane).and_then(VecDeque::pop_front) {
            Some(next) => self.lead(next, now),
            None => drop(self.lanes.remove(lane)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticket(n: i64, watch: i64, chat: u8) -> Ticket {
        let lane = Lane::Chat { workflow: "main".into(), module: "desk".into(), chat: chat.to_string().into() };
        Ticket { n, watch, lane: (chat > 0).then_some(lane) }
    }

    #[test]
    fn every_ticket_goes_once_and_a_chats_go_in_order_one_at_a_time() {
        for seed in 0..50u8 {
            let mut dice = blake3::Hasher::new().update(&[seed]).finalize_xof();
            let mut roll = |sides: u8| {
                let mut byte = [0];
                dice.fill(&mut byte);
                byte[0] % sides
            };
            let (mut lineup, now) = (Lineup::new(3, u32::MAX), Instant::now());
            let (mut added, mut at_work, mut done) = (0, Vec::<Ticket>::new(), Vec::<Ticket>::new());
            while done.len() < 100 {
                if added < 100 && roll(3) > 0 {
                    added += 1;
                    lineup.add(ticket(added, roll(2).into(), roll(4)), now);
                }
                for next in lineup.take(now, |_| true) {
                    let shares = |other: &&Ticket| other.lane.is_some() && other.lane == next.lane;
                    assert_eq!(at_work.iter().find(shares), None);
                    assert!(done.iter().filter(shares).all(|earlier| earlier.n < next.n));
                    assert!(at_work.iter().filter(|other| other.watch == next.watch).count() < 3);
                    at_work.push(next);
                }
                if !at_work.is_empty() && roll(2) == 0 {
                    let ended = at_work.swap_remove(roll(at_work.len() as u8).into());
                    if roll(4) == 0 {
                        lineup.put_back(ended);
                    } else {
                        lineup.release(&ended, now);
                        done.push(ended);
                    }
                }
            }
            done.sort_by_key(|ticket| ticket.n);
            assert!(done.iter().map(|ticket| ticket.n).eq(1..=100) && lineup.lanes.is_empty());
        }
    }

    #[test]
    fn a_chat_that_answers_every_answer_rests_and_holds_up_no_other() {
        let (mut lineup, now) = (Lineup::new(3, 5), Instant::now());
        let mut rounds = 0;
        lineup.add(ticket(0, 1, 1), now);
        while let Some(answered) = lineup.take(now, |_| true).pop().filter(|_| rounds < 50) {
            rounds += 1;
            lineup.release(&answered, now);
            lineup.add(ticket(rounds, 1, 1), now);
        }
        assert_eq!(rounds, 5);
        lineup.add(ticket(9, 1, 2), now);
        assert_eq!(lineup.take(now, |_| true), [ticket(9, 1, 2)]);
        assert_eq!(lineup.take(now + MINUTE, |_| true), [ticket(5, 1, 1)]);
    }
}
