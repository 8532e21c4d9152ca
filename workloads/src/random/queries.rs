//! Random queries.

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tiebreak_model::dates::DateFormat;
use tiebreak_model::{FieldKind, Scalar, analyzer};

use super::Requests;
use super::samples::Sample;

impl Requests {
    /// A query with up to `depth` levels of compound queries.
    pub(super) fn query(&self, depth: usize) -> Value {
        let query = match self.dice.range(0..100) {
            0..22 if depth > 0 => Some(self.boolean(depth - 1)),
            22..25 if depth > 0 => Some(
                json!({"constant_score": self.boosted(json!({"filter": self.query(depth - 1)}))}),
            ),
            25..54 => self.range(),
            54..68 => self.term(),
            68..73 => self.terms(),
            73..78 => self.exists(),
            78..82 => self.pattern(),
            82..92 => self.full_text(),
            92..96 => Some(json!({"query_string": {"query": self.query_string()}})),
            96 => Some(json!({"match_none": {}})),
            97..100 => None,
            _ => self.range(),
        };
        query
            .or_else(|| self.term().filter(|_| self.dice.chance(0.6)))
            .unwrap_or_else(|| json!({"match_all": self.boosted(json!({}))}))
    }

    /// A query whose scores differ between documents, if the fields allow.
    pub(super) fn scored_query(&self) -> Value {
        let clause =
            || self.full_text().filter(|_| self.dice.chance(0.8)).unwrap_or_else(|| self.query(1));
        match self.dice.range(0..6) {
            2 => json!({"dis_max": {"queries": self.dice.several(1, 3, clause)}}),
            0 => {
                json!({"bool": {"should": self.dice.several(2, self.dice.pick(&[4, 4, 4, 20]), clause)}})
            }
            1 => {
                json!({"bool": {"must": clause(), self.dice.pick(&["should", "filter", "must_not"]): clause()}})
            }
            _ => clause(),
        }
    }

    fn boolean(&self, depth: usize) -> Value {
        let dice = &self.dice;
        let mut clauses = json!({});
        for (probability, occur, most) in
            [(0.35, "must", 2), (0.4, "filter", 2), (0.4, "should", 4), (0.3, "must_not", 2)]
        {
            dice.maybe(probability, &mut clauses, occur, || {
                dice.several(1, most, || self.query(depth))
            });
        }
        if clauses.get("should").is_some() {
            dice.maybe(0.3, &mut clauses, "minimum_should_match", || self.minimum_should_match());
        }
        json!({"bool": self.boosted(clauses)})
    }

    fn searchable_field(&self) -> Option<&Sample> {
        self.field(|sample| sample.kind().is_sortable() || sample.kind().is_text())
    }

    fn minimum_should_match(&self) -> Value {
        self.dice.pick(&[
            json!(0),
            json!(1),
            json!(2),
            json!(2),
            json!(3),
            json!(-1),
            json!("50%"),
            json!("-25%"),
        ])
    }

    /// The boosts multiply exactly, in any order.
    fn boosted(&self, mut options: Value) -> Value {
        self.dice.maybe(0.1, &mut options, "boost", || self.dice.pick(&[0.5, 1.5, 2.0, 3.0, 10.0]));
        options
    }

    fn range(&self) -> Option<Value> {
        let (dice, sample) = (&self.dice, self.sortable_field()?);
        let mut options = json!({});
        let with_math = sample.is_date() && dice.chance(0.25);
        let mut format = sample.field.date_format.clone();
        if with_math {
            dice.maybe(0.5, &mut options, "time_zone", || self.zone());
            let name =
                dice.pick(&["strict_date_optional_time", "yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm"]);
            options["format"] = json!(name);
            format = DateFormat::new(name).expect("the formats are valid");
        }
        let write = |value: &Scalar| match *value {
            Scalar::Int(millis) if with_math => {
                let math = dice.pick(&[
                    "", "", "||/d", "||/h", "||+1h", "||-1d/d", "||/w", "||+1M/M", "||-30m/m",
                ]);
                json!(format.print(millis as i64, &TimeZone::UTC) + math)
            }
            _ => self.write_bound(sample, value),
        };
        let [lower, upper] = self.value_pair(sample);
        let (has_lower, has_upper) = dice.weighted(&[
            (10, (true, true)),
            (6, (true, false)),
            (6, (false, true)),
            (1, (false, false)),
        ]);
        if has_lower {
            options[dice.pick(&["gte", "gt"])] = write(&lower);
        }
        if has_upper {
            options[dice.pick(&["lte", "lt"])] = write(&upper);
        }
        Some(json!({"range": {sample.name(): self.boosted(options)}}))
    }

    fn term(&self) -> Option<Value> {
        let sample = self.searchable_field()?;
        let value = match sample.kind() {
            FieldKind::Ip if self.dice.chance(0.3) => {
                json!(self.dice.pick(&["10.0.0.0/24", "10.0.0.0/8", "0.0.0.0/0", "2001:db8::/120"]))
            }
            _ => self.term_value(sample),
        };
        Some(match sample.kind().is_sortable() && self.dice.chance(0.15) {
            true => json!({"match": {sample.name(): value}}),
            false => json!({"term": {sample.name(): self.boosted(json!({"value": value}))}}),
        })
    }

