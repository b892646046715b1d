//! Seeded rollouts of a service whose pods are scraped at different moments.
//! `cargo test -p tenure-controller simulation -- --nocapture` prints the table in the docs.

use std::time::Duration;

use fastrand::Rng;

use super::{Counts, Point, Policy, default_sustain};

const SCRAPE: f64 = 15.0;
const PODS: usize = 5;
const BUDGET: f64 = 0.001;
const WATCH: f64 = 900.0;
const RATES: [f64; 5] = [1.0, 2.0, 10.0, 100.0, 1000.0];
const ROLLOUTS: usize = 2000;

/// The share of requests that fail between two times, in seconds from the rollout.
struct Fault {
    share: f64,
    from: f64,
    until: f64,
}

fn poisson(rng: &mut Rng, mean: f64) -> f64 {
    if mean > 30.0 {
        let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
        let normal = radius * (std::f64::consts::TAU * rng.f64()).cos();
        return (mean + normal * mean.sqrt()).round().max(0.0);
    }
    let (limit, mut product, mut count) = ((-mean).exp(), rng.f64(), 0.0);
    while product > limit {
        product *= rng.f64();
        count += 1.0;
    }
    count
}

/// What Prometheus answers at `first` and after each step: for every pod, twice its newest interval.
fn answers(rng: &mut Rng, rate: f64, fault: &Fault, first: f64, step: f64) -> Vec<Point> {
    let mut sums = vec![(0.0, 0.0); (WATCH / step) as usize];
    let requests = rate * SCRAPE / PODS as f64;
    for _ in 0..PODS {
        let mut next_scrape = -rng.f64() * SCRAPE;
        let (mut errors, mut total) = (0.0, 0.0);
        for (index, sum) in sums.iter_mut().enumerate() {
            while next_scrape <= first + index as f64 * step {
                let overlap = fault.until.min(next_scrape) - fault.from.max(next_scrape - SCRAPE);
                let share = BUDGET + (fault.share - BUDGET) * overlap.max(0.0) / SCRAPE;
                errors = poisson(rng, requests * share);
                total = errors + poisson(rng, requests * (1.0 - share));
                next_scrape += SCRAPE;
            }
            *sum = (sum.0 + 2.0 * errors, sum.1 + 2.0 * total);
        }
    }
    let errors = |sum: f64| (sum > 0.0).then_some(sum);
    sums.into_iter().map(|(failed, all)| Counts::from_answers(errors(failed), Some(all))).collect()
}

/// For each rollout that trips the gate, after how many seconds; sorted.
fn trips(rate: f64, fault: impl Fn(&mut Rng) -> Fault) -> Vec<f64> {
    let scrape = Duration::from_secs_f64(SCRAPE);
    let policy = Policy::new(99.9, 14.4, scrape, default_sustain(scrape));
    let step = policy.step().as_secs_f64();
    let reach = (policy.reach().as_secs_f64() / step) as usize;
    let mut rng = Rng::with_seed(rate as u64);
    let rollout = |_| {
        let (fault, first) = (fault(&mut rng), (1.0 - rng.f64()) * step);
        let points = answers(&mut rng, rate, &fault, first, step);
        let tripped = (0..points.len()).find(|&now| {
            let burn = policy.burn(&points[now.saturating_sub(reach)..=now]);
            burn.is_some_and(|(lasted, _)| lasted >= policy.sustain)
        });
        tripped.map(|now| first + now as f64 * step)
    };
    let mut times: Vec<f64> = (0..ROLLOUTS).filter_map(rollout).collect();
    times.sort_by(f64::total_cmp);
    times
}

#[test]
fn the_gate_is_quick_and_seldom_wrong() {
    let lasting = |share| move |_: &mut Rng| Fault { share, from: 0.0, until: WATCH };
    let outage = |rng: &mut Rng| {
        let from = rng.f64() * 120.0;
        Fault { share: 1.0, from, until: from + 10.0 }
    };
    println!(
        "| Requests/s | False reverts | Reverts on a 10 s outage | 5% errors: caught | median | worst |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for rate in RATES {
        let wrong = trips(rate, lasting(BUDGET)).len();
        let blips = trips(rate, outage).len();
        let caught = trips(rate, lasting(0.05));
        let (median, worst) = (caught[caught.len() / 2], caught[caught.len() - 1]);
        println!(
            "| {rate} | {wrong} | {blips} | {} | {median:.0} s | {worst:.0} s |",
            caught.len()
        );

        assert!(wrong * 1000 <= ROLLOUTS, "{wrong} false reverts at {rate} requests/s");
        if rate >= 100.0 {
            assert_eq!((caught.len(), blips), (ROLLOUTS, 0));
            assert!(median <= 60.0 && worst <= 75.0, "{median} s, {worst} s at {rate} requests/s");
        }
    }
}
