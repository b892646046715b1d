//! Whether a rollout burns its error budget: pure functions of what Prometheus answers.
//!
//! Prometheus stretches an `increase` to fill its window, by a factor that depends on when each
//! series began. Over two scrape intervals, though, a series has two samples and the factor is at
//! most 2. So every count here is a sum of such answers, halved, and is never too high.

mod binomial;
#[cfg(test)]
mod simulation;

use std::iter::Sum;
use std::time::Duration;

/// The windows over which a burn rate is taken. The longer serves a service with little traffic.
const FAST_WINDOW: Duration = Duration::from_secs(60);
pub(crate) const LONG_WINDOW: Duration = Duration::from_secs(300);

/// Errors are the rollout's when luck gives as many this seldom.
const SIGNIFICANCE: f64 = 1e-5;
/// A weaker suspicion is enough to doubt that the service was well before.
const EARLIER_SIGNIFICANCE: f64 = 1e-3;
/// A rollout answers for a burn that it made this many times worse.
const WORSE: f64 = 3.0;

/// Traffic is enough when a burn at the threshold would give this many errors.
const TELLING_ERRORS: f64 = 3.0;
/// There must be data for this share of a watch, and in one of its last scrapes.
const COVERAGE: f64 = 0.5;
const LAST_SCRAPES: usize = 4;

const SUSTAIN: Duration = Duration::from_secs(40);
/// An outage this short must not trip a gate. "Now" also means at least this long.
const BLIP: Duration = Duration::from_secs(10);
/// Points are at most this far apart.
const RESOLUTION: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    pub(crate) errors: f64,
    pub(crate) total: f64,
}

/// One scrape interval's requests, or `None` where `total` has no value.
pub(crate) type Point = Option<Counts>;

impl Counts {
    /// From the values of the two queries over [`Policy::window`].
    pub(crate) fn from_answers(errors: Option<f64>, total: Option<f64>) -> Point {
        let total = total?.max(0.0) / 2.0;
        Some(Self { errors: (errors.unwrap_or(0.0) / 2.0).clamp(0.0, total), total })
    }

    pub(crate) fn ratio(self) -> f64 {
        if self.total > 0.0 { self.errors / self.total } else { 0.0 }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        let add = |a: Self, b: Self| Self { errors: a.errors + b.errors, total: a.total + b.total };
        counts.fold(Self::default(), add)
    }
}

/// How a watch that did not trip came out.
#[derive(Debug, PartialEq)]
pub(crate) enum Conclusion {
    Passed(Counts),
    /// `total` had no value for too much of the time.
    NoData,
    LittleTraffic(Counts),
    /// It burned for much of the time, though never in a way that tripped the gate.
    Unsteady(Counts),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// The share of requests that may fail.
    budget: f64,
    threshold: f64,
    pub(crate) scrape: Duration,
    pub(crate) sustain: Duration,
    points_per_scrape: usize,
}

/// How long a fault must last, so that a blip does not count even in the last scrape to show it.
pub(crate) fn default_sustain(scrape: Duration) -> Duration {
    SUSTAIN.max(scrape * 2 + BLIP)
}

impl Policy {
    pub(crate) fn new(objective: f64, threshold: f64, scrape: Duration, sustain: Duration) -> Self {
        let points_per_scrape = scrape.div_duration_f64(RESOLUTION).ceil() as usize;
        Self { budget: 1.0 - objective / 100.0, threshold, scrape, sustain, points_per_scrape }
    }

    /// What `{{window}}` stands for.
    pub(crate) fn window(&self) -> Duration {
        self.scrape * 2
    }

    /// The time between the points that [`Self::burn`] takes.
    pub(crate) fn step(&self) -> Duration {
        self.scrape / self.points_per_scrape as u32
    }

    /// How far back [`Self::burn`] looks.
    pub(crate) fn reach(&self) -> Duration {
        LONG_WINDOW.max(self.sustain + BLIP) + self.scrape
    }

    pub(crate) fn burn_rate(&self, counts: Counts) -> f64 {
        counts.ratio() / self.budget
    }

    pub(crate) fn requests_needed(&self) -> f64 {
        (TELLING_ERRORS / (self.budget * self.threshold)).ceil()
    }

    /// The requests of the last minute. `points` are those since the rollout, a step apart.
    pub(crate) fn recent(&self, points: &[Point]) -> Counts {
        self.last(FAST_WINDOW, points)
    }

    /// How long the newest scrape interval has been burning, if it is and chance does not explain
    /// it, with the requests that show so.
    pub(crate) fn burn(&self, points: &[Point]) -> Option<(Duration, Counts)> {
        let now = |end: usize| self.sum(BLIP, &points[..=end]);
        // A pause in the traffic neither ends a burn nor prolongs it.
        let heard =
            (0..points.len()).rev().map(|end| (end, now(end))).filter(|(_, c)| c.total > 0.0);
        let mut burning = heard.take_while(|&(_, counts)| self.exceeds(counts)).map(|(end, _)| end);
        let newest = burning.next()?;
        let windows =
            [FAST_WINDOW, LONG_WINDOW].into_iter().map(|window| self.last(window, points));
        let counts = windows.filter(|&counts| self.exceeds(counts)).find(|counts| {
            binomial::tail(counts.errors, counts.total, self.budget) <= SIGNIFICANCE
        })?;
        Some((self.step() * (newest - burning.last().unwrap_or(newest)) as u32, counts))
    }

