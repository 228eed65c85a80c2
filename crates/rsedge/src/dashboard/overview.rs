//! What the dashboard shows of the table, at a bounded cost however often it is asked.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rsedge_controller::{Finding, Survey, Surveys};
use rsedge_proxy::EntryPoint;
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use crate::explain::{Explanation, Question};
use crate::view;

/// The controller surveys no more often than this. Afterwards nothing is held, so an unwatched dashboard
/// costs no memory.
const KEPT_FOR: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Surveyor {
    surveys: Surveys,
    entry_points: Arc<[EntryPoint]>,
    latest: Arc<Mutex<Option<Latest>>>,
}

struct Latest {
    survey: Arc<Survey>,
    overview: Option<Bytes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview<'a> {
    /// The gravest first.
    problems: Vec<Problem<'a>>,
    entry_points: Vec<&'a str>,
    routes: Vec<ListedRoute>,
    /// Each once, since thousands of routes may lead to one Service of hundreds of pods.
    endpoint_lists: Vec<Vec<String>>,
    certificates: Vec<view::Certificate>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedRoute {
    /// Without its endpoints.
    #[serde(flatten)]
    route: view::Route,
    /// For each backend, its place in [`Overview::endpoint_lists`].
    endpoint_lists: Vec<usize>,
}

#[derive(Serialize)]
struct Problem<'a> {
    severity: &'static str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl Surveyor {
    pub(super) fn new(surveys: Surveys, entry_points: Vec<EntryPoint>) -> Self {
        Self { surveys, entry_points: entry_points.into(), latest: Arc::default() }
    }

    /// As JSON.
    pub(super) async fn overview(&self) -> Option<Bytes> {
        let read = |Latest { survey, overview }: &mut Latest, entry_points: &[EntryPoint]| {
            if overview.is_none() {
                let entry_points = &view::entry_points(entry_points, &survey.table);
                *overview = serde_json::to_vec(&Overview::new(survey, entry_points)).ok().map(Bytes::from);
            }
            overview.clone()
        };
        self.consult(read).await?
    }

    pub(super) async fn explain(&self, question: Question) -> Option<anyhow::Result<Explanation>> {
        self.consult(move |latest, entry_points| question.answer(&latest.survey, entry_points)).await
    }

    /// One at a time, and not on the thread that answers the kubelet's probes.
    async fn consult<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Latest, &[EntryPoint]) -> T + Send + 'static,
    ) -> Option<T> {
        let mut latest = self.latest.clone().lock_owned().await;
        if latest.is_none() {
            *latest = Some(Latest { survey: timeout(PATIENCE, self.surveys.ask()).await.ok()??, overview: None });
            let slot = self.latest.clone();
            tokio::spawn(async move {
                sleep(KEPT_FOR).await;
                *slot.lock().await = None;
            });
        }
        let entry_points = self.entry_points.clone();
        tokio::task::spawn_blocking(move || Some(read(latest.as_mut()?, &entry_points))).await.ok()?
    }
}

impl<'a> Overview<'a> {
    fn new(survey: &'a Survey, entry_points: &'a [EntryPoint]) -> Self {
        let report = &survey.report;
        let groups = [
            ("refused", &report.refused),
            ("installation", &survey.installation),
            ("warning", &report.warnings),
            ("ignored", &report.ignored),
        ];
        let problems =
            groups.into_iter().flat_map(|(severity, all)| all.iter().map(move |finding| Problem { severity, finding }));

        let (mut endpoint_lists, mut places) = (Vec::new(), HashMap::new());
        let mut place = |endpoints: Vec<String>| {
            *places.entry(endpoints).or_insert_with_key(|endpoints| {
                endpoint_lists.push(endpoints.clone());
                endpoint_lists.len() - 1
            })
        };
        let routes = view::routes(&survey.table, entry_points).map(|mut route| {
            let backends = route.backends.iter_mut();
            ListedRoute { endpoint_lists: backends.map(|backend| place(take(&mut backend.endpoints))).collect(), route }
        });
        Self {
            problems: problems.collect(),
            entry_points: entry_points.iter().map(|entry_point| entry_point.name.as_str()).collect(),
            routes: routes.collect(),
            endpoint_lists,
            certificates: view::certificates(survey),
        }
    }
}
