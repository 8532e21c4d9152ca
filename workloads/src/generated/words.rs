//! The vocabulary of the generated corpora.

/// The first nine spell the names and words that the upstream `big5` requests ask for.
#[rustfmt::skip]
pub const WORDS: [&str; 160] = [
    "bird", "knight", "solar", "shark", "indigo", "dagger", "monkey", "jackal", "bear", "amber",
    "anchor", "apple", "arrow", "ash", "aspen", "badger", "bamboo", "basalt", "beacon", "birch",
    "bison", "blade", "bloom", "bolt", "branch", "brass", "breeze", "brick", "brook", "cactus",
    "canyon", "cedar", "chalk", "cherry", "cinder", "clay", "cliff", "cloud", "clover", "cobalt",
    "comet", "copper", "coral", "crane", "creek", "crow", "crystal", "daisy", "dawn", "delta",
    "desert", "dove", "dragon", "drum", "dune", "dusk", "eagle", "ember", "falcon", "feather",
    "fern", "field", "flame", "flint", "forest", "fox", "frost", "garnet", "glacier", "goat",
    "granite", "grove", "gull", "harbor", "hawk", "hazel", "heron", "hill", "honey", "horse",
    "iris", "iron", "island", "ivory", "jade", "jasper", "kelp", "kite", "lake", "lantern", "lark",
    "lava", "leaf", "lemon", "lily", "lion", "lotus", "lunar", "lynx", "maple", "marble", "marsh",
    "meadow", "mint", "mist", "moose", "moss", "moth", "night", "oak", "ocean", "olive", "onyx",
    "orchid", "otter", "owl", "panda", "pearl", "pebble", "pepper", "pine", "plum", "pond",
    "quartz", "quill", "rain", "raven", "reed", "ridge", "river", "robin", "rose", "ruby", "sage",
    "sand", "seal", "shadow", "shell", "silver", "sky", "slate", "snow", "spark", "spruce", "star",
    "stone", "storm", "swan", "thorn", "thunder", "tiger", "topaz", "tulip", "valley", "violet",
    "walnut", "wave", "willow", "wind", "wolf",
];

/// Every pair of words, joined: 25,600 distinct names.
pub fn compounds() -> Vec<String> {
    let pairs = WORDS.iter().flat_map(|first| WORDS.map(|second| [first, second].concat()));
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn compounds_are_distinct() {
        let names: BTreeSet<String> = super::compounds().into_iter().collect();
        assert_eq!(names.len(), 25_600);
    }
}
