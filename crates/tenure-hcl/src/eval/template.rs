//! Templates, whose text stays known around what is not.

use super::Frame;
use crate::Value;
use crate::error::{Error, Result};
use crate::session::check_size;
use crate::syntax::{Expr, Loop, Part};

impl Frame<'_> {
    pub(super) fn template(&self, parts: &[Part]) -> Result<String> {
        let mut text = String::new();
        for part in parts {
            match part {
                Part::Text(literal) => text += literal,
                Part::Interpolation(expr) => text += &self.interpolation(expr)?,
                Part::If(condition, yes, no) => text += &self.choice(condition, yes, no)?,
                Part::For(over, body) => text += &self.repetition(over, body)?,
            }
            check_size(text.len())?;
        }
        self.evaluator.session.spend(text.len() / 256)?;
        Ok(text)
    }

    fn interpolation(&self, expr: &Expr) -> Result<std::sync::Arc<str>> {
        match self.eval(expr)?.partial_text() {
            Err(error) if !self.evaluator.guarded => {
                self.evaluator.session.give_up("invalid", self.location(expr), error).partial_text()
            }
            text => text,
        }
    }

    fn choice(&self, condition: &Expr, yes: &[Part], no: &[Part]) -> Result<String> {
        let value = self.eval(condition)?;
        match value.bool() {
            Err(Error::Unknown) => unknown_stretch("if", value, condition, yes),
            flag => self.template(if flag? { yes } else { no }),
        }
    }

    fn repetition(&self, over: &Loop, body: &[Part]) -> Result<String> {
        let collection = self.eval(&over.collection)?;
        let rounds = match self.rounds(over, &collection) {
            Err(Error::Unknown) => {
                return unknown_stretch("for", collection, &over.collection, body);
            }
            rounds => rounds?,
        };
        rounds.iter().try_fold(String::new(), |text, round| {
            check_size(text.len())?;
            Ok(text + &round.template(body)?)
        })
    }
}

/// The stand-in for a directive that an unknown decides. Where it would have written whole lines it
/// becomes a line of its own, so that it does not run into the name on the next.
fn unknown_stretch(directive: &str, decider: Value, expr: &Expr, body: &[Part]) -> Result<String> {
    let stand_in = Value::derived(directive, &[decider, expr.span.start.into()]).partial_text()?;
    let whole_lines =
        matches!(body.last(), Some(Part::Text(text)) if text.trim_end_matches(' ').ends_with('\n'));
    Ok(if whole_lines { format!("{stand_in}\n") } else { stand_in.to_string() })
}
