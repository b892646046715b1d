//! Range queries, and measuring how often a query's series are scraped.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;
use tenure_model::{Json, secret};

use crate::http::Endpoint;

/// Prometheus refuses more points than this in one answer.
const MAX_POINTS: usize = 11_000;
const MAX_TOKEN_BYTES: u64 = 64 << 10;
const MAX_REASON_CHARS: usize = 300;

/// The scrape intervals that are told apart, in seconds. Any other counts as the next longer.
const SCRAPE_INTERVALS: [u64; 11] = [1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 120];

pub struct Prometheus {
    endpoint: Endpoint,
    /// Read for each request, since a mounted token is rotated.
    token_file: Option<PathBuf>,
}

/// `points` moments, a step apart, of which the last is `end`.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub(crate) end: Timestamp,
    pub(crate) step: Duration,
    pub(crate) points: usize,
}

impl Range {
    /// The moments less than `span` before `end`.
    pub(crate) fn back_from(end: Timestamp, span: Duration, step: Duration) -> Self {
        Self {
            end,
            step,
            points: (span.div_duration_f64(step).ceil() as usize).clamp(1, MAX_POINTS),
        }
    }

    fn milliseconds(&self) -> (i64, i64) {
        let step = self.step.as_millis() as i64;
        (self.end.as_millisecond() - step * (self.points as i64 - 1), step)
    }
}

/// What Prometheus said against a query itself. Asking again will not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadQuery(String);

impl Prometheus {
    pub fn new(url: &str, token_file: Option<PathBuf>) -> Result<Self> {
        let url = format!("{}/api/v1/query_range", url.trim_end_matches('/'));
        let prometheus = Self { endpoint: Endpoint::new("Prometheus", &url)?, token_file };
        prometheus.token()?;
        Ok(prometheus)
    }

    /// The query's value at each moment, with `{{window}}` filled in.
    pub(crate) fn values(
        &self,
        query: &str,
        window: Duration,
        range: Range,
    ) -> Result<Vec<Option<f64>>> {
        let (start, step) = range.milliseconds();
        let seconds = |milliseconds: i64| format!("{:.3}", milliseconds as f64 / 1000.0);
        let form = [
            ("query", with_window(query, window)),
            ("start", seconds(start)),
            ("end", seconds(range.end.as_millisecond())),
            ("step", format!("{step}ms")),
        ];
        let mut request = self.endpoint.post();
        if let Some(token) = self.token()? {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (status, body) = self.endpoint.answer(request.send_form(form))?;
        let answer = serde_json::from_str(&body)
            .map_err(|_| anyhow!("Prometheus answered {status}, and not with a query's result"))?;
        values_in(&answer, range)
    }

    /// The shortest window in which `query` ever has a value is just over one scrape interval.
    pub(crate) fn scrape_interval(&self, query: &str, now: Timestamp) -> Result<Option<Duration>> {
        let has_value = |seconds: u64| -> Result<bool> {
            let scrape = Duration::from_secs(seconds);
            let range = Range::back_from(now, scrape * 4, scrape / 20);
            let values = self.values(query, scrape.mul_f64(1.1), range)?;
            // `or vector(0)` gives a value in any window.
            Ok(values.into_iter().flatten().any(|value| value > 0.0))
        };
        let mut shortest = None;
        for seconds in SCRAPE_INTERVALS.into_iter().rev() {
            if !has_value(seconds)? {
                break;
            }
            shortest = Some(Duration::from_secs(seconds));
        }
        Ok(shortest)
    }

    fn token(&self) -> Result<Option<String>> {
        let read = |file: &PathBuf| {
            let text = tenure_files::read_text(file, MAX_TOKEN_BYTES);
            Ok(text.with_context(|| format!("cannot read {}", file.display()))?.trim().to_owned())
        };
        self.token_file.as_ref().map(read).transpose()
    }
}

fn with_window(query: &str, window: Duration) -> String {
    let mut parts = query.split("{{");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |filled, part| match part.split_once("}}") {
        Some((name, rest)) if name.trim() == "window" => {
            format!("{filled}{}ms{rest}", window.as_millis())
        }
        _ => format!("{filled}{{{{{part}"),
    })
}

