//! Evaluates expressions.

use std::rc::Rc;

use hcl_edit::expr::{Expression, ForExpr, FuncCall, ObjectKey, TraversalOperator, UnaryOperator};
use hcl_edit::{Decorated, Ident};
use serde_json::{Map, Value};

use super::functions;
use super::scope::{Evaluated, Local, Scope};
use super::values::{self, Outcome};
use crate::api::list;
use crate::base::excerpt;

type Operators = [Decorated<TraversalOperator>];

impl Scope<'_> {
    pub fn evaluate(&mut self, expression: &Expression) -> Evaluated {
        let value = self.nested(expression, |scope| scope.compute(expression))?;
        self.pay_for(&value, expression)?;
        Ok(value)
    }

    /// Evaluates an expression, and converts its value.
    pub fn evaluate_as<T>(
        &mut self,
        expression: &Expression,
        convert: impl FnOnce(&Value) -> Outcome<T>,
    ) -> Evaluated<T> {
        convert(&self.evaluate(expression)?).map_err(|why| self.error(expression, why))
    }

    fn compute(&mut self, expression: &Expression) -> Evaluated {
        let outcome = match expression {
            Expression::Null(_) => Ok(Value::Null),
            Expression::Bool(flag) => Ok((*flag.value()).into()),
            Expression::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(whole), _) => Ok(whole.into()),
                (_, Some(whole)) => Ok(whole.into()),
                _ => values::from_number(number.as_f64().unwrap_or(f64::NAN)),
            },
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => return items.iter().map(|item| self.evaluate(item)).collect(),
            Expression::Object(object) => {
                let mut fields = Map::new();
                for (key, value) in object {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().into(),
                        ObjectKey::Expression(key) => self.evaluate_as(key, values::text)?,
                    };
                    fields.insert(key, self.evaluate(value.expr())?);
                }
                Ok(fields.into())
            }
            Expression::StringTemplate(template) => return self.quoted(template),
            Expression::HeredocTemplate(heredoc) => return self.heredoc(heredoc),
            Expression::Parenthesis(inner) => return self.evaluate(inner.inner()),
            Expression::Variable(_) => return self.traverse(expression, expression, &[]),
            Expression::Traversal(traversal) => {
                return self.traverse(expression, &traversal.expr, &traversal.operators);
            }
            Expression::Conditional(choice) => {
                let holds = self.evaluate_as(&choice.cond_expr, values::flag)?;
                return self.evaluate(if holds { &choice.true_expr } else { &choice.false_expr });
            }
            Expression::FuncCall(call) => return self.call(call, expression),
            Expression::ForExpr(each) => return self.for_each(each),
            Expression::UnaryOp(operation) => {
                let operand = self.evaluate(&operation.expr)?;
                match operation.operator.value() {
                    UnaryOperator::Not => values::flag(&operand).map(|flag| (!flag).into()),
                    UnaryOperator::Neg => values::operate(&0.into(), hcl_edit::expr::BinaryOperator::Minus, &operand),
                }
            }
            Expression::BinaryOp(operation) => {
                let (left, right) = (self.evaluate(&operation.lhs_expr)?, self.evaluate(&operation.rhs_expr)?);
                values::operate(&left, *operation.operator.value(), &right)
            }
        };
        outcome.map_err(|why| self.error(expression, why))
    }

    fn traverse(&mut self, whole: &Expression, root: &Expression, operators: &Operators) -> Evaluated {
        let Expression::Variable(root) = root else {
            let value = self.evaluate(root)?;
            return self.follow(whole, &value, operators);
        };
        if let Some((_, value)) = self.bound.iter().rfind(|(name, _)| name == root.as_str()) {
            return self.follow(whole, &value.clone(), operators);
        }
        if !["var", "local"].contains(&root.as_str()) {
            return Ok(format!("${{{}}}", self.source(whole).trim()).into());
        }
        let name = match operators.first().map(Decorated::value) {
            Some(TraversalOperator::GetAttr(name)) => name.as_str().into(),
            Some(TraversalOperator::Index(name)) => self.evaluate_as(name, values::text)?,
            _ => return Err(self.error(whole, format!("needs a name after {0}, as in {0}.NAME", root.as_str()))),
        };
        let value = if root.as_str() == "var" { self.variables.get(&name).cloned() } else { self.local(&name, whole)? };
        let unknown =
            || format!("{}.{} is not declared; declare it, or correct the name", root.as_str(), excerpt(&name, 80));
        let value = value.ok_or_else(|| self.error(whole, unknown()))?;
        self.follow(whole, &value, &operators[1..])
    }

    /// A local's value. It is worked out when it is first asked for, so locals may come in any order.
    fn local(&mut self, name: &str, user: &Expression) -> Evaluated<Option<Rc<Value>>> {
        let Some((&name, local)) = self.locals.get_key_value(name) else { return Ok(None) };
        match local.clone() {
            Local::Known { value, .. } => Ok(Some(value)),
            Local::UnderWay => Err(self.error(user, format!("local.{name} depends on itself; break the cycle"))),
            Local::Waiting(expression) => {
                self.locals.insert(name, Local::UnderWay);
                let bound = std::mem::take(&mut self.bound);
                let value = self.evaluate(expression).map(Rc::new);
                self.bound = bound;
                let known = |value: &Rc<Value>| Local::Known { value: value.clone(), is_set: self.is_set(expression) };
                self.locals.insert(name, value.as_ref().map_or(Local::Waiting(expression), known));
                value.map(Some)
            }
        }
    }

    fn follow(&mut self, whole: &Expression, mut value: &Value, operators: &Operators) -> Evaluated {
        for (index, operator) in operators.iter().enumerate() {
            self.spend(1, whole)?;
            let rest = &operators[index + 1..];
            let key = match operator.value() {
                TraversalOperator::GetAttr(name) => name.as_str().into(),
                TraversalOperator::LegacyIndex(index) => (*index.value()).into(),
                TraversalOperator::Index(key) => self.evaluate(key)?,
                TraversalOperator::FullSplat(_) => return self.splat(whole, value, rest, &[]),
                TraversalOperator::AttrSplat(_) => {
                    let is_name =
                        |it: &&Decorated<TraversalOperator>| matches!(it.value(), TraversalOperator::GetAttr(_));
                    let (of_each, of_all) = rest.split_at(rest.iter().take_while(is_name).count());
                    return self.splat(whole, value, of_each, of_all);
                }
            };
            let what = || excerpt(self.source(whole), 80);
            value = values::index(value, &key).map_err(|why| self.error(whole, format!("{} {why}", what())))?;
        }
        Ok(value.clone())
    }

    fn splat(&mut self, whole: &Expression, value: &Value, of_each: &Operators, of_all: &Operators) -> Evaluated {
        let items = match value {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            _ => std::slice::from_ref(value),
        };
        self.nested(whole, |scope| {
            let all = items.iter().map(|item| scope.follow(whole, item, of_each)).collect::<Evaluated>()?;
            scope.pay_for(&all, whole)?;
            scope.follow(whole, &all, of_all)
        })
    }

    /// The keys and values of a collection.
    pub fn pairs(&mut self, collection: &Expression) -> Evaluated<Vec<(Value, Value)>> {
        let value = self.evaluate(collection)?;
        values::pairs(value, self.is_set(collection)).map_err(|why| self.error(collection, why))
    }

    /// Whether an expression that has been evaluated gives a set. As a value, a set is a sorted list.
    fn is_set(&self, expression: &Expression) -> bool {
        match expression {
            Expression::FuncCall(call) => ["setunion", "setintersection"].contains(&call.name.name.as_str()),
            Expression::Traversal(_) => match self.source(expression).trim().split_once('.') {
                Some(("var", name)) => self.sets.contains(name),
                Some(("local", name)) => matches!(self.locals.get(name), Some(Local::Known { is_set: true, .. })),
                _ => false,
            },
            _ => false,
        }
    }

    fn for_each(&mut self, each: &ForExpr) -> Evaluated {
        let (mut items, mut fields) = (Vec::new(), Map::new());
        for pair in self.pairs(&each.intro.collection_expr)? {
            self.with(loop_variables(&each.intro.key_var, &each.intro.value_var, pair), |scope| {
                if let Some(condition) = &each.cond
                    && !scope.evaluate_as(&condition.expr, values::flag)?
                {
                    return Ok(());
                }
                let value = scope.evaluate(&each.value_expr)?;
                let Some(key) = &each.key_expr else {
                    items.push(value);
                    return Ok(());
                };
                let name = scope.evaluate_as(key, values::text)?;
                if each.grouping {
                    list(fields.entry(name).or_insert(Value::Null)).push(value);
                } else if fields.insert(name, value).is_some() {
                    return Err(scope.error(key, "gives the same key twice; make the keys differ, or group with ..."));
                }
                Ok(())
            })?;
        }
        Ok(if each.key_expr.is_some() { fields.into() } else { items.into() })
    }

    fn call(&mut self, call: &FuncCall, whole: &Expression) -> Evaluated {
        let name = call.name.name.as_str();
        if name == "try" || name == "can" {
            let first = call.args.iter().find_map(|argument| self.evaluate(argument).ok());
            self.spend(0, whole)?;
            return match first {
                _ if name == "can" => Ok(first.is_some().into()),
                Some(value) => Ok(value),
                None => Err(self.error(whole, "try() has no argument that can be evaluated; add a default")),
            };
        }
        let Some(function) = functions::find(name).filter(|_| !call.name.is_namespaced()) else {
            let message = format!("{name}() is not evaluated, and its call stands as text; write its value instead");
            self.unknown_functions.insert((self.line(whole), message));
            return Ok(format!("${{{}}}", self.source(whole).trim()).into());
        };
        let mut arguments = call.args.iter().map(|argument| self.evaluate(argument)).collect::<Evaluated<Vec<_>>>()?;
        if call.args.expand_final()
            && let Some(last) = arguments.pop()
        {
            arguments.extend_from_slice(values::items(&last).map_err(|why| self.error(whole, why))?);
        }
        let mut call = functions::Call { arguments, folder: self.folder, budget: self.budget };
        let result = function.call(&mut call);
        self.spend(self.budget - call.budget, whole)?;
        result.map_err(|why| self.error(whole, format!("{name}() {why}")))
    }
}

pub fn loop_variables(
    key_name: &Option<Decorated<Ident>>,
    value_name: &Decorated<Ident>,
    (key, value): (Value, Value),
) -> Vec<(String, Value)> {
    key_name
        .iter()
        .zip([key])
        .chain([(value_name, value)])
        .map(|(name, value)| (name.as_str().to_owned(), value))
        .collect()
}
