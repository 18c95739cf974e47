# To compare signal_huge with.
input: [1, 8, 10000000]
ops:
  - conv: {out_channels: 8, kernel_size: 5, padding: 2, groups: 8}
  - max_pool: 2
