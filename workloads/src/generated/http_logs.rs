//! Web server logs, with the fields and operations of OpenSearch Benchmark's `http_logs`.

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::draw::{Rng, mix, weighted, zipf};
use super::operations::*;
use super::timeline::Timeline;
use super::words::WORDS;
use super::{Generated, Generator, TIMESTAMP};
use crate::Case;

const PAGES: u32 = 50_000;
const CLIENTS: u32 = 500_000;
/// The rank by popularity of `/`, which gives it about 1% of the requests.
const HOME_PAGE: usize = 7;

const STATUSES: [(u32, u32); 7] =
    [(200, 8_000), (304, 1_700), (404, 150), (206, 70), (302, 50), (400, 20), (500, 10)];
const METHODS: [(&str, u32); 3] = [("GET ", 990), ("HEAD ", 7), ("POST ", 3)];
const PROTOCOLS: [(&str, u32); 2] = [(" HTTP/1.0", 4), (" HTTP/1.1", 1)];

/// An extension and the binary logarithms between which its sizes lie, with its share of pages.
const FILE_KINDS: [((&str, u32, u32), u32); 4] =
    [(("gif", 5, 13), 55), (("html", 10, 15), 30), (("jpg", 12, 17), 14), (("zip", 17, 22), 1)];

struct Page {
    path: String,
    bytes: u32,
}

pub struct HttpLogs {
    /// From the most requested down. The site is the same under every seed.
    pages: Vec<Page>,
}

impl HttpLogs {
    pub fn new() -> Self {
        let mut rng = Rng::seed_from_u64(0);
        let page = |number| {
            let (extension, low, high) = weighted(&mut rng, &FILE_KINDS);
            let folder = WORDS[zipf(&mut rng, 40) as usize];
            let name = WORDS[rng.random_range(0..WORDS.len())];
            let octave = 1 << rng.random_range(low..high);
            Page {
                path: format!("/{folder}/{name}_{number}.{extension}"),
                bytes: rng.random_range(octave..2 * octave),
            }
        };
        let mut pages: Vec<Page> = (0..PAGES).map(page).collect();
        pages[HOME_PAGE].path = "/".into();
        Self { pages }
    }
}

impl Generator for HttpLogs {
    const NAME: &str = "http_logs";
    const DEFAULT_DOCS: u64 = 2_000_000;
    /// 1998-05-01, the first whole day of the real corpus.
    const START_SECONDS: i64 = 893_980_800;

    fn properties() -> Value {
        json!({
            TIMESTAMP: {"type": "date", "format": "strict_date_optional_time||epoch_second"},
            "clientip": {"type": "ip"},
            "request": {
                "type": "text",
                "fields": {"raw": {"type": "keyword", "ignore_above": 256}},
            },
            "status": {"type": "integer"},
            "size": {"type": "integer"},
        })
    }

