//! Application logs, with the fields and operations of OpenSearch Benchmark's `big5`.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::Offset;
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use super::draw::{Rng, mix};
use super::operations::*;
use super::timeline::Timeline;
use super::words::{WORDS, compounds};
use super::{Generated, Generator, TIMESTAMP};
use crate::Case;

const SIZE: &str = "metrics.size";
const STREAM: &str = "aws.cloudwatch.log_stream";
const PROCESS: &str = "process.name";
const REGION: &str = "cloud.region";

const PROCESSES: [&str; 7] = ["kernel", "systemd", "sshd", "cron", "journal", "sudo", "dhclient"];
const AREAS: [&str; 5] = ["us", "eu", "ap", "sa", "ca"];
const ZONES: [&str; 5] = ["east-1", "east-2", "west-1", "north-1", "central-1"];
/// Messages draw on the plain words and enough compounds to make this many.
const MESSAGE_WORDS: usize = 1_000;
/// Event ids are a name and a number below this: about a million in all.
const EVENTS_PER_NAME: u32 = 40;

pub struct Big5 {
    /// Of log streams, hosts, agents and events.
    names: Vec<String>,
    vocabulary: Vec<String>,
}

impl Big5 {
    pub fn new() -> Self {
        let names = compounds();
        let plain = WORDS.iter().map(|word| word.to_string());
        let vocabulary = plain.chain(names.iter().step_by(29).cloned());
        Self { vocabulary: vocabulary.take(MESSAGE_WORDS).collect(), names }
    }
}

fn pick<'a, T>(choices: &'a [T], rng: &mut Rng) -> &'a T {
    choices.choose(rng).expect("no list of choices is empty")
}

impl Generator for Big5 {
    const NAME: &str = "big5";
    const DEFAULT_DOCS: u64 = 500_000;
    /// 2023-01-01, as in the real corpus.
    const START_SECONDS: i64 = 1_672_531_200;

    fn properties() -> Value {
        let keyword = json!({"type": "keyword", "ignore_above": 1024});
        let keywords = |names: &[&str]| {
            let fields = names.iter().map(|name| (*name, keyword.clone()));
            json!({"properties": Value::from_iter(fields)})
        };
        let cloudwatch = keywords(&["ingestion_time", "log_group", "log_stream"]);
        let mut event = keywords(&["dataset", "id"]);
        event["properties"]["ingested"] = json!({"type": "date"});
        json!({
            TIMESTAMP: {"type": "date"},
            "agent": keywords(&["ephemeral_id", "id", "name", "type", "version"]),
            "aws": {"properties": {"cloudwatch": cloudwatch}},
            "cloud": keywords(&["region"]),
            "data_stream": keywords(&["dataset", "namespace", "type"]),
            "ecs": keywords(&["version"]),
            "event": event,
            "host": keywords(&["name"]),
            "input": keywords(&["type"]),
            "log": {"properties": {"file": keywords(&["path"])}},
            "message": {"type": "match_only_text"},
            "meta": keywords(&["file"]),
            "metrics": {"properties": {"size": {"type": "long"}, "tmin": {"type": "long"}}},
            "process": keywords(&["name"]),
            "tags": keyword,
        })
    }

    fn settings() -> Value {
        json!({"index.query.default_field": ["message"]})
    }

