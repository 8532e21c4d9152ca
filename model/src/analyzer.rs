//! OpenSearch's standard analyzer: Unicode word boundaries, then lower case.

use unicode_segmentation::UnicodeSegmentation;

/// Lucene's scanner sees this many UTF-16 units at a time, so a longer word is cut into pieces.
const MAX_TOKEN_UNITS: usize = 255;

/// Calls `emit` with each token of `text`, in order. Tokens take consecutive positions.
///
/// ```
/// let mut tokens = Vec::new();
/// tiebreak_model::analyzer::analyze("GET /a-b.html", |token| tokens.push(token.to_owned()));
/// assert_eq!(tokens, ["get", "a", "b.html"]);
/// ```
pub fn analyze(text: &str, mut emit: impl FnMut(&str)) {
    if text.is_ascii() {
        analyze_ascii(text, &mut emit);
    } else {
        analyze_unicode(text, &mut emit);
    }
}

/// Lower case one character at a time, as Lucene does it: `İ` is `i`, and `Σ` is never final.
pub(crate) fn lowercase(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter_map(|c| c.to_lowercase().next())
}

fn analyze_ascii(text: &str, emit: &mut impl FnMut(&str)) {
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let bytes = text.as_bytes();
    let mut lowered = String::new();
    let mut start = 0;
    while start < bytes.len() {
        if !in_word(bytes[start]) {
            start += 1;
            continue;
        }
        let window = &bytes[start..bytes.len().min(start + MAX_TOKEN_UNITS)];
        let (mut length, mut has_upper) = (0, false);
        while let Some(&byte) = window.get(length) {
            let joins = |&after: &u8| joins(window[length - 1], byte, after);
            if !in_word(byte) && !window.get(length + 1).is_some_and(joins) {
                break;
            }
            has_upper |= byte.is_ascii_uppercase();
            length += 1;
        }
        let word = &text[start..start + length];
        if has_upper {
            lowered.clear();
            lowered.push_str(word);
            lowered.make_ascii_lowercase();
            emit(&lowered);
        } else if word.bytes().any(|byte| byte != b'_') {
            emit(word);
        }
        start += length;
    }
}

/// Whether a punctuation mark lies inside a word, as in `can't` and `3,000`.
fn joins(before: u8, mark: u8, after: u8) -> bool {
    let letters = || before.is_ascii_alphabetic() && after.is_ascii_alphabetic();
    let digits = || before.is_ascii_digit() && after.is_ascii_digit();
    match mark {
        b'.' | b'\'' => letters() || digits(),
        b':' => letters(),
        b',' | b';' => digits(),
        _ => false,
    }
}

fn analyze_unicode(text: &str, emit: &mut impl FnMut(&str)) {
    let mut lowered = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        let mut word = first_word(rest);
        rest = &rest[word.len()..];
        let short = word.len() <= MAX_TOKEN_UNITS;
        while !word.is_empty() {
            let piece = if short { word } else { first_word(window(word)) };
            word = &word[piece.len()..];
            if is_token(piece) {
                lowered.clear();
                lowered.extend(lowercase(piece));
                emit(&lowered);
            }
        }
    }
}

fn window(word: &str) -> &str {
    let mut units = 0;
    let past = word.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > MAX_TOKEN_UNITS
    });
    past.map_or(word, |(end, _)| &word[..end])
}

fn first_word(text: &str) -> &str {
    match text.find(|c| !is_unspaced(c)) {
        Some(0) => text.split_word_bounds().next().unwrap_or(text),
        Some(end) => &text[..end],
        None => text,
    }
}

/// Letters and marks of Thai, Lao, Myanmar and Khmer, which Lucene keeps together in runs.
fn is_unspaced(c: char) -> bool {
    matches!(c as u32,
        0x0E01..=0x0E3A | 0x0E40..=0x0E4E | 0x0E81..=0x0ECE | 0x1000..=0x103F | 0x1780..=0x17D3)
}

/// Words with a letter, digit or emoji are tokens. Spaces and punctuation are not.
fn is_token(word: &str) -> bool {
    // The segmenter keeps its tables private, but what a character sticks to gives its class away.
    let sticks = |before: char, c: char| {
        let pair = String::from_iter([before, c]);
        pair.split_word_bounds().count() == 1
    };
    let is_flag_half = |c: char| ('🇦'..='🇿').contains(&c);
    word.chars().enumerate().any(|(place, c)| match c {
        _ if c.is_ascii() => c.is_ascii_alphanumeric(),
        _ if place == 0 && c.is_alphabetic() => true,
        '\u{20E3}' => word.starts_with(['#', '*']),
        _ if is_flag_half(c) => place > 0,
        // Combining marks stick to anything.
        _ if sticks('!', c) => false,
        _ => c.is_alphabetic() || (c.is_numeric() && sticks('0', c)) || sticks('\u{200D}', c),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> String {
        let mut tokens = Vec::new();
        analyze(text, |token| tokens.push(token.to_owned()));
        tokens.join(" ")
    }

    #[test]
    fn tokens_are_those_recorded_from_opensearch() {
        for (text, expected) in [
            ("İstanbul ΟΔΟΣ ß ǅ", "istanbul οδοσ ß ǆ"),
            ("a😀b ❤️ 👍🏽 👨‍👩‍👧 🇩🇪 © # 1️⃣", "a 😀 b ❤️ 👍🏽 👨‍👩‍👧 🇩🇪 © 1️⃣"),
            ("สวัสดีครับ 한국어 ひら x² ½ Ⅷ", "สวัสดีครับ 한국어 ひ ら x ⅷ"),
            ("a.b. 1.a _ __ a_ a'b 1;2 a;b", "a.b 1 a a_ a'b 1;2 a b"),
            ("1:2 _.a a._b 1,_2", "1 2 a a _b 1 _2"),
        ] {
            assert_eq!(tokens(text), expected);
        }
    }

    #[test]
    fn long_words_are_cut_where_the_scanner_ends() {
        for letter in ["a", "é"] {
            let run = |count| letter.repeat(count);
            assert_eq!(tokens(&run(300)), format!("{} {}", run(255), run(45)));
            assert_eq!(tokens(&(run(254) + ".bc")), run(254) + " bc");
        }
    }

    quickcheck::quickcheck! {
        fn the_ascii_path_agrees_with_the_unicode_one(picks: Vec<u8>) -> bool {
            let alphabet = b"aZ19_.':,;\" -\n";
            let pick = |&n: &u8| alphabet[n as usize % alphabet.len()] as char;
            let text: String = picks.iter().map(pick).collect();
            let mut slow = Vec::new();
            analyze_unicode(&text, &mut |token| slow.push(token.to_owned()));
            tokens(&text) == slow.join(" ")
        }
    }
}
