# docs/architecture.md spells out the sources that the comments abbreviate.
format: 1
base: parts/nvidia
name: B200 HGX
validated: true
sm:
  count: 148                 # Chips and Cheese
  clock: 1965 MHz            # NVIDIA
  warp_efficiency: 0.66      # fitted
  signal_latency: 110 cycles # FlashGPU-Sim: waking a blocked warp
gpc:
  sms: 18                    # ubenchX: 148, 132, 120 and 112 SMs in clusters of 2, 4, 8 and 16
  stray_sms: 12              # ubenchX
tensor:
  flops_per_cycle:           # microbench-blackwell
    f64: 128                 # NVIDIA
    tf32: 4096               # NVIDIA
    f16: 8192                # microbench-blackwell
    bf16: 8192               # microbench-blackwell
    fp8: 16384               # microbench-blackwell
    fp4: 32768               # microbench-blackwell
    int8: 16384              # microbench-blackwell
  mma_sync: 0.24             # developers' notes
  tcgen05: 0.99              # microbench-blackwell
  sync_latency: 60 cycles    # FlashGPU-Sim: ldmatrix, then one mma.sync
  async_latency: 136 cycles  # microbench-blackwell
tmem:
  size: 256 KiB              # Chips and Cheese
  bandwidth: 1024 B/cycle    # FlashGPU-Sim
vector:
  fma_per_cycle: 128         # NVIDIA
  fp64_per_cycle: 64         # NVIDIA
shared:
  size: 228 KiB              # NVIDIA
  fill_cost: 0.25            # assumed: as on H100
tma:
  fill_bandwidth: 40 B/cycle # assumed: as on H100
  bandwidth: 128 B/cycle     # assumed: one line per cycle
  latency: 200 cycles        # fitted
  interval: 16 cycles        # FlashGPU-Sim: 4 to 33
port:
  bandwidth: 69.5 B/cycle    # fitted
  store_bandwidth: 63.6 B/cycle # fitted
  in_flight: 97 KiB          # fitted
fabric:
  bandwidth: 8610 B/cycle    # fitted
  request: 64 B              # assumed: a pair of sectors
l2:
  size: 126 MiB              # Chips and Cheese
  bandwidth: 10700 B/cycle   # Chips and Cheese: 21 TB/s
  latency: 396 cycles        # fitted
dram:
  size: 180 GB               # NVIDIA
  bandwidth: 7.7 TB/s        # NVIDIA
  efficiency: 0.955          # fitted
  run_overhead: 22 B         # fitted
  write_cost: 1.1            # assumed
  latency: 189 ns            # fitted
  loaded_latency: 207 ns     # fitted
noc:
  max_cluster: 16            # NVIDIA
  topology: crossbar         # assumed
  bandwidth: 20 B/cycle      # FlashGPU-Sim: Hopper's
  latency: 180 cycles        # Luo: Hopper's
  hop_latency: 20 cycles     # assumed
  multicast_latency: 100 cycles # FlashGPU-Sim: Hopper's
nvlink:
  bandwidth: 900 GB/s        # NVIDIA
  efficiency: 0.83           # NCCL: as on H100
  latency: 800 ns            # developers' notes
  reduces: true              # NVIDIA: NVLink SHARP
launch:
  start: 500 ns              # fitted
  cta_interval: 80 ns        # gpu-benches: Hopper's
  cta_latency: 1200 cycles   # FlashGPU-Sim
  stream_gap: 1.5 us         # gpu-benches: Hopper's
  graph_gap: 711 ns          # fitted
  replay: 4 us               # fitted
  overlap: true              # NVIDIA
power:
  limit: 1000 W              # NVIDIA
  idle: 200 W                # assumed
  allowance: 1.1 J           # fitted
  tensor_flop: 0.88 pJ       # fitted
