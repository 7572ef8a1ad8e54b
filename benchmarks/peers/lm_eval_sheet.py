"""Times lm-evaluation-harness's hf backend on one sheet, at each batch size. Reads a JSON job."""

import json
import sys
import time

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

job = json.load(sys.stdin)
model = HFLM(job["model"], device="cpu", dtype="float32")
# It takes both options of an item from one pass.
requests = [
    Instance("loglikelihood", {}, (prompt, option), 0)
    for prompt in job["prompts"]
    for option in job["options"]
]
model.loglikelihood(requests[:2], disable_tqdm=True)
seconds = {}
for size in job["sizes"]:
    model.batch_size_per_gpu, started = size, time.perf_counter()
    model.loglikelihood(requests, disable_tqdm=True)
    seconds[size] = time.perf_counter() - started
print(json.dumps(seconds))
