//! The published claims, with their sources and what it takes to reproduce each.

use crate::{Claim, Unit};

pub struct Published {
    pub claim: Claim,
    pub name: &'static str,
    /// As the source gives it.
    pub figure: &'static str,
    pub source: Source,
    /// The unit of our figure.
    pub unit: Unit,
    pub bar: Bar,
}

/// What our figure has to reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bar {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Source {
    pub short: &'static str,
    pub citation: &'static str,
    pub url: Option<&'static str>,
}

const SKIP_INDEX: Source = Source {
    short: "OpenSearch",
    citation: "Ankit Jain and Asim Mahmood, “Beyond filter rewrite: how doc value skip indexes \
               accelerate aggregations in OpenSearch”. Its times are p90.",
    url: Some(
        "https://opensearch.org/blog/beyond-filter-rewrite-how-doc-value-skip-indexes-accelerate-aggregations-in-opensearch/",
    ),
};
const INDEX_SORTING: Source = Source {
    short: "Elasticsearch",
    citation: "An article in Chinese on how index sorting and early termination work.",
    url: None,
};
const SORTING: Source = Source {
    short: "Quickwit",
    citation: "An article in Chinese on sort_by, distributed top-k and split pruning.",
    url: None,
};
const SHARDS: Source = Source {
    short: "Scatter/gather",
    citation: "Part 26 of a series in Chinese on building a search engine, on searching several shards.",
    url: None,
};

/// A claim without a figure is reproduced by a gain too large to be an accident of measuring.
const ANY_GAIN: Bar = Bar::AtLeast(1.1);

const fn entry(
    claim: Claim,
    name: &'static str,
    figure: &'static str,
    source: Source,
    unit: Unit,
    bar: Bar,
) -> Published {
    Published { claim, name, figure, source, unit, bar }
}

#[rustfmt::skip]
pub static PUBLISHED: [Published; 14] = {
    use Bar::*;
    use Claim::*;
    use Unit::*;
    [
        entry(HourlyFilter, "hourly_agg_with_filter", "28× (998 → 36 ms)", SKIP_INDEX, Ratio, AtLeast(998.0 / 36.0)),
        entry(HourlyFilterMetrics, "hourly_agg_with_filter_and_metrics", "1.7× (1,618 → 970 ms)", SKIP_INDEX, Ratio, AtLeast(1618.0 / 970.0)),
        entry(RangeAutoDate, "range-auto-date-histo", "6.5× (2,099 → 324 ms)", SKIP_INDEX, Ratio, AtLeast(2099.0 / 324.0)),
        entry(RangeAutoDateMetrics, "range-auto-date-histo-with-metrics", "1.5× (5,733 → 3,928 ms)", SKIP_INDEX, Ratio, AtLeast(5733.0 / 3928.0)),
        entry(FewerLookups, "Fewer value look-ups", "about 85%", SKIP_INDEX, Share, AtLeast(0.85)),
        entry(Popcount, "Counting by popcount", "up to 3× more", SKIP_INDEX, Ratio, AtLeast(3.0)),
        entry(FilterRewrite, "Filter rewrite", "up to 100×", SKIP_INDEX, Ratio, AtLeast(100.0)),
        entry(HistogramThroughput, "Date-histogram throughput", "1.21× (21% more)", SKIP_INDEX, Ratio, AtLeast(1.21)),
        entry(IndexingCost, "Indexing cost", "not measurable", SKIP_INDEX, Share, AtMost(0.02)),
        entry(TimestampGrowth, "Index growth, timestamp", "about 0.1%", SKIP_INDEX, Share, AtMost(0.001)),
        entry(NumericGrowth, "Index growth, all numeric fields", "about 1%", SKIP_INDEX, Share, AtMost(0.01)),
        entry(EarlyTermination, "Early termination", "faster; no figure", INDEX_SORTING, Ratio, ANY_GAIN),
        entry(SplitPruning, "Split pruning", "faster; no figure", SORTING, Ratio, ANY_GAIN),
        entry(ShardOverlap, "Top-10 overlap across shards", "above 95%", SHARDS, Share, AtLeast(0.95)),
    ]
};
