"""Synthetic output of training loops and nccl-tests, which follows each tool's printing code."""

# ruff: noqa: E501

from parsed import measurements


def titan_step(step, tps, rank=0, loss="7.25"):
    return (
        f"[rank{rank}]:[titan] 2025-01-02 03:04:05,678 - root - INFO - \x1b[31mstep: {step:2}  \x1b[32mloss:  {loss}  "
        f"grad_norm:  1.2000  memory: 40.50GiB(51.00%)  tps: {tps:,}  tflops: {tps / 20:,.2f}  mfu: 31.50%\x1b[39m\n"
    )


TITAN = (
    "[rank0]:[titan] 2025-01-02 03:04:01,000 - root - INFO - Building 2-D device mesh with ['dp_shard', 'tp'], [4, 2]\n"
    "[rank0]:[titan] 2025-01-02 03:04:02,000 - root - INFO - Building llama3 8B with TransformerModelArgs(dim=4096)\n"
    "[rank0]:[titan] 2025-01-02 03:04:03,000 - root - INFO - Trainer is initialized with local batch size 2, "
    "global batch size 8, gradient accumulation steps 1, sequence length 8192, total steps 6 (warmup 2)\n"
    + "".join(
        titan_step(step, tps + 7 * rank, rank)
        for step, tps in enumerate([300, 2000, 6100, 6200, 6150, 6300], 1)
        for rank in (0, 1)
    )
    + "[rank0]:[titan] 2025-01-02 03:04:09,000 - root - INFO - validate step:  6  loss:  7.1  memory: 9.00GiB(9.00%)  tps: 99,999\n"
)


def megatron_step(step, ms, batch=64):
    return (
        f" [2025-01-02 03:04:05] iteration {step:8}/     100 | consumed samples: {step * batch:12} | elapsed time per "
        f"iteration (ms): {ms} | throughput per GPU (TFLOP/s/GPU): 410.5 | global batch size: {batch:5} | "
        "lm loss: 1.08E+01 | number of skipped iterations:   0 | number of nan iterations:   0 |\n"
    )


MEGATRON = (
    "------------------------ arguments ------------------------\n"
    "  num_experts ..................................... None\n"
    "  num_layers ...................................... 24\n"
    "  tensor_model_parallel_size ...................... 2\n"
    "-------------------- end of arguments ---------------------\n"
    + "".join(megatron_step(step, ms) for step, ms in enumerate([9000.5, 810.2, 805.4, 807.1], 1))
    + " validation loss at iteration 4 | lm loss value: 1.0E+01 | lm loss PPL: 2.0E+04 |\n"
)
NANOGPT = """\
tokens per iteration will be: 16,384
number of parameters: 10.65M
step 0: train loss 4.2874, val loss 4.2823
iter 0: loss 4.2654, time 21000.31ms, mfu -100.00%
iter 10: loss 3.1462, time 14.25ms, mfu 26.14%
iter 20: loss 2.7321, time 14.75ms, mfu 26.05%
step 30: train loss 2.6000, val loss 2.6100
iter 30: loss 2.6179, time 3100.42ms, mfu 23.46%
iter 40: loss 2.5752, time 14.50ms, mfu 23.68%
"""
MODDED = """\
step:0/4 val_loss:10.8258 train_time:0ms step_avg:0.02ms
step:1/4 train_time:140ms step_avg:140.01ms
step:2/4 train_time:200ms step_avg:100.02ms
step:3/4 train_time:262ms step_avg:87.33ms
step:4/4 train_time:323ms step_avg:80.75ms
step:4/4 val_loss:9.1000 train_time:324ms step_avg:81.00ms
peak memory allocated: 30001 MiB reserved: 41000 MiB
"""
TRAINER = """\
100%|##########| 50/50 [01:05<00:00,  1.30s/it]{'train_runtime': 65.4321, 'train_samples_per_second': 24.453, 'train_loss': 1.5, 'epoch': 1.0}
***** train metrics *****
  epoch                    =        1.0
  total_flos               =    39012GF
  train_runtime            = 0:01:05.43
  train_samples_per_second =     24.453
***** eval metrics *****
  eval_runtime            = 1:00:02.50
  eval_samples_per_second =      199.6
"""
NCCL = """\
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 1048576 step: 2(factor) warmup iters: 5 iters: 20 agg iters: 1 validation: 1 graph: 0
#  Rank  0 Group  0 Pid    101 on     node-a device  0 [0000:01:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid    102 on     node-a device  1 [0000:02:00] NVIDIA H100 80GB HBM3
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
           8             2     float     sum      -1    21.35    0.00    0.00      0    20.15    0.00    0.00      0
node-a:101:101 [0] NCCL INFO Channel 00/02 : 0 1
     1048576        262144     float     sum      -1    41.94   25.00   25.25      0    40.33   26.00   26.25      3
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 12.875
"""


def by_metric(text):
    return {m.metric: m for m in measurements(text)}
