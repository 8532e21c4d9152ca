//! Exit codes, and which errors and results lead to each.

use std::process::ExitCode;

use tiebreak_model::LoadError;
use tiebreak_reports::OperationResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Wrong = 1,
    BadInput = 2,
    Slower = 3,
    /// An unreachable target, a failed set-up, or nothing could be checked.
    NotChecked = 4,
}

/// An error that is no fault of the user's input. It exits with 4, and any other error with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl SetupError {
    pub fn unreachable(target: &str, cause: &str) -> Self {
        Self(format!("cannot reach {target}: {cause}"))
    }
}

impl Exit {
    pub fn of_error(error: &anyhow::Error) -> Self {
        let is_setup = error.is::<SetupError>()
            || matches!(
                error.downcast_ref(),
                Some(LoadError::Failed(_) | LoadError::Unsupported(_))
            );
        if is_setup { Self::NotChecked } else { Self::BadInput }
    }

    /// `unsupported` is never a pass, so results that hold nothing else have checked nothing.
    pub fn of_results<'a>(results: impl IntoIterator<Item = &'a OperationResult>) -> Self {
        let outcomes: Vec<_> = results.into_iter().map(|result| result.outcome).collect();
        if outcomes.iter().any(|outcome| outcome.is_wrong()) {
            Self::Wrong
        } else if outcomes.iter().any(|outcome| outcome.is_right()) {
            Self::Success
        } else {
            Self::NotChecked
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
