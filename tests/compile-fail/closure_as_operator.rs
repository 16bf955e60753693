fn run(cpu: &warpwright::Cpu) {
    let numbers = [1u32, 2, 3];
    let _ = cpu.reduce(&numbers, |a: u32, b: u32| a + b);
    let _ = cpu.inclusive_scan(&numbers, |a: u32, b: u32| a + b);
    let _ = cpu.reduce_by_key(&numbers, &numbers, |a: u32, b: u32| a + b);
    let _ = cpu.map_with(&numbers, |a: u32| a + 1);
    let _ = cpu.select(&numbers, |a: u32| a > 1);
}

fn main() {
    run(&warpwright::Cpu::new());
}
