//! The engine behind the part of OpenSearch's REST API that benchmark clients use.
//!
//! It exists so that both engines can be timed through one client. It is not a database: nothing
//! outlives the process.

mod bulk;
mod catalog;
mod error;
mod filter_path;
mod ids;
mod index;
mod routes;
mod search;
mod spool;
mod status;

use std::collections::BTreeMap;
use std::net::{TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{self, DefaultBodyLimit, FromRequest, FromRequestParts, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;

use catalog::Catalog;
use error::{ApiError, Result};
use routes::Call;

/// The largest request body, as in OpenSearch's `http.max_content_length`.
pub const MAX_BODY_BYTES: usize = 100 << 20;

/// Lets connections close, when there are no descriptors or threads left for a new one.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Answers requests on `listener` until the process ends, with its files under `directory`.
pub fn serve(listener: TcpListener, directory: &Path) -> io::Result<()> {
    let router = Router::new()
        .route("/", any(handle))
        .route("/{*path}", any(handle))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(Catalog::new(directory)));
    // A connection that breaks, or that no thread can be started for, is its client's loss alone.
    for stream in listener.incoming() {
        let router = router.clone();
        let start = |stream| thread::Builder::new().spawn(move || converse(stream, router));
        if stream.and_then(start).is_err() {
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
    }
    Ok(())
}

/// Each connection has a thread, on which its searches run too. Handing a request to another
/// thread would take longer than many searches do.
fn converse(stream: TcpStream, router: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let stream = TokioIo::new(tokio::net::TcpStream::from_std(stream)?);
        let service = TowerToHyperService::new(router);
        http1::Builder::new().serve_connection(stream, service).await.map_err(io::Error::other)
    })
}

async fn handle(State(catalog): State<Arc<Catalog>>, request: extract::Request) -> Response {
    let answer = read(request).await.and_then(|call| {
        let answer = catch_unwind(AssertUnwindSafe(|| routes::answer(&catalog, call)));
        answer.unwrap_or_else(|_| {
            Err(ApiError::internal("the request panicked: see the server's output"))
        })
    });
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(error) => (error.status, error.body().to_string()),
    };
    (status, [(header::CONTENT_TYPE, "application/json; charset=UTF-8")], body).into_response()
}

async fn read(request: extract::Request) -> Result<Call> {
    let (mut parts, body) = request.into_parts();
    let path = Option::<extract::Path<String>>::from_request_parts(&mut parts, &()).await;
    let path = path.map_err(ApiError::bad_request)?.map(|path| path.0).unwrap_or_default();
    let Query(params) = Query::<BTreeMap<String, String>>::try_from_uri(&parts.uri)
        .map_err(ApiError::bad_request)?;
    let (method, headers_allow_body) = (parts.method.clone(), check_body_headers(&parts.headers));
    let body = Bytes::from_request(extract::Request::from_parts(parts, body), &()).await;
    let body = body.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => ApiError::new(
            status,
            "content_too_long_exception",
            format!("a body has at most {MAX_BODY_BYTES} bytes"),
        ),
        _ => ApiError::bad_request(rejection),
    })?;
    if !body.is_empty() {
        headers_allow_body?;
    }
    Ok(Call { method, path, params, body })
}

/// Asking for JSON also keeps web pages from posting forms to the port.
fn check_body_headers(headers: &HeaderMap) -> Result<()> {
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if let Some(encoding) =
        text(header::CONTENT_ENCODING).filter(|encoding| *encoding != "identity")
    {
        let reason =
            format!("unsupported: a body in `{encoding}`: turn compression off in the client");
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error::UNSUPPORTED, reason));
    }
    let media_type =
        text(header::CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default();
    let media_type = media_type.trim().to_ascii_lowercase();
    if media_type.starts_with("application/") && media_type.ends_with("json") {
        return Ok(());
    }
    let reason = format!(
        "Content-Type `{media_type}` is not supported: use application/json or application/x-ndjson"
    );
    Err(ApiError::new(StatusCode::NOT_ACCEPTABLE, "media_type_header_exception", reason))
}