    /// The errors from just before the rollout, if they account for `burn`. `before` are the
    /// points that end at the rollout, a scrape apart.
    pub(crate) fn under_way(&self, burn: Counts, before: &[Point]) -> Option<Counts> {
        // As little of the past as tells: an outage that is over excuses nothing.
        let mut earlier = Counts::default();
        for &counts in before.iter().rev().flatten() {
            earlier = [earlier, counts].into_iter().sum();
            if binomial::tail(earlier.errors, earlier.total, self.budget) <= EARLIER_SIGNIFICANCE {
                let worse = binomial::tail(burn.errors, burn.total, earlier.ratio() * WORSE);
                return (worse > SIGNIFICANCE).then_some(earlier);
            }
            if earlier.total >= self.requests_needed() {
                break;
            }
        }
        None
    }

    /// `points` are those of the whole watch, a scrape apart.
    pub(crate) fn conclude(&self, points: &[Point]) -> Conclusion {
        let heard = || points.iter().flatten().copied();
        let all: Counts = heard().sum();
        let burning = heard().filter(|&counts| self.exceeds(counts)).count();
        let busy = heard().filter(|counts| counts.total > 0.0).count();
        // Longer than a blip can show, and for a good part of the time.
        let often = self.scrape * burning as u32 > self.window() + BLIP + self.scrape;
        let has_ended = points.iter().rev().take(LAST_SCRAPES).all(Option::is_none);
        if has_ended || (heard().count() as f64) < points.len() as f64 * COVERAGE {
            Conclusion::NoData
        } else if all.total < self.requests_needed() {
            Conclusion::LittleTraffic(all)
        } else if self.exceeds(all) && (often || burning * 2 > busy) {
            Conclusion::Unsteady(all)
        } else {
            Conclusion::Passed(all)
        }
    }

    fn exceeds(&self, counts: Counts) -> bool {
        self.burn_rate(counts) > self.threshold
    }

    /// A point in the first scrape after the rollout may hold only traffic from before it.
    fn last(&self, window: Duration, points: &[Point]) -> Counts {
        self.sum(window, points.get(self.points_per_scrape..).unwrap_or_default())
    }

    fn sum(&self, window: Duration, points: &[Point]) -> Counts {
        let scrapes = window.div_duration_f64(self.scrape).ceil() as usize;
        points.iter().rev().step_by(self.points_per_scrape).take(scrapes).flatten().copied().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy() -> Policy {
        Policy::new(99.9, 14.4, Duration::from_secs(15), SUSTAIN)
    }

    /// Runs of equal points, as how many, errors and total.
    fn points(runs: &[(usize, f64, f64)]) -> Vec<Point> {
        let run = |&(length, errors, total)| vec![Some(Counts { errors, total }); length];
        runs.iter().flat_map(run).collect()
    }

    #[test]
    fn no_errors_beside_a_total_is_zero_and_no_total_is_nothing() {
        assert_eq!(Counts::from_answers(None, Some(8.0)), Some(Counts { errors: 0.0, total: 4.0 }));
        assert_eq!(Counts::from_answers(Some(2.0), None), None);
    }

    #[test]
    fn an_outage_before_the_rollout_is_not_counted() {
        let after = points(&[(3, 1500.0, 1500.0), (1, 0.0, 1500.0)]);
        assert_eq!(policy().recent(&after), Counts { errors: 0.0, total: 1500.0 });
    }

    #[test]
    fn a_pause_in_the_traffic_does_not_end_a_burn() {
        let after = points(&[(3, 0.0, 4.0), (3, 4.0, 4.0), (3, 0.0, 0.0), (3, 4.0, 4.0)]);
        assert_eq!(policy().burn(&after).map(|(lasted, _)| lasted), Some(SUSTAIN));
    }

    #[test]
    fn an_earlier_burn_excuses_a_rollout_unless_it_was_over_or_got_much_worse() {
        let burn = |errors| Counts { errors, total: 6000.0 };
        let burning = points(&[(19, 0.0, 1500.0), (1, 60.0, 1500.0)]);
        assert!(policy().under_way(burn(300.0), &burning).is_some());
        assert!(policy().under_way(burn(3000.0), &burning).is_none());
        let over = points(&[(19, 900.0, 1500.0), (1, 1.0, 1500.0)]);
        assert!(policy().under_way(burn(300.0), &over).is_none());
        assert!(policy().under_way(burn(300.0), &[None; 20]).is_none());
    }

    #[test]
    fn only_enough_good_traffic_passes() {
        let conclude = |runs: &[_]| policy().conclude(&points(runs));
        assert!(matches!(conclude(&[(60, 0.0, 15.0)]), Conclusion::Passed(_)));
        assert!(matches!(
            conclude(&[(7, 0.0, 1500.0), (1, 1000.0, 1500.0)]),
            Conclusion::Passed(_)
        ));
        assert!(matches!(conclude(&[(60, 0.0, 3.0)]), Conclusion::LittleTraffic(_)));
        assert!(matches!(conclude(&[(50, 0.0, 99.0), (10, 50.0, 99.0)]), Conclusion::Unsteady(_)));
        let vanished = [points(&[(50, 0.0, 1500.0)]), vec![None; 10]].concat();
        assert_eq!(policy().conclude(&vanished), Conclusion::NoData);
    }
}
