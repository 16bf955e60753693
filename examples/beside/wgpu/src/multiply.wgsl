@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
var<workgroup> tile_a: array<f32, 256>;
var<workgroup> tile_b: array<f32, 256>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) blocks: vec3u) {
    let side = 16 * blocks.x;
    let y = id.y % 16;
    let x = id.x % 16;
    var sum = 0.0;
    for (var start = 0u; start < side; start += 16) {
        tile_a[16 * y + x] = a[id.y * side + start + x];
        tile_b[16 * y + x] = b[(start + y) * side + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16; k++) {
            sum = fma(tile_a[16 * y + k], tile_b[16 * k + x], sum);
        }
        workgroupBarrier();
    }
    out[id.y * side + id.x] = sum;
}
