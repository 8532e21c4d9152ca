//! The recall of HNSW against its time, beside the exact search.

use tiebreak_engine::Switches;
use tiebreak_model::Search;
use tiebreak_oracle::Verdict;
use tiebreak_reports::units::count;
use tiebreak_reports::{Axis, Experiment, Unit};
use tiebreak_workloads::Case;
use tiebreak_workloads::hybrid::Question;

use super::Outcome;
use super::charts::{add_point, cell, lines, mean_share, table, time_axis};
use super::lab::{Lab, Specimen};

/// Each `ef_search`, and then the exact search.
const WIDTHS: [Option<usize>; 6] = [Some(10), Some(20), Some(40), Some(80), Some(160), None];
const TIMED_QUESTIONS: usize = 8;

pub fn run(lab: &mut Lab) -> Outcome {
    let articles = Specimen::generate("hybrid", &lab.shape(lab.sizes.vectors))?;
    let questions = Question::draw(lab.seed, lab.sizes.questions);
    let recall_axis = Axis::linear("Mean recall of the top 10", Unit::Share);
    let mut chart = lines("Recall against time", time_axis(), recall_axis);
    let mut rows = table("By search width", &["ef_search", "Recall", "Median time"]);
    for width in WIDTHS {
        let setting = articles.with(Switches::ALL_ON);
        let mut recalls = Vec::new();
        for question in &questions {
            recalls.push(match setting.answer(&Search::new(question.by_vector(width)))? {
                (_, Verdict::Approximate { recall }) => recall,
                _ => 1.0,
            });
        }
        let mut case = Case::new("nearest 10", questions[0].by_vector(width));
        for question in questions.iter().take(TIMED_QUESTIONS) {
            case.add_variant(question.by_vector(width));
        }
        let [timed] = lab.time(&case, [setting])?;
        let (recall, took) = (mean_share(&recalls), timed.median());
        add_point(&mut chart, width.map_or("exact", |_| "HNSW"), took.value, recall);
        let name = width.map_or("exact".to_owned(), |width| width.to_string());
        rows.rows.push(vec![name, cell(Unit::Share, recall), cell(Unit::Nanos, took)]);
    }
    let stats = articles.index.stats();
    Ok(vec![Experiment {
        title: "Approximate vector search".into(),
        description: format!(
            "The 10 nearest of {} vectors, for {} questions, with recall taken against the oracle. \
             Each of the {} segments has its own graph, and building them took {}. On a small \
             corpus the exact search is the faster one.",
            count(articles.docs()),
            questions.len(),
            stats.segments,
            Unit::Nanos.print_known(stats.nanos_by_stage.get("hnsw").copied()),
        ),
        charts: vec![chart],
        tables: vec![rows],
        ..Experiment::default()
    }])
}
