# Small cases of the kinds that conv compilers get wrong. traps_test.cpp runs them on random data.
# edits: set, mul or add to the elements of `tensor` (the input) that lie `at` an index and, in the leading dims,
#   at `every` so many further on. Dims that neither list covers are taken whole.
# error: a relative error that is always allowed.
# choose: the schedule, as convfuse_twin prints it.
- name: transposed_output_padding
  spec: {input: [1, 16, 7, 7], ops: [conv_transpose: {out_channels: 3, kernel_size: 3, stride: 2, padding: 1, output_padding: 1}]}
- name: stride_wider_than_kernel_leaves_bias_only_sites
  spec: {input: [2, 5, 9], ops: [conv_transpose: {out_channels: 7, kernel_size: 2, stride: 5, dilation: 2}, avg_pool: 3]}
- name: batch_norm_after_grouped_transposed_conv
  spec: {input: [1, 4, 8, 8], ops: [conv_transpose: {out_channels: 6, kernel_size: 3, padding: 1, groups: 2, bias: false}, batch_norm]}
- name: full_tensor_added_to_grouped_conv
  spec: {input: [1, 136, 28, 28], tensors: {other: [1, 136, 28, 28]}, ops: [conv: {out_channels: 136, kernel_size: 1, groups: 4}, add: other]}
- name: rgb_half_channels_last
  spec: {input: [1, 3, 97, 97], dtype: float16, layout: channels_last, ops: [conv: {out_channels: 250, kernel_size: 7, stride: 4, padding: 3}]}
- name: padding_is_zero_after_the_ops_before_the_conv
  spec: {input: [2, 8, 11, 13], ops: [batch_norm, sigmoid, conv: {out_channels: 8, kernel_size: 3, padding: 2}]}
- name: same_padding_with_even_kernel
  spec: {input: [2, 3, 10, 9], ops: [conv: {out_channels: 5, kernel_size: [4, 2], padding: same, dilation: [1, 3]}]}
- name: ceil_mode_window_outside_the_input
  spec: {input: [1, 2, 6, 5], ops: [max_pool: {kernel_size: [1, 2], stride: 2, padding: [0, 1], ceil_mode: true}]}
- name: padded_avg_pool_after_conv_with_bias
  spec: {input: [2, 3, 12, 12], ops: [conv: {out_channels: 4, kernel_size: 3, padding: 1}, avg_pool: {kernel_size: 3, stride: 2, padding: 1}]}
- name: negative_scale_before_max_pool
  spec: {input: [2, 4, 12, 12], ops: [conv: {out_channels: 16, kernel_size: 3}, group_norm: 4, max_pool: 2]}
- name: dipping_activation_before_max_pool
  spec: {input: [2, 4, 12, 12], ops: [conv: {out_channels: 16, kernel_size: 3}, sub: 2, hardswish, max_pool: 2]}
- name: nan_survives_relu_clamp_and_max_pool
  spec: {input: [1, 4, 4, 4, 4], ops: [conv: {out_channels: 16, kernel_size: 1}, relu, clamp: {max: 6}, max_pool: 2]}
  edits: [{at: [0, 1, 2, 3, 0], set: .nan}]
- name: infinity_stays_within_its_taps
  spec: {input: [1, 3, 20, 20], ops: [conv: {out_channels: 16, kernel_size: 3}]}
  edits: [{at: [0, 2, 9, 9], set: .inf}]
- name: minus_infinity_survives_max_pool
  spec: {input: [1, 2, 6, 6], ops: [max_pool: {kernel_size: 3, stride: 2, padding: 1}]}
  edits: [{at: [0, 0], set: -.inf}]
- name: batch_times_channels_beyond_65535
  spec: {input: [70000, 2, 4], ops: [conv: {out_channels: 3, kernel_size: 3}, batch_norm: {training: true}, max_pool: 2]}
- name: variance_under_a_large_mean
  spec: {input: [2, 4, 96, 96], math: fp32, ops: [conv: {out_channels: 8, kernel_size: 1}, instance_norm]}
  edits: [{mul: 0.01, add: 100}]
  error: 2e-2  # merging partials one by one in float32 errs by 5e-3, E[x²] - E[x]² by more than 1
- name: group_norm_of_a_constant
  spec: {input: [1, 8, 129, 257], ops: [group_norm: 8]}
  edits: [{set: 1}]
- name: huge_scale_before_softmax
  spec: {input: [10, 10, 3], ops: [mul: -1.7197e+14, softmax: 1]}
- name: softplus_and_mish_far_from_zero
  spec: {input: [1, 2, 512], ops: [expr: mish(x) + softplus(x) + tanh(x) + silu(x)]}
  edits: [{mul: 200}]
- name: tanh_keeps_relative_accuracy_near_zero
  spec: {input: [1, 2, 512], ops: [tanh]}
  edits: [{mul: 1e-6}]
