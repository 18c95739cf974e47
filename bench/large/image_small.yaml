# To compare image_huge with.
input: [1, 16, 4096, 4096]
ops:
  - conv: {out_channels: 16, kernel_size: 3, padding: 1}
  - instance_norm
