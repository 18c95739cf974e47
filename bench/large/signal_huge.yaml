# Past 2^31 bytes but not elements: 9 times signal_small.
input: [1, 8, 90000000]
ops:
  - conv: {out_channels: 8, kernel_size: 5, padding: 2, groups: 8}
  - max_pool: 2
