//! The words that a language model holds to be nearest to one, by the cosine of their embeddings.

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};
use std::path::Path;
use warpwright::{Backend, Buffer, Device, Expr, Rows, Top};

const NEAREST: usize = 10;

/// Scales each row to a length of 1.
fn normalise<B: Backend>(
    device: &Device<B>,
    table: &Buffer<f32, B>,
    rows: Rows,
) -> Result<Buffer<f32, B>> {
    let x = Expr::shaped(table, &[rows.count, rows.width])?;
    let squares = device.sum_within(&(&x * &x), rows)?;
    let lengths = Expr::shaped(&squares, &[rows.count, 1])?.sqrt().max(1e-12);
    Ok(device.evaluate(&(x / lengths))?)
}

/// The rows that are nearest to row `word`, each with its cosine.
fn nearest<B: Backend>(
    device: &Device<B>,
    table: &Buffer<f32, B>,
    rows: Rows,
    word: usize,
) -> Result<Vec<(u32, f32)>> {
    let unit = normalise(device, table, rows)?;
    let query = unit.slice(word * rows.width..(word + 1) * rows.width)?;
    let cosines = device.matmul((&unit, rows), (&query, Rows::new(rows.width, 1)))?;
    let (cosines, words) = device.top_k(&cosines, Top::largest(NEAREST.min(rows.count)))?;
    Ok(device.download(&words)?.into_iter().zip(device.download(&cosines)?).collect())
}

/// The cosine of each row with row `word`.
fn plain_cosines(table: &[f32], rows: Rows, word: usize) -> Vec<f32> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let query = &table[word * rows.width..][..rows.width];
    let length = |row: &[f32]| dot(row, row).sqrt().max(1e-12);
    let query_length = length(query);
    table.chunks(rows.width).map(|row| dot(row, query) / (length(row) * query_length)).collect()
}

/// The table of word embeddings in a model of BERT's family.
fn read_embeddings(path: &Path) -> Result<(Vec<f32>, Rows)> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let model = SafeTensors::deserialize(&bytes)
        .with_context(|| format!("{} is no safetensors file", path.display()))?;
    let table = model.iter().find(|(name, _)| name.ends_with("word_embeddings.weight"));
    let (name, table) = table.context("the model has no tensor named `word_embeddings.weight`")?;
    let (Dtype::F32, &[count, width @ (1..)]) = (table.dtype(), table.shape()) else {
        anyhow::bail!(
            "`{name}` must be a matrix of F32, and is {:?} of {:?}",
            table.shape(),
            table.dtype()
        );
    };
    Ok((bytemuck::pod_collect_to_vec(table.data()), Rows::new(count, width)))
}

/// Prints the nearest words, and returns them.
pub fn run<B: Backend>(device: &Device<B>, model: &Path, word: &str) -> Result<Vec<String>> {
    let (table, rows) = read_embeddings(&model.join("model.safetensors"))?;
    let path = model.join("vocab.txt");
    let vocabulary = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let vocabulary: Vec<_> = vocabulary.trim_start_matches('\u{feff}').lines().collect();
    ensure!(
        vocabulary.len() == rows.count,
        "there are {} words, but {} embeddings",
        vocabulary.len(),
        rows.count
    );
    let number = vocabulary.iter().position(|&known| known == word);
    let number = number.with_context(|| format!("`{word}` is not in {}", path.display()))?;

    let on_device = device.upload(&table)?;
    let (found, cosines) = crate::race(
        || nearest(device, &on_device, rows, number),
        || plain_cosines(&table, rows, number),
    )?;
    let mut ranked = cosines.clone();
    ranked.sort_by(|a, b| b.total_cmp(a));
    for (&(near, cosine), best) in found.iter().zip(ranked) {
        println!("{cosine:.3} {}", vocabulary[near as usize]);
        let agree =
            [cosines[near as usize], best].iter().all(|expected| (cosine - expected).abs() < 1e-4);
        ensure!(agree, "plain Rust finds other neighbours");
    }
    Ok(found.iter().map(|&(near, _)| vocabulary[near as usize].to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use safetensors::tensor::TensorView;

    #[test]
    fn words_rank_by_direction_and_not_by_length() -> Result<()> {
        let (folder, cpu) = (tempfile::tempdir()?, warpwright::Cpu::new());
        let table = [1.0f32, 0.0, 0.0, 0.0, 50.0, 50.0, -1.0, 0.1, 0.02, 0.001];
        let table = TensorView::new(Dtype::F32, vec![5, 2], bytemuck::cast_slice(&table))?;
        let model = safetensors::serialize([("embeddings.word_embeddings.weight", table)], None)?;
        std::fs::write(folder.path().join("model.safetensors"), model)?;
        std::fs::write(
            folder.path().join("vocab.txt"),
            "\u{feff}east\r\n[PAD]\r\nnortheast\r\nwest\r\neastward\r\n",
        )?;
        assert_eq!(
            run(&cpu, folder.path(), "east")?,
            ["east", "eastward", "northeast", "[PAD]", "west"]
        );
        assert!(
            run(&cpu, folder.path(), "south")
                .unwrap_err()
                .to_string()
                .contains("`south` is not in")
        );
        Ok(())
    }
}
