# Datasheet differences only; nothing is fitted.
format: 1
base: a100
name: A100 SXM4 40GB
dram:
  size: 40 GiB          # NVIDIA
  bandwidth: 1.555 TB/s # NVIDIA
