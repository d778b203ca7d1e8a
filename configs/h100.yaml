# docs/architecture.md spells out the sources that the comments abbreviate.
format: 1
base: parts/nvidia
name: H100 SXM5
validated: true
sm:
  count: 132                 # NVIDIA
  clock: 1980 MHz            # NVIDIA
  warp_efficiency: 0.54      # fitted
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
  wgmma: 0.95                # fitted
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
  fill_bandwidth: 40 B/cycle # fitted
  latency: 170 cycles        # Luo
  interval: 16 cycles        # FlashGPU-Sim: 4 to 33
cp_async:
  bandwidth: 38.3 B/cycle    # fitted
  latency: 450 cycles        # fitted
port:
  bandwidth: 72 B/cycle      # fitted
  store_bandwidth: 64 B/cycle # assumed: as commonly taken for loads
  in_flight: 64 KiB          # assumed
fabric:
  bandwidth: 7500 B/cycle    # assumed: what 128x256 tiles without multicast need, and a margin
  request: 64 B              # assumed: a pair of sectors
l2:
  size: 50 MiB               # NVIDIA
  bandwidth: 10240 B/cycle   # assumed: 80 slices of 64 B, each read merged from two SMs
  latency: 271 cycles        # fitted
dram:
  size: 80 GiB               # NVIDIA
  bandwidth: 3.35 TB/s       # NVIDIA
  efficiency: 0.92           # fitted
  write_cost: 1.1            # fitted
  latency: 242 ns            # fitted
  loaded_latency: 300 ns     # fitted
noc:
  max_cluster: 16            # NVIDIA
  topology: crossbar         # assumed
  bandwidth: 20 B/cycle      # FlashGPU-Sim
  latency: 180 cycles        # Luo
  hop_latency: 20 cycles     # assumed
  multicast_latency: 100 cycles # FlashGPU-Sim
nvlink:
  bandwidth: 450 GB/s        # NVIDIA
  efficiency: 0.83           # NCCL: peer copies reach 371 to 377 GB/s
  latency: 820 ns            # developers' notes
  reduces: true              # NVIDIA: NVLink SHARP
launch:
  start: 600 ns              # fitted
  cta_interval: 80 ns        # gpu-benches
  cta_latency: 600 cycles    # fitted
  stream_gap: 1.5 us         # gpu-benches: 2.1 us for each tiny kernel, less its own time
  graph_gap: 900 ns          # fitted
  replay: 3.72 us            # fitted
  overlap: true              # NVIDIA
power:
  limit: 700 W               # NVIDIA
  idle: 140 W                # assumed
  allowance: 0.5 J           # fitted
  instruction: 5 pJ          # fitted
  tensor_flop: 1 pJ          # fitted