- name: float32_range_through_a_conv
  spec: {input: [2, 64, 16, 16], ops: [conv: {out_channels: 64, kernel_size: 3, bias: false}]}
  edits: [{every: [1, 2], mul: 1e12}, {tensor: conv.weight, every: [1, 2], mul: 1e-12}]
- name: tf32_operands_are_rounded_not_truncated
  spec: {input: [2, 64, 16, 16], ops: [conv: {out_channels: 64, kernel_size: 3}]}
  edits:
    - {set: 1}
    - {every: [1, 2], set: -1}
    - {at: [0, 1], every: [1, 4], set: 0.999999046}
    - {tensor: conv.weight, set: 1}
    - {tensor: conv.weight, at: [0, 3], every: [1, 4], set: 0.999999046}
- name: fp32_math_at_tensor_core_sizes
  spec: {input: [2, 64, 16, 16], math: fp32, ops: [conv: {out_channels: 64, kernel_size: 3}]}
- name: running_variance_is_unbiased
  spec: {input: [2, 4, 5], ops: [conv: {out_channels: 8, kernel_size: 3}, batch_norm: {training: true, momentum: 0.9, eps: 0.1}]}
- name: every_norm_uses_its_eps
  spec:
    input: [2, 4, 6, 7]
    ops: [conv: {out_channels: 8, kernel_size: 3}, batch_norm: {eps: 0.5}, instance_norm: {eps: 0.5}, group_norm: {num_groups: 2, eps: 0.5},
          layer_norm: {dims: 1, eps: 0.5}, rms_norm: {dims: 1, eps: 0.5}]
- name: gelu_is_erf_unless_asked
  spec: {input: [2, 4, 12, 12], math: fp32, ops: [conv: {out_channels: 8, kernel_size: 3}, gelu]}
- name: statistics_and_means_reach_the_last_row_and_column
  spec:
    input: [2, 8, 67, 131]
    outputs: [normed]
    ops: [conv: {out_channels: 16, kernel_size: 3}, group_norm: 4, save: normed, global_avg_pool]
  edits: [{at: [0, 0, 66], every: [1, 1], mul: 30}, {at: [0, 0, 0, 130], every: [1, 1, 1], add: 30}]
- name: nan_survives_min_and_max
  spec: {input: [2, 4, 6, 6], ops: [conv: {out_channels: 16, kernel_size: 1}, minimum: 2, maximum: -2, hardtanh: {min_val: -3, max_val: 3}, relu6, max: 3, min: 2]}
  edits: [{at: [0, 1, 2, 3], set: .nan}]
- name: kernelbench_36_before_it_saturates
  spec: {input: [2, 16, 9, 12], ops: [conv_transpose: {out_channels: 32, kernel_size: 3, stride: 2, padding: 1, output_padding: 1}, min: {dims: 1, keepdim: true}, sum: {dims: 2, keepdim: true}]}
- name: sine_and_cosine_over_the_whole_range
  spec: {input: [1, 4, 256], outputs: [sines], ops: [sin, save: sines, load: input, cos]}
  edits: [{at: [0, 0], mul: 1e6}, {at: [0, 1], mul: 1e15}, {at: [0, 2], mul: 5e37}, {at: [0, 3, 0], set: .inf}]
- name: separable_filter_pads_each_conv_on_its_own
  spec:
    input: [2, 3, 19, 24]
    ops:
      - conv: {out_channels: 3, groups: 3, kernel_size: [1, 5], padding: [0, 2]}
      - conv: {out_channels: 6, groups: 3, kernel_size: [5, 1], padding: [2, 1]}
- name: gelu_far_into_its_tail
  spec: {input: [1, 4, 256], ops: [gelu]}
  edits: [{mul: 0.2, add: -5.5}]
- name: maximum_of_a_window_that_holds_only_padding
  spec: {input: [2, 3, 7, 1], ops: [maximum: 0.5, max_pool: {kernel_size: 2, padding: 1, dilation: 2}]}
- name: mean_of_long_uneven_windows
  spec: {input: [1, 2, 40001], ops: [adaptive_avg_pool: 2]}
  edits: [{set: 0.1}]
- name: mean_of_a_normed_value_is_zero_or_nan
  spec:
    input: [3, 3, 12, 127]
    outputs: [channels]
    ops:
      - batch_norm: {training: true, affine: false}
      - mean: [0, 2, 3]
      - save: channels
      - load: input
      - group_norm: {num_groups: 1, affine: false}
      - mean: [1, 2, 3]
  edits: [{mul: 0.1, add: 5}, {at: [0, 2, 3, 4], set: .nan}]
- name: conv_whose_taps_all_lie_in_padding
  spec: {input: [17, 63, 1], layout: channels_last, ops: [conv: {out_channels: 16, kernel_size: 2, dilation: 2, padding: same}, gelu]}
- name: both_passes_of_a_conv_round_its_weights_alike
  spec: {input: [1, 1, 24, 24], ops: [conv: {out_channels: 2, kernel_size: 3}, instance_norm]}
  edits: [{set: 200}, {at: [0, 0, 0, 0], every: [1, 1, 3, 5], set: 201}]
  choose: conv:recompute=1,warps=4
