//! OpenSearch, or anything that speaks its REST API.
//!
//! Each load makes an index with a random `tiebreak-` name, and no request names any other.

mod client;
mod clock;
mod loader;
mod script;
mod server;
mod steps;
mod transport;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tiebreak_model::*;

use super::outside::{read_answer, unknown_info};
use crate::interrupt::{Cleanup, uninterrupted};
use crate::progress;
use client::{Call, Client, Reply};
use loader::{Loader, WRITE_TIMEOUT};
use server::Server;

const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);
/// Replies to a slice of searches are parsed early once they hold this much.
const MAX_UNREAD_BYTES: usize = 4 << 20;

pub struct Http {
    client: Arc<Client>,
    /// How long a search may take.
    timeout: Duration,
    server: OnceLock<Result<Server, SearchError>>,
}

impl Http {
    /// Reads the cluster's credentials from the environment. Nothing is sent yet.
    pub fn new(url: &str, timeout: Duration) -> anyhow::Result<Self> {
        Ok(Self { client: Arc::new(Client::new(url)?), timeout, server: OnceLock::new() })
    }

    fn server(&self) -> Result<&Server, SearchError> {
        let ask = || {
            let root = self.client.send(Call::new("GET", ""), self.timeout)?;
            let other =
                || SearchError::Unreachable("it is neither OpenSearch nor Elasticsearch".into());
            Server::from_root(&root).ok_or_else(other)
        };
        self.server.get_or_init(ask).as_ref().map_err(Clone::clone)
    }

