//! What a model's tokens cost. Pure.

use std::{fmt, str::FromStr};

/// In dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    input: f64,
    output: f64,
}

impl Price {
    pub(crate) fn of(self, input_tokens: u64, output_tokens: u64) -> f64 {
        (self.input * input_tokens as f64 + self.output * output_tokens as f64) / 1e6
    }
}

impl FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let dollars = |text: &str| text.trim().parse().ok().filter(|it| (0.0..1e6).contains(it));
        let both = text.split_once(',').and_then(|it| dollars(it.0).zip(dollars(it.1)));
        let (input, output) = both.ok_or("give two amounts, such as 3,15")?;
        Ok(Self { input, output })
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.input, self.output)
    }
}
