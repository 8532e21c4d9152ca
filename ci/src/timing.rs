//! The third layer: whether the candidate takes longer, judged on pairs of processes.
//!
//! The first batch of pairs only screens. It can clear an operation and never fail one, since the
//! worst of many operations always looks bad. A suspect is judged on the batches that follow.

use tiebreak_reports::stats::{CONFIDENCE, Estimate, Mean, quantile};
use tiebreak_reports::{GateRule, GateVerdict};

/// Left out at each end of the pairs, so that a burst of other work decides nothing.
const TRIMMED_PAIRS: f64 = 0.2;
/// Other work only ever adds time, so a low quantile is steadier than the median.
const UNDISTURBED: f64 = 0.25;
const ONE_SIDED_RISK: f64 = (1.0 - CONFIDENCE) / 2.0;
/// A pass is final, and a suspect gets many chances of one, so each has to be hard to get by luck.
const PASS_RISK: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decision {
    pub verdict: GateVerdict,
    /// The candidate's time over the baseline's, on the pairs that decided.
    pub ratio: Option<Estimate>,
    /// Whether further pairs could change nothing.
    pub is_final: bool,
}

/// The log ratio of each pair of slices, whose samples rotate through `variants`. Each variant is
/// compared with itself, and all weigh the same.
pub fn log_ratios(baseline: &[Vec<u64>], candidate: &[Vec<u64>], variants: usize) -> Vec<f64> {
    let log_time = |slice: &[u64]| {
        let of_variant = |variant| {
            let samples: Vec<_> = slice.iter().copied().skip(variant).step_by(variants).collect();
            Some(quantile(&samples, UNDISTURBED)?.max(1.0).ln() / variants as f64)
        };
        (0..variants).map(of_variant).sum::<Option<f64>>()
    };
    std::iter::zip(baseline, candidate)
        .filter_map(|(old, new)| Some(log_time(new)? - log_time(old)?))
        .collect()
}

/// Judges one of `family` comparisons, which share the rule's risk with every look at them.
pub fn decide(log_ratios: &[f64], rule: GateRule, family: usize) -> Decision {
    let margin = rule.margin.ln_1p();
    let undecided = |mean: Option<Mean>| Decision::new(GateVerdict::Inconclusive, mean, false);
    let Some((screening, confirmation)) = log_ratios.split_at_checked(rule.batch) else {
        return undecided(None);
    };
    let Some(mean) = Mean::trimmed(screening, TRIMMED_PAIRS) else {
        return undecided(None);
    };
    let is_within_margin = |mean: Mean| mean.value + mean.reach(PASS_RISK) < margin;
    // A gain that has yet to be confirmed is a pass meanwhile.
    let without_confirmation = |mean: Mean| match is_within_margin(mean) {
        true => Decision::new(GateVerdict::Pass, Some(mean), mean.value > -margin),
        false => undecided(Some(mean)),
    };

    let mut decision = without_confirmation(mean);
    let risk = rule.risk / (family * rule.looks).max(1) as f64;
    let looks = (1..=rule.looks).map_while(|look| confirmation.get(..look * rule.batch));
    for mean in looks.filter_map(|pairs| Mean::trimmed(pairs, TRIMMED_PAIRS)) {
        if decision.is_final {
            break;
        }
        decision = if mean.value - mean.reach(risk) > margin {
            Decision::new(GateVerdict::Slower, Some(mean), true)
        } else if mean.value + mean.reach(risk) < -margin {
            Decision::new(GateVerdict::Faster, Some(mean), true)
        } else {
            without_confirmation(mean)
        };
    }
    decision.is_final |= confirmation.len() >= rule.looks * rule.batch;
    decision
}

impl Decision {
    fn new(verdict: GateVerdict, mean: Option<Mean>, is_final: bool) -> Self {
        let ratio = mean.map(|mean| {
            let reach = mean.reach(ONE_SIDED_RISK);
            Estimate {
                value: mean.value.exp(),
                interval: Some(((mean.value - reach).exp(), (mean.value + reach).exp())),
            }
        });
        Self { verdict, ratio, is_final }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use rand_distr::StandardNormal;

    use super::*;

    const OPERATIONS: usize = 25;

    /// The verdicts of simulated operations. Pairs differ by 4%, and one in ten by 40%.
    fn share_of(verdict: GateVerdict, true_ratio: f64) -> f64 {
        const TRIALS: u32 = 1000;
        let rule = GateRule::default();
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut pair = || {
            let spread = if rng.random_bool(0.1) { 0.4 } else { 0.04 };
            true_ratio.ln() + spread * rng.sample::<f64, _>(StandardNormal)
        };
        let mut trial = || {
            let pairs: Vec<_> = (0..rule.batch * (rule.looks + 1)).map(|_| pair()).collect();
            decide(&pairs, rule, OPERATIONS).verdict
        };
        (0..TRIALS).filter(|_| trial() == verdict).count() as f64 / f64::from(TRIALS)
    }

    #[test]
    fn simulated_noise_is_never_slower_and_a_real_slowdown_is() {
        assert_eq!(share_of(GateVerdict::Slower, 1.0), 0.0);
        assert!(share_of(GateVerdict::Pass, 1.0) > 0.99);
        assert!(share_of(GateVerdict::Slower, 1.05) <= 0.05 / OPERATIONS as f64);
        assert!(share_of(GateVerdict::Slower, 1.10) > 0.99);
        assert_eq!(share_of(GateVerdict::Faster, 0.8), 1.0);
    }

    #[test]
    fn the_screening_alone_fails_nothing() {
        let rule = GateRule::default();
        let mut pairs = vec![1.0; rule.batch];
        let screened = decide(&pairs, rule, 1);
        assert_eq!((screened.verdict, screened.is_final), (GateVerdict::Inconclusive, false));
        pairs.extend(vec![0.0; rule.batch]);
        assert_eq!(decide(&pairs, rule, 1).verdict, GateVerdict::Pass);
    }

    #[test]
    fn no_pairs_are_no_pass() {
        assert_eq!(decide(&[], GateRule::default(), 1).verdict, GateVerdict::Inconclusive);
    }

    #[test]
    fn a_slowdown_in_one_variant_shows_and_a_disturbed_sample_does_not() {
        let baseline = [10, 1000].repeat(4);
        let mut candidate = [40, 1000].repeat(4);
        candidate[1] = 99_999;
        let logs = log_ratios(&[baseline], &[candidate], 2);
        assert!((logs[0] - 2f64.ln()).abs() < 1e-9);
    }
}
