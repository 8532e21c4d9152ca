//! The best hits, by `TopDocs` and its stock sort keys.

use tantivy::collector::sort_key::{
    ComparatorEnum, SortByErasedType, SortByStaticFastValue, SortByString,
};
use tantivy::collector::{Collector, TopDocs};
use tantivy::columnar::Cardinality;
use tantivy::fastfield::FastValue;
use tantivy::schema::{OwnedValue, Value};
use tantivy::{DocAddress, TantivyDocument};
use tiebreak_model::{
    FieldSort, Hit, Missing, Order, Request, Scalar, SearchError, SortKey, SortMode, SourceFilter,
};

use crate::schema::{self, Storage};
use crate::searcher::{Pass, StockSearcher};
use crate::unsupported;

/// A hit's sort values and its address.
type Ranked = (Vec<OwnedValue>, DocAddress);

/// The page of hits, and the response's `max_score`.
pub fn search(
    stock: &StockSearcher,
    request: &Request,
    pass: &mut Pass,
) -> Result<(Vec<Hit>, Option<f32>), SearchError> {
    let score_at = (request.sort.iter()).position(|key| matches!(key, SortKey::Score(_)));
    if request.track_scores && request.sort.first() != Some(&SortKey::Score(Order::Desc)) {
        return unsupported("`track_scores` under another sort");
    }
    let ranked = rank(stock, request, pass)?;
    let score = |values: &[OwnedValue]| Some(Value::as_f64(&&values[score_at?])? as f32);
    let best = ranked.first().and_then(|(values, _)| score(values));
    let page = ranked.get(request.from..).unwrap_or_default();
    let fetched = pass.timed(|| fetch(stock, page, request.source != SourceFilter::None))?;
    let hit = |((values, _), (id, source)): (&Ranked, (u64, Option<String>))| Hit {
        id: id.to_string(),
        address: None,
        score: score(values),
        sort: (values.iter().filter(|_| request.explicit_sort)).map(scalar).collect(),
        group: None,
        source: source.and_then(|source| request.source.apply(source)),
    };
    let max_score = best.filter(|_| request.sort[0] == SortKey::Score(Order::Desc));
    Ok((page.iter().zip(fetched).map(hit).collect(), max_score))
}

/// One key gets its typed collector, which is the fastest. Several share the erased one.
fn rank(
    stock: &StockSearcher,
    request: &Request,
    pass: &mut Pass,
) -> Result<Vec<Ranked>, SearchError> {
    let top = TopDocs::with_limit(request.from + request.size);
    let key = |key: &SortKey| match key {
        SortKey::Score(order) => Ok((SortByErasedType::for_score(), comparator(*order, false))),
        SortKey::Field(sort) => {
            let (name, _, comparator) = field_key(stock, sort)?;
            Ok::<_, SearchError>((SortByErasedType::for_field(name), comparator))
        }
    };
    match &request.sort[..] {
        [SortKey::Score(Order::Desc)] => {
            collect(pass, top.order_by_score(), |score| vec![f64::from(score).into()])
        }
        [SortKey::Field(sort)] => match field_key(stock, sort)? {
            (name, Storage::I64, comparator) => by_number::<i64>(pass, top, name, comparator),
            (name, Storage::U64, comparator) => by_number::<u64>(pass, top, name, comparator),
            (name, Storage::F64, comparator) => by_number::<f64>(pass, top, name, comparator),
            (name, _, comparator) => {
                let key = (SortByString::for_field(name), comparator);
                collect(pass, top.order_by(key), optional)
            }
        },
        [a] => collect(pass, top.order_by(key(a)?), |a| vec![a]),
        [a, b] => collect(pass, top.order_by((key(a)?, key(b)?)), |(a, b)| vec![a, b]),
        [a, b, c] => {
            let keys = (key(a)?, key(b)?, key(c)?);
            collect(pass, top.order_by(keys), |(a, b, c)| vec![a, b, c])
        }
        [a, b, c, d] => {
            let keys = (key(a)?, key(b)?, key(c)?, key(d)?);
            collect(pass, top.order_by(keys), |(a, b, c, d)| vec![a, b, c, d])
        }
        [] => unsupported("order by address"),
        _ => unsupported("sort on more than four keys"),
    }
}

