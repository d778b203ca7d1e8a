# docs/architecture.md spells out the sources that the comments abbreviate.
format: 1
base: parts/nvidia
name: A100 SXM4 80GB
validated: true
sm:
  count: 108                 # NVIDIA
  clock: 1410 MHz            # NVIDIA
  warp_efficiency: 0.5       # fitted
  signal_latency: 40 cycles  # developers' notes: __syncthreads
gpc:
  sms: 16                    # NVIDIA
tensor:
  flops_per_cycle:           # NVIDIA
    f64: 128                 # NVIDIA
    tf32: 1024               # NVIDIA
    f16: 2048                # NVIDIA
    bf16: 2048               # NVIDIA
    int8: 4096               # NVIDIA
  mma_sync: 0.99             # Luo
  sync_latency: 100 cycles   # fitted
vector:
  fma_per_cycle: 64          # NVIDIA
  fp64_per_cycle: 32         # NVIDIA
shared:
  size: 164 KiB              # NVIDIA
  fill_cost: 1               # assumed: cp.async writes the banks as a store does
cp_async:
  latency: 83 cycles         # fitted
port:
  bandwidth: 64 B/cycle      # assumed: as commonly taken
  store_bandwidth: 32 B/cycle # assumed: one sector per cycle
  in_flight: 48 KiB          # assumed
fabric:
  bandwidth: 3190 B/cycle    # fitted
  request: 64 B              # assumed: a pair of sectors
l2:
  size: 40 MiB               # NVIDIA
  bandwidth: 5120 B/cycle    # NVIDIA
  latency: 295 cycles        # fitted
dram:
  size: 80 GiB               # NVIDIA
  bandwidth: 2.039 TB/s      # NVIDIA
  efficiency: 0.82           # fitted
  write_cost: 1.28           # fitted
  latency: 200 ns            # fitted
  loaded_latency: 700 ns     # fitted
nvlink:
  bandwidth: 300 GB/s        # NVIDIA
  efficiency: 0.7            # fitted
  latency: 1.1 us            # fitted
launch:
  start: 2.28 us             # fitted
  cta_interval: 80 ns        # gpu-benches
  cta_latency: 600 cycles    # assumed
  stream_gap: 1.7 us         # gpu-benches: 2.7 us for each tiny kernel, less its own time
  graph_gap: 561 ns          # fitted
  replay: 2 us               # fitted
power:
  limit: 400 W               # NVIDIA
  idle: 85 W                 # assumed
  allowance: 0.338 J         # fitted
  tensor_flop: 1.42 pJ       # fitted
