use syn::{Attribute, Expr, Ident, Meta, Type, Visibility};

use super::cycles;
use super::parse::Declaration;
use crate::errors::Errors;
use crate::parameter::{Parameter, spelling};

pub(super) struct Fixture {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) name: Ident,
    pub(super) shared: bool,
    pub(super) dependencies: Vec<Parameter>,
    pub(super) handle: Type,
    /// `None` after a reported mistake: the type still exists, but nothing is said of its start.
    pub(super) expression: Option<Expr>,
}

impl Fixture {
    pub(super) fn conditions(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
    }

    fn is_unconditional(&self) -> bool {
        self.conditions().next().is_none()
    }

    fn discard_start(&mut self) {
        self.dependencies.clear();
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
        let closing = last.dependencies.iter().find(|next| spelling(&next.fixture) == names[0]);
        let message =
            format!("fixtures depend on each other: `{}` → `{}`", names.join("` → `"), names[0]);
        errors.at(closing.map(|dependency| &dependency.fixture), message);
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
    let dependencies = Parameter::check_all(&arguments, errors);
    let shared = !markers.is_empty();
    let mut fixture =
        Fixture { attributes, visibility, name, shared, dependencies, handle, expression };
    if fixture.dependencies.len() < arguments.len() {
        fixture.discard_start();
    }
    fixture
}

/// The dependencies that this call can see. rustc finds the cycles that span calls.
fn edges(fixtures: &[Fixture]) -> Vec<Vec<usize>> {
    let position = |dependency: &Parameter| {
        let name = spelling(&dependency.fixture);
        fixtures.iter().position(|fixture| fixture.name == name && fixture.is_unconditional())
    };
    fixtures
        .iter()
        .map(|fixture| fixture.dependencies.iter().filter_map(position).collect())
        .collect()
}