    fn write(&self, millis: i64, rng: &mut Rng, out: &mut String) {
        let second = |seconds| Timestamp::from_second(seconds).expect("the span is bounded");
        let seconds = millis / 1000;
        let time = Offset::UTC.to_datetime(second(seconds));
        let (day, clock, milli) = (time.date().to_string(), time.time().to_string(), millis % 1000);
        let ingested = second(seconds + rng.random_range(1..30)).to_string();
        let stream = pick(&self.names, rng);
        let process = pick(&PROCESSES, rng);
        let (area, zone) = (pick(&AREAS, rng), pick(&ZONES, rng));
        let machine = rng.random_range(0..self.names.len());
        let host = &self.names[machine];
        let agent = &self.names[self.names.len() - 1 - machine];
        let agent_id = mix(machine as u64 + 1);
        let [a, b, c, d, ..] = agent_id.to_le_bytes();
        let (event, event_number) = (pick(&self.names, rng), rng.random_range(0..EVENTS_PER_NAME));
        let (size, tmin) = (rng.random_range(1..=3_000), rng.random_range(1..=1_000));
        write!(
            out,
            "{{\"@timestamp\":\"{day}T{clock}.{milli:03}Z\",\
             \"agent\":{{\"ephemeral_id\":\"{ephemeral:016x}\",\"id\":\"{agent_id:016x}\",\
             \"name\":\"{agent}\",\"type\":\"filebeat\",\"version\":\"8.8.0\"}},\
             \"aws\":{{\"cloudwatch\":{{\"ingestion_time\":\"{ingested}\",\
             \"log_group\":\"/var/log/messages\",\"log_stream\":\"{stream}\"}}}},\
             \"cloud\":{{\"region\":\"{area}-{zone}\"}},\
             \"data_stream\":{{\"dataset\":\"generic\",\"namespace\":\"default\",\"type\":\"logs\"}},\
             \"ecs\":{{\"version\":\"8.0.0\"}},\
             \"event\":{{\"dataset\":\"generic\",\"id\":\"{event}{event_number}\",\
             \"ingested\":\"{ingested}\"}},\
             \"host\":{{\"name\":\"{host}\"}},\"input\":{{\"type\":\"aws-cloudwatch\"}},\
             \"log\":{{\"file\":{{\"path\":\"/var/log/messages/{stream}\"}}}},\
             \"meta\":{{\"file\":\"{day}/{stream}.gz\"}},\
             \"metrics\":{{\"size\":{size},\"tmin\":{tmin}}},\
             \"process\":{{\"name\":\"{process}\"}},\"tags\":[\"forwarded\"],\
             \"message\":\"{clock} ip-{a}-{b}-{c}-{d} {process}:",
            ephemeral = mix(agent_id),
        )
        .expect("a string takes any text");
        for _ in 0..rng.random_range(4..=16) {
            out.push(' ');
            out.push_str(pick(&self.vocabulary, rng).as_str());
        }
        out.push_str("\"}");
    }

    fn cases(corpus: &Generated<Self>) -> Vec<Case> {
        let mut cases = with_variants(|take| {
            let terms = Terms::of(corpus, take);
            let timeline = &corpus.timeline;
            let mut bodies = searches(timeline, &terms, take);
            bodies.extend(sorts(timeline, &terms, take));
            bodies.extend(time_and_range_buckets(timeline, take));
            bodies.extend(term_buckets(timeline, take));
            bodies
        });
        for case in &mut cases {
            if case.name.ends_with("no_can_match_shortcut") {
                for search in case.searches_mut() {
                    (search.params).insert("pre_filter_shard_size".into(), "100000".into());
                }
            }
        }
        cases.push(scroll());
        cases
    }
}

/// Queries for the rare values of one document.
struct Terms {
    /// Where the document lies in time.
    share: f64,
    path: Value,
    stream: Value,
    words: Value,
    address: Value,
}

impl Terms {
    fn of(corpus: &Generated<Big5>, take: usize) -> Self {
        let share = 0.16 + take as f64 * 0.2;
        let document = corpus.document_at(share);
        let message = document["message"].as_str().unwrap_or_default();
        let words: Vec<&str> = message.split(' ').collect();
        let query = format!("message: {}", words[3..6].join(" "));
        Self {
            share,
            path: json!({"term": {"log.file.path": document["log"]["file"]["path"]}}),
            stream: json!({"term": {STREAM: document["aws"]["cloudwatch"]["log_stream"]}}),
            words: json!({"query_string": {"query": query}}),
            address: json!({"match": {"message": words[1].trim_start_matches("ip-")}}),
        }
    }
}

