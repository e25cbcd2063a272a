//! A recursive-descent parser with a depth limit.
//!
//! ```text
//! expression = name "=" expression | sum
//! sum        = product {("+" | "-") product}
//! product    = atom {("*" | "/") atom}
//! atom       = number | string | "true" | "false" | "[]" | "{}" | path | "(" expression ")"
//! ```

use clew_json::Numeric;
use serde_json::{Map, Value};

use super::code::{Instruction, Operator};
use crate::{
    limits::MAX_SYNTAX_DEPTH,
    path::{Dialect, Path},
    text::{Scanner, is_word_char},
    variables::Datum,
};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct SyntaxError {
    pub(crate) problem: Problem,
    pub(crate) offset: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("a value is missing")]
    MissingValue,
    #[error("`{0}` cannot stand here")]
    Unexpected(char),
    #[error("its parentheses are unbalanced")]
    UnbalancedParentheses,
    #[error("a string is never closed")]
    UnclosedString,
    #[error("a number is too large")]
    HugeNumber,
    #[error("it nests deeper than the limit of {MAX_SYNTAX_DEPTH} levels")]
    TooDeep,
}

impl SyntaxError {
    pub(crate) fn fix(&self) -> &'static str {
        match self.problem {
            Problem::MissingValue => "Write a number, a quoted string, true, false or a variable.",
            Problem::Unexpected('-') => "A number has no sign: write 0 - 1 for -1.",
            Problem::Unexpected(_) => {
                "An expression has only = + - * / and parentheses. Compare in a condition."
            }
            Problem::UnbalancedParentheses => "Give each ( its ).",
            Problem::UnclosedString => "End the string with the quote that starts it.",
            Problem::HugeNumber => "Use a smaller number.",
            Problem::TooDeep => "Split it into several expressions.",
        }
    }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    program: Vec<Instruction>,
}

pub(super) fn parse(source: &str) -> Result<Vec<Instruction>, SyntaxError> {
    let mut parser = Parser { scanner: Scanner::new(source), program: Vec::new() };
    parser.expression(0)?;
    match parser.peek() {
        None => Ok(parser.program),
        Some(')') => Err(parser.error(Problem::UnbalancedParentheses)),
        Some(other) => Err(parser.error(Problem::Unexpected(other))),
    }
}

impl Parser<'_> {
    fn peek(&mut self) -> Option<char> {
        self.scanner.take_while(char::is_whitespace);
        self.scanner.peek()
    }

    fn error(&self, problem: Problem) -> SyntaxError {
        SyntaxError { problem, offset: self.scanner.offset() }
    }

    fn expression(&mut self, depth: usize) -> Result<(), SyntaxError> {
        self.peek();
        if depth > MAX_SYNTAX_DEPTH {
            return Err(self.error(Problem::TooDeep));
        }
        let target = self.scanner.attempt(|scanner| {
            let name = scanner.name(is_word_char).filter(|name| !matches!(*name, "true" | "false"));
            scanner.take_while(char::is_whitespace);
            scanner.expect("=").and(name)
        });
        let Some(target) = target else { return self.sum(depth) };
        self.expression(depth + 1)?;
        self.program.push(Instruction::Assign(target.into()));
        Ok(())
    }

    fn sum(&mut self, depth: usize) -> Result<(), SyntaxError> {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], |p| p.product(depth))
    }

    fn product(&mut self, depth: usize) -> Result<(), SyntaxError> {
        self.chain([('*', Operator::Multiply), ('/', Operator::Divide)], |p| p.atom(depth))
    }

    /// Operands joined by operators of one precedence, from left to right.
    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: impl Fn(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        operand(self)?;
        while let Some((_, operator)) = operators.iter().find(|(c, _)| self.peek() == Some(*c)) {
            self.scanner.next_char();
            operand(self)?;
            self.program.push(Instruction::Apply(*operator));
        }
        Ok(())
    }

    fn atom(&mut self, depth: usize) -> Result<(), SyntaxError> {
        let first = self.peek().ok_or_else(|| self.error(Problem::MissingValue))?;
        let offset = self.scanner.offset();
        let here = |problem| SyntaxError { problem, offset };
        let literal = match first {
            '(' => return self.parenthesized(depth),
            '0'..='9' => self.number().ok_or(here(Problem::HugeNumber))?,
            '\'' | '"' => self.string(first).ok_or(here(Problem::UnclosedString))?,
            _ if self.scanner.eat("[]") => Value::Array(Vec::new()),
            _ if self.scanner.eat("{}") => Value::Object(Map::new()),
            _ => {
                let path = Path::scan(&mut self.scanner, Dialect::Expression)
                    .ok_or(here(Problem::Unexpected(first)))?;
                let Ok(flag) = path.as_str().parse::<bool>() else {
                    self.program.push(Instruction::Read { path, offset });
                    return Ok(());
                };
                flag.into()
            }
        };
        self.program.push(Instruction::Push(Datum::authored(literal)));
        Ok(())
    }

    fn parenthesized(&mut self, depth: usize) -> Result<(), SyntaxError> {
        let unbalanced = self.error(Problem::UnbalancedParentheses);
        self.scanner.next_char();
        self.expression(depth + 1)?;
        match self.peek() {
            None => Err(unbalanced),
            Some(other) => {
                self.scanner.expect(")").ok_or_else(|| self.error(Problem::Unexpected(other)))
            }
        }
    }

    fn number(&mut self) -> Option<Value> {
        let start = self.scanner;
        let digits = |s: &mut Scanner<'_>| s.take_while(|c| c.is_ascii_digit()).chars().next();
        digits(&mut self.scanner);
        self.scanner.attempt(|scanner| scanner.expect(".").and_then(|()| digits(scanner)));
        let text = self.scanner.since(start);
        match text.contains('.') {
            true => Numeric::parse(text)?.to_value(),
            false => Numeric::Integer(text.parse().ok()?).to_value(),
        }
    }

    fn string(&mut self, quote: char) -> Option<Value> {
        self.scanner.next_char();
        let text = self.scanner.take_while(|c| c != quote);
        self.scanner.next_char().map(|_| text.into())
    }
}
