//! The tree. Its cells are filled in by the checker, for the compiler.
//!
//! Runs of operators, of fields and of `else if` are lists, so that only real nesting makes the tree deep.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use ecow::EcoString;
use promptscript_core::{Json, Offer, Value};

use super::Span;
use crate::library::Builtin;

/// A variable's number within its function.
pub type Slot = u32;

pub type Block = Vec<Stmt>;

/// One file.
#[derive(Default)]
pub struct Script {
    pub body: Block,
    pub header: Option<Header>,
    pub imports: Vec<Import>,
    pub types: Vec<TypeDecl>,
    pub functions: Vec<Function>,
    pub handlers: Vec<Handler>,
    /// The names of declarations that could not be read, so that their uses are not errors too.
    pub unreadable: foldhash::HashSet<EcoString>,
    /// Whether anything in it mentions the run's input.
    pub reads_input: bool,
}

#[derive(Clone)]
pub struct Name {
    pub text: EcoString,
    pub span: Span,
}

/// A name, perhaps after that of an import.
pub struct Qualified {
    pub import: Option<Name>,
    pub name: Name,
}

impl Qualified {
    pub fn span(&self) -> Span {
        self.import.as_ref().unwrap_or(&self.name).span.to(self.name.span)
    }
}

pub struct Var {
    /// Without its `$`.
    pub name: EcoString,
    pub span: Span,
    pub slot: Cell<Slot>,
}

pub struct Header {
    pub name: Name,
    pub description: String,
    pub params: Vec<Parameter>,
    pub takes: Vec<Name>,
    pub gives: Option<TypeExpr>,
}

pub struct Parameter {
    pub var: Var,
    pub description: String,
    pub ty: Option<TypeExpr>,
    pub default: Option<Expr>,
}

pub struct Import {
    pub path: Name,
    pub alias: Name,
}

pub struct TypeDecl {
    pub name: Name,
    pub description: String,
    pub ty: TypeExpr,
}

pub struct TypeExpr {
    pub kind: TypeKind,
    pub optional: bool,
    pub span: Span,
}

pub enum TypeKind {
    Named(Qualified),
    Choice(Vec<EcoString>),
    List(Box<TypeExpr>),
    /// A field is declared as a type is: a name, a description and what it stands for.
    Record(Vec<TypeDecl>),
}

pub struct Function {
    pub name: Name,
    pub description: String,
    /// From its name to the end of its parameters.
    pub signature: Span,
    pub params: Vec<Parameter>,
    pub body: Block,
}

/// A `schedule` or `on` block.
pub struct Handler {
    pub cause: Cause,
    pub span: Span,
    pub binding: Option<Var>,
    pub params: Vec<(Name, Expr)>,
    pub body: Block,
}

pub enum Cause {
    Schedule(Name),
    Module(Target),
    Named(Name),
}

/// `module.mod` or `module.mod.member`.
pub struct Target {
    pub module: Name,
    pub member: Option<Name>,
    pub span: Span,
}

pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

pub enum StmtKind {
    Assign(Box<Assign>),
    Call(Expr),
    Give(Box<Give>),
    If {
        arms: Vec<(Expr, Block)>,
        otherwise: Option<Block>,
    },
    While(Expr, Block),
    Repeat(Expr, Block),
    Foreach(Box<Each>, Block),
    ParallelEach(Box<ParallelEach>),
    Parallel(Vec<Closure>),
    Try {
        body: Block,
        catch: Block,
    },
    Within {
        limit: Expr,
        body: Block,
        otherwise: Option<Block>,
    },
    Transaction(Block),
    Emit(Name, Vec<(Name, Expr)>),
    Break,
    Continue,
    Complete,
    Report(Option<Expr>),
    Return(Option<Expr>),
    Yield(Expr),
    /// A statement that could not be read, with the variables in it, which it may have assigned.
    Unreadable(Vec<Var>),
}

/// `$target.steps = value`, or with `+=` or `-=`. `++` takes away minus one, so that it never joins text.
pub struct Assign {
    pub target: Var,
    pub steps: Vec<Step>,
    pub op: Option<Operator>,
    pub value: Expr,
}

pub struct Give {
    pub input: Option<Expr>,
    pub target: Target,
    pub binding: Option<Var>,
    pub ty: Option<TypeExpr>,
    pub params: Vec<(Name, Expr)>,
    pub retry: Option<Expr>,
    pub backoff: Option<Expr>,
    pub timeout: Option<Expr>,
    pub undo: Option<Closure>,
    pub otherwise: Option<Block>,
    pub offer: OnceCell<Arc<Offer>>,
    pub schema: OnceCell<Arc<Json>>,
    /// Whether it is an approval that nothing tests in time, so that a denial is an error.
    pub must_succeed: Cell<bool>,
    /// Whether it is an approval whose text nothing uses, so that an edit of it would be lost.
    pub is_fixed: Cell<bool>,
}

/// `$key, $item in items`.
pub struct Each {
    pub key: Option<Var>,
    pub item: Var,
    pub items: Expr,
}

pub struct ParallelEach {
    pub each: Each,
    pub limit: Option<Expr>,
    pub results: Option<Var>,
    pub body: Closure,
}