    /// The index is removed when the clean-up is dropped.
    fn create(&self, index: &str, body: &str) -> Result<Cleanup, LoadError> {
        let (client, name) = (self.client.clone(), index.to_owned());
        // It is set up first, since a request that fails may still have made the index.
        let cleanup = Cleanup::new(move || {
            let path = format!("{name}?ignore_unavailable=true");
            match client.fetch(Call::new("DELETE", &path), CLEANUP_TIMEOUT) {
                Err(error) if !error.to_string().contains("HTTP 404") => {
                    progress::note(&format!(
                        "warning: index {name} may be left on {}: {error}",
                        client.url
                    ));
                }
                _ => {}
            }
        });
        let path = format!("{index}?timeout=5m");
        match uninterrupted(|| {
            self.client.send::<Value>(Call { body, ..Call::new("PUT", &path) }, WRITE_TIMEOUT)
        }) {
            Ok(reply) if reply["shards_acknowledged"] == true => Ok(cleanup),
            Ok(_) => Err(LoadError::Failed("the new index's shards did not start".into())),
            Err(SearchError::Refused(why)) => {
                Err(LoadError::Unsupported(format!("this index body ({why})")))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Target for Http {
    fn info(&self) -> TargetInfo {
        let Ok(server) = self.server() else {
            return unknown_info();
        };
        TargetInfo {
            version: server.name.clone(),
            rules: Rules::OpenSearch,
            promises: Promises::TOTALS,
            setup:
                "HTTP round trip on a kept connection; query and request caches off; no replicas"
                    .into(),
        }
    }

    fn load(&self, dataset: &Dataset, progress: &Progress) -> Result<Box<dyn Searcher>, LoadError> {
        let server = self.server()?.clone();
        let Layout { route_by, update, delete, .. } = &dataset.layout;
        if route_by.is_some() && !(update.is_empty() && delete.is_empty()) {
            return Err(LoadError::Unsupported("updates and deletes under `route_by`".into()));
        }
        let started = Instant::now();
        let index = format!("tiebreak-{:016x}", rand::random::<u64>());
        let _cleanup = self.create(&index, &server.index_body(dataset)?.to_string())?;
        let loader = Loader { client: &self.client, server: &server, index: &index, dataset };
        loader.fill(progress)?;
        Ok(Box::new(HttpSearcher {
            load_nanos: started.elapsed().as_nanos() as u64,
            client: self.client.clone(),
            timeout: self.timeout,
            server,
            index,
            dataset: dataset.clone(),
            _cleanup,
        }))
    }
}

struct HttpSearcher {
    client: Arc<Client>,
    timeout: Duration,
    server: Server,
    index: String,
    dataset: Dataset,
    load_nanos: u64,
    _cleanup: Cleanup,
}

/// A search that is ready to be sent.
struct Prepared {
    request: Result<Request, RequestError>,
    path: String,
    body: String,
}

impl HttpSearcher {
    fn prepare(&self, search: &Search) -> Result<Prepared, SearchError> {
        let mapping = &self.dataset.mapping;
        let unsupported = |what: &str| SearchError::Unsupported(what.into());
        let request = Request::parse(search, mapping, Rules::OpenSearch);
        match &request {
            // It could not be checked, and it might name another index or run a script.
            Err(RequestError::Unsupported(what)) => return Err(unsupported(what)),
            Err(RequestError::Invalid(_)) => {}
            Ok(request) => {
                self.server.lacks(search, request, mapping).map(unsupported).map_or(Ok(()), Err)?
            }
        }
        let body = clock::pinned_body(search, mapping);
        let body = body.ok_or_else(|| unsupported("`now` outside a range or an aggregation"))?;
        let path = format!("{}/{}", self.index, search_path(search));
        Ok(Prepared { request, path, body })
    }

    fn fetch(&self, prepared: Prepared) -> Result<(Prepared, Reply), SearchError> {
        let call = Call { body: &prepared.body, ..Call::new("POST", &prepared.path) };
        let reply = self.client.fetch(call, self.timeout)?;
        Ok((prepared, reply))
    }

    fn read(&self, (prepared, reply): (Prepared, Reply)) -> Result<Answer, SearchError> {
        Ok(Answer {
            response: read_answer(&reply.json()?, &prepared.request, &self.dataset.mapping)?,
            took_nanos: reply.took.as_nanos() as u64,
            work: None,
        })
    }
}

impl Searcher for HttpSearcher {
    fn search(&self, search: &Search) -> Result<Answer, SearchError> {
        self.read(self.fetch(self.prepare(search)?)?)
    }

    /// Replies are parsed afterwards. A server that waited for that would fall asleep, and the
    /// next time would include waking it.
    fn search_each(&self, searches: &[&Search], receive: &mut Receive) {
        let prepared = Vec::from_iter(searches.iter().map(|search| self.prepare(search)));
        let mut left = prepared.into_iter();
        while left.len() > 0 {
            let (mut replies, mut bytes) = (Vec::new(), 0);
            while bytes < MAX_UNREAD_BYTES
                && let Some(prepared) = left.next()
            {
                let fetched = prepared.and_then(|prepared| self.fetch(prepared));
                bytes += fetched.as_ref().map_or(0, |(_, reply)| reply.body.len());
                replies.push(fetched);
            }
            replies.into_iter().for_each(|fetched| receive(fetched.and_then(|it| self.read(it))));
        }
    }

    fn stats(&self) -> IndexStats {
        let loader = Loader {
            client: &self.client,
            server: &self.server,
            index: &self.index,
            dataset: &self.dataset,
        };
        let statistics = loader.statistics();
        IndexStats {
            load_nanos: self.load_nanos,
            bytes: searched_bytes(&statistics).unwrap_or(0),
            segments: statistics["segments"]["count"].as_u64().unwrap_or(0),
            ..IndexStats::default()
        }
    }
}

/// For a while after a merge, the store's own figure also counts the segments that it replaced.
fn searched_bytes(statistics: &Value) -> Option<u64> {
    let bytes = |entry: &Value| entry["size_in_bytes"].as_u64();
    match statistics["segments"]["file_sizes"].as_object().filter(|files| !files.is_empty()) {
        Some(files) => files.values().map(bytes).sum(),
        None => bytes(&statistics["store"]),
    }
}

/// Relative to the index. A case cannot turn the request cache back on.
fn search_path(search: &Search) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_');
    let params = search.params.iter().filter(|(key, _)| *key != "request_cache");
    let encode = |text| utf8_percent_encode(text, RESERVED);
    let params = params.map(|(key, value)| format!("&{}={}", encode(key), encode(value)));
    format!("_search?request_cache=false{}", String::from_iter(params))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn segments_that_were_merged_away_are_not_counted() {
        let mut statistics = json!({"store": {"size_in_bytes": 90}});
        assert_eq!(super::searched_bytes(&statistics), Some(90));
        let files = json!({"fdt": {"size_in_bytes": 30}, "doc": {"size_in_bytes": 20}});
        statistics["segments"] = json!({"file_sizes": files});
        assert_eq!(super::searched_bytes(&statistics), Some(50));
    }
}
