//! Quantiles, and ratios with confidence intervals.
//!
//! Samples taken back to back share the machine's mood, so they are not independent. Intervals
//! therefore count slices, never samples.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, OrderStatistics, Statistics};

/// The confidence of the intervals in reports.
pub const CONFIDENCE: f64 = 0.95;

/// A figure, with its confidence interval if it has noise and enough observations to show it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        let interval = None;
        Self { value, interval }
    }

    /// The ends of the interval, or the value twice.
    pub fn bounds(self) -> (f64, f64) {
        self.interval.unwrap_or((self.value, self.value))
    }

    /// `value`, multiplied and divided by the uncertainty of the mean of `logs`.
    fn with_spread(value: f64, logs: &[f64]) -> Self {
        let factor = Mean::of(logs).map(|mean| mean.reach((1.0 - CONFIDENCE) / 2.0).exp());
        let interval = factor.map(|factor| (value / factor, value * factor));
        Self { value, interval }
    }
}

/// The median-unbiased sample quantile (type 8 in R), or `None` without samples.
pub fn quantile(samples: &[u64], share: f64) -> Option<f64> {
    let values: Vec<f64> = samples.iter().map(|&sample| sample as f64).collect();
    (!values.is_empty()).then(|| Data::new(values).quantile(share))
}

/// A tail quantile, if at least ten samples lie above it.
fn supported_quantile(samples: &[u64], share: f64) -> Option<f64> {
    let above = samples.len() as f64 * (1.0 - share);
    quantile(samples, share).filter(|_| above > 10.0 - 1e-9)
}

/// The median, and the p90 and p99 where the samples support them.
pub fn summary(samples: &[u64]) -> (Option<u64>, Option<u64>, Option<u64>) {
    let whole = |nanos: Option<f64>| nanos.map(|nanos| nanos as u64);
    let tail = |share| whole(supported_quantile(samples, share));
    (whole(quantile(samples, 0.5)), tail(0.9), tail(0.99))
}

/// The median of all samples. Its interval comes from the spread of the slices' medians.
pub fn median(slices: &[Vec<u64>]) -> Option<Estimate> {
    let value = quantile(&slices.concat(), 0.5)?;
    Some(Estimate::with_spread(value, &log_quantiles(slices, 0.5)))
}

/// How many times longer `slow` takes than `fast`, at the median.
pub fn ratio(slow: &[Vec<u64>], fast: &[Vec<u64>]) -> Option<Estimate> {
    ratio_at(slow, fast, 0.5)
}

/// The ratio of two quantiles. Slices at the same position were timed side by side, so the
/// interval comes from the spread of their ratios.
pub fn ratio_at(slow: &[Vec<u64>], fast: &[Vec<u64>], share: f64) -> Option<Estimate> {
    let pooled = |slices: &[Vec<u64>]| Some(quantile(&slices.concat(), share)?.max(1.0));
    let logs: Vec<f64> = std::iter::zip(log_quantiles(slow, share), log_quantiles(fast, share))
        .map(|(slow, fast)| slow - fast)
        .collect();
    Some(Estimate::with_spread(pooled(slow)? / pooled(fast)?, &logs))
}

/// The geometric mean of independent ratios. It has an interval if they all do.
pub fn geometric_mean(ratios: &[Estimate]) -> Option<Estimate> {
    if ratios.is_empty() {
        return None;
    }
    let value = ratios.iter().map(|ratio| ratio.value).geometric_mean();
    let squares: Option<f64> =
        ratios.iter().map(|ratio| Some((ratio.interval?.1 / ratio.value).ln().powi(2))).sum();
    let factor = squares.map(|sum| (sum.sqrt() / ratios.len() as f64).exp());
    let interval = factor.map(|factor| (value / factor, value * factor));
    Some(Estimate { value, interval })
}

fn log_quantiles(slices: &[Vec<u64>], share: f64) -> Vec<f64> {
    let quantiles = slices.iter().filter_map(|slice| quantile(slice, share));
    quantiles.map(|nanos| nanos.max(1.0).ln()).collect()
}

