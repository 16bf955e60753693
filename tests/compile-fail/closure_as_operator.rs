// The closures are passed as pointers. A closure's own type is named after this file's path, and rustc shortens long
// names, so the messages would depend on the folder of the checkout.
fn run(cpu: &warpwright::Cpu) {
    let numbers = [1u32, 2, 3];
    let add: fn(u32, u32) -> u32 = |a, b| a + b;
    let next: fn(u32) -> u32 = |a| a + 1;
    let is_large: fn(u32) -> bool = |a| a > 1;
    let _ = cpu.reduce(&numbers, add);
    let _ = cpu.inclusive_scan(&numbers, add);
    let _ = cpu.reduce_by_key(&numbers, &numbers, add);
    let _ = cpu.map_with(&numbers, next);
    let _ = cpu.select(&numbers, is_large);
}

fn main() {
    run(&warpwright::Cpu::new());
}
