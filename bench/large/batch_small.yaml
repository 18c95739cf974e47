# To compare batch_huge with.
input: [4, 64, 1024, 1024]
dtype: float16
layout: channels_last
ops:
  - conv: {out_channels: 64, kernel_size: 3, padding: 1}
  - relu
