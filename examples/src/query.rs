//! A query over a table on the device, with one wait, at the end:
//!
//! ```sql
//! SELECT customer, SUM(cents) FROM orders WHERE day >= 128
//! GROUP BY customer ORDER BY SUM(cents) DESC, customer LIMIT 10
//! ```
//!
//! How many rows pass, and how many groups they make, are counts that stay on the device.

use anyhow::{Result, ensure};
use std::collections::HashMap;
use warpwright::random::{Bits, Philox, Uniform};
use warpwright::{Backend, Buffer, Device, Is, Order, Top, op};

const FIRST_DAY: u8 = 128;

struct Orders<B: Backend> {
    day: Buffer<u8, B>,
    customer: Buffer<u32, B>,
    cents: Buffer<u16, B>,
}

fn best_customers<B: Backend>(device: &Device<B>, orders: &Orders<B>) -> Result<Vec<(u32, u64)>> {
    let rows = device.indices_where::<u32, _>(&orders.day, Is::AtLeast(FIRST_DAY))?;
    let (customers, cents) =
        (device.gather(&orders.customer, &rows)?, device.gather(&orders.cents, &rows)?);
    let (customers, cents) = device.sort_pairs(&customers, cents.values(), Order::Ascending)?;
    let (customers, totals) = device.reduce_by_key(&customers, cents.values(), op::WideSum)?;
    let (totals, groups) = device.top_k::<u32, _, _>(&totals, Top::largest(10))?;

    // The results go to host memory in stream order, and reading them is the wait.
    let (mut names, mut sums, mut count) =
        (device.pinned(10)?, device.pinned(10)?, device.pinned(1)?);
    device.gather_into(customers.values(), &groups, &mut names)?;
    device.copy_into(totals.values(), &mut sums)?;
    device.copy_into(totals.count(), &mut count)?;
    let count = count.as_slice()?[0] as usize;
    Ok(names
        .as_slice()?
        .iter()
        .copied()
        .zip(sums.as_slice()?.iter().copied())
        .take(count)
        .collect())
}

fn best_customers_plainly(days: &[u8], customers: &[u32], cents: &[u16]) -> Vec<(u32, u64)> {
    let mut totals = HashMap::new();
    for row in (0..days.len()).filter(|&row| days[row] >= FIRST_DAY) {
        *totals.entry(customers[row]).or_default() += u64::from(cents[row]);
    }
    let mut totals: Vec<(u32, u64)> = totals.into_iter().collect();
    totals.sort_by_key(|&(customer, total)| (std::cmp::Reverse(total), customer));
    totals.into_iter().take(10).collect()
}

pub fn run<B: Backend>(device: &Device<B>, rows: usize) -> Result<()> {
    let (generator, scale) = (Philox::new(3), device.fill((rows / 100) as f32, rows)?);
    let orders = Orders {
        day: device.random::<Bits, _>(generator, rows)?,
        customer: device
            .cast(&device.multiply(&device.random::<Uniform, f32>(generator, rows)?, &scale)?)?,
        cents: device.random::<Bits, _>(generator, rows)?,
    };
    let (days, customers, cents) = (
        device.download(&orders.day)?,
        device.download(&orders.customer)?,
        device.download(&orders.cents)?,
    );

    println!("{rows} orders of {} customers", rows / 100);
    let (found, expected) = crate::race(
        || best_customers(device, &orders),
        || best_customers_plainly(&days, &customers, &cents),
    )?;
    ensure!(found == expected, "the result is {found:?}, and not {expected:?}");
    found.iter().for_each(|(customer, cents)| println!("customer {customer:7}: {cents} cents"));
    Ok(())
}
