//! The `async` block of a value.

use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprReturn, Item, Macro, Path, Stmt, Type, parse_quote, parse_quote_spanned};

/// The statements of `expression`, if it is an `async` block.
///
/// They are to run in a block that gives a `Result`, so that they may use `?`. Their early exits are
/// rewritten to fit that.
pub(super) fn statements(expression: &Expr, handle: &Type) -> Option<Vec<Stmt>> {
    match expression {
        Expr::Group(group) => statements(&group.expr, handle),
        Expr::Paren(paren) => statements(&paren.expr, handle),
        Expr::Async(value) => {
            let mut block = value.block.clone();
            EarlyExits { handle }.visit_block_mut(&mut block);
            Some(block.stmts)
        }
        _ => None,
    }
}

struct EarlyExits<'a> {
    handle: &'a Type,
}

impl VisitMut for EarlyExits<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if !matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expression);
        }
        match expression {
            Expr::Return(ExprReturn { expr: returned, .. })
                if !returned.as_deref().is_some_and(is_error) =>
            {
                let (value, handle) =
                    (returned.take().unwrap_or_else(|| parse_quote!(())), self.handle);
                *returned = Some(
                    parse_quote_spanned!(value.span()=> ::core::result::Result::<#handle, _>::Ok(#value)),
                );
            }
            Expr::Macro(call) => {
                if let Some(converted) = with_error_converted(&call.mac) {
                    *expression = converted;
                }
            }
            _ => {}
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        visit_mut::visit_stmt_mut(self, statement);
        if let Stmt::Macro(call) = statement
            && let Some(converted) = with_error_converted(&call.mac)
        {
            *statement = Stmt::Expr(converted, call.semi_token);
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// `ensure!` and `bail!`, of anyhow and its like, return an error of their own type. In a block of their
/// own they may, and `?` then converts it.
fn with_error_converted(call: &Macro) -> Option<Expr> {
    let checked: Expr = parse_quote! {
        async {
            #call;
            #[allow(unreachable_code)]
            ::core::result::Result::Ok(())
        }
        .await?
    };
    if ends_with(&call.path, "bail") {
        return Some(parse_quote!({ #checked; ::core::unreachable!() }));
    }
    ends_with(&call.path, "ensure").then_some(checked)
}

fn is_error(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else { return false };
    matches!(&*call.func, Expr::Path(function) if ends_with(&function.path, "Err"))
}

fn ends_with(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}