    fn write(&self, millis: i64, rng: &mut Rng, out: &mut String) {
        let page = &self.pages[zipf(rng, PAGES) as usize];
        let client = mix(u64::from(zipf(rng, CLIENTS)) + 1).to_le_bytes();
        let status = weighted(rng, &STATUSES);
        let size = match status {
            200 => page.bytes,
            206 => rng.random_range(1..page.bytes),
            304 => 0,
            _ => rng.random_range(200..400),
        };
        let mut number = itoa::Buffer::new();
        out.push_str(r#"{"@timestamp":"#);
        out.push_str(number.format(millis / 1000));
        out.push_str(r#","clientip":""#);
        out.push_str(number.format(1 + client[0] % 223));
        for &octet in &client[1..4] {
            out.push('.');
            out.push_str(number.format(octet));
        }
        out.push_str(r#"","request":""#);
        out.push_str(weighted(rng, &METHODS));
        out.push_str(&page.path);
        out.push_str(weighted(rng, &PROTOCOLS));
        out.push_str(r#"","status":"#);
        out.push_str(number.format(status));
        out.push_str(r#","size":"#);
        out.push_str(number.format(size));
        out.push('}');
    }

    fn cases(corpus: &Generated<Self>) -> Vec<Case> {
        let mut cases = with_variants(|take| {
            let path = &corpus.generator.pages[HOME_PAGE + take].path;
            let mut bodies = searches(&corpus.timeline, path, take);
            bodies.extend(aggregations(&corpus.timeline, take));
            bodies
        });
        cases.push(scroll());
        cases
    }
}

fn status(code: u32) -> Value {
    json!({"term": {"status": code}})
}

#[rustfmt::skip]
fn searches(timeline: &Timeline, path: &str, take: usize) -> Bodies {
    let shift = take as f64 * 0.1;
    let all = everything();
    let page = json!({"term": {"request.raw": format!("GET {path} HTTP/1.0")}});
    let page_served = json!({"bool": {"must": [page], "filter": [status(200)]}});
    let window = during(timeline, 0.05 + shift, 0.05);
    let in_window = |code: &str| top(&all_of(&[&window, &json!({"match": {"status": code}})]));
    let small = between("size", 10, 200 + 50 * take);
    vec![
        ("match-all", top(&all)),
        ("term", top(&page)),
        ("multi-term-filter", top(&page_served)),
        ("range", top(&during(timeline, 0.3 - shift, 0.7))),
        ("200s-in-range", in_window("200")),
        ("400s-in-range", in_window("400")),
        ("range_size", top(&between("size", 20, 200 + 50 * take))),
        ("desc_sort_size", sorted(&all, "size", "desc")),
        ("asc_sort_size", sorted(&all, "size", "asc")),
        ("desc_sort_timestamp", sorted(&all, TIMESTAMP, "desc")),
        ("asc_sort_timestamp", sorted(&all, TIMESTAMP, "asc")),
        ("desc_sort_timestamp_with_filter", sorted(&status(200), TIMESTAMP, "desc")),
        ("asc_sort_timestamp_with_filter", sorted(&status(200), TIMESTAMP, "asc")),
        ("desc_sort_timestamp_with_rare_filter", sorted(&status(500), TIMESTAMP, "desc")),
        ("desc_sort_with_after_timestamp", page_after(timeline, 0.5 + shift, "desc")),
        ("asc_sort_with_after_timestamp", page_after(timeline, 0.5 - shift, "asc")),
        ("range_with_desc_sort", with(sorted(&small, "size", "desc"), "size", 100)),
        ("range_with_asc_sort", with(sorted(&small, "size", "asc"), "size", 100)),
    ]
}

#[rustfmt::skip]
fn aggregations(timeline: &Timeline, take: usize) -> Bodies {
    let mut hours = per("hour");
    if take > 0 {
        hours["date_histogram"]["offset"] = format!("+{}m", 10 * take).into();
    }
    let hourly = json!({"by_hour": hours});
    let size_stats = over("stats", "size");
    let stats_beside = with(hourly.clone(), "size_stats", size_stats.clone());
    let stats_inside = json!({"by_hour": with(hours, "aggs", json!({"size_stats": size_stats}))});
    let window = during(timeline, 0.1 + take as f64 * 0.2, 0.08);
    let sources = ["clientip", "status", "size"].map(|field| json!({"field": field}));
    vec![
        // An offset would turn OpenSearch's filter rewrite off, and make it twenty times slower.
        ("hourly_agg", aggregate(&everything(), json!({"by_hour": per("hour")}))),
        ("hourly_agg_with_filter", aggregate(&status(200), hourly.clone())),
        ("hourly_agg_with_rare_filter", aggregate(&status(404), hourly)),
        ("hourly_agg_with_filter_and_metrics", aggregate(&status(200), stats_beside)),
        ("hourly_stats_with_filter", aggregate(&status(200), stats_inside)),
        ("multi_term_agg", aggregate(&window, json!({"visits": {"multi_terms": {"terms": sources}}}))),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unfiltered_histogram_has_no_variant_that_a_peer_cannot_rewrite() {
        let options = crate::GeneratorOptions { docs: Some(100), ..Default::default() };
        let cases = crate::Workload::generate("http_logs", &options).unwrap().cases;
        assert!(cases.iter().find(|case| case.name == "hourly_agg").unwrap().variants.is_empty());
    }

    #[test]
    fn four_requests_in_five_succeed_and_one_in_a_hundred_is_for_the_home_page() {
        let (logs, mut rng) = (HttpLogs::new(), Rng::seed_from_u64(1));
        let mut text = String::new();
        for _ in 0..20_000 {
            logs.write(0, &mut rng, &mut text);
        }
        assert!((15_700..16_300).contains(&text.matches(r#""status":200"#).count()));
        assert!((150..300).contains(&text.matches(" / ").count()));
    }
}
