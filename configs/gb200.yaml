# One GPU of an NVL72 rack, as it differs from the B200. Nothing is fitted.
format: 1
base: b200
name: GB200 NVL72
sm:
  count: 152                 # developers' notes: as the driver gives it
  clock: 2062 MHz            # developers' notes: as nvidia-smi gives it
gpc:
  sizes: [20, 20, 20, 20, 20, 18, 18, 10, 2, 2, 2] # assumed: the B200's, with four SMs more
dram:
  size: 189471 MiB           # developers' notes: as nvidia-smi gives it
  bandwidth: 8 TB/s          # NVIDIA
node:
  gpus: 72                   # NVIDIA: the rack is one NVLink domain
power:
  limit: 1200 W              # NVIDIA