- name: softmax_of_logits_that_are_also_a_rounded_output
  spec:
    input: [1, 8, 130, 130]
    dtype: bfloat16
    outputs: [logits]
    ops: [conv: {out_channels: 8, kernel_size: 3}, save: logits, softmax: [2, 3]]
  edits: [{mul: 300}]
- name: spelled_out_softmax_after_a_scale
  spec:
    input: [1, 8, 130, 130]
    dtype: bfloat16
    outputs: [peaks]
    ops:
      - conv: {out_channels: 8, kernel_size: 3}
      - mul: 1.7
      - save: logits
      - max: {dims: [2, 3], keepdim: true}
      - save: peaks
      - expr: exp(logits - x)
  edits: [{mul: 300}]
- name: pooled_norm_of_a_faint_image
  spec:
    input: [2, 3, 33, 33]
    ops: [conv_transpose: {out_channels: 16, kernel_size: 2, stride: 2}, instance_norm, avg_pool: 6]
  edits: [{set: 200}, {at: [0, 0, 0, 0], every: [1, 1, 3, 5], set: 201}, {tensor: conv_transpose.weight, mul: 0.001, add: 0.3}]
- name: norm_of_an_upsampled_faint_image
  spec: {input: [2, 3, 16, 16], ops: [upsample: 2, conv: {out_channels: 16, kernel_size: 3}, instance_norm]}
  edits: [{set: 200}, {at: [0, 0, 0, 0], every: [1, 1, 3, 5], set: 201}]
- name: norm_of_the_means_of_a_faint_image
  spec:
    input: [1, 16, 500, 16]
    ops: [conv: {out_channels: 16, kernel_size: 3}, mean: {dims: 2, keepdim: true}, instance_norm]
  edits: [{add: 200}]
  choose: conv:loop=1,channels=16,tile_w=16,chunks=2
- name: norm_of_an_upsampled_flat_image_in_half_precision
  spec: {input: [1, 3, 8, 8], dtype: float16, ops: [upsample: 2, conv: {out_channels: 16, kernel_size: 3}, instance_norm]}
  edits: [{set: 0.5}]
- name: norm_of_a_flat_image_that_passes_through_memory
  spec:
    input: [1, 3, 128, 128]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 3, padding: 1, padding_mode: reflect}, instance_norm]
  edits: [{set: 0.5}]
- name: pooled_norm_of_a_flat_image
  spec:
    input: [1, 3, 128, 128]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 3, padding: 1, padding_mode: reflect}, instance_norm, max_pool: {kernel_size: 3, stride: 2}]
  edits: [{set: 0.5}]
- name: spelled_out_norm_of_a_faint_image
  spec:
    input: [1, 16, 64, 64]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 1}, add: 50, save: y, global_avg_pool, sub: y]
  choose: conv:channels=4,warps=4
- name: statistics_of_forty_million_values
  spec: {input: [1, 1, 40000000], ops: [instance_norm: {affine: false}, max: 2]}
  edits: [{add: 100}]
- name: norm_of_an_offset_that_passes_through_memory
  spec:
    input: [1, 64, 64, 64]
    dtype: bfloat16
    tensors: {embedding: [16, 1, 1]}
    ops: [conv: {out_channels: 16, kernel_size: 1}, add: embedding, instance_norm]
  edits: [{tensor: embedding, add: 100}]
  choose: conv:channels=4,warps=4
- name: norm_of_a_sigmoid_near_zero
  spec:
    input: [1, 64, 64, 64]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 1, bias: false}, sigmoid, instance_norm]
  edits: [{mul: 0.01}]
  choose: conv:channels=4,warps=4
- name: norm_of_an_interpolated_faint_image
  spec:
    input: [1, 4, 64, 64]
    dtype: bfloat16
    ops: [upsample: {scale_factor: 2, mode: bilinear}, instance_norm]
  edits: [{add: 200}]
  choose: upsample:values=8,vector=8,warps=4
- name: norm_of_a_pooled_offset
  spec:
    input: [1, 64, 70, 70]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 1}, add: 100, avg_pool: {kernel_size: 3, stride: 1}, instance_norm]
  choose: conv:channels=4,warps=4
- name: norm_of_the_maxima_of_an_offset
  spec:
    input: [1, 64, 70, 70]
    dtype: bfloat16
    ops: [conv: {out_channels: 16, kernel_size: 1}, add: 100, silu, max_pool: {kernel_size: 3, stride: 1}, instance_norm]
  choose: conv:channels=4,warps=4 max_pool:values=8,vector=4,warps=4
- name: norm_over_the_channels_of_an_offset
  spec:
    input: [1, 64, 64, 64]
    dtype: bfloat16
    ops: [conv: {out_channels: 48, kernel_size: 1}, add: 100, layer_norm: {dims: 1}]
  choose: conv:channels=4,warps=4
