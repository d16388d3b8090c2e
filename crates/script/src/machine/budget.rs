//! What a machine may spend: fuel until it yields, and the run's iterations and memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use promptscript_core::units::show_size;
use promptscript_core::{Fault, LIMIT, Limits, MAX_VALUE_DEPTH, Meter, Value};

/// The fuel of one `run`. A unit is about one short pass of a loop.
const FUEL: i64 = 60_000;

/// The fuel that an effect or an event takes, which bounds how many one `run` hands out.
const ACTION: i64 = 50;

/// How many bytes can be copied or compared for a unit of fuel.
const BYTES: usize = 64;

/// The iterations that `undo` blocks may still take once the run's own are spent.
const UNDO_ITERATIONS: u64 = 1_000_000;

/// The least allocation after which memory is measured again, in bytes.
const MEASURE_AFTER: usize = 32 << 10;

/// The bytes that a branch takes besides its values, with what the engine keeps for the effect that it waits on.
pub const BRANCH: usize = 3 << 10;

pub struct Budget {
    /// The machine stops at the next pass of a loop once this is spent.
    pub fuel: i64,
    /// The iterations that are left. Below zero the limit is passed.
    pub iterations: i64,
    /// What `iterations` was when the meter last heard of it.
    reported: i64,
    /// The bytes that the meter has down for this machine.
    held: usize,
    /// How much more may be allocated before memory is measured again.
    headroom: isize,
    meter: Arc<Meter>,
    max_iterations: u64,
    max_size: usize,
    max_memory: usize,
}

impl Budget {
    pub fn new(limits: &Limits, meter: Arc<Meter>) -> Self {
        Self {
            fuel: 0,
            iterations: 0,
            reported: 0,
            held: 0,
            headroom: MEASURE_AFTER.min(limits.memory) as isize,
            meter,
            max_iterations: limits.loop_iterations,
            max_size: limits.output_size,
            max_memory: limits.memory,
        }
    }

    pub fn refuel(&mut self) {
        self.fuel = FUEL;
    }

    /// Adds this machine's iterations to the meter, and learns how many the run has left.
    pub fn settle(&mut self, undoing: bool) {
        let spent = match (self.reported - self.iterations) as u64 {
            0 => self.meter.iterations.load(Relaxed),
            more => self.meter.iterations.fetch_add(more, Relaxed) + more,
        };
        let allowed = self.max_iterations.saturating_add(if undoing { UNDO_ITERATIONS } else { 0 });
        self.iterations = i64::try_from(allowed.saturating_sub(spent)).unwrap_or(i64::MAX);
        self.reported = self.iterations;
    }

    /// Counts a pass of a loop or a call of a function, and says whether the machine must stop to look.
    #[inline]
    pub fn tick(&mut self) -> bool {
        self.fuel -= 1;
        self.iterations -= 1;
        (self.fuel | self.iterations) < 0
    }

    pub fn too_many_iterations(&self) -> Fault {
        Limits::exceeded("loop_iterations", "more loop iterations and function calls", self.max_iterations)
    }

    pub fn spend_on_action(&mut self) {
        self.fuel -= ACTION;
    }

    /// Spends the fuel of going over this many bytes.
    #[inline]
    pub fn spend_on(&mut self, bytes: usize) {
        self.fuel -= 1 + (bytes / BYTES) as i64;
    }

    /// Refuses a value of this size, before it is made.
    #[inline]
    pub fn allow(&self, size: usize) -> Result<(), Fault> {
        if size <= self.max_size { Ok(()) } else { Err(Limits::too_large(size, self.max_size)) }
    }

    /// Refuses a value that has grown too large or too deep.
    #[inline]
    pub fn check(&self, value: &Value) -> Result<(), Fault> {
        if value.depth() > MAX_VALUE_DEPTH {
            let message = format!("a value is nested more than {MAX_VALUE_DEPTH} deep");
            return Err(Fault::new(LIMIT, message).hint("to add to a list, write `$list = append($list, $item)`"));
        }
        self.allow(value.size())
    }

    /// Notes that memory was taken. When it is time to measure, the fuel runs out.
    #[inline]
    pub fn allocated(&mut self, bytes: usize) {
        self.spend_on(bytes);
        self.headroom = self.headroom.saturating_sub_unsigned(bytes);
        if self.headroom < 0 {
            self.fuel = -1;
        }
    }

    /// Collects a list, and stops as soon as it is too large.
    pub fn list(&self, items: impl Iterator<Item = Value>) -> Result<Value, Fault> {
        let mut size = 0;
        let sized = items.map(|item| {
            size += item.size();
            self.allow(size).map(|()| item)
        });
        sized.collect::<Result<_, _>>().map(Value::List)
    }

    pub fn should_measure(&self) -> bool {
        self.headroom < 0
    }

    /// Tells the meter how much this many branches and their values hold, and refuses more than the run may have.
    ///
    /// The next measure comes after allocation in proportion to what is held, so that measuring takes linear time.
    pub fn measure<'a>(
        &mut self,
        branches: usize,
        roots: impl Iterator<Item = &'a Value> + Clone,
    ) -> Result<(), Fault> {
        let others = self.meter.memory.load(Relaxed).saturating_sub(self.held);
        let total = |exact| {
            let mut seen = HashSet::default();
            roots.clone().map(|root| footprint(root, &mut seen, exact)).fold(branches * BRANCH, usize::saturating_add)
        };
        let room = self.max_memory.saturating_sub(others);
        let held = Some(total(false)).filter(|bound| *bound <= room / 2).unwrap_or_else(|| total(true));
        self.meter.memory.fetch_add(held, Relaxed);
        self.meter.memory.fetch_sub(std::mem::replace(&mut self.held, held), Relaxed);
        let step = held.min(room.saturating_sub(held).max(held / 8));
        self.headroom = step.max(MEASURE_AFTER.min(self.max_memory / 8)) as isize;
        if held <= room {
            return Ok(());
        }
        let needed = format!("more than {} of memory", show_size((others + held - 1) as u64));
        Err(Limits::exceeded("memory", needed, show_size(self.max_memory as u64)))
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.meter.memory.fetch_sub(self.held, Relaxed);
    }
}

/// Where a value's content lies, which is the same for two values exactly when they share it.
pub fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Text(text) if text.len() > ecow::EcoString::INLINE_LIMIT => Some(text.as_ptr().addr()),
        Value::List(list) => Some(list.address()),
        Value::Object(object) => Some(object.address()),
        Value::Result(result) => Some(Arc::as_ptr(result).addr()),
        _ => None,
    }
}

/// The bytes of a value, less what was seen before. Unless `exact`, sharing inside it is not looked for.
fn footprint(value: &Value, seen: &mut HashSet<usize>, exact: bool) -> usize {
    // Remembering something small would take more memory than it has.
    const SMALL: usize = 256;
    let size = value.size();
    if size <= SMALL {
        return size;
    }
    if address(value).is_some_and(|address| !seen.insert(address)) {
        return size_of::<Value>();
    }
    let shared = |part: &Value| part.size() - footprint(part, seen, true);
    size - match value {
        Value::List(list) if exact => list.iter().map(shared).sum(),
        Value::Object(object) if exact => object.iter().map(|(_, part)| part).map(shared).sum(),
        Value::Result(result) if exact => [&result.output].into_iter().map(shared).sum(),
        _ => 0,
    }
}
