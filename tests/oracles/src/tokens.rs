//! A sampler's steps, by sorting, in `f64`.

/// One row's settings. The default changes nothing.
#[derive(Clone, Debug)]
pub struct Request {
    pub temperature: f32,
    pub top_k: u32,
    pub top_p: f32,
    pub min_p: f32,
    pub repetition: f32,
    pub presence: f32,
    pub frequency: f32,
    pub history: Vec<i64>,
    pub prompt_len: u32,
    pub masked: Vec<usize>,
    pub seed: u64,
    pub offset: u64,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            temperature: 1.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            repetition: 1.0,
            presence: 0.0,
            frequency: 0.0,
            history: Vec::new(),
            prompt_len: 0,
            masked: Vec::new(),
            seed: 0,
            offset: 0,
        }
    }
}

impl Request {
    /// The logits after the mask and the penalties.
    pub fn scores(&self, logits: &[f32]) -> Vec<f32> {
        let (mut scores, mut counts) = (logits.to_vec(), vec![None; logits.len()]);
        for (position, &token) in self.history.iter().enumerate() {
            if let Some(count) = counts.get_mut(token as usize) {
                *count.get_or_insert(0) += u32::from(position >= self.prompt_len as usize);
            }
        }
        for (score, count) in scores.iter_mut().zip(counts) {
            let Some(count) = count else { continue };
            *score = if *score > 0.0 { *score / self.repetition } else { *score * self.repetition };
            if count > 0 {
                *score -= self.frequency.mul_add(count as f32, self.presence);
            }
        }
        self.masked.iter().for_each(|&token| scores[token] = f32::NEG_INFINITY);
        scores
    }

    /// The possible tokens from the likeliest down, each with its log-probability.
    pub fn ranked(&self, logits: &[f32]) -> Vec<(usize, f64)> {
        let temperature = if self.temperature == 0.0 { 1.0 } else { f64::from(self.temperature) };
        let scores = self.scores(logits).into_iter().map(f64::from).enumerate();
        let mut ranked: Vec<_> = scores.filter(|(_, score)| *score > f64::NEG_INFINITY).collect();
        ranked.sort_by(|a, b| b.1.partial_cmp(&a.1).expect("no score is NaN"));
        let Some(&(_, best)) = ranked.first() else { return ranked };
        let exponent = |score: f64| (score - best) / temperature;
        let log_total =
            ranked[1..].iter().map(|token| exponent(token.1).exp()).sum::<f64>().ln_1p();
        ranked.into_iter().map(|(token, score)| (token, exponent(score) - log_total)).collect()
    }

    /// The tokens that can be drawn, from the likeliest down, each with its chance.
    pub fn kept(&self, logits: &[f32]) -> Vec<(usize, f64)> {
        let mut kept = self.ranked(logits);
        let best = kept.first().map_or(0.0, |token| token.1);
        kept.iter_mut().for_each(|token| token.1 = (token.1 - best).exp());
        let total = |tokens: &[(usize, f64)]| tokens.iter().map(|token| token.1).sum::<f64>();
        match self.top_k {
            _ if self.temperature == 0.0 => kept.truncate(1),
            0 => {}
            k => kept.truncate(k as usize),
        }
        let (share, mut ahead) = (f64::from(self.top_p) * total(&kept), 0.0);
        kept.retain(|token| {
            let is_kept = ahead == 0.0 || ahead < share;
            ahead += token.1;
            is_kept
        });
        kept.retain(|token| token.1 >= f64::from(self.min_p));
        let total = total(&kept);
        kept.into_iter().map(|(token, weight)| (token, weight / total)).collect()
    }
}
