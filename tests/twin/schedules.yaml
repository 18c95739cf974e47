# Cases that need one kind of schedule, or the sanitizers. The format is that of traps.yaml.
- name: padding_reads_nothing_ahead_of_a_shuffled_input
  spec: {input: [1, 32, 5, 9], ops: [pixel_shuffle: 2, conv: {out_channels: 8, kernel_size: 3, padding: 1}]}
  choose: conv:loop=1,channels=16,tile_h=4,tile_w=16,warps=2,chunks=2,resident=1

# In these, one operand that is no half decides some results.
- name: half_operands_with_one_huge_input
  spec: &halves {input: [2, 16, 18, 18], ops: [conv: {out_channels: 16, kernel_size: 3, bias: false}, tanh]}
  choose: &in_halves conv:half_operands=1,loop=1,channels=16,tile_h=4,tile_w=16,warps=2,teams=2,chunks=2,resident=1
  edits: [{at: [1, 3, 9, 9], set: 3e7}, {at: [1, 4, 9, 9], set: -1e9}]
- name: half_operands_with_one_tiny_input
  spec: &tiny {input: [2, 16, 18, 18], ops: [conv: {out_channels: 16, kernel_size: 3, bias: false}, mul: 1e14, tanh]}
  choose: *in_halves
  edits: [{set: 0}, {at: [1, 3, 9, 9], set: 1e-13}]
- name: half_operands_with_a_tiny_input_whose_neighbours_meet_zeros
  spec: *tiny
  choose: *in_halves
  edits:
    - {at: [0, 3], every: [1, 4], set: 0}
    - {at: [1, 3, 9, 9], set: 1e-13}
    - {tensor: conv.weight, every: [1, 2], set: 0}
    - {tensor: conv.weight, at: [0, 1], every: [1, 4], set: 0}
- name: half_operands_with_a_tiny_input_whose_neighbours_are_in_one_half_of_its_chunk
  spec: *tiny
  choose: *in_halves
  edits:
    - {set: 0}
    - {at: [1, 3, 9, 9], set: 1e-13}
    - {at: [1, 2, 9, 9], set: 2}
    - {tensor: conv.weight, at: [0, 2], every: [1, 16], set: 0}
- name: half_operands_with_tiny_weights
  spec: {input: [2, 16, 18, 18], ops: [conv: {out_channels: 16, kernel_size: 3, bias: false}, instance_norm: {eps: 0}]}
  choose: *in_halves
  edits: [{tensor: conv.weight, at: [5], mul: 1e-13}]
- name: half_operands_with_channels_of_other_scales
  spec: *halves
  choose: *in_halves
  edits: [{every: [1, 2], mul: 1e12}, {tensor: conv.weight, every: [1, 2], mul: 1e-12}]
- name: half_operands_far_from_one
  spec: *halves
  choose: *in_halves
  edits: [{mul: 1e-15}, {tensor: conv.weight, mul: 1e15}]
- name: half_operands_beyond_their_scales
  spec: *halves
  choose: *in_halves
  edits: [{mul: 1e-33}, {tensor: conv.weight, mul: 1e33}]
- name: half_operands_keep_infinity_and_nan
  spec: *halves
  choose: *in_halves
  edits: [{at: [0, 2, 9, 9], set: .inf}, {at: [1, 2, 3, 3], set: .nan}]
- name: half_operands_on_wgmma_with_partials
  spec: {input: [2, 24, 18, 18], ops: [conv: {out_channels: 64, kernel_size: 3}, tanh, global_avg_pool]}
  choose: conv:half_operands=1,loop=2,channels=64,tile_h=8,tile_w=8,teams=2,chunks=2
  edits: [{at: [1, 3, 9], set: 3e7}]

- name: overlapping_pool_over_several_tiles
  spec:
    input: [2, 3, 37, 45]
    dtype: float16
    layout: channels_last
    ops: [conv: {out_channels: 24, kernel_size: 7, stride: 2, padding: 3}, batch_norm, relu, max_pool: {kernel_size: 3, stride: 2, padding: 1}]
  choose: conv:gather=1,loop=1,channels=16,tile_h=6,tile_w=8,warps=2,resident=1
