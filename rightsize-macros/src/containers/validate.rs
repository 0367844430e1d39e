use syn::{Attribute, Expr, Ident, Meta, Stmt, Type, Visibility};

use super::parse::Declaration;
use super::{cycles, value};
use crate::errors::Errors;
use crate::parameter::{FixtureName, Parameter, spelling};

pub(super) struct Fixture {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) name: Ident,
    pub(super) shared: bool,
    /// Each names one fixture.
    pub(super) parameters: Vec<Parameter>,
    pub(super) handle: Type,
    /// `None` after a reported mistake: the type still exists, but nothing is said of its start.
    pub(super) expression: Option<Expression>,
}

pub(super) enum Expression {
    Resource(Expr),
    /// The statements of an `async` block.
    Value(Vec<Stmt>),
}

impl Fixture {
    pub(super) fn conditions(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
    }

    pub(super) fn dependencies(&self) -> impl Iterator<Item = &FixtureName> {
        self.parameters.iter().filter_map(Parameter::only_fixture)
    }

    fn is_unconditional(&self) -> bool {
        self.conditions().next().is_none()
    }

    fn discard_start(&mut self) {
        self.parameters.clear();
        self.expression = None;
    }
}

pub(super) fn validate(declarations: Vec<Declaration>, errors: &mut Errors) -> Vec<Fixture> {
    let mut fixtures: Vec<Fixture> = Vec::new();
    for declaration in declarations {
        let fixture = check(declaration, errors);
        let clashes =
            |earlier: &Fixture| earlier.name == fixture.name && earlier.is_unconditional();
        if fixture.is_unconditional() && fixtures.iter().any(clashes) {
            errors.at(&fixture.name, format!("fixture `{}` is declared twice", fixture.name));
        } else {
            fixtures.push(fixture);
        }
    }
    while let Some(cycle) = cycles::find(&edges(&fixtures)) {
        let names: Vec<String> =
            cycle.iter().map(|&index| fixtures[index].name.to_string()).collect();
        let last = &mut fixtures[cycle[cycle.len() - 1]];
        let closing = last.dependencies().find(|next| spelling(next) == names[0]);
        let message =
            format!("fixtures depend on each other: `{}` → `{}`", names.join("` → `"), names[0]);
        errors.at(closing, message);
        last.discard_start();
    }
    fixtures
}

fn check(declaration: Declaration, errors: &mut Errors) -> Fixture {
    let Declaration { attributes, visibility, name, arguments, handle, expression } = declaration;
    let (markers, attributes): (Vec<Attribute>, _) =
        attributes.into_iter().partition(|attribute| attribute.path().is_ident("shared"));
    for (index, marker) in markers.iter().enumerate() {
        if index > 0 {
            errors.at(marker, "`#[shared]` is given twice");
        } else if !matches!(marker.meta, Meta::Path(_)) {
            errors.at(marker, "`#[shared]` takes no arguments");
        }
    }
    let expression = expression.map(|it| {
        value::statements(&it, &handle).map_or(Expression::Resource(it), Expression::Value)
    });
    let is_value = matches!(expression, Some(Expression::Value(_)));
    if is_value && let Some(marker) = markers.first() {
        let message = format!(
            "`{name}` is a value, which cannot be `#[shared]`: a pool or a task dies with the \
             runtime that made it, and each test has its own\n\
             hint: share the server that it uses, and let each test make the value"
        );
        errors.at(marker, message);
    }
    let parameters = Parameter::check_all(&arguments, errors);
    for second in parameters.iter().filter_map(|parameter| parameter.fixtures.get(1)) {
        let message = "a dependency is one fixture, and only a test may name several\n\
                       hint: declare a fixture for each";
        errors.at(second, message);
    }
    let shared = !markers.is_empty() && !is_value;
    let mut fixture =
        Fixture { attributes, visibility, name, shared, parameters, handle, expression };
    if fixture.dependencies().count() < arguments.len() {
        fixture.discard_start();
    }
    fixture
}

/// The dependencies that this call can see. rustc finds the cycles that span calls.
fn edges(fixtures: &[Fixture]) -> Vec<Vec<usize>> {
    let position = |dependency: &FixtureName| {
        let name = spelling(dependency);
        fixtures.iter().position(|fixture| fixture.name == name && fixture.is_unconditional())
    };
    fixtures.iter().map(|fixture| fixture.dependencies().filter_map(position).collect()).collect()
}
