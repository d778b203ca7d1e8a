# docs/architecture.md spells out the sources that the comments abbreviate.
format: 1
base: parts/nvidia
name: H100 SXM5
validated: true
sm:
  count: 132                 # NVIDIA
  clock: 1980 MHz            # NVIDIA
  warp_efficiency: 0.51      # fitted
  signal_latency: 60 cycles  # FlashGPU-Sim: an mbarrier's arrive and try_wait
gpc:
  sms: 16                    # ubenchX: 132, 120, 120 and 112 SMs in clusters of 2, 4, 8 and 16
  stray_sms: 12              # ubenchX
tensor:
  flops_per_cycle:           # NVIDIA
    f64: 256                 # NVIDIA
    tf32: 2048               # NVIDIA
    f16: 4096                # NVIDIA
    bf16: 4096               # NVIDIA
    fp8: 8192                # NVIDIA
    int8: 8192               # NVIDIA
  mma_sync: 0.63             # Luo
  wgmma: 0.95                # Luo: over 95%
  sync_latency: 60 cycles    # Luo: ldmatrix, then one mma.sync
  async_latency: 75 cycles   # FlashGPU-Sim
vector:
  fma_per_cycle: 128         # NVIDIA
  fp64_per_cycle: 64         # NVIDIA
shared:
  size: 228 KiB              # NVIDIA
  fill_cost: 0.25            # assumed: ping-pong GEMMs run near the peak only if fills are cheap
tma:
  bandwidth: 128 B/cycle     # assumed: one line per cycle
  fill_bandwidth: 44 B/cycle # fitted
  latency: 170 cycles        # Luo
  interval: 16 cycles        # FlashGPU-Sim: 4 to 33
cp_async:
  bandwidth: 39 B/cycle      # Luo: 30 to 39 with all SMs busy
  latency: 449 cycles        # fitted
port:
  bandwidth: 74.4 B/cycle    # fitted
  store_bandwidth: 64 B/cycle # assumed: as commonly taken for loads
  in_flight: 64 KiB          # assumed
fabric:
  bandwidth: 7500 B/cycle    # assumed: what 128x256 tiles without multicast need, and a margin
  request: 64 B              # assumed: a pair of sectors
l2:
  size: 50 MiB               # NVIDIA
  bandwidth: 10240 B/cycle   # assumed: 80 slices of 64 B, each read merged from two SMs
  latency: 335 cycles        # Luo: the mean of near, 258, and far, 414
dram:
  size: 80 GiB               # NVIDIA
  bandwidth: 3.35 TB/s       # NVIDIA
  efficiency: 0.935          # fitted
  run_overhead: 12 B         # fitted
  write_cost: 1.1            # assumed
  latency: 249 ns            # fitted
  loaded_latency: 450 ns     # fitted
noc:
  max_cluster: 16            # NVIDIA
  topology: crossbar         # assumed
  bandwidth: 20 B/cycle      # FlashGPU-Sim
  latency: 180 cycles        # Luo
  hop_latency: 20 cycles     # assumed
  multicast_latency: 100 cycles # FlashGPU-Sim
nvlink:
  bandwidth: 450 GB/s        # NVIDIA
  efficiency: 0.626          # fitted
  latency: 572 ns            # fitted
  reduces: true              # NVIDIA: NVLink SHARP
launch:
  start: 200 ns              # fitted
  cta_interval: 80 ns        # gpu-benches
  cta_latency: 600 cycles    # assumed
  stream_gap: 1.5 us         # gpu-benches: 2.1 us for each tiny kernel, less its own time
  graph_gap: 1.21 us         # fitted
  replay: 4.16 us            # fitted
  overlap: true              # NVIDIA
power:
  limit: 700 W               # NVIDIA
  idle: 140 W                # assumed
  allowance: 0.263 J         # fitted
  instruction: 10 pJ         # fitted
  tensor_flop: 1.17 pJ       # fitted
