//! Published claims beside what a run measured, and the verdict on each.

mod published;

pub use published::*;

use crate::stats::{self, Estimate};
use crate::units::count;
use crate::{Claim, Measurement, Run, Unit, WorkloadRecord};

const ENGINE: &str = "engine";
const BASELINE: &str = "engine:off=all";
const SKIP_INDEX: &str = "skip index";

pub struct Row {
    pub published: &'static Published,
    pub measured: Option<Measurement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole interval reaches the bar.
    Reproduced,
    /// The bar lies inside the interval.
    Inconclusive,
    /// A real speed-up, short of the published one.
    Smaller,
    NotReproduced,
    NotMeasured,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reproduced => "reproduced",
            Self::Inconclusive => "inconclusive",
            Self::Smaller => "smaller gain",
            Self::NotReproduced => "not reproduced",
            Self::NotMeasured => "not measured",
        }
    }
}

/// Every published claim, with the figure from the first of `runs` that has one.
pub fn rows(runs: &[&Run]) -> Vec<Row> {
    let row = |published: &'static Published| Row {
        published,
        measured: runs.iter().find_map(|run| measure(run, published)),
    };
    PUBLISHED.iter().map(row).collect()
}

impl Row {
    pub fn verdict(&self) -> Verdict {
        let Some(measured) = &self.measured else {
            return Verdict::NotMeasured;
        };
        let (low, high) = measured.estimate.bounds();
        match self.published.bar {
            Bar::AtLeast(bar) if low >= bar => Verdict::Reproduced,
            Bar::AtMost(bar) if high <= bar => Verdict::Reproduced,
            Bar::AtLeast(bar) | Bar::AtMost(bar) if (low..=high).contains(&bar) => {
                Verdict::Inconclusive
            }
            _ if self.published.unit == Unit::Ratio && low > 1.0 => Verdict::Smaller,
            _ => Verdict::NotReproduced,
        }
    }
}

/// The run's own workload is larger than an experiment's, so its figure is preferred.
fn measure(run: &Run, published: &Published) -> Option<Measurement> {
    let from_results = run.workloads.iter().find_map(|workload| {
        let (estimate, basis) = from_results(run, workload, published)?;
        Some(Measurement {
            claim: published.claim,
            estimate,
            basis: format!("{basis}; {}, {} documents", workload.name, count(workload.docs)),
        })
    });
    let mut from_experiments =
        run.experiments.iter().flat_map(|experiment| &experiment.measurements);
    from_results.or_else(|| from_experiments.find(|found| found.claim == published.claim).cloned())
}

fn from_results(
    run: &Run,
    workload: &WorkloadRecord,
    published: &Published,
) -> Option<(Estimate, String)> {
    let record = |name: &str| {
        (run.targets.iter())
            .find(|target| target.target == name && target.workload == workload.name)
    };
    // Without the baseline, the run was not made to test these claims.
    let index = &record(BASELINE).and(record(ENGINE)).filter(|_| run.gate.is_none())?.index;
    let pair = |operation: &str| {
        let right =
            |target| run.result(&workload.name, operation, target).filter(|r| r.outcome.is_right());
        right(BASELINE).zip(right(ENGINE))
    };
    let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
    let exact = |value: Option<f64>, basis: &str| Some((Estimate::exact(value?), basis.to_owned()));
    match published.claim {
        Claim::HourlyFilter
        | Claim::HourlyFilterMetrics
        | Claim::RangeAutoDate
        | Claim::RangeAutoDateMetrics => {
            let (slow, fast) = pair(published.name)?;
            let (name, quantile, (before, after)) = match slow.p90_nanos.zip(fast.p90_nanos) {
                Some(times) => ("p90", 0.9, times),
                None => ("median", 0.5, slow.median_nanos.zip(fast.median_nanos)?),
            };
            let [before, after] = [before, after].map(|nanos| Unit::Nanos.print(nanos as f64));
            let ratio = stats::ratio_at(&slow.samples_nanos, &fast.samples_nanos, quantile)?;
            Some((ratio, format!("{name} {before} → {after}, against off=all")))
        }
        Claim::FewerLookups => {
            let (slow, fast) = pair("hourly_agg_with_filter")?;
            let left = share(fast.work?.docs_visited, slow.work?.docs_visited);
            exact(
                left.map(|left| 1.0 - left),
                "documents visited by hourly_agg_with_filter, against off=all",
            )
        }
        Claim::IndexingCost => {
            let cost = share(*index.nanos_by_stage.get(SKIP_INDEX)?, index.load_nanos);
            exact(cost, "time spent on skip indexes by all threads, over the time of the load")
        }
        Claim::TimestampGrowth => {
            let bytes = index.bytes_by_part.get(&format!("{SKIP_INDEX}: @timestamp"))?;
            exact(share(*bytes, index.bytes), "share of the index's bytes")
        }
        Claim::NumericGrowth => {
            let bytes = index.bytes_by_part.get(SKIP_INDEX)?;
            exact(
                share(*bytes, index.bytes),
                "every field's skip index, as a share of the index's bytes",
            )
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample;

    fn headline_verdict(engine_nanos: u64, baseline_nanos: u64) -> Verdict {
        let run = sample::run(&[("hourly_agg_with_filter", [engine_nanos, baseline_nanos, 1, 1])]);
        let rows = rows(&[&run]);
        assert!(rows[1..].iter().all(|row| row.verdict() == Verdict::NotMeasured));
        rows[0].verdict()
    }

    #[test]
    fn the_verdict_follows_the_run() {
        assert_eq!(headline_verdict(10, 280), Verdict::Reproduced);
        assert_eq!(headline_verdict(10, 270), Verdict::Smaller);
        assert_eq!(headline_verdict(10, 9), Verdict::NotReproduced);
        assert_eq!(headline_verdict(0, 280), Verdict::NotMeasured, "a wrong answer has no ratio");
    }

    #[test]
    fn a_bar_inside_the_interval_is_inconclusive() {
        let verdict = |claim, value, low, high| {
            let published = PUBLISHED.iter().find(|known| known.claim == claim).unwrap();
            let estimate = Estimate { value, interval: Some((low, high)) };
            let measured = Some(Measurement { claim, estimate, basis: String::new() });
            Row { published, measured }.verdict()
        };
        assert_eq!(verdict(Claim::Popcount, 4.0, 2.9, 5.0), Verdict::Inconclusive);
        assert_eq!(verdict(Claim::NumericGrowth, 0.009, 0.008, 0.011), Verdict::Inconclusive);
        assert_eq!(verdict(Claim::NumericGrowth, 0.03, 0.02, 0.04), Verdict::NotReproduced);
        assert_eq!(verdict(Claim::NumericGrowth, 0.003, 0.002, 0.004), Verdict::Reproduced);
    }
}
