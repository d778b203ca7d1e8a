# Datasheet differences only; nothing is fitted.
format: 1
base: h100
name: H100 PCIe
sm:
  count: 114          # NVIDIA
  clock: 1755 MHz     # NVIDIA
dram:
  bandwidth: 2 TB/s   # NVIDIA
nvlink:
  bandwidth: 300 GB/s # NVIDIA: over a bridge
  reduces: false      # NVIDIA: there is no switch
power:
  limit: 350 W        # NVIDIA
