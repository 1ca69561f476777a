"""Trains a toy model with Hugging Face's Trainer. The files beside this one are its output.

Recorded with transformers 5.27.1 and torch 2.13.0 on a CPU; paths were replaced.

    python toy.py 1 > before.txt 2>&1       # which also writes all_results.json and trainer_state.json
    python toy.py 2 > after.txt 2>&1        # each forward pass takes twice as long
    python toy.py 1 crash > crashed.txt 2>&1
    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 toy.py 1 crash > crashed-torchrun.txt 2>&1
"""

import sys
import time

import torch
from transformers import Trainer, TrainingArguments


class Toy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.calls = torch.nn.Linear(4, 1), 0

    def forward(self, x, labels):
        self.calls += self.training
        if "crash" in sys.argv and self.calls > 9:
            raise RuntimeError("the toy broke")
        time.sleep(0.05 * int(sys.argv[1]))
        return {"loss": (self.layer(x).squeeze(-1) - labels).square().mean()}


data = [{"x": torch.rand(4), "labels": torch.rand(())} for _ in range(16)]
arguments = TrainingArguments(
    ".", max_steps=12, logging_steps=4, eval_strategy="steps", save_strategy="no", use_cpu=True
)
trainer = Trainer(Toy(), arguments, train_dataset=data, eval_dataset=data)
for split, metrics in ("train", trainer.train().metrics), ("eval", trainer.evaluate()):
    trainer.log_metrics(split, metrics)
    trainer.save_metrics(split, metrics)
trainer.save_state()
