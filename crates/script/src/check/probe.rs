//! What the checker knows as it passes one place, for an editor.

use super::Checker;
use super::flow::Assigned;
use super::scope::BUILT_IN;
use crate::survey::{ValueType, Variable};
use crate::syntax::Span;
use crate::syntax::ast::Slot;

/// A byte of the main file, and what has been found out about it.
#[derive(Default)]
pub struct Probe {
    pub offset: usize,
    /// The variables that have a value when the innermost statement around it starts.
    pub in_scope: Vec<Variable>,
    /// The variable that is written there, as it is once that is read or assigned.
    pub variable: Option<Variable>,
}

impl Checker<'_> {
    fn is_probed(&self, span: Span) -> bool {
        self.unit == 0 && self.probe.as_ref().is_some_and(|probe| span.touches(probe.offset))
    }

    fn variable(&self, slot: Slot) -> Variable {
        let variable = &self.scope.variables[slot as usize];
        let built_in = BUILT_IN.into_iter().find(|(name, _)| variable.name == *name && variable.defined.is_none());
        Variable {
            name: variable.name.clone(),
            ty: ValueType(self.scope.flow.get(slot).ty.clone()),
            defined: variable.defined.map(Span::range),
            description: built_in.map_or("", |(_, description)| description),
        }
    }

    /// Notes a place that gives a variable a value.
    pub(super) fn defined(&mut self, slot: Slot, span: Span) {
        self.scope.variables[slot as usize].defined.get_or_insert(span);
        self.probe_variable(slot, span);
    }

    pub(super) fn probe_variable(&mut self, slot: Slot, span: Span) {
        if self.is_probed(span) {
            let variable = self.variable(slot);
            self.probe.iter_mut().for_each(|probe| probe.variable = Some(variable.clone()));
        }
    }

    pub(super) fn probe_scope(&mut self, statement: Span) {
        if !self.is_probed(statement) {
            return;
        }
        BUILT_IN.into_iter().for_each(|(name, _)| _ = self.scope.slot(&name.into()));
        let has_value = |slot: &Slot| self.scope.flow.get(*slot).assigned != Assigned::No;
        let mut in_scope: Vec<_> =
            self.scope.names.values().copied().filter(has_value).map(|slot| self.variable(slot)).collect();
        in_scope.sort_by_key(|it| (std::cmp::Reverse(it.defined.as_ref().map(|span| span.start)), it.name.clone()));
        if let Some(probe) = &mut self.probe {
            probe.in_scope = in_scope;
        }
    }
}
