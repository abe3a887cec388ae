//! The results, printed as Markdown while they come in.

pub struct Table {
    pub has_miss: bool,
}

impl Table {
    pub fn begin() -> Self {
        println!("| Measure | ignfetch | Beside it | Target | Met |\n|---|---|---|---|---|");
        Self { has_miss: false }
    }

    pub fn row(&mut self, measure: &str, ours: &str, beside: &str, target: &str, is_met: bool) {
        self.has_miss |= !is_met;
        let verdict = if is_met { "yes" } else { "NO" };
        println!("| {measure} | {ours} | {beside} | {target} | {verdict} |");
    }

    pub fn untargeted_row(&self, measure: &str, ours: &str, beside: &str) {
        println!("| {measure} | {ours} | {beside} | | |");
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The median of each contender. They take turns, so that drift hits them alike.
pub fn interleaved<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let results: Vec<[f64; N]> = (0..rounds).map(|_| contenders.map(|run| run())).collect();
    std::array::from_fn(|nth| median(results.iter().map(|round| round[nth]).collect()))
}

pub fn milliseconds(seconds: f64) -> String {
    let decimals = usize::from(seconds < 0.1);
    format!("{:.decimals$} ms", seconds * 1e3)
}