/// A block that runs on its own copy of the variables: a parallel branch or an `undo`.
pub struct Closure {
    pub body: Block,
    /// Every slot that it mentions, in rising order.
    pub slots: OnceCell<Vec<Slot>>,
    /// The slots that it hands back, if it is a branch of a `parallel` block.
    pub assigns: OnceCell<Vec<Slot>>,
}

impl From<Block> for Closure {
    fn from(body: Block) -> Self {
        Self { body, slots: OnceCell::new(), assigns: OnceCell::new() }
    }
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// How many levels lie below it.
    pub height: u32,
}

pub enum ExprKind {
    Literal(Value),
    Var(Var),
    List(Vec<Expr>),
    Object(Vec<(Name, Expr)>),
    Path(Box<Expr>, Vec<Step>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, applied from the left. There is at least one.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Call(Box<Call>),
    Unreadable,
}

/// `.name` or `[key]`. A name is a key that is a literal.
pub struct Step {
    pub key: Expr,
    pub span: Span,
}

pub struct Call {
    pub name: Qualified,
    pub args: Vec<Expr>,
    pub callee: Cell<Option<Callee>>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin(&'static Builtin),
    /// By its number among the functions of all the files.
    Function(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Like,
    NotLike,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Otherwise,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// Higher binds more tightly.
    pub fn precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::Equal | Self::NotEqual | Self::Like | Self::NotLike => 3,
            Self::Less | Self::LessEqual | Self::Greater | Self::GreaterEqual => 4,
            Self::Otherwise => 5,
            Self::Add | Self::Subtract => 6,
            Self::Multiply | Self::Divide | Self::Remainder => 7,
        }
    }

    pub fn compares(self) -> bool {
        matches!(self.precedence(), 3 | 4)
    }

    pub fn judges(self) -> bool {
        matches!(self, Self::Like | Self::NotLike)
    }

    pub fn is_arithmetic(self) -> bool {
        self.precedence() >= 6
    }
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        let mut expr = Self { kind, span, height: 0 };
        let mut height = 0;
        expr.each_child(&mut |child| height = height.max(child.height + 1));
        expr.height = height;
        expr
    }

    fn each_child<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::Literal(_) | ExprKind::Var(_) | ExprKind::Unreadable => {}
            ExprKind::List(items) => items.iter().for_each(visit),
            ExprKind::Object(entries) => entries.iter().for_each(|(_, value)| visit(value)),
            ExprKind::Path(base, steps) => [&**base].into_iter().chain(steps.iter().map(|s| &s.key)).for_each(visit),
            ExprKind::Not(inner) | ExprKind::Negate(inner) => visit(inner),
            ExprKind::Chain(first, rest) => [&**first].into_iter().chain(rest.iter().map(|l| &l.1)).for_each(visit),
            ExprKind::Call(call) => call.args.iter().for_each(visit),
        }
    }

    /// Visits the expression and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.each_child(&mut |child| child.walk(visit));
    }

    /// Whether it or anything in it passes a test.
    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part| found = found || test(part));
        found
    }

    /// The first operator, if it is a run of them.
    pub fn operator(&self) -> Option<Operator> {
        if let ExprKind::Chain(_, rest) = &self.kind { rest.first().map(|(op, _)| *op) } else { None }
    }

    pub fn as_var(&self) -> Option<&Var> {
        if let ExprKind::Var(var) = &self.kind { Some(var) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// The arguments, if it calls this built-in function. Known once it is checked.
    pub fn args_of(&self, builtin: &str) -> Option<&[Expr]> {
        let ExprKind::Call(call) = &self.kind else { return None };
        matches!(call.callee.get(), Some(Callee::Builtin(called)) if called.name == builtin).then_some(&call.args[..])
    }
}

/// Visits the statements of a block and of the blocks in it, except those whose variables are their own.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        let mut inside = |block: &'a Block| walk(block, visit);
        match &stmt.kind {
            StmtKind::Give(give) => give.otherwise.iter().for_each(inside),
            StmtKind::If { arms, otherwise } => arms.iter().map(|arm| &arm.1).chain(otherwise).for_each(inside),
            StmtKind::While(_, body)
            | StmtKind::Repeat(_, body)
            | StmtKind::Foreach(_, body)
            | StmtKind::Transaction(body) => inside(body),
            StmtKind::Parallel(branches) => branches.iter().map(|branch| &branch.body).for_each(inside),
            StmtKind::Try { body, catch } => [body, catch].into_iter().for_each(inside),
            StmtKind::Within { body, otherwise, .. } => [body].into_iter().chain(otherwise).for_each(inside),
            _ => {}
        }
    }
}

impl Stmt {
    /// The variables that the statement itself assigns.
    pub fn assigned(&self) -> &[Var] {
        match &self.kind {
            StmtKind::Assign(assign) => std::slice::from_ref(&assign.target),
            StmtKind::Give(give) => give.binding.as_slice(),
            StmtKind::ParallelEach(parallel) => parallel.results.as_slice(),
            StmtKind::Unreadable(vars) => vars,
            _ => &[],
        }
    }
}