fn process(number: usize) -> Value {
    json!({"match": {PROCESS: PROCESSES[number]}})
}

/// Upstream's two days in fourteen.
fn wide_window(timeline: &Timeline, take: usize) -> Value {
    during(timeline, take as f64 * 0.2, 1.0 / 7.0)
}

/// Upstream's ten hours in fourteen days, around `share`.
fn narrow_window(timeline: &Timeline, share: f64) -> Value {
    during(timeline, share - 0.01, 0.03)
}

#[rustfmt::skip]
fn searches(timeline: &Timeline, terms: &Terms, take: usize) -> Bodies {
    let window = wide_window(timeline, take);
    let sizes = |low: usize, high: usize| between(SIZE, low + 300 * take, high + 300 * take);
    let stream_or = |range: Value| top(&json!({"bool": {"should": [terms.stream, range]}}));
    let recent_words = all_of(&[&narrow_window(timeline, terms.share), &terms.words]);
    let collapsed = |field: &str| with(top(&terms.address), "collapse", json!({"field": field}));
    vec![
        ("match-all", top(&everything())),
        ("term", top(&terms.path)),
        ("range", top(&window)),
        ("range-numeric", top(&sizes(20, 200))),
        ("keyword-in-range", top(&all_of(&[&window, &process(take)]))),
        ("range_field_conjunction_big_range_big_term_query", top(&all_of(&[&process(take + 1), &sizes(1, 100)]))),
        ("range_field_disjunction_big_range_small_term_query", stream_or(sizes(1, 100))),
        // Upstream's names say conjunction for these two; the requests are as they are there.
        ("range_field_conjunction_small_range_small_term_query", stream_or(sizes(10, 20))),
        ("range_field_conjunction_small_range_big_term_query", top(&all_of(&[&sizes(20, 30)]))),
        ("query-string-on-message", top(&terms.words)),
        ("query-string-on-message-filtered", top(&recent_words)),
        ("query-string-on-message-filtered-sorted-num", sorted(&recent_words, TIMESTAMP, "asc")),
        ("field-collapsing-high-cardinality", collapsed("host.name")),
        ("field-collapsing-low-cardinality", collapsed(PROCESS)),
    ]
}

#[rustfmt::skip]
fn sorts(timeline: &Timeline, terms: &Terms, take: usize) -> Bodies {
    let all = everything();
    let shift = take as f64 * 0.04;
    let of_process = |field, order| uncounted(sorted(&process(take), field, order));
    let most = during(timeline, shift, 6.0 / 7.0);
    vec![
        ("desc_sort_timestamp", sorted(&all, TIMESTAMP, "desc")),
        ("asc_sort_timestamp", sorted(&all, TIMESTAMP, "asc")),
        ("desc_sort_with_after_timestamp", page_after(timeline, 0.07 + shift, "desc")),
        ("asc_sort_with_after_timestamp", page_after(timeline, 0.07 + shift, "asc")),
        ("desc_sort_timestamp_can_match_shortcut", of_process(TIMESTAMP, "desc")),
        ("desc_sort_timestamp_no_can_match_shortcut", of_process(TIMESTAMP, "desc")),
        ("asc_sort_timestamp_can_match_shortcut", of_process(TIMESTAMP, "asc")),
        ("asc_sort_timestamp_no_can_match_shortcut", of_process(TIMESTAMP, "asc")),
        ("sort_keyword_can_match_shortcut", of_process("meta.file", "asc")),
        ("sort_keyword_no_can_match_shortcut", of_process("meta.file", "asc")),
        ("sort_numeric_desc", uncounted(sorted(&all, SIZE, "desc"))),
        ("sort_numeric_asc", uncounted(sorted(&all, SIZE, "asc"))),
        ("sort_numeric_desc_with_match", uncounted(sorted(&terms.path, SIZE, "desc"))),
        ("sort_numeric_asc_with_match", uncounted(sorted(&terms.path, SIZE, "asc"))),
        ("range_with_asc_sort", sorted(&most, TIMESTAMP, "asc")),
        ("range_with_desc_sort", sorted(&most, TIMESTAMP, "desc")),
    ]
}

