//! What stands at the top level only: functions, imports, types, the header and handlers.

use super::ast::{Cause, Function, Handler, Header, Import, Name, Parameter, TypeDecl, TypeExpr, TypeKind};
use super::lexer::Kind;
use super::parser::{Parse, Parser};

const FUNCTION: &str = "a function is written `function name($first, $second = \"default\") { … }`";
const HEADER: &str = "a header is written `workflow name(size: number = 3) takes text gives file;`";
const IMPORT: &str = "an import is written `import \"lib/text.pscript\" as text;`";
const ON: &str = "a handler is written `on module.mod.event as $event { … }` or `on \"my.event\" { … }`";
const TYPE: &str = "a type is written `type Name { field: text, other: number? }` or `type Name = \"a\" | \"b\"`";

impl Parser<'_> {
    pub(super) fn declaration(&mut self) -> Parse<()> {
        let (word, description) = (self.word(0), self.description());
        let keyword = self.bump();
        if self.blocks > 0 {
            let message = format!("`{word}` cannot stand inside a block");
            self.error("misplaced-statement", keyword, message, "move it to the top level of the file");
        }
        match word {
            "function" => self.function(description),
            "import" => self.import(),
            "type" => self.type_decl(description),
            "workflow" => self.header(description),
            _ => self.handler(word == "schedule"),
        }
    }

    fn function(&mut self, description: String) -> Parse<()> {
        let name = self.name("the function's name", FUNCTION)?;
        if !self.at(Kind::OpenParen) {
            return Err(self.expected("`(`", FUNCTION));
        }
        let (params, signature) = (self.parameters(false)?, self.since(name.span));
        let function = Function { name, description, signature, params, body: self.block()? };
        self.script.functions.push(function);
        Ok(())
    }

    /// Reads a list of parameters. Those of a header have types, and need no `$`.
    fn parameters(&mut self, header: bool) -> Parse<Vec<Parameter>> {
        self.role().tight_before = true;
        self.separated(Kind::CloseParen, |parser| {
            let description = parser.description();
            let var = if header && parser.at(Kind::Word) {
                parser.bump_variable()
            } else {
                parser.variable(if header { HEADER } else { FUNCTION })?
            };
            let ty = if header && parser.eat(Kind::Colon) { Some(parser.type_expr()?) } else { None };
            let default = if parser.eat(Kind::Assign) { Some(parser.expression()?) } else { None };
            Ok(Parameter { var, description, ty, default })
        })
    }

    fn import(&mut self) -> Parse<()> {
        let path = self.quoted("the path of a file", IMPORT)?;
        self.expect_word("as", IMPORT)?;
        let alias = self.name("a name for the import", IMPORT)?;
        self.script.imports.push(Import { path, alias });
        self.end_statement()
    }

    fn header(&mut self, description: String) -> Parse<()> {
        let name = self.outside_name("the workflow's name", HEADER)?;
        let params = if self.at_on_line(Kind::OpenParen) { self.parameters(true)? } else { Vec::new() };
        let mut takes = Vec::new();
        let mut more = self.eat_word("takes");
        while more {
            takes.push(self.name("a type, such as text or file", HEADER)?);
            more = self.eat(Kind::Bar) || self.eat(Kind::Comma);
        }
        let gives = if self.eat_word("gives") { Some(self.type_expr()?) } else { None };
        if self.script.header.is_some() {
            let hint = "a file holds one workflow, so move this one to a file of its own";
            self.error("duplicate-name", name.span, "this file already has a `workflow` header", hint);
        }
        self.script.header.get_or_insert(Header { name, description, params, takes, gives });
        if self.at_on_line(Kind::OpenBrace) {
            return Err(self.expected("`;`", "the header has no block: the rest of the file is the workflow"));
        }
        self.end_statement()
    }

    /// The runtime's own event that comes next, such as `Run.Failed`.
    fn run_event(&self) -> Option<&'static str> {
        let written = format!("{}.{}", self.word(0), self.word(2));
        let known = ["run.failed", "run.waiting"].into_iter().find(|event| event.eq_ignore_ascii_case(&written));
        known.filter(|_| self.ahead(1).kind == Kind::Dot)
    }

    fn handler(&mut self, timed: bool) -> Parse<()> {
        let start = self.peek().span;
        let cause = if timed {
            Cause::Schedule(self.quoted("when to run", "write `schedule \"weekdays 9am\" { … }`")?)
        } else if self.at_text() {
            Cause::Named(self.quoted("an event", ON)?)
        } else if let Some(event) = self.run_event() {
            (0..3).for_each(|_| _ = self.bump());
            Cause::Named(Name { text: event.into(), span: self.since(start) })
        } else {
            Cause::Module(self.target()?)
        };
        let (span, mut binding, mut params) = (self.since(start), None, Vec::new());
        loop {
            if binding.is_none() && self.eat_word("as") {
                binding = Some(self.variable(ON)?);
            } else if !timed && params.is_empty() && self.eat_word("with") {
                params = self.params()?;
            } else {
                let handler = Handler { cause, span, binding, params, body: self.block()? };
                self.script.handlers.push(handler);
                return Ok(());
            }
        }
    }

    fn type_decl(&mut self, description: String) -> Parse<()> {
        let name = self.name("the type's name", TYPE)?;
        self.eat(Kind::Assign);
        let ty = self.type_expr()?;
        self.script.types.push(TypeDecl { name, description, ty });
        if self.last().kind == Kind::CloseBrace { Ok(()) } else { self.end_statement() }
    }

    pub(super) fn type_expr(&mut self) -> Parse<TypeExpr> {
        let start = self.peek().span;
        let kind = if self.at_text() {
            let mut choices = vec![self.string()];
            while self.eat(Kind::Bar) {
                choices
                    .push(self.quoted("another choice in quotes", "choices are written `\"paid\" | \"open\"`")?.text);
            }
            TypeKind::Choice(choices)
        } else if self.eat(Kind::OpenBracket) {
            let item = self.nested(Self::type_expr)?;
            self.close(Kind::CloseBracket, start)?;
            TypeKind::List(item.into())
        } else if self.eat(Kind::OpenBrace) {
            TypeKind::Record(self.nested(Self::fields)?)
        } else {
            TypeKind::Named(self.qualified("a type", "write text, number, boolean, date, a [list] or a declared type")?)
        };
        if self.at_on_line(Kind::OpenBracket) {
            return Err(self.expected("the end of the type", "a list's type goes inside the brackets: `[text]`"));
        }
        Ok(TypeExpr { kind, optional: self.eat(Kind::Question), span: self.since(start) })
    }

    /// Reads the fields of a type up to its `}`. A comma or the end of a line separates them.
    fn fields(&mut self) -> Parse<Vec<TypeDecl>> {
        let mut fields = Vec::new();
        while !self.eat(Kind::CloseBrace) {
            let above = self.description();
            let name = self.outside_name("the name of a field", TYPE)?;
            self.expect(Kind::Colon, "`:`", TYPE)?;
            let ty = self.type_expr()?;
            let separated = self.eat(Kind::Comma) || self.eat(Kind::Semicolon) || self.peek().first_on_line;
            if !separated && !self.at(Kind::CloseBrace) {
                return Err(self.expected("`,` or `}`", TYPE));
            }
            let description = format!("{above} {}", self.trailing_description().unwrap_or_default()).trim().into();
            fields.push(TypeDecl { name, description, ty });
        }
        Ok(fields)
    }
}