fn by_number<T: FastValue + Into<OwnedValue>>(
    pass: &mut Pass,
    top: TopDocs,
    name: String,
    comparator: ComparatorEnum,
) -> Result<Vec<Ranked>, SearchError> {
    let key = (SortByStaticFastValue::<T>::for_field(name), comparator);
    collect(pass, top.order_by(key), optional)
}

fn collect<Key: Send + 'static>(
    pass: &mut Pass,
    collector: impl Collector<Fruit = Vec<(Key, DocAddress)>>,
    values: impl Fn(Key) -> Vec<OwnedValue>,
) -> Result<Vec<Ranked>, SearchError> {
    let ranked = pass.collect(&collector)?.into_iter();
    Ok(ranked.map(|(key, at)| (values(key), at)).collect())
}

fn optional(value: Option<impl Into<OwnedValue>>) -> Vec<OwnedValue> {
    vec![value.map_or(OwnedValue::Null, Into::into)]
}

fn field_key(
    stock: &StockSearcher,
    sort: &FieldSort,
) -> Result<(String, Storage, ComparatorEnum), SearchError> {
    let Some(id) = sort.field else {
        return unsupported("sort on an unmapped field");
    };
    let (storage, cardinality) = (Storage::of(&stock.mapping, id), stock.cardinalities[id]);
    if storage == Storage::Ip {
        unsupported("sort on an IP field")
    } else if cardinality == Cardinality::Multivalued && sort.mode != SortMode::Min {
        unsupported("sort by any value of a document but its first")
    } else if cardinality != Cardinality::Full && matches!(sort.missing, Missing::Value(_)) {
        unsupported("`missing` value in a sort")
    } else {
        let comparator = comparator(sort.order, sort.missing == Missing::First);
        Ok((schema::name(id), storage, comparator))
    }
}

/// `TopDocs` puts the greatest first.
fn comparator(order: Order, missing_first: bool) -> ComparatorEnum {
    match (order, missing_first) {
        (Order::Desc, false) => ComparatorEnum::Natural,
        (Order::Desc, true) => ComparatorEnum::NaturalNoneHigher,
        (Order::Asc, false) => ComparatorEnum::ReverseNoneLower,
        (Order::Asc, true) => ComparatorEnum::Reverse,
    }
}

/// The id of each hit, with its source if that is wanted.
fn fetch(
    stock: &StockSearcher,
    page: &[Ranked],
    with_source: bool,
) -> tantivy::Result<Vec<(u64, Option<String>)>> {
    // In address order, each block of the store is unpacked once.
    let mut places = Vec::from_iter(0..page.len());
    places.sort_unstable_by_key(|&place| page[place].1);
    let mut fetched = vec![(0, None); page.len()];
    for place in places {
        let address = page[place].1;
        fetched[place] = if with_source {
            let stored: TantivyDocument = stock.searcher.doc(address)?;
            let id = stored.get_first(schema::ID).and_then(|id| id.as_u64());
            let source = stored.get_first(schema::SOURCE).and_then(|text| text.as_str());
            (id.expect("every document stores its id"), source.map(str::to_owned))
        } else {
            let ids = &stock.ids[address.segment_ord as usize];
            (ids.first(address.doc_id).expect("every document has an id"), None)
        };
    }
    Ok(fetched)
}

fn scalar(value: &OwnedValue) -> Option<Scalar> {
    match value {
        OwnedValue::I64(value) => Some(Scalar::Int((*value).into())),
        OwnedValue::U64(value) => Some(Scalar::Int((*value).into())),
        OwnedValue::F64(value) => Some(Scalar::Float(*value)),
        OwnedValue::Str(value) => Some(Scalar::Text(value.clone())),
        _ => None,
    }
}
