//! From an expression to a series, among the columns of one table. Nothing is computed yet.

use crate::expr::{Binary, MOST_DEPTH, Node, Unary};
use crate::{Error, Expr, Literal, Result, Series, Table};
use std::collections::HashMap;
use std::sync::Arc;
use warpwright::Backend;

/// Resolves expressions. A part that they share is resolved once, so that later passes can share it too.
pub(crate) struct Resolver<'t, B: Backend> {
    table: &'t Table<B>,
    /// The series of each node, by its address. The expression keeps that from being reused.
    known: HashMap<*const Node, (Expr, Series<B>)>,
}

impl<'t, B: Backend> Resolver<'t, B> {
    pub fn new(table: &'t Table<B>) -> Self {
        // Few expressions have more parts, and a map that grows moves all its series.
        Self { table, known: HashMap::with_capacity(14) }
    }

    /// The values of an expression, with one for each row even if it is a literal.
    pub fn rows(&mut self, expression: &Expr) -> Result<Series<B>> {
        let series = self.series(expression)?;
        series.column.check()?;
        Ok(series.with_column(series.column.broadcast(self.table.capacity)))
    }

    fn series(&mut self, expression: &Expr) -> Result<Series<B>> {
        if let Some((_, series)) = self.known.get(&Arc::as_ptr(&expression.node)) {
            return Ok(series.clone());
        }
        let series = match &*expression.node {
            Node::Column(name) => return self.table.unfiltered(name).cloned(),
            Node::Literal(literal) => literal.alone(),
            Node::Unary(operation, operand) => unary(operation, &self.series(operand)?),
            Node::Binary(operation, [left, right]) => self.binary(*operation, left, right),
            Node::Choose([condition, chosen, other]) => self.choose(condition, chosen, other),
            Node::TooDeep => Err(Error::TooDeep(MOST_DEPTH)),
        }?;
        self.known.insert(Arc::as_ptr(&expression.node), (expression.clone(), series.clone()));
        Ok(series)
    }

    fn binary(&mut self, operation: Binary, left: &Expr, right: &Expr) -> Result<Series<B>> {
        for (operation, values, literal) in
            [(operation, left, right), (operation.mirrored(), right, left)]
        {
            // A literal on both sides takes its type below.
            let (Node::Literal(literal), false) =
                (&*literal.node, matches!(*values.node, Node::Literal(_)))
            else {
                continue;
            };
            let values = self.series(values)?;
            if let (Literal::Text(text), Some(dictionary)) = (literal, &values.dictionary) {
                return values.compare_with_text(operation, dictionary, text);
            }
            if let Some(truths) = values.compare_with_finer(operation, literal) {
                return truths;
            }
        }
        let [left, right] = self.pair(left, right)?;
        left.binary(operation, &right)
    }

    fn choose(&mut self, condition: &Expr, chosen: &Expr, other: &Expr) -> Result<Series<B>> {
        let [chosen, other] = self.pair(chosen, other)?;
        self.series(condition)?.choose(&chosen, &other)
    }

    /// Two operands. A literal takes its type from the other.
    fn pair(&mut self, left: &Expr, right: &Expr) -> Result<[Series<B>; 2]> {
        match (&*left.node, &*right.node) {
            (left_node, Node::Literal(literal))
                if !matches!(left_node, Node::Literal(Literal::Null)) =>
            {
                let left = self.series(left)?;
                literal.beside(&left).map(|right| [left, right])
            }
            (Node::Literal(literal), _) => {
                let right = self.series(right)?;
                literal.beside(&right).map(|left| [left, right])
            }
            _ => Ok([self.series(left)?, self.series(right)?]),
        }
    }
}

fn unary<B: Backend>(operation: &Unary, operand: &Series<B>) -> Result<Series<B>> {
    match operation {
        Unary::Negate => operand.negated(),
        Unary::Not => Ok((!operand.truths()?).into()),
        Unary::IsNull => Ok(operand.column.is_null().into()),
        Unary::InTotalOrder => Ok(operand.with_column(operand.column.in_total_order())),
        Unary::Cast(to) => operand.cast(to),
    }
}
