//! Random segments, splits, merges, updates and deletes.

use std::collections::BTreeSet;

use serde_json::Value;
use tiebreak_model::{Layout, MergePolicy, Update};

use super::Profile;
use super::columns::Column;
use super::dice::Dice;
use super::index::EDGES;

pub fn cuts(dice: &Dice, profile: &Profile, doc_count: usize) -> Layout {
    let positions = |most: usize| {
        let position = || {
            let edge = dice.pick(&EDGES) + dice.range(0..=2) - 1;
            let anywhere = dice.range(0..=doc_count);
            dice.weighted(&[
                (6, anywhere),
                (1, 1),
                (1, doc_count.saturating_sub(1)),
                (3, edge),
                (1, doc_count.saturating_sub(edge)),
            ])
        };
        let inside =
            dice.several(0, most, position).into_iter().filter(|at| (1..doc_count).contains(at));
        Vec::from_iter(BTreeSet::from_iter(inside.map(|at| at as u64)))
    };
    let mut layout =
        Layout { flush_after: positions(dice.pick(&[0, 2, 3, 7])), ..Layout::default() };
    if dice.chance(0.15) {
        layout.merge = MergePolicy::Force;
    }
    if !profile.portable {
        layout.split_after = positions(dice.pick(&[0, 1, 4]));
        let pieces = |count: usize| (doc_count / count + 1) as u64;
        if dice.chance(0.15) {
            layout.flush_every = pieces(dice.range(2..=9));
        }
        if dice.chance(0.08) {
            layout.split_every = pieces(dice.range(2..=4));
        }
        if dice.chance(0.15) {
            layout.merge = MergePolicy::Log { factor: dice.range(2..=3) };
        }
    }
    layout
}

/// Adds updates and deletes. `document` makes a new document for a position.
pub fn add_changes(
    dice: &Dice,
    layout: &mut Layout,
    docs: &[Value],
    columns: &[Column],
    document: impl Fn(usize) -> Value,
) {
    if docs.is_empty() {
        return;
    }
    let any = || dice.range(0..docs.len());
    if dice.chance(0.15) {
        let update = || Update { id: any().to_string(), source: document(any()) };
        layout.update = dice.several(1, 2 + docs.len().min(2000) / 10, update);
    }
    if !dice.chance(0.35) {
        return;
    }
    let count = dice
        .pick(&[1, 3, docs.len() / 10, docs.len() / 2, docs.len() * 9 / 10])
        .clamp(1, docs.len());
    let mut victims = Vec::from_iter(0..docs.len());
    match dice.range(0..4) {
        0 => dice.shuffle(&mut victims),
        1 => victims.rotate_left(dice.pick(&[0, any(), docs.len() - count])),
        // The documents that a sort on some field would have put first.
        _ if columns.is_empty() => {}
        direction => {
            let name = &columns[dice.range(0..columns.len())].name;
            victims.retain(|&position| !docs[position][name].is_null());
            victims.sort_by(|&left, &right| compare(&docs[left][name], &docs[right][name]));
            if direction == 2 {
                victims.reverse();
            }
        }
    }
    victims.truncate(count);
    victims.sort_unstable();
    layout.delete = victims.iter().map(usize::to_string).collect();
}

/// Close enough to the sort order to aim with.
fn compare(left: &Value, right: &Value) -> std::cmp::Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(0.0);
    number(left).total_cmp(&number(right)).then(left.as_str().cmp(&right.as_str()))
}
