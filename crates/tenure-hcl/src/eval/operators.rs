//! Binary operators and conditionals.

use super::{Frame, or_derived};
use crate::Value;
use crate::error::{Error, Result, invalid};
use crate::syntax::{Expr, Kind};

impl Frame<'_> {
    pub(super) fn binary(&self, left: Value, operator: &str, right: &Expr) -> Result<Value> {
        if let "&&" | "||" = operator {
            return self.logic(left, operator == "||", right);
        }
        let operands = [left, self.eval(right)?];
        self.evaluator.session.spend(operands[0].size().min(operands[1].size()) / 256)?;
        let name = match operator {
            "==" => "equal",
            "!=" => "unequal",
            "<" => "less",
            "<=" => "at_most",
            ">" => "greater",
            ">=" => "at_least",
            "+" => "add",
            "-" => "subtract",
            "*" => "multiply",
            "/" => "divide",
            _ => "modulo",
        };
        or_derived(name, &operands, |operands| apply(&operands[0], operator, &operands[1]))
    }

    /// `decisive` is the operand that settles the result: true for `||`, false for `&&`.
    fn logic(&self, left: Value, decisive: bool, right: &Expr) -> Result<Value> {
        let right = match left.bool() {
            Ok(flag) if flag == decisive => return Ok(flag.into()),
            Err(Error::Unknown) => self.if_reached(right)?.unwrap_or_else(|| left.clone()),
            known => known.and_then(|_| self.eval(right))?,
        };
        or_derived(if decisive { "or" } else { "and" }, &[left, right], |operands| {
            let right = operands[1].bool()?;
            Ok(if right == decisive { right } else { operands[0].bool()? }.into())
        })
    }

    /// The value of an expression that may never be reached, so that its failure proves nothing.
    fn if_reached(&self, expr: &Expr) -> Result<Option<Value>> {
        match self.guarded().eval(expr) {
            Err(Error::Invalid(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) fn conditional(&self, [condition, yes, no]: &[Expr; 3]) -> Result<Value> {
        let condition = self.eval(condition)?;
        let (taken, other) = match condition.bool() {
            Ok(true) => (yes, no),
            Ok(false) => (no, yes),
            Err(Error::Unknown) => {
                return Ok(match (self.if_reached(yes)?, self.if_reached(no)?) {
                    (Some(yes), Some(no)) => yes.either(&no, &condition),
                    (yes, no) => Value::derived("if", &[condition, yes.or(no).unwrap_or_default()]),
                });
            }
            Err(error) => return Err(error),
        };
        let value = self.eval(taken)?;
        // Both results have one type, so a number or bool opposite a string is a string.
        let is_string =
            |expr: &Expr| matches!(expr.kind, Kind::Template(_)) || expr.as_text().is_some();
        match value {
            Value::Number(_) | Value::Bool(_) if is_string(other) => {
                value.text().map(Value::String)
            }
            _ => Ok(value),
        }
    }
}

fn apply(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    if let "==" | "!=" = operator {
        return Ok((left.equals(right).ok_or(Error::Unknown)? == (operator == "==")).into());
    }
    let (a, b) = (left.number()?, right.number()?);
    let number = match operator {
        "<" => return Ok((a < b).into()),
        "<=" => return Ok((a <= b).into()),
        ">" => return Ok((a > b).into()),
        ">=" => return Ok((a >= b).into()),
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ if b == 0.0 => a,
        _ => a % b,
    };
    if number.is_nan() {
        return invalid("the result is not a number");
    }
    // Terraform computes with more digits than we do, so 0.1 + 0.2 is 0.3 there.
    let is_exact = number.fract() == 0.0 || operator == "/";
    Ok(if is_exact { number } else { format!("{number:.14e}").parse().unwrap_or(number) }.into())
}
