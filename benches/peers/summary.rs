//! The table of targets that ends a run.

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Summary(Vec<String>);

impl Summary {
    pub fn ratio(&mut self, measure: &str, value: f64, target: Target) {
        self.add(measure, format!("{value:.2}×"), value, "×", target);
    }

    pub fn megabytes(&mut self, measure: &str, value: f64, limit: f64) {
        self.add(
            measure,
            format!("{value:.0} MB"),
            value,
            " MB",
            Target::AtMost(limit),
        );
    }

    pub fn left_out(&mut self, measure: &str, how: &str) {
        self.0
            .push(format!("| {measure} | not measured | | {how} |"));
    }

    fn add(&mut self, measure: &str, shown: String, value: f64, unit: &str, target: Target) {
        let (words, limit, is_met) = match target {
            Target::AtLeast(limit) => ("at least", limit, value >= limit),
            Target::AtMost(limit) => ("at most", limit, value <= limit),
        };
        let result = if is_met { "met" } else { "missed" };
        self.0.push(format!(
            "| {measure} | {shown} | {words} {limit}{unit} | {result} |"
        ));
    }

    pub fn print(&self) {
        println!("\n| Measure | Measured | Target | |\n|---|---|---|---|");
        println!("{}", self.0.join("\n"));
    }
}
