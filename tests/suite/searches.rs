//! `search_sorted` and `unique`.

use crate::sorts::{keys_with_ties, order_of};
use crate::support::*;
use warpwright::{CountedView, Order, Rows, Side};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: search_sorted, unique);
    on_both!(suite: by_rows, counts_act_as_lengths, unsorted_keys_give_indices_in_range);
}

fn sorted<K: Sample>(keys: &[K]) -> Vec<K> {
    order_of(keys, Order::Ascending).into_iter().map(|i| keys[i as usize]).collect()
}

fn is_below<K: Sample>(a: K, b: K) -> bool {
    a < b || !a.is_nan() && b.is_nan()
}

fn search_sorted<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned_to(1, [0, 1, 2, 3, 64, 777]) {
        let keys = sorted(&keys_with_ties::<K>(1, len));
        let queries = [keys.clone(), specials(), any_bits(2, 100)].concat();
        let (key_buffer, query_buffer) = (device.upload(&keys)?, device.upload(&queries)?);
        let left = written(device, 1, queries.len(), |out| {
            device.search_sorted_into::<u32, _>(&key_buffer, &query_buffer, Side::Left, out)
        })?;
        let right = device.download(&device.search_sorted::<i64, _, _>(
            &key_buffer,
            &query_buffer,
            Side::Right,
        )?)?;
        for (i, &query) in queries.iter().enumerate() {
            let expected = [
                keys.partition_point(|&key| is_below(key, query)),
                keys.partition_point(|&key| !is_below(query, key)),
            ];
            assert_eq!([left[i] as usize, right[i] as usize], expected, "{query:?} among {len}");
        }
    }
    Ok(())
}

fn unique<K: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    for len in thinned_to(1, [0, 1, 9000, 200]) {
        let keys = keys_with_ties::<K>(3, len);
        let (in_order, buffer) = (sorted(&keys), device.upload(&keys)?);
        let runs = in_order.chunk_by(|&a, &b| !is_below(a, b));
        let (firsts, counts): (Vec<K>, Vec<u32>) =
            runs.map(|run| (run[0], run.len() as u32)).unzip();
        assert_bits(&device.download(&device.unique(&buffer)?)?, &firsts, len);
        let found = device.unique_counts::<u32, _>(&buffer)?;
        assert_bits(&device.download(&found.0)?, &firsts, len);
        assert_eq!(device.download(&found.1)?, counts);
    }
    Ok(())
}

fn by_rows<B: Backend>(device: &Device<B>) -> Result<()> {
    let (keys, how) = (device.upload(&[1, 5, 5, 2, 3, 9])?, Side::Right.within(Rows::new(2, 3)));
    let queries = device.upload(&[0, 5, 9, 0, 5, 9])?;
    let found = written(device, 1, 6, |out| {
        device.search_sorted_into::<u32, _>(&keys, &queries, how, out)
    })?;
    assert_eq!(found, [0, 3, 3, 0, 2, 3]);
    assert_error!(
        device.search_sorted::<u32, _, _>(&keys, &queries.slice(1..)?, how),
        Error::RowsMismatch { .. }
    );
    Ok(())
}

fn counts_act_as_lengths<B: Backend>(device: &Device<B>) -> Result<()> {
    let (keys, four) = (device.upload(&[9u16, 4, 9, 6, 1, 1])?, device.fill(4, 1)?);
    let counted = CountedView::new(&keys, &four)?;
    let (distinct, counts) = device.unique_counts::<u64, _>(&counted)?;
    assert_eq!(
        (device.download(&distinct)?, device.download(&counts)?),
        (vec![4, 6, 9], vec![1, 1, 2])
    );
    assert_eq!(
        device.download(&device.search_sorted::<u32, _, _>(&distinct, &counted, Side::Right)?)?,
        [3, 1, 3, 2]
    );
    Ok(())
}

fn unsorted_keys_give_indices_in_range<B: Backend>(device: &Device<B>) -> Result<()> {
    let keys = device.upload(&any_bits::<f32>(4, 1000))?;
    let indices =
        device.download(&device.search_sorted::<u32, _, _>(&keys, &keys, Side::Right)?)?;
    assert!(indices.into_iter().all(|index| index <= 1000));
    Ok(())
}
