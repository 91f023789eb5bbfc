//! Measuring one command, and printing the medians of several.

use std::time::Instant;

use crate::harness::instance::Instance;

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    pub peak_mb: Option<f64>,
    pub requests: Option<usize>,
}

/// Runs a command line that must succeed, and gives its standard output too. It may take longer than any test would.
pub async fn timed(instance: &Instance, line: &str) -> (Sample, String) {
    let mut command = instance.program("time");
    command.args(["-f", "%M", "-o", "peak"]).args(shlex::split(line).unwrap());
    let began = Instant::now();
    let output = command.output().await.unwrap();
    let seconds = began.elapsed().as_secs_f64();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    let kibibytes: f64 = std::fs::read_to_string(instance.dir.join("peak")).unwrap().trim().parse().unwrap();
    (
        Sample { seconds, peak_mb: Some(kibibytes * 1024.0 / 1e6), requests: None },
        String::from_utf8(output.stdout).unwrap(),
    )
}

/// Contenders on one piece of work. It prints itself when dropped.
pub struct Row {
    title: String,
    contenders: Vec<(String, Vec<Sample>)>,
}

impl Row {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), contenders: Vec::new() }
    }

    pub fn add(&mut self, contender: &str, sample: Sample) {
        match self.contenders.iter_mut().find(|(name, _)| name == contender) {
            Some((_, samples)) => samples.push(sample),
            None => self.contenders.push((contender.into(), vec![sample])),
        }
    }
}

impl Drop for Row {
    fn drop(&mut self) {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::ASCII_MARKDOWN);
        table.set_header(["", "Median, s", "Least to most", "First / this", "Requests", "Peak, MB"]);
        let mut first = None;
        for (name, samples) in &mut self.contenders {
            samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let median = samples[samples.len() / 2];
            let peak = samples.iter().filter_map(|sample| sample.peak_mb).reduce(f64::max);
            table.add_row([
                name.clone(),
                format!("{:.3}", median.seconds),
                format!("{:.3} to {:.3}", samples[0].seconds, samples[samples.len() - 1].seconds),
                format!("{:.2}", *first.get_or_insert(median.seconds) / median.seconds),
                median.requests.map(|requests| requests.to_string()).unwrap_or_default(),
                peak.map(|peak| format!("{peak:.0}")).unwrap_or_default(),
            ]);
        }
        println!("\n{}\n\n{table}", self.title);
    }
}
