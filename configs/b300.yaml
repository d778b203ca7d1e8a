# Blackwell Ultra, as it differs from the B200. Nothing is fitted.
format: 1
base: b200
name: B300 HGX
sm:
  clock: 2032 MHz            # developers' notes: as nvidia-smi gives it
tensor:
  flops_per_cycle:           # NVIDIA
    f64: 4                   # NVIDIA: 1.2 TFLOP/s
    fp4: 49152               # NVIDIA: 1.5 times the B200's
    int8: 512                # NVIDIA: about 150 TOP/s
vector:
  sfu_per_cycle: 32          # NVIDIA: twice the B200's, for softmax
  fp64_per_cycle: 2          # NVIDIA: 1.2 TFLOP/s
dram:
  size: 275040 MiB           # developers' notes: as nvidia-smi gives it
node:
  bandwidth: 100 GB/s        # NVIDIA: one adapter of 800 Gb/s for each GPU
power:
  limit: 1100 W              # developers' notes: as nvidia-smi gives it
