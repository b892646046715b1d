//! Several ways to do one job, timed in turns and set out as a table.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::measure::{self, Sample};

const MIB: f64 = 1024.0 * 1024.0;
/// The servers share our cores, and go on collecting one contender's garbage after it has ended.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) struct Comparison<'a> {
    pub(super) title: String,
    /// The first is tenure; the others are shown as multiples of it.
    pub(super) contenders: Vec<Contender<'a>>,
}

pub(super) struct Contender<'a> {
    name: String,
    sample: Box<dyn Fn() -> Result<Sample> + 'a>,
}

impl<'a> Contender<'a> {
    /// Commands that run one after another: their times add up, and the largest one's memory counts.
    pub(super) fn commands(name: &str, commands: impl Into<Vec<Command>>) -> Self {
        let commands = commands.into();
        let sample = move || {
            commands.iter().try_fold(Sample::default(), |total, command| {
                let one = measure::process(command)?;
                Ok(Sample {
                    seconds: total.seconds + one.seconds,
                    peak_bytes: total.peak_bytes.max(one.peak_bytes),
                })
            })
        };
        Self { name: name.to_owned(), sample: Box::new(sample) }
    }

    /// Work done in this process, which has a time and no memory figure.
    pub(super) fn function(name: &str, work: impl Fn() -> Result<()> + 'a) -> Self {
        let sample = move || {
            let start = Instant::now();
            work()?;
            Ok(Sample { seconds: start.elapsed().as_secs_f64(), peak_bytes: None })
        };
        Self { name: name.to_owned(), sample: Box::new(sample) }
    }

    /// Keeps what the commands talk to, such as a lab, alive for as long as they are timed.
    pub(super) fn keeping(self, servers: impl Sized + 'a) -> Self {
        let sample = move || {
            let _alive = &servers;
            (self.sample)()
        };
        Self { name: self.name, sample: Box::new(sample) }
    }

    fn sample(&self) -> Result<Sample> {
        std::thread::sleep(SETTLING);
        (self.sample)().with_context(|| self.name.clone())
    }
}

impl Comparison<'_> {
    pub(super) fn run(&self, runs: NonZeroUsize) -> Result<String> {
        eprintln!("Timing: {}", self.title);
        let round = || self.contenders.iter().map(Contender::sample).collect::<Result<Vec<_>>>();
        round()?;
        // In turns, so that a change in the machine's load falls on all alike.
        let rounds = (0..runs.get()).map(|_| round()).collect::<Result<Vec<_>>>()?;
        let summary = |index: usize| summarise(rounds.iter().map(|round| round[index]).collect());

        let mut table = format!("### {}\n\n", self.title);
        writeln!(
            table,
            "| Command | Time (median of {runs}) | Relative | Peak memory | Relative |"
        )?;
        writeln!(table, "|---|--:|--:|--:|--:|")?;
        for (index, contender) in self.contenders.iter().enumerate() {
            writeln!(table, "| {} | {} |", contender.name, cells(summary(index), summary(0)))?;
        }
        Ok(table)
    }
}

/// The median time and the highest peak.
fn summarise(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Sample {
        seconds: samples[(samples.len() - 1) / 2]
            .seconds
            .midpoint(samples[samples.len() / 2].seconds),
        peak_bytes: samples.iter().filter_map(|sample| sample.peak_bytes).max(),
    }
}

fn cells(sample: Sample, base: Sample) -> String {
    let memory = match sample.peak_bytes.zip(base.peak_bytes) {
        Some((bytes, base)) => {
            format!("{:.0} MiB | {:.1}x", bytes as f64 / MIB, bytes as f64 / base as f64)
        }
        None => "- | -".to_owned(),
    };
    format!("{:.3} s | {:.2}x | {memory}", sample.seconds, sample.seconds / base.seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_the_median_time_and_the_highest_peak() {
        let sample = |(seconds, mib): (f64, u64)| Sample { seconds, peak_bytes: Some(mib << 20) };
        let summary = summarise([(9.0, 10), (1.0, 40), (4.0, 10), (2.0, 10)].map(sample).into());
        assert_eq!(cells(summary, sample((0.5, 10))), "3.000 s | 6.00x | 40 MiB | 4.0x");
    }
}
