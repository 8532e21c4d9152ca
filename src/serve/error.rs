//! Errors, in OpenSearch's shape.

use std::fmt::Display;
use std::io;

use axum::http::StatusCode;
use serde_json::{Value, json};
use tiebreak_model::{RequestError, SearchError};

/// The type of an error for what OpenSearch does and this server does not.
pub const UNSUPPORTED: &str = "unsupported_operation_exception";

pub type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    kind: &'static str,
    reason: String,
}

impl ApiError {
    pub fn new(status: StatusCode, kind: &'static str, reason: impl Display) -> Self {
        Self { status, kind, reason: reason.to_string() }
    }

    pub fn invalid(kind: &'static str, reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, kind, reason)
    }

    pub fn bad_request(reason: impl Display) -> Self {
        Self::invalid("illegal_argument_exception", reason)
    }

    pub fn unsupported(what: impl Display) -> Self {
        Self::invalid(UNSUPPORTED, format!("unsupported: {what}"))
    }

    pub fn internal(reason: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "exception", reason)
    }

    pub fn no_such_index(name: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "index_not_found_exception",
            format!("no such index [{name}]"),
        )
    }

    /// The error as a bulk item carries it.
    pub fn cause(&self) -> Value {
        json!({"type": self.kind, "reason": self.reason})
    }

    pub fn body(&self) -> Value {
        let error = json!({"root_cause": [self.cause()], "type": self.kind, "reason": self.reason});
        json!({"error": error, "status": self.status.as_u16()})
    }
}

impl From<SearchError> for ApiError {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::Refused(why) => Self::bad_request(why),
            SearchError::Unsupported(what) => Self::unsupported(what),
            SearchError::Failed(why) | SearchError::Unreachable(why) => Self::internal(why),
        }
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        SearchError::from(error).into()
    }
}

impl From<io::Error> for ApiError {
    fn from(error: io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "i_o_exception", error)
    }
}
