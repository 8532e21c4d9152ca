//! Operations under load.

use serde::{Deserialize, Serialize};

use crate::units::{count, plural};
use crate::{OperationResult, Table, Unit, stats};

/// The most latencies that one result keeps.
const MOST_KEPT: usize = 2_000;

/// One operation on one target, from several clients at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadResult {
    pub workload: String,
    pub operation: String,
    pub target: String,
    pub clients: usize,
    /// Arrivals a second. With a rate, latency runs from the scheduled time.
    pub rate: Option<u32>,
    /// Any that were not answered count with the time that they had waited by the end.
    pub arrivals: u64,
    pub answered: u64,
    pub elapsed_nanos: u64,
    pub median_nanos: Option<u64>,
    pub p90_nanos: Option<u64>,
    pub p99_nanos: Option<u64>,
    pub max_nanos: Option<u64>,
    /// In order of size, and evenly thinned to at most 2,000.
    pub latencies_nanos: Vec<u64>,
}

impl LoadResult {
    /// Summarises the latencies of `result`'s operation and target.
    pub fn new(result: &OperationResult, mut latencies: Vec<u64>) -> Self {
        latencies.sort_unstable();
        let (median_nanos, p90_nanos, p99_nanos) = stats::summary(&latencies);
        let stride = latencies.len().div_ceil(MOST_KEPT).max(1);
        Self {
            workload: result.workload.clone(),
            operation: result.operation.clone(),
            target: result.target.clone(),
            arrivals: latencies.len() as u64,
            median_nanos,
            p90_nanos,
            p99_nanos,
            max_nanos: latencies.last().copied(),
            latencies_nanos: latencies.into_iter().step_by(stride).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn table(loads: &[Self]) -> Table {
        let title = loads.first().map_or(String::new(), |load| {
            let clients = plural(load.clients, "client");
            match load.rate {
                None => format!("Under load from {clients}, each sending as soon as it is answered"),
                Some(rate) => format!(
                    "Under {rate} arrivals a second on {clients}, with latency from the scheduled time"
                ),
            }
        });
        let header =
            ["operation", "target", "answers/s", "median", "p90", "p99", "max", "unanswered"];
        Table {
            title,
            header: header.map(String::from).into(),
            rows: loads.iter().map(Self::row).collect(),
        }
    }

    fn row(&self) -> Vec<String> {
        let throughput = self.answered as f64 * 1e9 / self.elapsed_nanos.max(1) as f64;
        let latencies = [self.median_nanos, self.p90_nanos, self.p99_nanos, self.max_nanos];
        let mut row =
            vec![self.operation.clone(), self.target.clone(), Unit::Number.print(throughput)];
        row.extend(latencies.map(|nanos| Unit::Nanos.print_known(nanos)));
        row.push(count(self.arrivals.saturating_sub(self.answered)));
        row
    }
}