/// The mean of independent observations, with what Student's t needs to bound it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub value: f64,
    standard_error: f64,
    freedom: f64,
}

impl Mean {
    /// `None` for fewer than two observations.
    pub fn of(observations: &[f64]) -> Option<Self> {
        Self::trimmed(observations, 0.0)
    }

    /// The mean without the `share` of observations at each end, with Tukey and McLaughlin's
    /// standard error. A few disturbed observations neither move it nor widen its bounds.
    pub fn trimmed(observations: &[f64], share: f64) -> Option<Self> {
        let mut sorted = observations.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len() as f64;
        let cut = (count * share) as usize;
        let kept = &sorted[cut..sorted.len() - cut];
        let [least, .., most] = *kept else {
            return None;
        };
        let winsorised = sorted.iter().map(|value| value.clamp(least, most));
        let kept_count = kept.len() as f64;
        let squares = winsorised.variance() * (count - 1.0);
        Some(Self {
            value: kept.mean(),
            standard_error: (squares / (kept_count * (kept_count - 1.0))).sqrt(),
            freedom: kept_count - 1.0,
        })
    }

    /// The distance that the true mean lies beyond, on one given side, with probability `risk`.
    pub fn reach(self, risk: f64) -> f64 {
        let student = StudentsT::new(0.0, 1.0, self.freedom).expect("two observations are kept");
        student.inverse_cdf(1.0 - risk) * self.standard_error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-4, "{actual}");
    }

    #[test]
    fn quantiles_are_those_of_type_8() {
        let samples: Vec<u64> = (1..=10).rev().collect();
        assert_near(quantile(&samples, 0.5).unwrap(), 5.5);
        assert_near(quantile(&samples, 0.9).unwrap(), 9.633_333);
        assert_eq!(quantile(&[], 0.5), None);
    }

    #[test]
    fn a_tail_needs_ten_samples_above_it() {
        assert_eq!(supported_quantile(&[7; 99], 0.9), None);
        assert_eq!(supported_quantile(&[7; 100], 0.9), Some(7.0));
        assert_eq!(supported_quantile(&[7; 999], 0.99), None);
        assert_eq!(supported_quantile(&[7; 1000], 0.99), Some(7.0));
    }

    /// The paired differences of Student's sleep data have the 95% interval 0.7001 to 2.4599.
    const SLEEP: [f64; 10] = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4];

    #[test]
    fn the_mean_has_students_interval() {
        let mean = Mean::of(&SLEEP).unwrap();
        assert_near(mean.value - mean.reach(0.025), 0.700_114);
        assert_near(mean.value + mean.reach(0.025), 2.459_886);
        assert_eq!(Mean::of(&[1.0]), None);
    }

    #[test]
    fn the_trimmed_mean_ignores_an_outlier() {
        // Six values are kept; the winsorised squares sum to 1.004; t(0.975, 5) is 2.570582.
        let mut disturbed = SLEEP;
        disturbed[8] = 460.0;
        for observations in [SLEEP, disturbed] {
            let mean = Mean::trimmed(&observations, 0.2).unwrap();
            assert_near(mean.value, 8.0 / 6.0);
            assert_near(mean.reach(0.025), 2.570_582 * (1.004_f64 / 30.0).sqrt());
        }
    }

    #[test]
    fn drift_that_both_sides_share_does_not_widen_a_ratio() {
        let fast = [vec![100], vec![300], vec![200]];
        let slow = [vec![200], vec![600], vec![400]];
        let (low, high) = ratio(&slow, &fast).unwrap().interval.unwrap();
        assert_near(low, 2.0);
        assert_near(high, 2.0);
    }

    #[test]
    fn the_geometric_mean_narrows_with_the_root_of_the_count() {
        let ratio = |value: f64| Estimate { value, interval: Some((value / 4.0, value * 4.0)) };
        let mean = geometric_mean(&[ratio(2.0), ratio(8.0), ratio(1.0), ratio(16.0)]).unwrap();
        assert_near(mean.value, 4.0);
        assert_near(mean.bounds().1, 8.0);
    }
}