- name: overlapping_pool_leaves_padding_out_of_its_mean
  spec: {input: [2, 8, 12, 21], ops: [conv: {out_channels: 16, kernel_size: 3}, gelu, avg_pool: {kernel_size: 3, stride: 1, padding: 1, count_include_pad: false}]}
  choose: conv:gather=1,loop=1,channels=16,tile_h=6,tile_w=8,warps=2,resident=1

- name: tensor_copies_with_taps_at_any_row_of_the_swizzle
  spec: {input: [2, 64, 11, 21], dtype: float16, layout: channels_last, ops: [conv: {out_channels: 64, kernel_size: 3, padding: 1}]}
  choose: conv:tensor_copies=1,loop=2,channels=64,tile_h=8,tile_w=16,sheet=2,teams=2,chunks=8,resident=1
- name: tensor_copies_of_strided_boxes_with_short_rows
  spec: {input: [3, 24, 5, 9, 19], dtype: bfloat16, layout: channels_last, ops: [conv: {out_channels: 16, kernel_size: 3, stride: [1, 2, 3], padding: 1}]}
  choose: conv:tensor_copies=1,loop=2,pixels_on_m=1,channels=16,tile_h=8,tile_w=8,looped_axes=1,chunks=2
- name: tensor_copies_from_slices_and_concats
  spec:
    input: [1, 64, 9, 9]
    dtype: float16
    layout: channels_last
    tensors: {skip: [1, 40, 9, 9]}
    ops: [slice: {start: 24, stop: 56}, concat: [x, input, skip], conv: {out_channels: 32, kernel_size: 3}]
  choose: conv:tensor_copies=1,loop=2,pixels_on_m=1,channels=32,tile_h=8,tile_w=8,chunks=4,hold=1
- name: tensor_copies_of_a_long_row_in_pieces
  spec: {input: [2, 32, 700], layout: channels_last, ops: [conv: {out_channels: 8, kernel_size: 5, stride: 2, dilation: 3}]}
  choose: conv:tensor_copies=1,loop=2,pixels_on_m=1,channels=8,tile_w=256,chunks=4
- name: tensor_copies_round_to_tf32  # truncation would lose 9e-4
  spec: {input: [1, 16, 64], layout: channels_last, ops: [conv: {out_channels: 8, kernel_size: 1, bias: false}]}
  choose: conv:tensor_copies=1,loop=2,pixels_on_m=1,channels=8,tile_w=64,chunks=4
  edits: [{set: 1.00097}, {tensor: conv.weight, set: 1}]
  error: 1e-5
- name: tensor_copies_leave_other_groups_out
  spec: {input: [1, 48, 70], dtype: float16, layout: channels_last, ops: [conv: {out_channels: 24, kernel_size: 3, groups: 3}]}
  choose: conv:tensor_copies=1,loop=2,pixels_on_m=1,channels=8,tile_w=64,chunks=2
  edits: [{at: [0, 16], set: .nan}]

- name: patches_as_channels
  spec: {input: [2, 3, 23, 43], dtype: bfloat16, layout: channels_last, ops: [conv: {out_channels: 24, kernel_size: 7, stride: 7}]}

- name: follower_in_steps_over_its_channels
  spec:
    input: [2, 40, 9, 19]
    dtype: float16
    layout: channels_last
    ops: [conv: {out_channels: 44, kernel_size: 3, padding: 1}, relu, conv: {out_channels: 40, kernel_size: 1}, add: input, global_avg_pool]
  choose: conv:follower=16,loop=2,pixels_on_m=1,channels=48,tile_h=8,tile_w=8,teams=2,chunks=2,resident=1
- name: follower_that_sums_over_its_leaders_steps
  spec: {input: [3, 24, 7, 11], dtype: bfloat16, ops: [conv: {out_channels: 150, kernel_size: 1}, gelu, conv: {out_channels: 70, kernel_size: 1}]}
  choose: conv:follower=128,loop=2,channels=64,channel_steps=3,tile_w=24,teams=2,chunks=3,hold=1,resident=1,store=1
