# The H100's chip with more and faster memory. Datasheet differences only; nothing is fitted.
format: 1
base: h100
name: H200 SXM
dram:
  size: 143771 MiB           # NVIDIA: as nvidia-smi gives it
  bandwidth: 4.8 TB/s # NVIDIA
