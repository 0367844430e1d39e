//! The `async` block of a value.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprReturn, Item, Stmt, parse_quote};

/// The statements of `expression`, if it is an `async` block.
///
/// They are to run in a block that gives a `Result`, so that they may use `?`. What they `return` is
/// therefore wrapped in `Ok`, unless it is an `Err`.
pub(super) fn statements(expression: &Expr) -> Option<Vec<Stmt>> {
    match expression {
        Expr::Group(group) => statements(&group.expr),
        Expr::Paren(paren) => statements(&paren.expr),
        Expr::Async(value) => {
            let mut block = value.block.clone();
            WrapReturns.visit_block_mut(&mut block);
            Some(block.stmts)
        }
        _ => None,
    }
}

struct WrapReturns;

impl VisitMut for WrapReturns {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if !matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expression);
        }
        if let Expr::Return(ExprReturn { expr: returned, .. }) = expression
            && !returned.as_deref().is_some_and(is_error)
        {
            let value = returned.take().unwrap_or_else(|| parse_quote!(()));
            *returned = Some(parse_quote!(::core::result::Result::Ok(#value)));
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn is_error(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else { return false };
    matches!(&*call.func, Expr::Path(function) if function.path.is_ident("Err"))
}
