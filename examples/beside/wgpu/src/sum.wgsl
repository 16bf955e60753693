@group(0) @binding(0) var<storage> input: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
var<workgroup> sums: array<u32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) t: u32) {
    var own = 0u;
    for (var turn = 0u; turn < 8; turn++) {
        let i = (block.x * 8 + turn) * 256 + t;
        if i < arrayLength(&input) {
            own += dot(input[i], vec4u(1));
        }
    }
    sums[t] = own;
    for (var half = 128u; half > 0; half /= 2) {
        workgroupBarrier();
        if t < half {
            sums[t] += sums[t + half];
        }
    }
    if t == 0 {
        atomicAdd(&total, sums[0]);
    }
}
