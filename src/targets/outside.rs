//! What the targets outside this process have in common.

use std::borrow::Cow;
use std::time::Duration;

use serde_json::Value;
use tiebreak_model::*;

/// How long a target may take over one request.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// How the failure of a request that ran past that time starts.
pub const NO_ANSWER: &str = "no answer within";
pub const MAX_REPLY_BYTES: u64 = 1 << 30;

/// Stands in for a target that could not be asked. Its load fails with the cause.
pub fn unknown_info() -> TargetInfo {
    TargetInfo {
        version: "unknown".into(),
        rules: Rules::OpenSearch,
        promises: Promises::TOTALS,
        setup: String::new(),
    }
}

pub fn read_answer(
    json: &Value,
    request: &Result<Request, RequestError>,
    mapping: &Mapping,
) -> Result<Response, SearchError> {
    // There is no shape to read it in, and the judge needs only to know that it was answered.
    let Ok(request) = request else {
        return Ok(Response::default());
    };
    let response = Response::from_json(json, request, mapping);
    response.map_err(|cause| SearchError::Failed(format!("malformed response: {cause}")))
}

/// JSON text on one line. A line break in it can only be white space.
pub fn one_line(source: &str) -> Cow<'_, str> {
    match source.contains('\n') {
        true => source.replace('\n', " ").into(),
        false => source.into(),
    }
}

/// The start of something unexpected, for an error message.
pub fn excerpt(bytes: &[u8]) -> String {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}