fn quoted(said: &str) -> String {
    secret::hide_quoted(said).chars().take(MAX_REASON_CHARS).collect()
}

/// Thanos reports a store that did not answer only as a warning, and VictoriaMetrics only as
/// `isPartial`. Older versions of Prometheus put its harmless notices among the warnings too.
fn require_whole(answer: &Value) -> Result<()> {
    ensure!(answer["isPartial"] != true, "Prometheus's answer is partial");
    let mut warnings = answer["warnings"].items().iter().map(Json::text);
    match warnings.find(|warning| !warning.starts_with("PromQL info")) {
        Some(warning) => bail!("Prometheus's answer may be partial: {}", quoted(warning)),
        None => Ok(()),
    }
}

fn values_in(answer: &Value, range: Range) -> Result<Vec<Option<f64>>> {
    if answer["status"] != "success" {
        let said = quoted(answer["error"].text());
        if answer["errorType"] == "bad_data" {
            bail!(BadQuery(said));
        }
        bail!("Prometheus failed: {said}");
    }
    ensure!(answer["data"]["resultType"] == "matrix", "Prometheus's answer holds no series");
    require_whole(answer)?;
    let (start, step) = range.milliseconds();
    let mut values = vec![None; range.points];
    // A query without `sum` gives a series for each pod.
    let series = answer["data"]["result"].items().iter();
    for pair in series.flat_map(|series| series["values"].items()) {
        let read = pair[0].as_f64().zip(pair[1].text().parse::<f64>().ok());
        let (time, value) = read.context("Prometheus's answer holds a sample that is no number")?;
        let index = ((time * 1000.0 - start as f64) / step as f64).round();
        if let Some(slot) =
            values.get_mut(index as usize).filter(|_| index >= 0.0 && value.is_finite())
        {
            *slot = Some(slot.unwrap_or(0.0) + value);
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn range() -> Range {
        let second = Duration::from_secs(1);
        Range::back_from(Timestamp::from_second(100).unwrap(), second * 15, second * 5)
    }

    #[test]
    fn the_window_is_filled_in_however_it_is_spaced() {
        let filled =
            with_window(r#"x{a="{{b}}"}[{{window}}] + y[{{ window }}]"#, Duration::from_secs(30));
        assert_eq!(filled, r#"x{a="{{b}}"}[30000ms] + y[30000ms]"#);
    }

    #[test]
    fn series_are_summed_and_gaps_stay_gaps() {
        let result =
            json!([{"values": [[90, "1"], [95, "NaN"], [100, "2"]]}, {"values": [[100, "3"]]}]);
        let answer =
            json!({"status": "success", "data": {"resultType": "matrix", "result": result}});
        assert_eq!(values_in(&answer, range()).unwrap(), [Some(1.0), None, Some(5.0)]);
    }

    #[test]
    fn a_partial_answer_is_a_failure_that_may_pass_and_a_notice_is_none() {
        let with = |key: &str, value: Value| {
            let data = json!({"resultType": "matrix", "result": []});
            values_in(&json!({"status": "success", "data": data, key: value}), range())
        };
        let notice = "PromQL info: metric might not be a counter";
        for partial in [
            with("warnings", json!([notice, "receive series: EOF"])),
            with("isPartial", json!(true)),
        ] {
            assert!(!partial.unwrap_err().is::<BadQuery>());
        }
        assert!(
            with("warnings", json!([notice])).is_ok() && with("infos", json!([notice])).is_ok()
        );
        assert!(with("isPartial", json!(false)).is_ok());
    }

    #[test]
    fn an_answer_that_is_no_result_is_never_read_as_no_errors() {
        let refused = json!({"status": "error", "errorType": "bad_data", "error": "parse error"});
        assert!(values_in(&refused, range()).unwrap_err().is::<BadQuery>());
        assert!(values_in(&json!({"status": "success"}), range()).is_err());
        assert!(values_in(&json!([]), range()).is_err());
    }
}
