//! Requests to one cluster: credentials, TLS, deadlines and back-off.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tiebreak_model::SearchError;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderValue, Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, DefaultConnector};
use ureq::{Agent, Error, Timeout};

use super::transport::JoinWrites;
use crate::targets::outside::{MAX_REPLY_BYTES, NO_ANSWER, excerpt};
use crate::targets::without_credentials;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TOO_MANY_REQUESTS: u16 = 429;

pub struct Client {
    agent: Agent,
    /// Without credentials or a final slash.
    pub url: String,
    /// How the names of this cluster's environment variables start.
    variables: String,
    authorization: Option<HeaderValue>,
}

/// One request. Its path has no leading slash.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub method: &'static str,
    pub path: &'a str,
    pub body: &'a str,
}

impl<'a> Call<'a> {
    pub fn new(method: &'static str, path: &'a str) -> Self {
        Self { method, path, body: "" }
    }

    pub fn content_type(self) -> &'static str {
        match self.path.contains("_bulk") {
            true => "application/x-ndjson",
            false => "application/json",
        }
    }
}

pub struct Reply {
    pub body: Vec<u8>,
    /// From sending the request to having received all of this.
    pub took: Duration,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, SearchError> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let fault = if error.is_data() { "has an unknown shape" } else { "is not JSON" };
            SearchError::Failed(format!("the reply {fault}: {}", excerpt(&self.body)))
        })
    }
}

/// The waits before each new attempt at a request that a busy cluster turned away: 51 s in all.
pub fn back_off() -> impl Iterator<Item = Duration> {
    (0..10).map(|attempt| Duration::from_millis(50 << attempt))
}

impl Client {
    pub fn new(written: &str) -> anyhow::Result<Self> {
        let url = without_credentials(written).trim_end_matches('/').to_owned();
        let uri: Uri = url.parse().with_context(|| format!("{url} is not a URL"))?;
        let host = uri.host().with_context(|| format!("{url} names no host"))?;
        ensure!(uri.query().is_none(), "{url} should be a cluster's address, without a `?`");
        let default_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
        let variables = variable_prefix(host, uri.port_u16().unwrap_or(default_port));
        let variable = |suffix| {
            std::env::var(format!("{variables}_{suffix}")).ok().filter(|text| !text.is_empty())
        };

        let in_url = written
            .split_once("://")
            .and_then(|(_, rest)| rest.rsplit_once('@'))
            .map(|(pair, _)| percent_decode_str(pair).collect::<Vec<u8>>());
        let pair = variable("USER")
            .map(|user| format!("{user}:{}", variable("PASSWORD").unwrap_or_default()))
            .map(String::into_bytes);
        let basic = in_url.or(pair).map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        let authorization =
            basic.or(variable("AUTHORIZATION")).map(HeaderValue::try_from).transpose();
        let authorization = authorization
            .with_context(|| format!("{variables}_AUTHORIZATION is no header value"))?;

        #[allow(deprecated, reason = "the other provider is a far larger C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        if let Some(path) = variable("CA") {
            tls = tls
                .root_certs(authorities(&path).with_context(|| format!("{variables}_CA: {path}"))?);
        }
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(1024)
            .max_idle_connections_per_host(1024)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .tls_config(tls.build());
        if matches!(host, "localhost" | "127.0.0.1" | "[::1]") {
            config = config.proxy(None);
        }
        let connector = DefaultConnector::new().chain(JoinWrites);
        let agent = Agent::with_parts(config.build(), connector, DefaultResolver::default());
        Ok(Self { agent, url, variables, authorization })
    }

    /// The JSON of a 2xx reply.
    pub fn send<T: DeserializeOwned>(
        &self,
        call: Call,
        timeout: Duration,
    ) -> Result<T, SearchError> {
        self.fetch(call, timeout)?.json()
    }

    /// A 2xx reply, unread.
    pub fn fetch(&self, call: Call, timeout: Duration) -> Result<Reply, SearchError> {
        let mut waits = back_off();
        loop {
            let started = Instant::now();
            let (status, body) =
                self.attempt(call, timeout).map_err(|error| transport_error(error, timeout))?;
            let took = started.elapsed();
            match (status, waits.next()) {
                (TOO_MANY_REQUESTS, Some(wait)) if !is_too_large(&body) => std::thread::sleep(wait),
                (200..300, _) => return Ok(Reply { body, took }),
                _ => return Err(self.status_error(status, &body)),
            }
        }
    }

    fn attempt(&self, call: Call, timeout: Duration) -> Result<(u16, Vec<u8>), Error> {
        let mut request = Request::builder()
            .method(call.method)
            .uri(format!("{}/{}", self.url, call.path))
            .header("content-type", call.content_type());
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let mut response = match call.method {
            "GET" | "DELETE" => self.run(request.body(())?, timeout)?,
            _ => self.run(request.body(call.body)?, timeout)?,
        };
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok((response.status().as_u16(), body))
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
    ) -> Result<ureq::http::Response<ureq::Body>, Error> {
        let config = self.agent.configure_request(request);
        // A global deadline would put each name look-up on a thread of its own, inside the timer.
        let config = config.timeout_send_body(Some(timeout)).timeout_recv_response(Some(timeout));
        self.agent.run(config.timeout_recv_body(Some(timeout)).build())
    }

    fn status_error(&self, status: u16, body: &[u8]) -> SearchError {
        let variables = &self.variables;
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let cause = json.get("error").map_or_else(|| excerpt(body), root_cause);
        let message = format!("HTTP {status}: {cause}");
        match status {
            // The body is left out, since it may repeat the credentials.
            401 => SearchError::Unreachable(format!(
                "HTTP 401: set {variables}_USER and {variables}_PASSWORD"
            )),
            TOO_MANY_REQUESTS if is_too_large(body) => SearchError::Unsupported(
                "more memory than its `request` circuit breaker allows".into(),
            ),
            300..400 | 403 | 404 | 407 | TOO_MANY_REQUESTS => SearchError::Unreachable(message),
            400..500 => SearchError::Refused(message),
            _ => SearchError::Failed(message),
        }
    }
}

