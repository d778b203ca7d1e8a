# A GPU of round numbers, for hand calculations: a cycle is a nanosecond, and only the latencies
# written here exist.
format: 1
base: parts/nvidia
name: round
sm: {count: 4, clock: 1 GHz, warp_efficiency: 1, warp_rivalry: 0, loop_instructions: 0, barrier_latency: 0, drift: 0, cta_threads: 0}
gpc: {sms: 4}
tensor:
  flops_per_cycle: {bf16: 4096, fp8: 8192}
  mma_sync: 0.5
  wgmma: 1
vector: {fma_per_cycle: 128, fp64_per_cycle: 64, latency: 0}
shared: {size: 228 KiB, latency: 0}
tma: {bandwidth: 128 B/cycle}
port: {bandwidth: 64 B/cycle, store_bandwidth: 32 B/cycle, in_flight: 1 GiB}
fabric: {bandwidth: 1024 B/cycle, request: 64 B}
l2: {size: 1 MiB, partitions: 1, bandwidth: 4096 B/cycle, latency: 200 cycles}
dram: {bandwidth: 512 GB/s, efficiency: 1, write_cost: 1, latency: 300 ns, least_run: 0, turnaround: 0, write_latency: 0, jitter: 0, tail: 0}
noc: {max_cluster: 4, bandwidth: 16 B/cycle, latency: 100 cycles, hop_latency: 10 cycles}
nvlink: {bandwidth: 8 B/cycle, efficiency: 1, latency: 1 us}
cp_async: {latency: 0, depth: 0}
cache: {set_spread: 0, order_spread: 0}
launch: {cta_interval: 0, warp_interval: 0, replay: 0, events: 0}
power: {peak: 0, instruction: 3 pJ, l2_byte: 12 pJ}
