//! The `async` block of a value.

use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprReturn, Item, Stmt, Type, parse_quote, parse_quote_spanned};

/// The statements of `expression`, if it is an `async` block.
///
/// They are to run in a block that gives a `Result`, so that they may use `?`. What they `return` is
/// therefore wrapped in `Ok`, unless it is an `Err`.
pub(super) fn statements(expression: &Expr, handle: &Type) -> Option<Vec<Stmt>> {
    match expression {
        Expr::Group(group) => statements(&group.expr, handle),
        Expr::Paren(paren) => statements(&paren.expr, handle),
        Expr::Async(value) => {
            let mut block = value.block.clone();
            WrapReturns { handle }.visit_block_mut(&mut block);
            Some(block.stmts)
        }
        _ => None,
    }
}

struct WrapReturns<'a> {
    handle: &'a Type,
}

impl VisitMut for WrapReturns<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if !matches!(expression, Expr::Async(_) | Expr::Closure(_)) {
            visit_mut::visit_expr_mut(self, expression);
        }
        if let Expr::Return(ExprReturn { expr: returned, .. }) = expression
            && !returned.as_deref().is_some_and(is_error)
        {
            let (value, handle) =
                (returned.take().unwrap_or_else(|| parse_quote!(())), self.handle);
            *returned = Some(
                parse_quote_spanned!(value.span()=> ::core::result::Result::<#handle, _>::Ok(#value)),
            );
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

fn is_error(expression: &Expr) -> bool {
    let Expr::Call(call) = expression else { return false };
    matches!(&*call.func, Expr::Path(function) if function.path.is_ident("Err"))
}
