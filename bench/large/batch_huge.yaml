# Past 2^31 elements, by its batch: 9 times batch_small.
input: [36, 64, 1024, 1024]
dtype: float16
layout: channels_last
ops:
  - conv: {out_channels: 64, kernel_size: 3, padding: 1}
  - relu
