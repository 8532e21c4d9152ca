//! Decides which failures are worth shrinking, and groups the shrunk ones.

use std::collections::BTreeMap;

use tiebreak_reports::units::plural;

use super::shrink::{Budget, Shrinker};
use super::trial::Loaded;
use super::{Cause, Found, Hunt, Listener, Specimen, shrink_request};
use crate::progress::Step;

/// How many failures with one symptom are looked into on one index, if nothing seen so far explains
/// them. Of those that something does, one is. The rest are only counted.
const SHRINKS_FOR_A_SYMPTOM: u32 = 4;

impl Hunt<'_> {
    /// The findings that are variants of no other, each with its variants.
    pub fn groups(&self) -> Vec<(&Found, Vec<&Found>)> {
        let mut plainest_first = Vec::from_iter(&self.findings);
        plainest_first.sort_by_key(|found| (found.cause.features.len(), &found.cause));
        let mut groups: Vec<(&Found, Vec<&Found>)> = Vec::new();
        for found in plainest_first {
            match groups.iter_mut().find(|group| group.0.cause.has_variant(&found.cause)) {
                Some((_, variants)) => variants.push(found),
                None => groups.push((found, Vec::new())),
            }
        }
        groups.sort_by_key(|group| &group.0.cause);
        groups
    }

    /// `shrinks` counts those done on this index, by symptom and by whether it seemed familiar.
    pub(super) fn look_into(
        &mut self,
        loaded: &Loaded,
        specimen: Specimen,
        shrinks: &mut BTreeMap<(String, bool), u32>,
    ) {
        let cause = Cause::of_request(&specimen);
        let seen = self.resolved.keys().chain(self.queue.keys());
        let familiar =
            seen.filter(|key| key.covers(&cause)).max_by_key(|key| key.features.len()).cloned();
        let allowed = match familiar {
            Some(_) if specimen.failure.is_error => 0,
            Some(_) => 1,
            None => SHRINKS_FOR_A_SYMPTOM,
        };
        let done = shrinks.entry((cause.symptom, familiar.is_some())).or_default();
        if specimen.failure.is_hang() {
            self.enqueue(specimen);
        } else if *done < allowed {
            *done += 1;
            self.enqueue(shrink_request::shrink(loaded, specimen));
        } else if let Some(key) = familiar {
            self.count_again(&key);
        }
    }

    fn count_again(&mut self, cause: &Cause) {
        let known = self.resolved.get(cause).map(|&known| &mut self.findings[known]);
        if let Some(found) = known.or(self.queue.get_mut(cause)) {
            found.occurrences += 1;
        }
    }

    /// Keeps the smallest failure of each key that has not been shrunk yet.
    pub(super) fn enqueue(&mut self, specimen: Specimen) {
        let cause = Cause::of_request(&specimen);
        match self.queue.get_mut(&cause) {
            _ if self.resolved.contains_key(&cause) => {}
            Some(waiting) if specimen.size() < waiting.specimen.size() => {
                waiting.specimen = specimen
            }
            Some(_) => {}
            None => {
                let waiting = Found { cause: cause.clone(), specimen, occurrences: 0 };
                self.queue.insert(cause.clone(), waiting);
            }
        }
        self.count_again(&cause);
    }

    /// A finding whose request uses nothing that a waiting failure's does not.
    pub(super) fn explanation(&self, waiting: &Cause) -> Option<usize> {
        let explains = |found: &Found| Cause::of_request(&found.specimen).covers(waiting);
        self.findings.iter().position(explains)
    }

    pub(super) fn next_waiting(&mut self) -> Option<Found> {
        let urgency = |found: &&Found| {
            let is_explained = self.explanation(&found.cause).is_some();
            (is_explained, found.cause.features.len(), found.specimen.size())
        };
        let key = self.queue.values().min_by_key(urgency)?.cause.clone();
        self.queue.remove(&key)
    }

    pub(super) fn resolve(
        &mut self,
        waiting: Found,
        budget: Budget,
        step: &Step,
        listener: &mut Listener,
    ) -> anyhow::Result<()> {
        let Some(specimen) =
            Shrinker::new(self.target, &self.info, budget).shrink(&waiting.specimen)
        else {
            self.unconfirmed.push(waiting);
            return Ok(());
        };
        let cause = Cause::of(&specimen);
        let place = match self.findings.iter().position(|found| found.cause.is_same(&cause)) {
            Some(place) => {
                let found = &mut self.findings[place];
                if specimen.size() < found.specimen.size() {
                    found.specimen = specimen;
                    listener(found)?;
                }
                place
            }
            None => {
                step.note(&format!(
                    "Found {cause} ({})",
                    plural(specimen.size().0 as usize, "document")
                ));
                self.findings.push(Found { cause, specimen, occurrences: 0 });
                listener(&self.findings[self.findings.len() - 1])?;
                self.findings.len() - 1
            }
        };
        self.findings[place].occurrences += waiting.occurrences;
        self.resolved.insert(waiting.cause, place);
        Ok(())
    }
}