fn size_ranges(edges: &[i64], take: usize) -> Value {
    let shifted = edges.iter().map(|edge| json!(edge + 7 * take as i64));
    ranges(SIZE, &Vec::from_iter(shifted))
}

#[rustfmt::skip]
fn time_and_range_buckets(timeline: &Timeline, take: usize) -> Bodies {
    let six = || size_ranges(&[-10, 10, 100, 1_000, 2_000], take);
    let four = || size_ranges(&[100, 1_000, 2_000], take);
    let auto = |buckets: u32| json!({"auto_date_histogram": {"field": TIMESTAMP, "buckets": buckets}});
    let three = json!({"least": over("min", "metrics.tmin"), "mean": over("avg", SIZE), "most": over("max", SIZE)});
    let five = with(with(three.clone(), "total", over("sum", SIZE)), "stats", over("stats", SIZE));
    let days = json!({"days": {"composite": {"sources": [{"day": per("day")}]}}});
    vec![
        ("date_histogram_hourly_agg", aggregate(&everything(), json!({"by_hour": per("hour")}))),
        ("date_histogram_hourly_with_filter_agg", aggregate(&process(take + 1), json!({"by_hour": per("hour")}))),
        ("date_histogram_minute_agg", aggregate(&wide_window(timeline, take), json!({"by_minute": per("minute")}))),
        ("composite-date_histogram-daily", aggregate(&during(timeline, take as f64 * 0.1, 0.46), days)),
        ("range-agg-1", of_all(six())),
        ("range-agg-2", of_all(four())),
        ("range-with-metrics", of_all(with(six(), "aggs", five))),
        ("range-auto-date-histo", of_all(with(six(), "aggs", json!({"by_time": auto(20)})))),
        ("range-auto-date-histo-with-metrics", of_all(with(four(), "aggs", json!({"by_time": with(auto(10), "aggs", three)})))),
    ]
}

#[rustfmt::skip]
fn term_buckets(timeline: &Timeline, take: usize) -> Bodies {
    let streams = |size: usize| of_all(json!({"terms": {"field": STREAM, "size": size + take}}));
    let significant = |outer: &str, inner: &str| {
        let aggs = with(over("terms", outer), "aggs", json!({"unusual": over("significant_terms", inner)}));
        uncounted(aggregate(&wide_window(timeline, take), json!({"common": aggs})))
    };
    let source = |name: &str, field: &str, order: &str| json!({name: {"terms": {"field": field, "order": order}}});
    let sources = [source("process", PROCESS, "desc"), source("region", REGION, "asc"), source("stream", STREAM, "asc")];
    let share = 0.08 + take as f64 * 0.2;
    let composite = |sources: &[Value]| {
        aggregate(&narrow_window(timeline, share), json!({"groups": {"composite": {"sources": sources}}}))
    };
    let pairs = json!({"pairs": {"multi_terms": {"terms": [{"field": PROCESS}, {"field": REGION}]}}});
    vec![
        ("keyword-terms", streams(500)),
        ("keyword-terms-low-cardinality", streams(50)),
        ("multi_terms-keyword", aggregate(&during(timeline, share + 0.2, 0.015), pairs)),
        ("composite-terms", composite(&sources[..2])),
        ("composite_terms-keyword", composite(&sources)),
        ("terms-significant-1", significant(STREAM, PROCESS)),
        ("terms-significant-2", significant(PROCESS, STREAM)),
        ("cardinality-agg-low", of_all(over("cardinality", REGION))),
        ("cardinality-agg-high", of_all(over("cardinality", "agent.name"))),
        ("cardinality-agg-high-2", of_all(over("cardinality", "event.id"))),
    ]
}
