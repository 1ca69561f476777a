"""Times hf_Bert as the smoke test does, in one plain process that shares no code with logscan."""

import json
import statistics
import sys
import time

import torch
import torch._inductor.config
from transformers import BertConfig, BertForMaskedLM

torch.backends.cuda.matmul.allow_tf32 = True
torch._inductor.config.triton.cudagraphs = True
torch.manual_seed(1337)
model = BertForMaskedLM(BertConfig()).cuda().half().train()
tokens = torch.randint(model.config.vocab_size, (16, 512), device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)


def eager(ids):
    optimizer.zero_grad(True)
    logits = model(input_ids=ids.clone()).logits
    logits.mean().backward()
    optimizer.step()
    return logits


def milliseconds(step):
    torch.manual_seed(1337)
    torch.cuda.synchronize()
    start = time.perf_counter()
    step(tokens)
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start)


compiled = torch.compile(eager)
for step in [eager] * 5 + [compiled] * 5:
    milliseconds(step)
rounds = [(milliseconds(eager), milliseconds(compiled)) for _ in range(int(sys.argv[1]))]
eager_ms, compiled_ms = map(statistics.median, zip(*rounds, strict=True))
print(json.dumps({"eager_ms": eager_ms, "compiled_ms": compiled_ms}))