/// Whether a 429 is about the memory that this request needs, which waiting would not change.
fn is_too_large(body: &[u8]) -> bool {
    String::from_utf8_lossy(body).contains("[request] Data too large")
}

/// The type and reason of the innermost error in OpenSearch's error object.
pub fn root_cause(error: &Value) -> String {
    let inner = [&error["root_cause"][0], &error["caused_by"]];
    match (inner.into_iter().find(|inner| inner.is_object()), error["type"].as_str()) {
        (Some(inner), _) => root_cause(inner),
        (None, Some(kind)) => {
            error["reason"].as_str().map_or(kind.into(), |reason| format!("{kind}: {reason}"))
        }
        (None, None) => excerpt(error.to_string().as_bytes()),
    }
}

/// A request that was taken and then not answered is the target's failure.
fn transport_error(error: Error, timeout: Duration) -> SearchError {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    match error {
        Error::Timeout(Timeout::SendBody | Timeout::RecvResponse | Timeout::RecvBody) => {
            SearchError::Failed(format!("{NO_ANSWER} {timeout:?}"))
        }
        Error::Io(cause)
            if matches!(
                cause.kind(),
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
            ) =>
        {
            SearchError::Failed(format!("the connection broke: {cause}"))
        }
        Error::Io(cause) => SearchError::Unreachable(cause.to_string()),
        other => SearchError::Unreachable(other.to_string()),
    }
}

/// Variables are named after a host and port, so that one cluster never gets another's password.
fn variable_prefix(host: &str, port: u16) -> String {
    let host = host.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("TIEBREAK_{}_{port}", host.to_ascii_uppercase())
}

fn authorities(path: &str) -> anyhow::Result<RootCerts> {
    let mut certificates = Vec::new();
    for item in parse_pem(&std::fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            certificates.push(certificate);
        }
    }
    ensure!(!certificates.is_empty(), "the file holds no PEM certificate");
    Ok(RootCerts::new_with_certs(&certificates))
}