- name: follower_meets_no_channel_beyond_its_leaders  # where log(0) would be
  spec: {input: [2, 8, 40], ops: [conv: {out_channels: 11, kernel_size: 3, bias: false}, abs, log, conv: {out_channels: 9, kernel_size: 1}]}
  choose: conv:follower=16,loop=1,channels=16,tile_w=16,warps=2,chunks=2
  edits: [{set: 1}, {tensor: conv.weight, set: 1}]
- name: follower_of_half_operands_is_redone_too
  spec: {input: [2, 16, 18, 18], ops: [conv: {out_channels: 16, kernel_size: 3}, tanh, conv: {out_channels: 400, kernel_size: 1}]}
  choose: conv:half_operands=1,follower=80,loop=2,pixels_on_m=1,channels=16,tile_h=8,tile_w=8,chunks=2,resident=1
  edits: [{at: [1, 3, 9, 9], set: 3e7}]

- name: split_sums_with_skipped_taps
  spec: {input: [3, 90, 5, 7], dtype: float16, ops: [conv: {out_channels: 40, kernel_size: 3, padding: 2, dilation: 2}, relu]}
  choose: conv:split=3,loop=2,channels=64,tile_n=2,tile_w=8,looped_axes=2,teams=2,chunks=2
- name: split_sums_of_groups_that_are_the_output
  spec: {input: [1, 64, 9], layout: channels_last, ops: [conv_transpose: {out_channels: 32, kernel_size: 4, stride: 2, groups: 2, bias: false}]}
  choose: conv_transpose:split=2,loop=1,channels=16,tile_w=16,chunks=2

- name: each_part_of_a_concat_in_its_own_loop
  spec: {input: [2, 24, 9, 9], tensors: {skip: [2, 13, 9, 9]}, ops: [concat: [x, input, skip], conv: {out_channels: 16, kernel_size: 3, padding: 1}]}
  choose: conv:loop=1,channels=16,tile_h=4,tile_w=16,warps=2,chunks=4
- name: softmax_over_the_lanes_and_warps_of_a_team
  spec: {input: [2, 8, 5, 20], ops: [conv: {out_channels: 100, kernel_size: 3}, softmax: 1, layer_norm: 1]}
  choose: conv:loop=2,channels=128,tile_w=24,teams=2,chunks=2

- name: direct_loop_with_partials_and_runs
  spec: {input: [2, 6, 19, 45], outputs: [y], ops: [conv: {out_channels: 6, groups: 6, kernel_size: 3, padding: 1}, save: y, global_avg_pool]}
  choose: conv:tile_h=2,tile_w=3,warps=2,store=1
- name: bulk_stores_of_odd_rows_in_rounds_by_a_team
  spec: {input: [2, 8, 9, 67], ops: [conv: {out_channels: 16, kernel_size: 3}, relu]}
  choose: conv:loop=2,pixels_on_m=1,channels=16,tile_h=2,tile_w=64,teams=2,chunks=2,store=2,store_rounds=2,team_store=1
- name: bulk_stores_by_each_warp_over_several_steps
  spec: {input: [2, 8, 9, 37], ops: [conv_transpose: {out_channels: 16, kernel_size: 3, stride: 2}]}
  choose: conv_transpose:loop=1,channels=16,tile_h=2,tile_w=16,warps=2,chunks=2,phase_axes=1,hold=1,store=2

- name: narrow_groups_of_a_transposed_conv_are_widened
  spec: {input: [2, 48, 7, 9], ops: [conv_transpose: {out_channels: 9, groups: 3, kernel_size: 3, stride: 2}, relu]}

- name: statistics_of_an_odd_count_of_rounded_bfloats
  spec: {input: [1, 1, 262, 262], dtype: bfloat16, ops: [conv: {out_channels: 1, kernel_size: 3}, instance_norm]}
  choose: conv:tile_h=3,tile_w=3,warps=4
  edits: [{set: 0.5}]
- name: statistics_of_an_odd_count_of_rounded_halves
  spec: {input: [1, 1, 262, 262], dtype: float16, ops: [conv: {out_channels: 1, kernel_size: 3}, instance_norm]}
  choose: conv:tile_h=3,tile_w=3,warps=4
  edits: [{set: 0.5}]
