//! How surprising a number of errors is.

/// The chance of at least `errors` failures in `total` requests that each fail with chance `rate`.
/// It is 1 for as many as are expected, or fewer.
pub(super) fn tail(errors: f64, total: f64, rate: f64) -> f64 {
    let (errors, total) = (errors.round(), total.round());
    if errors <= total * rate {
        return 1.0;
    }
    let ways = ln_factorial(total) - ln_factorial(errors) - ln_factorial(total - errors);
    let first = (ways + errors * rate.ln() + (total - errors) * (-rate).ln_1p()).exp();
    // Each further term is at most `ratio` times the one before, so the sum is never understated.
    let ratio = (total - errors) / (errors + 1.0) * rate / (1.0 - rate);
    (first / (1.0 - ratio)).min(1.0)
}

/// Stirling's series, which is off by less than 0.001 from 1 on.
fn ln_factorial(n: f64) -> f64 {
    if n < 1.0 {
        return 0.0;
    }
    n * n.ln() - n + (std::f64::consts::TAU * n).ln() / 2.0 + 1.0 / (12.0 * n)
        - 1.0 / (360.0 * n.powi(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summed(errors: u32, total: u32, rate: f64) -> f64 {
        let mut term = (1.0 - rate).powf(total.into());
        let mut sum = 0.0;
        for k in 0..=total {
            sum += if k >= errors { term } else { 0.0 };
            term *= f64::from(total - k) / f64::from(k + 1) * rate / (1.0 - rate);
        }
        sum
    }

    #[test]
    fn small_tails_are_within_a_few_percent_of_the_sum() {
        for (errors, total, rate) in
            [(1, 1, 0.001), (3, 60, 0.001), (20, 6000, 0.001), (40, 300, 0.05), (9, 9, 0.5)]
        {
            let ratio = tail(errors.into(), total.into(), rate) / summed(errors, total, rate);
            assert!((0.998..1.05).contains(&ratio), "{errors} of {total}: {ratio}");
        }
    }

    #[test]
    fn extremes_stay_between_zero_and_one() {
        assert_eq!(tail(0.0, 0.0, 0.001), 1.0);
        assert_eq!(tail(5.0, 5.0, 3.0), 1.0);
        assert_eq!(tail(1e9, 1e10, 0.001), 0.0);
    }
}
