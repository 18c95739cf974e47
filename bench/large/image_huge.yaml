# Past 2^31 elements in one image, with statistics over 1.5e8 values: 9 times image_small.
input: [1, 16, 12288, 12288]
ops:
  - conv: {out_channels: 16, kernel_size: 3, padding: 1}
  - instance_norm