    fn term_value(&self, sample: &Sample) -> Value {
        match sample.kind().is_text() {
            true => json!(self.words(sample, 1)[0]),
            false => self.write_bound(sample, &self.value(sample)),
        }
    }

    fn terms(&self) -> Option<Value> {
        let sample = self.searchable_field()?;
        let values = self.dice.several(0, self.dice.pick(&[3, 3, 20]), || self.term_value(sample));
        Some(json!({"terms": self.boosted(json!({sample.name(): values}))}))
    }

    fn exists(&self) -> Option<Value> {
        let name =
            if self.dice.chance(0.05) { "unmapped" } else { self.searchable_field()?.name() };
        Some(json!({"exists": {"field": name}}))
    }

    fn pattern(&self) -> Option<Value> {
        let dice = &self.dice;
        let sample =
            self.field(|sample| sample.kind() == FieldKind::Keyword || sample.kind().is_text())?;
        let mut characters = Vec::from_iter(
            self.term_value(sample)
                .as_str()?
                .chars()
                .filter(|&character| character != '\\')
                .take(60),
        );
        let is_prefix = dice.chance(0.4);
        if is_prefix {
            characters.truncate(dice.range(0..=characters.len()));
        } else {
            for _ in 0..dice.range(1..=2) {
                let start = dice.range(0..=characters.len());
                let (length, wildcard) = dice.pick(&[(1, '?'), (0, '*'), (2, '*'), (60, '*')]);
                characters.splice(start..characters.len().min(start + length), [wildcard]);
            }
        }
        let mut options = json!({"value": String::from_iter(&characters)});
        if dice.chance(0.2) {
            options = json!({"value": String::from_iter(&characters).to_ascii_uppercase(), "case_insensitive": true});
        }
        Some(
            json!({if is_prefix { "prefix" } else { "wildcard" }: {sample.name(): self.boosted(options)}}),
        )
    }

    fn full_text(&self) -> Option<Value> {
        let dice = &self.dice;
        let text_field = || self.field(|sample| sample.kind().is_text());
        let sample = text_field()?;
        if dice.chance(0.2) {
            let phrase = self.words(sample, dice.range(2..=3)).join(" ");
            return Some(
                json!({"match_phrase": {sample.name(): self.boosted(json!({"query": phrase}))}}),
            );
        }
        let words = dice.several(1, 4, || self.words(sample, 1).remove(0)).join(" ");
        let mut options = self.boosted(json!({"query": words}));
        if dice.chance(0.2) {
            options["operator"] = json!("and");
        } else if dice.chance(0.1) {
            let other = text_field()?.name();
            options["fields"] = if other == sample.name() {
                json!([other])
            } else {
                json!([sample.name(), format!("{other}^2")])
            };
            options["query"] = json!(words.split(' ').map(quote).collect::<Vec<_>>().join(" "));
            return Some(json!({"query_string": options}));
        } else {
            dice.maybe(0.15, &mut options, "minimum_should_match", || self.minimum_should_match());
        }
        Some(json!({"match": {sample.name(): options}}))
    }

    /// From one to `count` tokens that stand together in some document, or one that is in none.
    fn words(&self, sample: &Sample, count: usize) -> Vec<String> {
        let mut tokens = Vec::new();
        analyzer::analyze(&self.held_value(sample).to_string(), |token| {
            tokens.push(token.to_owned())
        });
        if tokens.is_empty() || self.dice.chance(0.05) {
            return vec!["absent".to_owned()];
        }
        tokens
            .drain(self.dice.range(0..=tokens.len().saturating_sub(count))..)
            .take(count)
            .collect()
    }

    /// A query in the syntax of `query_string` and of the Quickwit form.
    pub(super) fn query_string(&self) -> String {
        let dice = &self.dice;
        let clause = || self.string_clause().unwrap_or_else(|| "*:*".to_owned());
        match dice.range(0..8) {
            0 => format!("{} AND {}", clause(), clause()),
            1 => format!("{} OR {}", clause(), clause()),
            2 => format!("{} AND NOT {}", clause(), clause()),
            3 => format!("({} OR {}) AND {}", clause(), clause(), clause()),
            _ => clause(),
        }
    }

    fn string_clause(&self) -> Option<String> {
        let dice = &self.dice;
        let is_plain = |name: &str| {
            name.chars().all(|character| character.is_alphanumeric() || "@._".contains(character))
        };
        let sample = self.field(|sample| {
            is_plain(sample.name()) && (sample.kind().is_sortable() || sample.kind().is_text())
        })?;
        let quoted =
            |value: Value| quote(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let condition = if dice.chance(0.1) {
            "*".to_owned()
        } else if sample.kind().is_text() {
            quote(&self.words(sample, dice.range(1..=2)).join(" "))
        } else if (sample.is_number() || sample.is_date()) && dice.chance(0.6) {
            let bound = |value| {
                if dice.chance(0.2) { "*".to_owned() } else { quoted(self.write(sample, &value)) }
            };
            let [lower, upper] = self.value_pair(sample).map(bound);
            format!("{}{lower} TO {upper}{}", dice.pick(&['[', '{']), dice.pick(&[']', '}']))
        } else {
            quoted(self.any_value(sample))
        };
        Some(format!("{}:{condition}", sample.name()))
    }
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
