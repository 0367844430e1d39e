use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

pub enum Error {
    UnknownProduct,
    BadQuantity,
    OutOfStock,
    Internal(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Internal(error.into())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let answer = match self {
            Self::UnknownProduct => (StatusCode::NOT_FOUND, "there is no such product"),
            Self::BadQuantity => (StatusCode::UNPROCESSABLE_ENTITY, "order at least one"),
            Self::OutOfStock => (StatusCode::CONFLICT, "too few are in stock"),
            Self::Internal(error) => {
                eprintln!("{error:#}");
                (StatusCode::INTERNAL_SERVER_ERROR, "something went wrong")
            }
        };
        answer.into_response()
    }
}
