//! Matches a term against a wildcard pattern.

use tiebreak_model::Glob;

/// The characters that every match starts with.
pub fn literal_prefix(pattern: &[Glob], ignore_case: bool) -> String {
    let fixed = |glob: &Glob| match *glob {
        Glob::Char(char) if !(ignore_case && char.is_ascii_alphabetic()) => Some(char),
        _ => None,
    };
    pattern.iter().map_while(fixed).collect()
}

/// Only the latest `*` ever needs to take more, so there is no backtracking beyond it.
pub fn matches(pattern: &[Glob], term: &str, ignore_case: bool) -> bool {
    let (mut pattern, mut rest) = (pattern, term.chars());
    let mut retry = None;
    loop {
        if let [Glob::AnyRun, tail @ ..] = pattern {
            pattern = tail;
            retry = Some((pattern, rest.clone()));
            continue;
        }
        let Some(char) = rest.next() else {
            return pattern.is_empty();
        };
        match pattern {
            [Glob::AnyChar, tail @ ..] => pattern = tail,
            [Glob::Char(wanted), tail @ ..]
                if *wanted == char || ignore_case && wanted.eq_ignore_ascii_case(&char) =>
            {
                pattern = tail;
            }
            _ => {
                let Some((after_run, taken)) = &mut retry else {
                    return false;
                };
                taken.next();
                (pattern, rest) = (*after_run, taken.clone());
            }
        }
    }
}
